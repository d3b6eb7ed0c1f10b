"""Blocks as HTML, with all text escaped."""

import base64
from collections.abc import Iterable
from html import escape

from tastebook.core.files import template_folder
from tastebook.render.blocks import Block, Cell, Downloads, Grid, Heading, Notices, Text
from tastebook.render.rows import records
from tastebook.render.words import subject

_NOTICE_STYLES = {"serious": "danger", "warning": "warning", "note": "note"}


def _cell(cell: Cell, text: bool) -> str:
    content = f"<strong>{escape(cell.text)}</strong>" if cell.bold else escape(cell.text)
    content += f"<sup>{escape(cell.mark)}</sup>" if cell.mark else ""
    content += f" <small>{escape(cell.detail)}</small>" if cell.detail else ""
    return f'<td class="{"tb-text" if text else "tb-number"}">{content}</td>'


def _table(table: Grid) -> str:
    spans = "".join(f'<th colspan="{width}" class="tb-span">{escape(text)}</th>' for text, width in table.spans)
    header = "".join(
        f'<th scope="col" class="{"tb-text" if i < table.text_columns else "tb-number"}">{escape(text)}</th>'
        for i, text in enumerate(table.header)
    )
    body = "".join(
        f"<tr>{''.join(_cell(cell, i < table.text_columns) for i, cell in enumerate(row))}</tr>" for row in table.cells
    )
    html = (
        f'<div class="tb-scroll" tabindex="0"><table class="tb-table"><thead>{f"<tr>{spans}</tr>" if spans else ""}'
        f'<tr>{header}</tr></thead><tbody>{body}</tbody></table></div><p class="tb-caption">{escape(table.caption)}</p>'
    )
    return (
        f'<details class="tb-fold"><summary>{escape(table.folded)}</summary>{html}</details>' if table.folded else html
    )


def _notices(notices: Notices) -> str:
    """One box for each kind of finding, so that the same thing about several models reads as one."""
    boxes = []
    for (severity, code), found in notices.findings.groupby(["severity", "code"], sort=False):
        lines = []
        for row in records(found):
            about = subject(row)
            lines.append(f"<p>{f'<strong>{escape(about)}.</strong> ' if about else ''}{escape(row.message)}</p>")
        title = f"{severity.capitalize()}: {code.replace('_', ' ')}"
        boxes.append(
            f'<div class="admonition {_NOTICE_STYLES[severity]} tb-finding">'
            f'<p class="admonition-title">{escape(title)}</p>{"".join(lines)}</div>'
        )
    return "".join(boxes)


def figure(svg: bytes, caption: str, name: str | None, formats: Iterable[str]) -> str:
    """`name` is that of the figure's files, if it has any."""
    files = " · ".join(f'<a href="../figures/{name}.{kind}" download>{kind.upper()}</a>' for kind in formats)
    return (
        f'<figure class="tb-figure"><div class="tb-scroll"><img alt="{escape(caption or "A figure")}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"></div>'
        "<figcaption "
        f'class="tb-caption">{escape(caption)}{f" Download: {files}" if name else ""}</figcaption></figure>'
    )


def style() -> str:
    """A book carries the style sheet; a notebook by itself needs it once."""
    return f"<style>{(template_folder() / 'book/_static/tastebook.css').read_text('utf-8')}</style>"


def render(block: Block, *, links: bool) -> str:
    """`links` says whether the book's downloads exist."""
    match block:
        case Heading(text):
            return f'<h3 class="tb-heading">{escape(text)}</h3>'
        case Text(text):
            return "".join(f"<p>{escape(paragraph)}</p>" for paragraph in text.split("\n\n"))
        case Grid():
            return _table(block)
        case Notices():
            return _notices(block)
        case Downloads(tables) if links:
            items = (
                f'<li><a href="../results/{name}.csv" download>{name}.csv</a>: {escape(what)}</li>'
                for name, what in tables
            )
            return f"<ul>{''.join(items)}</ul>"
        case _:
            return "<p>A book made by <code>tastebook build</code> links its result tables here.</p>"
