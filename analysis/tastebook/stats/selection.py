"""Best of N: the rating of the image that a score picks from N of a prompt's images.

The mean over all subsets of N images has a closed form, so nothing is sampled. Where people
ranked the images and did not rate them, `Rankings` turns their ranks into ratings.
"""

import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import comb

from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import divided, interval


class Rankings:
    """The rankings that some pairs were expanded from.

    An entry is one image in one ranking. `ranking` numbers each pair's ranking from 0 with no gaps,
    and `item_a` and `item_b` are the pair's images.
    """

    def __init__(self, ranking: Ints, item_a: Ints, item_b: Ints) -> None:
        n_items = max(item_a.max(initial=0), item_b.max(initial=0)) + 1
        keys = np.concatenate([ranking * n_items + item_a, ranking * n_items + item_b])
        entries, entry_of_side = np.unique(keys, return_inverse=True)
        self._entry_of_side = entry_of_side
        self.of_pair = ranking
        self.of_entry: Ints = entries // n_items
        self.sizes: Ints = np.bincount(self.of_entry)

        # Wins give the order only if every two of a ranking's images meet equally often.
        lower, higher = np.sort(entry_of_side.reshape(2, -1), axis=0)
        meetings = pd.Series(lower * len(entries) + higher)
        times_met = meetings.groupby(meetings).transform("size").groupby(ranking)
        possible_pairs = self.sizes * (self.sizes - 1) // 2
        balanced = times_met.min() == times_met.max()
        all_met = times_met.size() == times_met.max() * possible_pairs
        self.is_complete: Bools = (balanced & all_met).to_numpy()

    def wins(self, wins_of_a: Floats) -> Floats:
        """Return each entry's wins, given side a's on each pair: 1, 0, or a half for a tie."""
        wins_of_side = np.concatenate([wins_of_a, 1 - wins_of_a])
        return np.bincount(self._entry_of_side, wins_of_side).astype(float)

    def ratings(self, wins_of_a: Floats) -> Floats:
        """Return each entry's mid-rank, rescaled to 1 for its ranking's best and 0 for its worst.

        In a ranking whose images all tie, each gets a half.
        """
        wins = pd.Series(self.wins(wins_of_a))
        fewest = wins.groupby(self.of_entry).transform("min")
        most = wins.groupby(self.of_entry).transform("max")
        return ((wins - fewest) / (most - fewest)).fillna(0.5).to_numpy()


def picked(score: Floats, prompt: Ints, candidates: int) -> Floats:
    """Return each image's chance of being picked from a random subset of its prompt's images.

    The subset has `candidates` images, and the highest score wins. Tied images share their chance.
    """
    by_prompt = pd.Series(score).groupby(prompt)
    lower = by_prompt.rank(method="min").to_numpy() - 1
    lower_or_tied = by_prompt.rank(method="max").to_numpy()
    size = np.bincount(prompt)[prompt]
    # A score wins the subsets that have nothing higher, except those that have only lower scores.
    subsets_won = comb(lower_or_tied, candidates) - comb(lower, candidates)
    tied = lower_or_tied - lower
    return subsets_won / comb(size, candidates) / tied


def bounded_interval(
    mean: Estimate, lowest: float, highest: float, confidence_level: float
) -> tuple[float, float]:
    """Return Wilson's interval for a mean of ratings that lie between `lowest` and `highest`.

    Near the top of the scale, a sample may hold few of a model's rare failures, or none. A t
    interval is then too short below, and passes the top. Wilson's reaches further towards the
    middle of the scale, and stays within it. Far from the ends the two nearly agree.
    """
    if mean.replicates is None or lowest == highest:
        return math.nan, math.nan
    span = highest - lowest
    rescaled = divided(mean, span)
    assert rescaled.replicates is not None
    share = replace(
        rescaled,
        value=min(1.0, max(0.0, (mean.value - lowest) / span)),
        scale="proportion",
        # Ratings between the ends vary less than wins and losses do, so their effective sample
        # size rightly exceeds the number of prompts, and must not be capped at it.
        replicates=replace(rescaled.replicates, rows=sys.maxsize),
    )
    low, high = interval(share, confidence_level)
    # Rounding on the way back must not leave the mean outside its interval.
    return min(mean.value, lowest + low * span), max(mean.value, highest - (1 - high) * span)
