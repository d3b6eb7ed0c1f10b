"""Checkpoints in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.verbs import captions
from tastebook.render.view import View


@captions("checkpoints")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(place.measured(table))} at each checkpoint on {place.title}, with {place.intervals()}; n = "
        f"{table['n'].max():,}. The ringed one stands for its model everywhere else."
    )
