"""Make the difference between two models an estimate in its own right.

`inference.compare` tests one difference. To ask whether two differences differ, as when one group
gains more than another, each must keep its jackknife replicates.
"""

import numpy as np

from tastebook.stats.estimate import Estimate, Replicates, sum_by_key


def paired_difference(a: Estimate, b: Estimate) -> Estimate:
    """Return a − b, for two estimates of one statistic on the same rows."""
    value = a.value - b.value
    if a.replicates is None or b.replicates is None:
        return Estimate(value, a.n, "plain")

    # Deleting a user or a cluster moves the difference by the difference of the two moves.
    cell_keys, by_cell = sum_by_key(
        [a.replicates.cell_keys, b.replicates.cell_keys],
        [a.replicates.by_cell, -b.replicates.by_cell],
    )
    replicates = Replicates(
        user_df=min(a.replicates.user_df, b.replicates.user_df),
        cluster_df=min(a.replicates.cluster_df, b.replicates.cluster_df),
        by_user=a.replicates.by_user - b.replicates.by_user,
        by_cluster=a.replicates.by_cluster - b.replicates.by_cluster,
        by_cell=by_cell,
        cell_keys=cell_keys,
        members=a.replicates.members,
    )
    # Training runs under the same key are paired. Under a key that one side has, it alone varies.
    runs = {
        key: np.subtract(a.runs.get(key, 0.0), b.runs.get(key, 0.0)) for key in {**a.runs, **b.runs}
    }
    return Estimate(value, a.n, "plain", replicates, runs)
