"""A plot for each result table.

Each takes the table or a selection of its rows. Where the rows hold several levels, metrics or tie rules, it draws the
headline one; where they hold several of something that it cannot show, such as data sets, it asks for a selection.
`models` chooses and orders the models, and as a mapping renames them. `colours` maps models to colours.
"""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.presentation import marks, words
from tastebook.presentation.presets import Colours, palette
from tastebook.presentation.rows import records

Models = Sequence[str] | Mapping[str, str] | None
_HEADLINES = {"level": ("pair", "user", "population"), "metric": ("srocc",), "ties": ("decisive",)}


def _prepare(
    table: pd.DataFrame, name: str, needs: str, single: str, models: Models, colours: Colours, ax: Axes | None
) -> tuple[pd.DataFrame, Colours, Axes]:
    """Narrow a table to what one plot can show, and settle its colours and axes."""
    if absent := [column for column in needs.split() if column not in table]:
        raise InputError(f'This plot takes the "{name}" table, but the one given lacks {quoted(absent)}.')
    keys = table.columns.intersection(["model", "model_a", "model_b"])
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
        table = table.sort_values(keys[0], key=lambda names: names.map(list(labels).index), kind="stable")
        table = table.assign(**{key: table[key].map(labels) for key in keys})
    for column in table.columns.intersection([*single.split(), *_HEADLINES]):
        if len(found := table[column].dropna().unique()) > 1:
            headline = next((value for value in _HEADLINES.get(column, ()) if value in found), None)
            if headline is None:
                raise InputError(
                    f'The table has several values of "{column}": {quoted(found)}. Select the rows of one.'
                )
            table = table[table[column] == headline]
    if table.empty:
        raise InputError(f'There is nothing to plot: the rows given of "{name}" are none.')
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return table, colours, ax


def _axis(table: pd.DataFrame, prefix: str = "") -> tuple[str, float]:
    """The label of the value axis, and the factor that puts values in its unit."""
    first = records(table.head(1))[0]
    label = words.capital(prefix + words.measure_of(first))
    return (f"{label}, {'points' if prefix else '%'}", 100) if words.in_percent(first) else (label, 1)


def plot_metrics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval on one data set, with a marker for each split."""
    table, colours, ax = _prepare(table, "metrics", "split model value ci_low", "dataset", models, colours, ax)
    label, scale = _axis(table)
    lines: dict[str, float] = {}
    for column in table.columns.intersection(["crowd", "chance"]):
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


def plot_comparisons(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each difference, a − b, with its interval."""
    table, colours, ax = _prepare(
        table, "comparisons", "model_a model_b difference", "dataset split", models, colours, ax
    )
    label, scale = _axis(table, "difference in ")
    if table["model_b"].nunique() == 1:
        table, label = table.assign(row=table["model_a"]), f"{label}: each model minus {table['model_b'].iloc[0]}"
    else:
        table = table.assign(row=table["model_a"] + " − " + table["model_b"])
    marks.dots(
        ax, table, rows="row", value="difference", coloured="model_a", colours=colours, scale=scale, lines={"": 0}
    )
    return marks.finish(ax, table, label)


def plot_spread(table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None) -> Axes:
    """Plot the median user's value, on a line from the 5th to the 95th percentile of users."""
    table, colours, ax = _prepare(table, "spread", "split model p05 p50 p95", "dataset", models, colours, ax)
    ranges = table.assign(ci_low=table["p05"], ci_high=table["p95"])
    marks.dots(ax, ranges, rows="model", value="p50", series="split", coloured="model", colours=colours)
    return marks.finish(ax, table, f"{_axis(table)[0]}: median, 5th to 95th percentile")


