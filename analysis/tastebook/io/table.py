"""The objects that the steps of reading hand to one another.

A `Table` holds a file's cells, and can say where each row came from. A `Log` collects the notes
and warnings for the reader. `Judgements` is a table of human answers once its columns are mapped,
and its `Origin` is what the reader of predictions needs to know about it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.core.findings import Finding, Severity
from tastebook.core.study import InputFile, Kind
from tastebook.io import names
from tastebook.io.file_spec import File

HIDDEN = "\0"
"""Begins the name of a column that is no attribute, but may tell rows apart."""
SOURCE = HIDDEN * 2
"""The column that names each row's file, in a table that was joined from several."""
LOADERS_PAGE = "The manual's page docs/loaders.md has loaders to copy."


def refuse_repeated(columns: pd.Index, name: str) -> None:
    if columns.has_duplicates:
        raise InputError(
            f"{name}: the column {quoted(columns[columns.duplicated()])} occurs twice. Drop one."
        )


@dataclass(frozen=True, eq=False)
class Table:
    """One file's cells. The frame's index holds row numbers as the user would count them."""

    frame: pd.DataFrame
    name: str
    unit: str = "row"
    decimal: str | None = None
    """The decimal mark, where it is declared or follows from the separator."""
    dots_group: bool = False
    """Whether 1.000 is a thousand."""
    headless: bool = False
    """Whether the file has no row of headers."""
    given: tuple[str, ...] = ()
    """The columns that came from placeholders in the path."""
    opaque: tuple[str, ...] = ()
    """The file's columns of objects or bytes, which the frame lacks."""
    missing: int = 0
    """How many rows or cells were left out for holding one of the `missing_values`."""
    slashes: Mapping[str, int] = field(default_factory=dict)
    """How many times each ID of several columns was joined."""
    sparse: bool = False
    """Whether a model may leave a whole split blank, as where several models share a file."""
    winner_first: bool = False
    """Whether score_a is for the image that people chose, whichever side that was on."""
    explanation: str = ""
    """Which of the file's columns was taken for what, where a refusal should say so."""

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    @property
    def columns(self) -> list[str]:
        return [column for column in self.frame.columns if not column.startswith(HIDDEN)]

    @property
    def public_name(self) -> str:
        return Path(self.name).name

    def matching(self, column: str) -> str | None:
        """Return the one column of this name, but for case, spaces and punctuation, or None."""
        if column in self:
            return column
        close = [name for name in self.columns if names.plain(name) == names.plain(column)]
        return close[0] if len(close) == 1 else None

    def find(self, column: str) -> str:
        """Return the column that `matching` finds, or refuse the name."""
        header = self.matching(column)
        if header is not None:
            return header
        if column in self.opaque:
            raise InputError(
                f'{self.name}: "{column}" holds objects or bytes. Name one of its keys, or give a '
                f"`loader`. {LOADERS_PAGE}"
            )
        suggestion = suggest(column, [*self.columns, *self.opaque])
        raise InputError(f'{self.name}: has no column "{column}". {suggestion}')

    def where(self, position: Any) -> str:
        """Return a row's place for a message, such as "ratings.csv, row 12"."""
        name = self.frame[SOURCE].iloc[position] if SOURCE in self else self.name
        return f"{name}, {self.unit} {self.frame.index[position]}"

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add to a refusal which column was taken for what: a wrong one is often the cause."""
        try:
            yield
        except InputError as error:
            if not self.explanation:
                raise
            *earlier, last = error.problems
            gap = "\n" if "\n" in last else " "
            raise type(error)(*earlier, f"{last}{gap}{self.explanation}") from None

    def having(self, frame: pd.DataFrame) -> "Table":
        """Return a table from the same file, with other cells."""
        return replace(self, frame=frame)


@dataclass(eq=False)
class Log:
    """What loading a study has read, and what it has to tell the reader."""

    findings: list[Finding] = field(default_factory=list)
    inputs: list[InputFile] = field(default_factory=list)
    dataset: str | None = None
    model: str | None = None
    file: str = ""
    """What findings call the file being read: the end of the given path, never a shard's name."""
    loaders: Path | None = None
    """The folder that loaders are imported from. Without one, none is run."""
    excluded: set[str] = field(default_factory=set)
    """Those of the study's `exclude_users` who were found."""

    def about(self, dataset: str | None, model: str | None = None) -> "Log":
        return replace(self, dataset=dataset, model=model)

    def add(self, severity: Severity, code: str, message: str) -> None:
        self.findings.append(Finding(severity, code, self.dataset, self.model, message))


@dataclass(frozen=True)
class Origin:
    """What reading predictions needs to know of the gold file: the file of human judgements."""

    kind: Kind | None = None
    human: Collection[str] = ()
    """The gold file's columns that hold judgements or declared attributes."""
    parts: Mapping[str, list[str]] = field(default_factory=dict)
    """The columns of each ID that is made of several, and of a declared dimension."""
    keys: Table | None = None
    """The gold file's rows, for matching predictions by position. None if they have no order."""
    users: Collection[str] = ()
    dimensions: Collection[str] = ()
    items: Sequence[Table] = ()
    """The tables of items, which may list images that nobody judged."""
    is_answer: Callable[[Table, File], bool] = lambda table, file: False
    """Says whether a table of predictions copies the judgements."""


@dataclass(eq=False)
class Judgements:
    """Human judgements in tastebook's layout, with any tables of attributes that came with them."""

    table: Table
    kind: Kind
    users: list[Table] = field(default_factory=list)
    items: list[Table] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    presumed: str | None = None
    """The header of a column that was taken for the dimension by its name alone."""
    repeats: bool = False
    """Whether rows with one key are known to be repeats."""
    lower_is_better: bool = False
    images: Path | None = None
    """The folder that image paths start from, if it is not the file's."""
    archives: tuple[str, ...] = ()
