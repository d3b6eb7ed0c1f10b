"""The diagnostic curves in words."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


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


def _first_model(place: View, table: pd.DataFrame) -> Iterator[tuple[_Curve, pd.DataFrame]]:
    for name, curve in _CURVES.items():
        if len(rows := where(table, diagnostic=name)):
            yield curve, place.subject(rows)


@describes("diagnostics")
def _ends(place: View, table: pd.DataFrame) -> Iterator[str]:
    for curve, rows in _first_model(place, table):
        first, last = records(rows.iloc[[0, -1]])
        show = words.number if curve.unit == "ratings" else words.share
        yield curve.ends.format(model=first.model, low=show(first.value), high=show(last.value))


@captions("diagnostics")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    intervals = place.intervals() if table["ci_low"].notna().any() else "no intervals"
    for curve, rows in _first_model(place, table):
        yield (
            f"{curve.caption} on {place.title}{place.which(table)}, with {intervals}; n = {rows['n'].sum():,} "
            f"{curve.unit}."
        )


@tabulates("diagnostics")
def _single_values(place: View, table: pd.DataFrame) -> Blocks:
    if fitted := records(where(table, diagnostic="plcc_after_logistic_fit")):
        plain = by(place.rows("metrics", level="population", metric="plcc"), "model")
        yield Grid(
            "Population PLCC, plain and after the four-parameter logistic fit that is usual in image quality "
            "assessment. The curve is fitted on the rows that it is scored on, which flatters it. Any PLCC in this "
            "book is plain unless it says so.",
            ["Model", "PLCC", "PLCC after logistic fit"],
            [[row.model, words.number(plain[row.model].value), words.number(row.value)] for row in fitted],
        )
    if first := records(where(table, diagnostic="first_position").dropna(subset="value")):
        yield Grid(
            "How often each model picks the first image, in percent, with the pairs that people gave to each side "
            f"weighted equally, and {place.intervals()}. A model with no favourite position is at 50.",
            ["Model", "Picks the first image"],
            [[row.model, words.cell(row, percent=True)] for row in first],
        )
