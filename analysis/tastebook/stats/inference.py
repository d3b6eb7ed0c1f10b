"""Intervals, tests, and Holm's correction."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from tastebook.core.arrays import Floats, working_unit
from tastebook.stats import all_pairs
from tastebook.stats.estimate import NO_VARIANCE, ROUNDING, Estimate, Replicates, variance


def holm(p_values: ArrayLike) -> Floats:
    """Adjust one family of p-values. A NaN is no test: it stays NaN and does not count."""
    p = np.asarray(p_values, dtype=float)
    tests = int(np.isfinite(p).sum())
    order = np.argsort(p, kind="stable")[:tests]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)))
    return adjusted


SMALLEST_ESTIMATE = 1e-30
"""A larger estimate, such as 1e-17, may be a rounded 0, which must not be magnified."""


def common_unit(estimates: Iterable[Estimate]) -> float:
    """Return 1, unless the estimates are in the units of extreme ratings or scores."""
    values = [estimate.value for estimate in estimates if estimate.scale in ("plain", "positive")]
    return working_unit(values, SMALLEST_ESTIMATE) if values else 1.0


def _divided_terms(replicates: Replicates | None, unit: float) -> Replicates | None:
    if replicates is None:
        return None
    return replace(
        replicates,
        by_user=replicates.by_user / unit,
        by_cluster=replicates.by_cluster / unit,
        by_cell=replicates.by_cell / unit,
        alone=_divided_terms(replicates.alone, unit),
        as_queries=_divided_terms(replicates.as_queries, unit),
    )


def divided(estimate: Estimate, unit: float) -> Estimate:
    """Return the estimate that the same data would give in this unit."""
    if unit == 1:
        return estimate
    replicates = _divided_terms(estimate.replicates, unit)
    runs = {key: values / unit for key, values in estimate.runs.items()}
    return replace(estimate, value=estimate.value / unit, replicates=replicates, runs=runs)


POWER = 0.8
"""How often a test must find a difference for it to count as detectable."""


class Contrast(NamedTuple):
    difference: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan

    def times(self, unit: float) -> "Contrast":
        """Return a test that was made in `unit`s on the original scale."""
        return Contrast(
            self.difference * unit, self.ci_low * unit, self.ci_high * unit, self.p_value
        )


class GapTest(NamedTuple):
    """`pair` has the positions of the two groups that the test rests on, lower value first."""

    gap: float
    p_value: float = math.nan
    detectable_gap: float = math.nan
    pair: tuple[int, int] | None = None
    contrast: Contrast = Contrast(math.nan)
    error: float = math.nan
    df: float = math.nan


def t_quantile(df: float, confidence_level: float) -> float:
    return float(stdtrit(df, 0.5 + confidence_level / 2))


def interval(estimate: Estimate, confidence_level: float) -> tuple[float, float]:
    """Return a confidence interval that respects the estimate's range, or NaNs if it has no terms."""
    unit = common_unit([estimate])
    if unit != 1:
        low, high = interval(divided(estimate, unit), confidence_level)
        return low * unit, high * unit
    value = estimate.value
    if estimate.replicates is None or math.isnan(value) or (spread := variance(estimate)) is None:
        return math.nan, math.nan
    v, df = spread
    t = t_quantile(df, confidence_level)
    if estimate.scale == "proportion":
        n = min(estimate.replicates.rows, value * (1 - value) / v) if v > ROUNDING**2 else df + 1
        return _wilson(value, n, t)
    margin = t * math.sqrt(v)
    if estimate.scale == "positive" and value > 0:
        return value * math.exp(-margin / value), value * math.exp(margin / value)
    if estimate.scale in ("plain", "positive"):
        return value - margin, value + margin
    if estimate.scale == "correlation":
        return _fisher(value, margin)
    low, high = _fisher(2 * value - 1, 2 * margin)
    return (low + 1) / 2, (high + 1) / 2


