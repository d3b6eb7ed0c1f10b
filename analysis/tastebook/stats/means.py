"""The mean of per-row values, with users and clusters both treated as samples."""

from dataclasses import replace

import numpy as np

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats.estimate import Estimate, Replicates, Scale
from tastebook.stats.layout import Layout


def _leave_out(sums: Floats, sizes: Floats) -> Floats:
    groups = np.count_nonzero(sizes)
    return sums * (np.sqrt((groups - 1) / groups) / (sizes.sum() - sizes))


def effective_df(sizes: Floats) -> float:
    return max(1.0, float(sizes.sum() ** 2 / (sizes**2).sum() - 1))


def row_terms(
    residuals: Floats, layout: Layout, over: Over, weights: Floats | None = None
) -> Replicates | None:
    """Return the delete-a-group jackknife terms of a mean, from its (weighted) residuals."""
    if weights is None:
        user_sizes, cluster_sizes = (
            layout.user_sizes.astype(float),
            layout.cluster_sizes.astype(float),
        )
    else:
        user_sizes = np.bincount(layout.user, weights, layout.users).astype(float)
        cluster_sizes = np.bincount(layout.cluster, weights, layout.clusters).astype(float)
    with_users = layout.users > 1 and over != "clusters"
    with_clusters = over == "two-way" or not with_users
    if (with_users and np.count_nonzero(user_sizes) < MIN_UNITS) or (
        with_clusters and np.count_nonzero(cluster_sizes) < MIN_UNITS
    ):
        return None
    if not with_users:
        by_cluster = _leave_out(
            np.bincount(layout.cluster, residuals, layout.clusters).astype(float), cluster_sizes
        )
        return Replicates(cluster_df=effective_df(cluster_sizes), by_cluster=by_cluster)
    by_user = _leave_out(
        np.bincount(layout.user, residuals, layout.users).astype(float), user_sizes
    )
    if not with_clusters:
        return Replicates(user_df=effective_df(user_sizes), by_user=by_user)
    by_cluster = _leave_out(
        np.bincount(layout.cluster, residuals, layout.clusters).astype(float), cluster_sizes
    )
    starts = layout.cell_starts
    if weights is None and len(starts) > len(residuals):  # a row a cell
        by_cell = residuals / np.sqrt(len(residuals) * (len(residuals) - 1.0))
    else:
        cell_sizes = (
            np.diff(starts).astype(float)
            if weights is None
            else np.add.reduceat(weights, starts[:-1])
        )
        by_cell = _leave_out(np.add.reduceat(residuals, starts[:-1]), cell_sizes)
    return Replicates(
        effective_df(user_sizes),
        effective_df(cluster_sizes),
        by_user,
        by_cluster,
        by_cell,
        layout.cell_keys,
    )


def mean(
    values: Floats, weights: Floats, layout: Layout, over: Over | None, scale: Scale
) -> Estimate:
    """Estimate a weighted mean. Rows of weight 0 do not count; with none left the value is NaN."""
    n = int(np.count_nonzero(weights))
    if n == 0:
        return Estimate(np.nan, 0, scale)
    value = float((values * weights).sum() / weights.sum())
    replicates = row_terms((values - value) * weights, layout, over, weights) if over else None
    # The jackknife leaves a user's repeated votes out together, so they do not shrink the
    # variance. They must not raise the cap on the effective sample size either.
    distinct = n if layout.ballot is None else count_distinct(layout.ballot[weights != 0])
    return Estimate(value, n, scale, replicates and replace(replicates, rows=distinct))
