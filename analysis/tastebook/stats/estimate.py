"""An estimate, and the two-way jackknife that gives its variance or that of any difference.

Why two-way. Raters and images are both samples, and they are crossed. When users rate the same
images, a model's luck on one image moves all of their scores together, so an interval that took
users as independent would be too narrow. Images of one prompt are alike too, so they are deleted
together, as a *cluster*. A *cell* is one user's judgements in one cluster.

The jackknife deletes one user, cluster or cell at a time, and records how far the statistic moves.
Those moves, scaled, are the *replicates*. They become a variance in one of two ways.

1. A statistic over rows, such as accuracy on pairs. Each set of replicates squares and sums to a
   variance. Those of users and of clusters both include the cells' own noise, so

       V = V_users + V_clusters − V_cells

   This is two-way clustering (Cameron, Gelbach and Miller). In a small sample it can come out too
   low, so it is never allowed below either one-way variance.

2. A mean of per-user values, such as user-level SROCC. Here V = A + K. A is the usual variance of
   a mean over U users, and already holds each user's own noise. K is the covariance between
   *different* users that shared images cause. If d[u, c] is how user u's value moves without
   cluster c, one of C, then

       K = (C − 1) / C × (Σ_c (Σ_u d[u, c])² − Σ_u,c d[u, c]²) / (U (U − 1)), and at least 0

An `Estimate` keeps its replicates, and not just a variance, because their dot products give the
covariance of any two estimates. One formula then compares two models on the same rows, or two
groups of users who saw the same images. The variance between training runs is added on top.

`means.py`, `users.py` and `ratings.py` make the replicates, and `inference.py` turns variances into
intervals and tests.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, run_starts

Scale = Literal["correlation", "accuracy", "proportion", "positive", "plain"]
"""The range of a statistic, which decides the shape of its interval."""

# Below these, a difference or a variance is only rounding error.
ROUNDING = 1e-12
NO_VARIANCE = 1e-18
NO_RUN_VARIANCE = 1e-24


@dataclass(frozen=True, eq=False)
class Replicates:
    """What each user, cluster and cell contributes to an estimate's error.

    For a statistic over rows, `members` is None, and each of `by_user`, `by_cluster` and `by_cell`
    squares and sums to the variance under that grouping.

    A, C and d[u, c] are defined at the top of this file.
    For a mean over users, `members` marks those users, and `by_user` squares and sums to A.
    `by_cell` is d[u, c] times √((C − 1) / C), and `by_cluster` is its sum over users.

    If users or clusters are held fixed, and not treated as a sample, their array is empty.
    `cell_keys` says which cell each entry of `by_cell` is for.
    `rows` counts the rows of a mean, and caps its effective sample size.
    """

    user_df: float = np.inf
    cluster_df: float = np.inf
    by_user: Floats = field(default_factory=lambda: np.empty(0))
    by_cluster: Floats = field(default_factory=lambda: np.empty(0))
    by_cell: Floats = field(default_factory=lambda: np.empty(0))
    cell_keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    members: Bools | None = None
    rows: int = 0
    alone: "Replicates | None" = None
    """If set, the estimate's own interval uses these, and the fields above serve differences."""
    as_queries: "Replicates | None" = None
    """For a k-shot mean, the replicates that count an image only as one that is scored (a query).

    The fields above also allow for its being one of the k examples.
    """

    @cached_property
    def variances(self) -> Floats:
        """Return the variances due to users, clusters and cells. Noise can make K negative."""
        return _covariances(self, self)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A statistic's value, with all that is needed for its interval and for tests against others.

    `replicates` is None where intervals are off, or where there are too few units for one.

    Where training runs are a sample, `runs` has each run's value. Estimates from the same runs use
    the same key, so that their difference is paired run by run.
    """

    value: float
    n: int
    scale: Scale
    replicates: Replicates | None = None
    runs: Mapping[str, Floats] = field(default_factory=dict)


def _dot(a: Floats, b: Floats) -> float:
    # Not BLAS, whose sums depend on the number of threads.
    return float(np.einsum("i,i", a, b)) if len(a) and len(b) else 0.0


def _covariances(a: Replicates, b: Replicates) -> Floats:
    """Return the covariance of two estimates due to users, to clusters and to cells."""
    if a.cell_keys is b.cell_keys or np.array_equal(a.cell_keys, b.cell_keys):
        cells = _dot(a.by_cell, b.by_cell)
    else:
        _, in_a, in_b = np.intersect1d(
            a.cell_keys, b.cell_keys, assume_unique=True, return_indices=True
        )
        cells = _dot(a.by_cell[in_a], b.by_cell[in_b])
    users = _dot(a.by_user, b.by_user)
    clusters = _dot(a.by_cluster, b.by_cluster)
    if a.members is None or b.members is None:
        return np.array([users, clusters, cells])
    # This is K. Taking the cells away leaves the products between two different users, which are
    # then averaged over such pairs of users.
    all_pairs = int(a.members.sum()) * int(b.members.sum())
    same_user = int((a.members & b.members).sum())
    return np.array([users, (clusters - cells) / (all_pairs - same_user), 0.0])


def factors(a: Replicates, minus: Replicates | None = None) -> Floats:
    """Return the variances due to users, clusters and cells, of an estimate or of a difference.

    For a mean over users, they are A, K and 0.
    """
    if minus is None:
        return np.maximum(a.variances, 0)
    return np.maximum(a.variances + minus.variances - 2 * _covariances(a, minus), 0)


def _are_separate_groups(a: Replicates, b: Replicates) -> bool:
    """Say whether both are means over users, and have no user in common."""
    if a.members is None or b.members is None:
        return False
    return not (a.members & b.members).any()


def _from_data(a: Replicates, minus: Replicates | None) -> tuple[float, float]:
    """Return the variance from sampling users and clusters, and its degrees of freedom."""
    user_df = a.user_df
    cluster_df = a.cluster_df
    if minus is not None:
        user_df = min(user_df, minus.user_df)
        cluster_df = min(cluster_df, minus.cluster_df)
        if _are_separate_groups(a, minus):
            # They are independent samples of users, as in Welch's test.
            first_group = (a.variances[0], a.user_df)
            second_group = (minus.variances[0], minus.user_df)
            user_df = satterthwaite(first_group, second_group)
    users, clusters, cells = factors(a, minus).tolist()
    if a.members is None:  # a statistic over rows
        return max(users + clusters - cells, users, clusters), min(user_df, cluster_df)
    return users + clusters, satterthwaite((users, user_df), (clusters, cluster_df))


def between_runs(values: Floats) -> tuple[float, float]:
    """Return the variance of a mean over training runs, and its degrees of freedom."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return 0.0, np.inf
    return float(values.var(ddof=1)) / len(values), len(values) - 1.0


