"""From rows of text, as a CSV file or a sheet holds them, to a table: find the header, and drop what is not data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, count, quoted
from tastebook.study import limits, names
from tastebook.study.schema import File
from tastebook.study.table import Log, Table

HEAD_ROWS = 50
NUMERAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


def recognised(row: Sequence[str], file: File) -> int:
    declared = {names.plain(name) for name in file.named}
    return len({name for name in map(names.plain, row) if name and (name in declared or name in names.known())})


def check_header(file: File, width: int, name: str) -> None:
    if len(file.header) != width or len(set(file.header)) < width:
        raise InputError(
            f"{name}: has {count(width, 'column')}, but `header` is {quoted(file.header)}. Name each once."
        )


def note_skipped(rows: int, log: Log) -> None:
    log.add("note", "rows_skipped", f"{log.file}: `skip_rows` passed over {count(rows, 'row')}.")


def _is_data(row: Sequence[str], below: Sequence[str], file: File) -> bool:
    """Whether a first row that has no known name is one like the next."""
    cells = [cell.strip() for cell in row]
    numerals = [cell for cell in cells if NUMERAL.fullmatch(cell)]
    if len(numerals) == len(cells):
        return True
    if not numerals or not cells[0] or recognised(row, file):
        return False
    one, other = (re.sub(r"^.*(?=\.[A-Za-z]\w+$)|\d+", "0", line[0].strip()) for line in (row, below))
    decimals = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in numerals)
    measured = file.layout in (None, "long") and (decimals or len(cells) == 2)
    return measured or (one == other and "0" in one) or len(set(numerals)) < len(numerals)


def find_header(head: Sequence[Sequence[str]], file: File) -> int | None:
    """Return the header's position among the first rows, or None if there is none.

    The header stands no later than the first full row that has a number. Of the rows down to there, it is the one with
    the most known names, or else the first that is not narrower than the data, as a title would be.
    """
    if file.header:
        return None
    if list(head[0]) == ["", "0"]:  # a pandas Series
        return 0
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = Counter(n for n in filled if n).most_common(1)[0][0]
    numerals = [sum(bool(NUMERAL.fullmatch(cell.strip())) for cell in row) for row in head]
    wide = [i for i, n in enumerate(filled) if n >= min(width, max(2, width - 1))]
    named = any(recognised(row, file) > 1 for row in head)
    if not named and not any(filled[: wide[0]]) and _is_data(head[wide[0]], head[wide[:2][-1]], file):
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


def tidy(body: pd.DataFrame, head: Sequence[Sequence[str]], at: int | None, name: str, file: File, log: Log) -> Table:
    """`body` has numbered columns of text, and row numbers for its index. `at` is the header's place in `head`."""
    limits.check(name, body.shape[1], limits.COLUMNS, "columns", "Give one row for each rating.")
    if titles := sum(any(cell.strip() for cell in row) for row in head[: at or 0]):
        log.add("note", "title_skipped", f"{log.file}: {count(titles, 'line')} above the header taken as a title.")
    body = body.drop(index=body.index[_blank_rows(body)])
    header = None if at is None else head[at][: body.shape[1]]
    if file.header:
        used = [i for i in body.columns if (body[i].str.strip() != "").any()]
        check_header(file, body.shape[1] if body.shape[1] == len(file.header) else max(used, default=-1) + 1, name)
        header = file.header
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
    used = [i for i, label in enumerate(labels) if label or (body[i].str.strip() != "").any()]
    labels = [labels[i] or unnamed(i) for i in used]
    if twice := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(
            f"{name}: the column {quoted(twice[:1])} occurs twice. Name the columns with `header`, and "
            f"`skip_rows: [{(at or 0) + 1}]`."
        )
    return Table(body[used].set_axis(labels, axis=1), name, headless=header is None)
