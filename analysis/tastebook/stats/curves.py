"""Relate predictions to the rating scale: accuracy by rating margin, and PLCC after a logistic fit.

Image quality papers fit a four-parameter logistic curve before they compute PLCC, so that a model
is not penalised for a scale that bends. Throughout, `x` is the predictions and `y` the ratings.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.special import log_expit
from threadpoolctl import ThreadpoolController

from tastebook.core.arrays import Floats, Ints, argsort, standard_deviation
from tastebook.stats.layout import Layout

# A scale is coarse if at most 12 values, each with at least 0.2% of the ratings, cover 99% of them.
_MOST_POINTS = 12
_COMMON_POINT_SHARE = 0.002
_ON_POINTS_SHARE = 0.99
_FEWEST_TO_FIT = 8

FEWEST_TO_AVERAGE = 100
"""The fewest rows of a user or a prompt whose logistic PLCC counts towards a mean.

PLCC comes out too high on the rows that the curve was fitted to, and averaging over users does not
reduce this bias. With a true PLCC of 0.6, the bias is about 0.13 with 12 rows and 0.01 with 100.
"""

# A curve's shape is its centre and the logarithm of its width, on standardised predictions.
_SHAPE_BOUNDS = ((-10.0, 10.0), (-4.0, 5.0))
_START_LOG_WIDTHS = (-3.5, -2.0, -0.5, 2.0)
_START_QUANTILES = np.linspace(0, 1, 41)
_MOST_START_POINTS = 2000


def scale_points(ratings: Floats) -> Floats | None:
    """Return the points of a coarse rating scale, such as 1 to 5, or None for a fine one."""
    points, uses = np.unique(ratings, return_counts=True)
    # Averaged repeats leave a few ratings between the points, so rare values are ignored.
    common = uses >= _COMMON_POINT_SHARE * len(ratings)
    if uses[common].sum() >= _ON_POINTS_SHARE * len(ratings) and common.sum() <= _MOST_POINTS:
        return points[common]
    return None


def _dense_ranks_within_users(x: Floats, layout: Layout) -> Ints:
    """Rank each user's values from 0. Equal values share a rank, and no rank is skipped."""
    by_x = argsort(x, layout.user)
    steps = np.cumsum(np.append(False, np.diff(x[by_x]) != 0))
    rank = np.empty(len(x), np.int64)
    rank[by_x] = steps - steps[layout.user_starts[layout.user]]
    return rank


def accuracy_by_margin(x: Floats, y: Floats, layout: Layout, edges: Floats) -> tuple[Floats, Ints]:
    """Return the users' mean pairwise accuracy in each band of margins, and its number of pairs.

    A pair's margin is the gap between its two ratings. A band runs from above one edge up to the
    next, and the last has no upper end.
    """
    from tastebook.stats import kernels

    by_y = argsort(y, layout.user)
    rank = _dense_ranks_within_users(x, layout)[by_y]
    beyond_edge = np.array(
        [
            kernels.concordance_beyond(rank, y[by_y], layout.user_starts, edge)
            for edge in [*edges, np.inf]
        ]
    )
    in_band = beyond_edge[:-1] - beyond_edge[1:]
    # Both are bands × users. The balance is the concordant pairs minus the discordant ones.
    pairs, balance = in_band.transpose(1, 0, 2)
    users = np.count_nonzero(pairs, axis=1)
    summed_balance = (balance / np.maximum(pairs, 1)).sum(axis=1)
    accuracy = 0.5 + 0.5 * summed_balance / np.where(users, users, np.nan)
    return accuracy, pairs.sum(axis=1)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / standard_deviation(values)


def _rising_curves(x: Floats, centres: Floats, log_width: float) -> Floats:
    """Return a row of standardised values of the logistic curve for each centre."""
    # Far into a tail, the curve rounds to all 0 or all 1. So we work in logarithms, from the
    # asymptote that most of the points are near. Standardising undoes the shift and the scale.
    side = np.where(centres >= 0, 1.0, -1.0)[:, None]
    logs = log_expit(side * (x - centres[:, None]) / np.exp(log_width))
    values = side * np.exp(logs - logs.max(axis=1, keepdims=True))
    values -= values.mean(axis=1, keepdims=True)
    return values / np.sqrt((values**2).mean(axis=1, keepdims=True))


