"""Look for signs that a rater was not paying attention.

The signs are giving one answer throughout, and disagreeing with oneself on repeated images.
Disagreeing with the crowd alone is no sign, since that is what individual taste looks like.
"""

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.core.study import MIN_UNITS
from tastebook.stats.agreement import mean_of_others

ENOUGH_REPEATS = 20
_ONE_SIDED = 1.645  # the normal quantiles of a test at 5%
_TWO_SIDED = 1.96


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Floats:
    """Divide, with NaN wherever the denominator is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _centred(values: Floats, user: Ints) -> Floats:
    """Subtract each user's mean from their values."""
    means = _ratio(np.bincount(user, values), np.bincount(user))
    return values - means[user]


def _user_sums(values: Floats, user: Ints, users: int) -> Floats:
    return np.bincount(user, values, users).astype(float)


def commonest_share(answer: np.ndarray, user: Ints, users: int) -> Floats:
    """Return the share of each user's answers that are their commonest."""
    distinct, codes = np.unique(answer, return_inverse=True)
    user_answers, counts = np.unique(user * len(distinct) + codes, return_counts=True)
    most = np.zeros(users)
    np.maximum.at(most, user_answers // len(distinct), counts)
    return _ratio(most, np.bincount(user, minlength=users))


def with_crowd(rating: Floats, user: Ints, item: Ints, users: int) -> tuple[Floats, Ints]:
    """Return each user's correlation with the others' mean, and how many ratings it rests on."""
    rating = in_working_units(rating)
    others = mean_of_others(rating, item)
    shared = ~np.isnan(others)
    user = user[shared]
    x = _centred(others[shared], user)
    y = _centred(rating[shared], user)
    xy = _user_sums(x * y, user, users)
    xx = _user_sums(x * x, user, users)
    yy = _user_sums(y * y, user, users)
    return _ratio(xy, np.sqrt(xx * yy)), np.bincount(user, minlength=users)


def with_self(
    rating: Floats, repeats: Ints, spread: Floats, user: Ints, users: int
) -> tuple[Floats, Ints]:
    """Return each user's retest correlation, and the number of images that they rated again.

    It is an intraclass correlation, so the order of the repeats does not matter. Each `rating` is
    the mean of `repeats` ratings, whose variance is `spread`.
    """
    again = repeats > 1
    rating = rating[again]
    repeats = repeats[again]
    spread = spread[again]
    user = user[again]

    n = np.bincount(user, minlength=users)
    noise = _ratio(_user_sums(spread, user, users), n)
    noise_in_means = _ratio(_user_sums(spread / repeats, user, users), n)
    variance_of_means = _ratio(_user_sums(_centred(rating, user) ** 2, user, users), n - 1.0)
    stable = variance_of_means - noise_in_means
    return _ratio(stable, stable + noise), n


def checked_for_consistency(retest: Floats, repeats: Ints) -> Bools:
    """Mark the raters with enough repeats to judge. Mark none if there are too few such raters."""
    enough = (repeats >= ENOUGH_REPEATS) & ~np.isnan(retest)
    return enough & (enough.sum() >= MIN_UNITS)


def _below_panel(retest: Floats, repeats: Ints) -> Bools:
    """Mark those whose retest correlation is significantly below the median rater's."""
    checked = checked_for_consistency(retest, repeats)
    below = np.zeros(len(retest), dtype=bool)
    if checked.any():
        # Fisher's z of an intraclass correlation between two ratings has variance 1 / (n − 3/2).
        z = np.arctanh(np.clip(retest[checked], -0.999, 0.999))
        variance = 1 / (repeats[checked] - 1.5)
        variance_of_median = np.pi / 2 * variance.mean() / len(z)
        below[checked] = np.median(z) - z > _ONE_SIDED * np.sqrt(variance + variance_of_median)
    return below


def inconsistent(retest: Floats, repeats: Ints, crowd: Floats, ratings: Ints) -> Bools:
    """Mark those who agree neither with themselves nor, positively or negatively, with the crowd.

    Failing to show agreement is not enough: on a hard task, many honest raters fail to. So a rater
    must also be significantly less consistent than the median rater.

    For each rater, `retest` and `crowd` are the correlations from `with_self` and `with_crowd`.
    `repeats` and `ratings` are the counts that those rest on.
    """
    # Where the true correlation is 0, r × √(n − 1) is about standard normal.
    follows_crowd = np.abs(crowd) * np.sqrt(np.maximum(ratings - 1, 0)) >= _TWO_SIDED
    follows_self = retest * np.sqrt(np.maximum(repeats - 1, 0)) >= _ONE_SIDED
    return _below_panel(retest, repeats) & ~follows_self & ~follows_crowd
