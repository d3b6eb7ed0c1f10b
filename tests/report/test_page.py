"""What `show` adds to a page: bold names, definitions, tabs and the names of downloads."""

import re
import shutil
import subprocess
from urllib.parse import unquote

import matplotlib
import pytest
from matplotlib.figure import Figure

import tastebook
from helpers import gold_of, need, personal_model, ratings
from tastebook.core.columns import TIE_RULES
from tastebook.render import canvas, html
from tastebook.render.blocks import FormattedTable
from tastebook.render.presets import PRESETS
from tastebook.report.notebook import _warning_without_path
from tastebook.report.show import Show


class Page(Show):
    html = ""

    def _display(self, markup):
        self.html += markup


@pytest.fixture(scope="module")
def results():
    world = ratings()
    return tastebook.evaluate(gold_of(world), {"mine": personal_model(world)})


@pytest.fixture
def show(results, tmp_path):
    with matplotlib.rc_context():
        canvas.use(PRESETS["book"])
        yield Page(results, PRESETS["book"], tmp_path / "figures")


def test_a_model_is_bold_as_a_whole_word_and_stays_text(show):
    show("mine is determined.")
    assert show.html == "<p><strong>mine</strong> is determined.</p>\n"
    labels = ["CLIP", "CLIP L", "amp", "<b>", "v2"]
    markup = html.paragraphs("CLIP L & <b> beat CLIP-IQA, v2.1 and CLIP.", labels)
    assert markup == (
        "<p><strong>CLIP L</strong> &amp; <strong>&lt;b&gt;</strong> beat CLIP-IQA, v2.1 and "
        "<strong>CLIP</strong>.</p>\n"
    )


TERMS = ["k", "two-way", "query rows", "ICC", "Holm", "log-strength", "interval"]


@pytest.mark.parametrize("term", [*TERMS, *(f"{rule} rule" for rule in TIE_RULES)])
@pytest.mark.parametrize("in_caption", [False, True])
def test_a_term_is_defined_once_where_it_is_first_used(show, term, in_caption):
    text = f"About the {term} here."
    show([FormattedTable(text, ["Model"], [["a"]])] if in_caption else text)
    show(text)
    (definition,) = re.findall(r'class="tb-terms">(.*?)</p>', show.html)
    assert definition.lower().removeprefix("the ").startswith(term.lower())
    assert not show.html.endswith(f"{definition}</p>\n")


def test_the_k_of_an_icc_is_not_a_number_of_examples(show):
    show("ICC(2,k) and top-k.")
    assert "k is the number" not in show.html


def test_an_answer_from_a_tab_says_which_data_it_is_about(tmp_path):
    world = ratings()
    gold = gold_of(world)
    gold["split"] = ["test_seen", "test_unseen"] * (len(gold) // 2) + ["test_seen"] * (
        len(gold) % 2
    )
    results = tastebook.evaluate(gold, {"mine": personal_model(world)}, dataset="faces")
    answers = {
        "Mine wins.": "Mine wins. This result is for seen users on faces.",
        "Mine wins for seen users on faces.": "Mine wins for seen users on faces.",
    }
    for text, expected in answers.items():
        show = Page(results, PRESETS["book"], tmp_path)
        for _ in show.tabs(results.view(split="test_seen").test_splits()):
            show.answer(text)
        assert show._answer == expected


def test_a_single_tab_keeps_its_title_and_has_no_bar():
    markup = html.tabs([html.Tab("A & B", "<p>x</p>", "a")], "tabs")
    assert "A &amp; B" in markup
    assert "<input" not in markup


def test_like_tables_download_under_their_own_names_and_name_their_data_set(show, results):
    table = FormattedTable("Accuracy.", ["Model", "Value"], [["a", "1"]])
    for split in show.tabs(results.view().scored_splits()):
        show([table, table])
        title = split.title
    book = "".join(html.with_page_in_download_names(show.html, page) for page in ("a", "b"))
    files = re.findall(r'download="([^"]+)\.tex" href="([^"]+)"', book)
    assert len(dict(files)) == len(files) >= 4
    for name, address in files:
        assert f"\\label{{tab:{name}}}" in unquote(address)
    assert f"\\caption{{{html.latex.escape(title)}. Accuracy.}}" in unquote(files[-1][1])


@pytest.mark.parametrize(
    ("rows", "moves"),
    [
        ([["a", "x", "1"], ["b", "x", "2"]], True),
        ([["a", "x", "1"], ["a", "y", "2"]], False),
    ],
)
def test_the_answer_passes_no_column_that_tells_the_rows_apart(rows, moves):
    table = FormattedTable("", ["Model", "Group", "Value"], rows, text_columns=2)
    assert ('data-answer="2" data-answer-on-phone="1"' in html.table(table, "", False)) == moves


@pytest.mark.parametrize("folder", ["", "figures/"])
def test_a_figures_files_compile_as_downloaded(show, tmp_path, folder):
    need(shutil.which("pdflatex"), "install pdflatex to compile a figure")
    show(Figure().subplots(), name="empty_axes", caption="Nothing.")
    paper = tmp_path / "paper"
    (paper / folder).mkdir(parents=True)
    for file in re.findall(r'href="\.\./(figures/[^"]+\.(?:tex|pdf))"', show.html):
        shutil.copy(tmp_path / file, paper / folder)
    (paper / "main.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\begin{document}"
        f"\\input{{{folder}empty_axes}}\\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main"]
    process = subprocess.run(command, cwd=paper, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout[-1000:]


def test_a_warning_on_a_page_names_no_file():
    text = _warning_without_path(UserWarning("few clusters"), UserWarning, "/home/me/cell.py", 3)
    assert text == "Warning: few clusters\n"
