"""Write the files of a paper: its tables, its results section, and a document around them.

`paper_files` makes the tables, the macros and the methods paragraph. `results_section` is called
once the figures are saved. Both follow the study file's `parameters`, which set each chapter's
options, so that they match the figures. `Chosen` applies those options.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from tastebook.chapters import kshot, leaderboard, pairwise, subgroups
from tastebook.chapters.common.model_tables import NamedTables, requested_as
from tastebook.chapters.paper.chosen import Chosen, Parameters
from tastebook.chapters.paper.macros import headline_numbers
from tastebook.chapters.paper.methods import Methods, tie_rule_definitions
from tastebook.chapters.paper.repeats import is_covered, repeated_tables
from tastebook.chapters.paper.sentences import ResultsText
from tastebook.render import latex, markdown, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.latex import escape
from tastebook.render.presets import Preset
from tastebook.render.rows import records
from tastebook.subset import Subset

_FLOATS_AT_ONCE = 12
"""LaTeX can hold back only so many floats, so the page is cleared after this many."""
_MOST_DETAILED_TABLES = 2
"""If the headline numbers are spread over more tables than this, one table also gathers them."""
_WIDEST_SINGLE_COLUMN = 6
"""In inches. A page with wider text has two columns."""
_TEXT_WIDTH_WITHOUT_MARGIN = 6.5
"""In inches: a letter page, less the inch on each side from which LaTeX measures margins."""
_RESULTS_START = r"""% Needs booktabs and graphicx. From another folder, first give this one: \newcommand{\tbdir}{paper/}
\providecommand{\tbdir}{}
\input{\tbdir tables/macros}
\section{Results}
\subsection{Evaluation protocol}
\input{\tbdir tables/methods}
"""  # noqa: E501
_FEW_SHOT_NOTE = "We adjust each model's $p$-values over the values of $k$, by Holm's method."
_GROUPS_NOTE = (
    "For each model and each attribute, we test whether the model does worse for one group than "
    "for another. We adjust the $p$-values for the number of groups, attributes and models."
)
_MAIN = r"""%% Compile with pdflatex, twice. It works with onecolumn and with twocolumn.
\documentclass[%(columns)s]{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{%(width)gin}\setlength{\textheight}{9in}\setlength{\columnsep}{0.25in}
\setlength{\oddsidemargin}{%(margin)gin}\setlength{\topmargin}{-0.5in}
\renewcommand{\topfraction}{0.9}\renewcommand{\dbltopfraction}{0.9}\renewcommand{\textfraction}{0.05}
\sloppy\raggedbottom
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

    methods = Methods(view)
    macros = methods.citations.macros | ResultsText(chosen).macros | headline_numbers(view)
    lines = [f"% {notice}Headline numbers, with their intervals' ends. Accuracy is in percent.\n"]
    for name, text in macros.items():
        lines.append(f"\\newcommand{{\\{name}}}{{{escape(text)}}}\n")
    files["macros.tex"] = "".join(lines)

    files["methods.tex"] = methods.as_latex()
    files["methods.md"] = f"{markdown.escape(methods.as_plain_text())}\n"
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


class _Subsection(NamedTuple):
    """A part of the results section.

    `stems` choose its tables and figures, and `subject` says what they show. `note` says how to
    read the paragraphs that follow.
    """

    title: str
    subject: str
    note: str
    paragraphs: list[str]
    stems: list[str]

    def as_latex(self, paths: list[str]) -> str:
        """Return the subsection with these tables and figures, or "" if it would be empty."""
        if not self.paragraphs and not paths:
            return ""
        introduction = []
        if paths:
            verb = "shows" if len(paths) == 1 else "show"
            introduction.append(f"{_references(paths)} {verb} {self.subject}.")
        if self.paragraphs and self.note:
            introduction.append(self.note)
        paragraphs = [" ".join(introduction), *self.paragraphs]
        text = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
        return "\n".join([f"\\subsection{{{self.title}}}", text, *_input_lines(paths)]) + "\n"


def _references(paths: list[str]) -> str:
    """Return the LaTeX that prints, say, "Tables 1 and 2 and Figure 1"."""
    phrases = []
    for folder, noun, label in (("tables/", "Table", "tab"), ("figures/", "Figure", "fig")):
        names = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
        numbers = words.listed(f"\\ref{{{label}:{name}}}" for name in names)
        if len(names) == 1:
            phrases.append(f"{noun}~{numbers}")
        elif names:
            phrases.append(f"{noun}s~{numbers}")
    return " and ".join(phrases)


def _rounding_note(tables: Iterable[FormattedTable]) -> str:
    """Return a sentence if a table marks a value that prints just as the best one does."""
    for table in tables:
        for column in zip(*table.cells, strict=True):
            best = {cell.text for cell in column if cell.bold}
            if any(cell.mark == words.BEHIND_BEST and cell.text in best for cell in column):
                return (
                    "The tests use unrounded values, so two values that look equal in a table can "
                    "differ significantly."
                )
    return ""


def _without_needless_overview(tables: dict[str, FormattedTable]) -> dict[str, FormattedTable]:
    """Leave out the table of all data sets, if one or two more detailed tables have its numbers."""
    if "benchmarks" not in tables:
        return tables
    detailed = [tables[name] for name in tables if name == "pairs" or name.startswith("ratings-")]
    if len(detailed) > _MOST_DETAILED_TABLES or not is_covered(tables["benchmarks"], detailed):
        return tables
    return {name: table for name, table in tables.items() if name != "benchmarks"}


def _without_repeated_figures(view: Subset, figures: Collection[str]) -> list[str]:
    """Return the figures' names, less those that draw the same values as others."""
    repeats = set()
    # The figure of the book's first page is one of the leaderboard's.
    if any(name.startswith("leaderboard-") for name in figures):
        repeats.add("summary")
    # Two chapters draw the accuracy on pairs, and the text follows the chapter on pairs.
    for dataset in view.datasets("pairs", validation=False):
        if all(split.name("pairs") in figures for split in dataset.scored_splits()):
            repeats.add(dataset.name("leaderboard"))
    return [name for name in figures if name not in repeats]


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

    `figures` names those that were written, in the order in which to print them. Each table and
    figure goes in the first subsection that asks for it, or else in the appendix. `own_tables`,
    which a study's own notebooks exported, go at the end of the appendix.
    """
    chosen = Chosen(view, parameters)
    text = ResultsText(chosen)
    tables = _without_needless_overview(printable_tables(view, parameters))
    shown_in = repeated_tables(tables)

    # The "pairs" table scores each data set under its own tie rule. If the parameters choose a
    # rule, use the "rules" tables, which show every rule.
    pairs_stem = "tables/rules" if chosen.options("pairwise", "ties") else "tables/pairs"
    comparison_stems = [f"tables/{name}" for name in tables if requested_as(tables[name])]
    comparison_stems += ["tables/benchmarks", "tables/ratings", pairs_stem, "tables/dimensions"]
    comparison_stems += ["tables/suite", "figures/leaderboard"]
    few_shot_stems = ["tables/kshot"]
    for split in view.test_splits():
        comparison_stems.append(f"figures/{split.name('pairs')}")
        few_shot_stems.append(f"figures/{split.name('kshot')}")
    group_stems = ["figures/subgroups-users", *(f"figures/{name}" for name in text.group_figures)]

    unplaced = [f"tables/{name}" for name in sorted(tables)]
    unplaced += [f"figures/{name}" for name in _without_repeated_figures(view, figures)]
    is_tested = view.settings.intervals
    subsections = [
        _Subsection(
            title="Comparison of models",
            subject="how well each model predicts people's judgements",
            note=_rounding_note(tables[name] for name in tables if name not in shown_in),
            paragraphs=[*text.comparison, *_serious_findings(view)],
            stems=comparison_stems,
        ),
        _Subsection(
            title="Learning a new user's taste",
            subject="how the scores change with $k$, the number of examples that a model sees",
            note=_FEW_SHOT_NOTE if is_tested else "",
            paragraphs=text.few_shot,
            stems=few_shot_stems,
        ),
        _Subsection(
            title="Differences between groups",
            subject="the models' scores for each group",
            note=_GROUPS_NOTE,
            paragraphs=text.groups,
            stems=group_stems,
        ),
    ]
    parts = [_RESULTS_START]
    placed: list[str] = []
    for subsection in subsections:
        paths = _without_repeats(_take_floats(unplaced, subsection.stems), shown_in, placed)
        placed += paths
        parts.append(subsection.as_latex(paths))
    unplaced = _without_repeats(unplaced, shown_in, placed)
    # A notebook's table comes with its intervals, since no sentence here gives them.
    unplaced += [f"tables/{name}" for name in sorted(own_tables)]
    # Without \suppressfloats, the first figures would rise above the heading.
    appendix = [r"\section{Further results}\suppressfloats[t]"]
    if any(path.startswith("tables/rules-") for path in placed + unplaced):
        appendix.append(tie_rule_definitions(view))
    appendix += _input_lines(unplaced)
    return {
        "results.tex": "\n".join(part for part in parts if part),
        "appendix.tex": "\n".join(appendix) + "\n",
        "main.tex": _main_document(preset),
    }
