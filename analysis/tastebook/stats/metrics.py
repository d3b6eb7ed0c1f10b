"""Define the built-in metrics, and look metrics up by name.

The four core metrics (SROCC, PLCC, tau-b and pairwise accuracy) are always scored, by one compiled
kernel. The others are extra metrics, which a study asks for. `x` is predictions, and `y` ratings.
"""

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
    """Return the core metrics over all rows. They are NaN when the ratings are constant."""
    from tastebook.stats import kernels

    # numba compiles anew for a read-only or strided array.
    x = np.require(predictions, np.float64, ["C", "W"])
    y = np.require(ratings, np.float64, ["C", "W"])
    one_group = np.array([0, len(x)])
    no_cells = np.empty(0, np.int64)
    values, _ = kernels.score_groups(x, y, np.argsort(x), np.argsort(y), one_group, no_cells)
    names = [metric.name for metric in CORE_METRICS]
    return dict(zip(names, values[0].tolist(), strict=True))


def _core(name: str, x: Floats, y: Floats) -> float:
    return correlations(x, y)[name]


CORE_METRICS: Metrics = (
    Metric(SROCC, partial(_core, SROCC), label="SROCC", scale="correlation"),
    Metric("plcc", partial(_core, "plcc"), label="PLCC", scale="correlation"),
    Metric("krcc", partial(_core, "krcc"), label="tau-b", scale="correlation"),
    Metric(ACCURACY, partial(_core, ACCURACY), label="pairwise accuracy", scale="accuracy"),
)
"""The metrics that one pass of the kernel gives, in the order of its outputs."""


def _means_without(values: Floats) -> Floats:
    """Return, for each of some non-negative values, the mean of the others."""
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


def resolve(requested: Iterable[object], custom: Iterable[Metric] = ()) -> Metrics:
    """Return the distinct metrics that were requested, each by name or as a `Metric`.

    A name is that of a built-in metric or of one in `custom`. One name may mean one metric only.
    """
    by_name = BUILT_IN | {metric.name: metric for metric in custom}
    resolved = {}
    for metric in requested:
        if isinstance(metric, str) and metric in by_name:
            metric = by_name[metric]
        if not isinstance(metric, Metric):
            raise InputError(
                f'There is no metric "{metric}". {suggest(metric, by_name)} '
                "For your own, make a tastebook.Metric."
            )
        if by_name.setdefault(metric.name, metric) != metric:
            raise InputError(f'Two metrics are named "{metric.name}". Give yours another name.')
        resolved[metric.name] = metric
    return tuple(resolved.values())


def batches(metrics: Iterable[Metric]) -> list[Metrics]:
    """Group metrics as they are scored: the core metrics together, and any other by itself."""
    batch_of_each = [CORE_METRICS if metric in CORE_METRICS else (metric,) for metric in metrics]
    return list(dict.fromkeys(batch_of_each))


def has_own_metric(metrics: Iterable[Metric]) -> bool:
    """Say whether any of some metrics is the user's code, which no digest covers."""
    return any(metric.name not in BUILT_IN for metric in metrics)
