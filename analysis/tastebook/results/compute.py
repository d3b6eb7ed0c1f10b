"""Which analysis makes which table. Importing this loads numba, so only a cache miss does."""

from collections.abc import Callable, Iterable

from tastebook.analyses import audit, describe, metrics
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
    "split_findings": audit.split_findings,
    "model_findings": audit.model_findings,
    "ranking_findings": audit.ranking_findings,
}
