"""A study's own pages: their maths, and the kernels that run them."""

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import nbformat
import pandas as pd
import pytest

import tastebook
from tastebook.report import render
from tastebook.report.execute import run_own_notebook
from tastebook.report.mathml import PageMaths
from tastebook.report.output import open_output
from tastebook.report.pages import Page

METHODS = Path(__file__).parents[2] / "book" / "methods.md"
PAGE = r"""# Our model

The score is $\textbf{w}^T x + \bm{\theta}^\top \mathbf{z}$, and $\oops{<b>}$ is a slip.

$$ \mathcal{L} = -\mathbb{E}_{(a,b)} \log \sigma(s_a - s_b) \tag{BT} $$

\begin{align}
\hat{y} &= \operatorname*{argmax}_i s_i \\
\|w\|_2^2 + 1 &\le \frac{1}{n} \sum_{i=1}^n x_i
\end{align}

$$ f(x) = \begin{cases} 1 & \text{if } x > 0 \\ 0 & \text{otherwise} \end{cases} $$ (step)

See {eq}`step`.

$$ \left( x^ $$
"""


def convert(latex):
    return fromstring(PageMaths().to_mathml(latex, block=True))


@pytest.mark.parametrize(
    ("latex", "shown"),
    [
        (r"\textbf{w}^T x", "wTx"),
        (r"\mathbf{w}", "\N{MATHEMATICAL BOLD SMALL W}"),
        (r"\bm{\theta}", "\N{MATHEMATICAL BOLD ITALIC SMALL THETA}"),
        (r"\bm{1}", "\N{MATHEMATICAL BOLD DIGIT ONE}"),
        (r"\mathbb{RE}", "\N{DOUBLE-STRUCK CAPITAL R}\N{MATHEMATICAL DOUBLE-STRUCK CAPITAL E}"),
        (r"x \tag{2}", "x(2)"),
        (r"\begin{equation}a<b\label{first}\end{equation}", "a<b"),
        (r"\text{<b>R\&D</b>}", "<b>R&D</b>"),
        (r"\text{user\_id}", "user_id"),
    ],
)
def test_a_formula_shows_its_symbols(latex, shown):
    assert "".join(convert(latex).itertext()) == shown


@pytest.mark.parametrize(
    "latex",
    [
        r"a &= b \\ c &= d",
        r"a = b \\ c = d",
        r"\begin{align} a &= b \\ c &= d \end{align}",
        r"\begin{aligned} a &= b \\ c &= d \end{aligned}",
        r"\begin{alignat}{1} a &= b \\ c &= d \end{alignat}",
        r"\begin{eqnarray*} a &=& b \\ c &=& d \end{eqnarray*}",
        r"\begin{gather} a = b \\ c = d \end{gather}",
        r"\begin{equation}\begin{split} a &= b \\ c &= d \end{split}\end{equation}",
    ],
)
def test_each_line_of_an_environment_is_a_row(latex):
    rows = convert(latex).findall(".//{*}mtr")
    assert ["".join(row.itertext()) for row in rows] == ["a=b", "c=d"]


@pytest.mark.parametrize(
    ("latex", "reason"),
    [
        (r"\oops{x}", "unknown command"),
        (r"\frac{a}", "lacks a part"),
        (r"\left( x", "MissingRight"),
        (r"\begin{tikzcd} a & b \end{tikzcd}", "known environment"),
    ],
)
def test_a_formula_that_would_come_out_wrong_is_refused(latex, reason):
    with pytest.raises(ValueError, match=reason):
        convert(latex)


def test_a_macro_holds_for_the_rest_of_its_page():
    maths = PageMaths()
    maths.to_mathml(r"\newcommand{\score}{s}", block=False)
    assert "<mi>s</mi>" in maths.to_mathml(r"\score", block=False)


def test_every_formula_of_the_methods_renders():
    formulas = re.findall(r"\$+([^$]+)\$+", METHODS.read_text("utf-8"))
    assert len(formulas) > 10
    for latex in formulas:
        convert(latex)


def test_a_page_renders_and_its_slips_are_shown_as_text_with_a_warning(tmp_path, monkeypatch):
    (tmp_path / "model.md").write_text(PAGE)
    prose = [
        Page("methods", METHODS, ""),
        Page("model", tmp_path / "model.md", "This study", own=True),
    ]
    monkeypatch.setattr(render, "pages", lambda spec: prose)  # so that no notebook has to run
    gold = pd.DataFrame({"item_id": list("abcd"), "rating": [1, 2, 4, 5]})
    results = tastebook.evaluate(gold)

    with open_output(tmp_path / "book", "manifest.json", print) as output:
        (output.stage / "figures").mkdir()
        warnings = render.render(output, results.view(), results.spec, {})
        page = (output.stage / "html" / "model.html").read_text("utf-8")

    about_maths = [warning for warning in warnings if "formula" in warning]
    assert len(about_maths) == 2
    assert re.match(r"model\.md:3: .*unknown command \\oops", about_maths[0])
    assert page.count("<math ") == 4
    assert r"\oops{&lt;b&gt;}</code>" in page
    assert 'id="equation-step"' in page
    assert not re.search(r'<script[^>]* src="http', page)


def test_a_notebook_leaves_nothing_in_the_ipython_history(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    cells = [
        nbformat.v4.new_markdown_cell("# Mine"),
        nbformat.v4.new_code_cell("study = workspace = None", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("print(6 * 7)"),
    ]
    notebook = nbformat.v4.new_notebook(cells=cells)
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    page = Page("mine", tmp_path / "mine.ipynb", "This study", own=True)
    executed = run_own_notebook(page, tmp_path)
    assert executed.cells[-1].outputs[0].text == "42\n"
    assert not list(tmp_path.rglob("history.sqlite"))
