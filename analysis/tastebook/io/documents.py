"""Read JSON and JSON Lines, in the shapes that scripts and pandas write.

A list of records is the usual shape. `_from_list` and `_from_object` also read lists of rows,
objects of columns, and objects that map an ID to a record or a score.
"""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.io import limits
from tastebook.io.delimited import recognised, unnamed
from tastebook.io.file_spec import File
from tastebook.io.table import LOADERS_PAGE, Table

# The two columns of a table that was a JSON object of ID to value.
KEY = "id"
VALUE = "value"
_NEXT = re.compile(r"\S")


def _check_nesting(text: str, name: str) -> None:
    """Refuse deep nesting before parsing, where it would exhaust the stack."""
    without_escapes = re.sub(r"\\.", "", text)
    outside_strings = re.sub(r'"[^"]*"', "", without_escapes)
    other_bytes = bytes(set(range(256)) - set(b"[]{}"))
    brackets = np.frombuffer(outside_strings.encode().translate(None, other_bytes), np.uint8)
    steps = np.where(np.isin(brackets, list(b"[{")), 1, -1)
    depth = int(np.cumsum(steps).max(initial=0))
    limits.check(name, depth, limits.NESTING, "levels of nesting", "Save a flat list of records.")


def _parse(text: str, name: str) -> tuple[Any, list[int] | None]:
    """Return the document, or else a list of the records that follow one another.

    Also return the records' line numbers, if each starts on a line of its own.
    """

    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) == len(pairs):
            return record
        for key, value in pairs:
            if record[key] != value:
                raise InputError(
                    f"{name}: the key {quoted([key])} occurs twice in one object, with two values. "
                    "Keep one."
                )
        return record

    decoder = json.JSONDecoder(object_pairs_hook=without_conflicts)
    records = []
    lines = []
    line = 1
    start = 0
    following = _NEXT.search(text)
    try:
        while following:
            line += text.count("\n", start, following.start())
            start = following.start()
            record, end = decoder.raw_decode(text, start)
            records.append(record)
            lines.append(line)
            following = _NEXT.search(text, end)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Is the file cut short?"
        ) from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name}: not valid JSON ({error}). Save it again.") from None
    if len(records) == 1:
        return records[0], None
    if len(set(lines)) < len(lines):
        return records, None
    return records, lines


def _all(values: Any, kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _are_lists_of_one_length(values: list[Any]) -> bool:
    return _all(values, list) and len(set(map(len, values))) == 1


def _from_list(document: list[Any], name: str, file: File) -> pd.DataFrame:
    """Return the table in a list of records, of rows, or of single values."""
    if _all(document, dict):
        n_keys = len(set().union(*document))
        limits.check(name, n_keys, limits.COLUMNS, "different keys", "Give one record a rating.")
        return pd.DataFrame(document, dtype=object)
    if _are_lists_of_one_length(document):
        if _all(document[0], str) and recognised(document[0], file):
            return pd.DataFrame(document[1:], columns=document[0], dtype=object)
        return pd.DataFrame(document, dtype=object).rename(columns=unnamed)
    if _all(document, int | float | str | None):
        return pd.DataFrame({unnamed(0): document}, dtype=object)
    raise InputError(
        f"{name}: the list mixes records with other values. Give one object for each row, or a "
        f"`loader`. {LOADERS_PAGE}"
    )


def _from_pandas_split(document: dict[str, Any], name: str, file: File) -> pd.DataFrame:
    """Return the table that pandas wrote with orient="split"."""
    frame = _from_list([document["columns"], *document["data"]], name, file)
    index = document.get("index")
    if isinstance(index, list) and len(index) == len(frame) and "index" not in frame:
        return frame.assign(index=index)
    return frame


def _from_ids(document: dict[str, Any], name: str, file: File) -> pd.DataFrame:
    """Return the table in an object that maps each ID to a record, or to a value."""
    values = list(document.values())
    if _all(values, dict):
        frame = _from_list(values, name, file)
        if KEY in frame:
            return frame
        return pd.concat([pd.DataFrame({KEY: list(document)}), frame], axis=1)
    unwrapped = [
        value[0] if isinstance(value, list) and len(value) == 1 else value for value in values
    ]
    return pd.DataFrame({KEY: list(document), VALUE: pd.Series(unwrapped, dtype=object)})


def _from_object(document: dict[str, Any], name: str, file: File) -> pd.DataFrame:
    """Return the table in an object, whose keys may be column names, IDs or a mere wrapper."""
    values = list(document.values())
    n_headers = recognised(list(document), file)
    if _all([document.get("columns"), document.get("data")], list) and _all(document["data"], list):
        return _from_pandas_split(document, name, file)

    # A wrapper, such as {"version": 1, "results": [{…}, {…}]}
    lists_of_records = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and _all(value, dict)
    ]
    if len(lists_of_records) == 1 and n_headers < 2:
        return _from_list(document[lists_of_records[0]], name, file)
    if len(lists_of_records) > 1:
        raise InputError(
            f"{name}: holds several lists of records, {quoted(lists_of_records)}. Save one list, "
            f"with a split or model key, or give a `loader`. {LOADERS_PAGE}"
        )

    # pandas' default, such as {"score": {"0": 0.5, "1": 0.7}}
    keys_are_headers = n_headers > 1 or n_headers == len(document) == 1
    if keys_are_headers and _all(values, dict):
        frame = pd.DataFrame(document, dtype=object)
        return frame if "index" in frame else frame.assign(index=frame.index)
    if n_headers < 2:
        return _from_ids(document, name, file)
    if _are_lists_of_one_length(values):  # a list for each column
        return pd.DataFrame(document, dtype=object)
    return pd.DataFrame([document], dtype=object)  # a single record


def read_json(text: str, name: str, file: File) -> Table:
    """Return the table in a JSON or JSON Lines text, indexed by line or by record."""
    _check_nesting(text, name)
    document, lines = _parse(re.sub(r"\r\n?", "\n", text), name)
    limits.check(name, len(document), limits.ROWS, "rows", "Evaluate it in parts.")
    if isinstance(document, list):
        frame = _from_list(document, name, file)
    else:
        frame = _from_object(document, name, file)
    headless = unnamed(0) in frame
    if lines and len(lines) == len(frame):
        return Table(frame.set_axis(lines), name, "line", headless=headless)
    numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table(numbered, name, "record", headless=headless)
