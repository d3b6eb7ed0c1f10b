"""Turn a long column of repeating text into categories, a batch at a time.

Arrow's `dictionary_encode` waits for each row's cache misses in turn. A pass over the batch for each step overlaps
them. The table here only filters: it starts anew when it is full, and Arrow then codes the rows that it kept.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from tastebook.core.arrays import Ints
from tastebook.core.blockwise import empty, take
from tastebook.core.compiling import compiled

Words = NDArray[np.uint64]
Places = NDArray[np.int32]

_SLOTS = 1 << 19
_MOST_BYTES = 128
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def _as_words(batch: pa.Array, fewest: int) -> Words | None:
    """Each text as a row of `fewest` or more words, with its length in the last byte. None if any is null or long."""
    if batch.null_count or (lengths := compute.binary_length(batch).to_numpy()).max(initial=0) >= _MOST_BYTES:
        return None
    width = 8 * max(fewest, int(lengths.max(initial=0)) // 8 + 1)
    padded = np.frombuffer(compute.ascii_rpad(batch, width).buffers()[2], np.uint8, len(batch) * width)
    padded[width - 1 :: width] = lengths
    return padded.view(np.uint64).reshape(len(batch), width // 8)


@compiled
def _differ(known: Words, place: int, words: Words, row: int | np.intp) -> bool:
    difference = np.uint64(0)
    for j in range(words.shape[1]):
        difference |= known[place, j] ^ words[row, j]
    return bool(difference)


@compiled
def _look_up(words: Words, slots: Places, known: Words, used: int) -> tuple[Places, Ints]:
    """Return each row's place in `known`, and the rows that were added to it. Place 0 stands for an empty slot."""
    slot, place, added = np.empty(len(words), np.int64), np.empty(len(words), np.int32), np.empty(len(words), np.int64)
    for i in range(len(words)):
        hashed = np.uint64(0)
        for j in range(words.shape[1]):
            hashed = ((hashed ^ hashed >> np.uint64(32)) + words[i, j]) * _GOLDEN_RATIO
        slot[i] = np.int64(hashed >> np.uint64(40)) & (len(slots) - 1)
    for i in range(len(words)):
        place[i] = slots[slot[i]]
    for i in range(len(words)):
        place[i] *= not _differ(known, place[i], words, i)
    count = 0
    for row in np.flatnonzero(place == 0):
        at = slot[row]
        while slots[at] and _differ(known, slots[at], words, row):
            at = (at + 1) & (len(slots) - 1)
        if not slots[at]:
            slots[at], known[used + count], added[count] = used + count, words[row], row
            count += 1
        place[row] = slots[at]
    return place, added[:count]


class _Recent:
    """A hash table of the texts that were kept from code `first` on. They have the places from 1 on, in that order."""

    def __init__(self, width: int, first: int) -> None:
        self.width, self._first, self._used = width, first, 1
        self._slots, self._known = np.zeros(_SLOTS, np.int32), np.zeros((_SLOTS * 3 // 4, width), np.uint64)

    def has_room(self, words: Words) -> bool:
        return self.width == words.shape[1] and self._used + len(words) <= len(self._known)

    def look_up(self, words: Words) -> tuple[NDArray[np.integer], Ints]:
        """Return the rows' codes, and the rows that got new ones."""
        place, new = _look_up(words, self._slots, self._known, self._used)
        self._used += len(new)
        return place + (self._first - 1), new


def intern(batches: Iterable[pa.Array], rows: int) -> pd.Categorical:
    """`batches` hold `rows` texts in all, and at most 100,000 each."""
    codes, kept, done, size = empty(rows, np.int32), [], 0, 0
    recent: _Recent | None = None
    for batch in batches:
        if done + len(batch) > rows:
            raise pa.ArrowInvalid(f"a column has more than the file's {rows:,} rows")
        if (words := _as_words(batch, recent.width if recent else 1)) is None:
            recent, new = None, np.arange(len(batch))
            codes[done : done + len(batch)] = size + new
        else:
            recent = recent if recent and recent.has_room(words) else _Recent(words.shape[1], size)
            codes[done : done + len(batch)], new = recent.look_up(words)
        kept.append(batch.take(new).cast(pa.large_string()))
        done, size = done + len(batch), size + len(new)
    if done < rows:
        raise pa.ArrowInvalid(f"a column has {done:,} of the file's {rows:,} rows")
    exact = pa.concat_arrays(kept).dictionary_encode()
    codes = take(exact.indices.fill_null(-1).to_numpy(), codes, in_place=True)
    return pd.Categorical.from_codes(codes, exact.dictionary.to_pandas(), validate=False)
