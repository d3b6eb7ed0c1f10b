"""Signs that a rater was not looking. Disagreeing with the crowd is not one."""

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.stats.agreement import mean_of_others

_ENOUGH_REPEATS = 20


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def _centred(values: Floats, user: Ints) -> Floats:
    return values - _ratio(np.bincount(user, values), np.bincount(user) * 1.0)[user]


def commonest_share(answer: np.ndarray, user: Ints, users: int) -> Floats:
    """The share of each user's answers that are their commonest."""
    codes = np.unique(answer, return_inverse=True)[1]
    cells, counts = np.unique(user * (codes.max() + 1) + codes, return_counts=True)
    most = np.zeros(users)
    np.maximum.at(most, cells // (codes.max() + 1), counts)
    return _ratio(most, np.bincount(user, minlength=users) * 1.0)


def with_crowd(rating: Floats, user: Ints, item: Ints, users: int) -> tuple[Floats, Ints]:
    """Each user's correlation with the mean of the others, and the number of ratings behind it."""
    rating = in_working_units(rating)
    others = mean_of_others(rating, item)
    user = user[shared := ~np.isnan(others)]
    x, y = _centred(others[shared], user), _centred(rating[shared], user)
    xy, xx, yy = (np.bincount(user, product, users).astype(float) for product in (x * y, x * x, y * y))
    return _ratio(xy, np.sqrt(xx * yy)), np.bincount(user, minlength=users)


def with_self(rating: Floats, repeats: Ints, spread: Floats, user: Ints, users: int) -> tuple[Floats, Ints]:
    """Each user's correlation between ratings of one image, in any order, and the number of such images."""
    again = repeats > 1
    rating, repeats, spread, user = rating[again], repeats[again], spread[again], user[again]
    n = np.bincount(user, minlength=users)
    noise, in_means = (
        _ratio(np.bincount(user, part, users).astype(float), n * 1.0) for part in (spread, spread / repeats)
    )
    stable = _ratio(np.bincount(user, _centred(rating, user) ** 2, users).astype(float), n - 1.0) - in_means
    return _ratio(stable, stable + noise), n


def inconsistent(retest: Floats, repeats: Ints, crowd: Floats, ratings: Ints) -> Bools:
    """Mark those who agree neither with themselves nor, either way, with the crowd."""
    follows_crowd = np.abs(crowd) * np.sqrt(np.maximum(ratings - 1, 0)) >= 1.96
    return (repeats >= _ENOUGH_REPEATS) & (retest * np.sqrt(np.maximum(repeats - 1, 0)) < 1.645) & ~follows_crowd
