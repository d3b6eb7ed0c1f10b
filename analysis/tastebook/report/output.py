"""An output folder that changes all at once or not at all.

A command writes its files to the stage: a temporary folder inside the workspace, `.tastebook`. It
then commits them, by renaming them into place. The renames are first listed in a journal, so that
the next command can undo a commit that was interrupted.

The folder may also hold the user's own files, and these are never replaced or deleted. A manifest
lists every file that tastebook wrote, with its hash. A file is "ours" only while it has that hash.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from tastebook.core.errors import InputError
from tastebook.core.files import sha256, write_whole

WORKSPACE = ".tastebook"
FORMAT_VERSION = 1
# These two commands write files of the same names, so they cannot share a folder.
_COMMAND_OF_MANIFEST = {"manifest.json": "build", "figures.json": "figures"}


class _Rename(NamedTuple):
    source: Path
    target: Path


class Output:
    """A folder that is being written. Write into `stage`, use `scratch` freely, then `commit`."""

    def __init__(self, folder: Path, manifest: str) -> None:
        self.folder = folder
        self.workspace = folder / WORKSPACE
        self._manifest_name = manifest
        self._refuse_other_commands_folder()
        self.previous = self._read_manifest()

        self._temporary = Path(tempfile.mkdtemp(prefix="stage-", dir=self.workspace))
        self.stage = self._temporary / "new"
        self.scratch = self._temporary / "scratch"
        self.stage.mkdir()
        self.scratch.mkdir()

    def _refuse_other_commands_folder(self) -> None:
        this_command = _COMMAND_OF_MANIFEST.get(self._manifest_name)
        if this_command is None:
            return
        for manifest, command in _COMMAND_OF_MANIFEST.items():
            if command != this_command and _is_manifest(self.folder / manifest):
                raise InputError(
                    f"{self.folder}: holds what `tastebook {command}` wrote, and `{this_command}` "
                    "would write its figures and tables over those. Give it a folder of its own "
                    "with -o."
                )

    def _read_manifest(self) -> dict[str, Any]:
        """Return the manifest that is in the folder now. A new folder has one with no files."""
        path = self.folder / self._manifest_name
        if not path.exists():
            return {"files": {}}
        damaged = InputError(
            f"{path}: tastebook did not write this, or it is damaged. Choose another folder "
            "with -o."
        )
        try:
            manifest = json.loads(path.read_bytes())
            version = int(manifest["format_version"])
            files = manifest["files"]
        except (ValueError, KeyError, TypeError):
            raise damaged from None
        if not isinstance(files, dict):
            raise damaged
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: was written by a later tastebook. Upgrade, or choose another folder "
                "with -o."
            )
        return manifest

    def _is_ours(self, name: str) -> bool:
        """Say whether tastebook wrote a file, or all of a folder, and nobody has edited it."""
        path = self.folder / name
        if path.is_symlink():
            return False
        if path.is_dir():
            children = [f"{name}/{child.name}" for child in path.iterdir()]
            return bool(children) and all(map(self._is_ours, children))
        if name == self._manifest_name:
            return True
        recorded_hash = self.previous["files"].get(name)
        return recorded_hash is not None and path.is_file() and recorded_hash == sha256(path)

    @property
    def has_results(self) -> bool:
        """Whether a whole run has written here, and not only one that made some chapters."""
        return "results/metrics.csv" in self.previous["files"]

    def own_files(self) -> list[str]:
        """Return the paths of the files that the last command wrote, and that nobody has edited."""
        return [
            name for name in self.previous["files"] if _is_below(Path(name)) and self._is_ours(name)
        ]

    def require_unchanged(self, name: str) -> None:
        """Raise an error unless a file is as the last command wrote it."""
        if not self._is_ours(name):
            raise InputError(
                f"{self.folder / name}: was edited or deleted since the last build, and --only "
                "needs it. Move it away if it is there, and build without --only."
            )

    def require_free(self, name: str) -> None:
        """Raise an error if writing this file would destroy something of the user's."""
        path = self.folder / name
        if _is_taken(path) and not self._is_ours(name):
            raise InputError(
                f"{path}: tastebook did not write this, or it was edited since, so it is not "
                "overwritten. Move it away, or choose another place with -o."
            )

    def is_current(self, fingerprint: str) -> bool:
        """Say whether the folder already holds, untouched, what these inputs would make."""
        if self.previous.get("fingerprint") != fingerprint:
            return False
        return all(map(self._is_ours, self.previous["files"]))

    def commit(self, manifest: dict[str, Any]) -> None:
        """Move the staged files into the folder, and the files that they replace out of it."""
        staged = sorted(path for path in self.stage.rglob("*") if path.is_file())
        files = {path.relative_to(self.stage).as_posix(): sha256(path) for path in staged}
        record = {"format_version": FORMAT_VERSION, **manifest, "files": files}
        text = json.dumps(record, indent=1, ensure_ascii=False)
        write_whole(self.stage / self._manifest_name, f"{text}\n".encode())

        top_level = {name.split("/")[0] for name in (*files, *self.previous["files"])}
        top_level -= {"", ".", "..", WORKSPACE}  # an edited manifest must not reach outside
        # Plan every rename before making any, so that a clash stops the commit with nothing moved.
        renames: list[_Rename] = []
        for name in [*sorted(top_level), self._manifest_name]:
            renames += self._renames_for(name)

        journal = []
        for rename in renames:
            rename.target.parent.mkdir(parents=True, exist_ok=True)
            journal.append([path.relative_to(self.folder).as_posix() for path in rename])
        write_whole(self.workspace / "journal.json", json.dumps(journal).encode())
        for rename in renames:
            rename.source.rename(rename.target)
        (self.workspace / "journal.json").unlink()

    def _renames_for(self, name: str) -> Iterator[_Rename]:
        """Yield the renames that bring one file or folder up to date."""
        new = self.stage / name
        old = self.folder / name
        if not _is_taken(old) or self._is_ours(name):
            if _is_taken(old):
                yield _Rename(old, self._temporary / "old" / name)
            if new.exists():
                yield _Rename(new, old)
        elif old.is_dir() and not new.is_file():
            # The user has put something in this folder, so go through it file by file.
            children = {path.name for path in old.iterdir()}
            if new.is_dir():
                children |= {path.name for path in new.iterdir()}
            for child in sorted(children):
                yield from self._renames_for(f"{name}/{child}")
        elif new.exists() and not _have_same_content(new, old):
            self.require_free(name)


