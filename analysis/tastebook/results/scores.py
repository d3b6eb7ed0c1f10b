"""Single numbers from plain arrays, for training loops."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats
from tastebook.core.columns import ACCURACY, TieRule
from tastebook.core.errors import InputError, quoted
from tastebook.io.labels import resolve
from tastebook.io.table import Log, Table
from tastebook.stats import pairs
from tastebook.stats.metrics import correlations

RatingTies = Literal["half", "decisive", "row_order"]
_PAIR_RULES = ("decisive", "half", "strict", "pickapic")


def _check_rule(ties: str, allowed: tuple[str, ...]) -> None:
    if ties not in allowed:
        raise InputError(f'ties="{ties}" does not apply here. Choose from {quoted(allowed)}.')


def _vectors(**arguments: ArrayLike) -> list[Floats]:
    vectors = []
    for name, given in arguments.items():
        try:
            vector = np.asarray(given, dtype=float)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{name} is not an array of numbers ({error}). Pass a list or a NumPy array."
            ) from None
        if vector.ndim == 0 or vector.size != len(vector):
            raise InputError(f"{name} has shape {vector.shape}. Pass one number a row.")
        if len(bad := np.flatnonzero(~np.isfinite(vector))):
            raise InputError(
                f"{name}[{bad[0]}] is NaN or infinite ({len(bad):,} in all). Fix or remove those rows."
            )
        vectors.append(vector.reshape(-1))
    return vectors


def _check_rows(**arguments: ArrayLike) -> None:
    lengths = {name: len(given) for name, given in arguments.items()}  # type: ignore[arg-type]
    if len(set(lengths.values())) > 1:
        raise InputError(
            f"The lengths differ: {lengths}. Pass one value a row in each, or match by ID with evaluate."
        )


def score(preds: ArrayLike, golds: ArrayLike, *, ties: RatingTies = "half") -> dict[str, float]:
    """Return SROCC, PLCC and pairwise accuracy, pooled over the rows given and matched by position.

    For the mean over users, call `evaluate`.

    Parameters:
        preds: The predictions.
        golds: The ratings.
        ties: A tied prediction earns half under `"half"`, and nothing under `"decisive"`. `"row_order"` reproduces the
            loop `(p[i] > p[j]) == (g[i] > g[j])`, whose result depends on the order of the rows.

    Returns:
        The three by name. Constant predictions have correlation 0, and all are NaN if no two ratings differ.

    Example:
        >>> tastebook.score([0.2, 0.9, 0.4, 0.7], [1, 5, 3, 2])
        {'SROCC': 0.8, 'PLCC': 0.78..., 'pairwise_accuracy': 0.83...}
    """
    _check_rule(ties, get_args(RatingTies))
    x, y = _vectors(preds=preds, golds=golds)
    _check_rows(preds=x, golds=y)
    found = correlations(x, y)
    if ties != "half":
        # Break each tie as the rule does: toward the later row, or always the wrong way.
        order = np.argsort(x, kind="stable") if ties == "row_order" else np.lexsort((-y, x))
        found[ACCURACY] = correlations(np.arange(len(x)), y[order])[ACCURACY]
    return {"SROCC": found["srocc"], "PLCC": found["plcc"], ACCURACY: found[ACCURACY]}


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
        scores_a, scores_b: The model's score for each side.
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
    a, b = _vectors(scores_a=scores_a, scores_b=scores_b)
    table = Table(
        pd.DataFrame({"label": np.asarray(labels, dtype=object).reshape(-1)}), "labels", "position"
    )
    label = resolve(table, [], Log(), verdicts=False)
    _check_rows(scores_a=a, scores_b=b, labels=label)
    counted = pairs.weights(label, ties) > 0
    credit = pairs.credit(pairs.choices(np.stack([a, b], axis=1), tie_threshold), label, ties)
    return float(credit[counted].mean()) if counted.any() else float("nan")
