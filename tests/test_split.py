"""From one file of judgements to a study with sound splits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tastebook
from helpers import codes, gold_of, one, pairs, ratings, run_chapters
from tastebook import InputError

GOLD = gold_of(ratings(users=30, items=80, keep=0.8))
GOLD["prompt_id"] = GOLD["item_id"].str[1:].astype(int) // 2


def values(rows, *columns):
    return set(rows[rows.columns.intersection(columns)].to_numpy().ravel())


@settings(max_examples=20)
@given(st.integers(0, 99), st.booleans(), st.booleans(), st.floats(0.1, 0.4))
def test_nothing_is_on_both_sides_and_no_row_is_lost(seed, paired, shared, share):
    gold = GOLD
    if paired:
        gold = pairs(600, seed, prompts=150)[0]
        gold["item_b"] = "b" + (gold["prompt_id"] // 2).astype(str)  # an image that two prompts share
    before, choices = gold.copy(), {"seed": seed, "shared_images": shared, "test_users": share, "test_items": share}
    made = tastebook.split(gold, **choices)
    pd.testing.assert_frame_equal(made.drop(columns="split"), before)
    pd.testing.assert_frame_equal(gold, before)
    assert tastebook.split(gold[::-1], **choices)["split"][::-1].tolist() == made["split"].tolist()
    train, val, test = (made[made["split"].str.startswith(stage)] for stage in ("train", "val", "test"))
    unseen = [values(made[made["split"] == name], "user_id") for name in ("val_unseen", "test_unseen")]
    assert len(unseen[1]) == round(share * gold["user_id"].nunique())
    assert sum(map(len, [*unseen, seen := values(train, "user_id")])) == len(seen.union(*unseen))
    for columns in (["item_id", "item_a", "item_b"], ["prompt_id"]):
        learnt, tuned, scored = (values(rows, *columns) for rows in (train, val, test))
        if not shared:
            assert learnt & tuned == learnt & scored == tuned & scored == set()
        elif not paired:
            assert scored <= learnt
    assert not {"test_rows_in_train", "unseen_users_in_train"} & codes(tastebook.evaluate(made, intervals=False))


def test_each_group_is_divided_alike():
    users = pd.DataFrame({"user_id": GOLD["user_id"].unique(), "team": ["a"] * 10 + ["b"] * 20})
    for seed in range(4):
        made = tastebook.split(GOLD, users=users, stratify="team", seed=seed).merge(users)
        assert made[made["split"] == "test_unseen"].groupby("team")["user_id"].nunique().tolist() == [2, 4]


@pytest.mark.parametrize(
    ("gold", "choices", "reason"),
    [
        (GOLD, {"test_users": 0.9}, "nothing for train"),
        (GOLD, {"val_items": 0.01}, "val_seen would have nothing to score"),
        (GOLD.assign(prompt_id=0), {}, "nothing to learn from"),
        (GOLD.assign(split="test"), {}, "has splits already"),
    ],
)
def test_what_cannot_be_split_is_refused(gold, choices, reason):
    with pytest.raises(InputError, match=reason):
        tastebook.split(gold, **choices)


def test_the_command_writes_a_study(cli, tmp_path):
    GOLD.assign(rating=GOLD["rating"] + 0.5).to_csv(tmp_path / "g.csv", sep=";", decimal=",", index=False)
    pd.DataFrame({"rater": GOLD["user_id"].unique(), "age": np.arange(30)}).to_csv(tmp_path / "u.csv", index=False)
    status, out, _ = cli("split", "--gold", "g.csv", "--users", "u.csv", "--stratify", "age", "-o", "s")
    assert (status, "test_unseen" in out) == (0, True)
    written = pd.concat(pd.read_csv(tmp_path / "s" / name) for name in ("ratings.csv", "unused.csv"))
    assert sorted(written["rating"]) == sorted(GOLD["rating"] + 0.5)
    results = tastebook.load(tmp_path / "s/study.yml")
    assert len(results.splits) == 5
    assert results.engine.panels[0].dataset.attributes[0].name == "age"
    assert cli("episodes", "s/study.yml")[0] == 0
    assert "not overwritten" in cli("split", "--gold", "g.csv", "--seed", "1", "-o", "s")[2]


def test_london_with_no_splits_gets_a_kshot_chapter(cli, data, tmp_path):
    table = pd.read_csv(data / "london/ratings.csv").drop(columns="split")
    table[table["user_id"] < "r1000"].to_csv(tmp_path / "g.csv", index=False)
    assert cli("split", "--gold", "g.csv", "--shared-images", "-o", "s")[0] == 0
    results = tastebook.evaluate(tmp_path / "s/ratings.csv", baselines=["gaussian"], splits=["test_unseen"])
    assert one(results.kshot, k=20, metric="srocc").gain > 0
    assert "a gain of" in run_chapters(results, "kshot").html
