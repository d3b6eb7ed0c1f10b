"""Settle the rows on which each split's models are scored.

Models can be compared only on the same judgements. So a missing prediction is an error, or, if the
study asks for that, its row is left out for every model. Few-shot predictions, and runs that each
have a test set of their own, narrow the rows further. The outcome is an `AlignedSplit` for each
scored split, which is all that the engine needs.

The input is an `Aligned` for each model: its predictions in the order of the judgements, by split
and by k. `ORDINARY` is the k of predictions that are not few-shot. A model's `account` counts which
of its rows were used.
"""

from dataclasses import replace

import numpy as np

from tastebook.core.arrays import Bools
from tastebook.core.data import AlignedSplit, Dataset, Prediction
from tastebook.core.errors import InputError, Problems
from tastebook.core.study import Settings
from tastebook.io.table import Log
from tastebook.study.fewshot import Protocol, few_shot
from tastebook.study.predictions import ORDINARY, Aligned

_LARGEST_SPLIT = 0.75
"""A run that predicts more of the rows than this has gaps, and no test split of its own."""


def align_splits(
    dataset: Dataset,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> list[AlignedSplit]:
    """Return each scored split with its models' predictions, or raise the problems of them all."""
    aligned_splits = []
    problems = Problems()
    for split in dataset.info.scored:
        with problems.gather():
            aligned_splits.append(_align_split(dataset, split, models, protocols, settings, log))
    problems.raise_any()
    accounts = {
        name: aligned.account.settle(log.about(dataset.name, name))
        for name, aligned in models.items()
    }
    unjudged = {name: aligned.unjudged for name, aligned in models.items() if aligned.unjudged}
    return [
        replace(aligned_split, accounts=accounts, unjudged=unjudged)
        for aligned_split in aligned_splits
    ]


def _align_split(
    dataset: Dataset,
    split: str,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> AlignedSplit:
    models = {name: aligned for name, aligned in models.items() if split in aligned.splits}
    shots = few_shot(dataset, split, models, protocols, settings, log)
    predictions = {}
    for name, aligned in models.items():
        if shots and name in shots.curves:
            predictions[name] = shots.curves[name][shots.k]
        else:
            predictions[name] = aligned.splits[split][ORDINARY]

    aligned_split = AlignedSplit(dataset, split, dataset.splits[split], predictions)
    if shots:
        aligned_split = replace(
            aligned_split,
            queries=shots.queries,
            curves=shots.curves,
            k=shots.k,
            examples=shots.examples,
        )
    else:
        aligned_split = _with_own_splits(aligned_split, models, log)

    shared = _shared_rows(aligned_split, models, settings, log)
    for name, aligned in models.items():
        draws = shots.draws.get(name) if shots else None
        aligned.account.used[split] = aligned.account.rows_answering(split, shared, draws)
    if aligned_split.queries is not None:
        aligned_split = replace(aligned_split, queries=shared)
    elif not shared.all():
        keep = shared[0]  # without queries there is just one draw
        kept = {name: prediction.take(keep) for name, prediction in predictions.items()}
        aligned_split = replace(aligned_split, rows=aligned_split.rows.take(keep), predictions=kept)

    if isinstance(dataset.info.tie_threshold, str):  # it names the split to tune on
        tuning = _tuning_pairs(aligned_split, models, dataset.info.tie_threshold, log)
        aligned_split = replace(aligned_split, tuning=tuning)
    return aligned_split


def _with_own_splits(
    aligned_split: AlignedSplit, models: dict[str, Aligned], log: Log
) -> AlignedSplit:
    """Return the split with each run's rows as a draw, if runs have test sets of their own.

    That is so under repeated random splits or cross-validation. The sign of it is that each run
    predicts a different part of the rows, and that the parts are of about one size.
    """
    runs_as_draws = {}
    rows_of_runs = {}
    for name, prediction in aligned_split.predictions.items():
        if prediction.runs == 1 or models[name].blanks or prediction.orders is not None:
            continue
        by_run = replace(prediction, values=prediction.values.swapaxes(0, 1))
        present = by_run.present
        shares = present.mean(axis=1)
        small_and_even = shares.max() <= min(_LARGEST_SPLIT, 2 * shares.min())
        if small_and_even and (present != present[0]).any():
            runs_as_draws[name] = by_run
            rows_of_runs[name] = present
    if not runs_as_draws:
        return aligned_split

    first = next(iter(runs_as_draws))
    queries = rows_of_runs[first]
    for name, rows in rows_of_runs.items():
        if not np.array_equal(rows, queries):
            raise InputError(
                f"{models[first].label(first)}: each run has its own rows, but the runs of "
                f'"{name}" have others. Give both models the same splits under the same run names, '
                "or evaluate them separately."
            )
    message = (
        f"In split “{aligned_split.split}”, each of {len(queries)} runs predicts its own "
        f"{queries.mean():.0%} of the rows, as happens with random test splits. Every model is "
        "scored on the rows of each run, and the values are averaged. The intervals are on the "
        "wide side. We cannot check whether a run was trained on the rows that it predicts."
    )
    log.add("warning", "own_splits", message)
    return replace(
        aligned_split,
        predictions=aligned_split.predictions | runs_as_draws,
        queries=queries,
        own_splits=runs_as_draws[first].run_names,
    )


def _shared_rows(
    aligned_split: AlignedSplit, models: dict[str, Aligned], settings: Settings, log: Log
) -> Bools:
    """Return draws × rows: which of the rows to be scored every model predicts, at every k."""
    dataset = aligned_split.dataset
    split = aligned_split.split
    needed = aligned_split.queries
    if needed is None:
        needed = np.ones((1, len(aligned_split.rows)), dtype=bool)

    shared = needed.copy()
    problems = Problems()
    for name, headline in aligned_split.predictions.items():
        by_k = aligned_split.curves.get(name, {ORDINARY: headline})
        gaps_by_k = {k: needed & ~prediction.present for k, prediction in by_k.items()}
        n_gaps = {k: int(gaps.sum()) for k, gaps in gaps_by_k.items()}
        worst_k = max(n_gaps, key=n_gaps.__getitem__)
        gaps = gaps_by_k[worst_k]
        if not gaps.any():
            continue
        summary = _describe_gaps(aligned_split, needed, gaps, worst_k)
        if settings.missing == "error":
            lacking = np.asarray(gaps.any(axis=0))
            cause = models[name].explain(aligned_split.rows, by_k[worst_k], lacking)
            message = f"{models[name].label(name)}: {summary}, {cause}"
            # A model that predicts no row leaves no shared rows to score.
            if (needed & ~gaps).any():
                message += ", or pass --missing intersect to score the shared rows"
            problems.add(f"{message}.")
        else:
            message = (
                f"{summary} from this model. They are left out for every model, which changes "
                "every model's values."
            )
            log.about(dataset.name, name).add("warning", "missing_predictions", message)
        shared &= ~np.logical_or.reduce(list(gaps_by_k.values()))
    problems.raise_any()

    if not shared.any():
        raise InputError(
            f"{dataset.name}: no {split} row has a prediction from every model. Evaluate them "
            "separately."
        )
    empty_draws = np.flatnonzero(~shared.any(axis=1))
    if len(empty_draws):
        raise InputError(
            f"{dataset.name}: draw {empty_draws[0]} of {split} has no predictions. Add them, or "
            "lower kshot.draws."
        )
    return shared


def _describe_gaps(aligned_split: AlignedSplit, needed: Bools, gaps: Bools, k: int) -> str:
    """Return, say, "2 of 2,470 test ratings have no prediction"."""
    n_lacking = int(gaps.any(axis=0).sum())
    n_needed = int(needed.any(axis=0).sum())
    kind = aligned_split.dataset.info.kind
    judgements = kind if aligned_split.split == "all" else f"{aligned_split.split} {kind}"
    verb = "has" if n_lacking == 1 else "have"
    text = f"{n_lacking:,} of {n_needed:,} {judgements} {verb} no prediction"
    if k != ORDINARY:
        first_draw = int(gaps.any(axis=1).argmax())
        text += f" at k = {k} in draw {first_draw}"
    return text


def _tuning_pairs(
    aligned_split: AlignedSplit, models: dict[str, Aligned], tuning_split: str, log: Log
) -> AlignedSplit | None:
    """Return the pairs on which to tune the tie threshold, or None if there are none.

    A pair that is also in the scored split is left out, since tuning on it would inflate accuracy.
    """
    dataset = aligned_split.dataset
    scored_split = aligned_split.split
    rows = dataset.splits[tuning_split]
    keep = ~np.isin(rows["pair"], dataset.splits[scored_split]["pair"])
    if not keep.any():
        message = (
            f"In split “{scored_split}”, the tie threshold stays at 0. This threshold is the gap "
            "between two scores below which a model is taken to call a tie. It has to be tuned on "
            f"other pairs than those being scored, and split “{tuning_split}” has no others."
        )
        log.add("note", "threshold_not_tuned", message)
        return None

    predictions: dict[str, Prediction] = {}
    for name, scored in aligned_split.predictions.items():
        if scored.verdicts:  # a model that gives verdicts calls its own ties
            continue
        aligned = models[name]
        prediction = aligned.splits.get(tuning_split, {}).get(ORDINARY)
        if prediction is None or not prediction.present[:, keep].all():
            raise InputError(
                f"{aligned.source}: the tie threshold is tuned on {tuning_split}, which this file "
                "does not cover. Add those predictions, or set tie_threshold to a number."
            )
        predictions[name] = prediction.take(keep)
        tuning_rows = aligned.account.rows_answering(tuning_split, keep[None], draws=None)
        aligned.account.used[scored_split] += tuning_rows
    return AlignedSplit(dataset, tuning_split, rows.take(keep), predictions)
