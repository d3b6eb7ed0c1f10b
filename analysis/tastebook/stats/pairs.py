"""Give credit for a model's choice between two images, under each tie rule.

Benchmarks differ in what they do when the person or the model calls a tie. The methods chapter has
a table of the rules, and of who uses each. In short, picking the person's side earns 1, and:

- `decisive` leaves out the person's ties. A model's tie earns 0.
- `half` leaves them out too. A model's tie earns 0.5.
- `pickapic` gives 1 if both call a tie, and 0.5 if only one does.
- `exact` treats a tie as one more answer, which the model must match.
- `hpd` gives 1 for any readable answer where the person called a tie.
"""

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import BOTH_BAD, BOTH_GOOD, TIE, UNREADABLE, A, B, TieRule

_THRESHOLDS = [step / 10 for step in range(11)]


def choices(scores: Floats, threshold: float = 0.0) -> Ints:
    """Turn pairs × 2 scores into A, B or TIE. A tie is a softmax gap of `threshold` or less."""
    gap = scores[..., 0] - scores[..., 1]
    # The difference between the two softmax probabilities is tanh(gap / 2).
    tied = np.abs(np.tanh(gap / 2)) <= threshold if threshold else gap == 0
    return np.where(tied, TIE, np.where(gap > 0, A, B))


def credit(choice: Ints, label: Ints, rule: TieRule) -> Floats:
    """Return what each choice earns. An unreadable verdict earns nothing under any rule."""
    readable = choice != UNREADABLE
    human_tie = label >= TIE  # which includes "both bad"
    model_tie = (choice >= TIE) & readable
    right = (choice == label) & ~human_tie
    if rule == "half":
        return right + 0.5 * model_tie
    if rule == "pickapic":
        both_tie = human_tie & model_tie
        only_one_ties = (human_tie != model_tie) & readable
        return (right | both_tie) + 0.5 * only_one_ties
    if rule == "exact":
        tie_for_both_bad = (choice == TIE) & (label == BOTH_BAD)
        both_good_for_tie = (choice == BOTH_GOOD) & (label == TIE)
        right = (choice == label) | tie_for_both_bad | both_good_for_tie
    elif rule == "hpd":
        right = right | (human_tie & readable)
    return right.astype(float)


def weights(label: Ints, rule: TieRule, within: Ints | None = None) -> Floats:
    """Return 1 for each pair that the rule counts, and 0 for the rest.

    If `within` gives each pair's group, the weights of each group sum to 1 instead.
    """
    drops_human_ties = rule in ("decisive", "half")
    counted = (label < TIE).astype(float) if drops_human_ties else np.ones(len(label))
    if within is None:
        return counted
    return counted / np.maximum(np.bincount(within, counted), 1)[within]


def tune_threshold(scores: Floats, label: Ints) -> float:
    """Return the first of 0, 0.1, …, 1 that maximises accuracy under the `pickapic` rule."""

    def total_credit(threshold: float) -> float:
        return float(credit(choices(scores, threshold), label, "pickapic").sum())

    return max(_THRESHOLDS, key=total_credit)
