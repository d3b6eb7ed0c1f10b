"""Remove the personal part from a model's predictions."""

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.stats.ratings import group_means

_STEPS = 500
_ROUNDING = 0.01
"""The share of the variance that rounding a model's output may leave unexplained."""
_SMALLEST_SCALE = 0.02


def shared_part(predictions: Floats, user: Ints, item: Ints) -> Floats:
    """Fit offset[user] + scale[user] × item_score[item] by alternating least squares, and return each row's item score.

    Scales are positive, since reversing a user's order is personal. If the fit is perfect but for rounding, the
    predictions come back as they are: they rank as the item scores do, and the fit's noise would break their ties.
    """
    users, items = int(user.max()) + 1, int(item.max()) + 1
    sizes = np.maximum(np.bincount(user), 1)

    def user_mean(values: Floats) -> Floats:
        return np.bincount(user, values, users) / sizes

    x = predictions - group_means(predictions, user, users)[user]
    spread = np.sqrt(user_mean(x * x))
    x /= np.where(spread > 0, spread, 1)[user]  # so that a user's scale does not weight the fit
    offset, scale, loss = np.zeros(users), (spread > 0).astype(float), np.inf
    for _ in range(_STEPS):
        weight = scale[user]
        precision = np.maximum(np.bincount(item, weight**2, items), 1e-30)
        score = (np.bincount(item, weight * (x - offset[user]), items) / precision)[item]
        centre = user_mean(score)
        centred = score - centre[user]
        scale = user_mean(centred * x) / np.maximum(user_mean(centred**2), 1e-30)
        scale = np.maximum(scale, _SMALLEST_SCALE * scale.mean()) * (spread > 0)
        offset = -scale * centre
        previous, loss = loss, float(np.mean((x - scale[user] * centred) ** 2))
        if loss < 1e-10:
            return predictions
        if previous - loss < 1e-7 * loss:
            break
    order = np.lexsort((score, predictions, user))
    reverses = (np.diff(score[order]) < 0) & (np.diff(user[order]) == 0)
    return score.round(9) if reverses.any() or loss > _ROUNDING else predictions
