"""Find the judgement that each row of a prediction table is for.

A prediction names its judgement by IDs: perhaps a user_id, and then an item_id, a pair_id, or
item_a and item_b. An ID's code is its position in the data set's list of such IDs, and a row's
codes are packed into one integer, the key.

`match` gives the keys of the predictions and a `Matcher` those of the judgements, so `look_up` can
join the two by binary search. The `Matcher` also turns keys back into IDs for error messages.
"""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints
from tastebook.core.columns import B
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.running import together
from tastebook.io import values
from tastebook.io.table import Table

_MOST_UNKNOWN_IDS_KEPT = 5000
# Some prompts may have been cleaned or cut, so only their starts are compared, and some may differ.
_PROMPT_START = 20
_MOST_DIFFERING_PROMPTS = 0.2


def _without_leading_zeros(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text)


def _without_folder_or_extension(text: str) -> str:
    return re.sub(r"^.*[/\\]|\.\w{3,4}$", "", text)


# The usual ways for two files to spell one ID differently: how to undo each, and what to ask.
_NEAR_MISSES = (
    (_without_leading_zeros, "were leading zeros lost?"),
    (str.casefold, "does the case differ?"),
    (
        _without_folder_or_extension,
        "does a folder or a file extension differ? `ids: name` drops folders, and `ids: stem` "
        "extensions too.",
    ),
)


class KeyField(NamedTuple):
    """One part of a key: the column of `Rows` with its codes, and the IDs that they stand for."""

    rows_column: str
    ids: pd.Index


@dataclass(frozen=True, eq=False)
class Matcher:
    """How one prediction table names the judgements of one data set.

    `fields` has the parts of the key, and `unknown` some of the table's IDs that the data set
    lacks. Both dicts are indexed by the name of the table's column, such as "user_id".
    """

    fields: dict[str, KeyField]
    unknown: dict[str, list[str]]

    @property
    def shape(self) -> list[int]:
        """The number of IDs in each part of the key."""
        return [len(field.ids) for field in self.fields.values()]

    @property
    def size(self) -> int:
        """How many keys there could be.

        A pair_id that was shown with its sides swapped has this added to its key, so that the two
        orders get different keys.
        """
        return math.prod(self.shape)

    def keys(self, rows: Rows) -> list[Ints]:
        """Return the rows' keys: one array, or one for each side if pairs are scored by item."""
        codes = {column: rows[field.rows_column] for column, field in self.fields.items()}
        keys = [_pack(list(codes.values()), self.shape)]
        if "item_id" in self.fields and "item_b" in rows.columns:
            codes["item_id"] = rows["item_b"]
            keys.append(_pack(list(codes.values()), self.shape))
        return keys

    def swapped(self, rows: Rows) -> Ints | None:
        """Return the keys of these pairs with their sides swapped, or None if keys name items."""
        if "item_id" in self.fields:
            return None
        if "pair_id" in self.fields:
            return self.keys(rows)[0] + self.size
        swapped_rows = Rows(rows.columns | {"item": rows["item_b"], "item_b": rows["item"]})
        # A pair of an image with itself has no other order.
        return np.where(rows["item"] == rows["item_b"], -1, self.keys(swapped_rows)[0])

    def name(self, key: int) -> str:
        """Return a key in words, such as 'user_id "u1" and item_id "007"'."""
        ids = self._ids(key % self.size)
        return " and ".join(f"{column} {quoted([text])}" for column, text in ids.items())

    def hint(self, key: int) -> str:
        """Return a sentence on why `key` may have no prediction, or "" if all IDs are known."""
        for column, wanted in self._ids(key).items():
            for simplify, question in _NEAR_MISSES:
                simplified = simplify(wanted)
                for candidate in self.unknown[column]:
                    if simplify(candidate) == simplified:
                        return f"The file has {quoted([candidate])}: {question} "
        examples = [f"{column} {quoted(ids[:3])}" for column, ids in self.unknown.items() if ids]
        if not examples:
            return ""
        return f"The file has {' and '.join(examples)}, which the judgements lack. "

    def _ids(self, key: int) -> dict[str, str]:
        """Unpack a key, and return its ID in each column."""
        codes = np.unravel_index(key, self.shape)
        return {
            column: field.ids[code]
            for (column, field), code in zip(self.fields.items(), codes, strict=True)
        }


