"""What people preferred."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import group_names, prepare

__all__ = ["plot_preferences"]


def plot_preferences(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the mean rating or win rate of each kind of image: overall, or else by the groups of one user attribute.

    Parameters:
        table: Rows of the `preferences` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_preferences(tastebook.load().places()[0].table("preferences"))
        <Axes: ...>
    """
    if "by" in table and table["by"].isna().any():
        table = table[table["by"].isna()]
    table, _, ax = prepare(table, "preferences", "attribute group by statistic", "dataset split by", None, None, ax)
    wins, grouped = table["statistic"].iloc[0] == "win_rate", table["by"].notna().any()
    rows, series = table.assign(row=group_names(table, "" if grouped else "n")), "by_group" if grouped else None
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
