"""Many benchmarks in one table, and their averages."""

import numpy as np
import pandas as pd
import pytest

import tastebook
from calibration_fits import suite
from helpers import global_model, gold_of, one, pairs, ratings, run_chapters, select
from truths import coverage_case

WORLD = ratings(users=40, items=60)
GOLD, MODELS = gold_of(WORLD), {"a": global_model(WORLD, 0.3), "b": global_model(WORLD, 1, seed=3)}


def renamed(table, *columns):
    """Return the table with other IDs in these columns."""
    return table.assign(**{name: "new " + table[name] for name in columns})


def study(suites, **datasets):
    tables = {name: pd.concat([table, renamed(table, "item_id")]) for name, table in MODELS.items()}
    rated = set(datasets) - {"votes"}
    models = {name: {"predictions": dict.fromkeys(rated, table)} for name, table in tables.items()}
    if "votes" in datasets:
        models["a"]["predictions"]["votes"] = pairs()[1]
    return tastebook.load(
        {
            "datasets": {name: {"gold": gold} for name, gold in datasets.items()},
            "models": models,
            "suites": suites,
        }
    )


def test_dimensions_share_their_errors_and_separate_data_sets_do_not():
    alone = one(tastebook.evaluate(GOLD, MODELS).comparisons, level="user", metric="srocc")
    twice = study({}, d=pd.concat([GOLD.assign(dimension="x"), GOLD.assign(dimension="y")]))
    assert one(twice.suite_comparisons, suite="d").ci_high == pytest.approx(alone.ci_high)
    other = renamed(GOLD, "user_id", "item_id")
    apart = study({"both": ["x", "y"]}, x=GOLD, y=other, votes=pairs()[0])
    test = one(apart.suite_comparisons)
    assert test.ci_high - test.difference == pytest.approx(
        (alone.ci_high - alone.difference) / np.sqrt(2), rel=0.02
    )
    assert apart.suites["mean_rank"].tolist() == [1, 2]
    assert one(apart.suites, model="a").value == pytest.approx(
        select(apart.metrics, model="a", level="user", metric="srocc")["value"].mean()
    )
    assert "votes" in apart.to_markdown("benchmarks")
    assert "Averaged over x and y, a is the best model" in run_chapters(apart, "leaderboard").html


@pytest.mark.parametrize("shared", ["item_id", "user_id", "prompt_id", "prompt"])
def test_a_copy_that_shares_any_id_is_no_new_evidence(shared):
    gold = GOLD.assign(**{shared: GOLD.get(shared, GOLD["item_id"])})
    copy = renamed(gold, *({"user_id", "item_id"} - {shared}))
    alone = one(tastebook.evaluate(gold, MODELS).comparisons, level="user", metric="srocc")
    both = one(study({"both": ["x", "y"]}, x=gold, y=copy).suite_comparisons)
    assert both.ci_high == pytest.approx(alone.ci_high)


@pytest.mark.slow
@pytest.mark.parametrize("shared", [40, 20])
def test_suites_on_shared_images_hold_their_level(shared):
    rates = coverage_case((suite, shared), 40)
    assert rates["a suite's mean", "srocc"][0] >= 0.87
    assert rates["false differences", "value"][0] <= 0.13


def test_ratings_and_pairs_are_not_averaged():
    with pytest.raises(tastebook.InputError, match="cannot be averaged"):
        study({"all": ["x", "votes"]}, x=GOLD, votes=pairs()[0])


@pytest.mark.parametrize("metric", ["srocc", "rmse"])
def test_the_best_model_of_each_data_set_is_named(metric):
    exact = GOLD.rename(columns={"rating": "score"})
    noisy = exact.assign(score=exact["score"] + np.random.default_rng(0).normal(size=len(exact)))
    models = {
        "a": {"predictions": {"x": exact, "y": noisy}, "trained_on": "x"},
        "b": {"predictions": {"x": noisy, "y": exact}},
    }
    view = tastebook.load(
        {"datasets": {"x": {"gold": GOLD}, "y": {"gold": GOLD}}, "models": models}
    ).view()
    said = view.describe(view.table("generalisation", metric=metric))
    assert said.startswith("a has the best user ")
    other_headline = " The main measure on x and y is user SROCC, which may give another order."
    assert said.endswith(other_headline) == (metric == "rmse")
    assert said.removesuffix(other_headline).endswith(
        " on x. b has the best score on y. a was trained on data from x, which may favour it. "
        "The leaderboard tests whether a lead is significant."
    )


def test_the_comparison_names_the_less_noisy_model_as_the_leader():
    comparison = tastebook.compare_models(tastebook.evaluate(GOLD, MODELS))
    assert comparison.summary().startswith("a is the best model")
    assert "Its user SROCC is" in comparison.summary()
    assert comparison.winners() == "On data, a is significantly better than every other model."
    assert comparison.plot().name == "leaderboard-data"
    assert [row[1].bold for row in comparison.table()[0].cells] == [True, False]
    assert "population SROCC" in comparison.levels().summary()
    assert comparison.runs().table() == []
    assert comparison.checkpoints().plot() is None


def test_pairs_have_a_ranking_and_no_sections_about_users():
    gold, scores = pairs()
    comparison = tastebook.compare_models(tastebook.evaluate(gold, {"m": scores}))
    assert comparison.table()[0].header[-1] == "Rank"
    assert comparison.spread().plot() is None
    assert comparison.levels().summary() == ""
