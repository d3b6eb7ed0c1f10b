"""Score any `Metric` at every level, with intervals.

`ratings.py` has a compiled kernel for the four core metrics. Any other metric is a plain Python
function, so its jackknife replicates (see `estimate.py`) come from the metric's own `deletions` if
it has them. Otherwise it is called again without each fold of users or clusters (see `folds.py`).

`deletions` gives the change in the metric when each single row is left out. A "factor" is the users
or the clusters, and a "cell" is the rows that one user has in one cluster.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.metric import Metric
from tastebook.core.outside import outside_code
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.stats.curves import logistic_bias
from tastebook.stats.estimate import Estimate, Replicates
from tastebook.stats.folds import deal_in_turn, diagonal_folds, jackknife_replicates
from tastebook.stats.inference import interval
from tastebook.stats.layout import Layout
from tastebook.stats.means import effective_df
from tastebook.stats.metrics import LOGISTIC, too_few_to_average
from tastebook.stats.ratings import Levels, Ratings
from tastebook.stats.users import UserScores, user_scores


def _fit_flatters(scores: UserScores, layout: Layout) -> bool:
    """Say whether fitting a curve to each user biases their mean too much for its interval."""
    low, high = interval(scores.mean()[LOGISTIC.name], 0.95)
    if np.isnan(low):
        return False
    values = scores.values[0, scores.scored]
    bias = logistic_bias(values, layout.user_sizes[scores.scored]).mean()
    # A bias of a fifth of the margin of error takes a 95% interval's coverage to 93%.
    return bool(bias > (high - low) / 2 / 5)


class AnyMetric(Ratings):
    """Scores one extra metric. Throughout, `x` is the predictions and `y` the ratings.

    `whole` is the layout of the whole split. The folds are dealt from it, so that estimates from
    its subsets line up.
    """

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
        # A unit is what the jackknife deletes at once.
        if metric.deletions:
            self._user_unit = np.arange(layout.users)
            self._cluster_unit = np.arange(layout.clusters)
        else:
            self._user_unit = deal_in_turn(whole.user_sizes)
            self._cluster_unit = deal_in_turn(whole.cluster_sizes)

    def deleted_with(self, cluster: Ints) -> Ints:
        """Return the unit under which each cluster is deleted: its fold, or else itself."""
        return self._cluster_unit[cluster]

    def _value(self, x: Floats, y: Floats) -> float:
        """Return the metric's value, or NaN. It gets copies, in case it changes its arguments."""
        if len(x) < 2:
            return np.nan
        with outside_code(f"The metric {self._metric.name}"):
            value = float(self._metric.function(x.copy(), y.copy()))
        return value if np.isfinite(value) else np.nan

    def _group_value(self, x: Floats, y: Floats) -> float:
        """Return the value of one user or prompt, or NaN if it is left out of their mean."""
        return np.nan if too_few_to_average(self._metric, len(y)) else self._value(x, y)

    def _changes(self, x: Floats, y: Floats, value: float, unit: Ints) -> tuple[Ints, Floats]:
        """Return the units that these rows fall into, and how the value changes without each."""
        units, unit_of_row, sizes = np.unique(unit, return_inverse=True, return_counts=True)
        if self._metric.deletions is None:
            values = [self._value(x[unit != deleted], y[unit != deleted]) for deleted in units]
            return units, np.array(values) - value
        with outside_code(f"The deletions of {self._metric.name}"):
            summed = np.bincount(unit_of_row, self._metric.deletions(x.copy(), y.copy()))
        # Deleting several rows is taken as the sum of their single deletions, rescaled to the rows
        # that are left. For a mean, that is exact.
        rows_left = np.where(sizes < len(x), len(x) - sizes, np.nan)
        return units, summed * (len(x) - 1) / rows_left

    def all_levels(self, predictions: Floats) -> Levels:
        return Levels(
            self.by_user(predictions), self._pooled(predictions), self.population(predictions)
        )

    def by_user(self, predictions: Floats) -> UserScores:
        """Score the same users as the core metrics do, less any for whom this one has no value."""
        layout = self._layout
        values = np.full(layout.users, np.nan)
        keys = [np.empty(0, np.int64)]
        changes = [np.empty(0)]
        for user, (start, end) in enumerate(pairwise(layout.user_starts)):
            x = predictions[start:end]
            y = self._y[start:end]
            if len(y) >= MIN_RATINGS and y.min() < y.max():
                values[user] = self._group_value(x, y)
            if self._over in ("two-way", "clusters") and not np.isnan(values[user]):
                unit = self._cluster_unit[layout.cluster[start:end]]
                units, user_changes = self._changes(x, y, values[user], unit)
                keys.append(user * layout.clusters + units)
                changes.append(user_changes)
        scores = user_scores(
            metrics=(self._metric,),
            values=values[np.newaxis],
            changes=np.concatenate(changes)[np.newaxis],
            cell_keys=np.concatenate(keys),
            clusters=layout.clusters,
            over=self._over,
        )
        if self._metric == LOGISTIC and _fit_flatters(scores, layout):
            return replace(scores, over=None)  # which withholds every interval and test
        return scores

    def _jackknife(self, x: Floats, y: Floats, value: float, unit: Ints) -> tuple[Ints, Floats]:
        """Return the units, and a replicate for each. Their squares sum to the variance."""
        units, changes = self._changes(x, y, value, unit)
        return units, jackknife_replicates(np.nan_to_num(changes))

    def _factor(
        self, x: Floats, y: Floats, value: float, unit: Ints, size: int
    ) -> tuple[float, Floats]:
        """Return the degrees of freedom and the replicates of users, or of clusters."""
        units, of_units = self._jackknife(x, y, value, unit)
        replicates = np.zeros(size)
        replicates[units] = of_units
        return effective_df(np.bincount(unit).astype(float)), replicates

    def _replicates(
        self, x: Floats, y: Floats, value: float, user: Ints | None, cluster: Ints | None
    ) -> Replicates:
        """Return the replicates of each sampled factor, and of their cells if both are sampled."""
        layout = self._layout
        replicates = Replicates()
        if user is not None:
            user = self._user_unit[user]
            user_df, by_user = self._factor(x, y, value, user, layout.users)
            replicates = replace(replicates, user_df=user_df, by_user=by_user)
        if cluster is not None:
            cluster = self._cluster_unit[cluster]
            cluster_df, by_cluster = self._factor(x, y, value, cluster, layout.clusters)
            replicates = replace(replicates, cluster_df=cluster_df, by_cluster=by_cluster)
        if user is not None and cluster is not None:
            if self._metric.deletions:
                cell = user * layout.clusters + cluster
            else:
                cell = diagonal_folds(user, cluster)
            cell_keys, by_cell = self._jackknife(x, y, value, cell)
            replicates = replace(replicates, by_cell=by_cell, cell_keys=cell_keys)
        return replicates

    def _estimate(
        self, x: Floats, y: Floats, user: Ints | None, cluster: Ints | None
    ) -> dict[str, Estimate]:
        """Return the estimate over these rows, by name. A factor that is held fixed is None."""
        value = self._value(x, y)
        fewest = min(len(np.unique(codes)) for codes in (user, cluster) if codes is not None)
        replicates = None
        if self._over and fewest >= MIN_UNITS and not np.isnan(value):
            replicates = self._replicates(x, y, value, user, cluster)
        return {self._metric.name: Estimate(value, len(x), self._metric.scale, replicates)}

    def _pooled(self, x: Floats) -> dict[str, Estimate]:
        layout = self._layout
        if layout.users <= 1 or self._over == "clusters":
            return self._estimate(x, self._y, user=None, cluster=layout.cluster)
        if self._over == "users":
            return self._estimate(x, self._y, user=layout.user, cluster=None)
        return self._estimate(x, self._y, user=layout.user, cluster=layout.cluster)

    def _within_prompts(
        self, x: Floats, y: Floats, cluster: Ints, starts: Ints
    ) -> dict[Metric, Floats]:
        values = np.full(len(starts) - 1, np.nan)
        for prompt, (start, end) in enumerate(pairwise(starts)):
            if np.ptp(y[start:end]):
                values[prompt] = self._group_value(x[start:end], y[start:end])
        return {self._metric: values}

    def population(self, predictions: Floats) -> dict[str, Estimate]:
        x, y, cluster = self.item_means(predictions)
        return self._estimate(x, y, user=None, cluster=cluster)
