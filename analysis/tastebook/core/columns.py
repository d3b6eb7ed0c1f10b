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

_MEASURE, _VALUE = "level metric ties", "value ci_low ci_high n"
_TABLES = {
    "metrics": f"dataset split model {_MEASURE} {_VALUE} n_runs sd_runs interval tie_threshold k scored_on",
    "comparisons": f"dataset split {_MEASURE} model_a model_b difference ci_low ci_high p_value p_adjusted test family",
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

_TYPES = {
    "str": """dataset split model model_a model_b level metric ties test family severity code message kind role status
        rows_digest judgement interval scored_on user_id attribute group unit statistic baseline worst_group best_group
        reference_group name sha256 diagnostic bin by by_group home_dataset home_split optimised_for""",
    "int64": "n n_runs k rows rows_scored users items clusters count size groups peers",
    "boolean": "personalised native few_shot uneven_counts",
}


def column_type(column: str) -> str:
    """A column has the same type in every table."""
    return next((dtype for dtype, columns in _TYPES.items() if column in columns.split()), "float64")


PUBLISHED = {
    "metrics": "every value and interval",
    "comparisons": "every paired test",
    "findings": "the findings",
    "splits": "the size of each split",
    "judgements": "the distribution of ratings and labels",
    "coverage": "the rows that each model was scored on",
    "spread": "percentiles of the per-user values",
    "chance": "chance under each tie rule",
    "inputs": "the input files’ hashes",
}
"""The tables that a build writes, and what each holds. `user_values` is left out: it names raters."""
