"""Checkpoints as curves."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours

__all__ = ["plot_checkpoints"]


def plot_checkpoints(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value against its step on one split, and ring the step that was chosen.

    Parameters:
        table: Rows of the `checkpoints` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcabc"), "step": [1, 1, 1, 2, 2, 2], "score": [2, 1, 3, 1, 2, 3]})
        >>> tastebook.plot_checkpoints(tastebook.evaluate(gold, {"mine": mine}).checkpoints)
        <Axes: ...>
    """
    table, colours, ax = prepare(table, "checkpoints", "model step chosen", "dataset split", models, colours, ax)
    (label, scale), chosen = value_axis(table), table[table["chosen"]]
    marks.curves(ax, table, x="step", value="value", series="model", colours=colours, scale=scale)
    ax.scatter(chosen["step"], scale * chosen["value"], s=90, facecolors="none", edgecolors="black", zorder=4)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return marks.finish(ax, table, "Training step", label)
