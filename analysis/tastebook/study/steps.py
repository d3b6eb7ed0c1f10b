"""Predictions from several checkpoints of one model."""

import numpy as np

from tastebook.core.errors import InputError
from tastebook.study import limits, values
from tastebook.study.table import Table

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
        raise InputError(f"{table.where(blank[0])}: has no step. Give each checkpoint's rows its number.")
    limits.check(table.name, len(steps := np.unique(step)), limits.FEW_SHOT_TABLES, "steps", "Keep fewer checkpoints.")
    return {float(one): table.having(table.frame[step == one]) for one in steps}
