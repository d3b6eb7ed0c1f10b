"""Match the rows of a prediction table to the rows of a data set, by key."""

import math
import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints
from tastebook.core.columns import B
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.running import together
from tastebook.io import values
from tastebook.io.table import Table

_NEAR_MISSES = (
    (r"(?<!\d)0+(?=\d)", "were leading zeros lost?"),
    (r"^$", "does the case differ?"),
    (
        r"^.*[/\\]|\.\w{3,4}$",
        "does a folder or a file extension differ? `ids: name` drops folders, and `ids: stem` extensions too.",
    ),
)


@dataclass(frozen=True, eq=False)
class Matcher:
    """`fields` maps each key column of the table to the column of `Rows` and to the IDs that its codes stand for.

    `unknown` holds some of the table's IDs that the data set lacks, by column.
    """

    fields: dict[str, tuple[str, pd.Index]]
    unknown: dict[str, list[str]]

    def keys(self, rows: Rows) -> list[Ints]:
        """Return the rows' keys: one array, or one for each side where pairs are matched item by item."""
        sides = (
            ["item", "item_b"]
            if "item_id" in self.fields and "item_b" in rows.columns
            else ["item"]
        )
        return [
            _combine(
                [
                    (rows[side if name == "item_id" else code], len(ids))
                    for name, (code, ids) in self.fields.items()
                ]
            )
            for side in sides
        ]

    @property
    def size(self) -> int:
        """How many keys there could be. A pair_id whose sides are swapped has this added to its key."""
        return math.prod(len(ids) for _, ids in self.fields.values())

    def swapped(self, rows: Rows) -> Ints | None:
        """The keys of these pairs with their sides swapped. None unless the table answers pairs."""
        if "item_id" in self.fields:
            return None
        if "pair_id" in self.fields:
            return self.keys(rows)[0] + self.size
        turned = Rows(rows.columns | {"item": rows["item_b"], "item_b": rows["item"]})
        return np.where(rows["item"] == rows["item_b"], -1, self.keys(turned)[0])

    def name(self, key: int) -> str:
        codes = np.unravel_index(key % self.size, [len(ids) for _, ids in self.fields.values()])
        named = zip(self.fields.items(), codes, strict=True)
        return " and ".join(f"{column} {quoted([ids[code]])}" for (column, (_, ids)), code in named)

    def hint(self, key: int | None = None) -> str:
        """Point at the table's unknown IDs, and say why one of them may have been meant for `key`."""
        if key is not None:
            codes = np.unravel_index(key, [len(ids) for _, ids in self.fields.values()])
            for (column, (_, ids)), code in zip(self.fields.items(), codes, strict=True):
                for pattern, question in _NEAR_MISSES:
                    wanted = re.sub(pattern, "", ids[code])
                    for other in self.unknown[column]:
                        near = re.sub(pattern, "", other)
                        if near == wanted or (
                            pattern == "^$" and near.casefold() == wanted.casefold()
                        ):
                            return f"The file has {quoted([other])}: {question} "
        found = [f"{column} {quoted(ids[:3])}" for column, ids in self.unknown.items() if ids]
        return f"The file has {' and '.join(found)}, which the judgements lack. " if found else ""


def _combine(parts: list[tuple[Ints, int]]) -> Ints:
    """Pack (codes, size) columns into one key."""
    keys = parts[0][0]
    for codes, size in parts[1:]:
        keys = keys * size + codes
    return keys


def _fields(table: Table, dataset: Dataset) -> dict[str, tuple[str, pd.Index]]:
    fields, items = {}, dataset.items.index
    if "user_id" in table:
        if not dataset.info.has_users:
            raise InputError(
                f"{table.name}: has a user_id, but the judgements of {dataset.name} have none. "
                "Supply each user's judgements, or give one score an item."
            )
        fields["user_id"] = ("user", dataset.users.index)
    if "score" in table:
        return {**fields, "item_id": ("item", items)}
    if dataset.info.kind == "ratings":
        raise InputError(
            f"{table.name}: holds predictions for pairs, but {dataset.name} has ratings. Give item_id, score."
        )
    if table.winner_first and any((rows["label"] == B).any() for rows in dataset.splits.values()):
        raise InputError(
            f"{table.name}: scores the chosen and the rejected image, but {dataset.name} has its pairs as sides a and "
            "b. Add the columns chosen and rejected, with the images' IDs."
        )
    if "pair_id" in table:
        fields["pair_id"] = ("pair", dataset.pair_ids)
        return fields
    return {**fields, "item_a": ("item", items), "item_b": ("item_b", items)}


