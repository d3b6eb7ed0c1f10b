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
from tastebook.core.findings import SEVERITIES, Severity, title_of
from tastebook.render import words
from tastebook.render.blocks import Block, Cell, FormattedTable, Notices, Text
from tastebook.render.rows import records, where
from tastebook.subset import Source, Subset

# What each serious finding means, for a reader of the first page. `models` are those it is about.
_CAUTIONS = {
    "optimised_images": (
        "some test images were tuned to please {models}, which distorts {their} scores"
    ),
    "optimised_inversion": (
        "a generator that was tuned to please {models} is favoured by {them}, although people "
        "prefer another one"
    ),
    "looks_reversed": "the predictions of {models} seem to run the wrong way",
    "predictions_equal_gold": (
        "the predictions of {models} follow the human answers so closely that the answers have "
        "probably leaked"
    ),
    "test_rows_in_train": (
        "some test judgements in {datasets} are also in the training split, which can inflate "
        "the scores"
    ),
    "unseen_users_in_train": (
        "some of the new users in {datasets} are also in the training split, so the scores can "
        "overstate how well models do on new people"
    ),
    "no_user_level": (
        "every user in {datasets} has the same rating for each image, so the scores say nothing "
        "of individual taste"
    ),
}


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
    not_on: tuple[str, ...] = ()
    """The labels of the data sets that it could not examine, where it could examine others."""


