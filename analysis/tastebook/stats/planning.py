"""From a pilot study, the error that a study of another size would have."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from tastebook.stats.estimate import Estimate, factors, from_runs, satterthwaite, sum_by_key
from tastebook.stats.inference import t_quantile


class Size(NamedTuple):
    """`per_user` counts the clusters that one user judges."""

    users: float
    clusters: float
    per_user: float


@dataclass(frozen=True)
class Pilot:
    """An estimate, or a difference between two, with the size of the study that it came from."""

    size: Size
    a: Estimate
    b: Estimate | None = None

    def _within_users(self) -> float:
        """The mean variance of one user's value over samples of their clusters."""
        terms = [one.terms for one in (self.a, self.b) if one and one.terms]
        keys, changes = sum_by_key(
            [one.cell_keys for one in terms], [sign * one.by_cell for sign, one in zip((1, -1), terms, strict=False)]
        )
        user = np.unique(keys // len(terms[0].by_cluster), return_inverse=True)[1]
        n, sums, squares = (np.bincount(user, values) for values in (None, changes, changes**2))
        return float(np.mean((n - 1) / n * (squares - sums**2 / n))) * (terms[0].cluster_df + 1) / terms[0].cluster_df

    def _from_data(self, size: Size) -> tuple[float, float]:
        assert self.a.terms is not None
        terms, (u0, c0, m0), (u, c, m) = self.a.terms, self.size, size
        users, clusters, cells = factors(terms, self.b.terms if self.b else None).tolist()
        user_df, cluster_df = (terms.user_df + 1) * u / u0 - 1, (terms.cluster_df + 1) * c / c0 - 1
        if terms.members is None:
            users, clusters = max(users - cells, 0) * u0 / u, max(clusters - cells, 0) * c0 / c
            return users + clusters + cells * (u0 * m0) / (u * m), max(min(user_df, cluster_df), 1)
        between = users * u0
        if len(terms.by_cell):
            within = min(self._within_users(), between + clusters)
            between += clusters - within + within * max(m0 - 1, 1) / max(m - 1, 1) - clusters * c0 / c
        parts = (max(between, 0) / u, max(user_df, 1)), (clusters * c0 / c, max(cluster_df, 1))
        return parts[0][0] + parts[1][0], satterthwaite(*parts)

    def error(self, size: Size) -> tuple[float, float]:
        """The standard error at another size, and its degrees of freedom. More data does not steady training runs."""
        parts = [self._from_data(size), *from_runs(self.a, self.b)]
        return math.sqrt(sum(part for part, _ in parts)), satterthwaite(*parts)


def power(difference: float, error: float, df: float, confidence_level: float) -> float:
    t, shift = t_quantile(df, confidence_level), abs(difference) / error if error else math.inf
    return float(stdtr(df, shift - t) + stdtr(df, -shift - t))
