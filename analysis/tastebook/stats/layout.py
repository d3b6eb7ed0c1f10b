"""How the rows of a table fall into users and image clusters, the two crossed samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tastebook.core.arrays import Ints, run_starts


@dataclass(frozen=True, eq=False)
class Layout:
    """Rows sorted by user and then by cluster. A cell is one user's rows in one cluster.

    `users` and `clusters` bound the codes; a subset of rows keeps them, so that estimates from subsets line up.
    """

    user: Ints
    cluster: Ints
    users: int
    clusters: int
    ballot: Ints | None = None
    """Where people voted on pairs again, the code that one user's votes on a pair share."""

    @cached_property
    def user_sizes(self) -> Ints:
        return np.diff(self.user_starts)

    @cached_property
    def cluster_sizes(self) -> Ints:
        return np.bincount(self.cluster, minlength=self.clusters)

    @cached_property
    def user_starts(self) -> Ints:
        return np.searchsorted(self.user, np.arange(self.users + 1))

    @cached_property
    def cell_starts(self) -> Ints:
        return np.append(run_starts(self.user * self.clusters + self.cluster), len(self.user))

    @cached_property
    def cell_user(self) -> Ints:
        return self.user[self.cell_starts[:-1]]

    @cached_property
    def cell_cluster(self) -> Ints:
        return self.cluster[self.cell_starts[:-1]]

    @cached_property
    def cell_keys(self) -> Ints:
        return self.cell_user * self.clusters + self.cell_cluster
