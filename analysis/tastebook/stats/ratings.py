"""Score predictions against one set of ratings with the core metrics, at each of four levels.

The user level scores each user's ratings apart. The population level compares each image's mean
prediction with its mean rating, and the prompt level does so within each prompt. The pooled level
takes all rows at once. Throughout, `x` is the predictions and `y` the ratings.

The core metrics are SROCC, PLCC, KRCC and pairwise accuracy. A cluster is a set of images that are
not independent, usually those of one prompt.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats, Ints, argsort, run_starts, tie_within_rounding
from tastebook.core.metric import Metric
from tastebook.core.running import together
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.stats.estimate import Estimate, Replicates
from tastebook.stats.layout import Layout
from tastebook.stats.means import mean, row_replicates
from tastebook.stats.metrics import CORE_METRICS
from tastebook.stats.users import UserScores, user_scores

_NO_CELLS = np.empty(0, np.int64)


def _floats(values: ArrayLike) -> Floats:
    # numba compiles anew for a read-only or strided array.
    return np.require(values, np.float64, ["C", "W"])


def _ints(values: ArrayLike) -> Ints:
    return np.require(values, np.int64, ["C", "W"])


def group_means(values: ArrayLike, group: Ints, size: int) -> Floats:
    """Return each group's mean, or NaN. Means that differ only by rounding come out tied."""
    from tastebook.stats import kernels

    return tie_within_rounding(*kernels.group_means(_floats(values), _ints(group), size))


def _score_all(x: Floats, y: Floats, by_x: Ints, by_y: Ints, cells: Ints) -> tuple[Floats, Floats]:
    """Return the core metrics over all rows, and how they change without each cell.

    A cell is a run of rows that the jackknife deletes together. `cells` has the row at which each
    begins, and then the number of rows. `by_x` and `by_y` are the orders that sort `x` and `y`.
    """
    from tastebook.stats import kernels

    values, changes = kernels.score_groups(x, y, by_x, by_y, np.array([0, len(x)]), cells)
    changes[np.isnan(changes)] = 0
    return values[0], changes


class Levels(NamedTuple):
    """One prediction's scores at three levels. The dicts are keyed by the metric's name."""

    users: UserScores
    pooled: dict[str, Estimate]
    population: dict[str, Estimate]


