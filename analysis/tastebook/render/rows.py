"""Select and walk the rows of a result table."""

from typing import Any

import pandas as pd


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """Select the rows with these values. None selects nulls."""
    for column, value in values.items():
        matches = table[column].isna() if value is None else table[column] == value
        table = table[matches]
    return table


def records(table: pd.DataFrame) -> list[Any]:
    """Return the rows as named tuples, whose fields are the table's columns."""
    # One array of objects is much quicker to walk than a column of each type.
    objects = pd.DataFrame(table.to_numpy(dtype=object), columns=table.columns, dtype=object)
    return list(objects.itertuples(index=False))


def by(table: pd.DataFrame, *columns: str) -> dict[Any, Any]:
    """Index a table's rows by one column, or by a tuple of several."""
    if len(columns) == 1:
        keys = list(table[columns[0]])
    else:
        key_columns = [table[column] for column in columns]
        keys = list(zip(*key_columns, strict=True))
    return dict(zip(keys, records(table), strict=True))
