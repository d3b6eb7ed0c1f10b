"""Score models on ratings: how well do a model's scores agree with the ratings that people gave?

Agreement is measured at several levels: within each user ("user"), against each image's mean
rating ("population"), over all ratings at once ("pooled"), and among one prompt's images
("prompt"). `stats/ratings.py` has the arithmetic. This module applies it to each run and draw, and
to each number of examples k of a few-shot model.

`over` says what an interval treats as sampled: "users", "clusters", or both ("two-way"). It is None
if there are no intervals. `own_splits` means that each training run has its own test rows.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Bools, Floats, Ints, working_unit
from tastebook.core.columns import TIE_CALIBRATED, on_ratings
from tastebook.core.data import Rows
from tastebook.core.study import MIN_RATINGS, Over
from tastebook.engine.scoring import Estimates, Scorer, Scores, layout_of
from tastebook.stats.agreement import mean_of_others
from tastebook.stats.any_metric import AnyMetric
from tastebook.stats.estimate import Estimate, average
from tastebook.stats.examples import Shots, with_examples, with_gain_factor
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import CORE_METRICS
from tastebook.stats.ratings import Ratings
from tastebook.stats.users import UserScores, average_users


class RankableUsers(NamedTuple):
    """Marks the users who meet each condition for a rank correlation, in at least one draw."""

    present: Bools
    """They have a rating."""
    enough: Bools
    """They have at least `MIN_RATINGS` ratings."""
    varied: Bools
    """They have that many, and not all are equal. Only these users can be scored."""


def keyed(level: str, *draws: dict[str, Estimate]) -> Estimates:
    """Return each metric's average over draws, keyed by its measure at `level`."""
    estimates = {}
    for metric in draws[0]:
        estimates[on_ratings(level, metric)] = average([draw[metric] for draw in draws])
    return estimates


