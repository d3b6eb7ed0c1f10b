"""The personalisation gain in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


@describes("personalisation")
def _largest(place: View, table: pd.DataFrame) -> Iterator[str]:
    top = max(records(table), key=lambda row: row.gain)
    yield (
        f"{top.model} gains most from knowing the user: {words.stated(top, 'gain')} of its {place.measured(table)} of "
        f"{words.number(top.value)}."
        if top.gain > 0
        else "No model gains from knowing the user."
    )


@captions("personalisation")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"Personalisation gain on {place.title}: each model’s {place.measured(table)} minus that of its own "
        "predictions "
        f"without their personal part, with paired {place.intervals()}; n = {table['n'].max():,} users. Where images "
        "have few raters the gain is understated, and the intervals do not allow for that."
    )


@tabulates("personalisation")
def _gains(place: View, table: pd.DataFrame) -> Blocks:
    yield Grid(
        "An unpersonalised model gains exactly 0.",
        ["Model", words.capital(place.measured(table)), "Without the personal part", "Gain"],
        [
            [row.model, words.number(row.value), words.number(row.shared_value), words.cell(row, "gain")]
            for row in records(table)
        ],
    )
