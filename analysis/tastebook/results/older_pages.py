"""Entries for `compat.WORDINGS`."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tastebook.chapters.audit import Audit, checklist, table_of_notes
from tastebook.chapters.common.result import Tables
from tastebook.subset import Subset

WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {
    ("describe", "findings", "checklist"): lambda view, rows: Audit(
        view, rows, checklist(view)
    ).summary(),
    ("describe", "findings", ""): lambda view, rows: "\n\n".join(rows["message"]),
    ("describe", "findings", "count"): lambda view, rows: Audit(view, rows).tally(),
    ("describe", "findings", "serious"): lambda view, rows: Audit(view, rows).caution(),
    ("tabulate", "findings", "checklist"): lambda view, rows: Audit(
        view, rows, checklist(view)
    ).table(),
    ("tabulate", "findings", ""): lambda view, rows: Audit(view, rows).boxes(),
    ("tabulate", "findings", "notes"): lambda view, rows: Tables(
        [table_of_notes(view, rows)], view
    ),
}
