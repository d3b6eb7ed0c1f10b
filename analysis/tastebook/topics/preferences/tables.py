"""Mean rating or win rate by an attribute of the images, overall and by group of users."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import TIE, A, Value
from tastebook.core.data import Attribute, Rows
from tastebook.engine.declare import table
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.stats import means
from tastebook.stats.estimate import Scale

_STATISTICS: dict[str, tuple[str, Scale]] = {"ratings": ("mean_rating", "plain"), "pairs": ("win_rate", "proportion")}


class Preference(NamedTuple):
    attribute: str
    group: str
    by: str | None
    by_group: str | None
    statistic: str
    value: Value


def _outcomes(attribute: Attribute, code: int, rows: Rows) -> tuple[Rows, Floats]:
    """The rows that speak of one group of images, and what each says. A tie is half a win."""
    sides = [side == code for side in attribute.sides(rows)]
    if len(sides) == 1:
        return rows.take(sides[0]), rows["rating"][sides[0]]
    against_others = sides[0] != sides[1]
    wins = np.where(rows["label"] >= TIE, 0.5, (rows["label"] == A) == sides[0])
    return rows.take(against_others), wins[against_others]


@table("preferences", rows=Preference, sees="split", publish="whole")
def preferences(
    scorer: Scorer, *, by: Chosen = None, bands: Cuts = None, min_group_size: int | None = None
) -> Iterator[Preference]:
    """Mean rating or win rate by an attribute of the images. `by` and `by_group` are null for all users together."""
    dataset, grouping = scorer.panel.dataset, Grouping(scorer, by, bands, min_group_size)
    split, (statistic, scale) = dataset.splits[scorer.panel.split], _STATISTICS[scorer.info.kind]

    def mean(rows: Rows, values: Floats) -> Value:
        return scorer.value(
            means.mean(values, np.ones(len(rows)), layout_of(dataset, rows), scorer.settings.over, scale)
        )

    of_items = [one for one in grouping.chosen if one.unit == "item"]
    for attribute in of_items or [one for one in Grouping(scorer, None, bands).chosen if one.unit == "item"]:
        if count_distinct(np.concatenate(attribute.sides(split))) < 2:
            continue
        for code, group in enumerate(attribute.groups):
            rows, values = _outcomes(attribute, code, split)
            if not len(rows):
                continue
            yield Preference(attribute.name, group, None, None, statistic, mean(rows, values))
            for other in (one for one in grouping.chosen if one.unit == "user"):
                for member, name in enumerate(other.groups):
                    keep = other.codes[rows["user"]] == member
                    if count_distinct(rows["user"][keep]) >= grouping.min_size:
                        value = mean(rows.take(keep), values[keep])
                        yield Preference(attribute.name, group, other.name, name, statistic, value)
