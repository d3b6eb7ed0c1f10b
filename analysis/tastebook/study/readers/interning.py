"""Turn a long column of repeating text into categories, a batch at a time.

Arrow's `dictionary_encode` waits for each row's cache misses in turn. Looking up a whole batch at once overlaps them.
The table here is only a filter: a row that is not found in it is kept, and Arrow then codes the rows that were kept.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from tastebook.core.arrays import Ints
from tastebook.core.blockwise import empty, take

Words = NDArray[np.uint64]

BATCH_ROWS = 1 << 16
_SLOT_BITS = 20
_SLOTS = 1 << _SLOT_BITS
_MOST_BYTES = 128
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def _as_words(batch: pa.Array, fewest: int) -> Words | None:
    """Each text as a row of `fewest` or more words, with its length in the last byte. None if any is null or long."""
    if batch.null_count or (lengths := compute.binary_length(batch).to_numpy()).max(initial=0) >= _MOST_BYTES:
        return None
    width = 8 * max(fewest, int(lengths.max(initial=0)) // 8 + 1)
    padded = np.frombuffer(compute.ascii_rpad(batch, width).buffers()[2], np.uint8, len(batch) * width)
    padded[width - 1 :: width] = lengths
    return padded.view(np.uint64).reshape(len(batch), width // 8)


class _Recent:
    """The texts that were kept from code `first` on. A slot holds the place of the last one that hashed to it.

    Texts take their places in the order of their codes, from place 1.
    """

    def __init__(self, width: int, first: int) -> None:
        self.width, self._first, self._used = width, first, 1
        self._slots, self._words = np.zeros(_SLOTS, np.int32), np.empty((_SLOTS, width), np.uint64)
        self._words[0] = np.iinfo(np.uint64).max  # where empty slots point; no text is so long

    def has_room(self, words: Words) -> bool:
        return self.width == words.shape[1] and self._used + len(words) <= _SLOTS

    def look_up(self, words: Words) -> tuple[NDArray[np.integer], Ints]:
        """Return the rows' codes, and the rows that got new ones."""
        hashes = np.zeros(len(words), np.uint64)
        for word in words.T:
            hashes = ((hashes ^ hashes >> 32) + word) * _GOLDEN_RATIO
        slot = (hashes >> (64 - _SLOT_BITS)).view(np.int64)
        place = self._slots.take(slot)
        new = np.flatnonzero(reduce(np.logical_or, (self._words.take(place, axis=0) != words).T))
        added = np.arange(self._used, self._used + len(new))
        place[new], self._slots[slot[new]], self._words[added] = added, added, words[new]
        self._used += len(new)
        return place + (self._first - 1), new


def intern(batches: Iterable[pa.Array], rows: int) -> pd.Categorical:
    """`batches` hold `rows` texts in all, and at most BATCH_ROWS each."""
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
