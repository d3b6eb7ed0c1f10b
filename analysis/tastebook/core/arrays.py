"""Array types, and the sort that puts rows in their canonical order."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def sort_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return non-negative keys in ascending order, and the stable permutation that sorts them."""
    bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # NumPy sorts values several times faster than it argsorts, so carry each position in the low bits.
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    order = packed & ((1 << bits) - 1)
    packed >>= bits
    return packed, order


def run_starts(sorted_keys: Ints) -> Ints:
    """Return the position at which each run of equal keys begins."""
    first = np.ones(len(sorted_keys), dtype=bool)
    first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(first)


def count_distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
