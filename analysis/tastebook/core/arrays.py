"""Array types, and the basic operations on arrays that the statistics are built from.

Some keep results right on extreme scales, or in spite of rounding. The others sort faster than
NumPy's own `argsort`, since sorting is much of the cost of a rank correlation.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# `argsort` rounds each value to an integer with a number of bits in this range. A float holds 53.
_MOST_VALUE_BITS = 50
_FEWEST_VALUE_BITS = 8


def run_starts(sorted_keys: Ints) -> Ints:
    """Return the position at which each run of equal keys begins."""
    first = np.ones(len(sorted_keys), dtype=bool)
    first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(first)


def count_distinct(codes: Ints) -> int:
    """Return the number of distinct values among non-negative codes."""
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
    """Return values that are safe to square, for a statistic that ignores their scale."""
    unit = working_unit(values)
    return values if unit == 1 else values / unit


def standard_deviation(values: ArrayLike, ddof: int = 0) -> float:
    """Return the standard deviation, on any scale."""
    unit = working_unit(values)
    return float(np.std(np.divide(values, unit), ddof=ddof)) * unit


def tie_within_rounding(means: Floats, magnitudes: Floats) -> Floats:
    """Return the means, with those that differ only by rounding error made exactly equal.

    The mean of 0.1 and 0.5 should tie with that of 0.2 and 0.4, or ranks would depend on rounding.
    `magnitudes` sets each mean's tolerance. Each is on the scale of the largest value that was
    averaged, or 0 where the mean is exact.
    """
    if not magnitudes.any():
        return means
    order = np.argsort(means)
    ascending = means[order]
    slack = 2 * np.finfo(float).eps * magnitudes[order]
    same_as_previous = np.diff(ascending) <= slack[1:] + slack[:-1]
    starts_group = np.append(True, ~same_as_previous)
    tied = np.empty_like(means)
    tied[order] = ascending[starts_group][np.cumsum(starts_group) - 1]
    return tied


def sort_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return non-negative keys sorted, and the stable permutation that sorts them."""
    bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # NumPy sorts values several times faster than it argsorts. So we sort the keys themselves, with
    # each one's position carried in its low bits.
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def _argsort_whole_numbers(offsets: Ints, span: int, groups: Ints | None) -> Ints:
    """Return the stable order of integers from 0 to `span`, within any groups."""
    keys = offsets if groups is None else offsets + groups * (span + 1)
    if keys.max() < 1 << 16:
        # NumPy has a radix sort for 16-bit integers.
        return np.argsort(keys.astype(np.uint16), kind="stable")
    _, order = sort_keys(keys)
    return order


def argsort(values: Floats, groups: Ints | None = None) -> Ints:
    """Return the stable order of finite values, or their order within each of the `groups`.

    `groups` must ascend. The result is that of `np.lexsort`, but faster: the values are rounded
    onto integers for `sort_keys`, and only those that round alike are then compared exactly.
    """
    # A key must hold a row's group, its rounded value and its position.
    group_bits = 0 if groups is None else int(groups.max(initial=0)).bit_length()
    value_bits = min(_MOST_VALUE_BITS, 62 - len(values).bit_length() - group_bits)
    if len(values) < 2 or value_bits < _FEWEST_VALUE_BITS:
        return np.lexsort((values,) if groups is None else (values, groups))

    # These are halved so that the span cannot overflow.
    half_low = values.min() / 2
    half_span = values.max() / 2 - half_low
    if half_span < 128 and (values == np.rint(values)).all():  # as ratings often are
        offsets = (values - 2 * half_low).astype(np.int64)
        return _argsort_whole_numbers(offsets, int(2 * half_span), groups)

    fractions = (values / 2 - half_low) / (half_span if half_span else 1.0)
    keys = (fractions * ((1 << value_bits) - 1)).astype(np.int64)
    if groups is not None:
        keys |= groups << value_bits
    keys, order = sort_keys(keys)

    # Rounding may have given different values one key. Sort again wherever they are out of order.
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    out_of_order = values[order[alike + 1]] < values[order[alike]]
    unsorted_keys = np.unique(keys[alike[out_of_order]])
    if len(unsorted_keys):
        positions = np.flatnonzero(np.isin(keys, unsorted_keys))
        rows = order[positions]
        order[positions] = rows[np.lexsort((values[rows], keys[positions]))]
    return order
