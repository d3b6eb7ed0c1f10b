"""Which of the field's usual mistakes does this study make?

The checks themselves are in `analyses/audit`, and give the `findings` table. This chapter lays the
findings out, and lists which checks could be run: a check that could not run is not a pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from tastebook.chapters.common.result import Result, Tables
from tastebook.core.data import TRAIN
from tastebook.core.errors import known_names, pluralise
from tastebook.core.findings import SEVERITIES, Severity
from tastebook.render import words
from tastebook.render.blocks import Block, Cell, FormattedTable, Notices, Text
from tastebook.render.rows import records, where
from tastebook.subset import Source, Subset


def audit(source: Source) -> "Audit":
    """Gather what to know before trusting the numbers, such as test rows that are also in train.

    Parameters:
        source: The `Results`, or a `View`.

    Returns:
        A result with `summary()` and `table()` for the checklist, and `details()` for every
        finding. Its `values` are rows of the `findings` table, most serious first.

    Example:
        >>> tastebook.audit(tastebook.load()).tally()
        'The checks raised ...'
    """
    subset = source.view()
    findings = subset.table("findings")
    only_notes = (findings["severity"] == "note").all()
    if only_notes and not subset.models:
        return Audit(subset, findings)
    return Audit(subset, findings, checklist(subset))


class Check(NamedTuple):
    """One line of the checklist. `code` is that of the finding which the check would raise."""

    code: str
    looks_for: str
    can_run: bool


def checklist(subset: Subset) -> list[Check]:
    """List the main checks, each with whether this study has what the check examines."""
    datasets = subset.dataset_infos
    names_with_train = set(where(subset.rows("splits"), split=TRAIN)["dataset"])
    with_train = [dataset for dataset in datasets if dataset.name in names_with_train]
    has_models = bool(subset.models)
    # Only a judge, which gives verdicts in place of scores, is scored under the rule "exact".
    has_judges = bool((subset.rows("metrics")["ties"] == "exact").any())
    return [
        Check(
            "unseen_users_in_train",
            "“Unseen” users who appear in train",
            can_run=any(dataset.unseen and dataset.has_users for dataset in with_train),
        ),
        Check(
            "seen_and_unseen_mixed",
            "Seen and unseen users in one split",
            can_run=any(dataset.personal for dataset in with_train),
        ),
        Check(
            "test_rows_in_train",
            "Scored rows or pairs that appear in train",
            can_run=bool(with_train),
        ),
        Check(
            "no_user_level",
            "Ratings that were averaged over users",
            can_run=bool(subset.datasets("ratings")),
        ),
        Check(
            "predictions_equal_gold",
            "Predictions that repeat the human answers",
            can_run=has_models,
        ),
        Check(
            "ranking_flips",
            "A ranking that flips between user and population level",
            can_run=any(dataset.personal for dataset in datasets) and len(subset.models) > 1,
        ),
        Check("looks_reversed", "A model that looks reversed", can_run=has_models),
        Check("heavy_ties", "Many tied predictions", can_run=has_models),
        Check(
            "home_advantage",
            "A model on the data set that it was trained on",
            can_run=any(model.trained_on for model in subset.shown_models),
        ),
        Check(
            "optimised_images",
            "A model on images optimised for it",
            can_run=any(dataset.optimised_for for dataset in datasets),
        ),
        Check("position_bias", "A judge that favours one position", can_run=has_judges),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """A study's findings, and the checklist that they are set against.

    `checks` is empty where there is nothing to audit: no model, and no finding but notes.
    """

    checks: Sequence[Check] = ()

    def summary(self) -> str:
        """Say how many of the checks could be run, and how many found something."""
        if not self.checks:
            return ""
        codes = set(self.values["code"])
        ran = sum(check.can_run or check.code in codes for check in self.checks)
        raised = sum(check.code in codes for check in self.checks)
        return (
            f"{pluralise(ran, 'check')} of {len(self.checks)} could be run on this study, "
            f"and {raised} found something."
        )

    def table(self) -> Tables:
        """Lay out the checklist: what each check looks for, and how it came out."""
        if not self.checks:
            return Tables([], self.subset)
        rows = [[check.looks_for, self._outcome(check)] for check in self.checks]
        caption = (
            "A check cannot run without what it examines: a train split, say, or a declared "
            "trained_on or optimised_for."
        )
        table = FormattedTable(caption, ["Check", "Result"], rows, text_columns=2)
        return Tables([table], self.subset)

    def _outcome(self, check: Check) -> Cell | str:
        count = len(where(self.values, code=check.code))
        if count:
            return Cell(pluralise(count, "finding"), bold=True)
        return "clear" if check.can_run else "cannot be checked"

    def tally(self) -> str:
        """Say how many findings there are of each severity."""
        serious = pluralise(len(where(self.values, severity="serious")), "serious finding")
        warnings = pluralise(len(where(self.values, severity="warning")), "warning")
        notes = pluralise(len(where(self.values, severity="note")), "note")
        return f"The checks raised {serious}, {warnings} and {notes}."

    def caution(self) -> str:
        """Name the serious findings, or return "" if there are none."""
        codes = where(self.values, severity="serious")["code"].unique()
        if len(codes) == 0:
            return ""
        names = words.listed(code.replace("_", " ") for code in codes)
        return f"Read the serious findings below first: {names}."

    def boxes(self, *severities: Severity) -> Tables:
        """Lay out the findings of some severities, or of all, with each in a box."""
        findings = self.values
        if severities:
            names = known_names("severity", severities, SEVERITIES)
            findings = findings[findings["severity"].isin(names)]
        if findings.empty:
            return Tables([], self.subset)
        return Tables([Notices(findings)], self.subset)

    def notes_table(self) -> Tables:
        """Lay out the notes, which say how the data was handled."""
        notes = where(self.values, severity="note")
        return Tables([table_of_notes(self.subset, notes)], self.subset)

    def details(self) -> Tables:
        """Lay out every finding: serious ones and warnings in boxes, then the notes folded away."""
        if not self.checks:
            return Tables([], self.subset)
        blocks: list[Block] = list(self.boxes("serious", "warning"))
        if not blocks:
            blocks.append(Text("There is no serious finding, and no warning."))
        notes = table_of_notes(self.subset, where(self.values, severity="note"))
        if notes is not None:
            blocks.append(replace(notes, folded="Notes"))
        return Tables(blocks, self.subset)


def table_of_notes(subset: Subset, notes: pd.DataFrame) -> FormattedTable | None:
    """Return a table with a row for each of some findings, or None if there are none."""
    if notes.empty:
        return None
    notes = notes[["dataset", "model", "message"]].fillna("")
    notes = notes.assign(dataset=notes["dataset"].map(subset.info.label))
    return FormattedTable(
        "Notes say how the data was handled.",
        ["Data set", "Model", "Note"],
        records(notes),
        text_columns=3,
    )
