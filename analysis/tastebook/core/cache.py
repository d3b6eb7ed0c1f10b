"""Store results on disk, under a digest of everything that they depend on.

A change to the data, the settings or the code gives a new key, so no entry is ever out of date.
The cache only saves time: an entry that is damaged or cannot be read is computed again.
"""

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
_PRESENTING_PACKAGES = ("cli", "render", "report", "chapters")
_CHECKSUM_LENGTH = 64
_DISK_BLOCK = 4096


def _feed(hasher: "hashlib._Hash", value: object) -> None:
    """Add a value's content to a hash. Types and lengths go in too, to keep values apart."""
    if isinstance(value, np.ndarray):
        hasher.update(f"{value.dtype}{value.shape}".encode())
        hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    elif isinstance(value, pd.Index | pd.DataFrame):
        _feed(hasher, list(value.columns) if isinstance(value, pd.DataFrame) else None)
        _feed(hasher, pd.util.hash_pandas_object(value).to_numpy())
    elif dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        _feed(hasher, {field.name: getattr(value, field.name) for field in fields})
    elif isinstance(value, dict):
        _feed(hasher, list(value.items()))
    elif isinstance(value, list | tuple):
        hasher.update(f"[{len(value)}".encode())
        for element in value:
            _feed(hasher, element)
    elif isinstance(value, bytes):
        hasher.update(hashlib.sha256(value).digest())
    else:
        hasher.update(f"{value!r};".encode())


def digest(*values: object) -> str:
    """Hash arrays, frames, dataclasses and containers by their content.

    Digests are stored in output folders, so the digest of a value must never change.
    """
    hasher = hashlib.sha256()
    _feed(hasher, values)
    return hasher.hexdigest()


@cache
def code_digest(*, presenting: bool = False) -> str:
    """Hash the code that computes results, and the versions of its libraries.

    With `presenting`, also hash the code that draws and writes them.
    """
    package = Path(__file__).parents[1]
    sources = []
    for path in sorted(package.rglob("*.py")):
        subpackage = path.relative_to(package).parts[0]
        if presenting or subpackage not in _PRESENTING_PACKAGES:
            sources.append(path.read_bytes())
    versions = [version(name) for name in _NUMERIC_PACKAGES]
    return digest(sources, versions)


class Cache:
    """A folder with a file for each key. `others` are further caches, which are only read.

    A file begins with a checksum of its key and content. One that fails the check is a miss. With
    no folder of its own, a cache reads the others and stores nothing.
    """

    def __init__(self, folder: Path | None, others: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._folders_to_read = [folder, *others] if folder else list(others)
        self._opened = time.time() - 1  # a file system's clock can be coarse

    def get(self, key: str) -> bytes | None:
        """Return what is stored under a key, or None."""
        for folder in self._folders_to_read:
            try:
                stored = (folder / key).read_bytes()
            except OSError:
                continue
            checksum = stored[:_CHECKSUM_LENGTH]
            content = stored[_CHECKSUM_LENGTH:]
            if checksum == digest(key, content).encode():
                with contextlib.suppress(OSError):
                    os.utime(folder / key)  # so that `trim` sees that it was used
                return content
        return None

    def put(self, key: str, content: bytes) -> None:
        if self.folder is None:
            return
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            write_whole(self.folder / key, digest(key, content).encode() + content)

    def kept(self, key: str, make: Callable[[], bytes]) -> bytes:
        """Return what is stored under a key, after making and storing it if it is missing."""
        content = self.get(key)
        if content is None:
            content = make()
            self.put(key, content)
        return content

    def trim(self) -> None:
        """Delete the least recently used entries, until about `MOST_BYTES` are left.

        Entries that this run used stay, and so do files that are not entries.
        """
        if self.folder is None:
            return
        with contextlib.suppress(OSError):
            entries = {
                path: path.stat()
                for path in self.folder.iterdir()
                if re.fullmatch("[0-9a-f]{64}", path.name)
            }
            newest_first = sorted(entries, key=lambda path: -entries[path].st_mtime_ns)
            total_bytes = 0
            for path in newest_first:
                if total_bytes > MOST_BYTES and entries[path].st_mtime < self._opened:
                    path.unlink()
                total_bytes += max(entries[path].st_size, _DISK_BLOCK)
