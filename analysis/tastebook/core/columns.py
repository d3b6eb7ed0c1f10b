"""Names that are part of the contract: metrics, tie rules, labels, and the columns of each result table."""

from typing import Any, Literal, get_args

METRICS = ("srocc", "plcc", "krcc", "pairwise_accuracy")
ACCURACY = "pairwise_accuracy"

TieRule = Literal["decisive", "half", "strict", "pickapic", "exact", "hpd"]
TIE_RULES: tuple[TieRule, ...] = get_args(TieRule)

# Codes of human labels and of judges' verdicts. Only a verdict can be BOTH_GOOD or UNREADABLE.
A, B, TIE, BOTH_BAD, BOTH_GOOD, UNREADABLE = range(6)
LABELS = ("a", "b", "tie", "both_bad")

Row = dict[str, Any]
"""One row of a result table."""

_TABLES = {
    "metrics": "dataset split model level metric ties value ci_low ci_high n n_runs sd_runs interval tie_threshold k scored_on",
    "comparisons": "dataset split level metric ties model_a model_b difference ci_low ci_high p_value p_adjusted test family",
    "findings": "severity code dataset model message",
    "splits": "dataset split kind role rows users items clusters tie_share",
    "coverage": "dataset split model status rows rows_scored n_runs personalised tied_share rows_digest",
    "judgements": "dataset split judgement position count share",
    "spread": "dataset split model metric p05 p25 p50 p75 p95 n",
    "user_values": "dataset split model user_id metric value",
    "inputs": "name sha256 size",
    "chance": "dataset split ties value n",
}
TABLES = {name: tuple(columns.split()) for name, columns in _TABLES.items()}
