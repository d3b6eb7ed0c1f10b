"""What the first release stored still opens. The archive is its work on a simulated study, less the site."""

import json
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
    """That release's personalisation gain was biased, and its few-shot intervals were too narrow."""
    if name == "personalisation":
        return table.drop(columns=["gain", "shared_value", "ci_low", "ci_high", "p_value"])
    few_shot = table.filter(regex="^model").eq("gaussian").any(axis=1)
    for column in table.filter(regex="^(ci_|gain_|p_value)"):
        table = table.assign(**{column: table[column].mask(few_shot & (table["split"] == "test_unseen"))})
    if name in ("comparisons", "kshot"):  # which Holm's correction passes on to the family
        table = table.assign(p_adjusted=table["p_adjusted"].mask(table["split"] == "test_unseen"))
    return table


def test_its_study_and_folder_give_the_same_files_and_numbers(released):
    old, new = released
    assert set(snapshot(new / "out")) >= {*json.loads((old / "out/manifest.json").read_text("utf-8"))["files"]}
    for path in (old / "out/results").iterdir():
        before, after = pd.read_csv(path), pd.read_csv(new / "out/results" / path.name)
        if path.stem == "findings":  # there may be more of them
            before, after = before[["code"]], after[after["code"].isin(before["code"])].reset_index(drop=True)
        if path.stem == "agreement":  # and rows for all splits together
            after = after.merge(before[["dataset", "split"]].drop_duplicates())
        before, after = (without_corrections(table[before.columns], path.stem) for table in (before, after))
        pd.testing.assert_frame_equal(after, before, rtol=1e-7, obj=path.name)
    assert "From an earlier release." in (new / "out/html/mine.html").read_text("utf-8")


def test_its_episodes_are_drawn_again(released, cli):
    old, new = released
    assert cli("episodes", new / "study.yml", "--dataset", "d", "-o", new / "episodes")[0] == 0
    assert snapshot(new / "episodes") == snapshot(old / "episodes")


def test_its_executed_notebooks_run_again(released, monkeypatch):
    old, new = released
    monkeypatch.chdir(new / "out/notebooks")
    with matplotlib.rc_context():
        results, _ = tastebook.open_chapter("../.tastebook/study.yml", "../.tastebook")
    show = Shown(results)
    monkeypatch.setattr(tastebook, "open_chapter", lambda *_: (results, show), raising=False)
    for path in (old / "out/notebooks").iterdir():
        exec("\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"), {})
    assert {"leaderboard-d", "subgroups-users-d-test_unseen", "kshot-d-test_unseen"} <= set(show.figures)
    assert "leads, with user SROCC" in show.html
