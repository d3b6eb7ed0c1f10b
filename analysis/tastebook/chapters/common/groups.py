"""The table and the figure that show each model in each group, for values and for gains alike."""

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import crosstab
from tastebook.render import marks, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.subset import Subset

# The columns that put a group's value in context, with their headers and their notes.
CONTEXT_HEADERS = {"crowd": "Crowd", "rating_sd": "SD of ratings"}
CONTEXT_NOTES = {
    "crowd": " “Crowd” is the score of the other raters’ mean, on the whole split.",
    "rating_sd": " “SD of ratings” is their spread: a narrow one makes images harder to rank.",
}


def is_within_prompts(table: pd.DataFrame) -> bool:
    """Say whether a table has rows, and all of them are at the prompt level."""
    return set(table["level"]) == {"prompt"}


def interval_name(split: Subset, values: pd.DataFrame) -> str:
    """Return the kind of the groups' intervals. Within prompts, the raters are held fixed."""
    if is_within_prompts(values):
        return split.interval_name(split.rows("metrics", level="prompt"))
    return split.interval_name()


def member_names(split: Subset, values: pd.DataFrame) -> str:
    """Return what the groups are made of, such as "users" or "users or images"."""
    if is_within_prompts(values):
        return "prompts"
    not_users = "images" if split.dataset.kind == "ratings" else "pairs"
    names = ["users" if unit == "user" else not_users for unit in values["unit"]]
    return " or ".join(dict.fromkeys(names))


def groups_by_models(
    table: pd.DataFrame, column: str, caption: str, size_header: str = "Size"
) -> FormattedTable:
    """Return a row for each group and a column for each model, after any crowd score or spread."""
    labels = {"attribute": "Attribute", "group": "Group", "size": size_header}
    for name, header in CONTEXT_HEADERS.items():
        if name in table and table[name].notna().any():
            # It is the same for every model, but missing for one that has no value in the group.
            shared = table.groupby(["attribute", "group"])[name].transform("first")
            table = table.assign(**{name: shared.map(words.number)})
            labels[name] = header
            caption += CONTEXT_NOTES[name]
    return crosstab(table, labels, "model", column, caption)


def plot_subgroups(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval in each group of one split, in a panel per attribute.

    Parameters:
        table: Rows of the `subgroups` table, or of `subgroup_gains` to draw each group's
            difference from the baseline.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_subgroups(test_split.table("subgroups", by="age"))
        <Axes: ...>
    """
    if "difference" in table:
        needs = "model baseline attribute group difference"
        single = "dataset split baseline"
        table, colours, ax = prepare(table, "subgroup_gains", needs, single, models, colours, ax)
        label, scale = value_axis(table, f"Difference from {table['baseline'].iloc[0]} in ")
        column = "difference"
        lines = {"": 0.0}
    else:
        needs = "model attribute group value"
        table, colours, ax = prepare(
            table, "subgroups", needs, "dataset split", models, colours, ax
        )
        label, scale = value_axis(table)
        column = "value"
        lines = {}
    rows = table.assign(row=group_names(table, "size")).dropna(subset=column)
    marks.dots(
        ax,
        rows,
        rows="row",
        panels="attribute",
        value=column,
        series="model",
        coloured="model",
        colours=colours,
        scale=scale,
        lines=lines,
    )
    return marks.finish(ax, table, label)
