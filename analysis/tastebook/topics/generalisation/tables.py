"""Models against data sets, their drops away from home, and their values without optimised images."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools
from tastebook.core.columns import ACCURACY, SROCC, Measure, Value, on_ratings
from tastebook.core.study import ModelInfo
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats.estimate import average, satterthwaite, variance
from tastebook.stats.inference import Contrast, t_test


def _common(scorer: Scorer, metric: str) -> Measure:
    """Data sets of pairs may differ in their headline rule, but a comparison between them needs one."""
    if isinstance(scorer, PairScorer):
        return Measure("pair", ACCURACY, "decisive")
    return on_ratings(scorer.headline.level, metric)


def _lead(scorer: Scorer, key: Measure, model: str, peers: list[str]) -> tuple[float, tuple[float, float] | None]:
    """How far a model is ahead of its peers' mean, with the variance and degrees of freedom of that."""
    own, *others = (scorer.scores(name).estimates[key] for name in (model, *peers))
    field = average(others)
    return scorer.sign(key.metric) * (own.value - field.value), variance(own, field)


class Standing(NamedTuple):
    dataset: str
    split: str
    model: str
    measure: Measure
    value: Value
    native: bool


@table("generalisation", rows=Standing, sees="study", publish="whole", further=True)
def generalisation(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo], *, metric: str = SROCC
) -> Iterator[Standing]:
    """Models against data sets. `native` marks one that the model was trained on."""
    for scorer, model in product(scorers, models):
        if model.name in scorer.panel.predictions:
            key, name = _common(scorer, metric), scorer.info.name
            value = scorer.value(scorer.scores(model.name).estimates[key])
            yield Standing(name, scorer.panel.split, model.name, key, value, name in model.trained_on)


class Drop(NamedTuple):
    dataset: str
    split: str
    model: str
    home_dataset: str
    home_split: str
    measure: Measure
    drop: float
    ci_low: float
    ci_high: float
    p_value: float
    home_lead: float
    away_lead: float
    peers: int


@table("drops", rows=Drop, sees="study", publish="whole", further=True)
def drops(scorers: Sequence[Scorer], models: Sequence[ModelInfo], *, metric: str = SROCC) -> Iterator[Drop]:
    """Each model's lead over its peers on its training data, minus that lead elsewhere.

    Data sets differ in difficulty, and the peers cancel that.
    """
    for model, home, away in product(models, scorers, scorers):
        sides, key = {home.info.name, away.info.name}, _common(home, metric)
        if home.info.name not in model.trained_on or away.info.name in model.trained_on or key != _common(away, metric):
            continue
        both = [
            other for other in models if other.name in home.panel.predictions and other.name in away.panel.predictions
        ]
        # A peer that is at home on just one of the two would bring its own drop into the comparison.
        peers = [other.name for other in both if len(sides & set(other.trained_on)) != 1]
        if model not in both or not peers:
            continue
        (at_home, home_spread), (abroad, away_spread) = (_lead(side, key, model.name, peers) for side in (home, away))
        test = Contrast(at_home - abroad)
        if home_spread and away_spread:
            v, df = home_spread[0] + away_spread[0], satterthwaite(home_spread, away_spread)
            test = t_test(test.difference, v, df, home.settings.confidence_level)
        where = away.info.name, away.panel.split, model.name, home.info.name, home.panel.split
        yield Drop(*where, key, *test, at_home, abroad, len(peers))


def optimised_rows(scorer: Scorer, target: str) -> Bools:
    """Mark the rows with an image from a generator that was optimised for the model `target`."""
    rows, tuned = scorer.panel.rows, {made.casefold() for made, model in scorer.info.optimised_for if model == target}
    marked = np.zeros(len(rows), dtype=bool)
    for attribute in scorer.panel.dataset.attributes:
        if attribute.name == "generator" and tuned:
            codes = [code for code, name in enumerate(attribute.groups) if name.casefold() in tuned]
            for side in attribute.sides(rows):
                marked |= np.isin(side, codes)
    return marked


class Without(NamedTuple):
    optimised_for: str
    measure: Measure
    value: Value
    value_with_them: float


@table("optimised", rows=Without, sees="model", publish="whole", further=True)
def optimised(scorer: Scorer, model: str) -> Iterator[Without]:
    """Values without the images that were optimised for a model.

    Every model is rescored, so that the flagged one still has something to be compared with.
    """
    for target in dict.fromkeys(target for _, target in scorer.info.optimised_for):
        if (marked := optimised_rows(scorer, target)).any():
            for key, estimate in scorer.within(~marked).headline_level(model).items():
                with_them = scorer.scores(model).estimates[key].value
                yield Without(target, key, scorer.value(estimate), with_them)
