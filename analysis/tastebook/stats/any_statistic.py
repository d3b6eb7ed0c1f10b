"""The jackknife behind `tastebook.estimate`: which rows to leave out, and the resulting interval.

`results/any_statistic.py` calls the user's function. The arithmetic is here, on top of `folds.py`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints, count_distinct, working_unit
from tastebook.core.study import MIN_UNITS
from tastebook.stats.estimate import ROUNDING, Estimate, Replicates, variance
from tastebook.stats.folds import diagonal_folds, jackknife_replicates
from tastebook.stats.inference import t_test
from tastebook.stats.means import effective_df

_ROUNDED_ZERO = 1e-15


class Factor(NamedTuple):
    """One way to divide the rows into folds. A row whose fold is -1 is never left out."""

    name: Literal["users", "clusters", "cells", "runs"]
    fold_of_row: Ints

    def folds(self) -> Ints:
        """Return the folds that have rows."""
        return np.unique(self.fold_of_row[self.fold_of_row >= 0])


class Uncertainty(NamedTuple):
    """A standard error, with the interval and the two-sided test against zero that follow."""

    se: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_value: float = np.nan


def sampled_factors(user_fold: Ints | None, cluster_fold: Ints | None) -> list[Factor]:
    """Return the factors to delete, or none if there are too few units for an interval.

    Each argument gives every row's fold, or is None if those units are held fixed and not treated
    as a sample. A handful of users are held fixed too, as in the report.
    """
    if cluster_fold is not None and count_distinct(cluster_fold) < MIN_UNITS:
        return []
    factors = []
    if user_fold is not None and count_distinct(user_fold) >= MIN_UNITS:
        factors.append(Factor("users", user_fold))
    if cluster_fold is not None:
        factors.append(Factor("clusters", cluster_fold))
    if len(factors) == 2:
        users, clusters = factors
        fewer_folds = min(len(users.folds()), len(clusters.folds()))
        cell_fold = diagonal_folds(users.fold_of_row, clusters.fold_of_row, fewer_folds)
        if count_distinct(cell_fold) > 1:  # or else deleting it would leave no row
            factors.append(Factor("cells", cell_fold))
    return factors


def _as_estimate(value: float, factors: Sequence[Factor], changes: Sequence[Floats]) -> Estimate:
    """Return a value with its replicates, given its changes without each fold of each factor."""
    replicates = Replicates()
    runs: dict[str, Floats] = {}
    for factor, by_fold in zip(factors, changes, strict=True):
        if factor.name == "runs":
            # Tukey's pseudo-values. The variance of their mean is the jackknife's variance.
            runs[str(len(runs))] = value - (len(by_fold) - 1) * by_fold
            continue
        scaled = jackknife_replicates(by_fold)
        df = effective_df(np.bincount(factor.fold_of_row).astype(float))
        if factor.name == "users":
            replicates = replace(replicates, by_user=scaled, user_df=df)
        elif factor.name == "clusters":
            replicates = replace(replicates, by_cluster=scaled, cluster_df=df)
        else:
            replicates = replace(replicates, by_cell=scaled)
    return Estimate(value, len(factors[0].fold_of_row), "plain", replicates, runs)


def never_moves(value: float, values_without: Sequence[Floats]) -> bool:
    """Say whether a statistic is the same without every fold, but for rounding."""
    values = np.concatenate(values_without)
    is_always_zero = np.abs(values).max() < _ROUNDED_ZERO  # as 0.1 + 0.2 - 0.3 is
    return bool(is_always_zero or np.ptp(values) <= ROUNDING * abs(value))


def uncertainty(
    value: float,
    factors: Sequence[Factor],
    values_without: Sequence[Floats],
    confidence_level: float,
) -> Uncertainty:
    """Return a statistic's uncertainty, given its values without each fold of each factor."""
    changes = [values - value for values in values_without]
    # A regression coefficient may be tiny, and its variance would then pass for rounding error.
    unit = working_unit(np.concatenate(changes))
    estimate = _as_estimate(value / unit, factors, [by_fold / unit for by_fold in changes])
    variance_and_df = variance(estimate)
    assert variance_and_df is not None
    v, df = variance_and_df
    test = t_test(estimate.value, v, df, confidence_level).times(unit)
    return Uncertainty(float(np.sqrt(v)) * unit, test.ci_low, test.ci_high, test.p_value)
