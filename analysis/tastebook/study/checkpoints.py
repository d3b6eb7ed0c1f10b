"""Divide a prediction table that holds several checkpoints of one model into a table for each.

`loading` aligns each checkpoint by itself, and `engine/checkpoints.py` later chooses one of them.
"""

import numpy as np

from tastebook.core.errors import InputError
from tastebook.io import limits, values
from tastebook.io.table import Table
from tastebook.study.predictions import Aligned

_NOT_KEYS = ("score", "score_a", "score_b", "label", "correct", "step")


def by_step(table: Table) -> dict[float, Table]:
    """Return each checkpoint's rows by its step, or nothing if the table has no checkpoints."""
    if "step" not in table or table.frame["step"].nunique() < 2:
        return {}
    keys = [column for column in table.columns if column not in _NOT_KEYS]
    n_predicted = len(table.frame.drop_duplicates(keys))
    n_predicted_by_step = len(table.frame.drop_duplicates([*keys, "step"]))
    if n_predicted == n_predicted_by_step:
        return {}  # nothing is predicted at two steps, so the column merely counts batches

    step_of_row = values.numbers(table, "step")
    blank = np.flatnonzero(~np.isfinite(step_of_row))
    if len(blank):
        raise InputError(
            f"{table.where(blank[0])}: has no step. Give each checkpoint's rows its number."
        )
    steps = np.unique(step_of_row)
    limits.check(table.name, len(steps), limits.FEW_SHOT_TABLES, "steps", "Keep fewer checkpoints.")
    return {float(step): table.having(table.frame[step_of_row == step]) for step in steps}


def has_diverged(checkpoint: Aligned) -> bool:
    """Return whether the scores of some run are empty, NaN or infinite throughout a split.

    A checkpoint that lacks only some scores has not diverged. Those count as missing predictions,
    so that it cannot gain by leaving out the hard rows unnoticed.
    """
    if not checkpoint.blanks:
        return False
    for by_k in checkpoint.splits.values():
        for prediction in by_k.values():
            if not all(np.isfinite(run).any() for run in prediction.values):
                return True
    return False
