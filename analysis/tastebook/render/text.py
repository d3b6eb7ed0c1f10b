"""Result tables as CSV and JSON."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import quoted
from tastebook.render.blocks import FormattedTable

_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?!-[\d.]+$)")


def _inert(column: pd.Series) -> pd.Series:
    formulas = {text: f"'{text}" for text in column.dropna().unique() if _FORMULA.match(text)}
    return column.replace(formulas) if formulas else column


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]


def to_csv(table: pd.DataFrame) -> bytes:
    """Write CSV in which no text is a formula to a spreadsheet: such text gains a leading apostrophe."""
    inert = {name: _inert(table[name].astype(TEXT)) for name in _text_columns(table)}
    return table.assign(**inert).to_csv(index=False, lineterminator="\n").encode()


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
    if not re.fullmatch(r"[+−]?[\d,.]+", text):
        return text
    return text.removeprefix("+").replace("−", "-").replace(",", "")


def grid_to_csv(table: FormattedTable) -> bytes:
    """A table as it is shown, with a column for each end of an interval, and for marks."""
    columns = []
    for i, name in enumerate(table.full_header):
        cells = [row[i] for row in table.cells]
        ends = [re.fullmatch(r"\[(.+), (.+)\]", cell.detail) for cell in cells]
        columns.append(
            (
                name,
                [cell.text if i < table.text_columns else _as_number(cell.text) for cell in cells],
            )
        )
        further = {
            "low": [_as_number(found[1]) if found else "" for found in ends],
            "high": [_as_number(found[2]) if found else "" for found in ends],
            "note": [
                cell.mark + ("" if found else cell.detail)
                for cell, found in zip(cells, ends, strict=True)
            ],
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
