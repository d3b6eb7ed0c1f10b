"""An estimate together with the jackknife terms from which its variance, or any difference's, follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints

Scale = Literal["correlation", "accuracy", "proportion", "positive", "plain"]

# Below these, a difference or a variance is only rounding error.
ROUNDING = 1e-12
NO_VARIANCE = 1e-18
NO_RUN_VARIANCE = 1e-24


@dataclass(frozen=True, eq=False)
class Replicates:
    """What each user, cluster and cell contributes to an estimate's error.

    For a mean over users, `members` marks them, `by_user` squares and sums to the variance due to users, and the
    cluster and cell terms are sums of changes in per-user values. For any other statistic `members` is None, and each
    of the three squares and sums to the variance under that clustering. A factor that is held fixed has no terms.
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
    """The terms for the estimate's own interval, where the others suit only its differences."""
    as_queries: "Replicates | None" = None
    """Where the terms allow for images being k-shot examples, the terms before that."""

    @cached_property
    def own(self) -> Floats:
        return _covariances(self, self)


@dataclass(frozen=True, eq=False)
class Estimate:
    """`terms` is None where no interval was asked for, or where there are too few units for one.

    Where training runs are a sample, `runs` has each one's value, under a key that estimates from the same runs share.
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
    users, clusters = _dot(a.by_user, b.by_user), _dot(a.by_cluster, b.by_cluster)
    if a.members is None or b.members is None:
        return np.array([users, clusters, cells])
    # Shared images matter through what they do to two different users at once: average over such pairs of users.
    distinct_pairs = int(a.members.sum()) * int(b.members.sum()) - int(
        (a.members & b.members).sum()
    )
    return np.array([users, (clusters - cells) / distinct_pairs, 0.0])


def _from_data(a: Replicates, minus: Replicates | None) -> tuple[float, float]:
    user_df, cluster_df = a.user_df, a.cluster_df
    if minus is not None:
        user_df, cluster_df = min(user_df, minus.user_df), min(cluster_df, minus.cluster_df)
        if (
            a.members is not None
            and minus.members is not None
            and not (a.members & minus.members).any()
        ):
            user_df = satterthwaite((a.own[0], a.user_df), (minus.own[0], minus.user_df))
    users, clusters, cells = factors(a, minus).tolist()
    if a.members is None:
        return max(users + clusters - cells, users, clusters), min(user_df, cluster_df)
    return users + clusters, satterthwaite((users, user_df), (clusters, cluster_df))


def factors(a: Replicates, minus: Replicates | None = None) -> Floats:
    """Return the variances under the users, the clusters and the cells, as `Terms` describes them."""
    return np.maximum(a.own if minus is None else a.own + minus.own - 2 * _covariances(a, minus), 0)


def between_runs(values: Floats) -> tuple[float, float]:
    """Return the variance of a mean over training runs, and its degrees of freedom."""
    values = values[np.isfinite(values)]
    return (
        (float(values.var(ddof=1)) / len(values), len(values) - 1.0)
        if len(values) > 1
        else (0.0, np.inf)
    )


def from_runs(a: Estimate, minus: Estimate | None) -> list[tuple[float, float]]:
    theirs = minus.runs if minus else {}
    return [
        between_runs(np.subtract(a.runs.get(key, 0), theirs.get(key, 0)))
        for key in {**a.runs, **theirs}
    ]


def variance(a: Estimate, minus: Estimate | None = None) -> tuple[float, float] | None:
    """Return the variance of an estimate, or of the difference between two, and its degrees of freedom."""
    if a.replicates is None or (minus is not None and minus.replicates is None):
        return None
    data = (
        _from_data(a.replicates, minus.replicates)
        if minus
        else _from_data(a.replicates.alone or a.replicates, None)
    )
    runs = from_runs(a, minus)
    added = sum(part for part, _ in runs)
    if added > NO_RUN_VARIANCE:
        return data[0] + added, satterthwaite(data, *runs)
    return data


def satterthwaite(*parts: tuple[float, float]) -> float:
    """Return the degrees of freedom of a sum of independent (variance, degrees of freedom) parts."""
    spread = sum(part**2 / df for part, df in parts)
    return (
        sum(part for part, _ in parts) ** 2 / spread if spread > 0 else min(df for _, df in parts)
    )


def sum_by_key(keys: Sequence[Ints], values: Sequence[Floats]) -> tuple[Ints, Floats]:
    """Add up sparse vectors, each given as sorted keys and the values along the last axis."""
    if all(other is keys[0] or np.array_equal(other, keys[0]) for other in keys):
        return keys[0], np.sum(values, axis=0)
    union = np.sort(np.concatenate(keys), kind="stable")  # which merges sorted runs
    union = union[np.append(True, union[1:] != union[:-1])[: len(union)]]
    total = np.zeros((*values[0].shape[:-1], len(union)))
    for some_keys, some_values in zip(keys, values, strict=True):
        total[..., np.searchsorted(union, some_keys)] += some_values
    return union, total


def _average_terms(replicates: Sequence[Replicates]) -> Replicates:
    keys, by_cell = sum_by_key([t.cell_keys for t in replicates], [t.by_cell for t in replicates])
    return replace(
        replicates[0],
        user_df=min(t.user_df for t in replicates),
        cluster_df=min(t.cluster_df for t in replicates),
        by_user=np.mean([t.by_user for t in replicates], axis=0),
        by_cluster=np.mean([t.by_cluster for t in replicates], axis=0),
        by_cell=by_cell / len(replicates),
        cell_keys=keys,
        as_queries=None,
    )


def average(estimates: Sequence[Estimate]) -> Estimate:
    """Average estimates of one kind from one table, such as a model's draws. They are not independent samples."""
    first, k = estimates[0], len(estimates)
    if k == 1:
        return first
    value = first.value + float(np.mean([estimate.value - first.value for estimate in estimates]))
    n = round(float(np.mean([estimate.n for estimate in estimates])))
    replicates = [estimate.replicates for estimate in estimates if estimate.replicates is not None]
    if len(replicates) < k:
        return Estimate(value, n, first.scale)
    mean = _average_terms(replicates)
    if any(t.alone for t in replicates):
        mean = replace(mean, alone=_average_terms([t.alone or t for t in replicates]))
    sources = dict.fromkeys(key for estimate in estimates for key in estimate.runs)
    runs = {
        key: np.sum([one.runs[key] for one in estimates if key in one.runs], axis=0) / k
        for key in sources
    }
    return Estimate(value, n, first.scale, mean, runs)


def over_runs(estimates: Sequence[Estimate], key: str | None) -> Estimate:
    """Average a model's runs. Without a `key`, they are held fixed."""
    if key is None or len(estimates) == 1:
        return average(estimates)
    return replace(
        average(estimates), runs={key: np.array([estimate.value for estimate in estimates])}
    )
