"""Turn executed notebooks and Markdown pages into a site, with Jupyter Book.

The pages are copied into a folder with a table of contents and a configuration for this study.
Jupyter Book then renders that folder, and executes nothing.
"""

import copy
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from html import escape
from itertools import groupby
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from tastebook.chapters.paper.macros import headline_numbers
from tastebook.chapters.paper.methods import methods
from tastebook.core.errors import BuildError
from tastebook.core.files import template_folder
from tastebook.render import html, markdown
from tastebook.report import site_folder
from tastebook.report.output import Output, write_files
from tastebook.report.pages import QUESTIONS, Page, in_book, pages
from tastebook.results.view import View
from tastebook.study.schema import StudySpec

Notebooks = Mapping[str, NotebookNode]

_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"
# A picture in Markdown, as ![text](path), or in MyST, as {image} path or {figure} path.
_PICTURE = re.compile(r"!\[[^\]]*\]\(([^)\s]+)|\{(?:image|figure)\} +([^\s\\]+)")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

_MIXED_BANNER = "Draft: the pages of this report may be from different data or settings."
# The first page quotes the answers of the first few of these chapters that have one. With the
# verdict and any caution, that makes at most five findings.
_QUOTED_CHAPTERS = (
    "changes",
    "subgroups",
    "personalisation",
    "kshot",
    "generalisation",
    "selection",
    "agreement",
    "preferences",
    "diagnostics",
)
_MAX_QUOTED = 3


def render(
    output: Output, view: View, spec: StudySpec, notebooks: Notebooks, *, is_mixed: bool = False
) -> list[str]:
    """Write the executed notebooks and the site into the stage, and return Sphinx's warnings.

    A chapter that is not among the notebooks is left out, as when a build makes only some.
    `is_mixed` puts a banner on every page, for a book whose chapters may be from different data.
    """
    stage = output.stage
    included = []
    empty = []
    for page in pages(spec):
        if page.is_notebook and page.name not in notebooks:
            continue
        if in_book(page, spec, notebooks.get(page.name)):
            included.append(page)
        elif page.is_wanted_by(spec):
            empty.append(page)

    chapters = [page for page in included if page.is_notebook]
    executed = {f"{page.name}.ipynb": nbformat.writes(notebooks[page.name]) for page in chapters}
    write_files(stage / "notebooks", executed)
    if included[0].is_notebook:
        summary = notebooks[included[0].name]
        models = [model.label for model in view.info.models]
        _link_main_findings(summary, chapters[1:], notebooks, models)
        _list_chapters(summary, chapters[1:], empty, notebooks)

    source = output.scratch / "source"
    _copy_pages(source, included, notebooks)
    _write_table_of_contents(source, included)
    _write_configuration(source, view, is_mixed=is_mixed)
    if any(page.own for page in included):  # a study's own page may show the book's figures
        shutil.copytree(stage / "figures", source / "figures", dirs_exist_ok=True)

    # Sphinx warns of a page's faults only when it parses that page.
    own_files = [_file_name(page, included) for page in included if page.own]
    site = output.workspace / "site"
    site_folder.update(site, source, always_parsed=own_files)
    # Every page is written anew. Left to update its output, Sphinx would keep the words of earlier
    # builds in its search index, even a rater's ID that the author has since removed.
    written = site / "_build" / "html"
    shutil.rmtree(written, ignore_errors=True)
    warnings = _run_jupyter_book(site)
    shutil.copytree(written, stage / "html", dirs_exist_ok=True)
    (stage / "html" / ".nojekyll").touch()  # or GitHub Pages would hide _static
    return warnings


def _run_jupyter_book(source: Path) -> list[str]:
    """Render a folder into its `_build/html`, and return the warnings."""
    # -P keeps a file in that folder from being imported in place of a library.
    command = [sys.executable, "-P", "-c", _JUPYTER_BOOK, "build", "--quiet", "."]
    process = subprocess.run(
        command, cwd=source, capture_output=True, text=True, errors="replace", check=False
    )
    log = _TERMINAL_COLOUR.sub("", process.stderr).replace(f"{source}/", "")
    if process.returncode:
        raise BuildError(f"jupyter-book could not render the book:\n{log[-2000:]}")
    warnings = [line for line in log.splitlines() if "WARNING" in line or "ERROR" in line]
    return list(dict.fromkeys(warnings))  # a title is rendered again in each page's menu


