"""Measure how far people agree, in designs where not everyone rates everything.

Here are the intraclass correlation, Krippendorff's alpha, and the split of repeated ratings into
stable taste and noise. `fold_jackknife` gives each of them a variance.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct, in_working_units
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats.layout import Layout

_FOLDS = 30


def _within(values: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Return each group's size, and its sum of squares about its own mean."""
    sizes = np.bincount(group).astype(float)
    means = np.bincount(group, values) / np.maximum(sizes, 1)
    return sizes, np.bincount(group, (values - means[group]) ** 2).astype(float)


def icc(rating: Floats, user: Ints, item: Ints) -> float:
    """Return ICC(2,1), the items' share of the variance, or NaN if it is not identified.

    Raters and items are both random. The variance components come from Henderson's method I, which
    equates sums of squares with their expectations. In a complete design it is the usual ANOVA.
    """
    n = len(rating)
    if n < 2 or rating.min() == rating.max():
        return np.nan
    rating = in_working_units(rating)
    per_user, squares_within_users = _within(rating, user)
    per_item, squares_within_items = _within(rating, item)
    df_users = n - np.count_nonzero(per_user)
    df_items = n - np.count_nonzero(per_item)
    # Rows: the squares within users, within items, and in total.
    # Columns: the variance due to users, to items, and to neither.
    expectations = np.array(
        [
            [0, df_users, df_users],
            [df_items, 0, df_items],
            [n - (per_user**2).sum() / n, n - (per_item**2).sum() / n, n - 1],
        ]
    )
    if np.linalg.matrix_rank(expectations) < 3:
        return np.nan
    squares = [squares_within_users.sum(), squares_within_items.sum(), n * rating.var()]
    components = np.linalg.solve(expectations, squares)
    return float(components[1] / components.sum())


def alpha(values: Floats, unit: Ints) -> float:
    """Return Krippendorff's alpha on the interval scale.

    A unit is the thing that was rated, such as an image. One with a single value does not count.
    """
    paired = np.bincount(unit)[unit] > 1
    values = values[paired]
    unit = unit[paired]
    if len(values) == 0 or (values == values[0]).all():
        return np.nan
    values = in_working_units(values)
    sizes, squares = _within(values, unit)
    observed = float((squares * sizes / np.maximum(sizes - 1, 1)).sum()) / len(values)
    expected = float(values.var(ddof=1))
    return 1 - observed / expected


def ordinal_alpha(level: Ints, unit: Ints) -> float:
    """Return Krippendorff's alpha on the ordinal scale. `level` numbers the values in order.

    The ordinal distance between two levels is the squared difference of their mid-ranks among the
    values that count. So this is the interval alpha of those ranks.
    """
    paired = np.bincount(unit)[unit] > 1
    level = level[paired]
    counts = np.bincount(level)
    mid_ranks = np.cumsum(counts) - counts / 2
    return alpha(mid_ranks[level], unit[paired])


def _vote_sums(counts: Ints) -> Floats:
    """Return five totals over the units that have several votes.

    They are the votes for a, for b and for a tie, the observed disagreement, and the credit that
    decisive votes earn for siding with the majority of the others.
    """
    a, b, tied = counts * (counts.sum(axis=0) > 1)
    disagreement = 2 * (a * b + (a + b) * tied) / np.maximum(a + b + tied - 1, 1)
    # A vote for a faces a - 1 others for a. It earns 1 if they win, and a half if they draw.
    twice_credit = a * (1 + np.sign(a - 1 - b)) + b * (1 + np.sign(b - 1 - a))
    return np.array([a.sum(), b.sum(), tied.sum(), disagreement.sum(), twice_credit.sum() / 2])


def _count_votes(unit: Ints, label: Ints, units: int) -> Ints:
    """Return a table of counts, labels × units."""
    return np.bincount(label * units + unit, minlength=3 * units).reshape(3, units)


class Votes:
    """People's votes on pairs of images, labelled 0, 1 and 2 for a, b and a tie.

    A unit is one pair, and `shared` counts the units with several votes. The statistics are sums
    over units, so deleting votes needs only their units to be counted again.
    """

    def __init__(self, unit: Ints, label: Ints) -> None:
        self._unit = unit
        self._label = label
        self._counts = _count_votes(unit, label, unit.max() + 1)
        self._sums = _vote_sums(self._counts)
        self.shared = int((self._counts.sum(axis=0) > 1).sum())

    def without(self, votes: Ints) -> tuple[float, float, int]:
        """Return the agreement that is left when the votes at these positions are deleted.

        That is nominal alpha, how often a decisive vote sides with the others on its unit, and
        the number of such votes.
        """
        units, unit_of_vote = np.unique(self._unit[votes], return_inverse=True)
        before = self._counts.take(units, axis=1)
        after = before - _count_votes(unit_of_vote, self._label[votes], len(units))
        a, b, tied, observed, credit = self._sums - _vote_sums(before) + _vote_sums(after)
        expected = 2 * (a * b + (a + b) * tied)
        alpha = 1 - observed * (a + b + tied - 1) / expected if expected else np.nan
        decisive = a + b
        crowd_accuracy = credit / decisive if decisive else np.nan
        return alpha, crowd_accuracy, int(decisive)


