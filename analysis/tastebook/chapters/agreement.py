"""How far do people agree with each other, and are some raters noise?

Agreement sets the scale for every model's score: where people disagree, no model that is the same
for everyone can do well. The numbers come from `analyses/agreement.py`, and are put in words here.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from tastebook.analyses.agreement import FLAGS
from tastebook.chapters.common.model_tables import crosstab
from tastebook.chapters.common.result import Result, Tables, paragraphs
from tastebook.chapters.data import rating_range
from tastebook.core.columns import ACCURACY
from tastebook.core.data import ALL
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_UNITS
from tastebook.render import words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import by, records, where
from tastebook.stats.carelessness import ENOUGH_REPEATS
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.metrics import CORE_METRICS
from tastebook.subset import Source, Subset

_STATISTIC_LABELS = {
    "icc_2_1": "ICC(2,1): one rater",
    "icc_2_k": "ICC(2,k): an image’s mean rating",
    "krippendorff_alpha": "Krippendorff’s alpha",
    "alpha_ordinal": "Krippendorff’s alpha, ordinal",
    **{f"crowd_{metric.name}": f"Crowd {metric.label}" for metric in CORE_METRICS},
    f"crowd_{ACCURACY}": "Crowd pairwise accuracy (half rule)",
    "ceiling_plcc": "Ceiling: PLCC with one rating",
    "ceiling_plcc_as_scored": "Ceiling: PLCC with the ratings as scored",
    "individual_share": "Share of stable taste that is individual",
}


def rater_agreement(source: Source) -> "RaterAgreement":
    """Measure how far people agree with each other, and with themselves when they rate again.

    Parameters:
        source: The `Results`, or a `View`.

    Returns:
        A result with `summary()` and `table()`, and `flagged_raters()` for careless raters. Its
        `values` are the rows of the `agreement` table that have a value.

    Example:
        >>> agreement = tastebook.rater_agreement(tastebook.load())
        >>> "icc_2_1" in set(agreement.values["statistic"])
        True
    """
    subset = source.view()
    return RaterAgreement(subset, subset.table("agreement").dropna(subset="value"))


@dataclass(frozen=True, eq=False, repr=False)
class RaterAgreement(Result):
    """The agreement between people in each split, with intervals."""

    def summary(self) -> str:
        """Say how far people agree in each data set, and how well any model could do."""
        return paragraphs(self.each_dataset(), RaterAgreement._describe_dataset)

    def on_ratings(self) -> str:
        """Say how much of the variance in ratings is shared, and how well the crowd predicts."""
        return paragraphs(self.each_dataset("ratings"), RaterAgreement._describe_ratings)

    def ceiling(self) -> str:
        """Say what PLCC no model could pass, where people rated some images twice."""
        return paragraphs(self.each_dataset("ratings"), RaterAgreement._describe_ceiling)

    def on_pairs(self) -> str:
        """Say how often a vote sides with the other votes on the same two images."""
        return paragraphs(self.each_dataset("pairs"), RaterAgreement._describe_pairs)

    def table(self) -> Tables:
        """Lay out each data set's statistics, with a column for each split."""
        return Tables([part._dataset_table() for part in self.each_dataset()], self.subset)

    def flagged_raters(self) -> "FlaggedRaters":
        """Count the raters who look careless, and score each model without them."""
        counts = self.subset.table("rater_flags")
        if counts["n"].any():
            # Each split is asked for apart, so that it lists its own best model first.
            scores = [split.table("flagged") for split in self.subset.test_splits()]
            return FlaggedRaters(self.subset, counts, pd.concat(scores, ignore_index=True))
        if self.values.empty:
            # With no agreement to report and nobody flagged, there is nothing to say about raters.
            counts = counts.head(0)
        return FlaggedRaters(self.subset, counts, pd.DataFrame())

    def _describe_dataset(self) -> str:
        return join_paragraphs([self.on_ratings(), self.ceiling(), self.on_pairs()])

    def _statistics_of(self, split: str) -> dict[str, Any]:
        """Return a split's rows that have a value, by the name of their statistic."""
        rows = where(self.values, split=split).dropna(subset="value")
        return by(rows, "statistic")

    def _opening(self, split: str) -> str:
        """Return the words that name a split, or "" if the statistics are of the whole data set."""
        return "" if split == ALL else f"in the split “{self.subset.info.label(split)}”, "

    def _describe_ratings(self) -> str:
        split = self.values["split"].iloc[0]
        statistics = self._statistics_of(split)
        sentences = []
        if "icc_2_1" in statistics:
            icc = statistics["icc_2_1"]
            # An estimated ICC can fall below 0, and a share of the variance cannot.
            sentences.append(
                f"people share {max(icc.value, 0):.0%} of the variance in their ratings: the ICC "
                f"is {self._with_interval(icc)}. The rest comes from personal taste, each "
                "person’s use of the scale, and noise."
            )
        if "crowd_srocc" in statistics:
            srocc = self._with_interval(statistics["crowd_srocc"])
            sentences.append(
                f"the mean of the other raters predicts one person’s ratings with an SROCC of "
                f"{srocc}."
            )
        if not sentences:
            return ""
        sentences[0] = self._opening(split) + sentences[0]
        return " ".join(map(words.capital, sentences))

    def _with_interval(self, row: Any, unit: Literal["", "%"] = "") -> str:
        return words.with_interval(row.value, row.ci_low, row.ci_high, self.subset.confidence, unit)

    def _describe_ceiling(self) -> str:
        ceilings = where(self.values, statistic="ceiling_plcc").dropna(subset="value")
        if ceilings.empty:
            return ""
        # The split with the most repeated ratings gives the surest estimate.
        split = ceilings.loc[ceilings["n"].idxmax(), "split"]
        title = self.subset.only_split(self.subset.dataset, split).title
        statistics = self._statistics_of(split)
        ceiling = statistics["ceiling_plcc"]
        text = (
            "Given the noise in people’s ratings, no model could predict a single "
            f"rating with a PLCC above {self._with_interval(ceiling)}. That ceiling comes from "
            f"{ceiling.n:,} repeated ratings in {title}."
        )
        if "individual_share" in statistics:
            share = self._with_interval(statistics["individual_share"], "%")
            text += f" Personal taste makes up {share} of what is stable in a person’s ratings."
        return text

    def _describe_pairs(self) -> str:
        split = self.values["split"].iloc[0]
        votes = self._statistics_of(split).get(f"crowd_{ACCURACY}")
        if votes is None:
            return ""
        return words.capital(
            f"{self._opening(split)}a person sides with the majority of the others who saw the "
            f"same two images {words.share(votes.value)} of the time. This counts "
            f"{pluralise(int(votes.n), 'vote')}, and leaves out ties."
        )

    def _dataset_table(self) -> FormattedTable:
        dataset = self.subset.dataset
        caption = (
            f"How far people agree in each split of {self.subset.title}, with "
            f"{self.subset.interval_name()}."
        )
        if dataset.kind == "pairs":
            caption += " Alpha treats the answers as categories with no order."
        else:
            caption += (
                f" Ratings run from {rating_range(self.subset)}, and alpha treats their steps as "
                "equal"
            )
            is_ordinal = self.values["statistic"] == "alpha_ordinal"
            caption += " unless it is marked ordinal." if is_ordinal.any() else "."
        if ALL in set(self.values["split"]) and ALL not in dataset.scored:
            caption += f" The column “{self.subset.info.label(ALL)}” is every split together."
        labelled = self.values.assign(
            statistic=self.values["statistic"].map(_STATISTIC_LABELS),
            split=self.values["split"].map(self.subset.info.label),
        )
        return crosstab(labelled, {"statistic": "Statistic"}, "split", "value", caption)


