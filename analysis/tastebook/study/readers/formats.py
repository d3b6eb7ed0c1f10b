"""Tell a file's format by its content, and parse it. Nothing is executed or unpickled."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.study.readers.delimited import read_delimited
from tastebook.study.readers.documents import read_json
from tastebook.study.readers.encoding import decode
from tastebook.study.readers.grid import unnamed
from tastebook.study.readers.parquet import read_parquet
from tastebook.study.readers.sources import PARQUET, Source
from tastebook.study.readers.workbook import read_workbook
from tastebook.study.schema import File
from tastebook.study.table import Log, Table, refuse_repeated

_REFUSED = {
    rb"\x80[\x02-\x05]": "is a pickle, which could run code and is never opened. Save it as CSV or Parquet.",
    rb"\xd0\xcf\x11\xe0": "is an old .xls workbook, or an encrypted one. Save it as .xlsx or CSV.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(\xef\xbb\xbf)?\s*<(!|\?xml|html|table)": "is a web page or XML, not a table. Download the raw file.",
    rb"%PDF": "is a PDF, not a table. Point at the data file.",
    rb"\s*$": "is empty. Did the job that wrote it finish?",
}


def _numbered(frame: pd.DataFrame, name: str) -> Table:
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)


def _read_array(content: bytes, name: str) -> Table:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
        frame = pd.DataFrame(array.astype(float))
    except (ValueError, EOFError, TypeError, MemoryError):
        raise InputError(f"{name}: is not a whole NumPy array of plain numbers. Save IDs and scores as CSV.") from None
    return _numbered(frame.rename(columns=unnamed), name)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    """Rows are named by their position. A named index is data."""
    refuse_repeated(frame.columns, name)
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    return Table(frame.rename(columns=str).reset_index(drop=True), name, "position")


def parse(source: Source, file: File, log: Log) -> Table:
    name, content = source
    if isinstance(content, Path) or content.startswith(PARQUET):
        return _numbered(read_parquet(content, name), name)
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
