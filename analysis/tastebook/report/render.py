"""Stage executed notebooks and prose, and render them with jupyter-book."""

import copy
import json
import re
import shutil
import subprocess
import sys
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

import nbformat
import yaml

from tastebook.chapters.paper.macros import headline_numbers
from tastebook.chapters.paper.methods import methods
from tastebook.core.errors import BuildError
from tastebook.core.files import template_folder
from tastebook.render import html, markdown
from tastebook.report.export import write_files
from tastebook.report.pages import Page, in_book
from tastebook.report.pages import pages as all_pages
from tastebook.results.view import View
from tastebook.study.schema import StudySpec


def _title(page: Page, notebook: Any) -> str:
    headings = (
        cell.source
        for cell in notebook.cells
        if cell.cell_type == "markdown" and cell.source.startswith("# ")
    )
    return next(headings, f"# {page.name}").splitlines()[0].removeprefix("# ")


def _news(notebook: Any) -> str:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    found = (output.get("metadata", {}).get("tastebook", {}).get("news") for output in outputs)
    return next(filter(None, found), notebook.metadata.get("tastebook", {}).get("about", ""))


def with_contents(
    summary: Any, shown: list[Page], silent: list[Page], notebooks: dict[str, Any]
) -> None:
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
    left_out = html.fold(
        "Chapters that this study cannot fill",
        wanting and f'<dl class="tb-contents">{wanting}</dl>',
    )
    markup = f'<div class="tb"><dl class="tb-contents">{found}</dl>{left_out}</div>'
    for cell in (cell for cell in summary.cells if "contents" in cell.metadata.get("tags", ())):
        cell.metadata["tags"] = ["remove-input"]
        cell["outputs"] = [nbformat.v4.new_output("display_data", {"text/html": markup})]


_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"
_PICTURE = re.compile(r"!\[[^\]]*\]\(([^)\s]+)|\{(?:image|figure)\} +([^\s\\]+)")


def _has_tag(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _sections(cells: list[Any]) -> list[list[Any]]:
    """Cut a notebook's cells into sections. Each but the first begins with a `##` heading."""
    sections: list[list[Any]] = [[]]
    for cell in cells:
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            sections.append([])
        sections[-1].append(cell)
    return sections


def _remove_empty_parts(cells: list[Any]) -> None:
    """Take cells tagged `section` off the page if they show nothing.

    A section in which nothing is shown loses its heading and its prose too.
    """
    for number, section in enumerate(_sections(cells)):
        empty = [cell for cell in section if _has_tag(cell, "section") and not cell.outputs]
        shows_something = any(cell.get("outputs") for cell in section)
        if number > 0 and empty and not shows_something:
            empty = section
        for cell in empty:
            cell.metadata["tags"] = ["remove-cell"]


def _answer_first(cells: list[Any]) -> list[Any]:
    """Return the cells with the one tagged `introduction` moved after the first that shows anything.

    A notebook explains its method before its code. A reader of the book wants the answer first.
    """
    opening = _sections(cells)[0]
    introduction = [cell for cell in opening if _has_tag(cell, "introduction")]
    others = [cell for cell in opening if not _has_tag(cell, "introduction")]
    for position, cell in enumerate(others, 1):
        if cell.get("outputs"):
            return [*others[:position], *introduction, *others[position:], *cells[len(opening) :]]
    return cells


def _for_the_page(notebook: Any) -> Any:
    """Return a copy of an executed notebook, arranged as a page of the book."""
    notebook = copy.deepcopy(notebook)
    _remove_empty_parts(notebook.cells)
    notebook.cells = _answer_first(notebook.cells)
    for cell in notebook.cells:
        if not {"parameters", "injected-parameters"}.isdisjoint(cell.metadata.get("tags", ())):
            cell.metadata["tags"] = ["remove-cell"]
        for output in cell.get("outputs", ()):
            if "text/html" in output.get(
                "data", {}
            ):  # pages sit beside the downloads; notebooks, a folder down
                output.data["text/html"] = re.sub(
                    r'href="\.\./(figures|results)/', r'href="\1/', output.data["text/html"]
                )
    return notebook


def _copy_pictures(page: Page, source: Path) -> None:
    """Bring along the pictures that a study's own page shows, from its folder or below."""
    for name in _PICTURE.findall(page.path.read_text("utf-8", "replace")):
        picture = Path("".join(name))
        if (
            not picture.is_absolute()
            and ".." not in picture.parts
            and (page.path.parent / picture).is_file()
        ):
            (source / picture).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page.path.parent / picture, source / picture)


