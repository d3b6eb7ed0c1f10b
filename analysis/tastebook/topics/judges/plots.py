"""The reliability of probabilities."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours

__all__ = ["plot_reliability"]


def plot_reliability(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot how often the favoured image won against each model's confidence in it.

    Parameters:
        table: Rows of the `reliability` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_reliability(tastebook.load().places("pairs")[0].table("reliability"))
        <Axes: ...>
    """
    table, colours, ax = prepare(table, "reliability", "model confidence value", "dataset split", models, colours, ax)
    ax.plot([50, 100], [50, 100], color="#777777", linewidth=0.9, linestyle="--")
    marks.curves(
        ax,
        table.assign(at=100 * table["confidence"]),
        x="at",
        value="value",
        series="model",
        colours=colours,
        scale=100,
    )
    return marks.finish(ax, table, "Confidence in the favoured image, %", "It won, %")
