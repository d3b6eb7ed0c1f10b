"""Is it demographics, or individual taste?

`TasteSources` answers this for people's ratings, and `GainSources` for each model's personalisation
gain. Both are in the personalisation chapter, and `analyses/taste.py` computes their numbers.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.analyses.taste import RATERS_FOR_GAIN
from tastebook.chapters.common.estimates import difference_in_words
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables
from tastebook.core.columns import CROSS
from tastebook.core.errors import pluralise
from tastebook.engine.grouping import Bands, By
from tastebook.render import canvas, marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.rows import records
from tastebook.subset import Source

# A summary gives the parts of up to this many models' gains. The table has the rest.
_MAX_MODELS_STATED = 2

_PART_NAMES = {
    "shared": "Shared by everyone",
    "group": "Shared within a group",
    "individual": "Individual taste",
    "noise": "Noise",
    "individual_and_noise": "Individual taste and noise",
}
_GAIN_PART_NAMES = {"demographic": "From the user’s group", "individual": "From the individual"}


def taste_sources(source: Source, *, by: By = None, bands: Bands = None) -> "TasteSources":
    """Split the variance of the ratings into shared taste, group taste, individual taste and noise.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        by: An attribute of users, or several, which are crossed. By default, as many of the
            study's as leave large enough groups.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.

    Returns:
        A result with `summary()`, `plot()`, `table()` and `notes()`. Its `values` are rows of the
        `taste` table.

    Example:
        >>> tastebook.taste_sources(tastebook.load().view(split="test_seen")).summary()
        '... taste that everyone shares explains ...'
    """
    subset = source.view()
    return TasteSources(subset, subset.table("taste", by=by, bands=bands, validation=False))


@dataclass(frozen=True, eq=False, repr=False)
class TasteSources(Result):
    """The shares of the ratings' variance that are everyone's, a group's, one user's and noise."""

    def summary(self) -> str:
        """Say how much of people's taste is shared, and how much goes with their group."""
        return "\n\n".join(split._split_summary() for split in self.each_split())

    def plot(self) -> Plot | None:
        """Draw each share with its interval."""
        split = self.single_split()
        if split is None:
            return None
        shares = split.values.assign(part=split.values["part"].map(_PART_NAMES))
        ax = canvas.new_axes()
        canvas.DRAWN[ax] = split.values  # which `show` exports as the figure's CSV
        marks.dots(ax, shares, rows="part", value="value", scale=100, lines={"": 0})
        marks.finish(ax, shares, "Share of the variance in a user’s ratings (%)")
        return Plot(ax, split.subset.name("taste"), split._split_caption())

    def table(self) -> Tables:
        """Lay out each share with its interval."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def notes(self) -> str:
        """Say what each split lacks for the parts that it does not have, if any."""
        notes = []
        for split in self.subset.test_splits("ratings"):
            parts = set(split.own_rows(self.values)["part"])
            if not parts:
                notes.append(
                    f"The sources of taste cannot be separated {place(split)}. That would "
                    "take several identified raters who gave varied ratings to the same images."
                )
            elif "group" not in parts:
                notes.append(
                    f"{words.capital(place(split))}, any taste that a group shares is counted "
                    "as individual taste. To separate the two, we would need two large groups of "
                    "users, such as two age groups, who rated the same images."
                )
        return "\n\n".join(notes)

    def _share(self, row: Any) -> str:
        return words.with_interval(row.value, row.ci_low, row.ci_high, self.subset.confidence, "%")

    def _split_summary(self) -> str:
        rows = {row.part: row for row in records(self.values)}
        sentences = [
            f"{words.capital(place(self.subset))}, taste that everyone shares explains "
            f"{self._share(rows['shared'])} of the variance in a user’s ratings."
        ]
        if "group" in rows:
            group = rows["group"]
            sentences.append(
                f"Taste shared by people of the same {_attributes(group.attribute)} explains "
                f"another {self._share(group)}."
            )
        if "noise" in rows:
            sentences.append(
                f"Individual taste explains {self._share(rows['individual'])}, and the remaining "
                f"{self._share(rows['noise'])} is noise."
            )
        else:
            sentences.append(
                f"The remaining {self._share(rows['individual_and_noise'])} is a mix of individual "
                "taste and noise, which could be separated only if enough people had rated the "
                "same image twice."
            )
        return " ".join(sentences)

    def _split_caption(self) -> str:
        users = pluralise(int(self.values["n"].max()), "user")
        caption = (
            f"What explains the variance in a user’s ratings, {place(self.subset)}. The "
            f"shares have {self.subset.interval_name()}; n = {users}."
        )
        if (self.values[["value", "ci_low"]] < 0).to_numpy().any():
            caption += " Sampling error can take a small share, or its interval, below zero."
        return caption

    def _split_table(self) -> FormattedTable:
        rows: list[list[Cell | str]] = []
        for row in records(self.values):
            rows.append([_PART_NAMES[row.part], words.cell(row, percent=True)])
        caption = (
            f"The sources of the variance in a user’s ratings {place(self.subset)}, with "
            f"{self.subset.interval_name()}."
        )
        return FormattedTable(caption, ["Source", "Share of the variance (%)"], rows)


def _attributes(name: str) -> str:
    """Return the attributes that form the groups in words, as "age and gender"."""
    return words.listed(name.split(CROSS))


def _part_rows(gains: pd.DataFrame, part: str) -> pd.DataFrame:
    """Return rows of `personalisation`, with one part and its interval in place of the gain."""
    return gains.assign(
        part=_GAIN_PART_NAMES[part],
        gain=gains[part],
        ci_low=gains[f"{part}_low"],
        ci_high=gains[f"{part}_high"],
    )


@dataclass(frozen=True, eq=False, repr=False)
class GainSources(Result):
    """The demographic and the individual part of each personalised model's gain."""

    def summary(self) -> str:
        """Say how much each model gains from a user's group, and how much from the user."""
        return "\n\n".join(split._split_summary() for split in self.each_split())

    def plot(self) -> Plot | None:
        """Draw both parts of each model's gain, with their intervals."""
        split = self.single_split()
        if split is None or split._with_parts().empty:
            return None
        gains = split._with_parts()
        parts = pd.concat([_part_rows(gains, "demographic"), _part_rows(gains, "individual")])
        measure = split.subset.name_of_measure_in(gains)
        ax = canvas.new_axes()
        canvas.DRAWN[ax] = gains
        marks.dots(
            ax,
            parts,
            rows="model",
            value="gain",
            panels="part",
            coloured="model",
            colours=split.subset.colours(),
            lines={"": 0},
        )
        marks.finish(ax, gains, f"Gain in {measure}")
        caption = (
            "How much each model gains from knowing a user’s group, and how much more from "
            f"knowing the individual, {place(split.subset)}. The gains have paired "
            f"{split.subset.interval_name()}; n = {pluralise(int(gains['n'].max()), 'user')}. "
            f"Users are grouped by {_attributes(gains['attribute'].iloc[0])}."
        )
        return Plot(ax, split.subset.name("personalisation_parts"), caption)

    def table(self) -> Tables:
        """Lay out both parts of each model's gain."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def _with_parts(self) -> pd.DataFrame:
        return self.values.dropna(subset=["demographic", "individual"])

    def _pairs_of_parts(self) -> list[tuple[Any, Any]]:
        """Return each model's demographic row and individual row."""
        demographic = records(_part_rows(self._with_parts(), "demographic"))
        individual = records(_part_rows(self._with_parts(), "individual"))
        return list(zip(demographic, individual, strict=True))

    def _split_summary(self) -> str:
        if self._with_parts().empty:
            return (
                f"{words.capital(place(self.subset))}, the gain from a user’s group "
                "cannot be separated from the gain from the individual. That "
                f"would need every image to be rated by about {RATERS_FOR_GAIN} people from each "
                "of two groups."
            )
        pairs = self._pairs_of_parts()
        attributes = _attributes(pairs[0][0].attribute)
        texts = [f"{words.capital(place(self.subset))}, we group people by {attributes}."]
        if len(pairs) > _MAX_MODELS_STATED:
            largest = max(pairs, key=lambda pair: pair[0].gain + pair[1].gain)
            texts[0] += f" Of the {len(pairs)} models, {largest[0].model} has the largest total."
            pairs = [largest]
        for demographic, individual in pairs:
            texts.append(self._describe_parts(demographic, individual))
        return "\n\n".join(texts)

    def _describe_parts(self, demographic: Any, individual: Any) -> str:
        """Give one model's two parts, and name the larger if their intervals do not overlap."""
        model = demographic.model
        measure = self.subset.name_of_measure_in(self.values)
        numbers = (
            f"Knowing the group changes the {measure} of {model} by {self._gain(demographic)}. "
            f"On top of that, knowing the individual changes it by {self._gain(individual)}."
        )
        if individual.ci_low > max(demographic.ci_high, 0):
            return f"{model} gains more from the individual than from the group. {numbers}"
        if demographic.ci_low > max(individual.ci_high, 0):
            return f"{model} gains more from the group than from the individual. {numbers}"
        return numbers

    def _gain(self, row: Any) -> str:
        return difference_in_words(self.subset, row, row.gain, row.ci_low, row.ci_high)

    def _split_table(self) -> FormattedTable | None:
        rows: list[list[Cell | str]] = []
        for demographic, individual in self._pairs_of_parts():
            cells = [words.cell(demographic, "gain"), words.cell(individual, "gain")]
            rows.append([demographic.model, *cells])
        if not rows:
            return None
        caption = (
            f"Each model’s gain in {self.subset.name_of_measure_in(self.values)} from knowing a "
            f"user’s group and from knowing the individual, {place(self.subset)}. The gains "
            f"have paired {self.subset.interval_name()}. They are estimated separately, so they "
            "may not add up exactly to the total gain."
        )
        return FormattedTable(caption, ["Model", *_GAIN_PART_NAMES.values()], rows)
