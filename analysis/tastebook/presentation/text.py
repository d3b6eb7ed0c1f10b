"""Result tables as CSV and JSON."""

from typing import Any

import pandas as pd


def to_csv(table: pd.DataFrame) -> bytes:
    """Write CSV in which no text is a formula to a spreadsheet: such text gains a leading apostrophe."""
    text = table.select_dtypes(["str", "object"])
    inert = {name: text[name].astype("str").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text}
    return table.assign(**inert).to_csv(index=False, lineterminator="\n").encode()


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows for JSON, with None for an undefined value and floats at full precision."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
