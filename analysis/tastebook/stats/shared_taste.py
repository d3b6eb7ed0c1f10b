"""Remove the personal part from a model's predictions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints, in_working_units
from tastebook.stats.ratings import group_means
from tastebook.stats.users import UserScores

LEAST_SHARED = 0.4
"""With less of a model's variance than this in common, the fit has found a taste, and not the shared part."""
_STEPS = 500
_ENOUGH_ROWS, _ENOUGH_RATERS = 100_000, 20
_ROUNDING = 0.01
"""The share of the variance that rounding a model's output may leave unexplained."""
_SMALLEST_SCALE = 0.02


def _fit(predictions: Floats, user: Ints, item: Ints, steps: int) -> tuple[Floats, float]:
    """Fit offset[user] + scale[user] × item_score[item] by alternating least squares. Return each row's item score.

    Scales are positive, since reversing a user's order is personal. The loss is the share of variance that is left.
    """
    users, items = int(user.max()) + 1, int(item.max()) + 1
    sizes = np.maximum(np.bincount(user), 1)

    def user_mean(values: Floats) -> Floats:
        return np.bincount(user, values, users) / sizes

    x = in_working_units(predictions - group_means(predictions, user, users)[user])
    spread = np.sqrt(user_mean(x * x))
    x /= np.where(spread > 0, spread, 1)[user]  # so that a user's scale does not weight the fit
    offset, scale, loss = np.zeros(users), (spread > 0).astype(float), np.inf
    for _ in range(steps):
        weight = scale[user]
        precision = np.maximum(np.bincount(item, weight**2, items), 1e-30)
        score = (np.bincount(item, weight * (x - offset[user]), items) / precision)[item]
        centre = user_mean(score)
        centred = score - centre[user]
        scale = user_mean(centred * x) / np.maximum(user_mean(centred**2), 1e-30)
        scale = np.maximum(scale, _SMALLEST_SCALE * scale.mean()) * (spread > 0)
        offset = -scale * centre
        previous, loss = loss, float(np.mean((x - scale[user] * centred) ** 2))
        if loss < 1e-10 or previous - loss < 1e-7 * loss:
            break
    return score, loss


def shared_part(predictions: Floats, user: Ints, item: Ints) -> Floats:
    """If the fit is perfect but for rounding, the predictions come back as they are, so that their ties survive."""
    score, loss = _fit(predictions, user, item, _STEPS)
    if loss < 1e-10:
        return predictions
    if loss > _ROUNDING:
        return score.round(9)
    order = np.lexsort((score, predictions, user))
    reverses = (np.diff(score[order]) < 0) & (np.diff(user[order]) == 0)
    return score.round(9) if reverses.any() else predictions


class Overlap(NamedTuple):
    """`own` is the part of an item's score that one user supplies, and `fit` the R² of predictions on item scores."""

    own: float
    fit: float

    @property
    def shared(self) -> float:
        """The share of the predictions' variance that users have in common."""
        return (self.fit - self.own) / (1 - self.own)

    def corrected(self, fitted: UserScores, whole: UserScores) -> UserScores:
        """Take each user's own part out of their values for the fitted item scores."""
        a, b = np.array([np.sqrt(self.fit), self.own]) / np.sqrt(
            (1 - self.own) * (self.fit - self.own)
        )
        chance = np.array(
            [[0.5 if metric.scale == "accuracy" else 0.0] for metric in whole.metrics]
        )
        values = chance + a * (fitted.values - chance) - b * (whole.values - chance)
        return replace(fitted, values=values, changes=a * fitted.changes - b * whole.changes)


def overlap(predictions: Floats, scores: Floats, user: Ints, item: Ints) -> Overlap:
    sizes = np.bincount(user)
    n = np.maximum(sizes, 1)
    x = in_working_units(predictions - group_means(predictions, user, len(n))[user])
    s = in_working_units(scores - group_means(scores, user, len(n))[user])
    xx, ss, xs = (np.bincount(user, product) for product in (x * x, s * s, x * s))
    own = float(np.mean((np.bincount(user, 1 / np.bincount(item)[item]) / n)[sizes > 0]))
    if not (varied := (xx > 0) & (ss > 0) & (sizes > 2)).any():
        return Overlap(own, 1.0)
    left = (1 - xs[varied] ** 2 / (xx * ss)[varied]) * (n - 1)[varied] / (n - 2)[varied]
    return Overlap(own, float(1 - left.mean()))


def shared_share(predictions: Floats, user: Ints, item: Ints) -> float:
    """`Overlap.shared`. A large study gives it closely enough from evenly spaced users."""
    raters = np.bincount(item)
    every = min(len(user) // _ENOUGH_ROWS, int(np.median(raters[raters > 0])) // _ENOUGH_RATERS)
    if every > 1:
        kept = np.flatnonzero((np.cumsum(np.bincount(user) > 0) % every == 1)[user])
        predictions, user, item = predictions[kept], user[kept], item[kept]
    return overlap(predictions, shared_part(predictions, user, item), user, item).shared
