"""Results stored under a digest of everything that they depend on."""

import contextlib
import dataclasses
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.files import write_whole

MOST_BYTES = 256 << 20
_NUMERIC_PACKAGES = ("numba", "numpy", "pandas", "scipy", "statsmodels")


def _feed(into: "hashlib._Hash", value: object) -> None:
    if isinstance(value, np.ndarray):
        into.update(f"{value.dtype}{value.shape}".encode())
        into.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    elif isinstance(value, pd.Index | pd.DataFrame):
        _feed(into, list(value.columns) if isinstance(value, pd.DataFrame) else None)
        _feed(into, pd.util.hash_pandas_object(value).to_numpy())
    elif dataclasses.is_dataclass(value):
        _feed(into, {field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    elif isinstance(value, dict | list | tuple):
        into.update(f"[{len(value)}".encode())
        for inner in value.items() if isinstance(value, dict) else value:
            _feed(into, inner)
    elif isinstance(value, bytes):
        into.update(hashlib.sha256(value).digest())
    else:
        into.update(f"{value!r};".encode())


def digest(*values: object) -> str:
    """Hash arrays, frames, dataclasses and containers by their content."""
    into = hashlib.sha256()
    _feed(into, values)
    return into.hexdigest()


def _presents(path: Path) -> bool:
    return path.parts[0] in ("cli", "render", "report", "chapters")


@cache
def code_digest(*, presenting: bool = False) -> str:
    """Hash the code that computes, and its libraries' versions. With `presenting`, also what draws and writes."""
    package = Path(__file__).parents[1]
    sources = [
        path
        for path in sorted(package.rglob("*.py"))
        if presenting or not _presents(path.relative_to(package))
    ]
    return digest(
        [path.read_bytes() for path in sources], [version(name) for name in _NUMERIC_PACKAGES]
    )


class Cache:
    """An entry begins with a checksum of its key and content. One that fails it is a miss.

    `others` are the caches of other output folders, which are only read.
    """

    def __init__(self, folder: Path, others: Iterable[Path] = ()) -> None:
        self.folder, self._others, self._opened = folder, list(others), time.time() - 1

    def get(self, key: str) -> bytes | None:
        for folder in (self.folder, *self._others):
            with contextlib.suppress(OSError):
                stored = (folder / key).read_bytes()
                if stored[:64] == digest(key, stored[64:]).encode():
                    with contextlib.suppress(OSError):
                        os.utime(folder / key)
                    return stored[64:]
        return None

    def put(self, key: str, content: bytes) -> None:
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            write_whole(self.folder / key, digest(key, content).encode() + content)

    def kept(self, key: str, make: Callable[[], bytes]) -> bytes:
        if (content := self.get(key)) is None:
            self.put(key, content := make())
        return content

    def trim(self) -> None:
        """Delete the entries that were used longest ago, beyond a size. This run's stay, and so do other files."""
        with contextlib.suppress(OSError):
            entries = {
                path: path.stat()
                for path in self.folder.iterdir()
                if re.fullmatch("[0-9a-f]{64}", path.name)
            }
            total = 0
            for path in sorted(entries, key=lambda path: -entries[path].st_mtime_ns):
                if total > MOST_BYTES and entries[path].st_mtime < self._opened:
                    path.unlink()
                total += max(entries[path].st_size, 4096)
