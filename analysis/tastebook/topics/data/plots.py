"""The distribution of ratings."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import prepare

__all__ = ["plot_judgements"]


def plot_judgements(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the distribution of ratings in each split.

    Parameters:
        table: Rows of the `judgements` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_judgements(tastebook.load().places()[0].table("judgements"))
        <Axes: ...>
    """
    table, _, ax = prepare(table, "judgements", "split position share", "dataset", None, None, ax)
    marks.curves(ax, table, x="position", value="share", series="split", colours=None, scale=100)
    ax.set_ylim(bottom=0)
    if table["split"].nunique() == 1 and (legend := ax.get_legend()):
        legend.remove()
    if table["position"].nunique() <= 12:
        points = table.drop_duplicates("position")
        ax.set_xticks(points["position"], points["judgement"])
    return marks.finish(ax, table, "Rating", "Share of the split’s ratings, %")
