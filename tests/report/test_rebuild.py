"""A rebuild runs only the chapters that need it, and gives the same bytes as a clean build."""

import json
import re
import shutil

import pandas as pd
import pytest
import yaml
from PIL import Image

import tastebook
from helpers import (
    global_model,
    gold_of,
    notebook,
    pairs,
    personal_model,
    ratings,
    run_chapters,
    snapshot,
    write_study,
)
from tastebook.engine.tasks import Engine
from tastebook.report import render
from tastebook.report.execute import KernelPool
from tastebook.report.has_data import may_show_something
from tastebook.report.pages import template_pages

WORLD = ratings(users=8, items=12)


def small_study(folder):
    """Write a study with two models, images and a notebook of its own, and return its file."""
    (folder / "images").mkdir(parents=True)
    for number, item in enumerate(WORLD["item_id"].unique()):
        Image.new("RGB", (8, 8), (20 * number, 0, 0)).save(folder / "images" / f"{item}.png")
    (folder / "mine.ipynb").write_text(notebook("show('Aardvarks were here.')"))
    return write_study(
        folder,
        {"gold.csv": gold_of(WORLD), "a.csv": global_model(WORLD), "b.csv": global_model(WORLD, 2)},
        datasets={"d": {"ratings": "gold.csv", "images": "images"}},
        models={name: {"predictions": {"d": f"{name}.csv"}} for name in "ab"},
        gallery=True,
        own_chapters={"mine": "mine.ipynb"},
    )


def edit_study(study, edit):
    keys = yaml.safe_load(study.read_text())
    edit(keys)
    study.write_text(yaml.safe_dump(keys, sort_keys=False))


def change_a_prediction(study):
    scores = pd.read_csv(study.with_name("b.csv"))
    scores.loc[0, "score"] += 10
    scores.to_csv(study.with_name("b.csv"), index=False)


def change_a_label(study):
    edit_study(study, lambda keys: keys["models"]["a"].update(label="Ours"))


def change_a_parameter(study):
    edit_study(study, lambda keys: keys.update(parameters={"leaderboard": {"metric": "plcc"}}))


def change_the_notebook(study):
    study.with_name("mine.ipynb").write_text(notebook("show('Zebras were here.')"))


def change_an_image(study):
    best_liked = WORLD.groupby("item_id")["rating"].mean().idxmax()
    Image.new("RGB", (8, 8), "green").save(study.parent / "images" / f"{best_liked}.png")


@pytest.fixture
def run(cli, monkeypatch):
    """Run a command that must succeed, and return the built-in chapters that it ran, and output."""
    started = []
    original = KernelPool.run

    def watched(pool, pages):
        started.extend(page.name for page in pages)
        return original(pool, pages)

    monkeypatch.setattr(KernelPool, "run", watched)

    def run_command(*arguments):
        started.clear()
        status, out, err = cli(*arguments)
        assert status == 0, err
        return set(started), out

    return run_command


def differing_files(first, second):
    return sorted(name for name in first | second if first.get(name) != second.get(name))


# The same bytes as a clean build


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    """One study and one output folder, in which the changes pile up as they do for an author."""
    folder = tmp_path_factory.mktemp("author")
    return small_study(folder / "study"), folder / "books" / "out"


@pytest.mark.slow
@pytest.mark.xdist_group("author")
@pytest.mark.parametrize(
    ("change", "must_run", "may_also_run"),
    [
        (change_the_notebook, set(), set()),
        (change_an_image, {"gallery"}, set()),
        (change_a_parameter, {"leaderboard"}, set()),
        (change_a_prediction, {"leaderboard", "significance", "provenance"}, None),
        (change_a_label, {"leaderboard", "significance"}, None),
    ],
)
def test_a_rebuild_equals_a_clean_build(author, run, tmp_path, change, must_run, may_also_run):
    study, out = author
    if not out.exists():
        run("build", study, "-o", out)
    before = snapshot(out)

    change(study)
    started, _ = run("build", study, "-o", out)
    assert must_run <= started
    if may_also_run is not None:
        assert started <= must_run | may_also_run | {"provenance"}

    # A study's own notebook records where the output folder is, so build in the same place.
    rebuilt = out.rename(tmp_path / "rebuilt")
    started, _ = run("build", study, "-o", out)
    clean = out.rename(tmp_path / "clean")
    rebuilt.rename(out)
    assert {"leaderboard", "gallery", "agreement", "data"} <= started
    assert not started & {"pairwise", "kshot", "subgroups", "changes"}  # for lack of data
    assert differing_files(snapshot(out), snapshot(clean)) == []
    assert any(name.endswith(".html") for name in differing_files(before, snapshot(out)))


