"""The k-shot curves."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.core.errors import InputError
from tastebook.render import marks
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_kshot"]


def plot_kshot(
    table: pd.DataFrame, *, gains: bool = False, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot a curve for each model, or from the `kshot_subgroups` table, for each group of one model and attribute.

    Parameters:
        table: Rows of the `kshot` table.
        gains: Whether to draw each few-shot model's paired gain over its smallest k, in place of its value.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_kshot(tastebook.load().table("kshot", split="test_unseen"))
        <Axes: ...>
    """
    grouped = "group" in table
    single = "dataset split model attribute" if grouped else "dataset split"
    table, colours, ax = prepare(
        table, "kshot", "model k value" if grouped else "model k value few_shot", single, models, colours, ax
    )
    label = value_axis(table, "gain in " if gains else "")[0]
    if gains and grouped:
        raise InputError('Gains are in the "kshot" table, and not by group. Leave out gains=True.')
    if gains:
        few = table[table["few_shot"]]
        start = few["k"] == few.groupby("model")["k"].transform("min")
        ends = {"value": few["gain"], "ci_low": few["gain_low"], "ci_high": few["gain_high"]}
        few = few.assign(**{column: cells.mask(start, 0) for column, cells in ends.items()})
        ax.axhline(0, color="#777777", linewidth=0.9, linestyle="--")
        marks.curves(ax, few, x="k", value="value", series="model", colours=colours)
    elif grouped:
        marks.curves(ax, table.assign(row=group_names(table, "n")), x="k", value="value", series="row", colours=None)
    else:
        flat = set(table["model"][~table["few_shot"]])
        marks.curves(ax, table, x="k", value="value", series="model", colours=colours, dashed=flat)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    return marks.finish(ax, table, "Ratings known of the user, k", label)
