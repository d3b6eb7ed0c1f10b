"""Hand a build's results to its kernels, so that no notebook reads or scores the study again.

The file lives only as long as the build, and only that build's kernels read it.
"""

import pickle
import sys
from functools import cache
from pathlib import Path

import cloudpickle

from tastebook.render.presets import Preset
from tastebook.report.output import Output
from tastebook.results.results import Results

_NAME = "handover.pickle"


def hand_over(results: Results, preset: Preset, output: Output) -> None:
    """A metric's module may be on this process's path alone, so that comes first."""
    with (output.scratch / _NAME).open("wb") as file:
        pickle.dump([str(Path(entry).resolve()) for entry in sys.path], file)
        cloudpickle.dump((results, preset), file)


@cache
def _read(path: Path) -> tuple[Results, Preset]:
    with path.open("rb") as file:
        sys.path += [entry for entry in pickle.load(file) if entry not in sys.path]
        return pickle.load(file)


def take_over(workspace: Path) -> tuple[Results, Preset, Path] | None:
    """Return the results, the figures' size and their folder, if a build is running in this workspace."""
    path = next(workspace.resolve().glob(f"stage-*/scratch/{_NAME}"), None)
    return (*_read(path), path.parents[1] / "new" / "figures") if path else None