@contextmanager
def open_output(folder: Path, manifest: str, say: Callable[[str], None]) -> Iterator[Output]:
    """Lock a folder for writing, and wait for any other command that has it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Choose a folder with -o.")
    folder = folder.resolve()
    (folder / WORKSPACE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / WORKSPACE / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("Another tastebook command is writing to this folder. Waiting for it.")
        lock.acquire()
    try:
        _recover(folder)  # from an earlier command that was killed
        write_whole(folder / WORKSPACE / ".gitignore", b"*\n")
        yield Output(folder, manifest)
    finally:
        try:
            _recover(folder)
        finally:
            lock.release()


def caches_in(parent: Path) -> list[Path]:
    """Return the caches of the output folders that lie directly in a folder."""
    return sorted(parent.resolve().glob(f"*/{WORKSPACE}/cache"))


def write_files(folder: Path, files: Mapping[str, bytes | str]) -> None:
    """Write files, by name, into a folder of the stage."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def _recover(folder: Path) -> None:
    """Undo a commit that did not finish, and clear away staged work."""
    journal = folder / WORKSPACE / "journal.json"
    if journal.exists():
        for source, target in reversed(_read_journal(journal)):
            stays_inside = _is_below(source) and _is_below(target)
            was_made = (folder / target).exists() and not (folder / source).exists()
            if stays_inside and was_made:
                (folder / target).rename(folder / source)
        journal.unlink()
    for stage in (folder / WORKSPACE).glob("stage-*"):
        shutil.rmtree(stage, ignore_errors=True)


def _read_journal(journal: Path) -> list[_Rename]:
    try:
        pairs = json.loads(journal.read_bytes())
        return [_Rename(Path(source), Path(target)) for source, target in pairs]
    except (ValueError, TypeError):
        raise InputError(
            f"{journal}: is damaged, so an interrupted build cannot be undone. Any files that it "
            f"moved away are in {WORKSPACE}/stage-*/old. Take what you need, delete the journal, "
            "and build again."
        ) from None


def _is_manifest(path: Path) -> bool:
    """Say whether a file is one of our manifests, which all begin with their format's version."""
    return path.is_file() and b'"format_version"' in path.read_bytes()[:40]


def _is_below(path: Path) -> bool:
    """Say whether a path from the journal, which may have been edited, stays inside the folder."""
    return not path.is_absolute() and ".." not in path.parts


def _is_taken(path: Path) -> bool:
    """Say whether anything has this name, even a link that leads nowhere."""
    return path.exists() or path.is_symlink()


def _have_same_content(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and sha256(first) == sha256(second)
