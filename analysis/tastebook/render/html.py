"""Write blocks as HTML, for the book and for Jupyter.

Every piece of text is escaped here, since names and prompts come from users' files. An argument
called `markup` is HTML already. The classes that start with "tb-" are styled in tastebook.css.
"""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from tastebook.core.errors import pluralise
from tastebook.core.files import template_folder
from tastebook.core.findings import title_of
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
from tastebook.render.text import formatted_to_csv
from tastebook.render.words import subject

_NOTICE_STYLES = {"serious": "danger", "warning": "warning", "note": "note"}
_MAX_UNFOLDED_FINDINGS = 3
_WORDS_IN_ANCHOR = 8
_TABLE_DOWNLOAD = re.compile(r'<a download="([a-z0-9-]+)\.(tex|csv)" href="(data:[^"]*)"')


class Tab(NamedTuple):
    """A tab's title and content.

    `dataset` lets the book's script open it when the reader picks that data set in another tab bar.
    """

    title: str
    markup: str
    dataset: str


def anchor(text: str) -> str:
    """Return the first words of a text in a form that is safe as an ID and as a file name."""
    safe_words = re.findall(r"[a-z0-9]+", text.lower())
    if not safe_words:
        return "part"
    return "-".join(safe_words[:_WORDS_IN_ANCHOR])


def fold(words: str, markup: str) -> str:
    """Hide markup until the reader clicks on `words`. Return "" if there is nothing to hide."""
    if not markup:
        return ""
    return f'<details class="tb-fold"><summary>{escape(words)}</summary>\n{markup}</details>\n'


def heading(text: str, name: str) -> str:
    """Return a heading that can be linked to as `#name`."""
    link = f'<a class="headerlink" href="#{name}" title="Link to this heading">#</a>'
    return f'<h3 class="tb-heading" id="{name}">{escape(text)}{link}</h3>\n'


def tabs(parts: Sequence[Tab], name: str) -> str:
    """Return tabs, with the first one open. A single part gets its title, and no tab bar.

    Radio buttons and the style sheet do the switching. The book's script only links the tab bars.
    """
    if len(parts) == 1:
        return f'<p class="tb-subject">{escape(parts[0].title)}</p>\n{parts[0].markup}'
    panels = []
    for i, tab in enumerate(parts):
        checked = " checked" if i == 0 else ""
        panels.append(
            f'<input type="radio" name="{name}" id="{name}-{i}"{checked}>'
            f'<label for="{name}-{i}" data-dataset="{escape(tab.dataset)}">'
            f"{escape(tab.title)}</label>\n"
            f'<div class="tb-panel">{tab.markup}</div>\n'
        )
    return f'<div class="tb-tabs">{"".join(panels)}</div>'


def paragraphs(text: str, models: Iterable[str] = ()) -> str:
    """Return text as paragraphs, with the labels of models in bold."""
    return "".join(f"<p>{_with_bold(part, models)}</p>\n" for part in text.split("\n\n"))


def _with_bold(text: str, labels: Iterable[str]) -> str:
    """Escape text, and set each label in bold where it stands as a whole word."""
    longest_first = sorted(filter(None, labels), key=len, reverse=True)
    if not longest_first:
        return escape(text)
    any_label = "|".join(re.escape(label) for label in longest_first)
    # "CLIP" is no whole word in "CLIP-IQA", nor is "v2" in "v2.1".
    whole_label = rf"(?<![\w.-])({any_label})(?![\w-]|[.,]\d)"
    # The text is split first, so that a model called "amp" is not found in "&amp;".
    markup = ""
    for position, piece in enumerate(re.split(whole_label, text)):
        is_label = position % 2 == 1
        markup += f"<strong>{escape(piece)}</strong>" if is_label else escape(piece)
    return markup


def terms(definitions: str) -> str:
    """Return a line of definitions, or "" if there are none."""
    return f'<p class="tb-terms">{escape(definitions)}</p>\n' if definitions else ""


def _column_class(table: FormattedTable, column: int) -> str:
    return "tb-text" if column < table.text_columns else "tb-number"


def _cell(cell: Cell, css_class: str) -> str:
    content = escape(cell.text)
    if cell.bold:
        content = f"<strong>{content}</strong>"
    if cell.mark:
        content += f"<sup>{escape(cell.mark)}</sup>"
    if cell.detail:
        content += f" <small>{escape(cell.detail)}</small>"
    style = f' style="{escape(cell.css)}"' if cell.css else ""
    # The book's search splits words at spaces alone, so one follows every cell.
    return f'<td class="{css_class}"{style}>{content}</td> '


