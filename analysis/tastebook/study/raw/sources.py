"""A file's content, or that of each table in a zip, with its hash."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tastebook.core.errors import InputError
from tastebook.core.files import sha256
from tastebook.core.study import InputFile
from tastebook.study import limits
from tastebook.study.raw.encoding import check_unpacked, gunzip, read_bytes, unreadable
from tastebook.study.raw.paths import data_files
from tastebook.study.table import LOADERS_PAGE, Log

_HASHED_WHOLE = 1 << 30
PARQUET = b"PAR1"


class Source(NamedTuple):
    """`content` is a path for a Parquet file on disk, whose columns can be read without the rest."""

    name: str
    content: bytes | Path


def checked_zip(file: Path | io.BytesIO, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{name}: the zip or .xlsx file is cut short or damaged. Copy or save it again.") from None


def _members(archive: zipfile.ZipFile, place: str, log: Log) -> Iterator[Source]:
    """Members are read in memory and never extracted, so their names are never paths."""
    if any(name.endswith("data.pkl") for name in archive.namelist()):
        raise InputError(
            f"{place}: is a PyTorch pickle, which could run code. If you trust it, give a `loader`. {LOADERS_PAGE}"
        )
    names = data_files([info.filename for info in archive.infolist() if not info.is_dir()], place, log)
    size = sum(archive.getinfo(name).file_size for name in names)
    limits.check(place, size, limits.UNPACKED_BYTES, "bytes of tables when unpacked", "Save them as Parquet.")
    for name in names:
        try:
            with archive.open(name) as member:
                check_unpacked(member, f"{place}/{name}")
            content = archive.read(name)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, OSError) as error:
            raise InputError(f"{place}/{name}: cannot be unpacked ({error}). Copy or unzip it again.") from None
        yield _source(f"{place}/{name}", content, log)


def _source(name: str, content: bytes, log: Log) -> Source:
    log.inputs.append(InputFile(Path(name).name, hashlib.sha256(content).hexdigest(), len(content), log.file))
    return Source(name, gunzip(content, name) if content.startswith(b"\x1f\x8b") else content)


def _parquet_input(path: Path, source: str) -> InputFile:
    if (size := path.stat().st_size) <= _HASHED_WHOLE:
        return InputFile(path.name, sha256(path), size, source)
    with path.open("rb") as file:  # the footer describes every column, and the rest may be image bytes
        file.seek(-(1 << 20), io.SEEK_END)
        return InputFile(f"{path.name} (hash of its last MiB)", hashlib.sha256(file.read()).hexdigest(), size, source)


def sources(path: Path, log: Log) -> Iterator[Source]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a pipe or a device, which cannot be hashed and read again. Save it first.")
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from None
    if magic == PARQUET:
        log.inputs.append(_parquet_input(path, log.file))
        yield Source(str(path), path)
        return
    if magic == b"PK\x03\x04":
        with checked_zip(path, str(path)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                yield from _members(archive, str(path), log)
                return
    yield _source(str(path), read_bytes(path), log)