@pytest.mark.slow
def test_figures_with_another_preset_equal_clean_ones(run, tmp_path):
    study = small_study(tmp_path / "study")
    run("figures", study, "-o", "papers/out", "--preset", "neurips")
    before = snapshot(tmp_path / "papers/out")
    assert run("figures", study, "-o", "papers/out", "--preset", "neurips")[0] == set()
    assert snapshot(tmp_path / "papers/out") == before

    run("figures", study, "-o", "papers/out", "--preset", "cvpr-1col")
    run("figures", study, "-o", "alone/out", "--preset", "cvpr-1col")
    after = snapshot(tmp_path / "papers/out")
    assert differing_files(after, snapshot(tmp_path / "alone/out")) == []
    assert any(name.endswith(".pdf") for name in differing_files(before, after))


@pytest.mark.slow
def test_only_in_a_whole_book_changes_that_chapter_alone(run, tmp_path):
    study = small_study(tmp_path / "study")
    out = tmp_path / "out"
    run("build", study, "-o", out)
    before = snapshot(out)

    change_the_notebook(study)
    started, printed = run("build", study, "-o", out, "--only", "mine")
    partly_rebuilt = snapshot(out)
    assert started == set()
    assert "Warning" not in printed
    changed = {"notebooks/mine.ipynb", "html/mine.html", "html/searchindex.js", "manifest.json"}
    changed.add("html/_sources/mine.ipynb")
    assert set(differing_files(before, partly_rebuilt)) <= changed
    assert b"Zebras" in partly_rebuilt["html/mine.html"]
    assert b"aardvark" not in partly_rebuilt["html/searchindex.js"]

    run("build", study, "-o", out)
    assert set(differing_files(partly_rebuilt, snapshot(out))) <= {"manifest.json"}


# A few chapters at a time


def test_only_keeps_the_other_figures_and_warns_if_their_data_was_different(run, tmp_path):
    study = small_study(tmp_path / "study")
    out = tmp_path / "out"
    started, printed = run("figures", study, "-o", out, "--only", "leaderboard", "--only", "data")
    assert started == {"leaderboard", "data"}
    assert "Warning" not in printed
    before = snapshot(out)
    written = re.findall(r"Wrote (\S+)", printed)
    assert sorted(written) == sorted(name for name in before if name.endswith(".pdf"))

    # The chapter is up to date, so it comes from the cache, even for another folder.
    assert run("figures", study, "-o", out, "--only", "leaderboard")[0] == set()
    assert snapshot(out) == before
    assert run("figures", study, "-o", "beside", "--only", "leaderboard")[0] == set()

    change_a_prediction(study)
    started, printed = run("figures", study, "-o", out, "--only", "leaderboard")
    assert started == {"leaderboard"}
    assert "may be from other data or settings" in printed
    leaderboard = json.loads((out / "figures.json").read_text())["chapters"]["leaderboard"]
    changed = set(differing_files(before, snapshot(out))) - {"figures.json"}
    assert changed
    assert changed <= set(leaderboard["files"])


@pytest.mark.slow
def test_only_in_a_mixed_book_warns_readers_and_fails_the_gate(run, cli, tmp_path):
    study = small_study(tmp_path / "study")
    out = tmp_path / "out"
    study.with_name("mine.ipynb").write_text(
        notebook("show(tastebook.plot_metrics(results.metrics.head(1)), name='withdrawn')")
    )
    edit_study(study, lambda keys: keys.update(chapters=["leaderboard"]))
    run("build", study, "-o", out)
    shutil.copytree(out, tmp_path / "old")
    assert (out / "html/figures/withdrawn.csv").exists()
    (out / "figures/summary.pdf").write_text("The author's own edit.")

    edit_study(study, lambda keys: keys.update(chapters=[], own_chapters={}))
    _, printed = run("build", study, "-o", out, "--only", "leaderboard")
    assert "may be from other data or settings" in printed
    first_page = (out / "html/index.html").read_text("utf-8")
    assert "Draft: the pages of this report" in first_page
    assert "This chapter needs two models" not in first_page  # it was only not asked for
    assert "This chapter needs a split of new users" in first_page
    assert not [name for name in snapshot(out) if "withdrawn" in name or "mine" in name]
    assert (out / "html/figures/summary.pdf").read_bytes().startswith(b"%PDF")

    status, _, error = cli("diff", "old", out, "--fail-on-drop")
    assert status == 2
    assert "partly remade with --only" in error

    (out / "figures/summary.pdf").unlink()
    run("build", study, "-o", out)
    assert "Draft:" not in (out / "html/index.html").read_text("utf-8")
    assert cli("diff", "old", out, "--fail-on-drop")[0] == 0


@pytest.mark.slow
def test_a_figure_that_had_to_take_another_name_is_not_cached_under_it(run, tmp_path):
    study = small_study(tmp_path / "study")
    rival = "show(tastebook.plot_metrics(results.metrics.head(1)), name='leaderboard-d')"
    study.with_name("mine.ipynb").write_text(notebook(rival))
    run("figures", study, "-o", "out", "--only", "mine")
    _, printed = run("figures", study, "-o", "out", "--only", "leaderboard")
    assert "leaderboard-d-2.pdf" in printed

    _, printed = run("figures", study, "-o", "beside", "--only", "leaderboard")
    assert "leaderboard-d.pdf" in printed
    # The chapter is in the cache now, and must not be restored over the other one's figure.
    before = snapshot(tmp_path / "out")
    run("figures", study, "-o", "out", "--only", "leaderboard")
    assert differing_files(before, snapshot(tmp_path / "out")) == []


