"""The pages of a study's book, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from tastebook.core.errors import Problems, known_names, suggest
from tastebook.core.files import template_folder
from tastebook.study.schema import StudySpec

_RESERVED = ("index", "search", "genindex", "calibration", "figures", "results")


@dataclass(frozen=True)
class Page:
    """`own` marks a page that the study supplies."""

    name: str
    path: Path
    part: str
    own: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb"


def template_pages() -> list[Page]:
    folder = template_folder()
    toc = yaml.safe_load((folder / "_toc.yml").read_text("utf-8"))
    files = [
        ("", toc["root"]),
        *((part["caption"], page["file"]) for part in toc["parts"] for page in part["chapters"]),
    ]
    return [
        Page(
            Path(file).name,
            folder / f"{file}.{'ipynb' if file.startswith('notebooks') else 'md'}",
            part,
        )
        for part, file in files
    ]


def pages(spec: StudySpec) -> list[Page]:
    """Every page that may be in the book. All of their notebooks run, so every figure is exported."""
    own = {name: Path(path) for name, path in spec.own_chapters.items()}
    found = [
        replace(page, path=own.pop(page.name), own=True) if page.name in own else page
        for page in template_pages()
    ]
    prose = next(i for i, page in enumerate(found) if page.part == found[-1].part)
    found[prose:prose] = [Page(name, path, "This study", own=True) for name, path in own.items()]
    return [replace(page, parameters=spec.parameters.get(page.name, {})) for page in found]


def in_book(page: Page, spec: StudySpec, notebook: Any) -> bool:
    """A built-in chapter is left out if it shows nothing. The summary and the prose, which others link to, are not."""
    if page.own or not (page.is_notebook and page.part):
        return True
    return page.name in (spec.chapters or [page.name]) and any(
        cell.get("outputs") for cell in notebook.cells
    )


def check_pages(spec: StudySpec, problems: Problems) -> None:
    known = {page.name: page for page in pages(spec)}
    for key, names in (("chapters", spec.chapters), ("parameters", spec.parameters)):
        for name in (name for name in names if name not in known):
            problems.add(f'{key}: there is no chapter "{name}". {suggest(name, known)}')
    for page in known.values():
        if page.own and page.name in _RESERVED:
            problems.add(
                f'own_chapters: "{page.name}" is a name that the site needs. Choose another.'
            )
        if not page.path.is_file() or page.path.suffix not in (".ipynb", ".md"):
            problems.add(
                f"own_chapters.{page.name}: {page.path} is not an .ipynb or .md file. Check the path."
            )
        elif page.parameters or (page.own and page.is_notebook):
            from tastebook.report.notebook_files import (  # nbformat is slow to import
                parameters_of,
                read_notebook,
            )

            with problems.gather():
                if page.parameters:
                    known_names(
                        f"parameters.{page.name}",
                        page.parameters,
                        parameters_of(page.path) if page.is_notebook else [],
                    )
                else:
                    read_notebook(page.path)
