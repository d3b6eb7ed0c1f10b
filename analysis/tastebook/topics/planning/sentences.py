"""What would help most."""

from collections.abc import Iterator

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records, where
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View
from tastebook.topics.planning.tables import NOW


def _leaders(place: View, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the two best models, or of the only one."""
    top = [model for model in place.ranking()["model"] if model in {*table["model_a"], *table["model_b"]}][:2]
    tests = table[table["model_a"].isin(top) & table["model_b"].isin(top)]
    return tests if len(tests) else where(table, model_a=next(iter(top), ""), model_b=None)


def _named(place: View, change: str) -> str:
    return {"users": "raters", "clusters": place.dataset.clusters, "per_user": f"{place.dataset.kind} from each rater"}[
        change
    ]


@describes("plan")
def _what_helps(place: View, table: pd.DataFrame) -> Iterator[str]:
    rows = _leaders(place, table)
    if len(now := records(where(rows, change=NOW))) and len(doubled := where(rows, times=2)):
        first, best = now[0], records(doubled.sort_values("half_width", kind="stable"))[0]
        more = (
            f"twice the {_named(place, best.change)} would help most"
            if len(doubled) > 1
            else f"twice the {_named(place, best.change)} would help"
        )
        if words.given(first.model_b):
            yield (
                f"Between {first.model_a} and {first.model_b}, this study reliably detects a difference of "
                f"{words.size(first.detectable, first)}; {more}, and bring that to about "
                f"{words.size(best.detectable, best)}."
            )
        else:
            yield (
                f"The interval of {first.model_a} is about ±{words.size(first.half_width, first)}; {more}, and bring "
                f"that to about ±{words.size(best.half_width, best)}."
            )


@captions("plan")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    first = records(table)[0]
    yield (
        f"The difference in {place.measured(table)} between {first.model_a} and {first.model_b} that one uncorrected "
        f"test would find four times in five, if {place.title} grew. It is an estimate from this study, and may be "
        f"off by a third."
    )


@tabulates("plan")
def _sizes(place: View, table: pd.DataFrame) -> Blocks:
    if rows := records(_leaders(place, table).dropna(subset="power")):
        yield Grid(
            f"{rows[0].model_a} against {rows[0].model_b}. The power is for a true difference of "
            f"{words.size(rows[0].difference, rows[0])}, and its range for an error 1.4 or 0.7 times as large as "
            f"planned.",
            ["Raters", place.dataset.clusters.capitalize(), "For each rater", "Detectable", "Power"],
            [
                [
                    *map(words.whole, (row.users, row.clusters, row.per_user)),
                    words.size(row.detectable, row),
                    f"{row.power:.0%} ({row.power_low:.0%} to {row.power_high:.0%})",
                ]
                for row in rows
            ],
            text_columns=0,
        )
