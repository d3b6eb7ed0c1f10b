"""What changed, in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, Grid
from tastebook.render.rows import records
from tastebook.render.verbs import describes, tabulates
from tastebook.render.view import View

_UNTESTED = "A test needs intervals, the same rows and judgements, and estimates.npz in both folders."


def _moved(table: pd.DataFrame) -> list[Any]:
    return records(
        table[table["headline"] & (table["difference"] != 0) & table[["before", "after"]].notna().any(axis=1)]
    )


def _ends(row: Any) -> list[str]:
    return [words.number(value, words.in_percent(row)) for value in (row.before, row.after)]


def lines(changes: pd.DataFrame, events: pd.DataFrame) -> Iterator[str]:
    """For the terminal."""
    yield from (f"{row.about}. {row.message}" for row in records(events))
    for row in (moved := _moved(changes)):
        test = words.adjusted(row.p_adjusted) if words.given(row.p_adjusted) else "untested"
        place = row.dataset if row.split == "all" else f"{row.dataset}, {row.split}"
        yield (
            f"{place}: {row.model} went from {' to '.join(_ends(row))} in "
            f"{words.called(words.measure_of(row), row.metric)}, {words.stated(row, 'difference')} "
            f"({test}{', a significant drop' if row.dropped else ''})."
        )
    if any(not words.given(row.p_adjusted) for row in moved):
        yield _UNTESTED
    if not moved:
        yield "No headline value of a model that was there before has moved."


@describes("changes", per="study")
def _tally(view: View, table: pd.DataFrame) -> Iterator[str]:
    leaders, moved = view.rows("events", about="Leader"), _moved(table)
    tested = [row for row in moved if words.given(row.p_adjusted)]
    clear = [row for row in tested if row.p_adjusted < view.alpha]
    said = (
        f"Since the earlier build, {count(len(leaders), 'leader')} changed and "
        f"{count(len(moved), 'headline value')} moved"
    )
    if tested:
        drops = sum(row.dropped for row in clear)
        said += f": {len(clear) - drops} significantly for the better, and {drops} for the worse"
    if len(table) or len(view.rows("events")):
        yield f"{said}." + (
            f" Of these, {len(moved) - len(tested)} could not be tested." if len(tested) < len(moved) else ""
        )


@tabulates("changes", per="study")
def _before_and_after(view: View, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = [
        [
            row.model,
            Cell(view.where(row.dataset, row.split), view.called(words.measure_of(row))),
            *_ends(row),
            words.cell(row, "difference", bold=row.p_adjusted < view.alpha),
            words.p_value(row.p_adjusted),
        ]
        for row in _moved(table)
    ]
    caption = f"Each model’s new predictions against its old ones, paired, and bold if significant. {_UNTESTED}"
    if rows:
        yield Grid(caption, ["Model", "Data set", "Before", "After", "Change", "Adjusted p"], rows, text_columns=2)


@tabulates("events", per="study")
def _what_else(view: View, table: pd.DataFrame) -> Blocks:
    if len(table):
        yield Grid(
            "What is different in the study, under its own names.", ["What", "Change"], records(table), text_columns=2
        )
