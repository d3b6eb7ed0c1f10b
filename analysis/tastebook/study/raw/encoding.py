"""From a path to bytes, and from bytes to text."""

import gzip
import io
import re
import zlib
from pathlib import Path
from typing import IO

import charset_normalizer

from tastebook.core.errors import InputError, suggest
from tastebook.study import limits

# Left to choose among all encodings, the library misreads most short Windows-1252 files.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
_MOST_MESS = 1.0  # tables of IDs and numbers look messier than prose, and the default refuses sound ones
# Windows-1252 decodes nearly any bytes, but Western text holds no UTF-8 sequence and no long run of accents.
_NOT_WESTERN = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x80-\xff]{4}")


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
    try:
        if declared:
            return content.decode(declared).lstrip("\ufeff"), declared
    except (LookupError, UnicodeError) as error:
        raise InputError(f'{name}: cannot be read as "{declared}" ({error}). Correct its "encoding".') from None
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    found = min(matches, key=lambda match: match.encoding != "utf_8", default=None)  # `best` garbles a UTF-8 "€5"
    if found is None or (found.encoding == "cp1252" and _NOT_WESTERN.search(content)):
        raise InputError(
            f"{name}: this is binary, cut short, or text in an unknown or mixed encoding. "
            "Give its `encoding` if it is text, and a `loader` if it is not."
        )
    return str(found), found.encoding
