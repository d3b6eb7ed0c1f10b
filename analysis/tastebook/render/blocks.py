"""What a chapter is made of. All text in a block is plain; each renderer escapes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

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
    after: str = ""
    """Follows the value on its line, as a standard deviation does."""


@dataclass(frozen=True)
class FormattedTable:
    """`spans` is a header row above `header`, as (text, columns). The first `text_columns` are set flush left."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    spans: Sequence[tuple[str, int]] = ()
    text_columns: int = 1
    folded: str = ""
    """If given, the book folds the table away under these words."""

    @property
    def full_header(self) -> list[str]:
        above = [text for text, width in self.spans for _ in range(width)] or [""] * len(
            self.header
        )
        return [
            f"{span}: {text}" if span else text
            for span, text in zip(above, self.header, strict=True)
        ]

    @property
    def cells(self) -> list[list[Cell]]:
        return [
            [Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows
        ]


@dataclass(frozen=True, eq=False)
class Notices:
    findings: pd.DataFrame


@dataclass(frozen=True)
class Downloads:
    """Links to result tables, by name, with what each holds."""

    tables: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Picture:
    """One image or a pair, each a JPEG thumbnail or None if it was not found."""

    images: Sequence[bytes | None]
    note: str
    prompt: str


@dataclass(frozen=True, eq=False)
class Sheet:
    """Rows of pictures under their titles. `table` is what they were made from."""

    strips: Mapping[str, Sequence[Picture]]
    caption: str
    table: pd.DataFrame
    name: str | None = None
    """The name of its exported files, unless `show` is given another."""


Block = Heading | Text | FormattedTable | Notices | Downloads | Sheet
Blocks = Iterator[Block]
