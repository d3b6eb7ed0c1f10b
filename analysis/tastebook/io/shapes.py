"""Tables that are not one row for each judgement or prediction: matrices, columns side by side, and lists."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.io import keys, labels, limits, names, sums, values
from tastebook.io.column_mapping import Columns
from tastebook.io.file_spec import File
from tastebook.io.table import Log, Table

MATRICES = ("users_by_items", "items_by_users")
HINT = "If it is a matrix, declare `layout: users_by_items` or `items_by_users` (--option [pred.]layout=…)."
_SUMMARY = re.compile(
    "total|sum|mean|average|avg|median|d?mos|sd|std|stdev|stddev|var|variance|ci|count|promptid"
)
_CARRIED = ("split", "dimension", "model", "run")


def matrix_layout(columns: Columns, file: File, value: str) -> str | None:
    """The declared orientation, or users by items for distinct user IDs with no item or `value` column."""
    if file.layout in MATRICES:
        return file.layout
    if (
        file.layout
        or "user_id" not in columns.roles
        or columns.offers("item_id", 4)
        or columns.offers(value)
    ):
        return None
    rows = columns.table.frame[
        [columns.roles[role] for role in ("user_id", "dimension") if role in columns.roles]
    ]
    return "users_by_items" if len(columns.free) >= 3 and not rows.duplicated().any() else None


def _row_ids(columns: Columns, key: str, file: File) -> pd.Index:
    first = columns.table.columns[0]
    if not columns.take(key) and not columns.take(key, called="id"):
        if first in columns.set_aside or file.row_numbers:
            columns.number_rows(key)
        elif columns.is_index(first):
            columns.roles[key] = first
        elif not columns.take_index(key):
            raise InputError(
                f'{columns.table.name}: is "{first}" the {key}? Name the ID column with {columns.how_to_name(key)}, '
                "or declare `row_numbers: true` if the rows have no IDs."
            )
    return values.ids(columns.table, columns.roles[key]).text()


def _refuse_attributes(table: Table, cells: list[str], grid: np.ndarray, check_scale: bool) -> None:
    """An undeclared attribute would be scored as if it were an image."""
    odd = [name for name in cells if names.ABOUT_RATERS.fullmatch(names.plain(name))]
    if check_scale:
        frame = pd.DataFrame(grid, columns=cells)
        low, high = frame.min().quantile(0.1, "higher"), frame.max().quantile(0.9, "lower")
        odd += list(
            frame.columns[
                ~frame.median().between(2 * low - high - 2, 2 * high - low + 2)
                & frame.notna().any()
            ]
        )
    if odd:
        raise InputError(
            f"{table.name}: the columns {quoted(dict.fromkeys(odd))} do not look like ratings. "
            "List them under `attributes` or `ignore`, as in --option attributes=age,gender."
        )


def _grid(table: Table, cells: list[str]) -> np.ndarray:
    grid = np.empty((len(table), len(cells)))
    for i, column in enumerate(cells):
        try:
            grid[:, i] = values.numbers(table, column)
        except InputError as error:
            cause = re.sub(
                r"If it is the wrong column.*",
                "List such a column under `attributes` or `ignore`.",
                str(error),
            )
            raise InputError(cause) from None
    return grid


def melt_matrix(
    columns: Columns, file: File, layout: str, value: str, log: Log
) -> tuple[Table, Table | None]:
    """Return a row for each filled cell, and the table of the rows' declared attributes."""
    down, across = ("user_id", "item_id") if layout == "users_by_items" else ("item_id", "user_id")
    if columns.offers(across, depth=2):
        raise InputError(
            f"{columns.table.name}: has a column for {across}, so it is not laid out {layout}. Check `layout`."
        )
    ids, cells = _row_ids(columns, down, file), columns.cells
    if summaries := [name for name in (*ids[-3:], *cells) if _SUMMARY.fullmatch(names.plain(name))]:
        raise InputError(
            f"{columns.table.name}: {quoted(summaries)} would be read as a user or an image. Pass over such a row with "
            "`skip_rows`, and list such a column under `attributes` or `ignore`."
        )
    limits.check(
        columns.table.name,
        len(ids) * len(cells),
        limits.ROWS,
        "cells",
        "Give one row for each rating.",
    )
    table = keys.blanked(columns.table, cells, file)
    grid = _grid(labels.with_numbers(table, cells, file.labels), cells)
    if value == "rating" and layout == "items_by_users" and sums.look_like_counts(grid):
        sums.warn_of_counts(columns, "the raters' columns", len(cells), log)
    _refuse_attributes(table, cells, grid, value == "rating")
    row, column = np.nonzero(~np.isnan(grid))
    if not len(row):
        raise InputError(f"{table.name}: the matrix has no filled cell. Is it the right file?")
    long = pd.DataFrame(
        {down: ids[row], across: pd.Index(cells, dtype=TEXT)[column], value: grid[row, column]}
    )
    carried = {name: name for name in table.given if name not in columns.roles.values()}
    for name, header in (
        carried | {role: columns.roles[role] for role in _CARRIED if role in columns.roles}
    ).items():
        long[name] = table.frame[header].array[row]
    shape = f"{pluralise(len(table), down[:4])} by {pluralise(len(cells), across[:4])}"
    log.add(
        "note",
        "matrix",
        f"{log.file}: read as {shape}, with {pluralise(grid.size - len(row), 'blank cell')}.",
    )
    described = list(map(table.find, file.attributes))
    attributes = (
        table.having(table.frame[described].assign(**{down: ids.array})) if described else None
    )
    return table.having(long.set_axis(table.frame.index[row])), attributes


