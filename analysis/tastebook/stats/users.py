"""Hold each user's value of a metric, and estimate the mean over all users or over a group.

This is the user level. Beside the values go the changes that deleting each cluster makes to them,
which `estimate.py` calls d[u, c]. Any group's interval follows from those, with no rescoring.
"""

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


def _mean_ignoring_nan(values: Floats) -> Floats:
    """Return the mean along the last axis, as `np.nanmean` does but with no warning for all NaN."""
    counts = np.isfinite(values).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(counts, counts, np.nan)


@dataclass(frozen=True, eq=False)
class UserScores:
    """One model's per-user values, on one or several metrics.

    `values` is metrics × users, and NaN for a user who is left out.

    A cell is one user and one cluster. `changes` is metrics × cells: how that user's value moves
    when that cluster is deleted. A cell's key is user × `clusters` + cluster, where `clusters` is
    their number. `over` says what an interval treats as sampled. If that is users alone, there are
    no cells.

    `runs` keeps each training run's values, in arrays of runs × metrics × users. Its keys are those
    of `Estimate.runs`.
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
    """The same scores, with `changes` that count each image only as a query (an image to predict).

    In a k-shot test an image can also be one of the k examples. This is set when `changes` have
    been adjusted for that, by `stats/examples.py`.
    """
    for_differences: bool = False
    """Whether the adjustment suits only differences. A lone mean's interval uses `as_queries`."""

    def position(self, metric: str) -> int:
        """Return a metric's row in `values` and `changes`."""
        names = [each.name for each in self.metrics]
        return names.index(metric)

    def sd_draws(self, metric: str) -> float:
        """Return the standard deviation of the mean over k-shot draws, or NaN without several."""
        if self.draws is None or len(self.draws) < 2:
            return np.nan
        return standard_deviation(self.draws[:, self.position(metric)], ddof=1)

    @cached_property
    def scored(self) -> Bools:
        """Mark the users who have a value on every metric."""
        return np.isnan(self.values).sum(axis=0) == 0

    def of(self, metric: str) -> tuple[Floats, Floats]:
        """Return one metric's values and changes."""
        row = self.position(metric)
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
        # Raters who are held fixed are no sample, so even one is enough.
        fewest_users = 1 if self.over == "clusters" else MIN_UNITS
        by_metric: Sequence[Replicates | None] = [None] * len(self.metrics)
        if replicates and self.over and n >= fewest_users:
            by_metric = self._replicates(members, means)
        if self.as_queries and any(by_metric):
            plain = self.as_queries._replicates(members, means)
            by_metric = [self._with_plain(*both) for both in zip(by_metric, plain, strict=True)]

        run_means = {
            key: _mean_ignoring_nan(values[..., members]) for key, values in self.runs.items()
        }
        estimates = {}
        for i, metric in enumerate(self.metrics):
            runs = {key: values[:, i] for key, values in run_means.items()}
            estimates[metric.name] = Estimate(float(means[i]), n, metric.scale, by_metric[i], runs)
        return estimates

    def _with_plain(
        self, replicates: Replicates | None, plain: Replicates | None
    ) -> Replicates | None:
        """Return the replicates of a k-shot mean, with those of `as_queries` (`plain`) attached."""
        if replicates is None:
            return None
        return replace(replicates, as_queries=plain, alone=plain if self.for_differences else None)

    def noise(self, metric: str, unit: float = 1.0) -> float:
        """Return the mean variance of a user's value over samples of their images.

        Each user's variance comes from a jackknife over their own clusters. The changes are first
        divided by `unit`, so that squaring them cannot overflow.
        """
        if self.as_queries:
            # An image's effect as an example is too noisy to be squared within one user.
            return self.as_queries.noise(metric, unit)
        user = self.cell_user
        changes = self.changes[self.position(metric)] / unit
        if not len(user) or not self.scored.any():
            return np.nan
        users = len(self.scored)
        cells = np.bincount(user, minlength=users)[self.scored]
        sums = np.bincount(user, changes, users)[self.scored]
        squares = np.bincount(user, changes**2, users)[self.scored]
        return float(np.mean((cells - 1) / cells * (squares - sums**2 / cells)))

    def noise_sd(self, metric: str) -> float:
        """Return the square root of `noise`, even where that variance would overflow."""
        unit = working_unit(self.changes[self.position(metric)])
        return float(np.sqrt(self.noise(metric, unit))) * unit

    def _replicates(self, members: Bools, means: Floats) -> Sequence[Replicates | None]:
        """Return the replicates of each metric's mean over `members`, given enough clusters."""
        n = int(members.sum())
        by_user = np.where(members, self.values - means[:, None], 0) / np.sqrt(n * max(n - 1, 1))
        if self.over == "users":
            return [Replicates(user_df=n - 1, by_user=row, members=members) for row in by_user]

        keys = self.cell_keys
        cluster = self.cell_cluster
        changes = self.changes
        of_members = members[self.cell_user]
        if not of_members.all():
            keys = keys[of_members]
            cluster = cluster[of_members]
            changes = changes[:, of_members]
        if self.as_queries:
            # A cluster that was only ever an example adds no degree of freedom.
            queried = self.as_queries.cell_cluster[members[self.as_queries.cell_user]]
            clusters = count_distinct(queried)
        else:
            clusters = count_distinct(cluster)
        if clusters < MIN_UNITS:
            return [None] * len(self.metrics)
        jackknife_factor = np.sqrt((clusters - 1) / clusters)

        by_metric = []
        if self.over == "clusters":
            # The raters are held fixed, so this is a plain jackknife of their mean over clusters.
            used = np.bincount(cluster, minlength=self.clusters) > 0
            for by_cell in changes:
                move = np.bincount(cluster, by_cell, self.clusters) / n
                by_cluster = used * (move.sum() / clusters - move) * jackknife_factor
                by_metric.append(Replicates(cluster_df=clusters - 1, by_cluster=by_cluster))
            return by_metric

        for user_replicates, by_cell in zip(by_user, changes * jackknife_factor, strict=True):
            replicates = Replicates(
                user_df=n - 1,
                cluster_df=clusters - 1,
                by_user=user_replicates,
                by_cluster=np.bincount(cluster, by_cell, self.clusters).astype(float),
                by_cell=by_cell,
                cell_keys=keys,
                members=members,
            )
            by_metric.append(replicates)
        return by_metric


