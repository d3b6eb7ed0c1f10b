"""Tell a file's format by its content, and parse it. Nothing in a file is executed or unpickled."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.core.files import sha256
from tastebook.core.outside import import_object, outside_code
from tastebook.core.study import InputFile
from tastebook.study.raw.delimited import read_delimited
from tastebook.study.raw.documents import read_json
from tastebook.study.raw.encoding import decode, is_unicode, unreadable
from tastebook.study.raw.grid import check_header, note_skipped, unnamed
from tastebook.study.raw.parquet import read_parquet
from tastebook.study.raw.paths import Fields, paths
from tastebook.study.raw.sources import PARQUET, Source, sources
from tastebook.study.raw.workbook import read_workbook
from tastebook.study.schema import File
from tastebook.study.table import LOADERS_PAGE, Log, Table, refuse_repeated

_FOREIGN = {
    rb"\x80[\x02-\x05]|(\([dl]|c[\w.]+\n\w+\n)p\d\n|([}\]]|c[\w.]+\n\w+\n)q[\x00\x01]": "a pickle, which can run code",
    rb"MATLAB \d": "a MATLAB file",
    rb"RD[ABX][23]\n|[BX]\n\x00|A\n[23]\n": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\x89HDF": "an HDF5 file",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow or Feather file",
    rb"\xfd7zXZ|BZh\d1AY": "packed with xz or bzip2, as R data often is",
}
_LOADER = f"Save it as CSV, or give `loader: module:function`, a function from its path to a DataFrame. {LOADERS_PAGE}"
_REFUSED = {
    **{pattern: f"is {what}. {_LOADER}" for pattern, what in _FOREIGN.items()},
    rb"\xd0\xcf\x11\xe0": "is an old .xls workbook, or an encrypted one. Save it as .xlsx or CSV.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(\xef\xbb\xbf)?\s*<(!|\?xml|html|table)": "is a web page or XML, not a table. Download the raw file.",
    rb"%PDF": "is a PDF, not a table. Point at the data file.",
    rb"\s*$": "is empty. Did the job that wrote it finish?",
}


def _read_array(content: bytes, name: str) -> Table:
    try:
        frame = pd.DataFrame(np.load(io.BytesIO(content), allow_pickle=False).astype(float))
    except (ValueError, EOFError, TypeError, MemoryError):
        raise InputError(f"{name}: is not a whole NumPy array of plain numbers. {_LOADER}") from None
    return Table(frame.rename(columns=unnamed).set_axis(pd.RangeIndex(1, len(frame) + 1)), name, headless=True)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    """Rows are named by their position. A named index is data."""
    refuse_repeated(frame.columns, name)
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    return Table(frame.rename(columns=str).reset_index(drop=True), name, "position")


def _parse(source: Source, file: File, log: Log) -> Table:
    name, content = source
    if isinstance(content, Path) or content.startswith(PARQUET):
        return _as_declared(read_parquet(content, name), file, log)
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(content, name, file, log)
    if content.startswith(b"\x93NUMPY"):
        return _as_declared(_read_array(content, name), file, log)
    for pattern, why in _REFUSED.items():
        if re.match(pattern, content):
            raise InputError(f"{name}: {why}")
    text, encoding = decode(content, name, file.encoding)
    if not file.encoding and not is_unicode(encoding):
        message = (
            f"{log.file} is not UTF-8, and was read as {encoding}. If that garbles its text, save "
            "it as UTF-8 or give its `encoding`."
        )
        log.add("warning", "encoding", message)
    looks_like_json = re.match(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|[-\d]|null|NaN))', text)
    if looks_like_json or (re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name) and re.match(r"\s*[\[{]", text)):
        return _as_declared(read_json(text, name, file), file, log)
    if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name):
        raise InputError(
            f"{name}: is not JSON: it begins {quoted([text.strip()[:30]])}. Remove anything before the data."
        )
    table = read_delimited(text, name, file, log)
    return replace(table, decimal=file.decimal or table.decimal, dots_group=file.decimal == ",")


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
    name = file.loader if isinstance(file.loader, str) else "The loader"
    if not path.exists():
        raise unreadable(path, FileNotFoundError())
    if log.loaders is None:
        log.add("note", "loader_not_run", f"{log.file} has a loader, which is not run here. It is not checked.")
        raise LoaderNotRunError
    function = import_object(name, log.loaders) if isinstance(file.loader, str) else file.loader
    with outside_code(name):
        frame = function(str(path))
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} returned a {type(frame).__name__} for {path}. Return a pandas DataFrame.")
    if path.is_file():
        log.inputs.append(InputFile(path.name, sha256(path), path.stat().st_size, log.file))
    return _as_declared(from_frame(frame, str(path)), file, log)


def tables(file: File, log: Log) -> Iterator[tuple[Table, Fields]]:
    """Yield each table that a file's path stands for, with the values of the path's placeholders."""
    if file.frame is not None:
        yield _as_declared(from_frame(file.frame, file.path), file, log), {}
    elif file.loader and Path(file.path).is_dir():
        yield _loaded(Path(file.path), file, log), {}
    else:
        for path, fields in paths(file.path, log):
            found = (
                [_loaded(path, file, log)] if file.loader else (_parse(one, file, log) for one in sources(path, log))
            )
            yield from ((table, fields) for table in found)
