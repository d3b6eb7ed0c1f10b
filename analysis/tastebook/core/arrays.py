"""Array types, and small operations on arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def run_starts(sorted_keys: Ints) -> Ints:
    """Return the position at which each run of equal keys begins."""
    first = np.ones(len(sorted_keys), dtype=bool)
    first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(first)


def count_distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def equal_on_paper(means: Floats, sizes: Floats) -> Floats:
    """Tie means that differ only by rounding. `sizes` is how large each one's terms were, or 0 where it is exact."""
    if not sizes.any():
        return means
    order = np.argsort(means)
    ordered, slack = means[order], 2 * np.finfo(float).eps * sizes[order]
    apart = np.append(True, ~(np.diff(ordered) <= slack[1:] + slack[:-1]))
    tied = np.empty_like(means)
    tied[order] = ordered[apart][np.cumsum(apart) - 1]
    return tied
