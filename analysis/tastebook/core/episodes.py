"""The k-shot protocol: decide which of an unseen user's ratings are examples, and which are scored.

In each draw, a user's ratings are shuffled. As many as the largest k are set aside as the pool, and
the rest are the queries. The examples (the context) at k are the first k of the pool. So contexts
are nested, and the queries are the same at every k and for every model. One user's examples and
queries in one draw are an episode.

People store predictions for these episodes, so the shuffle must never change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Ints, count_distinct, run_starts
from tastebook.core.data import Dataset
from tastebook.core.errors import pluralise
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.hashing import hashes, mix
from tastebook.core.study import Settings

# The largest k earns a warning if it keeps less than this share of the users, or leaves the median
# user fewer than this many queries.
_MOST_USERS = 0.75
_FEW_QUERIES = 10


class Task(NamedTuple):
    """One user's episode at one k. `context` and `queries` are positions in the split's rows."""

    user: int
    draw: int
    k: int
    context: Ints
    queries: Ints


@dataclass(frozen=True, eq=False)
class Episodes:
    """Every draw's examples and queries, for one split.

    Attributes:
        user: Each row's user.
        place: Draws × rows: a row's position in its user's shuffle. The first k are the context.
        eligible: Whether each row's user has enough queries in every draw.
        queries: Draws × rows: whether a row is scored.
        ks: The numbers of examples.
    """

    user: Ints
    place: Ints
    eligible: Bools
    queries: Bools
    ks: tuple[int, ...]

    @property
    def pool(self) -> Bools:
        """Return, as draws × rows, whether a row is an example at the largest k."""
        return self.eligible & (self.place < max(self.ks))

    def tasks(self) -> Iterator[Task]:
        """Yield a task for each draw, eligible user and k."""
        starts = run_starts(self.user)
        ends = [*starts[1:], len(self.user)]
        for draw, position in enumerate(self.place):
            for start, end in zip(starts, ends, strict=True):
                if not self.eligible[start]:
                    continue
                shuffled = start + np.argsort(position[start:end])
                queries = start + np.flatnonzero(self.queries[draw, start:end])
                for k in self.ks:
                    yield Task(int(self.user[start]), draw, k, shuffled[:k], queries)


def _positions_within_users(user: Ints, *keys: NDArray[Any]) -> Ints:
    """Return each row's position among its user's rows, when they are sorted by the keys.

    As in `np.lexsort`, the last key decides first.
    """
    sizes = np.bincount(user)
    user_starts = np.cumsum(sizes) - sizes
    positions = np.empty(len(user), np.int64)
    positions[np.lexsort((*keys, user))] = np.arange(len(user)) - user_starts[user]
    return positions


def draw_episodes(dataset: Dataset, split: str, settings: Settings) -> Episodes:
    """Return a split's episodes.

    Ratings are shuffled by a hash of the seed, the draw, the user's ID and the item's ID. So one
    user's episodes do not depend on who else is in the study.
    """
    rows = dataset.splits[split]
    user = rows["user"]
    pool_size = max(settings.ks)
    # A cell is one user's ratings of one prompt's images.
    cell_starts = run_starts(user * dataset.clusters + rows["cluster"])
    cell = np.repeat(np.arange(len(cell_starts)), np.diff(cell_starts, append=len(user)))

    user_hash = mix(hashes(dataset.users.index))[user]
    item_hash = hashes(dataset.items.index)[rows["item"]]
    row_hash = mix(user_hash ^ item_hash)
    salts = hashes(f"{settings.seed}/{draw}" for draw in range(settings.draws))

    position = np.empty((settings.draws, len(rows)), np.int64)
    queries = np.empty((settings.draws, len(rows)), dtype=bool)
    for draw, salt in enumerate(salts):
        key = mix(row_hash ^ salt)
        if settings.separate_prompts:
            # Shuffle whole prompts, and score none that has an image in the pool.
            prompt_key = key[cell_starts][cell]
            position[draw] = _positions_within_users(user, key, prompt_key)
            first_of_prompt = np.minimum.reduceat(position[draw], cell_starts)[cell]
            queries[draw] = first_of_prompt >= pool_size
        else:
            position[draw] = _positions_within_users(user, key)
            queries[draw] = position[draw] >= pool_size
        if settings.queries:
            among_queries = _positions_within_users(user, position[draw], ~queries[draw])
            queries[draw] &= among_queries < settings.queries

    fewest_queries = np.min([np.bincount(user, in_draw) for in_draw in queries], axis=0)
    eligible = fewest_queries[user] >= settings.least_queries
    return Episodes(user, position, eligible, queries & eligible, settings.ks)


def shortfall(episodes: Episodes, split: str, settings: Settings) -> Iterator[Finding]:
    """Yield findings where the largest k leaves out users, or leaves little to score."""
    largest_k = max(settings.ks)
    everyone = count_distinct(episodes.user)
    kept_users = np.unique(episodes.user[episodes.eligible])
    kept = len(kept_users)
    if kept < everyone:
        message = (
            f"In split “{split}”, {pluralise(everyone - kept, 'user')} had fewer than "
            f"{largest_k + settings.least_queries} usable ratings. That is too few to give a model "
            "its examples and still test it, so they are left out at every k."
        )
        yield finding("note", "too_few_for_episodes", message)

    median_queries = 0.0
    if kept:
        queries_by_user = np.bincount(episodes.user, episodes.queries[0])
        median_queries = float(np.median(queries_by_user[kept_users]))
    enough_queries = min(_FEW_QUERIES, largest_k)
    if settings.queries:  # a study that caps the queries has chosen to have few
        enough_queries = min(enough_queries, settings.queries)
    if kept < _MOST_USERS * everyone or median_queries < enough_queries:
        message = (
            f"In split “{split}”, setting aside {largest_k} examples for each user keeps {kept:,} "
            f"of {pluralise(everyone, 'user')}. The median user then has "
            f"{pluralise(round(median_queries), 'image')} left to score. Every model is scored on "
            f"those images only, at every k.{UNPUBLISHED}Lower the largest k."
        )
        yield finding("warning", "k_too_large", message)
