"""How far people agree, in designs where not everyone rates everything."""

from collections.abc import Callable

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct, in_working_units
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats.layout import Layout

_FOLDS = 30


def _within(values: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Each group's size, and its sum of squares about its own mean."""
    sizes = np.bincount(group).astype(float)
    means = np.bincount(group, values) / np.maximum(sizes, 1)
    return sizes, np.bincount(group, (values - means[group]) ** 2).astype(float)


def icc(rating: Floats, user: Ints, item: Ints) -> float:
    """ICC(2,1): the items' share of the variance, with raters and items both random. NaN if it is not identified.

    The variance components are Henderson's method I, which in a complete design is the usual ANOVA.
    """
    n = len(rating)
    if n < 2 or rating.min() == rating.max():
        return np.nan
    rating = in_working_units(rating)
    (per_user, in_users), (per_item, in_items) = _within(rating, user), _within(rating, item)
    df_users, df_items = n - np.count_nonzero(per_user), n - np.count_nonzero(per_item)
    expectations = np.array(
        [
            [0, df_users, df_users],
            [df_items, 0, df_items],
            [n - (per_user**2).sum() / n, n - (per_item**2).sum() / n, n - 1],
        ]
    )
    if np.linalg.matrix_rank(expectations) < 3:
        return np.nan
    components = np.linalg.solve(expectations, [in_users.sum(), in_items.sum(), n * rating.var()])
    return float(components[1] / components.sum())


def alpha(values: Floats, unit: Ints) -> float:
    """Krippendorff's alpha on the interval scale. A unit with one value does not count."""
    paired = np.bincount(unit)[unit] > 1
    values, unit = values[paired], unit[paired]
    if len(values) == 0 or (values == values[0]).all():
        return np.nan
    values = in_working_units(values)
    sizes, squares = _within(values, unit)
    return 1 - float((squares * sizes / np.maximum(sizes - 1, 1)).sum()) / len(values) / float(
        values.var(ddof=1)
    )


def _vote_sums(counts: Ints) -> Floats:
    """Over the units with several votes: the votes for a, b and a tie, the disagreement, and the crowd's credit."""
    a, b, tied = counts * (counts.sum(axis=0) > 1)
    disagreement = 2 * (a * b + (a + b) * tied) / np.maximum(a + b + tied - 1, 1)
    credit = a * (1 + np.sign(a - 1 - b)) + b * (1 + np.sign(b - 1 - a))
    return np.array([a.sum(), b.sum(), tied.sum(), disagreement.sum(), credit.sum() / 2])


def _counts(unit: Ints, label: Ints, units: int) -> Ints:
    return np.bincount(label * units + unit, minlength=3 * units).reshape(3, units)


class Votes:
    """Labels 0, 1 and 2 for a, b and a tie. Both statistics are sums over units, so a deletion redoes only its own."""

    def __init__(self, unit: Ints, label: Ints) -> None:
        self._unit, self._label, self._counts = unit, label, _counts(unit, label, unit.max() + 1)
        self._sums, self.shared = (
            _vote_sums(self._counts),
            int((self._counts.sum(axis=0) > 1).sum()),
        )

    def without(self, votes: Ints) -> tuple[float, float, int]:
        """Return nominal alpha, how often a decisive vote sides with the others on its unit, and how many do count."""
        units, at = np.unique(self._unit[votes], return_inverse=True)
        before, gone = self._counts.take(units, axis=1), _counts(at, self._label[votes], len(units))
        a, b, tied, observed, credit = self._sums - _vote_sums(before) + _vote_sums(before - gone)
        expected = 2 * (a * b + (a + b) * tied)
        alpha = 1 - observed * (a + b + tied - 1) / expected if expected else np.nan
        return alpha, credit / (a + b) if a + b else np.nan, int(a + b)


def mean_of_others(values: Floats, unit: Ints) -> Floats:
    """For each row, the mean of its unit's other rows, or NaN if it has none."""
    others = np.bincount(unit)[unit] - 1.0
    return (np.bincount(unit, values)[unit] - values) / np.where(others > 0, others, np.nan)


def _folds(codes: Ints) -> tuple[Ints, int]:
    used = np.bincount(codes) > 0
    folds = min(_FOLDS, int(used.sum()))
    return ((np.cumsum(used) - 1) % folds)[codes], folds


def fold_jackknife(
    statistic: Callable[[Bools], Floats], layout: Layout, over: Over
) -> tuple[Floats, float] | None:
    """Return the variances of statistics that no formula covers, and their degrees of freedom.

    Users, clusters and cells are each dealt into folds, and the statistics are recomputed without each fold.
    """
    sampled = {
        "two-way": [layout.user, layout.cluster],
        "users": [layout.user],
        "clusters": [layout.cluster],
    }
    factors = sampled[over if layout.users > 1 else "clusters"]
    if min(map(count_distinct, factors)) < MIN_UNITS:
        return None
    dealt = [_folds(codes) for codes in factors]
    df = min(folds for _, folds in dealt) - 1
    if len(dealt) == 2:
        folds = max(dealt[0][1], dealt[1][1])
        dealt.append(((dealt[0][0] + dealt[1][0]) % folds, folds))
    variances = [
        (folds - 1) * np.var([statistic(fold != f) for f in range(folds)], axis=0)
        for fold, folds in dealt
    ]
    if len(variances) == 1:
        return variances[0], df
    users, clusters, cells = variances
    return np.maximum(users + clusters - cells, np.maximum(users, clusters)), df


def stable_parts(
    rating: Floats, repeats: Ints, spread: Floats, user: Ints, item: Ints
) -> tuple[float, float, float]:
    """From means of repeats: the variance that is stable, the noise, and what of the first is shared."""
    again = repeats > 1
    rating, repeats, spread, user, item = (
        rating[again],
        repeats[again],
        spread[again],
        user[again],
        item[again],
    )
    sizes, raters = np.bincount(user), np.bincount(item)
    if (df := len(rating) - np.count_nonzero(sizes)) < 1:
        return np.nan, np.nan, np.nan
    z = rating - (np.bincount(user, rating) / np.maximum(sizes, 1))[user]
    couples = (raters * (raters - 1)).sum()
    shared = (
        ((np.bincount(item, z) ** 2).sum() - (z**2).sum()) / couples * len(z) / df
        if couples
        else np.nan
    )
    return float((z**2).sum() / df - np.mean(spread / repeats)), float(spread.mean()), float(shared)
