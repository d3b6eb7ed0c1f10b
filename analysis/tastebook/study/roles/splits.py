"""Splits that are told apart by their files' names, which must not be merged like shards."""

import os
import re
from pathlib import Path

from tastebook.core.data import TRAIN
from tastebook.core.errors import InputError

_RELEASED = re.compile(r"(?:pamela_)?(train|(?:test|validation|val)(?:_(?:unique|seen|unseen|v1))?)[-.]")
_STAGES = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval", "holdout"}
_FILLER = re.compile(r"\b[0-9a-f]{8,}\b|\.\w+(\.gz)?$")


def released_split(path: str) -> str | None:
    """The split in the name of a benchmark's file."""
    return found[1] if (found := _RELEASED.match(Path(path).name.lower())) else None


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
