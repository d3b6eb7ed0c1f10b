"""Lay out tables of models: best value bold, and significant differences marked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from tastebook.chapters.common.verdict import holm_family, rough_note, versus
from tastebook.core.columns import TIE_CALIBRATED, Measure
from tastebook.core.files import slug
from tastebook.core.study import NamedTable, Published
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import by, records
from tastebook.subset import Subset


@dataclass(frozen=True)
class Column:
    """One measure on one split."""

    place: Subset
    measure: Measure

    def rows(self, name: str) -> pd.DataFrame:
        return self.place.rows(name, **self.measure._asdict())

    def published(self) -> list[Published]:
        here = (self.place.dataset.name, self.place.split, *self.measure)
        return [
            p
            for p in self.place.info.published
            if (p.dataset, p.split, p.level, p.metric, p.ties) == here
        ]


def split_spans(places: Sequence[Subset], width: int) -> list[tuple[str, int]]:
    """The header row above one data set's splits, which have `width` columns each. A lone "all" needs none."""
    if places[0].dataset.scored == ("all",):
        return []
    return [
        ("", 1),
        *((f"{place.info.label(str(place.split))}{place.unseen_note}", width) for place in places),
    ]


def dimension_columns(view: Subset) -> dict[str, list[Column]]:
    """For each data set that has several dimensions, a column for each one's headline on each split."""
    found: dict[str, list[Column]] = {}
    for place in view.test_splits():
        if family := place.dataset.family:
            found.setdefault(family, []).append(Column(place, place.dataset.headline))
    return {
        family: columns
        for family, columns in found.items()
        if len({one.place.dataset.name for one in columns}) > 1
    }


def dimension_header(columns: Sequence[Column]) -> list[str]:
    return [
        one.place.title.removeprefix(f"{one.place.info.label(str(one.place.dataset.family))}/")
        for one in columns
    ]


def reported(columns: Sequence[Column]) -> list[list[Cell | str]]:
    """A row for each model that has a published value in one of these columns."""
    found = [
        {
            (p.model, p.citation): words.number(p.value, p.level == "pair")
            for p in column.published()
        }
        for column in columns
    ]
    return [
        [
            f"{model} (reported by {citation})",
            *(values.get((model, citation), "") for values in found),
        ]
        for model, citation in dict.fromkeys(key for values in found for key in values)
    ]


def reported_note(columns: Sequence[Column]) -> str:
    note = " Reported values are quoted from their sources: not recomputed, ranked or tested."
    return note if reported(columns) else ""


def lower_note(view: Subset, table: pd.DataFrame) -> str:
    lower = [
        metric.label
        for metric in map(view.source.metric, table["metric"].unique())
        if metric.lower_is_better
    ]
    return f" Lower is better for {words.listed(lower)}." if lower else ""


def best(view: Subset, table: pd.DataFrame, *within: str) -> pd.Series:
    """Mark the best value among the rows that share the columns `within`."""
    merit = view.signed_values(table)
    return merit == merit.groupby([table[column] for column in within]).transform("max")


def sizes(rows: pd.DataFrame, unit: str) -> str:
    found = rows.groupby("split", sort=False)["n"].max().rename(rows.attrs["labels"])
    return f"n = {words.listed(f'{n:,} ({split})' if len(found) > 1 else f'{n:,}' for split, n in found.items())} {unit}"


def grid(
    view: Subset,
    table: pd.DataFrame,
    columns: Sequence[pd.DataFrame],
    *,
    percent: bool | None = None,
    absent: str = "not run",
) -> list[list[Cell | str]]:
    """A row for each model in `table`, and a cell from each of `columns`, with whatever prints as its best bold."""
    found = []
    for column in columns:
        cells = {
            model: words.cell(row, percent=percent) for model, row in by(column, "model").items()
        }
        top = [cells[model].text for model in view.best_first(column)["model"].head(1)]
        found.append({model: replace(cell, bold=cell.text in top) for model, cell in cells.items()})
    return [
        [model, *(cells.get(model, absent) for cells in found)] for model in table["model"].unique()
    ]


def protocol_notes(view: Subset, table: pd.DataFrame) -> str:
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
        counted = (
            "hold these runs fixed"
            if view.settings.runs == "fixed"
            else "allow for the variation between them"
        )
        counted += ", cautiously" if view.settings.runs != "fixed" and runs.min() == 2 else ""
        notes.append(f" Metrics are averaged over the runs of {named}; intervals {counted}.")
    return "".join(notes)


def crosstab(
    table: pd.DataFrame,
    labels: Mapping[str, str],
    across: str,
    value: str,
    caption: str,
    folded: str = "",
) -> FormattedTable:
    """A row for each combination of the `labels` columns, and a column for each value of `across`.

    A `bold` or `mark` column in the table styles its cells.
    """
    cells, columns = by(table, *labels, across), list(table[across].unique())

    def cell(row: Any) -> Cell | str:
        if row is None:
            return words.NO_VALUE
        return replace(
            words.cell(row, value, bold=getattr(row, "bold", False)), mark=getattr(row, "mark", "")
        )

    rows = [
        [
            *(name if isinstance(name, str) else words.whole(name) for name in key),
            *(cell(cells.get((*key, column))) for column in columns),
        ]
        for key in dict.fromkeys(key[:-1] for key in cells)
    ]
    return FormattedTable(
        caption, [*labels.values(), *columns], rows, text_columns=len(labels), folded=folded
    )


Named = Iterator[tuple[str, FormattedTable]]
"""Tables under their file names."""


