"""Run notebooks with papermill."""

import logging
import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_core.utils import ensure_event_loop

from tastebook.core.errors import BuildError, InputError
from tastebook.core.progress import Track
from tastebook.core.threads import cores
from tastebook.report.kernels import Kernels, open_kernels
from tastebook.report.pages import Page

_MOST_KERNELS = 4  # each holds a copy of the data


def read_notebook(path: Path) -> Any:
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path}: not a Jupyter notebook ({error}). Save it again from Jupyter.") from None
    if not any("parameters" in cell.metadata.get("tags", ()) for cell in notebook.cells):
        raise InputError(
            f'{path}: has no cell tagged "parameters". Add one that sets study = None and workspace = None.'
        )
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return notebook


def _run(page: Page, workspace: Path, kernels: Kernels) -> Any:
    # papermill prints parameters into the notebook, so they are relative. They hold from DIR/notebooks too.
    folder = page.path.parent.resolve() if page.own else workspace
    relative = Path(os.path.relpath(workspace, folder) if page.own else f"../{workspace.name}").as_posix()
    notebook = read_notebook(page.path)
    sources = [cell.source for cell in notebook.cells]
    try:
        notebook = papermill.execute_notebook(
            notebook,
            None,
            {"study": f"{relative}/study.yml", "workspace": relative},
            kernel_name="python3",
            progress_bar=False,
            shutdown_kernel="graceful" if page.own else "immediate",  # ours hold nothing to flush
            kernel_manager_class=kernels.fresh if page.own else kernels.quick,
            resources={"metadata": {"path": str(folder)}},
        )
    except papermill.PapermillExecutionError as error:
        cell = sources.index(error.source) + 1 if error.source in sources else "of parameters"
        source = textwrap.indent(error.source, "    ")
        raise BuildError(f"{page.path.name} failed in cell {cell}:\n{source}\n{error.ename}: {error.evalue}") from None
    except RuntimeError as error:  # all that Jupyter's client raises for a kernel that dies while it starts
        raise BuildError(f"{page.path.name}: the kernel stopped, perhaps for lack of memory. {error}.") from None
    finally:
        ensure_event_loop().close()  # Jupyter's client leaves one open in each thread
    notebook.metadata.pop("papermill", None)
    for i, cell in enumerate(notebook.cells):
        cell["id"] = f"cell-{i}"
        for timing in ("papermill", "execution"):
            cell.metadata.pop(timing, None)
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell IDs
    return notebook


def run_notebooks(pages: list[Page], workspace: Path, track: Track) -> dict[str, Any]:
    """Return each notebook, executed, by its page's name."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    notebooks = [page for page in pages if page.is_notebook]
    with open_kernels() as kernels:
        pool = ThreadPoolExecutor(min(cores(), _MOST_KERNELS))
        try:
            done = pool.map(partial(_run, workspace=workspace, kernels=kernels), notebooks)
            executed = list(track(done, "Running notebooks", len(notebooks)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            kernels.kill()
            pool.shutdown()
    return {page.name: notebook for page, notebook in zip(notebooks, executed, strict=True)}
