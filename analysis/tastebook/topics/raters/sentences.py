"""Flagged raters in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.errors import count
from tastebook.core.study import MIN_UNITS
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, Grid
from tastebook.render.rows import records, where
from tastebook.render.verbs import describes, tabulates
from tastebook.render.view import View
from tastebook.stats.carelessness import ENOUGH_REPEATS
from tastebook.stats.disclosure import FEWEST
from tastebook.topics.raters.tables import FLAGS


def _unchecked(table: pd.DataFrame) -> str:
    """Return a sentence on the raters whose consistency could not be checked, if there are any."""
    rows = records(where(table, flag="inconsistent"))
    if not rows or "checked" not in table:  # older stored results lack the column
        return ""
    row = rows[0]
    if row.checked == 0:
        return (
            f" The check for inconsistent raters could not run: it needs {MIN_UNITS} raters who "
            f"each gave varied ratings to {ENOUGH_REPEATS} images twice."
        )
    if row.checked < row.users:
        return (
            f" Only {count(row.checked, 'rater')} could be checked for inconsistency, which needs "
            f"varied ratings of {ENOUGH_REPEATS} images that were each rated twice."
        )
    return ""


@describes("rater_flags", per="dataset")
def _counts(view: View, table: pd.DataFrame) -> Iterator[str]:
    flagged = [f"{row.n:,} {FLAGS[row.flag]}" for row in records(table) if row.n]
    users = count(table["users"].max(), "rater")
    outcome = words.listed(flagged) if flagged else "none is flagged"
    yield f"Of the {users} in {view.title}, {outcome}.{_unchecked(table)}"


@tabulates("flagged")
def _without(place: View, table: pd.DataFrame) -> Blocks:
    first = records(table)[0]
    opening = (
        f"{words.capital(place.measured(table))} on {place.title}, with and without "
        f"{count(first.flagged, 'flagged rater')}"
    )
    if first.flagged >= FEWEST or place.info.per_user_detail:
        caption, cells = f"{opening}; {place.intervals()}.", [words.cell(row) for row in records(table)]
    else:
        caption = f"{opening}. The second is rounded or withheld, since it would give them away."
        cells = [
            Cell(
                format(row.value, ".0%" if words.in_percent(row) else ".2f")
                if words.given(row.value)
                else words.NO_VALUE
            )
            for row in records(table)
        ]
    rows = [
        [row.model, words.number(row.value_with_them, words.in_percent(row)), cell]
        for row, cell in zip(records(table), cells, strict=True)
    ]
    yield Grid(caption, ["Model", "All raters", "Without them"], rows)
