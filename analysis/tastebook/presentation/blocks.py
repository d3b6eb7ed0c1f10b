"""What a chapter is made of. All text in a block is plain; each renderer escapes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Cell:
    """`detail` is set small, as for an interval; `mark` is a superscript."""

    text: str
    detail: str = ""
    bold: bool = False
    mark: str = ""


@dataclass(frozen=True)
class Table:
    """`spans` is a header row above `header`, as (text, columns). The first `text_columns` are set flush left."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    spans: Sequence[tuple[str, int]] = ()
    text_columns: int = 1
    folded: str = ""
    """If given, the book folds the table away under these words."""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]


@dataclass(frozen=True, eq=False)
class Chart:
    """`plot` names a function of the plots module, so that listing charts does not load matplotlib."""

    name: str
    plot: str
    data: pd.DataFrame
    caption: str

    def labelled(self, simulated: bool) -> "Chart":
        return replace(self, caption=f"Simulated data. {self.caption}") if simulated else self


@dataclass(frozen=True, eq=False)
class Notices:
    findings: pd.DataFrame


@dataclass(frozen=True)
class Downloads:
    """Links to result tables, by name, with what each holds."""

    tables: Sequence[tuple[str, str]]


Block = Heading | Text | Table | Chart | Notices | Downloads
Blocks = Iterator[Block]
