"""Intervals and tests for estimates."""

import math
import sys
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from tastebook.stats.estimate import Estimate, variance

_ROUNDING = 1e-12
_POWER = 0.8


class Contrast(NamedTuple):
    difference: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan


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
    value = estimate.value
    if estimate.terms is None or math.isnan(value) or (spread := variance(estimate)) is None:
        return math.nan, math.nan
    v, df = spread
    t = t_quantile(df, confidence_level)
    if estimate.scale == "proportion":
        n = min(estimate.terms.rows, value * (1 - value) / v) if v > _ROUNDING**2 else df + 1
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
    if abs(r) > 1 - _ROUNDING or margin == 0:
        return max(-1.0, r - margin), min(1.0, r + margin)
    z, half = math.atanh(r), margin / (1 - r * r)
    return math.tanh(z - half), math.tanh(z + half)


def _wilson(p: float, n: float, t: float) -> tuple[float, float]:
    centre = (p + t * t / (2 * n)) / (1 + t * t / n)
    half = t * math.sqrt(max(p * (1 - p), 0) / n + t * t / (4 * n * n)) / (1 + t * t / n)
    return max(0.0, min(p, centre - half)), min(1.0, max(p, centre + half))


def t_test(difference: float, v: float, df: float, confidence_level: float) -> Contrast:
    """Test a difference with variance `v` against zero. The p-value is never 0."""
    if abs(difference) < _ROUNDING:
        difference = 0.0
    error = math.sqrt(v) if v > 1e-18 else 0.0
    if difference == 0:
        p = 1.0
    elif error == 0:  # every unit shows the same difference, which is a sign test's most extreme outcome
        p = 0.5**df
    else:
        p = 2 * float(stdtr(df, -abs(difference) / error))
    margin = t_quantile(df, confidence_level) * error
    return Contrast(difference, difference - margin, difference + margin, max(p, sys.float_info.min))


def compare(a: Estimate, b: Estimate, confidence_level: float) -> Contrast:
    """Test a − b, allowing for whatever users and images the two share."""
    difference = a.value - b.value
    if math.isnan(difference) or (spread := variance(a, b)) is None:
        return Contrast(0.0 if abs(difference) < _ROUNDING else difference)
    return t_test(difference, *spread, confidence_level)


def detectable(error: float, df: float, confidence_level: float, tests: float = 1) -> float:
    """The true difference that one of so many corrected tests would find four times in five."""
    return (t_quantile(df, 1 - (1 - confidence_level) / tests) + float(stdtrit(df, _POWER))) * error


def test_gaps(groups: Sequence[Estimate], confidence_level: float) -> GapTest:
    """Test whether any two groups differ: the smallest pairwise p-value times the number of pairs.

    That pair's interval allows for its having been picked. `detectable_gap` is for the two groups that are compared
    most precisely.
    """
    values = [group.value for group in groups]
    ordered = combinations(sorted(range(len(groups)), key=values.__getitem__), 2)
    spreads = {(low, high): found for low, high in ordered if (found := variance(groups[high], groups[low]))}
    if not spreads:
        return GapTest(max(values) - min(values))
    strict = 1 - (1 - confidence_level) / len(spreads)
    tests = {(low, high): t_test(values[high] - values[low], *found, strict) for (low, high), found in spreads.items()}
    pair = min(tests, key=lambda pair: tests[pair].p_value)
    least = min(detectable(math.sqrt(v), df, strict) for v, df in spreads.values())
    p, (v, df) = min(1.0, tests[pair].p_value * len(tests)), spreads[pair]
    return GapTest(max(values) - min(values), p, least, pair, tests[pair], math.sqrt(v), df)
