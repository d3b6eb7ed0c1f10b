"""Put an ordinary table of judgements or attributes into tastebook's layout."""

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.study.readers import names, shapes
from tastebook.study.readers.columns import Columns, is_index
from tastebook.study.readers.documents import VALUE
from tastebook.study.schema import File
from tastebook.study.table import Judgements, Log, Origin, Table


def flattened(table: Table, log: Log) -> Table:
    """Spread columns of objects into their keys, and leave out columns of lists, which cannot be attributes."""
    frame = table.frame
    for name in frame.select_dtypes("object", exclude="str").columns:
        filled = frame[name].dropna()
        if len(filled) and isinstance(filled.iloc[0], dict):
            inner = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in frame[name]], dtype=object)
            spread = {key if key not in frame else f"{name}.{key}": inner[key].array for key in inner}
            return flattened(table.having(frame.drop(columns=name).assign(**spread)), log)
        if len(filled) and isinstance(filled.iloc[0], list | np.ndarray):
            log.add("note", "attribute_skipped", f'{log.file}: "{name}" holds lists, and is not used.')
            frame = frame.drop(columns=name)
    return table.having(frame)


def _refuse_hidden_split(columns: Columns) -> None:
    for name in () if "split" in columns.roles else columns.free:
        cells = columns.table.frame[name]
        if cells.dtype.kind not in "fiub" and len(distinct := cells.unique()) < 10:
            found = {names.plain(value) for value in distinct}
            if found & {"train", "training"} and any(value.startswith(("test", "val", "dev")) for value in found):
                raise InputError(
                    f'{columns.table.name}: "{name}" looks like the split, and train must not be scored. Name it with '
                    f"{columns.how_to_name('split', name)}, or list it under `attributes`."
                )


def _take_pairs(columns: Columns) -> None:
    columns.take("label")
    columns.require("label")
    columns.take("pair_id", depth=2)
    columns.take("ranking_id")
    columns.take("pair_id")


def _take_ratings(columns: Columns) -> None:
    columns.take("item_id")
    columns.take_index("item_id")
    if not columns.take("rating") and VALUE in columns.free:
        columns.roles["rating"] = VALUE
    columns.require("item_id", "rating", hint=f"{shapes.HINT} Pairs need item_a, item_b and label.")
    columns.take("image")


def judgements(table: Table, file: File, predicted: list[File], log: Log) -> Judgements:
    """`predicted` lists this same file where it also holds predictions. Then only declared columns are attributes."""
    scores = [name for other in predicted for role, name in other.columns.items() if role.startswith("score")]
    columns = Columns(flattened(table, log), file, "gold.", barred=scores)
    columns.take("split")
    if file.layout not in shapes.MATRICES:
        columns.take("user_id")
    pairs = columns.take_sides("item")
    if not pairs and (layout := shapes.matrix_layout(columns, file, "rating")):
        long, described = shapes.melt_matrix(columns, file, layout, "rating", log)
        found = Judgements(long, "ratings")
        (found.users if layout == "users_by_items" else found.items).extend([described] if described else [])
        return found
    (_take_pairs if pairs else _take_ratings)(columns)
    for role in ("prompt_id", "prompt", "generator"):
        columns.take(role)
    _refuse_hidden_split(columns)
    declared = [columns.find(name) for name in file.attributes]
    if predicted and (unused := [name for name in columns.free if not is_index(name)]):
        message = f"{log.file} holds predictions too, so {quoted(unused)} are not attributes unless listed as such."
        log.add("note", "attribute_skipped", message)
    table = columns.renamed(log, declared if predicted else [*declared, *columns.free])
    origin = Origin({columns.roles["label" if pairs else "rating"], *declared}, table)
    return Judgements(table, "pairs" if pairs else "ratings", origin=origin)


def attributes(table: Table, file: File, key: str, log: Log) -> Table:
    columns = Columns(flattened(table, log), file, "users." if key == "user_id" else "items.")
    columns.take(key)
    columns.take(key, called="id")
    columns.take_index(key)
    columns.require(key)
    for role in ("prompt_id", "prompt", "image", "generator") if key == "item_id" else ():
        columns.take(role)
    return columns.renamed(log, columns.table.columns)


def embeddings(table: Table, file: File, log: Log) -> Table:
    columns = Columns(table, file, "embeddings.")
    columns.take("item_id")
    columns.take("embedding")
    columns.require("item_id", "embedding")
    return columns.renamed(log)
