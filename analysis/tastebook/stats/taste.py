"""Tell what a group of users has in common from what is each user's own.

`variance_shares` does so for people's ratings, by the method of moments. `scores_of_others` does so
for a model's predictions. Both take a few passes over the rows, and never list pairs of users.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.stats.agreement import mean_of_others
from tastebook.stats.users import UserScores


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, and return 0 where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _user_means(values: Floats, user: Ints) -> Floats:
    """Return, for each row, the mean of its user's values."""
    return _ratio(np.bincount(user, values).astype(float), np.bincount(user).astype(float))[user]


# People's ratings


class RatedRows(NamedTuple):
    """A row for each user and image.

    The user rated the image `repeats` times. `rating` is their mean, and `spread` their variance.
    """

    rating: Floats
    user: Ints
    item: Ints
    group: Ints
    repeats: Ints
    spread: Floats

    def take(self, keep: Bools) -> "RatedRows":
        """Return the rows that a mask selects."""
        return RatedRows._make(column[keep] for column in self)


class Shares(NamedTuple):
    """Shares of the variance within users. Without repeats, `individual` includes the noise."""

    shared: float = np.nan
    group: float = np.nan
    individual: float = np.nan
    noise: float = np.nan


def _sums_over_pairs(values: Floats, rows: RatedRows, groups: int) -> Floats:
    """Sum the products of two different users' values for one image, for every two groups."""
    items = int(rows.item.max()) + 1
    totals = np.bincount(rows.item * groups + rows.group, values, items * groups)
    totals = totals.reshape(items, groups)
    # A product of totals holds every pair of users, including each user with themself.
    with_themselves = np.bincount(rows.group, values**2, groups)
    return np.einsum("ig,ih->gh", totals, totals) - np.diag(with_themselves)


def variance_shares(rows: RatedRows, groups: int) -> Shares:
    """Split the variance of one rating about its user's mean. NaN if the rows cannot tell."""
    user_sizes = np.bincount(rows.user)
    df = len(rows.user) - np.count_nonzero(user_sizes)
    images = np.count_nonzero(np.bincount(rows.item))
    if df < 1:
        return Shares()
    centred = rows.rating - _user_means(rows.rating, rows.user)

    # Two users' ratings of an image covary by as much as their tastes have in common. Centring
    # shrinks that product by (1 − 1/n_u)(1 − 1/n_v) × images / (images − 1), so each pair counts
    # for that much in the divisor.
    shrinkage = 1 - 1 / user_sizes[rows.user]
    pairs = _sums_over_pairs(shrinkage, rows, groups) * images / (images - 1)
    products = _sums_over_pairs(centred, rows, groups)
    covariance = products / np.where(pairs > 1e-6, pairs, np.nan)

    group_shares = np.bincount(rows.group, minlength=groups) / len(rows.group)
    shared = group_shares @ covariance @ group_shares
    group = group_shares @ np.diag(covariance) - shared

    repeated = rows.repeats > 1
    noise = rows.spread[repeated].mean() if repeated.any() else 0.0
    # Averaging a user's repeats took some noise out. It is put back, to describe a single rating.
    total = np.sum(centred**2) / df + noise * np.mean(1 - 1 / rows.repeats)
    if total < 1e-20:  # each user gave one rating throughout
        return Shares()
    individual = total - shared - group - noise
    noise_share = noise / total if repeated.any() else np.nan
    return Shares(shared / total, group / total, individual / total, noise_share)


# A model's predictions


class PredictedRows(NamedTuple):
    """A row for each user and image, with a model's prediction."""

    prediction: Floats
    rating: Floats
    user: Ints
    item: Ints


def scores_of_others(
    rows: PredictedRows, group: Ints, score: Callable[[Floats], UserScores]
) -> UserScores:
    """Score each user on the mean of the centred predictions for the other users of their group.

    An image that no other member rated gets the mean for all other users. One that nobody else
    rated gets 0, the middle of the centred scale. The values serve for the mean over users and its
    interval, and are not any one user's score.
    """
    centred = in_working_units(rows.prediction - _user_means(rows.prediction, rows.user))
    cell = rows.item * (int(group.max()) + 1) + group
    in_group = mean_of_others(centred, cell)
    overall = np.nan_to_num(mean_of_others(centred, rows.item))
    # Rounded, so that equal means which were summed in different orders still tie.
    others = np.where(np.isnan(in_group), overall, in_group).round(9)
    scores = score(others)
    if not scores.scored.any():
        return scores

    # A user is scored, and also helps to form the others' means. Both vary from one sample of users
    # to the next, so the second effect is added to each user's value (the Hájek projection).
    effects = _effects_on_others(rows, centred, others, cell, scores.scored)
    effects -= effects[scores.scored].mean()
    slopes = np.array([[_SLOPES[metric.name]] for metric in scores.metrics])
    return replace(scores, values=scores.values + slopes * effects)


# How far each metric moves when PLCC moves by 1, for normal data with a correlation near 0.6.
_SLOPES = {"plcc": 1.0, "srocc": 1.0, "krcc": 0.8, "pairwise_accuracy": 0.4}


def _effects_on_others(
    rows: PredictedRows, centred: Floats, others: Floats, cell: Ints, scored: Bools
) -> Floats:
    """Return how much each user's predictions add to the sum of other users' PLCC, to first order.

    `others` is each row's mean of `centred` over the other rows of its `cell`.
    """
    x = others - _user_means(others, rows.user)
    y = in_working_units(rows.rating - _user_means(rows.rating, rows.user))
    xx = np.bincount(rows.user, x * x).astype(float)[rows.user]
    yy = np.bincount(rows.user, y * y).astype(float)[rows.user]
    xy = np.bincount(rows.user, x * y).astype(float)[rows.user]
    # The derivative of a user's PLCC with respect to the score of one of their rows.
    gradient = _ratio(y - _ratio(xy, xx) * x, np.sqrt(xx * yy)) * scored[rows.user]
    # A row pulls the score of each other row of its cell toward its own prediction.
    by_row = np.nan_to_num(mean_of_others(gradient, cell)) * (centred - others)
    return np.bincount(rows.user, by_row, len(scored)).astype(float)
