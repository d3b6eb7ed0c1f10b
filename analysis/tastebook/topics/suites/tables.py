"""Averages over the data sets of a suite, for the models that ran on all of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import Measure, Value
from tastebook.core.data import Dataset
from tastebook.core.study import ModelInfo
from tastebook.engine.declare import table
from tastebook.engine.scoring import Scorer
from tastebook.stats.estimate import Estimate, average, between_runs, satterthwaite, variance
from tastebook.stats.inference import Contrast, t_test
from tastebook.topics.suites.overlap import Linked, linked_groups


def _suites(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[tuple[str, list[Scorer], list[str]]]:
    """Each suite, the first scored split of each of its data sets, and the models that ran on all."""
    found = defaultdict(list)
    for scorer in (one for one in scorers if one.panel.split == one.info.scored[0]):
        for suite in scorer.info.suites:
            found[suite].append(scorer)
    for suite, members in found.items():
        if members[0].info.headline.metric in [metric.name for metric in members[0].metrics]:
            yield suite, members, [one.name for one in models if all(one.name in m.panel.predictions for m in members)]


def _estimate(scorer: Scorer, model: str) -> Estimate:
    return scorer.scores(model).estimates[scorer.info.headline]


def _same_units(one: Dataset, other: Dataset) -> bool:
    return (
        one.users.index.equals(other.users.index)
        and one.items.index.equals(other.items.index)
        and one.clusters == other.clusters
    )


def _from_data(linked: Linked, models: Sequence[str]) -> tuple[float, float] | None:
    """Return the variance of a sum over linked data sets, and its degrees of freedom."""
    scorers = linked.scorers
    sides = [[replace(_estimate(scorer, model), runs={}) for scorer in scorers] for model in models]
    spreads = [spread for estimates in zip(*sides, strict=True) if (spread := variance(*estimates))]
    if len(spreads) < len(scorers):
        return None
    first = scorers[0]
    if all(_same_units(first.panel.dataset, scorer.panel.dataset) and scorer.over == first.over for scorer in scorers):
        # The jackknife terms line up, so adding them measures the covariance.
        v, df = variance(*map(average, sides)) or (np.nan, np.nan)
        return v * len(scorers) ** 2, df
    # Otherwise take the errors to move as one, as far as the data sets overlap.
    errors = np.sqrt([v for v, _ in spreads])
    return float((np.outer(errors, errors) * linked.overlap).sum()), min(df for _, df in spreads)


def _from_runs(members: list[Scorer], model: str) -> Iterator[tuple[float, float]]:
    """Data sets on which a model has as many runs are taken to share them."""
    alike = defaultdict(list)
    for values in (values for scorer in members for values in _estimate(scorer, model).runs.values()):
        alike[len(values)].append(values)
    return (between_runs(np.sum(values, axis=0)) for values in alike.values())


def _contrast(members: list[Scorer], groups: list[Linked], *models: str) -> Contrast:
    """Test the mean of one model's values, or of its differences from a second.

    `groups` divides the members into sets that share nothing, and so are independent.
    """
    first, *second = (float(np.mean([_estimate(scorer, model).value for scorer in members])) for model in models)
    parts = [part for linked in groups if (part := _from_data(linked, models))]
    if len(parts) < len(groups) or np.isnan(first - sum(second)):
        return Contrast(first - sum(second))
    parts += [part for model in models for part in _from_runs(members, model)]
    v = sum(part for part, _ in parts) / len(members) ** 2
    return t_test(first - sum(second), v, satterthwaite(*parts), members[0].settings.confidence_level)


class Average(NamedTuple):
    suite: str
    model: str
    value: Value
    mean_rank: float
    measure: Measure


@table("suites", rows=Average, sees="study", publish="whole", further=True)
def suites(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Average]:
    """The plain mean of a suite's headline values, and the mean rank. `n` counts its data sets."""
    for suite, members, ran in _suites(scorers, models):
        measure = members[0].info.headline
        groups = linked_groups(members)
        values = pd.DataFrame([[_estimate(scorer, model).value for scorer in members] for model in ran], index=ran)
        for model, rank in (-members[0].sign(measure.metric) * values).rank().mean(axis=1).items():
            yield Average(suite, model, Value(*_contrast(members, groups, model)[:3], len(members)), rank, measure)


class Difference(NamedTuple):
    suite: str
    model_a: str
    model_b: str
    contrast: Contrast


@table("suite_comparisons", rows=Difference, sees="study", publish="whole", holm=["suite"], further=True)
def suite_comparisons(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Difference]:
    """Paired tests of the suites' means. `difference` is a − b."""
    for suite, members, ran in _suites(scorers, models):
        groups = linked_groups(members)
        for a, b in combinations(ran, 2):
            yield Difference(suite, a, b, _contrast(members, groups, a, b))
