"""Stable sorts that are several times faster than NumPy's argsort."""

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.blockwise import empty, in_blocks, threads_for
from tastebook.core.threads import together

_MOST_SHARES = 4  # cutting off each share takes a pass over the rest


def sort_keys(keys: Ints) -> Ints:
    """Sort non-negative keys in place, and return the stable permutation that did it."""
    bits = len(keys).bit_length()
    if len(keys) == 0 or int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    order, shares = empty(len(keys), np.int64), np.array_split(keys, min(threads_for(len(keys)), _MOST_SHARES))

    # NumPy sorts values several times faster than it argsorts, so carry each position in the low bits.
    def pack(block: slice) -> None:
        keys[block] = keys[block] << bits | np.arange(block.start, block.stop)

    def unpack(block: slice) -> None:
        order[block] = keys[block] & ((1 << bits) - 1)
        keys[block] >>= bits

    in_blocks(pack, len(keys))
    rest = keys
    for share in shares[:-1]:  # one cut at a time, as NumPy vectorises only that
        rest.partition(len(share))
        rest = rest[len(share) :]
    together(*(share.sort for share in shares), rows=len(keys))
    in_blocks(unpack, len(keys))
    return order


def argsort(values: Floats, groups: Ints | None = None) -> Ints:
    """Return the stable order of finite values, or their order within each of the ascending `groups`."""
    if groups is None:
        return _argsort(values, None)
    assert (groups[1:] >= groups[:-1]).all()
    order = empty(len(values), np.int64)

    def fill(block: slice) -> None:
        order[block] = block.start + _argsort(values[block], groups[block] - groups[block][:1])

    in_blocks(fill, len(values), groups)
    return order


def _argsort(values: Floats, groups: Ints | None) -> Ints:
    """Round the values onto integers for `sort_keys`, and then compare only those that round alike."""
    spare = min(50, 62 - len(values).bit_length() - (0 if groups is None else int(groups.max(initial=0)).bit_length()))
    if len(values) < 2 or spare < 8:
        return np.lexsort((values,) if groups is None else (values, groups))
    low, high = values.min() / 2, values.max() / 2  # halved, so that the span cannot overflow
    keys = empty(len(values), np.int64)

    def make_keys(block: slice) -> None:
        keys[block] = (values[block] / 2 - low) / (high - low or 1.0) * ((1 << spare) - 1)
        if groups is not None:
            keys[block] |= groups[block] << spare

    def out_of_order(block: slice) -> Ints:
        at = block.start + np.flatnonzero(keys[1:][block] == keys[block])
        return keys[at[values[order[at + 1]] < values[order[at]]]]

    in_blocks(make_keys, len(values))
    order = sort_keys(keys)
    if len(shared := np.unique(np.concatenate(in_blocks(out_of_order, len(values) - 1)))):
        starts, ends = np.searchsorted(keys, shared), np.searchsorted(keys, shared, side="right")
        sizes = ends - starts
        at = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        order[at] = order[at][np.lexsort((values[order[at]], keys[at]))]
    return order
