"""The pages of a study's book, in order: the built-in ones from `_toc.yml`, and its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from tastebook.core.errors import Problems, known_names, suggest
from tastebook.core.files import template_folder
from tastebook.study.schema import StudySpec

# Files and folders of these names are already part of the site.
_RESERVED_NAMES = ("index", "search", "genindex", "calibration", "figures", "results")

# What each built-in chapter asks, for the lists on the first page and in the terminal.
QUESTIONS = {
    "changes": "What has changed since the last build of this report?",
    "leaderboard": "Which model agrees best with people?",
    "pairwise": "Shown two images, how often does each model choose the one that people chose?",
    "selection": "Can a model pick the best image for a prompt, and rank generators as people do?",
    "significance": "Which differences between the models are more than chance?",
    "gallery": "On which images do the models and people disagree most?",
    "subgroups": "Does a model work less well for some groups of people, or some kinds of image?",
    "personalisation": "How much of taste is personal, and what does a model gain from it?",
    "kshot": "How many ratings does a model need to learn a new user’s taste?",
    "agreement": "How far do people agree with each other, and how well could any model do?",
    "preferences": "Which kinds of image did people like, and did groups of people differ?",
    "generalisation": "Does a model hold up on data sets that it was not trained on?",
    "diagnostics": "Where are a model’s scores reliable, and where do they go wrong?",
    "audit": "Is there anything in the data or the predictions that could make a number mislead?",
    "data": "Who judged what, and which judgements were scored?",
    "provenance": "Which files, settings and versions gave these results, and where is each table?",
}


@dataclass(frozen=True)
class Page:
    """One page of the book.

    `part` is the heading that it stands under in the menu, which is "" for the first page. `own`
    marks a page that the study supplies.
    """

    name: str
    path: Path
    part: str
    own: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb"

    def is_wanted_by(self, spec: StudySpec) -> bool:
        """Say whether a study asks for this built-in chapter. One that lists none asks for all."""
        return not spec.chapters or self.name in spec.chapters


def template_pages() -> list[Page]:
    """Return the built-in pages."""
    contents = yaml.safe_load((template_folder() / "_toc.yml").read_text("utf-8"))
    built_in = [_template_page(contents["root"], part="")]
    for part in contents["parts"]:
        built_in += [_template_page(entry["file"], part["caption"]) for entry in part["chapters"]]
    return built_in


def recipes() -> list[Page]:
    """Return the recipes: notebooks that are in no book until a study takes a copy."""
    paths = sorted((template_folder() / "notebooks" / "recipes").glob("*.ipynb"))
    return [Page(path.stem, path, part="Recipes") for path in paths]


def has_own_code(spec: StudySpec) -> bool:
    """Say whether a study has a page of its own, other than an unedited copy of a recipe."""
    unedited = {recipe.path.read_bytes() for recipe in recipes()}
    return any(Path(path).read_bytes() not in unedited for path in spec.own_chapters.values())


def _template_page(file: str, part: str) -> Page:
    suffix = ".ipynb" if file.startswith("notebooks") else ".md"
    return Page(Path(file).name, template_folder() / f"{file}{suffix}", part)


def pages(spec: StudySpec) -> list[Page]:
    """Return every page that may be in a study's book.

    All of their notebooks run, even those that `chapters` omits, so that every figure is exported.
    """
    own_paths = {name: Path(path) for name, path in spec.own_chapters.items()}
    book = []
    for page in template_pages():
        if page.name in own_paths:
            page = replace(page, path=own_paths.pop(page.name), own=True)
        book.append(page)

    # The study's new pages go before the last part, which holds the methods and references.
    added = [Page(name, path, "This study", own=True) for name, path in own_paths.items()]
    last_part = book[-1].part
    position = [page.part for page in book].index(last_part)
    book = [*book[:position], *added, *book[position:]]
    return [replace(page, parameters=spec.parameters.get(page.name, {})) for page in book]


def in_book(page: Page, spec: StudySpec, notebook: Any) -> bool:
    """Say whether a page is in the book, given its executed notebook.

    A built-in chapter is left out if it shows nothing. The first page and the Markdown pages always
    stay, since other pages link to them.
    """
    is_first_page = not page.part
    if page.own or is_first_page or not page.is_notebook:
        return True
    return page.is_wanted_by(spec) and shows_something(notebook)


def shows_something(notebook: Any) -> bool:
    """Say whether an executed notebook has any output."""
    return any(cell.get("outputs") for cell in notebook.cells)


def check_pages(spec: StudySpec, problems: Problems) -> None:
    """Add to `problems` whatever is wrong with a study's chapters, pages and their parameters."""
    by_name = {page.name: page for page in pages(spec)}
    for key, names in {"chapters": spec.chapters, "parameters": spec.parameters}.items():
        for name in names:
            if name not in by_name:
                problems.add(f'{key}: there is no chapter "{name}". {suggest(name, by_name)}')

    for page in by_name.values():
        if page.own and page.name in _RESERVED_NAMES:
            problems.add(
                f'own_chapters: "{page.name}" is a name that the site needs. Choose another.'
            )
        if not page.path.is_file() or page.path.suffix not in (".ipynb", ".md"):
            problems.add(
                f"own_chapters.{page.name}: {page.path} is not an .ipynb or .md file. "
                "Check the path."
            )
        elif page.parameters or (page.own and page.is_notebook):
            with problems.gather():
                _check_notebook(page)


def _check_notebook(page: Page) -> None:
    """Raise an error if a page cannot be read, or lacks a parameter that the study sets."""
    from tastebook.report import notebook_files  # nbformat is slow to import

    if page.parameters:
        allowed = notebook_files.parameters_of(page.path) if page.is_notebook else []
        known_names(f"parameters.{page.name}", page.parameters, allowed)
    else:
        notebook_files.read_notebook(page.path)
