"""Values by group."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_subgroups"]


def plot_subgroups(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval in each group of one split, with a panel for each attribute.

    Parameters:
        table: Rows of the `subgroups` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_subgroups(tastebook.load().places()[0].table("subgroups", by="age"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "subgroups", "model attribute group value", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table)
    rows = table.assign(row=group_names(table, "size")).dropna(subset="value")
    marks.dots(
        ax,
        rows,
        rows="row",
        panels="attribute",
        value="value",
        series="model",
        coloured="model",
        colours=colours,
        scale=scale,
    )
    return marks.finish(ax, table, label)
