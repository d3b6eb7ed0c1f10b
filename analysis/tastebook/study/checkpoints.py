"""Read predictions from several checkpoints of one model."""

import numpy as np

from tastebook.core.errors import InputError
from tastebook.io import limits, values
from tastebook.io.table import Table
from tastebook.study.predictions import Aligned

_OUTPUTS = ("score", "score_a", "score_b", "label", "correct", "step")


def by_step(table: Table) -> dict[float, Table]:
    """Each checkpoint's rows, or none. A `step` under which nothing is predicted twice merely counts batches."""
    if "step" not in table or table.frame["step"].nunique() < 2:
        return {}
    keys = [column for column in table.columns if column not in _OUTPUTS]
    if len(table.frame.drop_duplicates(keys)) == len(table.frame.drop_duplicates([*keys, "step"])):
        return {}
    step = values.numbers(table, "step")
    if len(blank := np.flatnonzero(~np.isfinite(step))):
        raise InputError(
            f"{table.where(blank[0])}: has no step. Give each checkpoint's rows its number."
        )
    limits.check(
        table.name,
        len(steps := np.unique(step)),
        limits.FEW_SHOT_TABLES,
        "steps",
        "Keep fewer checkpoints.",
    )
    return {float(one): table.having(table.frame[step == one]) for one in steps}


def has_diverged(checkpoint: Aligned) -> bool:
    """Return whether the scores of some run are empty, NaN or infinite throughout a split.

    A checkpoint that lacks only some scores has not diverged. It has missing predictions, and may
    not shed its hard rows unnoticed.
    """
    if not checkpoint.blanks:
        return False
    for by_k in checkpoint.splits.values():
        for prediction in by_k.values():
            if not all(np.isfinite(run).any() for run in prediction.values):
                return True
    return False
