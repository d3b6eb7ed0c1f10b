"""What scoring ratings and scoring pairs share. Runs and draws are each scored, and then their metrics are averaged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.columns import TIE_CALIBRATED, Measure, Value
from tastebook.core.data import AlignedSplit, Dataset, Rows
from tastebook.core.errors import InputError, pluralise
from tastebook.core.study import FIXED_RATERS, Settings
from tastebook.stats import inference, means
from tastebook.stats.estimate import Estimate, average, over_runs
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import CORE_METRICS, Metrics
from tastebook.stats.users import UserScores

Estimates = dict[Measure, Estimate]
_MANY_IMAGES = 50
_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


def layout_of(dataset: Dataset, rows: Rows) -> Layout:
    ballot = rows.columns.get("ballot")
    return Layout(rows["user"], rows["cluster"], len(dataset.users), dataset.clusters, ballot)


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's estimates, each run's values, and for ratings each user's."""

    estimates: Estimates
    runs: dict[Measure, list[float]]
    users: UserScores | None = None

    @classmethod
    def over(
        cls, runs: list[Estimates], source: str | None, users: UserScores | None = None
    ) -> "Scores":
        estimates = {key: over_runs([run[key] for run in runs], source) for key in runs[0]}
        return cls(estimates, {key: [run[key].value for run in runs] for key in runs[0]}, users)


