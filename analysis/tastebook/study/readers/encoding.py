"""From a path to bytes, and from bytes to text."""

import codecs
import gzip
import zlib
from pathlib import Path
from typing import IO

from tastebook.core.errors import InputError, suggest
from tastebook.study import limits

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONTROLS = frozenset(map(chr, range(32))) - set("\t\n\r\x0c\x1a\x1b")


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


def gunzip(stream: IO[bytes], name: str) -> bytes:
    """Unpack twice, first only to count, so that a small file cannot fill the memory."""
    try:
        with gzip.GzipFile(fileobj=stream) as unpacked:
            size = 0
            while block := unpacked.read(1 << 24):
                size += len(block)
                limits.check(name, size, limits.UNPACKED_BYTES, "bytes when unpacked", "Save it as Parquet.")
            unpacked.seek(0)
            return unpacked.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip file is cut short or damaged ({error}). Copy it again.") from None


def _encodings(content: bytes) -> list[str]:
    for bom, encoding in _BOMS:
        if content.startswith(bom):
            return [encoding]
    head = content[:400]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[offset::2].count(0) > len(head) / 4 and not head[1 - offset :: 2].count(0):
            return [encoding]
    return ["utf-8", "cp1252"]


def decode(content: bytes, name: str, declared: str | None = None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    for encoding in [declared] if declared else _encodings(content):
        try:
            text = content.decode(encoding)
        except LookupError:
            raise InputError(f'{name}: "{encoding}" is not a text encoding. Try "utf-8" or "cp1252".') from None
        except UnicodeError:
            continue
        if "\0" not in text and _CONTROLS.isdisjoint(text[:4000]):
            return text.lstrip("\ufeff").rstrip("\x1a"), encoding
    raise InputError(
        f"{name}: this is binary, cut short, or text in an unknown encoding. "
        'Save it as UTF-8 CSV, Parquet, JSON or .xlsx, or give its "encoding" in the study file.'
    )
