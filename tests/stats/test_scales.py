"""Ratings and scores near 1e-300 or 1e300 give ordinary results, and no NumPy warning."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers import codes, global_model, gold_of, one, personal_model, ratings, select
from tastebook import evaluate

WORLD = ratings(users=8, items=18)
NUMBER = WORLD["item_id"].str[1:].astype(int)
GOLD = gold_of(WORLD).assign(prompt_id=NUMBER // 3, generator="g" + (NUMBER % 3).astype(str))
MODELS = {"global": global_model(WORLD), "personal": personal_model(WORLD)}
EXTREMES = [1e-300, 1e300]


@cache
def scaled(rating_unit, score_unit):
    gold = pd.concat([GOLD, GOLD.assign(rating=GOLD["rating"] + NUMBER % 2)])  # each is rated twice
    gold["rating"] *= rating_unit
    models = {
        name: table.assign(score=table["score"] * score_unit) for name, table in MODELS.items()
    }
    return evaluate(gold, models, metrics=["srocc", "plcc", "rmse"])


def assert_same(table, ordinary, columns, unit=1):
    assert len(ordinary)
    actual = table[columns].to_numpy(float) / unit
    assert actual == pytest.approx(
        ordinary[columns].to_numpy(float), rel=1e-6, abs=1e-9, nan_ok=True
    )


@pytest.mark.parametrize("unit", [*EXTREMES, 1e-12])
def test_the_scale_of_scores_changes_no_correlation(unit):
    results = scaled(1, unit)
    ordinary = scaled(1, 1)
    assert codes(results) == codes(ordinary)
    pooled = one(results.metrics, model="personal", level="pooled", metric="plcc")
    rating = GOLD["rating"] + NUMBER % 2 / 2
    assert pooled.value == pytest.approx(stats.pearsonr(MODELS["personal"]["score"], rating)[0])
    for name, columns in (
        ("personalisation", ["gain", "ci_low", "ci_high"]),
        ("item_values", ["rank_error"]),
        ("generator_agreement", ["krcc"]),
    ):
        assert_same(results.table(name), ordinary.table(name), columns)


@pytest.mark.parametrize("unit", EXTREMES)
def test_errors_and_means_keep_the_unit_of_the_ratings(unit):
    results = scaled(unit, unit)
    ordinary = scaled(1, 1)
    assert codes(results) == codes(ordinary)
    interval = ["value", "ci_low", "ci_high"]
    assert_same(
        select(results.metrics, metric="rmse"),
        select(ordinary.metrics, metric="rmse"),
        interval,
        unit,
    )
    assert_same(results.comparisons, ordinary.comparisons, ["p_value"])
    assert_same(results.table("agreement"), ordinary.table("agreement"), interval)
    for name in ("generators", "selection"):
        assert_same(results.table(name), ordinary.table(name), interval, unit)


@pytest.mark.parametrize("unit", EXTREMES)
def test_a_copy_of_the_answers_is_still_caught(unit):
    copy = MODELS["personal"].assign(score=GOLD["rating"] * unit)
    assert "predictions_equal_gold" in codes(evaluate(GOLD, {"copy": copy}, intervals=False))


@pytest.mark.parametrize("unit", EXTREMES)
def test_the_regression_of_errors_on_groups(unit):
    world = ratings(users=40, items=8)
    gold = gold_of(world).assign(team=np.where(world["user_id"] < "u020", "x", "y"))
    model = global_model(world)

    def coefficients(unit):
        scores = {"m": model.assign(score=model["score"] * unit)}
        results = evaluate(gold.assign(rating=gold["rating"] * unit), scores)
        return results.table("regression", metric="rmse")

    assert_same(coefficients(unit), coefficients(1), ["p_value"])


@pytest.mark.parametrize("unit", EXTREMES)
def test_a_baseline_learns_on_any_scale(unit):
    gold = gold_of(WORLD).assign(
        split=np.where((WORLD.index + WORLD.index // 18) % 3, "train", "test")
    )

    def metrics(unit):
        study = {"baselines": ["gaussian"], "intervals": False}
        return evaluate(gold.assign(rating=gold["rating"] * unit), **study).metrics

    assert metrics(unit)["value"].tolist() == pytest.approx(metrics(1)["value"].tolist())
