import gc
import importlib.util
import inspect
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

# pandas makes many short-lived objects, so the default of 700 starts the collector very often.
gc.set_threshold(20_000)


# The tests that use one of these fixtures run on one worker, so that it is made only once.
GROUP_OF_FIXTURE = {
    "demo_book": "demo",
    "demo": "demo",
    "torch": "demo",  # which is slow to import, and which an example that uses the demo imports
    "odd_book": "odd_book",
    "extended": "extended",
    "released": "released",
    "london_seen": "london_seen",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group the tests by their costly fixtures, and put the longest first."""
    for item in items:
        # The demo's book takes over a minute to build. The quick tests use `odd_book` instead.
        if "demo_book" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        for fixture, group in GROUP_OF_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(group))
                break
    items.sort(key=turn_of)


def turn_of(item):
    """Return when a test runs. Short tests come last, so that the workers end together."""
    if "demo_book" in item.fixturenames:  # before `demo`, which reads this book's cache
        return 0
    if item.get_closest_marker("slow"):
        return 1
    return 2


def pytest_collection_finish():
    """Spare the garbage collector from searching the imported libraries again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def close_figures():
    """Close what a test drew. Otherwise pyplot warns in whichever test opens the 21st figure."""
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(autouse=True)
def forget_a_tests_modules(tmp_path_factory):
    """Unload the scripts that a test wrote, since another test may use the same name."""
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        # Unlike getattr, this does not make a library's lazy module import anything.
        file = inspect.getattr_static(sys.modules[name], "__file__", None)
        if isinstance(file, str) and Path(file).is_relative_to(tmp_path_factory.getbasetemp()):
            del sys.modules[name]


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TASTEBOOK_DATA", "")
    need(
        folder and Path(folder, "expected.json").exists(),
        "set TASTEBOOK_DATA to the folder of real data sets",
    )
    return Path(folder).resolve()


@pytest.fixture
def torch():
    need(importlib.util.find_spec("torch"), 'install the extra "models" to test with PyTorch')
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())


@pytest.fixture(scope="session")
def demo_book_folder(tmp_path_factory):
    """A path outside the checkout, with braces and a space."""
    return tmp_path_factory.mktemp("book") / "my {book}"


@pytest.fixture(scope="session")
def demo(tmp_path_factory, demo_book_folder):
    """The demo's results. If this run has built its book, they are not computed a second time."""
    import tastebook
    from tastebook.examples.demo import write_demo

    cache = demo_book_folder / ".tastebook" / "cache"
    study = write_demo(tmp_path_factory.mktemp("demo"))
    return tastebook.load(study, cache=cache if cache.exists() else None)


@pytest.fixture(scope="session")
def demo_book(demo_book_folder):
    """The demo, built by the command."""
    build(demo_book_folder.parent, "-o", demo_book_folder, kernels=2)
    return demo_book_folder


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
