"""Each model's metrics, and its users' own."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, standard_deviation
from tastebook.core.columns import TIE_CALIBRATED, Measure, Value
from tastebook.core.study import StudyInfo
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats.holm import holm
from tastebook.stats.tie_calibration import calibrate


class Score(NamedTuple):
    measure: Measure
    value: Value
    n_runs: int
    sd_runs: float | None
    interval: str | None
    tie_threshold: float | None
    k: int | None
    scored_on: str
    rank_low: int | None = None
    rank_high: int | None = None


def _threshold(scorer: Scorer, model: str, key: Measure) -> float | None:
    if isinstance(scorer, PairScorer) and key.ties == "pickapic" and not scorer.panel.predictions[model].verdicts:
        return float(np.mean(scorer.thresholds(model)))
    if isinstance(scorer, RatingScorer) and key.metric == TIE_CALIBRATED:
        return float(
            np.mean([calibrate(*scorer.item_means(model, *one)[:2])[1] for run in scorer.passes(model) for one in run])
        )
    return None


def _with_ranks(table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame) -> pd.DataFrame:
    """The best rank is 1 + the models that are significantly better, and the worst follows from those worse."""
    family, lower = ["dataset", "split", *Measure._fields], {one.name for one in info.metrics if one.lower_is_better}
    tests = comparisons[
        comparisons.groupby(family, dropna=False)["p_value"].transform(holm) < 1 - info.settings.confidence_level
    ]
    beaten, beats = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for *key, a, b, difference in tests[[*family, "model_a", "model_b", "difference"]].fillna({"ties": ""}).to_numpy():
        winner, loser = (a, b) if (difference > 0) != (key[3] in lower) else (b, a)
        beats[*key, winner] += 1
        beaten[*key, loser] += 1
    keys = list(map(tuple, table[[*family, "model"]].fillna({"ties": ""}).to_numpy()))
    models = table.groupby(family, dropna=False)["value"].transform("count")
    ranks = {"rank_low": [1 + beaten[key] for key in keys], "rank_high": models - [beats[key] for key in keys]}
    return table.assign(
        **{name: pd.Series(cells, dtype="Int64").where(table["ci_low"].notna()) for name, cells in ranks.items()}
    )


@table("metrics", rows=Score, sees="model", publish="whole", further=True, finish=_with_ranks, needs=["comparisons"])
def metrics(scorer: Scorer, model: str) -> Iterator[Score]:
    """Each model's value and interval, by split, level and metric, and the range of its rank."""
    scores, panel = scorer.scores(model), scorer.panel
    for key, estimate in scores.estimates.items():
        runs = scores.runs[key]
        yield Score(
            key,
            scorer.value(estimate),
            n_runs=len(runs),
            sd_runs=standard_deviation(runs, ddof=1) if len(runs) > 1 else None,
            interval=scorer.method(key.level) if estimate.terms else None,
            tie_threshold=_threshold(scorer, model, key),
            k=panel.k if model in panel.curves else None,
            scored_on="all rows" if panel.queries is None else "each run's rows" if panel.own_splits else "query rows",
        )


class Run(NamedTuple):
    run: str
    measure: Measure
    value: float


@table("runs", rows=Run, sees="model", publish="whole", further=True)
def runs(scorer: Scorer, model: str) -> Iterator[Run]:
    """Each training run's values, for the models that have several."""
    names = scorer.panel.own_splits or scorer.panel.predictions[model].run_names
    for key, values in scorer.scores(model).runs.items() if len(names) > 1 else ():
        yield from (Run(name, key, value) for name, value in zip(names, values, strict=True))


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
    noise_sd: float


def _blurred(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """A percentile is one user's value, or lies between two."""
    return table[table["n"] >= min_size].round(2)


@table("spread", rows=Spread, sees="model", publish=_blurred, further=True)
def spread(scorer: Scorer, model: str) -> Iterator[Spread]:
    """Percentiles of the per-user values. `noise_sd` is how far one user's would move with other images."""
    users = scorer.scores(model).users
    for metric, ids, values in _by_user(scorer, model):
        noise = users.noise_sd(metric) if users else np.nan
        yield Spread._make([metric, *np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist(), len(ids), noise])


class UserValue(NamedTuple):
    user_id: str
    metric: str
    value: float


@table("user_values", rows=UserValue, sees="model", publish="never", further=True)
def user_values(scorer: Scorer, model: str) -> Iterator[UserValue]:
    """Each user's own values, by ID."""
    for metric, ids, values in _by_user(scorer, model):
        yield from (UserValue(user, metric, value) for user, value in zip(ids, values.tolist(), strict=True))
