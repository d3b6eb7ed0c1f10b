"""A paper's tables of models: best value bold, significance marked, and both explained in the caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from tastebook.core.files import slug
from tastebook.render import words
from tastebook.render.blocks import Cell, Grid
from tastebook.render.rows import by, records
from tastebook.render.standing import rough_note, versus
from tastebook.render.tabular import Column, grid, lower_note, protocol_notes, reported, reported_note
from tastebook.render.view import View
from tastebook.stats.holm import holm

Named = Iterator[tuple[str, Grid]]
"""Tables under their file names."""
DAGGER = "†"


class Listing(NamedTuple):
    """The labels of a table's models, and of the one that they are tested against."""

    view: View
    models: Sequence[str]
    reference: str | None


def _marked(column: Column, models: Sequence[str], reference: str | None) -> set[str]:
    """The models that differ significantly from the reference, or else from the column's best."""
    view, values = column.place, column.rows("metrics")
    values = view.best_first(values[values["model"].isin(models)])
    if values.empty:
        return set()
    tests = versus(column.rows("comparisons"), reference or values["model"].iloc[0])
    tests = tests[tests["model_a"].isin(models)]
    # A reference other than the study's makes a family of its own: this table's comparisons with it.
    adjusted = holm(tests["p_value"]) if reference not in (None, view.reference) else tests["p_adjusted"]
    return set(tests["model_a"][adjusted < view.alpha])


def _caveats(view: View, shown: pd.DataFrame) -> str:
    """What makes a value in the table flattering travels with it into the paper."""
    causes = {
        "home_advantage": "{model} was trained on {dataset}",
        "optimised_images": "{dataset} has images optimised for {model}",
        "missing_as_ties": "the missing scores of {model} on {dataset} count as ties",
    }
    cells = by(shown, "dataset", "model")
    found = [row for row in records(view.rows("findings")) if row.code in causes and (row.dataset, row.model) in cells]
    said = dict.fromkeys(causes[row.code].format(model=row.model, dataset=row.dataset) for row in found)
    return f" Note that {words.listed(said)}." if said else ""


def league(listing: Listing, columns: list[Column], header: list[str], opening: str) -> Grid | None:
    view, models, reference = listing
    found = [rows[rows["model"].isin(models)] for rows in (column.rows("metrics") for column in columns)]
    shown = pd.concat(found)
    if shown.empty:
        return None
    present = [model for model in models if model in set(shown["model"])]
    marks = [_marked(column, models, reference) for column in columns]
    rows: list[list[Cell | str]] = [
        [
            model,
            *(
                replace(cell, mark=DAGGER) if isinstance(cell, Cell) and model in marked else cell
                for cell, marked in zip(cells, marks, strict=True)
            ),
        ]
        for model, *cells in grid(view, pd.DataFrame({"model": present}), found, absent=words.NO_VALUE)
    ]
    if shown["ci_low"].notna().any():
        whom = f"differs significantly from {reference}" if reference else "is significantly worse than the best"
        family = f"the comparisons with {reference}" if reference else "all pairs of the study’s models"
        method = f"paired jackknife test at the {100 * view.alpha:g}% level, Holm-corrected over {family}"
        tests = f" {DAGGER} marks a value that {whom} ({method})."
        tests += rough_note(pd.concat(column.rows("comparisons") for column in columns))
    else:
        tests = " Differences are untested."
    dash = " A dash means not run." if any(words.NO_VALUE in row for row in rows) else ""
    caption = f"{opening} The best value is bold.{lower_note(view, shown)}{tests}{dash}"
    caption += protocol_notes(view, shown) + _caveats(view, shown) + reported_note(columns)
    return Grid(caption, ["Model", *header], rows + reported(columns))


def each_listing(view: View, tables: Callable[[Listing], Named]) -> Named:
    """Make tables of the view's models, and again for each table that the study names."""
    labels = [model.label for model in view.shown]
    yield from tables(Listing(view, labels, view.reference if view.reference in labels else None))
    whole = View(view.source, [replace(model, label=view.labels[model.name]) for model in view.info.models])
    for named in view.info.tables:
        models = [view.labels[name] for name in dict.fromkeys([*named.models, *filter(None, [named.reference])])]
        listing = Listing(whole.view(dataset=named.datasets or None), models, view.labels.get(named.reference or ""))
        for name, table in tables(listing):
            yield f"{slug(named.name)}-{name}", replace(table, caption=f"{named.caption} {table.caption}".strip())
