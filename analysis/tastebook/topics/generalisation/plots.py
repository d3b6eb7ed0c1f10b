"""Models against data sets."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.core.columns import ACCURACY
from tastebook.render import marks, words
from tastebook.render.plotting import Models, metric_of, prepare, value_axis

__all__ = ["plot_generalisation"]


def plot_generalisation(table: pd.DataFrame, *, models: Models = None, ax: Axes | None = None) -> Axes:
    """Plot models against data sets as a heat map. § marks a data set that the model was trained on.

    Parameters:
        table: Rows of the `generalisation` table.
        models: The models to draw, in order. A mapping renames them.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_generalisation(tastebook.load().table("generalisation", level="pair"))
        <Axes: ...>
    """
    # Each data set has one tie rule, its own. To choose among the rules would drop data sets.
    needs = "dataset split model native"
    table, _, ax = prepare(table, "generalisation", needs, "", models, None, ax, keep=["ties"])
    label, scale = value_axis(table)
    place = table["dataset"] + (", " + table["split"]).where(table["split"] != "all", "")
    if "ties" in table and table["ties"].nunique() > 1:
        label = "Accuracy under each data set’s tie rule, %"
        place = place + " (" + table["ties"] + ")"
    mark = table["native"].map({True: words.TRAINED, False: ""})
    text = table["value"].map(lambda value: words.number(value, scale > 1))
    lower = metric_of(table)[1]
    chance = None if lower else 0.5 if table["metric"].iloc[0] == ACCURACY else 0
    marks.heat(
        ax, table.assign(place=place, text=text, mark=mark), rows="model", columns="place", chance=chance, lower=lower
    )
    return marks.finish(ax, table, label)
