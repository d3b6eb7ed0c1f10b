"""What changed since an earlier build?

`analyses/changes` compares two output folders. This module words that comparison twice: for the
book, where values that could reveal a rater are withheld, and for the author's terminal, where
nothing is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from tastebook.analyses.changes.tables import place_name
from tastebook.chapters.common.phrases import place_of
from tastebook.chapters.common.result import Result, Tables
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records, where
from tastebook.subset import Source

# More changes than this are easier to read in the table.
_MAX_CHANGES_IN_WORDS = 2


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
        """Say which models got better or worse and by how much, and then count what moved."""
        if self.values.empty and self.events.empty:
            return ""
        moved = _moved_headlines(self.values)
        tested = [row for row in moved if pd.isna(row.untested)]
        texts = [*self._clearest_changes(moved, tested), self._tally(moved, tested)]
        texts += _training_caveat(tested)

        withheld = int((self.values["headline"] & self.values["withheld"]).sum())
        if withheld:
            texts.append(
                f"For {pluralise(withheld, 'score')}, the earlier value is not shown, since it "
                "could reveal one or two raters’ results. Such a score counts as having moved "
                "only if it changed on the judgements that both builds share."
            )
        return "\n\n".join(texts)

    def _clearest_changes(self, moved: list[Any], tested: list[Any]) -> list[str]:
        """Describe the surest significant changes, or failing those, the one nearest to it."""
        with_p = [row for row in tested if pd.notna(row.p_adjusted)]
        with_p.sort(key=lambda row: (row.p_adjusted, -abs(row.difference)))
        significant = [row for row in with_p if row.p_adjusted < self.subset.alpha]
        if significant:
            rows = significant[:_MAX_CHANGES_IN_WORDS]
            return [" ".join(map(self._describe_significant, rows))]
        if with_p:
            return [self._describe_insignificant(with_p[0])]
        with_both_values = [row for row in moved if pd.notna(row.before) and pd.notna(row.after)]
        if not with_both_values:
            return []
        row = max(with_both_values, key=lambda row: abs(row.after - row.before))
        before, after = _before_and_after(row)
        unit = "%" if words.in_percent(row) else ""
        return [
            f"{words.capital(self._place_of(row))}, the {self._measure_of(row)} of {row.model} "
            f"went from {before}{unit} to {after}{unit}. That change could not be tested."
        ]

    def _describe_significant(self, row: Any) -> str:
        outcome = "worse" if row.dropped else "better"
        return (
            f"{row.model} got {outcome} {self._place_of(row)}. Its {self._measure_of(row)} "
            f"{self._movement(row)} on the judgements that both builds share."
        )

    def _describe_insignificant(self, row: Any) -> str:
        text = (
            "No tested model got significantly better or worse. The change nearest to "
            f"significance is that of {row.model} {self._place_of(row)}. Its "
            f"{self._measure_of(row)} {self._movement(row)}."
        )
        if row.ci_low > 0 or row.ci_high < 0:
            text += (
                " That interval excludes zero, but unlike the test it is not corrected for the "
                "number of comparisons."
            )
        return text

    def _movement(self, row: Any) -> str:
        """Return, say, "fell by 0.020 (95% interval 0.010 to 0.030)"."""
        confidence = self.subset.confidence
        unit: Literal["", " points"] = " points" if words.in_percent(row) else ""
        if row.difference < 0:
            size = words.with_interval(-row.difference, -row.ci_high, -row.ci_low, confidence, unit)
            return f"fell by {size}"
        size = words.with_interval(row.difference, row.ci_low, row.ci_high, confidence, unit)
        return f"rose by {size}"

    def _place_of(self, row: Any) -> str:
        return place_of(self.subset, row.dataset, row.split)

    def _split_of(self, row: Any) -> str:
        return self.subset.split_label(row.dataset, row.split)

    def _measure_of(self, row: Any) -> str:
        return self.subset.measure_name(words.measure_of(row))

    def _tally(self, moved: list[Any], tested: list[Any]) -> str:
        if moved:
            text = f"In all, {len(moved):,} of the models’ main scores moved."
        else:
            text = "No model’s main score has moved since the earlier build."
        if tested:
            significant = [row for row in tested if row.p_adjusted < self.subset.alpha]
            worse = sum(row.dropped for row in significant)
            better = len(significant) - worse
            text += (
                f" Of those, {better or 'none'} got significantly better and "
                f"{worse or 'none'} got significantly worse."
            )
        if len(tested) < len(moved):
            text += f" The test could not be run on {len(moved) - len(tested)} of them."
        new_leaders = where(self.events, about="Leader")
        if len(new_leaders):
            text += f" The leader changed on {pluralise(len(new_leaders), 'split')}."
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
            "Each model’s score before and after, and its change on the judgements (rows) that "
            f"both builds share. A tested change has a {self.subset.confidence} interval, and is "
            "bold if it is significant after correction for the number of tests."
        )
        if shown["withheld"].any():
            caption += (
                " An earlier value is left out where it could reveal one or two raters’ results."
            )
        header = ["Model", "Data set", "Before", "After", "Shared rows", "Change", "Adjusted p"]
        rows = [self._cells(row) for row in records(shown)]
        return Tables([FormattedTable(caption, header, rows, text_columns=2)], self.subset)

    def _cells(self, row: Any) -> list[Cell | str]:
        before, after = _before_and_after(row)
        return [
            row.model,
            Cell(self._split_of(row), detail=self._measure_of(row)),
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
        caption = "What else differs from the earlier build. Models and data sets go by their IDs."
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
            f"For {words.listed(models)}, the test does not allow for the luck of training, so "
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