def _starts(x: Floats, y: Floats) -> list[tuple[float, float]]:
    """Return the best shape on a grid of centres, for each of several widths."""
    if len(x) > _MOST_START_POINTS:  # the means of equal bins are enough to choose a start
        order = np.argsort(x, kind="stable")
        bins = np.arange(len(x)) * _MOST_START_POINTS // len(x)
        sizes = np.bincount(bins)
        x = np.bincount(bins, x[order]) / sizes
        y = np.bincount(bins, y[order]) / sizes
    centres = np.clip(np.quantile(x, _START_QUANTILES), *_SHAPE_BOUNDS[0])
    starts = []
    for log_width in _START_LOG_WIDTHS:
        agreement = (_rising_curves(x, centres, log_width) * y).mean(axis=1)
        starts.append((float(centres[agreement.argmax()]), log_width))
    return starts


def _negative_plcc(shape: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
    """Return minus the correlation of a curve with the ratings, and its gradient in the shape."""
    centre, log_width = shape
    width = np.exp(log_width)
    side = 1.0 if centre >= 0 else -1.0  # as in `_rising_curves`
    z = (x - centre) / width
    logs = log_expit(side * z)
    height = np.exp(logs - logs.max())
    curve = side * (height - height.sum() / len(x))
    length = np.sqrt((curve**2).sum() * len(x))
    plcc = (curve * y).sum() / length

    slope = -height * np.expm1(logs)  # of the curve, in z
    change_by_z = slope * (y - plcc * curve * len(x) / length) / length
    return -plcc, np.array([change_by_z.sum() / width, (change_by_z * z).sum()])


@cache  # finding the libraries takes longer than a fit
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@lru_cache(maxsize=1)  # a value and its deletions ask for the same fit in turn
def _best_shape(x_bytes: bytes, y_bytes: bytes) -> Floats:
    """Return the shape of the rising curve that correlates best with the ratings."""
    from scipy.optimize import minimize

    data = (np.frombuffer(x_bytes), np.frombuffer(y_bytes))
    # The optimiser's matrices are tiny, so BLAS's threads would only spin while they wait.
    with _thread_pools().limit(limits=1, user_api="blas"):
        fits = [
            minimize(_negative_plcc, start, data, method="L-BFGS-B", jac=True, bounds=_SHAPE_BOUNDS)
            for start in _starts(*data)
        ]
    return min(fits, key=lambda fit: fit.fun).x


def _logistic(x: Floats, y: Floats) -> Floats:
    """Fit the best rising four-parameter logistic to z-scores, and return its values as z-scores.

    The two asymptotes do not change a correlation, so only the centre and the width are searched.
    We avoid plain least squares, which would also accept a falling curve. A model that ranks the
    images backwards would then get a high PLCC.
    """
    shape = _best_shape(x.astype(float).tobytes(), y.astype(float).tobytes())
    return _rising_curves(x, shape[:1], shape[1])[0]


def logistic_plcc(x: Floats, y: Floats) -> float:
    """Return PLCC after the logistic fit. It is 0 for constant predictions."""
    if len(x) < _FEWEST_TO_FIT or y.min() == y.max():
        return np.nan
    if x.min() == x.max():
        return 0.0
    y = _standard(y)
    fitted = _logistic(_standard(x), y)
    return float(np.mean(fitted * y))


def logistic_bias(plcc: Floats, rows: Ints) -> Floats:
    """Return about how much of each fitted PLCC is due to fitting the curve on the scored rows.

    This is the shrinkage of an adjusted R². In simulations, the search for a centre and a width
    costs about three degrees of freedom.
    """
    shrunk = np.sqrt(np.maximum(plcc**2 - 3 * (1 - plcc**2) / rows, 0))
    return np.abs(plcc) - shrunk


def logistic_deletions(x: Floats, y: Floats) -> Floats:
    """Return how `logistic_plcc` changes when each row alone is left out.

    The curve is held fixed. It maximises the correlation, so refitting it would change nothing to
    first order.
    """
    if x.min() == x.max():
        return np.zeros(len(x))
    n = len(x)
    y = _standard(y)
    fitted = _logistic(_standard(x), y)
    r = np.mean(fitted * y)
    # Pearson's correlation of z-scores without one row has a closed form.
    covariance = (n - 1) * r - fitted * y
    variances = (n - 1 - fitted**2) * (n - 1 - y**2)
    return covariance / np.sqrt(np.where(variances > 1e-9, variances, np.nan)) - r
