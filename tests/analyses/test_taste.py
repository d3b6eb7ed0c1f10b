"""The `taste` table, and the demographic and individual parts of a personalisation gain."""

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, one, personal_model, ratings

LONDON_GROUPS = {"by": ["gender", "age"], "bands": {"age": [21, 26, 35]}}
WORLD = ratings(users=60, items=30)
WORLD["team"] = np.where(WORLD["user_id"] < "u025", "a", "b")
MODELS = {"personal": personal_model(WORLD), "shared": global_model(WORLD)}


def taste_of(gold, **choices):
    results = tastebook.evaluate(gold, {"shared": MODELS["shared"]})
    return tastebook.taste_sources(results, **choices)


def test_the_shares_match_the_covariance_matrix_of_the_users():
    covariance = WORLD.pivot_table("rating", "item_id", "user_id").cov().to_numpy()
    total = np.diag(covariance).mean()
    within_a = covariance[:25, :25][~np.eye(25, dtype=bool)].mean()
    within_b = covariance[25:, 25:][~np.eye(35, dtype=bool)].mean()
    between = covariance[:25, 25:].mean()
    shared = (25**2 * within_a + 35**2 * within_b + 2 * 25 * 35 * between) / 60**2
    group = (25 * within_a + 35 * within_b) / 60 - shared

    taste = taste_of(gold_of(WORLD))
    assert list(taste.values["part"]) == ["shared", "group", "individual_and_noise"]
    expected = np.array([shared, group, total - shared - group]) / total
    assert list(taste.values["value"]) == pytest.approx(expected)
    assert "people of the same team explains" in taste.summary()
    assert "n = 60 users" in taste.plot().caption


@pytest.mark.parametrize("unit", [1, 1e200])
def test_repeats_tell_noise_from_individual_taste(unit):
    rng = np.random.default_rng(0)
    gold = pd.concat([WORLD, WORLD.iloc[::2]])
    noisy = gold["liking"] + rng.normal(size=len(gold))
    values = taste_of(gold_of(gold.assign(rating=noisy * unit))).values
    stable = WORLD.groupby("user_id")["liking"].var().mean()
    assert one(values, part="noise").value == pytest.approx(1 / (1 + stable), abs=0.04)
    assert values["value"].sum() == pytest.approx(1)


def test_the_parts_of_a_gain_match_pandas():
    table = WORLD.assign(own=MODELS["personal"]["score"])
    table["own"] -= table.groupby("user_id")["own"].transform("mean")
    for name, keys in {"everyone": ["item_id"], "group": ["item_id", "team"]}.items():
        cells = table.groupby(keys)["own"]
        table[name] = (cells.transform("sum") - table["own"]) / (cells.transform("size") - 1)
    by_user = table.groupby("user_id")[["everyone", "group", "own"]]
    plcc = pd.DataFrame([rows.corrwith(table["rating"]) for _, rows in by_user]).mean()

    gains = tastebook.personalisation_gain(
        tastebook.evaluate(gold_of(WORLD), MODELS), metric="plcc"
    )
    personal = one(gains.values, model="personal")
    assert personal.demographic == pytest.approx(plcc["group"] - plcc["everyone"])
    assert personal.individual == pytest.approx(plcc["own"] - plcc["group"])
    assert one(gains.values, model="shared").individual == 0
    assert "Knowing the group changes the user PLCC of personal by 0." in gains.parts().summary()
    assert "we group people by team" in gains.parts().summary()
    assert gains.parts().plot().caption.endswith("Users are grouped by team.")


def test_groups_with_few_raters_an_image_do_not_split_a_gain():
    gold = gold_of(WORLD).assign(team=np.where(WORLD["user_id"] < "u012", "a", "b"))
    parts = tastebook.personalisation_gain(tastebook.evaluate(gold, MODELS)).parts()
    assert parts.values["demographic"].isna().all()
    assert "cannot be separated from the gain from the individual" in parts.summary()
    assert (parts.plot(), parts.table()) == (None, [])


def test_two_raters_are_never_published_as_a_group_or_as_the_noise():
    gold = gold_of(WORLD).assign(team=np.where(WORLD["user_id"] < "u002", "a", "b"))
    again = gold[gold["team"] == "a"].assign(rating=3)
    taste = taste_of(pd.concat([gold, again]), by="team")
    assert list(taste.values["part"]) == ["shared", "individual_and_noise"]
    assert "counted as individual" in taste.notes()
    gains = tastebook.personalisation_gain(tastebook.evaluate(gold, MODELS), by="team")
    assert gains.values["demographic"].isna().all()


def test_two_raters_alone_get_no_table():
    taste = taste_of(gold_of(WORLD[WORLD["user_id"] < "u002"]))
    assert (taste.summary(), taste.plot()) == ("", None)
    assert "several identified raters" in taste.notes()


def test_an_attribute_of_images_forms_no_groups_of_people():
    gold = gold_of(WORLD).assign(style=np.where(WORLD["item_id"] < "i015", "x", "y"))
    with pytest.raises(tastebook.InputError, match="not an attribute of users"):
        taste_of(gold, by="style")


@pytest.mark.slow
def test_on_london_gender_and_age_explain_little(data):
    users = pd.read_csv(data / "london/users.csv")
    users = users[users["gender"].isin(["female", "male"]) & users["age"].notna()]
    gold = pd.read_csv(data / "london/ratings.csv").drop(columns="split").merge(users)
    model = gold.groupby("item_id", as_index=False).agg(score=("rating", "mean"))
    taste = tastebook.evaluate(gold, {"m": model}).table("taste", **LONDON_GROUPS)
    shared = one(taste, part="shared")
    group = one(taste, part="group")
    assert shared.value == pytest.approx(0.335, abs=0.001)
    assert group.value == pytest.approx(0.0068, abs=0.0001)
    # The widths depend on which images share a fold.
    assert shared.ci_high - shared.value == pytest.approx(0.077, rel=0.3)
    assert group.ci_high - group.value == pytest.approx(0.0019, rel=0.3)


@pytest.mark.slow
def test_on_london_the_gain_of_low_rank_is_individual(data):
    gold = pd.read_csv(data / "london/ratings.csv").query("split == 'test_seen'")
    gold = gold.merge(pd.read_csv(data / "london/users.csv"))
    gold = gold[gold["gender"].isin(["female", "male"]) & gold["age"].notna()]
    model = pd.read_csv(data / "london/predictions/low_rank.csv")
    model = model.merge(gold[["user_id", "item_id"]])
    results = tastebook.evaluate(gold, {"low_rank": model})
    gain = one(results.table("personalisation", **LONDON_GROUPS), metric="plcc")
    assert gain.demographic == pytest.approx(0.002, abs=0.001)
    assert gain.individual == pytest.approx(0.056, abs=0.001)
