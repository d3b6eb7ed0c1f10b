"""Work on long arrays in blocks, which threads share. No result depends on how they are shared.

On a long array, fresh memory and cache misses cost more than the arithmetic. A block's temporaries stay in the cache.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tastebook.core.arrays import Ints
from tastebook.core.threads import cores, together

T = TypeVar("T")

_BLOCK = 1 << 16
_BLOCKS_A_THREAD = 2


def empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. Arrow's allocator reuses long arrays that were just freed, and malloc does not."""
    size = int(np.prod(shape))
    if size <= _BLOCK:
        return np.empty(shape, dtype)
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype).reshape(shape)


def copy(values: NDArray[Any]) -> NDArray[Any]:
    copied = empty(values.shape, values.dtype)
    copied[:] = values
    return copied


def threads_for(size: int) -> int:
    return max(1, min(cores(), size // (_BLOCKS_A_THREAD * _BLOCK)))


def in_blocks(work: Callable[[slice], T], size: int, groups: Ints | None = None) -> list[T]:
    """Return the work's result for each block of rows. No block cuts through one of the ascending `groups`."""
    if size <= _BLOCK:
        return [work(slice(0, size))]
    starts = np.arange(0, size, _BLOCK) if groups is None else np.unique(np.searchsorted(groups, groups[::_BLOCK]))
    blocks = [slice(start, end) for start, end in pairwise([*starts.tolist(), size])]

    def run(share: Ints) -> list[T]:
        return [work(blocks[i]) for i in share]

    shares = np.array_split(np.arange(len(blocks)), threads_for(size))
    return [one for some in together(*(partial(run, share) for share in shares), rows=size) for one in some]


def take(values: NDArray[Any], positions: NDArray[Any], *, in_place: bool = False) -> NDArray[Any]:
    """Return `values[positions]`, which `in_place` writes over the positions."""
    found = positions if in_place else empty(positions.shape + values.shape[1:], values.dtype)

    def fill(block: slice) -> None:
        found[block] = values[positions[block]]

    in_blocks(fill, len(positions))
    return found
