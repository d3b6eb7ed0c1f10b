"""Does every group gain equally over a baseline?

This file words and draws the tables `subgroup_gains` and `subgroup_gain_tests`, which
`analyses/subgroups.py` computes. `compare_groups(...).gains()` returns the result.
"""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words, why_not_significant
from tastebook.chapters.common.groups import (
    count_header,
    dots_note,
    draw_groups,
    drawn_note,
    group_noun,
    groups_by_models,
    interval_name,
    lower_clause,
    member_names,
    two_groups,
)
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.subgroup_gaps import gap_notes
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records, where


@dataclass(frozen=True, eq=False, repr=False)
class GroupGains(Result):
    """Each model's paired difference from a baseline in each group: rows of `subgroup_gains`."""

    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Whether the groups gain equally: rows of `subgroup_gain_tests`."""

    def summary(self) -> str:
        """Say whether the groups gain equally, and in how many a model is ahead of the baseline."""
        return paragraphs(self.each_split(), GroupGains._split_summary)

    def plot(
        self,
        *,
        max_models: int | None = 4,
        max_groups: int | None = 24,
        compact: bool | None = None,
    ) -> Plot | None:
        """Draw each group's gain. The model whose gap the summary states is always drawn.

        A `compact` figure leaves out models and attributes until it fits a third of a column.
        That is the default with a paper's preset.
        """
        split = self.single_split()
        if split is None:
            return None
        subset = split.subset
        gap = split._gap_to_state()
        named_models = [] if gap is None else [gap.model]
        # `for_figure` reads the column "value".
        drawn = subset.for_figure(
            split.values.assign(value=split.values["difference"]),
            max_models=max_models,
            max_groups=max_groups,
            keep=named_models,
        )
        if drawn.empty:
            return None
        ax, drawn = draw_groups(
            subset,
            drawn,
            compact=compact,
            named_models=named_models,
            named_attributes=[] if gap is None else [gap.attribute],
        )

        members = member_names(subset, drawn)
        left_out = drawn_note(drawn, split.values.dropna(subset="difference"))
        caption = (
            f"{split._what_is_shown(drawn)}{left_out}. {dots_note(subset, drawn)} The dashed line "
            "marks no difference, and the intervals are not corrected for the number of groups."
        )
        return Plot(ax, subset.name("subgroup_gains", members), caption)

    def test_table(self) -> Tables:
        """Lay out `tests`, with a row for each model and attribute."""
        parts = [split for split in self.each_split() if len(split.tests)]
        return Tables([split._split_test_table() for split in parts], self.subset)

    def table(self) -> Tables:
        """Lay out the differences, with a row for each group and a column for each model."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def _split_summary(self) -> str:
        texts = [self._describe_gains(), self._describe_gap()]
        return "\n\n".join(text for text in texts if text)

    def _gap_to_state(self) -> Any:
        """Return the clearest test, or None. Of the significant ones, the focus's come first."""
        if self.tests.empty:
            return None
        tests = self.tests.sort_values("p_value", kind="stable")
        significant = tests[tests["p_over_models"] < self.subset.alpha]
        if significant.empty:
            return records(tests)[0]
        return records(self.subset.focus_rows(significant))[0]

    def _describe_gap(self) -> str:
        row = self._gap_to_state()
        if row is None:
            return ""
        n_significant = int((self.tests["p_over_models"] < self.subset.alpha).sum())
        if n_significant == 0:
            return self._describe_nearest_gap(row)
        text = self._describe_significant_gap(row)
        if n_significant > 1:
            text += f" This is one of {n_significant} significant gaps in the table."
        return text

    def _describe_nearest_gap(self, row: Any) -> str:
        gap = difference_in_words(self.subset, row, row.gap, row.ci_low, row.ci_high)
        reason = why_not_significant(row.ci_low, row.ci_high, "attributes and models")
        return (
            f"No model gains significantly more over {row.baseline} for one group than for "
            f"another, though the tests could miss a small gap. The gap with the smallest p-value "
            f"is for {row.model}, between the {row.attribute} groups “{row.high_group}” and "
            f"“{row.low_group}”. Its "
            f"gain in {self.subset.name_of_measure_in(self.tests)} is larger for "
            f"“{row.high_group}” by {gap}{reason}."
        )

    def _describe_significant_gap(self, row: Any) -> str:
        gains = where(self.values, model=row.model, attribute=row.attribute)
        leads = self.subset.signed_values(gains, "difference").set_axis(gains["group"])
        high_lead = leads[row.high_group]
        low_lead = leads[row.low_group]

        # "Further ahead" would mislead where the model is behind the baseline in both groups.
        verb = "is further ahead of" if high_lead > 0 else "is less far behind"
        gap = difference_in_words(self.subset, row, row.gap, row.ci_low, row.ci_high)
        decimals = 3  # as printed, whether as 0.123 or as 12.3 points
        printed_gap = round(high_lead, decimals) - round(low_lead, decimals)
        adds_up = round(printed_gap, decimals) == round(row.gap, decimals)
        rounding = "" if adds_up else " These numbers do not add up exactly, because of rounding."
        return (
            f"{row.model} {verb} {row.baseline} "
            f"{two_groups(row.attribute, row.high_group, row.low_group)}. In "
            f"{self.subset.name_of_measure_in(self.tests)}, it is {_lead(high_lead, row)} for "
            f"“{row.high_group}” and {_lead(low_lead, row)} for “{row.low_group}”. The gap "
            f"between the two is {gap}, with {words.adjusted(row.p_over_models)}.{rounding}"
        )

    def _describe_gains(self) -> str:
        tested = self.values.dropna(subset="p_value")
        if tested.empty:
            return ""
        gains = self.subset.focus_rows(tested)
        row = records(gains)[0]
        leads = self.subset.signed_values(gains, "difference")
        significant = leads[gains["p_adjusted"] < self.subset.alpha]
        n_ahead = int((significant > 0).sum())
        n_behind = int((significant < 0).sum())
        if n_ahead:
            claim = f"is significantly ahead of {row.baseline} in {_share(n_ahead, len(gains))}"
            if n_behind:
                claim += f", and behind in {n_behind}"
        elif n_behind:
            claim = f"is significantly behind {row.baseline} in {_share(n_behind, len(gains))}"
        else:
            claim = f"does not differ significantly from {row.baseline} in any group"
        measure = self.subset.name_of_measure_in(self.values)
        return (
            f"After correcting for the number of groups, {row.model} {claim}. In {measure}, it "
            f"{_range_of_leads(leads, row)}."
        )

    def _what_is_shown(self, rows: pd.DataFrame) -> str:
        """Return the opening of a caption about the differences in each group."""
        return (
            f"Each model’s {self.subset.name_of_measure_in(rows)} minus that of "
            f"{rows['baseline'].iloc[0]}{lower_clause(self.subset, rows)}, by "
            f"{group_noun(self.subset, rows)} {place(self.subset)}"
        )

    def _split_table(self) -> FormattedTable | None:
        if self.values["difference"].isna().all():
            return None
        caption = (
            f"{self._what_is_shown(self.values)}. The differences have "
            f"{interval_name(self.subset, self.values)}, with no correction for the number of "
            "groups."
        )
        header = count_header(self.subset, self.values)
        return groups_by_models(self.values, "difference", caption, header)

    def _split_test_table(self) -> FormattedTable:
        rows: list[list[Cell | str]] = []
        for row in records(self.tests):
            gap = words.cell(row, "gap", bold=row.p_over_models < self.subset.alpha)
            p_value = words.p_value(row.p_over_models)
            rows.append([row.model, row.attribute, row.low_group, row.high_group, gap, p_value])
        scale = "points of " if self.subset.measure(self.tests).level == "pair" else ""
        caption = (
            f"Gaps between groups in each model’s gain over {self.tests['baseline'].iloc[0]} "
            f"{place(self.subset)}, measured in {scale}"
            f"{self.subset.name_of_measure_in(self.tests)}. {gap_notes(self.subset)}"
        )
        header = ["Model", "Attribute", "Gains less", "Gains more", "Gap", "Adjusted p"]
        return FormattedTable(caption, header, rows, text_columns=4)


def _share(count: int, total: int) -> str:
    """Return, say, "3 of 6 groups" or "all 6 groups"."""
    if count < total:
        return f"{count} of {total} groups"
    if total == 1:
        return "the one group that was tested"
    return "both groups" if total == 2 else f"all {total} groups"


def _lead(lead: float, row: Any) -> str:
    """Write a model's lead over the baseline, as "0.020 ahead" or "2.0 points behind"."""
    side = "behind" if lead < 0 else "ahead"
    return f"{words.size(lead, row)} {side}"


def _range_of_leads(leads: pd.Series, row: Any) -> str:
    """Say how far ahead or behind a model is, from its worst group to its best."""
    worst = _lead(leads.min(), row)
    best = _lead(leads.max(), row)
    if worst == best:
        return f"is {best}"
    return f"is between {worst} and {best}, depending on the group"
