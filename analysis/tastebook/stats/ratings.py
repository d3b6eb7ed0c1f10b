"""Score predictions against one set of ratings at the user, population, pooled and prompt levels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats, Ints, argsort, equal_on_paper, run_starts
from tastebook.core.metric import Metric
from tastebook.core.running import together
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.stats.estimate import Estimate, Replicates
from tastebook.stats.layout import Layout
from tastebook.stats.means import mean, row_terms
from tastebook.stats.metrics import CORE_METRICS
from tastebook.stats.users import UserScores, user_scores

_NO_CELLS = np.empty(0, np.int64)


def _floats(values: ArrayLike) -> Floats:
    # numba compiles anew for a read-only or strided array.
    return np.require(values, np.float64, ["C", "W"])


def _ints(values: ArrayLike) -> Ints:
    return np.require(values, np.int64, ["C", "W"])


def group_means(values: ArrayLike, group: Ints, size: int) -> Floats:
    from tastebook.stats import kernels

    return equal_on_paper(*kernels.group_means(_floats(values), _ints(group), size))


def _score_all(x: Floats, y: Floats, by_x: Ints, by_y: Ints, cells: Ints) -> tuple[Floats, Floats]:
    from tastebook.stats import kernels

    values, changes = kernels.score_groups(x, y, by_x, by_y, np.array([0, len(x)]), cells)
    changes[np.isnan(changes)] = 0
    return values[0], changes


class Levels(NamedTuple):
    users: UserScores
    pooled: dict[str, Estimate]
    population: dict[str, Estimate]


class Ratings:
    """Scores the compiled metrics, and holds what every model shares. Item codes must ascend with cluster codes."""

    def __init__(self, ratings: Floats, item: Ints, layout: Layout, over: Over | None) -> None:
        self._y, self._item, self._layout, self._over = _floats(ratings), _ints(item), layout, over
        self._sorted: tuple[Floats, Ints] | None = None

    @cached_property
    def _by_y(self) -> Ints:
        return argsort(self._y)

    @cached_property
    def _by_y_within(self) -> Ints:
        return argsort(self._y, self._layout.user)

    def within_users(self, x: Floats) -> Ints:
        """The order of each user's predictions. The last is remembered, since the count of ties needs it too."""
        if self._sorted is None or not np.array_equal(self._sorted[0], x):
            self._sorted = x, argsort(x, self._layout.user)
        return self._sorted[1]

    def all_levels(self, predictions: Floats) -> Levels:
        x = _floats(predictions)
        calls = (lambda: self.by_user(x), lambda: self._pooled(x), lambda: self.population(x))
        return Levels._make(together(*calls, rows=len(x)))

    def by_user(self, predictions: Floats) -> UserScores:
        from tastebook.stats import kernels

        x = _floats(predictions)
        layout, deleting = self._layout, self._over in ("two-way", "clusters")
        cells = layout.cell_starts if deleting else _NO_CELLS
        order = self.within_users(x)
        by_group, changes = kernels.score_groups(
            x, self._y, order, self._by_y_within, layout.user_starts, cells
        )
        values = by_group.T.copy()
        values[:, layout.user_sizes < MIN_RATINGS] = np.nan
        keys = layout.cell_keys if deleting else _NO_CELLS
        return user_scores(CORE_METRICS, values, changes, keys, layout.clusters, self._over)

    def _pooled(self, x: Floats) -> dict[str, Estimate]:
        n = len(x)
        values, changes = _score_all(
            x, self._y, argsort(x), self._by_y, np.arange(n + 1) if self._over else _NO_CELLS
        )
        estimates = {}
        for metric, value, influence in zip(CORE_METRICS, values, changes, strict=True):
            replicates = None
            if self._over and n:
                influence -= influence.mean()
                influence *= 1 - n
                replicates = row_terms(influence, self._layout, self._over)
            estimates[metric.name] = Estimate(float(value), n, metric.scale, replicates)
        return estimates

    @cached_property
    def _items(self) -> tuple[Ints, Floats, Ints]:
        """The rated items' codes, mean ratings and clusters."""
        size = int(self._item.max(initial=-1)) + 1
        means, cluster = group_means(self._y, self._item, size), np.zeros(size, np.int64)
        cluster[self._item] = self._layout.cluster
        rated = np.flatnonzero(~np.isnan(means))
        return rated, means[rated], cluster[rated]

    def item_means(self, predictions: Floats) -> tuple[Floats, Floats, Ints]:
        """The rated items' mean predictions, mean ratings and clusters."""
        rated, y, cluster = self._items
        return (
            group_means(predictions, self._item, int(rated.max(initial=-1)) + 1)[rated],
            y,
            cluster,
        )

    def _within_prompts(
        self, x: Floats, y: Floats, cluster: Ints, starts: Ints
    ) -> dict[Metric, Floats]:
        from tastebook.stats import kernels

        values, _ = kernels.score_groups(
            x, y, argsort(x, cluster), argsort(y, cluster), starts, _NO_CELLS
        )
        return dict(zip(CORE_METRICS, values.T, strict=True))

    def by_prompt(self, predictions: Floats) -> dict[str, Estimate]:
        """The plain mean over prompts, of those whose images' mean ratings differ."""
        x, y, cluster = self.item_means(predictions)
        starts = run_starts(cluster)
        layout = Layout(np.zeros(len(starts), np.int64), cluster[starts], 1, self._layout.clusters)
        return {
            metric.name: mean(
                np.nan_to_num(values), np.isfinite(values) * 1.0, layout, self._over, metric.scale
            )
            for metric, values in self._within_prompts(
                x, y, cluster, np.append(starts, len(x))
            ).items()
        }

    def population(self, predictions: Floats) -> dict[str, Estimate]:
        x, y, cluster = self.item_means(predictions)
        starts = run_starts(cluster)
        c = len(starts)
        wanted = self._over is not None and c >= MIN_UNITS
        values, changes = _score_all(
            x, y, np.argsort(x), np.argsort(y), np.append(starts, len(x)) if wanted else _NO_CELLS
        )
        estimates = {}
        for metric, value, change in zip(CORE_METRICS, values, changes, strict=True):
            replicates = None
            if wanted:
                by_cluster = np.zeros(self._layout.clusters)
                by_cluster[cluster[starts]] = (change.mean() - change) * np.sqrt((c - 1) / c)
                replicates = Replicates(cluster_df=c - 1, by_cluster=by_cluster)
            estimates[metric.name] = Estimate(float(value), len(x), metric.scale, replicates)
        return estimates
