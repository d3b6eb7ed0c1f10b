"""From a path to the files that it stands for, their bytes, and their text."""

import glob
import gzip
import hashlib
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import chardet

from tastebook.core.errors import InputError, pluralise, suggest
from tastebook.core.files import sha256
from tastebook.core.study import InputFile
from tastebook.io import limits
from tastebook.io.table import LOADERS_PAGE, Log

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Left to choose among all encodings, a detector misreads most short Windows-1252 files.
_ENCODINGS = (*_UNICODE, "cp1252")


def unreadable(path: Path, error: OSError) -> InputError:
    if not isinstance(error, FileNotFoundError):
        return InputError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        )
    hint = (
        suggest(path.name, [entry.name for entry in path.parent.iterdir()])
        if path.parent.is_dir()
        else ""
    )
    return InputError(
        f"{path}: no such file. {hint if hint.startswith('Did') else 'Check the path.'}"
    )


def read_bytes(path: Path) -> bytes:
    try:
        limits.check(
            str(path), path.stat().st_size, limits.UNPACKED_BYTES, "bytes", "Save it as Parquet."
        )
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def check_unpacked(stream: io.BufferedIOBase | IO[bytes], name: str) -> None:
    """Count before anything is kept, so that a small file cannot fill the memory."""
    size = rows = 0
    while block := stream.read(1 << 24):
        size, rows = size + len(block), rows + max(block.count(b"\n"), block.count(b"\r"))
        limits.check(
            name, size, limits.UNPACKED_BYTES, "bytes when unpacked", "Save it as Parquet."
        )
        limits.check(name, rows, limits.ROWS, "rows", "Evaluate it in parts.")


def gunzip(content: bytes, name: str) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
            check_unpacked(unpacked, name)
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{name}: the gzip file is cut short or damaged ({error}). Copy it again."
        ) from None


def decode(content: bytes, name: str, declared: str | None = None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    encoding = declared
    if not encoding:
        # By default chardet reads only the start, and the first accent may come after that.
        guess = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=sys.maxsize)
        encoding = guess["encoding"]
    if encoding is None:
        raise InputError(
            f"{name}: is binary, not text. Save it as CSV, or give a `loader`. {LOADERS_PAGE}"
        )
    try:
        return content.decode(encoding).lstrip("\ufeff"), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f'{name}: cannot be read as "{encoding}" ({error}). Is it cut short, or in another '
            "encoding? Save it as UTF-8, or give the right `encoding`."
        ) from None


def is_unicode(encoding: str) -> bool:
    """Return whether an encoding that `decode` detected is certain. Almost any bytes are cp1252."""
    return encoding.lower() in _UNICODE


_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|pq|xlsx)(\.gz)?$", re.IGNORECASE)
_PAMELA_FILE = re.compile(r"pamela_(train|(val|test)_(un)?seen)\.json$")
_PLACEHOLDER = r"\{\w+\}"
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
Fields = dict[str, str]
"""The values of a path's placeholders."""


def is_pattern(path: Path) -> bool:
    return bool(re.search(rf"[*?\[]|{_PLACEHOLDER}", str(path))) and not path.exists()


def root(path: Path) -> Path:
    """The innermost folder on a path that exists. It is literal, even where its name has brackets or braces."""
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def data_files(names: list[str], place: str, log: Log) -> list[str]:
    """Choose among the relative names in a folder or a zip."""
    visible = [
        name
        for name in names
        if not any(part.startswith((".", "_", "~$")) for part in name.split("/"))
    ]
    if pamela := [name for name in visible if _PAMELA_FILE.match(PurePosixPath(name).name)]:
        return sorted(pamela)
    data = [name for name in visible if _DATA_FILE.search(name)]
    if parquet := [name for name in data if re.match(r"data/[^/]+\.parquet$", name)]:
        data = parquet  # a Hugging Face repository, whose JSON files describe the data
    if not data:
        raise InputError(
            f"{place}: holds no CSV, TSV, JSON, Parquet or .xlsx file. Point at the data itself, "
            f"or give a `loader`. {LOADERS_PAGE}"
        )
    if others := [name for name in visible if name not in data]:
        log.add(
            "note",
            "files_skipped",
            f"{log.file}: {pluralise(len(others), 'file')} that are not tables were not read.",
        )
    return sorted(data)


