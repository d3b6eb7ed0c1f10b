"""What scoring ratings and scoring pairs share. Runs and draws are each scored, and then their metrics are averaged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Bools, Floats
from tastebook.core.columns import Measure, Value
from tastebook.core.data import Dataset, Panel, Rows
from tastebook.core.errors import InputError
from tastebook.core.study import Settings
from tastebook.stats import inference, means
from tastebook.stats.estimate import Estimate, average
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import COMPILED, Metrics
from tastebook.stats.users import UserScores

Estimates = dict[Measure, Estimate]


def layout_of(dataset: Dataset, rows: Rows) -> Layout:
    return Layout(rows["user"], rows["cluster"], len(dataset.users), dataset.clusters)


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's estimates, each run's values, and for ratings each user's."""

    estimates: Estimates
    runs: dict[Measure, list[float]]
    users: UserScores | None = None

    @classmethod
    def over(cls, runs: list[Estimates], users: UserScores | None = None) -> "Scores":
        estimates = {key: average([run[key] for run in runs]) for key in runs[0]}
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
        self, panel: Panel, settings: Settings, metrics: Metrics = COMPILED, keep: Bools | None = None
    ) -> None:
        self.panel, self.settings, self.info, self.metrics = panel, settings, panel.dataset.info, metrics
        self.headline = (
            self.info.headline if metrics == COMPILED else Measure(self.info.headline.level, metrics[0].name)
        )
        self._keep = keep
        self._scores: dict[str, Scores] = {}

    def frames(self, model: str) -> Iterator[pd.DataFrame]:
        """Give the scored rows with a model's predictions. They hold raters' IDs, which no published table may.

        Parameters:
            model: The model's name.

        Returns:
            A DataFrame for each run and k-shot draw. Ratings have `user_id, item_id, rating, score`. Pairs have
            `user_id, item_a, item_b, label` and the model's `choice`, and its `score_a, score_b` if it gives scores.
        """
        prediction, users = self.panel.predictions[model], self.panel.dataset.users.index
        for run in range(prediction.runs):
            for draw, (keep, rows) in enumerate(self.draws):
                columns = self._columns(model, run, rows, prediction.of(run, draw)[keep])
                yield pd.DataFrame({"user_id": users[rows["user"]], **columns})

    def mean(self, model: str, function: Callable[[pd.DataFrame], ArrayLike]) -> Value:
        """Estimate the mean of a number that each row has, with an interval that allows for shared users and images.

        Parameters:
            model: The model's name.
            function: Takes one of `frames(model)`, and returns a number for each row. A NaN is not counted.

        Returns:
            The mean over rows, averaged over runs and draws.
        """
        found = []
        for frame, layout in zip(self.frames(model), self.layouts * self.panel.predictions[model].runs, strict=True):
            values = np.asarray(function(frame), dtype=float)
            if values.shape != (len(frame),):
                raise InputError(
                    f"mean: the function gave shape {values.shape} for {len(frame):,} rows. Give one each."
                )
            weights = np.isfinite(values) * 1.0
            found.append(means.mean(np.where(weights, values, 0), weights, layout, self.settings.over, "plain"))
        return self.value(average(found))

    @abstractmethod
    def _columns(self, model: str, run: int, rows: Rows, outputs: Floats) -> dict[str, ArrayLike]: ...

    @abstractmethod
    def _score(self, model: str) -> Scores: ...

    @abstractmethod
    def tied_share(self, model: str) -> float: ...

    def scores(self, model: str) -> Scores:
        if model not in self._scores:
            self._scores[model] = self._score(model)
        return self._scores[model]

    def within(self, keep: Bools) -> "Scorer":
        return type(self)(self.panel, self.settings, self.metrics, keep)

    def headline_level(self, model: str) -> Estimates:
        return {key: found for key, found in self.scores(model).estimates.items() if key.level == self.headline.level}

    def sign(self, metric: str) -> int:
        return next(known.sign for known in self.metrics if known.name == metric)

    def value(self, estimate: Estimate) -> Value:
        return Value(estimate.value, *inference.interval(estimate, self.settings.confidence_level), estimate.n)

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
