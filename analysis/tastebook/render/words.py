"""Write names and numbers as text, in the same way in every sentence, table and figure.

A `row` is a row of a result table, as `rows.records` gives it. Its columns depend on the table.
An accuracy on pairs is written in percent, and a difference of two in points. Any other value
gets three decimals.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pandas as pd

from tastebook.core.columns import ACCURACY, Measure
from tastebook.core.findings import UNPUBLISHED
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records

NO_VALUE = "–"
# Each mark has one meaning, in every table and figure.
BEHIND_BEST = "†"
DIFFERS = "‡"
GAINED = "↑"
SERVED_WORSE = "↓"
TRAINED = "§"
_SMALLEST_P = 0.001


def in_percent(row: Any) -> bool:
    """Say whether a row is an accuracy or a win rate on pairs, which is shown in percent."""
    return getattr(row, "level", None) == "pair" or getattr(row, "statistic", None) == "win_rate"


def measure_of(row: Any) -> Measure:
    """Return a row's level, metric and tie rule.

    A table with no level is about users, whose pairwise accuracy gives half credit for a tie.
    """
    level = getattr(row, "level", "user")
    default_ties = "half" if row.metric == ACCURACY else None
    ties = getattr(row, "ties", default_ties)
    return Measure(level, row.metric, ties if pd.notna(ties) else None)


def called(measure: Measure, label: str) -> str:
    """Name a measure in full, given its metric's label. A tie rule is never left out."""
    name = "accuracy" if measure.level == "pair" else f"{measure.level} {label}"
    return f"{name} ({measure.ties} rule)" if measure.ties else name


def subject(finding: Any, labels: Mapping[str, str]) -> str:
    """Name the data set and the model that a finding is about, or return "" if it has neither."""
    dataset = labels.get(finding.dataset, finding.dataset)
    return ", ".join(name for name in (dataset, finding.model) if pd.notna(name))


def finding(row: Any) -> str:
    """Write a finding for the terminal, as one line: its severity, its subject and its message."""
    message = row.message.replace(UNPUBLISHED, " ")  # only the author reads the terminal
    about = subject(row, {})
    if about:
        return f"{row.severity} ({about}): {message}"
    return f"{row.severity}: {message}"


def capital(text: str) -> str:
    """Capitalise the first letter. Unlike `str.capitalize`, this leaves "SROCC" as it is."""
    return text[:1].upper() + text[1:]


def number(value: Any, percent: bool = False, *, signed: bool = False) -> str:
    """Write a value as "0.451", or in percent as "45.1". With `signed`, a gain gets its "+"."""
    if pd.isna(value):
        return NO_VALUE
    # The "z" drops the minus of a value that rounds to zero.
    text = f"{100 * value:+z.1f}" if percent else f"{value:+z.3f}"
    if not signed or float(text) == 0:
        text = text.removeprefix("+")
    return text.replace("-", "−")


def plain(value: Any) -> str:
    """Write a value of any type, for a table that is shown as it is."""
    if pd.isna(value) is True:  # for a list, isna returns an array
        return NO_VALUE
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def plain_table(frame: pd.DataFrame, caption: str = "") -> FormattedTable:
    """Lay out any DataFrame as it is, with a named index as its first columns."""
    if any(frame.index.names):
        frame = frame.reset_index()
    rows = [list(map(plain, row)) for row in records(frame)]
    header = [str(column) for column in frame.columns]
    return FormattedTable(caption, header, rows, text_columns=len(header))


def whole(value: Any) -> str:
    """Write a count, as "1,200"."""
    return f"{int(value):,}" if pd.notna(value) else NO_VALUE


def share(value: Any) -> str:
    """Write a proportion, as "12.5%"."""
    return f"{value:.1%}" if pd.notna(value) else NO_VALUE


def p_value(p: Any) -> str:
    """Write a p-value for a table, as "0.032" or "< 0.001"."""
    if pd.isna(p):
        return NO_VALUE
    if p < _SMALLEST_P:
        return f"< {_SMALLEST_P}"
    return f"{p:.3f}"


def p_clause(p: float) -> str:
    """Write a p-value for a sentence, as "p = 0.032" or "p < 0.001"."""
    if p < _SMALLEST_P:
        return f"p {p_value(p)}"
    return f"p = {p_value(p)}"


def adjusted(p: float) -> str:
    """Write a p-value that is corrected for multiple tests, as "adjusted p = 0.032"."""
    return f"adjusted {p_clause(p)}"


def size(value: float, row: Any) -> str:
    """Write a difference without its sign, in the unit of a row: "0.020" or "2.0 points"."""
    if in_percent(row):
        return f"{number(abs(value), percent=True)} points"
    return number(abs(value))


def span(value: float, low: float, high: float, row: Any) -> str:
    """Write a difference and its interval, in the unit of a row: "2.0 points [0.5, 3.5]"."""
    percent = in_percent(row)
    text = number(value, percent)
    if percent:
        text += " points"
    if pd.notna(low):
        text += f" [{number(low, percent)}, {number(high, percent)}]"
    return text


def ranks(row: Any) -> str:
    """Write the ranks that a model may have, as "2" or "2–4"."""
    best = whole(row.rank_low)
    worst = whole(row.rank_high)
    return best if best == worst else f"{best}–{worst}"


def cell(
    row: Any, column: str = "value", *, percent: bool | None = None, bold: bool = False
) -> Cell:
    """Return a cell with a row's number over its interval.

    Any column but `value` holds a difference, which gets its sign.
    """
    if percent is None:
        percent = in_percent(row)
    text = number(getattr(row, column), percent, signed=column != "value")
    if pd.isna(row.ci_low):
        return Cell(text, bold=bold)
    low = number(row.ci_low, percent)
    high = number(row.ci_high, percent)
    return Cell(text, detail=f"[{low}, {high}]", bold=bold, interval=(low, high))


def stated(row: Any, column: str = "value") -> str:
    """Write a row's number and interval for a sentence, as "65.2% [63.0, 67.4]"."""
    formatted = cell(row, column)
    unit = ""
    if in_percent(row) and pd.notna(getattr(row, column)):
        unit = "%" if column == "value" else " points"
    return f"{formatted.text}{unit} {formatted.detail}".strip()


def with_interval(
    value: float,
    low: float,
    high: float,
    confidence: str,
    unit: Literal["", "%", " points"] = "",
) -> str:
    """Write a number for a sentence, as "0.250 (95% interval 0.160 to 0.340)".

    `confidence` is the level as text, as a subset has it. With a `unit`, the numbers are fractions
    and are written in percent: "%" for an accuracy, and " points" for a difference between two.
    """
    percent = bool(unit)
    text = number(value, percent)
    if pd.isna(value):
        return text
    if pd.isna(low):
        return text + unit
    ends = f"{number(low, percent)} to {number(high, percent)}"
    return f"{text}{unit} ({confidence} interval {ends})"


def listed(names: Iterable[str]) -> str:
    """Join names as in "a, b and c", or return "none"."""
    names = list(names)
    if not names:
        return "none"
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
