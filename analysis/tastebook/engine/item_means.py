"""Decide which means over groups of images a site may publish.

Several tables average the same judgements, and a reader can subtract one table from another. Each
of them therefore starts from the same record of what the site shows.
"""

from collections.abc import Callable
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.data import Attribute, Rows
from tastebook.engine.scoring import Scorer
from tastebook.stats.disclosure import FEWEST, PublishedSums, raters_by_group, safe_parts


def raters_of(rows: Rows, has_users: bool) -> Ints:
    """Return each row's rater. Where raters are unknown, each row counts as a different one."""
    return rows["user"] if has_users else np.arange(len(rows))


def withheld_bins(
    scorer: Scorer,
    model: str,
    bins_of: Callable[[int, int], Ints],
    size: int,
) -> Bools:
    """Return which bins of a model's curve would give a rater away in at least one run or draw.

    `bins_of` gives each row's bin for a run and a draw, or −1 where the curve leaves the row out.
    """
    withheld = np.zeros(size, dtype=bool)
    for run, draw in chain(*scorer.run_draw_pairs(model)):
        bins = bins_of(run, draw)
        counted = bins >= 0
        raters = raters_of(scorer.draws[draw].rows, scorer.info.has_users)
        occupied = np.bincount(bins[counted], minlength=size) > 0
        withheld |= occupied & ~safe_parts(bins[counted], raters[counted], size)
    return withheld


def _row_keys(rows: Rows) -> pd.MultiIndex:
    """Identify each row by its rater and images, numbering a rater's repeated votes."""
    columns = [name for name in ("user", "item", "item_b") if name in rows.columns]
    keys = pd.DataFrame({name: rows[name] for name in columns})
    return pd.MultiIndex.from_frame(keys.assign(repeat=keys.groupby(columns).cumcount()))


class ItemMeans:
    """A record of the means that a site has published for groups of one split's images.

    It starts with the split's total and the study's own groups of images, since the downloads have
    those whatever a page chooses.
    """

    def __init__(self, scorer: Scorer) -> None:
        dataset = scorer.aligned_split.dataset
        self._split = dataset.splits[scorer.aligned_split.split]
        self._has_users = scorer.info.has_users
        self._raters = raters_of(self._split, self._has_users)
        self._sums = PublishedSums(self._raters)
        self._shown: dict[tuple[str, tuple[str, ...], int], Bools] = {}
        for attribute in dataset.attributes:
            if attribute.unit == "item":
                self.shown_groups(attribute, scorer.settings.min_group_size)

    def shown_groups(self, attribute: Attribute, min_size: int) -> Bools:
        """Return which groups of an attribute may have their mean rating or win rate published."""
        key = (attribute.name, attribute.groups, min_size)
        if key not in self._shown:
            sides = attribute.sides(self._split)
            weights = np.ones(len(self._split))
            wanted = np.ones(len(attribute.groups), dtype=bool)
            self._shown[key] = self.admit(self._split, sides, weights, wanted, min_size)
        return self._shown[key]

    def admit(
        self,
        rows: Rows,
        sides: list[Ints],
        weights: Floats,
        wanted: Bools,
        min_size: int,
    ) -> Bools:
        """Return which groups' weighted means over `rows` may be shown, and record them as shown.

        `sides` has each row's group, or for pairs each side's. `wanted` marks the groups that the
        table would like to show, and each of them needs `min_size` raters.
        """
        if len(rows) == len(self._split):
            positions = np.arange(len(rows))
        else:
            positions = _row_keys(self._split).get_indexer(_row_keys(rows))

        # A vote counts for one image's group and against the other's. If both images are in the
        # same group, it cancels out.
        signs = [1, -1] if len(sides) == 2 else [1]
        signed = np.concatenate([sign * weights for sign in signs])
        cells = (np.tile(positions, len(sides)), np.concatenate(sides))
        sums = sparse.coo_array((signed, cells), (len(self._split), len(wanted))).tocsr()

        row, group = sums.nonzero()
        raters = raters_by_group(group, self._raters[row], len(wanted))
        if self._has_users:  # in a small study, all of its raters are enough
            min_size = min(min_size, count_distinct(self._raters[row]))
        return self._sums.admit(sums, wanted & (raters >= max(min_size, FEWEST)))