def plot_judgements(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the distribution of ratings in each split."""
    table, _, ax = _prepare(table, "judgements", "split position share", "dataset", None, None, ax)
    marks.curves(ax, table, x="position", value="share", series="split", colours=None, scale=100)
    ax.set_ylim(bottom=0)
    if table["split"].nunique() == 1 and (legend := ax.get_legend()):
        legend.remove()
    if table["position"].nunique() <= 12:
        points = table.drop_duplicates("position")
        ax.set_xticks(points["position"], points["judgement"])
    return marks.finish(ax, table, "Rating", "Share of the split’s ratings, %")


def _group_names(table: pd.DataFrame, size: str) -> pd.Series:
    names = table["attribute"] + ": " + table["group"] if table["attribute"].nunique() > 1 else table["group"]
    return names + table[size].map(" ({:,})".format) if size in table else names


def plot_subgroups(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval in each group of one split. Groups without a value are not drawn."""
    table, colours, ax = _prepare(
        table, "subgroups", "model attribute group value", "dataset split", models, colours, ax
    )
    label, scale = _axis(table)
    rows = table.assign(row=_group_names(table, "size")).dropna(subset="value")
    marks.dots(ax, rows, rows="row", value="value", series="model", coloured="model", colours=colours, scale=scale)
    return marks.finish(ax, table, label)


def plot_personalisation(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's personalisation gain and its interval."""
    table, colours, ax = _prepare(table, "personalisation", "split model gain", "dataset", models, colours, ax)
    marks.dots(ax, table, rows="model", value="gain", series="split", coloured="model", colours=colours, lines={"": 0})
    return marks.finish(ax, table, _axis(table, "personalisation gain in ")[0])


def plot_preferences(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the mean rating or win rate of each kind of image: overall, or else by the groups of one user attribute."""
    if "by" in table and table["by"].isna().any():
        table = table[table["by"].isna()]
    table, _, ax = _prepare(table, "preferences", "attribute group by statistic", "dataset split by", None, None, ax)
    wins, grouped = table["statistic"].iloc[0] == "win_rate", table["by"].notna().any()
    rows, series = table.assign(row=_group_names(table, "" if grouped else "n")), "by_group" if grouped else None
    marks.dots(
        ax,
        rows,
        rows="row",
        value="value",
        series=series,
        coloured=series,
        scale=100 if wins else 1,
        lines={"": 0.5} if wins else {},
    )
    return marks.finish(ax, table, "Win rate, %" if wins else "Mean rating")


_DIAGNOSTIC_AXES = {
    "accuracy_by_margin": ("Difference between the two ratings", "Pairwise accuracy, %", 100),
    "rating_by_prediction": ("Percentile of the prediction", "Mean rating", 1),
    "accuracy_by_score_gap": ("Percentile of the score gap", "Accuracy (decisive rule), %", 100),
}


def plot_diagnostics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot one diagnostic curve for each model."""
    table = table[table["diagnostic"].isin(list(_DIAGNOSTIC_AXES))] if "diagnostic" in table else table
    table, colours, ax = _prepare(
        table, "diagnostics", "model diagnostic", "dataset split diagnostic", models, colours, ax
    )
    xlabel, ylabel, scale = _DIAGNOSTIC_AXES[table["diagnostic"].iloc[0]]
    marks.curves(ax, table, x="position", value="value", series="model", colours=colours, scale=scale)
    return marks.finish(ax, table, xlabel, ylabel)


def plot_generalisation(table: pd.DataFrame, *, models: Models = None, ax: Axes | None = None) -> Axes:
    """Plot models against data sets as a heat map. A dagger marks a data set that the model was trained on."""
    table, _, ax = _prepare(table, "generalisation", "dataset split model native", "", models, None, ax)
    label, scale = _axis(table)
    place = table["dataset"] + (", " + table["split"]).where(table["split"] != "all", "")
    dagger = table["native"].map({True: "†", False: ""})
    text = table["value"].map(lambda value: words.number(value, scale > 1)) + dagger
    marks.heat(ax, table.assign(place=place, text=text), rows="model", columns="place", chance=0.5 * (scale > 1))
    return marks.finish(ax, table, label)


def plot_kshot(table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None) -> Axes:
    """Plot a curve for each model, or from the `kshot_subgroups` table, for each group of one model and attribute."""
    grouped = "group" in table
    single = "dataset split model attribute" if grouped else "dataset split"
    table, colours, ax = _prepare(
        table, "kshot", "model k value" + " few_shot" * (not grouped), single, models, colours, ax
    )
    if grouped:
        marks.curves(ax, table.assign(row=_group_names(table, "n")), x="k", value="value", series="row", colours=None)
    else:
        flat = set(table["model"][~table["few_shot"]])
        marks.curves(ax, table, x="k", value="value", series="model", colours=colours, dashed=flat)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    return marks.finish(ax, table, "Ratings known of the user, k", _axis(table)[0])
