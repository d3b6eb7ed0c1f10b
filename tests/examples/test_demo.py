"""The demo's shape, and its planted effects, which are found only when they are there."""

import pytest

import tastebook
from helpers import codes, one, select
from tastebook.examples.demo import write_demo


def effects(results):
    seen = {"split": "test_seen", "metric": "srocc", "model": "personal_taste"}
    gap = one(results.subgroup_tests, attribute="age", **seen)
    return {
        "personal taste": one(results.personalisation, **seen).ci_low > 0,
        "under-served group": gap.p_adjusted < 0.05 and gap.worst_group == "55 and over",
        "after adjustment": one(results.regression, group="55 and over", **seen).p_adjusted < 0.05,
        "good only at home": one(results.drops, home_split="test").ci_low > 0,
        "position bias": "position_bias" in codes(results),
    }


def test_shape(demo):
    splits = select(demo.table("splits"), dataset="simulated_ratings").set_index("split")
    sizes = {
        "train": 50_222,
        "val_seen": 6_551,
        "test_seen": 9_735,
        "val_unseen": 926,
        "test_unseen": 2_470,
    }
    assert splits["rows"].to_dict() == sizes
    assert splits["users"][["train", "val_unseen", "test_unseen"]].sum() == 199
    assert splits["items"][["train", "val_seen", "test_seen"]].sum() == 5_077
    assert one(demo.agreement, split="test_seen", statistic="icc_2_1").value == pytest.approx(
        0.25, abs=0.05
    )
    assert "simulated" in codes(demo)


def test_planted_effects_are_recovered(demo):
    assert all(effects(demo).values()), effects(demo)


@pytest.mark.slow
def test_nothing_is_flagged_when_nothing_is_planted(tmp_path):
    results = tastebook.load(write_demo(tmp_path, planted=False))
    assert not any(effects(results).values()), effects(results)
    assert (select(results.subgroup_tests, unit="user")["p_adjusted"] < 0.05).mean() <= 0.05
