"""The k-shot protocol: which of an unseen user's ratings are examples, and which are scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Ints, count_distinct, run_starts
from tastebook.core.data import Dataset
from tastebook.core.errors import pluralise
from tastebook.core.findings import Finding, finding
from tastebook.core.hashing import hashes, mix
from tastebook.core.study import Settings

_MOST_USERS, _FEW_QUERIES = 0.75, 10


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
    queries: Bools
    ks: tuple[int, ...]

    @property
    def pool(self) -> Bools:
        return self.eligible & (self.place < max(self.ks))

    def tasks(self) -> Iterator[Task]:
        starts = run_starts(self.user)
        for draw, place in enumerate(self.place):
            for start, end in zip(starts, [*starts[1:], len(self.user)], strict=True):
                if self.eligible[start]:
                    shuffled = start + np.argsort(place[start:end])
                    queries = start + np.flatnonzero(self.queries[draw, start:end])
                    for k in self.ks:
                        yield Task(int(self.user[start]), draw, k, shuffled[:k], queries)


def _places(user: Ints, *keys: NDArray[Any]) -> Ints:
    """Each row's position among its user's rows, in the order of the keys, of which the last decides first."""
    place, sizes = np.empty(len(user), np.int64), np.bincount(user)
    place[np.lexsort((*keys, user))] = np.arange(len(user)) - (np.cumsum(sizes) - sizes)[user]
    return place


def draw_episodes(dataset: Dataset, split: str, settings: Settings) -> Episodes:
    """Shuffle each user's ratings by a hash of the seed, the draw, the user's ID and the item's ID."""
    rows, pool = dataset.splits[split], max(settings.ks)
    user, starts = rows["user"], run_starts(rows["user"] * dataset.clusters + rows["cluster"])
    cell = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(user)))
    identity = mix(hashes(dataset.users.index))[user] ^ hashes(dataset.items.index)[rows["item"]]
    place, queries = (
        np.empty((settings.draws, len(rows)), np.int64),
        np.empty((settings.draws, len(rows)), dtype=bool),
    )
    for draw, salt in enumerate(
        hashes(f"{settings.seed}/{draw}" for draw in range(settings.draws))
    ):
        key = mix(mix(identity) ^ salt)
        place[draw] = (
            _places(user, key, key[starts][cell])
            if settings.separate_prompts
            else _places(user, key)
        )
        first = (
            np.minimum.reduceat(place[draw], starts)[cell]
            if settings.separate_prompts
            else place[draw]
        )
        queries[draw] = first >= pool
        if settings.queries:
            queries[draw] &= _places(user, place[draw], ~queries[draw]) < settings.queries
    eligible = (
        np.min([np.bincount(user, asked) for asked in queries], axis=0)[user]
        >= settings.least_queries
    )
    return Episodes(user, place, eligible, queries & eligible, settings.ks)


def shortfall(episodes: Episodes, split: str, settings: Settings) -> Iterator[Finding]:
    """Say where the largest k leaves out users, or leaves little to score."""
    everyone, kept = count_distinct(episodes.user), count_distinct(episodes.user[episodes.eligible])
    each = (
        np.median(
            np.bincount(episodes.user, episodes.queries[0])[
                np.unique(episodes.user[episodes.eligible])
            ]
        )
        if kept
        else 0
    )
    if kept < everyone:
        message = (
            f"In split “{split}”, {pluralise(everyone - kept, 'user')} had fewer than "
            f"{max(settings.ks) + settings.least_queries} usable ratings: too few for episodes. They are left out at "
            f"every k."
        )
        yield finding("note", "too_few_for_episodes", message)
    if kept < _MOST_USERS * everyone or each < min(
        _FEW_QUERIES, max(settings.ks), settings.queries or _FEW_QUERIES
    ):
        message = (
            f"In split “{split}”, k = {max(settings.ks)} keeps {kept:,} of {pluralise(everyone, 'user')}, and scores the "
            f"median one on {pluralise(round(each), 'image')}. Every k and every model is judged on those. Lower the "
            f"largest k."
        )
        yield finding("warning", "k_too_large", message)
