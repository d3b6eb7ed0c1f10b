"""Which measure groups are compared on, and which gaps between them are significant."""

import pandas as pd

from tastebook.core.columns import ACCURACY
from tastebook.presentation import words
from tastebook.presentation.rows import records
from tastebook.presentation.view import Place


def lead_measure(place: Place, of_users: bool) -> dict[str, str | None]:
    """The measure to lead with: the headline, unless unequal rating counts would bias it."""
    level, metric, ties = place.dataset.headline
    tests = place.table("subgroup_tests")
    if tests["uneven_counts"][(tests["unit"] == "user") == of_users].any():
        metric, ties = ACCURACY, "half"
    return {"level": level, "metric": metric, "ties": ties}


def group_rows(place: Place, name: str, of_users: bool, **measure: str | None) -> pd.DataFrame:
    table = place.table(name, **measure)
    return place.ordered(table[(table["unit"] == "user") == of_users])


def _points(value: float, row: object) -> str:
    return words.number(value, words.in_percent(row)) + " points" * words.in_percent(row)


def gap_sentence(place: Place, of_users: bool) -> str:
    lead = lead_measure(place, of_users)
    tests = group_rows(place, "subgroup_tests", of_users, **lead).dropna(subset="p_adjusted")
    if tests.empty:
        return (
            f"No gap was tested: that takes intervals, and two groups of {place.view.settings.min_group_size} or more."
        )
    measure, clear = words.measure_of(first := records(tests)[0]), tests[tests["p_adjusted"] < place.view.alpha]
    found = [
        f"{row.model} does worst where {row.attribute} is “{row.worst_group}”, {_points(row.gap, row)} below "
        f"“{row.best_group}”"
        for row in records(clear.sort_values("gap", ascending=False, kind="stable").head(3))
    ]
    more = f", and {len(clear) - 3} more in the table" if len(clear) > 3 else ""
    opening = (
        f"Significant gaps in {measure}: {'; '.join(found)}{more}." if found else f"No gap in {measure} is significant."
    )
    untested = [
        name
        for name in group_rows(place, "subgroups", of_users)["attribute"].unique()
        if name not in set(tests["attribute"])
    ]
    if untested:
        opening += f" The groups of {words.listed(untested)} are too small to test."
    if not (detectable := tests["detectable_gap"][tests["detectable_gap"] > 0].min()) > 0:
        return opening
    return (
        f"{opening} No test here could reliably detect a gap under {_points(detectable, first)}, "
        "so “not significant” does not mean “fair”."
    )
