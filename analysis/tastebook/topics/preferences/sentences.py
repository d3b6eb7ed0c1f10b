"""What people preferred, in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks
from tastebook.render.rows import records, where
from tastebook.render.tabular import crosstab
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View

_WIN_RATE = " A win rate is in percent, over pairs against another group, and a tie is half a win."


def _statistic(table: pd.DataFrame) -> tuple[str, str]:
    """Its name, and what it means."""
    name = table["statistic"].iloc[0]
    return name.replace("_", " "), _WIN_RATE if name == "win_rate" else ""


@describes("preferences")
def _ranges(place: View, table: pd.DataFrame) -> Iterator[str]:
    said = []
    for attribute, rows in where(table, by=None).groupby("attribute", sort=False):
        low, high = records(rows.sort_values("value", kind="stable").iloc[[0, -1]])
        said.append(
            f"By {attribute}, the {_statistic(table)[0]} runs from {words.stated(low)} for {low.group} to "
            f"{words.stated(high)} for {high.group}."
        )
    yield " ".join([*said, "These are the extremes as observed; the differences are not tested."])


@captions("preferences")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    name, meaning = _statistic(table)
    counts = f" The number of {place.dataset.kind} follows each name." if table["by"].isna().any() else ""
    yield f"{words.capital(name)} by kind of image on {place.title}, with {place.intervals()}.{counts}{meaning}"


@tabulates("preferences")
def _by_users(place: View, table: pd.DataFrame) -> Blocks:
    name, meaning = _statistic(table)
    for attribute, rows in table.fillna({"by": "everyone", "by_group": ""}).groupby("attribute", sort=False):
        caption = (
            f"{words.capital(name)} by {attribute}, with {place.intervals()}.{meaning} "
            f"Groups of fewer than {place.min_size(table)} users are not shown, nor any that would give one away."
        )
        yield crosstab(rows, {"by": "Users by", "by_group": "Group"}, "group", "value", caption)
