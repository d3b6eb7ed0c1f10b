"""Score the models of one split: the part that ratings and pairs have in common.

Every table function is given a `Scorer`, which holds the human judgements and the models'
predictions for them. A model may have several training runs, and a few-shot model several random
draws of its examples. Each run and draw is scored separately, and the metrics are then averaged.
Predictions are never averaged, as that would score an ensemble that nobody trained.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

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

RunsKey = str | None
"""Says how a model's training runs enter its intervals and tests. See `Scorer.source`."""
_RUNS_ARE_FIXED: RunsKey = None
_RUNS_ARE_SHARED: RunsKey = ""

# With fewer images or prompts than this, a paired test may be unreliable.
_MANY_IMAGES = 50
_MANY_USERS_PER_CLUSTER = 5

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


def layout_of(dataset: Dataset, rows: Rows) -> Layout:
    """Return how the rows fall into users and clusters, which is what the jackknife deletes."""
    ballot = rows.columns.get("ballot")
    return Layout(rows["user"], rows["cluster"], len(dataset.users), dataset.clusters, ballot)


class Draw(NamedTuple):
    """The rows that one few-shot draw scores. Without few-shot models, one draw has every row."""

    keep: Bools | slice
    """Picks these rows out of an array that has an entry for each row of the split."""
    rows: Rows


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's estimates, each run's values, and for ratings each user's."""

    estimates: Estimates
    runs: dict[Measure, list[float]]
    users: UserScores | None = None

    @classmethod
    def over(
        cls, runs: list[Estimates], source: RunsKey, users: UserScores | None = None
    ) -> "Scores":
        """Return the average over training runs, given each run's estimates."""
        estimates = {}
        run_values = {}
        for measure in runs[0]:
            by_run = [run[measure] for run in runs]
            estimates[measure] = over_runs(by_run, source)
            run_values[measure] = [estimate.value for estimate in by_run]
        return cls(estimates, run_values, users)


