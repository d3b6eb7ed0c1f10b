"""`show` with what people make in pandas, seaborn and statsmodels."""

import io
import re

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
import seaborn.objects as so
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import tastebook
from helpers import gold_of, personal_model, ratings
from tastebook.core.running import quietly
from tastebook.render import canvas
from tastebook.render.presets import PRESETS
from tastebook.report import making
from tastebook.report.build import build_figures
from tastebook.report.output import open_output
from tastebook.report.reuse import MadeChapter
from tastebook.report.show import Show

ODD = "<b>R&D</b> 5%"
ESCAPED = "&lt;b&gt;R&amp;D&lt;/b&gt; 5%"
POINTS = pd.DataFrame({"x": range(8), "y": [1, 3, 2, 5, 4, 7, 9, 8], "group": ["one", "two"] * 4})
ESTIMATES = pd.DataFrame(
    {
        "value": [0.51234567, -0.00042],
        "se": [0.02, 0.0001],
        "ci_low": [0.47, -0.00062],
        "ci_high": [0.55, -0.00022],
        "p_value": [1e-9, 0.032],
    },
    index=["Intercept", "=age"],
)


class Page(Show):
    html = ""

    def _display(self, markup):
        self.html += markup

    def _saved(self, figure, other_formats):
        self.drawn = figure
        return super()._saved(figure, other_formats)


@pytest.fixture
def show(tmp_path):
    world = ratings()
    results = tastebook.evaluate(gold_of(world), {"mine": personal_model(world)})
    with matplotlib.rc_context():
        canvas.use(PRESETS["book"])
        yield Page(results, PRESETS["book"], tmp_path / "figures")


def cells(markup):
    rows = re.findall(r"<tr>(.*?)</tr>", markup)
    return [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in rows]


def test_estimates_are_laid_out_as_the_books_tables_and_exported(show, tmp_path):
    show(ESTIMATES, name="fit", caption=ODD)
    assert cells(show.html) == [
        ["", "Estimate", "SE", "p"],
        ["Intercept", "0.512 <small>[0.470, 0.550]</small>", "0.020", "&lt; 0.001"],
        ["=age", "−0.0004 <small>[−0.0006, −0.0002]</small>", "0.0001", "0.032"],
    ]
    tables = tmp_path / "tables"
    exact = pd.read_csv(tables / "fit.csv", index_col=0)
    assert list(exact.index) == ["Intercept", "'=age"]
    assert np.array_equal(exact, ESTIMATES)
    assert r"R\&D" in (tables / "fit.tex").read_text()
    assert "0.470" in (tables / "fit.intervals.tex").read_text()
    assert "0.470" in (tables / "fit.md").read_text()


def test_estimates_keep_their_labels_and_may_lack_an_interval(show):
    show(ESTIMATES.set_axis([0, 5]).assign(ci_low=np.nan, se=np.nan, p_value=np.nan))
    assert cells(show.html)[2] == ["5", "0.000", "–", "–"]
    show.html = ""
    show(ESTIMATES.iloc[:1].reset_index(drop=True))
    assert cells(show.html)[0] == ["Estimate", "SE", "p"]


def test_a_frame_keeps_its_row_labels_and_its_header_levels(show, tmp_path):
    groups = POINTS.assign(group=pd.Categorical(["=1+1", "b"] * 4)).groupby("group", observed=True)
    show(groups.agg({"y": ["min", "max"]}), name="range")
    assert (tmp_path / "tables/range.csv").read_text() == "group,y: min,y: max\n'=1+1,1,9\nb,3,8\n"
    show.html = ""
    show(POINTS[["y"]].describe())
    assert cells(show.html)[1] == ["count", "8"]


