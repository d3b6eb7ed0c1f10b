"""Array types, and sorts that are faster than NumPy's argsort."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_BLOCK = 1 << 16


def _blocks(size: int) -> Iterator[slice]:
    """Pieces whose temporaries stay in the cache. On a long array, fresh memory costs more than the arithmetic."""
    return (slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK))


def sort_keys(keys: Ints) -> Ints:
    """Sort non-negative keys in place, and return the stable permutation that did it."""
    bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    # NumPy sorts values several times faster than it argsorts, so carry each position in the low bits.
    for block in _blocks(len(keys)):
        keys[block] = keys[block] << bits | np.arange(block.start, block.stop)
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    return order


def argsort(values: Floats, groups: Ints | None = None) -> Ints:
    """Return the stable order of finite values, or their order within each of the ascending `groups`.

    Rounding the values onto integers lets `sort_keys` do nearly all of it; only those that round alike are compared.
    """
    spare = min(50, 62 - len(values).bit_length() - (0 if groups is None else int(groups.max(initial=0)).bit_length()))
    if len(values) < 2 or spare < 8:
        return np.lexsort((values,) if groups is None else (values, groups))
    low, high = values.min() / 2, values.max() / 2  # halved, so that the span cannot overflow
    keys = np.empty(len(values), np.int64)
    for block in _blocks(len(values)):
        keys[block] = (values[block] / 2 - low) / (high - low or 1.0) * ((1 << spare) - 1)
        if groups is not None:
            keys[block] |= groups[block] << spare
    order, unsettled = sort_keys(keys), []
    for block in _blocks(len(values) - 1):
        at = block.start + np.flatnonzero(keys[1:][block] == keys[block])
        unsettled.append(keys[at[values[order[at + 1]] < values[order[at]]]])
    if len(shared := np.unique(np.concatenate(unsettled))):
        starts, ends = np.searchsorted(keys, shared), np.searchsorted(keys, shared, side="right")
        sizes = ends - starts
        at = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        order[at] = order[at][np.lexsort((values[order[at]], keys[at]))]
    return order


def run_starts(sorted_keys: Ints) -> Ints:
    """Return the position at which each run of equal keys begins."""
    first = np.ones(len(sorted_keys), dtype=bool)
    first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(first)


def count_distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