class Ratings:
    """Scores the core metrics, and keeps the work on the ratings that every model shares.

    Item codes must ascend with cluster codes. `over` is None where intervals are off.
    """

    def __init__(self, ratings: Floats, item: Ints, layout: Layout, over: Over | None) -> None:
        self._y = _floats(ratings)
        self._item = _ints(item)
        self._layout = layout
        self._over = over
        self._last_x: Floats | None = None
        self._last_order: Ints = np.empty(0, np.int64)

    @cached_property
    def _by_y(self) -> Ints:
        return argsort(self._y)

    @cached_property
    def _by_y_within(self) -> Ints:
        return argsort(self._y, self._layout.user)

    def within_users(self, x: Floats) -> Ints:
        """Return the order that sorts each user's predictions."""
        # The last order is remembered, since the count of ties needs it too.
        if self._last_x is None or not np.array_equal(self._last_x, x):
            self._last_order = argsort(x, self._layout.user)
            self._last_x = x
        return self._last_order

    def all_levels(self, predictions: Floats) -> Levels:
        """Return the user, pooled and population levels, computed in parallel if that pays."""
        x = _floats(predictions)
        calls = (lambda: self.by_user(x), lambda: self._pooled(x), lambda: self.population(x))
        return Levels._make(together(*calls, rows=len(x)))

    def by_user(self, predictions: Floats) -> UserScores:
        """Return each user's values, and how they change without each of the user's clusters."""
        from tastebook.stats import kernels

        x = _floats(predictions)
        layout = self._layout
        clusters_are_sampled = self._over in ("two-way", "clusters")
        cells = layout.cell_starts if clusters_are_sampled else _NO_CELLS
        keys = layout.cell_keys if clusters_are_sampled else _NO_CELLS
        by_group, changes = kernels.score_groups(
            x, self._y, self.within_users(x), self._by_y_within, layout.user_starts, cells
        )
        values = by_group.T.copy()
        values[:, layout.user_sizes < MIN_RATINGS] = np.nan
        return user_scores(CORE_METRICS, values, changes, keys, layout.clusters, self._over)

    def _pooled(self, x: Floats) -> dict[str, Estimate]:
        """Return each metric's estimate over all rows at once."""
        n = len(x)
        single_rows = np.arange(n + 1) if self._over else _NO_CELLS
        values, changes = _score_all(x, self._y, argsort(x), self._by_y, single_rows)
        estimates = {}
        for metric, value, influence in zip(CORE_METRICS, values, changes, strict=True):
            replicates = None
            if self._over and n:
                # Turn the changes into jackknife influence values, in place. To first order the
                # metric's error is their mean, so they serve as the residuals of a mean.
                influence -= influence.mean()
                influence *= 1 - n
                replicates = row_replicates(influence, self._layout, self._over)
            estimates[metric.name] = Estimate(float(value), n, metric.scale, replicates)
        return estimates

    @cached_property
    def _items(self) -> tuple[Ints, Floats, Ints]:
        """Return the rated items' codes, mean ratings and clusters."""
        size = int(self._item.max(initial=-1)) + 1
        means = group_means(self._y, self._item, size)
        cluster = np.zeros(size, np.int64)
        cluster[self._item] = self._layout.cluster
        rated = np.flatnonzero(~np.isnan(means))
        return rated, means[rated], cluster[rated]

    def item_means(self, predictions: Floats) -> tuple[Floats, Floats, Ints]:
        """Return the rated items' mean predictions, mean ratings and clusters."""
        rated, y, cluster = self._items
        size = int(rated.max(initial=-1)) + 1
        x = group_means(predictions, self._item, size)[rated]
        return x, y, cluster

    def _within_prompts(
        self, x: Floats, y: Floats, cluster: Ints, starts: Ints
    ) -> dict[Metric, Floats]:
        """Return each metric's value in each prompt, or NaN where the ratings are all equal."""
        from tastebook.stats import kernels

        values, _ = kernels.score_groups(
            x, y, argsort(x, cluster), argsort(y, cluster), starts, _NO_CELLS
        )
        return dict(zip(CORE_METRICS, values.T, strict=True))

    def by_prompt(self, predictions: Floats) -> dict[str, Estimate]:
        """Return each metric's plain mean over the prompts whose images' mean ratings differ."""
        x, y, cluster = self.item_means(predictions)
        starts = run_starts(cluster)
        by_metric = self._within_prompts(x, y, cluster, np.append(starts, len(x)))
        # Each prompt is now one row. The raters are held fixed, as if they were a single user.
        single_user = np.zeros(len(starts), np.int64)
        layout = Layout(single_user, cluster[starts], users=1, clusters=self._layout.clusters)
        estimates = {}
        for metric, values in by_metric.items():
            weights = np.isfinite(values).astype(float)
            filled = np.nan_to_num(values)
            estimates[metric.name] = mean(filled, weights, layout, self._over, metric.scale)
        return estimates

    def population(self, predictions: Floats) -> dict[str, Estimate]:
        """Return each metric's estimate on the images' means, with a jackknife over clusters."""
        x, y, cluster = self.item_means(predictions)
        starts = run_starts(cluster)
        clusters = len(starts)
        has_interval = self._over is not None and clusters >= MIN_UNITS
        cells = np.append(starts, len(x)) if has_interval else _NO_CELLS
        values, changes = _score_all(x, y, np.argsort(x), np.argsort(y), cells)
        estimates = {}
        for metric, value, change in zip(CORE_METRICS, values, changes, strict=True):
            replicates = None
            if has_interval:
                jackknife_factor = np.sqrt((clusters - 1) / clusters)
                by_cluster = np.zeros(self._layout.clusters)
                by_cluster[cluster[starts]] = (change.mean() - change) * jackknife_factor
                replicates = Replicates(cluster_df=clusters - 1, by_cluster=by_cluster)
            estimates[metric.name] = Estimate(float(value), len(x), metric.scale, replicates)
        return estimates
