"""Apply what a study says of one file, before that file is joined with others."""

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
_NOT_FOR = {
    "lower_is_better": "`lower_is_better` is a key of a ratings file. For a model, give it with the model's keys, or "
    "pass --lower-is-better NAME.",
    "repeats": "`repeats` is a key of a file of judgements. Tell a model's repeats apart with a run column.",
}


def refuse_gold_keys(file: File) -> None:
    for key, why in _NOT_FOR.items():
        if getattr(file, key):
            raise InputError(f"{file.path}: {why}")


def first_cell(cells: pd.Series) -> Any:
    """The first cell that is filled, in a column that could hold lists or objects."""
    return next(iter(cells.dropna()), None) if cells.dtype == object else None


def flattened(table: Table) -> Table:
    """Spread columns of objects into their keys."""
    frame = table.frame
    for name in table.columns:
        if isinstance(first_cell(frame[name]), dict):
            inner = pd.DataFrame(
                [cell if isinstance(cell, dict) else {} for cell in frame[name]], dtype=object
            )
            spread = {
                str(key) if key not in frame else f"{name}.{key}": inner[key].array for key in inner
            }
            frame = frame.drop(columns=name).assign(**spread)
            return flattened(replace(table, frame=frame, opaque=(*table.opaque, name)))
    return table


def with_fields(table: Table, fields: dict[str, str]) -> Table:
    """Make a column of each placeholder in the file's path."""
    for name, value in fields.items():
        if name in table and not values.among(table.frame[name], [value], table.name).all():
            raise InputError(
                f'{table.name}: its {name} column is not "{value}", as its path says. Remove {{{name}}}.'
            )
    return (
        replace(table, frame=table.frame.assign(**fields), given=tuple(fields)) if fields else table
    )


def _chosen_by(table: Table, file: File, name: str) -> pd.Series:
    """The column that `where` names: by its header, by a key of its objects, or by its role."""
    if table.matching(name) is None:
        table = flattened(table)
    by_role = [
        column for column in table.columns if name in names.TIERED and names.means(column, name)
    ]
    headers = [name] if table.matching(name) else file.columns.get(name) or by_role
    return table.frame[table.find(headers[0] if len(headers) == 1 else name)]


def chosen_rows(tables: Sequence[Table], file: File, log: Log) -> list[Table]:
    """Apply `where` to the tables that one path stands for. Each of its values must occur."""
    keep, said = [np.ones(len(table), dtype=bool) for table in tables], []
    for name, wanted in file.where.items():
        columns = [_chosen_by(table, file, name) for table in tables]
        found = pd.concat([column.astype(object) for column in columns])
        distinct = pd.Series(
            [
                *(coded := values.as_typed(found, file.path)).values,
                *[""] * (coded.codes < 0).any().item(),
            ]
        )
        for value in wanted:
            if not values.among(distinct, [value], file.path).any():
                raise InputError(
                    f'{file.path}: `where` asks for {name} "{value}", which no row has. {suggest(value, distinct)}'
                )
        keep = [
            kept & values.among(column, wanted, file.path)
            for kept, column in zip(keep, columns, strict=True)
        ]
        personal = names.is_personal(str(columns[0].name)) or columns[0].name in file.columns.get(
            "user_id", ()
        )
        said.append(f"{name} is {'among those given' if personal else quoted(wanted)}")
    if not said:
        return list(tables)
    kept, total = sum(map(np.count_nonzero, keep)), sum(map(len, tables))
    if not kept:
        raise InputError(f"{file.path}: no row meets every condition of `where`. Remove one.")
    message = (
        f"{log.file}: read the {kept:,} of {pluralise(total, 'row')} where {' and '.join(said)}."
    )
    log.add("note", "rows_chosen", f"{message} The other {total - kept:,} are not used.")
    return [
        table.having(table.frame[rows])
        for table, rows in zip(tables, keep, strict=True)
        if rows.any()
    ]


def blanked(table: Table, columns: Sequence[str], file: File) -> Table:
    """Empty the cells of these columns that hold one of the `missing_values`."""
    cells = {
        name: table.frame[name].astype(object) for name in (columns if file.missing_values else ())
    }
    coded = {
        name: values.among(one, file.missing_values, table.name) for name, one in cells.items()
    }
    frame = table.frame.assign(**{name: one.mask(coded[name]) for name, one in cells.items()})
    return replace(
        table,
        frame=frame,
        missing=table.missing + sum(int(found.sum()) for found in coded.values()),
    )


def shortened(tables: Sequence[Table], files: Sequence[File]) -> list[Table]:
    """Apply `ids` to tables in tastebook's layout. An ID of several columns keeps all but its last part whole."""
    done, renamed = [], []
    for table, file in zip(tables, files, strict=True):
        frame = table.frame
        for role in (
            role for role in ("item_id", "item_a", "item_b") if file.ids and role in table
        ):
            coded, kept = values.ids(table, role), table.slashes.get(role, 0)
            short = coded.values.str.replace(rf"^((?:[^/]*/){{{kept}}}).*[/\\]", r"\1", regex=True)
            short = (
                short.str.replace(r"\.[A-Za-z][A-Za-z0-9]{1,4}$", "", regex=True)
                if file.ids == "stem"
                else short
            )
            renamed.append(pd.Series(coded.values, index=short))
            frame = frame.assign(**{role: short[coded.codes]})
            if "label" in table:  # a label that names the winning image must go on naming it
                names_image = values.code(table.frame["label"], table.name).text() == coded.text()
                frame["label"] = frame["label"].astype(object).mask(names_image, frame[role].array)
        done.append(table.having(frame))
    if renamed and (whole := pd.concat(renamed).drop_duplicates()).index.has_duplicates:
        short = whole.index[whole.index.duplicated()][0]
        raise InputError(
            f'{tables[0].name}: with `ids`, {quoted(whole[short], 2)} would all be "{short}". Remove `ids`, or make '
            f"the IDs alike with a `loader`. {LOADERS_PAGE}"
        )
    return done


def declared(table: Table, file: File) -> Table:
    """Apply the keys that speak of roles, to a table in tastebook's layout."""
    columns = {key: value for key, value in (("run", file.run), ("split", file.split)) if value}
    if twice := [key for key in columns if key in table]:
        raise InputError(
            f"{table.name}: has a {twice[0]} column, and `{twice[0]}` is declared for it too. Keep one."
        )
    frame = labels.apply_declared(table, file.labels).frame.assign(**columns)
    answers = [table.frame[name] for name in _ANSWERS if name in table and file.missing_values]
    if not answers:
        return table.having(frame)
    # What is computed from several cells is blank if one of them held a missing value.
    codes = [""] if file.combined_by else file.missing_values
    missing = np.logical_or.reduce([values.among(cells, codes, table.name) for cells in answers])
    return replace(table, frame=frame[~missing], missing=table.missing + int(missing.sum()))
