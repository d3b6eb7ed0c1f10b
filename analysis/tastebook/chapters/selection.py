"""How well does a model pick among one prompt's images, and rank the generators?"""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.verdict import versus
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, Cell, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Subset


def plot_selection(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's best-of-N curve, between a random pick and the best one.

    Parameters:
        table: Rows of the `selection` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_selection(tastebook.load().view().scored_splits()[0].table("selection"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table,
        "selection",
        "model candidates value random best",
        "dataset split",
        models,
        colours,
        ax,
    )
    ends, lines = (
        table.drop_duplicates("candidates"),
        {"best pick": "best", "random pick": "random"},
    )
    guides = [ends.assign(model=name, value=ends[column]) for name, column in lines.items()]
    shades = {**(colours or {}), "best pick": marks.GREY, "random pick": "#999999"}
    curves = pd.concat([table, *guides]).drop(columns="ci_low")
    marks.curves(
        ax, curves, x="candidates", value="value", series="model", colours=shades, dashed=lines
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return marks.finish(ax, table, "Images to pick from, N", "Mean rating of the pick")


def plot_generators(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the generators' means or strengths: by people, or else by the one model whose rows are given.

    Parameters:
        table: Rows of the `generators` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_generators(tastebook.load().view().scored_splits()[0].table("generators"))
        <Axes: ...>
    """
    if "model" in table and table["model"].isna().any():
        table = table[table["model"].isna()].drop(columns="model")
    table, _, ax = prepare(
        table, "generators", "generator statistic value", "dataset split model", None, None, ax
    )
    rows = table.sort_values("value", ascending=False).assign(
        row=table["generator"] + table["n"].map(" ({:,})".format)
    )
    marks.dots(ax, rows, rows="row", value="value")
    mean = "Mean score" if "model" in table else "Mean rating"
    return marks.finish(
        ax, table, mean if table["statistic"].iloc[0] == "mean" else "Bradley–Terry log-strength"
    )


def _at_most(table: pd.DataFrame) -> pd.DataFrame:
    return where(table, candidates=table["candidates"].max()).sort_values(
        "value", ascending=False, kind="stable"
    )


@describes("selection")
def _best_pick(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    top, *rest = records(_at_most(table))
    said = (
        f"From {top.candidates} images, {top.model} picks one that people rate {words.stated(top)}, against "
        f"{words.number(top.random)} for a random pick: a gain of "
        f"{words.span(top.gain, top.gain_low, top.gain_high, top)}."
    )
    tests = versus(
        place.rows("selection_comparisons", candidates=top.candidates), top.model
    ).dropna(subset="p_adjusted")
    if rest and len(tests):
        ahead = int((tests["p_adjusted"] < place.alpha).sum())
        said += (
            f" Its picks are significantly better than those of {ahead or 'none'} of "
            f"{pluralise(len(tests), 'other model')}."
        )
    yield said


@captions("selection")
def _curve_caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    intervals = (
        f"{place.confidence} intervals (these raters, new prompts)"
        if table["ci_low"].notna().any()
        else "no intervals"
    )
    yield (
        f"The mean rating of the image picked from N of a prompt’s on {place.title}{place.models_note(table)}; n = "
        f"{pluralise(int(table['n'].max()), 'prompt')}. The best pick goes by the ratings themselves, whose noise "
        f"flatters it. The table has {intervals}."
    )


@tabulates("selection")
def _picks(place: Subset, table: pd.DataFrame) -> Blocks:
    rows = records(_at_most(table))
    gains = records(_at_most(table).assign(ci_low=table["gain_low"], ci_high=table["gain_high"]))
    within = by(
        place.rows("metrics", level=["prompt", "population"], metric="srocc"), "model", "level"
    )
    yield FormattedTable(
        f"SROCC within a prompt and across prompts, and the best of {rows[0].candidates}, for these raters and new "
        f"prompts.",
        [
            "Model",
            "Within a prompt",
            "Across prompts",
            f"Best of {rows[0].candidates}",
            "Over a random pick",
        ],
        [
            [
                row.model,
                *(words.cell(within[row.model, level]) for level in ("prompt", "population")),
                words.cell(row),
                words.cell(gain, "gain"),
            ]
            for row, gain in zip(rows, gains, strict=True)
        ],
    )


def _statistic(table: pd.DataFrame) -> str:
    return "mean rating" if table["statistic"].iloc[0] == "mean" else "Bradley–Terry log-strength"


@describes("generator_agreement")
def _agreement(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    taus, wrong = table["krcc"].dropna(), records(table[table["inversions"].fillna(0) > 0])
    low, high = words.number(taus.min()), words.number(taus.max())
    said = (
        f"Kendall’s tau between people’s ranking of the generators and a model’s "
        f"{f'is {low}' if low == high else f'runs from {low} to {high}'}."
    )
    if wrong:
        more = f", and the table has {len(wrong) - 3} more" if len(wrong) > 3 else ""
        said += (
            f" Significantly against people, "
            f"{words.listed(f'{row.model} puts {row.inverted}' for row in wrong[:3])}{more}."
        )
    elif table["inversions"].notna().any():
        said += (
            " No model significantly reverses two generators that people significantly tell apart."
        )
    yield said


@captions("generators")
def _people_caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    unit = "images" if place.dataset.kind == "ratings" else "votes"
    intervals = place.interval_name()
    yield (
        f"People’s {_statistic(table)} of each generator on {place.title}, with "
        f"{intervals if table['ci_low'].notna().any() else 'no intervals'}. The number of {unit} follows each name."
    )


@tabulates("generators")
def _side_by_side(place: Subset, table: pd.DataFrame) -> Blocks:
    ranked = table.assign(model=table["model"].fillna(""))
    ranked["place"] = (
        ranked["value"]
        .fillna(-ranked["rank_low"].astype(float))
        .groupby(ranked["model"])
        .rank(method="min", ascending=False)
    )
    cells, agreement = (
        by(ranked, "model", "generator"),
        by(place.rows("generator_agreement"), "model"),
    )
    names = list(ranked.sort_values(["model", "place"])["generator"].unique())

    def cell(model: str, name: str) -> Cell | str:
        row = cells.get((model, name))
        return (
            Cell(words.whole(row.place), f"[{words.ranks(row)}]" if pd.notna(row.rank_low) else "")
            if row
            else words.NO_VALUE
        )

    def concord(model: str) -> list[str]:
        row = agreement.get(model)
        return [words.number(row.krcc), words.whole(row.inversions)] if row else ["", ""]

    withheld = ""
    exact = place.source.table("generators", dataset=place.dataset.name, split=place.split)
    if exact["generator"].nunique() > place.rows("generators")["generator"].nunique():
        withheld = (
            " Some generators are not shown, as their groups are small or would give a rater away;"
            " the ranges and tau still count them."
        )
    yield FormattedTable(
        f"Each generator’s rank by its {'mean' if place.dataset.kind == 'ratings' else 'strength'}, with the range "
        f"that the tests leave open. An inversion is two "
        f"generators that people and a model order oppositely, both significantly.{withheld}",
        ["Ranked by", *names, "Tau", "Inversions"],
        [
            [model or "People", *(cell(model, name) for name in names), *concord(model)]
            for model in ["", *(one for one in ranked["model"].unique() if one)]
        ],
    )
