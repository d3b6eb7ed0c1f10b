"""Does a gap between groups of users remain when their other attributes are held equal?

This file words the table `regression`, which `analyses/subgroups.py` computes.
`compare_groups(...).regression()` returns the result. That table's term "typicality" is how well
the other raters' mean rating predicts a user. The report calls it agreement with other raters.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words
from tastebook.chapters.common.groups import lower_clause, two_groups
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Result, Tables, paragraphs
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records

# A summary spells out every significant coefficient up to this many, and else only the largest.
_MAX_COEFFICIENTS_STATED = 2

_COVARIATES = "the users’ other attributes and their agreement with other raters"


@dataclass(frozen=True, eq=False, repr=False)
class GroupRegression(Result):
    """Each model's coefficients for the attributes of users: rows of `regression`."""

    findings: pd.DataFrame
    """The findings that say which regressions were skipped, and which groups were left out."""

    def summary(self) -> str:
        """State the largest significant coefficients."""
        return paragraphs(self.each_split(), GroupRegression._split_summary)

    def table(self) -> Tables:
        """Lay out each coefficient, beside the plain gap between its two groups."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def notes(self) -> str:
        """Say what was skipped and why, if anything was."""
        # No regression is shown for a validation split. A finding names its split only in its text.
        shown = {split.split for split in self.subset.test_splits()}
        scored = {split.split for split in self.subset.scored_splits()}
        labels_not_shown = [self.subset.info.label(str(name)) for name in scored - shown]
        texts = []
        for message in self.findings["message"]:
            if not any(f"“{label}”" in message for label in labels_not_shown):
                texts.append(message)
        return "\n\n".join(texts)

    def _split_summary(self) -> str:
        # The row for typicality has no group.
        terms = self.values.dropna(subset=["group", "p_value"])
        if terms.empty:
            return ""
        significant = terms[terms["p_over_models"] < self.subset.alpha]
        if significant.empty:
            return (
                f"After adjusting for {_COVARIATES}, no model does significantly better or worse "
                "for any group than for the attribute’s largest group. The tests are corrected "
                "for the number of groups and models."
            )

        n_stated = 1 if len(significant) > _MAX_COEFFICIENTS_STATED else len(significant)
        largest = significant["coefficient"].abs().nlargest(n_stated)
        texts = [self._describe_term(row) for row in records(significant.loc[largest.index])]
        if len(significant) > n_stated:
            texts[-1] += f" This is the largest of {len(significant)} significant adjusted gaps."
        return "\n\n".join(texts)

    def _describe_term(self, row: Any) -> str:
        is_higher = row.coefficient > 0
        is_worse = is_higher == self.subset.source.metric(row.metric).lower_is_better
        verb = "works less well" if is_worse else "works better"
        # The words give the direction, so the numbers give only the size.
        sign = 1 if is_higher else -1
        low, high = sorted([sign * row.ci_low, sign * row.ci_high])
        size = difference_in_words(self.subset, row, sign * row.coefficient, low, high)
        return (
            f"After adjusting for {_COVARIATES}, {row.model} {verb} "
            f"{two_groups(row.attribute, row.group, row.reference_group)}. Its "
            f"{self.subset.name_of_measure_in(self.values)} is {_direction(row.coefficient)} for "
            f"“{row.group}” by {size}.{_unadjusted_sentence(row)}"
        )

    def _split_table(self) -> FormattedTable:
        rows = [self._table_row(row) for row in records(self.values)]
        n_users = pluralise(int(self.values["n"].max()), "user")
        caption = (
            f"Regression coefficients for {self.subset.name_of_measure_in(self.values)}"
            f"{lower_clause(self.subset, self.values)} {place(self.subset)}. "
            f"The regression has {n_users}, and its coefficients have "
            f"{self.subset.interval_name()}. A coefficient is bold if it is significant after "
            "Holm’s correction."
        )
        header = ["Model", "Attribute", "Comparison", "Coefficient", "Unadjusted gap"]
        return FormattedTable(caption, header, rows, text_columns=3)

    def _table_row(self, row: Any) -> list[Cell | str]:
        if pd.isna(row.group):
            attribute = "agreement with other raters"
            comparison = "slope"
        else:
            attribute = row.attribute
            comparison = f"“{row.group}” minus “{row.reference_group}”"
        # A group is bold by the same test as in the summary. The slope has no test over models.
        p_value = row.p_adjusted if pd.isna(row.p_over_models) else row.p_over_models
        coefficient = words.cell(row, "coefficient", bold=p_value < self.subset.alpha)
        plain_gap = words.number(row.plain_gap, signed=True)
        return [row.model, attribute, comparison, coefficient, plain_gap]


def _direction(difference: float) -> str:
    return "higher" if difference > 0 else "lower"


def _unadjusted_sentence(row: Any) -> str:
    """Give the plain gap between a coefficient's two groups, or nothing if it is not known."""
    if pd.isna(row.plain_gap):
        return ""
    size = words.size(row.plain_gap, row)
    text = f" Without the adjustment, it is {_direction(row.plain_gap)} by {size}."
    if row.plain_gap * row.coefficient < 0:
        text += " The two estimates therefore point in opposite directions."
    return text
