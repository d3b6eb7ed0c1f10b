"""Score models on ratings."""

from dataclasses import replace
from functools import cached_property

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


def keyed(level: str, *draws: dict[str, Estimate]) -> Estimates:
    return {
        on_ratings(level, metric): average([draw[metric] for draw in draws]) for metric in draws[0]
    }


class RatingScorer(Scorer):
    def _ratings_of(self, rows: Rows, layout: Layout, over: Over | None) -> Ratings:
        if self.metrics == CORE_METRICS:
            return Ratings(rows["rating"], rows["item"], layout, over)
        whole = layout_of(
            self.aligned_split.dataset, self.aligned_split.dataset.splits[self.aligned_split.split]
        )
        return AnyMetric(rows["rating"], rows["item"], layout, over, self.metrics[0], whole)

    @cached_property
    def _ratings(self) -> list[Ratings]:
        draws = zip(self.draws, self.layouts, strict=True)
        return [self._ratings_of(rows, layout, self.over) for (_, rows), layout in draws]

    def user_scores(self, draw: int, x: Floats) -> UserScores:
        return self._ratings[draw].by_user(x)

    def _plain(self, model: str, k: int | None = None) -> Shots:
        """Score a model at one k, with clusters deleted from the queries alone."""
        runs = []
        means = []
        values = []
        for passes in self.run_draw_pairs(model):
            draws = [
                self.user_scores(draw, self.outputs(model, run, draw, k)) for run, draw in passes
            ]
            runs.append(average_users(draws))
            means.append(
                [[found.value for found in draw.mean(replicates=False).values()] for draw in draws]
            )
            values.append([draw.values for draw in draws])
        scores = replace(average_users(runs, self.source(model)), draws=np.mean(means, axis=0))
        return Shots(scores, np.mean(values, axis=0))

    def _draws_show_examples(self, model: str) -> bool:
        """Say whether the draws can show what each image does as an example.

        That estimate is noisy for one user. The noise cancels only in the two-way variance, which
        multiplies different users' terms.
        """
        examples = self.aligned_split.examples.get(model)
        return examples is not None and len(examples.place) > 1 and self.over == "two-way"

    def is_rough(self, model: str, k: int) -> bool:
        """Say whether the interval of a value at k leaves out what images do as examples."""
        if (
            model not in self.aligned_split.curves
            or k == 0
            or self.over not in ("two-way", "clusters")
        ):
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
        shots = self._plain(model)
        least_k = self._least_k(model)
        if self.aligned_split.k is None or least_k == self.aligned_split.k or not self.over:
            return shots.scores
        return self._after_examples(model, self.aligned_split.k, shots, self._plain(model, least_k))

    def curve(self, model: str) -> dict[int, UserScores]:
        """A few-shot model's per-user scores at each k."""
        least_k, *larger_ks = self.aligned_split.curves[model]
        start = self._plain(model, least_k)
        curve = {least_k: start.scores}
        for k in larger_ks:
            curve[k] = self._after_examples(model, k, self._plain(model, k), start)
        return curve

    def headline_level(self, model: str) -> Estimates:
        if (
            self.headline.level == "user" and not self.aligned_split.own_splits
        ):  # which needs no other level scored
            return keyed("user", self.by_user(model).mean())
        return super().headline_level(model)

    def item_means(self, model: str, run: int, draw: int) -> tuple[Floats, Floats, Ints]:
        return self._ratings[draw].item_means(self.outputs(model, run, draw))

    def _on_items(self, model: str, level: str, passes: list[tuple[int, int]]) -> Estimates:
        each = ((self._ratings[draw], self.outputs(model, run, draw)) for run, draw in passes)
        return keyed(
            level,
            *(
                (ratings.by_prompt if level == "prompt" else ratings.population)(x)
                for ratings, x in each
            ),
        )

    def _score(self, model: str) -> Scores:
        if self.headline.metric == TIE_CALIBRATED:  # which has this level alone
            return Scores.over(
                [
                    self._on_items(model, "population", passes)
                    for passes in self.run_draw_pairs(model)
                ],
                self.source(model),
            )
        runs, users, apart = [], [], bool(self.aligned_split.own_splits)
        for passes in self.run_draw_pairs(model):
            draws = [
                self._ratings[draw].all_levels(self.outputs(model, run, draw))
                for run, draw in passes
            ]
            users.append(average_users([draw.users for draw in draws]))
            found = keyed("user", users[-1].mean(replicates=apart)) if self.info.has_users else {}
            found |= keyed("population", *(draw.population for draw in draws))
            found |= keyed("pooled", *(draw.pooled for draw in draws))
            runs.append(
                found
                | (
                    self._on_items(model, "prompt", passes)
                    if self.aligned_split.split in self.info.by_prompt
                    else {}
                )
            )
        if not self.info.has_users:
            return Scores.over(runs, self.source(model))
        if self.over and self._least_k(model) != self.aligned_split.k:
            everyone = self.by_user(model)
        else:
            everyone = average_users(users, self.source(model))
        scores = Scores.over(runs, self.source(model), everyone)
        return (
            scores
            if apart
            else replace(scores, estimates=scores.estimates | keyed("user", everyone.mean()))
        )

    def crowd(self, rows: Rows, over: Over | None) -> UserScores:
        """Score each user against the others' mean rating, on the images that someone else rated too."""
        others = mean_of_others(rows["rating"], rows["item"])
        shared = ~np.isnan(others)
        rows = rows if shared.all() else rows.take(shared)
        # Rounded, so that equal means which were summed in different orders still tie.
        unit = working_unit(rows["rating"])
        crowd_means = (others[shared] / unit).round(10) * unit  # so that equal means tie
        return self._ratings_of(rows, layout_of(self.aligned_split.dataset, rows), over).by_user(
            crowd_means
        )

    @cached_property
    def typicality(self) -> UserScores:
        return self.crowd(self.aligned_split.dataset.splits[self.aligned_split.split], self.over)

    @cached_property
    def rankable(self) -> Bools:
        """Three rows: which users are present, have enough ratings, and have enough that differ, in any draw."""
        present, enough, varied = found = np.zeros(
            (3, len(self.aligned_split.dataset.users)), dtype=bool
        )
        for (_, rows), layout in zip(self.draws, self.layouts, strict=True):
            sizes, rating = layout.user_sizes, rows["rating"]
            starts, differ = layout.user_starts[:-1][sizes > 0], np.zeros(len(sizes), dtype=bool)
            differ[sizes > 0] = np.minimum.reduceat(rating, starts) < np.maximum.reduceat(
                rating, starts
            )
            present |= sizes > 0
            enough |= sizes >= MIN_RATINGS
            varied |= differ & (sizes >= MIN_RATINGS)
        return found

    @property
    def counted(self) -> list[Bools]:
        return [self.rankable[2]]

    def tied_share(self, model: str) -> float:
        """The share of a model's scores that equal another of its scores for the same user."""
        prediction, (keep, rows), shares = self.aligned_split.predictions[model], self.draws[0], []
        if not len(rows):
            return np.nan
        for run in range(prediction.runs):
            scores, user = prediction.of(run)[keep], rows["user"]
            if not prediction.personalised:
                of_item = np.full(len(self.aligned_split.dataset.items), np.nan)
                of_item[rows["item"]] = scores
                scores = of_item[~np.isnan(of_item)]
                user = np.zeros(len(scores), np.int64)
            ordered = (
                scores[self._ratings[0].within_users(scores)]
                if prediction.personalised
                else np.sort(scores)
            )
            same = (ordered[1:] == ordered[:-1]) & (user[1:] == user[:-1])
            shares.append(
                np.count_nonzero(np.append(same, False) | np.append(False, same)) / len(scores)
            )
        return float(np.mean(shares))

    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]:
        rows, scores = self.draws[draw][1], self.outputs(model, run, draw)
        return {
            "item_id": self.aligned_split.dataset.items.index[rows["item"]],
            "rating": rows["rating"],
            "score": scores,
        }
