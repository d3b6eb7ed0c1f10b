"""Turn estimates into confidence intervals and tests, and correct for making many tests.

The variances come from `estimate.py`. Every interval and test here uses Student's t.
"""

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
    """Return one family's p-values after Holm's step-down correction.

    A NaN is no test: it stays NaN and does not count.
    """
    # Not statsmodels' `multipletests`, which counts a NaN as a test. It also takes about 48 ms a
    # call, and a study has a great many families.
    p = np.asarray(p_values, dtype=float)
    tests = int(np.isfinite(p).sum())
    order = np.argsort(p, kind="stable")[:tests]
    adjusted = np.full(len(p), np.nan)
    # The smallest p is multiplied by the number of tests, the next by one fewer, and so on. The
    # running maximum keeps them in their order.
    multiplied = p[order] * np.arange(tests, 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(multiplied))
    return adjusted


SMALLEST_ESTIMATE = 1e-30
"""Small estimates are scaled up only below this. One such as 1e-17 may be 0 but for rounding."""


def common_unit(estimates: Iterable[Estimate]) -> float:
    """Return what to divide the estimates by before squaring: 1, unless their scale is extreme."""
    values = [estimate.value for estimate in estimates if estimate.scale in ("plain", "positive")]
    return working_unit(values, SMALLEST_ESTIMATE) if values else 1.0


def _divided_replicates(replicates: Replicates | None, unit: float) -> Replicates | None:
    if replicates is None:
        return None
    return replace(
        replicates,
        by_user=replicates.by_user / unit,
        by_cluster=replicates.by_cluster / unit,
        by_cell=replicates.by_cell / unit,
        alone=_divided_replicates(replicates.alone, unit),
        as_queries=_divided_replicates(replicates.as_queries, unit),
    )


def divided(estimate: Estimate, unit: float) -> Estimate:
    """Return the estimate with its value, replicates and runs all divided by `unit`."""
    if unit == 1:
        return estimate
    replicates = _divided_replicates(estimate.replicates, unit)
    runs = {key: values / unit for key, values in estimate.runs.items()}
    return replace(estimate, value=estimate.value / unit, replicates=replicates, runs=runs)


POWER = 0.8
"""How often a test must find a difference for it to count as detectable."""


class Contrast(NamedTuple):
    """A difference, with its confidence interval and its two-sided p-value against zero."""

    difference: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan

    def times(self, unit: float) -> "Contrast":
        """Return the test on the original scale, if its estimates were divided by `unit`."""
        return Contrast(
            self.difference * unit, self.ci_low * unit, self.ci_high * unit, self.p_value
        )


class GapTest(NamedTuple):
    """The test of whether any two of several groups differ.

    `gap` is the highest value minus the lowest. `pair` has the positions of the two groups that the
    test rests on, lower value first. `contrast`, `error` and `df` describe their difference.
    """

    gap: float
    p_value: float = math.nan
    detectable_gap: float = math.nan
    pair: tuple[int, int] | None = None
    contrast: Contrast = Contrast(math.nan)
    error: float = math.nan
    df: float = math.nan


def t_quantile(df: float, confidence_level: float) -> float:
    """Return how many standard errors a two-sided interval reaches on each side."""
    return float(stdtrit(df, 0.5 + confidence_level / 2))


def interval(estimate: Estimate, confidence_level: float) -> tuple[float, float]:
    """Return a confidence interval within the estimate's range, or NaNs if it has no replicates."""
    unit = common_unit([estimate])
    if unit != 1:
        low, high = interval(divided(estimate, unit), confidence_level)
        return low * unit, high * unit
    value = estimate.value
    if estimate.replicates is None or math.isnan(value):
        return math.nan, math.nan
    variance_and_df = variance(estimate)
    assert variance_and_df is not None
    v, df = variance_and_df
    t = t_quantile(df, confidence_level)
    if estimate.scale == "proportion":
        if v > ROUNDING**2:
            # This many independent trials would have the same variance.
            effective_n = min(estimate.replicates.rows, value * (1 - value) / v)
        else:
            # Nothing varies, as when every answer is right. Count each user or cluster once.
            effective_n = df + 1
        return _wilson(value, effective_n, t)
    margin = t * math.sqrt(v)
    if estimate.scale == "positive" and value > 0:
        # Symmetric in the logarithm (the delta method), so that it stays above 0.
        return value * math.exp(-margin / value), value * math.exp(margin / value)
    if estimate.scale in ("plain", "positive"):
        return value - margin, value + margin
    if estimate.scale == "correlation":
        return _fisher(value, margin)
    # A pairwise accuracy is a rank correlation (Somers' D), moved from −1…1 onto 0…1.
    low, high = _fisher(2 * value - 1, 2 * margin)
    return (low + 1) / 2, (high + 1) / 2


