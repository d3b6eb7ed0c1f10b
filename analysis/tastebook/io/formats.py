"""Tell a file's format by its content, and parse it into a `Table`.

`tables`, at the end, is the way in. Parquet, .xlsx and NumPy files are read here, CSV in
`delimited` and JSON in `documents`. Nothing in a file is executed: a pickle, like any other
format, needs a `loader` that the user wrote.
"""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, quoted, suggest
from tastebook.core.files import sha256
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.outside import import_object, outside_code
from tastebook.core.study import InputFile
from tastebook.io import limits
from tastebook.io.delimited import (
    HEAD_ROWS,
    check_header,
    find_header,
    has_text,
    note_skipped,
    read_delimited,
    tidy,
    unnamed,
)
from tastebook.io.documents import read_json
from tastebook.io.file_spec import File
from tastebook.io.sources import (
    PARQUET,
    ZIP,
    Fields,
    Source,
    checked_zip,
    decode,
    is_unicode,
    paths,
    sources,
    unreadable,
)
from tastebook.io.table import LOADERS_PAGE, Log, Table, refuse_repeated

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|[-\d]|null|NaN))')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$")
# These columns have few distinct values, and take much less memory as categories.
_REPEATING = ("user_id", "item_id", "split")
_TEXT = (pa.string(), pa.large_string())


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return True
    return any(_holds_bytes(kind.field(i).type) for i in range(kind.num_fields))


def read_parquet(content: bytes | Path, name: str) -> Table:
    """Return a Parquet file's table. Columns of bytes, such as images, are never read."""
    try:
        source = content if isinstance(content, Path) else pa.BufferReader(content)
        with parquet.ParquetFile(source) as file:
            fields = [field for field in file.schema_arrow if not _holds_bytes(field.type)]
            columns = [field.name for field in fields]
            limits.check(name, file.metadata.num_rows, limits.ROWS, "rows", "Evaluate it in parts.")
            limits.check(
                name, len(columns), limits.COLUMNS, "columns", "Give one row for each rating."
            )
            refuse_repeated(pd.Index(columns), name)
            ids = [
                field.name for field in fields if field.name in _REPEATING and field.type in _TEXT
            ]
            frame = file.read(columns).to_pandas(
                categories=ids, ignore_metadata=True, integer_object_nulls=True
            )
            opaque = tuple(column for column in file.schema_arrow.names if column not in columns)
            return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, opaque=opaque)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name}: the Parquet file is cut short or damaged ({error}). Write or copy it again."
        ) from None


def _rows(sheet: Any, name: str) -> list[list[str]]:
    """Return the cells of an openpyxl sheet as text."""
    sheet.reset_dimensions()  # some writers state a wrong size
    rows = []
    n_cells = 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(["" if cell is None else str(cell) for cell in row])
        n_cells += len(row) + 1  # an empty row counts too
        limits.check(name, n_cells, limits.ROWS, "cells", "Save it as CSV.")
    return rows


def _sheets(content: bytes, name: str, wanted: str | None) -> dict[str, list[list[str]]]:
    """Return the rows of the wanted sheet, or else of each visible one, unless it is empty."""
    import openpyxl

    # openpyxl warns about styles and extensions, which do not affect values.
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        if wanted is not None and wanted not in book.sheetnames:
            raise InputError(f'{name}: has no sheet "{wanted}". {suggest(wanted, book.sheetnames)}')
        sheets = {}
        for sheet in book.worksheets:
            if sheet.title == wanted or (not wanted and sheet.sheet_state == "visible"):
                rows = _rows(sheet, name)
                if any(map(any, rows)):
                    sheets[sheet.title] = rows
        return sheets


