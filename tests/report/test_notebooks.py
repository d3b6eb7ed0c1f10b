"""Notebooks that a researcher can set, copy and edit, and a metric, a table and a chapter added
from outside.
"""

import ast
import json
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

import tastebook
from helpers import (
    ROOT,
    build,
    gold_of,
    notebook,
    odd_study,
    personal_model,
    ratings,
    run_chapters,
    snapshot,
)

OUTSIDE = """
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import tastebook

median_miss = tastebook.Metric(
    "median_miss", lambda x, y: np.median(abs(x - y)), label="<miss>", lower_is_better=True
)


class Bias(NamedTuple):
    bias: tastebook.Value


@tastebook.table("bias", rows=Bias, sees="model", publish="whole", kind="ratings")
def bias(scorer, model):
    yield Bias(scorer.mean(model, lambda rows: rows["score"] - rows["rating"]))


def plot_bias(table):
    return plt.subplots()[1].scatter(table["value"], table["model"]).axes
"""
CHAPTER = """
import outside

for place in results.places():
    table = place.table(outside.bias)
    show(outside.plot_bias(table), name=place.name("bias"), caption="Mean <error>.", data=table)
    show(place.tabulate(table))
show(outside.plot_bias(table), name="../escape")
show(outside.plot_bias(table), name="leaderboard-d")
"""


@pytest.fixture(scope="session")
def extended(tmp_path_factory):
    """A book with all of that, with parameters, and with a copy of the leaderboard that lacks a
    cell.
    """
    folder = tmp_path_factory.mktemp("extended")
    (folder / "outside.py").write_text(OUTSIDE)
    (folder / "bias.ipynb").write_text(notebook(CHAPTER))
    study = odd_study(
        folder,
        "ab",
        metrics=["outside:median_miss"],
        own_chapters={"bias": "bias.ipynb", "leaderboard": "leaderboard.ipynb"},
        parameters={
            "subgroups": {"metric": "plcc", "min_group_size": 5},
            "leaderboard": {"metric": "median_miss"},
        },
    )
    subprocess.run(
        [sys.executable, "-m", "tastebook", "chapter", "leaderboard", folder], check=True
    )
    copied = nbformat.read(folder / "leaderboard.ipynb", 4)
    copied.cells = [cell for cell in copied.cells if cell.id != "spread"]
    nbformat.write(copied, folder / "leaderboard.ipynb")
    build(folder, study, "-o", "out")
    return folder


@pytest.mark.slow
def test_a_metric_a_table_a_plot_and_a_chapter_from_outside(extended):
    world = ratings(users=25)
    wanted = (personal_model(world, 0.3, seed=0)["score"] - world["rating"]).mean()
    found = pd.read_csv(extended / "out/figures/bias-d-all.csv").set_index("model").loc["a"]
    assert found.ci_low < found.value == pytest.approx(wanted)
    page = (extended / "out/html/bias.html").read_text("utf-8")
    assert "Mean &lt;error&gt;." in page
    assert 'href="figures/bias-d-all.pdf"' in page
    leaderboard = (extended / "out/html/leaderboard.html").read_text("utf-8")
    assert re.search(r"(Its|The) user &lt;miss&gt; (is|of) ", leaderboard)
    assert (
        pd.read_csv(extended / "out/results/comparisons.csv")
        .query("metric == 'median_miss'")["p_value"]
        .count()
        == 3
    )


@pytest.mark.slow
def test_the_notebooks_decide_which_figures_there_are(extended):
    figures = extended / "out/figures"
    assert not list(figures.glob("spread-*"))
    assert set(pd.read_csv(figures / "subgroups-users-d-all.csv")["metric"]) == {"plcc"}
    assert set(pd.read_csv(figures / "leaderboard-d.csv")["metric"]) == {"median_miss"}
    assert (figures / "leaderboard-d-2.pdf").exists()
    assert len(list(figures.glob("escape_*.pdf"))) == 1


@pytest.mark.slow
def test_figures_gives_the_books_figures_at_the_presets_width(extended, cli, tmp_path):
    assert cli("figures", extended / "study.yml", "-o", "paper", "--preset", "neurips")[0] == 0
    assert set(snapshot(tmp_path / "paper/figures")) == set(snapshot(extended / "out/figures"))
    for path in tmp_path.glob("paper/figures/*.svg"):
        assert 'width="396pt"' in path.read_text("utf-8"), path.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "flags", "said"),
    [
        (
            ROOT / "notebooks/subgroups.ipynb",
            ["-p", "study", "study.yml", "-p", "metric", "plcc"],
            "in user PLCC",
        ),
        ("leaderboard.ipynb", [], " is ahead of "),
    ],
    ids=["built-in", "copied"],
)
def test_papermill_by_hand(extended, tmp_path, path, flags, said):
    command = [sys.executable, "-m", "papermill", path, tmp_path / "out.ipynb", *flags]
    subprocess.run(command, cwd=extended, check=True, capture_output=True)
    outputs = [
        output
        for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells
        for output in cell.get("outputs", ())
    ]
    assert {output.output_type for output in outputs} == {"display_data"}
    assert said in json.dumps(outputs)


def test_a_copied_chapter_overwrites_nothing(cli, tmp_path):
    (tmp_path / "kshot.ipynb").write_text("mine")
    assert cli("chapter", "kshot")[0] == 2
    assert (tmp_path / "kshot.ipynb").read_text() == "mine"
    assert 'Did you mean "subgroups"' in cli("chapter", "subgroup")[2]


def test_parameters_are_checked(cli, tmp_path):
    study = odd_study(tmp_path, "a", parameters={"subgroups": {"metrc": "plcc"}, "subgroop": {}})
    status, _, err = cli("check", study)
    assert status == 2
    assert 'parameters.subgroups: there is no "metrc". Did you mean "metric"?' in err
    assert 'there is no chapter "subgroop"' in err
    study = odd_study(tmp_path, "a", parameters={"summary": {"models": ["nobody"]}})
    status, _, err = cli("figures", study, "--only", "summary")
    assert status == 2
    assert 'parameters.summary: models: there is no "nobody"' in err


@pytest.mark.slow
def test_a_book_from_values_in_memory(tmp_path):
    world = ratings()
    metric = tastebook.Metric("gap", lambda x, y: abs(x.mean() - y.mean()), lower_is_better=True)
    results = tastebook.evaluate(
        gold_of(world), {"m": personal_model(world)}, metrics=[metric], chapters=["leaderboard"]
    )
    assert "User gap" in tastebook.build(results, tmp_path).with_name("leaderboard.html").read_text(
        "utf-8"
    )


@pytest.mark.slow
def test_parameters_narrow_every_chapter(demo):
    models = ["personal_taste", "ridge"]
    shown = run_chapters(
        demo,
        dataset="simulated_ratings",
        split="test_unseen",
        models=models,
        metric="plcc",
        by="gender",
    )
    for name, rows in shown.figures.items():
        assert set(rows["split"]) == {"test_unseen"}, name
        assert set(rows.get("metric", ())) <= {"plcc"}, name
        assert len(set(rows.get("model", ()))) <= 2, name
    assert set(shown.figures["subgroups-users-simulated_ratings-test_unseen"]["attribute"]) == {
        "gender"
    }


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_uses_public_names_only(path):
    code = "\n".join(
        cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"
    )
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [line for line in code.splitlines() if "import " in line] == ["import tastebook"]
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            if node.value.id == "tastebook":
                assert node.attr in tastebook.__all__
            elif node.value.id in ("selected", "test_split"):  # the notebooks' names for views
                assert f"### View.{node.attr}\n" in page or node.attr in ("title", "models")