def _stage(source: Path, view: View, pages: list[Page], notebooks: dict[str, Any]) -> None:
    template = template_folder()
    shutil.copytree(template / "book", source, copy_function=shutil.copyfile)
    for folder in (source, source / "_static"):
        folder.chmod(0o755)  # the install may be read-only
    for i, page in enumerate(pages):
        name = "index" if i == 0 else page.name
        (source / f"{name}.md").unlink(missing_ok=True)
        if page.own:
            _copy_pictures(page, source)
        if page.is_notebook:
            nbformat.write(_for_the_page(notebooks[page.name]), source / f"{name}.ipynb")
        else:
            shutil.copyfile(page.path, source / f"{name}.md")
    parts = [
        {"caption": part, "chapters": [{"file": page.name} for page in members]}
        for part, members in groupby(pages[1:], lambda page: page.part)
    ]
    (source / "_toc.yml").write_text(
        json.dumps({"format": "jb-book", "root": "index", "parts": parts}), "utf-8"
    )

    config = yaml.safe_load((template / "_config.yml").read_text("utf-8"))
    config["title"] = view.info.title
    theme = config["sphinx"]["config"]["html_theme_options"]
    theme["logo"] = {"text": escape(view.info.title)}  # which the theme does not escape
    values = {"title": view.info.title, "methods": methods(view), **headline_numbers(view)}
    config["parse"]["myst_substitutions"] = {
        name: markdown.escape(text) for name, text in values.items()
    }
    config["execute"] = {"execute_notebooks": "off"}
    if not view.info.simulated:
        del theme["announcement"]
    config["sphinx"]["config"] |= {
        "include_patterns": ["**"],
        "html_static_path": [],
        "html_css_files": [],
    }
    (source / "_config.yml").write_text(yaml.safe_dump(config, allow_unicode=True), "utf-8")


def render(
    scratch: Path, stage: Path, view: View, spec: StudySpec, notebooks: dict[str, Any]
) -> list[str]:
    """Write the notebooks and the site into the stage, and return the renderer's warnings."""
    source, target = scratch / "source", stage / "html"
    every = all_pages(spec)
    pages = [page for page in every if in_book(page, spec, notebooks.get(page.name))]
    executed = (page.name for page in pages if page.is_notebook)
    write_files(
        stage / "notebooks",
        {f"{name}.ipynb": nbformat.writes(notebooks[name]) for name in executed},
    )
    if pages[0].is_notebook:
        silent = [
            page
            for page in every
            if page not in pages and page.name in (spec.chapters or [page.name])
        ]
        with_contents(
            notebooks[pages[0].name],
            [page for page in pages[1:] if page.is_notebook],
            silent,
            notebooks,
        )
    _stage(source, view, pages, notebooks)
    if any(page.own for page in pages):  # which may show them
        shutil.copytree(stage / "figures", source / "figures", dirs_exist_ok=True)
    command = [sys.executable, "-P", "-c", _JUPYTER_BOOK, "build", "--quiet", "."]
    done = subprocess.run(
        command, cwd=source, capture_output=True, text=True, errors="replace", check=False
    )
    said = re.sub(r"\x1b\[[0-9;]*m", "", done.stderr).replace(f"{source}/", "")
    if done.returncode:
        raise BuildError(f"jupyter-book could not render the book:\n{said[-2000:]}")
    (source / "_build" / "html").rename(target)
    (target / ".nojekyll").touch()  # GitHub Pages would hide _static
    warnings = [line for line in said.splitlines() if "WARNING" in line or "ERROR" in line]
    return list(dict.fromkeys(warnings))  # a title is rendered again in each page's menu
