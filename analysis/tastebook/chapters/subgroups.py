"""Who does a model fail?"""

import math
from collections.abc import Iterator
from typing import Any, Unpack

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import (
    Listing,
    Named,
    best,
    crosstab,
    each_listing,
    lower_note,
)
from tastebook.core.columns import ACCURACY
from tastebook.core.errors import pluralise
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Blocks, FormattedTable
from tastebook.render.plotting import Models, group_names, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.subset import Names, Selection, Source, Subset


def _ask(source: Source, name: str, select: Selection, **choices: Any) -> pd.DataFrame:
    """A view leads with pairwise accuracy where unequal numbers of ratings would bias SROCC."""
    if isinstance(source, Subset) and select.get("metric") is None:
        if len(places := source.scored_splits()) > 1 and not {"dataset", "split"} & set(select):
            return pd.concat(
                [_ask(place, name, select, **choices) for place in places], ignore_index=True
            )
        grouping = {key: value for key, value in choices.items() if key != "baseline"}
        here = {"dataset": select.get("dataset"), "split": select.get("split")}
        tests = source.rows("subgroup_tests", **{"unit": "user"} | here | grouping)
        if tests["uneven_counts"].any():
            select = {**select, "metric": ACCURACY}
    return source.table(name, **select, **choices)


def subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each model's value in each group of users, images or judgements.

    Given no `metric`, a view leads with pairwise accuracy where groups have unequal numbers of ratings.

    Parameters:
        source: The `Results`, or a `View`.
        by: An attribute, or a list. A list within it is crossed. By default, all that the study has.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.
        min_group_size: A smaller group gets no value. By default, the study's.
        unit: `"user"`, `"item"` or `"row"`, or a list: what the attributes describe. By default, any.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroups` table.

    Example:
        >>> tastebook.subgroups(tastebook.load(), by="age", bands=[40])["group"][0]
        'under 40'
    """
    return _ask(
        source, "subgroups", select, by=by, bands=bands, min_group_size=min_group_size, unit=unit
    )


def subgroup_tests(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Test the gaps between each attribute's groups. Holm's correction is over the attributes in `by`.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_tests` table.

    Example:
        >>> tastebook.subgroup_tests(tastebook.load(), by=[["age", "gender"]])["attribute"][0]
        'age × gender'
    """
    return _ask(
        source,
        "subgroup_tests",
        select,
        by=by,
        bands=bands,
        min_group_size=min_group_size,
        unit=unit,
    )


def subgroup_gains(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    baseline: str | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each group's paired difference between each model and a baseline.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        baseline: A model's name. By default the reference, or else the best unpersonalised model.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_gains` table.

    Example:
        >>> tastebook.subgroup_gains(tastebook.load(), by="age", baseline="personal_taste")["baseline"][0]
        'personal_taste'
    """
    return _ask(
        source,
        "subgroup_gains",
        select,
        by=by,
        bands=bands,
        min_group_size=min_group_size,
        unit=unit,
        baseline=baseline,
    )


