"""What did people prefer?"""

from collections.abc import Iterator
from typing import Unpack

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import crosstab
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks
from tastebook.render.plotting import group_names, prepare
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Selection, Source, Subset


def preferences(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the mean rating or win rate of each kind of image. If `by` names no attribute of images, all are used.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `preferences` table.

    Example:
        >>> tastebook.preferences(tastebook.load(), by=["generator", "gender"])["by"].dropna().unique().tolist()
        ['gender']
    """
    return source.table("preferences", by=by, bands=bands, min_group_size=min_group_size, **select)


def plot_preferences(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the mean rating or win rate of each kind of image: overall, or else by the groups of one user attribute.

    Parameters:
        table: Rows of the `preferences` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_preferences(tastebook.load().view().scored_splits()[0].table("preferences"))
        <Axes: ...>
    """
    if "by" in table and table["by"].isna().any():
        table = table[table["by"].isna()]
    table, _, ax = prepare(
        table, "preferences", "attribute group by statistic", "dataset split by", None, None, ax
    )
    wins, grouped = table["statistic"].iloc[0] == "win_rate", table["by"].notna().any()
    rows, series = (
        table.assign(row=group_names(table, "" if grouped else "n")),
        "by_group" if grouped else None,
    )
    marks.dots(
        ax,
        rows,
        rows="row",
        panels="attribute",
        value="value",
        series=series,
        coloured=series,
        scale=100 if wins else 1,
        lines={"": 0.5} if wins else {},
    )
    return marks.finish(ax, table, "Win rate, %" if wins else "Mean rating")


_WIN_RATE = " A win rate is in percent, over pairs against another group, and a tie is half a win."


def _statistic(table: pd.DataFrame) -> tuple[str, str]:
    """Its name, and what it means."""
    name = table["statistic"].iloc[0]
    return name.replace("_", " "), _WIN_RATE if name == "win_rate" else ""


@describes("preferences")
def _ranges(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    said = []
    for attribute, rows in where(table, by=None).groupby("attribute", sort=False):
        low, high = records(rows.sort_values("value", kind="stable").iloc[[0, -1]])
        said.append(
            f"By {attribute}, the {_statistic(table)[0]} runs from {words.stated(low)} for {low.group} to "
            f"{words.stated(high)} for {high.group}."
        )
    yield " ".join([*said, "These are the extremes as observed; the differences are not tested."])


@captions("preferences")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    name, meaning = _statistic(table)
    counts = (
        f" The number of {place.dataset.kind} follows each name."
        if table["by"].isna().any()
        else ""
    )
    yield f"{words.capital(name)} by kind of image on {place.title}, with {place.interval_name()}.{counts}{meaning}"


@tabulates("preferences")
def _by_users(place: Subset, table: pd.DataFrame) -> Blocks:
    name, meaning = _statistic(table)
    for attribute, rows in table.fillna({"by": "everyone", "by_group": ""}).groupby(
        "attribute", sort=False
    ):
        caption = (
            f"{words.capital(name)} by {attribute}, with {place.interval_name()}.{meaning} "
            f"Groups of fewer than {place.min_size(table)} users are not shown, nor any that would give one away."
        )
        yield crosstab(rows, {"by": "Users by", "by_group": "Group"}, "group", "value", caption)
