"""How do models do away from their training data, and from images tuned to please them?"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools
from tastebook.core.columns import ACCURACY, SROCC, Measure, Value, on_ratings
from tastebook.core.errors import quoted
from tastebook.core.findings import Finding, finding
from tastebook.core.study import ModelInfo, StudyInfo, is_validation
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats.estimate import average, satterthwaite, variance
from tastebook.stats.inference import Contrast, holm, t_test


def _measure(scorer: Scorer, metric: str) -> Measure:
    """Return what a data set is scored by here. Pairs keep the tie rule of their leaderboard."""
    if isinstance(scorer, PairScorer):
        return Measure("pair", ACCURACY, scorer.info.headline.ties)
    return on_ratings(scorer.headline.level, metric)


def _lead(
    scorer: Scorer, key: Measure, model: str, peers: list[str]
) -> tuple[float, tuple[float, float] | None]:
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
    lower_is_better: bool


@table("generalisation", rows=Standing, sees="study", publish="whole", further=True)
def generalisation(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo], *, metric: str = SROCC
) -> Iterator[Standing]:
    """Models against data sets. `native` marks one that the model was trained on.

    Each data set of pairs is scored under its own tie rule.
    """
    for scorer, model in product(scorers, models):
        if model.name in scorer.aligned_split.predictions:
            key = _measure(scorer, metric)
            name = scorer.info.name
            value = scorer.value(scorer.scores(model.name).estimates[key])
            native = name in model.trained_on
            lower_is_better = scorer.sign(key.metric) < 0
            yield Standing(
                name, scorer.aligned_split.split, model.name, key, value, native, lower_is_better
            )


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
    p_adjusted: float = np.nan


def _correct_drops(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over the study's drops.

    The drops between test splits, which a book reports, are a family of their own. A drop from or
    to a validation split is corrected over all drops.
    """
    reported = set()
    for dataset in info.datasets:
        test_splits = [split for split in dataset.scored if not is_validation(split)]
        reported |= {(dataset.name, split) for split in test_splits or dataset.scored}
    homes = zip(table["home_dataset"], table["home_split"], strict=True)
    aways = zip(table["dataset"], table["split"], strict=True)
    between_tests = np.array(
        [home in reported and away in reported for home, away in zip(homes, aways, strict=True)],
        dtype=bool,
    )
    p_values = table["p_value"].to_numpy()
    adjusted = holm(p_values)
    adjusted[between_tests] = holm(p_values[between_tests])
    return table.assign(p_adjusted=adjusted)


@table("drops", rows=Drop, sees="study", publish="whole", finish=_correct_drops, further=True)
def drops(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo], *, metric: str = SROCC
) -> Iterator[Drop]:
    """Each model's lead over its peers on its training data, minus that lead elsewhere.

    Data sets differ in difficulty, and the peers cancel that. For pairs, both leads are under the
    tie rule of the data set away from home, or under `decisive` if that is `exact` or `hpd`.
    `p_adjusted` is corrected over the study's drops.
    """
    for model, home, away in product(models, scorers, scorers):
        sides = {home.info.name, away.info.name}
        if home.info.name not in model.trained_on or away.info.name in model.trained_on:
            continue
        key = _measure(away, metric)
        if key.ties in ("exact", "hpd"):  # these need verdicts or rankings, which home may lack
            key = key._replace(ties="decisive")
        if _measure(home, metric).level != key.level:
            continue
        both = [
            other
            for other in models
            if other.name in home.aligned_split.predictions
            and other.name in away.aligned_split.predictions
        ]
        # A peer that is at home on just one of the two would bring its own drop into the comparison.
        peers = [other.name for other in both if len(sides & set(other.trained_on)) != 1]
        if model not in both or not peers:
            continue
        (at_home, home_spread), (abroad, away_spread) = (
            _lead(side, key, model.name, peers) for side in (home, away)
        )
        test = Contrast(at_home - abroad)
        if home_spread and away_spread:
            v, df = home_spread[0] + away_spread[0], satterthwaite(home_spread, away_spread)
            test = t_test(test.difference, v, df, home.settings.confidence_level)
        where = (
            away.info.name,
            away.aligned_split.split,
            model.name,
            home.info.name,
            home.aligned_split.split,
        )
        yield Drop(*where, key, *test, at_home, abroad, len(peers))


def optimised_rows(scorer: Scorer, target: str) -> Bools:
    """Mark the rows with an image from a generator that was optimised for the model `target`."""
    rows, tuned = (
        scorer.aligned_split.rows,
        {made.casefold() for made, model in scorer.info.optimised_for if model == target},
    )
    marked = np.zeros(len(rows), dtype=bool)
    for attribute in scorer.aligned_split.dataset.attributes:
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


@check("model")
def optimised_images(scorer: Scorer, model: str) -> Iterator[Finding]:
    if (marked := optimised_rows(scorer, model)).any():
        values = scorer.scores(model).estimates, scorer.within(~marked).headline_level(model)
        name, style = (
            (f"{scorer.info.ties} accuracy", ".1%")
            if scorer.info.kind == "pairs"
            else ("SROCC", ".3f")
        )
        with_them, without = (
            "undefined"
            if np.isnan(found[scorer.headline].value)
            else format(found[scorer.headline].value, style)
            for found in values
        )
        yield finding(
            "serious",
            "optimised_images",
            f"In split “{scorer.aligned_split.split}”, {marked.mean():.0%} of the {scorer.info.kind} involve images from a "
            f"generator that was optimised for this model, so it is no neutral judge of them. Its {name} is "
            f"{with_them} with them and {without} without. Report both.",
            model,
        )


@check("study")
def home_advantage(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Finding]:
    names = dict.fromkeys(scorer.info.name for scorer in scorers)
    for model in models:
        for name in model.trained_on:
            rivals = {
                other
                for scorer in scorers
                if scorer.info.name == name
                for other in scorer.aligned_split.predictions
            }
            if name not in names:
                message = f'The model was trained on "{name}", which is not among the data sets here: {quoted(names)}.'
                yield finding(
                    "note",
                    "trained_elsewhere",
                    f"{message} If it is one, match the name.",
                    model.name,
                )
            elif model.name in rivals and any(
                other.name in rivals and name not in other.trained_on for other in models
            ):
                message = (
                    "The model was trained on this data set and some of its rivals were not, so it has a home "
                    "advantage. Rank it on a data set that no model was trained on."
                )
                yield Finding("warning", "home_advantage", name, model.name, message)
