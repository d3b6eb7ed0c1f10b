"""Keep the folder that Jupyter Book renders from one build to the next.

Sphinx remembers each page that it has parsed, and parses a page again only if its file is newer.
So a page that has not changed must keep its file, with its time.
"""

import filecmp
import shutil
from collections.abc import Collection
from pathlib import Path

from tastebook.core.cache import code_digest, digest
from tastebook.core.files import versions

_SPHINX_FOLDER = "_build"
_STAMP_FILE = "stamp"


def update(site: Path, source: Path, always_parsed: Collection[str]) -> None:
    """Make `site` match `source`: copy or delete files, but leave identical ones untouched.

    The files in `always_parsed` are replaced even so.
    """
    _clear_if_outdated(site, source)
    wanted = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    present = {path.relative_to(site) for path in site.rglob("*") if path.is_file()}
    for name in present - wanted:
        if name.parts[0] != _SPHINX_FOLDER:
            (site / name).unlink()

    for name in wanted:
        is_same = name in present and filecmp.cmp(source / name, site / name, shallow=False)
        if not is_same or name.as_posix() in always_parsed:
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, site / name)


def _clear_if_outdated(site: Path, source: Path) -> None:
    """Empty the folder if what Sphinx remembers could differ from what it would find afresh."""
    settings = [(source / name).read_bytes() for name in ("_config.yml", "_toc.yml")]
    # With the path in the stamp, Sphinx never unpickles a folder that was copied from elsewhere.
    stamp = digest(code_digest(presenting=True), versions(), settings, str(site))
    stamp_file = site / _SPHINX_FOLDER / _STAMP_FILE
    if stamp_file.is_file() and stamp_file.read_bytes() == stamp.encode():
        return
    shutil.rmtree(site, ignore_errors=True)
    stamp_file.parent.mkdir(parents=True)
    stamp_file.write_bytes(stamp.encode())
