"""Best of N, and the generators' standings."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours

__all__ = ["plot_generators", "plot_selection"]


def plot_selection(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's best-of-N curve, between a random pick and the best one.

    Parameters:
        table: Rows of the `selection` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_selection(tastebook.load().places()[0].table("selection"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "selection", "model candidates value random best", "dataset split", models, colours, ax
    )
    ends, lines = table.drop_duplicates("candidates"), {"best pick": "best", "random pick": "random"}
    guides = [ends.assign(model=name, value=ends[column]) for name, column in lines.items()]
    shades = {**(colours or {}), "best pick": marks.GREY, "random pick": "#999999"}
    curves = pd.concat([table, *guides]).drop(columns="ci_low")
    marks.curves(ax, curves, x="candidates", value="value", series="model", colours=shades, dashed=lines)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return marks.finish(ax, table, "Images to pick from, N", "Mean rating of the pick")


def plot_generators(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the generators' means or strengths: by people, or else by the one model whose rows are given.

    Parameters:
        table: Rows of the `generators` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_generators(tastebook.load().places()[0].table("generators"))
        <Axes: ...>
    """
    if "model" in table and table["model"].isna().any():
        table = table[table["model"].isna()].drop(columns="model")
    table, _, ax = prepare(table, "generators", "generator statistic value", "dataset split model", None, None, ax)
    rows = table.sort_values("value", ascending=False).assign(row=table["generator"] + table["n"].map(" ({:,})".format))
    marks.dots(ax, rows, rows="row", value="value")
    mean = "Mean score" if "model" in table else "Mean rating"
    return marks.finish(ax, table, mean if table["statistic"].iloc[0] == "mean" else "Bradley–Terry log-strength")
