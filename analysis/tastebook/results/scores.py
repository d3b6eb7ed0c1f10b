"""Single numbers from plain arrays, for training loops."""

from collections.abc import Sized
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats
from tastebook.core.columns import ACCURACY, TieRule
from tastebook.core.errors import InputError, quoted
from tastebook.io.labels import resolve
from tastebook.io.table import Log, Table
from tastebook.results.by_id import without_tensors
from tastebook.stats import pairs
from tastebook.stats.metrics import correlations

RatingTies = Literal["half", "decisive", "row_order"]
_PAIR_RULES = ("decisive", "half", "strict", "pickapic")


def _check_rule(ties: str, allowed: tuple[str, ...]) -> None:
    if ties not in allowed:
        raise InputError(f'ties="{ties}" does not apply here. Choose from {quoted(allowed)}.')


def _as_vector(values: ArrayLike, name: str) -> Floats:
    """Return one finite number for each row, or raise an error that names the argument."""
    try:
        vector = np.asarray(without_tensors(values), dtype=float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} is not an array of numbers ({error}). Pass a list, an array or a tensor."
        ) from None
    if vector.ndim == 0 or vector.size != len(vector):  # a column of shape (n, 1) is fine
        raise InputError(f"{name} has shape {vector.shape}. Pass one number a row.")
    not_finite = np.flatnonzero(~np.isfinite(vector))
    if len(not_finite):
        raise InputError(
            f"{name}[{not_finite[0]}] is NaN or infinite ({len(not_finite):,} in all). Fix or "
            "remove those rows."
        )
    return vector.reshape(-1)


def _check_lengths(**arguments: Sized) -> None:
    lengths = {name: len(values) for name, values in arguments.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(
            f"The lengths differ: {lengths}. Pass one value a row in each, or match by ID with "
            "evaluate."
        )


def score(preds: ArrayLike, golds: ArrayLike, *, ties: RatingTies = "half") -> dict[str, float]:
    """Return SROCC, PLCC and pairwise accuracy, pooled over rows that are matched by position.

    For the mean over users, call `evaluate`.

    Parameters:
        preds: The predictions, as a list, an array or a tensor of any type and on any device.
        golds: The ratings.
        ties: A tied prediction earns half under `"half"`, and nothing under `"decisive"`.
            `"row_order"` reproduces the loop `(p[i] > p[j]) == (g[i] > g[j])`, whose result depends
            on the order of the rows.

    Returns:
        The three by name. Constant predictions have correlation 0, and all are NaN if no two
        ratings differ.

    Example:
        >>> tastebook.score([0.2, 0.9, 0.4, 0.7], [1, 5, 3, 2])
        {'SROCC': 0.8, 'PLCC': 0.78..., 'pairwise_accuracy': 0.83...}
    """
    _check_rule(ties, get_args(RatingTies))
    predictions = _as_vector(preds, "preds")
    ratings = _as_vector(golds, "golds")
    _check_lengths(preds=predictions, golds=ratings)
    values = correlations(predictions, ratings)
    if ties != "half":
        # The kernel gives a tie half. For the other rules, break each tie first as the rule does.
        if ties == "row_order":
            order = np.argsort(predictions, kind="stable")  # toward the later row
        else:
            order = np.lexsort((-ratings, predictions))  # always the wrong way
        values[ACCURACY] = correlations(np.arange(len(order)), ratings[order])[ACCURACY]
    return {"SROCC": values["srocc"], "PLCC": values["plcc"], ACCURACY: values[ACCURACY]}


def score_pairs(
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    labels: ArrayLike,
    ties: TieRule = "decisive",
    *,
    tie_threshold: float = 0.0,
) -> float:
    """Score choices between two images under a tie rule.

    Parameters:
        scores_a, scores_b: The model's score for each side, as lists, arrays or tensors.
        labels: What people chose: `"a"`, `"b"`, `"tie"` or `"both_bad"`.
        ties: `"decisive"`, `"half"`, `"strict"` or `"pickapic"`. The other rules need `evaluate`.
        tie_threshold: The `pickapic` rule's t.

    Returns:
        The fraction of pairs called correctly, or NaN if the rule counts no pair.

    Example:
        >>> tastebook.score_pairs([2.0, 0.1, 1.0], [1.0, 0.5, 3.0], ["a", "a", "tie"])
        0.5
    """
    _check_rule(ties, _PAIR_RULES)
    if not 0 <= tie_threshold <= 1 or (tie_threshold and ties != "pickapic"):
        raise InputError(
            f'tie_threshold={tie_threshold} must lie between 0 and 1, and needs ties="pickapic".'
        )
    side_a = _as_vector(scores_a, "scores_a")
    side_b = _as_vector(scores_b, "scores_b")
    # Read the labels as a file's would be read, so that the same spellings work.
    cells = pd.DataFrame({"label": np.asarray(without_tensors(labels), dtype=object).reshape(-1)})
    label_codes = resolve(Table(cells, "labels", "position"), [], Log(), verdicts=False)
    _check_lengths(scores_a=side_a, scores_b=side_b, labels=label_codes)

    choices = pairs.choices(np.stack([side_a, side_b], axis=1), tie_threshold)
    credit = pairs.credit(choices, label_codes, ties)
    counted = pairs.weights(label_codes, ties) > 0
    return float(credit[counted].mean()) if counted.any() else float("nan")
