"""A Sphinx extension for a site that needs no network: MathML in place of MathJax, and no Thebe."""

import html
from functools import lru_cache
from typing import Any

from docutils import nodes
from sphinx.util import logging
from sphinx.util.math import get_node_equation_number

from tastebook.render.html import with_page_in_download_names
from tastebook.report.mathml import PageMaths

_logger = logging.getLogger(__name__)


@lru_cache(maxsize=1)
def _maths_of(writer: Any) -> PageMaths:
    """Return the converter for the page being written. Sphinx makes a new writer for each page."""
    return PageMaths()


def _formula(writer: Any, node: Any, *, block: bool) -> str:
    """Return a formula as MathML, or as its source, with a warning, if it cannot be rendered."""
    latex = node.astext()
    try:
        return _maths_of(writer).to_mathml(latex, block=block)
    except ValueError as error:
        message = "This formula cannot be rendered (%s), so it is shown as text: %s"
        _logger.warning(message, error, " ".join(latex.split()), location=node)
        return f'<code class="tb-latex">{html.escape(latex.strip())}</code>'


def _inline(writer: Any, node: Any) -> None:
    writer.body.append(_formula(writer, node, block=False))
    raise nodes.SkipNode


def _block(writer: Any, node: Any) -> None:
    content = _formula(writer, node, block=True)
    if node.get("number") and r"\tag" not in node.astext():
        content += f"<span>({get_node_equation_number(writer, node)})</span>"
    if "amsmath" in node["classes"]:
        node["ids"] = []  # MyST makes up a random one, so no two builds would be the same
    opening = writer.starttag(node, "div", CLASS="tb-scroll tb-math")
    writer.body.append(f"{opening}{content}</div>")
    raise nodes.SkipNode


def _without_thebe(
    app: Any, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    """Remove Thebe, which runs code in the browser.

    jupyter-book always loads it, and declares its constants twice, which the browser reports.
    """
    scripts = context["script_files"]
    scripts[:] = [
        script
        for script in scripts
        if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]


def _escape_title(
    app: Any, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    """The search page's template alone leaves the book's title unescaped."""
    if page == "search":
        context["docstitle"] = html.escape(context["docstitle"])


def _name_downloads(
    app: Any, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    """Give each table's download a name that no other page uses."""
    if doctree is not None:  # the search page has no body
        context["body"] = with_page_in_download_names(context["body"], page)


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _escape_title)
    app.connect("html-page-context", _name_downloads)
    app.connect("html-page-context", _without_thebe, priority=900)
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
    return {"parallel_read_safe": True}
