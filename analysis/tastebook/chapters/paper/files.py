"""Write the files of a paper: its tables, its results section, and a document around them.

`paper_files` makes the tables, the macros and the methods paragraph. `results_section` is called
once the figures are saved. Its sentences hold macros in place of numbers, so that an author can
copy them into a paper and they still follow a rerun.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from tastebook.chapters import kshot, leaderboard, pairwise, subgroups
from tastebook.chapters.common.model_tables import NamedTables
from tastebook.chapters.paper.macros import headline_numbers, k_word, model_words, prefixes
from tastebook.chapters.paper.methods import methods
from tastebook.core.files import slug
from tastebook.render import latex, markdown, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.latex import escape
from tastebook.render.presets import Preset
from tastebook.render.rows import records, where
from tastebook.subset import Subset

_FLOATS_AT_ONCE = 12
"""LaTeX can hold back only so many floats, so the page is cleared after this many."""
_WIDEST_SINGLE_COLUMN = 6
"""In inches. A page with wider text has two columns."""
_TEXT_WIDTH_WITHOUT_MARGIN = 6.5
"""In inches: a letter page, less the inch on each side from which LaTeX measures margins."""
_RESULTS_START = r"""% Needs booktabs and graphicx. From another folder, first give this one: \newcommand{\tbdir}{paper/}
\providecommand{\tbdir}{}
\input{\tbdir tables/macros}
\section{Results}
\input{\tbdir tables/methods}
"""  # noqa: E501
_MAIN = r"""%% Compile with pdflatex, twice. It works with onecolumn and with twocolumn.
\documentclass[%(columns)s]{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{%(width)gin}\setlength{\textheight}{9in}\setlength{\columnsep}{0.25in}
\setlength{\oddsidemargin}{%(margin)gin}\setlength{\topmargin}{-0.5in}
\renewcommand{\topfraction}{0.9}\renewcommand{\dbltopfraction}{0.9}\renewcommand{\textfraction}{0.05}
\sloppy
\begin{document}
\input{results}
\clearpage\appendix
\input{appendix}
\end{document}
"""


def table_files(name: str, table: FormattedTable, confidence: str) -> dict[str, str]:
    """Return a table as LaTeX and Markdown. If it has intervals, LaTeX comes with and without.

    `confidence` is the word for those intervals in the caption, such as "95%".
    """
    files = {f"{name}.tex": latex.render(table, name, intervals=False)}
    if any(cell.detail for cell in chain.from_iterable(table.cells)):
        caption = f"{table.caption} Brackets hold {confidence} intervals.".strip()
        table = replace(table, caption=caption)
        files[f"{name}.intervals.tex"] = latex.render(table, f"{name}.intervals", intervals=True)
    files[f"{name}.md"] = markdown.render(table)
    return files


def paper_tables(view: Subset) -> NamedTables:
    """Yield every table of a paper, under its file name."""
    yield from kshot.tables(view)
    yield from leaderboard.tables(view)
    yield from pairwise.tables(view)
    yield from subgroups.tables(view)
    yield from leaderboard.suite_tables(view)


def paper_files(view: Subset) -> dict[str, str]:
    """Return the text of each table, of the macros and of the methods paragraph, by file name."""
    notice = "Simulated data. " if view.info.simulated else ""
    files = {}
    for name, table in paper_tables(view):
        labelled = replace(table, caption=notice + table.caption)
        files.update(table_files(name, labelled, view.confidence))

    lines = [f"% {notice}Headline numbers, with their intervals' ends. Accuracy is in percent.\n"]
    for name, text in headline_numbers(view).items():
        lines.append(f"\\newcommand{{\\{name}}}{{{escape(text)}}}\n")
    files["macros.tex"] = "".join(lines)

    paragraph = methods(view)
    files["methods.tex"] = f"{escape(paragraph)}\n"
    files["methods.md"] = f"{markdown.escape(paragraph)}\n"
    return files


def _cite(name: str, macros: dict[str, str], unit: str = "") -> str:
    """Return the LaTeX that prints a macro's number, its unit, and its interval if it has one."""
    text = f"\\{name}{{}}{unit}"
    if macros[f"{name}Low"] != words.NO_VALUE:
        text += f" [\\{name}Low, \\{name}High]"
    return text


def _leader_sentences(prefix: str, split: Subset, macros: dict[str, str]) -> Iterator[str]:
    """Say which model is best on a split, and whether its lead is significant."""
    if f"{prefix}Leader" not in macros:
        return
    ranking = split.ranking()
    percent = words.in_percent(records(ranking)[0])
    setting = f"On {escape(split.title)}"
    ks = ranking["k"].dropna()
    if len(ks):
        setting += f", with $k = {int(ks.max())}$ ratings of each user"
    leader = f"\\{prefix}Leader{{}}"
    measure = escape(split.name_of_measure_in(ranking))
    best = _cite(f"{prefix}Best", macros, r"\%" if percent else "")
    if f"{prefix}Lead" not in macros:
        yield f"{setting}, the {measure} of {leader} is {best}."
        return

    lead = _cite(f"{prefix}Lead", macros, " points" if percent else "")
    text = (
        f"{setting}, {leader} has the best {measure}, {best}. "
        f"It leads \\{prefix}RunnerUp{{}} by {lead}, and is \\{prefix}LeaderIs{{}}."
    )
    if macros[f"{prefix}LeaderIs"] != "untested":
        text += f" The tests leave \\{prefix}BestSet{{}} in the running for best model."
    yield text


def _few_shot_sentences(prefix: str, split: Subset, macros: dict[str, str]) -> Iterator[str]:
    """Say how much each few-shot model gains from its smallest k to its largest."""
    curves = split.rows("kshot", few_shot=True)
    word_of = model_words(split)
    for model in curves["model"].unique():
        ks = where(curves, model=model)["k"]
        first = prefix + word_of[model] + k_word(ks.min())
        last = prefix + word_of[model] + k_word(ks.max())
        if f"{last}Gain" in macros:
            measure = escape(split.measure_name(split.dataset.headline))
            gain = _cite(f"{last}Gain", macros)
            yield (
                f"On {escape(split.title)}, the {measure} of {escape(model)} goes from "
                f"\\{first}{{}} at $k = {ks.min()}$ to \\{last}{{}} at $k = {ks.max()}$, "
                f"a gain of {gain}."
            )


def _serious_findings(view: Subset) -> Iterator[str]:
    """Yield each serious finding as a LaTeX comment, which the author sees beside the claims."""
    serious = view.rows("findings", severity="serious")
    for row in records(serious.drop_duplicates(["code", "dataset", "model"])):
        single_line = " ".join(words.finding(row).split())
        yield f"% {single_line}"


def _take_floats(unplaced: list[str], stems: list[str]) -> list[str]:
    """Remove from `unplaced`, and return, the paths that are a stem or begin with "STEM-"."""
    taken = []
    for stem in stems:
        matches = [path for path in unplaced if path == stem or path.startswith(f"{stem}-")]
        for path in matches:
            unplaced.remove(path)
        taken += matches
    return taken


def _input_lines(paths: list[str]) -> Iterator[str]:
    for count, path in enumerate(paths, start=1):
        line = f"\\input{{\\tbdir {path}}}"
        if count % _FLOATS_AT_ONCE == 0:
            line += r"\clearpage"
        yield line


def _reference(path: str) -> str:
    folder, _, name = path.partition("/")
    if folder == "tables":
        return f"Table~\\ref{{tab:{name}}}"
    return f"Figure~\\ref{{fig:{name}}}"


def _subsection(title: str, sentences: list[str], paths: list[str]) -> str:
    """Return a subsection with its tables and figures, or "" if it would be empty."""
    if not sentences and not paths:
        return ""
    lines = [f"\\subsection{{{title}}}", *sentences]
    if paths:
        lines.append(f"See {words.listed(_reference(path) for path in paths)}.")
    lines.extend(_input_lines(paths))
    return "\n".join(lines) + "\n"


def _main_document(preset: Preset) -> str:
    """Return a document that shows the results on a page as wide as the preset's."""
    return _MAIN % {
        "columns": "twocolumn" if preset.page > _WIDEST_SINGLE_COLUMN else "onecolumn",
        "width": preset.page,
        "margin": (_TEXT_WIDTH_WITHOUT_MARGIN - preset.page) / 2,
    }


def results_section(
    view: Subset,
    preset: Preset,
    tables: Collection[str],
    figures: Collection[str],
    own_tables: Collection[str] = (),
) -> dict[str, str]:
    """Return the text of results.tex, appendix.tex and main.tex.

    `tables` and `figures` name those that were written. Each goes in the first subsection that
    asks for it, or else in the appendix. `own_tables`, from a study's notebooks, end the appendix.
    """
    macros = headline_numbers(view)
    test_splits = [(split.dataset.name, split.split) for split in view.test_splits()]

    comparison_sentences: list[str] = []
    comparison_stems = ["tables/benchmarks", "tables/ratings", "tables/pairs", "tables/dimensions"]
    comparison_stems += [f"tables/{slug(table.name)}" for table in view.info.tables]
    comparison_stems.append("figures/leaderboard")
    few_shot_sentences: list[str] = []
    few_shot_stems = ["tables/kshot"]
    for prefix, split in prefixes(view).items():
        if (split.dataset.name, split.split) in test_splits:
            comparison_sentences.extend(_leader_sentences(prefix, split, macros))
            comparison_stems.append(f"figures/{split.name('pairs')}")
            few_shot_sentences.extend(_few_shot_sentences(prefix, split, macros))
            few_shot_stems.append(f"figures/{split.name('kshot')}")
    comparison_sentences.extend(_serious_findings(view))
    gap = subgroups.clearest_gap_for_paper(view)
    group_sentences = [escape(gap)] if gap else []

    unplaced = [f"tables/{name}" for name in sorted(tables)]
    unplaced += [f"figures/{name}" for name in sorted(figures)]
    comparison_floats = _take_floats(unplaced, comparison_stems)
    few_shot_floats = _take_floats(unplaced, few_shot_stems)
    group_floats = _take_floats(unplaced, ["figures/subgroups-users"])
    parts = [
        _RESULTS_START,
        _subsection("Comparison of models", comparison_sentences, comparison_floats),
        _subsection("Learning a new user", few_shot_sentences, few_shot_floats),
        _subsection("Groups", group_sentences, group_floats),
    ]
    # A notebook's table comes with its intervals, since no sentence here gives them.
    unplaced += [f"tables/{name}" for name in sorted(own_tables)]
    appendix = [r"\section{Further results}", *_input_lines(unplaced)]
    return {
        "results.tex": "\n".join(part for part in parts if part),
        "appendix.tex": "\n".join(appendix) + "\n",
        "main.tex": _main_document(preset),
    }