def _data_sheet(sheets: dict[str, list[list[str]]], name: str, log: Log) -> list[list[str]]:
    """Return the rows of the only sheet, or of the only one with several columns."""
    if len(sheets) < 2:
        return next(iter(sheets.values()), [])
    wide = [title for title, rows in sheets.items() if max(map(len, rows)) > 1]
    if len(wide) != 1:
        raise InputError(
            f"{name}: has data in the sheets {quoted(sheets)}. Choose one with `sheet:` or "
            "--option [pred.]sheet=NAME."
        )
    message = (
        f"In {log.file}, we read the sheet “{wide[0]}”. The other sheets have only one column, and "
        "were taken to be notes."
    )
    log.add("note", "sheet", message)
    return sheets[wide[0]]


def read_workbook(content: bytes, name: str, file: File, log: Log) -> Table:
    """Return the table in an .xlsx workbook. Its header is found as in a CSV file."""
    with checked_zip(io.BytesIO(content), name) as archive:
        size = sum(info.file_size for info in archive.infolist())
    limits.check(name, size, limits.UNPACKED_BYTES, "bytes when unpacked", "Save it as CSV.")
    try:
        sheets = _sheets(content, name, file.sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(
            f"{name}: is not a sound .xlsx workbook ({error}). Save it again, or as CSV."
        ) from None
    rows = _data_sheet(sheets, name, log)
    if file.skip_rows:
        skipped = set(file.skip_rows)
        note_skipped(sum(number <= len(rows) for number in skipped), log)
        rows = [[""] if number in skipped else row for number, row in enumerate(rows, 1)]
    n_head_rows = HEAD_ROWS + len(file.skip_rows)
    if not any(map(has_text, rows[:n_head_rows])):
        raise InputError(
            f"{name}: the sheet is empty, or begins with {HEAD_ROWS} blank rows. "
            "Save the table again."
        )

    width = max(map(len, rows))
    limits.check(name, width * len(rows), limits.ROWS, "cells", "Save it as CSV.")
    padded = [row + [""] * (width - len(row)) for row in rows]
    grid = pd.DataFrame(padded, index=pd.RangeIndex(1, len(rows) + 1), dtype=TEXT)
    head = padded[:n_head_rows]
    header_at = find_header(head, file)
    body = grid if header_at is None else grid.iloc[header_at + 1 :]
    return tidy(body, head, header_at, name, file, log)


_PICKLE = (
    rb"\x80[\x02-\x05]"  # protocols 2 to 5
    rb"|(\([dl]|c[\w.]+\n\w+\n)p\d\n"  # protocol 0
    rb"|([}\]]|c[\w.]+\n\w+\n)q[\x00\x01]"  # protocol 1
)
# How the files of formats that need a loader begin.
_FOREIGN = {
    _PICKLE: "a pickle, which can run code",
    rb"MATLAB \d": "a MATLAB file",
    rb"RD[ABX][23]\n|[BX]\n\x00|A\n[23]\n": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\x89HDF": "an HDF5 file",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow or Feather file",
    rb"\xfd7zXZ|BZh\d1AY": "packed with xz or bzip2, as R data often is",
}
_LOADER = (
    "Save it as CSV, or give `loader: module:function`, a function from its path to a DataFrame. "
    f"{LOADERS_PAGE}"
)
_REFUSED = {
    **{pattern: f"is {what}. {_LOADER}" for pattern, what in _FOREIGN.items()},
    rb"\xd0\xcf\x11\xe0": "is an old .xls workbook, or an encrypted one. Save it as .xlsx or CSV.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(\xef\xbb\xbf)?\s*<(!|\?xml|html|table)": (
        "is a web page or XML, not a table. Download the raw file."
    ),
    rb"%PDF": "is a PDF, not a table. Point at the data file.",
    rb"\s*$": "is empty. Did the job that wrote it finish?",
}


def _read_array(content: bytes, name: str) -> Table:
    try:
        frame = pd.DataFrame(np.load(io.BytesIO(content), allow_pickle=False).astype(float))
    except (ValueError, EOFError, TypeError, MemoryError):
        raise InputError(
            f"{name}: is not a whole NumPy array of plain numbers. {_LOADER}"
        ) from None
    return Table(
        frame.rename(columns=unnamed).set_axis(pd.RangeIndex(1, len(frame) + 1)),
        name,
        headless=True,
    )


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    """Return a DataFrame as a table whose rows go by their position. A named index is data."""
    refuse_repeated(frame.columns, name)
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    return Table(frame.rename(columns=str).reset_index(drop=True), name, "position")


def _parse(source: Source, file: File, log: Log) -> Table:
    """Return the table in a file of any format that is read without a loader."""
    name, content = source
    if isinstance(content, Path) or content.startswith(PARQUET):
        return _as_declared(read_parquet(content, name), file, log)
    if content.startswith(ZIP):  # any other zip has been unpacked
        return read_workbook(content, name, file, log)
    if content.startswith(b"\x93NUMPY"):
        return _as_declared(_read_array(content, name), file, log)
    for pattern, why in _REFUSED.items():
        if re.match(pattern, content):
            raise InputError(f"{name}: {why}")

    text, encoding = decode(content, name, file.encoding)
    if not file.encoding and not is_unicode(encoding):
        message = (
            f"{log.file} is not UTF-8, and was read as {encoding}.{UNPUBLISHED}If that garbles "
            "its text, save it as UTF-8 or give its `encoding`."
        )
        log.add("warning", "encoding", message)
    named_as_json = _JSON_NAME.search(name)
    if named_as_json and not re.match(r"\s*[\[{]", text):
        raise InputError(
            f"{name}: is not JSON: it begins {quoted([text.strip()[:30]])}. Remove anything before "
            "the data."
        )
    if named_as_json or _JSON_START.match(text):
        return _as_declared(read_json(text, name, file), file, log)
    table = read_delimited(text, name, file, log)
    if file.decimal:
        table = replace(table, decimal=file.decimal, dots_group=file.decimal == ",")
    return table


def _as_declared(table: Table, file: File, log: Log) -> Table:
    """Apply `skip_rows` and `header` to a table whose format has no header row to find."""
    if file.skip_rows:
        skipped = np.isin(np.arange(1, len(table) + 1), file.skip_rows)
        note_skipped(int(skipped.sum()), log)
        table = table.having(table.frame[~skipped])
    if not file.header:
        return table
    check_header(file, len(table.columns), table.name)
    return replace(table, frame=table.frame.set_axis(file.header, axis=1), headless=False)


class LoaderNotRunError(Exception):
    """A file needs its loader, where none of a study's code may run."""


def _loaded(path: Path, file: File, log: Log) -> Table:
    """Return the table that the user's `loader` makes of a file or a folder."""
    name = file.loader if isinstance(file.loader, str) else "The loader"
    if not path.exists():
        raise unreadable(path, FileNotFoundError())
    if log.loaders is None:
        log.add(
            "note",
            "loader_not_run",
            f"{log.file} has a loader, which is not run here. It is not checked.",
        )
        raise LoaderNotRunError
    function = import_object(name, log.loaders) if isinstance(file.loader, str) else file.loader
    with outside_code(name):
        frame = function(str(path))
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"{name} returned a {type(frame).__name__} for {path}. Return a pandas DataFrame."
        )
    if path.is_file():
        log.inputs.append(InputFile(path.name, sha256(path), path.stat().st_size, log.file))
    return _as_declared(from_frame(frame, str(path)), file, log)


def tables(file: File, log: Log) -> Iterator[tuple[Table, Fields]]:
    """Yield each table that a file's path stands for, with the values of its placeholders.

    A path may match several files. A placeholder is a part of it in braces, such as {model}.
    """
    if file.frame is not None:
        yield _as_declared(from_frame(file.frame, file.path), file, log), {}
        return
    if file.loader and Path(file.path).is_dir():
        yield _loaded(Path(file.path), file, log), {}
        return
    for path, fields in paths(file.path, log):
        if file.loader:
            yield _loaded(path, file, log), fields
        else:
            for source in sources(path, log):
                yield _parse(source, file, log), fields
