"""The diagnostic curves."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.render import marks
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours

__all__ = ["plot_diagnostics"]

_DIAGNOSTIC_AXES = {
    "accuracy_by_margin": ("Difference between the two ratings", "Pairwise accuracy, %", 100),
    "rating_by_prediction": ("Percentile of the prediction", "Mean rating", 1),
    "accuracy_by_score_gap": ("Percentile of the score gap", "Accuracy (decisive rule), %", 100),
}


def plot_diagnostics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot one diagnostic curve for each model.

    Parameters:
        table: Rows of the `diagnostics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> place = tastebook.load().places()[0]
        >>> tastebook.plot_diagnostics(place.table("diagnostics", diagnostic="accuracy_by_margin"))
        <Axes: ...>
    """
    table = table[table["diagnostic"].isin(list(_DIAGNOSTIC_AXES))] if "diagnostic" in table else table
    table, colours, ax = prepare(
        table, "diagnostics", "model diagnostic", "dataset split diagnostic", models, colours, ax
    )
    xlabel, ylabel, scale = _DIAGNOSTIC_AXES[table["diagnostic"].iloc[0]]
    marks.curves(ax, table, x="position", value="value", series="model", colours=colours, scale=scale)
    return marks.finish(ax, table, xlabel, ylabel)
