"""Blocks as HTML, with all text escaped."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from urllib.parse import quote

from tastebook.core.errors import pluralise
from tastebook.core.files import template_folder
from tastebook.render import latex
from tastebook.render.blocks import (
    Block,
    Cell,
    Downloads,
    FormattedTable,
    Heading,
    Notices,
    Picture,
    Sheet,
    Text,
)
from tastebook.render.rows import records
from tastebook.render.text import grid_to_csv
from tastebook.render.words import subject

_NOTICE_STYLES = {"serious": "danger", "warning": "warning", "note": "note"}


def anchor(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:8]) or "part"


def fold(words: str, markup: str) -> str:
    return (
        f'<details class="tb-fold"><summary>{escape(words)}</summary>\n{markup}</details>\n'
        if markup
        else ""
    )


def heading(text: str, name: str) -> str:
    link = f'<a class="headerlink" href="#{name}" title="Link to this heading">#</a>'
    return f'<h3 class="tb-heading" id="{name}">{escape(text)}{link}</h3>\n'


def tabs(parts: Sequence[tuple[str, str]], name: str) -> str:
    """Radio buttons and the style sheet do the switching, so it needs no script."""
    each = (
        f'<input type="radio" name="{name}" id="{name}-{i}"{"" if i else " checked"}>'
        f'<label for="{name}-{i}">{escape(title)}</label>\n<div class="tb-panel">{markup}</div>\n'
        for i, (title, markup) in enumerate(parts)
    )
    return f'<div class="tb-tabs">{"".join(each)}</div>'


def _cell(cell: Cell, text: bool) -> str:
    content = f"<strong>{escape(cell.text)}</strong>" if cell.bold else escape(cell.text)
    content += f"<sup>{escape(cell.mark)}</sup>" if cell.mark else ""
    content += f" <small>{escape(cell.detail)}</small>" if cell.detail else ""
    return f'<td class="{"tb-text" if text else "tb-number"}">{content}</td> '  # search splits words at spaces alone


def _downloads(table: FormattedTable, simulated: bool) -> str:
    """The files are in the links, so they hold what the page shows and no more."""
    table = replace(table, caption=f"Simulated data. {table.caption}") if simulated else table
    name = anchor(table.caption)
    files = {
        "LaTeX": ("tex", latex.render(table, name, intervals=True).encode()),
        "CSV": ("csv", grid_to_csv(table)),
    }
    return " · ".join(
        f'<a download="{name}.{suffix}" href="data:text/plain;charset=utf-8,{quote(content, safe="/,=")}">{label}</a>'
        for label, (suffix, content) in files.items()
    )


def table(table: FormattedTable, caption: str, simulated: bool) -> str:
    """`caption` is shown, and the table's own is in its downloads."""
    spans = "".join(
        f'<th colspan="{width}" class="tb-span">{escape(text)}</th> ' for text, width in table.spans
    )
    header = "".join(
        f'<th scope="col" class="{"tb-text" if i < table.text_columns else "tb-number"}">{escape(text)}</th> '
        for i, text in enumerate(table.header)
    )
    body = "".join(
        f"<tr>{''.join(_cell(cell, i < table.text_columns) for i, cell in enumerate(row))}</tr>"
        for row in table.cells
    )
    html = (
        f'<div class="tb-scroll" tabindex="0"><table class="tb-table"><thead>{f"<tr>{spans}</tr>" if spans else ""}'
        f"<tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
        f'<p class="tb-caption">{escape(caption)} {_downloads(table, simulated)}</p>\n'
    )
    return fold(table.folded, html) if table.folded else html


def _notices(notices: Notices) -> str:
    """One box for each kind of finding. What it says again of the same model, as on another split, is folded."""
    boxes, labels = [], notices.findings.attrs.get("labels", {})
    for (severity, code), found in notices.findings.groupby(["severity", "code"], sort=False):
        first: list[str] = []
        again: list[str] = []
        for row, repeated in zip(
            records(found), found.duplicated(["dataset", "model"]), strict=True
        ):
            about = subject(row, labels)
            line = f"<p>{f'<strong>{escape(about)}.</strong> ' if about else ''}{escape(row.message)}</p>\n"
            (again if repeated or len(first) > 2 else first).append(line)
        title = f"{severity.capitalize()}: {code.replace('_', ' ')}"
        boxes.append(
            f'<div class="admonition {_NOTICE_STYLES[severity]} tb-finding"><p class="admonition-title">{escape(title)}'
            f"</p>\n{''.join(first)}{fold(pluralise(len(again), 'more finding') + ' of this kind', ''.join(again))}</div>"
        )
    return "".join(boxes)


def _figure(content: str, caption: str, name: str | None, formats: Iterable[str]) -> str:
    files = " · ".join(
        f'<a href="../figures/{name}.{kind}" download>{kind.upper().replace("TEX", "LaTeX")}</a>'
        for kind in formats
    )
    return (
        f'<figure class="tb-figure">{content}<figcaption class="tb-caption">{escape(caption)}'
        f"{f' {files}' if name else ''}</figcaption></figure>\n"
    )


def _image(content: bytes, kind: str, alt: str) -> str:
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def figure(svg: bytes, caption: str, name: str | None, formats: Iterable[str]) -> str:
    """`name` is that of the figure's files, if it has any."""
    return _figure(
        f'<div class="tb-plot">{_image(svg, "svg+xml", caption or "A figure")}</div>',
        caption,
        name,
        formats,
    )


def _picture(picture: Picture) -> str:
    images = "".join(
        _image(one, "jpeg", picture.prompt or picture.note) if one else "<span>no image</span>"
        for one in picture.images
    )
    prompt = f'<small title="{escape(picture.prompt)}">{escape(picture.prompt)}</small>'
    return f'<li><div class="tb-images">{images}</div>{escape(picture.note)} {prompt}</li>\n'


def sheet(pictures: Sheet, caption: str, name: str | None, formats: Iterable[str]) -> str:
    strips = "".join(
        f'<p class="tb-strip">{escape(title)}</p>\n<ul class="tb-pictures tb-of-{len(strip[0].images)}">'
        f"{''.join(map(_picture, strip))}</ul>"
        for title, strip in pictures.strips.items()
    )
    return _figure(strips, caption, name, formats)


def style() -> str:
    """A book carries the style sheet; a notebook by itself needs it once."""
    return f"<style>{(template_folder() / 'book/_static/tastebook.css').read_text('utf-8')}</style>"


def standalone(blocks: Iterable[Block], *, simulated: bool) -> str:
    """Return blocks as HTML that carries its own style sheet, for Jupyter outside a book."""
    markup = "".join(render(block, links=False, simulated=simulated) for block in blocks)
    return f'<div class="tb">{style()}{markup}</div>'


def render(block: Block, *, links: bool, simulated: bool) -> str:
    """`links` says whether the book's downloads exist."""
    match block:
        case Heading(text):
            return heading(text, anchor(text))
        case Text(text):
            return "".join(f"<p>{escape(paragraph)}</p>\n" for paragraph in text.split("\n\n"))
        case FormattedTable():
            return table(block, block.caption, simulated)
        case Notices():
            return _notices(block)
        case Downloads(tables) if links:
            items = (
                f'<li><a href="../results/{name}.csv" download>{name}.csv</a>: {escape(what)}</li>\n'
                for name, what in tables
            )
            return f"<ul>{''.join(items)}</ul>"
        case _:
            return (
                "<p>A book made by <code>tastebook build</code> links its result tables here.</p>"
            )
