"""JSON and JSON Lines, in the shapes that scripts and pandas write."""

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

KEY, VALUE = "id", "value"
"""The columns of a table that was a JSON object of ID to value."""
_NEXT = re.compile(r"\S")


def _check_nesting(text: str, name: str) -> None:
    outside_strings = re.sub(r'"[^"]*"', "", re.sub(r"\\.", "", text))
    marks = np.frombuffer(
        outside_strings.encode().translate(None, bytes(set(range(256)) - set(b"[]{}"))), np.uint8
    )
    depth = np.cumsum(np.where(np.isin(marks, list(b"[{")), 1, -1)).max(initial=0)
    limits.check(
        name, int(depth), limits.NESTING, "levels of nesting", "Save a flat list of records."
    )


def _parse(text: str, name: str) -> tuple[Any, list[int] | None]:
    """Return the document, or else the records that follow one another, and their line numbers if each has one."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs) and (
            twice := [key for key, value in pairs if found[key] != value]
        ):
            raise InputError(
                f"{name}: the key {quoted(twice[:1])} occurs twice in one object, with two values. Keep one."
            )
        return found

    decoder, records, lines = json.JSONDecoder(object_pairs_hook=unique), [], []
    line = 1
    start = end = 0
    try:
        while following := _NEXT.search(text, end):
            line, start = line + text.count("\n", start, following.start()), following.start()
            record, end = decoder.raw_decode(text, start)
            records.append(record)
            lines.append(line)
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
    return records, lines if len(set(lines)) == len(lines) else None


def _all(values: Any, kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _from_list(document: list[Any], name: str, file: File) -> pd.DataFrame:
    if _all(document, dict):
        limits.check(
            name,
            len(set().union(*document)),
            limits.COLUMNS,
            "different keys",
            "Give one record a rating.",
        )
        return pd.DataFrame(document, dtype=object)
    if _all(document, list) and len(set(map(len, document))) == 1:
        if _all(document[0], str) and recognised(document[0], file):
            return pd.DataFrame(document[1:], columns=document[0], dtype=object)
        return pd.DataFrame(document, dtype=object).rename(columns=unnamed)
    if _all(document, int | float | str | None):
        return pd.DataFrame({unnamed(0): document}, dtype=object)
    raise InputError(
        f"{name}: the list mixes records with other values. Give one object for each row, or a `loader`. {LOADERS_PAGE}"
    )


def _from_object(document: dict[str, Any], name: str, file: File) -> pd.DataFrame:
    values, headers = list(document.values()), recognised(list(document), file)
    if _all([document.get("columns"), document.get("data")], list) and _all(document["data"], list):
        frame = _from_list([document["columns"], *document["data"]], name, file)
        labelled = isinstance(index := document.get("index"), list) and len(index) == len(frame)
        return frame.assign(index=index) if labelled and "index" not in frame else frame
    tables = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and _all(value, dict)
    }
    if len(tables) == 1 and headers < 2:
        return _from_list(next(iter(tables.values())), name, file)
    if len(tables) > 1:
        raise InputError(
            f"{name}: holds several lists of records, {quoted(tables)}. Save one list, with a split or model key, "
            f"or give a `loader`. {LOADERS_PAGE}"
        )
    if headers >= min(2, len(document)) > 0 and _all(values, dict):
        frame = pd.DataFrame(document, dtype=object)
        return frame if "index" in frame else frame.assign(index=frame.index)
    if headers > 1 and _all(values, list) and len(set(map(len, values))) == 1:
        return pd.DataFrame(document, dtype=object)
    if headers > 1:
        return pd.DataFrame([document], dtype=object)
    if _all(values, dict):
        frame = _from_list(values, name, file)
        return (
            frame
            if KEY in frame
            else pd.concat([pd.DataFrame({KEY: list(document)}), frame], axis=1)
        )
    single = [
        value[0] if isinstance(value, list) and len(value) == 1 else value for value in values
    ]
    return pd.DataFrame({KEY: list(document), VALUE: pd.Series(single, dtype=object)})


def read_json(text: str, name: str, file: File) -> Table:
    _check_nesting(text, name)
    document, lines = _parse(re.sub(r"\r\n?", "\n", text), name)
    limits.check(name, len(document), limits.ROWS, "rows", "Evaluate it in parts.")
    frame = (
        _from_list(document, name, file)
        if isinstance(document, list)
        else _from_object(document, name, file)
    )
    headless = unnamed(0) in frame
    if lines and len(lines) == len(frame):
        return Table(frame.set_axis(lines), name, "line", headless=headless)
    return Table(
        frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, "record", headless=headless
    )
