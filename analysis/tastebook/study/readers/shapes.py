"""Tables that are not one row for each rating or prediction: matrices, and a column for each model."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, count, quoted
from tastebook.study import limits, values
from tastebook.study.readers import names
from tastebook.study.readers.columns import Columns, is_index
from tastebook.study.schema import File
from tastebook.study.table import Log, Table

MATRICES = ("users_by_items", "items_by_users")
HINT = " If it is a matrix, declare `layout: users_by_items` or `items_by_users` (--option [pred.]layout=…)."
_SUMMARY = re.compile("total|sum|mean|average|avg|median|d?mos|sd|std|stdev|stddev|var|variance|ci|count|promptid")
_ABOUT_RATERS = re.compile(
    r"(rater|user|participant)?(age|gender|sex|education|timestamp|duration.*|nationality|country)"
)


def matrix_layout(columns: Columns, file: File, value: str) -> str | None:
    """The declared orientation, or users by items for distinct user IDs with no item or `value` column."""
    if file.layout in MATRICES:
        return file.layout
    if file.layout or "user_id" not in columns.roles or columns.offers("item_id") or columns.offers(value):
        return None
    return (
        "users_by_items" if len(columns.free) >= 3 and columns.table.frame[columns.roles["user_id"]].is_unique else None
    )


def _row_ids(columns: Columns, key: str, file: File) -> pd.Index:
    table = columns.table
    if not columns.take(key) and not columns.take(key, called="id"):
        if table.columns[0] in columns.set_aside or file.row_numbers:
            return pd.Index([f"row {row}" for row in table.frame.index], dtype="str")
        if not is_index(table.columns[0]):
            raise InputError(
                f'{table.name}: is "{table.columns[0]}" the {key}? Name the ID column with {columns.how_to_name(key)}, '
                "or declare `row_numbers: true` if the rows have no IDs."
            )
        columns.roles[key] = table.columns[0]
    return values.ids(table, columns.roles[key]).text()


def _refuse_attributes(table: Table, cells: list[str], grid: np.ndarray, check_scale: bool) -> None:
    """An undeclared attribute would be scored as if it were an image."""
    odd = [name for name in cells if _ABOUT_RATERS.fullmatch(names.plain(name))]
    if check_scale:
        frame = pd.DataFrame(grid, columns=cells)
        low, high = frame.min().quantile(0.1, "higher"), frame.max().quantile(0.9, "lower")
        odd += list(
            frame.columns[~frame.median().between(2 * low - high - 2, 2 * high - low + 2) & frame.notna().any()]
        )
    if odd:
        raise InputError(
            f"{table.name}: the columns {quoted(dict.fromkeys(odd))} do not look like ratings. "
            "List them under `attributes` or `ignore`, as in --option attributes=age,gender."
        )


def melt_matrix(columns: Columns, file: File, layout: str, value: str, log: Log) -> tuple[Table, Table | None]:
    """Return a row for each filled cell, and the table of the rows' declared attributes."""
    table = columns.table
    down, across = ("user_id", "item_id") if layout == "users_by_items" else ("item_id", "user_id")
    if columns.offers(across, depth=2):
        raise InputError(f"{table.name}: has a column for {across}, so it is not laid out {layout}. Check `layout`.")
    ids = _row_ids(columns, down, file)
    cells = [column for column in columns.free if not is_index(column)]
    if sums := [name for name in (*ids[-3:], *cells) if _SUMMARY.fullmatch(names.plain(name))]:
        raise InputError(
            f"{table.name}: {quoted(sums)} would be read as a user or an image. Remove such a row, and list such a "
            "column under `attributes` or `ignore`."
        )
    limits.check(table.name, len(table) * len(cells), limits.ROWS, "cells", "Give one row for each rating.")
    try:
        grid = np.array([values.numbers(table, column) for column in cells]).reshape(len(cells), len(table)).T
    except InputError as error:
        raise InputError(
            f"{error} If the column describes the raters, list it under `attributes` or `ignore`."
        ) from None
    _refuse_attributes(table, cells, grid, value == "rating")
    row, column = np.nonzero(~np.isnan(grid))
    if not len(row):
        raise InputError(f"{table.name}: the matrix has no filled cell. Is it the right file?")
    long = pd.DataFrame({down: ids[row], across: pd.Index(cells, dtype="str")[column], value: grid[row, column]})
    if "split" in columns.roles:
        long["split"] = table.frame[columns.roles["split"]].array[row]
    shape = f"{count(len(table), down[:4])} by {count(len(cells), across[:4])}"
    log.add("note", "matrix", f"{log.file}: read as {shape}, with {count(grid.size - len(row), 'blank cell')}.")
    described = [columns.find(name) for name in file.attributes]
    attributes = table.having(table.frame[described].assign(**{down: ids.array})) if described else None
    return table.having(long.set_axis(table.frame.index[row])), attributes


def numeric_columns(columns: Columns) -> list[str]:
    """The free columns that hold numbers, and could therefore be scores."""

    def numeric(column: str) -> bool:
        cells = columns.table.frame[column]
        if cells.dtype.kind in "fiu":
            return bool(cells.notna().any())
        sample = cells[cells.notna() & (cells != "")].head(200).astype(object).map(str).astype("str").str.strip()
        return bool(len(sample)) and sample.str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").mean() > 0.5

    human = names.tiers("rating")[0] | names.tiers("rating")[1]
    return [name for name in columns.free if not is_index(name) and names.plain(name) not in human and numeric(name)]


def melt_models(columns: Columns, models: list[str], log: Log) -> Table:
    table, keys = columns.table, columns.renamed(log).frame
    limits.check(table.name, len(models), limits.MODELS, "models", "If it is a matrix, declare its `layout`.")
    log.add("note", "model_columns", f"{log.file}: read {quoted(models)} as one model each.")
    parts = [keys.assign(model=model.strip(), score=values.numbers(table, model)) for model in models]
    return replace(table, frame=pd.concat(parts), sparse=True)
