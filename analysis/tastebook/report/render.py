"""Stage executed notebooks and prose, and render them with jupyter-book."""

import copy
import html
import json
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import nbformat
import yaml

from tastebook.core.errors import BuildError
from tastebook.core.files import template_folder
from tastebook.core.study import StudyInfo
from tastebook.report.pages import Page

_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"


def _for_the_page(notebook: Any) -> Any:
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if not {"parameters", "injected-parameters"}.isdisjoint(cell.metadata.get("tags", ())):
            cell.metadata["tags"] = ["remove-cell"]
        for output in cell.get("outputs", ()):
            if "text/html" in output.get("data", {}):  # pages sit beside the downloads; notebooks, a folder down
                output.data["text/html"] = re.sub(
                    r'href="\.\./(figures|results)/', r'href="\1/', output.data["text/html"]
                )
    return notebook


def _stage(source: Path, info: StudyInfo, pages: list[Page], notebooks: dict[str, Any]) -> None:
    template = template_folder()
    shutil.copytree(template / "book", source, copy_function=shutil.copyfile)
    for folder in (source, source / "_static"):
        folder.chmod(0o755)  # the install may be read-only
    for i, page in enumerate(pages):
        name = "index" if i == 0 else page.name
        (source / f"{name}.md").unlink(missing_ok=True)
        if page.is_notebook:
            nbformat.write(_for_the_page(notebooks[page.name]), source / f"{name}.ipynb")
        else:
            shutil.copyfile(page.path, source / f"{name}.md")
    parts = [
        {"caption": part, "chapters": [{"file": page.name} for page in members]}
        for part, members in groupby(pages[1:], lambda page: page.part)
    ]
    (source / "_toc.yml").write_text(json.dumps({"format": "jb-book", "root": "index", "parts": parts}), "utf-8")

    config = yaml.safe_load((template / "_config.yml").read_text("utf-8"))
    config["title"] = html.escape(info.title)
    config["execute"] = {"execute_notebooks": "off"}
    if not info.simulated:
        del config["sphinx"]["config"]["html_theme_options"]["announcement"]
    config["sphinx"]["config"] |= {"include_patterns": ["**"], "html_static_path": [], "html_css_files": []}
    (source / "_config.yml").write_text(yaml.safe_dump(config, allow_unicode=True), "utf-8")


def render(scratch: Path, target: Path, info: StudyInfo, pages: list[Page], notebooks: dict[str, Any]) -> list[str]:
    """Write the site to `target`, and return the renderer's warnings."""
    source = scratch / "source"
    _stage(source, info, pages, notebooks)
    command = [sys.executable, "-P", "-c", _JUPYTER_BOOK, "build", "--quiet", "."]
    done = subprocess.run(command, cwd=source, capture_output=True, text=True, errors="replace", check=False)
    said = re.sub(r"\x1b\[[0-9;]*m", "", done.stderr).replace(f"{source}/", "")
    if done.returncode:
        raise BuildError(f"jupyter-book could not render the book:\n{said[-2000:]}")
    (source / "_build" / "html").rename(target)
    (target / ".nojekyll").touch()  # GitHub Pages would hide _static
    return [line for line in said.splitlines() if "WARNING" in line or "ERROR" in line]
