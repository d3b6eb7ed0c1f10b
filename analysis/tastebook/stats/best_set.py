"""Decide which model is best, or which models may be, from the paired tests between them.

Holm's correction over all pairs asks which of many differences are real. "Is the leader best?" is
an easier question, and is answered here in two steps, from the unadjusted two-sided p-values.

1. The leader is best if it beats every other model. This is an intersection-union test: the claim
   needs all of the tests to succeed, so none of them needs a correction.
2. Otherwise models are eliminated one at a time, as in a model confidence set. With m models left,
   the smallest of their p-values is multiplied by their m(m − 1)/2 pairs (Bonferroni's correction).
   If it is then under alpha, that pair's loser is dropped. Those that remain may be the best.
"""

import math
from collections.abc import Mapping

import pandas as pd


def best_set(values: Mapping[str, float], tests: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return `in_best_set` and `is_best` for each model, in a table that is indexed by model.

    Higher `values` are better, so negate those of a metric such as an error. `tests` has the
    columns `model_a`, `model_b` and `p_value` (unadjusted), with each pair once, in either order.
    Both answers are null for a model that has no value, or that is tested against no other.
    """
    scored = {model: value for model, value in values.items() if not math.isnan(value)}
    p_values = {}
    for a, b, p_value in zip(tests["model_a"], tests["model_b"], tests["p_value"], strict=True):
        if a in scored and b in scored and not math.isnan(p_value):
            winner, loser = (a, b) if scored[a] >= scored[b] else (b, a)
            p_values[winner, loser] = p_value

    remaining: set[str] = set()
    best = None
    tested = {model for pair in p_values for model in pair}
    if tested:
        leader = max(scored, key=lambda model: scored[model])
        # A missing test counts as a failed one: the leader has not been shown to beat that model.
        if all(p_values.get((leader, other), 1.0) < alpha for other in scored if other != leader):
            best = leader
            remaining = {leader}
        else:
            remaining = _eliminate(tested, p_values, alpha)

    models = list(values.keys())
    answers = {
        "in_best_set": [model in remaining if model in tested else None for model in models],
        "is_best": [model == best if model in tested else None for model in models],
    }
    return pd.DataFrame(answers, index=models, dtype="boolean")


def _eliminate(
    models: set[str], p_values: Mapping[tuple[str, str], float], alpha: float
) -> set[str]:
    """Return the models that survive elimination. A key of `p_values` is a winner and a loser."""
    remaining = set(models)
    # The names break ties between p-values, so that the order of the models does not matter.
    for winner, loser in sorted(p_values, key=lambda pair: (p_values[pair], pair)):
        if winner not in remaining or loser not in remaining:
            continue
        if p_values[winner, loser] * math.comb(len(remaining), 2) >= alpha:
            break
        remaining.remove(loser)
    return remaining
