"""Benchmarks of rankings, which expand to every pair within a prompt."""

import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.errors import InputError
from tastebook.io import limits, values
from tastebook.io.table import SOURCE, Log, Table


class _Ranking(NamedTuple):
    """`position` is its record's in the table, and `about` holds the columns that all of its pairs share."""

    position: int
    images: list[Any]
    ranks: Floats
    about: dict[str, Any]


def text_id(text: Any) -> str:
    """A prompt's ID, which keeps the prompt itself out of results."""
    return hashlib.sha256(" ".join(str(text).split()).encode(errors="replace")).hexdigest()[:16]


def _list(table: Table, position: int, key: str, value: Any, size: int | None = None) -> list[Any]:
    if (
        not hasattr(value, "__len__")
        or isinstance(value, str | dict)
        or len(value) != (size or len(value))
    ):
        raise InputError(
            f'{table.where(position)}: "{key}" must be a list with one entry for each image. Correct it.'
        )
    limits.check(
        table.where(position),
        len(value),
        limits.RANKED_ITEMS,
        "items in one ranking",
        "Give ratings instead.",
    )
    return list(value)


def _ranking(
    table: Table, position: int, images: Any, key: str, ranks: Any, about: dict[str, Any]
) -> _Ranking:
    images = _list(table, position, "the images", images)
    listed = _list(table, position, key, ranks, len(images))
    try:
        numbers = np.array([float(rank) for rank in listed])
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if np.isnan(numbers).any():
        raise InputError(
            f'{table.where(position)}: "{key}" holds something that is not a rank. Give a number for each image.'
        )
    return _Ranking(position, images, numbers, about)


def _expanded(
    table: Table, positions: Sequence[int], sizes: Sequence[int]
) -> tuple[pd.DataFrame, Ints, Ints, Ints]:
    """Give each two places of each list a row, which keeps its record's place and split.

    Also return each row's list, and its two places in all the lists laid end to end.
    """
    counts = np.array([size * (size - 1) // 2 for size in sizes], dtype=np.int64)
    if not counts.any():
        raise InputError(f"{table.name}: no ranking has two images. Is it the right file?")
    limits.check(
        table.name,
        int(counts.sum()),
        limits.RANKED_PAIRS,
        "pairs in its rankings",
        "Evaluate it in parts.",
    )
    places = {size: np.triu_indices(size, 1) for size in set(sizes)}
    which, (i, j) = (
        np.repeat(np.arange(len(sizes)), counts),
        np.hstack([places[size] for size in sizes]),
    )
    rows = table.frame[table.frame.columns.intersection([SOURCE, "split", *table.given])].iloc[
        np.array(positions)[which]
    ]
    names = np.array(
        [f"{a}-{b}" for a in range(max(sizes)) for b in range(max(sizes))], dtype=object
    )
    start = (np.cumsum(sizes) - sizes)[which]
    return rows.assign(pair_id=names[i * max(sizes) + j]), which, start + i, start + j


def _flat(lists: Any) -> np.ndarray:
    return np.fromiter(chain.from_iterable(lists), dtype=object)


def _pairs(table: Table, rankings: list[_Ranking], *, numbered: bool = False) -> Table:
    """A lower rank is better. `numbered` pairs are known by their ranking and their two places in it."""
    rows, which, a, b = _expanded(
        table, [one.position for one in rankings], [len(one.images) for one in rankings]
    )
    images, ranks = (
        _flat(one.images for one in rankings),
        np.concatenate([one.ranks for one in rankings]),
    )
    label = np.array(["a", "tie", "b"], dtype=object)[np.sign(ranks[a] - ranks[b]).astype(int) + 1]
    about = pd.DataFrame([one.about for one in rankings], dtype=object)
    rows = rows.assign(item_a=images[a], item_b=images[b], label=label)
    rows = rows.assign(**{name: cells.to_numpy()[which] for name, cells in about.items()})
    if not numbered:
        return table.having(rows.drop(columns="pair_id"))
    return table.having(rows.assign(pair_id=rows["ranking_id"].map(str) + ":" + rows["pair_id"]))


def _about(ranking: Any, prompt: Any) -> dict[str, Any]:
    return {"ranking_id": ranking, "prompt": prompt, "prompt_id": text_id(prompt)}


def imagereward(table: Table) -> Table:
    """Prompts repeat, so a ranking is keyed by its `id`."""
    rankings = [
        _ranking(
            table,
            at,
            record["generations"],
            "ranking",
            record["ranking"],
            _about(record["id"], record["prompt"]),
        )
        for at, record in enumerate(table.frame.to_dict("records"))
    ]
    return _pairs(table, rankings, numbered=True)


def imagereward_rows(table: Table) -> Table:
    """An image a row, with its rank within its `prompt_id`."""
    images, ranks, ranking = (
        values.ids(table, "image_path").text(),
        values.numbers(table, "rank"),
        values.ids(table, "prompt_id"),
    )
    rankings = []
    for code, rows in pd.Series(ranking.codes).groupby(ranking.codes).indices.items():
        rows, name = rows[images[rows].argsort()], ranking.values[code]
        about = (
            _about(name, table.frame["prompt"].iloc[rows[0]])
            if "prompt" in table
            else {"ranking_id": name, "prompt_id": name}
        )
        rankings.append(_ranking(table, rows[0], images[rows], "rank", ranks[rows], about))
    return _pairs(table, rankings)


def imagereward_scores(table: Table) -> Table:
    lists = [
        _list(table, position, "rewards", rewards)
        for position, rewards in enumerate(table.frame["rewards"])
    ]
    rows, which, a, b = _expanded(table, range(len(lists)), list(map(len, lists)))
    rewards, ranking = _flat(lists), table.frame["id"].map(str).to_numpy(dtype=object)[which]
    return table.having(
        rows.assign(pair_id=ranking + ":" + rows["pair_id"], score_a=rewards[a], score_b=rewards[b])
    )


def _first(record: dict[str, Any], *keys: str) -> tuple[str, Any]:
    """The first of these keys that has a list."""
    return next(
        ((key, record[key]) for key in keys if hasattr(record.get(key), "__len__")), (keys[0], None)
    )


def hpd_v2(table: Table, log: Log, *, by_rater: bool) -> Table:
    """The agreed `rank` of each prompt's images, or with `by_rater` each annotator's own."""
    by_rater, rankings = by_rater or not ("rank" in table or "human_preference" in table), []
    if not by_rater and "raw_annotations" in table:
        message = "HPD v2's agreed ranks are scored. For each annotator's own ranks, declare `layout: raw_annotations`."
        log.add("note", "hpd_ranks", message)
    if "human_preference" in table and "split" not in table:
        message = f"{log.file} is laid out as HPD v2's training file, which many reward models have learnt from."
        log.add("warning", "train_like_split", message)
    for position, record in enumerate(table.frame.to_dict("records")):
        images, prompt = _first(record, "image_path", "file_path")[1], record["prompt"]
        about = _about(text_id((prompt, images)), prompt)
        for one in (
            _list(table, position, "raw_annotations", record.get("raw_annotations"))
            if by_rater
            else [record]
        ):
            if not isinstance(one, dict):
                raise InputError(
                    f'{table.where(position)}: each raw annotation needs "annotation" and "user_hash". Correct it.'
                )
            key, ranks = _first(one, "rank", "annotation", "human_preference")
            user = {"user_id": one.get("user_hash")} if by_rater else {}
            ranking = _ranking(table, position, images, key, ranks, about | user)
            rankings.append(
                ranking._replace(ranks=-ranking.ranks) if key == "human_preference" else ranking
            )
    return _pairs(table, rankings)