def _fields(pieces: list[str], name: str, anything: str) -> Fields | None:
    """`pieces` are literal text and wildcards by turns, and `anything` is what a placeholder matches."""
    expression = ""
    for i, piece in enumerate(pieces):
        if i % 2 == 0 or piece in _WILDCARDS:
            expression += _WILDCARDS[piece] if i % 2 else re.escape(piece)
        else:
            expression += (
                f"(?P=_{piece[1:-1]})"
                if piece in pieces[1:i:2]
                else f"(?P<_{piece[1:-1]}>{anything})"
            )
    found = re.fullmatch(expression, name)
    return {key[1:]: value for key, value in found.groupdict().items()} if found else None


def _matches(pattern: str, folder: Path) -> list[tuple[Path, Fields]]:
    pieces = re.split(rf"({_PLACEHOLDER}|\*\*/|[*?])", pattern)
    if named := bool(re.search(_PLACEHOLDER, pattern)):
        literal = (glob.escape(piece) if i % 2 == 0 else piece for i, piece in enumerate(pieces))
        pattern = re.sub(rf"(\*?{_PLACEHOLDER}\*?)+", "*", "".join(literal))
    found = []
    for path in map(Path, sorted(glob.glob(pattern, root_dir=folder, recursive=True))):  # noqa: PTH207
        longest, shortest = (
            _fields(pieces, path.as_posix(), one) if named else {} for one in ("[^/]+", "[^/]+?")
        )
        if longest != shortest:
            raise InputError(
                f"{folder / path}: fits its pattern both as {longest} and as {shortest}. Put more of the name "
                "between the placeholders."
            )
        if longest is not None and (folder / path).is_file():
            found.append((folder / path, longest))
    return found


def paths(given: str, log: Log) -> list[tuple[Path, Fields]]:
    path = Path(given)
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        return [(path / name, {}) for name in data_files(names, given, log)]
    if not is_pattern(path):
        return [(path, {})]
    if not (found := _matches(path.relative_to(root(path)).as_posix(), root(path))):
        raise InputError(f"{given}: no file matches. Check the pattern.")
    return found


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
        raise InputError(
            f"{name}: the zip or .xlsx file is cut short or damaged. Copy or save it again."
        ) from None


def _members(archive: zipfile.ZipFile, place: str, log: Log) -> Iterator[Source]:
    """Members are read in memory and never extracted, so their names are never paths."""
    if any(name.endswith("data.pkl") for name in archive.namelist()):
        raise InputError(
            f"{place}: is a PyTorch pickle, which could run code. If you trust it, give a `loader`. {LOADERS_PAGE}"
        )
    names = data_files(
        [info.filename for info in archive.infolist() if not info.is_dir()], place, log
    )
    size = sum(archive.getinfo(name).file_size for name in names)
    limits.check(
        place, size, limits.UNPACKED_BYTES, "bytes of tables when unpacked", "Save them as Parquet."
    )
    for name in names:
        try:
            with archive.open(name) as member:
                check_unpacked(member, f"{place}/{name}")
            content = archive.read(name)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            NotImplementedError,
            OSError,
        ) as error:
            raise InputError(
                f"{place}/{name}: cannot be unpacked ({error}). Copy or unzip it again."
            ) from None
        yield _source(f"{place}/{name}", content, log)


def _source(name: str, content: bytes, log: Log) -> Source:
    log.inputs.append(
        InputFile(Path(name).name, hashlib.sha256(content).hexdigest(), len(content), log.file)
    )
    return Source(name, gunzip(content, name) if content.startswith(b"\x1f\x8b") else content)


def _parquet_input(path: Path, source: str) -> InputFile:
    if (size := path.stat().st_size) <= _HASHED_WHOLE:
        return InputFile(path.name, sha256(path), size, source)
    with path.open(
        "rb"
    ) as file:  # the footer describes every column, and the rest may be image bytes
        file.seek(-(1 << 20), io.SEEK_END)
        return InputFile(
            f"{path.name} (hash of its last MiB)",
            hashlib.sha256(file.read()).hexdigest(),
            size,
            source,
        )


def sources(path: Path, log: Log) -> Iterator[Source]:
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
        return
    if magic == b"PK\x03\x04":
        with checked_zip(path, str(path)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                yield from _members(archive, str(path), log)
                return
    yield _source(str(path), read_bytes(path), log)
