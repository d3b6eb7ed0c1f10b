"""The personalisation gain in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


@describes("personalisation")
def _gains_found(place: View, table: pd.DataFrame) -> Iterator[str]:
    tested = table.dropna(subset="p_adjusted")
    clear = tested[tested["p_adjusted"] < place.alpha]
    said = [
        f"Knowing the user {'adds to' if row.gain > 0 else 'lowers'} the {place.measured(table)} of {row.model}: "
        f"{words.stated(row, 'gain')}, to {words.number(row.value)} ({words.adjusted(row.p_adjusted)})."
        for row in records(clear.sort_values("gain", ascending=False))
    ]
    if not said and (table["gain"] != 0).any():
        top = max(records(table[table["gain"] != 0]), key=lambda row: row.gain)
        verdict = "No gain from knowing the user is significant" if len(tested) else "The gains are untested"
        said = [f"{verdict}. The largest is {words.stated(top, 'gain')}, for {top.model}."]
    yield " ".join(said) or "Each model here ranks the images alike for every user."


@captions("personalisation")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"Personalisation gain on {place.title}: each model’s {place.measured(table)} minus that of its own "
        "predictions "
        f"without their personal part, with paired {place.intervals()}; n = {count(int(table['n'].max()), 'user')}."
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
