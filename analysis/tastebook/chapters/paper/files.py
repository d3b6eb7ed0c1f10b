"""Write the files of a paper: its tables, its results section, and a document around them.

`paper_files` makes the tables, the macros and the methods paragraph. `results_section` is called
once the figures are saved. Both follow the study file's `parameters`, which set each chapter's
options, so that they match the figures. `Chosen` applies those options.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from tastebook.chapters import kshot, leaderboard, pairwise, subgroups
from tastebook.chapters.common.model_tables import NamedTables, requested_as
from tastebook.chapters.paper.chosen import Chosen, Parameters
from tastebook.chapters.paper.macros import headline_numbers
from tastebook.chapters.paper.methods import methods
from tastebook.chapters.paper.repeats import repeated_tables
from tastebook.chapters.paper.sentences import ResultsText
from tastebook.render import latex, markdown, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.latex import escape
from tastebook.render.presets import Preset
from tastebook.render.rows import records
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


def _usual(tables: NamedTables) -> NamedTables:
    """Leave out the tables that the study names, whose own entries say what they show."""
    return ((name, table) for name, table in tables if not requested_as(table))


def _tables_of_chapters(chosen: Chosen) -> NamedTables:
    """Yield the k-shot and subgroups chapters' own tables, where `parameters` change their values.

    Their captions speak of intervals, so they are never set without them.
    """
    results: dict[str, Any] = {}
    if chosen.options("kshot", "metric"):
        for split in chosen.selected("kshot").test_splits("ratings"):
            results[split.name("kshot")] = chosen.curves(split)
    if chosen.group_options():
        for split in chosen.selected("subgroups").test_splits():
            results[split.name("subgroups")] = chosen.groups(split, "users")
    for name, result in results.items():
        if len(result.values):
            yield name, next(iter(result.table()))


def _chosen_tables(chosen: Chosen) -> dict[str, FormattedTable]:
    """Return the usual tables, of the data sets, models and measures that the figures show."""
    tables: dict[str, FormattedTable] = {}
    if not chosen.options("kshot", "metric"):
        tables.update(kshot.tables(chosen.selected("kshot")))
    ranked = chosen.selected("leaderboard")
    tables.update(_usual(leaderboard.tables(ranked, **chosen.options("leaderboard", "metric"))))
    tables.update(_usual(pairwise.tables(chosen.selected("pairwise"))))
    if not chosen.group_options():
        tables.update(_usual(subgroups.tables(chosen.selected("subgroups"))))
    tables.update(_usual(leaderboard.suite_tables(ranked)))
    tables.update(_tables_of_chapters(chosen))
    return tables


def printable_tables(view: Subset, parameters: Parameters) -> dict[str, FormattedTable]:
    """Return the tables that match the figures, and those that the study names."""
    tables = dict(paper_tables(view))
    if not parameters:
        return tables
    requested = {name: table for name, table in tables.items() if requested_as(table)}
    return _chosen_tables(Chosen(view, parameters)) | requested


def tables_by_request(view: Subset) -> dict[str, str]:
    """Return the file name of the main table for each entry of `tables` in the study file."""
    file_names: dict[str, str] = {}
    for name, table in paper_tables(view):
        if requested_as(table):
            file_names.setdefault(requested_as(table), name)
    return file_names


def paper_files(view: Subset, parameters: Parameters) -> dict[str, str]:
    """Return the text of each table, of the macros and of the methods paragraph, by file name."""
    chosen = Chosen(view, parameters)
    # A table that the parameters leave out of the paper is still written, as papers may input it.
    tables = dict(paper_tables(view))
    if parameters:
        tables |= _chosen_tables(chosen)
    always_with_intervals = dict(_tables_of_chapters(chosen))

    notice = "Simulated data. " if view.info.simulated else ""
    files = {}
    for name, table in tables.items():
        labelled = replace(table, caption=notice + table.caption)
        files.update(table_files(name, labelled, view.confidence))
        if name in always_with_intervals:
            files[f"{name}.tex"] = latex.render(labelled, name, intervals=True)

    lines = [f"% {notice}Headline numbers, with their intervals' ends. Accuracy is in percent.\n"]
    for name, text in (ResultsText(chosen).macros | headline_numbers(view)).items():
        lines.append(f"\\newcommand{{\\{name}}}{{{escape(text)}}}\n")
    files["macros.tex"] = "".join(lines)

    paragraph = methods(view)
    files["methods.tex"] = f"{escape(paragraph)}\n"
    files["methods.md"] = f"{markdown.escape(paragraph)}\n"
    return files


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


def _without_repeats(paths: list[str], shown_in: dict[str, str], placed: list[str]) -> list[str]:
    """Swap each table that only repeats another for that other, and drop what is already `placed`.

    `shown_in` maps a repeating table's name to the name of the table that has its numbers.
    """
    substitutes = {f"tables/{name}": f"tables/{other}" for name, other in shown_in.items()}
    distinct = dict.fromkeys(substitutes.get(path, path) for path in paths)
    return [path for path in distinct if path not in placed]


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
    lines = [f"\\subsection{{{title}}}", "\n\n".join(sentences)]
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
    parameters: Parameters,
    preset: Preset,
    figures: Collection[str],
    own_tables: Collection[str] = (),
) -> dict[str, str]:
    """Return the text of results.tex, appendix.tex and main.tex.

    `figures` names those that were written. Each table and figure goes in the first subsection
    that asks for it, or else in the appendix. `own_tables`, which a study's own notebooks
    exported, go at the end of the appendix.
    """
    chosen = Chosen(view, parameters)
    text = ResultsText(chosen)
    tables = printable_tables(view, parameters)
    shown_in = repeated_tables(tables)

    # The "pairs" table scores each data set under its own tie rule. If the parameters choose a
    # rule, use the "rules" tables, which show every rule.
    pairs_stem = "tables/rules" if chosen.options("pairwise", "ties") else "tables/pairs"
    comparison_stems = [f"tables/{name}" for name in tables if requested_as(tables[name])]
    comparison_stems += ["tables/benchmarks", "tables/ratings", pairs_stem, "tables/dimensions"]
    comparison_stems.append("figures/leaderboard")
    few_shot_stems = ["tables/kshot"]
    for split in view.test_splits():
        comparison_stems.append(f"figures/{split.name('pairs')}")
        few_shot_stems.append(f"figures/{split.name('kshot')}")
    group_stems = ["figures/subgroups-users", *(f"figures/{name}" for name in text.group_figures)]

    unplaced = [f"tables/{name}" for name in sorted(tables)]
    unplaced += [f"figures/{name}" for name in sorted(figures)]
    subsections = [
        ("Comparison of models", [*text.comparison, *_serious_findings(view)], comparison_stems),
        ("Learning a new user", text.few_shot, few_shot_stems),
        ("Groups", text.groups, group_stems),
    ]
    parts = [_RESULTS_START]
    placed: list[str] = []
    for title, paragraphs, stems in subsections:
        paths = _without_repeats(_take_floats(unplaced, stems), shown_in, placed)
        placed += paths
        parts.append(_subsection(title, paragraphs, paths))
    unplaced = _without_repeats(unplaced, shown_in, placed)
    # A notebook's table comes with its intervals, since no sentence here gives them.
    unplaced += [f"tables/{name}" for name in sorted(own_tables)]
    appendix = [r"\section{Further results}", *_input_lines(unplaced)]
    return {
        "results.tex": "\n".join(part for part in parts if part),
        "appendix.tex": "\n".join(appendix) + "\n",
        "main.tex": _main_document(preset),
    }