# The folder that Jupyter Book reads


def _file_name(page: Page, included: list[Page]) -> str:
    name = "index" if page is included[0] else page.name
    return f"{name}{page.path.suffix}"


def _copy_pages(source: Path, included: list[Page], notebooks: Notebooks) -> None:
    shutil.copytree(template_folder() / "book", source, copy_function=shutil.copyfile)
    for folder in (source, source / "_static"):
        folder.chmod(0o755)  # the install may be read-only
    for page in included:
        path = source / _file_name(page, included)
        path.with_suffix(".md").unlink(missing_ok=True)  # a built-in page that the study replaces
        if page.own:
            _copy_pictures(page, source)
        if page.is_notebook:
            nbformat.write(_for_the_page(notebooks[page.name]), path)
        else:
            shutil.copyfile(page.path, path)


def _copy_pictures(page: Page, source: Path) -> None:
    """Bring along the pictures that a study's own page shows, from its folder or below."""
    for in_markdown, in_myst in _PICTURE.findall(page.path.read_text("utf-8", "replace")):
        picture = Path(in_markdown or in_myst)
        is_below = not picture.is_absolute() and ".." not in picture.parts
        if is_below and (page.path.parent / picture).is_file():
            (source / picture).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page.path.parent / picture, source / picture)


def _write_table_of_contents(source: Path, included: list[Page]) -> None:
    parts = []
    for caption, members in groupby(included[1:], lambda page: page.part):
        parts.append({"caption": caption, "chapters": [{"file": page.name} for page in members]})
    contents = {"format": "jb-book", "root": "index", "parts": parts}
    (source / "_toc.yml").write_text(json.dumps(contents), "utf-8")


def _write_configuration(source: Path, view: View, *, is_mixed: bool) -> None:
    """Adapt the repository's `_config.yml`, which builds the demo, to this study."""
    config = yaml.safe_load((template_folder() / "_config.yml").read_text("utf-8"))
    config["title"] = view.info.title
    config["execute"] = {"execute_notebooks": "off"}

    # A Markdown page can quote any of these, as in {{ title }}.
    quotable = {"title": view.info.title, "methods": methods(view), **headline_numbers(view)}
    config["parse"]["myst_substitutions"] = {
        name: markdown.escape(text) for name, text in quotable.items()
    }

    sphinx = config["sphinx"]["config"]
    # In the repository the pages lie among other files. Here the folder holds nothing else.
    sphinx |= {"include_patterns": ["**"], "html_static_path": [], "html_css_files": []}
    theme = sphinx["html_theme_options"]
    theme["logo"] = {"text": escape(view.info.title)}  # which the theme does not escape
    if not view.info.simulated:
        del theme["announcement"]
    if is_mixed:
        theme["announcement"] = f"{theme.get('announcement', '')} {_MIXED_BANNER}".strip()
    (source / "_config.yml").write_text(yaml.safe_dump(config, allow_unicode=True), "utf-8")


# From a notebook to a page


