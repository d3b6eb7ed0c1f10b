"""Declare a result table or a check. Its schema, cache key, attribute and download follow from the declaration."""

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
Publish = Literal["whole", "never"] | Callable[[pd.DataFrame, int], pd.DataFrame]
Finish = Callable[..., pd.DataFrame]
Maker = Callable[..., Iterable[Any]]
Record = dict[str, Any]
"""A row as the cache holds it."""

PLACE_COLUMNS: dict[Sees, tuple[str, ...]] = {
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


def _schema(rows: type) -> dict[str, Any]:
    """Each column's type. A field that is itself a named tuple stands for its own columns."""
    columns: dict[str, Any] = {}
    for name, hint in get_type_hints(rows).items():
        kind = (
            str
            if get_origin(hint) is Literal
            else next((t for t in get_args(hint) if t is not NoneType), hint)
        )
        if hasattr(kind, "_fields"):
            columns |= _schema(kind)
        elif kind in _DTYPES:
            columns[name] = _DTYPES[kind]
        else:
            raise InputError(
                f"{rows.__name__}.{name} is a {hint}. A column is a str, int, float or bool, or None."
            )
    return columns


def flatten(row: Any) -> Record:
    record: Record = {}
    for name, cell in row._asdict().items():
        record |= flatten(cell) if hasattr(cell, "_fields") else {name: cell}
    return record


@dataclass(frozen=True, eq=False)
class TableSpec:
    name: str
    function: Maker
    rows: type
    sees: Sees
    publish: Publish = "never"
    holm: Sequence[str] = ()
    kind: Kind | None = None
    finish: Finish | None = None
    download: bool = True
    further: bool = False
    """Whether the function is also called for each further metric."""
    needs: Sequence[str] = ()

    @cached_property
    def schema(self) -> dict[str, Any]:
        own = _schema(self.rows)
        columns = {name: TEXT for name in PLACE_COLUMNS[self.sees] if name not in own}
        for name, dtype in own.items():
            columns[name] = dtype
            if name == "p_value" and self.holm:
                columns["p_adjusted"] = "float64"
        if self.built_in and "dataset" in columns and "metric" in columns:
            # Plots read these to choose among measures. Unlike attrs, they survive a merge or a CSV.
            columns |= {
                HEADLINE_COLUMNS[field]: TEXT for field in Measure._fields if field in columns
            }
        return columns

    @cached_property
    def computing(self) -> list[str]:
        """The choices that change what is computed: the function's keyword-only parameters, and any baseline."""
        keywords = inspect.getfullargspec(self.function).kwonlyargs
        return [*keywords, "baseline"] if self.sees == "baseline" else keywords

    @cached_property
    def choices(self) -> list[str]:
        columns = [column for column, dtype in self.schema.items() if dtype != "float64"]
        if self.built_in:
            columns = [column for column in columns if column not in HEADLINE_COLUMNS.values()]
        return [
            *self.computing,
            *columns,
            *(["models"] if set(columns) & set(MODEL_COLUMNS) else []),
        ]

    @property
    def is_check(self) -> bool:
        return self.rows is Finding and self.sees != "engine"

    @property
    def about(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def built_in(self) -> bool:
        """The cache key covers this package's code and no other, so nothing else is stored."""
        return str(self.function.__module__).startswith("tastebook.")

    def frame(self, records: Sequence[Record]) -> pd.DataFrame:
        columns = {}
        for column, dtype in self.schema.items():
            cells = [record.get(column) for record in records]
            columns[column] = pd.Series(
                cells, dtype="Int64" if dtype == "int64" and None in cells else dtype
            )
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
) -> Callable[[Maker], TableSpec]:
    """Declare a result table on a function that yields its rows. Its keyword-only parameters become choices.

    Parameters:
        name: The table's name.
        rows: A `NamedTuple` of `str`, `int`, `float` and `bool` fields. A `Value` field gives four columns.
        sees: What one call is given: `"split"` a `Scorer`, `"model"` also a model's name, and `"pair"` two. The
            columns `dataset`, `split` and `model`, or `model_a` and `model_b`, are filled in.
        publish: What a book may show: `"whole"`, `"never"`, or a function of the table and the minimum group size.
        holm: The columns that make one family of tests. `p_adjusted` then follows `p_value`.
        kind: `"ratings"` or `"pairs"`, to pass over the other data sets.
        finish: A last step on the whole table, which is also given the study's settings.
        download: Whether a built-in table is written to `results/`.
        further: Whether a built-in table is also computed for each further metric.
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
    if sees not in PLACE_COLUMNS:
        raise InputError(f'Table {name}: sees="{sees}". Choose from {quoted(PLACE_COLUMNS)}.')
    if publish not in ("whole", "never") and not callable(publish):
        raise InputError(f'Table {name}: publish="{publish}". Give "whole", "never" or a function.')
    if not hasattr(rows, "_fields"):
        raise InputError(f"Table {name}: rows must be a NamedTuple class.")
    return lambda function: TableSpec(
        name, function, rows, sees, publish, holm, kind, finish, download, further, needs
    )


def check(
    sees: Sees, kind: Kind | None = None, *, further: bool = False
) -> Callable[[Maker], TableSpec]:
    """Declare a function that yields findings. Each says what it means, and what to do."""
    return lambda function: TableSpec(
        function.__name__, function, Finding, sees, kind=kind, further=further
    )