def _header_rows(table: FormattedTable) -> str:
    spans = ""
    for text, n_columns in table.spans:
        spans += f'<th colspan="{n_columns}" class="tb-span">{escape(text)}</th> '
    names = ""
    for column, text in enumerate(table.header):
        names += f'<th scope="col" class="{_column_class(table, column)}">{escape(text)}</th> '
    if spans:
        return f"<tr>{spans}</tr><tr>{names}</tr>"
    return f"<tr>{names}</tr>"


def _body_rows(table: FormattedTable) -> str:
    rows = []
    for row in table.cells:
        cells = [_cell(cell, _column_class(table, column)) for column, cell in enumerate(row)]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return "".join(rows)


def _download_link(label: str, file_name: str, content: bytes) -> str:
    address = f"data:text/plain;charset=utf-8,{quote(content, safe='/,=')}"
    return f'<a download="{file_name}" href="{address}">{label}</a>'


def _table_downloads(table: FormattedTable, name: str, simulated: bool) -> str:
    """Return links to a table as LaTeX and as CSV.

    The files are inside the links, so they hold what the page shows and no more.
    """
    if simulated:
        table = replace(table, caption=f"Simulated data. {table.caption}")
    tex = latex.render(table, name, intervals=True).encode()
    tex_link = _download_link("LaTeX", f"{name}.tex", tex)
    csv_link = _download_link("CSV", f"{name}.csv", formatted_to_csv(table))
    return f"{tex_link} · {csv_link}"


def with_page_in_download_names(markup: str, page: str) -> str:
    """Return a page's HTML, with its name before each table's file name and LaTeX label.

    A notebook keeps its own tables' names apart, but cannot know those of other notebooks.
    """
    prefix = re.sub(r"[^A-Za-z0-9_-]", "-", page)

    def renamed(link: re.Match[str]) -> str:
        name, suffix, address = link.groups()
        new_name = f"{prefix}_{name}"
        if suffix == "tex":
            label = "\\label{tab:"
            address = address.replace(quote(label + name), quote(label + new_name))
        return f'<a download="{new_name}.{suffix}" href="{address}"'

    return _TABLE_DOWNLOAD.sub(renamed, markup)


def _phone_order(table: FormattedTable) -> str:
    """Return attributes that tell the book's script where the answer's column goes on a phone.

    The answer is the first column of numbers. On a narrow screen it moves left, to stand just
    after the fewest text columns that tell the rows apart.
    """
    has_numbers = table.text_columns < len(table.header)
    if table.spans or not has_numbers or len(table.rows) < 2:
        return ""
    names = [[cell.text for cell in row] for row in table.cells]
    for n_columns in range(1, table.text_columns):
        if len({tuple(row[:n_columns]) for row in names}) == len(names):
            return f' data-answer="{table.text_columns}" data-answer-on-phone="{n_columns}"'
    return ""


def table(
    table: FormattedTable, caption: str, simulated: bool, *, name: str = "", definitions: str = ""
) -> str:
    """Return a table with `caption` and `definitions` under it.

    The table's own caption goes in its downloads, and `name` is their file name and LaTeX label.
    """
    downloads = _table_downloads(table, name or anchor(table.caption), simulated)
    markup = (
        f'<div class="tb-scroll" tabindex="0"{_phone_order(table)}><table class="tb-table">'
        f"<thead>{_header_rows(table)}</thead><tbody>{_body_rows(table)}</tbody></table></div>"
        f'<p class="tb-caption">{escape(caption)} {downloads}</p>\n{terms(definitions)}'
    )
    return fold(table.folded, markup) if table.folded else markup


def preformatted(text: str, caption: str) -> str:
    """Return text whose columns are aligned with spaces, with a caption under it if it has one."""
    markup = f'<div class="tb-scroll" tabindex="0"><pre>{escape(text)}</pre></div>\n'
    if caption:
        markup += f'<p class="tb-caption">{escape(caption)}</p>\n'
    return markup


