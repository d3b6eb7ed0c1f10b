"""Gaps between groups in words."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.columns import ACCURACY
from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records, where
from tastebook.render.tabular import crosstab, lower_note
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


def _unit(place: View, table: pd.DataFrame) -> str:
    """What the groups are made of."""
    things = {"ratings": "images", "pairs": "pairs"}[place.dataset.kind]
    return " or ".join(dict.fromkeys("users" if unit == "user" else things for unit in table["unit"]))


def _pair(row: Any) -> str:
    return words.span(row.pair_gap, row.pair_low, row.pair_high, row)


def _real_gap(row: Any) -> str:
    said = (
        f"{row.model} does worse where {row.attribute} is “{row.low_group}” than “{row.high_group}”, by {_pair(row)} "
        f"({words.adjusted(row.p_over_models)})"
    )
    if not words.given(row.adjusted_gap):
        return said
    left = words.span(row.adjusted_gap, row.adjusted_low, row.adjusted_high, row)
    return (
        f"{said}, which {'survives' if row.adjusted_low > 0 else 'does not survive'} the adjustment for typicality: "
        f"{left}"
    )


def _tests(place: View, table: pd.DataFrame) -> pd.DataFrame:
    tests = place.related(table, "subgroup_tests")
    return tests[tests["attribute"].isin(table["attribute"])]


@describes("subgroups", "clearest", per="study")
def _clearest(view: View, table: pd.DataFrame) -> Iterator[str]:
    own = [(one, where(table, dataset=one.dataset.name, split=one.split)) for one in view.places(validation=False)]
    tests = [(one, records(_tests(one, rows).dropna(subset="p_over_models"))) for one, rows in own if len(rows)]
    if not (tests := [(place, rows) for place, rows in tests if rows]):
        return
    every = [(place, row) for place, rows in tests for row in rows]
    fair = [(place, row) for place, row in every if row.metric == ACCURACY or not row.uneven_counts]
    if clear := [(place, row) for place, row in fair if row.p_over_models < view.alpha]:
        place, row = min(clear, key=lambda one: (one[1].model != view.focus, one[1].unit != "user", one[1].p_value))
        which = "The only significant gap" if len(clear) == 1 else f"One of {len(clear)} significant gaps"
        yield f"{which} is on {place.title}, in {place.called(words.measure_of(row))}: {_real_gap(row)}."
    elif len(fair) == len(every):
        yield "No gap between groups is significant, which does not mean “fair”."


@describes("subgroups")
def _gaps(place: View, table: pd.DataFrame) -> Iterator[str]:
    attributes = list(table["attribute"].unique())
    tests = _tests(place, table)
    if tests["uneven_counts"].any():
        way = (
            "Accuracy leads instead" if place.measure(table).metric == ACCURACY else "Compare them on pairwise accuracy"
        )
        yield f"Users in these groups have unequal numbers of ratings, which biases correlations. {way}."
    if (tests := tests.dropna(subset="p_adjusted")).empty:
        yield f"No gap was tested: that takes intervals, and two groups of {place.min_size(table)} or more."
        return
    measure, tests = place.measured(tests), tests.sort_values("p_value", kind="stable")
    clear, first = records(tests[tests["p_over_models"] < place.alpha]), records(tests)[0]
    if clear:
        more = f" The table has {len(clear) - 3} more." if len(clear) > 3 else ""
        said = f"Significant gaps in {measure}: {'. '.join(map(_real_gap, clear[:3]))}.{more}"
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
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    unit = _unit(place, table)
    yield (
        f"{words.capital(place.measured(table))} by group of {unit} on {place.title}{place.which(table)}, with "
        f"{place.intervals()}. The number of {unit} follows each group’s name."
    )


def _by_group(table: pd.DataFrame, column: str, caption: str) -> Grid:
    return crosstab(table, {"attribute": "Attribute", "group": "Group", "size": "Size"}, "model", column, caption)


@tabulates("subgroups")
def _values(place: View, table: pd.DataFrame) -> Blocks:
    small = f"Groups of fewer than {place.min_size(table)} {_unit(place, table)} get no value, and share a row."
    name = words.capital(place.measured(table))
    yield _by_group(table, "value", f"{name}, with {place.intervals()}.{lower_note(place, table)} {small}")


def _gap_grid(place: View, tests: pd.DataFrame, opening: str) -> Grid:
    percent = place.measure(tests).level == "pair"
    pairs = tests.assign(
        low_group=tests["low_group"].fillna(tests["worst_group"]),
        high_group=tests["high_group"].fillna(tests["best_group"]),
        value=tests["pair_gap"].fillna(tests["gap"]),
        ci_low=tests["pair_low"],
        ci_high=tests["pair_high"],
    )
    left = tests.assign(value=tests["adjusted_gap"], ci_low=tests["adjusted_low"], ci_high=tests["adjusted_high"])
    adjusted = [[words.cell(row)] if left["value"].notna().any() else [] for row in records(left)]
    return Grid(
        f"{opening} in {place.measured(tests)}{', in points' if percent else ''}, between the two groups that the test "
        "rests on. The interval allows for that choice. A gap is bold if significant after Holm’s correction over "
        "attributes and models. “Detectable” is the true gap between those two that would be found four times in five.",
        [
            "Model",
            "Attribute",
            "Behind",
            "Ahead",
            "Gap",
            "Adjusted p",
            "Detectable",
            *(["At equal typicality"] if any(adjusted) else []),
        ],
        [
            [
                *(row.model, row.attribute, row.low_group, row.high_group),
                words.cell(row, bold=row.p_over_models < place.alpha),
                words.p_value(row.p_over_models),
                words.number(row.pair_detectable, percent),
                *last,
            ]
            for row, last in zip(records(pairs), adjusted, strict=True)
        ],
        text_columns=4,
    )


@tabulates("subgroup_tests")
def _every_gap(place: View, tests: pd.DataFrame) -> Blocks:
    yield _gap_grid(place, tests, "Gaps")


@tabulates("subgroup_tests", "widest")
def _widest(place: View, tests: pd.DataFrame) -> Blocks:
    clearest = tests.sort_values(["p_value", "gap"], ascending=[True, False]).drop_duplicates("model").sort_index()
    yield _gap_grid(place, clearest, "Each model’s clearest gap")


@describes("subgroup_gains")
def _who_gains(place: View, table: pd.DataFrame) -> Iterator[str]:
    if (tested := table.dropna(subset="p_value")).empty:
        return
    own = place.subject(tested)
    merit = place.merit(own, "difference")[own["p_adjusted"] < place.alpha]
    row = records(own)[0]
    low, high = (words.span(value, math.nan, math.nan, row) for value in own["difference"].agg(["min", "max"]))
    yield (
        f"{row.model} is significantly ahead of {row.baseline} in {(merit > 0).sum()} of "
        f"{count(len(own), 'group')}, and behind in {(merit < 0).sum()}, after Holm’s correction. Its differences in "
        f"{place.measured(table)} run from {low} to {high}; whether groups differ in them is not tested."
    )


@tabulates("subgroup_gains")
def _gains(place: View, table: pd.DataFrame) -> Blocks:
    if table["difference"].notna().any():
        caption = (
            f"Each model’s {place.measured(table)} minus that of {table['baseline'].iloc[0]}, with paired, "
            f"uncorrected {place.intervals()}.{lower_note(place, table)}"
        )
        yield _by_group(table, "difference", caption)


@describes("regression")
def _adjusted(place: View, table: pd.DataFrame) -> Iterator[str]:
    if (terms := table.dropna(subset=["group", "p_value"])).empty:
        return
    clear = terms[terms["p_over_models"] < place.alpha]
    said = [
        f"{row.model} differs by {words.stated(row, 'coefficient')} in {place.measured(table)} where {row.attribute} "
        f"is “{row.group}”, against “{row.reference_group}”, and the plain gap is "
        f"{words.number(row.plain_gap, signed=True)}"
        for row in records(clear.loc[clear["coefficient"].abs().nlargest(3).index])
    ]
    yield f"Among otherwise like users, {'; '.join(said) or 'no group differs significantly'}."


@tabulates("regression")
def _coefficients(place: View, table: pd.DataFrame) -> Blocks:
    terms = (table["group"] + " against " + table["reference_group"]).fillna("per unit")
    yield Grid(
        f"Coefficients for {place.measured(table)}, with {place.intervals()}; n = "
        f"{count(int(table['n'].max()), 'user')}. Bold "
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
