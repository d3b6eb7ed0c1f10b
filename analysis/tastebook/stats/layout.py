"""Describe how the rows of a table fall into users and clusters, the two crossed samples.

A cluster is the images that the jackknife deletes together: those of one prompt, or a single image.
`estimate.py` explains why.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tastebook.core.arrays import Ints, run_starts
from tastebook.core.study import Over


@dataclass(frozen=True, eq=False)
class Layout:
    """Rows sorted by user and then by cluster. A cell is one user's rows in one cluster.

    `user` and `cluster` hold each row's codes, which are below `users` and `clusters`. A subset of
    the rows keeps those bounds, so that estimates from different subsets line up.
    """

    user: Ints
    cluster: Ints
    users: int
    clusters: int
    ballot: Ints | None = None
    """If people voted on a pair more than once: a code for each row's user and pair together."""

    @cached_property
    def user_sizes(self) -> Ints:
        return np.diff(self.user_starts)

    @cached_property
    def cluster_sizes(self) -> Ints:
        return np.bincount(self.cluster, minlength=self.clusters)

    @cached_property
    def user_starts(self) -> Ints:
        """Return the row at which each user begins, and then the number of rows."""
        return np.searchsorted(self.user, np.arange(self.users + 1))

    @cached_property
    def cell_starts(self) -> Ints:
        """Return the row at which each cell begins, and then the number of rows."""
        return np.append(run_starts(self.user * self.clusters + self.cluster), len(self.user))

    @cached_property
    def cell_user(self) -> Ints:
        return self.user[self.cell_starts[:-1]]

    @cached_property
    def cell_cluster(self) -> Ints:
        return self.cluster[self.cell_starts[:-1]]

    @cached_property
    def cell_keys(self) -> Ints:
        """Return a number for each cell, which is the same in every subset of the rows."""
        return self.cell_user * self.clusters + self.cell_cluster

    def cell_of_rows(self) -> Ints:
        """Return each row's cell, numbered from 0."""
        sizes = np.diff(self.cell_starts)
        return np.repeat(np.arange(len(sizes)), sizes)

    def sampled_factors(self, over: Over) -> list[Ints]:
        """Return the rows' codes for each factor that is a sample: users, clusters, or both."""
        if over == "clusters" or self.users <= 1:
            return [self.cluster]
        if over == "users":
            return [self.user]
        return [self.user, self.cluster]
