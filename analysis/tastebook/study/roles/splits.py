"""Splits that are told apart by their files' names, which must not be merged like shards."""

import os
import re
from pathlib import Path

from tastebook.core.data import TRAIN
from tastebook.core.errors import InputError, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.study.table import Log

_RELEASED = re.compile(r"(?:pamela_)?(train|(?:test|validation|val)(?:_(?:unique|seen|unseen|v1))?)[-.]")
_STAGES = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval", "holdout"}
_FILLER = re.compile(r"\b[0-9a-f]{8,}\b|\.\w+(\.gz)?$")


def released_split(path: str) -> str | None:
    """The split in the name of a benchmark's file."""
    return found[1] if (found := _RELEASED.match(Path(path).name.lower())) else None


def warn_of_two_splittings(paths: list[str], splits: list[str | None], log: Log) -> None:
    """Warn if several folders each hold a training split.

    They are often two ways to split the same rows, so that one's train is the other's test.
    Folders below the split's name, as in train/art/ and train/food/, only hold its shards.
    """
    folders = set()
    for path, split in zip(paths, splits, strict=True):
        if split == TRAIN:
            file = Path(path).absolute()
            named_train = next(part for part in (file, *file.parents) if "train" in part.name.lower())
            folders.add(named_train.parent)
    if len(folders) < 2:
        return
    above = Path(os.path.commonpath(folders)).parent
    names = [f"{folder.relative_to(above).as_posix()}/" for folder in sorted(folders)]
    message = (
        f"{len(folders):,} folders each hold a train split, and their files were merged. If they "
        "split the same rows in different ways, test rows are now in train too: point at one folder. "
        f"If they belong together, declare each file's `split`.{UNPUBLISHED}{quoted(names)}."
    )
    log.add("warning", "two_splittings", message)


def splits_by_name(paths: list[str]) -> list[str | None]:
    """Name each file's split by the words that set it apart, or give None throughout for shards of one table."""
    absolute = [str(Path(path).absolute()) for path in paths]
    root = os.path.commonpath(absolute)
    words = [re.findall(r"[^\W\d_]+", _FILLER.sub("", path[len(root) :].lower())) for path in absolute]
    shared = set(words[0]).intersection(*words)
    own = [[word for word in name if word not in shared and word not in ("of", "part", "shard")] for name in words]
    if any(_STAGES.intersection(name) for name in own):
        return [TRAIN if {"train", "training"} & set(name) else "_".join(name) or None for name in own]
    stage = [word for word in words[0] if word in shared & _STAGES][-1:]
    if any({"seen", "unseen", "unique"} & set(name) for name in own):
        return ["_".join([*stage, *name]) or None for name in own]
    if stage and any(own):
        raise InputError(
            f"{paths[0]} and the files beside it may be one split or several. Declare each file's `split`, or "
            f"join them with --option split={stage[0]}."
        )
    return [None] * len(paths)
