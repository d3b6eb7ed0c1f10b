"""Array types, and sorts that are faster than NumPy's argsort."""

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


def argsort(values: Floats, groups: Ints | None = None) -> Ints:
    """Return the stable order of finite values, or their order within each of the ascending `groups`.

    Rounding the values onto integers lets `sort_keys` do nearly all of it; only those that round alike are compared.
    """
    spare = min(50, 62 - len(values).bit_length() - (0 if groups is None else int(groups.max(initial=0)).bit_length()))
    if len(values) < 2 or spare < 8:
        return np.lexsort((values,) if groups is None else (values, groups))
    low, high = values.min() / 2, values.max() / 2  # halved, so that the span cannot overflow
    scaled = values / 2
    scaled -= low
    scaled /= high - low or 1.0
    scaled *= (1 << spare) - 1
    keys = scaled.astype(np.int64)
    del scaled
    if groups is not None:
        keys |= groups << spare
    keys, order = sort_keys(keys)
    alike = keys[1:] == keys[:-1]
    if alike.any():
        at = np.flatnonzero(np.append(alike, False) | np.append(False, alike))
        close = values[order[at]]
        if ((close[1:] < close[:-1]) & alike[at[:-1]]).any():
            order[at] = order[at][np.lexsort((close, keys[at]))]
    return order


def run_starts(sorted_keys: Ints) -> Ints:
    """Return the position at which each run of equal keys begins."""
    first = np.ones(len(sorted_keys), dtype=bool)
    first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(first)


def count_distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
