"""How often does each model pick the image that people picked, under each tie rule?"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import (
    Column,
    Listing,
    Named,
    crosstab,
    each_listing,
    grid,
    league,
    protocol_notes,
    reported,
    reported_note,
    tested,
)
from tastebook.core.columns import ACCURACY, TIE_RULES, Measure
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, tabulates
from tastebook.subset import Subset


@tabulates("metrics", kind="pairs")
def _by_level(place: Subset, table: pd.DataFrame) -> Blocks:
    return (_by_rule(place, rows, level) for level, rows in table.groupby("level", sort=False))


def _by_rule(place: Subset, table: pd.DataFrame, level: str) -> FormattedTable:
    chance = by(place.rows("chance"), "ties")
    rules = [rule for rule in TIE_RULES if (table["ties"] == rule).any()]
    columns, found = (
        [Column(place, Measure(level, ACCURACY, rule)) for rule in rules],
        [where(table, ties=rule) for rule in rules],
    )
    rows, marks = grid(place, table, found, percent=True, absent="n/a"), ""
    if level == "pair":
        rows, marks = tested(
            Listing(place, list(table["model"].unique()), None), columns, found, "n/a"
        )
    caption = f"Accuracy in percent under each tie rule, with {place.interval_name(table)}; the best is bold.{marks} "
    tuned = where(table, ties="pickapic").dropna(subset="tie_threshold")
    if tuned["tie_threshold"].nunique() == 1:
        caption += f"The pickapic rule has t = {tuned['tie_threshold'].iloc[0]:g}. "
    elif len(tuned):
        each = words.listed(f"{row.tie_threshold:g} for {row.model}" for row in records(tuned))
        caption += f"The pickapic rule has t tuned on {place.dataset.tie_threshold}: {each}. "
    if level == "user":
        caption += f"Each of {pluralise(int(table['n'].max()), 'user')} counts equally, however many pairs they judged."
        return FormattedTable(caption, ["Model", *rules], rows)
    rows += reported(columns)
    rows.append(
        ["Chance (a coin flip)", *(words.number(chance[rule].value, True) for rule in rules)]
    )
    rows.append(["Pairs counted", *(words.whole(chance[rule].n) for rule in rules)])
    return FormattedTable(
        f"{caption}Pooled over pairs.{protocol_notes(place, table)}{reported_note(columns)}",
        ["Model", *rules],
        rows,
    )


def _pairs(listing: Listing) -> Named:
    places = [one for one in listing.view.test_splits("pairs") if listing.has(one.dataset.headline)]
    columns = [Column(place, place.dataset.headline) for place in places]
    opening = (
        "Accuracy on pairs in percent, by data set, under the tie rule that heads each column."
    )
    if places and (
        table := league(
            listing, columns, [f"{place.dataset.ties} rule" for place in places], opening
        )
    ):
        yield "pairs", replace(table, spans=[("", 1), *((place.title, 1) for place in places)])
    for place in places:
        used = place.rows("metrics", level="pair")
        rules: list[str] = [rule for rule in TIE_RULES if rule in set(used["ties"])]
        thresholds = used["tie_threshold"].dropna().unique()
        t = (
            f"t = {thresholds[0]:g}"
            if len(thresholds) == 1
            else f"t tuned on {place.dataset.tie_threshold}"
        )
        opening = f"Accuracy in percent on {place.title} under each tie rule."
        opening += f" The pickapic rule has {t}." if len(thresholds) else ""
        columns = [Column(place, Measure("pair", ACCURACY, rule)) for rule in rules]
        if rules and (table := league(listing, columns, rules, opening)):
            yield place.name("rules"), table


def tables(view: Subset) -> Named:
    return each_listing(view, _pairs)


def plot_reliability(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot how often the favoured image won against each model's confidence in it.

    Parameters:
        table: Rows of the `reliability` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_reliability(tastebook.load().view().scored_splits("pairs")[0].table("reliability"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "reliability", "model confidence value", "dataset split", models, colours, ax
    )
    ax.plot([50, 100], [50, 100], color="#777777", linewidth=0.9, linestyle="--")
    marks.curves(
        ax,
        table.assign(at=100 * table["confidence"]),
        x="at",
        value="value",
        series="model",
        colours=colours,
        scale=100,
    )
    return marks.finish(ax, table, "Confidence in the favoured image, %", "It won, %")


_NAMES = {"brier": "Brier score", "log_loss": "Log loss", "ece": "Calibration error"}


@tabulates("judges")
def _habits(place: Subset, table: pd.DataFrame) -> Blocks:
    yield FormattedTable(
        f"Shares of each judge’s answers on {place.title}. An unreadable verdict is wrong. “First” is among the "
        f"verdicts "
        "that take a side, and “consistent” among the pairs that were asked in both orders.",
        ["Judge", "Unreadable", "Tied", "First", "Consistent", "Missing, as ties"],
        [
            [
                row.model,
                *map(
                    words.share,
                    (
                        row.unreadable_share,
                        row.tie_share,
                        row.first_share,
                        row.consistency,
                        row.filled_share,
                    ),
                ),
            ]
            for row in records(table)
        ],
    )


@tabulates("calibration")
def _losses(place: Subset, table: pd.DataFrame) -> Blocks:
    caption = (
        f"On the {table['n'].max():,} decisive pairs of {place.title}, with {place.interval_name()}. Lower is better. "
        "Noise alone adds to the calibration error, so its interval reaches further down than up."
    )
    yield crosstab(
        table.assign(statistic=table["statistic"].map(_NAMES)),
        {"model": "Model"},
        "statistic",
        "value",
        caption,
    )


@captions("reliability")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"How often the favoured image won against the model’s confidence in it, on {place.title}, with "
        f"{place.interval_name()}; n = {table.groupby('model')['n'].sum().max():,} decisive pairs. Below the diagonal, a "
        f"model is too sure."
    )
