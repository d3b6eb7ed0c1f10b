"""What changed, in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.analyses.changes.tables import place_name
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.render.verbs import describes, tabulates
from tastebook.subset import Subset

_WITHHELD = "An earlier value is left out where it could reveal one or two raters’ results."


def _moved(table: pd.DataFrame) -> list[Any]:
    return records(table[table["headline"] & table["moved"]])


def _rows_differ(row: Any) -> bool:
    return pd.notna(row.rows_shared) and row.rows_shared < max(row.rows_before, row.rows_after)


def _ends(row: Any) -> list[str]:
    return [words.number(value, words.in_percent(row)) for value in (row.before, row.after)]


def _change_line(row: Any) -> str:
    before, after = _ends(row)
    measure = words.called(words.measure_of(row), row.metric)
    place = place_name(row.dataset, row.split)
    line = f"{place}: {row.model} went from {before} to {after} in {measure}"
    if pd.notna(row.untested):
        return f"{line} (untested): {row.untested}."

    test = words.adjusted(row.p_adjusted) if pd.notna(row.p_adjusted) else "no change"
    if row.dropped:
        test += ", a significant drop"
    change = f"{words.stated(row, 'difference')} ({test})"
    shared = pluralise(int(row.rows_shared), "shared row")
    if not _rows_differ(row):
        return f"{line}, {change}, on all {shared}."
    sizes = f"{words.whole(row.rows_before)} before and {words.whole(row.rows_after)} now"
    return f"{line}. On the {shared}, of {sizes}, the change is {change}."


def _training_caveat(rows: list[Any]) -> Iterator[str]:
    """Name the models whose tested difference could be the luck of a training run."""
    tested = [row for row in rows if pd.notna(row.p_adjusted)]
    models = dict.fromkeys(row.model for row in tested if not row.runs_counted)
    if models:
        yield (
            f"For {words.listed(models)}, the test is about these checkpoints: "
            "another training run could give a different result."
        )


def lines(changes: pd.DataFrame, events: pd.DataFrame) -> Iterator[str]:
    """Yield what changed, for the terminal. No value is withheld there."""
    yield from (f"{row.about}. {row.message}" for row in records(events))
    headlines = records(changes[changes["headline"]])
    yield from (_change_line(row) for row in headlines if row.moved or _rows_differ(row))
    yield from _training_caveat(_moved(changes))
    if headlines and not any(row.moved for row in headlines):
        yield "No headline value of a model that was there before has moved."


def reference_lines(tests: pd.DataFrame) -> Iterator[str]:
    """Yield each model's test against the reference, for the terminal."""
    for row in records(tests):
        measure = words.called(words.measure_of(row), row.metric)
        test = words.adjusted(row.p_adjusted)
        if row.dropped:
            test += ", a significant drop"
        yield (
            f"{place_name(row.dataset, row.split)}: {row.model} differs from {row.reference} by "
            f"{words.stated(row, 'difference')} in {measure} ({test}), "
            f"on {pluralise(int(row.rows_shared), 'shared row')}."
        )
    yield from _training_caveat(records(tests))


def untested_line(untested: pd.DataFrame, tests: int) -> str | None:
    """Return one loud line for all that got no test, or None if everything was tested."""
    parts = []
    for reason, rows in untested.groupby("reason", sort=False):
        names = [f"{row.model} ({place_name(row.dataset, row.split)})" for row in records(rows)]
        parts.append(f"{words.listed(names)}: {reason}.")
    if not tests:
        parts.append("Nothing was compared.")
    return f"NOT TESTED: {' '.join(parts)}" if parts else None


@describes("changes", per="study")
def _tally(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    leaders, moved = view.rows("events", about="Leader"), _moved(table)
    tested = [row for row in moved if pd.isna(row.untested)]
    clear = [row for row in tested if row.p_adjusted < view.alpha]
    said = (
        f"Since the earlier build, {pluralise(len(leaders), 'leader')} changed and "
        f"{pluralise(len(moved), 'headline value')} moved"
    )
    if tested:
        drops = sum(row.dropped for row in clear)
        said += f": {len(clear) - drops} significantly for the better, and {drops} for the worse"
    if len(table) or len(view.rows("events")):
        yield f"{said}." + (
            f" Of these, {len(moved) - len(tested)} could not be tested."
            if len(tested) < len(moved)
            else ""
        )
    yield from _training_caveat(tested)
    withheld = int((table["headline"] & table["withheld"]).sum())
    if withheld:
        yield (
            f"For {pluralise(withheld, 'headline value')}, only a change on shared rows is counted, "
            "since the earlier value could reveal one or two raters’ results."
        )


@tabulates("changes", per="study")
def _before_and_after(view: Subset, table: pd.DataFrame) -> Blocks:
    shown = table[table["headline"] & (table["moved"] | table["withheld"])]
    rows: list[list[Cell | str]] = [
        [
            row.model,
            Cell(
                view.split_label(row.dataset, row.split), view.measure_name(words.measure_of(row))
            ),
            *_ends(row),
            words.whole(row.rows_shared),
            words.cell(row, "difference", bold=row.p_adjusted < view.alpha),
            words.p_value(row.p_adjusted),
        ]
        for row in records(shown)
    ]
    caption = (
        "Each model’s value before and after, and its change on the rows that both builds share. "
        "A change is bold if its paired test is significant, and has no interval if it is untested."
    )
    if shown["withheld"].any():
        caption += f" {_WITHHELD}"
    header = ["Model", "Data set", "Before", "After", "Shared rows", "Change", "Adjusted p"]
    if rows:
        yield FormattedTable(caption, header, rows, text_columns=2)


@tabulates("events", per="study")
def _what_else(view: Subset, table: pd.DataFrame) -> Blocks:
    if len(table):
        yield FormattedTable(
            "What is different in the study, under its own names.",
            ["What", "Change"],
            records(table),
            text_columns=2,
        )
