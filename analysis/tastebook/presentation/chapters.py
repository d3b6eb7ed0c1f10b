"""Keep the first release's executed notebooks running.

Those notebooks import a chapter from here, and show its parts, as in `show(subgroups.users)`.
Today that part is the cell with the ID `users` in `subgroups.ipynb`, so that cell is run.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

from tastebook.core.files import template_folder
from tastebook.report.notebook_files import read_notebook
from tastebook.results.results import Results


def __getattr__(chapter: str) -> SimpleNamespace:
    """Return an object that has a function for each cell of a chapter, under the cell's ID."""
    path = template_folder() / "notebooks" / f"{chapter}.ipynb"
    if not path.is_file():
        raise AttributeError(f"There is no chapter {chapter!r}")
    sources = {cell.id: cell.source for cell in read_notebook(path).cells}
    if chapter == "summary":
        # The opening has since been divided, and the gaps have moved to the chapter on subgroups.
        sources["opening"] = "\n".join(sources[part] for part in ("opening", "caution", "figure"))
        sources["gaps"] = "show(tastebook.compare_groups(selected).clearest_gap())"
    parts = {
        cell_id: partial(_run_cell, sources["parameters"], source)
        for cell_id, source in sources.items()
    }
    return SimpleNamespace(**parts)


def _run_cell(parameters: str, source: str, results: Results, show: Callable[..., None]) -> None:
    """Run one cell, with the default parameters and the names that the notebook's opening sets."""
    names = {"results": results, "show": show, "selected": results.view()}
    exec(f"import tastebook\n{parameters}\n{source}", names)
