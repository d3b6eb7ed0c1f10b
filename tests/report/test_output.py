"""Nothing is lost: not to a failed or killed build or a second build."""

import errno
import json
import ntpath
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from helpers import (
    build,
    build_command,
    gold_of,
    notebook,
    odd_study,
    ratings,
    snapshot,
    write_study,
)
from tastebook import InputError
from tastebook.report.execute import _seen_from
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


@pytest.mark.parametrize("content", [b"", b'[["a", "b"', b"[1]", b"\xff\x00", b"null"])
def test_a_damaged_journal_is_named(tmp_path, content):
    write(tmp_path, OLD)
    (tmp_path / ".tastebook/journal.json").write_bytes(content)
    with pytest.raises(InputError, match=r"journal\.json: is damaged"):
        write(tmp_path, NEW)
    assert (tmp_path / "html/a").read_text() == "old"


def test_an_edited_journal_moves_nothing_outside_the_folder(tmp_path):
    folder = tmp_path / "out"
    write(folder, OLD)
    outside = tmp_path / "mine.txt"
    outside.write_text("mine")
    renames = [[str(tmp_path / "moved.txt"), str(outside)]]
    (folder / ".tastebook/journal.json").write_text(json.dumps(renames))
    write(folder, NEW)
    assert outside.read_text() == "mine"


def test_a_workspace_on_another_drive_is_named_in_full(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", ntpath.relpath)
    assert _seen_from(Path("C:/study"), Path("D:/report/.tastebook")) == Path(
        "D:/report/.tastebook"
    )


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
    """Copy a finished book. Return a function that gives the command to remake its first page."""
    shutil.copytree(odd_book, tmp_path / "out")

    def study(*cells):
        (tmp_path / "mine.ipynb").write_text(notebook(*cells))
        return build_command(
            odd_study(
                tmp_path, ["other"], own_chapters={"summary": "mine.ipynb"}, chapters=["summary"]
            ),
            "-o",
            tmp_path / "out",
            "--only",
            "summary",
        )

    return study


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_build_leaves_the_previous_book_whole(rebuilt, odd_book, tmp_path, stop):
    with subprocess.Popen(
        rebuilt("open('running', 'w').close()\nimport time\ntime.sleep(20)")
    ) as process:
        while not (tmp_path / "running").exists():
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(stop)
    assert snapshot(tmp_path / "out") == snapshot(odd_book)
    if stop == signal.SIGKILL:  # the next command cleans up
        write(tmp_path / "out", NEW)
    else:
        assert process.returncode == 143
    assert not list((tmp_path / "out/.tastebook").glob("stage-*"))


def test_a_failing_notebook_stops_the_build_and_names_the_cell(rebuilt, odd_book, tmp_path):
    done = subprocess.run(rebuilt("1 + 1", "1 / 0"), capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "mine.ipynb failed in cell 5:\n    1 / 0\nZeroDivisionError" in done.stderr
    assert "Traceback" not in done.stderr
    assert snapshot(tmp_path / "out") == snapshot(odd_book)


@pytest.mark.slow
def test_a_script_beside_the_study_is_not_taken_for_a_library(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.py").write_text(
        "def reward(prompt, image):\n    return int(image[-7:-4])\n"
    )
    (tmp_path / "study/code.py").write_text("raise SystemExit('imported')")
    world = ratings()
    study = write_study(
        tmp_path / "study",
        {"gold.csv": gold_of(world).assign(prompt="a cat", image=world["item_id"] + ".png")},
        datasets={"d": {"ratings": "gold.csv"}},
        models={"m": {"predictor": "mine:reward"}},
        chapters=["summary"],
    )
    build(tmp_path, study, "-o", "out", "--only", "summary")
    assert "<strong>m</strong> is the only model" in (tmp_path / "out/html/index.html").read_text()
