"""Check few-shot predictions against the episodes, and find the rows on which to score them.

A few-shot model sees k of a user's ratings, the context, and predicts others, the queries. The
episodes (`core/episodes.py`) fix both sets for each of several random draws. A model may instead
follow a protocol of its own, and is then scored on the rows that it predicts at every k. Either
way, all models and all k are scored on the same queries, so that they can be compared.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tastebook.core.arrays import Bools, count_distinct
from tastebook.core.data import Dataset, Examples, Prediction, Rows
from tastebook.core.episodes import Episodes, draw_episodes, shortfall
from tastebook.core.errors import InputError, pluralise
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.study import Settings
from tastebook.io.table import Log
from tastebook.study.predictions import ORDINARY, Aligned

Protocol = Literal["episodes", "own"] | None
"""What the study declares that a model follows. With None, its predictions decide."""

Curve = dict[int, Prediction]
"""One model's predictions, by k."""


@dataclass(frozen=True, eq=False)
class FewShot:
    """The few-shot predictions for one split. The dicts are by model."""

    queries: Bools
    """Draws × rows: the rows on which every model is scored."""
    curves: dict[str, Curve]
    k: int
    """The k at which models are ranked."""
    draws: dict[str, list[int]]
    """Where each of a model's own draws lies among those of `queries`."""
    examples: dict[str, Examples]


