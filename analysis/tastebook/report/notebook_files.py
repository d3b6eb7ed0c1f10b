"""Read a chapter's notebook, and copy a built-in one for the user to edit."""

import ast
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tastebook.core.errors import InputError


def read_notebook(path: Path) -> NotebookNode:
    """Return a notebook that papermill can run in this interpreter, or raise `InputError`."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(
            f"{path}: not a Jupyter notebook ({error}). Save it again from Jupyter."
        ) from None
    _parameters_cell(notebook, path)
    # It may have been saved with a kernel that only its author has.
    notebook.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    return notebook


def _parameters_cell(notebook: NotebookNode, path: Path) -> NotebookNode:
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            return cell
    raise InputError(
        f'{path}: has no cell tagged "parameters". Add one that sets study = None and '
        "workspace = None."
    )


def parameters_of(path: Path) -> list[str]:
    """Return the names that a study may set: those that the parameters cell assigns."""
    cell = _parameters_cell(read_notebook(path), path)
    try:
        tree = ast.parse(cell.source)
    except SyntaxError as error:
        raise InputError(
            f"{path}: its parameters cell is not plain Python ({error.msg}). Keep it to "
            "assignments."
        ) from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return [name for name in names if name not in ("study", "workspace")]  # the build sets these


def describe(path: Path) -> str:
    """Return one line on a built-in page: what it says that it is about, or else its title."""
    if path.suffix == ".ipynb":
        notebook = read_notebook(path)
        text = notebook.cells[0].source
        about = notebook.metadata.get("tastebook", {}).get("about")
        if about:
            return about
    else:
        text = path.read_text("utf-8")
    titles = [line.removeprefix("# ") for line in text.splitlines() if line.startswith("# ")]
    return titles[0] if titles else ""


def for_study(path: Path, study: str) -> bytes:
    """Return a copy of a built-in notebook that opens a study file in place of the demo."""
    notebook = read_notebook(path)
    cell = _parameters_cell(notebook, path)
    assignment = f"study = {json.dumps(study, ensure_ascii=False)}"
    cell.source = cell.source.replace("study = None", assignment, 1)
    return f"{nbformat.writes(notebook)}\n".encode()
