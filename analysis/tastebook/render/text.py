"""Write tables as CSV, Parquet and JSON.

A spreadsheet runs a cell that starts with "=", "+", "-" or "@" as a formula, and our tables hold
users' text. So such text gains a leading apostrophe in CSV, the usual defence against "CSV
injection".
"""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import quoted
from tastebook.render.blocks import Cell, FormattedTable

# Matches the empty start of text that a spreadsheet would run. A negative number is no formula.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?!-[\d.]+$)")


def _inert(column: pd.Series) -> pd.Series:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    formulas = {text: f"'{text}" for text in column.dropna().unique() if _FORMULA.match(text)}
    return column.replace(formulas) if formulas else column


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]


def to_csv(table: pd.DataFrame, header: list[str] | None = None) -> bytes:
    """Return a table as CSV in which a spreadsheet finds no formula. `header` renames columns."""
    inert = {name: _inert(table[name].astype(TEXT)) for name in _text_columns(table)}
    names = True if header is None else [_FORMULA.sub("'", name) for name in header]
    return table.assign(**inert).to_csv(index=False, header=names, lineterminator="\n").encode()


class ExactFiles(NamedTuple):
    """Files by name, and a warning for each CSV file that does not hold its table's exact text."""

    files: dict[str, bytes]
    warnings: list[str]


def to_csv_and_parquet(tables: Mapping[str, pd.DataFrame]) -> ExactFiles:
    """Write tables that a user's code will read, under names that end in .csv.

    That code would take the apostrophe of `to_csv` for part of an ID. So where any text gains one,
    a Parquet file of the same name holds the exact table.
    """
    files = {}
    warnings = []
    for name, table in tables.items():
        files[name] = to_csv(table)
        exact = table.astype(dict.fromkeys(_text_columns(table), TEXT))
        examples = {}
        for column in _text_columns(table):
            formulas = [text for text in exact[column].dropna().unique() if _FORMULA.match(text)]
            if formulas:
                examples[column] = formulas[0]
        if not examples:
            continue
        parquet_name = f"{name.removesuffix('.csv')}.parquet"
        files[parquet_name] = exact.to_parquet(index=False)
        example = next(iter(examples.values()))
        escaped = f"'{example}"
        warnings.append(
            f"In {name}, some text in {quoted(examples)} gained an apostrophe, so that a "
            f"spreadsheet does not run it as a formula: {quoted([example])} is written as "
            f"{quoted([escaped])}. In your own code, read {parquet_name}, which has the exact text."
        )
    return ExactFiles(files, warnings)


def _as_number(text: str) -> str:
    """Turn a typeset number, such as "−1,200", into one that a program reads. Keep other text."""
    if not re.fullmatch(r"[+−]?[\d,.]+", text):
        return text
    return text.removeprefix("+").replace("−", "-").replace(",", "")


def _detail_columns(cells: list[Cell]) -> dict[str, list[str]]:
    """Return the ends of the cells' intervals and their notes, as columns, if there are any."""
    columns: dict[str, list[str]] = {"low": [], "high": [], "note": []}
    for cell in cells:
        if cell.interval:
            low, high = cell.interval
            columns["low"].append(_as_number(low))
            columns["high"].append(_as_number(high))
            columns["note"].append(cell.mark)
        else:
            columns["low"].append("")
            columns["high"].append("")
            columns["note"].append(cell.mark + cell.detail)
    return {name: texts for name, texts in columns.items() if any(texts)}


def formatted_to_csv(table: FormattedTable) -> bytes:
    """Return a table as it is shown, as CSV, with columns for intervals' ends and for marks."""
    rows = table.cells
    columns = []  # each starts with its name
    for position, name in enumerate(table.full_header):
        cells = [row[position] for row in rows]
        texts = [cell.text for cell in cells]
        if position >= table.text_columns:
            texts = [_as_number(text) for text in texts]
        columns.append([name, *texts])
        for suffix, details in _detail_columns(cells).items():
            columns.append([f"{name}, {suffix}", *details])

    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    for line in zip(*columns, strict=True):
        writer.writerow([_FORMULA.sub("'", text) for text in line])
    return content.getvalue().encode()


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows for JSON, with None for an undefined value and floats at full precision."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
