"""Lay out a user's own tables: a DataFrame, a table of estimates, or a pandas Styler.

Each becomes a `FormattedTable`, whose text is plain. So it is escaped, and written as HTML, LaTeX
and Markdown, by the same code as the book's own tables.
"""

import copy
import math
from typing import Any

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.render.text import to_csv

_ESTIMATE_COLUMNS = ["value", "se", "ci_low", "ci_high", "p_value"]
_USUAL_DECIMALS = 3
_MOST_DECIMALS = 8


def _holds_estimates(frame: pd.DataFrame) -> bool:
    """Say whether a frame has the columns that `tastebook.estimate` returns, with numbers."""
    if any(list(frame.columns).count(column) != 1 for column in _ESTIMATE_COLUMNS):
        return False
    return all(pd.api.types.is_numeric_dtype(frame[column]) for column in _ESTIMATE_COLUMNS)


def _index_has_labels(frame: pd.DataFrame) -> bool:
    """Say whether a frame's index tells what its rows are, and does not just number them."""
    if any(name is not None for name in frame.index.names):
        return True
    if not pd.api.types.is_integer_dtype(frame.index):
        return True
    # Estimates with no other column have only their index to go by, which may be k, say.
    only_estimates = list(frame.columns) == _ESTIMATE_COLUMNS
    return only_estimates and list(frame.index) != [0]


def _header_text(column: object) -> str:
    levels = column if isinstance(column, tuple) else (column,)
    return ": ".join(str(level) for level in levels if level != "")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame with one row of text for its header, and its row labels as first columns."""
    header = [_header_text(column) for column in frame.columns]
    if _index_has_labels(frame):
        header = ["" if name is None else str(name) for name in frame.index.names] + header
        frame = frame.reset_index(allow_duplicates=True)
    return frame.set_axis(header, axis=1)


def exact_csv(frame: pd.DataFrame) -> bytes:
    """Return a frame as CSV, with its row labels, and with its numbers at full precision."""
    flat = _flat(frame)
    # A user's headers may repeat or be empty, so the columns go by position until they are written.
    numbered = flat.set_axis([str(position) for position in range(flat.shape[1])], axis=1)
    categorical = numbered.select_dtypes("category").columns
    return to_csv(numbered.astype(dict.fromkeys(categorical, object)), header=list(flat.columns))


def from_frame(frame: pd.DataFrame, caption: str) -> FormattedTable:
    """Lay out a DataFrame: as the book's tables are if it holds estimates, and else as it is."""
    flat = _flat(frame).reset_index(drop=True)
    if not _holds_estimates(flat):
        return words.plain_table(flat, caption)

    labels = flat.drop(columns=_ESTIMATE_COLUMNS)
    rows = []
    for label, estimate in zip(
        labels.to_numpy(dtype=object), records(flat[_ESTIMATE_COLUMNS]), strict=True
    ):
        rows.append([*map(words.plain, label), *_estimate_cells(estimate)])
    header = [*labels.columns, "Estimate", "SE", "p"]
    return FormattedTable(caption, header, rows, text_columns=labels.shape[1])


def _estimate_cells(row: Any) -> list[Cell | str]:
    """Return the cells of one estimate: its value over its interval, its error and its p-value."""
    # A user's statistic may be on any scale, such as a change per year of age. So it gets enough
    # decimals to show the first digit of its standard error.
    decimals = _USUAL_DECIMALS
    if pd.notna(row.se) and 10**-_MOST_DECIMALS <= row.se < 1:
        decimals = max(decimals, -math.floor(math.log10(row.se)))

    def number(value: float) -> str:
        return words.NO_VALUE if pd.isna(value) else f"{value:z.{decimals}f}".replace("-", "−")

    value = Cell(number(row.value))
    if pd.notna(row.ci_low):
        low = number(row.ci_low)
        high = number(row.ci_high)
        value = Cell(value.text, detail=f"[{low}, {high}]", interval=(low, high))
    return [value, number(row.se), words.p_value(row.p_value)]


def from_styler(styler: Any, caption: str) -> FormattedTable:
    """Lay out a Styler, with its number formats, its cells' styles and its hidden parts.

    A Styler's own HTML takes the data for markup, and has a random ID. So we give it a template
    that only hands over the formatted cells. The pandas guide describes this under "Subclassing".
    """
    parts: dict[str, Any] = {}
    styler = copy.deepcopy(styler)
    styler.template_html = styler.env.from_string(
        "{{ keep(head=head, body=body, styles=cellstyle + cellstyle_index) }}"
    )
    styler.to_html(keep=parts.update, sparse_index=False, sparse_columns=False)

    style_of_cell = {}
    for style in parts["styles"]:
        for cell_id in style["selectors"]:
            style_of_cell[cell_id] = dict(style["props"])
    body = [_visible(row) for row in parts["body"]]
    rows = []
    for row in body:
        rows.append([_styled_cell(cell, style_of_cell.get(cell.get("id"), {})) for cell in row])

    first_row = body[0] if body else []
    n_label_columns = sum(cell["type"] == "th" for cell in first_row)
    header = [""] * len(first_row)
    for position, cells in enumerate(zip(*map(_visible, parts["head"]), strict=True)):
        # Above the row labels, only the last row names them. The others name the columns' levels.
        naming = cells[-1:] if position < n_label_columns else cells
        header[position : position + 1] = [_header_text(tuple(map(_styled_text, naming)))]

    if not caption and styler.caption:
        # A Styler's caption may be a pair of a full and a short one.
        caption = styler.caption if isinstance(styler.caption, str) else styler.caption[0]
    return FormattedTable(caption, header, rows, text_columns=n_label_columns)


def _visible(row: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [cell for cell in row if cell.get("is_visible", True)]


def _styled_text(cell: dict[str, Any]) -> str:
    return "" if "blank" in cell["class"].split() else str(cell["display_value"])


def _styled_cell(cell: dict[str, Any], style: dict[str, str]) -> Cell:
    css = "; ".join(f"{name}: {value}" for name, value in style.items())
    return Cell(_styled_text(cell), bold=style.get("font-weight") == "bold", css=css)
