"""The sizes of splits, the distribution of judgements, and what was left out."""

import pytest
from matplotlib import pyplot

import tastebook
from helpers import global_model, gold_of, pairs, ratings

WORLD = ratings(users=12, items=30)


def test_ratings_are_counted_and_drawn():
    results = tastebook.evaluate(gold_of(WORLD), {"m": global_model(WORLD)})
    data = tastebook.describe_data(results)
    assert data.summary().startswith("The study scores 1 model. Its data consists of 360 ratings")
    assert data.values[["rows", "users", "items"]].to_numpy().tolist() == [[360, 12, 30]]

    distribution = data.distribution()
    counts = WORLD["rating"].value_counts().sort_index()
    assert distribution.values["count"].tolist() == counts.tolist()
    plot = distribution.plot()
    pyplot.close(plot.ax.figure)
    assert f"most often at or near {counts.idxmax():.0f} " in plot.caption
    assert data.left_out().summary() == "Nothing in a scored split was left out or merged."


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
