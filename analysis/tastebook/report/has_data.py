"""Decide whether a study has any data for a built-in chapter, without running the chapter.

A chapter with no data would show nothing, so a build does not start it. When in doubt, the chapter
runs. That only costs time, since a chapter that shows nothing is left out of the book.
"""

from tastebook.report.pages import Page
from tastebook.results.results import Results

# These chapters show something only if one of their tables has a row.
_TABLES_OF_CHAPTER = {
    "changes": ["changes", "events"],
    "significance": ["comparisons", "plan"],
    "subgroups": ["subgroups"],
    "kshot": ["kshot"],
    "preferences": ["preferences"],
}
# The findings that the chapter on picking and ranking shows in place of a ranking.
_UNRANKED_GENERATORS = ["generators_not_connected", "generator_never_loses"]


def may_show_something(page: Page, results: Results) -> bool:
    """Say whether a chapter's notebook has to run on this study."""
    # Parameters can ask for other tables than those below, and only the notebook can check them.
    if page.own or page.parameters:
        return True

    if page.name in _TABLES_OF_CHAPTER:
        return _has_rows(results, *_TABLES_OF_CHAPTER[page.name])

    datasets = results.info.datasets
    match page.name:
        case "pairwise":
            return any(dataset.kind == "pairs" for dataset in datasets)
        case "selection":
            has_notes = len(results.table("findings", code=_UNRANKED_GENERATORS)) > 0
            return has_notes or _has_rows(results, "selection", "generators")
        case "gallery":
            return results.info.gallery
        case "personalisation":
            return any(dataset.personal for dataset in datasets)
        case "agreement":
            knows_raters = any(dataset.has_users for dataset in datasets)
            return knows_raters or _has_rows(results, "agreement")
        case "generalisation":
            has_home = any(model.trained_on for model in results.info.models)
            return len(datasets) > 1 or has_home or _has_rows(results, "optimised")
        case _:
            return True


def _has_rows(results: Results, *tables: str) -> bool:
    """Say whether any of some result tables has a row."""
    return any(len(results.table(name)) > 0 for name in tables)
