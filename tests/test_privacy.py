"""From the site alone, no address, free text, or value of one or two people can be read or worked out."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tastebook
from helpers import global_model, gold_of, one, pairs, ratings, run_chapters, select
from tastebook.stats.disclosure import Ledger

WORLD = ratings(users=45, items=12)
USER = WORLD["user_id"].str[1:].astype(int)
MODELS = {"m": global_model(WORLD), "other": global_model(WORLD, seed=4)}


def remainders(total, groups, value, size):
    """Subtract every set of published groups from the total. Give how many are left, and their mean."""
    rows = list(groups.dropna(subset=value)[[value, size]].itertuples(index=False))
    for chosen in (chosen for n in range(1, len(rows) + 1) for chosen in combinations(rows, n)):
        if (left := total[size] - sum(n for _, n in chosen)) > 0:
            yield left, (total[value] * total[size] - sum(mean * n for mean, n in chosen)) / left


def test_a_lone_rater_cannot_be_subtracted_out():
    gold = gold_of(WORLD).assign(team=np.select([USER < 24, USER < 44], ["a", "b"], "lone"), picture=WORLD["item_id"])
    results = tastebook.evaluate(gold, MODELS)
    secret, total = (
        one(table, model="m", metric="srocc")
        for table in (select(results.user_values, user_id="u044"), select(results.metrics, level="user"))
    )
    exact, site = (
        select(table("subgroups"), model="m", metric="srocc", unit="user")
        for table in (results.table, results.published)
    )
    assert (1, pytest.approx(secret.value)) in list(remainders(total, exact, "value", "n"))
    assert min(left for left, _ in remainders(total, site, "value", "n")) > 2
    for _, rows in results.published("preferences").groupby("group"):
        assert (
            min(left for left, _ in remainders(rows[rows["by"].isna()].iloc[0], select(rows, by="team"), "value", "n"))
            > 2
        )
    assert "a and 1 other" in run_chapters(results, "subgroups").html
    assert "| a | 24 |" in results.to_markdown("subgroups-data-all")


def test_two_attributes_that_differ_by_one_rater_do_not_give_them_away():
    gold = gold_of(WORLD).assign(student=USER < 20, young=USER < 21)
    site = select(tastebook.evaluate(gold, MODELS).published("subgroups"), model="m", metric="srocc")
    assert set(site.dropna(subset="value")["attribute"]) == {"student"}


def test_one_voters_pairs_cannot_be_subtracted_out():
    gold, model = pairs(400, users=20)
    gold["session"] = np.select([gold["user_id"] == 0, gold.index % 2 == 0], ["lone", "x"], "y")
    results = tastebook.evaluate(gold, {"m": model})
    total, site = (
        select(table, level="pair", ties="strict") for table in (results.metrics, results.published("subgroups"))
    )
    assert min(left for left, _ in remainders(total.iloc[0], site, "value", "n")) > (gold["user_id"] == 0).sum()


@given(st.lists(st.lists(st.booleans(), min_size=7, max_size=7), max_size=6))
def test_no_sum_of_admitted_groups_is_one_or_two_people(groups):
    ledger = Ledger(np.ones(7, dtype=bool))
    known = np.array([[True] * 7, *(group for group in groups if ledger.admit(np.array(group)))], dtype=float)
    for two in combinations(range(7), 2):
        assert np.linalg.matrix_rank(np.delete(known, two, axis=1)) == np.linalg.matrix_rank(known)


@pytest.mark.parametrize("with_users", [True, False])
def test_addresses_and_free_text_stay_off_the_site(with_users):
    gold = pd.DataFrame({"item_id": range(20), "rating": np.arange(20) % 5, "user_id": np.arange(20) % 4})
    gold = gold.assign(
        annotator_email=[f"zebra{i % 2}@example.org" for i in range(20)],
        contact=[f"zebra{i % 2}@example.org" for i in range(20)],
        comment=["like my zebra"] * 10 + ["zebra"] * 10,
        other=[f"zebra {i}" for i in range(20)],
    )
    results = tastebook.evaluate(
        gold if with_users else gold.drop(columns="user_id"), {"m": gold[["item_id"]].assign(score=range(20))}
    )
    tables = "".join(results.published(table).to_csv() for table in results.engine.downloads())
    assert "zebra" not in tables + run_chapters(results).html
