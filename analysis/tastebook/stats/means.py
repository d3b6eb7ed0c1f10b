"""Estimate the mean of per-row values, with users and clusters both treated as samples.

Accuracy on pairs is such a mean. Deleting a group of rows from a mean has a closed form, so the
jackknife of `estimate.py` needs only each group's sum of residuals.

A cell is one user's rows in one cluster. A `Layout` says which user, cluster and cell each row is
in, and `over` says whether users, clusters or both ("two-way") are treated as samples.
"""

from dataclasses import replace

import numpy as np

from tastebook.core.arrays import Floats, Ints, count_distinct
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats.estimate import Estimate, Replicates, Scale
from tastebook.stats.layout import Layout


def _leave_out(sums: Floats, sizes: Floats) -> Floats:
    """Return each group's replicate, from its sum of residuals and its size."""
    # Deleting a group moves the mean by its sum of residuals over the size of what is left.
    groups = np.count_nonzero(sizes)
    return sums * (np.sqrt((groups - 1) / groups) / (sizes.sum() - sizes))


def _group_sums(values: Floats, group: Ints, size: int) -> Floats:
    return np.bincount(group, values, size).astype(float)


def effective_df(sizes: Floats) -> float:
    """Return Kish's effective number of groups, less 1. It is low if a few groups dominate."""
    return max(1.0, float(sizes.sum() ** 2 / (sizes**2).sum() - 1))


def _cell_replicates(residuals: Floats, layout: Layout, weights: Floats | None) -> Floats:
    starts = layout.cell_starts[:-1]
    if weights is not None:
        sizes = np.add.reduceat(weights, starts)
    elif len(starts) < len(residuals):
        sizes = np.diff(layout.cell_starts).astype(float)
    else:  # each cell is one row, which needs no sums
        return residuals / np.sqrt(len(residuals) * (len(residuals) - 1.0))
    return _leave_out(np.add.reduceat(residuals, starts), sizes)


def row_replicates(
    residuals: Floats, layout: Layout, over: Over, weights: Floats | None = None
) -> Replicates | None:
    """Return the jackknife replicates of a mean, from its (weighted) residuals.

    The result is None if a sampled factor has too few users or clusters.
    """
    if weights is None:
        user_sizes = layout.user_sizes.astype(float)
        cluster_sizes = layout.cluster_sizes.astype(float)
    else:
        user_sizes = _group_sums(weights, layout.user, layout.users)
        cluster_sizes = _group_sums(weights, layout.cluster, layout.clusters)
    with_users = layout.users > 1 and over != "clusters"
    with_clusters = over == "two-way" or not with_users
    if with_users and np.count_nonzero(user_sizes) < MIN_UNITS:
        return None
    if with_clusters and np.count_nonzero(cluster_sizes) < MIN_UNITS:
        return None

    replicates = Replicates()
    if with_users:
        by_user = _leave_out(_group_sums(residuals, layout.user, layout.users), user_sizes)
        replicates = replace(replicates, user_df=effective_df(user_sizes), by_user=by_user)
    if with_clusters:
        cluster_sums = _group_sums(residuals, layout.cluster, layout.clusters)
        by_cluster = _leave_out(cluster_sums, cluster_sizes)
        cluster_df = effective_df(cluster_sizes)
        replicates = replace(replicates, cluster_df=cluster_df, by_cluster=by_cluster)
    if with_users and with_clusters:
        by_cell = _cell_replicates(residuals, layout, weights)
        replicates = replace(replicates, by_cell=by_cell, cell_keys=layout.cell_keys)
    return replicates


def mean(
    values: Floats, weights: Floats, layout: Layout, over: Over | None, scale: Scale
) -> Estimate:
    """Estimate a weighted mean. Rows of weight 0 do not count; with none left the value is NaN."""
    n = int(np.count_nonzero(weights))
    if n == 0:
        return Estimate(np.nan, 0, scale)
    value = float((values * weights).sum() / weights.sum())
    replicates = row_replicates((values - value) * weights, layout, over, weights) if over else None
    if replicates is None:
        return Estimate(value, n, scale)
    # The jackknife leaves a user's repeated votes out together, so they do not shrink the
    # variance. They must not raise the cap on the effective sample size either.
    distinct = n if layout.ballot is None else count_distinct(layout.ballot[weights != 0])
    return Estimate(value, n, scale, replace(replicates, rows=distinct))
