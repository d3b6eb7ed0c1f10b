"""Read rows of text, as a CSV file or a sheet holds them: find the separator and the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import limits, names
from tastebook.io.file_spec import File
from tastebook.io.table import Log, Table

HEAD_ROWS = 50
NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


def recognised(row: Sequence[str], file: File) -> int:
    declared = {names.plain(name) for name in file.named}
    return len(
        {
            name
            for name in map(names.plain, row)
            if name and (name in declared or name in names.known())
        }
    )


def check_header(file: File, width: int, name: str) -> None:
    if len(file.header) != width or len(set(file.header)) < width:
        raise InputError(
            f"{name}: has {pluralise(width, 'column')}, but `header` is {quoted(file.header)}. Name each once."
        )


def note_skipped(rows: int, log: Log) -> None:
    log.add(
        "note", "rows_skipped", f"{log.file}: `skip_rows` passed over {pluralise(rows, 'row')}."
    )


def _is_data(row: Sequence[str], below: Sequence[str], file: File) -> bool:
    """Whether a first row that has no known name is one like the next."""
    cells = [cell.strip() for cell in row]
    numerals = [cell for cell in cells if NUMERAL.fullmatch(cell)]
    if len(numerals) == len(cells):
        return True
    if not numerals or not cells[0] or recognised(row, file):
        return False
    one, other = (
        re.sub(r"^.*(?=\.[A-Za-z]\w+$)|\d+", "0", line[0].strip()) for line in (row, below)
    )
    decimals = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in numerals)
    measured = file.layout in (None, "long") and (decimals or len(cells) == 2)
    return measured or (one == other and "0" in one) or len(set(numerals)) < len(numerals)


def find_header(head: Sequence[Sequence[str]], file: File) -> int | None:
    """Return the header's position among the first rows, or None if there is none.

    The header stands no later than the first full row that has a number. Of the rows down to there, it is the one with
    the most known names, or else the first that is not narrower than the data, as a title would be.
    """
    if file.header:
        return None
    if list(head[0]) == ["", "0"]:  # a pandas Series
        return 0
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = Counter(n for n in filled if n).most_common(1)[0][0]
    numerals = [sum(bool(NUMERAL.fullmatch(cell.strip())) for cell in row) for row in head]
    wide = [i for i, n in enumerate(filled) if n >= min(width, max(2, width - 1))]
    named = any(recognised(row, file) > 1 for row in head)
    if (
        not named
        and not any(filled[: wide[0]])
        and _is_data(head[wide[0]], head[wide[:2][-1]], file)
    ):
        return None
    last = next((i for i in wide if numerals[i] and filled[i] >= width and i > wide[0]), wide[-1])
    known = [
        recognised(row, file) if filled[i] > 1 or i in wide else 0
        for i, row in enumerate(head[: last + 1])
    ]
    best = max(range(len(known)), key=lambda i: (known[i], i in wide))
    return best if known[best] > 1 or (known[best] and best <= wide[0]) else wide[0]


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def _blank_rows(frame: pd.DataFrame) -> np.ndarray:
    rows = np.arange(len(frame))
    for name in frame.columns:
        rows = rows[(frame[name].iloc[rows].str.strip() == "").to_numpy()]
    return rows


def tidy(
    body: pd.DataFrame,
    head: Sequence[Sequence[str]],
    at: int | None,
    name: str,
    file: File,
    log: Log,
) -> Table:
    """`body` has numbered columns of text, and row numbers for its index. `at` is the header's place in `head`."""
    limits.check(name, body.shape[1], limits.COLUMNS, "columns", "Give one row for each rating.")
    if titles := sum(any(cell.strip() for cell in row) for row in head[: at or 0]):
        log.add(
            "note",
            "title_skipped",
            f"{log.file}: {pluralise(titles, 'line')} above the header taken as a title.",
        )
    body = body.drop(index=body.index[_blank_rows(body)])
    header = None if at is None else head[at][: body.shape[1]]
    if file.header:
        used = [i for i in body.columns if (body[i].str.strip() != "").any()]
        check_header(
            file,
            body.shape[1] if body.shape[1] == len(file.header) else max(used, default=-1) + 1,
            name,
        )
        header = file.header
    labels = [" ".join(label.split()) for label in header or ()]
    if header is not None and len(again := body[body[0] == header[0]]):
        again = again[(again[list(range(len(header)))] == list(header)).all(axis=1)]
        body = body.drop(index=again.index)
        if len(again):
            log.add(
                "note",
                "header_repeated",
                f"{log.file}: the header occurs again in {pluralise(len(again), 'row')}, skipped.",
            )
    labels += [""] * (body.shape[1] - len(labels))
    used = [i for i, label in enumerate(labels) if label or (body[i].str.strip() != "").any()]
    labels = [labels[i] or unnamed(i) for i in used]
    if twice := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(
            f"{name}: the column {quoted(twice[:1])} occurs twice. Name the columns with `header`, and "
            f"`skip_rows: [{(at or 0) + 1}]`."
        )
    return Table(body[used].set_axis(labels, axis=1), name, headless=header is None)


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
        rows = [
            row
            for row in _head(text[:1_000_000], separator, file)
            if any(cell.strip() for cell in row)
        ] or [[]]
        width, times = Counter(map(len, rows)).most_common(1)[0]
        known = max((recognised(row, file) for row in rows if len(row) > 1), default=0)
        if separator == " ":  # any title has spaces, so they must also fit the rows
            known = max(
                (
                    recognised(row, file)
                    for row in rows
                    if len(row) in (width, width - 1) and times > len(rows) / 2
                ),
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
    if (
        len(lines) < 2
        or len(row) < 2
        or 2 * sum(len(line) == len(row) for line in lines[1:]) < len(lines)
    ):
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
                    f"{pluralise(reader.line_num - line - 1, 'line')} later, which would make those rows one cell. Remove "
                    'the stray quote, or write it as "" inside a quoted cell.'
                )
            line = reader.line_num
            if len(row) != width and any(
                cell.strip() for cell in (row if len(row) < width else row[width:])
            ):
                remedy = (
                    f"Is the file cut short? If this is a note, pass over it with `skip_rows: [{first + len(rows)}]`."
                    if len(row) < width
                    else "Quote any cell that holds the separator; from R, write row.names = FALSE."
                )
                raise InputError(
                    f"{name}, row {first + len(rows)}: has {pluralise(len(row), 'cell')}, but the header has {width}. "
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
    separator = file.separator or (
        hint[1] if hint else "\t" if one_column else _separator(text, file)
    )
    head = _head(text, separator, file)
    text = _without(text, separator, set(file.skip_rows), log) if file.skip_rows else text
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(
            f"{name}: is empty, or begins with {HEAD_ROWS} blank rows. Save the table again."
        )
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
    if re.search(
        r"'[=+\-@]", rest
    ):  # the apostrophe that keeps a spreadsheet from taking text as a formula
        body = body.apply(lambda column: column.str.replace(r"^'([=+\-@])", r"\1", regex=True))
    table = tidy(
        body.set_axis(pd.RangeIndex(skip + 1, skip + 1 + len(body))), head, at, name, file, log
    )
    return replace(table, decimal="," if separator == ";" else None)