def stacked(rows: Table, wide: Table, headers: Mapping[str, str], key: str, value: str) -> Table:
    """Repeat `rows` for each of `wide`'s columns in `headers`, which gives the `key` that each stands for."""
    limits.check(rows.name, len(rows) * len(headers), limits.ROWS, "cells", "Evaluate it in parts.")

    def cells(column: str) -> object:
        return (
            values.numbers(wide, column)
            if value == "score"
            else wide.frame[column].astype(object).array
        )

    return rows.having(
        pd.concat(
            rows.frame.assign(**{key: name, value: cells(one)}) for one, name in headers.items()
        )
    )


def melt_models(columns: Columns, models: list[str], log: Log) -> Table:
    limits.check(
        columns.table.name,
        len(models),
        limits.MODELS,
        "models",
        "If it is a matrix, declare its `layout`.",
    )
    rows = columns.renamed(log)
    log.add("note", "model_columns", f"{log.file}: read {quoted(models)} as one model each.")
    return replace(
        stacked(rows, columns.table, {model: model.strip() for model in models}, "model", "score"),
        sparse=True,
    )


def melt_answers(columns: Columns, rows: Table, value: str, file: File, log: Log) -> Table:
    """Stack judgements that have a column for each rater, or for each dimension. A blank cell is no judgement."""
    headers = columns.several.get("dimension") or columns.several[value]
    key = "dimension" if "dimension" in columns.several or "user_id" in rows else "user_id"
    if key in rows or value in rows:
        raise InputError(
            f"{rows.name}: has a column for {key if key in rows else value} too. List it under `ignore`."
        )
    wide = columns.table
    if value == "rating":
        # Before blanks are dropped, since a point of the scale may be called "None".
        wide = labels.with_numbers(wide, headers, file.labels)
    if "rating" in columns.several and sums.look_like_counts(sums.numbers_in(wide, headers)):
        sums.warn_of_counts(columns, f"the columns {quoted(headers, 3)}", len(headers), log)
    long = stacked(rows, wide, {header: header.strip() for header in headers}, key, value)
    blank = (
        long.frame[value]
        .map(str)
        .str.strip()
        .str.lower()
        .isin(values.NOT_A_NUMBER if value == "rating" else [""])
    )
    blank |= long.frame[value].isna()
    what = (
        f"{quoted(headers)} as a dimension"
        if key == "dimension"
        else f"{len(headers)} columns as a rater"
    )
    log.add(
        "note",
        "matrix",
        f"{log.file}: read {what} each, with {pluralise(int(blank.sum()), 'blank cell')}.",
    )
    if key == "user_id" and any(names.QUESTIONS.search(names.plain(header)) for header in headers):
        message = f"{log.file}: the raters' columns are named like questions. If they are, list them as `dimension`."
        log.add("warning", "questions_as_raters", message)
    if blank.all():
        raise InputError(
            f"{rows.name}: {quoted(headers)} have no filled cell. Are they the right columns?"
        )
    return long.having(long.frame[~blank])


def _as_grid(lists: pd.Series) -> np.ndarray | None:
    """Return lists of numbers as rows × places, or None if they are not all of one length."""
    try:
        return np.array(lists.tolist(), dtype=float)
    except (ValueError, TypeError):
        return None


def explode_ratings(columns: Columns, table: Table, log: Log) -> Table:
    """Give each entry in a list of an image's ratings a row."""
    cells = table.frame["rating"]
    first = sums.as_list(keys.first_cell(cells) if cells.dtype == object else cells.iloc[0])
    if "user_id" in table or not isinstance(first, list | np.ndarray):
        return table
    lists = cells.astype(object).map(sums.as_list)
    log.add(
        "note",
        "columns",
        f"{log.file}: each image has a list of ratings, from raters who are not named.",
    )
    if sums.look_like_counts(_as_grid(lists)):
        sums.warn_of_counts(columns, "the lists", len(first), log)
    return table.having(table.frame.assign(rating=lists.array).explode("rating"))
