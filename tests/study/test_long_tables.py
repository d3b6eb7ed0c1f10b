"""What only long tables reach: threads, packed sorts, and Parquet IDs that are stored as text."""

import gc
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import stats

from helpers import gold_of, one, personal_model, ratings
from tastebook import InputError, evaluate
from tastebook.core.arrays import argsort, sort_keys
from tastebook.io.formats import read_parquet
from tastebook.stats.shared_taste import shared_share


@pytest.fixture(scope="module")
def world():
    """About 280,000 ratings, in no order, with scores that tie now and then."""
    world = ratings(users=400, items=1000, keep=0.7)
    return world.assign(score=personal_model(world)["score"].round(3)).sample(
        frac=1, random_state=0
    )


def test_long_sorts_match_numpy():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(0, 6000, 2), [200_000, *rng.integers(1, 250, 2999)])
    # An outlier makes the other values round alike.
    values = np.append(1e9, rng.integers(1000, size=len(groups) - 1) / 1000)
    np.testing.assert_array_equal(argsort(values), np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(argsort(values, groups), np.lexsort((values, groups)))
    keys = rng.permutation(groups)
    wanted = np.argsort(keys, kind="stable")
    np.testing.assert_array_equal(sort_keys(keys), [groups, wanted])


@pytest.mark.parametrize(("threads", "dictionary"), [(1, True), (1, False), (3, False)])
def test_long_parquet_files_match_scipy(world, tmp_path, monkeypatch, threads, dictionary):
    monkeypatch.setenv("TASTEBOOK_THREADS", str(threads))
    gold, model = tmp_path / "gold.parquet", tmp_path / "model.parquet"
    options = {"index": False, "use_dictionary": dictionary, "row_group_size": 100_000}
    world[["user_id", "item_id", "rating"]].to_parquet(gold, **options)
    world[["score", "item_id", "user_id"]].iloc[::-1].to_parquet(model, **options)
    results = evaluate(gold, {"m": model}, intervals=False)
    by_user = [
        stats.spearmanr(rows["score"], rows["rating"]).statistic
        for _, rows in world.groupby("user_id")
    ]
    pooled = stats.kendalltau(world["score"], world["rating"]).statistic
    assert one(results.metrics, level="user", metric="srocc").value == pytest.approx(
        np.mean(by_user), abs=1e-12
    )
    assert one(results.metrics, level="pooled", metric="krcc").value == pytest.approx(
        pooled, abs=1e-12
    )
    assert (
        results.table("coverage")["tied_share"].item()
        == world.duplicated(["user_id", "score"], keep=False).mean()
    )


@pytest.mark.parametrize("encoding", ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
@pytest.mark.parametrize("rows", [3000, 100_000])
def test_ids_that_parquet_stores_as_differences(world, tmp_path, encoding, rows):
    gold = world[["user_id", "item_id", "rating"]].sort_index()[:rows]
    encodings = dict.fromkeys(["user_id", "item_id"], encoding)
    gold.to_parquet(
        tmp_path / "gold.parquet", index=False, use_dictionary=False, column_encoding=encodings
    )
    assert (
        read_parquet(tmp_path / "gold.parquet", "gold").frame.to_numpy().tolist()
        == gold.to_numpy().tolist()
    )


def test_a_parquet_column_that_occurs_twice_is_refused(tmp_path):
    table = pa.table([["a"], [1], [2], [3]], names=["item_id", "rating", "x", "x"])
    parquet.write_table(table, tmp_path / "gold.parquet")
    with pytest.raises(InputError, match='"x" occurs twice'):
        evaluate(tmp_path / "gold.parquet")


def test_a_null_id_in_a_long_parquet_file_is_named(world, tmp_path):
    gold = world[["user_id", "item_id", "rating"]].reset_index(drop=True)
    gold.loc[200_000, "user_id"] = None
    gold.to_parquet(tmp_path / "gold.parquet", use_dictionary=False)
    with pytest.raises(InputError, match="row 200001: user_id is empty"):
        evaluate(tmp_path / "gold.parquet")


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_the_callers_frames_are_not_changed(world, dtype):
    table = world.astype({"user_id": dtype, "item_id": dtype})
    frames = table[["user_id", "item_id", "rating"]], table[["user_id", "item_id", "score"]].copy()
    frames[1].iloc[5, 2] = np.inf
    before = [frame.copy(deep=True) for frame in frames]
    assert len(evaluate(frames[0], {"m": frames[1]}, missing="intersect", intervals=False).metrics)
    for frame, original in zip(frames, before, strict=True):
        pd.testing.assert_frame_equal(frame, original, check_exact=True)


def test_dropped_results_free_their_data_without_the_collector():
    world = ratings()
    gc.disable()
    try:
        results = evaluate(gold_of(world), {"m": personal_model(world)})
        assert len(results.metrics) + len(results.subgroups) + len(results.findings)
        aligned_split = weakref.ref(results.engine.aligned_splits[0])
        del results
        assert aligned_split() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_large_study_finds_the_planted_shared_share_from_some_of_its_users(share):
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((4000, 1000)) < 0.1)
    predictions = share**0.5 * rng.normal(size=1000)[item] + (1 - share) ** 0.5 * rng.normal(
        size=len(user)
    )
    assert shared_share(predictions, user, item) == pytest.approx(share, abs=0.03)
