"""Values with their intervals, and their spread over users."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_metrics", "plot_spread"]


def plot_metrics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval on one data set, with a marker for each split.

    Parameters:
        table: Rows of the `metrics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_metrics(tastebook.load().places()[0].table("metrics"))
        <Axes: ...>
    """
    table, colours, ax = prepare(table, "metrics", "split model value ci_low", "dataset", models, colours, ax)
    label, scale = value_axis(table)
    lines: dict[str, float] = {}
    for column in table.columns.intersection(["crowd", "ceiling", "chance"]):
        marked = table.dropna(subset=column).groupby("split", sort=False)[column].first()
        alone = marked.nunique() == 1 and len(marked) == table["split"].nunique()
        lines |= {column: marked.iloc[0]} if alone else {f"{column}, {split}": x for split, x in marked.items()}
    marks.dots(
        ax,
        table,
        rows="model",
        value="value",
        series="split",
        coloured="model",
        colours=colours,
        scale=scale,
        lines=lines,
    )
    return marks.finish(ax, table, label)


def plot_spread(table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None) -> Axes:
    """Plot the median user's value, on a line from the 5th to the 95th percentile of users.

    Parameters:
        table: Rows of the `spread` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_spread(tastebook.load().places()[0].table("spread"))
        <Axes: ...>
    """
    table, colours, ax = prepare(table, "spread", "split model p05 p50 p95", "dataset", models, colours, ax)
    ranges = table.assign(ci_low=table["p05"], ci_high=table["p95"])
    marks.dots(ax, ranges, rows="model", value="p50", series="split", coloured="model", colours=colours)
    return marks.finish(ax, table, f"{value_axis(table)[0]}: median, 5th to 95th percentile")
