"""Take what a training loop has at hand: tensors, and a dict or a Series of scores by ID."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError
from tastebook.io import names

_FORMS = (
    "Give a score for each item ID or (user ID, item ID). For pairs, give a verdict or two scores "
    "for each pair ID or (item_a, item_b). For anything else, pass a DataFrame."
)


def without_tensors(values: Any) -> Any:
    """Return a tensor, or a list or tuple that holds tensors, as Python's own numbers.

    NumPy refuses a tensor that needs gradients, is on a GPU or holds bfloat16. `tolist` does not.
    """
    if hasattr(values, "detach"):  # which tells a tensor without importing torch
        return values.tolist()
    if not isinstance(values, list | tuple):
        return values
    # Most lists hold plain numbers, and a call for each would take longer than scoring them.
    if set(map(type, values)) <= {float, int, str}:
        return values
    converted = [without_tensors(value) for value in values]
    return tuple(converted) if isinstance(values, tuple) else converted


def is_by_id(source: object) -> bool:
    """Say whether something holds predictions by ID, unlike a file's `{"path": …}` mapping."""
    if isinstance(source, Mapping):
        # An image may be called "path" too, but its value is then a number.
        return "path" not in source or isinstance(without_tensors(source["path"]), int | float)
    return isinstance(source, pd.Series)


def table_of(source: Mapping[Any, Any] | pd.Series, name: str) -> pd.DataFrame:
    """Return predictions by ID as a table with named columns. Messages will call it `name`."""
    if len(source) == 0:
        raise InputError(f"{name} is empty. {_FORMS}")
    index = source.index if isinstance(source, pd.Series) else None
    index_names = [] if index is None else list(index.names)
    if isinstance(index, pd.RangeIndex) and index.name is None:
        raise InputError(
            f"{name} is a Series whose index only numbers its rows, and predictions are never "
            "matched by position. Give it the IDs as its index, or if these numbers are the IDs, "
            'say so with .rename_axis("item_id").'
        )

    ids = _as_columns([key for key, _ in source.items()], "ID", name)
    outputs = _as_columns([value for _, value in source.items()], "value", name)
    if outputs.shape[1] > 2 or isinstance(outputs.iloc[0, 0], Mapping):
        raise InputError(f"{name} has values that are neither scores nor verdicts. {_FORMS}")
    if outputs.shape[1] == 2:
        outputs.columns = ["score_a", "score_b"]
    elif _are_verdicts(outputs[0]):
        outputs.columns = ["label"]
    else:
        outputs.columns = ["score"]
    ids.columns = _id_headers(index_names, ids.shape[1], "score" not in outputs, name)
    return pd.concat([ids, outputs], axis=1)


def _as_columns(entries: list[Any], noun: str, name: str) -> pd.DataFrame:
    """Return a row for each entry, with a column for each part of a tuple, a list or an array."""
    rows = []
    for entry in map(without_tensors, entries):
        has_parts = isinstance(entry, list | tuple)
        if isinstance(entry, np.ndarray):
            rows.append(entry.reshape(-1).tolist())
        else:
            rows.append(entry if has_parts else [entry])
    lengths = sorted(set(map(len, rows)))
    if len(lengths) > 1 or lengths == [0]:
        raise InputError(f"{name}: each {noun} must have the same form. {_FORMS}")
    return pd.DataFrame(rows, dtype=object).infer_objects()


def _are_verdicts(outputs: pd.Series) -> bool:
    """Say whether every output is a word, such as "a" or "tie"."""
    filled = outputs.dropna()
    are_text = len(filled) > 0 and all(isinstance(output, str) for output in filled)
    return are_text and bool(pd.to_numeric(filled, errors="coerce").isna().all())


def _id_headers(index_names: list[Any], n_parts: int, of_pairs: bool, name: str) -> list[str]:
    """Return what each part of an ID is: as the index names it, or else by its position."""
    are_named = len(index_names) == n_parts and None not in index_names
    if are_named and (n_parts > 1 or names.plain(str(index_names[0])) in names.known()):
        return [str(index_name) for index_name in index_names]
    if n_parts > 1 and any(index_name is not None for index_name in index_names):
        raise InputError(f"{name}: only some levels of its index have a name. Name them all.")
    if n_parts == 1:
        return ["pair_id"] if of_pairs else ["item_id"]
    if n_parts == 2:
        return ["item_a", "item_b"] if of_pairs else ["user_id", "item_id"]
    raise InputError(f"{name} has IDs of {n_parts} parts. {_FORMS}")
