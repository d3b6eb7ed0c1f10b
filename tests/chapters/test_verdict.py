"""The sentences that say which model is best, and the leaderboard's tables and captions."""

import re
from dataclasses import replace

import pandas as pd
import pytest

import tastebook
from helpers import gold_of, pairs, personal_model, ratings, run_chapters

WORLD = ratings(users=12, items=40)


def compare(intervals=True, metric=None, **noise_and_seed):
    models = {name: personal_model(WORLD, *recipe) for name, recipe in noise_and_seed.items()}
    results = tastebook.evaluate(gold_of(WORLD), models, intervals=intervals)
    return tastebook.compare_models(results, metric=metric)


def test_a_lone_model_has_a_value_and_no_lead():
    text = compare(a=(1, 1)).summary()
    assert re.fullmatch(
        r"a is the only model\. Its user SROCC is \S+ \(95% interval \S+ to \S+\)\.", text
    )


def test_an_exact_tie_names_both_models_and_gives_no_lead():
    text = compare(a=(1, 1), b=(1, 1)).summary()
    assert text.startswith("a and b share the best score")
    assert "ahead of" not in text


def test_without_intervals_nothing_is_called_significant():
    comparison = compare(intervals=False, a=(0.1, 1), b=(5, 2))
    assert comparison.summary().startswith("a scores highest, but the differences are untested.")
    assert "significant" not in comparison.summary() + comparison.winners()
    assert "There are no intervals" in comparison.plot().caption


def test_an_error_is_lowest_and_not_highest():
    comparison = compare(intervals=False, metric="rmse", a=(0.1, 1), b=(5, 2))
    assert comparison.summary().startswith("a has the lowest RMSE")


@pytest.mark.parametrize(("low", "p", "explained"), [(0.01, 0.03, True), (-0.01, 0.07, False)])
def test_an_interval_that_excludes_zero_is_explained_if_its_test_fails(low, p, explained):
    (verdict,) = compare(a=(0.1, 1), b=(2, 2), c=(9, 3)).verdicts
    values = verdict.values.assign(is_best=False, in_best_set=verdict.values["model"] != "c")
    tests = verdict.comparisons.assign(ci_low=low, ci_high=0.9, p_value=p, p_adjusted=3 * p)
    text = replace(verdict, values=values, comparisons=tests).text()
    assert text.startswith("a scores highest, but the result is too close to call: b could also")
    assert "c is ruled out as the best." in text
    assert "not significant" in text
    assert ("excludes zero, but" in text) == explained


def test_a_study_of_pairs_has_a_ranked_table_and_a_figure_on_its_leaderboard():
    gold, scores = pairs()
    poor = scores.rename(columns={"score_a": "score_b", "score_b": "score_a"})
    results = tastebook.evaluate(gold, {"good": scores, "poor": poor})
    page = run_chapters(results, "leaderboard")
    assert "leaderboard-data" in page.figures
    assert "Rank" in page.html
    assert "personalised" not in page.html

    comparison = tastebook.compare_models(results)
    (table,) = comparison.table()
    assert [(row[1].bold, row[1].mark) for row in table.rows] == [(True, ""), (False, "†")]
    assert comparison.plot().caption.count(". ") <= 2
    assert comparison.model_facts().table() == []


def test_a_judge_that_is_always_right_has_no_position_bias():
    gold = pd.DataFrame({"pair_id": range(40), "label": ["a"] * 30 + ["b"] * 10})
    gold["item_a"] = [f"a{pair}" for pair in range(40)]
    gold["item_b"] = [f"b{pair}" for pair in range(40)]
    results = tastebook.evaluate(gold, {"judge": gold[["pair_id", "label"]]})
    (table,) = tastebook.compare_on_pairs(results).judges().table()
    assert results.judges["first_share"].tolist() == [0.75]
    assert table.rows[0][table.header.index("Picks the first image")] == "50.0%"
