"""Benchmarks of rankings, which expand to every pair within a prompt."""

import hashlib
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import pandas as pd

from tastebook.core.errors import InputError
from tastebook.study import limits
from tastebook.study.table import SOURCE, Log, Table


def text_id(text: Any) -> str:
    """A prompt's ID, which keeps the prompt itself out of results."""
    return hashlib.sha256(" ".join(str(text).split()).encode(errors="replace")).hexdigest()[:16]


def _list(table: Table, position: int, key: str, value: Any, size: int | None = None) -> list[Any]:
    if not hasattr(value, "__len__") or isinstance(value, str | dict) or len(value) != (size or len(value)):
        raise InputError(f'{table.where(position)}: "{key}" must be a list with one entry for each image. Correct it.')
    limits.check(
        table.where(position), len(value), limits.RANKED_ITEMS, "items in one ranking", "Give ratings instead."
    )
    return list(value)


def _pairs(table: Table, position: int, images: Any, key: str, ranks: Any) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Yield each two places of a ranking, and their pair. A lower rank is better."""
    images = _list(table, position, "the images", images)
    ranks = _list(table, position, key, ranks, len(images))
    try:
        ranks = [float(rank) for rank in ranks]
    except (TypeError, ValueError):
        ranks = [float("nan")]
    if any(rank != rank for rank in ranks):
        raise InputError(
            f'{table.where(position)}: "{key}" holds something that is not a rank. Give a number for each image.'
        )
    for i, j in combinations(range(len(images)), 2):
        label = "tie" if ranks[i] == ranks[j] else "a" if ranks[i] < ranks[j] else "b"
        yield i, j, {"item_a": images[i], "item_b": images[j], "label": label}


def _expanded(table: Table, rows: list[tuple[int, dict[str, Any]]]) -> Table:
    """Each new row keeps its record's place, and its split."""
    if not rows:
        raise InputError(f"{table.name}: no ranking has two images. Is it the right file?")
    limits.check(table.name, len(rows), limits.ROWS, "pairs", "Evaluate it in parts.")
    carried = table.frame[table.frame.columns.intersection([SOURCE, "split"])].iloc[[position for position, _ in rows]]
    return table.having(pd.concat([pd.DataFrame([row for _, row in rows], index=carried.index), carried], axis=1))


def imagereward(table: Table, log: Log) -> Table:
    """Prompts repeat, so a ranking is keyed by its `id`."""
    rows = []
    for position, record in enumerate(table.frame.to_dict("records")):
        about = {"ranking_id": record["id"], "prompt": record["prompt"], "prompt_id": text_id(record["prompt"])}
        for i, j, pair in _pairs(table, position, record["generations"], "ranking", record["ranking"]):
            rows.append((position, {"pair_id": f"{record['id']}:{i}-{j}", **pair, **about}))
    return _expanded(table, rows)


def imagereward_scores(table: Table) -> Table:
    rows = []
    for position, record in enumerate(table.frame.to_dict("records")):
        rewards = _list(table, position, "rewards", record["rewards"])
        rewards = [reward[0] if isinstance(reward, list) and len(reward) == 1 else reward for reward in rewards]
        for i, j in combinations(range(len(rewards)), 2):
            rows.append(
                (position, {"pair_id": f"{record['id']}:{i}-{j}", "score_a": rewards[i], "score_b": rewards[j]})
            )
    return _expanded(table, rows)


def hpd_v2(table: Table, log: Log, *, by_rater: bool) -> Table:
    """The agreed `rank` of each prompt's images, or with `by_rater` each annotator's own."""
    by_rater, rows = by_rater or "rank" not in table, []
    if not by_rater and "raw_annotations" in table:
        message = "HPD v2's agreed ranks are scored. For each annotator's own ranks, declare `layout: raw_annotations`."
        log.add("note", "hpd_ranks", message)
    for position, record in enumerate(table.frame.to_dict("records")):
        images, prompt = record["image_path"], record["prompt"]
        about = {"ranking_id": text_id((prompt, images)), "prompt": prompt, "prompt_id": text_id(prompt)}
        for ranking in (
            _list(table, position, "raw_annotations", record.get("raw_annotations")) if by_rater else [record]
        ):
            if not isinstance(ranking, dict):
                raise InputError(
                    f'{table.where(position)}: each raw annotation needs "rank" and "user_hash". Correct it.'
                )
            user = {"user_id": ranking.get("user_hash")} if by_rater else {}
            rows += [
                (position, pair | about | user)
                for _, _, pair in _pairs(table, position, images, "rank", ranking.get("rank"))
            ]
    return _expanded(table, rows)
