"""`show(subgroups.users)` in an old notebook runs the cell `users` of today's `subgroups.ipynb`."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from tastebook.core.files import template_folder
from tastebook.report.notebook_files import read_notebook


def _run(cells: dict[str, str], name: str, results: Any, show: Callable[..., None]) -> None:
    scope = {"results": results, "show": show, "view": results.view(), "selected": results.view()}
    exec("\n".join(["import tastebook", cells["parameters"], cells[name]]), scope)


def __getattr__(chapter: str) -> SimpleNamespace:
    if not (path := template_folder() / "notebooks" / f"{chapter}.ipynb").is_file():
        raise AttributeError(f"There is no chapter {chapter!r}")
    cells = {cell.id: cell.source for cell in read_notebook(path).cells}
    if chapter == "summary":
        cells["gaps"] = 'show(view.describe(view.table("subgroups", validation=False), "clearest"))'
    return SimpleNamespace(**{name: partial(_run, cells, name) for name in cells})
