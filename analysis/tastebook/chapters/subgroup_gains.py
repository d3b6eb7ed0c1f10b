"""Does every group gain equally over a baseline?

This file words and draws the tables `subgroup_gains` and `subgroup_gain_tests`, which
`analyses/subgroups.py` computes. `compare_groups(...).gains()` returns the result.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words, why_not_significant
from tastebook.chapters.common.groups import (
    attributes_note,
    draw_groups,
    groups_by_models,
    interval_name,
    member_names,
)
from tastebook.chapters.common.model_tables import lower_note
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.core.errors import pluralise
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
        n_drawn = drawn["model"].nunique()
        n_compared = split.values["model"].nunique()
        models_note = f", for {n_drawn} of {n_compared} models" if n_drawn < n_compared else ""
        caption = (
            f"Each model’s {subset.name_of_measure_in(drawn)} minus that of "
            f"{drawn['baseline'].iloc[0]}, by group of {members} on {subset.title}{models_note}"
            f"{attributes_note(drawn, split.values.dropna(subset='difference'))}. Dots have "
            f"paired, uncorrected {interval_name(subset, drawn)}, and the number of {members} "
            "follows each group’s name. The dashed line marks no difference."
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
        texts = [self._describe_gap(), self._describe_gains()]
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
        measure = self.subset.name_of_measure_in(self.tests)
        gap = difference_in_words(self.subset, row, row.gap, row.ci_low, row.ci_high)
        n_significant = int((self.tests["p_over_models"] < self.subset.alpha).sum())
        if n_significant == 0:
            reason = why_not_significant(row.ci_low, row.ci_high, "attributes and models")
            return (
                f"No group gains significantly more over {row.baseline} than another, which does "
                f"not show that they gain equally. {row.model} comes closest, for the "
                f"{row.attribute} groups “{row.low_group}” and “{row.high_group}”. Its gains in "
                f"{measure} for the two differ by {gap}{reason}."
            )

        # "Gains more" would mislead where the model is behind the baseline in both groups.
        gains = where(self.values, model=row.model, attribute=row.attribute)
        by_group = {gain.group: gain.difference for gain in records(gains)}
        in_high = words.span(by_group[row.high_group], math.nan, math.nan, row)
        in_low = words.span(by_group[row.low_group], math.nan, math.nan, row)
        text = (
            f"Relative to {row.baseline}, {row.model} does better where {row.attribute} is "
            f"“{row.high_group}” than where it is “{row.low_group}”. The two models’ difference in "
            f"{measure} is {in_high} in the first group and {in_low} in the second. That is a gap "
            f"of {gap}, with {words.adjusted(row.p_over_models)}."
        )
        if n_significant > 1:
            text += f" This is one of {n_significant} significant gaps between gains."
        return text

    def _describe_gains(self) -> str:
        tested = self.values.dropna(subset="p_value")
        if tested.empty:
            return ""
        gains = self.subset.focus_rows(tested)
        is_significant = gains["p_adjusted"] < self.subset.alpha
        improvements = self.subset.signed_values(gains, "difference")[is_significant]
        row = records(gains)[0]
        smallest = words.span(gains["difference"].min(), math.nan, math.nan, row)
        largest = words.span(gains["difference"].max(), math.nan, math.nan, row)
        n_ahead = int((improvements > 0).sum())
        n_behind = int((improvements < 0).sum())
        groups = pluralise(len(gains), "group")
        if n_ahead and n_behind:
            claim = (
                f"is significantly ahead of {row.baseline} in {n_ahead} of {groups}, and behind "
                f"in {n_behind}"
            )
        elif n_ahead:
            claim = f"is significantly ahead of {row.baseline} in {n_ahead} of {groups}"
        elif n_behind:
            claim = f"is significantly behind {row.baseline} in {n_behind} of {groups}"
        else:
            claim = f"does not differ significantly from {row.baseline} in any group"
        extent = f"is {smallest}" if smallest == largest else f"runs from {smallest} to {largest}"
        return (
            f"{row.model} {claim}, after correcting for the number of groups. Its "
            f"{self.subset.name_of_measure_in(self.values)} minus that of {row.baseline} {extent}."
        )

    def _split_table(self) -> FormattedTable | None:
        if self.values["difference"].isna().all():
            return None
        caption = (
            f"Each model’s {self.subset.name_of_measure_in(self.values)} minus that of "
            f"{self.values['baseline'].iloc[0]}, by group on {self.subset.title}, with paired, "
            "uncorrected "
            f"{interval_name(self.subset, self.values)}."
            f"{lower_note(self.subset, self.values)}"
        )
        return groups_by_models(self.values, "difference", caption)

    def _split_test_table(self) -> FormattedTable:
        rows: list[list[Cell | str]] = []
        for row in records(self.tests):
            gap = words.cell(row, "gap", bold=row.p_over_models < self.subset.alpha)
            p_value = words.p_value(row.p_over_models)
            rows.append([row.model, row.attribute, row.low_group, row.high_group, gap, p_value])
        scale = ", in points" if self.subset.measure(self.tests).level == "pair" else ""
        caption = (
            f"Gaps between groups in their gain over {self.tests['baseline'].iloc[0]}, in "
            f"{self.subset.name_of_measure_in(self.tests)}{scale}, on {self.subset.title}. Each is "
            f"for the two groups that differ most clearly, and its {self.subset.confidence} "
            "interval allows for that choice. A gap is bold if significant after Holm’s correction "
            "over attributes and models."
        )
        header = ["Model", "Attribute", "Gains less", "Gains more", "Gap", "Adjusted p"]
        return FormattedTable(caption, header, rows, text_columns=4)
