"""Item embeddings, in the order of a data set's items."""

import json

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError, quoted
from tastebook.study import values
from tastebook.study.table import Table


def align_embeddings(table: Table, items: pd.Index) -> Floats:
    """An item that the table lacks gets a row of NaN."""
    listed = values.ids(table, "item_id")
    try:
        cells = [json.loads(cell) if isinstance(cell, str) else cell for cell in table.frame["embedding"]]
        vectors = np.array(cells, dtype=float)
    except (TypeError, ValueError, RecursionError):
        vectors = np.empty(0)
    if vectors.ndim != 2 or not vectors.size:
        raise InputError(
            f"{table.name}: each embedding must be a list of numbers, all of one length. Use predict --embed."
        )
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise InputError(f"{table.where(bad[0])}: the embedding holds NaN or infinity. Embed the image again.")
    by_id = np.full((len(listed.values) + 1, vectors.shape[1]), np.nan)
    by_id[listed.codes] = vectors
    if len(bad := np.flatnonzero((by_id[listed.codes] != vectors).any(axis=1))):
        raise InputError(f"{table.where(bad[0])}: this item_id is listed again with another embedding. Keep one.")
    if ((position := listed.values.get_indexer(items)) < 0).all():
        raise InputError(
            f"{table.name}: has none of the data set's items, such as {quoted(items[:2])}. Use the same IDs."
        )
    return by_id[position]
