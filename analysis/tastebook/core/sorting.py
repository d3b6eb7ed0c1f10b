"""Stable sorts that are several times faster than NumPy's argsort."""

import numpy as np

from tastebook.core.arrays import Floats, Ints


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
    spare = min(50, 62 - len(values).bit_length() - (0 if groups is None else int(groups.max(initial=0)).bit_length()))
    if len(values) < 2 or spare < 8:
        return np.lexsort((values,) if groups is None else (values, groups))
    low, high = values.min() / 2, values.max() / 2  # halved, so that the span cannot overflow
    if high - low < 128 and (values == np.rint(values)).all():  # as ratings often are
        keys = (values - 2 * low).astype(np.int64) + (0 if groups is None else groups * int(2 * (high - low) + 1))
        return np.argsort(keys.astype(np.uint16), kind="stable") if keys.max() < 1 << 16 else sort_keys(keys)[1]
    keys = ((values / 2 - low) / (high - low or 1.0) * ((1 << spare) - 1)).astype(np.int64)
    if groups is not None:
        keys |= groups << spare
    keys, order = sort_keys(keys)
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    if len(shared := np.unique(keys[alike[values[order[alike + 1]] < values[order[alike]]]])):
        at = np.flatnonzero(np.isin(keys, shared))
        order[at] = order[at][np.lexsort((values[order[at]], keys[at]))]
    return order
