"""What a larger study would detect."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.core.errors import InputError
from tastebook.render import marks, words
from tastebook.render.plotting import prepare
from tastebook.render.rows import records, where
from tastebook.topics.planning.tables import NOW

__all__ = ["plot_plan"]

_MORE = {"users": "more raters", "clusters": "more prompts or images", "per_user": "more from each rater"}


def plot_plan(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the difference between two models that could be detected as each side of a study grows.

    Parameters:
        table: Rows of the `plan` table, at its usual sizes, for two models.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_plan(tastebook.load().places()[0].table("plan", models=["crowd_taste", "ridge"]))
        <Axes: ...>
    """
    tests = table.dropna(subset="model_b") if "model_b" in table else table
    table, _, ax = prepare(tests, "plan", "change times detectable", "dataset split model_a model_b", None, None, ax)
    if (now := where(table, change=NOW)).empty:
        raise InputError("This plot takes the plan at its usual sizes. Leave out users, clusters and per_user.")
    lines = []
    for change, rows in table[table["change"] != NOW].groupby("change", sort=False):
        line = pd.concat([now, rows])
        label = _MORE[change]
        # A rater cannot judge more images than there are, so this line may add images too.
        if change == "per_user" and "clusters" in line and line["clusters"].nunique() > 1:
            label += ", with new prompts or images"
        lines.append(line.assign(more=label))
    percent = words.in_percent(records(table)[0])
    marks.curves(
        ax, pd.concat(lines), x="times", value="detectable", series="more", colours=None, scale=100 if percent else 1
    )
    ax.set_xticks([1, 2, 4], ["as it is", "2×", "4×"])
    ax.set_ylim(bottom=0)
    return marks.finish(ax, table, "Size of the study", f"Detectable difference{', points' if percent else ''}")