def test_a_tables_name_replaces_no_file_and_stays_in_the_folder(show, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/macros.tex").write_text("ours")
    show(POINTS, name="macros")
    show(POINTS, name="../out")
    assert (tmp_path / "tables/macros.tex").read_text() == "ours"
    assert (tmp_path / "tables/macros-2.csv").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["tables"]


def appendix_of(results, chapters, folder, monkeypatch):
    """Write a paper from chapters that each show some things, by name, and return its appendix."""
    with open_output(folder, "manifest.json", print) as output:

        def make_chapters(*_, while_kernels_start, while_notebooks_run):
            while_kernels_start()
            while_notebooks_run()
            made = {}
            for chapter, contents in chapters.items():
                page = Page(results, PRESETS["book"], output.stage / "figures")
                for name, content in contents.items():
                    page(content, name=name)
                made[chapter] = MadeChapter(nbformat.v4.new_notebook(), page.exported_files)
            return made

        monkeypatch.setattr(making, "make_chapters", make_chapters)
        build_figures(results, PRESETS["neurips"], output, quietly)
    return (folder / "appendix.tex").read_text()


def test_a_named_table_reaches_the_papers_appendix(show, tmp_path, monkeypatch):
    # The second name is also that of a built-in table.
    chapters = {"mine": {"fit": ESTIMATES, "ratings-data": POINTS}}
    appendix = appendix_of(show._results, chapters, tmp_path / "paper", monkeypatch)
    assert "tables/fit.intervals}" in appendix
    assert "tables/ratings-data-2}" in appendix
    assert "ratings-data-2" not in (tmp_path / "paper/results.tex").read_text()


def test_the_papers_appendix_follows_the_order_of_the_chapters(show, tmp_path, monkeypatch):
    chapters = {"significance": {"pear": Figure(), "fig": Figure()}, "data": {"apple": Figure()}}
    appendix = appendix_of(show._results, chapters, tmp_path / "paper", monkeypatch)
    assert re.findall(r"figures/(\w+)", appendix) == ["pear", "fig", "apple"]


def test_a_styler_keeps_its_formats_and_its_text_stays_text(show, tmp_path):
    frame = pd.DataFrame({ODD: [0.25, 0.5], "note": ODD, "secret": "hidden"}, index=[ODD, "b"])
    styler = frame.rename_axis("row").style.format("{:.0%}", subset=[ODD]).set_caption(ODD)
    styler = styler.hide(["secret"], axis=1)
    styler = styler.highlight_max(subset=[ODD], props="font-weight: bold; color: red")
    show(styler, name="styled")
    assert cells(show.html) == [
        ["row", ESCAPED, "note"],
        [ESCAPED, "25%", ESCAPED],
        ["b", "<strong>50%</strong>", ESCAPED],
    ]
    assert "color: red" in show.html
    assert "<b>" not in show.html
    assert r"\textbf{50\%}" in (tmp_path / "tables/styled.tex").read_text()
    assert "hidden" not in show.html + (tmp_path / "tables/styled.csv").read_text()
    assert "<table" in styler.to_html()  # the user's own is unchanged


def test_a_styler_may_have_header_levels_and_hide_its_index(show):
    table = POINTS.groupby("group").agg({"y": ["min", "max"]})
    show(table.style.hide().hide(["two"]).background_gradient())
    assert cells(show.html) == [["y: min", "y: max"], ["1", "9"]]


@pytest.mark.parametrize("method", ["summary", "summary2"])
def test_a_statsmodels_summary_has_no_date(show, method):
    fit = smf.ols("y ~ x + group", pd.concat([POINTS.replace("two", f"z{ODD}")] * 3)).fit()
    show(getattr(fit, method)())
    assert "R-squared" in show.html
    assert ESCAPED in show.html
    assert not re.search(r"Date|Time|\d\d:\d\d", show.html)


@pytest.mark.parametrize(
    "make",
    [
        lambda: so.Plot(POINTS, x="x", y="y", color="group").add(so.Dot()),
        lambda: sns.relplot(POINTS, x="x", y="y", hue="group", col="group"),
    ],
)
def test_seaborns_figures_fit_the_preset_with_their_legend(show, tmp_path, make):
    theme = dict(so.Plot.config.theme)
    show(make(), name="dots", data=ESTIMATES)
    figure = show.drawn
    legend = figure.legends[0].get_window_extent()
    assert figure.get_figwidth() == PRESETS["book"].width
    assert figure.axes[-1].bbox.x1 <= legend.x0 < legend.x1 <= figure.bbox.x1
    assert figure.axes[0].get_tightbbox().x0 >= 0
    assert figure.axes[0].xaxis.label.get_fontsize() == PRESETS["book"].font_size
    assert dict(so.Plot.config.theme) == theme
    data = pd.read_csv(io.BytesIO((tmp_path / "figures/dots.csv").read_bytes()), index_col=0)
    assert data.index[0] == "Intercept"

    show(make(), name="again")
    figures = tmp_path / "figures"
    assert (figures / "dots.svg").read_bytes() == (figures / "again.svg").read_bytes()
