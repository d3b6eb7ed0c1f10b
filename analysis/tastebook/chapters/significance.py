"""Which models differ?"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, Unpack

import pandas as pd
from matplotlib.axes import Axes

from tastebook.analyses.significance import LARGER_ERROR, NOW, SMALLER_ERROR, Counts
from tastebook.chapters.common.model_tables import lower_note
from tastebook.chapters.common.verdict import holm_family, rough_note, versus
from tastebook.core.errors import InputError, known_names, pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Selection, Source, Subset


def comparisons(
    source: Source, *, against: str | None = None, **select: Unpack[Selection]
) -> pd.DataFrame:
    """Give the paired tests between models.

    Parameters:
        source: The `Results`, or a `View`.
        against: A model's name. Only its comparisons are kept, each as another model minus it. No p-value changes.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `comparisons` table.

    Example:
        >>> tastebook.comparisons(tastebook.load(), against="personal_taste")["model_b"].unique().tolist()
        ['personal_taste']
    """
    table = source.table("comparisons", **select)
    if against is None:
        return table
    if not isinstance(source, Subset):
        return versus(table, *known_names("against", against, table.attrs["models"]))
    table = versus(table, source.labels[known_names("against", against, source.models)[0]])
    return (
        source.in_display_order(table, table["metric"].iloc[0])
        if source.split and len(table)
        else table
    )


def plot_comparisons(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each difference, a − b, with its interval.

    Parameters:
        table: Rows of the `comparisons` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_comparisons(tastebook.load().view().scored_splits()[0].table("comparisons"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "comparisons", "model_a model_b difference", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table, "difference in ")
    if table["model_b"].nunique() == 1:
        table, label = (
            table.assign(row=table["model_a"]),
            f"{label}: each model minus {table['model_b'].iloc[0]}",
        )
    else:
        table = table.assign(row=table["model_a"] + " − " + table["model_b"])
    marks.dots(
        ax,
        table,
        rows="row",
        value="difference",
        coloured="model_a",
        colours=colours,
        scale=scale,
        lines={"": 0},
    )
    return marks.finish(ax, table, label)


def alike_groups(models: list[str], comparisons: pd.DataFrame, alpha: float) -> list[list[str]]:
    """Group ranked models so that two share a group exactly when no test tells them apart."""
    apart = {
        frozenset((row.model_a, row.model_b))
        for row in records(comparisons)
        if row.p_adjusted < alpha
    }
    groups: list[set[str]] = []
    for pair in map(frozenset, combinations(models, 2)):
        if pair not in apart and not any(pair <= group for group in groups):
            group = set(pair)
            for model in models:
                if not any(frozenset((model, member)) in apart for member in group):
                    group.add(model)
            groups.append(group)
    groups += [{model} for model in models if not any(model in group for group in groups)]
    ranked = sorted(sorted(map(models.index, group)) for group in groups)
    return [[models[i] for i in group] for group in ranked]


def _values(place: Subset, tests: pd.DataFrame) -> pd.DataFrame:
    values = place.rows("metrics", **place.measure(tests)._asdict())
    return place.best_first(values[values["model"].isin([*tests["model_a"], *tests["model_b"]])])


@describes("comparisons")
def _how_many(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    clear, tested = (
        int((table["p_adjusted"] < place.alpha).sum()),
        int(table["p_value"].notna().sum()),
    )
    said = (
        f"{clear} of {pluralise(tested, 'pair')} of models {'differs' if clear == 1 else 'differ'} significantly "
        f"in {place.name_of_measure_in(table)}, at the {100 * place.alpha:g}% level after Holm’s correction."
    )
    if margin := place.settings.margin:
        alike = [
            f"{row.model_a} and {row.model_b}"
            for row in records(table[table["equivalent"].fillna(False)])
        ]
        within = words.size(margin, records(table)[0])
        said += f" Within ±{within}, {'; '.join(alike) + ' are' if alike else 'no two are shown to be'} equivalent."
    yield said + rough_note(table)


@captions("comparisons")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    measure, values, anchor = (
        place.name_of_measure_in(table),
        _values(place, table),
        table["model_b"].iloc[0],
    )
    role = (
        "the reference, "
        if anchor == place.reference
        else "the leader, "
        if anchor == values["model"].iloc[0]
        else ""
    )
    what = f"Differences in {measure}"
    if table["model_b"].nunique() == 1:
        what = f"Each model’s {measure} minus that of {role}{anchor},"
    yield (
        f"{what} on {place.title}, with paired {place.interval_name(values)} that are not corrected for multiple "
        f"comparisons; n = {values['n'].max():,}.{lower_note(place, table)}{rough_note(table)}"
    )


@tabulates("comparisons", "groups")
def _groups(place: Subset, table: pd.DataFrame) -> Blocks:
    ranking = records(_values(place, table))
    groups = list(enumerate(alike_groups([row.model for row in ranking], table, place.alpha), 1))
    yield FormattedTable(
        "Two models share a group exactly when the corrected test cannot tell them apart. The ranges of ranks hold "
        f"all together, with at least {place.confidence} confidence.",
        ["Model", "Groups", "Rank", words.capital(place.name_of_measure_in(table))],
        [
            [
                row.model,
                ", ".join(str(i) for i, group in groups if row.model in group),
                words.ranks(row),
                words.cell(row),
            ]
            for row in ranking
        ],
        text_columns=2,
    )


@tabulates("comparisons")
def _tests(place: Subset, table: pd.DataFrame) -> Blocks:
    family = "all pairs of models"
    if (table["family"] == "reference").any():
        family = holm_family(place)
    unit = ", in points" if place.measure(table).level == "pair" else ""
    yield FormattedTable(
        f"Differences in {place.name_of_measure_in(table)}{unit}.{lower_note(place, table)} Test: "
        f"{words.listed(table['test'].dropna().unique())}. Intervals are for one comparison at a time; adjusted "
        f"p-values are Holm-corrected over {family}.{rough_note(table)}",
        ["Model a", "Model b", "a − b", "p", "Adjusted p"],
        [
            [
                row.model_a,
                row.model_b,
                words.cell(row, "difference"),
                *map(words.p_value, (row.p_value, row.p_adjusted)),
            ]
            for row in records(table)
        ],
        text_columns=2,
    )


def plan(
    source: Source,
    *,
    users: Counts = None,
    clusters: Counts = None,
    per_user: Counts = None,
    difference: float | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the interval and the power that studies of other sizes would have, at the headline measure.

    Parameters:
        source: The `Results`, or a `View`.
        users, clusters, per_user: Numbers of raters, of prompts or else images, and of those for each rater. Every
            combination is planned. With none, each is doubled and doubled again.
        difference: The true difference between two models to give the power for.
        select: `dataset`, `split` or `models`, as for `results.table`.

    Returns:
        The `plan` table.

    Example:
        >>> tastebook.plan(tastebook.load().view().scored_splits()[0], users=[100, 400], difference=0.03)["users"].unique().tolist()
        [100, 400]
    """
    return source.table(
        "plan", users=users, clusters=clusters, per_user=per_user, difference=difference, **select
    )