def checklist(subset: Subset) -> list[Check]:
    """List the main checks, each with whether this study has what the check examines."""
    datasets = subset.dataset_infos
    names_with_train = set(where(subset.rows("splits"), split=TRAIN)["dataset"])
    # Where each run has its own split, there is no one training split to compare with.
    names_with_train -= set(where(subset.rows("findings"), code="own_splits")["dataset"])
    with_train = [dataset for dataset in datasets if dataset.name in names_with_train]
    without_train = tuple(
        subset.info.label(dataset.name) for dataset in datasets if dataset not in with_train
    )
    has_models = bool(subset.models)
    # Only a judge, which gives verdicts in place of scores, is scored under the rule "exact".
    has_judges = bool((subset.rows("metrics")["ties"] == "exact").any())
    return [
        Check(
            "unseen_users_in_train",
            "New users who also appear in the training split",
            can_run=any(dataset.unseen and dataset.has_users for dataset in with_train),
            not_on=without_train,
        ),
        Check(
            "seen_and_unseen_mixed",
            "Seen and new users in one split",
            can_run=any(dataset.personal for dataset in with_train),
            not_on=without_train,
        ),
        Check(
            "test_rows_in_train",
            "Test judgements that also appear in the training split",
            can_run=bool(with_train),
            not_on=without_train,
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
            "A model that leads for individual users but trails for mean ratings",
            can_run=any(dataset.personal for dataset in datasets) and len(subset.models) > 1,
        ),
        Check("looks_reversed", "A model whose scores run the wrong way", can_run=has_models),
        Check("heavy_ties", "Many tied predictions", can_run=has_models),
        Check(
            "home_advantage",
            "A model that is tested on the data set it was trained on",
            can_run=any(model.trained_on for model in subset.shown_models),
        ),
        Check(
            "optimised_images",
            "A model that is tested on images tuned to please it",
            can_run=any(dataset.optimised_for for dataset in datasets),
        ),
        Check(
            "position_bias",
            "A model that favours the first or the second image of a pair",
            # It asks whether an interval excludes 50%.
            can_run=has_judges and subset.settings.intervals,
        ),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """A study's findings, and the checklist that they are set against.

    `checks` is empty where there is nothing to audit: no model, and no finding but notes.
    """

    checks: Sequence[Check] = ()

    def summary(self) -> str:
        """Say how serious the findings are, how many there are, and how many checks could run."""
        if not self.checks:
            return ""
        return f"{self._verdict()} {self._coverage()}"

    def _verdict(self) -> str:
        if self.values.empty:
            return "The audit found nothing to report."
        counts = self.tally()
        if len(where(self.values, severity="serious")):
            return f"Some results may be wrong or inflated. {counts}"
        return f"No serious problem was found. {counts}"

    def _coverage(self) -> str:
        codes = set(self.values["code"])
        not_run = sum(not check.can_run and check.code not in codes for check in self.checks)
        if not not_run:
            return f"Each of the {len(self.checks)} main checks was run on at least one data set."
        return (
            f"Of the {len(self.checks)} main checks, {not_run} could not be run on this "
            "study. The table says which."
        )

    def table(self) -> Tables:
        """Lay out the checklist: what each check looks for, and how it came out."""
        if not self.checks:
            return Tables([], self.subset)
        rows = [[check.looks_for, self._outcome(check)] for check in self.checks]
        # With this row, the table adds up to the findings that are listed below it.
        others = self.values[~self.values["code"].isin([check.code for check in self.checks])]
        if len(others):
            only_notes = (others["severity"] == "note").all()
            outcome = Cell(_counted_by_severity(others), bold=not only_notes)
            rows.append(["Findings outside the main checks", outcome])
        caption = (
            "The mistakes that the audit looks for, and what it found. “Nothing found” means that "
            "the check was run and passed. “Cannot be checked” means that the study lacks what "
            "the check needs, such as a training split, so the mistake is not ruled out."
        )
        table = FormattedTable(caption, ["Check", "Result"], rows, text_columns=2)
        return Tables([table], self.subset)

    def _outcome(self, check: Check) -> Cell | str:
        findings = where(self.values, code=check.code)
        if len(findings):
            return Cell(_counted_by_severity(findings), bold=True)
        if not check.can_run:
            return "cannot be checked"
        if check.not_on:
            return f"nothing found, but cannot be checked on {words.listed(check.not_on)}"
        return "nothing found"

    def tally(self) -> str:
        """Say how many findings there are of each severity."""
        if self.values.empty:
            return "The checks raised no findings."
        return f"The checks raised {_counted_by_severity(self.values)}."

    def caution(self) -> str:
        """Say what each kind of serious finding means, or return "" if there are none."""
        serious = where(self.values, severity="serious")
        clauses = [self._warning_about(rows) for _, rows in serious.groupby("code", sort=False)]
        if not clauses:
            return ""
        sentences = [clauses[0], *map(words.capital, clauses[1:])]
        return f"Caution: {'. '.join(sentences)}."

    def _warning_about(self, findings: pd.DataFrame) -> str:
        """Return a clause on some serious findings, all of which have one code."""
        code = findings["code"].iloc[0]
        if code not in _CAUTIONS:
            return f"the audit has a serious finding, “{title_of(code)}”"
        models = findings["model"].dropna().unique()
        datasets = findings["dataset"].dropna().unique()
        return _CAUTIONS[code].format(
            models=words.listed(models),
            datasets=words.listed(map(self.subset.info.label, datasets)),
            their="its" if len(models) == 1 else "their",
            them="that model" if len(models) == 1 else "those models",
        )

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
            blocks.append(Text("There are no serious findings or warnings."))
        notes = table_of_notes(self.subset, where(self.values, severity="note"))
        if notes is not None:
            blocks.append(replace(notes, folded="Notes"))
        return Tables(blocks, self.subset)


def _counted_by_severity(findings: pd.DataFrame) -> str:
    """Return, say, "1 warning and 2 notes"."""
    counts = []
    for severity in SEVERITIES:
        count = len(where(findings, severity=severity))
        if count:
            counts.append(
                pluralise(count, "serious finding" if severity == "serious" else severity)
            )
    return words.listed(counts)


def table_of_notes(subset: Subset, notes: pd.DataFrame) -> FormattedTable | None:
    """Return a table with a row for each of some findings, or None if there are none."""
    if notes.empty:
        return None
    notes = notes[["dataset", "model", "message"]].fillna("")
    notes = notes.assign(dataset=notes["dataset"].map(subset.info.label))
    return FormattedTable(
        "Notes on how the data was handled. A note that names no model applies to all of them.",
        ["Data set", "Model", "Note"],
        records(notes),
        text_columns=3,
    )
