"""Pieces that the tables of several chapters share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from tastebook.core.study import Published
from tastebook.presentation import words
from tastebook.presentation.blocks import Cell, Table
from tastebook.presentation.rows import by
from tastebook.presentation.view import Place


@dataclass(frozen=True)
class Column:
    """One measure on one split."""

    place: Place
    level: str
    metric: str
    ties: str | None = None

    def rows(self, name: str) -> pd.DataFrame:
        return self.place.table(name, level=self.level, metric=self.metric, ties=self.ties)

    def published(self) -> list[Published]:
        here = (self.place.dataset.name, self.place.split, self.level, self.metric, self.ties)
        return [p for p in self.place.view.info.published if (p.dataset, p.split, p.level, p.metric, p.ties) == here]


def split_spans(places: Sequence[Place], width: int) -> list[tuple[str, int]]:
    """The header row above one data set's splits, which have `width` columns each. A lone "all" needs none."""
    if places[0].dataset.scored == ("all",):
        return []
    return [("", 1), *((place.split + place.whose, width) for place in places)]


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
    return " Reported values are quoted from their sources: not recomputed, ranked or tested." * bool(reported(columns))


def grid(
    table: pd.DataFrame, columns: Sequence[pd.DataFrame], *, percent: bool | None = None, absent: str = "not run"
) -> list[list[Cell | str]]:
    """A row for each model in `table`, and a cell from each of `columns`, with that column's best value bold."""
    found = [(by(column, "model"), column["value"].max()) for column in columns]
    return [
        [
            model,
            *(
                words.cell(rows[model], percent=percent, bold=rows[model].value == best) if model in rows else absent
                for rows, best in found
            ),
        ]
        for model in table["model"].unique()
    ]


def protocol_notes(table: pd.DataFrame) -> str:
    """Say where rows of the metrics table rest on few-shot query rows or on several runs."""
    notes = [
        f" In {words.listed(rows['split'].unique())}, few-shot models have k = {k}, and every model is scored on the "
        "same query rows."
        for k, rows in table.dropna(subset="k").groupby("k", sort=False)
    ]
    if len(several := table[table["n_runs"] > 1]):
        runs = several.groupby("model", sort=False)["n_runs"].max()
        named = words.listed(f"{model} ({n} runs)" for model, n in runs.items())
        notes.append(f" Metrics are averaged over the runs of {named}; intervals hold these runs fixed.")
    return "".join(notes)


def crosstab(
    table: pd.DataFrame, labels: Mapping[str, str], across: str, value: str, caption: str, folded: str = ""
) -> Table:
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
    return Table(caption, [*labels.values(), *columns], rows, text_columns=len(labels), folded=folded)
