"""Declare a result table or a check, by decorating a function that yields its rows.

`@table` and `@check` turn the function into a `TableSpec`. The table's columns, its options, its
cache key and its download all follow from that spec. `tasks.py` calls the function.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import pandas as pd

from tastebook.core.columns import HEADLINE_COLUMNS, MODEL_COLUMNS, TEXT, Measure
from tastebook.core.errors import InputError, quoted
from tastebook.core.findings import Finding
from tastebook.core.study import Kind

Sees = Literal["dataset", "split", "model", "pair", "baseline", "panel", "study", "engine"]
"""What one call of a table's function is given, and so how often it is called.

- "dataset": a `Dataset`.
- "split": a `Scorer`, of which it may read the judgements but no model.
- "model": a `Scorer` and a model's name.
- "pair": a `Scorer` and two models' names.
- "baseline": a `Scorer`, a model's name and the reference model's.
- "panel": a `Scorer`, of which it may read every model.
- "study": a list of every split's `Scorer`, and the study's models.
- "engine": the `Engine`. Such a table is not cached.
"""
Publish = Literal["whole", "never"] | Callable[[pd.DataFrame, int], pd.DataFrame]
Finish = Callable[..., pd.DataFrame]
RowFunction = Callable[..., Iterable[Any]]
Record = dict[str, Any]
"""A row as the cache holds it."""

# The columns that say what a row is about. The engine fills them in.
KEY_COLUMNS: dict[Sees, tuple[str, ...]] = {
    "dataset": ("dataset",),
    "split": ("dataset", "split"),
    "model": ("dataset", "split", "model"),
    "pair": ("dataset", "split", "model_a", "model_b"),
    "baseline": ("dataset", "split", "model", "baseline"),
    "panel": ("dataset", "split"),
    "study": (),
    "engine": (),
}
_DTYPES = {str: TEXT, int: "int64", bool: "boolean", float: "float64"}


def _cell_type(hint: Any) -> Any:
    """Return the type of a field's values: `float` for `float | None`, `str` for a `Literal`."""
    if get_origin(hint) is Literal:
        return str
    for alternative in get_args(hint):
        if alternative is not NoneType:
            return alternative
    return hint


def _schema(rows: type) -> dict[str, Any]:
    """Return each column's dtype. A field that is a named tuple stands for its own columns."""
    columns: dict[str, Any] = {}
    for name, hint in get_type_hints(rows).items():
        cell_type = _cell_type(hint)
        if hasattr(cell_type, "_fields"):
            columns |= _schema(cell_type)
        elif cell_type in _DTYPES:
            columns[name] = _DTYPES[cell_type]
        else:
            raise InputError(
                f"{rows.__name__}.{name} is a {hint}. "
                "A column is a str, int, float or bool, or None."
            )
    return columns


def flatten(row: Any) -> Record:
    """Return a named tuple as a dict, with the fields of any named tuple within it spread out."""
    record: Record = {}
    for name, cell in row._asdict().items():
        if hasattr(cell, "_fields"):
            record |= flatten(cell)
        else:
            record[name] = cell
    return record


