"""Hash and write files, and find the package's own files and versions."""

import hashlib
import os
import platform
import re
import secrets
from importlib.metadata import version
from pathlib import Path

from tastebook.core.errors import InputError


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)  # noqa: PTH105
    finally:
        partial.unlink(missing_ok=True)


def write_new(files: dict[Path, bytes]) -> None:
    """Write files, unless any of them is already there with other content."""
    for path, content in files.items():
        if blocked := [parent for parent in path.parents if parent.is_file()]:
            raise InputError(f"{blocked[0]}: is a file. Choose a folder.")
        if path.is_symlink() or (
            path.exists() and not (path.is_file() and path.read_bytes() == content)
        ):
            raise InputError(
                f"{path}: already exists, and is not overwritten. Move it away, or choose another place."
            )
    for path, content in files.items():
        write_whole(path, content)


def slug(*names: object) -> str:
    """Join names into a file name. One that had to be changed gains a hash, so that different names stay apart."""
    parts = []
    for name in map(str, names):
        plain = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40]
        parts.append(
            name
            if plain == name
            else f"{plain.strip('_')}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        )
    return "-".join(parts)


def template_folder() -> Path:
    """The folder with the notebooks, the prose and the study files: inside the wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "_template" if (package / "_template").is_dir() else package.parents[1]


_PACKAGES = "tastebook numpy pandas scipy numba statsmodels pyarrow matplotlib seaborn papermill jupyter-book"


def versions() -> dict[str, str]:
    return {
        "python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES.split()},
    }
