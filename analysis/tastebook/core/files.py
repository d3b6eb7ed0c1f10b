"""Hash files, write them whole or not at all, and make names that are safe in a path."""

import hashlib
import os
import re
import secrets
from pathlib import Path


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


def slug(*names: object) -> str:
    """Join names into a file name. One that had to be changed gains a hash, so that different names stay apart."""
    parts = []
    for name in map(str, names):
        plain = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40]
        parts.append(name if plain == name else f"{plain.strip('_')}_{hashlib.sha256(name.encode()).hexdigest()[:6]}")
    return "-".join(parts)


def template_folder() -> Path:
    """The folder with the notebooks, the prose and the study files: inside the wheel, or else the checkout."""
    package = Path(__file__).parents[1]
    return package / "_template" if (package / "_template").is_dir() else package.parents[1]