def _fisher(r: float, margin: float) -> tuple[float, float]:
    if abs(r) > 1 - ROUNDING or margin == 0:
        return max(-1.0, r - margin), min(1.0, r + margin)
    z, half = math.atanh(r), margin / (1 - r * r)
    return math.tanh(z - half), math.tanh(z + half)


def _wilson(p: float, n: float, t: float) -> tuple[float, float]:
    centre = (p + t * t / (2 * n)) / (1 + t * t / n)
    half = t * math.sqrt(max(p * (1 - p), 0) / n + t * t / (4 * n * n)) / (1 + t * t / n)
    return max(0.0, min(p, centre - half)), min(1.0, max(p, centre + half))


def t_test(difference: float, v: float, df: float, confidence_level: float) -> Contrast:
    """Test a difference with variance `v` against zero. The p-value is never 0."""
    if abs(difference) < ROUNDING:
        difference = 0.0
    error = math.sqrt(v) if v > NO_VARIANCE else 0.0
    if difference == 0:
        p = 1.0
    elif (
        error == 0
    ):  # every unit shows the same difference, which is a sign test's most extreme outcome
        p = 0.5**df
    else:
        p = 2 * float(stdtr(df, -abs(difference) / error))
    margin = t_quantile(df, confidence_level) * error
    return Contrast(
        difference, difference - margin, difference + margin, max(p, sys.float_info.min)
    )


def compare(a: Estimate, b: Estimate, confidence_level: float) -> Contrast:
    """Test a − b, allowing for whatever users and images the two share."""
    unit = common_unit([a, b])
    if unit != 1:
        return compare(divided(a, unit), divided(b, unit), confidence_level).times(unit)
    difference = a.value - b.value
    if math.isnan(difference) or (spread := variance(a, b)) is None:
        return Contrast(0.0 if abs(difference) < ROUNDING else difference)
    return t_test(difference, *spread, confidence_level)


def detectable(error: float, df: float, confidence_level: float, tests: float = 1) -> float:
    """The true difference that one of so many corrected tests would find four times in five."""
    return (t_quantile(df, 1 - (1 - confidence_level) / tests) + float(stdtrit(df, POWER))) * error


def test_gaps(groups: Sequence[Estimate], confidence_level: float) -> GapTest:
    """Test whether any two groups differ: the smallest pairwise p-value times the number of pairs.

    That pair's interval allows for its having been picked. `detectable_gap` is for the two groups that are compared
    most precisely.
    """
    unit = common_unit(groups)
    if unit != 1:
        test = test_gaps([divided(group, unit) for group in groups], confidence_level)
        return test._replace(
            gap=test.gap * unit,
            detectable_gap=test.detectable_gap * unit,
            contrast=test.contrast.times(unit),
            error=test.error * unit,
        )
    values = np.array([group.value for group in groups])
    gap = float(values.max() - values.min())
    testable = [
        int(i) for i in np.argsort(values, kind="stable") if groups[i].replicates is not None
    ]
    if len(testable) < 2:
        return GapTest(gap)
    low, high = np.triu_indices(len(testable), 1)
    differences = values[testable][high] - values[testable][low]
    spreads = all_pairs.variances([groups[i] for i in testable], high, low)
    strict_level = 1 - (1 - confidence_level) / len(differences)

    clearest = all_pairs.p_values(differences, spreads).argmin()
    v = float(spreads.variance[clearest])
    df = float(spreads.df[clearest])
    contrast = t_test(float(differences[clearest]), v, df, strict_level)

    # Quantiles of t are slow, and many pairs share their degrees of freedom.
    distinct_dfs, which_df = np.unique(spreads.df, return_inverse=True)
    in_errors = np.array([detectable(1, distinct, strict_level) for distinct in distinct_dfs])
    return GapTest(
        gap=gap,
        p_value=min(1.0, contrast.p_value * len(differences)),
        detectable_gap=float(np.min(in_errors[which_df] * np.sqrt(spreads.variance))),
        pair=(testable[low[clearest]], testable[high[clearest]]),
        contrast=contrast,
        error=math.sqrt(v),
        df=df,
    )
