"""The files of a paper: its tables, its results section and a document around them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tastebook.chapters import subgroups
from tastebook.chapters.every_chapter import paper_tables
from tastebook.chapters.paper.macros import headline_numbers, k_word, model_words, prefixes
from tastebook.chapters.paper.methods import methods
from tastebook.core.files import slug
from tastebook.render import latex, markdown, words
from tastebook.render.latex import escape
from tastebook.render.presets import Preset
from tastebook.render.rows import records, where
from tastebook.subset import Subset


def paper_files(view: Subset) -> dict[str, str]:
    simulated, files = "Simulated data. " if view.info.simulated else "", {}
    for name, table in paper_tables(view):
        plain = full = replace(table, caption=simulated + table.caption)
        files[f"{name}.tex"] = latex.render(plain, name, intervals=False)
        if any(cell.detail for row in table.cells for cell in row):
            full = replace(
                plain, caption=f"{plain.caption} Brackets hold {view.confidence} intervals."
            )
            files[f"{name}.intervals.tex"] = latex.render(full, f"{name}.intervals", intervals=True)
        files[f"{name}.md"] = markdown.render(full)
    macros = "".join(
        f"\\newcommand{{\\{name}}}{{{latex.escape(text)}}}\n"
        for name, text in headline_numbers(view).items()
    )
    files["macros.tex"] = (
        f"% {simulated}Headline numbers, with their intervals' ends. Accuracy is in percent.\n{macros}"
    )
    paragraph = methods(view)
    files |= {
        "methods.tex": f"{latex.escape(paragraph)}\n",
        "methods.md": f"{markdown.escape(paragraph)}\n",
    }
    return files


_FLOATS_AT_ONCE = 12
"""LaTeX holds back only so many."""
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


def _with_ends(name: str, macros: dict[str, str], unit: str = "") -> str:
    ends = f" [\\{name}Low, \\{name}High]" if macros[f"{name}Low"] != words.NO_VALUE else ""
    return f"\\{name}{{}}{unit}{ends}"


def _standing(tb: str, place: Subset, macros: dict[str, str]) -> Iterator[str]:
    if f"{tb}Leader" not in macros:
        return
    table = place.ranking()
    percent, ks = words.in_percent(records(table)[0]), table["k"].dropna()
    shots = f", with $k = {int(ks.max())}$ ratings of each user" if len(ks) else ""
    best, measure = (
        _with_ends(f"{tb}Best", macros, r"\%" if percent else ""),
        escape(place.name_of_measure_in(table)),
    )
    if f"{tb}Lead" not in macros:
        yield f"On {escape(place.title)}{shots}, the {measure} of \\{tb}Leader{{}} is {best}."
        return
    test = f" (adjusted \\{tb}LeadP)" if macros[f"{tb}LeadIs"] != "untested" else ""
    yield (
        f"On {escape(place.title)}{shots}, \\{tb}Leader{{}} has the best {measure}, {best}. Its lead of "
        f"{_with_ends(f'{tb}Lead', macros, ' points' if percent else '')} over \\{tb}RunnerUp{{}} is "
        f"\\{tb}LeadIs{{}}{test}."
    )


def _learning(tb: str, place: Subset, macros: dict[str, str]) -> Iterator[str]:
    curves, models = place.rows("kshot", few_shot=True), model_words(place)
    for model in curves["model"].unique():
        least, most = where(curves, model=model)["k"].agg(["min", "max"])
        start, end = (tb + models[model] + k_word(k) for k in (least, most))
        if f"{end}Gain" in macros:
            yield (
                f"On {escape(place.title)}, the {escape(place.measure_name(place.dataset.headline))} of {escape(model)} goes "
                f"from \\{start}{{}} at $k = {least}$ to \\{end}{{}} at $k = {most}$, a gain of "
                f"{_with_ends(f'{end}Gain', macros)}."
            )


def results_section(
    view: Subset, preset: Preset, tables: Collection[str], figures: Collection[str]
) -> dict[str, str]:
    """`tables` and `figures` are the names of those that were written."""
    macros, tests = (
        headline_numbers(view),
        [(one.dataset.name, one.split) for one in view.test_splits()],
    )
    places = {
        tb: place
        for tb, place in prefixes(view).items()
        if (place.dataset.name, place.split) in tests
    }
    left = [
        *(f"tables/{name}" for name in sorted(tables)),
        *(f"figures/{name}" for name in sorted(figures)),
    ]

    def inputs(paths: list[str]) -> Iterator[str]:
        for i, path in enumerate(paths, 1):
            left.remove(path)
            yield f"\\input{{\\tbdir {path}}}" + (r"\clearpage" if i % _FLOATS_AT_ONCE == 0 else "")

    def part(title: str, sentences: list[str], *starts: str) -> str:
        paths = [path for start in starts for path in left if f"{path}-".startswith(f"{start}-")]
        paths = list(dict.fromkeys(paths))
        labels = [
            f"{'Table' if p.startswith('t') else 'Figure'}~\\ref{{{p[:3]}:{p.partition('/')[2]}}}"
            for p in paths
        ]
        see = [f"See {words.listed(labels)}."] if paths else []
        return (
            "\n".join([f"\\subsection{{{title}}}", *sentences, *see, *inputs(paths), ""])
            if sentences or paths
            else ""
        )

    standing = [said for tb, place in places.items() for said in _standing(tb, place, macros)]
    serious = view.rows("findings", severity="serious").drop_duplicates(
        ["code", "dataset", "model"]
    )
    standing += [f"% {' '.join(words.finding(row).split())}" for row in records(serious)]
    gaps = subgroups.clearest_gap_for_paper(view)
    named = [f"tables/{slug(table.name)}" for table in view.info.tables]
    overall = ["tables/benchmarks", "tables/ratings", "tables/pairs", "tables/dimensions", *named]
    parts = [
        "% Needs booktabs and graphicx. From another folder, first give this one: \\newcommand{\\tbdir}{paper/}\n"
        "\\providecommand{\\tbdir}{}\n\\input{\\tbdir tables/macros}\n\\section{Results}\n\\input{\\tbdir "
        "tables/methods}\n",
        part(
            "Comparison of models",
            standing,
            *overall,
            "figures/leaderboard",
            *(f"figures/{one.name('pairs')}" for one in places.values()),
        ),
        part(
            "Learning a new user",
            [said for tb, place in places.items() for said in _learning(tb, place, macros)],
            "tables/kshot",
            *(f"figures/{place.name('kshot')}" for place in places.values()),
        ),
        part("Groups", [escape(gaps)] if gaps else [], "figures/subgroups-users"),
    ]
    return {
        "results.tex": "\n".join(filter(None, parts)),
        "appendix.tex": "\n".join([r"\section{Further results}", *inputs(list(left)), ""]),
        "main.tex": _MAIN
        % {
            "columns": "twocolumn" if preset.page > 6 else "onecolumn",
            "width": preset.page,
            "margin": (6.5 - preset.page) / 2,
        },
    }
