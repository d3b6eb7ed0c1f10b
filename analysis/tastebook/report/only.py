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

from tastebook.core.errors import known_names
from tastebook.report.notebook_files import read_notebook
from tastebook.report.output import Output
from tastebook.report.pages import Page
from tastebook.report.reuse import MadeChapter


def chosen_pages(available: list[Page], names: Collection[str]) -> list[Page]:
    """Return the pages that have these names, in the book's order."""
    known_names("--only", list(names), [page.name for page in available])
    return [page for page in available if page.name in names]


def chapter_records(made: Mapping[str, MadeChapter], study_digest: str | None) -> dict[str, Any]:
    """Return what the manifest records of some chapters that have just been made."""
    return {
        name: {"study_digest": study_digest, "files": chapter.files, "is_empty": chapter.is_empty}
        for name, chapter in made.items()
    }


def was_made(page: Page, output: Output) -> bool:
    """Say whether an earlier run made a chapter in this folder, even if it showed nothing."""
    if "chapters" in output.previous:
        return page.name in output.previous["chapters"]
    return output.has_results  # earlier releases made every chapter


def kept_records(output: Output, all_pages: list[Page], remade: list[Page]) -> dict[str, Any]:
    """Return the records of the chapters that stay: those the study still has, if not remade."""
    kept_names = {page.name for page in all_pages if page not in remade}
    records = output.previous.get("chapters", {})
    return {name: record for name, record in records.items() if name in kept_names}


def holds_other_results(output: Output, kept: Mapping[str, Any], study_digest: str | None) -> bool:
    """Say whether anything that stays in the folder may be from other data or settings."""
    digests = [record["study_digest"] for record in kept.values()]
    if output.has_results:  # the result tables, which only a whole run writes
        digests.append(output.previous.get("study_digest"))
    return any(digest is None or digest != study_digest for digest in digests)


def carry_over(output: Output, kept: Mapping[str, Any]) -> None:
    """Copy the folder's files to the stage, except the site's pages and other chapters' files.

    Those other chapters are about to be made again, or are no longer in the study.
    """
    dropped = set()
    for name, record in output.previous.get("chapters", {}).items():
        if name not in kept:
            dropped.add(f"notebooks/{name}.ipynb")
            dropped.update(record["files"])
            dropped.update(f"html/{file}" for file in record["files"])

    for name in output.own_files():
        is_download = name.startswith(("html/results/", "html/figures/"))
        is_rendered = name.startswith("html/") and not is_download
        if name not in dropped and not is_rendered:
            (output.stage / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(output.folder / name, output.stage / name)


def earlier_notebook(page: Page, output: Output) -> NotebookNode | None:
    """Return a chapter's notebook as an earlier build executed it, or None if it was not kept."""
    name = f"notebooks/{page.name}.ipynb"
    if name in output.previous["files"]:
        output.require_unchanged(name)
        return nbformat.read(output.folder / name, as_version=4)

    # The chapter was not in the book. Either it showed nothing, or the study did not ask for it.
    record = output.previous.get("chapters", {}).get(page.name)
    if record and record["is_empty"] and not page.own:
        return read_notebook(page.path)  # the first page says from this what the chapter needs
    return None


def updated_manifest(
    output: Output, fresh: dict[str, Any], kept: Mapping[str, Any], *, is_mixed: bool
) -> dict[str, Any]:
    """Return the folder's manifest, with some chapters made again.

    `fresh` is the manifest of this run. If the folder has the result tables of an earlier run, the
    manifest goes on describing that run, and only its record of the chapters changes.
    """
    manifest = dict(output.previous if output.has_results else fresh)
    # A fingerprint would tell the next build that the whole folder is up to date.
    for key in ("format_version", "files", "fingerprint"):
        manifest.pop(key, None)
    manifest["chapters"] = dict(sorted({**kept, **fresh["chapters"]}.items()))
    manifest["is_mixed"] = is_mixed
    return manifest


def notes(made: Mapping[str, MadeChapter], *, is_mixed: bool) -> list[str]:
    """Return what the author must know of a folder in which some chapters were made again."""
    lines = []
    for name, chapter in made.items():
        if chapter.is_empty:
            needs = chapter.notebook.metadata.get("tastebook", {}).get("needs")
            advice = f" It needs {needs}." if needs else ""
            lines.append(f'The chapter "{name}" has nothing to show for this study.{advice}')
    if is_mixed:
        lines.append(
            "Warning: the rest of this folder may be from other data or settings. Run the command "
            "without --only before you share or quote it."
        )
    return lines
