"""Regress per-user values on attributes, with errors that allow for shared images.

statsmodels' HC3 errors treat users as independent, but users who saw the same images are not. A
coefficient is a weighted sum of per-user values, so we add the two-way jackknife's K (see
`estimate.py`) with those weights. We add the variance between training runs too.

K is the covariance between different users that shared images cause. It is computed from
"changes": how far each user's value moves when one cluster of images is deleted.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct, working_unit
from tastebook.stats.estimate import between_runs, satterthwaite, sum_by_key
from tastebook.stats.inference import SMALLEST_ESTIMATE, Contrast, t_test
from tastebook.stats.users import UserScores

_blas = cache(ThreadpoolController)


def _variance_from_images(weighted_changes: Floats, cluster: Ints, clusters: int) -> float:
    """Return K: the products of different users' changes on the same cluster, summed."""
    all_products = (np.bincount(cluster, weighted_changes) ** 2).sum()
    same_user = (weighted_changes**2).sum()
    return max(0.0, (clusters - 1) / clusters * float(all_products - same_user))


def _values_by_run(outcome: UserScores, metric: str, users: Bools) -> list[Floats]:
    """Return an array of training runs × users for each entry of `outcome.runs`.

    Where a user was not scored in a run, their mean over the other runs stands in.
    """
    position = outcome.position(metric)
    by_run = []
    for run_values in outcome.runs.values():
        values = run_values[:, position]
        filled = np.where(np.isnan(values), outcome.values[position], values)
        by_run.append(filled[:, users])
    return by_run


def regress(
    design: Floats, users: Bools, outcome: UserScores, covariate: UserScores | None, metric: str
) -> list[tuple[float, float, float]]:
    """Return a (coefficient, variance, degrees of freedom) for each column of `design`.

    `design` has a row for each user that `users` marks. The covariate's result, if any, comes last.
    """
    from statsmodels.regression.linear_model import OLS

    y, changes = outcome.of(metric)
    x = design
    if covariate is not None:
        covariate_values, covariate_changes = covariate.of(metric)
        x = np.column_stack([design, covariate_values[users]])
    with _blas().limit(limits=1):  # its sums depend on the number of threads
        fit = OLS(y[users], x).fit(cov_type="HC3")
        weights_by_coefficient = np.linalg.pinv(x)

    keys = outcome.cell_keys
    if covariate is not None:
        # Deleting an image moves the covariate too. What counts is the change in the residual.
        explained = fit.params[-1] * covariate_changes
        keys, changes = sum_by_key([keys, covariate.cell_keys], [changes, -explained])
    user, cluster = np.divmod(keys, outcome.clusters)
    clusters = max(count_distinct(cluster), 2)
    runs = _values_by_run(outcome, metric, users)

    results = []
    for coefficient, error, weights in zip(
        fit.params, fit.bse, weights_by_coefficient, strict=True
    ):
        weight_of_user = np.zeros(len(users))
        weight_of_user[users] = weights
        from_images = _variance_from_images(weight_of_user[user] * changes, cluster, clusters)
        # A small group's coefficient rests on few users, however many the regression has.
        effective_users = (weights**2).sum() ** 2 / (weights**4).sum()
        user_df = min(fit.df_resid, max(1.0, effective_users - 1))
        parts = [(error**2, user_df), (from_images, clusters - 1)]
        parts += [between_runs(values @ weights) for values in runs]
        variance = sum(part for part, _ in parts)
        results.append((float(coefficient), variance, satterthwaite(*parts)))
    return results


def _in_working_units(scores: UserScores, metric: str) -> tuple[UserScores, float]:
    """Return scores whose `metric` is safe to square, and the unit that they were divided by."""
    values, _ = scores.of(metric)
    unit = working_unit(values, SMALLEST_ESTIMATE)
    if unit == 1:
        return scores, unit
    runs = {key: by_run / unit for key, by_run in scores.runs.items()}
    scaled = replace(scores, values=scores.values / unit, changes=scores.changes / unit, runs=runs)
    return scaled, unit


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
