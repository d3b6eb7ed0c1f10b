"""Go from a path to the files that it stands for, their bytes, and their text.

`paths` expands a folder or a pattern such as `runs/{model}/*.csv`. `sources` opens one file,
unpacks a zip or a gzip, and records each input's hash. `decode` turns bytes into text.
"""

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
    """Return the error for a file that cannot be opened, with a similar name if there is one."""
    if not isinstance(error, FileNotFoundError):
        return InputError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        )
    remedy = "Check the path."
    if path.parent.is_dir():
        suggestion = suggest(path.name, [entry.name for entry in path.parent.iterdir()])
        if suggestion.startswith("Did"):
            remedy = suggestion
    return InputError(f"{path}: no such file. {remedy}")


def read_bytes(path: Path) -> bytes:
    try:
        limits.check(
            str(path), path.stat().st_size, limits.UNPACKED_BYTES, "bytes", "Save it as Parquet."
        )
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def check_unpacked(stream: io.BufferedIOBase | IO[bytes], name: str) -> None:
    """Count bytes and rows before any are kept, so that a small file cannot fill the memory."""
    size = 0
    rows = 0
    while True:
        block = stream.read(1 << 24)
        if not block:
            return
        size += len(block)
        rows += max(block.count(b"\n"), block.count(b"\r"))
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
# The files of the PAMELA benchmark. Where they are present, no other file is read.
_PAMELA_FILE = re.compile(r"pamela_(train|(val|test)_(un)?seen)\.json$")
_PLACEHOLDER = r"\{\w+\}"
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
Fields = dict[str, str]
"""The values of a path's placeholders."""


def is_pattern(path: Path) -> bool:
    """Say whether a path has wildcards or placeholders, and is no file's actual name."""
    return bool(re.search(rf"[*?\[]|{_PLACEHOLDER}", str(path))) and not path.exists()


def root(path: Path) -> Path:
    """Return the innermost folder of a path that exists. Its name is never read as a pattern."""
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "_", "~$")) for part in name.split("/"))


def data_files(names: list[str], place: str, log: Log) -> list[str]:
    """Return those of the relative names in a folder or a zip that hold the data, sorted."""
    visible = [name for name in names if not _is_hidden(name)]
    pamela = [name for name in visible if _PAMELA_FILE.match(PurePosixPath(name).name)]
    if pamela:
        return sorted(pamela)
    data = [name for name in visible if _DATA_FILE.search(name)]
    parquet = [name for name in data if re.match(r"data/[^/]+\.parquet$", name)]
    if parquet:
        data = parquet  # a Hugging Face repository, whose JSON files describe the data
    if not data:
        raise InputError(
            f"{place}: holds no CSV, TSV, JSON, Parquet or .xlsx file. Point at the data itself, "
            f"or give a `loader`. {LOADERS_PAGE}"
        )
    others = [name for name in visible if name not in data]
    if others:
        message = (
            f"In {log.file}, only tables were read, which leaves out "
            f"{pluralise(len(others), 'file')}."
        )
        log.add("note", "files_skipped", message)
    return sorted(data)


def _fields(pieces: list[str], name: str, *, greedy: bool) -> Fields | None:
    """Return the placeholders' values in a file's name, or None if it does not fit the pattern.

    `pieces` has the pattern's literal text at even positions, and a wildcard or a placeholder at
    each odd one, as in ["runs/", "{model}", ".csv"].
    """
    anything = "[^/]+" if greedy else "[^/]+?"
    expression = ""
    seen = set()
    for i, piece in enumerate(pieces):
        group = "_" + piece.strip("{}")  # a group's name cannot start with a digit
        if i % 2 == 0:
            expression += re.escape(piece)
        elif piece in _WILDCARDS:
            expression += _WILDCARDS[piece]
        elif group in seen:
            expression += f"(?P={group})"  # a repeated placeholder has one value
        else:
            expression += f"(?P<{group}>{anything})"
            seen.add(group)
    match = re.fullmatch(expression, name)
    if match is None:
        return None
    return {group.removeprefix("_"): value for group, value in match.groupdict().items()}


