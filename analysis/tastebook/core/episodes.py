"""The k-shot protocol: which of an unseen user's ratings are examples, and which are scored."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Ints, run_starts
from tastebook.core.data import Dataset
from tastebook.core.study import Settings

MIN_QUERIES = 5
"""A user needs this many ratings beyond the context pool."""


class Task(NamedTuple):
    """`context` and `queries` are positions in the split's rows."""

    user: int
    draw: int
    k: int
    context: Ints
    queries: Ints


@dataclass(frozen=True, eq=False)
class Episodes:
    """`place` (draws × rows) is a row's position in its user's shuffle. The first k places are the context at k."""

    user: Ints
    place: Ints
    eligible: Bools
    ks: tuple[int, ...]

    @property
    def pool(self) -> Bools:
        return self.eligible & (self.place < max(self.ks))

    @property
    def queries(self) -> Bools:
        return self.eligible & (self.place >= max(self.ks))

    def tasks(self) -> Iterator[Task]:
        starts = run_starts(self.user)
        for draw, place in enumerate(self.place):
            for start, end in zip(starts, [*starts[1:], len(self.user)], strict=True):
                if self.eligible[start]:
                    shuffled = start + np.argsort(place[start:end])
                    queries = np.sort(shuffled[max(self.ks) :])
                    for k in self.ks:
                        yield Task(int(self.user[start]), draw, k, shuffled[:k], queries)


def _hashes(texts: Iterable[str]) -> NDArray[np.uint64]:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8")


def _mix(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser. No library's random stream is promised to stay the same, and episodes must."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def draw_episodes(dataset: Dataset, split: str, settings: Settings) -> Episodes:
    """Shuffle each user's ratings by a hash of the seed, the draw, the user's ID and the item's ID."""
    rows = dataset.splits[split]
    user = rows["user"]
    sizes = np.bincount(user)
    position = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[user]
    identity = _mix(_hashes(dataset.users.index))[user] ^ _hashes(dataset.items.index)[rows["item"]]
    place = np.empty((settings.draws, len(rows)), np.int64)
    for draw, salt in enumerate(_hashes(f"{settings.seed}/{draw}" for draw in range(settings.draws))):
        place[draw, np.lexsort((_mix(_mix(identity) ^ salt), user))] = position
    return Episodes(user, place, sizes[user] >= max(settings.ks) + MIN_QUERIES, settings.ks)
