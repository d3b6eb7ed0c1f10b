"""The users and items of a data set, with what the tables say about them."""

import numpy as np
import pandas as pd

from tastebook.core.arrays import Ints
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import values
from tastebook.io.table import Log, Table
from tastebook.io.values import Coded


def per_unit(column: Coded, unit: Ints, size: int) -> tuple[Coded, Ints]:
    """Give each unit the value of its rows, ignoring blanks. Also return the rows that disagree with it."""
    filled = np.flatnonzero(column.codes >= 0)
    codes = np.full(size, -1)
    codes[unit[filled]] = column.codes[filled]
    return Coded(codes, column.values), filled[codes[unit[filled]] != column.codes[filled]]


def describe_units(ids: pd.Index, key: str, tables: list[Table], log: Log) -> pd.DataFrame:
    """Return a row of text for each ID. A later table's column replaces an earlier one's."""
    frame = pd.DataFrame(index=ids.rename(key))
    noun = key.removesuffix("_id")
    for table in tables:
        listed = values.ids(table, key)
        position = listed.values.get_indexer(ids)
        if (position < 0).all():
            raise InputError(
                f"{table.name}: none of its {key} values, such as {quoted(listed.values[:2])}, is in the judgements, "
                f"which have {quoted(ids[:2])}. Use the same IDs in both."
            )
        if absent := int((position < 0).sum()):
            message = f"{table.public_name} does not list {pluralise(absent, noun)}. Their attributes count as not given."
            log.add("warning", f"{noun}s_not_listed", message)
        for name in table.columns:
            if name == key:
                continue
            column = values.code(table.frame[name], table.name)
            merged, clashes = per_unit(column, listed.codes, len(listed.values))
            if len(clashes):  # which may be mere spellings of one value
                clashes = per_unit(values.categories(column), listed.codes, len(listed.values))[1]
            if len(clashes):
                raise InputError(
                    f"{table.where(clashes[0])}: {key} {quoted([listed.text()[clashes[0]]])} is listed again with "
                    f"another {name}. Keep one row for each {noun}."
                )
            frame[name] = Coded(np.append(merged.codes, -1)[position], merged.values).text().array
            if getattr(table.frame[name].dtype, "ordered", False):
                frame.attrs.setdefault("orders", {})[name] = list(
                    map(str, table.frame[name].cat.categories)
                )
    return frame


def prompt_clusters(items: pd.DataFrame) -> Ints | None:
    """Code each item's prompt; an item with none is a cluster by itself. None if no item has a prompt."""
    for name in ("prompt_id", "prompt"):
        if name in items and len((coded := values.code(items[name], "items")).values):
            blank = coded.codes < 0
            return np.where(blank, len(coded.values) + np.cumsum(blank) - 1, coded.codes)
    return None


def linked_items(a: Ints, b: Ints, size: int) -> Ints:
    """Code the sets of items that pairs join, directly or through other items."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)
