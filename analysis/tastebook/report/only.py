"""Make only some chapters of an output folder, and carry the rest over: the work of `--only`.

The manifest records, for each chapter, the files that it exported and a digest of the study that it
was made from. The first tells which files a chapter replaces. The second tells when a folder mixes
chapters from different data, of which the author must be warned.
"""

import shutil
from collections.abc import Collection, Mapping
from typing import Any

import nbformat
from nbformat import NotebookNode

from tastebook.core.errors import known_names, quoted
from tastebook.report.notebook_files import read_notebook
from tastebook.report.output import Output
from tastebook.report.pages import Page
from tastebook.report.reuse import MadeChapter


def chosen_pages(available: list[Page], names: Collection[str]) -> list[Page]:
    """Return the pages that have these names, in the book's order."""
    known_names("--only", list(names), [page.name for page in available])
    return [page for page in available if page.name in names]


def chapter_records(made: Mapping[str, MadeChapter], study_digest: str) -> dict[str, Any]:
    """Return what the manifest records of some chapters that have just been made."""
    return {
        name: {"study_digest": study_digest, "files": chapter.files}
        for name, chapter in made.items()
    }


def was_made(page: Page, output: Output) -> bool:
    """Say whether an earlier run made a chapter in this folder, even if it showed nothing."""
    if "chapters" in output.previous:
        return page.name in output.previous["chapters"]
    return output.has_results  # earlier releases made every chapter


def carry_over(output: Output, remade: list[Page]) -> None:
    """Copy the folder's files to the stage, less some chapters' files and the rendered site."""
    records = output.previous.get("chapters", {})
    replaced = set()
    for page in remade:
        replaced.add(f"notebooks/{page.name}.ipynb")
        replaced.update(records.get(page.name, {}).get("files", ()))

    for name in output.own_files():
        is_rendered = name.startswith("html/") and not name.startswith("html/results/")
        if name not in replaced and not is_rendered:
            (output.stage / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(output.folder / name, output.stage / name)


def earlier_notebook(page: Page, output: Output) -> NotebookNode:
    """Return a chapter's notebook as an earlier build executed it."""
    name = f"notebooks/{page.name}.ipynb"
    if name not in output.previous["files"]:  # the chapter was not in the book
        notebook = read_notebook(page.path)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = []
        return notebook
    output.require_unchanged(name)
    return nbformat.read(output.folder / name, as_version=4)


def updated_manifest(
    output: Output, fresh: dict[str, Any], made: Mapping[str, MadeChapter]
) -> dict[str, Any]:
    """Return the folder's manifest, with some chapters made again.

    `fresh` is the manifest that a whole run would write. It is used only in a new folder, since
    elsewhere the result tables are still those of the earlier run.
    """
    is_new_folder = not output.previous["files"]
    manifest = dict(fresh if is_new_folder else output.previous)
    # A fingerprint would tell the next build that the whole folder is up to date.
    for key in ("format_version", "files", "fingerprint"):
        manifest.pop(key, None)
    records = chapter_records(made, fresh["study_digest"])
    manifest["chapters"] = output.previous.get("chapters", {}) | records
    return manifest


def notes(
    manifest: dict[str, Any], study_digest: str, made: Mapping[str, MadeChapter]
) -> list[str]:
    """Return what the author must know of a folder in which some chapters were made again."""
    lines = []
    for name, chapter in made.items():
        if not any(cell.get("outputs") for cell in chapter.notebook.cells):
            needs = chapter.notebook.metadata.get("tastebook", {}).get("needs")
            advice = f" It needs {needs}." if needs else ""
            lines.append(f'The chapter "{name}" has nothing to show for this study.{advice}')

    digests = {record["study_digest"] for record in manifest["chapters"].values()}
    digests.add(manifest.get("study_digest"))
    if digests != {study_digest}:
        lines.append(
            f"Warning: apart from {quoted(made)}, this folder still holds results from other data "
            "or settings. Run the command without --only before you share or quote it."
        )
    return lines