def regression(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Regress per-user values on the attributes of users, adjusted for how typical each user's taste is.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `regression` table.

    Example:
        >>> tastebook.regression(tastebook.load(), by="gender")["attribute"].unique().tolist()
        ['gender', 'typicality']
    """
    return _ask(source, "regression", select, by=by, bands=bands, min_group_size=min_group_size)


def plot_subgroups(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval in each group of one split, with a panel for each attribute.

    Parameters:
        table: Rows of the `subgroups` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_subgroups(tastebook.load().view().scored_splits()[0].table("subgroups", by="age"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "subgroups", "model attribute group value", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table)
    rows = table.assign(row=group_names(table, "size")).dropna(subset="value")
    marks.dots(
        ax,
        rows,
        rows="row",
        panels="attribute",
        value="value",
        series="model",
        coloured="model",
        colours=colours,
        scale=scale,
    )
    return marks.finish(ax, table, label)


def _unit(place: Subset, table: pd.DataFrame) -> str:
    """What the groups are made of."""
    things = {"ratings": "images", "pairs": "pairs"}[place.dataset.kind]
    return " or ".join(
        dict.fromkeys("users" if unit == "user" else things for unit in table["unit"])
    )


def _pair(row: Any) -> str:
    return words.span(row.pair_gap, row.pair_low, row.pair_high, row)


def _crowd_sentence(row: Any) -> str:
    """Say how well the crowd predicts a gap's two groups, or nothing if that is not known."""
    if not (pd.notna(row.low_crowd) and pd.notna(row.high_crowd)):
        return ""
    return (
        f" For comparison, the crowd (the other raters’ mean) scores {words.number(row.low_crowd)} "
        f"for “{row.low_group}” and {words.number(row.high_crowd)} for “{row.high_group}”."
    )


def _spread_sentence(row: Any) -> str:
    """Give the spread of ratings in a gap's two groups, or nothing if that is not known."""
    if not (pd.notna(row.low_rating_sd) and pd.notna(row.high_rating_sd)):
        return ""
    what = "A user’s ratings" if row.level == "user" else "The images’ mean ratings"
    return (
        f" {what} have a standard deviation of {words.number(row.low_rating_sd)} in "
        f"“{row.low_group}” and {words.number(row.high_rating_sd)} in “{row.high_group}”. "
        "A difference in spread can cause a gap even if the model’s errors are equal."
    )


def _real_gap(place: Subset, row: Any, on_split: str = "") -> str:
    """State a significant gap, and what the ratings themselves say about its two groups."""
    # Between groups of images, the test shows only that the score differs, and not the errors.
    verb = "does" if row.unit == "user" else "scores"
    direction = "higher" if place.source.metric(row.metric).lower_is_better else "lower"
    return (
        f"{row.model} {verb} worse where {row.attribute} is “{row.low_group}” than where it is "
        f"“{row.high_group}”{on_split}. Its {place.measure_name(words.measure_of(row))} is {direction} "
        f"by {_pair(row)} ({words.adjusted(row.p_over_models)})."
        f"{_crowd_sentence(row)}{_spread_sentence(row)}"
    )


def _tests(place: Subset, table: pd.DataFrame) -> pd.DataFrame:
    tests = place.related(table, "subgroup_tests")
    return tests[tests["attribute"].isin(table["attribute"])]


@describes("subgroups", "clearest", per="study")
def _clearest(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    own = [
        (one, where(table, dataset=one.dataset.name, split=one.split)) for one in view.test_splits()
    ]
    tests = [
        (one, records(_tests(one, rows).dropna(subset="p_over_models")))
        for one, rows in own
        if len(rows)
    ]
    if not (tests := [(place, rows) for place, rows in tests if rows]):
        return
    every = [(place, row) for place, rows in tests for row in rows]
    fair = [(place, row) for place, row in every if row.metric == ACCURACY or not row.uneven_counts]
    if clear := [(place, row) for place, row in fair if row.p_over_models < view.alpha]:
        place, row = min(
            clear,
            key=lambda one: (one[1].model != view.focus, one[1].unit != "user", one[1].p_value),
        )
        tally = "This is the only significant gap."
        if len(clear) > 1:
            tally = f"This is one of {len(clear)} significant gaps."
        yield f"{_real_gap(place, row, f', on {place.title}')} {tally}"
    elif len(fair) == len(every):
        yield "No gap between groups is significant, which does not mean “fair”."


@describes("subgroups")
def _gaps(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    attributes = list(table["attribute"].unique())
    tests = _tests(place, table)
    if tests["uneven_counts"].any():
        way = (
            "Accuracy leads instead"
            if place.measure(table).metric == ACCURACY
            else "Compare them on pairwise accuracy"
        )
        yield f"Users in these groups have unequal numbers of ratings, which biases correlations. {way}."
    if (tests := tests.dropna(subset="p_adjusted")).empty:
        yield f"No gap was tested: that takes intervals, and two groups of {place.min_size(table)} or more."
        return
    measure, tests = place.name_of_measure_in(tests), tests.sort_values("p_value", kind="stable")
    clear, first = records(tests[tests["p_over_models"] < place.alpha]), records(tests)[0]
    if clear:
        said = _real_gap(place, clear[0])
        if len(clear) == 2:
            said += f"\n\n{_real_gap(place, clear[1])}"
        elif len(clear) > 2:
            said += f" This is the clearest of the {len(clear)} significant gaps in the table."
    else:
        said = (
            f"No gap in {measure} is significant. The nearest is {_pair(first)}, for "
            f"{first.model} between “{first.low_group}” and “{first.high_group}” of {first.attribute}; there the test "
            f"would reliably find only {words.size(first.pair_detectable, first)} or more."
        )
    if untested := [name for name in attributes if name not in set(tests["attribute"])]:
        said += f" The groups of {words.listed(untested)} are too small to test."
    yield said


@captions("subgroups")
def _caption(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    unit = _unit(place, table)
    yield (
        f"{words.capital(place.name_of_measure_in(table))} by group of {unit} on {place.title}{place.models_note(table)}, with "
        f"{place.interval_name()}. The number of {unit} follows each group’s name."
    )


_CONTEXT_HEADERS = {"crowd": "Crowd", "rating_sd": "SD of ratings"}
_CONTEXT_NOTES = {
    "crowd": " “Crowd” is the score of the other raters’ mean, on the whole split.",
    "rating_sd": " “SD of ratings” is their spread: a narrow one makes images harder to rank.",
}


def group_grid(
    table: pd.DataFrame, column: str, caption: str, size: str = "Size"
) -> FormattedTable:
    """Return a row for each group and a column for each model, after any crowd score or spread."""
    labels = {"attribute": "Attribute", "group": "Group", "size": size}
    for name, header in _CONTEXT_HEADERS.items():
        if name in table and table[name].notna().any():
            # It is the same for every model, but missing for one that has no value in the group.
            shared = table.groupby(["attribute", "group"])[name].transform("first")
            table = table.assign(**{name: shared.map(words.number)})
            labels[name] = header
            caption += _CONTEXT_NOTES[name]
    return crosstab(table, labels, "model", column, caption)


@tabulates("subgroups")
def _values(place: Subset, table: pd.DataFrame) -> Blocks:
    small = f"Groups of fewer than {place.min_size(table)} {_unit(place, table)} get no value, and share a row."
    name = words.capital(place.name_of_measure_in(table))
    yield group_grid(
        table, "value", f"{name}, with {place.interval_name()}.{lower_note(place, table)} {small}"
    )


def _both_groups(row: Any, name: str) -> str:
    """Format a context column for the group that is behind, and then for the one that is ahead."""
    return ", ".join(words.number(getattr(row, f"{side}_{name}")) for side in ("low", "high"))


def _gap_grid(place: Subset, tests: pd.DataFrame, opening: str) -> FormattedTable:
    percent = place.measure(tests).level == "pair"
    pairs = tests.assign(
        low_group=tests["low_group"].fillna(tests["worst_group"]),
        high_group=tests["high_group"].fillna(tests["best_group"]),
        value=tests["pair_gap"].fillna(tests["gap"]),
        ci_low=tests["pair_low"],
        ci_high=tests["pair_high"],
    )
    left = tests.assign(
        value=tests["adjusted_gap"], ci_low=tests["adjusted_low"], ci_high=tests["adjusted_high"]
    )
    adjusted = [[words.cell(row)] if left["value"].notna().any() else [] for row in records(left)]
    contexts = [name for name in _CONTEXT_HEADERS if tests[f"low_{name}"].notna().any()]
    return FormattedTable(
        f"{opening} in {place.name_of_measure_in(tests)}{', in points' if percent else ''}, between the two groups that the test "
        "rests on. The interval allows for that choice. A gap is bold if significant after Holm’s correction over "
        "attributes and models. “Detectable” is the true gap between those two that would be found four times in five."
        + "".join(_CONTEXT_NOTES[name] for name in contexts),
        [
            "Model",
            "Attribute",
            "Behind",
            "Ahead",
            "Gap",
            "Adjusted p",
            "Detectable",
            *(f"{_CONTEXT_HEADERS[name]}: behind, ahead" for name in contexts),
            *(["At equal typicality"] if any(adjusted) else []),
        ],
        [
            [
                *(row.model, row.attribute, row.low_group, row.high_group),
                words.cell(row, bold=row.p_over_models < place.alpha),
                words.p_value(row.p_over_models),
                words.number(row.pair_detectable, percent),
                *(_both_groups(row, name) for name in contexts),
                *last,
            ]
            for row, last in zip(records(pairs), adjusted, strict=True)
        ],
        text_columns=4,
    )


@tabulates("subgroup_tests")
def _every_gap(place: Subset, tests: pd.DataFrame) -> Blocks:
    yield _gap_grid(place, tests, "Gaps")


@tabulates("subgroup_tests", "widest")
def _widest(place: Subset, tests: pd.DataFrame) -> Blocks:
    clearest = (
        tests.sort_values(["p_value", "gap"], ascending=[True, False])
        .drop_duplicates("model")
        .sort_index()
    )
    yield _gap_grid(place, clearest, "Each model’s clearest gap")


@describes("subgroup_gains")
def _who_gains(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    if (tested := table.dropna(subset="p_value")).empty:
        return
    own = place.focus_rows(tested)
    merit = place.signed_values(own, "difference")[own["p_adjusted"] < place.alpha]
    row = records(own)[0]
    low, high = (
        words.span(value, math.nan, math.nan, row)
        for value in own["difference"].agg(["min", "max"])
    )
    yield (
        f"{row.model} is significantly ahead of {row.baseline} in {(merit > 0).sum()} of "
        f"{pluralise(len(own), 'group')}, and behind in {(merit < 0).sum()}, after Holm’s correction. Its differences in "
        f"{place.name_of_measure_in(table)} run from {low} to {high}; whether groups differ in them is not tested."
    )


@tabulates("subgroup_gains")
def _gains(place: Subset, table: pd.DataFrame) -> Blocks:
    if table["difference"].notna().any():
        caption = (
            f"Each model’s {place.name_of_measure_in(table)} minus that of {table['baseline'].iloc[0]}, with paired, "
            f"uncorrected {place.interval_name()}.{lower_note(place, table)}"
        )
        yield group_grid(table, "difference", caption)


@describes("regression")
def _adjusted(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    if (terms := table.dropna(subset=["group", "p_value"])).empty:
        return
    clear = terms[terms["p_over_models"] < place.alpha]
    said = [
        f"{row.model} differs by {words.stated(row, 'coefficient')} in {place.name_of_measure_in(table)} where {row.attribute} "
        f"is “{row.group}”, against “{row.reference_group}”, and the plain gap is "
        f"{words.number(row.plain_gap, signed=True)}"
        for row in records(clear.loc[clear["coefficient"].abs().nlargest(3).index])
    ]
    yield f"In this regression, after Holm’s correction over all models, {'; '.join(said) or 'no group differs significantly'}."


@tabulates("regression")
def _coefficients(place: Subset, table: pd.DataFrame) -> Blocks:
    terms = (table["group"] + " against " + table["reference_group"]).fillna("per unit")
    yield FormattedTable(
        f"Coefficients for {place.name_of_measure_in(table)}, with {place.interval_name()}; n = "
        f"{pluralise(int(table['n'].max()), 'user')}. Bold "
        f"ones are significant after Holm’s correction over a model’s terms.{lower_note(place, table)}",
        ["Model", "Attribute", "Term", "Coefficient", "Plain gap"],
        [
            [
                *(row.model, row.attribute, term),
                words.cell(row, "coefficient", bold=row.p_adjusted < place.alpha),
                words.number(row.plain_gap, signed=True),
            ]
            for row, term in zip(records(table), terms, strict=True)
        ],
        text_columns=3,
    )


def _by_group(place: Subset, table: pd.DataFrame) -> FormattedTable:
    tests = place.related(table, "subgroup_tests")
    worst = by(tests[tests["p_over_models"] < place.alpha], "model", "attribute", "low_group")
    marks = [
        words.SERVED_WORSE if (row.model, row.attribute, row.group) in worst else ""
        for row in records(table)
    ]
    people = set(table["unit"]) == {"user"}
    caption = (
        f"{words.capital(place.name_of_measure_in(table))} by group{' of users' if people else ''} on {place.title}. The best "
        f"model for each group is bold. {words.SERVED_WORSE} marks a group where a model scores significantly worse "
        f"than in another ({100 * place.alpha:g}% level, Holm-corrected over attributes and models). Groups of fewer "
        f"than {place.settings.min_group_size} are not shown."
    )
    table = table.assign(bold=best(place, table, "attribute", "group"), mark=marks)
    return group_grid(table, "value", caption, size="Users" if people else "Size")


def _subgroups(listing: Listing) -> Named:
    asked = listing.asked
    for place in listing.view.test_splits() if asked.attributes or not asked.name else ():
        chosen: dict[str, Any] = (
            {"attribute": asked.attributes} if asked.attributes else {"unit": "user"}
        )
        for i, metric in enumerate(
            asked.metrics or subgroups(place, unit="user")["metric"][:1].tolist() or [None]
        ):
            leading = place.table("subgroups", metric=metric, **chosen)
            if leading.empty:
                continue
            table = place.related(leading, "subgroups", **chosen).dropna(subset="value")
            if len(table := table[table["model"].isin(listing.models)]):
                yield (
                    place.name("subgroups", *([str(metric)] if i else [])),
                    _by_group(place, table),
                )


def tables(view: Subset) -> Named:
    return each_listing(view, _subgroups)


def clearest_gap_for_paper(view: Subset) -> str:
    """Return the sentence on groups for a paper's results section."""
    return "\n\n".join(_clearest(view, view.table("subgroups", validation=False)))
