"""What every table's plot does first.

Where the rows hold several levels, metrics or tie rules, the headline one is drawn. Where they hold several of
something that the plot cannot show, such as data sets, it asks for a selection.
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
    """Return which of a column's several values to draw: the data set's headline, or the default."""
    present = list(table[column].dropna().unique())
    candidates = list(_HEADLINES.get(column, ()))
    stated = None
    if column in HEADLINE_COLUMNS:
        # Merging two result tables leaves the column twice, as in headline_ties_x and headline_ties_y.
        stated = table.filter(regex=f"^{HEADLINE_COLUMNS[column]}")
        headlines = stated.stack().dropna().unique()
        if len(headlines) == 1:
            candidates.insert(0, headlines[0])
    candidates = [value for value in candidates if value in present]
    if not candidates:
        raise InputError(
            f'The table has several values of "{column}": {quoted(present)}. Select the rows of one.'
        )
    if stated is not None and stated.columns.empty:
        warnings.warn(
            f'The table has several values of "{column}", and no column "{HEADLINE_COLUMNS[column]}" '
            f'to choose by, so "{candidates[0]}" is drawn. Select the rows of the one you want.',
            stacklevel=4,  # the caller of the plot function
        )
    return candidates[0]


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

    `keep` names the columns of a measure in which this plot can show several values.
    """
    if absent := [column for column in needs.split() if column not in table]:
        raise InputError(
            f'This plot takes the "{name}" table, but the one given lacks {quoted(absent)}.'
        )
    keys = table.columns.intersection(MODEL_COLUMNS)
    known = list(dict.fromkeys(model for key in keys for model in table[key]))
    colours = palette(
        list(dict.fromkeys([*table.attrs.get("models", ()), *known])),
        {**table.attrs.get("colours", {}), **(colours or {})},
    )
    if models is not None:
        labels = dict(models) if isinstance(models, Mapping) else {model: model for model in models}
        if unknown := [model for model in labels if model not in known]:
            raise InputError(f'The table has no model "{unknown[0]}". {suggest(unknown[0], known)}')
        colours = {label: colours[model] for model, label in labels.items()}
        table = table[table[keys].isin(list(labels)).all(axis=1)]
        table = table.sort_values(
            keys[0], key=lambda names: names.map(list(labels).index), kind="stable"
        )
        table = table.assign(**{key: table[key].map(labels) for key in keys})
    for column in table.columns.intersection([*single.split(), *_HEADLINES]):
        if column not in keep and table[column].nunique() > 1:
            table = table[table[column] == _value_to_draw(table, column)]
    if table.empty:
        raise InputError(f'There is nothing to plot: the rows given of "{name}" are none.')
    ax = canvas.new_axes() if ax is None else ax
    canvas.DRAWN[ax] = table
    return labelled(table), colours, ax


def metric_of(table: pd.DataFrame) -> tuple[str, bool]:
    """The first row's metric: its label, and whether lower is better. A table's attrs tell of the user's own."""
    name = table["metric"].iloc[0]
    if known := BUILT_IN.get(name):
        return known.label, known.lower_is_better
    label, lower = table.attrs.get("metrics", {}).get(name, (name, False))
    if "lower_is_better" in table:
        lower = bool(table["lower_is_better"].iloc[0])
    return label, lower


def value_axis(table: pd.DataFrame, prefix: str = "") -> tuple[str, float]:
    """The label of the value axis, and the factor that puts values in its unit."""
    first, (metric, lower) = records(table.head(1))[0], metric_of(table)
    label = words.capital(prefix + words.called(words.measure_of(first), metric))
    if words.in_percent(first):
        return f"{label}, {'points' if prefix else '%'}", 100
    return f"{label} (lower is better)" if lower else label, 1


def group_names(table: pd.DataFrame, size: str) -> pd.Series:
    return table["group"] + table[size].map(" ({:,})".format) if size in table else table["group"]


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Give data sets and splits their display names."""
    labels, columns = (
        table.attrs.get("labels", {}),
        table.columns.intersection(["dataset", "split"]),
    )
    return table.assign(
        **{column: table[column].map(lambda name: labels.get(name, name)) for column in columns}
    )
