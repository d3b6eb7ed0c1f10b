"""Measure how models do away from their training data, and without images tuned to please them.

`generalisation` has each model's score on each data set. `drops` tests whether a model's lead over
the others is smaller away from "home", which is a data set that it was trained on. `optimised`
scores the models without the images of generators that were optimised for one of them.
`chapters/generalisation.py` words the results.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools
from tastebook.core.columns import ACCURACY, SROCC, Measure, Value, on_ratings
from tastebook.core.errors import quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.study import ModelInfo, StudyInfo, is_validation
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats.estimate import Estimate, average, satterthwaite, variance
from tastebook.stats.inference import Contrast, holm, t_test


def _measure(scorer: Scorer, metric: str) -> Measure:
    """Return what a data set is scored by here. Pairs keep the tie rule of their leaderboard."""
    if isinstance(scorer, PairScorer):
        return Measure("pair", ACCURACY, scorer.info.headline.ties)
    return on_ratings(scorer.headline.level, metric)


class DatasetScore(NamedTuple):
    """A row of `generalisation`. `native` is whether the model was trained on the data set."""

    dataset: str
    split: str
    model: str
    measure: Measure
    value: Value
    native: bool
    lower_is_better: bool


@table("generalisation", rows=DatasetScore, sees="study", publish="whole", further=True)
def generalisation(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo], *, metric: str = SROCC
) -> Iterator[DatasetScore]:
    """Each model's score on each data set.

    `native` marks a data set that the model was trained on.

    Each data set of pairs is scored under its own tie rule.
    """
    for scorer, model in product(scorers, models):
        if model.name not in scorer.aligned_split.predictions:
            continue
        measure = _measure(scorer, metric)
        yield DatasetScore(
            dataset=scorer.info.name,
            split=scorer.aligned_split.split,
            model=model.name,
            measure=measure,
            value=scorer.value(scorer.scores(model.name).estimates[measure]),
            native=scorer.info.name in model.trained_on,
            lower_is_better=scorer.sign(measure.metric) < 0,
        )


# Drops away from the training data


class Drop(NamedTuple):
    """A row of `drops`. `dataset` and `split` are the ones away from home."""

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


class _Lead(NamedTuple):
    """How far a model is ahead of the mean of its peers."""

    size: float
    variance_and_df: tuple[float, float] | None
    """None where the data set has no intervals."""


def _lead(scorer: Scorer, measure: Measure, model: str, peers: list[str]) -> _Lead:
    """Return a model's lead on one split, signed so that more is better for any metric."""
    estimate = scorer.scores(model).estimates[measure]
    mean_of_peers = average([scorer.scores(peer).estimates[measure] for peer in peers])
    size = scorer.sign(measure.metric) * (estimate.value - mean_of_peers.value)
    return _Lead(size, variance(estimate, mean_of_peers))


def _test_drop(home: _Lead, away: _Lead, confidence_level: float) -> Contrast:
    """Test a difference of two leads by Welch's t test, as the data sets are separate samples."""
    drop = home.size - away.size
    if home.variance_and_df is None or away.variance_and_df is None:
        return Contrast(drop)
    home_variance, _ = home.variance_and_df
    away_variance, _ = away.variance_and_df
    df = satterthwaite(home.variance_and_df, away.variance_and_df)
    return t_test(drop, home_variance + away_variance, df, confidence_level)


def _ran_on_both(model: ModelInfo, home: Scorer, away: Scorer) -> bool:
    return all(model.name in scorer.aligned_split.predictions for scorer in (home, away))


def _peers(models: Sequence[ModelInfo], home: Scorer, away: Scorer) -> list[str]:
    """Name the models that ran on both data sets, and were trained on both or on neither.

    A peer that was trained on just one of them would bring its own drop into the comparison.
    """
    peers = []
    for model in models:
        trained_at_home = home.info.name in model.trained_on
        trained_away = away.info.name in model.trained_on
        if _ran_on_both(model, home, away) and trained_at_home == trained_away:
            peers.append(model.name)
    return peers


