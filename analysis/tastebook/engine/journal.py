"""Run work step by step, recording each so that an interrupted run can continue."""

import json
from pathlib import Path

import numpy as np

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError
from tastebook.core.files import write_whole
from tastebook.core.progress import Track
from tastebook.predictors.work import Work

_VERSION = 1


def _finished(path: Path, header: str) -> list[str]:
    """The lines of the steps that were recorded whole."""
    lines = path.read_text("utf-8", errors="replace").split("\n")[:-1] if path.exists() else []
    if lines and lines[0] != header:
        raise InputError("--resume: the interrupted run had other data, options or settings. Run without --resume.")
    for i, line in enumerate(lines):
        try:
            json.loads(line)
        except ValueError:
            return lines[1:i]
    return lines[1:]


def run_steps(work: Work, path: Path, fingerprint: str, track: Track, *, resume: bool) -> list[Floats]:
    header = json.dumps({"format_version": _VERSION, "fingerprint": fingerprint})
    lines = _finished(path, header) if resume else []
    outputs = [np.array(json.loads(line), dtype=float) for line in lines]
    write_whole(path, "".join(f"{line}\n" for line in (header, *lines)).encode())
    with path.open("a", encoding="utf-8") as journal:
        for i in track(range(len(outputs), work.steps), "Predicting", work.steps - len(outputs)):
            outputs.append(work.step(i))
            print(json.dumps(outputs[-1].tolist()), file=journal, flush=True)
    return outputs
