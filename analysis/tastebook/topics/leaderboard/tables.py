"""Each model's metrics, and its users' own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.columns import Measure, Value
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer


class Score(NamedTuple):
    measure: Measure
    value: Value
    n_runs: int
    sd_runs: float | None
    interval: str | None
    tie_threshold: float | None
    k: int | None
    scored_on: str


def _threshold(scorer: Scorer, model: str, key: Measure) -> float | None:
    if isinstance(scorer, PairScorer) and key.ties == "pickapic" and not scorer.panel.predictions[model].verdicts:
        return float(np.mean(scorer.thresholds(model)))
    return None


@table("metrics", rows=Score, sees="model", publish="whole", further=True)
def metrics(scorer: Scorer, model: str) -> Iterator[Score]:
    """Each model's value and interval, by split, level and metric."""
    scores, panel = scorer.scores(model), scorer.panel
    for key, estimate in scores.estimates.items():
        runs = scores.runs[key]
        yield Score(
            key,
            scorer.value(estimate),
            n_runs=len(runs),
            sd_runs=float(np.std(runs, ddof=1)) if len(runs) > 1 else None,
            interval=scorer.method(key.level) if estimate.terms else None,
            tie_threshold=_threshold(scorer, model, key),
            k=panel.k if model in panel.curves else None,
            scored_on="all rows" if panel.queries is None else "query rows",
        )


def _by_user(scorer: Scorer, model: str) -> Iterator[tuple[str, pd.Index, Floats]]:
    """Each metric, with the scored users' IDs and values."""
    if (users := scorer.scores(model).users) and users.scored.any():
        ids = scorer.panel.dataset.users.index[users.scored]
        yield from ((metric.name, ids, users.of(metric.name)[0][users.scored]) for metric in users.metrics)


class Spread(NamedTuple):
    metric: str
    p05: float
    p25: float
    p50: float
    p75: float
    p95: float
    n: int


@table("spread", rows=Spread, sees="model", publish="whole", further=True)
def spread(scorer: Scorer, model: str) -> Iterator[Spread]:
    """Percentiles of the per-user values."""
    for metric, ids, values in _by_user(scorer, model):
        yield Spread._make([metric, *np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist(), len(ids)])


class UserValue(NamedTuple):
    user_id: str
    metric: str
    value: float


@table("user_values", rows=UserValue, sees="model", publish="never", further=True)
def user_values(scorer: Scorer, model: str) -> Iterator[UserValue]:
    """Each user's own values, by ID."""
    for metric, ids, values in _by_user(scorer, model):
        yield from (UserValue(user, metric, value) for user, value in zip(ids, values.tolist(), strict=True))
