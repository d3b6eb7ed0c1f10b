"""What would help most."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View
from tastebook.topics.planning.tables import LARGER_ERROR, NOW, SMALLER_ERROR

_BARELY_NARROWER = 0.9
"""An interval that keeps this share of its width in a study four times as large barely narrows."""


def _leaders(place: View, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the two best models, or of the only one."""
    top = [model for model in place.ranking()["model"] if model in {*table["model_a"], *table["model_b"]}][:2]
    tests = table[table["model_a"].isin(top) & table["model_b"].isin(top)]
    return tests if len(tests) else where(table, model_a=next(iter(top), ""), model_b=None)


def _test(row: Any) -> str:
    """Name the test that a row plans for. A stored plan with no `tests` had no correction."""
    tests = getattr(row, "tests", None)
    if words.given(tests) and tests > 1:
        return f"a test corrected for {words.whole(tests)} comparisons"
    return "a paired test"


def _to_collect(place: View, now: Any, larger: Any) -> str:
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


def _limit(place: View, now: Any, rows: pd.DataFrame) -> str:
    """Say what holds the interval's width up, if more raters would barely narrow it."""
    narrows = {}
    for row in records(where(rows, times=4)):
        narrows[row.change] = row.half_width < _BARELY_NARROWER * now.half_width
    if narrows and not any(narrows.values()):
        return "More data of any one kind would barely narrow the interval."
    if "users" in narrows and not narrows["users"] and narrows.get("clusters"):
        return (
            f"More raters would barely narrow the interval: the number of {place.dataset.clusters} is what limits it."
        )
    return ""


def _nothing_to_plan(row: Any) -> str:
    if words.given(row.model_b):
        return (
            f"The difference between {row.model_a} and {row.model_b} does not vary in this study, "
            f"as happens when two models rank alike. There is no error to plan a larger study from."
        )
    return f"The score of {row.model_a} does not vary in this study, so there is no error to plan a larger study from."


@describes("plan")
def _what_helps(place: View, table: pd.DataFrame) -> Iterator[str]:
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
    if words.given(now.model_b):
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
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    first = records(table)[0]
    if not first.half_width > 0:
        yield _nothing_to_plan(first)
        return
    yield (
        f"The difference in {place.measured(table)} between {first.model_a} and {first.model_b} "
        f"that {_test(first)} would find four times in five, if {place.title} grew. It is an "
        f"estimate from this study, and may be 30% smaller or 40% larger."
    )


@tabulates("plan")
def _sizes(place: View, table: pd.DataFrame) -> Blocks:
    rows = records(_leaders(place, table).dropna(subset="power"))
    if not rows:
        return
    first = rows[0]
    cells = []
    for row in rows:
        counts = [words.whole(count) for count in (row.users, row.clusters, row.per_user)]
        powers = [f"{power:.0%}" for power in (row.power, row.power_low, row.power_high)]
        cells.append([*counts, words.size(row.detectable, row), *powers])
    yield Grid(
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