class Scorer(ABC):
    """One split and its models, as a declared table's function is given them. `frames` and `mean` are public.

    Parameters:
        panel: The split's rows, with the predictions for them. tastebook supplies all of these.
        settings: The study's settings.
        metrics: The metrics that are scored.
        keep: The rows to score, if not all.

    Returns:
        An object that remembers each model's scores.

    Example:
        >>> from typing import NamedTuple
        >>> class Size(NamedTuple):
        ...     images: int
        >>> @tastebook.table("size", rows=Size, sees="model", publish="whole", kind="ratings")
        ... def size(scorer, model):
        ...     yield Size(next(scorer.frames(model))["item_id"].nunique())
        >>> tastebook.load().table(size)["images"].gt(0).all().item()
        True
    """

    def __init__(
        self,
        panel: AlignedSplit,
        settings: Settings,
        metrics: Metrics = CORE_METRICS,
        keep: Bools | None = None,
    ) -> None:
        self.aligned_split, self.settings, self.info, self.metrics = (
            panel,
            settings,
            panel.dataset.info,
            metrics,
        )
        level = "population" if metrics[0].name == TIE_CALIBRATED else self.info.usual.level
        self.headline = (
            self.info.usual if metrics == CORE_METRICS else Measure(level, metrics[0].name)
        )
        self.over = self.info.over(settings, panel.split)
        self._keep = keep
        self._scores: dict[str, Scores] = {}
        self._remembered: dict[object, Any] = {}

    def frames(self, model: str) -> Iterator[pd.DataFrame]:
        """Give the scored rows with a model's predictions. They hold raters' IDs, which no published table may.

        Parameters:
            model: The model's name.

        Returns:
            A DataFrame for each run and k-shot draw. Ratings have `user_id, item_id, rating, score`. Pairs have
            `user_id, item_a, item_b, label` and the model's `choice`, and its `score_a, score_b` if it gives scores.
        """
        return (
            self._frame(model, run, draw)
            for passes in self.run_draw_pairs(model)
            for run, draw in passes
        )

    def _frame(self, model: str, run: int, draw: int) -> pd.DataFrame:
        users = self.aligned_split.dataset.users.index[self.draws[draw][1]["user"]]
        return pd.DataFrame({"user_id": users, **self._columns(model, run, draw)})

    def mean(self, model: str, function: Callable[[pd.DataFrame], ArrayLike]) -> Value:
        """Estimate the mean of a number that each row has, with an interval that allows for shared users and images.

        Parameters:
            model: The model's name.
            function: Takes one of `frames(model)`, and returns a number for each row. A NaN is not counted.

        Returns:
            The mean over rows, averaged over runs and draws.
        """

        def estimate(run: int, draw: int) -> Estimate:
            values = np.asarray(function(frame := self._frame(model, run, draw)), dtype=float)
            if values.shape != (len(frame),):
                raise InputError(
                    f"mean: the function gave shape {values.shape} for {pluralise(len(frame), 'row')}. Give one each."
                )
            weights = np.isfinite(values) * 1.0
            return means.mean(
                np.where(weights, values, 0), weights, self.layouts[draw], self.over, "plain"
            )

        return self.value(self.across(model, estimate))

    def run_draw_pairs(self, model: str) -> list[list[tuple[int, int]]]:
        """For each training run, the (run, draw) of each output. Where runs have their own rows, they are the draws."""
        runs, draws = range(self.aligned_split.predictions[model].runs), range(len(self.draws))
        if self.aligned_split.own_splits:
            return [[(run, draw) for run in runs] for draw in draws]
        return [[(run, draw) for draw in draws] for run in runs]

    def outputs(self, model: str, run: int, draw: int, k: int | None = None) -> Floats:
        prediction = (
            self.aligned_split.predictions[model]
            if k is None
            else self.aligned_split.curves[model][k]
        )
        return prediction.of(run, draw)[self.draws[draw][0]]

    def source(self, model: str) -> str | None:
        """The key under which a model's runs count as a sample. Runs with their own rows are paired between models."""
        return (
            None
            if self.settings.runs == "fixed"
            else ""
            if self.aligned_split.own_splits
            else model
        )

    def across(self, model: str, estimate: Callable[[int, int], Estimate]) -> Estimate:
        """Average what a function of a run and a draw estimates, where it has any rows."""
        runs = [[estimate(*one) for one in passes] for passes in self.run_draw_pairs(model)]
        filled = [average(some) for run in runs if (some := [one for one in run if one.n])]
        return over_runs(filled, self.source(model)) if filled else runs[0][0]

    @abstractmethod
    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]: ...

    @abstractmethod
    def _score(self, model: str) -> Scores: ...

    @abstractmethod
    def tied_share(self, model: str) -> float: ...

    @property
    @abstractmethod
    def counted(self) -> list[Bools]:
        """The sets of users that a mean may be over. The first decides the size of a group."""

    def scores(self, model: str) -> Scores:
        if model not in self._scores:
            self._scores[model] = self._score(model)
        return self._scores[model]

    def remembered(
        self, function: Callable[[Any, *_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result:
        """Return `function(self, *arguments)`, which is computed once for the life of this scorer.

        A table of every two models needs this, or it would score each model once for each rival.
        """
        key = function, arguments
        if key not in self._remembered:
            self._remembered[key] = function(self, *arguments)
        return self._remembered[key]

    def within(self, keep: Bools) -> "Scorer":
        return type(self)(self.aligned_split, self.settings, self.metrics, keep)

    def headline_level(self, model: str) -> Estimates:
        return {
            key: found
            for key, found in self.scores(model).estimates.items()
            if key.level == self.headline.level
        }

    def sign(self, metric: str) -> int:
        return next(known.sign for known in self.metrics if known.name == metric)

    def value(self, estimate: Estimate) -> Value:
        return Value(
            estimate.value,
            *inference.interval(estimate, self.settings.confidence_level),
            estimate.n,
        )

    def compare(self, a: Estimate, b: Estimate) -> inference.Contrast:
        return inference.compare(a, b, self.settings.confidence_level)

    def method(self, level: str) -> str | None:
        """Say what an interval or a test at this level treats as sampled."""
        sampled = self.info.sampled(self.settings, self.aligned_split.split)
        return FIXED_RATERS if sampled and level in ("population", "prompt") else sampled

    @cached_property
    def rough(self) -> str | None:
        """What there are too few of, where the error of a paired test rests on a handful of images."""
        rows = self.aligned_split.rows
        clusters, users = count_distinct(rows["cluster"]), count_distinct(rows["user"])
        few_images = self.info.kind == "ratings" and count_distinct(rows["item"]) < _MANY_IMAGES
        if (
            self.over == "two-way"
            and clusters < _MANY_IMAGES
            and users > clusters * (1 if few_images else 5)
        ):
            return f"{clusters} {self.info.clusters}"
        return None

    @cached_property
    def draws(self) -> list[tuple[Bools | slice, Rows]]:
        """Which of the panel's rows each draw scores, and those rows."""
        queries, rows = self.aligned_split.queries, self.aligned_split.rows
        if queries is None and self._keep is None:
            return [(slice(None), rows)]
        masks = np.ones((1, len(rows)), dtype=bool) if queries is None else queries
        return [
            (mask, rows.take(mask))
            for mask in (masks if self._keep is None else masks & self._keep)
        ]

    @cached_property
    def layouts(self) -> list[Layout]:
        return [layout_of(self.aligned_split.dataset, rows) for _, rows in self.draws]