def user_scores(
    metrics: Metrics,
    values: Floats,
    changes: Floats,
    cell_keys: Ints,
    clusters: int,
    over: Over | None,
) -> UserScores:
    """Return `UserScores`, after filling in, in place, the changes that are NaN."""
    scores = UserScores(metrics, values, changes, cell_keys, clusters, over)
    if scores.scored.any():
        # Where a deletion leaves a user nothing to score, the mean loses that user. That is about
        # the same as moving the user's value to the mean.
        emptied = np.flatnonzero(np.isnan(changes).any(axis=0))
        means = values[:, scores.scored].mean(axis=1)
        changes[:, emptied] = means[:, None] - values[:, scores.cell_user[emptied]]
    if not scores.scored.all():
        changes[:, ~scores.scored[scores.cell_user]] = 0
    return scores


def average_users(repeats: Sequence[UserScores], key: str | None = None) -> UserScores:
    """Average each user's values over the draws or runs in which that user was scored.

    Give a `key` if the repeats are training runs whose spread should count in an interval. Each
    run's values are then kept in `runs[key]`.
    """
    first = repeats[0]
    if len(repeats) == 1:
        return first
    times_scored = np.sum([scores.scored for scores in repeats], axis=0)
    all_values = np.array([scores.values for scores in repeats])
    values = np.nansum(all_values, axis=0) / np.where(times_scored, times_scored, np.nan)
    keys, changes = sum_by_key(
        [scores.cell_keys for scores in repeats], [scores.changes for scores in repeats]
    )
    changes /= np.maximum(times_scored, 1)[keys // first.clusters]
    # If any of them withholds its intervals, so does the average.
    over = first.over if all(scores.over for scores in repeats) else None
    runs = {} if key is None else {key: all_values}
    return UserScores(first.metrics, values, changes, keys, first.clusters, over, runs)
