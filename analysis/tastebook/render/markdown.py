"""Text and tables as Markdown."""

import re

from tastebook.render.blocks import Cell, FormattedTable


def escape(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>|$&~#!])", r"\\\1", " ".join(text.split()))


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
    return f"{text}{escape(cell.mark)} {escape(f'{cell.after} {cell.detail}')}".strip()


def render(table: FormattedTable) -> str:
    rows = [
        list(map(escape, table.full_header)),
        [":--" if i < table.text_columns else ":-:" for i in range(len(table.header))],
        *([_cell(cell) for cell in row] for row in table.cells),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{escape(table.caption)}\n"
