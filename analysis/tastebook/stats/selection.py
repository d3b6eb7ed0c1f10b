"""The rating of the image that a score picks from N of a prompt's images, exactly."""

import pandas as pd
from scipy.special import comb

from tastebook.core.arrays import Floats, Ints


def picked(score: Floats, prompt: Ints, candidates: int) -> Floats:
    """Each image's chance of being picked from a random subset of its prompt's. Tied images share theirs."""
    grouped = pd.Series(score).groupby(prompt)
    below, up_to, size = grouped.rank(method="min") - 1, grouped.rank(method="max"), grouped.transform("size")
    return ((comb(up_to, candidates) - comb(below, candidates)) / comb(size, candidates) / (up_to - below)).to_numpy()
