"""Regress per-user values on attributes, with errors that allow for shared images."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.stats.estimate import between_runs, satterthwaite, sum_by_key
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
        keys, changes = sum_by_key([keys, covariate.cell_keys], [changes, -fit.params[-1] * covariate.of(metric)[1]])
    user, cluster = np.divmod(keys, outcome.clusters)
    at = [known.name for known in outcome.metrics].index(metric)
    runs = [np.where(np.isnan(each[:, at]), y, each[:, at])[:, users] for each in outcome.runs.values()]
    c, found = max(count_distinct(cluster), 2), []
    for coefficient, error, row in zip(fit.params, fit.bse, inverse, strict=True):
        weights = np.zeros(len(users))
        weights[users] = row
        terms = weights[user] * changes
        images = max(0.0, (c - 1) / c * float((np.bincount(cluster, terms) ** 2).sum() - (terms**2).sum()))
        user_df = min(fit.df_resid, max(1.0, (row**2).sum() ** 2 / (row**4).sum() - 1))
        parts = [(error**2, user_df), (images, c - 1), *(between_runs(values @ row) for values in runs)]
        found.append((float(coefficient), sum(part for part, _ in parts), satterthwaite(*parts)))
    return found