def _glob(pattern: str, folder: Path) -> list[Path]:
    """Return the relative paths that fit a pattern. Unlike Path.glob, this skips hidden files."""
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return [Path(name) for name in sorted(names)]


def _matches(pattern: str, folder: Path) -> list[tuple[Path, Fields]]:
    """Return the files below a folder that fit a pattern, with their placeholders' values."""
    if not re.search(_PLACEHOLDER, pattern):
        return [(folder / path, {}) for path in _glob(pattern, folder) if (folder / path).is_file()]

    pieces = re.split(rf"({_PLACEHOLDER}|\*\*/|[*?])", pattern)
    escaped = [glob.escape(piece) if i % 2 == 0 else piece for i, piece in enumerate(pieces)]
    with_stars = re.sub(rf"(\*?{_PLACEHOLDER}\*?)+", "*", "".join(escaped))
    matches = []
    for path in _glob(with_stars, folder):
        # {model}_{run} could cut a_b_c in two ways. Then the two readings differ.
        longest = _fields(pieces, path.as_posix(), greedy=True)
        shortest = _fields(pieces, path.as_posix(), greedy=False)
        if longest != shortest:
            raise InputError(
                f"{folder / path}: fits its pattern both as {longest} and as {shortest}. Put more "
                "of the name between the placeholders."
            )
        if longest is not None and (folder / path).is_file():
            matches.append((folder / path, longest))
    return matches


def paths(location: str, log: Log) -> list[tuple[Path, Fields]]:
    """Return the files that a path, a folder or a pattern stands for, with their placeholders."""
    path = Path(location)
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        return [(path / name, {}) for name in data_files(names, location, log)]
    if not is_pattern(path):
        return [(path, {})]
    folder = root(path)
    matches = _matches(path.relative_to(folder).as_posix(), folder)
    if not matches:
        raise InputError(f"{location}: no file matches. Check the pattern.")
    return matches


_HASHED_WHOLE = 1 << 30
# The bytes that files of these formats begin with.
ZIP = b"PK\x03\x04"
GZIP = b"\x1f\x8b"
PARQUET = b"PAR1"


class Source(NamedTuple):
    """One unpacked file. Parquet on disk stays a path, so that only some columns need be read."""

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
    """Yield the tables in a zip. None is extracted, so their names are never used as paths."""
    if any(name.endswith("data.pkl") for name in archive.namelist()):
        raise InputError(
            f"{place}: is a PyTorch pickle, which could run code. If you trust it, "
            f"give a `loader`. {LOADERS_PAGE}"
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
    """Record a file as an input of the study, and return it without any gzip packing."""
    digest = hashlib.sha256(content).hexdigest()
    log.inputs.append(InputFile(Path(name).name, digest, len(content), log.file))
    if content.startswith(GZIP):
        content = gunzip(content, name)
    return Source(name, content)


def _parquet_input(path: Path, source: str) -> InputFile:
    """Return the record of a Parquet file as an input. Of a huge one, only the end is hashed."""
    size = path.stat().st_size
    if size <= _HASHED_WHOLE:
        return InputFile(path.name, sha256(path), size, source)
    # The footer describes every column, and the rest may be image bytes.
    with path.open("rb") as file:
        file.seek(-(1 << 20), io.SEEK_END)
        digest = hashlib.sha256(file.read()).hexdigest()
    return InputFile(f"{path.name} (hash of its last MiB)", digest, size, source)


def sources(path: Path, log: Log) -> Iterator[Source]:
    """Yield a file's content, or that of each table in it if it is a zip."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(
                f"{path}: is a pipe or a device, which cannot be hashed and read again. "
                "Save it first."
            )
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from None
    if magic == PARQUET:
        log.inputs.append(_parquet_input(path, log.file))
        yield Source(str(path), path)
        return
    if magic == ZIP:
        with checked_zip(path, str(path)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                yield from _members(archive, str(path), log)
                return
    yield _source(str(path), read_bytes(path), log)
