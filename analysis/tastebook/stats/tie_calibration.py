"""Accuracy over all pairs of images, where scores within the best epsilon count as equal (Deutsch et al. 2023)."""

import numpy as np

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError

_BINS, _MOST_IMAGES = 1 << 14, 200_000


def calibrate(x: Floats, y: Floats) -> tuple[float, float]:
    """Return the accuracy and the least epsilon that gives it, exactly. Only gaps that could be the best are sorted."""
    from tastebook.stats import kernels

    if len(x) > _MOST_IMAGES:
        raise InputError(
            f"tie_calibrated_accuracy compares all pairs, and takes up to {_MOST_IMAGES:,} images. Leave it out."
        )
    distinct, counts = np.unique(np.stack([x, y], axis=1), axis=0, return_counts=True)
    points = distinct[:, 0].copy(), distinct[:, 1].copy(), counts.astype(float)
    scale = (_BINS - 1) / (np.ptp(x) or 1)
    tied, concordant, pairs = kernels.gaps_in_bins(*points, scale, np.zeros(_BINS, dtype=bool), 0)[
        0
    ].T
    before = np.cumsum(tied - concordant) - (tied - concordant)
    wanted = (tied > 0) & (before + tied >= max((before + tied - concordant).max(), 0))
    gaps, changes = kernels.gaps_in_bins(*points, scale, wanted, int(pairs[wanted].sum()))[1].T
    gaps, which = np.unique(gaps, return_inverse=True)
    gains = (
        np.cumsum(np.bincount(which, changes))
        + np.cumsum((tied - concordant) * ~wanted)[(gaps * scale).astype(int)]
    )
    gaps, gains = np.append(0, gaps), np.append(0, gains)
    right = concordant.sum() + (counts * (counts - 1) / 2).sum() + gains.max()
    return float(right / (len(x) * (len(x) - 1) / 2)), float(gaps[gains.argmax()])


def accuracy(x: Floats, y: Floats) -> float:
    return calibrate(x, y)[0]


def deletions(x: Floats, y: Floats) -> Floats:
    """These hold epsilon fixed."""
    from tastebook.stats import kernels

    value, epsilon = calibrate(x, y)
    own = kernels.agreeing_pairs(x, y, epsilon)
    return (own.sum() / 2 - own) / max((len(x) - 1) * (len(x) - 2) / 2, 1) - value
