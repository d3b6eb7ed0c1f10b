"""Where is each model right, and where wrong?"""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Subset

_DIAGNOSTIC_AXES = {
    "accuracy_by_margin": ("Difference between the two ratings", "Pairwise accuracy, %", 100),
    "rating_by_prediction": ("Percentile of the prediction", "Mean rating", 1),
    "accuracy_by_score_gap": ("Percentile of the score gap", "Accuracy (decisive rule), %", 100),
}


def plot_diagnostics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot one diagnostic curve for each model.

    Parameters:
        table: Rows of the `diagnostics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> place = tastebook.load().view().scored_splits()[0]
        >>> tastebook.plot_diagnostics(place.table("diagnostics", diagnostic="accuracy_by_margin"))
        <Axes: ...>
    """
    table = (
        table[table["diagnostic"].isin(list(_DIAGNOSTIC_AXES))] if "diagnostic" in table else table
    )
    table, colours, ax = prepare(
        table, "diagnostics", "model diagnostic", "dataset split diagnostic", models, colours, ax
    )
    xlabel, ylabel, scale = _DIAGNOSTIC_AXES[table["diagnostic"].iloc[0]]
    marks.curves(
        ax, table, x="position", value="value", series="model", colours=colours, scale=scale
    )
    return marks.finish(ax, table, xlabel, ylabel)


class _Curve(NamedTuple):
    """`ends` is a sentence about a model's first and last points."""

    caption: str
    ends: str
    unit: str = "pairs"


_CURVES = {
    "accuracy_by_margin": _Curve(
        "Pairwise accuracy (half rule, mean over users) against the gap between two ratings",
        "{model} orders {low} of the closest pairs of ratings correctly, and {high} of those furthest apart.",
    ),
    "rating_by_prediction": _Curve(
        "The mean rating in each tenth of a model’s predictions",
        "The lowest predictions of {model} are rated {low} on average, and its highest {high}.",
        "ratings",
    ),
    "accuracy_by_score_gap": _Curve(
        "Accuracy (decisive rule) in each fifth of a model’s score gaps",
        "{model} is right on {low} of the pairs that it finds closest, and on {high} of those that it is surest of.",
    ),
}


def _first_model(place: Subset, table: pd.DataFrame) -> Iterator[tuple[_Curve, pd.DataFrame]]:
    for name, curve in _CURVES.items():
        if len(rows := where(table, diagnostic=name)):
            yield curve, place.focus_rows(rows)


@describes("diagnostics")
def _ends(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    for curve, rows in _first_model(place, table):
        first, last = records(rows.iloc[[0, -1]])
        show = words.number if curve.unit == "ratings" else words.share
        yield curve.ends.format(model=first.model, low=show(first.value), high=show(last.value))


@captions("diagnostics")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    intervals = place.interval_name() if table["ci_low"].notna().any() else "no intervals"
    for curve, rows in _first_model(place, table):
        yield (
            f"{curve.caption} on {place.title}{place.models_note(table)}, with {intervals}; n = {rows['n'].sum():,} "
            f"{curve.unit}."
        )


@tabulates("diagnostics")
def _single_values(place: Subset, table: pd.DataFrame) -> Blocks:
    if fitted := records(where(table, diagnostic="plcc_after_logistic_fit")):
        plain = by(place.rows("metrics", level="population", metric="plcc"), "model")
        yield FormattedTable(
            "Population PLCC, plain and after the four-parameter logistic fit that is usual in image quality "
            "assessment. The curve is fitted on the rows that it is scored on, which flatters it. Any PLCC in this "
            "book is plain unless it says so.",
            ["Model", "PLCC", "PLCC after logistic fit"],
            [
                [row.model, words.number(plain[row.model].value), words.number(row.value)]
                for row in fitted
            ],
        )
    if first := records(where(table, diagnostic="first_position").dropna(subset="value")):
        yield FormattedTable(
            "How often each model picks the first image, in percent, with the pairs that people gave to each side "
            f"weighted equally, and {place.interval_name()}. A model with no favourite position is at 50.",
            ["Model", "Picks the first image"],
            [[row.model, words.cell(row, percent=True)] for row in first],
        )