def _correct_drops(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over the study's drops.

    The book reports only the drops between test splits, so those are corrected among themselves.
    A drop from or to a validation split is corrected over all drops. If a data set has only
    validation splits, they count as its test splits.
    """
    reported = set()
    for dataset in info.datasets:
        test_splits = [split for split in dataset.scored if not is_validation(split)]
        reported_splits = test_splits if test_splits else dataset.scored
        reported |= {(dataset.name, split) for split in reported_splits}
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
    """How much of its lead a model loses outside the data set that it was trained on.

    Data sets differ in difficulty, and the peers cancel that. For pairs, both leads are under the
    tie rule of the data set away from home, or under `decisive` if that is `exact` or `hpd`.
    `p_adjusted` is corrected over the study's drops.
    """
    for model, home, away in product(models, scorers, scorers):
        if home.info.name not in model.trained_on or away.info.name in model.trained_on:
            continue
        measure = _measure(away, metric)
        if measure.ties in ("exact", "hpd"):  # these need verdicts or rankings, which home may lack
            measure = measure._replace(ties="decisive")
        if _measure(home, metric).level != measure.level:
            continue
        peers = _peers(models, home, away)
        if not _ran_on_both(model, home, away) or not peers:
            continue

        home_lead = _lead(home, measure, model.name, peers)
        away_lead = _lead(away, measure, model.name, peers)
        test = _test_drop(home_lead, away_lead, home.settings.confidence_level)
        yield Drop(
            dataset=away.info.name,
            split=away.aligned_split.split,
            model=model.name,
            home_dataset=home.info.name,
            home_split=home.aligned_split.split,
            measure=measure,
            drop=test.difference,
            ci_low=test.ci_low,
            ci_high=test.ci_high,
            p_value=test.p_value,
            home_lead=home_lead.size,
            away_lead=away_lead.size,
            peers=len(peers),
        )


# Images that were optimised for a model


def optimised_rows(scorer: Scorer, target: str) -> Bools:
    """Mark the rows with an image from a generator that was optimised for the model `target`."""
    rows = scorer.aligned_split.rows
    generators = {
        generator.casefold() for generator, model in scorer.info.optimised_for if model == target
    }
    is_optimised = np.zeros(len(rows), dtype=bool)
    for attribute in scorer.aligned_split.dataset.attributes:
        if attribute.name != "generator" or not generators:
            continue
        names = [name.casefold() for name in attribute.groups]
        codes = [code for code, name in enumerate(names) if name in generators]
        # A pair is marked if either of its images is.
        for side in attribute.sides(rows):
            is_optimised |= np.isin(side, codes)
    return is_optimised


class ScoreWithoutOptimised(NamedTuple):
    """A row of `optimised`."""

    optimised_for: str
    measure: Measure
    value: Value
    value_with_them: float


@table("optimised", rows=ScoreWithoutOptimised, sees="model", publish="whole", further=True)
def optimised(scorer: Scorer, model: str) -> Iterator[ScoreWithoutOptimised]:
    """Each model's score without the images that were tuned to please a model.

    Every model is rescored, so that the flagged one still has something to be compared with.
    """
    targets = dict.fromkeys(target for _, target in scorer.info.optimised_for)
    for target in targets:
        is_optimised = optimised_rows(scorer, target)
        if not is_optimised.any():
            continue
        estimates_without = scorer.within(~is_optimised).headline_level(model)
        for measure, estimate in estimates_without.items():
            with_them = scorer.scores(model).estimates[measure].value
            yield ScoreWithoutOptimised(target, measure, scorer.value(estimate), with_them)


def _format_score(estimate: Estimate, number_format: str) -> str:
    return "undefined" if np.isnan(estimate.value) else format(estimate.value, number_format)


@check("model")
def optimised_images(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Flag a model that is scored on images which were optimised for it."""
    is_optimised = optimised_rows(scorer, model)
    if not is_optimised.any():
        return
    with_them = scorer.scores(model).estimates[scorer.headline]
    without_them = scorer.within(~is_optimised).headline_level(model)[scorer.headline]

    if scorer.info.kind == "pairs":
        metric = "accuracy"
        number_format = ".1%"
    else:
        metric = "SROCC"
        number_format = ".3f"
    message = (
        f"In split “{scorer.aligned_split.split}”, {is_optimised.mean():.0%} of the "
        f"{scorer.info.kind} involve images from a generator that was optimised for this model, so "
        f"it is no neutral judge of them. Its {metric} is "
        f"{_format_score(with_them, number_format)} when those {scorer.info.kind} are included, "
        f"and {_format_score(without_them, number_format)} when they are left out."
        f"{UNPUBLISHED}Report both values."
    )
    yield finding("serious", "optimised_images", message, model)


@check("study")
def home_advantage(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Finding]:
    """Flag a model that is ranked on its training data against models that never saw it."""
    models_run_on: dict[str, set[str]] = {}
    for scorer in scorers:
        models_run_on.setdefault(scorer.info.name, set()).update(scorer.aligned_split.predictions)

    for model in models:
        for dataset in model.trained_on:
            if dataset not in models_run_on:
                message = (
                    f'The model was trained on "{dataset}", which is not among the data sets here: '
                    f"{quoted(models_run_on)}.{UNPUBLISHED}If it is one of them, match the name."
                )
                yield finding("note", "trained_elsewhere", message, model.name)
                continue

            competitors = [other for other in models if other.name in models_run_on[dataset]]
            has_untrained_rival = any(dataset not in other.trained_on for other in competitors)
            if model.name in models_run_on[dataset] and has_untrained_rival:
                message = (
                    "The model was trained on data from the same source as this data set. Some of "
                    "its rivals were not, so it has a home advantage. A data set that is new to "
                    "all the models would rank them more fairly."
                )
                yield Finding("warning", "home_advantage", dataset, model.name, message)
