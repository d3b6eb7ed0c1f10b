"""Hash and write files, and find the package's own files and versions."""

import hashlib
import os
import platform
import re
import secrets
from importlib.metadata import version
from pathlib import Path

from tastebook.core.errors import InputError

_REPORTED_PACKAGES = (
    "tastebook",
    "numpy",
    "pandas",
    "scipy",
    "numba",
    "statsmodels",
    "pyarrow",
    "matplotlib",
    "seaborn",
    "papermill",
    "jupyter-book",
)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically: whoever reads it sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)  # noqa: PTH105
    finally:
        partial.unlink(missing_ok=True)


def _would_overwrite(path: Path, content: bytes) -> bool:
    """Say whether something other than a plain file with this very content is at the path."""
    if path.is_symlink():
        return True
    if not path.exists():
        return False
    return not path.is_file() or path.read_bytes() != content


def write_new(files: dict[Path, bytes]) -> None:
    """Write files, unless any of them is already there with other content. Then write none."""
    for path, content in files.items():
        for parent in path.parents:
            if parent.is_file():
                raise InputError(f"{parent}: is a file. Choose a folder.")
        if _would_overwrite(path, content):
            raise InputError(
                f"{path}: already exists, and is not overwritten. "
                "Move it away, or choose another place."
            )
    for path, content in files.items():
        write_whole(path, content)


def slug(*names: object) -> str:
    """Join names into a safe file name.

    A name that had to be changed gains a hash, so that "A/B" and "A B" get different files.
    """
    parts = []
    for name in map(str, names):
        safe = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40]
        if safe != name:
            short_hash = hashlib.sha256(name.encode()).hexdigest()[:6]
            safe = f"{safe.strip('_')}_{short_hash}"
        parts.append(safe)
    return "-".join(parts)


def template_folder() -> Path:
    """Return the folder with the notebooks, the prose and the example study files.

    An installed wheel has them inside the package, and a checkout has them at its root.
    """
    package = Path(__file__).parents[1]
    in_wheel = package / "_template"
    return in_wheel if in_wheel.is_dir() else package.parents[1]


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that a report depends on."""
    packages = {name: version(name) for name in _REPORTED_PACKAGES}
    return {"python": platform.python_version(), **packages}
