"""Recognise a checkpoint whose training diverged, so that it has no score at all."""

import numpy as np

from tastebook.study.predictions import Aligned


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
