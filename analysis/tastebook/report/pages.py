"""The pages of a study's book, in order."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import yaml

from tastebook.core.errors import Problems, suggest
from tastebook.core.files import template_folder
from tastebook.presentation.blocks import Chart
from tastebook.presentation.view import View
from tastebook.study.schema import StudySpec

_RESERVED = ("index", "search", "genindex", "calibration", "figures", "results")


@dataclass(frozen=True)
class Page:
    """`own` marks a page that the study supplies."""

    name: str
    path: Path
    part: str
    own: bool = False

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb"


def _template_pages() -> list[Page]:
    folder = template_folder()
    toc = yaml.safe_load((folder / "_toc.yml").read_text("utf-8"))
    files = [
        ("", toc["root"]),
        *((part["caption"], page["file"]) for part in toc["parts"] for page in part["chapters"]),
    ]
    return [
        Page(Path(file).name, folder / f"{file}.{'ipynb' if file.startswith('notebooks') else 'md'}", part)
        for part, file in files
    ]


def _chapter(page: Page) -> ModuleType:
    return importlib.import_module(f"tastebook.presentation.chapters.{page.name}")


def check_pages(spec: StudySpec, problems: Problems) -> None:
    known = [*(page.name for page in _template_pages()), *spec.own_chapters]
    for name in spec.chapters:
        if name not in known:
            problems.add(f'chapters: there is no chapter "{name}". {suggest(name, known)}')
    for name, given in spec.own_chapters.items():
        if name in _RESERVED:
            problems.add(f'own_chapters: "{name}" is a name that the site needs. Choose another.')
        if not (path := Path(given)).is_file() or path.suffix not in (".ipynb", ".md"):
            problems.add(f"own_chapters.{name}: {path} is not an .ipynb or .md file. Check the path.")
        elif path.suffix == ".ipynb":
            from tastebook.report.execute import read_notebook

            with problems.gather():
                read_notebook(path)


def pages(view: View, spec: StudySpec) -> list[Page]:
    """A chapter with no data is left out. The summary and the prose that other pages link to are always there."""
    chosen, own = [], dict(spec.own_chapters)
    for page in _template_pages():
        if page.name in own:
            chosen.append(replace(page, path=Path(own.pop(page.name)), own=True))
        elif not (page.is_notebook and page.part) or (
            page.name in (spec.chapters or [page.name]) and _chapter(page).applies(view)
        ):
            chosen.append(page)
    prose = next(i for i, page in enumerate(chosen) if page.part == chosen[-1].part)
    chosen[prose:prose] = [Page(name, Path(path), "This study", own=True) for name, path in own.items()]
    return chosen


def charts(view: View) -> Iterator[Chart]:
    """Every figure that the study has data for, whichever chapters its book shows."""
    for page in _template_pages():
        if page.is_notebook and (chapter := _chapter(page)).applies(view):
            yield from (block for section in chapter.SECTIONS for block in section(view) if isinstance(block, Chart))
