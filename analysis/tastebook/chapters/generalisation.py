"""How do models do away from their training data, and from images tuned to please them?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import best, crosstab, lower_note
from tastebook.core.columns import ACCURACY
from tastebook.core.study import is_validation
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, Cell, FormattedTable
from tastebook.render.plotting import Models, metric_of, prepare, value_axis
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Subset


def plot_generalisation(
    table: pd.DataFrame, *, models: Models = None, ax: Axes | None = None
) -> Axes:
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
        ax,
        table.assign(place=place, text=text, mark=mark),
        rows="model",
        columns="place",
        chance=chance,
        lower=lower,
    )
    return marks.finish(ax, table, label)


def _has_several_rules(table: pd.DataFrame) -> bool:
    """Return whether these are data sets of pairs that differ in their tie rule."""
    return bool((table["level"] == "pair").all()) and table["ties"].nunique() > 1


def _measured(view: Subset, table: pd.DataFrame) -> str:
    """Name the measure of some rows of the generalisation table."""
    if _has_several_rules(table):
        return "accuracy (under each data set’s own tie rule)"
    return view.name_of_measure_in(table)


def _opening(view: Subset, table: pd.DataFrame) -> str:
    unit = ", in percent," if (table["level"] == "pair").all() else ""
    return (
        f"{words.capital(_measured(view, table))}{unit} of each model on each data set.{lower_note(view, table)} "
        f"{words.TRAINED} marks a data set that the model was trained on."
    )


@describes("generalisation", per="study")
def _best_where(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for row in records(table[best(view, table, "dataset", "split")]):
        places.setdefault(row.model, []).append(
            view.split_label(row.dataset, row.split) + " (its training data)" * row.native
        )
    if places:
        each = "; ".join(f"{model} on {words.listed(names)}" for model, names in places.items())
        yield f"The best {_measured(view, table)} as observed, with no test, is that of {each}."


@captions("generalisation", per="study")
def _caption(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    each = words.listed(
        f"{n:,}" for n in table.groupby(["dataset", "split"], sort=False)["n"].max()
    )
    yield f"{_opening(view, table)} n = {each}; intervals are in the figure’s data."


@tabulates("generalisation", per="study")
def _matrix(view: Subset, table: pd.DataFrame) -> Blocks:
    places = list(map(view.split_label, table["dataset"], table["split"]))
    if _has_several_rules(table):
        places = [
            f"{place} ({rule} rule)" for place, rule in zip(places, table["ties"], strict=True)
        ]
    marked = table.assign(place=places, mark=table["native"].map({True: words.TRAINED, False: ""}))
    caption = f"{_opening(view, table)} Brackets hold {view.confidence} intervals."
    yield crosstab(marked, {"model": "Model"}, "place", "value", caption)


def _from_tests(drops: pd.DataFrame) -> pd.DataFrame:
    """A validation split stands for home only where there is no other."""
    validation = drops["home_split"].map(is_validation).astype(bool)
    return drops[~validation | validation.groupby(drops["home_dataset"]).transform("all")]


@describes("drops", per="study")
def _largest_drop(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    if not (rows := records(_from_tests(table).dropna(subset="drop"))):
        return
    top = max(rows, key=lambda row: row.drop)
    p = top.p_adjusted
    test = (
        f"{'significant' if p < view.alpha else 'not significant'} ({words.adjusted(p)})"
        if pd.notna(p)
        else "untested"
    )
    yield (
        f"Relative to the other models, the largest drop is that of {top.model}: {words.stated(top, 'drop')} in "
        f"{view.measure_name(words.measure_of(top))} from {view.split_label(top.home_dataset, top.home_split)}, which it "
        "was trained "
        f"on, to {view.split_label(top.dataset, top.split)}. It is {test}."
    )


@tabulates("drops", per="study")
def _drops(view: Subset, table: pd.DataFrame) -> Blocks:
    rows: list[list[Cell | str]] = [
        [
            row.model,
            view.split_label(row.home_dataset, row.home_split),
            view.split_label(row.dataset, row.split)
            + (f" ({row.ties})" if words.in_percent(row) else ""),
            *(
                words.number(lead, words.in_percent(row), signed=True)
                for lead in (row.home_lead, row.away_lead)
            ),
            words.cell(row, "drop"),
        ]
        for row in records(_from_tests(table))
    ]
    caption = (
        "A lead is how far the model is ahead of the mean of the other models that were run on both data sets. The "
        f"drop is the lead at home minus the lead away, with an uncorrected {view.confidence} interval. Pairs are in "
        "points, with both leads under the tie rule in parentheses."
    )
    if rows:
        yield FormattedTable(
            caption,
            ["Model", "Home", "Away", "Lead at home", "Lead away", "Drop"],
            rows,
            text_columns=3,
        )


def _targets(place: Subset, table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each model that images were optimised for, those images' generators, and the rows without them."""
    for target, rows in table.groupby("optimised_for", sort=False):
        generators = words.listed(
            place.info.label(made, "generator")
            for made, model in place.dataset.optimised_for
            if model == target
        )
        yield place.labels.get(target, target), generators, rows


def _with_them(row: Any) -> str:
    return words.number(row.value_with_them, words.in_percent(row))


@describes("optimised")
def _own_value(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    for label, generators, rows in _targets(place, table):
        for own in records(where(rows, model=label)):
            yield (
                f"{label} has {place.name_of_measure_in(rows)} {_with_them(own)}{'%' if words.in_percent(own) else ''} on all "
                f"images, and {words.stated(own)} without those of {generators}."
            )


@tabulates("optimised")
def _with_and_without(place: Subset, table: pd.DataFrame) -> Blocks:
    for label, generators, rows in _targets(place, table):
        yield FormattedTable(
            f"{words.capital(place.name_of_measure_in(rows))} with and without the images of {generators}, optimised for "
            f"{label}; {place.interval_name()}.",
            ["Model", "All images", "Without them"],
            [[row.model, _with_them(row), words.cell(row)] for row in records(rows)],
        )
