"""Entries for `compat.WORDINGS`."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tastebook.chapters.agreement import (
    FlaggedRaters,
    RaterAgreement,
    join_paragraphs,
    table_without_flagged,
)
from tastebook.chapters.audit import Audit, checklist, table_of_notes
from tastebook.chapters.changes import WhatChanged
from tastebook.chapters.common.result import Tables
from tastebook.chapters.data import DataDescription, Distribution
from tastebook.chapters.gallery import ExampleImages, with_thumbnails
from tastebook.chapters.provenance import (
    result_files,
    table_of_coverage,
    table_of_inputs,
    table_of_settings,
    table_of_versions,
)
from tastebook.render.blocks import FormattedTable
from tastebook.subset import Subset


def _audit_with_checklist(view: Subset, rows: pd.DataFrame) -> Audit:
    return Audit(view, rows, checklist(view))


def _describe_agreement(view: Subset, rows: pd.DataFrame) -> str:
    agreement = RaterAgreement(view, rows)
    return join_paragraphs([agreement.on_ratings(), agreement.ceiling(), agreement.on_pairs()])


def _describe_rater_flags(view: Subset, rows: pd.DataFrame) -> str:
    return FlaggedRaters(view, rows, without=pd.DataFrame()).summary()


def _caption_judgements(view: Subset, rows: pd.DataFrame) -> str:
    return " ".join(part.caption() for part in Distribution(view, rows).each_dataset())


def _changes_with_events(view: Subset, rows: pd.DataFrame) -> WhatChanged:
    return WhatChanged(view, rows, view.table("events"))


def _tabulate_events(view: Subset, rows: pd.DataFrame) -> Tables:
    return WhatChanged(view, values=pd.DataFrame(), events=rows).events_table()


def _unnamed_images(view: Subset, rows: pd.DataFrame) -> ExampleImages:
    # Older notebooks give `show` the sheet's name themselves.
    return with_thumbnails(view, [rows], size=len(rows), file_words=[])


def _table_for_each_split(
    view: Subset, rows: pd.DataFrame, lay_out: Callable[[Subset, pd.DataFrame], FormattedTable]
) -> list[FormattedTable]:
    tables = []
    for split in view.scored_splits():
        split_rows = split.own_rows(rows)
        if len(split_rows):
            tables.append(lay_out(split, split_rows))
    return tables


def _tabulate_flagged(view: Subset, rows: pd.DataFrame) -> list[FormattedTable]:
    return _table_for_each_split(view, rows, table_without_flagged)


def _tabulate_coverage(view: Subset, rows: pd.DataFrame) -> list[FormattedTable]:
    return _table_for_each_split(view, rows, table_of_coverage)


def _tabulate_notes(view: Subset, rows: pd.DataFrame) -> Tables:
    return Tables([table_of_notes(view, rows)], view)


WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {
    # audit
    ("describe", "findings", ""): lambda view, rows: "\n\n".join(rows["message"]),
    ("describe", "findings", "checklist"): (
        lambda view, rows: _audit_with_checklist(view, rows).summary()
    ),
    ("describe", "findings", "count"): lambda view, rows: Audit(view, rows).tally(),
    ("describe", "findings", "serious"): lambda view, rows: Audit(view, rows).caution(),
    ("tabulate", "findings", ""): lambda view, rows: Audit(view, rows).boxes(),
    ("tabulate", "findings", "checklist"): (
        lambda view, rows: _audit_with_checklist(view, rows).table()
    ),
    ("tabulate", "findings", "notes"): _tabulate_notes,
    # agreement
    ("describe", "agreement", ""): _describe_agreement,
    ("tabulate", "agreement", ""): lambda view, rows: RaterAgreement(view, rows).table(),
    ("describe", "rater_flags", ""): _describe_rater_flags,
    ("tabulate", "flagged", ""): _tabulate_flagged,
    # changes
    ("describe", "changes", ""): lambda view, rows: _changes_with_events(view, rows).summary(),
    ("tabulate", "changes", ""): lambda view, rows: _changes_with_events(view, rows).table(),
    ("tabulate", "events", ""): _tabulate_events,
    # data
    ("describe", "splits", ""): lambda view, rows: DataDescription(view, rows).sizes(),
    ("describe", "splits", "overview"): lambda view, rows: DataDescription(view, rows).summary(),
    ("describe", "splits", "ties"): lambda view, rows: DataDescription(view, rows).ties(),
    ("tabulate", "splits", ""): lambda view, rows: DataDescription(view, rows).table(),
    ("caption", "judgements", ""): _caption_judgements,
    ("tabulate", "judgements", ""): lambda view, rows: Distribution(view, rows).table(),
    # gallery
    ("describe", "gallery", ""): lambda view, rows: _unnamed_images(view, rows).summary(),
    ("tabulate", "gallery", ""): lambda view, rows: _unnamed_images(view, rows).table(),
    # provenance
    ("tabulate", "coverage", ""): _tabulate_coverage,
    ("tabulate", "downloads", ""): lambda view, rows: result_files(view, rows).table(),
    ("tabulate", "inputs", ""): lambda view, rows: [table_of_inputs(rows)],
    ("tabulate", "settings", ""): lambda view, rows: [table_of_settings(rows)],
    ("tabulate", "versions", ""): lambda view, rows: [table_of_versions(rows)],
}
