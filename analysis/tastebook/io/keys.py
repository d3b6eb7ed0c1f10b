"""Apply one file's options, such as `where` and `ids`, before that file is joined with others.

`with_fields` and `chosen_rows` work on the file's own columns. `declared` and `shortened` come
later, when the columns have tastebook's names. The options are keys in the study file, and
`file_spec.File` lists them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, pluralise, quoted, suggest
from tastebook.io import labels, names, values
from tastebook.io.file_spec import File
from tastebook.io.table import LOADERS_PAGE, Log, Table

_ANSWERS = ("rating", "label", "score", "score_a", "score_b")
_GOLD_ONLY_KEYS = {
    "lower_is_better": (
        "`lower_is_better` is a key of a ratings file. For a model, give it with the model's keys, "
        "or pass --lower-is-better NAME."
    ),
    "repeats": (
        "`repeats` is a key of a file of judgements. "
        "Tell a model's repeats apart with a run column."
    ),
}


def refuse_gold_keys(file: File) -> None:
    """Refuse the keys that only a file of human judgements may have."""
    for key, why in _GOLD_ONLY_KEYS.items():
        if getattr(file, key):
            raise InputError(f"{file.path}: {why}")


def first_cell(cells: pd.Series) -> Any:
    """Return the first filled cell of a column that could hold lists or objects, or else None."""
    return next(iter(cells.dropna()), None) if cells.dtype == object else None


def flattened(table: Table) -> Table:
    """Return the table with each column of objects spread into a column for each of its keys."""
    frame = table.frame
    for name in table.columns:
        if not isinstance(first_cell(frame[name]), dict):
            continue
        objects = [cell if isinstance(cell, dict) else {} for cell in frame[name]]
        inner = pd.DataFrame(objects, dtype=object)
        spread = {}
        for key in inner:
            header = f"{name}.{key}" if key in frame else str(key)
            spread[header] = inner[key].array
        frame = frame.drop(columns=name).assign(**spread)
        # The new columns may hold objects in their turn.
        return flattened(replace(table, frame=frame, opaque=(*table.opaque, name)))
    return table


def with_fields(table: Table, fields: dict[str, str]) -> Table:
    """Return the table with a column for each placeholder in the file's path."""
    if not fields:
        return table
    for name, value in fields.items():
        if name in table and not values.among(table.frame[name], [value], table.name).all():
            raise InputError(
                f'{table.name}: its {name} column is not "{value}", as its path says. '
                f"Remove {{{name}}}."
            )
    return replace(table, frame=table.frame.assign(**fields), given=tuple(fields))


def _chosen_by(table: Table, file: File, name: str) -> pd.Series:
    """Return the column that a condition of `where` refers to.

    `name` is a header, a key inside a column of JSON objects, or tastebook's own name for a column
    (its "role"), such as `user_id`.
    """
    if table.matching(name) is None:
        table = flattened(table)
    if table.matching(name):
        headers = [name]
    elif name in file.columns:
        headers = file.columns[name]
    elif name in names.TIERED:
        headers = [column for column in table.columns if names.means(column, name)]
    else:
        headers = []
    header = headers[0] if len(headers) == 1 else name
    return table.frame[table.find(header)]


def _refuse_absent(columns: list[pd.Series], name: str, wanted: list[str], path: str) -> None:
    """Refuse a value of `where` that no row has, since it is probably misspelt."""
    cells = pd.concat([column.astype(object) for column in columns])
    coded = values.as_typed(cells, path)
    present = list(coded.values)
    if (coded.codes < 0).any():
        present.append("")
    distinct = pd.Series(present)
    for value in wanted:
        if not values.among(distinct, [value], path).any():
            raise InputError(
                f'{path}: `where` asks for {name} "{value}", which no row has. '
                f"{suggest(value, distinct)}"
            )


def chosen_rows(tables: Sequence[Table], file: File, log: Log) -> list[Table]:
    """Apply `where` to the tables that one path stands for. Return those that have rows left."""
    if not file.where:
        return list(tables)
    masks = [np.ones(len(table), dtype=bool) for table in tables]
    conditions = []
    for name, wanted in file.where.items():
        columns = [_chosen_by(table, file, name) for table in tables]
        _refuse_absent(columns, name, wanted, file.path)
        for mask, column in zip(masks, columns, strict=True):
            mask &= values.among(column, wanted, file.path)
        # The note is published, so it must not list raters.
        header = columns[0].name
        personal = names.is_personal(str(header)) or header in file.columns.get("user_id", ())
        conditions.append(f"{name} is {'among those given' if personal else quoted(wanted)}")

    n_kept = sum(map(np.count_nonzero, masks))
    n_rows = sum(map(len, tables))
    if not n_kept:
        raise InputError(f"{file.path}: no row meets every condition of `where`. Remove one.")
    message = (
        f"In {log.file}, we read the {n_kept:,} of {pluralise(n_rows, 'row')} where "
        f"{' and '.join(conditions)}. The other {n_rows - n_kept:,} are not used."
    )
    log.add("note", "rows_chosen", message)
    return [
        table.having(table.frame[mask])
        for table, mask in zip(tables, masks, strict=True)
        if mask.any()
    ]


