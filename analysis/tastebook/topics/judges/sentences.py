"""Judges' habits and calibration as tables."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records
from tastebook.render.tabular import crosstab
from tastebook.render.verbs import captions, tabulates
from tastebook.render.view import View

_NAMES = {"brier": "Brier score", "log_loss": "Log loss", "ece": "Calibration error"}


@tabulates("judges")
def _habits(place: View, table: pd.DataFrame) -> Blocks:
    yield Grid(
        f"Shares of each judge’s answers on {place.title}. An unreadable verdict is wrong. “First” is among the "
        f"verdicts "
        "that take a side, and “consistent” among the pairs that were asked in both orders.",
        ["Judge", "Unreadable", "Tied", "First", "Consistent", "Missing, as ties"],
        [
            [
                row.model,
                *map(
                    words.share,
                    (row.unreadable_share, row.tie_share, row.first_share, row.consistency, row.filled_share),
                ),
            ]
            for row in records(table)
        ],
    )


@tabulates("calibration")
def _losses(place: View, table: pd.DataFrame) -> Blocks:
    caption = (
        f"On the {table['n'].max():,} decisive pairs of {place.title}, with {place.intervals()}. Lower is better. "
        "Noise alone adds to the calibration error, so its interval reaches further down than up."
    )
    yield crosstab(
        table.assign(statistic=table["statistic"].map(_NAMES)), {"model": "Model"}, "statistic", "value", caption
    )


@captions("reliability")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"How often the favoured image won against the model’s confidence in it, on {place.title}, with "
        f"{place.intervals()}; n = {table.groupby('model')['n'].sum().max():,} decisive pairs. Below the diagonal, a "
        f"model is too sure."
    )
