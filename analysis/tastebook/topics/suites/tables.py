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


def _from_data(family: list[Scorer], models: Sequence[str]) -> tuple[float, float] | None:
    """The variance of a sum over dimensions. Where their raters or images differ, take them to move as one."""
    sides = [[replace(_estimate(scorer, model), runs={}) for scorer in family] for model in models]
    spreads = [spread for estimates in zip(*sides, strict=True) if (spread := variance(*estimates))]
    if len(spreads) < len(family):
        return None
    if all(_same_units(family[0].panel.dataset, one.panel.dataset) and one.over == family[0].over for one in family):
        v, df = variance(*map(average, sides)) or (np.nan, np.nan)
        return v * len(family) ** 2, df
    return sum(np.sqrt(v) for v, _ in spreads) ** 2, min(df for _, df in spreads)


def _from_runs(members: list[Scorer], model: str) -> Iterator[tuple[float, float]]:
    """Data sets on which a model has as many runs are taken to share them."""
    alike = defaultdict(list)
    for values in (values for scorer in members for values in _estimate(scorer, model).runs.values()):
        alike[len(values)].append(values)
    return (between_runs(np.sum(values, axis=0)) for values in alike.values())


def _contrast(members: list[Scorer], *models: str) -> Contrast:
    """The mean of one model's values, or of its differences from a second. Separate data sets are independent."""
    first, *second = (float(np.mean([_estimate(scorer, model).value for scorer in members])) for model in models)
    families = defaultdict(list)
    for scorer in members:
        families[scorer.info.family or scorer.info.name].append(scorer)
    parts = [part for family in families.values() if (part := _from_data(family, models))]
    if len(parts) < len(families) or np.isnan(first - sum(second)):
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
        values = pd.DataFrame([[_estimate(scorer, model).value for scorer in members] for model in ran], index=ran)
        for model, rank in (-members[0].sign(measure.metric) * values).rank().mean(axis=1).items():
            yield Average(suite, model, Value(*_contrast(members, model)[:3], len(members)), rank, measure)


class Difference(NamedTuple):
    suite: str
    model_a: str
    model_b: str
    contrast: Contrast


@table("suite_comparisons", rows=Difference, sees="study", publish="whole", holm=["suite"], further=True)
def suite_comparisons(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Difference]:
    """Paired tests of the suites' means. `difference` is a − b."""
    for suite, members, ran in _suites(scorers, models):
        yield from (Difference(suite, a, b, _contrast(members, a, b)) for a, b in combinations(ran, 2))
