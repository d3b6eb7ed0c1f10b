"""The built-in metrics."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats, working_unit
from tastebook.core.columns import ACCURACY, SROCC, TIE_CALIBRATED
from tastebook.core.errors import InputError, suggest
from tastebook.core.metric import Metric
from tastebook.stats import curves, tie_calibration

Metrics = tuple[Metric, ...]


def correlations(predictions: ArrayLike, ratings: ArrayLike) -> dict[str, float]:
    """Return the compiled metrics over all rows. They are NaN when the ratings are constant."""
    from tastebook.stats import kernels

    x, y = (np.require(values, np.float64, ["C", "W"]) for values in (predictions, ratings))
    values, _ = kernels.score_groups(
        x, y, np.argsort(x), np.argsort(y), np.array([0, len(x)]), np.empty(0, np.int64)
    )
    return {
        metric.name: value for metric, value in zip(CORE_METRICS, values[0].tolist(), strict=True)
    }


def _compiled(name: str, x: Floats, y: Floats) -> float:
    return correlations(x, y)[name]


CORE_METRICS: Metrics = (
    Metric(SROCC, partial(_compiled, SROCC), label="SROCC", scale="correlation"),
    Metric("plcc", partial(_compiled, "plcc"), label="PLCC", scale="correlation"),
    Metric("krcc", partial(_compiled, "krcc"), label="tau-b", scale="correlation"),
    Metric(ACCURACY, partial(_compiled, ACCURACY), label="pairwise accuracy", scale="accuracy"),
)
"""The metrics that one pass of the kernel gives, in the order of its outputs."""


def _means_without(values: Floats) -> Floats:
    return np.maximum(values.sum() - values, 0) / (len(values) - 1)


def _mae(x: Floats, y: Floats) -> float:
    return float(np.abs(x - y).mean())


def _mae_deletions(x: Floats, y: Floats) -> Floats:
    return _means_without(np.abs(x - y)) - _mae(x, y)


def _rmse(x: Floats, y: Floats) -> float:
    errors = x - y
    unit = working_unit(errors)
    return float(np.sqrt(((errors / unit) ** 2).mean())) * unit


def _rmse_deletions(x: Floats, y: Floats) -> Floats:
    errors = x - y
    unit = working_unit(errors)
    return np.sqrt(_means_without((errors / unit) ** 2)) * unit - _rmse(x, y)


ERRORS: Metrics = (
    Metric(
        "rmse",
        _rmse,
        label="RMSE",
        scale="positive",
        lower_is_better=True,
        deletions=_rmse_deletions,
    ),
    Metric(
        "mae", _mae, label="MAE", scale="positive", lower_is_better=True, deletions=_mae_deletions
    ),
)
"""These presume predictions on the rating scale."""

LOGISTIC = Metric(
    "plcc_logistic",
    curves.logistic_plcc,
    label="PLCC after logistic fit",
    scale="correlation",
    deletions=curves.logistic_deletions,
)
_TIE_CALIBRATED = Metric(
    TIE_CALIBRATED,
    tie_calibration.accuracy,
    label="tie-calibrated accuracy",
    scale="accuracy",
    deletions=tie_calibration.deletions,
)
BUILT_IN = {metric.name: metric for metric in (*CORE_METRICS, *ERRORS, LOGISTIC, _TIE_CALIBRATED)}


def too_few_to_average(metric: Metric, rows: int) -> bool:
    """Say whether a user or a prompt has so few rows that its value would bias their mean."""
    return metric == LOGISTIC and rows < curves.FEWEST_TO_AVERAGE


def resolve(asked: Iterable[object], own: Iterable[Metric] = ()) -> Metrics:
    """Turn names into metrics. One name may mean one metric only."""
    known, found = BUILT_IN | {metric.name: metric for metric in own}, {}
    for metric in asked:
        if isinstance(metric, str) and metric in known:
            metric = known[metric]
        if not isinstance(metric, Metric):
            raise InputError(
                f'There is no metric "{metric}". {suggest(metric, known)} For your own, make a tastebook.Metric.'
            )
        if known.setdefault(metric.name, metric) != metric:
            raise InputError(f'Two metrics are named "{metric.name}". Give yours another name.')
        found[metric.name] = metric
    return tuple(found.values())


def batches(metrics: Iterable[Metric]) -> list[Metrics]:
    """The compiled metrics are scored together, and any other by itself."""
    return list(
        dict.fromkeys(CORE_METRICS if metric in CORE_METRICS else (metric,) for metric in metrics)
    )
