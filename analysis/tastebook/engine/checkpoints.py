"""Score every checkpoint of a model, and choose the one that stands for it.

A model's predictions may come from several training steps, but every table apart from the training
curve reports just one. It is chosen on the validation splits. Without any, it is chosen on the test
splits, with a warning, since the best of several values on the same rows is biased upward.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from tastebook.core.columns import Measure, Value
from tastebook.core.data import AlignedSplit
from tastebook.core.errors import InputError
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.study import is_validation
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.io.table import Log
from tastebook.stats.metrics import CORE_METRICS, resolve
from tastebook.study.aligned_splits import align_splits
from tastebook.study.checkpoints import has_diverged
from tastebook.study.loading import Study

_NO_VALUE = Value(math.nan, math.nan, math.nan, 0)


class Step(NamedTuple):
    """One checkpoint's headline value in one split."""

    dataset: str
    split: str
    model: str
    step: float
    measure: Measure
    value: Value
    chosen: bool = False


class _Scored(NamedTuple):
    """A step's row, its value signed so that higher is better, and its number of judgements."""

    row: Step
    signed_value: float
    judgements: int


def _diverged_steps(study: Study, model: str) -> list[float]:
    """Return the steps that have no scores in some split, and warn that they are left out."""
    all_steps = set()
    diverged = set()
    for checkpoints in study.steps[model].values():
        for step, checkpoint in checkpoints.items():
            all_steps.add(step)
            if has_diverged(checkpoint.aligned):
                diverged.add(step)
    if diverged == all_steps:
        raise InputError(
            f'Every checkpoint of "{model}" has a split in which all its scores are empty, NaN or '
            "infinite. Predict them again, or leave the model out."
        )
    if diverged:
        message = (
            f"At {_name_steps(diverged)}, every score in a split is empty, NaN or infinite, as "
            f"when training diverges. That leaves {len(all_steps - diverged)} of "
            f"{len(all_steps)} checkpoints to score and to choose from."
        )
        study.log.about(None, model).add("warning", "step_without_scores", message)
    return sorted(diverged)


def _name_steps(steps: Collection[float]) -> str:
    """Return, say, "step 100" or "steps 100, 200"."""
    numbers = ", ".join(f"{step:.12g}" for step in sorted(steps))
    return f"step {numbers}" if len(steps) == 1 else f"steps {numbers}"


def _aligned_splits(study: Study, model: str, dataset: str, step: float) -> list[AlignedSplit]:
    """Return the splits that one checkpoint predicts. An error names the checkpoint."""
    predictions = {model: study.steps[model][dataset][step].aligned}
    protocols = {model: study.model(model).protocol}
    settings = study.spec.settings
    try:
        aligned_splits = align_splits(
            study.datasets[dataset], predictions, protocols, settings, Log()
        )
    except InputError as error:
        problems = [f"At step {step:.12g}: {problem}" for problem in error.problems]
        raise InputError(*problems) from None
    return [aligned_split for aligned_split in aligned_splits if model in aligned_split.predictions]


def _score_steps(study: Study, model: str, diverged: list[float]) -> Iterator[_Scored]:
    """Yield each step's headline in each split. That of a diverged step is NaN."""
    for name, checkpoints in study.steps[model].items():
        info = study.datasets[name].info
        (metric,) = resolve([info.headline.metric], study.metrics)
        metrics = CORE_METRICS if metric in CORE_METRICS else (metric,)
        make_scorer = PairScorer if info.kind == "pairs" else RatingScorer
        for step, checkpoint in checkpoints.items():
            if step in diverged:
                for split in info.scored:
                    if split in checkpoint.aligned.splits:
                        row = Step(name, split, model, step, info.headline, _NO_VALUE)
                        yield _Scored(row, math.nan, 0)
                continue
            for aligned_split in _aligned_splits(study, model, name, step):
                scorer = make_scorer(aligned_split, study.spec.settings, metrics)
                value = scorer.value(scorer.scores(model).estimates[info.headline])
                row = Step(name, aligned_split.split, model, step, info.headline, value)
                if aligned_split.queries is None:
                    judgements = len(aligned_split.rows)
                else:
                    judgements = int(aligned_split.queries.sum())
                yield _Scored(row, metric.sign * value.value, judgements)


