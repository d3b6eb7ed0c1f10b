"""Tell a file's format by its content, and parse it. Nothing is executed or unpickled."""

import io
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from tastebook.core.errors import InputError, quoted
from tastebook.core.threads import cores, together
from tastebook.study import limits
from tastebook.study.readers.delimited import read_delimited
from tastebook.study.readers.documents import read_json
from tastebook.study.readers.encoding import decode
from tastebook.study.readers.grid import unnamed
from tastebook.study.readers.sources import PARQUET, Source
from tastebook.study.readers.workbook import read_workbook
from tastebook.study.schema import File
from tastebook.study.table import Log, Table

_REPEATING = ("user_id", "item_id", "split")
_REFUSED = {
    rb"\x80[\x02-\x05]": "is a pickle, which could run code and is never opened. Save it as CSV or Parquet.",
    rb"\xd0\xcf\x11\xe0": "is an old .xls workbook, or an encrypted one. Save it as .xlsx or CSV.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(\xef\xbb\xbf)?\s*<(!|\?xml|html|table)": "is a web page or XML, not a table. Download the raw file.",
    rb"%PDF": "is a PDF, not a table. Point at the data file.",
    rb"\s*$": "is empty. Did the job that wrote it finish?",
}


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return True
    return any(_holds_bytes(kind.field(i).type) for i in range(kind.num_fields))


def _numbered(frame: pd.DataFrame, name: str) -> Table:
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)


def _stored_as_codes(metadata: Any) -> set[str]:
    """The columns that take a few bytes a row. A writer gives up on its dictionary when there are many IDs."""
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_row_groups else ()
    return {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 3 * chunk.num_values}


def _read_parquet(content: bytes | Path, name: str) -> Table:
    """Columns of bytes are images, and are never read."""

    def opened(**options: Any) -> Any:
        return parquet.ParquetFile(content if isinstance(content, Path) else pa.BufferReader(content), **options)

    def read(groups: list[int]) -> Any:
        with opened(read_dictionary=[column for column in repeating if column in coded]) as file:
            table = file.read_row_groups(groups, columns, use_threads=len(shares) == 1)
        for column in set(repeating) - coded:
            table = table.set_column(table.column_names.index(column), column, table[column].dictionary_encode())
        return table

    try:
        with opened() as file:
            schema, rows, groups = file.schema_arrow, file.metadata.num_rows, file.num_row_groups
            coded = _stored_as_codes(file.metadata)
        columns = [field.name for field in schema if not _holds_bytes(field.type)]
        limits.check(name, rows, limits.ROWS, "rows", "Evaluate it in parts.")
        limits.check(name, len(columns), limits.COLUMNS, "columns", "Give one row for each rating.")
        repeating = [
            field.name
            for field in schema
            if field.name in _REPEATING and field.type in (pa.string(), pa.large_string())
        ]
        # Arrow gives each column one thread, and one column of IDs can be nearly all of the work.
        shares = np.array_split(np.arange(groups), max(1, min(groups, cores())))
        parts = together(*(partial(read, share.tolist()) for share in shares), rows=rows)
        frame = pa.concat_tables(parts).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name}: the Parquet file is cut short or damaged ({error}). Write or copy it again."
        ) from None
    return _numbered(frame, name)


def _read_array(content: bytes, name: str) -> Table:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
        frame = pd.DataFrame(array.astype(float))
    except (ValueError, EOFError, TypeError, MemoryError):
        raise InputError(f"{name}: is not a whole NumPy array of plain numbers. Save IDs and scores as CSV.") from None
    return _numbered(frame.rename(columns=unnamed), name)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    """Rows are named by their position. A named index is data."""
    if frame.columns.has_duplicates:
        raise InputError(
            f"{name}: the column {quoted(frame.columns[frame.columns.duplicated()])} occurs twice. Drop one."
        )
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    return Table(frame.rename(columns=str).reset_index(drop=True), name, "position")


def parse(source: Source, file: File, log: Log) -> Table:
    name, content = source
    if isinstance(content, Path) or content.startswith(PARQUET):
        return _read_parquet(content, name)
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(content, name, file, log)
    if content.startswith(b"\x93NUMPY"):
        return _read_array(content, name)
    for pattern, why in _REFUSED.items():
        if re.match(pattern, content):
            raise InputError(f"{name}: {why}")
    text, encoding = decode(content, name, file.encoding)
    if encoding == "cp1252" and not file.encoding:
        log.add("note", "encoding", f"{log.file} is not UTF-8, and was read as Windows-1252.")
    looks_like_json = re.match(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|[-\d]|null|NaN))', text)
    if looks_like_json or (re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name) and re.match(r"\s*[\[{]", text)):
        return read_json(text, name, file)
    if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name):
        raise InputError(
            f"{name}: is not JSON: it begins {quoted([text.strip()[:30]])}. Remove anything before the data."
        )
    table = read_delimited(text, name, file, log)
    return replace(table, decimal=file.decimal or table.decimal, dots_group=file.decimal == ",")
