"""Gaps between groups in words."""

from collections.abc import Iterator

import pandas as pd

from tastebook.core.columns import ACCURACY
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, Grid
from tastebook.render.rows import records, where
from tastebook.render.tabular import crosstab, lower_note
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


def _unit(place: View, table: pd.DataFrame) -> str:
    """What the groups are made of."""
    things = {"ratings": "images", "pairs": "pairs"}[place.dataset.kind]
    return " or ".join(dict.fromkeys("users" if unit == "user" else things for unit in table["unit"]))


def _points(value: float, row: object) -> str:
    return f"{words.number(value, True)} points" if words.in_percent(row) else words.number(value)


@describes("subgroups")
def _gaps(place: View, table: pd.DataFrame) -> Iterator[str]:
    attributes = list(table["attribute"].unique())
    tests = place.related(table, "subgroup_tests", attribute=attributes)
    if tests["uneven_counts"].any():
        way = (
            "Accuracy leads instead" if place.measure(table).metric == ACCURACY else "Compare them on pairwise accuracy"
        )
        yield f"Users in these groups have unequal numbers of ratings, which biases correlations. {way}."
    if (tests := tests.dropna(subset="p_adjusted")).empty:
        yield f"No gap was tested: that takes intervals, and two groups of {place.min_size(table)} or more."
        return
    measure, clear = place.measured(tests), tests[tests["p_adjusted"] < place.alpha]
    found = [
        f"{row.model} does worst where {row.attribute} is “{row.worst_group}”, {_points(row.gap, row)} behind "
        f"“{row.best_group}”"
        for row in records(clear.sort_values("gap", ascending=False, kind="stable").head(3))
    ]
    more = f", and {len(clear) - 3} more in the table" if len(clear) > 3 else ""
    said = (
        f"Significant gaps in {measure}: {'; '.join(found)}{more}." if found else f"No gap in {measure} is significant."
    )
    if untested := [name for name in attributes if name not in set(tests["attribute"])]:
        said += f" The groups of {words.listed(untested)} are too small to test."
    if (detectable := tests["detectable_gap"][tests["detectable_gap"] > 0].min()) > 0:
        said += (
            f" No test here could reliably detect a gap under {_points(detectable, records(tests)[0])}, "
            "so “not significant” does not mean “fair”."
        )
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
    return Grid(
        f"{opening} in {place.measured(tests)}. A gap is the distance from the best group to the worst"
        f"{', in points' if percent else ''}, and is bold if significant. The test is over all groups at once, "
        "Holm-corrected over attributes. “Detectable” is the smallest true gap that the test would find four times in "
        "five.",
        ["Model", "Attribute", "Worst group", "Gap", "Adjusted p", "Detectable"],
        [
            [
                row.model,
                row.attribute,
                row.worst_group,
                Cell(words.number(row.gap, percent), bold=row.p_adjusted < place.alpha),
                words.p_value(row.p_adjusted),
                words.number(row.detectable_gap, percent),
            ]
            for row in records(tests)
        ],
        text_columns=3,
    )


@tabulates("subgroup_tests")
def _every_gap(place: View, tests: pd.DataFrame) -> Blocks:
    yield _gap_grid(place, tests, "Gaps")


@tabulates("subgroup_tests", "widest")
def _widest(place: View, tests: pd.DataFrame) -> Blocks:
    widest = tests.loc[tests.groupby("model", sort=False)["gap"].idxmax()]
    yield _gap_grid(place, widest, "Each model’s widest gap")


@describes("subgroup_gains")
def _best_and_worst(place: View, table: pd.DataFrame) -> Iterator[str]:
    if len(valued := table.dropna(subset="difference")):
        most, least = records(
            place.best_first(where(valued, model=valued["model"].iloc[0]), "difference").iloc[[0, -1]]
        )
        yield (
            f"On {place.title}, {most.model} differs from {most.baseline} by {words.stated(most, 'difference')} where "
            f"{most.attribute} is “{most.group}”, and by {words.stated(least, 'difference')} where {least.attribute} "
            f"is “{least.group}”. These are its best and worst groups in {place.measured(table)}."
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
    clear = table[(table["p_adjusted"] < place.alpha) & table["group"].notna()]
    said = [
        f"{row.model} differs by {words.stated(row, 'coefficient')} in {place.measured(table)} where {row.attribute} "
        f"is “{row.group}”, against “{row.reference_group}”"
        for row in records(clear.loc[clear["coefficient"].abs().nlargest(3).index])
    ]
    yield f"On {place.title}, after adjustment, {'; '.join(said) or 'no group differs significantly'}."


@tabulates("regression")
def _coefficients(place: View, table: pd.DataFrame) -> Blocks:
    terms = (table["group"] + " against " + table["reference_group"]).fillna("per unit")
    caption = (
        f"Coefficients for {place.measured(table)}, with {place.intervals()}; n = {table['n'].max():,} users. Bold "
        f"ones are significant after Holm’s correction over a model’s terms.{lower_note(place, table)}"
    )
    marked = table.assign(group=terms, bold=table["p_adjusted"] < place.alpha)
    yield crosstab(marked, {"attribute": "Attribute", "group": "Term"}, "model", "coefficient", caption)
