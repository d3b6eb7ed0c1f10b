"""Accuracy by rating margin, and PLCC after a logistic fit."""

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.sorting import argsort
from tastebook.stats import kernels
from tastebook.stats.layout import Layout


def accuracy_by_margin(x: Floats, y: Floats, layout: Layout, edges: Floats) -> tuple[Floats, Ints]:
    """For each margin above one edge and up to the next, the mean over users of their accuracy, and its pairs."""
    by_x = argsort(x, layout.user)
    steps = np.cumsum(np.append(False, np.diff(x[by_x]) != 0))
    rank = np.empty(len(x), np.int64)
    rank[by_x] = steps - steps[layout.user_starts[layout.user]]
    by_y = argsort(y, layout.user)
    beyond = np.array(
        [kernels.concordance_beyond(rank[by_y], y[by_y], layout.user_starts, edge) for edge in [*edges, np.inf]]
    )
    pairs, balance = (beyond[:-1] - beyond[1:]).transpose(1, 0, 2)
    users = np.count_nonzero(pairs, axis=1)
    return 0.5 + 0.5 * (balance / np.maximum(pairs, 1)).sum(axis=1) / np.where(users, users, np.nan), pairs.sum(axis=1)


def logistic_plcc(x: Floats, y: Floats) -> float:
    """PLCC after fitting the four-parameter logistic from x to y. The curve must rise, so the sign survives."""
    from scipy.optimize import least_squares
    from scipy.special import expit

    if len(x) < 8 or y.min() == y.max():
        return np.nan
    if x.min() == x.max():
        return 0.0
    x, y = ((values - values.mean()) / values.std() for values in (x, y))

    def curve(shape: Floats) -> Floats:
        rising = expit((x - shape[0]) / np.exp(shape[1]))
        return (rising - rising.mean()) / max(float(rising.std()), 1e-12)

    def residuals(shape: Floats) -> Floats:  # the two linear parameters have a closed form
        fitted = curve(shape)
        return y - np.mean(fitted * y) * fitted

    fits = [least_squares(residuals, [0.0, width], bounds=([-10, -4], [10, 5]), ftol=1e-7) for width in (-1.0, 2.0)]
    return float(np.mean(curve(min(fits, key=lambda fit: fit.cost).x) * y))
