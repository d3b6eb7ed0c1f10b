"""Find the files that a path stands for: one file, a glob, a folder of shards, or the members of a zip."""

import glob
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tastebook.core.errors import InputError, count
from tastebook.core.files import sha256
from tastebook.core.study import InputFile
from tastebook.study import limits
from tastebook.study.readers.encoding import gunzip, read_bytes, unreadable
from tastebook.study.table import Log

_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|pq|xlsx)(\.gz)?$", re.IGNORECASE)
_PAMELA_FILE = re.compile(r"pamela_(train|(val|test)_(un)?seen)\.json$")
_HASHED_WHOLE = 1 << 30
PARQUET = b"PAR1"


class Source(NamedTuple):
    """`content` is a path for a Parquet file on disk, whose columns can be read without the rest."""

    name: str
    content: bytes | Path


def _data_files(names: list[str], place: str, log: Log) -> list[str]:
    """Choose among the relative names in a folder or a zip."""
    visible = [name for name in names if not any(part.startswith((".", "_", "~$")) for part in name.split("/"))]
    if pamela := [name for name in visible if _PAMELA_FILE.match(PurePosixPath(name).name)]:
        return sorted(pamela)
    data = [name for name in visible if _DATA_FILE.search(name)]
    if parquet := [name for name in data if re.match(r"data/[^/]+\.parquet$", name)]:
        data = parquet  # a Hugging Face repository, whose JSON files describe the data
    if not data:
        raise InputError(f"{place}: holds no CSV, TSV, JSON, Parquet or .xlsx file. Point at the data itself.")
    if others := [name for name in visible if name not in data]:
        log.add("note", "files_skipped", f"{log.file}: {count(len(others), 'file')} that are not tables were not read.")
    return sorted(data)


def _paths(given: str, log: Log) -> list[Path]:
    path = Path(given)
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        return [path / name for name in _data_files(names, given, log)]
    if path.exists() or set(given).isdisjoint("*?["):
        return [path]
    # The part that exists is literal, even where a folder's name has brackets.
    root = next(parent for parent in path.parents if parent.is_dir())
    found = sorted(glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
    if not (files := [root / name for name in found if (root / name).is_file()]):
        raise InputError(f"{given}: no file matches. Check the pattern.")
    return files


def checked_zip(file: Path | io.BytesIO, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{name}: the zip or .xlsx file is cut short or damaged. Copy or save it again.") from None


def _members(archive: zipfile.ZipFile, place: str, log: Log) -> Iterator[Source]:
    """Members are read in memory and never extracted, so their names are never paths."""
    if any(name.endswith("data.pkl") for name in archive.namelist()):
        raise InputError(f"{place}: is a PyTorch pickle, which could run code and is never opened. Save it as CSV.")
    names = _data_files([info.filename for info in archive.infolist() if not info.is_dir()], place, log)
    size = sum(archive.getinfo(name).file_size for name in names)
    limits.check(place, size, limits.UNPACKED_BYTES, "bytes of tables when unpacked", "Save them as Parquet.")
    for name in names:
        try:
            content = archive.read(name)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, OSError) as error:
            raise InputError(f"{place}/{name}: cannot be unpacked ({error}). Copy or unzip it again.") from None
        yield _source(f"{place}/{name}", content, log)


def _source(name: str, content: bytes, log: Log) -> Source:
    log.inputs.append(InputFile(Path(name).name, hashlib.sha256(content).hexdigest(), len(content), log.file))
    return Source(name, gunzip(io.BytesIO(content), name) if content.startswith(b"\x1f\x8b") else content)


def _parquet_input(path: Path, source: str) -> InputFile:
    if (size := path.stat().st_size) <= _HASHED_WHOLE:
        return InputFile(path.name, sha256(path), size, source)
    with path.open("rb") as file:  # the footer describes every column, and the rest may be image bytes
        file.seek(-(1 << 20), io.SEEK_END)
        return InputFile(f"{path.name} (hash of its last MiB)", hashlib.sha256(file.read()).hexdigest(), size, source)


def sources(given: str, log: Log) -> Iterator[Source]:
    for path in _paths(given, log):
        try:
            if path.exists() and not path.is_file():
                raise InputError(
                    f"{path}: is a pipe or a device, which cannot be hashed and read again. Save it first."
                )
            with path.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            raise unreadable(path, error) from None
        if magic == PARQUET:
            log.inputs.append(_parquet_input(path, log.file))
            yield Source(str(path), path)
            continue
        if magic == b"PK\x03\x04":
            with checked_zip(path, str(path)) as archive:
                if "xl/workbook.xml" not in archive.namelist():
                    yield from _members(archive, str(path), log)
                    continue
        yield _source(str(path), read_bytes(path), log)