@pytest.mark.slow
def test_only_warns_of_an_own_metric_but_not_of_a_chapter_that_it_replaces(run, tmp_path):
    study = small_study(tmp_path / "study")
    run("figures", study, "--only", "data")
    change_a_label(study)
    assert "Warning" not in run("figures", study, "--only", "data")[1]

    study.with_name("own_miss.py").write_text(
        "import tastebook\nmiss = tastebook.Metric('miss', lambda p, r: abs(p - r).mean())\n"
    )
    edit_study(study, lambda keys: keys.update(metrics=["own_miss:miss"]))
    assert "Warning" not in run("figures", study, "--only", "data")[1]
    assert "Warning" in run("figures", study, "--only", "leaderboard")[1]


def test_only_says_when_a_chapter_has_no_data_and_refuses_an_unknown_one(run, cli, tmp_path):
    study = small_study(tmp_path / "study")
    started, printed = run("figures", study, "--only", "kshot")
    assert started == set()
    assert 'The chapter "kshot" has nothing to show for this study. It needs' in printed

    status, _, error = cli("figures", study, "--only", "leaderbord")
    assert status == 2
    assert '"leaderboard"' in error
    status, _, error = cli("build", study, "--only", "data", "--since", tmp_path)
    assert status == 2
    assert "without --only" in error


@pytest.mark.slow
def test_sphinx_parses_only_a_changed_page_and_an_interrupted_rebuild_changes_nothing(
    run, cli, tmp_path, monkeypatch
):
    study = small_study(tmp_path / "study")
    out = tmp_path / "out"
    command = ("build", study, "-o", out, "--only", "mine")
    run(*command)
    before = snapshot(out)
    parsed = out / ".tastebook/site/_build/.doctrees"
    methods_parsed_at = (parsed / "methods.doctree").stat().st_mtime_ns

    # The latest moment for Ctrl-C: the notebook has run, and Sphinx has rendered the new page.
    run_jupyter_book = render._run_jupyter_book

    def render_and_stop(site):
        run_jupyter_book(site)
        raise KeyboardInterrupt

    change_the_notebook(study)
    with monkeypatch.context() as patch:
        patch.setattr(render, "_run_jupyter_book", render_and_stop)
        assert cli(*command)[0] == 130
    assert snapshot(out) == before
    assert b"Zebras" in (parsed / "mine.doctree").read_bytes()
    assert (parsed / "methods.doctree").stat().st_mtime_ns == methods_parsed_at

    # Nothing of the interrupted build survives in what Sphinx remembers.
    study.with_name("mine.ipynb").write_text(notebook("show('Aardvarks were here.')"))
    run(*command)
    assert differing_files(before, snapshot(out)) == []


# Chapters that are not started


def studies_that_lack_data():
    gold = gold_of(WORLD)
    means = gold.groupby("item_id", as_index=False)["rating"].mean()
    pair_gold, pair_scores = pairs(n=60)
    return {
        "no models": (gold, {}),
        "one model": (gold, {"a": personal_model(WORLD)}),
        "mean ratings": (means, {"a": global_model(WORLD), "b": global_model(WORLD, 2)}),
        "pairs": (pair_gold, {"a": pair_scores}),
        "anonymous pairs": (pair_gold.drop(columns="user_id"), {"a": pair_scores}),
    }


@pytest.mark.parametrize("name", studies_that_lack_data())
def test_a_chapter_that_is_not_started_would_have_shown_nothing(name):
    results = tastebook.evaluate(*studies_that_lack_data()[name])
    skipped = [page.name for page in template_pages() if not may_show_something(page, results)]
    assert len(skipped) >= 5
    assert run_chapters(results, *skipped).html == ""


# In Jupyter


@pytest.mark.parametrize("output", ["_build/report", "report"])
def test_jupyter_reads_a_builds_cache_and_writes_nothing(output, tmp_path, monkeypatch):
    study = small_study(tmp_path / "study")
    cache = study.parent / output / ".tastebook" / "cache"
    built = tastebook.load(study, cache=cache).metrics
    files = set(tmp_path.rglob("*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tastebook.render.canvas.use", lambda preset: None)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "_compute", lambda *_: pytest.fail("A table was computed again."))
        results, _ = tastebook.open_chapter(str(study))
        pd.testing.assert_frame_equal(results.metrics, built)

    change_a_prediction(study)
    results, _ = tastebook.open_chapter(str(study))
    pd.testing.assert_frame_equal(results.metrics, tastebook.load(study).metrics)
    assert not results.metrics.equals(built)
    assert set(tmp_path.rglob("*")) == files