class Scorer(ABC):
    """One split and its models, as a table's function is given them.

    `frames` and `mean` are public.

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
        self.aligned_split = panel
        self.settings = settings
        self.info = panel.dataset.info
        self.metrics = metrics
        # This can differ from `info.headline`, since it must be one of this scorer's own metrics.
        if metrics == CORE_METRICS:
            self.headline = self.info.usual
        elif metrics[0].name == TIE_CALIBRATED:  # which is defined at this level alone
            self.headline = Measure("population", TIE_CALIBRATED)
        else:
            self.headline = Measure(self.info.usual.level, metrics[0].name)
        # What the intervals treat as sampled: users, clusters of images, both or nothing.
        self.over = self.info.over(settings, panel.split)
        self._keep = keep
        self._scores: dict[str, Scores] = {}
        self._remembered: dict[object, Any] = {}

    # For the authors of tables.

    def frames(self, model: str) -> Iterator[pd.DataFrame]:
        """Give the scored rows with a model's predictions.

        They hold raters' IDs, which no published table may.

        Parameters:
            model: The model's name.

        Returns:
            A DataFrame for each run and k-shot draw. Ratings have
            `user_id, item_id, rating, score`. Pairs have `user_id, item_a, item_b, label` and the
            model's `choice`, and its `score_a, score_b` if it gives scores.
        """
        every_pair = chain.from_iterable(self.run_draw_pairs(model))
        return (self._frame(model, run, draw) for run, draw in every_pair)

    def mean(self, model: str, function: Callable[[pd.DataFrame], ArrayLike]) -> Value:
        """Estimate the mean of a number that each row has.

        The interval allows for shared users and images.

        Parameters:
            model: The model's name.
            function: Takes one of `frames(model)`, and returns a number for each row. A NaN is not
                counted.

        Returns:
            The mean over rows, averaged over runs and draws.
        """

        def estimate(run: int, draw: int) -> Estimate:
            frame = self._frame(model, run, draw)
            values = np.asarray(function(frame), dtype=float)
            if values.shape != (len(frame),):
                raise InputError(
                    f"mean: the function gave shape {values.shape} for "
                    f"{pluralise(len(frame), 'row')}. Give one each."
                )
            finite = np.isfinite(values)
            values = np.where(finite, values, 0)
            weights = finite.astype(float)
            return means.mean(values, weights, self.layouts[draw], self.over, "plain")

        return self.value(self.across(model, estimate))

    def _frame(self, model: str, run: int, draw: int) -> pd.DataFrame:
        rows = self.draws[draw].rows
        user_ids = self.aligned_split.dataset.users.index[rows["user"]]
        return pd.DataFrame({"user_id": user_ids, **self._columns(model, run, draw)})

    # Rows, runs and draws.

    @cached_property
    def draws(self) -> list[Draw]:
        """Return the rows that each few-shot draw scores."""
        rows = self.aligned_split.rows
        masks = self.aligned_split.queries
        if masks is None and self._keep is None:
            return [Draw(slice(None), rows)]  # a slice spares a copy of every array
        if masks is None:
            masks = np.ones((1, len(rows)), dtype=bool)
        if self._keep is not None:
            masks = masks & self._keep
        return [Draw(mask, rows.take(mask)) for mask in masks]

    @cached_property
    def layouts(self) -> list[Layout]:
        """Return the layout of each draw's rows."""
        return [layout_of(self.aligned_split.dataset, draw.rows) for draw in self.draws]

    def within(self, keep: Bools) -> "Scorer":
        """Return a scorer of some of the split's rows, such as one group's."""
        return type(self)(self.aligned_split, self.settings, self.metrics, keep)

    def run_draw_pairs(self, model: str) -> list[list[tuple[int, int]]]:
        """Return a list for each training run, with the (run, draw) of each of its outputs."""
        runs = range(self.aligned_split.predictions[model].runs)
        draws = range(len(self.draws))
        if self.aligned_split.own_splits:
            # Each training run has its own test rows, and is therefore stored as a draw.
            return [list(product(runs, [draw])) for draw in draws]
        return [list(product([run], draws)) for run in runs]

    def outputs(self, model: str, run: int, draw: int, k: int | None = None) -> Floats:
        """Return a model's predictions for a draw's rows. `k` picks a point of a few-shot curve."""
        if k is None:
            prediction = self.aligned_split.predictions[model]
        else:
            prediction = self.aligned_split.curves[model][k]
        return prediction.of(run, draw)[self.draws[draw].keep]

    def source(self, model: str) -> RunsKey:
        """Return the key under which a model's training runs count as a sample.

        When two estimates are compared, runs under the same key are paired one by one, and runs
        under different keys are independent.
        """
        if self.settings.runs == "fixed":
            # The claim is about these very checkpoints, so their spread adds no uncertainty.
            return _RUNS_ARE_FIXED
        if self.aligned_split.own_splits:
            # Run i of every model has the same test rows, as in cross-validation: a paired design.
            return _RUNS_ARE_SHARED
        # Each model was trained separately, so two models' runs are independent samples.
        return model

    def across(self, model: str, estimate: Callable[[int, int], Estimate]) -> Estimate:
        """Return the average of `estimate(run, draw)`, over draws and then over runs.

        Estimates of no rows are left out. If all are such, one of them is returned.
        """
        by_run = []
        empty = []
        for run_draws in self.run_draw_pairs(model):
            by_draw = [estimate(run, draw) for run, draw in run_draws]
            with_rows = [result for result in by_draw if result.n]
            if with_rows:
                by_run.append(average(with_rows))
            else:
                empty.append(by_draw[0])
        if not by_run:
            return empty[0]
        return over_runs(by_run, self.source(model))

    # Scores, intervals and tests.

    def scores(self, model: str) -> Scores:
        """Return a model's scores, which are computed once."""
        if model not in self._scores:
            self._scores[model] = self._score(model)
        return self._scores[model]

    def remembered(
        self, function: Callable[[Any, *_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result:
        """Return `function(self, *arguments)`, which is computed once for the life of this scorer.

        A table of every two models needs this, or it would score each model once for each rival.
        """
        key = (function, arguments)
        if key not in self._remembered:
            self._remembered[key] = function(self, *arguments)
        return self._remembered[key]

    def headline_level(self, model: str) -> Estimates:
        """Return a model's estimates of every metric at the level of the headline measure."""
        return {
            measure: estimate
            for measure, estimate in self.scores(model).estimates.items()
            if measure.level == self.headline.level
        }

    def sign(self, metric: str) -> int:
        """Return 1 if higher values of the metric are better, and −1 if lower ones are."""
        return next(scored.sign for scored in self.metrics if scored.name == metric)

    def value(self, estimate: Estimate) -> Value:
        """Return an estimate with its interval, at the study's confidence level."""
        low, high = inference.interval(estimate, self.settings.confidence_level)
        return Value(estimate.value, low, high, estimate.n)

    def compare(self, a: Estimate, b: Estimate) -> inference.Contrast:
        """Return the difference a − b, with its interval and test."""
        return inference.compare(a, b, self.settings.confidence_level)

    def method(self, level: str) -> str | None:
        """Say what an interval or a test at this level treats as sampled."""
        sampled = self.info.sampled(self.settings, self.aligned_split.split)
        if sampled and level in ("population", "prompt"):
            # These levels score each image's mean rating, which is taken as it is.
            return FIXED_RATERS
        return sampled

    @cached_property
    def small_sample_warning(self) -> str | None:
        """Return, say, "30 prompts" if there are too few clusters for a reliable paired test.

        Where many users share a few clusters, the standard error rests on those clusters alone.
        """
        rows = self.aligned_split.rows
        clusters = count_distinct(rows["cluster"])
        if self.over != "two-way" or clusters >= _MANY_IMAGES:
            return None
        few_images = self.info.kind == "ratings" and count_distinct(rows["item"]) < _MANY_IMAGES
        users_per_cluster = 1 if few_images else _MANY_USERS_PER_CLUSTER
        if count_distinct(rows["user"]) > clusters * users_per_cluster:
            return f"{clusters} {self.info.clusters}"
        return None

    # What ratings and pairs each do in their own way.

    @abstractmethod
    def _columns(self, model: str, run: int, draw: int) -> dict[str, ArrayLike]:
        """Return the columns of one of `frames`, apart from `user_id`."""

    @abstractmethod
    def _score(self, model: str) -> Scores:
        """Compute a model's scores."""

    @abstractmethod
    def tied_share(self, model: str) -> float:
        """Return the share of a model's predictions that are ties."""

    @property
    @abstractmethod
    def counted(self) -> list[Bools]:
        """Return a mask over the users for each set of them that a mean may be taken over.

        The size of a group of users is counted within the first set.
        """
