"""Results stored under a digest of everything that they depend on."""

import contextlib
import dataclasses
import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.files import write_whole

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
    return path.parts[0] in ("cli", "render", "report") or path.stem in ("plots", "sentences", "paper")


@cache
def code_digest(*, presenting: bool = False) -> str:
    """Hash the code that computes, and its libraries' versions. With `presenting`, also what draws and writes."""
    package = Path(__file__).parents[1]
    sources = [path for path in sorted(package.rglob("*.py")) if presenting or not _presents(path.relative_to(package))]
    return digest([path.read_bytes() for path in sources], [version(name) for name in _NUMERIC_PACKAGES])


class Cache:
    """An entry begins with a checksum of its key and content. One that fails it is a miss."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> bytes | None:
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        return stored[64:] if stored[:64] == digest(key, stored[64:]).encode() else None

    def put(self, key: str, content: bytes) -> None:
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            write_whole(self.folder / key, digest(key, content).encode() + content)
