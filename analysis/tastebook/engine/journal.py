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
_SHARE_OF_SPREAD = 0.01
_FLOAT32_ERROR = 1e-5
"""The relative error that single precision gathers over the layers of a network."""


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


def _same_up_to_rounding(before: Floats, now: Floats) -> bool:
    """Return whether two arrays of outputs differ by no more than other hardware would make them.

    Scores have any scale and offset, so the tolerance is a part of their spread. That is the median
    absolute deviation, which one extreme score cannot widen.
    """
    if before.shape != now.shape:
        return False
    finite = before[np.isfinite(before)]
    spread = np.median(np.abs(finite - np.median(finite))) if len(finite) else 0.0
    tolerance = _SHARE_OF_SPREAD * spread
    return bool(np.allclose(now, before, rtol=_FLOAT32_ERROR, atol=tolerance, equal_nan=True))


def _check_same_model(work: Work, outputs: list[Floats], track: Track) -> None:
    """Do some finished steps again, and raise an error if their outputs have changed.

    Only its answers show that a model is the same: it may load weights and code from anywhere.
    """
    size = min(work.rechecks, len(outputs))
    steps = np.linspace(0, len(outputs) - 1, size).round().astype(int).tolist()
    before = np.concatenate([outputs[i].ravel() for i in steps])
    now = np.concatenate([work.step(i).ravel() for i in track(steps, "Checking the model", size)])
    if not _same_up_to_rounding(before, now):
        raise InputError(
            "--resume: the model now answers differently on inputs that the interrupted run "
            "finished, so its weights, its code or the images have changed. The finished work is "
            "kept. Put the earlier model back to continue, or run without --resume to start again. "
            "If the model samples its answers, add --no-recheck."
        )


def run_steps(
    work: Work, path: Path, fingerprint: str, track: Track, *, resume: bool, recheck: bool = True
) -> list[Floats]:
    """Return every step's output. With `resume`, take those that the journal at `path` has."""
    header = json.dumps({"format_version": _VERSION, "fingerprint": fingerprint})
    lines = _finished(path, header) if resume else []
    outputs = [np.array(json.loads(line), dtype=float) for line in lines]
    if outputs and recheck:
        _check_same_model(work, outputs, track)
    write_whole(path, "".join(f"{line}\n" for line in (header, *lines)).encode())
    with path.open("a", encoding="utf-8") as journal:
        for i in track(range(len(outputs), work.steps), "Predicting", work.steps - len(outputs)):
            outputs.append(work.step(i))
            print(json.dumps(outputs[-1].tolist()), file=journal, flush=True)
    return outputs
