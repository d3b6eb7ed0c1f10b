"""Differences between models."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_comparisons"]


def plot_comparisons(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each difference, a − b, with its interval.

    Parameters:
        table: Rows of the `comparisons` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_comparisons(tastebook.load().places()[0].table("comparisons"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "comparisons", "model_a model_b difference", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table, "difference in ")
    if table["model_b"].nunique() == 1:
        table, label = table.assign(row=table["model_a"]), f"{label}: each model minus {table['model_b'].iloc[0]}"
    else:
        table = table.assign(row=table["model_a"] + " − " + table["model_b"])
    marks.dots(
        ax, table, rows="row", value="difference", coloured="model_a", colours=colours, scale=scale, lines={"": 0}
    )
    return marks.finish(ax, table, label)
