"""Per-user metric values, and their mean over all users or over a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.study import Uncertainty
from tastebook.stats.estimate import MIN_UNITS, Estimate, Terms, sum_by_key
from tastebook.stats.metrics import Metrics


@dataclass(frozen=True, eq=False)
class UserScores:
    """`values` is metrics × users, NaN for a user who is left out.

    `changes` is metrics × cells: how a user's value moves when one cluster is deleted. A cell's key is
    user × `clusters` + cluster. Only two-way uncertainty has cells.
    """

    metrics: Metrics
    values: Floats
    changes: Floats
    cell_keys: Ints
    clusters: int
    over: Uncertainty | None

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

    def mean(self, group: Bools | None = None, *, terms: bool = True) -> dict[str, Estimate]:
        """Estimate each metric's mean over the scored users, or over those of them in `group`."""
        members = self.scored if group is None else self.scored & group
        n = int(members.sum())
        means = self.values[:, members].mean(axis=1) if n else np.full(len(self.metrics), np.nan)
        found = self._terms(members, means) if terms and self.over and n >= MIN_UNITS else [None] * len(self.metrics)
        return {
            metric.name: Estimate(float(mean), n, metric.scale, own)
            for metric, mean, own in zip(self.metrics, means, found, strict=True)
        }

    def _terms(self, members: Bools, means: Floats) -> Sequence[Terms | None]:
        n = int(members.sum())
        by_user = np.where(members, self.values - means[:, None], 0) / np.sqrt(n * (n - 1))
        if self.over == "users":
            return [Terms(user_df=n - 1, by_user=terms, members=members) for terms in by_user]
        keys, cluster, changes = self.cell_keys, self.cell_cluster, self.changes
        if not (keep := members[self.cell_user]).all():
            keys, cluster, changes = keys[keep], cluster[keep], changes[:, keep]
        c = count_distinct(cluster)
        if c < MIN_UNITS:
            return [None] * len(self.metrics)
        return [
            Terms(n - 1, c - 1, users, np.bincount(cluster, cells, self.clusters).astype(float), cells, keys, members)
            for users, cells in zip(by_user, changes * np.sqrt((c - 1) / c), strict=True)
        ]


def user_scores(
    metrics: Metrics, values: Floats, changes: Floats, cell_keys: Ints, clusters: int, over: Uncertainty | None
) -> UserScores:
    """Settle the changes that are NaN. Where a deletion leaves a user nothing to score, the mean loses that user."""
    scores = UserScores(metrics, values, changes, cell_keys, clusters, over)
    if scores.scored.any():
        emptied = np.flatnonzero(np.isnan(changes).any(axis=0))
        changes[:, emptied] = values[:, scores.scored].mean(axis=1)[:, None] - values[:, scores.cell_user[emptied]]
    if not scores.scored.all():
        changes[:, ~scores.scored[scores.cell_user]] = 0
    return scores


def average_users(passes: Sequence[UserScores]) -> UserScores:
    """Average each user's values over the runs and draws in which that user was scored."""
    first = passes[0]
    if len(passes) == 1:
        return first
    times = np.sum([scores.scored for scores in passes], axis=0)
    values = np.nansum([scores.values for scores in passes], axis=0) / np.where(times, times, np.nan)
    keys, changes = sum_by_key([scores.cell_keys for scores in passes], [scores.changes for scores in passes])
    changes /= np.maximum(times, 1)[keys // first.clusters]
    return UserScores(first.metrics, values, changes, keys, first.clusters, first.over)
