"""Score any `Metric` at every level, with jackknife terms from its own deletions or from deleting folds."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.metric import Metric
from tastebook.core.outside import outside_code
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.stats.curves import logistic_bias
from tastebook.stats.estimate import Estimate, Replicates
from tastebook.stats.inference import interval
from tastebook.stats.layout import Layout
from tastebook.stats.means import effective_df
from tastebook.stats.metrics import LOGISTIC, too_few_to_average
from tastebook.stats.ratings import Levels, Ratings
from tastebook.stats.users import UserScores, user_scores

_FOLDS = 31  # a prime, so that a regular design does not line up with the folds


def _deal(sizes: Ints) -> Ints:
    return (np.cumsum(sizes > 0) - 1) % _FOLDS


def _fit_flatters(scores: UserScores, layout: Layout) -> bool:
    """Say whether fitting a curve to each user biases their mean by more than its interval bears."""
    low, high = interval(scores.mean()[LOGISTIC.name], 0.95)
    if np.isnan(low):
        return False
    values = scores.values[0, scores.scored]
    bias = logistic_bias(values, layout.user_sizes[scores.scored]).mean()
    # A bias of a fifth of the margin of error takes a 95% interval's coverage to 93%.
    return bool(bias > (high - low) / 2 / 5)


class AnyMetric(Ratings):
    """`whole` is the layout of the whole split. It deals the folds, so that estimates from its subsets line up."""

    def __init__(
        self,
        ratings: Floats,
        item: Ints,
        layout: Layout,
        over: Over | None,
        metric: Metric,
        whole: Layout,
    ) -> None:
        super().__init__(ratings, item, layout, over)
        self._metric = metric
        if metric.deletions:
            self._user_unit, self._cluster_unit = (
                np.arange(layout.users),
                np.arange(layout.clusters),
            )
        else:
            self._user_unit, self._cluster_unit = (
                _deal(whole.user_sizes),
                _deal(whole.cluster_sizes),
            )

    def deleted_with(self, cluster: Ints) -> Ints:
        """Return the unit under which each cluster is deleted: its fold, or else itself."""
        return self._cluster_unit[cluster]

    def _value(self, x: Floats, y: Floats) -> float:
        if len(x) < 2:
            return np.nan
        with outside_code(f"The metric {self._metric.name}"):
            value = float(self._metric.function(x.copy(), y.copy()))
        return value if np.isfinite(value) else np.nan

    def _group_value(self, x: Floats, y: Floats) -> float:
        """Return the value of one user or prompt, or NaN if it is left out of their mean."""
        return np.nan if too_few_to_average(self._metric, len(y)) else self._value(x, y)

    def _changes(self, x: Floats, y: Floats, value: float, unit: Ints) -> tuple[Ints, Floats]:
        """The units that these rows fall into, and how the value changes without each."""
        units, index, sizes = np.unique(unit, return_inverse=True, return_counts=True)
        if self._metric.deletions is None:
            return units, np.array(
                [self._value(x[unit != one], y[unit != one]) - value for one in units]
            )
        with outside_code(f"The deletions of {self._metric.name}"):
            summed = np.bincount(index, self._metric.deletions(x.copy(), y.copy()))
        return units, summed * (len(x) - 1) / np.where(
            sizes < len(x), len(x) - sizes, np.nan
        )  # exact for a mean

    def all_levels(self, predictions: Floats) -> Levels:
        return Levels(
            self.by_user(predictions), self._pooled(predictions), self.population(predictions)
        )

    def by_user(self, predictions: Floats) -> UserScores:
        """The users are those of the compiled metrics, less any for whom this one has no value."""
        layout, values = self._layout, np.full(self._layout.users, np.nan)
        keys, changes = [np.empty(0, np.int64)], [np.empty(0)]
        for user, (start, end) in enumerate(pairwise(layout.user_starts)):
            x, y = predictions[start:end], self._y[start:end]
            if len(y) >= MIN_RATINGS and y.min() < y.max():
                values[user] = self._group_value(x, y)
            if self._over in ("two-way", "clusters") and not np.isnan(values[user]):
                units, moved = self._changes(
                    x, y, values[user], self._cluster_unit[layout.cluster[start:end]]
                )
                keys.append(user * layout.clusters + units)
                changes.append(moved)
        cells = np.concatenate(changes)[None], np.concatenate(keys)
        scores = user_scores((self._metric,), values[None], *cells, layout.clusters, self._over)
        if self._metric == LOGISTIC and _fit_flatters(scores, layout):
            return replace(scores, over=None)  # which withholds every interval and test
        return scores

    def _jackknife(self, x: Floats, y: Floats, value: float, unit: Ints) -> tuple[Ints, Floats]:
        units, changes = self._changes(x, y, value, unit)
        changes = np.nan_to_num(changes)
        return units, (changes.mean() - changes) * np.sqrt((len(units) - 1) / len(units))

    def _factor(
        self, x: Floats, y: Floats, value: float, unit: Ints, size: int
    ) -> tuple[float, Floats]:
        """The degrees of freedom and the terms of users, or of clusters."""
        replicates, (units, found) = np.zeros(size), self._jackknife(x, y, value, unit)
        replicates[units] = found
        return effective_df(np.bincount(unit).astype(float)), replicates

    def _estimate(
        self, x: Floats, y: Floats, user: Ints | None, cluster: Ints | None
    ) -> dict[str, Estimate]:
        """A factor that is held fixed is None."""
        layout, value, replicates = self._layout, self._value(x, y), None
        fewest = min(len(np.unique(codes)) for codes in (user, cluster) if codes is not None)
        if self._over and fewest >= MIN_UNITS and not np.isnan(value):
            user_df, by_user = cluster_df, by_cluster = np.inf, np.empty(0)
            keys, by_cell = np.empty(0, np.int64), np.empty(0)
            if user is not None:
                user_df, by_user = self._factor(
                    x, y, value, user := self._user_unit[user], layout.users
                )
            if cluster is not None:
                cluster = self._cluster_unit[cluster]
                cluster_df, by_cluster = self._factor(x, y, value, cluster, layout.clusters)
            if user is not None and cluster is not None:
                cell = (
                    user * layout.clusters + cluster
                    if self._metric.deletions
                    else (user + cluster) % _FOLDS
                )
                keys, by_cell = self._jackknife(x, y, value, cell)
            replicates = Replicates(user_df, cluster_df, by_user, by_cluster, by_cell, keys)
        return {self._metric.name: Estimate(value, len(x), self._metric.scale, replicates)}

    def _pooled(self, x: Floats) -> dict[str, Estimate]:
        user = self._layout.user if self._layout.users > 1 and self._over != "clusters" else None
        return self._estimate(
            x,
            self._y,
            user,
            self._layout.cluster if user is None or self._over != "users" else None,
        )

    def _within_prompts(
        self, x: Floats, y: Floats, cluster: Ints, starts: Ints
    ) -> dict[Metric, Floats]:
        parts = ((x[start:end], y[start:end]) for start, end in pairwise(starts))
        return {
            self._metric: np.array(
                [self._group_value(*part) if np.ptp(part[1]) else np.nan for part in parts]
            )
        }

    def population(self, predictions: Floats) -> dict[str, Estimate]:
        x, y, cluster = self.item_means(predictions)
        return self._estimate(x, y, None, cluster)
