"""Credit for a model's choice between two images, under each tie rule."""

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import BOTH_BAD, BOTH_GOOD, TIE, UNREADABLE, A, B, TieRule

_THRESHOLDS = [step / 10 for step in range(11)]


def choices(scores: Floats, threshold: float = 0.0) -> Ints:
    """Turn pairs × 2 scores into A, B or TIE. A tie is a softmax gap of `threshold` or less."""
    gap = scores[..., 0] - scores[..., 1]
    tied = np.abs(np.tanh(gap / 2)) <= threshold if threshold else gap == 0
    return np.where(tied, TIE, np.where(gap > 0, A, B))


def credit(choice: Ints, label: Ints, rule: TieRule) -> Floats:
    """Return what each choice earns. An unreadable verdict earns nothing under any rule."""
    human_tie = label >= TIE
    model_tie = (choice >= TIE) & (choice != UNREADABLE)
    right = (choice == label) & ~human_tie
    if rule == "half":
        return right + 0.5 * model_tie
    if rule == "pickapic":
        return (right | (human_tie & model_tie)) + 0.5 * (
            (human_tie != model_tie) & (choice != UNREADABLE)
        )
    if rule == "exact":
        right = (
            (choice == label)
            | ((choice == TIE) & (label == BOTH_BAD))
            | ((choice == BOTH_GOOD) & (label == TIE))
        )
    elif rule == "hpd":
        right = right | human_tie & (choice != UNREADABLE)
    return right.astype(float)


def weights(label: Ints, rule: TieRule, within: Ints | None = None) -> Floats:
    """Return 1 for each pair that the rule counts. With `within`, each such group's weights sum to 1 instead."""
    counted = (label < TIE if rule in ("decisive", "half") else np.ones(len(label))).astype(float)
    if within is None:
        return counted
    return counted / np.maximum(np.bincount(within, counted), 1)[within]


def tune_threshold(scores: Floats, label: Ints) -> float:
    """Return the first of 0, 0.1, …, 1 that maximises accuracy under the `pickapic` rule."""
    return max(
        _THRESHOLDS,
        key=lambda threshold: credit(choices(scores, threshold), label, "pickapic").sum(),
    )
