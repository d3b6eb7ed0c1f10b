"""Is it demographics, or individual taste?

`TasteSources` answers this for people's ratings, and `GainSources` for each model's personalisation
gain. Both are in the personalisation chapter, and `analyses/taste.py` computes their numbers.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.chapters.common.estimates import difference_in_words
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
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
        'Taste that everyone shares accounts for ...'
    """
    subset = source.view()
    return TasteSources(subset, subset.table("taste", by=by, bands=bands, validation=False))


@dataclass(frozen=True, eq=False, repr=False)
class TasteSources(Result):
    """The shares of the ratings' variance that are everyone's, a group's, one user's and noise."""

    def summary(self) -> str:
        """Say how much of people's taste is shared, and how much goes with their group."""
        return paragraphs(self.each_split(), TasteSources._split_summary)

    def plot(self) -> Plot | None:
        """Draw each share with its interval."""
        split = self.single_split()
        if split is None:
            return None
        shares = split.values.assign(part=split.values["part"].map(_PART_NAMES))
        ax = canvas.new_axes()
        canvas.DRAWN[ax] = split.values  # which `show` exports as the figure's CSV
        marks.dots(ax, shares, rows="part", value="value", scale=100, lines={"": 0})
        marks.finish(ax, shares, "Share of the variance within users (%)")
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
                    f"{split.title}: the variance is not split. That takes ratings that vary, by "
                    "several named raters who rated some of the same images."
                )
            elif "group" not in parts:
                notes.append(
                    f"{split.title}: any taste that a group shares is counted as individual. "
                    "Separating the two needs a user attribute with two large groups who rated the "
                    "same images."
                )
        return "\n\n".join(notes)

    def _share(self, row: Any) -> str:
        return words.with_interval(row.value, row.ci_low, row.ci_high, self.subset.confidence, "%")

    def _split_summary(self) -> str:
        rows = {row.part: row for row in records(self.values)}
        sentences = [
            f"Taste that everyone shares accounts for {self._share(rows['shared'])} of the "
            "variance in a user’s ratings."
        ]
        if "group" in rows:
            group = rows["group"]
            sentences.append(
                f"Taste shared within groups by {group.attribute} accounts for another "
                f"{self._share(group)}."
            )
        if "noise" in rows:
            sentences.append(f"Individual taste accounts for {self._share(rows['individual'])}.")
            sentences.append(f"The remaining {self._share(rows['noise'])} is noise.")
        else:
            sentences.append(
                f"The remaining {self._share(rows['individual_and_noise'])} is individual taste "
                "and noise, which only repeated ratings could tell apart."
            )
        return " ".join(sentences)

    def _split_caption(self) -> str:
        users = pluralise(int(self.values["n"].max()), "user")
        return (
            f"Where the variance within users comes from on {self.subset.title}, with "
            f"{self.subset.interval_name()}; n = {users}. "
            "The estimate of a share near zero can be negative."
        )

    def _split_table(self) -> FormattedTable:
        rows: list[list[Cell | str]] = []
        for row in records(self.values):
            rows.append([_PART_NAMES[row.part], words.cell(row, percent=True)])
        caption = f"Shares of the variance within users on {self.subset.title}."
        return FormattedTable(caption, ["Part", "Share (%)"], rows)


def _part_rows(gains: pd.DataFrame, part: str) -> pd.DataFrame:
    """Return rows of `personalisation`, with one part and its interval in place of the gain."""
    return gains.assign(
        part=words.capital(part),
        gain=gains[part],
        ci_low=gains[f"{part}_low"],
        ci_high=gains[f"{part}_high"],
    )


@dataclass(frozen=True, eq=False, repr=False)
class GainSources(Result):
    """The demographic and the individual part of each personalised model's gain."""

    def summary(self) -> str:
        """Say how much each model gains from a user's group, and how much from the user."""
        return paragraphs(self.each_split(), GainSources._split_summary)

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
            f"The two parts of each model’s gain on {split.subset.title}, with paired "
            f"{split.subset.interval_name()}; n = {pluralise(int(gains['n'].max()), 'user')}. "
            f"The groups are by {gains['attribute'].iloc[0]}."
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
                "The gains are not split into a demographic and an individual part. That needs a "
                "user attribute with two groups, each of which has many raters per image."
            )
        measure = self.subset.name_of_measure_in(self.values)
        pairs = self._pairs_of_parts()
        n_models = len(pairs)
        if n_models > _MAX_MODELS_STATED:
            pairs = [max(pairs, key=lambda pair: pair[0].gain + pair[1].gain)]
        sentences = []
        for demographic, individual in pairs:
            sentences.append(
                f"{demographic.model} gains {self._gain(demographic)} in {measure} from knowing a "
                f"user’s group by {demographic.attribute}. It gains a further "
                f"{self._gain(individual)} from knowing the individual."
            )
        if n_models > _MAX_MODELS_STATED:
            sentences.append(f"Its total is the largest of the {n_models} models in the table.")
        return " ".join(sentences)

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
            f"The two parts of each model’s gain on {self.subset.title}, with paired "
            f"{self.subset.interval_name()}. The parts are estimated separately from the total "
            "gain, so they add up to it only roughly."
        )
        return FormattedTable(caption, ["Model", "Demographic", "Individual"], rows)
