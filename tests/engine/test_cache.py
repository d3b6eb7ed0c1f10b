"""A rerun computes only what changed, and gives what a clean run gives."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import tastebook
from helpers import global_model, odd_study, ratings, select
from tastebook.analyses import catalogue
from tastebook.core import cache as caching
from tastebook.engine.rating_scorer import RatingScorer


def all_tables(study, cache=None):
    results = tastebook.load(study, cache=cache)
    return {name: results.table(name) for name in catalogue.TABLES}


def test_a_cached_run_equals_a_clean_one_even_if_the_cache_is_damaged(tmp_path):
    study, cache = odd_study(tmp_path), tmp_path / "cache"
    clean, runs = all_tables(study), [all_tables(study, cache), all_tables(study, cache)]
    for i, path in enumerate(sorted(cache.iterdir())):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-5], content.replace(b"0.", b"1.")][i % 3])
    for tables in (*runs, all_tables(study, cache)):
        for name, table in tables.items():
            pd.testing.assert_frame_equal(table, clean[name], check_exact=True)
    script = (
        "import sys, tastebook\n"
        f"tastebook.load({str(study)!r}, cache={str(cache)!r}).findings\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numba", "statsmodels", "scipy.stats"} & set(loaded)


def test_only_a_new_or_changed_model_is_computed(tmp_path, monkeypatch):
    before, computed = all_tables(odd_study(tmp_path, "ab"), tmp_path / "cache")["spread"], []
    score = RatingScorer._score
    monkeypatch.setattr(
        RatingScorer, "_score", lambda scorer, model: computed.append(model) or score(scorer, model)
    )
    study = odd_study(tmp_path, "abc")
    after = tastebook.load(study, cache=tmp_path / "cache").spread
    pd.testing.assert_frame_equal(after[: len(before)], before, check_exact=True)
    pd.testing.assert_frame_equal(after, tastebook.load(study).spread, check_exact=True)
    global_model(ratings(users=25)).to_csv(tmp_path / "m0.csv")
    changed = tastebook.load(study, cache=tmp_path / "cache").spread
    assert not select(changed, model="a").equals(select(before, model="a"))
    assert computed == ["c", *"abc", "a"]


def test_the_cache_tells_choices_apart_and_never_holds_a_users_metric(tmp_path):
    study, cache = odd_study(tmp_path, "a"), tmp_path / "cache"
    for size, valued in ((10, 2), (13, 0), (10, 2)):
        groups = tastebook.load(study, cache=cache).table(
            "subgroups", min_group_size=size, metric="srocc"
        )
        assert groups["value"].count() == valued
    for constant in (1.0, 2.0):
        metric = tastebook.Metric("mine", lambda x, y, constant=constant: constant)
        assert set(tastebook.load(study, cache=cache).table("metrics", metric=metric)["value"]) == {
            constant
        }


def test_the_entries_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "MOST_BYTES", 15_000)
    cache, keys = caching.Cache(tmp_path), [caching.digest(i) for i in range(6)]
    (tmp_path / "notes.txt").write_text("mine")
    for age, key in enumerate(keys):
        cache.put(key, bytes(10_000))
        os.utime(tmp_path / key, (1000 - age, 1000 - age))
    cache.get(keys[4])
    cache.trim()
    assert {path.name for path in tmp_path.iterdir()} == {keys[0], keys[4], "notes.txt"}


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param(["--only", "leaderboard"], id="one chapter"),
        pytest.param([], id="all chapters", marks=pytest.mark.slow),
    ],
)
def test_figures_after_build_computes_no_table(odd_book, cli, tmp_path, flags):
    """Whatever is computed is stored, also by a kernel, and a table is stored as a JSON list."""

    def tables(folder):
        return [
            path
            for path in tmp_path.glob(f"{folder}/.tastebook/cache/*")
            if path.read_bytes()[64:65] == b"["
        ]

    shutil.copytree(odd_book, tmp_path / "report")
    study = odd_study(tmp_path)  # which has the data and the models of that book
    assert cli("figures", study, "-o", "paper", *flags)[0] == 0
    assert tables("report")
    assert not tables("paper")
    status, _, err = cli("figures", study, "-o", "report")
    assert status == 2
    assert "holds what `tastebook build` wrote" in err
