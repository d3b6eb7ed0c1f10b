"""The first page: who leads, in a sentence, a figure and a table."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import tastebook
from helpers import global_model, gold_of, personal_model, ratings
from tastebook.core.files import template_folder
from tastebook.report import render
from tastebook.report.pages import template_pages

WORLD = ratings(users=30, items=40)


def test_the_overview_names_the_leader_and_draws_the_models_that_it_names():
    models = {
        "noisy": global_model(WORLD, 5, seed=4),
        "good": global_model(WORLD, 0.1),
        "fair": global_model(WORLD, 1, seed=3),
    }
    overview = tastebook.overview(tastebook.evaluate(gold_of(WORLD), models))
    assert overview.summary().startswith("good is the best model")
    drawn = overview.plot(max_models=1).ax.get_yticklabels()
    assert all(model in overview.summary() for model in models)
    assert [label.get_text() for label in drawn] == ["good", "fair", "noisy"]
    assert overview.table()[0].cells[0][1].text == "good"
    assert overview.validation().summary() == ""


def test_a_study_without_models_says_so():
    results = tastebook.load({"datasets": {"d": {"gold": gold_of(WORLD)}}})
    overview = tastebook.overview(results)
    assert overview.summary().startswith("This study has no models.")
    assert overview.plot() is None
    assert overview.table() == []
    assert tastebook.compare_models(results).summary() == ""
    assert tastebook.compare_models(results).table() == []


def split_study(**keys):
    """Return a study of 18 seen users and 12 new ones, in which each split has its own leader."""
    is_new = WORLD["user_id"] >= "u018"
    gold = gold_of(WORLD).assign(split=is_new.map({False: "test_seen", True: "test_unseen"}))
    good = personal_model(WORLD, 0.1)
    poor = personal_model(WORLD, 5)
    models = {
        "for_seen": good.assign(score=good["score"].mask(is_new, poor["score"])),
        "middling": personal_model(WORLD, 1),
        "for_new": good.assign(score=good["score"].where(is_new, poor["score"])),
    }
    return tastebook.evaluate(gold, models, dataset="faces", **keys)


def test_the_first_page_says_what_the_study_is():
    results = split_study(title="Pilot", description="Faces, rated <online>.\n")
    assert tastebook.overview(results).about() == (
        "The study “Pilot” tests how well 3 models predict people’s judgements of images. "
        "For seen users, “faces” has 720 ratings of 40 images, judged by 18 raters. "
        "For new users, “faces” has 480 ratings of 40 images, judged by 12 raters."
        "\n\nFaces, rated <online>."
    )


def test_a_study_with_no_models_or_raters_claims_none():
    gold = WORLD.groupby("item_id", as_index=False)["rating"].mean()
    results = tastebook.evaluate(gold, title="Pilot", dataset="faces", simulated=True)
    assert tastebook.overview(results).about() == (
        "The study “Pilot” describes simulated judgements of images. "
        "“faces” has 40 ratings of 40 images."
    )


def test_the_figure_sets_seen_and_new_users_side_by_side_with_the_leader_of_each():
    ax = tastebook.overview(split_study()).plot(max_models=1).ax
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend[:2] == ["seen users", "new users"]
    assert {"for_seen", "for_new"} <= {label.get_text() for label in ax.get_yticklabels()}


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({}, ["seen users", "new users"]),
        ({"labels": {"test_unseen": "strangers"}}, ["seen users", "strangers"]),
        ({"labels": {"test_seen": "new users"}}, ["new users", "test_unseen"]),
        ({"unseen": ["test_seen", "test_unseen"]}, ["test_seen", "new users"]),
    ],
)
def test_a_standard_split_gets_a_label_if_that_is_true_and_not_taken(keys, labels):
    results = split_study(intervals=False, **keys)
    splits = results.view().test_splits()
    assert [split.title for split in splits] == [f"faces, {label}" for label in labels]
    assert splits[1].name("leaderboard") == "leaderboard-faces-test_unseen"


def executed(title, answer=""):
    """Return a notebook as it is after its chapter has given an answer."""
    output = new_output(
        "display_data", {"text/html": f"<p>{answer}</p>"}, metadata={"tastebook": {"news": answer}}
    )
    return new_notebook(cells=[new_markdown_cell(f"# {title}"), new_code_cell(outputs=[output])])


def test_findings_link_to_their_chapters_and_the_list_of_chapters_gives_questions():
    summary = nbformat.read(template_folder() / "notebooks/summary.ipynb", 4)
    cells = {cell.id: cell for cell in summary.cells}
    cells["opening"].outputs = executed("Summary", "Ours leads.").cells[1].outputs
    notebooks = {
        "leaderboard": executed("Leaderboard", "Ours leads by 0.1."),
        "subgroups": executed("Groups", "It fails the <young>."),
        "personalisation": executed("Personal"),
        "kshot": executed("Learning", "Five ratings help."),
        "selection": executed("Picking", "All pick alike."),
        "agreement": executed("Agreement", "People agree."),
    }
    chapters = [page for page in template_pages() if page.name in notebooks]
    render._link_main_findings(summary, chapters, notebooks, ["Ours"])
    render._list_chapters(summary, chapters, [], notebooks)

    def shown(cell_id):
        return cells[cell_id].outputs[0].data["text/html"]

    assert shown("opening") == '<p>Ours leads. See <a href="leaderboard.html">Leaderboard</a>.</p>'
    findings = shown("main-findings")
    assert re.findall(r'href="(\w+)', findings) == ["subgroups", "kshot", "selection"]
    assert "It fails the &lt;young&gt;." in findings
    assert "Which model agrees best with people?" in shown("contents")
    assert "0.1" not in shown("contents")


def test_every_built_in_chapter_has_a_question():
    chapters = {page.name for page in template_pages()[1:] if page.is_notebook}
    assert set(render.QUESTIONS) == chapters
