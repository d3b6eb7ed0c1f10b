"""The names, types and groups of columns that result tables share."""

import math
from typing import Literal, NamedTuple, get_args

import pandas as pd

SROCC = "srocc"
ACCURACY = "pairwise_accuracy"
TIE_CALIBRATED = "tie_calibrated_accuracy"
MODEL_COLUMNS = ("model", "model_a", "model_b")
CROSS = " × "
"""Joins the names of attributes or groups in an intersection, such as "age × gender"."""
LEVELS = ("user", "population", "pooled", "prompt", "pair")

TieRule = Literal["decisive", "half", "strict", "pickapic", "exact", "hpd"]
TIE_RULES: tuple[TieRule, ...] = get_args(TieRule)

# Codes of human labels and of judges' verdicts. Only a verdict can be BOTH_GOOD or UNREADABLE.
A, B, TIE, BOTH_BAD, BOTH_GOOD, UNREADABLE = range(6)
LABELS = ("a", "b", "tie", "both_bad")


class Measure(NamedTuple):
    """What a number measures.

    `level` is one of `LEVELS`, and says what the metric is computed on, such as each user's own
    ratings ("user") or the images' mean ratings ("population"). `ties` is the rule by which an
    accuracy counts ties, and is None for any other metric.
    """

    level: str
    metric: str
    ties: str | None = None


HEADLINE_COLUMNS = {field: f"headline_{field}" for field in Measure._fields}
"""The columns that say which measure is a data set's headline, such as `headline_metric`."""


def on_ratings(level: str, metric: str) -> Measure:
    """Return a measure on ratings, where a tied prediction earns half in an accuracy."""
    return Measure(level, metric, "half" if metric == ACCURACY else None)


class Value(NamedTuple):
    """An estimate with its interval. As a field of a table's row, it stands for these four columns.

    Parameters:
        value: The estimate.
        ci_low: The interval's lower end, or NaN.
        ci_high: Its upper end, or NaN.
        n: The number of units that were counted.

    Returns:
        A named tuple.

    Example:
        >>> tastebook.Value(0.5, 0.4, 0.6, 120).n
        120
    """

    value: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    n: int = 0


TEXT = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", na_value=float("nan"))
)
"""What pandas 3 calls "str". Before pandas 3, "str" would turn a missing cell into "nan"."""


def is_ascii(text: pd.Index) -> bool:
    return not text.str.contains(r"[^\x00-\x7f]", na=False).any()
