"""Best of N: the rating of the image that a score picks from N of a prompt's images.

The mean over all subsets of N images has a closed form, so nothing is sampled.
"""

import math
import sys
from dataclasses import replace

import pandas as pd
from scipy.special import comb

from tastebook.core.arrays import Floats, Ints
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import divided, interval


def picked(score: Floats, prompt: Ints, candidates: int) -> Floats:
    """Return each image's chance of being picked from a random subset of its prompt's images.

    The subset has `candidates` images, and the highest score wins. Tied images share their chance.
    """
    by_prompt = pd.Series(score).groupby(prompt)
    lower = by_prompt.rank(method="min") - 1
    lower_or_tied = by_prompt.rank(method="max")
    size = by_prompt.transform("size")
    # A score wins the subsets that have nothing higher, except those that have only lower scores.
    subsets_won = comb(lower_or_tied, candidates) - comb(lower, candidates)
    tied = lower_or_tied - lower
    return (subsets_won / comb(size, candidates) / tied).to_numpy()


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
