"""Phrases that the chapters on models share."""

from typing import Any, Literal

import pandas as pd

from tastebook.core.data import ALL
from tastebook.render import words
from tastebook.subset import Subset


def place_of(subset: Subset, dataset: str, split: str | None) -> str:
    """Name a split within a sentence: "for seen users on London", or "on Pick-a-Pic"."""
    dataset_label = subset.info.label(dataset)
    if split is None or split == ALL:
        return f"on {dataset_label}"
    phrase = split_phrase(subset, split)
    preposition = "of" if phrase.endswith(" split") else "on"
    return f"{phrase} {preposition} {dataset_label}"


def place(split: Subset) -> str:
    """Return `place_of` for a subset that is one split, or one data set."""
    return place_of(split, split.dataset.name, split.split)


def split_phrase(subset: Subset, split: str) -> str:
    """Name a split without its data set: "for seen users", or "in the test split"."""
    label = subset.info.label(split)
    if label in ("test", "validation"):
        return f"in the {label} split"
    if not label.endswith(" users"):
        return f"in the “{label}” split"
    if label.startswith("validation, "):
        return f"for {label.removeprefix('validation, ')} in the validation split"
    return f"for {label}"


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
    """Return, say, " (ratings run from 1 to 5)", or "" for pairs."""
    if split.dataset.kind != "ratings":
        return ""
    sizes = split.rows("splits")
    ends = f"{sizes['lowest_rating'].min():.4g} to {sizes['highest_rating'].max():.4g}"
    return f" (ratings run from {ends.replace('-', '−')})"


def lost_to_correction(test: Any, alpha: float) -> bool:
    """Say whether a test's interval excludes zero, although its adjusted p is not significant."""
    excludes_zero = test.ci_low > 0 or test.ci_high < 0
    return bool(excludes_zero and test.p_adjusted >= alpha)
