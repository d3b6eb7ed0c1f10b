"""Regress per-user values on attributes, with errors that allow for shared images."""

from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct, working_unit
from tastebook.stats.estimate import between_runs, satterthwaite, sum_by_key
from tastebook.stats.inference import SMALLEST_ESTIMATE, Contrast, t_test
from tastebook.stats.users import UserScores

_blas = cache(ThreadpoolController)


def regress(
    design: Floats, users: Bools, outcome: UserScores, covariate: UserScores | None, metric: str
) -> list[tuple[float, float, float]]:
    """Return (coefficient, variance, degrees of freedom) for each column of `design`, and then for the covariate.

    statsmodels' HC3 errors treat users as independent. A coefficient is a weighted sum of per-user values, so the
    variance due to images, the two-way jackknife's K with those weights, is added to them, and so is that of runs.
    """
    from statsmodels.regression.linear_model import OLS

    y, changes = outcome.of(metric)
    x = design if covariate is None else np.column_stack([design, covariate.of(metric)[0][users]])
    with _blas().limit(limits=1):  # its sums depend on the number of threads
        fit, inverse = OLS(y[users], x).fit(cov_type="HC3"), np.linalg.pinv(x)
    keys: Ints = outcome.cell_keys
    if covariate is not None:
        keys, changes = sum_by_key(
            [keys, covariate.cell_keys], [changes, -fit.params[-1] * covariate.of(metric)[1]]
        )
    user, cluster = np.divmod(keys, outcome.clusters)
    at = [known.name for known in outcome.metrics].index(metric)
    runs = [
        np.where(np.isnan(each[:, at]), y, each[:, at])[:, users] for each in outcome.runs.values()
    ]
    c, found = max(count_distinct(cluster), 2), []
    for coefficient, error, row in zip(fit.params, fit.bse, inverse, strict=True):
        weights = np.zeros(len(users))
        weights[users] = row
        terms = weights[user] * changes
        images = max(
            0.0, (c - 1) / c * float((np.bincount(cluster, terms) ** 2).sum() - (terms**2).sum())
        )
        user_df = min(fit.df_resid, max(1.0, (row**2).sum() ** 2 / (row**4).sum() - 1))
        parts = [
            (error**2, user_df),
            (images, c - 1),
            *(between_runs(values @ row) for values in runs),
        ]
        found.append((float(coefficient), sum(part for part, _ in parts), satterthwaite(*parts)))
    return found


def _in_working_units(scores: UserScores, metric: str) -> tuple[UserScores, float]:
    """Return scores whose `metric` is safe to square, and the unit that they were divided by."""
    unit = working_unit(scores.of(metric)[0], SMALLEST_ESTIMATE)
    if unit == 1:
        return scores, unit
    runs = {key: values / unit for key, values in scores.runs.items()}
    return replace(
        scores, values=scores.values / unit, changes=scores.changes / unit, runs=runs
    ), unit


def coefficient_tests(
    design: Floats,
    users: Bools,
    outcome: UserScores,
    covariate: UserScores | None,
    metric: str,
    confidence_level: float,
) -> list[Contrast]:
    """Return a t-test of each coefficient of `regress`, on any scale of ratings or scores."""
    outcome, unit = _in_working_units(outcome, metric)
    units = [unit] * design.shape[1]
    if covariate is not None:
        covariate, covariate_unit = _in_working_units(covariate, metric)
        units.append(unit / covariate_unit)
    coefficients = regress(design, users, outcome, covariate, metric)
    return [
        t_test(*coefficient, confidence_level).times(coefficient_unit)
        for coefficient, coefficient_unit in zip(coefficients, units, strict=True)
    ]
