import gc
import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import build, need, notebook, odd_study
from tastebook.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share the demo's book on one worker, so that it is built once."""
    for item in items:
        for fixture in ("demo_book", "odd_book", "demo", "extended", "released"):
            if fixture in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(fixture))
                break


def pytest_collection_finish():
    """Spare the garbage collector from searching the imported libraries again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def close_figures():
    """Close what a test drew. Otherwise pyplot warns in whichever test opens the 21st figure."""
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TASTEBOOK_DATA", "")
    need(
        folder and Path(folder, "expected.json").exists(),
        "set TASTEBOOK_DATA to the folder of real data sets",
    )
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    import tastebook
    from tastebook.examples.demo import write_demo

    return tastebook.load(write_demo(tmp_path_factory.mktemp("demo")))


@pytest.fixture(scope="session")
def demo_book(tmp_path_factory):
    """The demo, built by the command from outside the checkout, in a path with braces and a
    space.
    """
    folder = tmp_path_factory.mktemp("book") / "my {book}"
    build(folder.parent, "-o", folder)
    return folder


@pytest.fixture(scope="session")
def odd_book(tmp_path_factory):
    """A book whose every name is awkward, with a chapter and a page of its own."""
    folder = tmp_path_factory.mktemp("odd")
    (folder / "mine.ipynb").write_text(
        notebook("show(results.metrics.head(3))", "show(open('beside.txt').read())")
    )
    (folder / "beside.txt").write_text("<i>from the study's folder</i>")
    (folder / "reading.md").write_text(
        "(how-to-read)=\n# Our guide\n\n{{ title }} has the leader {{ tbDAllLeader }}.\n"
    )
    build(
        folder,
        odd_study(
            folder,
            own_chapters={"mine": "mine.ipynb", "reading": "reading.md"},
            chapters=["leaderboard", "subgroups", "provenance"],
        ),
        "-o",
        "out",
    )
    return folder / "out"


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command in `tmp_path`, and return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tastebook", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run
