"""Prediction as a list of steps, so that it can show progress and be resumed."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.findings import Finding


@dataclass(frozen=True, eq=False)
class Work:
    """`finish` turns every step's output into a table in the layout of a prediction file."""

    steps: int
    step: Callable[[int], Floats]
    finish: Callable[[list[Floats]], tuple[pd.DataFrame, list[Finding]]]
