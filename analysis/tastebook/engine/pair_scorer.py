"""Score models on pairs: how often does a model choose the image that a person chose?

A model gives each pair two scores, or else a verdict such as "a", "b" or "tie". One that gives
verdicts is called a judge. Benchmarks differ in how they count ties, so accuracy is computed under
every tie rule that applies. `stats/pairs.py` defines the rules.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.columns import ACCURACY, LABELS, TIE, TIE_RULES, UNREADABLE, Measure, TieRule
from tastebook.engine.scoring import Estimates, Scorer, Scores
from tastebook.stats import means, pairs
from tastebook.stats.estimate import Estimate, average
from tastebook.stats.selection import Rankings

# Two probabilities that were rounded in a file may miss a sum of 1 by this much.
_ROUNDING_ERROR = 0.02

_CHOICE_NAMES = np.array([*LABELS, "both_good", "unreadable"])
"""The name of each label or verdict, by its code."""


class Answers(NamedTuple):
    """A model's choices, as arrays of presentation orders × pairs.

    A judge may be asked twice: row A is with side a shown first, and row B with side b. In both,
    "a" means side a of the human judgement. A pair's `shares` weight the orders that it was asked
    in, and sum to 1.
    """

    choices: Ints
    shares: Floats

    def mean(self, values: Floats | Bools) -> Floats:
        """Return each pair's mean over the orders that it was asked in."""
        return (self.shares * values).sum(axis=0)

    def credit(self, label: Ints, rule: TieRule) -> Floats:
        """Return the credit, from 0 to 1, that the model earns on each pair."""
        return self.mean(pairs.credit(self.choices, label, rule))


def _are_log_probabilities(a: Floats, b: Floats) -> bool:
    with np.errstate(over="ignore"):
        total = np.exp(a) + np.exp(b)
    return not (np.abs(total - 1) > _ROUNDING_ERROR).any()


