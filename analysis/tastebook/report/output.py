"""An output folder that changes all at once or not at all, and in which only tastebook's own files are replaced."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tastebook.core.errors import InputError
from tastebook.core.files import sha256, write_whole

WORKSPACE = ".tastebook"
FORMAT_VERSION = 1
_COMMANDS = {"manifest.json": "build", "figures.json": "figures"}


def _is_manifest(path: Path) -> bool:
    return path.is_file() and b'"format_version"' in path.read_bytes()[:40]


class Output:
    """Write into `stage`, then `commit`. The manifest lists each file with its hash, which is what makes it ours."""

    def __init__(self, folder: Path, manifest: str) -> None:
        self.folder, self.workspace, self._manifest = folder, folder / WORKSPACE, manifest
        self.previous = self._read_manifest()
        self._scratch = Path(tempfile.mkdtemp(prefix="stage-", dir=self.workspace))
        self.stage, self.scratch = self._scratch / "new", self._scratch / "scratch"
        self.stage.mkdir()
        self.scratch.mkdir()

    def _read_manifest(self) -> dict[str, Any]:
        path = self.folder / self._manifest
        for other, command in _COMMANDS.items():
            if (
                self._manifest in _COMMANDS
                and other != self._manifest
                and _is_manifest(self.folder / other)
            ):
                raise InputError(
                    f"{self.folder}: holds what `tastebook {command}` wrote, and `{_COMMANDS[self._manifest]}` would "
                    "write its figures and tables over those. Give it a folder of its own with -o."
                )
        if not path.exists():
            return {"files": {}}
        try:
            manifest = json.loads(path.read_bytes())
            version, _ = int(manifest["format_version"]), manifest["files"].items()
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path}: tastebook did not write this, or it is damaged. Choose another folder with -o."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: was written by a later tastebook. Upgrade, or choose another folder with -o."
            )
        return manifest

    def _ours(self, name: str) -> bool:
        path = self.folder / name
        if path.is_symlink():
            return False
        if path.is_dir():
            children = [f"{name}/{child.name}" for child in path.iterdir()]
            return bool(children) and all(map(self._ours, children))
        known = self.previous["files"].get(name)
        return name == self._manifest or (
            known is not None and path.is_file() and known == sha256(path)
        )

    def require_free(self, name: str) -> None:
        path = self.folder / name
        if (path.exists() or path.is_symlink()) and not self._ours(name):
            raise InputError(
                f"{path}: tastebook did not write this, or it was edited since, so it is not overwritten. "
                "Move it away, or choose another place with -o."
            )

    def is_current(self, fingerprint: str) -> bool:
        """Whether the folder already holds, untouched, what these inputs would make."""
        return self.previous.get("fingerprint") == fingerprint and all(
            map(self._ours, self.previous["files"])
        )

    def _plan(self, name: str) -> Iterator[tuple[Path, Path]]:
        """Yield the renames that bring one entry up to date: whole where it is all ours, else file by file."""
        new, old = self.stage / name, self.folder / name
        if old.exists() or old.is_symlink():
            if not self._ours(name):
                if old.is_dir() and not new.is_file():
                    for child in sorted(
                        {
                            path.name
                            for side in (old, new)
                            if side.is_dir()
                            for path in side.iterdir()
                        }
                    ):
                        yield from self._plan(f"{name}/{child}")
                elif new.exists() and not (
                    new.is_file() and old.is_file() and sha256(new) == sha256(old)
                ):
                    self.require_free(name)
                return
            yield old, self._scratch / "old" / name
        if new.exists():
            yield new, old

    def commit(self, manifest: dict[str, Any]) -> None:
        staged = sorted(path for path in self.stage.rglob("*") if path.is_file())
        files = {path.relative_to(self.stage).as_posix(): sha256(path) for path in staged}
        record = {"format_version": FORMAT_VERSION, **manifest, "files": files}
        write_whole(
            self.stage / self._manifest,
            f"{json.dumps(record, indent=1, ensure_ascii=False)}\n".encode(),
        )
        entries = {name.split("/")[0] for name in (*files, *self.previous["files"])} - {
            "",
            ".",
            "..",
            WORKSPACE,
        }
        moves = [move for name in [*sorted(entries), self._manifest] for move in self._plan(name)]
        for _, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
        journal = [[path.relative_to(self.folder).as_posix() for path in move] for move in moves]
        write_whole(self.workspace / "journal.json", json.dumps(journal).encode())
        for source, target in moves:
            source.rename(target)
        (self.workspace / "journal.json").unlink()


def _recover(folder: Path) -> None:
    """Undo a commit that did not finish, and clear away staged work."""
    journal = folder / WORKSPACE / "journal.json"
    if journal.exists():
        try:
            moves = [
                (Path(source), Path(target)) for source, target in json.loads(journal.read_bytes())
            ]
        except (ValueError, TypeError):
            raise InputError(
                f"{journal}: is damaged, so an interrupted build cannot be undone. Any files that it moved away are "
                f"in {WORKSPACE}/stage-*/old. Take what you need, delete the journal, and build again."
            ) from None
        for source, target in reversed(moves):
            if (
                ".." not in Path(source, target).parts
                and (folder / target).exists()
                and not (folder / source).exists()
            ):
                (folder / target).rename(folder / source)
        journal.unlink()
    for stage in (folder / WORKSPACE).glob("stage-*"):
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def open_output(folder: Path, manifest: str, say: Callable[[str], None]) -> Iterator[Output]:
    """Hold the folder's lock, waiting for any other build that has it."""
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
        _recover(folder)
        write_whole(folder / WORKSPACE / ".gitignore", b"*\n")
        yield Output(folder, manifest)
    finally:
        try:
            _recover(folder)
        finally:
            lock.release()
