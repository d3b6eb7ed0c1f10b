"""A paper's tables of models: best value bold, significance marked, and both explained in the caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from tastebook.core.columns import Measure
from tastebook.core.files import slug
from tastebook.core.study import NamedTable
from tastebook.render import words
from tastebook.render.blocks import Cell, Grid
from tastebook.render.rows import by, records
from tastebook.render.standing import holm_family, rough_note, versus
from tastebook.render.tabular import Column, grid, lower_note, protocol_notes, reported, reported_note
from tastebook.render.view import View

Named = Iterator[tuple[str, Grid]]
"""Tables under their file names."""


class Listing(NamedTuple):
    """The labels of a table's models and of their reference, and what else the study asks of it."""

    view: View
    models: Sequence[str]
    reference: str | None
    asked: NamedTable = NamedTable("", (), None, (), "")

    @property
    def usual(self) -> bool:
        return not (self.asked.levels or self.asked.metrics)

    def has(self, measure: Measure) -> bool:
        levels, metrics = self.asked.levels, self.asked.metrics
        return measure.level in (levels or [measure.level]) and measure.metric in (metrics or [measure.metric])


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
        parts = [f"± {words.number(row.sd_runs, percent)}"] if listing.asked.sd and words.given(row.sd_runs) else []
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
    rows, mark = grid(view, pd.DataFrame({"model": present}), found, absent=absent), words.BEHIND_BEST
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
    method = f"paired jackknife test at the {100 * view.alpha:g}% level, Holm-corrected over {family}"
    rough = rough_note(pd.concat(column.rows("comparisons") for column in columns))
    return rows, f" {mark} marks a value that {whom} ({method}).{rough}" if len(present) > 1 else ""


def _caveats(view: View, shown: pd.DataFrame) -> str:
    """What makes a value in the table flattering travels with it into the paper."""
    causes = {
        "home_advantage": "{model} was trained on {dataset}",
        "optimised_images": "{dataset} has images optimised for {model}",
        "missing_as_ties": "the missing scores of {model} on {dataset} count as ties",
    }
    cells = by(shown, "dataset", "model")
    found = [row for row in records(view.rows("findings")) if row.code in causes and (row.dataset, row.model) in cells]
    said = dict.fromkeys(
        causes[row.code].format(model=row.model, dataset=view.info.label(row.dataset)) for row in found
    )
    return f" Note that {words.listed(said)}." if said else ""


def league(listing: Listing, columns: list[Column], header: list[str], opening: str) -> Grid | None:
    view = listing.view
    found = [rows[rows["model"].isin(listing.models)] for rows in (column.rows("metrics") for column in columns)]
    if not found or (shown := pd.concat(found)).empty:
        return None
    rows, tests = tested(listing, columns, found, words.NO_VALUE)
    notes = {
        " A dash means not run.": any(words.NO_VALUE in row for row in rows),
        " ± is the standard deviation over training runs.": listing.asked.sd and shown["sd_runs"].notna().any(),
        f" In parentheses is the difference from {listing.reference}.": listing.asked.difference,
    }
    caption = f"{opening} The best value is bold.{lower_note(view, shown)}{tests}"
    caption += "".join(note for note, applies in notes.items() if applies)
    caption += protocol_notes(view, shown) + _caveats(view, shown) + reported_note(columns)
    return Grid(caption, ["Model", *header], rows + reported(columns))


def each_listing(view: View, tables: Callable[[Listing], Named]) -> Named:
    """Make tables of the view's models, and again for each table that the study names."""
    labels = [model.label for model in view.shown]
    yield from tables(Listing(view, labels, view.reference if view.reference in labels else None))
    whole = View(view.source, [replace(model, label=view.labels[model.name]) for model in view.info.models])
    for named in view.info.tables:
        reference = named.reference or (view.settings.reference if named.difference else None)
        models = [view.labels[name] for name in dict.fromkeys([*(named.models or view.models), reference]) if name]
        chosen = whole.view(dataset=named.datasets or None, split=named.splits or None)
        for name, table in tables(Listing(chosen, models, view.labels.get(reference or ""), named)):
            yield f"{slug(named.name)}-{name}", replace(table, caption=f"{named.caption} {table.caption}".strip())
