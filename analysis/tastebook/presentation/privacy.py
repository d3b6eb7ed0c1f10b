"""Keep what could point at one rater out of a published book."""

import pandas as pd

_VALUE_COLUMNS = {"subgroups": "value", "subgroup_gains": "difference"}
_KEYS = ["dataset", "split", "model", "attribute", "level", "metric", "ties"]


def merge_small_groups(name: str, table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Replace each attribute's groups that have no value with one unnamed row, after its other groups."""
    if name not in _VALUE_COLUMNS or not (small := table[_VALUE_COLUMNS[name]].isna()).any():
        return table
    sums = table[small].groupby(_KEYS, dropna=False, sort=False)[["n", "size"]].transform("sum")
    merged = (
        table[small].assign(group=f"(groups under {min_size})", n=sums["n"], size=sums["size"]).drop_duplicates(_KEYS)
    )
    block = table.groupby(_KEYS[:4], sort=False).ngroup()
    both = pd.concat([table[~small], merged])
    return both.loc[block[both.index].sort_values(kind="stable").index].reset_index(drop=True)
