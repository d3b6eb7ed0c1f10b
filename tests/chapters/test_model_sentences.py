"""The sentences of the chapters on significance, selection and generalisation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, ratings, run_chapters
from tastebook.chapters.selection import describe_agreement

WORLD = ratings()


@pytest.fixture(scope="module")
def tests():
    models = {"a": global_model(WORLD, 0.1), "b": global_model(WORLD, 2, seed=2)}
    models["c"] = global_model(WORLD, 100, seed=3)
    return tastebook.paired_tests(tastebook.evaluate(gold_of(WORLD), models))


def summary_with(tests, p_adjusted, ci_low):
    """Return the summary, had a − b, a − c and b − c come out otherwise."""
    values = tests.values.assign(p_adjusted=p_adjusted, ci_low=ci_low, difference=0.2, ci_high=0.5)
    return replace(tests, values=values).summary()


def test_the_models_that_the_leader_beats_are_named(tests):
    text = summary_with(tests, [0.5, 0.01, 0.5], [-0.1, 0.1, -0.1])
    assert text.startswith("a is significantly better than c in user SROCC.")
    assert "It is ahead by 0.200 (95% interval 0.100 to 0.500)." in text
    assert "cannot tell a apart from b.\n\nIn all, 1 of 3 pairs of models differs" in text
    assert "excludes zero" not in text


def test_the_lead_is_given_over_the_closest_of_the_beaten_models(tests):
    text = summary_with(tests, [0.01, 0.01, 0.01], [0.1, 0.15, 0.15])
    assert "It is ahead of b by 0.200 (95% interval 0.100 to 0.500)." in text
    assert "All 3 pairs of models differ significantly" in text


def test_an_interval_that_excludes_zero_without_significance_is_explained(tests):
    text = summary_with(tests, [0.06, 0.5, 0.5], [0.01, -0.1, -0.1])
    assert text.startswith("No two models differ significantly")
    assert "a is ahead of b by 0.200 (95% interval 0.010 to 0.500). That interval excludes" in text
    text = summary_with(tests, [0.06, 0.06, 0.5], [0.01, 0.01, -0.1])
    assert "For 2 pairs of models (a and b; a and c), the interval excludes zero, but" in text


def agreement(*rows):
    return pd.DataFrame(rows, columns=["model", "krcc", "inversions", "inverted"])


def test_inversions_are_counted_and_not_the_models_that_have_them():
    rows = agreement(("a", 1, 0, ""), ("b", 0, 1, "x above y"), ("c", 0, 2, "x above y; x above z"))
    text = describe_agreement(rows)
    assert text.startswith("a ranks the generators just as people do")
    assert describe_agreement(rows.assign(krcc=[0.8, 0, 0])).startswith("a comes closest to")
    assert "b and c agree least with people (tau 0.000)" in text
    assert "b and c significantly contradict people on which" in text
    assert "is better, 3 times in all" in text
    assert "it puts x above y and x above z, whereas" in describe_agreement(rows.tail(1))


def test_agreement_with_ties_and_missing_values():
    assert describe_agreement(agreement(("a", np.nan, np.nan, ""))) == ""
    text = describe_agreement(agreement(("a", 1, 0, ""), ("b", 1, 0, "")))
    assert text.startswith("Every model ranks the generators just as people do")
    assert "no model significantly prefers the other" in text


def test_one_data_set_gets_no_heat_map_and_tied_models_share_the_best_score():
    predictions = {"home": global_model(WORLD)}
    models = {"a": {"predictions": predictions, "trained_on": "home"}}
    models["b"] = {"predictions": predictions}
    results = tastebook.load({"datasets": {"home": {"gold": gold_of(WORLD)}}, "models": models})
    comparison = tastebook.compare_datasets(results)
    shown = run_chapters(results, "generalisation")
    assert "generalisation-user" in shown.figures  # which is exported
    assert comparison.matrices()[0].caption() not in shown.html
    assert comparison.summary().startswith("a and b share the best user SROCC on home.")
    assert "training data" not in comparison.summary()


def pairs_with_ties(n_ties):
    """Return 40 pairs, of which people tied some and otherwise preferred a and b in turn."""
    labels = ["tie"] * n_ties + ["a", "b"] * ((40 - n_ties) // 2)
    gold = pd.DataFrame({"pair_id": range(40), "label": labels})
    gold["item_a"] = [f"a{pair}" for pair in range(40)]
    gold["item_b"] = [f"b{pair}" for pair in range(40)]
    return gold


def test_the_pairs_that_are_scored_are_counted_where_ties_are_dropped():
    gold = pairs_with_ties(10)
    results = tastebook.evaluate(gold, {"judge": gold[["pair_id", "label"]]})
    text = tastebook.compare_on_pairs(results).summary()
    assert text.endswith("The decisive rule leaves those out, and scores 30 pairs.")
    text = tastebook.compare_on_pairs(results, ties="strict").summary()
    assert text.endswith("People called 25.0% of the 40 pairs a tie.")


def test_the_most_one_sided_judge_is_named():
    gold = pairs_with_ties(0)
    judges = {"fair": gold[["pair_id", "label"]], "biased": gold[["pair_id"]].assign(label="b")}
    comparison = tastebook.compare_on_pairs(tastebook.evaluate(gold, judges))
    assert comparison.summary().endswith("People called none of the 40 pairs a tie.")
    text = comparison.judges().summary()
    assert text.startswith("biased picks the image that it sees first in 0.0%")
    assert text.endswith("Of the 2 judges, it is the furthest from an even 50%.")


def test_the_calibration_error_is_put_in_words():
    """Both models are always right, so each is as far off as its confidence is from 100%."""
    gold = pairs_with_ties(0)
    models = {}
    for name, confidence in {"timid": 0.65, "bold": 0.85}.items():
        chance_of_a = np.where(gold["label"] == "a", confidence, 1 - confidence)
        models[name] = gold[["pair_id"]].assign(score_a=chance_of_a, score_b=1 - chance_of_a)
    text = tastebook.compare_on_pairs(tastebook.evaluate(gold, models)).calibration().summary()
    assert text.startswith("bold has the smallest calibration error, 0.150")
    assert "its confidence is on average 15.0 percentage points away" in text
