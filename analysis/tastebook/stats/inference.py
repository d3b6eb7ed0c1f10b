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
    gap: float
    p_value: float
    detectable_gap: float


def t_quantile(df: float, confidence_level: float) -> float:
    return float(stdtrit(df, 0.5 + confidence_level / 2))


def interval(estimate: Estimate, confidence_level: float) -> tuple[float, float]:
    """Return a confidence interval that respects the estimate's range, or NaNs if it has no terms."""
    value = estimate.value
    if estimate.terms is None or math.isnan(value):
        return math.nan, math.nan
    v, df = variance(estimate.terms)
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
    if a.terms is None or b.terms is None or math.isnan(difference):
        return Contrast(0.0 if abs(difference) < _ROUNDING else difference)
    return t_test(difference, *variance(a.terms, b.terms), confidence_level)


def test_gaps(groups: Sequence[Estimate], confidence_level: float) -> GapTest:
    """Test whether any two groups differ: the smallest pairwise p-value times the number of pairs.

    `detectable_gap` is the true gap that this test would find four times in five between the two groups that are
    compared most precisely. Between the others it takes a larger one.
    """
    values = [group.value for group in groups]
    pairs = [
        (a.value - b.value, *variance(a.terms, b.terms))
        for a, b in combinations(groups, 2)
        if a.terms is not None and b.terms is not None
    ]
    if not pairs:
        return GapTest(max(values) - min(values), math.nan, math.nan)
    p = min(t_test(*pair, confidence_level).p_value for pair in pairs)
    strict = 1 - (1 - confidence_level) / len(pairs)
    detectable = min((t_quantile(df, strict) + float(stdtrit(df, _POWER))) * math.sqrt(v) for _, v, df in pairs)
    return GapTest(max(values) - min(values), min(1.0, p * len(pairs)), detectable)
