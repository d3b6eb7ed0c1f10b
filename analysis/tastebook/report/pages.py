"""The pages of a study's book, in order."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import yaml

from tastebook.core.files import template_folder
from tastebook.presentation.blocks import Chart
from tastebook.presentation.view import View


@dataclass(frozen=True)
class Page:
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


def pages(view: View) -> list[Page]:
    """A chapter with no data is left out."""
    return [page for page in _template_pages() if not page.is_notebook or _chapter(page).applies(view)]


def charts(view: View) -> Iterator[Chart]:
    for page in pages(view):
        for section in _chapter(page).SECTIONS if page.is_notebook else ():
            yield from (block for block in section(view) if isinstance(block, Chart))
