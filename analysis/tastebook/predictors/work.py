"""Prediction as a list of steps, so that it can show progress and be resumed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError
from tastebook.core.findings import Finding


@dataclass(frozen=True, eq=False)
class Work:
    """`finish` turns every step's output into a table in the layout of a prediction file."""

    steps: int
    step: Callable[[int], Floats]
    finish: Callable[[list[Floats]], tuple[pd.DataFrame, list[Finding]]]
    keeps: object = None
    """Something that must live as long as the work does."""
    rechecks: int = 8
    """How many finished steps a resumed run does again, to see that the model is still the same."""


class Shard(NamedTuple):
    """One of `parts` parts of a model's work. `part` counts from 0."""

    part: int = 0
    parts: int = 1

    def of(self, size: int) -> slice:
        if size < self.parts:
            raise InputError(f"--shard: there are only {size:,} things to predict. Use fewer shards.")
        return slice(size * self.part // self.parts, size * (self.part + 1) // self.parts)


WHOLE = Shard()
