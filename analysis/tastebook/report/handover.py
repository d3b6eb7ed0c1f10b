"""Hand a build's results to its kernels, so that no notebook reads or scores the study again.

A kernel is a Python process that runs notebooks. The results travel as a pickle, which lives only
as long as the build, and which only that build's kernels read.
"""

import pickle
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from tastebook.render.presets import Preset
from tastebook.report.output import Output
from tastebook.results.results import Results

_FILE_NAME = "handover.pickle"


class Handover(NamedTuple):
    """What a notebook gets from the build that runs it."""

    results: Results
    preset: Preset
    figure_folder: Path


def hand_over(results: Results, preset: Preset, output: Output) -> None:
    """Store the results, and the size and folder of the figures, for this build's kernels."""
    with (output.scratch / _FILE_NAME).open("wb") as file:
        # The results may refer to a user's metric, whose module is on this process's path alone.
        # So the path goes first. cloudpickle also carries a metric that is only a lambda.
        pickle.dump([str(Path(entry).resolve()) for entry in sys.path], file)
        cloudpickle.dump(Handover(results, preset, output.stage / "figures"), file)


def take_over(workspace: Path) -> Handover | None:
    """Return what was handed over, or None if no build is running in this workspace."""
    paths = list(workspace.resolve().glob(f"stage-*/scratch/{_FILE_NAME}"))
    return _read(paths[0]) if paths else None


@cache  # a kernel runs several notebooks
def _read(path: Path) -> Handover:
    with path.open("rb") as file:
        sys.path += [entry for entry in pickle.load(file) if entry not in sys.path]
        return pickle.load(file)
