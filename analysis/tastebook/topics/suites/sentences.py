"""Many benchmarks in one table."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid, Heading
from tastebook.render.rows import by, records, where
from tastebook.render.standing import versus
from tastebook.render.tabular import Column, grid, lower_note, protocol_notes
from tastebook.render.verbs import describes, tabulates
from tastebook.render.view import View


def benchmark_columns(view: View) -> list[Column]:
    """Each test split's headline, where there are several data sets that are not one file's dimensions."""
    places = view.places(validation=False)
    several = len({place.dataset.family or place.dataset.name for place in places}) > 1
    return [Column(place, place.dataset.headline) for place in places] if several else []


def headed(columns: list[Column]) -> tuple[list[str], list[tuple[str, int]]]:
    measures = [
        words.capital(one.place.called(one.measure)) + (", %" if one.measure.level == "pair" else "") for one in columns
    ]
    return measures, [("", 1), *((one.place.title, 1) for one in columns)]


@tabulates("metrics", "benchmarks", per="study")
def _benchmarks(view: View, table: pd.DataFrame) -> Blocks:
    columns = benchmark_columns(view)
    found = [where(table, dataset=one.place.dataset.name, split=one.place.split) for one in columns]
    if columns and len(shown := pd.concat(found)):
        header, spans = headed(columns)
        caption = (
            f"Each data set’s headline, with {view.confidence} intervals. The best in each column is bold, and a "
            f"dash means not run."
        )
        yield Heading("All data sets")
        yield Grid(
            caption + lower_note(view, shown) + protocol_notes(view, shown),
            ["Model", *header],
            grid(view, shown, found, absent=words.NO_VALUE),
            spans,
        )


@describes("suites", per="study")
def _leaders(view: View, table: pd.DataFrame) -> Iterator[str]:
    for suite, rows in view.best_first(table).groupby("suite", sort=False):
        top, *rest = records(rows)
        said = (
            f"Over the {top.n} data sets of {view.info.label(suite)}, {top.model} has the best mean, "
            f"{words.stated(top)}"
        )
        tests = by(
            versus(view.rows("suite_comparisons", suite=suite), top.model).dropna(subset="p_adjusted"), "model_a"
        )
        if rest and (test := tests.get(rest[0].model)):
            low, high = sorted(-view.source.metric(top.metric).sign * end for end in (test.ci_low, test.ci_high))
            said += (
                f", {words.span(abs(test.difference), low, high, top)} ahead of {test.model_a} "
                f"({words.adjusted(test.p_adjusted)})"
            )
        yield f"{said}."


def suite_grids(view: View, table: pd.DataFrame) -> Iterator[tuple[str, Grid]]:
    for suite, rows in view.best_first(table).groupby("suite", sort=False):
        members = words.listed(view.at(one, one.scored[0]).title for one in view.info.datasets if suite in one.suites)
        unit = ", in percent" if words.in_percent(records(rows)[0]) else ""
        caption = (
            f"The plain mean of the headline values on {members}{unit}, and the mean rank, for the models that ran "
            f"on all."
        )
        cells = [[*row, f"{rank:.1f}"] for row, rank in zip(grid(view, rows, [rows]), rows["mean_rank"], strict=True)]
        yield suite, Grid(caption + lower_note(view, rows), ["Model", "Mean", "Mean rank"], cells)


@tabulates("suites", per="study")
def _means(view: View, table: pd.DataFrame) -> Blocks:
    return (found for _, found in suite_grids(view, table))
