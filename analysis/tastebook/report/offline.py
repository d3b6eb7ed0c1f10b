"""A Sphinx extension for a site that needs no network: MathML in place of MathJax, and no Thebe."""

import html
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml


def _inline(writer: Any, node: Any) -> None:
    writer.body.append(tex2mathml(node.astext()))
    raise nodes.SkipNode


def _block(writer: Any, node: Any) -> None:
    writer.body.append(f'<div class="tb-scroll tb-math">{tex2mathml(node.astext(), as_block=True)}</div>')
    raise nodes.SkipNode


def _without_thebe(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """jupyter-book always loads it, and declares its constants twice, which is an error in the browser."""
    scripts = context["script_files"]
    scripts[:] = [script for script in scripts if "thebe" not in f"{script.filename}{script.attributes}".lower()]


def _escape_title(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """The search page's template alone leaves the book's title unescaped."""
    if page == "search":
        context["docstitle"] = html.escape(context["docstitle"])


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _escape_title)
    app.connect("html-page-context", _without_thebe, priority=900)
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
    return {"parallel_read_safe": True}
