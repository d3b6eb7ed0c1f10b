"""Make one rating or score out of several numbers: a `histogram`'s mean, or a sum by `weights`.

Both are keys of a file's entry in the study file. `combine`, at the end, applies either. The other
public functions spot columns that probably need one, such as counts of votes or a model's logits,
and word the advice. A `role` is what a column means: here, "rating" or "score".
"""

import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Floats
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import keys, names, values
from tastebook.io.column_mapping import Columns
from tastebook.io.documents import VALUE
from tastebook.io.file_spec import File
from tastebook.io.table import LOADERS_PAGE, Log, Table

_PART_OF_AN_OUTPUT = re.compile(
    r".*(logit|prob).*|p?\d+|(p|score)?(yes|no|good|bad|poor|fair|excellent|high|low)(score)?"
)


def as_list(cell: object) -> object:
    """Return the list that a cell holds as JSON text, or else the cell."""
    try:
        return json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else cell
    except (ValueError, RecursionError):
        return cell


def numbers_in(table: Table, headers: Sequence[str]) -> Floats | None:
    """Return these columns as rows × columns, or None if any of them holds something else."""
    try:
        return np.column_stack([values.numbers(table, header) for header in headers])
    except InputError:
        return None


def look_like_counts(grid: Floats | None) -> bool:
    """Say whether rows × columns of numbers look like counts of votes, and not like ratings."""
    if grid is None or grid.ndim != 2 or min(grid.shape) < 3:
        return False
    if not np.isfinite(grid).all() or (grid < 0).any() or not grid.any():
        return False
    if grid.min() > 0 and grid.max() <= grid.shape[1] and (grid % 1 == 0).all():
        return False  # such as five raters on a scale from 1 to 5
    grid = grid / grid.max()
    totals = grid.sum(axis=1)
    one_total = np.ptp(totals) <= 0.01 * grid.mean()
    columns_differ_most = grid.mean(axis=0).var() > 2 * grid.mean(axis=1).var()
    # Raters rise and fall together, whereas a vote for one point is a vote less for the others.
    columns_compete = totals.var() < 0.2 * grid.var(axis=0).sum()
    return bool(one_total or columns_differ_most or columns_compete)


def look_like_one_output(table: Table, headers: Sequence[str]) -> bool:
    """Say whether columns look like one model's logits, or its distribution over a scale."""
    if len(headers) < 2:
        return False
    if all(_PART_OF_AN_OUTPUT.fullmatch(names.plain(header)) for header in headers):
        return True
    grid = numbers_in(table, headers)
    if grid is None or not np.isfinite(grid).all() or (grid < 0).any():
        return False
    return bool(np.allclose(grid.sum(axis=1), 1, atol=0.02))


def histogram_advice(columns: Columns, size: int | None = None) -> str:
    """Return the `histogram` key as a message offers it, for a scale of so many points."""
    points = "1,2,…" if size is None or size > 11 else ",".join(map(str, range(1, size + 1)))
    return columns.option("histogram", points)


def one_output_advice(columns: Columns, headers: Sequence[str]) -> str:
    """Return the sentence that says how to read these columns as one model's score."""
    weights = "1,-1" if len(headers) == 2 else "1,…"
    return (
        f"If they are one model's output, name them with {columns.how_to_name('score', *headers)}. "
        f"Then give {columns.option('weights', weights)} for a weighted sum, or "
        f"{histogram_advice(columns, len(headers))} for a distribution over a scale."
    )


def warn_of_counts(columns: Columns, what: str, size: int, log: Log) -> None:
    """Warn that `what`, which has `size` numbers for each image, may be counts of votes."""
    log.add(
        "warning",
        "vote_counts",
        f"In {log.file}, {what} look like counts of votes for each point of the scale, but are "
        f"read as ratings.{UNPUBLISHED}If they are counts, give the points with "
        f"{histogram_advice(columns, size)}.",
    )