def match(table: Table, dataset: Dataset) -> tuple[Matcher, Ints, Bools]:
    """Return the matcher, each table row's key, and whether the data set has all the row's IDs."""
    fields = _key_fields(table, dataset)
    absent = [column for column in fields if column not in table]
    if absent:
        raise InputError(f"{table.name}: lacks {quoted(absent)}. Add the IDs of what it scores.")
    jobs = [partial(values.ids, table, column, field.ids) for column, field in fields.items()]
    table_ids = together(*jobs, rows=len(table))

    codes = {}
    unknown = {}
    is_known = np.ones(len(table), dtype=bool)
    for (column, field), coded in zip(fields.items(), table_ids, strict=True):
        position = field.ids.get_indexer(coded.values)
        codes[column] = position[coded.codes]
        unknown[column] = list(coded.values[position < 0][:_MOST_UNKNOWN_IDS_KEPT])
        if unknown[column]:
            is_known &= codes[column] >= 0
    if unknown.get("pair_id") and "item_a" in table:
        codes["pair_id"] = _find_swapped_pairs(table, dataset, codes["pair_id"])
        is_known = np.logical_and.reduce([part >= 0 for part in codes.values()])

    matcher = Matcher(fields, unknown)
    keys = _pack(list(codes.values()), matcher.shape)
    if "pair_id" in fields:
        _check_prompts(table, dataset, codes["pair_id"])
        keys = keys + matcher.size * _has_sides_swapped(table, dataset, codes["pair_id"])
    return matcher, keys, is_known


def look_up(keys: Ints, rows: Ints, wanted: Ints) -> Ints:
    """Return the row of each wanted key, or -1 where there is none.

    `keys` are sorted and distinct, and `rows` has a row for each.
    """
    if len(keys) == 0:
        return np.full(len(wanted), -1)
    if np.array_equal(keys, wanted):
        return rows
    position = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[position] == wanted, rows[position], -1)


def images_shown(table: Table, dataset: Dataset) -> Ints:
    """Return the two images that each prediction is about, as 2 × rows, with -1 if unknown."""
    if "item_a" in table:
        return _images_in_table(table, dataset)
    pair = values.ids(table, "pair_id", dataset.pair_ids)
    position = dataset.pair_ids.get_indexer(pair.values)
    return _images_of_pairs(dataset)[:, position[pair.codes]]


def _pack(codes: list[Ints], sizes: list[int]) -> Ints:
    """Return one key for each row, with its codes as digits. `sizes` has each digit's base."""
    keys = codes[0]
    for digit, size in zip(codes[1:], sizes[1:], strict=True):
        keys = keys * size + digit
    return keys


def _key_fields(table: Table, dataset: Dataset) -> dict[str, KeyField]:
    """Return the parts of the key, by the table's column. Refuse a table of the wrong kind."""
    fields = {}
    if "user_id" in table:
        if not dataset.info.has_users:
            raise InputError(
                f"{table.name}: has a user_id, but the judgements of {dataset.name} have none. "
                "Supply each user's judgements, or give one score an item."
            )
        fields["user_id"] = KeyField("user", dataset.users.index)
    if "score" in table:
        fields["item_id"] = KeyField("item", dataset.items.index)
        return fields
    if dataset.info.kind == "ratings":
        raise InputError(
            f"{table.name}: holds predictions for pairs, but {dataset.name} has ratings. "
            "Give item_id, score."
        )
    if table.winner_first and any((rows["label"] == B).any() for rows in dataset.splits.values()):
        raise InputError(
            f"{table.name}: scores the chosen and the rejected image, but {dataset.name} has its "
            "pairs as sides a and b. Add the columns chosen and rejected, with the images' IDs."
        )
    if "pair_id" in table:
        fields["pair_id"] = KeyField("pair", dataset.pair_ids)
    else:
        fields["item_a"] = KeyField("item", dataset.items.index)
        fields["item_b"] = KeyField("item_b", dataset.items.index)
    return fields


