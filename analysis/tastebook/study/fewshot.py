"""Check few-shot predictions against the episodes, and find the rows on which all of them can be scored."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tastebook.core.arrays import Bools, count_distinct
from tastebook.core.data import Dataset, Examples, Prediction, Rows
from tastebook.core.episodes import Episodes, draw_episodes, shortfall
from tastebook.core.errors import InputError, pluralise
from tastebook.core.study import Settings
from tastebook.io.table import Log
from tastebook.study.predictions import ORDINARY, Aligned

Protocol = Literal["episodes", "own"] | None


@dataclass(frozen=True, eq=False)
class FewShot:
    queries: Bools
    curves: dict[str, dict[int, Prediction]]
    k: int
    draws: dict[str, list[int]]
    """Where each of a model's own draws lies among those of `queries`."""
    examples: dict[str, Examples]


def _on_episode_draws(
    curve: dict[int, Prediction], labels: list[str], draws: int
) -> dict[int, Prediction] | None:
    """Put each draw at its number, or return None if the labels are not the episodes'."""
    if not labels or not set(labels) <= {str(draw) for draw in range(draws)}:
        return None
    placed = {}
    for k, prediction in curve.items():
        values = np.full((prediction.runs, draws, prediction.values.shape[2]), np.nan)
        values[:, [int(label) for label in labels]] = prediction.values
        placed[k] = replace(prediction, values=values)
    return placed


def _follows(curve: dict[int, Prediction], episodes: Episodes) -> bool:
    """Whether the table answers the episodes, perhaps in part. Another protocol hits their contexts as often as not."""
    present = curve[max(curve)].present
    answered = present[episodes.queries].mean()
    return bool(
        answered == 1 or not episodes.pool.any() or present[episodes.pool].mean() < answered / 2
    )


def _read_curve(
    aligned: Aligned,
    split: str,
    rows: Rows,
    episodes: Episodes | None,
    protocol: Protocol,
    log: Log,
) -> tuple[dict[int, Prediction], Bools | None]:
    """Return a model's predictions by k, and its own query rows unless it follows the episodes."""
    curve = {
        k: prediction for k, prediction in sorted(aligned.splits[split].items()) if k != ORDINARY
    }
    if episodes is not None and protocol != "own" and set(curve) <= set(episodes.ks):
        placed = _on_episode_draws(curve, aligned.draws, len(episodes.place))
        if placed is not None and (protocol == "episodes" or _follows(placed, episodes)):
            if placed[max(placed)].present[episodes.pool].any():
                message = (
                    f"In split “{split}”, the k-shot table also predicts context ratings, which are not scored. If "
                    "the model chose its own examples, its score is inflated: rerun it on the tasks of `tastebook "
                    "episodes`."
                )
                log.add("warning", "context_predicted", message)
            return placed, None
    if protocol == "episodes":
        raise InputError(
            f"{aligned.source}: its k and draw values for {split} are not those of the episodes. "
            "Answer the tasks that `tastebook episodes` writes, or declare `protocol: own`."
        )
    # A row whose score is NaN stays in, so that it is reported as missing: a model may not shed its hard rows.
    common = np.logical_and.reduce([prediction.present for prediction in curve.values()])
    common |= np.isin(aligned.matcher.keys(rows)[0], list(aligned.blanks))
    users = count_distinct(rows["user"][common.any(axis=0)])
    message = (
        f"In split “{split}”, the k-shot table follows its own protocol, not this study's episodes. It is scored on "
        f"the rows that it has at every k: {common.mean():.0%} of them, from {users:,} of "
        f"{pluralise(count_distinct(rows['user']), 'user')}. Whether those were kept out of its examples cannot be "
        "checked. For a curve that others can compare with, use `tastebook episodes` with the same seed."
    )
    log.add("warning", "own_protocol", message)
    return curve, common


def few_shot(
    dataset: Dataset,
    split: str,
    models: dict[str, Aligned],
    protocols: dict[str, Protocol],
    settings: Settings,
    log: Log,
) -> FewShot | None:
    """Return None if no model has few-shot predictions for the split."""
    few = {
        name: aligned
        for name, aligned in models.items()
        if set(aligned.splits[split]) != {ORDINARY}
    }
    if not few:
        return None
    drawn = draw_episodes(dataset, split, settings)
    episodes = drawn if split in dataset.info.unseen and drawn.eligible.any() else None
    curves, masks, draws = {}, [], {}
    examples = {}
    for name, aligned in few.items():
        curves[name], own = _read_curve(
            aligned,
            split,
            dataset.splits[split],
            episodes,
            protocols.get(name),
            log.about(dataset.name, name),
        )
        draws[name] = list(map(int, aligned.draws) if own is None else range(len(aligned.draws)))
        masks.append(drawn.queries if own is None else own)
        if own is None:
            examples[name] = Examples(dataset.splits[split], drawn.place)
            log.findings += [
                found._replace(dataset=dataset.name) for found in shortfall(drawn, split, settings)
            ]
    sources = " and ".join(aligned.source for aligned in few.values())
    if len({len(mask) for mask in masks} - {1}) > 1:
        raise InputError(
            f"{sources}: the k-shot tables differ in their number of draws. Use `tastebook episodes`."
        )
    queries = np.logical_and.reduce(np.broadcast_arrays(*masks))
    if not queries.any(axis=1).all():
        raise InputError(
            f"{sources}: no {split} row is predicted at every k of a draw. Keep one query set for all k."
        )
    shared = set.intersection(*(set(curve) for curve in curves.values()))
    k = max(shared, default=None) if settings.headline_k is None else settings.headline_k
    if k not in shared:
        having = "; ".join(
            f"{name} has k = {', '.join(map(str, curve))}" for name, curve in curves.items()
        )
        raise InputError(
            f"{sources}: the leaderboard needs a k that every few-shot model has ({having}). Set headline_k."
        )
    assert k is not None
    message = (
        f"In split “{split}”, few-shot models are ranked at k = {k}, and every model is scored on the same query rows, "
        f"averaged over {pluralise(len(queries), 'draw')}. Values differ from those on the whole split."
    )
    log.add("note", "query_rows", message)
    return FewShot(queries, curves, k, draws, examples)