def _spread_lists(table: Table, header: str, key: str, size: int) -> Table:
    """Return a table with a column for each place in the lists that a column holds."""
    blank = values.as_typed(table.frame[header].astype(object).map(str), table.name).text() == ""
    blank |= table.frame[header].isna().to_numpy()
    lists = []
    for position, cell in enumerate(map(as_list, table.frame[header])):
        if blank[position]:
            lists.append([None] * size)
        elif isinstance(cell, list | tuple | np.ndarray) and len(cell) == size:
            lists.append(list(cell))
        else:
            raise InputError(
                f'{table.where(position)}: `{key}` has {pluralise(size, "number")}, but "{header}" '
                f"holds {quoted([cell])}. Give a list of that length, such as [1, 2], or name "
                f"{pluralise(size, 'column')} under `columns`, or give a `loader`. {LOADERS_PAGE}"
            )
    headers = [f"{header}[{place}]" for place in range(size)]
    return table.having(pd.DataFrame(lists, table.frame.index, headers, dtype=object))


def _refuse_negative(table: Table, counts: Floats) -> None:
    negative = (counts < 0).any(axis=1)
    if negative.any():
        raise InputError(
            f"{table.where(negative.argmax())}: a `histogram` takes counts or probabilities, but "
            f"this has a negative number ({pluralise(int(negative.sum()), 'row')}). For logits, "
            "give "
            f"`weights`, or take their softmax in a `loader`. {LOADERS_PAGE}"
        )


def _refuse_unrated(table: Table, unrated: Bools, key: str) -> None:
    if unrated.any():
        raise InputError(
            f"{table.where(unrated.argmax())}: `{key}` gives no rating, since a number is blank or "
            f"infinite, or there are no votes ({pluralise(int(unrated.sum()), 'row')}). "
            "Write 0 for a "
            'count of none. To leave such rows out, give `missing_values: [""]`.'
        )


def _headers(columns: Columns, role: str, file: File) -> list[str]:
    """Return the columns that `role` is made from: those declared, or one that holds lists."""
    if role in columns.several:
        return columns.several.pop(role)
    if role in columns.roles or (role in names.TIERED and columns.take(role)):
        return [columns.roles[role]]
    if VALUE in columns.free:
        return [VALUE]
    numeric = list(filter(columns.holds_numbers, columns.cells))
    example = numeric if len(numeric) == len(file.histogram or file.weights) else ["A", "B", "…"]
    raise InputError(
        f"{columns.table.name}: which columns is `{file.combined_by}` for? Name them in its order, "
        f"with {columns.how_to_name(role, *example)}. {columns.explain()}"
    )


def combine(columns: Columns, role: str, file: File, log: Log) -> list[str]:
    """Give `role` the column that the file's key describes. Return the columns it is made from."""
    key = file.combined_by
    if key is None:
        return []
    coefficients = np.array(file.histogram or file.weights)
    headers = _headers(columns, role, file)
    parts = columns.table.having(columns.table.frame[headers])
    if len(headers) == 1:
        parts = _spread_lists(parts, headers[0], key, len(coefficients))
    elif len(headers) != len(coefficients):
        raise InputError(
            f"{parts.name}: `{key}` has {pluralise(len(coefficients), 'number')}, "
            f"but {role} has the "
            f"{len(headers)} columns {quoted(headers)}. Give one number for each column."
        )
    # `missing_values` speaks of the file's cells, and not of what is computed from them.
    blanked = keys.blanked(parts, parts.columns, file)
    grid = np.column_stack([values.numbers(blanked, header) for header in parts.columns])
    with np.errstate(invalid="ignore", over="ignore"):
        combined = (grid * coefficients).sum(axis=1)
        if file.histogram:
            _refuse_negative(parts, grid)
            combined = combined / grid.sum(axis=1)  # NaN where there are no votes
    if role == "rating" and "" not in file.missing_values:
        coded_as_missing = (blanked.frame.isna() & parts.frame.notna()).any(axis=1).to_numpy()
        _refuse_unrated(parts, ~np.isfinite(combined) & ~coded_as_missing, key)

    columns.set_aside.update(headers)
    columns.add(role, f"{key} of {'+'.join(headers)}", combined)
    listed = ", ".join(f"{number:g}" for number in coefficients)
    how = "the mean of a histogram over" if file.histogram else "a sum with the weights"
    log.add("note", key, f"In {log.file}, each {role} is {how} {listed}.")
    return headers