def _finding_paragraphs(findings: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """Return a paragraph for each finding of one kind, with all but the first few folded away.

    A finding that is repeated for the same model, as on another split, is always folded.
    """
    unfolded: list[str] = []
    folded: list[str] = []
    repeats = findings.duplicated(["dataset", "model"])
    for row, is_repeat in zip(records(findings), repeats, strict=True):
        about = subject(row, labels)
        lead_in = f"<strong>{escape(about)}.</strong> " if about else ""
        paragraph = f"<p>{lead_in}{escape(row.message)}</p>\n"
        if is_repeat or len(unfolded) >= _MAX_UNFOLDED_FINDINGS:
            folded.append(paragraph)
        else:
            unfolded.append(paragraph)
    more = f"{pluralise(len(folded), 'more finding')} of this kind"
    return "".join(unfolded) + fold(more, "".join(folded))


def _notices(notices: Notices) -> str:
    """Return a box for each kind of finding."""
    labels = notices.findings.attrs.get("labels", {})
    boxes = []
    for (severity, code), findings in notices.findings.groupby(["severity", "code"], sort=False):
        title = f"{severity.capitalize()}: {title_of(code)}"
        boxes.append(
            f'<div class="admonition {_NOTICE_STYLES[severity]} tb-finding">'
            f'<p class="admonition-title">{escape(title)}</p>\n'
            f"{_finding_paragraphs(findings, labels)}</div>"
        )
    return "".join(boxes)


def _figure(markup: str, caption: str, name: str | None, formats: Iterable[str]) -> str:
    """Put a caption under markup, with links to the exported files if the figure has a name."""
    caption_markup = escape(caption)
    if name:
        links = []
        for suffix in formats:
            label = "LaTeX" if suffix == "tex" else suffix.upper()
            links.append(f'<a href="../figures/{name}.{suffix}" download>{label}</a>')
        caption_markup += " " + " · ".join(links)
    return (
        f'<figure class="tb-figure">{markup}'
        f'<figcaption class="tb-caption">{caption_markup}</figcaption></figure>\n'
    )


def _image(content: bytes, kind: str, alt: str) -> str:
    encoded = base64.b64encode(content).decode()
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{encoded}">'


def figure(svg: bytes, caption: str, name: str | None, formats: Iterable[str]) -> str:
    """Return a plot with its caption. `name` is that of its exported files, if it has any."""
    image = _image(svg, "svg+xml", alt=caption if caption else "A figure")
    # Dark mode inverts a drawing. A photograph or a colour scale would then mislead.
    css_class = "tb-plot" if b"<image" in svg else "tb-plot tb-drawing"
    return _figure(f'<div class="{css_class}">{image}</div>', caption, name, formats)


def _picture(picture: Picture) -> str:
    alt = picture.prompt if picture.prompt else picture.note
    images = ""
    for content in picture.images:
        images += _image(content, "jpeg", alt) if content else "<span>no image</span>"
    prompt = f'<small title="{escape(picture.prompt)}">{escape(picture.prompt)}</small>'
    return f'<li><div class="tb-images">{images}</div>{escape(picture.note)} {prompt}</li>\n'


def sheet(pictures: Sheet, caption: str, name: str | None, formats: Iterable[str]) -> str:
    """Return rows of pictures with a caption. `name` is as for `figure`."""
    strips = []
    for title, strip in pictures.strips.items():
        images_per_picture = len(strip[0].images)
        items = "".join(_picture(picture) for picture in strip)
        strips.append(
            f'<p class="tb-strip">{escape(title)}</p>\n'
            f'<ul class="tb-pictures tb-of-{images_per_picture}">{items}</ul>'
        )
    return _figure("".join(strips), caption, name, formats)


def _result_links(downloads: Downloads) -> str:
    items = []
    for name, description in downloads.tables:
        link = f'<a href="../results/{name}.csv" download>{name}.csv</a>'
        items.append(f"<li>{link}: {escape(description)}</li>\n")
    return f"<ul>{''.join(items)}</ul>"


def style() -> str:
    """Return the style sheet. A book links to it, but a notebook by itself needs it once."""
    return f"<style>{(template_folder() / 'book/_static/tastebook.css').read_text('utf-8')}</style>"


def standalone(blocks: Iterable[Block], *, simulated: bool) -> str:
    """Return blocks as HTML that carries its own style sheet, for Jupyter outside a book."""
    markup = "".join(render(block, links=False, simulated=simulated) for block in blocks)
    return f'<div class="tb">{style()}{markup}</div>'


def render(block: Block, *, links: bool, simulated: bool) -> str:
    """Return a block as HTML. `links` says whether the book's downloads exist."""
    match block:
        case Heading(text):
            return heading(text, anchor(text))
        case Text(text):
            return paragraphs(text)
        case FormattedTable():
            return table(block, block.caption, simulated)
        case Notices():
            return _notices(block)
        case Downloads() if links:
            return _result_links(block)
        case _:
            return (
                "<p>A book made by <code>tastebook build</code> links its result tables here.</p>"
            )