class RatingScorer(Scorer):
    """A `Scorer` of a split whose judgements are ratings of single images."""

    def _ratings_of(self, rows: Rows, layout: Layout, over: Over | None) -> Ratings:
        """Return the object that computes this scorer's metrics against these rows' ratings."""
        if self.metrics == CORE_METRICS:
            return Ratings(rows["rating"], rows["item"], layout, over)
        dataset = self.aligned_split.dataset
        whole_split = layout_of(dataset, dataset.splits[self.aligned_split.split])
        return AnyMetric(rows["rating"], rows["item"], layout, over, self.metrics[0], whole_split)

    @cached_property
    def _ratings(self) -> list[Ratings]:
        return [
            self._ratings_of(draw.rows, layout, self.over)
            for draw, layout in zip(self.draws, self.layouts, strict=True)
        ]

    def user_scores(self, draw: int, x: Floats) -> UserScores:
        """Return each user's metrics for the predictions `x` of a draw's rows."""
        return self._ratings[draw].by_user(x)

    # Few-shot models. An image may be a query, which is scored, or an example, which the model is
    # shown. Another sample of images would change both the queries and the examples, so an interval
    # must allow for both.

    def _score_queries(self, model: str, k: int | None = None) -> Shots:
        """Score a model at one k. The jackknife deletes clusters from the queries alone."""
        by_run = []
        means = []  # runs × draws × metrics
        user_values = []
        for run_draws in self.run_draw_pairs(model):
            by_draw = []
            draw_means = []
            for run, draw in run_draws:
                users = self.user_scores(draw, self.outputs(model, run, draw, k))
                by_draw.append(users)
                estimates = users.mean(replicates=False)
                draw_means.append([estimate.value for estimate in estimates.values()])
            by_run.append(average_users(by_draw))
            means.append(draw_means)
            user_values.append([users.values for users in by_draw])
        scores = average_users(by_run, self.source(model))
        scores = replace(scores, draws=np.mean(means, axis=0))
        return Shots(scores, np.mean(user_values, axis=0))

    def _draws_show_examples(self, model: str) -> bool:
        """Say whether the draws let us estimate each image's effect as an example.

        It takes several draws, so that an image is an example in some and not in others. It also
        takes two-way intervals. The effect is noisy for any one user, and squaring it would add
        that noise to the variance. The two-way variance multiplies the effects of different users
        instead, so their noise averages out.
        """
        examples = self.aligned_split.examples.get(model)
        return examples is not None and len(examples.place) > 1 and self.over == "two-way"

    def is_rough(self, model: str, k: int) -> bool:
        """Say whether the interval of a value at k leaves out what images do as examples."""
        if model not in self.aligned_split.curves or k == 0:
            return False
        if self.over not in ("two-way", "clusters"):  # images are not treated as sampled
            return False
        return not self._draws_show_examples(model) or min(self.aligned_split.curves[model]) > 0

    def _after_examples(self, model: str, k: int, shots: Shots, start: Shots) -> UserScores:
        """Return the scores at k, allowing for images being examples. `start` is at the least k."""
        if self.over not in ("two-way", "clusters"):
            return shots.scores
        if not self._draws_show_examples(model):
            return with_gain_factor(shots.scores, start.scores)
        examples = self.aligned_split.examples[model]
        cluster = examples.rows["cluster"]
        ratings = self._ratings[0]
        if isinstance(ratings, AnyMetric):  # which may delete whole folds of clusters
            cluster = ratings.deleted_with(cluster)
        return with_examples(shots, start, examples.rows["user"], cluster, examples.place < k)

    def _least_k(self, model: str) -> int | None:
        return min(self.aligned_split.curves.get(model, ()), default=self.aligned_split.k)

    def by_user(self, model: str) -> UserScores:
        """Return each user's metrics, averaged over runs and draws."""
        shots = self._score_queries(model)
        k = self.aligned_split.k
        least_k = self._least_k(model)
        if k is None or k == least_k or not self.over:
            return shots.scores
        start = self._score_queries(model, least_k)
        return self._after_examples(model, k, shots, start)

    def curve(self, model: str) -> dict[int, UserScores]:
        """Return a few-shot model's per-user scores at each k."""
        least_k, *larger_ks = self.aligned_split.curves[model]
        start = self._score_queries(model, least_k)
        curve = {least_k: start.scores}
        for k in larger_ks:
            curve[k] = self._after_examples(model, k, self._score_queries(model, k), start)
        return curve

    # Scores at each level.

    def headline_level(self, model: str) -> Estimates:
        if self.headline.level == "user" and not self.aligned_split.own_splits:
            # A shortcut, which scores no other level.
            return keyed("user", self.by_user(model).mean())
        return super().headline_level(model)

    def prompt_level(self, model: str) -> Estimates:
        """Return a model's estimates within prompts, without scoring any other level."""
        runs = self.run_draw_pairs(model)
        by_run = [self._on_items(model, "prompt", run_draws) for run_draws in runs]
        return Scores.over(by_run, self.source(model)).estimates

    def item_means(self, model: str, run: int, draw: int) -> tuple[Floats, Floats, Ints]:
        """Return the images' means for one run and draw, as `Ratings.item_means` gives them."""
        return self._ratings[draw].item_means(self.outputs(model, run, draw))

    def _on_items(self, model: str, level: str, run_draws: list[tuple[int, int]]) -> Estimates:
        """Return one run's estimates against mean ratings, at level "prompt" or "population"."""
        by_draw = []
        for run, draw in run_draws:
            outputs = self.outputs(model, run, draw)
            if level == "prompt":
                by_draw.append(self._ratings[draw].by_prompt(outputs))
            else:
                by_draw.append(self._ratings[draw].population(outputs))
        return keyed(level, *by_draw)

    def _score_run(
        self, model: str, run_draws: list[tuple[int, int]]
    ) -> tuple[Estimates, UserScores]:
        """Return one run's estimates at every level, and each user's metrics in that run."""
        by_draw = [
            self._ratings[draw].all_levels(self.outputs(model, run, draw))
            for run, draw in run_draws
        ]
        users = average_users([levels.users for levels in by_draw])
        estimates: Estimates = {}
        if self.info.has_users:
            # Runs on the same rows get their interval later, from the users' averages over runs.
            needs_replicates = bool(self.aligned_split.own_splits)
            estimates |= keyed("user", users.mean(replicates=needs_replicates))
        estimates |= keyed("population", *(levels.population for levels in by_draw))
        estimates |= keyed("pooled", *(levels.pooled for levels in by_draw))
        if self.aligned_split.split in self.info.by_prompt:
            estimates |= self._on_items(model, "prompt", run_draws)
        return estimates, users

    def _score(self, model: str) -> Scores:
        runs = self.run_draw_pairs(model)
        runs_key = self.source(model)
        if self.headline.metric == TIE_CALIBRATED:  # which is defined at this level alone
            population = [self._on_items(model, "population", run_draws) for run_draws in runs]
            return Scores.over(population, runs_key)

        estimates_by_run = []
        users_by_run = []
        for run_draws in runs:
            estimates, users = self._score_run(model, run_draws)
            estimates_by_run.append(estimates)
            users_by_run.append(users)
        if not self.info.has_users:
            return Scores.over(estimates_by_run, runs_key)

        if self.over and self._least_k(model) != self.aligned_split.k:
            users = self.by_user(model)  # which allows for images being examples
        else:
            users = average_users(users_by_run, runs_key)
        scores = Scores.over(estimates_by_run, runs_key, users)
        if self.aligned_split.own_splits:
            return scores
        return replace(scores, estimates=scores.estimates | keyed("user", users.mean()))

    # The raters themselves.

    def crowd(self, rows: Rows, over: Over | None) -> UserScores:
        """Score each user against the others' mean rating, on images that others rated too."""
        others = mean_of_others(rows["rating"], rows["item"])
        shared = ~np.isnan(others)
        if not shared.all():
            rows = rows.take(shared)
        # Rounded, so that equal means which were summed in different orders still tie.
        unit = working_unit(rows["rating"])
        crowd_means = (others[shared] / unit).round(10) * unit
        layout = layout_of(self.aligned_split.dataset, rows)
        return self._ratings_of(rows, layout, over).by_user(crowd_means)

    @cached_property
    def typicality(self) -> UserScores:
        """Return how well each user agrees with the other raters, over the whole split."""
        return self.crowd(self.aligned_split.dataset.splits[self.aligned_split.split], self.over)

    @cached_property
    def rankable(self) -> RankableUsers:
        """Return which users have the ratings that a rank correlation needs."""
        users = len(self.aligned_split.dataset.users)
        present = np.zeros(users, dtype=bool)
        enough = np.zeros(users, dtype=bool)
        varied = np.zeros(users, dtype=bool)
        for draw, layout in zip(self.draws, self.layouts, strict=True):
            has_rows = layout.user_sizes > 0
            has_enough = layout.user_sizes >= MIN_RATINGS

            # Rows are sorted by user, so `reduceat` gives each user's extremes.
            starts = layout.user_starts[:-1][has_rows]
            lowest = np.minimum.reduceat(draw.rows["rating"], starts)
            highest = np.maximum.reduceat(draw.rows["rating"], starts)
            ratings_differ = np.zeros(users, dtype=bool)
            ratings_differ[has_rows] = lowest < highest

            present |= has_rows
            enough |= has_enough
            varied |= has_enough & ratings_differ
        return RankableUsers(present, enough, varied)

    @property
    def counted(self) -> list[Bools]:
        return [self.rankable.varied]

    def tied_share(self, model: str) -> float:
        """Return the share of a model's scores that equal another of its scores for that user."""
        prediction = self.aligned_split.predictions[model]
        keep, rows = self.draws[0]
        if not len(rows):
            return np.nan
        shares = []
        for run in range(prediction.runs):
            scores = prediction.of(run)[keep]
            if prediction.personalised:
                ordered = scores[self._ratings[0].within_users(scores)]
                user = rows["user"]
            else:
                # Every user gets the same score for an image, so each image counts once.
                by_item = np.full(len(self.aligned_split.dataset.items), np.nan)
                by_item[rows["item"]] = scores
                ordered = np.sort(by_item[~np.isnan(by_item)])
                user = np.zeros(len(ordered), np.int64)
            neighbours_tie = (ordered[1:] == ordered[:-1]) & (user[1:] == user[:-1])
            ties_with_next = np.append(neighbours_tie, False)
            ties_with_previous = np.append(False, neighbours_tie)
            shares.append(np.count_nonzero(ties_with_next | ties_with_previous) / len(ordered))
        return float(np.mean(shares))

    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]:
        rows = self.draws[draw].rows
        return {
            "item_id": self.aligned_split.dataset.items.index[rows["item"]],
            "rating": rows["rating"],
            "score": self.outputs(model, run, draw),
        }
