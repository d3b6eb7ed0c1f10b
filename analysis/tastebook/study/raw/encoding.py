"""From a path to bytes, and from bytes to text."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import IO

import chardet

from tastebook.core.errors import InputError, suggest
from tastebook.study import limits
from tastebook.study.table import LOADERS_PAGE

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Left to choose among all encodings, a detector misreads most short Windows-1252 files.
_ENCODINGS = (*_UNICODE, "cp1252")


def unreadable(path: Path, error: OSError) -> InputError:
    if not isinstance(error, FileNotFoundError):
        return InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.")
    hint = suggest(path.name, [entry.name for entry in path.parent.iterdir()]) if path.parent.is_dir() else ""
    return InputError(f"{path}: no such file. {hint if hint.startswith('Did') else 'Check the path.'}")


def read_bytes(path: Path) -> bytes:
    try:
        limits.check(str(path), path.stat().st_size, limits.UNPACKED_BYTES, "bytes", "Save it as Parquet.")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def check_unpacked(stream: io.BufferedIOBase | IO[bytes], name: str) -> None:
    """Count before anything is kept, so that a small file cannot fill the memory."""
    size = rows = 0
    while block := stream.read(1 << 24):
        size, rows = size + len(block), rows + max(block.count(b"\n"), block.count(b"\r"))
        limits.check(name, size, limits.UNPACKED_BYTES, "bytes when unpacked", "Save it as Parquet.")
        limits.check(name, rows, limits.ROWS, "rows", "Evaluate it in parts.")


def gunzip(content: bytes, name: str) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
            check_unpacked(unpacked, name)
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip file is cut short or damaged ({error}). Copy it again.") from None


def decode(content: bytes, name: str, declared: str | None = None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    encoding = declared
    if not encoding:
        # By default chardet reads only the start, and the first accent may come after that.
        guess = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=sys.maxsize)
        encoding = guess["encoding"]
    if encoding is None:
        raise InputError(f"{name}: is binary, not text. Save it as CSV, or give a `loader`. {LOADERS_PAGE}")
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
