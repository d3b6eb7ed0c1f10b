"""What every `plot_*` function does before it draws: choose the rows, colours and labels.

Where the rows hold several levels, metrics or tie rules, the headline one is drawn. Where they hold
several of something that the plot cannot show, such as data sets, the user is asked to select one.
These functions are given a DataFrame and no study, so display names and colours come in its attrs.
"""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes

from tastebook.core.columns import HEADLINE_COLUMNS, MODEL_COLUMNS, SROCC
from tastebook.core.errors import InputError, quoted, suggest
from tastebook.render import canvas, words
from tastebook.render.presets import Colours, palette
from tastebook.render.rows import records
from tastebook.stats.metrics import BUILT_IN

Models = Sequence[str] | Mapping[str, str] | None
_HEADLINES = {"level": ("pair", "user", "population"), "metric": (SROCC,), "ties": ("decisive",)}


def _value_to_draw(table: pd.DataFrame, column: str) -> str:
    """Choose one of a column's several values: the data set's headline, or else the default."""
    present = list(table[column].dropna().unique())
    candidates = list(_HEADLINES.get(column, ()))
    headline_columns = None
    if column in HEADLINE_COLUMNS:
        # Merging two tables leaves the column twice, as in headline_ties_x and headline_ties_y.
        headline_columns = table.filter(regex=f"^{HEADLINE_COLUMNS[column]}")
        headlines = headline_columns.stack().dropna().unique()
        if len(headlines) == 1:
            candidates.insert(0, headlines[0])
    candidates = [value for value in candidates if value in present]
    if not candidates:
        raise InputError(
            f'The table has several values of "{column}": {quoted(present)}. '
            "Select the rows of one."
        )
    if headline_columns is not None and headline_columns.columns.empty:
        warnings.warn(
            f'The table has several values of "{column}", and no column '
            f'"{HEADLINE_COLUMNS[column]}" to choose by, so "{candidates[0]}" is drawn. '
            "Select the rows of the one you want.",
            stacklevel=4,  # the caller of the plot function
        )
    return candidates[0]


def _model_names(table: pd.DataFrame) -> list[str]:
    """Return every model that a table names in any column, in order of appearance."""
    names: list[str] = []
    for column in table.columns.intersection(MODEL_COLUMNS):
        names.extend(table[column])
    return list(dict.fromkeys(names))


def _model_colours(table: pd.DataFrame, colours: Colours) -> dict[str, str]:
    """Return each model's colour: the caller's choice, or else the study's, or else a default."""
    # The study's models come first, so that filtering the rows changes no model's colour.
    names = dict.fromkeys([*table.attrs.get("models", ()), *_model_names(table)])
    chosen = dict(table.attrs.get("colours", {}))
    if colours is not None:
        chosen.update(colours)
    return palette(list(names), chosen)


def _select_models(table: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    """Keep the rows of the models in `labels`, in that order and under those labels."""
    present = _model_names(table)
    for model in labels:
        if model not in present:
            raise InputError(f'The table has no model "{model}". {suggest(model, present)}')
    columns = table.columns.intersection(MODEL_COLUMNS)
    order = list(labels)
    table = table[table[columns].isin(order).all(axis=1)]
    table = table.sort_values(columns[0], key=lambda names: names.map(order.index), kind="stable")
    return table.assign(**{column: table[column].map(labels) for column in columns})


def prepare(
    table: pd.DataFrame,
    name: str,
    needs: str,
    single: str,
    models: Models,
    colours: Colours,
    ax: Axes | None,
    *,
    keep: Sequence[str] = (),
) -> tuple[pd.DataFrame, Colours, Axes]:
    """Narrow a table to what one plot can show, and settle its colours and axes.

    Parameters:
        table: The rows that the user passed to the plot function.
        name: The result table that they should come from, for error messages.
        needs: The columns that the plot needs, separated by spaces.
        single: The columns of which the plot can show only one value, separated by spaces.
        models: The models to draw, in order, or a mapping from each to its label. None draws all.
        colours: The colours that the user chose, by model.
        ax: The axes to draw on, or None for new ones.
        keep: Which of level, metric and ties this plot can show several values of.

    Returns:
        The rows to draw, each model's colour, and the axes.
    """
    absent = [column for column in needs.split() if column not in table]
    if absent:
        raise InputError(
            f'This plot takes the "{name}" table, but the one given lacks {quoted(absent)}.'
        )
    colours = _model_colours(table, colours)
    if models is not None:
        labels = dict(models) if isinstance(models, Mapping) else {model: model for model in models}
        table = _select_models(table, labels)
        colours = {label: colours[model] for model, label in labels.items()}
    for column in table.columns.intersection([*single.split(), *_HEADLINES]):
        if column not in keep and table[column].nunique() > 1:
            table = table[table[column] == _value_to_draw(table, column)]
    if table.empty:
        raise InputError(f'There is nothing to plot: the rows given of "{name}" are none.')
    if ax is None:
        ax = canvas.new_axes()
    canvas.DRAWN[ax] = table
    return labelled(table), colours, ax


def metric_of(table: pd.DataFrame) -> tuple[str, bool]:
    """Return the label of the first row's metric, and whether lower is better."""
    name = table["metric"].iloc[0]
    if name in BUILT_IN:
        return BUILT_IN[name].label, BUILT_IN[name].lower_is_better
    custom_metrics = table.attrs.get("metrics", {})
    label, lower_is_better = custom_metrics.get(name, (name, False))
    if "lower_is_better" in table:
        lower_is_better = bool(table["lower_is_better"].iloc[0])
    return label, lower_is_better


def value_axis(table: pd.DataFrame, prefix: str = "") -> tuple[str, float]:
    """Return the label of the value axis, and the factor that puts values in its unit.

    A `prefix` starts the label, and means that the values are differences.
    """
    first_row = records(table.head(1))[0]
    metric, lower_is_better = metric_of(table)
    label = words.capital(prefix + words.called(words.measure_of(first_row), metric))
    if words.in_percent(first_row):
        unit = "points" if prefix else "%"
        return f"{label}, {unit}", 100
    if lower_is_better:
        label += " (lower is better)"
    return label, 1


def group_names(table: pd.DataFrame, size: str) -> pd.Series:
    """Return each row's group, with its count in brackets if the table has the column `size`."""
    if size not in table:
        return table["group"]
    return table["group"] + table[size].map(" ({:,})".format)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Give data sets and splits their display names."""
    labels = table.attrs.get("labels", {})
    renamed = {}
    for column in table.columns.intersection(["dataset", "split"]):
        renamed[column] = table[column].map(lambda name: labels.get(name, name))
    return table.assign(**renamed)
