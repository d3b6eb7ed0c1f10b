"""Pieces that the tables of several chapters share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from tastebook.core.columns import TIE_CALIBRATED, Measure
from tastebook.core.study import Published
from tastebook.render import words
from tastebook.render.blocks import Cell, Grid
from tastebook.render.rows import by, records
from tastebook.render.view import View


@dataclass(frozen=True)
class Column:
    """One measure on one split."""

    place: View
    measure: Measure

    def rows(self, name: str) -> pd.DataFrame:
        return self.place.rows(name, **self.measure._asdict())

    def published(self) -> list[Published]:
        here = (self.place.dataset.name, self.place.split, *self.measure)
        return [p for p in self.place.info.published if (p.dataset, p.split, p.level, p.metric, p.ties) == here]


def split_spans(places: Sequence[View], width: int) -> list[tuple[str, int]]:
    """The header row above one data set's splits, which have `width` columns each. A lone "all" needs none."""
    if places[0].dataset.scored == ("all",):
        return []
    return [("", 1), *((f"{place.info.label(str(place.split))}{place.whose}", width) for place in places)]


def dimension_columns(view: View) -> dict[str, list[Column]]:
    """For each data set that has several dimensions, a column for each one's headline on each split."""
    found: dict[str, list[Column]] = {}
    for place in view.places(validation=False):
        if family := place.dataset.family:
            found.setdefault(family, []).append(Column(place, place.dataset.headline))
    return {
        family: columns for family, columns in found.items() if len({one.place.dataset.name for one in columns}) > 1
    }


def dimension_header(columns: Sequence[Column]) -> list[str]:
    return [one.place.title.removeprefix(f"{one.place.info.label(str(one.place.dataset.family))}/") for one in columns]


def reported(columns: Sequence[Column]) -> list[list[Cell | str]]:
    """A row for each model that has a published value in one of these columns."""
    found = [
        {(p.model, p.citation): words.number(p.value, p.level == "pair") for p in column.published()}
        for column in columns
    ]
    return [
        [f"{model} (reported by {citation})", *(values.get((model, citation), "") for values in found)]
        for model, citation in dict.fromkeys(key for values in found for key in values)
    ]


def reported_note(columns: Sequence[Column]) -> str:
    note = " Reported values are quoted from their sources: not recomputed, ranked or tested."
    return note if reported(columns) else ""


def lower_note(view: View, table: pd.DataFrame) -> str:
    lower = [metric.label for metric in map(view.source.metric, table["metric"].unique()) if metric.lower_is_better]
    return f" Lower is better for {words.listed(lower)}." if lower else ""


def best(view: View, table: pd.DataFrame, *within: str) -> pd.Series:
    """Mark the best value among the rows that share the columns `within`."""
    merit = view.merit(table)
    return merit == merit.groupby([table[column] for column in within]).transform("max")


def sizes(rows: pd.DataFrame, unit: str) -> str:
    found = rows.groupby("split", sort=False)["n"].max().rename(rows.attrs["labels"])
    return (
        f"n = {words.listed(f'{n:,} ({split})' if len(found) > 1 else f'{n:,}' for split, n in found.items())} {unit}"
    )


def grid(
    view: View,
    table: pd.DataFrame,
    columns: Sequence[pd.DataFrame],
    *,
    percent: bool | None = None,
    absent: str = "not run",
) -> list[list[Cell | str]]:
    """A row for each model in `table`, and a cell from each of `columns`, with whatever prints as its best bold."""
    found = []
    for column in columns:
        cells = {model: words.cell(row, percent=percent) for model, row in by(column, "model").items()}
        top = [cells[model].text for model in view.best_first(column)["model"].head(1)]
        found.append({model: replace(cell, bold=cell.text in top) for model, cell in cells.items()})
    return [[model, *(cells.get(model, absent) for cells in found)] for model in table["model"].unique()]


def protocol_notes(view: View, table: pd.DataFrame) -> str:
    """Say where rows of the metrics table rest on few-shot query rows or on several runs."""
    notes = [
        f" For {words.listed(map(view.info.label, rows['split'].unique()))}, few-shot models have k = {k}, "
        "and every model is scored on the "
        "same query rows."
        for k, rows in table.dropna(subset="k").groupby("k", sort=False)
    ]
    if len(tuned := table[table["metric"] == TIE_CALIBRATED]):
        each = words.listed(f"{row.tie_threshold:.3g} for {row.model}" for row in records(tuned))
        notes.append(f" Tie calibration tunes ε on the scored data, which flatters it: {each}.")
    if len(several := table[table["n_runs"] > 1]):
        runs = several.groupby("model", sort=False)["n_runs"].max()
        named = words.listed(f"{model} ({n} runs)" for model, n in runs.items())
        counted = "hold these runs fixed" if view.settings.runs == "fixed" else "allow for the variation between them"
        counted += ", cautiously" if view.settings.runs != "fixed" and runs.min() == 2 else ""
        notes.append(f" Metrics are averaged over the runs of {named}; intervals {counted}.")
    return "".join(notes)


def crosstab(
    table: pd.DataFrame, labels: Mapping[str, str], across: str, value: str, caption: str, folded: str = ""
) -> Grid:
    """A row for each combination of the `labels` columns, and a column for each value of `across`.

    A `bold` or `mark` column in the table styles its cells.
    """
    cells, columns = by(table, *labels, across), list(table[across].unique())

    def cell(row: Any) -> Cell | str:
        if row is None:
            return words.NO_VALUE
        return replace(words.cell(row, value, bold=getattr(row, "bold", False)), mark=getattr(row, "mark", ""))

    rows = [
        [
            *(name if isinstance(name, str) else words.whole(name) for name in key),
            *(cell(cells.get((*key, column))) for column in columns),
        ]
        for key in dict.fromkeys(key[:-1] for key in cells)
    ]
    return Grid(caption, [*labels.values(), *columns], rows, text_columns=len(labels), folded=folded)
