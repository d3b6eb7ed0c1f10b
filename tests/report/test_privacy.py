"""From the site alone, no address, free text, or value of one or two people can be read or worked
out.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import tastebook
from helpers import global_model, gold_of, one, pairs, ratings, run_chapters, select
from tastebook.stats.disclosure import DisclosureCheck, PublishedSums

WORLD = ratings(users=45, items=12)
USER = WORLD["user_id"].str[1:].astype(int)
MODELS = {"m": global_model(WORLD), "other": global_model(WORLD, seed=4)}


def remainders(total, groups, value, size):
    """Subtract every set of published groups from the total.

    Give how many are left, and their mean.
    """
    rows = list(groups.dropna(subset=value)[[value, size]].itertuples(index=False))
    for chosen in (chosen for n in range(1, len(rows) + 1) for chosen in combinations(rows, n)):
        if (left := total[size] - sum(n for _, n in chosen)) > 0:
            yield left, (total[value] * total[size] - sum(mean * n for mean, n in chosen)) / left


def test_a_lone_rater_cannot_be_subtracted_out():
    gold = gold_of(WORLD).assign(
        team=np.select([USER < 24, USER < 44], ["a", "b"], "lone"), picture=WORLD["item_id"]
    )
    results = tastebook.evaluate(gold, MODELS)
    secret, total = (
        one(table, model="m", metric="srocc")
        for table in (
            select(results.user_values, user_id="u044"),
            select(results.metrics, level="user"),
        )
    )
    exact, site = (
        select(table("subgroups"), model="m", metric="srocc", unit="user")
        for table in (results.table, results.published)
    )
    assert (1, pytest.approx(secret.value)) in list(remainders(total, exact, "value", "n"))
    assert min(left for left, _ in remainders(total, site, "value", "n")) > 2
    for _, rows in results.published("preferences").groupby("group"):
        assert (
            min(
                left
                for left, _ in remainders(
                    rows[rows["by"].isna()].iloc[0], select(rows, by="team"), "value", "n"
                )
            )
            > 2
        )
    assert "a and 1 other" in run_chapters(results, "subgroups").html
    assert "| a | 24 |" in results.to_markdown("subgroups-data-all")


def test_two_attributes_that_differ_by_one_rater_do_not_give_them_away():
    gold = gold_of(WORLD).assign(student=USER < 20, young=USER < 21)
    site = select(
        tastebook.evaluate(gold, MODELS).published("subgroups"), model="m", metric="srocc"
    )
    assert set(site.dropna(subset="value")["attribute"]) == {"student"}


def test_one_voters_pairs_cannot_be_subtracted_out():
    gold, model = pairs(400, users=20)
    gold["session"] = np.select([gold["user_id"] == 0, gold.index % 2 == 0], ["lone", "x"], "y")
    results = tastebook.evaluate(gold, {"m": model})
    total, site = (
        select(table, level="pair", ties="strict")
        for table in (results.metrics, results.published("subgroups"))
    )
    assert (
        min(left for left, _ in remainders(total.iloc[0], site, "value", "n"))
        > (gold["user_id"] == 0).sum()
    )


@given(st.lists(st.lists(st.booleans(), min_size=7, max_size=7), max_size=6))
def test_no_sum_of_admitted_groups_is_one_or_two_people(groups):
    ledger = DisclosureCheck(np.ones(7, dtype=bool))
    known = np.array(
        [[True] * 7, *(group for group in groups if ledger.admit(np.array(group)))], dtype=float
    )
    for two in combinations(range(7), 2):
        assert np.linalg.matrix_rank(np.delete(known, two, axis=1)) == np.linalg.matrix_rank(known)


@pytest.mark.parametrize("with_users", [True, False])
def test_addresses_and_free_text_stay_off_the_site(with_users):
    gold = pd.DataFrame(
        {"item_id": range(20), "rating": np.arange(20) % 5, "user_id": np.arange(20) % 4}
    )
    gold = gold.assign(
        annotator_email=[f"zebra{i % 2}@example.org" for i in range(20)],
        contact=[f"zebra{i % 2}@example.org" for i in range(20)],
        comment=["like my zebra"] * 10 + ["zebra"] * 10,
        other=[f"zebra {i}" for i in range(20)],
    )
    results = tastebook.evaluate(
        gold if with_users else gold.drop(columns="user_id"),
        {"m": gold[["item_id"]].assign(score=range(20))},
    )
    tables = "".join(results.published(table).to_csv() for table in results.engine.downloads())
    assert "zebra" not in tables + run_chapters(results).html


def isolates_two(columns, raters):
    """Try every two raters: a combination of the columns is theirs alone if the rank needs them."""
    rank = np.linalg.matrix_rank(columns)
    others = (columns[~np.isin(raters, two)] for two in combinations(np.unique(raters), 2))
    return any(np.linalg.matrix_rank(rows) < rank for rows in others)


@pytest.mark.parametrize("seed", range(40))
def test_sums_are_withheld_exactly_when_they_isolate_two_raters(seed):
    rng = np.random.default_rng(seed)
    raters = rng.permutation(np.arange(16) % rng.integers(4, 12))
    published, known = PublishedSums(raters), np.ones((16, 1))
    for _ in range(4):
        sums = rng.choice([0, 0, 0, 1, 1, -1], (16, 3)) * 1.0
        sums[0] = 1
        shown = published.admit(sparse.csr_array(sums), np.ones(3, dtype=bool))
        assert shown.all() != isolates_two(np.hstack([known, sums]), raters)
        known = np.hstack([known, sums[:, shown]])
        assert not isolates_two(known, raters)


def with_generators(lone_images=1):
    """Return ratings of three generators by 12 raters, and of a fourth by one of them."""
    gold = gold_of(ratings(users=12, items=39))
    item = gold["item_id"].str[1:].astype(int)
    gold["generator"] = np.select([item < 12, item < 25], ["small", "middle"], "large")
    lone = {"user_id": "u000", "rating": 5.0, "generator": "lone"}
    lone["item_id"] = [f"x{i}" for i in range(lone_images)]
    return pd.concat([gold, pd.DataFrame(lone)])


def shown_generators(results):
    """Name the generators in `generators`, and check that `preferences` shows the same ones."""
    names = set(results.published("generators")["generator"])
    assert set(select(results.published("preferences"), attribute="generator")["group"]) == names
    return names


@pytest.mark.parametrize("lone_images", [1, 15])
def test_the_total_less_the_generators_is_not_one_raters(lone_images):
    results = tastebook.evaluate(with_generators(lone_images))
    counts, exact = results.published("judgements"), results.generators.set_index("generator")
    others = exact.drop("lone")
    left = (counts["position"] * counts["count"]).sum() - 12 * (others["value"] * others["n"]).sum()
    assert left == pytest.approx(5 * lone_images)  # the attack works on the exact table
    assert shown_generators(results) == {"middle", "large"}


def test_generators_are_all_shown_where_that_is_safe_or_asked_for():
    assert shown_generators(tastebook.evaluate(with_generators(0))) == {"small", "middle", "large"}
    assert len(shown_generators(tastebook.evaluate(with_generators(), per_user_detail=True))) == 4


def test_a_rating_with_no_generator_cannot_be_subtracted_out():
    gold = with_generators().replace({"generator": {"lone": None}})
    assert shown_generators(tastebook.evaluate(gold)) == {"middle", "large"}


def test_a_mean_of_images_less_a_mean_of_ratings_is_not_one_rating():
    # 12 times the sum of the images' means, less the sum of the ratings, is 11 times the lone one.
    results = tastebook.evaluate(with_generators().replace({"generator": {"lone": "large"}}))
    assert set(results.published("generators")["generator"]) == {"small", "middle"}


def test_two_attributes_of_images_that_differ_by_one_rating_do_not_give_it_away():
    gold = with_generators()
    gold["family"] = np.where(gold["generator"].isin(["large", "lone"]), "open", "closed")
    results = tastebook.evaluate(gold)
    tables = [results.published("preferences", by=by) for by in (None, "family")]
    groups = [gold[row.attribute] == row.group for row in pd.concat(tables).itertuples()]
    groups += [gold["generator"] == name for name in results.published("generators")["generator"]]
    assert groups
    columns = np.column_stack([np.ones(len(gold)), *groups])
    assert not isolates_two(columns, gold["user_id"].to_numpy())


def test_a_withheld_generator_cannot_be_added_up_from_groups_of_users():
    gold = with_generators()
    gold["team"] = np.where(gold["user_id"] < "u006", "a", "b")
    site = tastebook.evaluate(gold, min_group_size=5).published("preferences")
    assert set(site.dropna(subset="by")["group"]) == {"middle", "large"}


def test_strengths_sum_to_zero_but_do_not_give_a_lone_vote():
    gold, _ = pairs(300, users=12)
    gold["generator_a"] = np.resize(["g1", "g2", "g1", "g1"], 300)
    gold["generator_b"] = np.resize(["g2", "g3", "g3", "g2"], 300)
    gold.loc[0, ["generator_b", "label"]] = ["lone", "tie"]
    results = tastebook.evaluate(gold)
    assert results.generators["value"].sum() == pytest.approx(0, abs=1e-9)
    assert shown_generators(results) == {"g1", "g2"}


def test_the_total_less_a_random_pick_is_not_the_rating_of_a_left_out_prompt():
    gold = with_generators().drop(columns="generator")
    model = pd.DataFrame({"item_id": gold["item_id"].unique(), "score": range(40)})
    gold["prompt_id"] = gold["item_id"].map(model.set_index("item_id")["score"] // 3)
    results = tastebook.evaluate(gold, {"m": model})
    assert gold["rating"].sum() - 12 * 39 * results.selection["random"].iloc[0] == pytest.approx(5)
    assert results.published("selection").empty
    assert len(tastebook.evaluate(gold[:-1], {"m": model[:-1]}).published("selection")) == 3


def test_a_tenth_of_the_predictions_is_not_one_raters():
    world = ratings(users=10, items=20)
    scores = world["liking"] + 100 * (world["user_id"] == "u000")
    model = world[["user_id", "item_id"]].assign(score=scores)
    results = tastebook.evaluate(gold_of(world), {"lopsided": model, "even": global_model(world)})
    top = select(results.diagnostics, model="lopsided", diagnostic="rating_by_prediction").iloc[-1]
    assert top["value"] == pytest.approx(select(world, user_id="u000")["rating"].mean())
    site = select(results.published("diagnostics"), diagnostic="rating_by_prediction")
    assert site["model"].tolist() == ["even"] * 10


def test_a_bin_of_confidence_is_not_one_vote():
    gold, _ = pairs(100)
    gold["label"] = np.resize(["a", "b", "a"], 100)
    p = np.repeat([0.95, 0.55, 0.65, 0.75], [1, 4, 45, 50])
    model = gold[["pair_id"]].assign(score_a=p, score_b=1 - p)
    results = tastebook.evaluate(gold, {"m": model})
    assert results.reliability["n"].tolist() == [4, 45, 50, 1]
    assert results.published("reliability")["n"].tolist() == [45, 50]


def test_an_unscored_rating_is_not_the_difference_of_two_tables():
    # `preferences` averages all of a generator's ratings, and `generators` only the scored ones.
    gold = with_generators().replace({"generator": {"lone": "large"}})
    model = pd.DataFrame({"item_id": gold["item_id"].unique()[:-1], "score": range(39)})
    results = tastebook.evaluate(gold, {"m": model}, missing="intersect")
    assert set(results.published("preferences")["group"]) == {"small", "middle", "large"}
    assert set(results.published("generators")["generator"]) == {"small", "middle"}
    assert "Some generators are not shown" in run_chapters(results, "selection").html
