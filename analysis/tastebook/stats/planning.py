"""Predict, from a pilot study, the error and the power that a study of another size would have.

The pilot's variance is split into what is due to users, to clusters, and to one user on one cluster
(a *cell*: see `estimate.py`). Each part is then scaled to the new size.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tastebook.core.arrays import Floats, run_starts
from tastebook.stats.estimate import (
    NO_VARIANCE,
    Estimate,
    factors,
    from_runs,
    satterthwaite,
    sum_by_key,
)
from tastebook.stats.inference import POWER, common_unit, divided


class Size(NamedTuple):
    """The size of a study. `per_user` counts the clusters that one user judges."""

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
    def _estimates(self) -> list[Estimate]:
        return [self.a, self.b] if self.b else [self.a]

    @cached_property
    def _unit(self) -> float:
        return common_unit(self._estimates)

    @cached_property
    def _factors(self) -> list[float]:
        """Return the pilot's variances under users, clusters and cells."""
        assert self.a.replicates is not None
        return factors(self.a.replicates, self.b.replicates if self.b else None).tolist()

    @cached_property
    def _from_runs(self) -> list[tuple[float, float]]:
        return from_runs(self.a, self.b)

    @cached_property
    def _within_users(self) -> float:
        """Return the mean variance of one user's value over samples of their clusters."""
        replicates = []
        for estimate in self._estimates:
            if estimate.replicates is None:
                continue
            # An image's effect as a k-shot example is too noisy to be squared within one user.
            plain = estimate.replicates.as_queries
            replicates.append(estimate.replicates if plain is None else plain)
        first = replicates[0]
        keys, changes = sum_by_key(
            [each.cell_keys for each in replicates],
            [sign * each.by_cell for sign, each in zip((1, -1), replicates, strict=False)],
        )
        # The keys are sorted, so each user's cells are together.
        starts = run_starts(keys // len(first.by_cluster))
        n = np.diff(starts, append=len(keys))
        sums = np.add.reduceat(changes, starts)
        squares = np.add.reduceat(changes**2, starts)
        jackknife_variances = (n - 1) / n * (squares - sums**2 / n)
        # The replicates already carry the factor (C − 1) / C of all the clusters. Undo it.
        return float(np.mean(jackknife_variances)) * (first.cluster_df + 1) / first.cluster_df

    def _from_data(self, size: Size) -> tuple[float, float]:
        """Return the variance from sampling users and clusters at another size, and its df."""
        replicates = self.a.replicates
        assert replicates is not None
        pilot = self.size
        users, clusters, cells = self._factors
        user_df = max((replicates.user_df + 1) * size.users / pilot.users - 1, 1)
        cluster_df = max((replicates.cluster_df + 1) * size.clusters / pilot.clusters - 1, 1)

        if replicates.members is None:
            # A statistic over rows. Both one-way variances include that of the cells.
            from_users = max(users - cells, 0) * pilot.users / size.users
            from_clusters = max(clusters - cells, 0) * pilot.clusters / size.clusters
            from_cells = cells * (pilot.users * pilot.per_user) / (size.users * size.per_user)
            return from_users + from_clusters + from_cells, min(user_df, cluster_df)

        # A mean over users.
        from_clusters = clusters * pilot.clusters / size.clusters
        between_users = users * pilot.users
        if len(replicates.by_cell):
            # Users' values differ partly through each one's noise, less the part that they share.
            # Exchange the pilot's noise and shared part for those of the new size.
            noise = min(self._within_users, between_users + clusters)
            new_noise = noise * max(pilot.per_user - 1, 1) / max(size.per_user - 1, 1)
            between_users += clusters - noise + new_noise - from_clusters
        from_users = max(between_users, 0) / size.users
        df = satterthwaite((from_users, user_df), (from_clusters, cluster_df))
        return from_users + from_clusters, df

    def error(self, size: Size) -> tuple[float, float]:
        """Return the standard error at another size, and its degrees of freedom.

        The variance between training runs stays as it is, since more data does not steady them.
        """
        if self._unit != 1:
            b = divided(self.b, self._unit) if self.b else None
            error, df = Pilot(self.size, divided(self.a, self._unit), b).error(size)
            return error * self._unit, df
        parts = [self._from_data(size), *self._from_runs]
        variance = sum(part for part, _ in parts)
        error = math.sqrt(variance) if variance > NO_VARIANCE else 0.0
        return error, satterthwaite(*parts)


def holm_divisors(p_values: Floats, alpha: float) -> list[int]:
    """Return, for each test of a family, the n for which Holm's correction asks it for p < α/n.

    Holm's method starts at α over the size of the family, and eases by one for each test that
    passes. So what one test has to reach depends only on how many of the others pass without it.
    """
    family_size = len(p_values)
    order = np.argsort(p_values)
    ascending = p_values[order]
    thresholds = alpha / np.arange(family_size, 1, -1)
    divisors = [0] * family_size
    for rank, position in enumerate(order):
        others = np.delete(ascending, rank)
        passed = np.logical_and.accumulate(others < thresholds)
        divisors[position] = family_size - int(passed.sum())
    return divisors


def _upper_tail(shift: Floats, df: Floats, alpha: Floats) -> Floats:
    """Return how often a two-sided t test rejects upwards, given the true difference.

    `shift` is that difference, in standard errors.
    """
    from statsmodels.stats.power import ttest_power

    chance = ttest_power(shift, nobs=1, alpha=alpha / 2, df=df, alternative="larger")
    # SciPy's noncentral t gives NaN far out in its tails, where the chance is 0 or 1. That is also
    # why each tail is asked for apart: in a two-sided call, one tail's NaN would spoil the sum.
    far_above = shift > stdtrit(df, 1 - alpha / 2)
    return np.where(np.isnan(chance), far_above, chance)


def power(shift: Floats, df: Floats, alpha: Floats) -> Floats:
    """Return the power of two-sided t tests, for true differences of `shift` standard errors."""
    # The noncentral t is slow or undefined for a huge shift. No test is strict enough to miss this.
    shift = np.minimum(np.abs(shift), 10 * (stdtrit(df, 1 - alpha / 2) + 1))
    return np.clip(_upper_tail(shift, df, alpha) + _upper_tail(-shift, df, alpha), 0, 1)


def detectable_shift(df: Floats, alpha: Floats) -> Floats:
    """Return the differences, in standard errors, that t tests find four times in five."""
    from scipy.optimize import newton

    # statsmodels' solve_power takes one test at a time, and 60 models make 12,000 rows. The secant
    # method solves them all at once, from the answer that a shifted central t would give.
    start = stdtrit(df, 1 - alpha / 2) + stdtrit(df, POWER)
    factor = newton(
        lambda factor: _upper_tail(factor * start, df, alpha) - POWER, np.ones(len(df)), tol=1e-5
    )
    return np.asarray(factor * start)