def from_runs(a: Estimate, minus: Estimate | None) -> list[tuple[float, float]]:
    """Return a variance and its degrees of freedom for each independent set of training runs."""
    other_runs = minus.runs if minus else {}
    parts = []
    for key in {**a.runs, **other_runs}:
        # Runs under the same key are paired. Under a key that only one side has, it alone varies.
        differences = np.subtract(a.runs.get(key, 0), other_runs.get(key, 0))
        parts.append(between_runs(differences))
    return parts


def variance(a: Estimate, minus: Estimate | None = None) -> tuple[float, float] | None:
    """Return the variance of an estimate, or of `a − minus`, and its degrees of freedom.

    The result is None if either estimate has no replicates.
    """
    if a.replicates is None:
        return None
    if minus is None:
        data_variance, data_df = _from_data(_for_own_interval(a.replicates), None)
    elif minus.replicates is None:
        return None
    else:
        data_variance, data_df = _from_data(a.replicates, minus.replicates)
    runs = from_runs(a, minus)
    run_variance = sum(part for part, _ in runs)
    if run_variance > NO_RUN_VARIANCE:
        return data_variance + run_variance, satterthwaite((data_variance, data_df), *runs)
    return data_variance, data_df


def _for_own_interval(replicates: Replicates) -> Replicates:
    return replicates if replicates.alone is None else replicates.alone