@dataclass(frozen=True, eq=False)
class TableSpec:
    """All that is known of a table before it is computed. See `table` for the fields."""

    name: str
    function: RowFunction
    rows: type
    sees: Sees
    publish: Publish = "never"
    holm: Sequence[str] = ()
    kind: Kind | None = None
    finish: Finish | None = None
    download: bool = True
    further: bool = False
    """Whether the function is also called for each extra metric."""
    needs: Sequence[str] = ()

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Return each column's dtype, in the table's order."""
        row_columns = _schema(self.rows)
        columns = {name: TEXT for name in KEY_COLUMNS[self.sees] if name not in row_columns}
        for name, dtype in row_columns.items():
            columns[name] = dtype
            if name == "p_value" and self.holm:
                columns["p_adjusted"] = "float64"
        if self.built_in and "dataset" in columns and "metric" in columns:
            # Plots read these to choose among measures. Unlike attrs, they survive a merge or
            # a CSV.
            for field in Measure._fields:
                if field in columns:
                    columns[HEADLINE_COLUMNS[field]] = TEXT
        return columns

    @cached_property
    def computing(self) -> list[str]:
        """Return the names of the options: keywords that change what is computed, unlike filters.

        They are the function's keyword-only parameters, and "baseline" if the table sees one.
        """
        keywords = inspect.getfullargspec(self.function).kwonlyargs
        return [*keywords, "baseline"] if self.sees == "baseline" else keywords

    @cached_property
    def choices(self) -> list[str]:
        """Return every keyword that `Results.table` takes: the options, then the row filters."""
        filters = [column for column, dtype in self.schema.items() if dtype != "float64"]
        if self.built_in:
            filters = [column for column in filters if column not in HEADLINE_COLUMNS.values()]
        if any(column in MODEL_COLUMNS for column in filters):
            filters.append("models")
        return [*self.computing, *filters]

    @property
    def is_check(self) -> bool:
        """Say whether this is one of the checks, whose findings the audit gathers."""
        return self.rows is Finding and self.sees != "engine"

    @property
    def about(self) -> str:
        """Return the first line of the function's docstring."""
        docstring = inspect.getdoc(self.function)
        if docstring is None:
            return ""
        first_line, _, _ = docstring.partition("\n")
        return first_line

    @property
    def built_in(self) -> bool:
        """Say whether the table is tastebook's own.

        Only those are cached, since the cache key covers this package's code and no other.
        """
        return str(self.function.__module__).startswith("tastebook.")

    def frame(self, records: Sequence[Record]) -> pd.DataFrame:
        """Return the records as a DataFrame that has every column, even if it has no rows."""
        columns = {}
        for column, dtype in self.schema.items():
            cells = [record.get(column) for record in records]
            if dtype == "int64" and None in cells:
                dtype = "Int64"  # pandas' integers that may be missing
            columns[column] = pd.Series(cells, dtype=dtype)
        return pd.DataFrame(columns)


def table(
    name: str,
    *,
    rows: type,
    sees: Sees,
    publish: Publish,
    holm: Sequence[str] = (),
    kind: Kind | None = None,
    finish: Finish | None = None,
    download: bool = True,
    further: bool = False,
    needs: Sequence[str] = (),
) -> Callable[[RowFunction], TableSpec]:
    """Declare a result table on a function that yields its rows.

    The function's keyword-only parameters become choices.

    Parameters:
        name: The table's name.
        rows: A `NamedTuple` of `str`, `int`, `float` and `bool` fields. A `Value` field gives four
            columns.
        sees: What one call is given: `"split"` a `Scorer`, `"model"` also a model's name, and
            `"pair"` two. The columns `dataset`, `split` and `model`, or `model_a` and `model_b`,
            are filled in.
        publish: What a book may show: `"whole"`, `"never"`, or a function of the table and the
            minimum group size.
        holm: The columns that make one family of tests. `p_adjusted` then follows `p_value`.
        kind: `"ratings"` or `"pairs"`, to pass over the other data sets.
        finish: A last step on the whole table, which is also given the study's settings.
        download: Whether a built-in table is written to `results/`.
        further: Whether a built-in table is also computed for each extra metric.
        needs: The names of built-in tables that `finish` is given too.

    Returns:
        A decorator. Pass what it returns to `results.table` or `view.table`.

    Example:
        >>> from typing import NamedTuple
        >>> class Bias(NamedTuple):
        ...     bias: tastebook.Value
        >>> @tastebook.table("bias", rows=Bias, sees="model", publish="whole", kind="ratings")
        ... def bias(scorer, model):
        ...     yield Bias(scorer.mean(model, lambda rows: rows["score"] - rows["rating"]))
        >>> list(tastebook.load().table(bias))
        ['dataset', 'split', 'model', 'value', 'ci_low', 'ci_high', 'n']
    """
    if sees not in KEY_COLUMNS:
        raise InputError(f'Table {name}: sees="{sees}". Choose from {quoted(KEY_COLUMNS)}.')
    if publish not in ("whole", "never") and not callable(publish):
        raise InputError(f'Table {name}: publish="{publish}". Give "whole", "never" or a function.')
    if not hasattr(rows, "_fields"):
        raise InputError(f"Table {name}: rows must be a NamedTuple class.")
    return lambda function: TableSpec(
        name, function, rows, sees, publish, holm, kind, finish, download, further, needs
    )


def check(
    sees: Sees, kind: Kind | None = None, *, further: bool = False
) -> Callable[[RowFunction], TableSpec]:
    """Declare a function that yields findings. Each says what it means, and what to do."""
    return lambda function: TableSpec(
        function.__name__, function, Finding, sees, kind=kind, further=further
    )
