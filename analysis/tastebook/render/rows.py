"""Select and walk the rows of a result table."""

from typing import Any

import pandas as pd


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """Select the rows with these values. None selects nulls."""
    for column, value in values.items():
        table = table[table[column].isna() if value is None else table[column] == value]
    return table


def records(table: pd.DataFrame) -> list[Any]:
    return list(
        pd.DataFrame(table.to_numpy(dtype=object), columns=table.columns, dtype=object).itertuples(
            index=False
        )
    )


def by(table: pd.DataFrame, *columns: str) -> dict[Any, Any]:
    """Index a table's rows by one column, or by a tuple of several."""
    keys = (
        table[columns[0]]
        if len(columns) == 1
        else zip(*(table[column] for column in columns), strict=True)
    )
    return dict(zip(keys, records(table), strict=True))
