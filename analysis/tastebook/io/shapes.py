"""Reshape tables that do not have one row for each judgement or prediction.

These are matrices of users and images, tables with a column for each rater, dimension or model,
and columns that hold lists of ratings. All of them come back in long form.

A role is one of tastebook's own columns, such as `rating`: see `column_mapping`. A dimension is one
of several questions that people answered, such as realism.

A role's usual headers come in tiers, from the surest to the least sure. So
`columns.offers(role, depth=2)` asks whether the role has a column already, or could get one whose
header is in the first two tiers.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import keys, labels, limits, names, sums, values
from tastebook.io.column_mapping import Columns
from tastebook.io.file_spec import File
from tastebook.io.table import Log, Table

MATRICES = ("users_by_items", "items_by_users")
HINT = (
    "If it is a matrix, declare `layout: users_by_items` or `items_by_users` "
    "(--option [pred.]layout=…)."
)
_SUMMARY = re.compile(
    "total|sum|mean|average|avg|median|d?mos|sd|std|stdev|stddev|var|variance|ci|count|promptid"
)
_CARRIED = ("split", "dimension", "model", "run")


def matrix_layout(columns: Columns, file: File, value: str) -> str | None:
    """Return a matrix's layout, or None if the table is no matrix.

    Unless a layout is declared, a matrix has a row for each user, three or more other columns, and
    no column for the image or for the role `value`.
    """
    if file.layout in MATRICES:
        return file.layout
    if file.layout or "user_id" not in columns.roles:
        return None
    if columns.offers("item_id", depth=4) or columns.offers(value):
        return None
    row_keys = [columns.roles[role] for role in ("user_id", "dimension") if role in columns.roles]
    if len(columns.free) < 3 or columns.table.frame[row_keys].duplicated().any():
        return None
    return "users_by_items"


def _row_ids(columns: Columns, key: str, file: File) -> pd.Index:
    """Return the ID of each row of a matrix. `key` is "user_id" or "item_id"."""
    first = columns.table.columns[0]
    if not columns.take(key) and not columns.take(key, called="id"):
        if first in columns.set_aside or file.row_numbers:
            columns.number_rows(key)
        elif columns.is_index(first):
            columns.roles[key] = first
        elif not columns.take_index(key):
            raise InputError(
                f'{columns.table.name}: is "{first}" the {key}? Name the ID column with '
                f"{columns.how_to_name(key)}, or declare `row_numbers: true` if the rows have no "
                "IDs."
            )
    return values.ids(columns.table, columns.roles[key]).text()


def _refuse_summaries(table: Table, row_ids: pd.Index, headers: list[str]) -> None:
    """Refuse a column such as "mean", or such a row at the foot of a matrix."""
    summaries = [
        name for name in (*row_ids[-3:], *headers) if _SUMMARY.fullmatch(names.plain(name))
    ]
    if summaries:
        raise InputError(
            f"{table.name}: {quoted(summaries)} would be read as a user or an image. Pass over "
            "such a row with `skip_rows`, and list such a column under `attributes` or `ignore`."
        )


def _off_scale(headers: list[str], grid: np.ndarray) -> list[str]:
    """Return the columns whose median lies far outside the scale that most columns use."""
    frame = pd.DataFrame(grid, columns=headers)
    low = frame.min().quantile(0.1, "higher")
    high = frame.max().quantile(0.9, "lower")
    # The margin on either side is the width of the scale, plus 2 points.
    near_scale = frame.median().between(2 * low - high - 2, 2 * high - low + 2)
    return list(frame.columns[~near_scale & frame.notna().any()])


def _refuse_attributes(
    table: Table, headers: list[str], grid: np.ndarray, check_scale: bool
) -> None:
    """Refuse columns such as age, which would be scored as if they were images."""
    suspects = [name for name in headers if names.ABOUT_RATERS.fullmatch(names.plain(name))]
    if check_scale:
        suspects += _off_scale(headers, grid)
    if suspects:
        raise InputError(
            f"{table.name}: the columns {quoted(dict.fromkeys(suspects))} do not look like "
            "ratings. "
            "List them under `attributes` or `ignore`, as in --option attributes=age,gender."
        )


def _grid(table: Table, cells: list[str]) -> np.ndarray:
    """Return these columns as rows × columns of numbers, with NaN for a blank."""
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
    """Return a row for each filled cell, and the table of the rows' declared attributes.

    `value` is the role of the cells: "rating" or "score".
    """
    row_key = "user_id" if layout == "users_by_items" else "item_id"
    column_key = "item_id" if layout == "users_by_items" else "user_id"
    name = columns.table.name
    if columns.offers(column_key, depth=2):
        raise InputError(
            f"{name}: has a column for {column_key}, so it is not laid out {layout}. "
            "Check `layout`."
        )
    row_ids = _row_ids(columns, row_key, file)
    headers = columns.cells
    _refuse_summaries(columns.table, row_ids, headers)
    n_cells = len(row_ids) * len(headers)
    limits.check(name, n_cells, limits.ROWS, "cells", "Give one row for each rating.")

    table = keys.blanked(columns.table, headers, file)
    grid = _grid(labels.with_numbers(table, headers, file.labels), headers)
    if value == "rating" and layout == "items_by_users" and sums.look_like_counts(grid):
        sums.warn_of_counts(columns, "the raters' columns", len(headers), log)
    _refuse_attributes(table, headers, grid, check_scale=value == "rating")

    row, column = np.nonzero(~np.isnan(grid))
    if not len(row):
        raise InputError(f"{name}: the matrix has no filled cell. Is it the right file?")
    column_ids = pd.Index(headers, dtype=TEXT)
    long = pd.DataFrame(
        {row_key: row_ids[row], column_key: column_ids[column], value: grid[row, column]}
    )
    # What holds for a whole row of the matrix, such as its split, holds for each of its cells.
    carried = {field: field for field in table.given if field not in columns.roles.values()}
    carried |= {role: columns.roles[role] for role in _CARRIED if role in columns.roles}
    for role, header in carried.items():
        long[role] = table.frame[header].array[row]

    height = pluralise(len(table), row_key.removesuffix("_id"))
    width = pluralise(len(headers), column_key.removesuffix("_id"))
    blanks = pluralise(grid.size - len(row), "blank cell")
    log.add("note", "matrix", f"{log.file} was read as {height} by {width}, with {blanks}.")

    attributes = None
    if file.attributes:
        listed = list(map(table.find, file.attributes))
        attributes = table.having(table.frame[listed].assign(**{row_key: row_ids.array}))
    return table.having(long.set_axis(table.frame.index[row])), attributes


def stacked(rows: Table, wide: Table, headers: Mapping[str, str], key: str, value: str) -> Table:
    """Return a copy of `rows` for each column of `wide` that is in `headers`, one below another.

    Each copy gets that column's cells under `value`, and what `headers` maps it to under `key`.
    """
    limits.check(rows.name, len(rows) * len(headers), limits.ROWS, "cells", "Evaluate it in parts.")
    copies = []
    for header, name in headers.items():
        if value == "score":
            cells = values.numbers(wide, header)
        else:
            cells = wide.frame[header].astype(object).array
        copies.append(rows.frame.assign(**{key: name, value: cells}))
    return rows.having(pd.concat(copies))


def melt_models(columns: Columns, models: list[str], log: Log) -> Table:
    """Stack scores that have a column for each model."""
    remedy = "If it is a matrix, declare its `layout`."
    limits.check(columns.table.name, len(models), limits.MODELS, "models", remedy)
    rows = columns.renamed(log)
    log.add("note", "model_columns", f"In {log.file}, we read {quoted(models)} as one model each.")
    model_of = {header: header.strip() for header in models}
    long = stacked(rows, columns.table, model_of, "model", "score")
    return replace(long, sparse=True)


def answer_columns(columns: Columns, value: str) -> list[str]:
    """Return the columns of answers that stand side by side. `value` is "rating" or "label"."""
    if "dimension" in columns.several:
        return columns.several["dimension"]
    return columns.several[value]


def melt_answers(columns: Columns, rows: Table, value: str, file: File, log: Log) -> Table:
    """Stack judgements that have a column for each rater or dimension. Blank cells are left out."""
    headers = answer_columns(columns, value)
    key = "dimension" if "dimension" in columns.several or "user_id" in rows else "user_id"
    for role in (key, value):
        if role in rows:
            raise InputError(f"{rows.name}: has a column for {role} too. List it under `ignore`.")
    wide = columns.table
    if value == "rating":
        # Before blanks are dropped, since a point of the scale may be called "None".
        wide = labels.with_numbers(wide, headers, file.labels)
    if "rating" in columns.several and sums.look_like_counts(sums.numbers_in(wide, headers)):
        sums.warn_of_counts(columns, f"the columns {quoted(headers, 3)}", len(headers), log)

    long = stacked(rows, wide, {header: header.strip() for header in headers}, key, value)
    answers = long.frame[value]
    blank_words = values.NOT_A_NUMBER if value == "rating" else [""]
    blank = answers.map(str).str.strip().str.lower().isin(blank_words)
    blank |= answers.isna()

    what = f"{len(headers)} columns as a rater"
    if key == "dimension":
        what = f"{quoted(headers)} as a dimension"
    blanks = pluralise(int(blank.sum()), "blank cell")
    log.add("note", "matrix", f"In {log.file}, we read {what} each, with {blanks}.")
    if key == "user_id" and any(names.QUESTIONS.search(names.plain(header)) for header in headers):
        message = (
            f"In {log.file}, each column is read as a rater, but the columns are named like "
            f"questions.{UNPUBLISHED}If they are questions, list them as `dimension`."
        )
        log.add("warning", "questions_as_raters", message)
    if blank.all():
        raise InputError(
            f"{rows.name}: {quoted(headers)} have no filled cell. Are they the right columns?"
        )
    return long.having(long.frame[~blank])


def _as_grid(lists: pd.Series) -> np.ndarray | None:
    """Return lists of numbers as the rows of a matrix, or None if their lengths differ."""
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
        f"In {log.file}, each image has a list of ratings, from raters who are not named.",
    )
    if sums.look_like_counts(_as_grid(lists)):
        sums.warn_of_counts(columns, "the lists", len(first), log)
    return table.having(table.frame.assign(rating=lists.array).explode("rating"))
