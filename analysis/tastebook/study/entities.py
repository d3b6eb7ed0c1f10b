"""Describe the users and items of a data set, from what its tables say about them.

A "unit" here is a user, an item or anything else that several rows of a table can be about. This
module also finds which items belong together, by their prompt or through the pairs that they are
in. `gold` uses that to form clusters, and `splitting` to keep such items in one split.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tastebook.core.arrays import Ints
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import values
from tastebook.io.table import Log, Table
from tastebook.io.values import Coded


def code_items(table: Table, columns: Sequence[str]) -> tuple[pd.Index, list[Ints]]:
    """Return the sorted IDs in one or two columns of items, and each column's codes among them."""
    sides = [values.ids(table, column) for column in columns]
    ids = sides[0].values.union(sides[-1].values, sort=True)
    return ids, [ids.get_indexer(side.values)[side.codes] for side in sides]


def per_unit(column: Coded, unit: Ints, size: int) -> tuple[Coded, Ints]:
    """Give each of `size` units the value of its rows, ignoring blanks.

    `unit` has each row's unit. Where a unit's rows differ, the last one wins. Return the units'
    values, and the positions of the rows that disagree with them.
    """
    filled = np.flatnonzero(column.codes >= 0)
    codes = np.full(size, -1)
    codes[unit[filled]] = column.codes[filled]
    disagrees = codes[unit[filled]] != column.codes[filled]
    return Coded(codes, column.values), filled[disagrees]


def describe_units(ids: pd.Index, key: str, tables: list[Table], log: Log) -> pd.DataFrame:
    """Return what the tables say about each user or item, as text columns indexed by `ids`.

    `key` is "user_id" or "item_id". If two tables have the same column, the later one's is used.
    """
    frame = pd.DataFrame(index=ids.rename(key))
    noun = key.removesuffix("_id")
    for table in tables:
        listed = values.ids(table, key)
        position = listed.values.get_indexer(ids)
        if (position < 0).all():
            raise InputError(
                f"{table.name}: none of its {key} values, such as {quoted(listed.values[:2])}, is "
                f"in the judgements, which have {quoted(ids[:2])}. Use the same IDs in both."
            )
        n_absent = int((position < 0).sum())
        if n_absent:
            message = (
                f"{table.public_name} does not list {pluralise(n_absent, noun)}. Their attributes "
                "count as not given."
            )
            log.add("warning", f"{noun}s_not_listed", message)
        for name in table.columns:
            if name == key:
                continue
            column = _value_of_each_id(table, name, key, listed)
            # An ID that is not listed has position -1, and so gets the blank that is appended.
            codes = np.append(column.codes, -1)[position]
            frame[name] = Coded(codes, column.values).text().array
            if getattr(table.frame[name].dtype, "ordered", False):
                order = [str(category) for category in table.frame[name].cat.categories]
                frame.attrs.setdefault("orders", {})[name] = order
    return frame


def _value_of_each_id(table: Table, name: str, key: str, listed: Coded) -> Coded:
    """Return a column's value for each listed ID. Refuse an ID that is listed with two values."""
    column = values.code(table.frame[name], table.name)
    merged, clashes = per_unit(column, listed.codes, len(listed.values))
    if len(clashes):  # they may be mere spellings of one value
        _, clashes = per_unit(values.categories(column), listed.codes, len(listed.values))
    if len(clashes):
        repeated_id = listed.text()[clashes[0]]
        raise InputError(
            f"{table.where(clashes[0])}: {key} {quoted([repeated_id])} is listed again with "
            f"another {name}. Keep one row for each {key.removesuffix('_id')}."
        )
    return merged


def prompt_clusters(items: pd.DataFrame) -> Ints | None:
    """Return a code for each item's prompt, or None if no item has one.

    An item with no prompt is a cluster by itself.
    """
    for name in ("prompt_id", "prompt"):
        if name not in items:
            continue
        prompt = values.code(items[name], "items")
        if len(prompt.values):
            blank = prompt.codes < 0
            new_codes = len(prompt.values) + np.cumsum(blank) - 1
            return np.where(blank, new_codes, prompt.codes)
    return None


def linked_items(a: Ints, b: Ints, size: int) -> Ints:
    """Return each item's connected component, in the graph with an edge from each `a` to `b`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(size, size))
    _, component = connected_components(graph, directed=False)
    return component.astype(np.int64)
