"""Score a model in each group of an attribute, and keep small groups' names out of a book."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import count_distinct
from tastebook.core.data import Attribute
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import keyed
from tastebook.engine.scoring import Estimates
from tastebook.stats.estimate import Estimate

_KEYS = ["dataset", "split", "model", "attribute", "level", "metric", "ties"]


class Group(NamedTuple):
    """`size` counts users for an attribute of users, and else images or pairs. A small group's values are NaN."""

    name: str
    size: int
    estimates: Estimates


def groups(grouping: Grouping, model: str, attribute: Attribute) -> Iterator[Group]:
    """Each table scores the groups anew: keeping their jackknife terms would take rows × attributes × models."""
    scorer, least = grouping.scorer, grouping.min_size
    rows, users = scorer.panel.rows, scorer.scores(model).users
    everyone = count_distinct(rows["user"]) if users is None else int(users.scored.sum())
    for code, name, keep in grouping.members(attribute):
        if attribute.unit == "user" and users is not None:
            estimates = keyed("user", users.mean(attribute.codes == code))
            size = estimates[scorer.headline].n
        else:
            estimates = scorer.within(keep).headline_level(model)
            counted = "user" if attribute.unit == "user" else "item" if scorer.info.kind == "ratings" else "pair"
            size = count_distinct(rows[counted][keep])
        # Images that few people rated, or one rater's session, make a group as small as those people are few.
        people = estimates[scorer.headline].n if users is not None else count_distinct(rows["user"][keep])
        if size < least or people < min(least, everyone):
            estimates = {key: Estimate(np.nan, estimate.n, estimate.scale) for key, estimate in estimates.items()}
        yield Group(name, size, estimates)


def merge_small_groups(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Replace each attribute's groups that have no value with one unnamed row, after its other groups."""
    if not (small := table["value" if "value" in table else "difference"].isna()).any():
        return table
    sums = table[small].groupby(_KEYS, dropna=False, sort=False)[["n", "size"]].transform("sum")
    merged = (
        table[small].assign(group=f"(groups under {min_size})", n=sums["n"], size=sums["size"]).drop_duplicates(_KEYS)
    )
    block = table.groupby(_KEYS[:4], sort=False).ngroup()
    both = pd.concat([table[~small], merged])
    return both.loc[block[both.index].sort_values(kind="stable").index].reset_index(drop=True)
