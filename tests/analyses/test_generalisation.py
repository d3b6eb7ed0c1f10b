"""Drops away from the training data, and images that were optimised for a model."""

import numpy as np
import pytest

from helpers import global_model, gold_of, one, ratings, run_study, write_study
from tastebook import compare_datasets, evaluate, load

HOME = ratings(users=20, items=40, seed=0)
AWAY = ratings(users=20, items=40, seed=5)


def test_a_model_that_is_good_only_at_home_has_a_significant_drop(tmp_path):
    files = {
        "home.csv": gold_of(HOME),
        "away.csv": gold_of(AWAY),
        "narrow_home.csv": global_model(HOME, noise=0.1),
        "narrow_away.csv": global_model(AWAY, noise=20),
        "broad_home.csv": global_model(HOME, noise=1, seed=2),
        "broad_away.csv": global_model(AWAY, noise=1, seed=2),
    }
    datasets = {"home": {"gold": "home.csv"}, "away": {"gold": "away.csv"}}
    models = {}
    for name in ["narrow", "broad"]:
        models[name] = {"predictions": {"home": f"{name}_home.csv", "away": f"{name}_away.csv"}}
    models["narrow"]["trained_on"] = "home"
    comparison = compare_datasets(
        load(write_study(tmp_path, files, datasets=datasets, models=models))
    )

    score = comparison.values.set_index(["model", "dataset"])["value"]
    lead = score["narrow"] - score["broad"]
    drop = one(comparison.drops.values, model="narrow")
    assert drop["drop"] == pytest.approx(lead["home"] - lead["away"])
    assert "narrow loses ground away from" in comparison.summary()
    assert "That is a significant drop" in comparison.summary()
    assert "narrow was trained on data from home" in comparison.summary()
    assert comparison.plot().name == "generalisation-user"
    assert len(comparison.table()) == 2


def test_models_are_scored_again_without_the_images_optimised_for_one(tmp_path):
    is_tuned = HOME["item_id"] < "i010"
    gold = gold_of(HOME).assign(generator=np.where(is_tuned, "tuned", "plain"))
    model = global_model(HOME)
    dataset = {"generators": {"tuned": {"optimised_for": "judge"}}}
    results = run_study(tmp_path, gold, {"judge": model}, dataset)
    rescored = compare_datasets(results).without_optimised_images()

    by_user = gold[~is_tuned].merge(model).groupby("user_id")
    sroccs = [rows["score"].corr(rows["rating"], method="spearman") for _, rows in by_user]
    assert one(rescored.values, model="judge").value == pytest.approx(np.mean(sroccs))
    assert "without the images from “tuned”" in rescored.summary()
    assert len(rescored.table()) == 1


def test_one_data_set_that_nobody_trained_on_has_nothing_to_show():
    comparison = compare_datasets(evaluate(gold_of(HOME), {"a": global_model(HOME)}))
    for result in [comparison, comparison.without_optimised_images()]:
        assert result.summary() == ""
        assert result.plot() is None
        assert result.table() == []
