"""Nothing is lost: not to a failed or killed build, a second build, or a damaged cache."""

import errno
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

import tastebook
from helpers import (
    build,
    build_command,
    global_model,
    gold_of,
    notebook,
    odd_study,
    ratings,
    select,
    snapshot,
    write_study,
)
from tastebook import InputError, topics
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.report.output import open_output


def write(folder, files, say=print):
    with open_output(folder, "manifest.json", say) as output:
        for name, text in files.items():
            (output.stage / name).parent.mkdir(parents=True, exist_ok=True)
            (output.stage / name).write_text(text)
        output.commit({})


OLD, NEW = (
    {"html/a": "old", "html/stale": "old", "tables/t": "old"},
    {"html/a": "new", "html/b": "new", "tables/t": "new"},
)


def test_the_users_files_survive_and_stale_ones_go(tmp_path):
    write(tmp_path, OLD)
    for name in ("html/CNAME", "notes.txt"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, NEW)
    assert set(snapshot(tmp_path)) == {*NEW, "html/CNAME", "notes.txt", "manifest.json"}


@pytest.mark.parametrize("name", ["tables/t", "html/b", "manifest.json"])
def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path, name):
    write(tmp_path, OLD)
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=name):
        write(tmp_path, NEW)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("step", range(6))
def test_a_commit_that_fails_at_any_step_is_undone(tmp_path, monkeypatch, step):
    write(tmp_path, OLD)
    before, rename, steps = snapshot(tmp_path), Path.rename, iter(range(99))

    def failing(source, target):
        if next(steps) == step:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, NEW)
    assert snapshot(tmp_path) == before


def test_a_second_build_waits_for_the_first(tmp_path):
    waiting = threading.Event()
    second = threading.Thread(target=write, args=(tmp_path, NEW, lambda _: waiting.set()))
    with open_output(tmp_path, "manifest.json", print) as first:
        second.start()
        assert waiting.wait(30)
        (first.stage / "first").write_text("x")
        first.commit({})
    second.join()
    assert set(snapshot(tmp_path)) == {*NEW, "manifest.json"}


@pytest.fixture
def rebuilt(odd_book, tmp_path):
    """A copy of a finished book, and a function that writes a changed study for it."""
    shutil.copytree(odd_book, tmp_path / "out")

    def study(*cells):
        (tmp_path / "mine.ipynb").write_text(notebook(*cells))
        return build_command(
            odd_study(tmp_path, ["other"], own_chapters={"summary": "mine.ipynb"}, chapters=["summary"]),
            "-o",
            tmp_path / "out",
        )

    return study


def test_a_killed_build_leaves_the_previous_book_whole(rebuilt, odd_book, tmp_path):
    with subprocess.Popen(rebuilt("open('running', 'w').close()\nimport time\ntime.sleep(20)")) as process:
        while not (tmp_path / "running").exists():
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()
    assert snapshot(tmp_path / "out") == snapshot(odd_book)
    write(tmp_path / "out", NEW)
    assert not list((tmp_path / "out/.tastebook").glob("stage-*"))


def test_a_failing_notebook_stops_the_build_and_names_the_cell(rebuilt, odd_book, tmp_path):
    done = subprocess.run(rebuilt("1 + 1", "1 / 0"), capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "mine.ipynb failed in cell 5:\n    1 / 0\nZeroDivisionError" in done.stderr
    assert "Traceback" not in done.stderr
    assert snapshot(tmp_path / "out") == snapshot(odd_book)


def test_a_script_beside_the_study_is_not_taken_for_a_library(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.py").write_text("def reward(prompt, image):\n    return int(image[-7:-4])\n")
    (tmp_path / "study/code.py").write_text("raise SystemExit('imported')")
    world = ratings()
    study = write_study(
        tmp_path / "study",
        {"gold.csv": gold_of(world).assign(prompt="a cat", image=world["item_id"] + ".png")},
        datasets={"d": {"ratings": "gold.csv"}},
        models={"m": {"predictor": "mine:reward"}},
        chapters=["summary"],
    )
    build(tmp_path, study, "-o", "out")
    assert "m is the only model" in (tmp_path / "out/html/index.html").read_text()


def all_tables(study, cache=None):
    results = tastebook.load(study, cache=cache)
    return {name: results.table(name) for name in topics.tables()}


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
        f"import sys, tastebook; tastebook.load({str(study)!r}, cache={str(cache)!r}).findings; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "statsmodels", "scipy.stats"} & set(loaded)


def test_only_a_new_or_changed_model_is_computed(tmp_path, monkeypatch):
    before, computed = all_tables(odd_study(tmp_path, "ab"), tmp_path / "cache")["spread"], []
    score = RatingScorer._score
    monkeypatch.setattr(RatingScorer, "_score", lambda scorer, model: computed.append(model) or score(scorer, model))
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
        groups = tastebook.load(study, cache=cache).table("subgroups", min_group_size=size, metric="srocc")
        assert groups["value"].count() == valued
    for constant in (1.0, 2.0):
        metric = tastebook.Metric("mine", lambda x, y, constant=constant: constant)
        assert set(tastebook.load(study, cache=cache).table("metrics", metric=metric)["value"]) == {constant}
