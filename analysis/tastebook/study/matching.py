"""Match the rows of a prediction table to the rows of a data set, by key."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import InputError, count, quoted
from tastebook.core.threads import together
from tastebook.study import values
from tastebook.study.table import Table

_NEAR_MISSES = (
    (r"(?<!\d)0+(?=\d)", "were leading zeros lost?"),
    (r"^$", "does the case differ?"),
    (r"^.*[/\\]|\.\w{3,4}$", "does a folder or a file extension differ?"),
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
        sides = ["item", "item_b"] if "item_id" in self.fields and "item_b" in rows.columns else ["item"]
        return [
            _combine(
                [(rows[side if name == "item_id" else code], len(ids)) for name, (code, ids) in self.fields.items()]
            )
            for side in sides
        ]

    def name(self, key: int) -> str:
        codes = np.unravel_index(key, [len(ids) for _, ids in self.fields.values()])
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
                        if near == wanted or (pattern == "^$" and near.casefold() == wanted.casefold()):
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
    if "pair_id" in table:
        fields["pair_id"] = ("pair", dataset.pair_ids)
        return fields
    return {**fields, "item_a": ("item", items), "item_b": ("item_b", items)}


def _check_sides(table: Table, dataset: Dataset, pair: Ints) -> None:
    """A table that names a pair's images or prompt must agree with the data set on them."""
    if "prompt" in table and dataset.pair_prompts is not None:
        ours, theirs = dataset.pair_prompts[pair], values.code(table.frame["prompt"], table.name).text()
        differ = (pair >= 0) & (ours != "") & (theirs != "") & (ours.str[:20] != theirs.str[:20])
        if differ.mean() > 0.2:  # a few may have been cleaned or cut
            raise InputError(
                f"{table.where(differ.argmax())}: the prompt is not the one that the judgements have for this pair_id "
                f"({count(int(differ.sum()), 'row')}). Were the pairs numbered in another order?"
            )
    for column, code in (("item_a", "item"), ("item_b", "item_b")):
        if column in table:
            expected = np.full(len(dataset.pair_ids) + 1, -1)
            for rows in dataset.splits.values():
                expected[rows["pair"]] = rows[code]
            given = values.ids(table, column)
            item = dataset.items.index.get_indexer(given.values)[given.codes]
            if len(bad := np.flatnonzero((pair >= 0) & (item >= 0) & (item != expected[pair]))):
                raise InputError(
                    f"{table.where(bad[0])}: {column} is not the one that the judgements have for this pair_id. "
                    "Are the sides swapped? Score each pair in the judgements' order."
                )


def match(table: Table, dataset: Dataset) -> tuple[Matcher, Ints, Bools]:
    """Return the matcher, each table row's key, and whether the data set knows all of that row's IDs."""
    fields = _fields(table, dataset)
    coded = together(*(partial(values.ids, table, column) for column in fields), rows=len(table))
    parts, unknown, known = [], {}, np.ones(len(table), dtype=bool)
    for (column, (_, ids)), given in zip(fields.items(), coded, strict=True):
        position = ids.get_indexer(given.values)
        unknown[column] = list(given.values[position < 0][:5000])
        parts.append((position[given.codes], len(ids)))
        if unknown[column]:
            known &= parts[-1][0] >= 0
    if "pair_id" in fields:
        _check_sides(table, dataset, parts[-1][0])
    return Matcher(fields, unknown), _combine(parts), known


def look_up(keys: Ints, rows: Ints, wanted: Ints) -> Ints:
    """Return the row of each wanted key, or -1. `keys` are sorted and distinct, and `rows` has one for each."""
    if len(keys) == 0:
        return np.full(len(wanted), -1)
    if np.array_equal(keys, wanted):
        return rows
    position = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[position] == wanted, rows[position], -1)
