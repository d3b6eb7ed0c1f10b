"""Score a panel's models. Runs and draws are each scored, and then their metrics are averaged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.columns import ACCURACY, METRICS, TIE_RULES, Row, TieRule
from tastebook.core.data import Dataset, Panel, Prediction, Rows
from tastebook.core.study import Settings
from tastebook.stats import inference, means, pairs
from tastebook.stats.estimate import Estimate, average
from tastebook.stats.layout import Layout
from tastebook.stats.ratings import Ratings
from tastebook.stats.users import UserScores, average_users


class Key(NamedTuple):
    level: str
    metric: str
    ties: str | None


def rating_key(level: str, metric: str) -> Key:
    return Key(level, metric, "half" if metric == ACCURACY else None)


def layout_of(dataset: Dataset, rows: Rows) -> Layout:
    return Layout(rows["user"], rows["cluster"], len(dataset.users), dataset.clusters)


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's estimates, each run's values, and for ratings each user's."""

    estimates: dict[Key, Estimate]
    runs: dict[Key, list[float]]
    users: UserScores | None = None


def _over_runs(runs: list[dict[Key, Estimate]], users: UserScores | None = None) -> Scores:
    estimates = {key: average([run[key] for run in runs]) for key in runs[0]}
    if users is not None:
        estimates |= Scorer.keyed("user", users.mean())
    return Scores(estimates, {key: [run[key].value for run in runs] for key in runs[0]}, users)


class Scorer:
    """Scores a panel, or those of its rows that `keep` marks, and remembers each model's scores."""

    def __init__(self, panel: Panel, settings: Settings, keep: Bools | None = None) -> None:
        self.panel, self.settings, self.info = panel, settings, panel.dataset.info
        self.headline = Key(*self.info.headline)
        self._keep = keep
        self._scores: dict[str, Scores] = {}

    def within(self, keep: Bools) -> "Scorer":
        return Scorer(self.panel, self.settings, keep)

    def scores(self, model: str) -> Scores:
        if model not in self._scores:
            self._scores[model] = self._score_pairs(model) if self.info.kind == "pairs" else self._score_ratings(model)
        return self._scores[model]

    def headline_level(self, model: str) -> dict[Key, Estimate]:
        """Score a model at the headline level alone."""
        if self.headline.level == "user":
            return self.keyed("user", self.by_user(self.panel.predictions[model]).mean())
        return {key: found for key, found in self.scores(model).estimates.items() if key.level == self.headline.level}

    @staticmethod
    def keyed(level: str, estimates: dict[str, Estimate]) -> dict[Key, Estimate]:
        return {rating_key(level, metric): estimate for metric, estimate in estimates.items()}

    def cells(self, estimate: Estimate) -> Row:
        low, high = inference.interval(estimate, self.settings.confidence_level)
        return {"value": estimate.value, "ci_low": low, "ci_high": high, "n": estimate.n}

    def compare(self, a: Estimate, b: Estimate) -> inference.Contrast:
        return inference.compare(a, b, self.settings.confidence_level)

    def method(self, level: str) -> str | None:
        """Say what an interval or a test at this level treats as sampled."""
        if not self.settings.intervals:
            return None
        return "these raters, new images" if level == "population" else self.info.sampled(self.settings.uncertainty)

    @cached_property
    def draws(self) -> list[tuple[Bools | slice, Rows]]:
        """Which of the panel's rows each draw scores, and those rows."""
        queries, rows = self.panel.queries, self.panel.rows
        if queries is None and self._keep is None:
            return [(slice(None), rows)]
        masks = np.ones((1, len(rows)), dtype=bool) if queries is None else queries
        return [(mask, rows.take(mask)) for mask in (masks if self._keep is None else masks & self._keep)]

    @cached_property
    def layouts(self) -> list[Layout]:
        return [layout_of(self.panel.dataset, rows) for _, rows in self.draws]

    @cached_property
    def _ratings(self) -> list[Ratings]:
        return [
            Ratings(rows["rating"], rows["item"], layout, self.settings.over)
            for (_, rows), layout in zip(self.draws, self.layouts, strict=True)
        ]

    def passes(self, prediction: Prediction, run: int) -> list[tuple[Ratings, Floats]]:
        """Each draw's ratings, with one run's predictions for them."""
        return [(self._ratings[d], prediction.of(run, d)[keep]) for d, (keep, _) in enumerate(self.draws)]

    def by_user(self, prediction: Prediction) -> UserScores:
        runs = range(prediction.runs)
        return average_users([ratings.by_user(x) for run in runs for ratings, x in self.passes(prediction, run)])

    def _score_ratings(self, model: str) -> Scores:
        prediction, runs, users = self.panel.predictions[model], [], []
        for run in range(prediction.runs):
            draws = [ratings.all_levels(x) for ratings, x in self.passes(prediction, run)]
            users.append(average_users([draw.users for draw in draws]))
            found = self.keyed("user", users[-1].mean(terms=False)) if self.info.has_users else {}
            found |= self.keyed("population", {m: average([draw.population[m] for draw in draws]) for m in METRICS})
            found |= self.keyed("pooled", {m: average([draw.pooled[m] for draw in draws]) for m in METRICS})
            runs.append(found)
        return _over_runs(runs, average_users(users) if self.info.has_users else None)

    def thresholds(self, model: str) -> list[float]:
        """Each run's tie threshold under the `pickapic` rule."""
        prediction, tuning, given = self.panel.predictions[model], self.panel.tuning, self.info.tie_threshold
        if tuning is None or prediction.verdicts:
            return [0.0 if isinstance(given, str) else given] * prediction.runs
        tuned = tuning.predictions[model]
        return [pairs.tune_threshold(tuned.of(run), tuning.rows["label"]) for run in range(tuned.runs)]

    def choices(self, model: str, run: int, threshold: float = 0.0) -> Ints:
        prediction = self.panel.predictions[model]
        outputs = prediction.of(run)[self.draws[0][0]]
        return outputs.astype(np.int64) if prediction.verdicts else pairs.choices(outputs, threshold)

    def rules(self, verdicts: bool) -> list[TieRule]:
        applies = {"exact": verdicts or self.info.ties == "exact", "hpd": self.info.ranked}
        return [rule for rule in TIE_RULES if applies.get(rule, True)]

    def accuracy(self, credit: Floats, rule: TieRule, level: str = "pair") -> Estimate:
        rows = self.draws[0][1]
        within = rows["user"] if level == "user" else rows["ranking"] if rule == "hpd" else None
        weights = pairs.weights(rows["label"], rule, within)
        estimate = means.mean(credit, weights, self.layouts[0], self.settings.over, "proportion")
        if level == "user":
            return replace(estimate, n=count_distinct(rows["user"][weights > 0]))
        return estimate

    def _score_pairs(self, model: str) -> Scores:
        label, runs = self.draws[0][1]["label"], []
        for run, threshold in enumerate(self.thresholds(model)):
            found, plain = {}, self.choices(model, run)
            for rule in self.rules(self.panel.predictions[model].verdicts):
                choice = self.choices(model, run, threshold) if rule == "pickapic" and threshold else plain
                credit = pairs.credit(choice, label, rule)
                for level in ["pair", "user"] if self.info.has_users and rule != "hpd" else ["pair"]:
                    found[Key(level, ACCURACY, rule)] = self.accuracy(credit, rule, level)
            runs.append(found)
        return _over_runs(runs)
