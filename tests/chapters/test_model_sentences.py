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
    assert "cannot tell it apart from b. In all, 1 of 3 pairs of models differs" in text
    assert "excludes zero" not in text


def test_an_interval_that_excludes_zero_without_significance_is_explained(tests):
    text = summary_with(tests, [0.06, 0.5, 0.5], [0.01, -0.1, -0.1])
    assert text.startswith("No two models differ significantly")
    assert "a minus b is 0.200 (95% interval 0.010 to 0.500): the interval excludes zero" in text
    text = summary_with(tests, [0.06, 0.06, 0.5], [0.01, 0.01, -0.1])
    assert "exclude zero for a against b and a against c, but" in text


def agreement(*rows):
    return pd.DataFrame(rows, columns=["model", "krcc", "inversions", "inverted"])


def test_inversions_are_counted_and_not_the_models_that_have_them():
    rows = agreement(("a", 1, 0, ""), ("b", 0, 1, "x above y"), ("c", 0, 2, "x above y; x above z"))
    text = describe_agreement(rows)
    assert text.startswith("a comes closest to people’s ranking")
    assert "b and c are furthest from it (0.000)" in text
    assert "b and c significantly contradict people, with 3 inversions in all" in text
    assert describe_agreement(rows.tail(1)).endswith("it puts x above y and x above z.")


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