_MORE = {
    "users": "more raters",
    "clusters": "more prompts or images",
    "per_user": "more from each rater",
}


def plot_plan(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the difference between two models that could be detected as each side of a study grows.

    Parameters:
        table: Rows of the `plan` table, at its usual sizes, for two models.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_plan(tastebook.load().view().scored_splits()[0].table("plan", models=["crowd_taste", "ridge"]))
        <Axes: ...>
    """
    tests = table.dropna(subset="model_b") if "model_b" in table else table
    table, _, ax = prepare(
        tests, "plan", "change times detectable", "dataset split model_a model_b", None, None, ax
    )
    if (now := where(table, change=NOW)).empty:
        raise InputError(
            "This plot takes the plan at its usual sizes. Leave out users, clusters and per_user."
        )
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
        ax,
        pd.concat(lines),
        x="times",
        value="detectable",
        series="more",
        colours=None,
        scale=100 if percent else 1,
    )
    ax.set_xticks([1, 2, 4], ["as it is", "2×", "4×"])
    ax.set_ylim(bottom=0)
    return marks.finish(
        ax, table, "Size of the study", f"Detectable difference{', points' if percent else ''}"
    )


_BARELY_NARROWER = 0.9
"""An interval that keeps this share of its width in a study four times as large barely narrows."""


def _leaders(place: Subset, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the two best models, or of the only one."""
    top = [
        model
        for model in place.ranking()["model"]
        if model in {*table["model_a"], *table["model_b"]}
    ][:2]
    tests = table[table["model_a"].isin(top) & table["model_b"].isin(top)]
    return tests if len(tests) else where(table, model_a=next(iter(top), ""), model_b=None)


def _test(row: Any) -> str:
    """Name the test that a row plans for. A stored plan with no `tests` had no correction."""
    tests = getattr(row, "tests", None)
    if pd.notna(tests) and tests > 1:
        return f"a test corrected for {words.whole(tests)} comparisons"
    return "a paired test"


def _to_collect(place: Subset, now: Any, larger: Any) -> str:
    """Return every count that a larger study raises, as in '80 raters in place of 40'."""
    clusters = place.dataset.clusters
    nouns = {"users": "raters", "clusters": clusters, "per_user": f"{clusters} for each rater"}
    changes = []
    for column, noun in nouns.items():
        before = words.whole(getattr(now, column))
        after = words.whole(getattr(larger, column))
        if after != before:
            changes.append(f"{after} {noun} in place of {before}")
    return ", and ".join(changes)


def _limit(place: Subset, now: Any, rows: pd.DataFrame) -> str:
    """Say what holds the interval's width up, if more raters would barely narrow it."""
    narrows = {}
    for row in records(where(rows, times=4)):
        narrows[row.change] = row.half_width < _BARELY_NARROWER * now.half_width
    if narrows and not any(narrows.values()):
        return "More data of any one kind would barely narrow the interval."
    if "users" in narrows and not narrows["users"] and narrows.get("clusters"):
        return f"More raters would barely narrow the interval: the number of {place.dataset.clusters} is what limits it."
    return ""


def _nothing_to_plan(row: Any) -> str:
    if pd.notna(row.model_b):
        return (
            f"The difference between {row.model_a} and {row.model_b} does not vary in this study, "
            f"as happens when two models rank alike. There is no error to plan a larger study from."
        )
    return f"The score of {row.model_a} does not vary in this study, so there is no error to plan a larger study from."


@describes("plan")
def _what_helps(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    rows = _leaders(place, table)
    as_it_is = where(rows, change=NOW)
    doubled = where(rows, times=2)
    if as_it_is.empty or doubled.empty:
        return
    now = records(as_it_is)[0]
    if not now.half_width > 0:
        yield _nothing_to_plan(now)
        return

    best = records(doubled.sort_values("half_width", kind="stable"))[0]
    if pd.notna(now.model_b):
        opening = (
            f"This study reliably detects a difference of {words.size(now.detectable, now)} "
            f"between {now.model_a} and {now.model_b}: {_test(now)} would find it four times in "
            f"five."
        )
        outcome = f"the study would detect about {words.size(best.detectable, best)}"
    else:
        opening = f"The interval of {now.model_a} is about ±{words.size(now.half_width, now)}."
        outcome = f"the interval would be about ±{words.size(best.half_width, best)}"
    sentences = [
        opening,
        _limit(place, now, rows),
        f"With {_to_collect(place, now, best)}, {outcome}.",
    ]
    if len(doubled) > 1:
        sentences.append("Of the ways to double the study, that would help most.")
    yield " ".join(filter(None, sentences))


@captions("plan")
def _caption_planning(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    first = records(table)[0]
    if not first.half_width > 0:
        yield _nothing_to_plan(first)
        return
    yield (
        f"The difference in {place.name_of_measure_in(table)} between {first.model_a} and {first.model_b} "
        f"that {_test(first)} would find four times in five, if {place.title} grew. It is an "
        f"estimate from this study, and may be 30% smaller or 40% larger."
    )


@tabulates("plan")
def _sizes(place: Subset, table: pd.DataFrame) -> Blocks:
    rows = records(_leaders(place, table).dropna(subset="power"))
    if not rows:
        return
    first = rows[0]
    cells = []
    for row in rows:
        counts = [words.whole(pluralise) for pluralise in (row.users, row.clusters, row.per_user)]
        powers = [f"{power:.0%}" for power in (row.power, row.power_low, row.power_high)]
        cells.append([*counts, words.size(row.detectable, row), *powers])
    yield FormattedTable(
        f"The power of {_test(first)} to find a true difference of "
        f"{words.size(first.difference, first)} between {first.model_a} and {first.model_b}. The "
        f"last two columns give the power if the standard error were larger or smaller than "
        f"planned. They are not a confidence interval.",
        [
            "Raters",
            place.dataset.clusters.capitalize(),
            "For each rater",
            "Detectable",
            "Power",
            f"If error × {LARGER_ERROR}",
            f"If error × {SMALLER_ERROR}",
        ],
        cells,
        text_columns=0,
    )
