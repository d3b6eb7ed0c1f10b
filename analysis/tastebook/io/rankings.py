"""Read the benchmarks that rank each prompt's images: ImageRewardDB and HPD v2.

A ranking of n images becomes its n(n − 1)/2 pairs. `benchmarks` recognises these files, and calls
the reader for each layout.
"""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.errors import InputError
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import limits, values
from tastebook.io.table import SOURCE, Log, Table


class _Ranking(NamedTuple):
    """One ranking, from the table's row at `position`. All its pairs get the `shared` columns."""

    position: int
    images: list[Any]
    ranks: Floats
    shared: dict[str, Any]


def text_id(text: Any) -> str:
    """Return an ID for a prompt: a hash, which keeps the prompt itself out of results."""
    words = " ".join(str(text).split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def _list(table: Table, position: int, key: str, value: Any, size: int | None = None) -> list[Any]:
    """Return a cell as a list. Refuse any other cell, or a list that is not of this `size`."""
    place = table.where(position)
    is_list = hasattr(value, "__len__") and not isinstance(value, str | dict)
    if not is_list or (size and len(value) != size):
        raise InputError(
            f'{place}: "{key}" must be a list with one entry for each image. Correct it.'
        )
    limits.check(
        place, len(value), limits.RANKED_ITEMS, "items in one ranking", "Give ratings instead."
    )
    return list(value)


def _ranking(
    table: Table, position: int, images: Any, key: str, ranks: Any, shared: dict[str, Any]
) -> _Ranking:
    """Return a checked ranking. `key` is what the file calls the ranks."""
    images = _list(table, position, "the images", images)
    listed = _list(table, position, key, ranks, len(images))
    try:
        numbers = np.array([float(rank) for rank in listed])
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if np.isnan(numbers).any():
        raise InputError(
            f'{table.where(position)}: "{key}" holds something that is not a rank. Give a number '
            "for each image."
        )
    return _Ranking(position, images, numbers, shared)


class _Expansion(NamedTuple):
    """A row for every pair within some lists, with its record's row number and split."""

    rows: pd.DataFrame
    list_of_pair: Ints
    side_a: Ints
    """The position of each pair's first entry, in all the lists laid end to end."""
    side_b: Ints


def _expanded(table: Table, positions: Sequence[int], sizes: Sequence[int]) -> _Expansion:
    """Return every pair within lists of these sizes, which the rows at `positions` hold."""
    n_pairs = np.array([size * (size - 1) // 2 for size in sizes], dtype=np.int64)
    if not n_pairs.any():
        raise InputError(f"{table.name}: no ranking has two images. Is it the right file?")
    total = int(n_pairs.sum())
    limits.check(
        table.name, total, limits.RANKED_PAIRS, "pairs in its rankings", "Evaluate it in parts."
    )
    list_of_pair = np.repeat(np.arange(len(sizes)), n_pairs)
    pairs_by_size = {size: np.triu_indices(size, 1) for size in set(sizes)}
    first, second = np.hstack([pairs_by_size[size] for size in sizes])

    carried = table.frame.columns.intersection([SOURCE, "split", *table.given])
    rows = table.frame[carried].iloc[np.array(positions)[list_of_pair]]
    # A pair's ID is "0-2" for the first and third image. Looking it up is faster than formatting.
    longest = max(sizes)
    pair_ids = np.array([f"{a}-{b}" for a, b in product(range(longest), repeat=2)], dtype=object)
    rows = rows.assign(pair_id=pair_ids[first * longest + second])
    list_start = (np.cumsum(sizes) - sizes)[list_of_pair]
    return _Expansion(rows, list_of_pair, list_start + first, list_start + second)


def _flat(lists: Iterable[list[Any]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(lists), dtype=object)


def _pairs(table: Table, rankings: list[_Ranking], *, numbered: bool = False) -> Table:
    """Return the rankings' pairs, where the lower rank wins. `numbered` pairs get a `pair_id`."""
    positions = [ranking.position for ranking in rankings]
    sizes = [len(ranking.images) for ranking in rankings]
    rows, ranking_of_pair, side_a, side_b = _expanded(table, positions, sizes)
    images = _flat(ranking.images for ranking in rankings)
    ranks = np.concatenate([ranking.ranks for ranking in rankings])
    sign = np.sign(ranks[side_a] - ranks[side_b]).astype(int)
    label = np.array(["a", "tie", "b"], dtype=object)[sign + 1]
    rows = rows.assign(item_a=images[side_a], item_b=images[side_b], label=label)
    shared = pd.DataFrame([ranking.shared for ranking in rankings], dtype=object)
    rows = rows.assign(
        **{name: cells.to_numpy()[ranking_of_pair] for name, cells in shared.items()}
    )
    if not numbered:
        return table.having(rows.drop(columns="pair_id"))
    return table.having(rows.assign(pair_id=rows["ranking_id"].map(str) + ":" + rows["pair_id"]))


def _shared(ranking: Any, prompt: Any) -> dict[str, Any]:
    return {"ranking_id": ranking, "prompt": prompt, "prompt_id": text_id(prompt)}


def imagereward(table: Table) -> Table:
    """Return the pairs of ImageRewardDB's test.json. Prompts repeat, so `id` names a ranking."""
    rankings = []
    for position, record in enumerate(table.frame.to_dict("records")):
        shared = _shared(record["id"], record["prompt"])
        images = record["generations"]
        rankings.append(_ranking(table, position, images, "ranking", record["ranking"], shared))
    return _pairs(table, rankings, numbered=True)


def imagereward_rows(table: Table) -> Table:
    """Return the pairs of ImageRewardDB's metadata, which has a row and a rank for each image."""
    images = values.ids(table, "image_path").text()
    ranks = values.numbers(table, "rank")
    prompt_ids = values.ids(table, "prompt_id")
    rows_by_prompt = pd.Series(prompt_ids.codes).groupby(prompt_ids.codes).indices
    rankings = []
    for code, unsorted_rows in rows_by_prompt.items():
        rows = unsorted_rows[images[unsorted_rows].argsort()]
        ranking_id = prompt_ids.values[code]
        if "prompt" in table:
            shared = _shared(ranking_id, table.frame["prompt"].iloc[rows[0]])
        else:
            shared = {"ranking_id": ranking_id, "prompt_id": ranking_id}
        rankings.append(_ranking(table, rows[0], images[rows], "rank", ranks[rows], shared))
    return _pairs(table, rankings)


def imagereward_scores(table: Table) -> Table:
    """Return the two scores of each pair, from a scorer's list of `rewards` for each ranking."""
    lists = [
        _list(table, position, "rewards", rewards)
        for position, rewards in enumerate(table.frame["rewards"])
    ]
    pairs = _expanded(table, range(len(lists)), list(map(len, lists)))
    rewards = _flat(lists)
    ranking_ids = table.frame["id"].map(str).to_numpy(dtype=object)[pairs.list_of_pair]
    rows = pairs.rows.assign(
        pair_id=ranking_ids + ":" + pairs.rows["pair_id"],
        score_a=rewards[pairs.side_a],
        score_b=rewards[pairs.side_b],
    )
    return table.having(rows)


def _first(record: dict[str, Any], *keys: str) -> tuple[str, Any]:
    """Return the first of `keys` that holds a list, and that list, or else (keys[0], None)."""
    for key in keys:
        if hasattr(record.get(key), "__len__"):
            return key, record[key]
    return keys[0], None


def hpd_v2(table: Table, log: Log, *, by_rater: bool) -> Table:
    """Return the pairs of HPD v2's agreed ranks, or with `by_rater` those of each annotator."""
    if "rank" not in table and "human_preference" not in table:
        by_rater = True
    if not by_rater and "raw_annotations" in table:
        message = (
            f"HPD v2's agreed ranks are scored.{UNPUBLISHED}For each annotator's own ranks, "
            "declare `layout: raw_annotations`."
        )
        log.add("note", "hpd_ranks", message)
    if "human_preference" in table and "split" not in table:
        message = (
            f"{log.file} is laid out as HPD v2's training file, which many reward models have "
            "learnt from."
        )
        log.add("warning", "train_like_split", message)

    rankings = []
    for position, record in enumerate(table.frame.to_dict("records")):
        _, images = _first(record, "image_path", "file_path")
        prompt = record["prompt"]
        shared = _shared(text_id((prompt, images)), prompt)
        annotations = [record]
        if by_rater:
            annotations = _list(table, position, "raw_annotations", record.get("raw_annotations"))
        for annotation in annotations:
            if not isinstance(annotation, dict):
                raise InputError(
                    f'{table.where(position)}: each raw annotation needs "annotation" and '
                    '"user_hash". Correct it.'
                )
            key, ranks = _first(annotation, "rank", "annotation", "human_preference")
            user = {"user_id": annotation.get("user_hash")} if by_rater else {}
            ranking = _ranking(table, position, images, key, ranks, shared | user)
            if key == "human_preference":  # 1 marks the winner, so here higher is better
                ranking = ranking._replace(ranks=-ranking.ranks)
            rankings.append(ranking)
    return _pairs(table, rankings)
