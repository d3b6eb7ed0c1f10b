"""What people preferred: mean rating or win rate by an attribute of the images, overall and by group of users."""

from collections.abc import Iterator

import numpy as np

from tastebook.analyses.scoring import Scorer, layout_of
from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import TIE, A, Row
from tastebook.core.data import Attribute, Rows
from tastebook.stats import means
from tastebook.stats.estimate import Scale


def _outcomes(attribute: Attribute, code: int, rows: Rows) -> tuple[Rows, Floats]:
    """The rows that speak of one group of images, and what each says. A tie is half a win."""
    sides = [side == code for side in attribute.sides(rows)]
    if len(sides) == 1:
        return rows.take(sides[0]), rows["rating"][sides[0]]
    against_others = sides[0] != sides[1]
    wins = np.where(rows["label"] >= TIE, 0.5, (rows["label"] == A) == sides[0])
    return rows.take(against_others), wins[against_others]


def preferences(scorer: Scorer) -> Iterator[Row]:
    dataset, settings, pairs = scorer.panel.dataset, scorer.settings, scorer.info.kind == "pairs"
    split = dataset.splits[scorer.panel.split]

    def cells(rows: Rows, values: Floats) -> Row:
        scale: Scale = "proportion" if pairs else "plain"
        return scorer.cells(means.mean(values, np.ones(len(rows)), layout_of(dataset, rows), settings.over, scale))

    for attribute in dataset.attributes:
        if attribute.unit != "item" or count_distinct(np.concatenate(attribute.sides(split))) < 2:
            continue
        for code, group in enumerate(attribute.groups):
            rows, values = _outcomes(attribute, code, split)
            if not len(rows):
                continue
            place = {"attribute": attribute.name, "group": group, "statistic": "win_rate" if pairs else "mean_rating"}
            yield place | cells(rows, values)
            for by in (other for other in dataset.attributes if other.unit == "user"):
                for member, name in enumerate(by.groups):
                    keep = by.codes[rows["user"]] == member
                    if count_distinct(rows["user"][keep]) >= settings.min_group_size:
                        yield place | {"by": by.name, "by_group": name} | cells(rows.take(keep), values[keep])
