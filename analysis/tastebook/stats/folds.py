"""The jackknife over folds, for a statistic that can only be computed again from its rows.

Deleting every user and every cluster in turn would take thousands of calls. So they are dealt into
folds, and a fold is deleted at once (the delete-a-group jackknife). The replicates then become a
variance as `estimate.py` describes for a statistic over rows. The extra metrics and
`tastebook.estimate` both work this way.
"""

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints

FOLDS = 31  # a prime, so that a regular design does not line up with the folds


def deal_in_turn(sizes: Ints) -> Ints:
    """Return a fold for each user or cluster, given its number of rows.

    Those that have rows go to folds 0, 1, 2 and so on, as cards are dealt.
    """
    return (np.cumsum(sizes > 0) - 1) % FOLDS


def deal_by_hash(ids: pd.Series) -> Ints:
    """Return each row's fold, which depends on the set of IDs and not on the order of the rows."""
    codes, distinct = pd.factorize(ids)
    # The hash has a fixed key. It shuffles the IDs, whose own order may follow a group or a batch.
    hashes = pd.util.hash_array(distinct.astype(str).to_numpy(dtype=object))
    position = hashes.argsort().argsort()
    return (position % FOLDS)[codes]


def diagonal_folds(user_fold: Ints, cluster_fold: Ints, folds: int = FOLDS) -> Ints:
    """Return each row's fold of cells, where a cell is one user's rows in one cluster.

    As in a Latin square, each such fold cuts across both the users and the clusters.
    """
    return (user_fold + cluster_fold) % folds


def jackknife_replicates(changes: Floats) -> Floats:
    """Scale a statistic's changes without each unit, so that their squares sum to its variance."""
    units = len(changes)
    return (changes.mean() - changes) * np.sqrt((units - 1) / units)
