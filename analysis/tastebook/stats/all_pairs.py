"""The differences between every two of many estimates, as arrays.

200 groups make 19,900 pairs, which is too many to test one by one. The formulas here are those
that `estimate.variance` and `inference.t_test` apply to a single pair.

`first` and `second` hold the positions of each pair's two estimates. A cell is one user's
judgements within one cluster.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr

from tastebook.core.arrays import Floats, Ints
from tastebook.stats.estimate import NO_RUN_VARIANCE, NO_VARIANCE, ROUNDING, Estimate, Replicates


class Variances(NamedTuple):
    """The variance of each pair's difference, and its degrees of freedom."""

    variance: Floats
    df: Floats


def added(*parts: Variances) -> Variances:
    """Return the sum of independent variances, with Satterthwaite's degrees of freedom."""
    total = np.sum([part.variance for part in parts], axis=0)
    spread = np.sum([part.variance**2 / part.df for part in parts], axis=0)
    fewest_df = np.min([part.df for part in parts], axis=0)
    return Variances(total, np.divide(total**2, spread, out=fewest_df, where=spread > 0))


def due_to_runs(differences: Floats) -> Variances:
    """Return the variance of each row's mean, from a pairs × runs array that may have NaNs."""
    runs = np.isfinite(differences).sum(axis=1)
    several = runs > 1
    variance = np.zeros(len(differences))
    variance[several] = np.nanvar(differences[several], axis=1, ddof=1) / runs[several]
    return Variances(variance, np.where(several, runs - 1.0, np.inf))


def with_runs(data: Variances, runs: Sequence[Variances]) -> Variances:
    """Return the variances due to the data and to training runs together."""
    if not runs:
        return data
    total = added(data, *runs)
    runs_differ = np.sum([part.variance for part in runs], axis=0) > NO_RUN_VARIANCE
    return Variances(
        np.where(runs_differ, total.variance, data.variance),
        np.where(runs_differ, total.df, data.df),
    )


def p_values(differences: Floats, variances: Variances) -> Floats:
    """Return the two-sided p-value of each difference's t test."""
    variance, df = variances
    varies = variance > NO_VARIANCE
    # With no variance there is no t statistic: all n = df + 1 users or clusters show the same
    # difference. Those pairs keep the two-sided sign test's p-value, 2 × 0.5**n.
    p = 0.5**df
    t = np.abs(differences[varies]) / np.sqrt(variance[varies])
    p[varies] = 2 * stdtr(df[varies], -t)
    p[np.abs(differences) < ROUNDING] = 1
    return np.maximum(p, sys.float_info.min)


def _inner_products(vectors: Sequence[Floats], keys: Sequence[Ints] | None = None) -> Floats:
    """Return the dot product of every two vectors.

    Entries are matched by their `keys`, or by their positions if there are none.
    """
    # A group touches few of the users, clusters and cells, so the vectors are mostly zeros.
    nonzero = [np.flatnonzero(vector) for vector in vectors]
    entries = np.concatenate([vector[used] for vector, used in zip(vectors, nonzero, strict=True)])
    if keys is None:
        columns = np.concatenate(nonzero)
    else:
        used_keys = [names[used] for names, used in zip(keys, nonzero, strict=True)]
        columns = pd.factorize(np.concatenate(used_keys))[0]
    row_starts = np.cumsum([0, *map(len, nonzero)])
    shape = len(vectors), columns.max(initial=0) + 1
    matrix = sparse.csr_array((entries, columns, row_starts), shape=shape)
    return (matrix @ matrix.T).toarray()


def of_differences(covariance: Floats, first: Ints, second: Ints) -> Floats:
    """Return the variance of each pair's difference, from the estimates' covariance matrix."""
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]


def _due_to_data(replicates: Sequence[Replicates], first: Ints, second: Ints) -> Variances:
    """Return the variance of each pair's difference that comes from sampling users and clusters."""
    by_user = _inner_products([each.by_user for each in replicates])
    by_cluster = _inner_products([each.by_cluster for each in replicates])
    cell_keys = [each.cell_keys for each in replicates]
    by_cell = _inner_products([each.by_cell for each in replicates], cell_keys)
    user_dfs = np.array([each.user_df for each in replicates], dtype=float)
    cluster_dfs = np.array([each.cluster_df for each in replicates], dtype=float)
    user_df = np.minimum(user_dfs[first], user_dfs[second])
    cluster_df = np.minimum(cluster_dfs[first], cluster_dfs[second])
    users = np.maximum(of_differences(by_user, first, second), 0)

    # Only a mean over users has `members`, the mask of its users. A statistic over rows has none.
    # `estimate.py` derives the formula for each.
    members = [each.members.astype(float) for each in replicates if each.members is not None]
    if not members:
        # Two-way clustering (Cameron, Gelbach and Miller), never below either one-way variance.
        clusters = np.maximum(of_differences(by_cluster, first, second), 0)
        cells = np.maximum(of_differences(by_cell, first, second), 0)
        variance = np.max([users + clusters - cells, users, clusters], axis=0)
        return Variances(variance, np.minimum(user_df, cluster_df))

    # For means over users, the images add variance where they move different users together.
    # Subtracting `by_cell` removes each user's product with themselves, and the divisor counts the
    # pairs of different users.
    shared_users = _inner_products(members)
    sizes = np.diag(shared_users)
    through_images = (by_cluster - by_cell) / (np.outer(sizes, sizes) - shared_users)
    clusters = np.maximum(of_differences(through_images, first, second), 0)
    # Groups that share no user are independent samples of users, as in Welch's test.
    welch = added(
        Variances(by_user[first, first], user_dfs[first]),
        Variances(by_user[second, second], user_dfs[second]),
    )
    user_df = np.where(shared_users[first, second] == 0, welch.df, user_df)
    return added(Variances(users, user_df), Variances(clusters, cluster_df))


def variances(estimates: Sequence[Estimate], first: Ints, second: Ints) -> Variances:
    """Return the variance of `estimates[first[i]]` minus `estimates[second[i]]`, for each i.

    The estimates must be of one statistic, and must all have replicates.
    """
    replicates = [estimate.replicates for estimate in estimates if estimate.replicates is not None]
    assert len(replicates) == len(estimates)
    runs = []
    # `Estimate.runs` maps a key, such as a model's name, to a value for each training run. Runs
    # under one key are paired, and each key adds an independent variance.
    run_keys = set().union(*(estimate.runs for estimate in estimates))
    for run_key in sorted(run_keys):
        each = [estimate.runs.get(run_key, 0.0) for estimate in estimates]
        values = np.array(np.broadcast_arrays(*each))
        runs.append(due_to_runs(values[first] - values[second]))
    return with_runs(_due_to_data(replicates, first, second), runs)
