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
        gold["item_b"] = "b" + (gold["prompt_id"] // 2).astype(
            str
        )  # an image that two prompts share
    before, choices = (
        gold.copy(),
        {"seed": seed, "shared_images": shared, "test_users": share, "test_items": share},
    )
    made = tastebook.split(gold, **choices)
    pd.testing.assert_frame_equal(made.drop(columns="split"), before)
    pd.testing.assert_frame_equal(gold, before)
    assert tastebook.split(gold[::-1], **choices)["split"][::-1].tolist() == made["split"].tolist()
    train, val, test = (
        made[made["split"].str.startswith(stage)] for stage in ("train", "val", "test")
    )
    unseen = [
        values(made[made["split"] == name], "user_id") for name in ("val_unseen", "test_unseen")
    ]
    assert len(unseen[1]) == round(share * gold["user_id"].nunique())
    assert sum(map(len, [*unseen, seen := values(train, "user_id")])) == len(seen.union(*unseen))
    for columns in (["item_id", "item_a", "item_b"], ["prompt_id"]):
        learnt, tuned, scored = (values(rows, *columns) for rows in (train, val, test))
        if not shared:
            assert learnt & tuned == learnt & scored == tuned & scored == set()
        elif not paired:
            assert scored <= learnt
    assert not {"test_rows_in_train", "unseen_users_in_train"} & codes(
        tastebook.evaluate(made, intervals=False)
    )


def test_each_group_is_divided_alike():
    users = pd.DataFrame({"user_id": GOLD["user_id"].unique(), "team": ["a"] * 10 + ["b"] * 20})
    for seed in range(4):
        made = tastebook.split(GOLD, users=users, stratify="team", seed=seed).merge(users)
        assert made[made["split"] == "test_unseen"].groupby("team")[
            "user_id"
        ].nunique().tolist() == [2, 4]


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
    GOLD.assign(rating=GOLD["rating"] + 0.5).to_csv(
        tmp_path / "g.csv", sep=";", decimal=",", index=False
    )
    pd.DataFrame({"rater": GOLD["user_id"].unique(), "age": np.arange(30)}).to_csv(
        tmp_path / "u.csv", index=False
    )
    status, out, _ = cli(
        "split", "--gold", "g.csv", "--users", "u.csv", "--stratify", "age", "-o", "s"
    )
    assert (status, "test_unseen" in out) == (0, True)
    written = pd.concat(
        pd.read_csv(tmp_path / "s" / name) for name in ("ratings.csv", "unused.csv")
    )
    assert sorted(written["rating"]) == sorted(GOLD["rating"] + 0.5)
    results = tastebook.load(tmp_path / "s/study.yml")
    assert len(results.splits) == 5
    assert results.engine.aligned_splits[0].dataset.attributes[0].name == "age"
    assert cli("episodes", "s/study.yml")[0] == 0
    assert "not overwritten" in cli("split", "--gold", "g.csv", "--seed", "1", "-o", "s")[2]


@pytest.mark.slow
def test_london_with_no_splits_gets_a_kshot_chapter(cli, data, tmp_path):
    table = pd.read_csv(data / "london/ratings.csv").drop(columns="split")
    table[table["user_id"] < "r1000"].to_csv(tmp_path / "g.csv", index=False)
    assert cli("split", "--gold", "g.csv", "--shared-images", "-o", "s")[0] == 0
    results = tastebook.evaluate(
        tmp_path / "s/ratings.csv", baselines=["gaussian"], splits=["test_unseen"]
    )
    assert one(results.kshot, k=20, metric="srocc").gain > 0
    assert "a gain of" in run_chapters(results, "kshot").html


def test_ids_that_are_escaped_in_csv_are_exact_in_parquet(cli, tmp_path):
    gold = GOLD.assign(item_id="-" + GOLD["item_id"], user_id="@" + GOLD["user_id"])
    gold.to_csv(tmp_path / "g.csv", index=False)
    status, _, err = cli("split", "--gold", "g.csv", "-o", "s")
    assert status == 0
    assert "read ratings.parquet" in err
    exact = pd.concat(pd.read_parquet(f"s/{name}.parquet") for name in ("ratings", "unused"))
    assert len(exact.merge(gold, on=["user_id", "item_id", "rating"])) == len(gold)
    assert pd.read_csv("s/ratings.csv")["item_id"].str.startswith("'-").all()
    assert cli("split", "--gold", "g.csv", "-o", "s")[0] == 0  # the same bytes again

    status, _, err = cli("episodes", "s/study.yml", "-o", "e")
    assert status == 0
    for name in ("queries.parquet", "items.parquet"):
        assert name in err
        assert name in (tmp_path / "e/README.txt").read_text()
        assert set(pd.read_parquet(f"e/{name}")["item_id"]) <= set(gold["item_id"])


def test_ordinary_ids_need_no_parquet(cli, tmp_path):
    GOLD.assign(rating=-GOLD["rating"]).to_csv(tmp_path / "g.csv", index=False)
    assert cli("split", "--gold", "g.csv", "-o", "s")[0] == 0
    assert cli("episodes", "s/study.yml", "-o", "e")[0] == 0
    assert not list(tmp_path.rglob("*.parquet"))


@pytest.mark.parametrize("share", ["nan", "inf", "-inf", "-0.1"])
@pytest.mark.parametrize("name", ["test_users", "val_users", "test_items", "val_items"])
def test_a_share_must_be_a_finite_number(cli, tmp_path, name, share):
    GOLD.to_csv(tmp_path / "g.csv", index=False)
    status, _, err = cli(
        "split", "--gold", "g.csv", "-o", "s", f"--{name.replace('_', '-')}={share}"
    )
    assert status == 2
    assert f"{name}: {share} is not a share" in err


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_other_options_must_be_finite_too(number):
    gold = GOLD.assign(age=GOLD["user_id"].factorize()[0])
    scores = gold[["user_id", "item_id"]].assign(score=np.arange(len(gold)) % 7)
    for name in ("margin", "confidence_level", "tie_threshold", "min_group_size", "seed"):
        with pytest.raises(InputError, match=name):
            tastebook.evaluate(gold, {"m": scores}, **{name: number})
    results = tastebook.evaluate(gold, {"m": scores})
    for name in ("difference", "users", "clusters", "per_user"):
        with pytest.raises(InputError, match=f"{name}: {number} is not a finite"):
            tastebook.plan(results, **{name: number})
    with pytest.raises(InputError, match="bands: nan is not a finite"):
        tastebook.subgroups(results, by="age", bands=[15, np.nan])