def _warn_of_unequal_rows(scored: list[_Scored], log: Log) -> None:
    """Warn of steps that were scored on fewer rows than others, perhaps the easier ones.

    That happens under the setting `missing: intersect`, which skips rows with no prediction.
    """
    most_judgements: dict[tuple[str, str], int] = defaultdict(int)
    for row, _, judgements in scored:
        key = (row.dataset, row.split)
        most_judgements[key] = max(most_judgements[key], judgements)
    incomplete = set()
    for row, _, judgements in scored:
        if 0 < judgements < most_judgements[row.dataset, row.split]:
            incomplete.add(row.step)
    if incomplete:
        message = (
            f"Some predictions are missing at {_name_steps(incomplete)}, so the checkpoints are "
            "scored on different rows. Their values, and the choice among them, may reflect that."
        )
        log.add("warning", "steps_on_different_rows", message)


def _signed_values(study: Study, model: str, scored: list[_Scored]) -> pd.DataFrame:
    """Return the signed values, with a row for each (data set, split) and a column for each step.

    One step must stand for the model everywhere, so only steps that every data set has are kept.
    """
    cells = {(row.dataset, row.split, row.step): value for row, value, _ in scored}
    values = pd.Series(cells).unstack().dropna(how="all")
    steps_by_dataset = study.steps[model].values()
    shared_steps = []
    for step in values.columns:
        if all(step in steps for steps in steps_by_dataset):
            shared_steps.append(step)
    return values[shared_steps]


def _report_choice(log: Log, best: float, candidates: int, validation_splits: list[str]) -> None:
    """Log which step was chosen, and which values the choice flatters."""
    label = f"Step {best:.12g}"
    if candidates == 1:
        # With nothing to choose from, no value is flattered.
        message = f"{label} is the only checkpoint that can be chosen, and stands for the model."
        log.add("note", "step_chosen", message)
    elif validation_splits:
        splits = " and ".join(f"split “{split}”" for split in dict.fromkeys(validation_splits))
        message = (
            f"{label} is the best of {candidates} checkpoints on {splits}, and stands for the "
            "model. Its values there are optimistic because of this choice, but its test values "
            "are not."
        )
        log.add("note", "step_chosen", message)
    else:
        message = (
            f"{label} is the best of {candidates} checkpoints on the same rows that it is reported "
            f"on. Its values and its tests are therefore optimistic.{UNPUBLISHED}Score a "
            "validation split too, or choose a step beforehand with `where`."
        )
        log.add("warning", "step_chosen_on_test", message)


def _choose(study: Study, model: str) -> list[Step]:
    """Make the best step's predictions the model's, and return a row for every step and split."""
    log = study.log.about(None, model)
    scored = list(_score_steps(study, model, _diverged_steps(study, model)))
    _warn_of_unequal_rows(scored, log)

    values = _signed_values(study, model, scored)
    validation = values[[is_validation(split) for _, split in values.index]]
    deciding = validation if len(validation) else values
    # A step that lacks a value in some deciding split cannot be chosen.
    means = deciding.mean(skipna=False).dropna()
    if means.empty:
        raise InputError(
            f'No step of "{model}" has a value on every split that could choose it. '
            "Predict them all."
        )
    best = means.idxmax()

    for dataset, checkpoints in study.steps[model].items():
        study.aligned[dataset][model] = checkpoints[best].aligned
        log.findings += checkpoints[best].findings
    _report_choice(log, best, len(means), [split for _, split in validation.index])
    return [row._replace(chosen=bool(row.step == best)) for row, _, _ in scored]


def choose_steps(study: Study) -> list[Step]:
    """Choose each model's step, and return the values of all steps.

    The step with the best mean headline over the validation splits holds for all data sets.
    """
    if study.steps:
        study.problems.raise_any()
    rows = []
    for model in study.steps:
        rows += _choose(study, model)
    return rows
