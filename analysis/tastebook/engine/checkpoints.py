"""Score every checkpoint of a model, and choose the one that stands for it."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from tastebook.core.columns import Measure, Value
from tastebook.core.errors import InputError
from tastebook.core.study import is_validation
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.metrics import COMPILED, resolve
from tastebook.study.loading import Study
from tastebook.study.panels import make_panels
from tastebook.study.table import Log


class Step(NamedTuple):
    dataset: str
    split: str
    model: str
    step: float
    measure: Measure
    value: Value
    chosen: bool = False


def _scored(study: Study, model: str) -> Iterator[tuple[Step, float]]:
    """Yield each step's headline in each split, and the same turned so that higher is better."""
    settings, protocols = study.spec.settings, {model: study.model(model).protocol}
    for name, steps in study.steps[model].items():
        dataset = study.datasets[name]
        headline = dataset.info.headline
        (metric,) = resolve([headline.metric], study.metrics)
        for step, checkpoint in steps.items():
            for panel in make_panels(dataset, {model: checkpoint.aligned}, protocols, settings, Log()):
                if model in panel.predictions:
                    metrics = COMPILED if metric in COMPILED else (metric,)
                    scorer = (PairScorer if dataset.info.kind == "pairs" else RatingScorer)(panel, settings, metrics)
                    value = scorer.value(scorer.scores(model).estimates[headline])
                    yield Step(name, panel.split, model, step, headline, value), metric.sign * value.value


def _choose(study: Study, model: str) -> list[Step]:
    scored, by_dataset = list(_scored(study, model)), study.steps[model]
    merits = pd.Series({(row.dataset, row.split, row.step): merit for row, merit in scored}).unstack().dropna(how="all")
    merits = merits[[step for step in merits if all(step in steps for steps in by_dataset.values())]]
    validation = merits[[is_validation(split) for _, split in merits.index]]
    if (means := (validation if len(validation) else merits).mean(skipna=False).dropna()).empty:
        raise InputError(f'No step of "{model}" has a value on every split that could choose it. Predict them all.')
    best, label = means.idxmax(), f"Step {means.idxmax():.12g}"
    log = study.log.about(None, model)
    for name, steps in by_dataset.items():
        study.aligned[name][model] = steps[best].aligned
        log.findings += steps[best].findings
    if len(validation):
        splits = " and ".join(f"“{split}”" for split in dict.fromkeys(split for _, split in validation.index))
        message = f"{label} is the best of {len(means)} checkpoints on split {splits}, and stands for the model."
        log.add("note", "step_chosen", f"{message} The choice flatters its values there, and not those on test.")
    else:
        message = f"{label} is the best of {len(means)} checkpoints on the rows that it is reported on, so it is"
        remedy = "Score a validation split too, or choose a step beforehand with `where`."
        log.add("warning", "step_chosen_on_test", f"{message} flattered, and so are its tests. {remedy}")
    return [row._replace(chosen=bool(row.step == best)) for row, _ in scored]


def choose_steps(study: Study) -> list[Step]:
    """A model's step is the one with the best mean headline over validation splits, and holds for all its data sets."""
    if study.steps:
        study.problems.raise_any()
    return [row for model in study.steps for row in _choose(study, model)]
