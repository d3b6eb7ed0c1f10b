"""Compute tie-calibrated accuracy (Deutsch et al. 2023).

It is the share of all pairs of images whose relation in the scores `x` (less, equal or greater) is
their relation in the ratings `y`. Scores within epsilon count as equal, and epsilon is tuned to
give the highest accuracy.
"""

import numpy as np

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError

_BINS = 1 << 14
_MOST_IMAGES = 200_000


def calibrate(x: Floats, y: Floats) -> tuple[float, float]:
    """Return the best accuracy and the least epsilon that gives it, exactly.

    As epsilon passes a pair's gap in x, the pair becomes a tie. That gains 1 if the ratings are
    tied, and loses 1 if the pair was in the right order (concordant). There are too many gaps to
    sort, so we first count them in bins, and then sort only the bins that could hold the best.
    """
    from tastebook.stats import kernels

    if len(x) > _MOST_IMAGES:
        raise InputError(
            "tie_calibrated_accuracy compares all pairs, and takes up to "
            f"{_MOST_IMAGES:,} images. Leave it out."
        )
    # Images with the same score and rating become one weighted point.
    distinct, counts = np.unique(np.stack([x, y], axis=1), axis=0, return_counts=True)
    points = (distinct[:, 0].copy(), distinct[:, 1].copy(), counts.astype(float))
    span = np.ptp(x)
    scale = (_BINS - 1) / (span if span else 1)

    no_bins = np.zeros(_BINS, dtype=bool)
    bin_sums, _ = kernels.gaps_in_bins(*points, scale, no_bins, 0)
    tied, concordant, pairs = bin_sums.T
    bin_gain = tied - concordant
    gain_before = np.cumsum(bin_gain) - bin_gain
    best_at_an_edge = max((gain_before + tied - concordant).max(), 0)
    # At best, all of a bin's ties come before any of its concordant pairs.
    promising = (tied > 0) & (gain_before + tied >= best_at_an_edge)

    _, listed = kernels.gaps_in_bins(*points, scale, promising, int(pairs[promising].sum()))
    pair_gaps, pair_gains = listed.T
    gaps, gap_of_pair = np.unique(pair_gaps, return_inverse=True)
    from_promising_bins = np.cumsum(np.bincount(gap_of_pair, pair_gains))
    from_other_bins = np.cumsum(bin_gain * ~promising)[(gaps * scale).astype(int)]
    epsilons = np.append(0, gaps)
    gains = np.append(0, from_promising_bins + from_other_bins)

    identical_pairs = (counts * (counts - 1) / 2).sum()
    right = concordant.sum() + identical_pairs + gains.max()
    all_pairs = len(x) * (len(x) - 1) / 2
    return float(right / all_pairs), float(epsilons[gains.argmax()])


def accuracy(x: Floats, y: Floats) -> float:
    """Return the accuracy at the best epsilon."""
    value, _ = calibrate(x, y)
    return value


def deletions(x: Floats, y: Floats) -> Floats:
    """Return how the accuracy changes when each image alone is left out, with epsilon fixed."""
    from tastebook.stats import kernels

    value, epsilon = calibrate(x, y)
    right_by_image = kernels.agreeing_pairs(x, y, epsilon)
    right_left = right_by_image.sum() / 2 - right_by_image
    pairs_left = max((len(x) - 1) * (len(x) - 2) / 2, 1)
    return right_left / pairs_left - value
