"""Models away from the data that they were trained on, and away from images that were tuned to please them."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from tastebook.analyses.scoring import Key, Scorer
from tastebook.core.arrays import Bools
from tastebook.core.columns import ACCURACY, Row
from tastebook.core.study import ModelInfo
from tastebook.stats import inference
from tastebook.stats.estimate import average, satterthwaite, variance


def _common_key(scorer: Scorer) -> Key:
    """Data sets of pairs may differ in their headline rule, but a comparison between them needs one."""
    return Key("pair", ACCURACY, "decisive") if scorer.info.kind == "pairs" else scorer.headline


def _lead(scorer: Scorer, model: str, peers: list[str]) -> tuple[float, tuple[float, float] | None]:
    """A model's value minus the mean of its peers', with the variance and degrees of freedom of that."""
    own, *others = (scorer.scores(name).estimates[_common_key(scorer)] for name in (model, *peers))
    field = average(others)
    return own.value - field.value, variance(own.terms, field.terms) if own.terms and field.terms else None


def generalisation(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Row]:
    for scorer, model in product(scorers, models):
        if model.name in scorer.panel.predictions:
            key, native = _common_key(scorer), scorer.info.name in model.trained_on
            place = {"dataset": scorer.info.name, "split": scorer.panel.split, "model": model.name, "native": native}
            yield {**place, **key._asdict(), **scorer.cells(scorer.scores(model.name).estimates[key])}


def drops(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Row]:
    """A model's lead over its peers at home, minus that lead away. Data sets differ in difficulty; peers cancel it."""
    for model, home, away in product(models, scorers, scorers):
        sides = {home.info.name, away.info.name}
        if (
            home.info.name not in model.trained_on
            or away.info.name in model.trained_on
            or _common_key(home) != _common_key(away)
        ):
            continue
        both = [
            other for other in models if other.name in home.panel.predictions and other.name in away.panel.predictions
        ]
        # A peer that is at home on just one of the two would bring its own drop into the comparison.
        peers = [other.name for other in both if len(sides & set(other.trained_on)) != 1]
        if model not in both or not peers:
            continue
        (at_home, home_spread), (abroad, away_spread) = (_lead(side, model.name, peers) for side in (home, away))
        test = inference.Contrast(at_home - abroad)
        if home_spread and away_spread:
            v, df = home_spread[0] + away_spread[0], satterthwaite(home_spread, away_spread)
            test = inference.t_test(test.difference, v, df, home.settings.confidence_level)
        yield {
            "dataset": away.info.name,
            "split": away.panel.split,
            "model": model.name,
            "home_dataset": home.info.name,
            "home_split": home.panel.split,
            **_common_key(home)._asdict(),
            **test._asdict(),
            "drop": test.difference,
            "home_lead": at_home,
            "away_lead": abroad,
            "peers": len(peers),
        }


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


def optimised(scorer: Scorer, model: str) -> Iterator[Row]:
    """Every model is rescored without the images, so that the flagged one still has something to be compared with."""
    for target in dict.fromkeys(target for _, target in scorer.info.optimised_for):
        if (marked := optimised_rows(scorer, target)).any():
            for key, estimate in scorer.within(~marked).headline_level(model).items():
                with_them = scorer.scores(model).estimates[key].value
                yield {"optimised_for": target, **key._asdict(), **scorer.cells(estimate), "value_with_them": with_them}
