"""Which analysis makes which table. Importing this loads numba, so only a cache miss does."""

from collections.abc import Callable, Iterable

from tastebook.analyses import (
    agreement,
    audit_data,
    audit_models,
    describe,
    diagnostics,
    generalisation,
    kshot,
    metrics,
    personalisation,
    preferences,
    regression,
    subgroups,
)
from tastebook.analyses.scoring import Scorer
from tastebook.core.columns import Row

__all__ = ["ANALYSES", "Scorer"]

ANALYSES: dict[str, Callable[..., Iterable[Row]]] = {
    "metrics": metrics.metrics,
    "comparisons": metrics.comparisons,
    "spread": metrics.spread,
    "user_values": metrics.user_values,
    "chance": metrics.chance,
    "splits": describe.splits,
    "judgements": describe.judgements,
    "coverage": describe.coverage,
    "subgroups": subgroups.subgroups,
    "subgroup_tests": subgroups.subgroup_tests,
    "subgroup_gains": subgroups.subgroup_gains,
    "regression": regression.regression,
    "agreement": agreement.agreement,
    "personalisation": personalisation.personalisation,
    "diagnostics": diagnostics.diagnostics,
    "generalisation": generalisation.generalisation,
    "drops": generalisation.drops,
    "optimised": generalisation.optimised,
    "preferences": preferences.preferences,
    "kshot": kshot.kshot,
    "kshot_subgroups": kshot.kshot_subgroups,
    "study_findings": audit_models.study_findings,
    "split_findings": audit_data.split_findings,
    "model_findings": audit_models.model_findings,
    "ranking_findings": audit_models.ranking_findings,
}