def mean_of_others(values: Floats, unit: Ints) -> Floats:
    """Return, for each row, the mean of its unit's other rows, or NaN if it has none."""
    others = np.bincount(unit)[unit] - 1.0
    return (np.bincount(unit, values)[unit] - values) / np.where(others > 0, others, np.nan)


def _deal_into_folds(codes: Ints) -> tuple[Ints, int]:
    """Deal the distinct codes into folds in turn. Return each row's fold, and their number."""
    used = np.bincount(codes) > 0
    folds = min(_FOLDS, int(used.sum()))
    return ((np.cumsum(used) - 1) % folds)[codes], folds


def fold_jackknife(
    statistic: Callable[[Bools], Floats], layout: Layout, over: Over
) -> tuple[Floats, float] | None:
    """Return the variances of statistics that no formula covers, and their degrees of freedom.

    This is the two-way jackknife of `estimate.py`, but it deletes whole folds of users, clusters
    and cells, to bound the work. `statistic` takes a mask of the rows that are kept. The result is
    None if there are too few users or clusters.

    A cell is one user's rows in one cluster. `over` says what is treated as a random sample: users,
    clusters or both.
    """
    factors = layout.sampled_factors(over)
    if min(map(count_distinct, factors)) < MIN_UNITS:
        return None

    def variance_over(fold: Ints, folds: int) -> Floats:
        values = [statistic(fold != deleted) for deleted in range(folds)]
        return (folds - 1) * np.var(values, axis=0)

    if len(factors) == 1:
        fold, folds = _deal_into_folds(factors[0])
        return variance_over(fold, folds), folds - 1

    user_fold, user_folds = _deal_into_folds(layout.user)
    cluster_fold, cluster_folds = _deal_into_folds(layout.cluster)
    # As in a Latin square, a fold of cells cuts across both users and clusters.
    cell_folds = max(user_folds, cluster_folds)
    cell_fold = (user_fold + cluster_fold) % cell_folds

    users = variance_over(user_fold, user_folds)
    clusters = variance_over(cluster_fold, cluster_folds)
    cells = variance_over(cell_fold, cell_folds)
    # The variance of cells is in both of the others, so it is subtracted once.
    variances = np.maximum(users + clusters - cells, np.maximum(users, clusters))
    return variances, min(user_folds, cluster_folds) - 1


def stable_parts(
    rating: Floats, repeats: Ints, spread: Floats, user: Ints, item: Ints
) -> tuple[float, float, float]:
    """Return the stable variance within users, the noise, and the stable part that users share.

    Each `rating` is the mean of `repeats` ratings, whose variance is `spread`. Only images that
    were rated again count.
    """
    again = repeats > 1
    rating = rating[again]
    repeats = repeats[again]
    spread = spread[again]
    user = user[again]
    item = item[again]

    user_sizes = np.bincount(user)
    df = len(rating) - np.count_nonzero(user_sizes)
    if df < 1:
        return np.nan, np.nan, np.nan
    user_means = np.bincount(user, rating) / np.maximum(user_sizes, 1)
    centred = rating - user_means[user]
    squares = (centred**2).sum()
    # A mean of repeats still holds a share of the noise, which is taken out.
    stable = squares / df - np.mean(spread / repeats)

    # The shared part is the covariance between two different people's ratings of one image.
    cross_products = (np.bincount(item, centred) ** 2).sum() - squares
    rater_pairs = _effective_rater_pairs(user, item)
    # With no two users to compare, the count is 0 but for rounding.
    shared = cross_products / rater_pairs if rater_pairs > 1e-6 else np.nan
    return float(stable), float(spread.mean()), float(shared)


def _effective_rater_pairs(user: Ints, item: Ints) -> float:
    """Return the expected sum of products of centred ratings, per unit of shared variance.

    The sum is over every image, and every ordered pair of its raters. Without centring, each
    product would count 1. But a user's mean holds some of the shared taste, so centring takes
    some away. For two users who rated n and m images, k of them in common, a product counts
    1 - 1/n - 1/m + k/(n m). This matters when each user repeats only a few images.
    """
    images_of_user = np.bincount(user)[user]
    other_raters = np.bincount(item)[item] - 1
    rater_pairs = other_raters.sum()
    lost_to_centring = 2 * (other_raters / images_of_user).sum()

    # Two users have k products, so their last terms add up to k²/(n m). That is the square of
    # their entry in `rated @ rated.T`. The product the other way round has the same sum of
    # squares, so the smaller of the two is formed.
    rated = sparse.csr_array((1 / np.sqrt(images_of_user), (user, item)))
    users, images = rated.shape
    overlaps = rated @ rated.T if users <= images else rated.T @ rated
    with_themselves = count_distinct(user)  # Each user's overlap with themselves adds 1.
    regained = (overlaps.data**2).sum() - with_themselves
    return float(rater_pairs - lost_to_centring + regained)
