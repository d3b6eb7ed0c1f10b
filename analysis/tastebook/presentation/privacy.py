"""Keep what could point at one rater out of a published book."""

import hashlib

import pandas as pd

from tastebook.core.errors import count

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


def merge_shards(inputs: pd.DataFrame) -> pd.DataFrame:
    """Give a folder of files one row, since their names may be raters'. Its hash is that of their hashes in order."""
    shards, rows = inputs["name"] != inputs["source"], []
    for source, files in inputs[shards].groupby("source", sort=False):
        combined = hashlib.sha256("".join(files["sha256"]).encode()).hexdigest()
        sha256 = combined if len(files) > 1 else files["sha256"].iloc[0]
        rows.append((f"{source} ({count(len(files), 'file')})", sha256, files["size"].sum(), source))
    return pd.concat([inputs[~shards], pd.DataFrame(rows, columns=inputs.columns)]) if rows else inputs


def publishable(name: str, table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    return merge_shards(table) if name == "inputs" else merge_small_groups(name, table, min_size)
