"""Signs that a rater was not looking. Disagreeing with the crowd is not one."""

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.core.study import MIN_UNITS
from tastebook.stats.agreement import mean_of_others

ENOUGH_REPEATS = 20
_ONE_SIDED = 1.645  # the normal quantiles of a test at 5%
_TWO_SIDED = 1.96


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
    xy, xx, yy = (
        np.bincount(user, product, users).astype(float) for product in (x * y, x * x, y * y)
    )
    return _ratio(xy, np.sqrt(xx * yy)), np.bincount(user, minlength=users)


def with_self(
    rating: Floats, repeats: Ints, spread: Floats, user: Ints, users: int
) -> tuple[Floats, Ints]:
    """Each user's correlation between ratings of one image, in any order, and the number of such images."""
    again = repeats > 1
    rating, repeats, spread, user = rating[again], repeats[again], spread[again], user[again]
    n = np.bincount(user, minlength=users)
    noise, in_means = (
        _ratio(np.bincount(user, part, users).astype(float), n * 1.0)
        for part in (spread, spread / repeats)
    )
    stable = (
        _ratio(np.bincount(user, _centred(rating, user) ** 2, users).astype(float), n - 1.0)
        - in_means
    )
    return _ratio(stable, stable + noise), n


def checked_for_consistency(retest: Floats, repeats: Ints) -> Bools:
    """Mark the raters with enough repeats to judge. Mark none if too few do to make a panel."""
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
    """Mark those who agree neither with themselves nor, either way, with the crowd.

    Failing to show agreement is not enough: on a hard task, many honest raters fail to. So a rater
    must also be significantly less consistent than the panel.
    """
    follows_crowd = np.abs(crowd) * np.sqrt(np.maximum(ratings - 1, 0)) >= _TWO_SIDED
    follows_self = retest * np.sqrt(np.maximum(repeats - 1, 0)) >= _ONE_SIDED
    return _below_panel(retest, repeats) & ~follows_self & ~follows_crowd