def _images_in_table(table: Table, dataset: Dataset) -> Ints:
    """Return the data set's codes for item_a and item_b, as 2 × rows, with -1 if unknown."""
    sides = [values.ids(table, column) for column in ("item_a", "item_b")]
    return np.array([dataset.items.index.get_indexer(side.values)[side.codes] for side in sides])


def _images_of_pairs(dataset: Dataset) -> Ints:
    """Return the two images of each pair, as 2 × pairs. A last column of -1 is for unknown ones."""
    images = np.full((2, len(dataset.pair_ids) + 1), -1)
    for rows in dataset.splits.values():
        images[0, rows["pair"]] = rows["item"]
        images[1, rows["pair"]] = rows["item_b"]
    return images


def _find_swapped_pairs(table: Table, dataset: Dataset, pair: Ints) -> Ints:
    """Return the pair codes, after looking up each unknown pair_id by its two images.

    A pair that a model was shown the other way round may have been given an ID of its own. So an
    unknown row with the images (x, y) gets the code of the judged pair (y, x), if there is one.
    """
    a, b = _images_in_table(table, dataset)
    n_items = len(dataset.items)
    splits = dataset.splits.values()
    swapped_keys = np.concatenate([rows["item_b"] * n_items + rows["item"] for rows in splits])
    judged_pairs = np.concatenate([rows["pair"] for rows in splits])
    distinct_keys, first_row = np.unique(swapped_keys, return_index=True)
    pair_by_images = look_up(distinct_keys, judged_pairs[first_row], a * n_items + b)
    return np.where((pair < 0) & (a >= 0) & (b >= 0), pair_by_images, pair)


def _check_prompts(table: Table, dataset: Dataset, pair: Ints) -> None:
    """Refuse a table whose pair_ids go with other prompts than they do in the judgements."""
    if "prompt" not in table or dataset.pair_prompts is None:
        return
    expected = dataset.pair_prompts[pair]
    actual = values.code(table.frame["prompt"], table.name).text()
    comparable = (pair >= 0) & (expected != "") & (actual != "")
    differs = comparable & (expected.str[:_PROMPT_START] != actual.str[:_PROMPT_START])
    if differs.mean() > _MOST_DIFFERING_PROMPTS:
        raise InputError(
            f"{table.where(differs.argmax())}: the prompt is not the one that the judgements have "
            f"for this pair_id ({pluralise(int(differs.sum()), 'row')}). Were the pairs numbered "
            "in another order?"
        )


def _has_sides_swapped(table: Table, dataset: Dataset, pair: Ints) -> Bools:
    """Mark the rows that have their pair's images the other way round. Refuse other images."""
    if "item_a" not in table:
        return np.zeros(len(table), dtype=bool)
    expected = _images_of_pairs(dataset)[:, pair]
    actual = _images_in_table(table, dataset)
    unknown = actual < 0  # an image that the data set lacks contradicts neither order
    same_order = (unknown | (actual == expected)).all(axis=0)
    other_order = (unknown | (actual == expected[::-1])).all(axis=0)
    wrong = np.flatnonzero((pair >= 0) & ~same_order & ~other_order)
    if len(wrong):
        raise InputError(
            f"{table.where(wrong[0])}: item_a and item_b are not the images that the judgements "
            "have for this pair_id. Were the pairs numbered in another order? To match by the "
            "images, list pair_id's column under `ignore`."
        )
    return ~same_order
