"""Read a chapter's notebook, and copy a built-in one to edit."""

import ast
import json
from pathlib import Path
from typing import Any

import nbformat

from tastebook.core.errors import InputError


def _parameters_cell(notebook: Any) -> Any:
    return next(
        (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())), None
    )


def read_notebook(path: Path) -> Any:
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(
            f"{path}: not a Jupyter notebook ({error}). Save it again from Jupyter."
        ) from None
    if _parameters_cell(notebook) is None:
        raise InputError(
            f'{path}: has no cell tagged "parameters". Add one that sets study = None and workspace = None.'
        )
    notebook.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    return notebook


def parameters_of(path: Path) -> list[str]:
    """The names that a study may set."""
    try:
        nodes = ast.walk(ast.parse(_parameters_cell(read_notebook(path)).source))
    except SyntaxError as error:
        raise InputError(
            f"{path}: its parameters cell is not plain Python ({error.msg}). Keep it to assignments."
        ) from None
    names = (
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    return [name for name in names if name not in ("study", "workspace")]


def for_study(path: Path, study: str) -> bytes:
    """A built-in notebook that opens a study file in place of the demo."""
    cell = _parameters_cell(notebook := read_notebook(path))
    cell.source = cell.source.replace(
        "study = None", f"study = {json.dumps(study, ensure_ascii=False)}", 1
    )
    return f"{nbformat.writes(notebook)}\n".encode()