def few_shot(
    dataset: Dataset,
    split: str,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> FewShot | None:
    """Return a split's few-shot predictions and query rows, or None if no model has any."""
    few_shot_models = {
        name: aligned
        for name, aligned in models.items()
        if set(aligned.splits[split]) != {ORDINARY}
    }
    if not few_shot_models:
        return None
    rows = dataset.splits[split]
    episodes = draw_episodes(dataset, split, settings)
    has_episodes = split in dataset.info.unseen and episodes.eligible.any()

    curves = {}
    draws = {}
    examples = {}
    queries_by_model = []
    for name, aligned in few_shot_models.items():
        model_log = log.about(dataset.name, name)
        protocol = protocols.get(name)
        curve = dict(sorted(aligned.splits[split].items()))
        curve.pop(ORDINARY, None)
        answers = _as_answers(curve, aligned.draws, episodes, protocol) if has_episodes else None
        if answers is not None:
            _warn_if_context_is_predicted(answers, episodes, split, model_log)
            curves[name] = answers
            draws[name] = [int(label) for label in aligned.draws]
            queries_by_model.append(episodes.queries)
            examples[name] = Examples(rows, episodes.place)
            for finding in shortfall(episodes, split, settings):
                log.findings.append(finding._replace(dataset=dataset.name))
        elif protocol == "episodes":
            raise InputError(
                f"{aligned.source}: its k and draw values for {split} are not those of the "
                "episodes. Answer the tasks that `tastebook episodes` writes, or declare "
                "`protocol: own`."
            )
        else:
            curves[name] = curve
            draws[name] = list(range(len(aligned.draws)))
            queries_by_model.append(_own_queries(curve, aligned, rows, split, model_log))

    sources = " and ".join(aligned.source for aligned in few_shot_models.values())
    queries = _shared_queries(queries_by_model, split, sources)
    k = _headline_k(curves, settings, sources)
    message = (
        f"In split “{split}”, models that learn from examples are ranked after seeing {k} of each "
        f"user’s judgements (k = {k}). Every model is scored only on judgements that were not "
        "set aside as examples. The results are averaged over "
        f"{pluralise(len(queries), 'draw')} of the examples."
    )
    log.add("note", "query_rows", message)
    return FewShot(queries, curves, k, draws, examples)


def _as_answers(
    curve: Curve, draw_labels: list[str], episodes: Episodes, protocol: Protocol
) -> Curve | None:
    """Return the curve with its draws numbered as the episodes' are.

    Return None if the model did not answer these episodes, but chose its own examples.
    """
    if protocol == "own" or not set(curve) <= set(episodes.ks):
        return None
    n_draws = len(episodes.place)
    episode_labels = {str(draw) for draw in range(n_draws)}
    if not draw_labels or not set(draw_labels) <= episode_labels:
        return None
    draw_numbers = [int(label) for label in draw_labels]
    answers = {}
    for k, prediction in curve.items():
        n_rows = prediction.values.shape[2]
        values = np.full((prediction.runs, n_draws, n_rows), np.nan)
        values[:, draw_numbers] = prediction.values
        answers[k] = replace(prediction, values=values)
    if protocol == "episodes" or _seems_to_follow(answers, episodes):
        return answers
    return None


def _seems_to_follow(curve: Curve, episodes: Episodes) -> bool:
    """Return whether a table answers the episodes, perhaps in part.

    A model that drew its own examples predicts the episodes' context rows about as often as their
    queries. One that follows the episodes predicts them far less often.
    """
    present = curve[max(curve)].present
    share_of_queries = present[episodes.queries].mean()
    if share_of_queries == 1 or not episodes.pool.any():
        return True
    share_of_context = present[episodes.pool].mean()
    return bool(share_of_context < share_of_queries / 2)


def _warn_if_context_is_predicted(curve: Curve, episodes: Episodes, split: str, log: Log) -> None:
    if curve[max(curve)].present[episodes.pool].any():
        message = (
            f"In split “{split}”, the model also predicts the ratings that were set aside as its "
            "examples. Those are not scored. If the model chose its own examples, its score is "
            f"inflated.{UNPUBLISHED}If so, rerun it on the tasks of `tastebook episodes`."
        )
        log.add("warning", "context_predicted", message)


def _own_queries(curve: Curve, aligned: Aligned, rows: Rows, split: str, log: Log) -> Bools:
    """Return draws × rows: the rows that a model with its own protocol predicts at every k."""
    queries = np.logical_and.reduce([prediction.present for prediction in curve.values()])
    # A row whose score is NaN stays in, so that it is reported as missing. Otherwise a model could
    # shed its hard rows.
    queries |= np.isin(aligned.matcher.keys(rows)[0], list(aligned.blanks))
    n_scored_users = count_distinct(rows["user"][queries.any(axis=0)])
    n_users = count_distinct(rows["user"])
    message = (
        f"In split “{split}”, the model’s examples were chosen by its own protocol, and not by "
        "this study. It is scored on the judgements that it predicts at every k. These are "
        f"{queries.mean():.0%} of the split, and come from {n_scored_users:,} of "
        f"{pluralise(n_users, 'user')}. We cannot check that they were kept out of its "
        f"examples.{UNPUBLISHED}For a curve that others can compare with, use `tastebook "
        "episodes` with the same seed."
    )
    log.add("warning", "own_protocol", message)
    return queries


def _shared_queries(queries_by_model: list[Bools], split: str, sources: str) -> Bools:
    """Return draws × rows: the queries that all models share. A single draw holds for all."""
    draw_counts = {len(queries) for queries in queries_by_model} - {1}
    if len(draw_counts) > 1:
        raise InputError(
            f"{sources}: the k-shot tables differ in their number of draws. Use "
            "`tastebook episodes`."
        )
    shared = np.logical_and.reduce(np.broadcast_arrays(*queries_by_model))
    if not shared.any(axis=1).all():
        raise InputError(
            f"{sources}: no {split} row is predicted at every k of a draw. Keep one query set for "
            "all k."
        )
    return shared


def _headline_k(curves: dict[str, Curve], settings: Settings, sources: str) -> int:
    """Return the k at which to rank the models: the study's, or else the largest that all have."""
    shared_ks = set.intersection(*(set(curve) for curve in curves.values()))
    k = settings.headline_k
    if k is None:
        k = max(shared_ks, default=None)
    if k is None or k not in shared_ks:
        ks_by_model = "; ".join(
            f"{name} has k = {', '.join(map(str, curve))}" for name, curve in curves.items()
        )
        raise InputError(
            f"{sources}: the leaderboard needs a k that every few-shot model has ({ks_by_model}). "
            "Set headline_k."
        )
    return k
