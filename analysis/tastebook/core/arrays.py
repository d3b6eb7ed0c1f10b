"""Array types, and small or fast operations on arrays."""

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


def sort_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return non-negative keys sorted, and the stable permutation that sorts them."""
    bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # NumPy sorts values several times faster than it argsorts, so carry each position in the low bits.
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def argsort(values: Floats, groups: Ints | None = None) -> Ints:
    """Return the stable order of finite values, or their order within each of the ascending `groups`.

    The values are rounded onto integers for `sort_keys`, and then only those that round alike are compared.
    """
    spare = min(
        50,
        62
        - len(values).bit_length()
        - (0 if groups is None else int(groups.max(initial=0)).bit_length()),
    )
    if len(values) < 2 or spare < 8:
        return np.lexsort((values,) if groups is None else (values, groups))
    low, high = values.min() / 2, values.max() / 2  # halved, so that the span cannot overflow
    if high - low < 128 and (values == np.rint(values)).all():  # as ratings often are
        keys = (values - 2 * low).astype(np.int64) + (
            0 if groups is None else groups * int(2 * (high - low) + 1)
        )
        return (
            np.argsort(keys.astype(np.uint16), kind="stable")
            if keys.max() < 1 << 16
            else sort_keys(keys)[1]
        )
    keys = ((values / 2 - low) / (high - low or 1.0) * ((1 << spare) - 1)).astype(np.int64)
    if groups is not None:
        keys |= groups << spare
    keys, order = sort_keys(keys)
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    if len(shared := np.unique(keys[alike[values[order[alike + 1]] < values[order[alike]]]])):
        at = np.flatnonzero(np.isin(keys, shared))
        order[at] = order[at][np.lexsort((values[order[at]], keys[at]))]
    return order
