"""Per-user metric values, and their mean over all users or over a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tastebook.core.arrays import (
    Bools,
    Floats,
    Ints,
    count_distinct,
    standard_deviation,
    working_unit,
)
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats.estimate import Estimate, Replicates, sum_by_key
from tastebook.stats.metrics import Metrics


def _mean_of_given(values: Floats) -> Floats:
    counts = np.isfinite(values).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(counts, counts, np.nan)


@dataclass(frozen=True, eq=False)
class UserScores:
    """`values` is metrics × users, NaN for a user who is left out.

    `changes` is metrics × cells: how a user's value moves when one cluster is deleted. A cell's key is
    user × `clusters` + cluster. There are none where images are held fixed.
    `runs` is as for an `Estimate`, with runs × metrics × users.
    """

    metrics: Metrics
    values: Floats
    changes: Floats
    cell_keys: Ints
    clusters: int
    over: Over | None
    runs: Mapping[str, Floats] = field(default_factory=dict)
    draws: Floats | None = None
    """Draws × metrics: each draw's mean over users."""
    as_queries: "UserScores | None" = None
    """Where `changes` allow for images being k-shot examples, the same scores before that."""
    for_differences: bool = False
    """Whether that allowance suits only differences, so that a value rests on `as_queries`."""

    def sd_draws(self, metric: str) -> float:
        if self.draws is None or len(self.draws) < 2:
            return np.nan
        return standard_deviation(
            self.draws[:, [known.name for known in self.metrics].index(metric)], ddof=1
        )

    @cached_property
    def scored(self) -> Bools:
        return np.isnan(self.values).sum(axis=0) == 0

    def of(self, metric: str) -> tuple[Floats, Floats]:
        """One metric's values and changes."""
        row = [known.name for known in self.metrics].index(metric)
        return self.values[row], self.changes[row]

    @cached_property
    def cell_user(self) -> Ints:
        return self.cell_keys // self.clusters

    @cached_property
    def cell_cluster(self) -> Ints:
        return self.cell_keys - self.cell_user * self.clusters

    def mean(self, group: Bools | None = None, *, replicates: bool = True) -> dict[str, Estimate]:
        """Estimate each metric's mean over the scored users, or over those of them in `group`."""
        members = self.scored if group is None else self.scored & group
        n = int(members.sum())
        means = self.values[:, members].mean(axis=1) if n else np.full(len(self.metrics), np.nan)
        enough = n >= (1 if self.over == "clusters" else MIN_UNITS)
        found = (
            self._terms(members, means)
            if replicates and self.over and enough
            else [None] * len(self.metrics)
        )
        if self.as_queries and any(found):
            plain = self.as_queries._terms(members, means)
            found = [self._beside(*both) for both in zip(found, plain, strict=True)]
        runs = {key: _mean_of_given(values[..., members]) for key, values in self.runs.items()}
        return {
            metric.name: Estimate(
                float(means[i]), n, metric.scale, found[i], {key: runs[key][:, i] for key in runs}
            )
            for i, metric in enumerate(self.metrics)
        }

    def _beside(self, replicates: Replicates | None, plain: Replicates | None) -> Replicates | None:
        """Return the terms of a k-shot mean, with those from the plain deletions attached."""
        if replicates is None:
            return None
        return replace(replicates, as_queries=plain, alone=plain if self.for_differences else None)

    def noise(self, metric: str, unit: float = 1.0) -> float:
        """The mean variance of a user's value over samples of their images, from each user's own jackknife."""
        if self.as_queries:
            # An image's effect as an example is too noisy to be squared within one user.
            return self.as_queries.noise(metric, unit)
        changes, user = self.of(metric)[1] / unit, self.cell_user
        if not len(user) or not self.scored.any():
            return np.nan
        cells, sums, squares = (
            np.bincount(user, v, len(self.scored))[self.scored] for v in (None, changes, changes**2)
        )
        return float(np.mean((cells - 1) / cells * (squares - sums**2 / cells)))

    def noise_sd(self, metric: str) -> float:
        """Return the square root of `noise`, even where that variance would overflow."""
        unit = working_unit(self.of(metric)[1])
        return float(np.sqrt(self.noise(metric, unit))) * unit

    def _terms(self, members: Bools, means: Floats) -> Sequence[Replicates | None]:
        n = int(members.sum())
        by_user = np.where(members, self.values - means[:, None], 0) / np.sqrt(n * max(n - 1, 1))
        if self.over == "users":
            return [
                Replicates(user_df=n - 1, by_user=replicates, members=members)
                for replicates in by_user
            ]
        keys, cluster, changes = self.cell_keys, self.cell_cluster, self.changes
        if not (keep := members[self.cell_user]).all():
            keys, cluster, changes = keys[keep], cluster[keep], changes[:, keep]
        # A cluster that was only ever an example adds no degree of freedom.
        queried = self.as_queries
        c = count_distinct(queried.cell_cluster[members[queried.cell_user]] if queried else cluster)
        if c < MIN_UNITS:
            return [None] * len(self.metrics)
        if self.over == "clusters":
            moves = (np.bincount(cluster, cells, self.clusters) / n for cells in changes)
            used = np.bincount(cluster, minlength=self.clusters) > 0
            return [
                Replicates(
                    cluster_df=c - 1,
                    by_cluster=used * (move.sum() / c - move) * np.sqrt((c - 1) / c),
                )
                for move in moves
            ]
        return [
            Replicates(
                n - 1,
                c - 1,
                users,
                np.bincount(cluster, cells, self.clusters).astype(float),
                cells,
                keys,
                members,
            )
            for users, cells in zip(by_user, changes * np.sqrt((c - 1) / c), strict=True)
        ]


def user_scores(
    metrics: Metrics,
    values: Floats,
    changes: Floats,
    cell_keys: Ints,
    clusters: int,
    over: Over | None,
) -> UserScores:
    """Settle the changes that are NaN. Where a deletion leaves a user nothing to score, the mean loses that user."""
    scores = UserScores(metrics, values, changes, cell_keys, clusters, over)
    if scores.scored.any():
        emptied = np.flatnonzero(np.isnan(changes).any(axis=0))
        changes[:, emptied] = (
            values[:, scores.scored].mean(axis=1)[:, None] - values[:, scores.cell_user[emptied]]
        )
    if not scores.scored.all():
        changes[:, ~scores.scored[scores.cell_user]] = 0
    return scores


def average_users(passes: Sequence[UserScores], key: str | None = None) -> UserScores:
    """Average each user's values over the draws or runs in which that user was scored. A `key` makes them a sample."""
    first = passes[0]
    if len(passes) == 1:
        return first
    times, each = (
        np.sum([scores.scored for scores in passes], axis=0),
        np.array([scores.values for scores in passes]),
    )
    keys, changes = sum_by_key(
        [scores.cell_keys for scores in passes], [scores.changes for scores in passes]
    )
    changes /= np.maximum(times, 1)[keys // first.clusters]
    values = np.nansum(each, axis=0) / np.where(times, times, np.nan)
    over = (
        first.over if all(scores.over for scores in passes) else None
    )  # one may withhold intervals
    return UserScores(
        first.metrics,
        values,
        changes,
        keys,
        first.clusters,
        over,
        {} if key is None else {key: each},
    )
