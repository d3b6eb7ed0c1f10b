"""How many ratings does a model need from a new user?"""

from collections.abc import Iterator
from typing import Any, Unpack

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.model_tables import Named, best, crosstab
from tastebook.core.errors import InputError, pluralise
from tastebook.core.study import is_validation
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.words import GAINED
from tastebook.subset import Selection, Source, Subset


def kshot_subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the k-shot curves for each group of users.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `kshot_subgroups` table.

    Example:
        >>> tastebook.kshot_subgroups(tastebook.load(), by="gender")["k"].max().item()
        20
    """
    return source.table(
        "kshot_subgroups", by=by, bands=bands, min_group_size=min_group_size, **select
    )


def plot_kshot(
    table: pd.DataFrame,
    *,
    gains: bool = False,
    models: Models = None,
    colours: Colours = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a curve for each model, or from the `kshot_subgroups` table, for each group of one model and attribute.

    Parameters:
        table: Rows of the `kshot` table.
        gains: Whether to draw each few-shot model's paired gain over its smallest k, in place of its value.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_kshot(tastebook.load().table("kshot", split="test_unseen"))
        <Axes: ...>
    """
    grouped = "group" in table
    single = "dataset split model attribute" if grouped else "dataset split"
    table, colours, ax = prepare(
        table,
        "kshot",
        "model k value" if grouped else "model k value few_shot",
        single,
        models,
        colours,
        ax,
    )
    label = value_axis(table, "gain in " if gains else "")[0]
    if gains and grouped:
        raise InputError('Gains are in the "kshot" table, and not by group. Leave out gains=True.')
    if gains:
        few = table[table["few_shot"]]
        start = few["k"] == few.groupby("model")["k"].transform("min")
        ends = {"value": few["gain"], "ci_low": few["gain_low"], "ci_high": few["gain_high"]}
        few = few.assign(**{column: cells.mask(start, 0) for column, cells in ends.items()})
        ax.axhline(0, color="#777777", linewidth=0.9, linestyle="--")
        marks.curves(ax, few, x="k", value="value", series="model", colours=colours)
    elif grouped:
        marks.curves(
            ax,
            table.assign(row=group_names(table, "n")),
            x="k",
            value="value",
            series="row",
            colours=None,
        )
    else:
        flat = set(table["model"][~table["few_shot"]])
        marks.curves(ax, table, x="k", value="value", series="model", colours=colours, dashed=flat)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    return marks.finish(ax, table, "Ratings known of the user, k", label)


def _few_shot(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["few_shot"]]


def _against_no_examples(place: Subset, point: Any) -> str:
    leads = where(place.rows("kshot_leads", metric=point.metric), model_a=point.model).dropna(
        subset="p_adjusted"
    )
    if leads.empty:
        return ""
    ahead = ((leads["p_adjusted"] < place.alpha) & (leads["difference"] > 0))[::-1].cummin()[::-1]
    row = records(leads[ahead] if ahead.any() else leads.tail(1))[0]
    lead, rival = (
        f"{words.stated(row, 'difference')} at k = {row.k}",
        f"{row.model_b}, the best model that takes no examples",
    )
    if ahead.any():
        return f" From k = {row.k} on, it is significantly ahead of {rival} ({lead})."
    return f" At its largest k it is not significantly ahead of {rival} ({lead})."


def _sentence(place: Subset, rows: pd.DataFrame) -> str:
    first, last = records(rows.iloc[[0, -1]])
    if pd.isna(last.value):
        return f"{first.model} has no curve: no user's query ratings can be ranked."
    if len(rows) == 1:
        return f"{first.model} has one point, at k = {first.k}: {place.name_of_measure_in(rows)} {words.stated(first)}."
    test = "untested"
    if pd.notna(last.p_adjusted):
        test = (
            f"{'significant' if last.p_adjusted < place.alpha else 'not significant'}: "
            f"{words.adjusted(last.p_adjusted)}"
        )
    return (
        f"{first.model} goes from {place.name_of_measure_in(rows)} {words.number(first.value)} at k = {first.k} to "
        f"{words.number(last.value)} at k = {last.k}, a gain of "
        f"{words.span(last.gain, last.gain_low, last.gain_high, last)} ({test}).{_against_no_examples(place, first)}"
    )


