"""The gain from knowing the user."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_personalisation"]


def plot_personalisation(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's personalisation gain and its interval.

    Parameters:
        table: Rows of the `personalisation` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_personalisation(tastebook.load().places()[0].table("personalisation"))
        <Axes: ...>
    """
    table, colours, ax = prepare(table, "personalisation", "split model gain", "dataset", models, colours, ax)
    marks.dots(ax, table, rows="model", value="gain", series="split", coloured="model", colours=colours, lines={"": 0})
    return marks.finish(ax, table, value_axis(table, "personalisation gain in ")[0])
