"""Remove the personal part from a model's predictions, to see what personalisation adds.

We fit `offset[user] + scale[user] × item_score[item]` to the predictions. An offset and a positive
scale do not change a user's ranking, so the item scores are what the model predicts for everyone.
Each user also contributes to those scores, and `Overlap` takes that contribution out again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints, in_working_units
from tastebook.stats.ratings import group_means
from tastebook.stats.users import UserScores

LEAST_SHARED = 0.4
"""The least share of a model's variance that users must have in common.

Below it, the fitted item scores follow one taste among several, and are not a shared part.
"""
_STEPS = 500
_ENOUGH_ROWS = 100_000
_ENOUGH_RATERS = 20
_PERFECT_FIT = 1e-10
_ROUNDING = 0.01
"""The share of the variance that rounding a model's output may leave unexplained."""
_SMALLEST_SCALE = 0.02
"""The floor on a user's scale, as a share of the mean scale.

A negative scale would reverse the shared order for that user, which is itself personalisation.
"""


def _fit(predictions: Floats, user: Ints, item: Ints, steps: int) -> tuple[Floats, float]:
    """Fit the offsets, scales and item scores by alternating least squares.

    Return each row's item score, and the loss: the share of the variance that is left.
    """
    users = int(user.max()) + 1
    items = int(item.max()) + 1
    sizes = np.maximum(np.bincount(user), 1)

    def user_mean(values: Floats) -> Floats:
        return np.bincount(user, values, users) / sizes

    x = in_working_units(predictions - group_means(predictions, user, users)[user])
    spread = np.sqrt(user_mean(x * x))
    x /= np.where(spread > 0, spread, 1)[user]  # so that a user's scale does not weight the fit
    offset = np.zeros(users)
    scale = (spread > 0).astype(float)
    loss = np.inf
    for _ in range(steps):
        # Hold the users' offsets and scales fixed, and solve for the item scores.
        weight = scale[user]
        precision = np.maximum(np.bincount(item, weight**2, items), 1e-30)
        score = (np.bincount(item, weight * (x - offset[user]), items) / precision)[item]
        # Hold the item scores fixed, and regress each user's predictions on them.
        centre = user_mean(score)
        centred = score - centre[user]
        scale = user_mean(centred * x) / np.maximum(user_mean(centred**2), 1e-30)
        scale = np.maximum(scale, _SMALLEST_SCALE * scale.mean()) * (spread > 0)
        offset = -scale * centre
        previous = loss
        loss = float(np.mean((x - scale[user] * centred) ** 2))
        if loss < _PERFECT_FIT or previous - loss < 1e-7 * loss:
            break
    return score, loss


def shared_part(predictions: Floats, user: Ints, item: Ints) -> Floats:
    """Return, for each row, the score that the model gives its image for everyone.

    If the fit is perfect but for rounding, the predictions come back as they are, so that their
    ties survive.
    """
    score, loss = _fit(predictions, user, item, _STEPS)
    if loss < _PERFECT_FIT:
        return predictions
    if loss > _ROUNDING:
        return score.round(9)
    # Rounding can tie two images, but it cannot reverse their order.
    order = np.lexsort((score, predictions, user))
    reverses = (np.diff(score[order]) < 0) & (np.diff(user[order]) == 0)
    return score.round(9) if reverses.any() else predictions


class Overlap(NamedTuple):
    """How far the fitted item scores overlap with each user's own predictions.

    `own_share` is the part of an item's score that one user supplies: the mean of 1 ÷ its raters.
    `r_squared` is the users' mean adjusted R² of predictions on item scores.
    """

    own_share: float
    r_squared: float

    @property
    def shared(self) -> float:
        """Return the share of the predictions' variance that users have in common."""
        return (self.r_squared - self.own_share) / (1 - self.own_share)

    def corrected(self, fitted: UserScores, whole: UserScores) -> UserScores:
        """Take each user's own part out of their values for the fitted item scores.

        `whole` scores the model's real predictions. The formula is for correlations, so an accuracy
        is first centred on chance. The methods chapter gives it under "Personalisation gain".
        """
        norm = np.sqrt((1 - self.own_share) * (self.r_squared - self.own_share))
        fitted_weight = np.sqrt(self.r_squared) / norm
        whole_weight = self.own_share / norm
        chance = np.array(
            [[0.5 if metric.scale == "accuracy" else 0.0] for metric in whole.metrics]
        )
        fitted_part = fitted_weight * (fitted.values - chance)
        own_part = whole_weight * (whole.values - chance)
        changes = fitted_weight * fitted.changes - whole_weight * whole.changes
        return replace(fitted, values=chance + fitted_part - own_part, changes=changes)


def overlap(predictions: Floats, scores: Floats, user: Ints, item: Ints) -> Overlap:
    """Return the `Overlap` of some predictions with the item `scores` that were fitted to them."""
    sizes = np.bincount(user)
    n = np.maximum(sizes, 1)
    share_of_item = 1 / np.bincount(item)[item]
    share_by_user = np.bincount(user, share_of_item) / n
    own_share = float(np.mean(share_by_user[sizes > 0]))

    x = in_working_units(predictions - group_means(predictions, user, len(n))[user])
    s = in_working_units(scores - group_means(scores, user, len(n))[user])
    xx = np.bincount(user, x * x)
    ss = np.bincount(user, s * s)
    xs = np.bincount(user, x * s)
    varied = (xx > 0) & (ss > 0) & (sizes > 2)
    if not varied.any():
        return Overlap(own_share, 1.0)
    unexplained = 1 - xs[varied] ** 2 / (xx * ss)[varied]
    adjusted = unexplained * (n - 1)[varied] / (n - 2)[varied]
    return Overlap(own_share, float(1 - adjusted.mean()))


def shared_share(predictions: Floats, user: Ints, item: Ints) -> float:
    """Return `Overlap.shared`. In a large study, evenly spaced users give it closely enough."""
    raters = np.bincount(item)
    median_raters = int(np.median(raters[raters > 0]))
    stride = min(len(user) // _ENOUGH_ROWS, median_raters // _ENOUGH_RATERS)
    if stride > 1:
        user_number = np.cumsum(np.bincount(user) > 0)
        kept = np.flatnonzero((user_number % stride == 1)[user])
        predictions = predictions[kept]
        user = user[kept]
        item = item[kept]
    scores = shared_part(predictions, user, item)
    return overlap(predictions, scores, user, item).shared
