"""A table as it was read, which can say where each of its rows came from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.core.findings import Finding, Severity
from tastebook.core.study import InputFile, Kind

SOURCE = "\0source"
"""The column that names each row's file, in a table that was joined from several."""


def refuse_repeated(columns: pd.Index, name: str) -> None:
    if columns.has_duplicates:
        raise InputError(f"{name}: the column {quoted(columns[columns.duplicated()])} occurs twice. Drop one.")


@dataclass(frozen=True, eq=False)
class Table:
    """The frame's index holds row numbers as the user would count them.

    `decimal` is the decimal mark, where it is declared or follows from the separator. `sparse` says that a model may
    leave a whole split blank, as where several models share a file. `dots_group` says that 1.000 is a thousand.
    """

    frame: pd.DataFrame
    name: str
    unit: str = "row"
    decimal: str | None = None
    sparse: bool = False
    dots_group: bool = False

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    @property
    def columns(self) -> list[str]:
        return [column for column in self.frame.columns if column != SOURCE]

    @property
    def public_name(self) -> str:
        return Path(self.name).name

    def where(self, position: Any) -> str:
        name = self.frame[SOURCE].iloc[position] if SOURCE in self else self.name
        return f"{name}, {self.unit} {self.frame.index[position]}"

    def having(self, frame: pd.DataFrame) -> "Table":
        return replace(self, frame=frame)


@dataclass(eq=False)
class Log:
    """What loading a study has read, and what it has to tell the reader."""

    findings: list[Finding] = field(default_factory=list)
    inputs: list[InputFile] = field(default_factory=list)
    dataset: str | None = None
    model: str | None = None
    file: str = ""
    """What findings call the file being read: the last part of the path as given, never a shard's own name."""

    def about(self, dataset: str | None, model: str | None = None) -> "Log":
        return replace(self, dataset=dataset, model=model)

    def add(self, severity: Severity, code: str, message: str) -> None:
        self.findings.append(Finding(severity, code, self.dataset, self.model, message))


@dataclass(frozen=True)
class Origin:
    """What reading predictions needs to know of the gold file.

    `human` names its columns that hold judgements or attributes. `keys` is the table, if its row order is defined.
    """

    human: Collection[str] = ()
    keys: Table | None = None
    users: Collection[str] = ()


@dataclass(eq=False)
class Judgements:
    """Human judgements in tastebook's layout, with any tables of attributes that came with them."""

    table: Table
    kind: Kind
    users: list[Table] = field(default_factory=list)
    items: list[Table] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
