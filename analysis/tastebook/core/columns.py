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
    "coverage": "dataset split model status rows rows_scored n_runs personalised tied_share rows_digest users",
    "judgements": "dataset split judgement position count share",
    "spread": "dataset split model metric p05 p25 p50 p75 p95 n",
    "user_values": "dataset split model user_id metric value",
    "inputs": "name sha256 size source",
    "chance": "dataset split ties value n",
    "subgroups": f"dataset split model attribute group {_MEASURE} {_VALUE} unit size",
    "subgroup_tests": f"""dataset split model attribute {_MEASURE} gap p_value p_adjusted test
        unit groups worst_group best_group detectable_gap uneven_counts""",
    "subgroup_gains": f"""dataset split model baseline attribute group {_MEASURE} difference ci_low ci_high p_value n
        unit size""",
    "regression": f"""dataset split model attribute group reference_group {_MEASURE} coefficient ci_low ci_high
        p_value p_adjusted unadjusted n""",
    "agreement": f"dataset split statistic {_VALUE}",
    "personalisation": "dataset split model metric gain ci_low ci_high p_value value shared_value n",
    "diagnostics": f"dataset split model diagnostic bin position {_VALUE}",
    "generalisation": f"dataset split model {_MEASURE} {_VALUE} native",
    "drops": f"""dataset split model home_dataset home_split {_MEASURE} drop ci_low ci_high p_value
        home_lead away_lead peers""",
    "optimised": f"dataset split model optimised_for {_MEASURE} {_VALUE} value_with_them",
    "kshot": f"dataset split model k metric {_VALUE} few_shot gain gain_low gain_high p_value p_adjusted worse_share",
    "kshot_subgroups": f"dataset split model attribute group k metric {_VALUE}",
    "preferences": f"dataset split attribute group by by_group statistic {_VALUE}",
}
TABLES = {name: tuple(columns.split()) for name, columns in _TABLES.items()}

_TYPES = {
    "str": """dataset split model model_a model_b level metric ties test family severity code message kind role status
        rows_digest judgement interval scored_on user_id attribute group unit statistic baseline worst_group best_group
        reference_group name source sha256 diagnostic bin by by_group home_dataset home_split optimised_for""",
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
    "subgroups": "values by group",
    "subgroup_tests": "tests of the gaps between groups",
    "subgroup_gains": "each group’s difference from the baseline model",
    "regression": "per-user performance against all attributes at once",
    "agreement": "agreement between people, and the crowd reference",
    "personalisation": "the gain from knowing the user",
    "kshot": "the k-shot curves and their gains",
    "kshot_subgroups": "the k-shot curves by group",
    "diagnostics": "the diagnostic curves",
    "generalisation": "models against data sets",
    "drops": "each model’s drop away from its training data",
    "optimised": "values without the images optimised for a model",
    "preferences": "mean ratings and win rates",
    "splits": "the size of each split",
    "judgements": "the distribution of ratings and labels",
    "coverage": "the rows that each model was scored on",
    "spread": "percentiles of the per-user values",
    "chance": "chance under each tie rule",
    "inputs": "the input files’ hashes",
}
"""The tables that a build writes, and what each holds. `user_values` is left out: it names raters."""
