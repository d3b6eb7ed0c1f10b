"""A rating scale's points, accuracy by rating margin, and PLCC after a logistic fit."""

import numpy as np

from tastebook.core.arrays import Floats, Ints, standard_deviation
from tastebook.core.sorting import argsort
from tastebook.stats.layout import Layout

_MOST_POINTS = 12
_FEWEST_TO_FIT = 8


def scale_points(ratings: Floats) -> Floats | None:
    """The points of a coarse rating scale, or None for a fine one. Averaged repeats leave a few ratings in between."""
    points, uses = np.unique(ratings, return_counts=True)
    common = uses >= 0.002 * len(ratings)
    return points[common] if uses[common].sum() >= 0.99 * len(ratings) and common.sum() <= _MOST_POINTS else None


def accuracy_by_margin(x: Floats, y: Floats, layout: Layout, edges: Floats) -> tuple[Floats, Ints]:
    """For each margin above one edge and up to the next, the mean over users of their accuracy, and its pairs."""
    from tastebook.stats import kernels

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


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / standard_deviation(values)


def _logistic(x: Floats, y: Floats) -> Floats:
    """Fit the four-parameter logistic to standard scores, and return its own. It must rise, so the sign survives."""
    from scipy.optimize import least_squares
    from scipy.special import expit

    def curve(shape: Floats) -> Floats:
        rising = expit((x - shape[0]) / np.exp(shape[1]))
        return (rising - rising.mean()) / max(float(rising.std()), 1e-12)

    def residuals(shape: Floats) -> Floats:  # the two linear parameters have a closed form
        fitted = curve(shape)
        return y - np.mean(fitted * y) * fitted

    fits = [least_squares(residuals, [0.0, width], bounds=([-10, -4], [10, 5]), ftol=1e-7) for width in (-1.0, 2.0)]
    return curve(min(fits, key=lambda fit: fit.cost).x)


def logistic_plcc(x: Floats, y: Floats) -> float:
    if len(x) < _FEWEST_TO_FIT or y.min() == y.max():
        return np.nan
    return 0.0 if x.min() == x.max() else float(np.mean(_logistic(_standard(x), _standard(y)) * _standard(y)))


def logistic_deletions(x: Floats, y: Floats) -> Floats:
    """The curve is held fixed: it maximises the correlation, so refitting it changes nothing to first order."""
    if x.min() == x.max():
        return np.zeros(len(x))
    n, y = len(x), _standard(y)
    fitted = _logistic(_standard(x), y)
    r, spread = np.mean(fitted * y), (n - 1 - fitted**2) * (n - 1 - y**2)
    return ((n - 1) * r - fitted * y) / np.sqrt(np.where(spread > 1e-9, spread, np.nan)) - r
