"""The pieces that a chapter is made of: headings, text, tables, findings and pictures.

A block says what to show, and nothing about the format. All of its text is plain, and the `html`,
`latex` and `markdown` modules each escape it in their own way.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Heading:
    """The title of a part of a page."""

    text: str


@dataclass(frozen=True)
class Text:
    """Paragraphs, with a blank line between them."""

    text: str


@dataclass(frozen=True)
class Cell:
    """A cell of a table. `detail`, such as an interval, is set small. `mark` is a superscript."""

    text: str
    detail: str = ""
    bold: bool = False
    mark: str = ""
    after: str = ""
    """Follows the value on its line, as a standard deviation does."""
    interval: tuple[str, str] | None = None
    """The two ends, where `detail` is an interval. A CSV file gives each a column."""
    css: str = ""
    """The style that a user's Styler gave it. Only HTML shows it."""


@dataclass(frozen=True)
class FormattedTable:
    """A table whose numbers have already been written as text.

    `spans` is an optional header row above `header`. Each span is its text and the number of
    columns that it covers. The first `text_columns` columns are set flush left.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    spans: Sequence[tuple[str, int]] = ()
    text_columns: int = 1
    folded: str = ""
    """If given, the book folds the table away under these words."""

    @property
    def full_header(self) -> list[str]:
        """Return each column's name with its span's, for formats that have one header row."""
        if not self.spans:
            return list(self.header)
        span_of_column = []
        for text, n_columns in self.spans:
            span_of_column += [text] * n_columns
        return [
            f"{span}: {text}" if span else text
            for span, text in zip(span_of_column, self.header, strict=True)
        ]

    @property
    def cells(self) -> list[list[Cell]]:
        """Return the rows, with every bare string made a `Cell`."""
        rows = []
        for row in self.rows:
            rows.append([Cell(cell) if isinstance(cell, str) else cell for cell in row])
        return rows


@dataclass(frozen=True, eq=False)
class Notices:
    """Rows of the `findings` table, to be shown as coloured boxes."""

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
