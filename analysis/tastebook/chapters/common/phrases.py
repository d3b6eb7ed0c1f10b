"""Phrases that the chapters on models share."""

from typing import Any, Literal

import pandas as pd

from tastebook.render import words
from tastebook.subset import Subset


def estimate(subset: Subset, row: Any, column: str = "value") -> str:
    """Write a row's number with its interval. Any column but `value` holds a difference."""
    unit: Literal["", "%", " points"] = ""
    if words.in_percent(row):
        unit = "%" if column == "value" else " points"
    value = getattr(row, column)
    return words.with_interval(value, row.ci_low, row.ci_high, subset.confidence, unit)


def lower_is_better(subset: Subset, rows: pd.DataFrame) -> str:
    """Return " (lower is better)" for rows of an error, such as RMSE, and otherwise ""."""
    metric = subset.source.metric(rows["metric"].iloc[0])
    return " (lower is better)" if metric.lower_is_better else ""


def rating_scale(split: Subset) -> str:
    """Return, say, " (ratings run from 1 to 5)", or "" for pairs and for a fine scale."""
    if split.dataset.kind != "ratings":
        return ""
    points = split.rows("judgements")["position"]
    # A fine scale is stored as the centres of its bins, which are not its ends.
    steps = points.drop_duplicates().diff().dropna()
    if steps.empty or (steps != 1).any() or (points % 1 != 0).any():
        return ""
    return f" (ratings run from {points.min():g} to {points.max():g})"


def lost_to_correction(test: Any, alpha: float) -> bool:
    """Say whether a test's interval excludes zero, although its adjusted p is not significant."""
    excludes_zero = test.ci_low > 0 or test.ci_high < 0
    return bool(excludes_zero and test.p_adjusted >= alpha)
