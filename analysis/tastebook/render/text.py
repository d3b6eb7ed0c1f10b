"""Result tables as CSV and JSON."""

from typing import Any

import pandas as pd


def _inert(column: pd.Series) -> pd.Series:
    formula = column.str.match(r"[=+\-@\t\r]") & ~column.str.fullmatch(r"-[\d.]+")
    return column.mask(formula, "'" + column) if formula.any() else column


def to_csv(table: pd.DataFrame) -> bytes:
    """Write CSV in which no text is a formula to a spreadsheet: such text gains a leading apostrophe."""
    text = table.select_dtypes(["str", "object"])
    inert = {name: _inert(text[name].astype("str")) for name in text}
    return table.assign(**inert).to_csv(index=False, lineterminator="\n").encode()


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows for JSON, with None for an undefined value and floats at full precision."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
