"""How names and numbers are written."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from tastebook.core.columns import ACCURACY, Measure
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records

NO_VALUE = "–"
# Each mark has one meaning, in every table and figure.
BEHIND_BEST, DIFFERS, GAINED, SERVED_WORSE, TRAINED = "†‡↑↓§"


def in_percent(row: Any) -> bool:
    """Whether a result row is an accuracy or a win rate on pairs, which is shown in percent."""
    return getattr(row, "level", None) == "pair" or getattr(row, "statistic", None) == "win_rate"


def measure_of(row: Any) -> Measure:
    """A table with no level is about users."""
    ties = getattr(row, "ties", "half" if row.metric == ACCURACY else None)
    return Measure(getattr(row, "level", "user"), row.metric, ties if pd.notna(ties) else None)


def called(measure: Measure, label: str) -> str:
    """Name a measure in full, given its metric's label. A tie rule is never left out."""
    name = "accuracy" if measure.level == "pair" else f"{measure.level} {label}"
    return f"{name} ({measure.ties} rule)" if measure.ties else name


def subject(finding: Any, labels: Mapping[str, str]) -> str:
    """The data set and the model that a finding is about, if any."""
    return ", ".join(
        name
        for name in (labels.get(finding.dataset, finding.dataset), finding.model)
        if pd.notna(name)
    )


def finding(row: Any) -> str:
    about = subject(row, {})
    return f"{row.severity}{f' ({about})' if about else ''}: {row.message}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: Any, percent: bool = False, *, signed: bool = False) -> str:
    if pd.isna(value):
        return NO_VALUE
    text = f"{100 * value:+z.1f}" if percent else f"{value:+z.3f}"
    return (text if signed and float(text) else text.removeprefix("+")).replace("-", "−")


def plain(value: Any) -> str:
    """Any cell of a table that is shown as it is."""
    if pd.isna(value) is True:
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
    return f"{int(value):,}" if pd.notna(value) else NO_VALUE


def share(value: Any) -> str:
    return f"{value:.1%}" if pd.notna(value) else NO_VALUE


def p_value(p: Any) -> str:
    return NO_VALUE if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def adjusted(p: float) -> str:
    return f"adjusted p {'' if p < 0.001 else '= '}{p_value(p)}"


def size(value: float, row: Any) -> str:
    """A difference without its sign, in the unit of a result row."""
    return f"{number(abs(value), True)} points" if in_percent(row) else number(abs(value))


def span(value: float, low: float, high: float, row: Any) -> str:
    """A difference and its interval, in the unit of a result row."""
    text, first, last = (number(one, in_percent(row)) for one in (value, low, high))
    return f"{text}{' points' if in_percent(row) else ''}{f' [{first}, {last}]' if pd.notna(low) else ''}"


def ranks(row: Any) -> str:
    return whole(row.rank_low) + (
        f"–{whole(row.rank_high)}" if whole(row.rank_high) != whole(row.rank_low) else ""
    )


def bounds(row: Any, percent: bool | None = None) -> str:
    percent = in_percent(row) if percent is None else percent
    return (
        f"[{number(row.ci_low, percent)}, {number(row.ci_high, percent)}]"
        if pd.notna(row.ci_low)
        else ""
    )


def cell(
    row: Any, column: str = "value", *, percent: bool | None = None, bold: bool = False
) -> Cell:
    """A result row's value over its interval. Anything but a `value` is a difference, and gets its sign."""
    percent = in_percent(row) if percent is None else percent
    return Cell(
        number(getattr(row, column), percent, signed=column != "value"), bounds(row, percent), bold
    )


def stated(row: Any, column: str = "value") -> str:
    """A result row's value and interval, for a sentence."""
    shown = cell(row, column)
    unit = (
        ("%" if column == "value" else " points")
        if in_percent(row) and pd.notna(getattr(row, column))
        else ""
    )
    return f"{shown.text}{unit} {shown.detail}".strip()


def listed(names: Iterable[str]) -> str:
    *first, last = list(names) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last
