"""Each model's metrics, and the paired comparison of two models."""

from collections.abc import Iterator

import numpy as np

from tastebook.analyses.scoring import Scorer
from tastebook.core.columns import METRICS, A, B, Row
from tastebook.stats import pairs

_QUANTILES = {"p05": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95}


def metrics(scorer: Scorer, model: str) -> Iterator[Row]:
    scores, panel = scorer.scores(model), scorer.panel
    for key, estimate in scores.estimates.items():
        runs = scores.runs[key]
        thresholded = key.ties == "pickapic" and not panel.predictions[model].verdicts
        yield {
            **key._asdict(),
            **scorer.cells(estimate),
            "n_runs": len(runs),
            "sd_runs": float(np.std(runs, ddof=1)) if len(runs) > 1 else None,
            "interval": scorer.method(key.level) if estimate.terms else None,
            "tie_threshold": float(np.mean(scorer.thresholds(model))) if thresholded else None,
            "k": panel.k if model in panel.curves else None,
            "scored_on": "all rows" if panel.queries is None else "query rows",
        }


def comparisons(scorer: Scorer, model_a: str, model_b: str) -> Iterator[Row]:
    a, b = scorer.scores(model_a).estimates, scorer.scores(model_b).estimates
    for key in a:
        if key in b:
            test = f"paired jackknife t test, {scorer.method(key.level)}" if a[key].terms and b[key].terms else None
            yield {**key._asdict(), **scorer.compare(a[key], b[key])._asdict(), "test": test}


def spread(scorer: Scorer, model: str) -> Iterator[Row]:
    """Quantiles of the per-user values."""
    users = scorer.scores(model).users
    if users is not None and users.scored.any():
        for metric, values in zip(METRICS, users.values[:, users.scored], strict=True):
            quantiles = np.quantile(values, list(_QUANTILES.values())).tolist()
            yield {"metric": metric, **dict(zip(_QUANTILES, quantiles, strict=True)), "n": len(values)}


def user_values(scorer: Scorer, model: str) -> Iterator[Row]:
    users = scorer.scores(model).users
    if users is not None:
        ids = scorer.panel.dataset.users.index[users.scored]
        for metric, values in zip(METRICS, users.values[:, users.scored].tolist(), strict=True):
            yield from ({"user_id": user, "metric": metric, "value": v} for user, v in zip(ids, values, strict=True))


def chance(scorer: Scorer) -> Iterator[Row]:
    """What a coin that picks a or b would earn under each rule."""
    if scorer.info.kind == "pairs":
        label = scorer.panel.rows["label"]
        for rule in scorer.rules(verdicts=True):
            credit = sum(pairs.credit(np.full(len(label), side), label, rule) for side in (A, B))
            estimate = scorer.accuracy(np.divide(credit, 2), rule)
            yield {"ties": rule, "value": estimate.value, "n": estimate.n}
