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
from tastebook.chapters.common.phrases import place, place_of
from tastebook.chapters.common.result import Result, Tables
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
    "icc_2_1": "Reliability of one person’s rating, ICC(2,1)",
    "icc_2_k": "Reliability of an image’s mean rating, ICC(2,k)",
    "krippendorff_alpha": "Krippendorff’s alpha",
    "alpha_ordinal": "Krippendorff’s alpha, using only the order of ratings",
    **{
        f"crowd_{metric.name}": f"{words.capital(metric.label)} of the other raters’ mean"
        for metric in CORE_METRICS
    },
    f"crowd_{ACCURACY}": "Pairwise accuracy of the other raters (half rule)",
    "ceiling_plcc": "Ceiling on PLCC, for a single rating",
    "ceiling_plcc_as_scored": "Ceiling on PLCC, once repeated ratings are averaged",
    "individual_share": "Share of a person’s taste that is individual",
}

_NOTES = {
    "icc_2_1": (
        "The intraclass correlation (ICC) comes in two forms. ICC(2,1) is the reliability of one "
        "person’s rating of an image. ICC(2,k) is the reliability of the mean of all its ratings, "
        "so it rises with the number of raters. Both count it as disagreement when one person "
        "rates more generously than another."
    ),
    "ceiling_plcc": (
        "The ceiling is the PLCC of a perfect model, whose only errors come from people’s own "
        "inconsistency. This table also estimates how much of taste is individual. That estimate "
        "uses only the images that a person rated twice, so it can differ from the estimates in "
        "other chapters."
    ),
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
        return join_paragraphs(part._describe_dataset() for part in self.each_dataset())

    def on_ratings(self) -> str:
        """Say how much of the variance in ratings is shared, and how well the crowd predicts."""
        return join_paragraphs(part._describe_ratings() for part in self.each_dataset("ratings"))

    def ceiling(self) -> str:
        """Say what PLCC no model could pass, where people rated some images twice."""
        return join_paragraphs(part._describe_ceiling() for part in self.each_dataset("ratings"))

    def on_pairs(self) -> str:
        """Say how often a vote sides with the other votes on the same two images."""
        return join_paragraphs(part._describe_pairs() for part in self.each_dataset("pairs"))

    def table(self) -> Tables:
        """Lay out each data set's statistics, with a column for each split."""
        return Tables([part._dataset_table() for part in self.each_dataset()], self.subset)

    def notes(self) -> str:
        """Explain those statistics of the table that only some studies have."""
        statistics = set(self.values["statistic"])
        return join_paragraphs(text for name, text in _NOTES.items() if name in statistics)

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
        return words.capital(place_of(self.subset, self.subset.dataset.name, split))

    def _describe_ratings(self) -> str:
        split = self.values["split"].iloc[0]
        statistics = self._statistics_of(split)
        sentences = []
        if "icc_2_1" in statistics:
            icc = statistics["icc_2_1"]
            # An estimated ICC can fall below 0, and a share of the variance cannot.
            sentences.append(
                f"{max(icc.value, 0):.0%} of the variance in ratings comes from differences "
                "between the images, so the intraclass correlation (ICC) is "
                f"{self._with_interval(icc)}. The rest comes from personal taste, from how each "
                "person uses the scale, and from noise."
            )
        if "crowd_srocc" in statistics:
            srocc = self._with_interval(statistics["crowd_srocc"])
            sentences.append(
                "each person’s ratings can be predicted from the mean of everyone else’s, with "
                f"an SROCC of {srocc}."
            )
        if not sentences:
            return ""
        sentences[0] = f"{self._opening(split)}, {sentences[0]}"
        return " ".join(map(words.capital, sentences))

    def _with_interval(self, row: Any, unit: Literal["", "%"] = "") -> str:
        return words.with_interval(row.value, row.ci_low, row.ci_high, self.subset.confidence, unit)

    def _describe_ceiling(self) -> str:
        ceilings = where(self.values, statistic="ceiling_plcc").dropna(subset="value")
        if ceilings.empty:
            return ""
        # The split with the most repeated ratings gives the surest estimate.
        split = ceilings.loc[ceilings["n"].idxmax(), "split"]
        statistics = self._statistics_of(split)
        ceiling = statistics["ceiling_plcc"]
        text = (
            "People do not always give the same rating when they see an image again. Because of "
            "this noise, no model could predict a single rating with a PLCC above "
            f"{self._with_interval(ceiling)}. This ceiling is estimated from {ceiling.n:,} "
            f"repeated ratings {place_of(self.subset, self.subset.dataset.name, split)}."
        )
        if "individual_share" in statistics:
            share = self._with_interval(statistics["individual_share"], "%")
            text += (
                f" Once the noise is set aside, {share} of the variance in a person’s ratings is "
                "taste that is not shared by everyone."
            )
        return text

    def _describe_pairs(self) -> str:
        split = self.values["split"].iloc[0]
        votes = self._statistics_of(split).get(f"crowd_{ACCURACY}")
        if votes is None:
            return ""
        return (
            f"{self._opening(split)}, {self._with_interval(votes, '%')} of votes agree with the "
            "majority of the other votes on the same two images. This is based on "
            f"{pluralise(int(votes.n), 'vote')}, not counting votes for a tie. Where the other "
            "votes are evenly divided, a vote counts as half an agreement."
        )

    def _column_name(self, split: str) -> str:
        if split != ALL:
            return words.capital(self.subset.info.label(split))
        return "All ratings" if self.subset.dataset.kind == "ratings" else "All votes"

    def _dataset_table(self) -> FormattedTable:
        dataset = self.subset.dataset
        caption = (
            f"How far people agree with each other on {self.subset.info.label(dataset.name)}, "
            f"with {self.subset.interval_name()}."
        )
        if dataset.kind == "pairs":
            caption += " For alpha, a tie is a third possible answer, not a midpoint."
        else:
            caption += f" Ratings run from {rating_range(self.subset)}."
        if ALL in set(self.values["split"]) and ALL not in dataset.scored:
            caption += (
                f" “{self._column_name(ALL)}” covers the whole data set, including any split that "
                "has no column here, such as training data."
            )
        labelled = self.values.assign(
            statistic=self.values["statistic"].map(_STATISTIC_LABELS),
            split=self.values["split"].map(self._column_name),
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
        texts = [part._describe_dataset() for part in self.each_dataset()]
        return join_paragraphs([*texts, self._describe_unchecked()])

    def table(self) -> Tables:
        """Lay out each test split's headline values with and without the flagged raters."""
        tables = []
        for split in self.subset.test_splits():
            rows = split.own_rows(self.without)
            if len(rows):
                total_flagged = int(split.own_rows(self.values)["n"].sum())
                table = table_without_flagged(split, rows, total_flagged)
                title = f"Scores without the flagged raters, {place(split)}"
                tables.append(replace(table, folded=title))
        return Tables(tables, self.subset)

    def _describe_dataset(self) -> str:
        flags = [row for row in records(self.values) if row.n]
        raters = pluralise(self.values["users"].max(), "rater")
        dataset = self.subset.info.label(self.subset.dataset.name)
        if not flags:
            return f"No rater on {dataset} is flagged, out of {raters}."
        total = sum(row.n for row in flags)
        verb = "is" if total == 1 else "are"
        reasons = words.listed(f"{row.n:,} {FLAGS[row.flag]}" for row in flags)
        if len(flags) == 1:
            reasons = f"they {FLAGS[flags[0].flag]}"
        return (
            f"Of the {raters} on {dataset}, {total:,} {verb} flagged, because {reasons}."
            f"{self._describe_effect()}"
        )

    def _describe_effect(self) -> str:
        """Return a sentence on how far the scores move without the flagged raters, if exact."""
        if self.without.empty or self.without["value"].isna().any():
            return ""
        if (self.without["flagged"] < FEWEST).any():  # Those values may have been rounded.
            return ""
        changes = self.without["value"] - self.without["value_with_them"]
        largest = words.size(changes.abs().max(), records(self.without)[0])
        measure = self.subset.name_of_measure_in(self.without)
        return f" When they are left out, the largest change in any model’s {measure} is {largest}."

    def _describe_unchecked(self) -> str:
        """Say in which data sets some raters' consistency could not be checked, and why."""
        if "checked" not in self.values:  # Older stored results lack the column.
            return ""
        vote_datasets = {part.subset.dataset.name for part in self.each_dataset("pairs")}
        sentences = []
        unchecked_datasets = []
        vote_notes = []
        for row in records(where(self.values, flag="inconsistent")):
            dataset = self.subset.info.label(row.dataset)
            if row.dataset in vote_datasets:
                vote_notes.append(f"The votes on {dataset} are not checked for inconsistency.")
            elif row.checked == 0:
                unchecked_datasets.append(dataset)
            elif row.checked < row.users:
                raters = pluralise(row.checked, "rater")
                sentences.append(f"Only {raters} could be checked for inconsistency on {dataset}.")
        if unchecked_datasets:
            datasets = " or ".join(unchecked_datasets)
            sentences.append(f"Nobody could be checked for inconsistency on {datasets}.")
        if sentences:
            sentences.append(
                f"The check covers raters who rated at least {ENOUGH_REPEATS} images twice. It "
                "skips anyone who gave every image the same rating. It runs only if at least "
                f"{MIN_UNITS} raters qualify."
            )
        return " ".join(sentences + vote_notes)


def _flagged_elsewhere(split: Subset, count: int) -> str:
    """Return a sentence on the data set's flagged raters who are not scored in this split."""
    if count <= 0:
        return ""
    others = "The other flagged rater" if count == 1 else f"The other {count:,} flagged raters"
    if split.dataset.kind == "pairs":
        return f" {others} cast no votes that are scored in this split."
    return f" {others} either gave no ratings in this split, or could not be scored on them."


def table_without_flagged(
    split: Subset, values: pd.DataFrame, total_flagged: int = 0
) -> FormattedTable:
    """Lay out one split's rows of `flagged`. `total_flagged` counts the whole data set's raters."""
    flagged_count = values["flagged"].iloc[0]
    raters = pluralise(flagged_count, "flagged rater")
    caption = (
        f"Each model’s {split.name_of_measure_in(values)} {place(split)}, with and without "
        f"this split’s {raters}.{_flagged_elsewhere(split, total_flagged - flagged_count)}"
    )

    # If only one or two raters are flagged, a reader could work out their score from the exact
    # means with and without them.
    exact = flagged_count >= FEWEST or split.info.per_user_detail
    if exact:
        caption += f" The last column has {split.interval_name()}."
    else:
        caption += " The last column is rounded or withheld, since it could reveal a rater’s score."

    rows: list[list[Cell | str]] = []
    for row in records(values):
        with_them = words.number(row.value_with_them, words.in_percent(row))
        without_them = words.cell(row) if exact else _rounded_cell(row)
        rows.append([row.model, with_them, without_them])
    return FormattedTable(caption, ["Model", "All raters", "Without flagged raters"], rows)


def _rounded_cell(row: Any) -> Cell:
    """Return a row's value to two digits, with no interval."""
    if pd.isna(row.value):
        return Cell(words.NO_VALUE)
    if words.in_percent(row):
        return Cell(f"{row.value:.0%}")
    return Cell(f"{row.value:.2f}")
