"""Select and walk the rows of a result table. On small tables these are several times faster than pandas' own."""

from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np
import pandas as pd


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """Select the rows with these values. None selects nulls."""
    keep = np.ones(len(table), dtype=bool)
    for column, value in values.items():
        cells = table[column].array
        keep &= np.asarray(cells.isna() if value is None else cells == value, dtype=bool)
    return table.take(np.flatnonzero(keep))


@cache
def _row_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Row", columns, rename=True)


def records(table: pd.DataFrame) -> list[Any]:
    return list(map(_row_type(tuple(table.columns))._make, table.to_numpy(dtype=object).tolist()))


def by(table: pd.DataFrame, *columns: str) -> dict[Any, Any]:
    """Index a table's rows by one column, or by a tuple of several."""
    keys = table[columns[0]] if len(columns) == 1 else zip(*(table[column] for column in columns), strict=True)
    return dict(zip(keys, records(table), strict=True))
