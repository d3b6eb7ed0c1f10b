"""What the first release stored still opens.

The archive is its work on a simulated study, less the site.
"""

import json
import re
import zipfile

import matplotlib
import nbformat
import pandas as pd
import pytest

import tastebook
from helpers import ROOT, Shown, build, snapshot


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The archive as it is, and a copy in which the book was built again."""
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    with zipfile.ZipFile(ROOT / "tests/release-1.zip") as archive:
        archive.extractall(old)
        archive.extractall(new)
    build(new, "study.yml", "-o", "out")
    return old, new


def without_corrections(table, name):
    """That release's personalisation gain was biased, and its few-shot intervals were too
    narrow.
    """
    if name == "personalisation":
        return table.drop(columns=["gain", "shared_value", "ci_low", "ci_high", "p_value"])
    few_shot = table.filter(regex="^model").eq("gaussian").any(axis=1)
    for column in table.filter(regex="^(ci_|gain_|p_value|p_adjusted|detectable_gap)"):
        table = table.assign(
            **{column: table[column].mask(few_shot & (table["split"] == "test_unseen"))}
        )
    if name in ("comparisons", "kshot"):  # which Holm's correction passes on to the family
        table = table.assign(p_adjusted=table["p_adjusted"].mask(table["split"] == "test_unseen"))
    return table


@pytest.mark.slow
def test_its_study_and_folder_give_the_same_files_and_numbers(released):
    old, new = released
    assert set(snapshot(new / "out")) >= {
        *json.loads((old / "out/manifest.json").read_text("utf-8"))["files"]
    }
    for path in (old / "out/results").iterdir():
        before, after = pd.read_csv(path), pd.read_csv(new / "out/results" / path.name)
        if path.stem == "findings":  # there may be more of them
            before, after = (
                before[["code"]],
                after[after["code"].isin(before["code"])].reset_index(drop=True),
            )
        if path.stem == "agreement":  # and rows for all splits together, and the ordinal alpha
            after = after.merge(before[["dataset", "split", "statistic"]].drop_duplicates())
        before, after = (
            without_corrections(table[before.columns], path.stem) for table in (before, after)
        )
        pd.testing.assert_frame_equal(after, before, rtol=1e-7, obj=path.name)
    assert "From an earlier release." in (new / "out/html/mine.html").read_text("utf-8")


def test_its_episodes_are_drawn_again(cli, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with zipfile.ZipFile(ROOT / "tests/release-1.zip") as archive:
        archive.extractall(old)
        archive.extractall(new)
    assert cli("episodes", new / "study.yml", "--dataset", "d", "-o", new / "episodes")[0] == 0
    assert snapshot(new / "episodes") == snapshot(old / "episodes")


@pytest.mark.slow
def test_its_executed_notebooks_run_again(released, monkeypatch):
    old, new = released
    monkeypatch.chdir(new / "out/notebooks")
    with matplotlib.rc_context():
        results, _ = tastebook.open_chapter("../.tastebook/study.yml", "../.tastebook")
    show = Shown(results)
    monkeypatch.setattr(tastebook, "open_chapter", lambda *_: (results, show), raising=False)
    for path in (old / "out/notebooks").iterdir():
        exec(
            "\n".join(
                cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"
            ),
            {},
        )
    assert {"leaderboard-d", "subgroups-users-d-test_unseen", "kshot-d-test_unseen"} <= set(
        show.figures
    )
    assert "user SROCC" in show.html
    assert "is ahead of" in show.html


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    """The second release's output folder, less its site and figures, and its 17 notebooks."""
    folder = tmp_path_factory.mktemp("second")
    with zipfile.ZipFile(ROOT / "tests/release-2.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.slow
def test_notebooks_copied_from_the_second_release_still_run(second_release, demo, monkeypatch):
    show = Shown(demo)
    monkeypatch.setattr(tastebook, "open_chapter", lambda *_: (demo, show), raising=False)
    notebooks = sorted((second_release / "copied").iterdir())
    assert len(notebooks) == 17
    for path in notebooks:
        shown_before = len(show.html)
        cells = nbformat.read(path, 4).cells
        exec("\n".join(cell.source for cell in cells if cell.cell_type == "code"), {})
        # Only `build --since` fills the chapter on changes.
        assert (len(show.html) > shown_before) == (path.stem != "changes"), path.name
    figures = {"summary", "leaderboard-simulated_ratings", "kshot-simulated_ratings-test_unseen"}
    assert figures <= set(show.figures)


def test_the_second_releases_tables_keep_their_names_and_columns(second_release):
    results = tastebook.load(second_release / "study.yml")
    for path in (second_release / "out/results").iterdir():
        assert set(pd.read_csv(path)) <= set(results.table(path.stem)), path.name
    before = pd.read_csv(second_release / "out/results/metrics.csv")
    assert results.metrics["value"].tolist() == pytest.approx(before["value"].tolist(), nan_ok=True)

    paper_files = results.paper_files()
    assert {path.name for path in (second_release / "out/tables").iterdir()} <= set(paper_files)
    macros = (second_release / "out/tables/macros.tex").read_text("utf-8")
    for definition in re.findall(r"newcommand\{.*?\}", macros):
        assert definition in paper_files["macros.tex"]


@pytest.mark.slow
def test_the_second_releases_folder_can_be_compared_with_a_new_one(second_release, released, cli):
    status, out, _ = cli("diff", second_release / "out", released[1] / "out", "--json")
    assert status == 0
    tested = [row for row in json.loads(out)["changes"] if row["p_value"] is not None]
    assert tested
    assert all(row["difference"] == 0 for row in tested)