def _for_the_page(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of an executed notebook, arranged as a page of the book."""
    notebook = copy.deepcopy(notebook)
    _remove_empty_parts(notebook.cells)
    notebook.cells = _answer_first(notebook.cells)
    for cell in notebook.cells:
        if _has_tag(cell, "parameters") or _has_tag(cell, "injected-parameters"):
            cell.metadata["tags"] = ["remove-cell"]
        for output in cell.get("outputs", ()):
            if "text/html" in output.get("data", {}):
                # A notebook lies one folder below the downloads, and a page lies beside them.
                output.data["text/html"] = re.sub(
                    r'href="\.\./(figures|results)/', r'href="\1/', output.data["text/html"]
                )
    return notebook


def _has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _sections(cells: list[NotebookNode]) -> list[list[NotebookNode]]:
    """Cut a notebook's cells into sections. Each but the first begins with a `##` heading."""
    sections: list[list[NotebookNode]] = [[]]
    for cell in cells:
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            sections.append([])
        sections[-1].append(cell)
    return sections


def _remove_empty_parts(cells: list[NotebookNode]) -> None:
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


def _answer_first(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Return the cells, with the `introduction` moved after the first that shows anything.

    A notebook explains its method before its code. A reader of the book wants the answer first.
    But figures and tables need that explanation, so the introduction never moves below one.
    """
    opening = _sections(cells)[0]
    introduction = [cell for cell in opening if _has_tag(cell, "introduction")]
    others = [cell for cell in opening if not _has_tag(cell, "introduction")]
    for position, cell in enumerate(others, 1):
        if _shows_figure_or_table(cell):
            break
        if cell.get("outputs"):
            return [*others[:position], *introduction, *others[position:], *cells[len(opening) :]]
    return cells


def _shows_figure_or_table(cell: NotebookNode) -> bool:
    shown = [output.get("data", {}).get("text/html", "") for output in cell.get("outputs", ())]
    return any("<figure" in markup or "<table" in markup for markup in shown)


# The first page's findings and its list of chapters


def _link_main_findings(
    summary: NotebookNode, chapters: list[Page], notebooks: Notebooks, models: list[str]
) -> None:
    """Give the summary its main findings, each with a link to the chapter that has the evidence.

    The cells tagged `verdict` and `caution` have shown theirs already, and lack only the link. The
    cell tagged `main-findings` is filled with other chapters' answers.
    """
    links = {}
    for page in chapters:
        title = escape(_title(page, notebooks[page.name]))
        links[page.name] = f'See <a href="{page.name}.html">{title}</a>.'

    for tag, chapter in {"verdict": "leaderboard", "caution": "audit"}.items():
        for cell in summary.cells:
            if _has_tag(cell, tag) and cell.get("outputs") and chapter in links:
                shown = cell.outputs[0].get("data", {})
                if "text/html" in shown:
                    shown["text/html"] = _with_link(shown["text/html"], links[chapter])

    findings = []
    for chapter in _QUOTED_CHAPTERS:
        answer = _answer(notebooks[chapter]) if chapter in links else ""
        if answer:
            findings.append(_with_link(html.paragraphs(answer, models), links[chapter]))
    if findings:
        _fill(summary, "main-findings", "".join(findings[:_MAX_QUOTED]))


def _with_link(markup: str, link: str) -> str:
    """Return some HTML with a link at the end of its first paragraph."""
    return markup.replace("</p>", f" {link}</p>", 1)


def _list_chapters(
    summary: NotebookNode, chapters: list[Page], empty: list[Page], notebooks: Notebooks
) -> None:
    """Fill the summary's cell that is tagged `contents`.

    It lists each chapter's question, and then what the study lacks for each chapter that is empty.
    """
    questions = ""
    for page in chapters:
        notebook = notebooks[page.name]
        questions += f'<dt><a href="{page.name}.html">{escape(_title(page, notebook))}</a></dt>\n'
        questions += f"<dd>{escape(_question(page, notebook))}</dd>\n"

    lacking = ""
    for page in empty:
        notebook = notebooks[page.name]
        needs = notebook.metadata.get("tastebook", {}).get("needs")
        if needs:
            lacking += f"<dt>{escape(_title(page, notebook))}</dt>\n"
            lacking += f"<dd>This chapter needs {escape(needs)}.</dd>\n"

    markup = f'<dl class="tb-contents">{questions}</dl>'
    if lacking:
        lacking = f'<dl class="tb-contents">{lacking}</dl>'
        markup += html.fold("Chapters that are left out of this report", lacking)
    _fill(summary, "contents", markup)


def _fill(summary: NotebookNode, tag: str, markup: str) -> None:
    """Put HTML on the page in place of the cell that has a tag."""
    output = nbformat.v4.new_output(
        "display_data", {"text/html": f'<div class="tb">{markup}</div>'}
    )
    for cell in summary.cells:
        if _has_tag(cell, tag):
            cell.metadata["tags"] = ["remove-input"]
            cell["outputs"] = [output]


def _title(page: Page, notebook: NotebookNode) -> str:
    """Return a notebook's first heading, or else the page's name."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and cell.source.startswith("# "):
            return cell.source.splitlines()[0].removeprefix("# ")
    return page.name


def _question(page: Page, notebook: NotebookNode) -> str:
    """Return what a chapter asks. A study's own chapter gives its `about`, and its answer."""
    if page.name in QUESTIONS:
        return QUESTIONS[page.name]
    about = notebook.metadata.get("tastebook", {}).get("about", "")
    return f"{about} {_answer(notebook)}".strip()


def _answer(notebook: NotebookNode) -> str:
    """Return the text that a chapter gave to `show.answer`, or "" if it gave none."""
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            answer = output.get("metadata", {}).get("tastebook", {}).get("news")
            if answer:
                return answer
    return ""
