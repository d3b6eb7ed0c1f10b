"""Write text and tables as Markdown, for a README or a pull request."""

import re

from tastebook.render.blocks import Cell, FormattedTable


def escape(text: str) -> str:
    """Return Markdown that shows any text as it is, on one line."""
    return re.sub(r"([\\`*_{}\[\]<>|$&~#!])", r"\\\1", " ".join(text.split()))


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
    extras = escape(f"{cell.after} {cell.detail}")
    return f"{text}{escape(cell.mark)} {extras}".strip()


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def render(table: FormattedTable) -> str:
    """Return a table with its caption under it."""
    header = [escape(name) for name in table.full_header]
    alignments = [":--" if i < table.text_columns else ":-:" for i in range(len(header))]
    lines = [_row(header), _row(alignments)]
    for row in table.cells:
        lines.append(_row([_cell(cell) for cell in row]))
    return "".join(lines) + f"\n{escape(table.caption)}\n"
