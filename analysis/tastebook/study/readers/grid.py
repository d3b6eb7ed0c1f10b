"""From rows of text, as a CSV file or a sheet holds them, to a table: find the header, and drop what is not data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, count, quoted
from tastebook.study import limits
from tastebook.study.readers import names
from tastebook.study.schema import File
from tastebook.study.table import Log, Table

HEAD_ROWS = 50
_NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


def recognised(row: Sequence[str], file: File) -> int:
    declared = {names.plain(name) for name in (*file.columns.values(), *file.attributes)}
    return len({name for name in map(names.plain, row) if name and (name in declared or name in names.known())})


def find_header(head: Sequence[Sequence[str]], file: File) -> int | None:
    """Return the header's position among the first rows, or None if they are bare numbers.

    The header stands no later than the first full row that has a number. Of the rows down to there, it is the one with
    the most known names, or else the first that is not narrower than the data, as a title would be.
    """
    if list(head[0]) == ["", "0"]:  # a pandas Series
        return 0
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = Counter(n for n in filled if n).most_common(1)[0][0]
    numerals = [sum(bool(_NUMERAL.fullmatch(cell.strip())) for cell in row) for row in head]
    wide = [i for i, n in enumerate(filled) if n >= min(width, max(2, width - 1))]
    if numerals[wide[0]] == len(head[wide[0]]) and not any(filled[: wide[0]]):
        return None
    last = next((i for i in wide if numerals[i] and filled[i] >= width and i > wide[0]), wide[-1])
    known = [recognised(row, file) if filled[i] > 1 or i in wide else 0 for i, row in enumerate(head[: last + 1])]
    best = max(range(len(known)), key=lambda i: (known[i], i in wide))
    return best if known[best] > 1 or (known[best] and best <= wide[0]) else wide[0]


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def _blank_rows(frame: pd.DataFrame) -> np.ndarray:
    rows = np.arange(len(frame))
    for name in frame.columns:
        rows = rows[(frame[name].iloc[rows].str.strip() == "").to_numpy()]
    return rows


def tidy(
    body: pd.DataFrame, header: Sequence[str] | None, above: Sequence[Sequence[str]], name: str, log: Log
) -> Table:
    """`body` has numbered columns of text, and row numbers for its index."""
    limits.check(name, body.shape[1], limits.COLUMNS, "columns", "Give one row for each rating.")
    if titles := sum(any(cell.strip() for cell in row) for row in above):
        log.add("note", "title_skipped", f"{log.file}: {count(titles, 'line')} above the header taken as a title.")
    body = body.drop(index=body.index[_blank_rows(body)])
    labels = [" ".join(label.split()) for label in header or ()]
    if header is not None and len(again := body[body[0] == header[0]]):
        again = again[(again[list(range(len(header)))] == list(header)).all(axis=1)]
        body = body.drop(index=again.index)
        if len(again):
            log.add(
                "note",
                "header_repeated",
                f"{log.file}: the header occurs again in {count(len(again), 'row')}, skipped.",
            )
    labels += [""] * (body.shape[1] - len(labels))
    if header and len(labels) < 5 and any(re.fullmatch(r"-?\d*\.\d+", label) for label in labels):
        raise InputError(f"{name}: seems to have no header: it begins {quoted(labels, 4)}. Add a row of column names.")
    used = [i for i, label in enumerate(labels) if label or (body[i].str.strip() != "").any()]
    labels = [labels[i] or unnamed(i) for i in used]
    if twice := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(f"{name}: the column {quoted(twice[:1])} occurs twice. Rename or remove one of them.")
    return Table(body[used].set_axis(labels, axis=1), name)
