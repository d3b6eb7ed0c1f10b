"""The tables of a paper, gathered from the chapters that have any."""

from tastebook.chapters import (  # noqa: F401
    agreement,
    audit,
    changes,
    data,
    diagnostics,
    gallery,
    generalisation,
    kshot,
    leaderboard,
    pairwise,
    personalisation,
    preferences,
    provenance,
    selection,
    significance,
    subgroups,
)
from tastebook.chapters.common.model_tables import Named
from tastebook.subset import Subset


def paper_tables(view: Subset) -> Named:
    """Yield every table of a paper, under its file name."""
    yield from kshot.tables(view)
    yield from leaderboard.tables(view)
    yield from pairwise.tables(view)
    yield from subgroups.tables(view)
    yield from leaderboard.tables_suites(view)