def blanked(table: Table, columns: Sequence[str], file: File) -> Table:
    """Return the table with a blank for each of the `missing_values` in these columns."""
    replaced = {}
    n_missing = table.missing
    if file.missing_values:
        for name in dict.fromkeys(columns):
            cells = table.frame[name].astype(object)
            is_missing = values.among(cells, file.missing_values, table.name)
            replaced[name] = cells.mask(is_missing)
            n_missing += int(is_missing.sum())
    return replace(table, frame=table.frame.assign(**replaced), missing=n_missing)


def _short_ids(ids: pd.Index, slashes: int, *, drop_extension: bool) -> pd.Index:
    """Return IDs without their folders.

    An ID made from several columns has them joined by slashes. `slashes` counts those joins, which
    are kept: with 1, "sdxl/images/cat.png" becomes "sdxl/cat.png".
    """
    short = ids.str.replace(rf"^((?:[^/]*/){{{slashes}}}).*[/\\]", r"\1", regex=True)
    if drop_extension:
        short = short.str.replace(r"\.[A-Za-z][A-Za-z0-9]{1,4}$", "", regex=True)
    return short


def _refuse_merged_ids(full_by_short: pd.Series, name: str) -> None:
    """Refuse to give two images one ID. The series has full IDs, indexed by the short ones."""
    distinct = full_by_short.drop_duplicates()
    if distinct.index.has_duplicates:
        short = distinct.index[distinct.index.duplicated()][0]
        raise InputError(
            f'{name}: with `ids`, {quoted(distinct[short], 2)} would all be "{short}". Remove '
            f"`ids`, or make the IDs alike with a `loader`. {LOADERS_PAGE}"
        )


def shortened(tables: Sequence[Table], files: Sequence[File]) -> list[Table]:
    """Return tables in tastebook's layout with their image paths cut as `ids` says.

    `ids: name` drops the folders, and `ids: stem` the extension too. In an ID that was made from
    several columns, only the last column's part is cut.
    """
    results = []
    full_by_short = []
    for table, file in zip(tables, files, strict=True):
        frame = table.frame
        for role in ("item_id", "item_a", "item_b"):
            if not file.ids or role not in table:
                continue
            ids = values.ids(table, role)
            slashes = table.slashes.get(role, 0)
            short = _short_ids(ids.values, slashes, drop_extension=file.ids == "stem")
            full_by_short.append(pd.Series(ids.values, index=short))
            frame = frame.assign(**{role: short[ids.codes]})
            if "label" in table:  # a label that names the winning image must go on naming it
                names_image = values.code(table.frame["label"], table.name).text() == ids.text()
                frame["label"] = frame["label"].astype(object).mask(names_image, frame[role].array)
        results.append(table.having(frame))
    if full_by_short:
        _refuse_merged_ids(pd.concat(full_by_short), tables[0].name)
    return results


def declared(table: Table, file: File) -> Table:
    """Apply `run`, `split`, `labels` and `missing_values` to a table in tastebook's layout."""
    constants = {key: value for key, value in (("run", file.run), ("split", file.split)) if value}
    for key in constants:
        if key in table:
            raise InputError(
                f"{table.name}: has a {key} column, and `{key}` is declared for it too. Keep one."
            )
    frame = labels.apply_declared(table, file.labels).frame.assign(**constants)
    answers = [table.frame[name] for name in _ANSWERS if name in table]
    if not answers or not file.missing_values:
        return table.having(frame)
    # With `combined_by`, each rating or score was computed from several cells, and is already blank
    # if one of them was missing. Drop only those blanks, since a computed value could equal one of
    # the `missing_values` by chance.
    codes = [""] if file.combined_by else file.missing_values
    missing = np.logical_or.reduce([values.among(cells, codes, table.name) for cells in answers])
    return replace(table, frame=frame[~missing], missing=table.missing + int(missing.sum()))
