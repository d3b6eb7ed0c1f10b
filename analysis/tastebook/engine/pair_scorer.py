"""Score models on pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.columns import ACCURACY, LABELS, TIE, TIE_RULES, UNREADABLE, Measure, TieRule
from tastebook.engine.scoring import Estimates, Scorer, Scores
from tastebook.stats import means, pairs
from tastebook.stats.estimate import Estimate, average

_ROUNDED = 0.02


class Answers(NamedTuple):
    """A model's choices in the judgements' terms, as orders × pairs. Row A is with side a shown first, and B with b.

    A pair's `shares` sum to 1 over the orders that it was asked in.
    """

    choices: Ints
    shares: Floats

    def mean(self, values: Floats | Bools) -> Floats:
        return (self.shares * values).sum(axis=0)

    def credit(self, label: Ints, rule: TieRule) -> Floats:
        return self.mean(pairs.credit(self.choices, label, rule))


class PairScorer(Scorer):
    def thresholds(self, model: str) -> list[float]:
        """Each run's tie threshold under the `pickapic` rule."""
        prediction, tuning, given = (
            self.aligned_split.predictions[model],
            self.aligned_split.tuning,
            self.info.tie_threshold,
        )
        if tuning is None or prediction.verdicts:
            return [0.0 if isinstance(given, str) else given] * prediction.runs
        tuned = tuning.predictions[model]
        return [
            pairs.tune_threshold(tuned.of(run), tuning.rows["label"])
            for run in range(prediction.runs)
        ]

    def answers(self, model: str, run: int = 0, draw: int = 0, threshold: float = 0.0) -> Answers:
        prediction = self.aligned_split.predictions[model]
        if prediction.orders is None:
            outputs = self.outputs(model, run, draw)[None]
        else:
            outputs = prediction.orders[:, run, 0][:, self.draws[draw][0]]
        asked = ~np.isnan(outputs if prediction.verdicts else outputs[..., 0])
        choices = (
            np.nan_to_num(outputs).astype(np.int64)
            if prediction.verdicts
            else pairs.choices(outputs, threshold)
        )
        return Answers(choices, asked / asked.sum(axis=0))

    def probabilities(self, model: str, run: int = 0, draw: int = 0) -> Floats | None:
        """Each pair's probability of side a, from probabilities, their logarithms or declared logits."""
        prediction = self.aligned_split.predictions[model]
        if prediction.verdicts:
            return None
        orders = prediction.values[None] if prediction.orders is None else prediction.orders
        scores = orders[:, run, min(draw, orders.shape[2] - 1)][:, self.draws[draw][0]]
        a, b = scores[..., 0], scores[..., 1]
        with np.errstate(over="ignore"):
            if prediction.logits or not (np.abs(np.exp(a) + np.exp(b) - 1) > _ROUNDED).any():
                return np.nanmean(0.5 + np.tanh((a - b) / 2) / 2, axis=0)
        given = a != np.log(0.5)
        if ((np.abs(a + b - 1) > _ROUNDED) | (np.minimum(a, b) < 0))[given].any():
            return None
        return np.nanmean(np.where(given, a, 0.5), axis=0)

    def rules(self, verdicts: bool) -> list[TieRule]:
        applies = {"exact": verdicts or self.info.ties == "exact", "hpd": self.info.ranked}
        return [rule for rule in TIE_RULES if applies.get(rule, True)]

    def accuracy(
        self, credit: Floats, rule: TieRule, level: str = "pair", draw: int = 0
    ) -> Estimate:
        rows = self.draws[draw][1]
        within = rows["user"] if level == "user" else rows["ranking"] if rule == "hpd" else None
        weights = pairs.weights(rows["label"], rule, within)
        estimate = means.mean(credit, weights, self.layouts[draw], self.over, "proportion")
        if level == "user":
            return replace(estimate, n=count_distinct(rows["user"][weights > 0]))
        return estimate

    def _pass(self, model: str, run: int, draw: int, threshold: float) -> Estimates:
        found, plain, label = {}, self.answers(model, run, draw), self.draws[draw][1]["label"]
        for rule in self.rules(self.aligned_split.predictions[model].verdicts):
            answers = (
                self.answers(model, run, draw, threshold)
                if rule == "pickapic" and threshold
                else plain
            )
            credit = answers.credit(label, rule)
            for level in ["pair", "user"] if self.info.has_users and rule != "hpd" else ["pair"]:
                found[Measure(level, ACCURACY, rule)] = self.accuracy(credit, rule, level, draw)
        return found

    def _score(self, model: str) -> Scores:
        thresholds = self.thresholds(model)
        runs = [
            [self._pass(model, run, draw, thresholds[run]) for run, draw in one]
            for one in self.run_draw_pairs(model)
        ]
        averaged = [{key: average([found[key] for found in run]) for key in run[0]} for run in runs]
        return Scores.over(averaged, self.source(model))

    @property
    def counted(self) -> list[Bools]:
        rows, users = self.aligned_split.rows, len(self.aligned_split.dataset.users)
        return [
            np.bincount(user, minlength=users) > 0
            for user in (rows["user"], rows["user"][rows["label"] < TIE])
        ]

    def tied_share(self, model: str) -> float:
        runs = [
            self.answers(model, run) for run in range(self.aligned_split.predictions[model].runs)
        ]
        tied = np.array(
            [one.mean((one.choices >= TIE) & (one.choices != UNREADABLE)) for one in runs]
        )
        return float(tied.mean()) if tied.size else np.nan

    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]:
        items, words = (
            self.aligned_split.dataset.items.index,
            np.array([*LABELS, "both_good", "unreadable"]),
        )
        rows, outputs = self.draws[draw][1], self.outputs(model, run, draw)
        columns = {
            "item_a": items[rows["item"]],
            "item_b": items[rows["item_b"]],
            "label": words[rows["label"]],
        }
        scores = {"score_a": outputs[:, 0], "score_b": outputs[:, 1]} if outputs.ndim == 2 else {}
        choices, shares = self.answers(model, run, draw)
        return (
            columns | {"choice": words[np.where(shares[0] > 0, choices[0], choices[-1])]} | scores
        )
