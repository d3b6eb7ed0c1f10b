"""Score a model in each group of an attribute, and keep small groups' names out of a book."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.data import Attribute
from tastebook.core.errors import count
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import keyed
from tastebook.engine.scoring import Estimates
from tastebook.stats.estimate import Estimate

_KEYS = ["dataset", "split", "model", "attribute", "level", "metric", "ties"]
_NO_CODE = -1


class Group(NamedTuple):
    """`size` counts users for an attribute of users, and else images or pairs. A small group's values are NaN."""

    code: int
    name: str
    size: int
    estimates: Estimates


def groups(grouping: Grouping, model: str, attribute: Attribute) -> Iterator[Group]:
    """Each table scores the groups anew: keeping their jackknife terms would take rows × attributes × models."""
    scorer, least = grouping.scorer, grouping.min_size
    users = scorer.scores(model).users
    for code, name, keep in grouping.members(attribute):
        if attribute.unit == "user" and users is not None:
            estimates = keyed("user", users.mean(attribute.codes == code))
            large = (size := estimates[scorer.headline].n) >= least
        else:
            estimates, size = scorer.within(keep).headline_level(model), grouping.size(attribute, keep)
            large = (
                grouping.is_large(attribute, keep)
                if users is None
                else size >= least and estimates[scorer.headline].n >= min(least, users.scored.sum())
            )
        if not large or code in attribute.hidden:
            estimates = _without_values(estimates)
        yield Group(code, name, size, estimates)
    left_out = grouping.left_out(attribute)
    if left_out is not None:
        # They share one row, so that the sizes still add up to the whole split.
        estimates = scorer.within(left_out.rows).headline_level(model)
        name = f"({count(left_out.groups, 'other group')})"
        size = grouping.size(attribute, left_out.rows)
        yield Group(_NO_CODE, name, size, _without_values(estimates))


def _without_values(estimates: Estimates) -> Estimates:
    return {key: Estimate(np.nan, value.n, value.scale) for key, value in estimates.items()}


def merge_small_groups(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Replace each attribute's groups that have no value with one unnamed row, after its other groups."""
    if not (small := table["value" if "value" in table else "difference"].isna()).any():
        return table
    sums = table[small].groupby(_KEYS, dropna=False, sort=False)[["n", "size"]].transform("sum")
    largest = table[small].groupby(_KEYS[:4], sort=False)["size"].transform("max")
    name = np.where(largest < min_size, f"(groups under {min_size})", "(groups not shown)")
    merged = table[small].assign(group=name, n=sums["n"], size=sums["size"]).drop_duplicates(_KEYS)
    block = table.groupby(_KEYS[:4], sort=False).ngroup()
    both = pd.concat([table[~small], merged])
    return both.loc[block[both.index].sort_values(kind="stable").index].reset_index(drop=True)
