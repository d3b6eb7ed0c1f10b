"""Settle the rows on which each split's models are scored."""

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


def _shared_rows(
    aligned_split: AlignedSplit,
    needed: Bools,
    models: dict[str, Aligned],
    settings: Settings,
    problems: Problems,
    log: Log,
) -> Bools:
    """Return which of the needed draws × rows every model predicts."""
    shared, kind = needed.copy(), aligned_split.dataset.info.kind
    for name, headline in aligned_split.predictions.items():
        gaps = {
            k: needed & ~found.present
            for k, found in aligned_split.curves.get(name, {ORDINARY: headline}).items()
        }
        k, gap = max(gaps.items(), key=lambda entry: int(entry[1].sum()))
        if not gap.any():
            continue
        lacking = np.logical_or.reduce(gap)
        judged = kind if aligned_split.split == "all" else f"{aligned_split.split} {kind}"
        what = (
            f"{int(lacking.sum()):,} of {int(needed.any(axis=0).sum()):,} {judged} "
            f"{'has' if lacking.sum() == 1 else 'have'} no prediction"
        )
        what += "" if k == ORDINARY else f" at k = {k} in draw {int(gap.any(axis=1).argmax())}"
        if settings.missing == "error":
            cause = models[name].explain(
                aligned_split.rows,
                headline if k == ORDINARY else aligned_split.curves[name][k],
                lacking,
            )
            message = f"{models[name].label(name)}: {what}, {cause}"
            # A model that predicts no row leaves no shared rows to score.
            if (needed & ~gap).any():
                message += ", or pass --missing intersect to score the shared rows"
            problems.add(f"{message}.")
        else:
            message = f"{what} from this model. They are left out for every model, which changes every model's values."
            log.about(aligned_split.dataset.name, name).add(
                "warning", "missing_predictions", message
            )
        shared &= ~np.logical_or.reduce(list(gaps.values()))
    return shared


def _with_own_splits(
    aligned_split: AlignedSplit, models: dict[str, Aligned], log: Log
) -> AlignedSplit:
    """Where each run predicts a part of the rows, of about one size, make each run's rows a draw."""
    parted, queries = {}, []
    for name, prediction in aligned_split.predictions.items():
        if prediction.runs == 1 or models[name].blanks or prediction.orders is not None:
            continue
        by_run = replace(prediction, values=prediction.values.swapaxes(0, 1))
        shares = (present := by_run.present).mean(axis=1)
        if shares.max() <= min(_LARGEST_SPLIT, 2 * shares.min()) and (present != present[0]).any():
            parted[name] = by_run
            queries.append(present)
    if not parted:
        return aligned_split
    (first, one), *_ = parted.items()
    if others := [
        name
        for name, rows in zip(parted, queries, strict=True)
        if not np.array_equal(rows, queries[0])
    ]:
        raise InputError(
            f'{models[first].label(first)}: each run has its own rows, but the runs of "{others[0]}" have others. '
            "Give both models the same splits under the same run names, or evaluate them separately."
        )
    message = (
        f"In split “{aligned_split.split}”, each of {len(queries[0])} runs predicts its own {queries[0].mean():.0%} of the "
        f"rows, "
        "as under random test splits. Every model is scored on each run's rows, and the values are averaged. Intervals "
        "are cautious, and whether a run was trained on its rows cannot be checked."
    )
    log.add("warning", "own_splits", message)
    return replace(
        aligned_split,
        predictions=aligned_split.predictions | parted,
        queries=queries[0],
        own_splits=one.run_names,
    )


def _tuning(
    aligned_split: AlignedSplit, models: dict[str, Aligned], split: str, log: Log
) -> AlignedSplit | None:
    """The pairs on which to tune the tie threshold: those of `split` that are not being scored."""
    rows = aligned_split.dataset.splits[split]
    keep = ~np.isin(rows["pair"], aligned_split.dataset.splits[aligned_split.split]["pair"])
    if not keep.any():
        message = f"The tie threshold is tuned on {split}, which has no pairs outside {aligned_split.split}. There it stays 0."
        log.add("note", "threshold_not_tuned", message)
        return None
    predictions: dict[str, Prediction] = {}
    for name, scored in aligned_split.predictions.items():
        if not scored.verdicts:
            found = models[name].splits.get(split, {}).get(ORDINARY)
            if found is None or not found.present[:, keep].all():
                raise InputError(
                    f"{models[name].source}: the tie threshold is tuned on {split}, which this file does not cover. "
                    "Add those predictions, or set tie_threshold to a number."
                )
            predictions[name] = found.take(keep)
            models[name].account.used[aligned_split.split] += models[name].account.taken(
                split, keep[None], None
            )
    return AlignedSplit(aligned_split.dataset, split, rows.take(keep), predictions)


def _panel(
    dataset: Dataset,
    split: str,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> AlignedSplit:
    models = {name: aligned for name, aligned in models.items() if split in aligned.splits}
    shots = few_shot(dataset, split, models, protocols, settings, log)
    predictions = {
        name: shots.curves[name][shots.k]
        if shots and name in shots.curves
        else aligned.splits[split][ORDINARY]
        for name, aligned in models.items()
    }
    aligned_split = AlignedSplit(dataset, split, dataset.splits[split], predictions)
    if shots:
        aligned_split = replace(
            aligned_split, queries=shots.queries, curves=shots.curves, k=shots.k
        )
        aligned_split = replace(aligned_split, examples=shots.examples)
    else:
        aligned_split = _with_own_splits(aligned_split, models, log)
    problems = Problems()
    needed = (
        np.ones((1, len(aligned_split.rows)), dtype=bool)
        if aligned_split.queries is None
        else aligned_split.queries
    )
    shared = _shared_rows(aligned_split, needed, models, settings, problems, log)
    problems.raise_any()
    if not shared.any():
        raise InputError(
            f"{dataset.name}: no {split} row has a prediction from every model. Evaluate them separately."
        )
    if not shared.any(axis=1).all():
        draw = int(shared.any(axis=1).argmin())
        raise InputError(
            f"{dataset.name}: draw {draw} of {split} has no predictions. Add them, or lower kshot.draws."
        )
    for name, aligned in models.items():
        aligned.account.used[split] = aligned.account.taken(
            split, shared, shots.draws.get(name) if shots else None
        )
    if aligned_split.queries is not None:
        aligned_split = replace(aligned_split, queries=shared)
    elif not shared.all():
        kept = {name: prediction.take(shared[0]) for name, prediction in predictions.items()}
        aligned_split = replace(
            aligned_split, rows=aligned_split.rows.take(shared[0]), predictions=kept
        )
    if isinstance(dataset.info.tie_threshold, str):
        aligned_split = replace(
            aligned_split, tuning=_tuning(aligned_split, models, dataset.info.tie_threshold, log)
        )
    return aligned_split


def align_splits(
    dataset: Dataset,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> list[AlignedSplit]:
    aligned_splits, problems = [], Problems()
    for split in dataset.info.scored:
        with problems.gather():
            aligned_splits.append(_panel(dataset, split, models, protocols, settings, log))
    problems.raise_any()
    accounts = {
        name: aligned.account.settle(log.about(dataset.name, name))
        for name, aligned in models.items()
    }
    return [replace(aligned_split, accounts=accounts) for aligned_split in aligned_splits]
