"""Excel workbooks. Formulas are not evaluated: their stored values are read."""

import io
import warnings
from typing import Any

import pandas as pd

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.core.text import TEXT
from tastebook.study import limits
from tastebook.study.raw.grid import HEAD_ROWS, find_header, note_skipped, tidy
from tastebook.study.raw.sources import checked_zip
from tastebook.study.schema import File
from tastebook.study.table import Log, Table


def _rows(sheet: Any, name: str) -> list[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size
    rows, cells = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(["" if cell is None else str(cell) for cell in row])
        limits.check(name, cells := cells + len(row) + 1, limits.ROWS, "cells", "Save it as CSV.")
    return rows


def _sheets(content: bytes, name: str, wanted: str | None) -> dict[str, list[list[str]]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not affect values
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        if wanted is not None and wanted not in book.sheetnames:
            raise InputError(f'{name}: has no sheet "{wanted}". {suggest(wanted, book.sheetnames)}')
        chosen = [
            sheet
            for sheet in book.worksheets
            if sheet.title == wanted or (not wanted and sheet.sheet_state == "visible")
        ]
        return {sheet.title: rows for sheet in chosen if any(map(any, rows := _rows(sheet, name)))}


def read_workbook(content: bytes, name: str, file: File, log: Log) -> Table:
    with checked_zip(io.BytesIO(content), name) as archive:
        size = sum(info.file_size for info in archive.infolist())
    limits.check(name, size, limits.UNPACKED_BYTES, "bytes when unpacked", "Save it as CSV.")
    try:
        sheets = _sheets(content, name, file.sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{name}: is not a sound .xlsx workbook ({error}). Save it again, or as CSV.") from None
    if len(tables := [title for title, rows in sheets.items() if max(map(len, rows)) > 1]) == 1 < len(sheets):
        log.add("note", "sheet", f'{log.file}: read the sheet "{tables[0]}"; the others hold one column of notes.')
        sheets = {tables[0]: sheets[tables[0]]}
    if len(sheets) > 1:
        raise InputError(
            f"{name}: has data in the sheets {quoted(sheets)}. Choose one with `sheet:` or --option [pred.]sheet=NAME."
        )
    rows = next(iter(sheets.values()), [])
    if file.skip_rows:
        note_skipped(len({number for number in file.skip_rows if number <= len(rows)}), log)
        skipped = set(file.skip_rows)
        rows = [[""] if number in skipped else row for number, row in enumerate(rows, 1)]
    first = HEAD_ROWS + len(file.skip_rows)
    if not any(cell.strip() for row in rows[:first] for cell in row):
        raise InputError(f"{name}: the sheet is empty, or begins with {HEAD_ROWS} blank rows. Save the table again.")
    width = max(map(len, rows))
    limits.check(name, width * len(rows), limits.ROWS, "cells", "Save it as CSV.")
    grid = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], pd.RangeIndex(1, len(rows) + 1), dtype=TEXT)
    head = grid.head(first).to_numpy().tolist()
    at = find_header(head, file)
    return tidy(grid if at is None else grid.iloc[at + 1 :], head, at, name, file, log)
