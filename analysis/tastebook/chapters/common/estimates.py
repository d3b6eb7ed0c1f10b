"""Write an estimate into a sentence, with its interval and what its test showed."""

from typing import Any, Literal

from tastebook.render import words
from tastebook.subset import Subset


def value_in_words(split: Subset, row: Any) -> str:
    """Return a row's value and interval, as "65.2% (95% interval 63.0 to 67.4)"."""
    unit: Literal["", "%"] = "%" if words.in_percent(row) else ""
    return words.with_interval(row.value, row.ci_low, row.ci_high, split.confidence, unit)


def difference_in_words(split: Subset, row: Any, value: float, low: float, high: float) -> str:
    """Return a difference in the unit of a row, as "2.0 points (95% interval 0.5 to 3.5)"."""
    unit: Literal["", " points"] = " points" if words.in_percent(row) else ""
    return words.with_interval(value, low, high, split.confidence, unit)


def why_not_significant(low: float, high: float, tested: str) -> str:
    """Return a sentence for a result that is not significant though its interval excludes zero.

    It starts by ending the caller's sentence, and the caller adds the last full stop.

    `tested` names what the test is corrected over, such as "models". If the interval includes
    zero there is nothing to explain, and the text is empty.
    """
    if not (low > 0 or high < 0):
        return ""
    return (
        ". That interval excludes zero, but the result is not significant once we correct for the "
        f"number of {tested}"
    )