def join_paragraphs(texts: Iterable[str]) -> str:
    """Return the texts that are not empty, each as a paragraph."""
    return "\n\n".join(text for text in texts if text)


@dataclass(frozen=True, eq=False, repr=False)
class FlaggedRaters(Result):
    """The raters who look careless. A flag is one sign of that, such as inconsistent ratings.

    `values` counts the raters with each flag. `without` has each model's headline value when the
    flagged raters are left out.
    """

    without: pd.DataFrame

    def summary(self) -> str:
        """Say how many of each data set's raters are flagged, and for what."""
        return paragraphs(self.each_dataset(), FlaggedRaters._describe_dataset)

    def table(self) -> Tables:
        """Lay out each test split's headline values with and without the flagged raters."""
        tables = []
        for split in self.subset.test_splits():
            rows = split.own_rows(self.without)
            if len(rows):
                table = table_without_flagged(split, rows)
                tables.append(replace(table, folded=f"{split.title} without them"))
        return Tables(tables, self.subset)

    def _describe_dataset(self) -> str:
        flagged = [f"{row.n:,} {FLAGS[row.flag]}" for row in records(self.values) if row.n]
        raters = pluralise(self.values["users"].max(), "rater")
        outcome = words.listed(flagged) if flagged else "none is flagged"
        return f"Of the {raters} in {self.subset.title}, {outcome}.{self._unchecked_note()}"

    def _unchecked_note(self) -> str:
        """Return a sentence on the raters whose consistency could not be checked, if any."""
        rows = records(where(self.values, flag="inconsistent"))
        if not rows or "checked" not in self.values:  # Older stored results lack the column.
            return ""
        row = rows[0]
        if row.checked == 0:
            return (
                f" The check for inconsistent raters could not run: it needs {MIN_UNITS} raters "
                f"who each gave varied ratings to {ENOUGH_REPEATS} images twice."
            )
        if row.checked < row.users:
            return (
                f" Only {pluralise(row.checked, 'rater')} could be checked for inconsistency, "
                f"which needs varied ratings of {ENOUGH_REPEATS} images that were each rated twice."
            )
        return ""


def table_without_flagged(split: Subset, values: pd.DataFrame) -> FormattedTable:
    """Lay out one split's rows of the `flagged` table."""
    flagged_count = values["flagged"].iloc[0]
    measure = words.capital(split.name_of_measure_in(values))
    raters = pluralise(flagged_count, "flagged rater")
    caption = f"{measure} on {split.title}, with and without {raters}"

    # If only one or two raters are flagged, a reader could work out their score from the exact
    # means with and without them.
    exact = flagged_count >= FEWEST or split.info.per_user_detail
    if exact:
        caption += f"; {split.interval_name()}."
    else:
        caption += (
            ". The value without them is rounded or withheld, since it could reveal their scores."
        )

    rows: list[list[Cell | str]] = []
    for row in records(values):
        with_them = words.number(row.value_with_them, words.in_percent(row))
        without_them = words.cell(row) if exact else _rounded_cell(row)
        rows.append([row.model, with_them, without_them])
    return FormattedTable(caption, ["Model", "All raters", "Without them"], rows)


def _rounded_cell(row: Any) -> Cell:
    """Return a row's value to two digits, with no interval."""
    if pd.isna(row.value):
        return Cell(words.NO_VALUE)
    if words.in_percent(row):
        return Cell(f"{row.value:.0%}")
    return Cell(f"{row.value:.2f}")
