"""The first page's list of what each chapter found, and of what the chapters that are left out would need."""

from html import escape
from typing import Any

import nbformat

from tastebook.render import html
from tastebook.report.pages import Page


def _title(page: Page, notebook: Any) -> str:
    headings = (cell.source for cell in notebook.cells if cell.cell_type == "markdown" and cell.source.startswith("# "))
    return next(headings, f"# {page.name}").splitlines()[0].removeprefix("# ")


def _news(notebook: Any) -> str:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    found = (output.get("metadata", {}).get("tastebook", {}).get("news") for output in outputs)
    return next(filter(None, found), notebook.metadata.get("tastebook", {}).get("about", ""))


def with_contents(summary: Any, shown: list[Page], silent: list[Page], notebooks: dict[str, Any]) -> None:
    """Fill the summary's cell that is tagged `contents`."""
    found = "".join(
        f'<dt><a href="{page.name}.html">{escape(_title(page, notebooks[page.name]))}</a></dt>\n'
        f"<dd>{escape(_news(notebooks[page.name]))}</dd>\n"
        for page in shown
    )
    wanting = "".join(
        f"<dt>{escape(_title(page, notebooks[page.name]))}</dt>\n<dd>Needs {escape(needs)}.</dd>\n"
        for page in silent
        if (needs := notebooks[page.name].metadata.get("tastebook", {}).get("needs"))
    )
    left_out = html.fold("Chapters that this study cannot fill", wanting and f'<dl class="tb-contents">{wanting}</dl>')
    markup = f'<div class="tb"><dl class="tb-contents">{found}</dl>{left_out}</div>'
    for cell in (cell for cell in summary.cells if "contents" in cell.metadata.get("tags", ())):
        cell.metadata["tags"] = ["remove-input"]
        cell["outputs"] = [nbformat.v4.new_output("display_data", {"text/html": markup})]