class Listing(NamedTuple):
    """The labels of a table's models and of their reference, and what else the study asks of it."""

    view: Subset
    models: Sequence[str]
    reference: str | None
    asked: NamedTable = NamedTable("", (), None, (), "")

    @property
    def usual(self) -> bool:
        return not (self.asked.levels or self.asked.metrics)

    def has(self, measure: Measure) -> bool:
        levels, metrics = self.asked.levels, self.asked.metrics
        return measure.level in (levels or [measure.level]) and measure.metric in (
            metrics or [measure.metric]
        )


def _marked(column: Column, values: pd.DataFrame, reference: str | None) -> set[str]:
    """The models that differ significantly from the reference, or else from the column's best."""
    view = column.place
    if (values := view.best_first(values)).empty:
        return set()
    tests = versus(column.rows("comparisons"), reference or values["model"].iloc[0])
    tests = tests[tests["model_a"].isin(values["model"])]
    # A reference's family is all of the study's comparisons with it, whichever this table lists.
    adjusted = tests["p_against_b"] if reference else tests["p_adjusted"]
    return set(tests["model_a"][adjusted < view.alpha])


def _after(listing: Listing, values: pd.DataFrame) -> dict[str, str]:
    """What follows each model's value: its spread over runs, and its difference from the reference."""
    rows, after = by(values, "model"), {}
    for model, row in rows.items():
        percent, base = words.in_percent(row), rows.get(listing.reference)
        parts = (
            [f"± {words.number(row.sd_runs, percent)}"]
            if listing.asked.sd and pd.notna(row.sd_runs)
            else []
        )
        if listing.asked.difference and base and model != listing.reference:
            parts.append(f"({words.number(row.value - base.value, percent, signed=True)})")
        after[model] = " ".join(parts)
    return after


def tested(
    listing: Listing, columns: Sequence[Column], found: Sequence[pd.DataFrame], absent: str
) -> tuple[list[list[Cell | str]], str]:
    """Return a row for each model with the significant differences marked, and a sentence that says what a mark is."""
    view, reference, shown = listing.view, listing.reference, pd.concat(found)
    present = [model for model in listing.models if model in set(shown["model"])]
    rows, mark = (
        grid(view, pd.DataFrame({"model": present}), found, absent=absent),
        words.BEHIND_BEST,
    )
    whom, family = "is significantly worse than the best", "all pairs of the study’s models"
    if reference:
        mark = words.DIFFERS
        whom = f"differs significantly from {reference}"
        family = "the comparisons with it"
        if len(present) < len(view.info.models):
            family += ", including any of the study’s models that are not shown"
    elif view.reference:
        family = holm_family(view)
    for i, (column, values) in enumerate(zip(columns, found, strict=True), 1):
        marked, after = _marked(column, values, reference), _after(listing, values)
        for model, row in zip(present, rows, strict=True):
            if isinstance(cell := row[i], Cell):
                row[i] = replace(cell, mark=mark if model in marked else "", after=after[model])
    if shown["ci_low"].isna().all():
        return rows, " Differences are untested."
    method = (
        f"paired jackknife test at the {100 * view.alpha:g}% level, Holm-corrected over {family}"
    )
    rough = rough_note(pd.concat(column.rows("comparisons") for column in columns))
    return rows, f" {mark} marks a value that {whom} ({method}).{rough}" if len(present) > 1 else ""


def _caveats(view: Subset, shown: pd.DataFrame) -> str:
    """What makes a value in the table flattering travels with it into the paper."""
    causes = {
        "home_advantage": "{model} was trained on {dataset}",
        "optimised_images": "{dataset} has images optimised for {model}",
        "missing_as_ties": "the missing scores of {model} on {dataset} count as ties",
    }
    cells = by(shown, "dataset", "model")
    found = [
        row
        for row in records(view.rows("findings"))
        if row.code in causes and (row.dataset, row.model) in cells
    ]
    said = dict.fromkeys(
        causes[row.code].format(model=row.model, dataset=view.info.label(row.dataset))
        for row in found
    )
    return f" Note that {words.listed(said)}." if said else ""


def league(
    listing: Listing, columns: list[Column], header: list[str], opening: str
) -> FormattedTable | None:
    view = listing.view
    found = [
        rows[rows["model"].isin(listing.models)]
        for rows in (column.rows("metrics") for column in columns)
    ]
    if not found or (shown := pd.concat(found)).empty:
        return None
    rows, tests = tested(listing, columns, found, words.NO_VALUE)
    notes = {
        " A dash means not run.": any(words.NO_VALUE in row for row in rows),
        " ± is the standard deviation over training runs.": listing.asked.sd
        and shown["sd_runs"].notna().any(),
        f" In parentheses is the difference from {listing.reference}.": listing.asked.difference,
    }
    caption = f"{opening} The best value is bold.{lower_note(view, shown)}{tests}"
    caption += "".join(note for note, applies in notes.items() if applies)
    caption += protocol_notes(view, shown) + _caveats(view, shown) + reported_note(columns)
    return FormattedTable(caption, ["Model", *header], rows + reported(columns))


def each_listing(view: Subset, tables: Callable[[Listing], Named]) -> Named:
    """Make tables of the view's models, and again for each table that the study names."""
    labels = [model.label for model in view.shown_models]
    yield from tables(Listing(view, labels, view.reference if view.reference in labels else None))
    whole = Subset(
        view.source, [replace(model, label=view.labels[model.name]) for model in view.info.models]
    )
    for named in view.info.tables:
        reference = named.reference or (view.settings.reference if named.difference else None)
        models = [
            view.labels[name]
            for name in dict.fromkeys([*(named.models or view.models), reference])
            if name
        ]
        chosen = whole.view(dataset=named.datasets or None, split=named.splits or None)
        for name, table in tables(Listing(chosen, models, view.labels.get(reference or ""), named)):
            yield (
                f"{slug(named.name)}-{name}",
                replace(table, caption=f"{named.caption} {table.caption}".strip()),
            )
