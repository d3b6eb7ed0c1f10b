"""What changed since an earlier build?

`analyses/changes` compares two output folders. This module words that comparison twice: for the
book, where values that could reveal a rater are withheld, and for the author's terminal, where
nothing is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.analyses.changes.tables import place_name
from tastebook.chapters.common.result import Result, Tables
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records, where
from tastebook.subset import Source


def what_changed(source: Source) -> "WhatChanged":
    """Report what moved since the earlier build that `tastebook build --since` was given.

    Parameters:
        source: The `Results`, or a `View`.

    Returns:
        A result with `summary()`, `table()` and `events_table()`. Its `values` are rows of the
        `changes` table, and its `events` of `events`. Both are empty outside such a build.

    Example:
        >>> tastebook.what_changed(tastebook.load()).summary()
        ''
    """
    subset = source.view()
    changes = subset.table("changes", level="all", metric="all", ties="all")
    return WhatChanged(subset, changes, subset.table("events"))


@dataclass(frozen=True, eq=False, repr=False)
class WhatChanged(Result):
    """Each value before and after, and the `events`: new leaders, models, inputs and the like."""

    events: pd.DataFrame

    def summary(self) -> str:
        """Say how many leaders changed, and how many headline values moved for better or worse."""
        if self.values.empty and self.events.empty:
            return ""
        moved = _moved_headlines(self.values)
        tested = [row for row in moved if pd.isna(row.untested)]
        texts = [self._tally(moved, tested), *_training_caveat(tested)]

        withheld = int((self.values["headline"] & self.values["withheld"]).sum())
        if withheld:
            texts.append(
                f"For {pluralise(withheld, 'headline value')}, only a change on shared rows is "
                "counted, since the earlier value could reveal one or two raters’ results."
            )
        return "\n\n".join(texts)

    def _tally(self, moved: list[Any], tested: list[Any]) -> str:
        new_leaders = where(self.events, about="Leader")
        text = (
            f"Since the earlier build, {pluralise(len(new_leaders), 'leader')} changed and "
            f"{pluralise(len(moved), 'headline value')} moved"
        )
        if tested:
            significant = [row for row in tested if row.p_adjusted < self.subset.alpha]
            worse = sum(row.dropped for row in significant)
            better = len(significant) - worse
            text += f": {better} significantly for the better, and {worse} for the worse"
        text += "."
        if len(tested) < len(moved):
            text += f" Of these, {len(moved) - len(tested)} could not be tested."
        return text

    def table(self) -> Tables:
        """Lay out each headline that moved, with its test on the rows that both builds share."""
        # A row whose earlier value is withheld is always listed. If it were left out for not
        # moving, a reader would know that the earlier value equals the new one.
        headlines = self.values[self.values["headline"]]
        shown = headlines[headlines["moved"] | headlines["withheld"]]
        if shown.empty:
            return Tables([], self.subset)

        caption = (
            "Each model’s value before and after, and its change on the rows that both builds "
            "share. A change is bold if its paired test is significant, and has no interval if it "
            "is untested."
        )
        if shown["withheld"].any():
            caption += (
                " An earlier value is left out where it could reveal one or two raters’ results."
            )
        header = ["Model", "Data set", "Before", "After", "Shared rows", "Change", "Adjusted p"]
        rows = [self._cells(row) for row in records(shown)]
        return Tables([FormattedTable(caption, header, rows, text_columns=2)], self.subset)

    def _cells(self, row: Any) -> list[Cell | str]:
        split = self.subset.split_label(row.dataset, row.split)
        measure = self.subset.measure_name(words.measure_of(row))
        before, after = _before_and_after(row)
        return [
            row.model,
            Cell(split, detail=measure),
            before,
            after,
            words.whole(row.rows_shared),
            words.cell(row, "difference", bold=row.p_adjusted < self.subset.alpha),
            words.p_value(row.p_adjusted),
        ]

    def events_table(self) -> Tables:
        """Lay out what is different in the study itself, such as its models and inputs."""
        if self.events.empty:
            return Tables([], self.subset)
        caption = "What is different in the study, under its own names."
        table = FormattedTable(caption, ["What", "Change"], records(self.events), text_columns=2)
        return Tables([table], self.subset)


def _moved_headlines(changes: pd.DataFrame) -> list[Any]:
    return records(changes[changes["headline"] & changes["moved"]])


def _before_and_after(row: Any) -> tuple[str, str]:
    """Return a row's two values, formatted."""
    in_percent = words.in_percent(row)
    return words.number(row.before, in_percent), words.number(row.after, in_percent)


def _training_caveat(rows: list[Any]) -> Iterator[str]:
    """Name the models whose tested difference could be the luck of a training run."""
    tested = [row for row in rows if pd.notna(row.p_adjusted)]
    models = dict.fromkeys(row.model for row in tested if not row.runs_counted)
    if models:
        yield (
            f"For {words.listed(models)}, the test is about these checkpoints: "
            "another training run could give a different result."
        )


# Lines for the terminal


def lines(changes: pd.DataFrame, events: pd.DataFrame) -> Iterator[str]:
    """Yield what changed, for the terminal. No value is withheld there."""
    for event in records(events):
        yield f"{event.about}. {event.message}"
    headlines = records(changes[changes["headline"]])
    for row in headlines:
        if row.moved or _rows_differ(row):
            yield _change_line(row)
    yield from _training_caveat(_moved_headlines(changes))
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
    """Return a "NOT TESTED" line that names each untested model and why, or None if none is.

    `tests` is the number of tests that were made. If it is 0, the line says that too.
    """
    parts = []
    for reason, rows in untested.groupby("reason", sort=False):
        names = [f"{row.model} ({place_name(row.dataset, row.split)})" for row in records(rows)]
        parts.append(f"{words.listed(names)}: {reason}.")
    if not tests:
        parts.append("Nothing was compared.")
    return f"NOT TESTED: {' '.join(parts)}" if parts else None


def _change_line(row: Any) -> str:
    """Return a line on one headline: its values before and after, and the test of the change."""
    before, after = _before_and_after(row)
    measure = words.called(words.measure_of(row), row.metric)
    split = place_name(row.dataset, row.split)
    line = f"{split}: {row.model} went from {before} to {after} in {measure}"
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


def _rows_differ(row: Any) -> bool:
    """Say whether either build scored rows that the other did not."""
    return pd.notna(row.rows_shared) and row.rows_shared < max(row.rows_before, row.rows_after)
