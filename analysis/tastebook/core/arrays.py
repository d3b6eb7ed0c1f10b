"""Array types, and small operations on arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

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


def working_unit(values: ArrayLike, smallest: float = 1e-4) -> float:
    """Return what to divide these values by before squaring them: 1, unless their scale is extreme.

    The square of 1e300 overflows, that of 1e-300 is 0, and rounding to ten decimals ties all
    values near 1e-12. The unit is a power of two, so dividing by it is exact and keeps every tie.
    Values count as extreme if the largest is over 1e30, or under `smallest`.
    """
    largest = float(np.fmax.reduce(np.abs(values), axis=None, initial=0))  # fmax skips NaN
    if largest in (0, math.inf) or smallest < largest < 1e30:
        return 1.0
    return 2.0 ** (math.frexp(largest)[1] - 1)


def in_working_units(values: Floats) -> Floats:
    """Return values that are safe to square, for a statistic that does not depend on their scale."""
    unit = working_unit(values)
    return values if unit == 1 else values / unit


def standard_deviation(values: ArrayLike, ddof: int = 0) -> float:
    """Return the standard deviation, on any scale."""
    unit = working_unit(values)
    return float(np.std(np.divide(values, unit), ddof=ddof)) * unit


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
