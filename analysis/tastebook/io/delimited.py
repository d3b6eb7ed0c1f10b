"""Read rows of text, as a CSV file or a sheet holds them: find the separator and the header.

`read_delimited`, at the end, reads a CSV file. A workbook's sheet shares `find_header` and `tidy`.
Both the separator and the header are chosen from the first rows (the "head"), mainly by how many
cells are column names that tastebook recognises. Every cell stays text.
"""

import csv
import io
import re
import statistics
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
    """Count a row's distinct cells that are usual column names, or ones that the user declared."""
    declared = {names.plain(name) for name in file.named}
    cells = {names.plain(cell) for cell in row} - {""}
    return sum(cell in declared or cell in names.known() for cell in cells)


def check_header(file: File, width: int, name: str) -> None:
    """Refuse a declared `header` that does not name each of `width` columns once."""
    if len(file.header) != width or len(set(file.header)) < width:
        raise InputError(
            f"{name}: has {pluralise(width, 'column')}, but `header` is {quoted(file.header)}. "
            "Name each once."
        )


def note_skipped(rows: int, log: Log) -> None:
    log.add(
        "note",
        "rows_skipped",
        f"As the study asks, we skipped {pluralise(rows, 'row')} of {log.file}.",
    )


def has_text(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _numeral_flags(row: Sequence[str]) -> tuple[bool, ...]:
    """Say of each cell whether it is a number."""
    return tuple(bool(NUMERAL.fullmatch(cell.strip())) for cell in row)


def _id_shape(cell: str) -> str:
    """Return a cell with 0 for its numbers or its file stem: "img_12" gives "img_0"."""
    return re.sub(r"^.*(?=\.[A-Za-z]\w+$)|\d+", "0", cell.strip())


def _is_data(row: Sequence[str], below: Sequence[str], file: File) -> bool:
    """Say whether a file's first row is data like the row below it, and so no header."""
    cells = [cell.strip() for cell in row]
    numerals = [cell for cell in cells if NUMERAL.fullmatch(cell)]
    if len(numerals) == len(cells):
        return True
    if not numerals or not cells[0] or recognised(row, file):
        return False
    # A matrix's header may have numbers too, as IDs. Those do not repeat.
    has_decimals = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in numerals)
    has_measurements = file.layout in (None, "long") and (has_decimals or len(cells) == 2)
    shape = _id_shape(row[0])
    starts_with_id = "0" in shape and shape == _id_shape(below[0])
    numbers_repeat = len(set(numerals)) < len(numerals)
    return has_measurements or starts_with_id or numbers_repeat


def find_header(head: Sequence[Sequence[str]], file: File) -> int | None:
    """Return the header's position among the first rows, or None if there is none.

    The header stands no later than the first full row that has a number. Of the rows down to
    there, it is the one with the most recognised names. Failing that, it is the first row that is
    about as wide as the data, which a title is not.
    """
    if file.header:
        return None
    if list(head[0]) == ["", "0"]:  # a pandas Series
        return 0
    n_filled = [_count_filled(row) for row in head]
    width = statistics.mode(count for count in n_filled if count)
    # A header may lack one cell, above the row labels.
    least_width = min(width, max(2, width - 1))
    wide_rows = [i for i, count in enumerate(n_filled) if count >= least_width]
    first_wide = wide_rows[0]
    second_wide = wide_rows[1] if len(wide_rows) > 1 else first_wide

    has_names = any(recognised(row, file) > 1 for row in head)
    has_title = any(n_filled[:first_wide])
    if not has_names and not has_title and _is_data(head[first_wide], head[second_wide], file):
        return None

    data_rows = [i for i in wide_rows[1:] if n_filled[i] >= width and any(_numeral_flags(head[i]))]
    last_candidate = data_rows[0] if data_rows else wide_rows[-1]
    n_names = [
        recognised(row, file) if n_filled[i] > 1 or i in wide_rows else 0
        for i, row in enumerate(head[: last_candidate + 1])
    ]
    best = max(range(len(n_names)), key=lambda i: (n_names[i], i in wide_rows))
    # A single name further down may be a cell of the data, such as "image".
    if n_names[best] > 1 or (n_names[best] == 1 and best <= first_wide):
        return best
    return first_wide


