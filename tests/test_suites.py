"""Many benchmarks in one table, and their averages."""

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, one, pairs, ratings, run_chapters, select

WORLD = ratings(users=40, items=60)
GOLD, MODELS = gold_of(WORLD), {"a": global_model(WORLD, 0.3), "b": global_model(WORLD, 1, seed=3)}


def study(suites, **datasets):
    models = {name: {"predictions": dict.fromkeys(set(datasets) - {"votes"}, table)} for name, table in MODELS.items()}
    if "votes" in datasets:
        models["a"]["predictions"]["votes"] = pairs()[1]
    return tastebook.load(
        {"datasets": {name: {"gold": gold} for name, gold in datasets.items()}, "models": models, "suites": suites}
    )


def test_dimensions_share_their_errors_and_separate_data_sets_do_not():
    alone = one(tastebook.evaluate(GOLD, MODELS).comparisons, level="user", metric="srocc")
    twice = study({}, d=pd.concat([GOLD.assign(dimension="x"), GOLD.assign(dimension="y")]))
    assert one(twice.suite_comparisons, suite="d").ci_high == pytest.approx(alone.ci_high)
    apart = study({"both": ["x", "y"]}, x=GOLD, y=GOLD, votes=pairs()[0])
    test = one(apart.suite_comparisons)
    assert test.ci_high - test.difference == pytest.approx((alone.ci_high - alone.difference) / np.sqrt(2), rel=0.02)
    assert apart.suites["mean_rank"].tolist() == [1, 2]
    assert one(apart.suites, model="a").value == pytest.approx(
        select(apart.metrics, model="a", level="user", metric="srocc")["value"].mean()
    )
    assert "votes" in apart.to_markdown("benchmarks")
    assert "Over the 2 data sets of both, a has the best mean" in run_chapters(apart, "leaderboard").html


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
    view = tastebook.load({"datasets": {"x": {"gold": GOLD}, "y": {"gold": GOLD}}, "models": models}).view()
    said = view.describe(view.table("generalisation", metric=metric))
    assert said.endswith("with no test, is that of a on x (its training data); b on y.")
