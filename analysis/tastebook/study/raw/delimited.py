"""CSV and TSV, with any usual separator."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tastebook.core.errors import InputError, count
from tastebook.core.text import TEXT
from tastebook.study import limits
from tastebook.study.raw.grid import HEAD_ROWS, NUMERAL, find_header, note_skipped, recognised, tidy
from tastebook.study.schema import File
from tastebook.study.table import Log, Table

_SEPARATORS = ("\t", ";", "|", ",", " ")
_LONGEST_CELL = 1 << 24


def _reader(text: str, separator: str, *, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _head(text: str, separator: str, file: File) -> list[list[str]]:
    rows = islice(_reader(text[:_LONGEST_CELL], separator), HEAD_ROWS + len(file.skip_rows))
    skipped = set(file.skip_rows)
    return [[] if number in skipped else row for number, row in enumerate(rows, 1)]


def _without(text: str, separator: str, numbers: set[int], log: Log) -> str:
    """Leave a blank line for each of these rows, so that the others keep their numbers."""
    reader, lines, kept, start = _reader(text, separator), text.split("\n"), [], 0
    for number, _ in enumerate(islice(reader, max(numbers)), 1):
        kept.append("" if number in numbers else "\n".join(lines[start : reader.line_num]))
        start = reader.line_num
    note_skipped(sum(number <= len(kept) for number in numbers), log)
    return "\n".join([*kept, *lines[start:]])


def _is_name_and_number(line: str) -> bool:
    """Return whether a line is like `a.jpg 3.5`, with no other separator in it."""
    cells = line.split()
    return len(cells) == 2 and not re.search("[\t;|,]", line) and bool(NUMERAL.fullmatch(cells[1]))


def _separator(text: str, file: File) -> str:
    """The one that yields the most known headers, and then the most regular rows. A comma may be a decimal mark."""
    first_lines = islice(enumerate(io.StringIO(text[:1_000_000]), 1), HEAD_ROWS)
    lines = [line.strip() for number, line in first_lines if number not in file.skip_rows]
    lines = [line for line in lines if line]
    # With no header, there are no known names to show that the spaces are separators.
    if lines and all(map(_is_name_and_number, lines)):
        return " "

    def merit(separator: str) -> tuple[int, float]:
        rows = [row for row in _head(text[:1_000_000], separator, file) if any(cell.strip() for cell in row)] or [[]]
        width, times = Counter(map(len, rows)).most_common(1)[0]
        known = max((recognised(row, file) for row in rows if len(row) > 1), default=0)
        if separator == " ":  # any title has spaces, so they must also fit the rows
            known = max(
                (recognised(row, file) for row in rows if len(row) in (width, width - 1) and times > len(rows) / 2),
                default=0,
            )
            return (known, 0.0) if known > 1 else (-1, 0.0)
        return known, times / len(rows) * (width > 1)

    return max(_SEPARATORS, key=merit)


def _quick(text: str, separator: str, width: int) -> pd.DataFrame | None:
    """Parse text that has no quotes with Arrow. None if its rows are not all of one width."""
    columns = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=columns, block_size=_LONGEST_CELL),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas().set_axis(range(width), axis=1)


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether the lines within a quoted cell are rows by themselves: as wide, and with numbers in the same places."""
    lines = [line.split(separator) for line in separator.join(row).split("\n") if line.strip()]
    shapes = {tuple(bool(NUMERAL.fullmatch(cell.strip())) for cell in line) for line in lines}
    if len(lines) < 2 or len(row) < 2 or 2 * sum(len(line) == len(row) for line in lines[1:]) < len(lines):
        return False
    return separator == "\t" or len(lines) > 4 or (len(shapes) == 1 and any(*shapes))


def _careful(text: str, separator: str, width: int, first: int, name: str) -> pd.DataFrame:
    rows: list[list[str]] = []
    reader, line = _reader(text, separator, strict=True), 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and _swallows_rows(row, separator):
                raise InputError(
                    f"{name}, row {first + len(rows)}: a quote opens here and closes "
                    f"{count(reader.line_num - line - 1, 'line')} later, which would make those rows one cell. Remove "
                    'the stray quote, or write it as "" inside a quoted cell.'
                )
            line = reader.line_num
            if len(row) != width and any(cell.strip() for cell in (row if len(row) < width else row[width:])):
                remedy = (
                    f"Is the file cut short? If this is a note, pass over it with `skip_rows: [{first + len(rows)}]`."
                    if len(row) < width
                    else "Quote any cell that holds the separator; from R, write row.names = FALSE."
                )
                raise InputError(
                    f"{name}, row {first + len(rows)}: has {count(len(row), 'cell')}, but the header has {width}. "
                    f"{remedy}"
                )
            rows.append(row if len(row) == width else [*row, *[""] * width][:width])
    except csv.Error as error:
        raise InputError(
            f"{name}, row {first + len(rows)}: a quote is not closed, or is followed by text ({error}). "
            'Is the file cut short? Write a quote inside a cell as "".'
        ) from None
    return pd.DataFrame(rows, columns=range(width), dtype=TEXT)


def read_delimited(text: str, name: str, file: File, log: Log) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    text = re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text
    limits.check(name, text.count("\n"), limits.ROWS, "rows", "Evaluate it in parts.")
    hint = re.match(r'"?sep=(.)"?\n', text)
    text = text[hint.end() - 1 :] if hint else text
    one_column = file.decimal == "," and file.order and ";" not in text
    separator = file.separator or (hint[1] if hint else "\t" if one_column else _separator(text, file))
    head = _head(text, separator, file)
    text = _without(text, separator, set(file.skip_rows), log) if file.skip_rows else text
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(f"{name}: is empty, or begins with {HEAD_ROWS} blank rows. Save the table again.")
    at = find_header(head, file)
    header, skip = (None, 0) if at is None else (head[at], at + 1)
    while header and not header[-1].strip() and len(header) > 1:
        header = header[:-1]
    reader = _reader(text[:_LONGEST_CELL], separator)
    lines = max((reader.line_num for _ in islice(reader, skip)), default=0)
    rest = [*text.split("\n", lines), ""][lines]
    width = len(header) if header else len(next(row for row in head if row))
    if separator == " " and not header:  # a space at the end of a line begins no further cell
        first_row = next(row for row in head if any(row))
        width = len(first_row) - (first_row[-1] == "")
    body = _quick(rest, separator, width) if '"' not in rest and separator != " " else None
    if body is None:
        body = _careful(rest, separator, width, skip + 1, name)
    if re.search(r"'[=+\-@]", rest):  # the apostrophe that keeps a spreadsheet from taking text as a formula
        body = body.apply(lambda column: column.str.replace(r"^'([=+\-@])", r"\1", regex=True))
    table = tidy(body.set_axis(pd.RangeIndex(skip + 1, skip + 1 + len(body))), head, at, name, file, log)
    return replace(table, decimal="," if separator == ";" else None)