def unnamed(position: int) -> str:
    """Return our name for a column that has no header."""
    return f"column {position + 1}"


def _blank_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return the positions of the blank rows. For speed, filled rows drop out at once."""
    rows = np.arange(len(frame))
    for name in frame.columns:
        rows = rows[(frame[name].iloc[rows].str.strip() == "").to_numpy()]
    return rows


def _is_used(column: pd.Series) -> bool:
    return bool((column.str.strip() != "").any())


def _without_repeated_header(body: pd.DataFrame, header: Sequence[str], log: Log) -> pd.DataFrame:
    """Drop the rows that repeat the header, as where several files were joined end to end."""
    candidates = body[body[0] == header[0]]
    if not len(candidates):
        return body
    is_header = (candidates[list(range(len(header)))] == list(header)).all(axis=1)
    repeats = candidates.index[is_header]
    if len(repeats):
        message = (
            f"In {log.file}, we skipped {pluralise(len(repeats), 'row')} in which the header "
            "occurs again."
        )
        log.add("note", "header_repeated", message)
    return body.drop(index=repeats)


def tidy(
    body: pd.DataFrame,
    head: Sequence[Sequence[str]],
    header_at: int | None,
    name: str,
    file: File,
    log: Log,
) -> Table:
    """Return the rows below the header as a table with named columns, and no blank row or column.

    `body` has numbered columns of text, and row numbers for its index. `header_at` is the header's
    position in `head`.
    """
    width = body.shape[1]
    limits.check(name, width, limits.COLUMNS, "columns", "Give one row for each rating.")
    rows_above = header_at or 0
    n_titles = sum(map(has_text, head[:rows_above]))
    if n_titles:
        message = (
            f"In {log.file}, we skipped {pluralise(n_titles, 'line')} above the header as a title."
        )
        log.add("note", "title_skipped", message)
    body = body.drop(index=body.index[_blank_rows(body)])

    header = None if header_at is None else head[header_at][:width]
    if file.header:
        header = file.header
        if len(header) == width:
            check_header(file, width, name)
        else:  # blank columns at the right need no name
            last_used = max((i for i in body.columns if _is_used(body[i])), default=-1)
            check_header(file, last_used + 1, name)
    labels = []
    if header is not None:
        labels = [" ".join(label.split()) for label in header]
        body = _without_repeated_header(body, header, log)

    labels += [""] * (width - len(labels))
    used = [i for i, label in enumerate(labels) if label or _is_used(body[i])]
    labels = [labels[i] or unnamed(i) for i in used]
    repeated = [label for label, times in Counter(labels).items() if times > 1]
    if repeated:
        raise InputError(
            f"{name}: the column {quoted(repeated[:1])} occurs twice. Name the columns with "
            f"`header`, and `skip_rows: [{rows_above + 1}]`."
        )
    return Table(body[used].set_axis(labels, axis=1), name, headless=header is None)


_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLED_CHARACTERS = 1_000_000
_LONGEST_CELL = 1 << 24


def _reader(text: str, separator: str, *, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _head(text: str, separator: str, file: File) -> list[list[str]]:
    """Return the first rows, with an empty one in place of each of `skip_rows`."""
    rows = islice(_reader(text[:_LONGEST_CELL], separator), HEAD_ROWS + len(file.skip_rows))
    skipped = set(file.skip_rows)
    return [[] if number in skipped else row for number, row in enumerate(rows, 1)]


def _without(text: str, separator: str, numbers: set[int], log: Log) -> str:
    """Return the text with these rows made blank, so that the others keep their numbers."""
    reader = _reader(text, separator)
    lines = text.split("\n")
    rows = []
    start = 0
    for number, _ in enumerate(islice(reader, max(numbers)), 1):
        # A row spans several lines if a quoted cell has a line break.
        rows.append("" if number in numbers else "\n".join(lines[start : reader.line_num]))
        start = reader.line_num
    note_skipped(sum(number <= len(rows) for number in numbers), log)
    return "\n".join([*rows, *lines[start:]])


def _is_name_and_number(line: str) -> bool:
    """Return whether a line is like `a.jpg 3.5`, with no other separator in it."""
    cells = line.split()
    return len(cells) == 2 and not re.search("[\t;|,]", line) and bool(NUMERAL.fullmatch(cells[1]))


def _separator_fit(sample: str, separator: str, file: File) -> tuple[int, float]:
    """Score a separator, as a tuple in which higher is better.

    First comes the number of column names that it makes recognisable, and then the share of rows
    that it cuts into the commonest number of cells.
    """
    rows = [row for row in _head(sample, separator, file) if has_text(row)]
    if not rows:
        rows = [[]]
    width, n_regular = Counter(map(len, rows)).most_common(1)[0]
    if separator != " ":
        n_names = max((recognised(row, file) for row in rows if len(row) > 1), default=0)
        return n_names, (n_regular / len(rows) if width > 1 else 0.0)

    # Titles and prose have spaces too. So a space counts as the separator only if most rows have
    # one width, and a row of about that width has two recognised names.
    fitting = [row for row in rows if len(row) in (width, width - 1)]
    n_names = max(recognised(row, file) for row in fitting)
    if n_regular > len(rows) / 2 and n_names > 1:
        return n_names, 0.0
    return -1, 0.0


def _separator(text: str, file: File) -> str:
    """Return the separator that yields the most recognised headers, then the most regular rows."""
    if file.decimal == "," and file.order and ";" not in text:
        return "\t"  # a file of scores with no IDs, whose commas are decimal marks
    sample = text[:_SAMPLED_CHARACTERS]
    first_lines = islice(enumerate(io.StringIO(sample), 1), HEAD_ROWS)
    lines = [line.strip() for number, line in first_lines if number not in file.skip_rows]
    lines = [line for line in lines if line]
    # With no header, there are no recognised names to show that the spaces are separators.
    if lines and all(map(_is_name_and_number, lines)):
        return " "
    # A tie goes to the earlier one. The comma comes late, since it may be a decimal mark.
    return max(_SEPARATORS, key=lambda separator: _separator_fit(sample, separator, file))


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
    """Say whether a row that spans several lines is really rows joined by a stray quote."""
    lines = [line.split(separator) for line in separator.join(row).split("\n") if line.strip()]
    if len(lines) < 2 or len(row) < 2:
        return False
    n_as_wide = sum(len(line) == len(row) for line in lines[1:])
    if 2 * n_as_wide < len(lines):
        return False
    if separator == "\t" or len(lines) > 4:
        return True
    # A few lines of prose may have as many commas by chance, but not numbers in the same cells.
    patterns = {_numeral_flags(line) for line in lines}
    return len(patterns) == 1 and any(patterns.pop())


def _fitted(row: list[str], width: int, name: str, number: int) -> list[str]:
    """Pad a blank row, or cut a row's blank end, to the header's width. Refuse any other row."""
    if len(row) < width:
        if not has_text(row):
            return row + [""] * (width - len(row))
        remedy = (
            f"Is the file cut short? If this is a note, pass over it with `skip_rows: [{number}]`."
        )
    else:
        if not has_text(row[width:]):
            return row[:width]
        remedy = "Quote any cell that holds the separator; from R, write row.names = FALSE."
    raise InputError(
        f"{name}, row {number}: has {pluralise(len(row), 'cell')}, but the header has {width}. "
        f"{remedy}"
    )


def _careful(text: str, separator: str, width: int, first_row: int, name: str) -> pd.DataFrame:
    """Parse text row by row, which handles quotes and can name the row that is at fault."""
    rows: list[list[str]] = []
    reader = _reader(text, separator, strict=True)
    lines_read = 0
    try:
        for row in reader:
            extra_lines = reader.line_num - lines_read - 1
            lines_read = reader.line_num
            if extra_lines > 0 and _swallows_rows(row, separator):
                raise InputError(
                    f"{name}, row {first_row + len(rows)}: a quote opens here and closes "
                    f"{pluralise(extra_lines, 'line')} later, which would make those rows one "
                    'cell. Remove the stray quote, or write it as "" inside a quoted cell.'
                )
            if len(row) != width:
                row = _fitted(row, width, name, first_row + len(rows))
            rows.append(row)
    except csv.Error as error:
        raise InputError(
            f"{name}, row {first_row + len(rows)}: a quote is not closed, or is followed by text "
            f'({error}). Is the file cut short? Write a quote inside a cell as "".'
        ) from None
    return pd.DataFrame(rows, columns=range(width), dtype=TEXT)


def _after_rows(text: str, separator: str, n_rows: int) -> str:
    """Return the text that follows the first rows."""
    reader = _reader(text[:_LONGEST_CELL], separator)
    n_lines = max((reader.line_num for _ in islice(reader, n_rows)), default=0)
    pieces = text.split("\n", n_lines)
    return pieces[n_lines] if len(pieces) > n_lines else ""


def _width(head: list[list[str]], header_at: int | None, separator: str) -> int:
    """Return the number of columns: the header's up to its last name, or the first row's."""
    if header_at is not None:
        header = head[header_at]
        width = len(header)
        while width > 1 and not header[width - 1].strip():
            width -= 1
        return width
    if separator != " ":
        return len(next(row for row in head if row))
    first_row = next(row for row in head if any(row))
    # A space at the end of a line begins no further cell.
    return len(first_row) - 1 if first_row[-1] == "" else len(first_row)


def read_delimited(text: str, name: str, file: File, log: Log) -> Table:
    """Return the table in a CSV or TSV file's text. Its index holds the file's row numbers."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if "\r" in text:
        text = re.sub(r"\r\r?\n|\r", "\n", text)
    limits.check(name, text.count("\n"), limits.ROWS, "rows", "Evaluate it in parts.")

    # Excel's first line may be sep=; which leaves a blank line here, to keep the row numbers.
    excel_hint = re.match(r'"?sep=(.)"?\n', text)
    if excel_hint:
        text = text[excel_hint.end() - 1 :]
    if file.separator:
        separator = file.separator
    elif excel_hint:
        separator = excel_hint[1]
    else:
        separator = _separator(text, file)

    head = _head(text, separator, file)
    if file.skip_rows:
        text = _without(text, separator, set(file.skip_rows), log)
    if not any(map(has_text, head)):
        raise InputError(
            f"{name}: is empty, or begins with {HEAD_ROWS} blank rows. Save the table again."
        )
    header_at = find_header(head, file)
    rows_above = 0 if header_at is None else header_at + 1
    data = _after_rows(text, separator, rows_above)
    width = _width(head, header_at, separator)

    first_row = rows_above + 1
    body = None
    if '"' not in data and separator != " ":
        body = _quick(data, separator, width)
    if body is None:
        body = _careful(data, separator, width, first_row, name)
    # Remove the apostrophe that keeps a spreadsheet from taking text as a formula.
    if re.search(r"'[=+\-@]", data):
        body = body.apply(lambda column: column.str.replace(r"^'([=+\-@])", r"\1", regex=True))
    body = body.set_axis(pd.RangeIndex(first_row, first_row + len(body)))
    table = tidy(body, head, header_at, name, file, log)
    return replace(table, decimal="," if separator == ";" else None)
