"""Result tables as CSV and JSON."""

import csv
import io
import re
from typing import Any

import pandas as pd

from tastebook.core.text import TEXT
from tastebook.render.blocks import Grid

_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?!-[\d.]+$)")


def _inert(column: pd.Series) -> pd.Series:
    formulas = {text: f"'{text}" for text in column.dropna().unique() if _FORMULA.match(text)}
    return column.replace(formulas) if formulas else column


def to_csv(table: pd.DataFrame) -> bytes:
    """Write CSV in which no text is a formula to a spreadsheet: such text gains a leading apostrophe."""
    text = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
    inert = {name: _inert(table[name].astype(TEXT)) for name in text}
    return table.assign(**inert).to_csv(index=False, lineterminator="\n").encode()


def _as_number(text: str) -> str:
    if not re.fullmatch(r"[+−]?[\d,.]+", text):
        return text
    return text.removeprefix("+").replace("−", "-").replace(",", "")


def grid_to_csv(table: Grid) -> bytes:
    """A table as it is shown, with a column for each end of an interval, and for marks."""
    columns = []
    for i, name in enumerate(table.full_header):
        cells = [row[i] for row in table.cells]
        ends = [re.fullmatch(r"\[(.+), (.+)\]", cell.detail) for cell in cells]
        columns.append((name, [cell.text if i < table.text_columns else _as_number(cell.text) for cell in cells]))
        further = {
            "low": [_as_number(found[1]) if found else "" for found in ends],
            "high": [_as_number(found[2]) if found else "" for found in ends],
            "note": [cell.mark + ("" if found else cell.detail) for cell, found in zip(cells, ends, strict=True)],
        }
        columns += [(f"{name}, {what}", texts) for what, texts in further.items() if any(texts)]
    rows = zip(*([name, *texts] for name, texts in columns), strict=True)
    csv.writer(content := io.StringIO(), lineterminator="\n").writerows(
        [_FORMULA.sub("'", one) for one in row] for row in rows
    )
    return content.getvalue().encode()


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows for JSON, with None for an undefined value and floats at full precision."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