class PairScorer(Scorer):
    """A `Scorer` of a split whose judgements are choices between two images."""

    def thresholds(self, model: str) -> list[float]:
        """Return each run's tie threshold under the `pickapic` rule."""
        prediction = self.aligned_split.predictions[model]
        tuning = self.aligned_split.tuning
        if tuning is None or prediction.verdicts:
            # The setting is a number, or else it names the split to tune on.
            setting = self.info.tie_threshold
            threshold = 0.0 if isinstance(setting, str) else setting
            return [threshold] * prediction.runs
        on_tuning_pairs = tuning.predictions[model]
        return [
            pairs.tune_threshold(on_tuning_pairs.of(run), tuning.rows["label"])
            for run in range(prediction.runs)
        ]

    def answers(self, model: str, run: int = 0, draw: int = 0, threshold: float = 0.0) -> Answers:
        """Return a model's choices. `threshold` decides which scores are close enough to tie."""
        prediction = self.aligned_split.predictions[model]
        if prediction.orders is None:
            outputs = self.outputs(model, run, draw)[np.newaxis]
        else:
            outputs = prediction.orders[:, run, 0][:, self.draws[draw].keep]

        # An output is NaN where the pair was not asked in that order.
        if prediction.verdicts:
            answered = ~np.isnan(outputs)
            choices = np.nan_to_num(outputs).astype(np.int64)
        else:
            answered = ~np.isnan(outputs[..., 0])
            choices = pairs.choices(outputs, threshold)
        return Answers(choices, shares=answered / answered.sum(axis=0))

    def probabilities(self, model: str, run: int = 0, draw: int = 0) -> Floats | None:
        """Return each pair's probability of side a, or None if the outputs do not imply one.

        The outputs may be probabilities, their logarithms, or scores that the study calls logits.
        """
        prediction = self.aligned_split.predictions[model]
        if prediction.verdicts:
            return None
        orders = prediction.orders  # orders × runs × draws × pairs × sides
        if orders is None:
            orders = prediction.values[np.newaxis]
        stored_draw = min(draw, orders.shape[2] - 1)
        scores = orders[:, run, stored_draw][:, self.draws[draw].keep]
        a = scores[..., 0]
        b = scores[..., 1]

        if prediction.logits or _are_log_probabilities(a, b):
            # The softmax of two scores, written with tanh so that it cannot overflow.
            with np.errstate(over="ignore"):
                return np.nanmean(0.5 + np.tanh((a - b) / 2) / 2, axis=0)

        # A missing prediction that counts as a tie was filled in with log(0.5).
        predicted = a != np.log(0.5)
        impossible = (np.abs(a + b - 1) > _ROUNDING_ERROR) | (np.minimum(a, b) < 0)
        if impossible[predicted].any():
            return None
        return np.nanmean(np.where(predicted, a, 0.5), axis=0)

    @cached_property
    def rankings(self) -> list[Rankings]:
        """Return the rankings that each draw's pairs come from."""
        n_users = len(self.aligned_split.dataset.users)
        rankings = []
        for _, rows in self.draws:
            # People who ranked the same images may share an ID, but each made their own ranking.
            keys = rows["ranking"].astype(np.int64) * n_users + rows["user"]
            _, ranking = np.unique(keys, return_inverse=True)
            rankings.append(Rankings(ranking, rows["item"], rows["item_b"]))
        return rankings

    def rules(self, verdicts: bool) -> list[TieRule]:
        """Return the tie rules that apply to a model, given whether it gives verdicts."""
        applies = {"exact": verdicts or self.info.ties == "exact", "hpd": self.info.ranked}
        return [rule for rule in TIE_RULES if applies.get(rule, True)]

    def accuracy(
        self, credit: Floats, rule: TieRule, level: str = "pair", draw: int = 0
    ) -> Estimate:
        """Return the mean credit over pairs, or at the level "user" the mean of users' means."""
        rows = self.draws[draw].rows
        if level == "user":
            equally_weighted = rows["user"]
        elif rule == "hpd":
            equally_weighted = rows["ranking"]
        else:
            equally_weighted = None
        weights = pairs.weights(rows["label"], rule, equally_weighted)
        estimate = means.mean(credit, weights, self.layouts[draw], self.over, "proportion")
        if level == "user":
            return replace(estimate, n=count_distinct(rows["user"][weights > 0]))
        return estimate

    def _accuracies(self, model: str, run: int, draw: int, threshold: float) -> Estimates:
        """Return the accuracy of one run and draw, under each tie rule and at each level."""
        label = self.draws[draw].rows["label"]
        without_threshold = self.answers(model, run, draw)
        estimates = {}
        for rule in self.rules(self.aligned_split.predictions[model].verdicts):
            answers = without_threshold
            if rule == "pickapic" and threshold:
                answers = self.answers(model, run, draw, threshold)
            credit = answers.credit(label, rule)
            levels = ["pair"]
            if self.info.has_users and rule != "hpd":
                levels.append("user")
            for level in levels:
                estimates[Measure(level, ACCURACY, rule)] = self.accuracy(credit, rule, level, draw)
        return estimates

    def _score(self, model: str) -> Scores:
        thresholds = self.thresholds(model)
        by_run = []
        for run_draws in self.run_draw_pairs(model):
            by_draw = [
                self._accuracies(model, run, draw, thresholds[run]) for run, draw in run_draws
            ]
            averaged = {}
            for measure in by_draw[0]:
                averaged[measure] = average([estimates[measure] for estimates in by_draw])
            by_run.append(averaged)
        return Scores.over(by_run, self.source(model))

    @property
    def counted(self) -> list[Bools]:
        """Return two masks over users: those who voted, and those with a vote that is not a tie."""
        rows = self.aligned_split.rows
        users = len(self.aligned_split.dataset.users)
        decisive = rows["label"] < TIE
        voted = np.bincount(rows["user"], minlength=users) > 0
        chose_a_side = np.bincount(rows["user"][decisive], minlength=users) > 0
        return [voted, chose_a_side]

    def tied_share(self, model: str) -> float:
        """Return the share of pairs that a model calls a tie."""
        by_run = []
        for run in range(self.aligned_split.predictions[model].runs):
            answers = self.answers(model, run)
            is_tie = (answers.choices >= TIE) & (answers.choices != UNREADABLE)
            by_run.append(answers.mean(is_tie))
        tied = np.array(by_run)
        return float(tied.mean()) if tied.size else np.nan

    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]:
        item_ids = self.aligned_split.dataset.items.index
        rows = self.draws[draw].rows
        choices, shares = self.answers(model, run, draw)
        # Of a pair that was asked in both orders, report the answer with side a shown first.
        choice = np.where(shares[0] > 0, choices[0], choices[-1])
        columns = {
            "item_a": item_ids[rows["item"]],
            "item_b": item_ids[rows["item_b"]],
            "label": _CHOICE_NAMES[rows["label"]],
            "choice": _CHOICE_NAMES[choice],
        }
        outputs = self.outputs(model, run, draw)
        if outputs.ndim == 2:
            columns["score_a"] = outputs[:, 0]
            columns["score_b"] = outputs[:, 1]
        return columns
