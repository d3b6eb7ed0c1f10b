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
    assert text.startswith("a scores highest, but is too close to b to call.")
    assert "The tests rule out c as the best model." in text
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


@pytest.mark.parametrize(
    ("split", "place"),
    [
        ("test_seen", "For seen users on faces"),
        ("test", "In the test split of faces"),
        ("night", "In the “night” split of faces"),
    ],
)
def test_a_split_is_named_inside_the_sentence(split, place):
    gold = gold_of(WORLD).assign(split=split)
    results = tastebook.evaluate(gold, {"a": personal_model(WORLD)}, dataset="faces", splits=split)
    assert tastebook.compare_models(results).winners() == f"{place}, a is the only model."


def test_the_ceiling_is_drawn_only_for_the_metric_that_it_bounds():
    first = gold_of(WORLD)
    again = first.assign(rating=first["rating"] + first.index % 2 / 2)
    results = tastebook.evaluate(pd.concat([first, again]), {"a": personal_model(WORLD)})
    assert "ceiling" in tastebook.compare_models(results, metric="plcc").plot().caption
    assert "ceiling" not in tastebook.compare_models(results).plot().caption


def two_data_sets(**keys_of_x):
    gold = gold_of(WORLD)
    models = {}
    for name, noise in {"good": 0.1, "poor": 9}.items():
        models[name] = {"predictions": dict.fromkeys("xy", personal_model(WORLD, noise))}
    models["good"]["trained_on"] = "x"
    datasets = {"x": {"gold": gold, **keys_of_x}, "y": {"gold": gold}}
    return tastebook.load({"datasets": datasets, "models": models})


def test_the_table_of_all_data_sets_marks_a_model_that_is_behind():
    _, table = tastebook.compare_models(two_data_sets()).benchmarks().table()
    assert [[cell.mark for cell in row[1:]] for row in table.rows] == [["", ""], ["†", "†"]]
    assert "the best of all the study’s models" not in table.caption


@pytest.mark.parametrize("headline", [{"metric": "plcc"}, {"metric": "rmse"}, {"level": "pooled"}])
def test_data_sets_are_compared_on_one_measure_whatever_their_headlines(headline):
    usual = tastebook.compare_datasets(two_data_sets())
    comparison = tastebook.compare_datasets(two_data_sets(headline=headline))
    columns = ["dataset", "model", "level", "metric", "value"]
    pd.testing.assert_frame_equal(comparison.values[columns], usual.values[columns])
    assert list(comparison.drops.values["drop"]) == list(usual.drops.values["drop"])
    assert "The main measure on x is" in comparison.summary()
    assert "The main measure" not in usual.summary()