@describes("kshot")
def _gains(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    return (_sentence(place, rows) for _, rows in _few_shot(table).groupby("model", sort=False))


@describes("kshot", "seen users")
def _seen_reference(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    for split in place.dataset.scored:
        if split not in (*place.dataset.unseen, place.split) and not is_validation(split):
            rows = place.only_split(place.dataset, split).ranking(place.measure(table).metric)
            if shown := records(rows[rows["model"].isin(_few_shot(table)["model"])]):
                yield (
                    f"For reference, on the seen users of {place.split_label(place.dataset.name, split)}: "
                    f"{words.listed(f'{row.model} {words.stated(row)}' for row in shown)}. That is a different "
                    "protocol, with other users and all of their training ratings, and not a point on these curves."
                )


@captions("kshot")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(place.name_of_measure_in(table))} against the number of ratings known of a new user on {place.title}"
        f"{place.models_note(table)}, with {place.interval_name()}; n = {pluralise(int(table['n'].max()), 'user')}, on the "
        "same query rows at every k. Dashed models take no examples, and are drawn without intervals."
    )
    rough_models = list(table.loc[table["rough"], "model"].unique())
    if rough_models:
        yield (
            f"Past k = 0 the intervals of {words.listed(rough_models)} are rough, as they leave out "
            "which images served as examples."
        )


@captions("kshot", "gains")
def _gain_caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"Each few-shot model’s gain in {place.name_of_measure_in(table)} over its smallest k on {place.title}, with paired "
        f"{place.interval_name()}; n = {pluralise(int(table['n'].max()), 'user')}."
    )


@tabulates("kshot")
def _by_k(place: Subset, table: pd.DataFrame) -> Blocks:
    few = _few_shot(table)
    gains = few.assign(ci_low=few["gain_low"], ci_high=few["gain_high"])
    yield FormattedTable(
        "The gain is the paired improvement over the model’s smallest k. Its p-value is Holm-corrected over k.",
        [
            "Model",
            "k",
            words.capital(place.name_of_measure_in(table)),
            "Gain",
            "Adjusted p",
            "SD over draws",
        ],
        [
            [
                row.model,
                str(row.k),
                words.cell(row),
                words.cell(gain, "gain"),
                words.p_value(row.p_adjusted),
                words.number(row.sd_draws),
            ]
            for row, gain in zip(records(few), records(gains), strict=True)
        ],
    )


@captions("kshot_subgroups")
def _group_caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"The k-shot curve of {table['model'].iloc[0]} by {table['attribute'].iloc[0]} on {place.title}, with "
        f"{place.interval_name()}. The number of users follows each group’s name."
    )


@tabulates("kshot_subgroups")
def _by_group(place: Subset, table: pd.DataFrame) -> Blocks:
    caption = (
        f"{words.capital(place.name_of_measure_in(table))} with {place.interval_name()}, for groups of {place.min_size(table)} "
        "users or more."
    )
    labels = {"model": "Model", "attribute": "Attribute", "group": "Group"}
    yield crosstab(table.assign(k="k = " + table["k"].astype(str)), labels, "k", "value", caption)


def _kshot(place: Subset) -> Named:
    table = place.rows("kshot", metric="srocc")
    if not table["few_shot"].any():
        return
    table = table[table["k"].isin(table["k"][table["few_shot"]])].sort_values("k", kind="stable")
    marks = ((table["p_adjusted"] < place.alpha) & (table["gain"] > 0)).map(
        {True: GAINED, False: ""}
    )
    caption = (
        f"User SROCC on {place.title} given k ratings of each user, on the same query rows at every k; n = "
        f"{pluralise(int(table['n'].max()), 'user')}. The best at each k is bold. {GAINED} marks a significant "
        f"gain over the model’s smallest k (paired test at the {100 * place.alpha:g}% level, Holm-corrected over k)."
    )
    table = table.assign(
        bold=best(place, table, "k"), mark=marks, k="k = " + table["k"].astype(str)
    )
    yield place.name("kshot"), crosstab(table, {"model": "Model"}, "k", "value", caption)


def tables(view: Subset) -> Named:
    for place in view.test_splits():
        yield from _kshot(place)
