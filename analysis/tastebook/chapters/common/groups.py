"""The phrases, the table and the figure that the results about groups share."""

from collections.abc import Collection

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import crosstab
from tastebook.render import canvas, marks, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import PRESETS, Colours, Preset
from tastebook.subset import Subset

# The columns that put a group's value in context, with their headers and their notes.
CONTEXT_HEADERS = {"crowd": "Other raters", "rating_sd": "SD of ratings"}
_CONTEXT_NOTES = {
    "crowd": (
        "“Other raters” is the score of a simple baseline, which predicts every rating in the "
        "split by the mean of all other users’ ratings of that image"
    ),
    "rating_sd": (
        "“SD of ratings” shows how much people’s ratings vary among the images that the model has "
        "to put in order"
    ),
}

# In inches. The columns of CVPR, ICML and NeurIPS are between 8.875 and 9 inches tall.
_THIRD_OF_A_COLUMN = 2.95
_MODELS_IN_A_COMPACT_FIGURE = 2


def group_noun(split: Subset, values: pd.DataFrame) -> str:
    """Return, say, "group of images". For users it is "group", as the split's name says "users"."""
    members = member_names(split, values)
    return "group" if members == "users" else f"group of {members}"


def two_groups(attribute: str, first: str, second: str) -> str:
    """Set one group against another, in words that suit any attribute and any group's name."""
    return f"for the {attribute} group “{first}” than for the group “{second}”"


def context_note(columns: Collection[str]) -> str:
    """Return one sentence that explains some of the context columns, or "" if there are none."""
    if not columns:
        return ""
    return f" {'; '.join(_CONTEXT_NOTES[name] for name in columns)}."


def is_within_prompts(table: pd.DataFrame) -> bool:
    """Say whether a table has rows, and all of them are at the prompt level."""
    return set(table["level"]) == {"prompt"}


def interval_name(split: Subset, values: pd.DataFrame) -> str:
    """Return the kind of the groups' intervals. Within prompts, the raters are held fixed."""
    if is_within_prompts(values):
        return split.interval_name(split.rows("metrics", level="prompt"))
    return split.interval_name()


def lower_clause(split: Subset, values: pd.DataFrame) -> str:
    """Return " (lower is better)" for a caption about an error, and otherwise ""."""
    is_error = split.source.metric(values["metric"].iloc[0]).lower_is_better
    return " (lower is better)" if is_error else ""


def member_names(split: Subset, values: pd.DataFrame) -> str:
    """Return what the groups are made of, such as "users" or "users or images"."""
    if is_within_prompts(values):
        return "prompts"
    not_users = "images" if split.dataset.kind == "ratings" else "pairs"
    names = ["users" if unit == "user" else not_users for unit in values["unit"]]
    return " or ".join(dict.fromkeys(names))


def count_header(split: Subset, values: pd.DataFrame) -> str:
    """Return the header of the column that counts a group's members, such as "Users"."""
    return words.capital(member_names(split, values))


def groups_by_models(
    table: pd.DataFrame, column: str, caption: str, size_header: str
) -> FormattedTable:
    """Return a row for each group and a column for each model, after any crowd score or spread."""
    labels = {"attribute": "Attribute", "group": "Group", "size": size_header}
    for name, header in CONTEXT_HEADERS.items():
        if name in table and table[name].notna().any():
            # It is the same for every model, but missing for one that has no value in the group.
            shared = table.groupby(["attribute", "group"])[name].transform("first")
            table = table.assign(**{name: shared.map(words.number)})
            labels[name] = header
    caption += context_note([name for name in labels if name in CONTEXT_HEADERS])
    return crosstab(table, labels, "model", column, caption)


def draw_groups(
    split: Subset,
    rows: pd.DataFrame,
    *,
    compact: bool | None,
    named_models: Collection[str],
    named_attributes: Collection[str],
) -> tuple[Axes, pd.DataFrame]:
    """Draw some groups, and return the axes and the rows that they show.

    A compact figure leaves out models, and then attributes, until it fits a third of a paper's
    column. It keeps those that the text names, even if it is then taller.
    """
    from matplotlib import pyplot

    # An attribute with a value in only one group compares nothing.
    has_rival = rows.groupby("attribute")["group"].transform("nunique") > 1
    if has_rival.any():
        rows = rows[has_rival]

    # `canvas.use` has put the preset in matplotlib's settings. Only a paper's has small type.
    preset = Preset(rcParams["figure.figsize"][0], rcParams["font.size"])
    if compact is None:
        compact = preset.font_size < PRESETS["book"].font_size
    if not compact:
        return plot_subgroups(rows), rows

    *larger, smallest = _ever_fewer_rows(split, rows, named_models, named_attributes)
    for candidate in larger:
        ax = plot_subgroups(candidate)
        figure = ax.get_figure(root=True)
        assert figure is not None
        canvas.size(figure, preset)
        if figure.get_figheight() <= _THIRD_OF_A_COLUMN:
            return ax, candidate
        pyplot.close(figure)
    return plot_subgroups(smallest), smallest


def _ever_fewer_rows(
    split: Subset,
    rows: pd.DataFrame,
    named_models: Collection[str],
    named_attributes: Collection[str],
) -> list[pd.DataFrame]:
    """Return all the rows, then those of fewer models, then those of ever fewer attributes."""
    candidates = [rows]
    rows = split.for_figure(rows, max_models=_MODELS_IN_A_COMPACT_FIGURE, keep=named_models)
    candidates.append(rows)
    for attribute in reversed(rows["attribute"].unique()):
        if attribute not in named_attributes and rows["attribute"].nunique() > 1:
            rows = rows[rows["attribute"] != attribute]
            candidates.append(rows)
    return candidates


def drawn_note(drawn: pd.DataFrame, values: pd.DataFrame) -> str:
    """Say how many of the models and attributes in `values` a figure shows, unless it shows all."""
    shares = []
    for column in ("model", "attribute"):
        n_drawn = drawn[column].nunique()
        total = values[column].nunique()
        if n_drawn < total:
            shares.append(f"{n_drawn} of the {total} {column}s")
    return f" (shown for {words.listed(shares)})" if shares else ""


def dots_note(split: Subset, drawn: pd.DataFrame) -> str:
    """Return a caption's sentence on the intervals, and on the count beside each group's name."""
    return (
        f"The dots are drawn with {interval_name(split, drawn)}, and the number after a group’s "
        f"name counts its {member_names(split, drawn)}."
    )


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
        table = table.drop(columns="value", errors="ignore")  # a copy of "difference", if any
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
