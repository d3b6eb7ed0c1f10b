"""Find the data sets of a suite whose errors go together, from the IDs that they share."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.engine.scoring import Scorer


class Linked(NamedTuple):
    """Data sets that share images, prompts or raters, and the overlap of every two of them."""

    scorers: list[Scorer]
    overlap: Floats


def _shares(ids: pd.Index | pd.Series, codes: Ints) -> pd.Series:
    """Return the share of the rows that each ID has. `codes` gives each row's place in `ids`."""
    shares = pd.Series(np.bincount(codes, minlength=len(ids)) / len(codes), index=pd.Index(ids))
    shares = shares[(shares.to_numpy() > 0) & shares.index.notna() & (shares.index != "")]
    return shares.groupby(shares.index.astype(str)).sum()


def _shares_by_unit(scorer: Scorer) -> dict[str, pd.Series]:
    """Return the shares of the scored rows by image, prompt and rater, where those are named."""
    dataset = scorer.panel.dataset
    rows = scorer.panel.rows
    if not len(rows):
        return {}
    images = np.concatenate([rows[side] for side in ("item", "item_b") if side in rows.columns])
    shares = {"image": _shares(dataset.items.index, images)}
    for name in ("prompt_id", "prompt"):
        if name in dataset.items:
            shares[name] = _shares(dataset.items[name], images)
    if dataset.pair_prompts is not None:
        shares["prompt"] = _shares(dataset.pair_prompts, rows["pair"])
    if scorer.info.has_users:
        shares["rater"] = _shares(dataset.users.index, rows["user"])
    return shares


def _overlap(first: dict[str, pd.Series], second: dict[str, pd.Series]) -> float:
    """Return about the largest correlation that the errors of two data sets can have.

    If shares p and q of their rows are on common units, then about those shares of their variances
    are too. By the Cauchy–Schwarz inequality the correlation is then at most √(pq). Images lie
    within prompts, so the larger of those overlaps counts. Raters are another source of error.
    """
    by_unit = {}
    for unit in first.keys() & second.keys():
        common = first[unit].index.intersection(second[unit].index)
        by_unit[unit] = float(np.sqrt(first[unit][common].sum() * second[unit][common].sum()))
    through_raters = by_unit.pop("rater", 0.0)
    return min(1.0, through_raters + max(by_unit.values(), default=0.0))


def linked_groups(members: list[Scorer]) -> list[Linked]:
    """Divide data sets into groups that share nothing. One file's dimensions overlap wholly."""
    from scipy.sparse.csgraph import connected_components

    files = [scorer.info.family or scorer.info.name for scorer in members]
    overlap = np.eye(len(members))
    for i, j in combinations(range(len(members)), 2):
        if files[i] == files[j]:
            overlap[i, j] = 1.0
        else:
            first = members[i].remembered(_shares_by_unit)
            second = members[j].remembered(_shares_by_unit)
            overlap[i, j] = _overlap(first, second)
        overlap[j, i] = overlap[i, j]

    group_count, group_of = connected_components(overlap > 0, directed=False)
    groups = []
    for group in range(group_count):
        places = np.flatnonzero(group_of == group)
        groups.append(Linked([members[i] for i in places], overlap[np.ix_(places, places)]))
    return groups
