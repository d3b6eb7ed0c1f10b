"""Find the files that a path stands for: one file, a folder of shards, a glob, or a pattern with placeholders."""

import glob
import re
from pathlib import Path, PurePosixPath

from tastebook.core.errors import InputError, count
from tastebook.study.table import LOADERS_PAGE, Log

_DATA_FILE = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|pq|xlsx)(\.gz)?$", re.IGNORECASE)
_PAMELA_FILE = re.compile(r"pamela_(train|(val|test)_(un)?seen)\.json$")
_PLACEHOLDER = r"\{\w+\}"
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
Fields = dict[str, str]
"""The values of a path's placeholders."""


def is_pattern(path: Path) -> bool:
    return bool(re.search(rf"[*?\[]|{_PLACEHOLDER}", str(path))) and not path.exists()


def root(path: Path) -> Path:
    """The innermost folder on a path that exists. It is literal, even where its name has brackets or braces."""
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def data_files(names: list[str], place: str, log: Log) -> list[str]:
    """Choose among the relative names in a folder or a zip."""
    visible = [name for name in names if not any(part.startswith((".", "_", "~$")) for part in name.split("/"))]
    if pamela := [name for name in visible if _PAMELA_FILE.match(PurePosixPath(name).name)]:
        return sorted(pamela)
    data = [name for name in visible if _DATA_FILE.search(name)]
    if parquet := [name for name in data if re.match(r"data/[^/]+\.parquet$", name)]:
        data = parquet  # a Hugging Face repository, whose JSON files describe the data
    if not data:
        raise InputError(
            f"{place}: holds no CSV, TSV, JSON, Parquet or .xlsx file. Point at the data itself, "
            f"or give a `loader`. {LOADERS_PAGE}"
        )
    if others := [name for name in visible if name not in data]:
        log.add("note", "files_skipped", f"{log.file}: {count(len(others), 'file')} that are not tables were not read.")
    return sorted(data)


def _fields(pieces: list[str], name: str, anything: str) -> Fields | None:
    """`pieces` are literal text and wildcards by turns, and `anything` is what a placeholder matches."""
    expression = ""
    for i, piece in enumerate(pieces):
        if i % 2 == 0 or piece in _WILDCARDS:
            expression += _WILDCARDS[piece] if i % 2 else re.escape(piece)
        else:
            expression += f"(?P=_{piece[1:-1]})" if piece in pieces[1:i:2] else f"(?P<_{piece[1:-1]}>{anything})"
    found = re.fullmatch(expression, name)
    return {key[1:]: value for key, value in found.groupdict().items()} if found else None


def _matches(pattern: str, folder: Path) -> list[tuple[Path, Fields]]:
    pieces = re.split(rf"({_PLACEHOLDER}|\*\*/|[*?])", pattern)
    if named := bool(re.search(_PLACEHOLDER, pattern)):
        literal = (glob.escape(piece) if i % 2 == 0 else piece for i, piece in enumerate(pieces))
        pattern = re.sub(rf"(\*?{_PLACEHOLDER}\*?)+", "*", "".join(literal))
    found = []
    for path in map(Path, sorted(glob.glob(pattern, root_dir=folder, recursive=True))):  # noqa: PTH207
        longest, shortest = (_fields(pieces, path.as_posix(), one) if named else {} for one in ("[^/]+", "[^/]+?"))
        if longest != shortest:
            raise InputError(
                f"{folder / path}: fits its pattern both as {longest} and as {shortest}. Put more of the name "
                "between the placeholders."
            )
        if longest is not None and (folder / path).is_file():
            found.append((folder / path, longest))
    return found


def paths(given: str, log: Log) -> list[tuple[Path, Fields]]:
    path = Path(given)
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        return [(path / name, {}) for name in data_files(names, given, log)]
    if not is_pattern(path):
        return [(path, {})]
    if not (found := _matches(path.relative_to(root(path)).as_posix(), root(path))):
        raise InputError(f"{given}: no file matches. Check the pattern.")
    return found
