"""The warning about a page that publishes raters' IDs."""

import matplotlib
import nbformat
import pytest
from matplotlib import pyplot

import tastebook
from helpers import gold_of, personal_model, ratings
from tastebook.render.presets import PRESETS
from tastebook.report.pages import Page
from tastebook.report.rater_ids import rater_id_warnings
from tastebook.report.show import Show

CODES = ["u001", "u002", "u003", "u004"]
NUMBERS = ["1", "2", "3", "4"]
LETTERS = ["a", "b", "c", "d"]
WORDS = ["alice", "bob", "Carol Jones", "will"]


def warnings_of(folder, ids, make):
    """Return the warnings about a page on which `make` shows something of each user's mean."""
    world = ratings(users=4)
    world["user_id"] = world["user_id"].map(dict(zip(world["user_id"].unique(), ids, strict=True)))
    results = tastebook.evaluate(gold_of(world), {"mine": personal_model(world)})
    outputs = []
    show = Show(results, PRESETS["book"], folder)
    show._display = lambda markup: outputs.append(
        nbformat.v4.new_output("display_data", {"text/html": markup})
    )
    with matplotlib.rc_context():
        make(show, world.groupby("user_id")["rating"].mean())
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=outputs)])
    page = Page("mine", folder / "mine.ipynb", "This study", own=True)
    return list(rater_id_warnings(results, [page], {"mine": notebook}, folder))


def as_table(show, means):
    show(means)


def as_pandas_html(show, means):
    show._display(means.to_frame().to_html())


def as_labels(show, means):
    show(means.plot.bar(ax=pyplot.subplots()[1]))


def as_figure_data(show, means):
    show(means.plot.hist(ax=pyplot.subplots()[1]), name="means", data=means)


def without_ids(show, means):
    show("We will fit a model to 4 users, with 1 or 2 terms: b and c. It scores 0.12345678.")
    show(means.describe())
    show(means.to_frame().assign(n=[1, 2, 3, 4], users=4).reset_index(drop=True))
    show(means.plot.hist(ax=pyplot.subplots()[1]))


@pytest.mark.parametrize(
    ("ids", "make"),
    [
        (CODES, as_table),
        (CODES, as_labels),
        (WORDS, as_labels),
        (NUMBERS, as_table),
        (NUMBERS, as_pandas_html),
        (LETTERS, as_figure_data),
    ],
)
def test_a_page_that_shows_ids_gets_a_warning(tmp_path, ids, make):
    [warning] = warnings_of(tmp_path, ids, make)
    assert "mine.ipynb publishes the IDs of 4 raters" in warning


@pytest.mark.parametrize("ids", [CODES, NUMBERS, LETTERS, WORDS, ["12345678", *NUMBERS[1:]]])
def test_a_page_without_ids_gets_none(tmp_path, ids):
    assert warnings_of(tmp_path, ids, without_ids) == []
