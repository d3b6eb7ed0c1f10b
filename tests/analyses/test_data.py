"""The sizes of splits, the distribution of judgements, and what was left out."""

import numpy as np
import pytest
from matplotlib import pyplot

import tastebook
from helpers import global_model, gold_of, pairs, ratings

WORLD = ratings(users=12, items=30)


def test_ratings_are_counted_and_drawn():
    results = tastebook.evaluate(gold_of(WORLD), {"m": global_model(WORLD)})
    data = tastebook.describe_data(results)
    assert data.summary().startswith("The study scores 1 model on the data set ")
    assert data.summary().endswith("(360 ratings).")
    assert data.values[["rows", "users", "items"]].to_numpy().tolist() == [[360, 12, 30]]

    distribution = data.distribution()
    counts = WORLD["rating"].value_counts().sort_index()
    assert distribution.values["count"].tolist() == counts.tolist()
    plot = distribution.plot()
    pyplot.close(plot.ax.figure)
    assert f"most common rating is {counts.idxmax():.0f}," in plot.caption
    assert data.left_out().summary().startswith("No row of a scored split had to be removed")


def test_a_fine_scale_has_a_fullest_bin_and_no_most_common_rating():
    gold = gold_of(WORLD).assign(rating=np.linspace(0, 1, len(WORLD)) ** 2)
    data = tastebook.describe_data(tastebook.evaluate(gold, {"m": global_model(WORLD)}))
    assert "The fullest bin is centred on 0.0312," in data.distribution().caption()


def test_two_data_sets_with_the_same_ratings_are_not_passed_off_as_two_samples():
    datasets = {name: {"ratings": gold_of(WORLD)} for name in ("first", "second")}
    models = {"m": {"predictions": dict.fromkeys(datasets, global_model(WORLD))}}
    data = tastebook.describe_data(tastebook.load({"datasets": datasets, "models": models}))
    assert "“second” reuses ratings from “first”" in data.summary()


def test_pairs_have_a_table_and_no_figure():
    gold, model = pairs()
    data = tastebook.describe_data(tastebook.evaluate(gold, {"m": model}))
    assert data.values["tie_share"].item() == pytest.approx((gold["label"] == "tie").mean())
    assert "of the 200 pairs a tie" in data.ties()
    assert data.distribution().plot() is None
    assert len(data.distribution().table()) == 1


def test_a_user_with_nothing_to_rank_is_listed_as_left_out():
    gold = gold_of(WORLD)
    gold.loc[gold["user_id"] == "u000", "rating"] = 3
    results = tastebook.evaluate(gold, {"m": global_model(WORLD)})
    assert tastebook.describe_data(results).left_out().values["code"].tolist() == ["users_left_out"]