def _fisher(r: float, margin: float) -> tuple[float, float]:
    """Return a correlation's interval, symmetric in Fisher's z so that it stays within ±1."""
    if abs(r) > 1 - ROUNDING or margin == 0:
        return max(-1.0, r - margin), min(1.0, r + margin)
    z = math.atanh(r)
    margin_in_z = margin / (1 - r * r)
    return math.tanh(z - margin_in_z), math.tanh(z + margin_in_z)


def _wilson(p: float, n: float, t: float) -> tuple[float, float]:
    """Return Wilson's score interval for a proportion, with t in place of the normal quantile."""
    shrinkage = 1 + t * t / n
    centre = (p + t * t / (2 * n)) / shrinkage
    margin = t * math.sqrt(max(p * (1 - p), 0) / n + t * t / (4 * n * n)) / shrinkage
    # Rounding must not leave p outside its own interval.
    low = min(p, centre - margin)
    high = max(p, centre + margin)
    return max(0.0, low), min(1.0, high)


def t_test(difference: float, v: float, df: float, confidence_level: float) -> Contrast:
    """Test a difference with variance `v` against zero. The p-value is never 0."""
    if abs(difference) < ROUNDING:
        difference = 0.0
    error = math.sqrt(v) if v > NO_VARIANCE else 0.0
    if difference == 0:
        p = 1.0
    elif error == 0:
        # Every unit shows the same difference, which is a sign test's most extreme outcome.
        p = 0.5**df
    else:
        p = 2 * float(stdtr(df, -abs(difference) / error))
    p = max(p, sys.float_info.min)
    margin = t_quantile(df, confidence_level) * error
    return Contrast(difference, difference - margin, difference + margin, p)


def compare(a: Estimate, b: Estimate, confidence_level: float) -> Contrast:
    """Test a − b, allowing for whatever users and images the two share."""
    unit = common_unit([a, b])
    if unit != 1:
        return compare(divided(a, unit), divided(b, unit), confidence_level).times(unit)
    difference = a.value - b.value
    variance_and_df = None if math.isnan(difference) else variance(a, b)
    if variance_and_df is None:
        return Contrast(0.0 if abs(difference) < ROUNDING else difference)
    v, df = variance_and_df
    return t_test(difference, v, df, confidence_level)


def detectable(error: float, df: float, confidence_level: float, tests: float = 1) -> float:
    """Return the true difference that a test would find four times in five.

    The test is one of `tests`, under Bonferroni's correction. Power is from a shifted central t.
    """
    strict_level = 1 - (1 - confidence_level) / tests
    return (t_quantile(df, strict_level) + float(stdtrit(df, POWER))) * error


def test_gaps(groups: Sequence[Estimate], confidence_level: float) -> GapTest:
    """Test whether any two groups differ: the smallest pairwise p-value times the number of pairs.

    This is Bonferroni's correction. That pair's interval is widened likewise, to allow for its
    having been picked. `detectable_gap` is for the two groups that are compared most precisely.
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
    ascending = np.argsort(values, kind="stable").tolist()
    testable = [i for i in ascending if groups[i].replicates is not None]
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


def with_upper_end_for_skew(gain: Contrast) -> Contrast:
    """Return a gain's test with its upper end raised, for a variance that grows with the gain.

    A study that underestimates such a gain also underestimates its error. So, as in Wilson's score
    interval, the upper end U takes the margin that a true gain of U would have:
    (U − gain)² = margin² × U / gain. The lower end stays, and so still agrees with the p-value.
    """
    margin = gain.ci_high - gain.difference
    if not margin > 0:
        return gain
    # A gain that is smaller than its margin says little about how the variance grows.
    ratio = margin / max(gain.difference, margin)
    stretch = ratio / 2 + math.sqrt(1 + ratio**2 / 4)
    return gain._replace(ci_high=gain.difference + stretch * margin)