def _images(table: Table, dataset: Dataset) -> Ints:
    sides = (values.ids(table, column) for column in ("item_a", "item_b"))
    return np.array([dataset.items.index.get_indexer(side.values)[side.codes] for side in sides])


def _images_of_pairs(dataset: Dataset) -> Ints:
    """Return the two images of each pair, as 2 × pairs. A last column of -1 is for unknown pairs."""
    images = np.full((2, len(dataset.pair_ids) + 1), -1)
    for rows in dataset.splits.values():
        images[:, rows["pair"]] = rows["item"], rows["item_b"]
    return images


def images_shown(table: Table, dataset: Dataset) -> Ints:
    """Return the two images that each prediction is about, as 2 × rows, with -1 if unknown."""
    if "item_a" in table:
        return _images(table, dataset)
    pair = values.ids(table, "pair_id", dataset.pair_ids)
    position = dataset.pair_ids.get_indexer(pair.values)
    return _images_of_pairs(dataset)[:, position[pair.codes]]


def _by_turned_images(table: Table, dataset: Dataset, pair: Ints) -> Ints:
    """A pair that was asked the other way round may have been given an ID of its own."""
    (a, b), size = _images(table, dataset), len(dataset.items)
    turned = np.concatenate(
        [[rows["item_b"] * size + rows["item"], rows["pair"]] for rows in dataset.splits.values()],
        axis=1,
    )
    keys, first = np.unique(turned[0], return_index=True)
    return np.where(
        (pair < 0) & (a >= 0) & (b >= 0), look_up(keys, turned[1][first], a * size + b), pair
    )


def _swapped(table: Table, dataset: Dataset, pair: Ints) -> Bools:
    """Mark the rows that have a pair's images the other way round. Any other disagreement on a pair is an error."""
    if "prompt" in table and dataset.pair_prompts is not None:
        ours, theirs = (
            dataset.pair_prompts[pair],
            values.code(table.frame["prompt"], table.name).text(),
        )
        differ = (pair >= 0) & (ours != "") & (theirs != "") & (ours.str[:20] != theirs.str[:20])
        if differ.mean() > 0.2:  # a few may have been cleaned or cut
            raise InputError(
                f"{table.where(differ.argmax())}: the prompt is not the one that the judgements have for this pair_id "
                f"({pluralise(int(differ.sum()), 'row')}). Were the pairs numbered in another order?"
            )
    if "item_a" not in table:
        return np.zeros(len(table), dtype=bool)
    expected = _images_of_pairs(dataset)
    given = _images(table, dataset)
    straight, turned = (
        ((given < 0) | (given == order[:, pair])).all(axis=0)
        for order in (expected, expected[::-1])
    )
    if len(bad := np.flatnonzero((pair >= 0) & ~straight & ~turned)):
        raise InputError(
            f"{table.where(bad[0])}: item_a and item_b are not the images that the judgements have for this pair_id. "
            "Were the pairs numbered in another order? To match by the images, list pair_id's column under `ignore`."
        )
    return ~straight


def match(table: Table, dataset: Dataset) -> tuple[Matcher, Ints, Bools]:
    """Return the matcher, each table row's key, and whether the data set knows all of that row's IDs."""
    fields = _fields(table, dataset)
    coded = together(
        *(partial(values.ids, table, column, ids) for column, (_, ids) in fields.items()),
        rows=len(table),
    )
    parts, unknown, known = [], {}, np.ones(len(table), dtype=bool)
    for (column, (_, ids)), given in zip(fields.items(), coded, strict=True):
        position = ids.get_indexer(given.values)
        unknown[column] = list(given.values[position < 0][:5000])
        parts.append((position[given.codes], len(ids)))
        if unknown[column]:
            known &= parts[-1][0] >= 0
    if unknown.get("pair_id") and "item_a" in table:
        parts[-1] = _by_turned_images(table, dataset, parts[-1][0]), parts[-1][1]
        known = np.logical_and.reduce([codes >= 0 for codes, _ in parts])
    matcher, keys = Matcher(fields, unknown), _combine(parts)
    if "pair_id" in fields:
        keys = keys + matcher.size * _swapped(table, dataset, parts[-1][0])
    return matcher, keys, known


def look_up(keys: Ints, rows: Ints, wanted: Ints) -> Ints:
    """Return the row of each wanted key, or -1. `keys` are sorted and distinct, and `rows` has one for each."""
    if len(keys) == 0:
        return np.full(len(wanted), -1)
    if np.array_equal(keys, wanted):
        return rows
    position = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[position] == wanted, rows[position], -1)