def satterthwaite(*parts: tuple[float, float]) -> float:
    """Return the Welch–Satterthwaite degrees of freedom of a sum of independent variances.

    Each part is a variance and its degrees of freedom.
    """
    denominator = sum(part**2 / df for part, df in parts)
    if denominator > 0:
        return sum(part for part, _ in parts) ** 2 / denominator
    return min(df for _, df in parts)


def sum_by_key(keys: Sequence[Ints], values: Sequence[Floats]) -> tuple[Ints, Floats]:
    """Add up sparse vectors, and return the keys and the values of their sum.

    Each vector is an array of sorted keys, and an array with their values along its last axis.
    """
    if all(other is keys[0] or np.array_equal(other, keys[0]) for other in keys):
        return keys[0], np.sum(values, axis=0)
    # A stable sort merges runs that are already sorted, which is faster than `np.unique`.
    all_keys = np.sort(np.concatenate(keys), kind="stable")
    union = all_keys[run_starts(all_keys)]
    total = np.zeros((*values[0].shape[:-1], len(union)))
    for some_keys, some_values in zip(keys, values, strict=True):
        total[..., np.searchsorted(union, some_keys)] += some_values
    return union, total


def _average_replicates(replicates: Sequence[Replicates]) -> Replicates:
    """Return the replicates of a mean of estimates, which are the means of their replicates."""
    cell_keys = [each.cell_keys for each in replicates]
    keys, by_cell = sum_by_key(cell_keys, [each.by_cell for each in replicates])
    return replace(
        replicates[0],
        user_df=min(each.user_df for each in replicates),
        cluster_df=min(each.cluster_df for each in replicates),
        by_user=np.mean([each.by_user for each in replicates], axis=0),
        by_cluster=np.mean([each.by_cluster for each in replicates], axis=0),
        by_cell=by_cell / len(replicates),
        cell_keys=keys,
        as_queries=None,
    )


def _average_runs(estimates: Sequence[Estimate]) -> dict[str, Floats]:
    """Return what each training run contributes to the mean of the estimates."""
    by_key: dict[str, list[Floats]] = {}
    for estimate in estimates:
        for key, values in estimate.runs.items():
            by_key.setdefault(key, []).append(values)
    return {key: np.sum(values, axis=0) / len(estimates) for key, values in by_key.items()}


def average(estimates: Sequence[Estimate]) -> Estimate:
    """Average estimates of one statistic on the same data, such as a model's k-shot draws.

    They are not independent samples, so it is their replicates that are averaged.
    """
    first = estimates[0]
    if len(estimates) == 1:
        return first
    # Averaging the offsets from the first value keeps the mean of equal values exact.
    value = first.value + float(np.mean([estimate.value - first.value for estimate in estimates]))
    n = round(float(np.mean([estimate.n for estimate in estimates])))
    replicates = [estimate.replicates for estimate in estimates if estimate.replicates is not None]
    if len(replicates) < len(estimates):
        return Estimate(value, n, first.scale)
    mean = _average_replicates(replicates)
    if any(each.alone for each in replicates):
        alone = _average_replicates([_for_own_interval(each) for each in replicates])
        mean = replace(mean, alone=alone)
    return Estimate(value, n, first.scale, mean, _average_runs(estimates))


def over_runs(estimates: Sequence[Estimate], key: str | None) -> Estimate:
    """Average a model's training runs. With a `key` they are a sample, and otherwise fixed."""
    mean = average(estimates)
    if key is None or len(estimates) == 1:
        return mean
    values = np.array([estimate.value for estimate in estimates])
    return replace(mean, runs={key: values})
