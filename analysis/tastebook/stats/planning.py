"""From a pilot study, the error that a study of another size would have."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from tastebook.core.arrays import run_starts
from tastebook.stats.estimate import Estimate, factors, from_runs, satterthwaite, sum_by_key
from tastebook.stats.inference import t_quantile
from tastebook.stats.rescaling import common_unit, divided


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

    @cached_property
    def _unit(self) -> float:
        return common_unit([self.a, self.b] if self.b else [self.a])

    @cached_property
    def _factors(self) -> list[float]:
        """Return the pilot's variances under users, clusters and cells."""
        assert self.a.terms is not None
        return factors(self.a.terms, self.b.terms if self.b else None).tolist()

    @cached_property
    def _from_runs(self) -> list[tuple[float, float]]:
        return from_runs(self.a, self.b)

    @cached_property
    def _within_users(self) -> float:
        """The mean variance of one user's value over samples of their clusters."""
        terms = [one.terms for one in (self.a, self.b) if one and one.terms]
        keys, changes = sum_by_key(
            [one.cell_keys for one in terms], [sign * one.by_cell for sign, one in zip((1, -1), terms, strict=False)]
        )
        # The keys are sorted, so each user's cells are together.
        starts = run_starts(keys // len(terms[0].by_cluster))
        n = np.diff(starts, append=len(keys))
        sums = np.add.reduceat(changes, starts)
        squares = np.add.reduceat(changes**2, starts)
        return float(np.mean((n - 1) / n * (squares - sums**2 / n))) * (terms[0].cluster_df + 1) / terms[0].cluster_df

    def _from_data(self, size: Size) -> tuple[float, float]:
        assert self.a.terms is not None
        terms, (u0, c0, m0), (u, c, m) = self.a.terms, self.size, size
        users, clusters, cells = self._factors
        user_df, cluster_df = (terms.user_df + 1) * u / u0 - 1, (terms.cluster_df + 1) * c / c0 - 1
        if terms.members is None:
            users, clusters = max(users - cells, 0) * u0 / u, max(clusters - cells, 0) * c0 / c
            return users + clusters + cells * (u0 * m0) / (u * m), max(min(user_df, cluster_df), 1)
        between = users * u0
        if len(terms.by_cell):
            within = min(self._within_users, between + clusters)
            between += clusters - within + within * max(m0 - 1, 1) / max(m - 1, 1) - clusters * c0 / c
        parts = (max(between, 0) / u, max(user_df, 1)), (clusters * c0 / c, max(cluster_df, 1))
        return parts[0][0] + parts[1][0], satterthwaite(*parts)

    def error(self, size: Size) -> tuple[float, float]:
        """The standard error at another size, and its degrees of freedom. More data does not steady training runs."""
        if self._unit != 1:
            b = divided(self.b, self._unit) if self.b else None
            error, df = Pilot(self.size, divided(self.a, self._unit), b).error(size)
            return error * self._unit, df
        parts = [self._from_data(size), *self._from_runs]
        return math.sqrt(sum(part for part, _ in parts)), satterthwaite(*parts)


def power(difference: float, error: float, df: float, confidence_level: float) -> float:
    t, shift = t_quantile(df, confidence_level), abs(difference) / error if error else math.inf
    return float(stdtr(df, shift - t) + stdtr(df, -shift - t))
