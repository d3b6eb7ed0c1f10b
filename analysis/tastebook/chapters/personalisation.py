"""How much of a model's score comes from knowing the user?

A model's predictions have a shared part, which is one score for each image, and a personal part,
which is the rest. Its gain is its value with the personal part, minus its value without.

`analyses/personalisation.py` computes the numbers, and this file words and draws them. It is the
smallest chapter, and the one to copy for a new analysis. A public function fetches the tables, a
result class reads them, and a plot function draws a tidy table.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.estimates import difference_in_words, why_not_significant
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.taste import GainSources
from tastebook.core.errors import pluralise
from tastebook.engine.grouping import Bands, By
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records
from tastebook.subset import MetricChoice, Source

# A summary gives every significant gain up to this many. With more, it gives the largest.
_MAX_GAINS_STATED = 2


def personalisation_gain(
    source: Source, *, metric: MetricChoice = None, by: By = None, bands: Bands = None
) -> "PersonalisationGain":
    """Measure how much each model gains from knowing who the user is.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        metric: `"srocc"`, `"plcc"`, `"krcc"` or `"pairwise_accuracy"`. By default, the headline.
        by: The attributes of users that form the groups of `parts()`, as for `taste_sources`.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.

    Returns:
        A result with `summary()`, `plot()`, `table()`, `notes()` and `parts()`. Its `values` are
        rows of the `personalisation` table.

    Example:
        >>> tastebook.personalisation_gain(tastebook.load().view(split="test_seen")).summary()
        '... better for knowing who the user is. ...'
    """
    subset = source.view()
    values = subset.table("personalisation", metric=metric, by=by, bands=bands, validation=False)
    values = values.dropna(subset="gain")
    findings = subset.table("findings", code="no_personalisation_gain")

    # A model that is the same for everyone gains exactly 0. If all are, there is nothing to show.
    coverage = subset.source.table("coverage", models=subset.models)
    if values.empty or not coverage["personalised"].any():
        return PersonalisationGain(subset, values.head(0), findings.head(0))
    return PersonalisationGain(subset, values, findings)


@dataclass(frozen=True, eq=False, repr=False)
class PersonalisationGain(Result):
    """Each model's score with and without its personal part, and the gain between the two."""

    findings: pd.DataFrame
    """The findings that say why a model or a split has no gain."""

    def summary(self) -> str:
        """Say which models gain significantly from knowing the user, and how much."""
        return paragraphs(self.each_split(), PersonalisationGain._split_summary)

    def plot(self) -> Plot | None:
        """Draw each model's gain with its interval."""
        split = self.single_split()
        if split is None:
            return None
        ax = plot_personalisation(split.values)
        return Plot(ax, split.subset.name("personalisation"), split.caption())

    def caption(self) -> str:
        """Return the caption of `plot()`."""
        return " ".join(split._split_caption() for split in self.each_split())

    def table(self) -> Tables:
        """Lay out each model's value, its value without the personal part, and the gain."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def notes(self) -> str:
        """Say why some gains are missing, if any are."""
        return "\n\n".join(self.findings["message"])

    def parts(self) -> GainSources:
        """Split each personalised model's gain into a demographic and an individual part."""
        return GainSources(self.subset, self.values[self.values["gain"] != 0])

    # `each_split()` cuts a result into one for each split. These methods word such a part.

    def _split_summary(self) -> str:
        personalised = self.values[self.values["gain"] != 0]
        if personalised.empty:
            return "Each model here ranks the images alike for every user."

        significant = self.values[self.values["p_adjusted"] < self.subset.alpha]
        if significant.empty:
            return self._describe_no_gain(max(records(personalised), key=lambda row: row.gain))

        # The largest change comes first, whichever its direction.
        significant = significant.sort_values("gain", ascending=False, key=abs)
        texts = [
            self._describe_gains(records(significant[significant["gain"] > 0]), "better"),
            self._describe_gains(records(significant[significant["gain"] < 0]), "worse"),
        ]
        return "\n\n".join(text for text in texts if text)

    def _gain(self, row: Any) -> str:
        return difference_in_words(self.subset, row, row.gain, row.ci_low, row.ci_high)

    def _describe_no_gain(self, largest: Any) -> str:
        if self.values["p_adjusted"].notna().any():
            verdict = "No model gains significantly from knowing who the user is."
            reason = why_not_significant(largest.ci_low, largest.ci_high, "models")
        else:
            verdict = "The gains from knowing who the user is were not tested."
            reason = ""
        measure = self.subset.name_of_measure_in(self.values)
        return (
            f"{verdict} {largest.model} has the highest estimate, a change in {measure} of "
            f"{self._gain(largest)}{reason}."
        )

    def _describe_gains(self, rows: list[Any], direction: str) -> str:
        """Name the models that do significantly better, or worse, and then give the numbers."""
        if not rows:
            return ""
        models = words.listed(row.model for row in rows)
        verb = "does" if len(rows) == 1 else "do"
        sentences = [f"{models} {verb} {direction} for knowing who the user is."]
        if len(rows) > _MAX_GAINS_STATED:
            rows = rows[:1]
            sentences.append(f"The change is largest for {rows[0].model}.")
        measure = self.subset.name_of_measure_in(self.values)
        for row in rows:
            owner = f"Its {measure}" if len(rows) == 1 else f"The {measure} of {row.model}"
            sentences.append(
                f"{owner} goes from {words.number(row.shared_value)} to {words.number(row.value)}, "
                f"a change of {self._gain(row)}, with {words.adjusted(row.p_adjusted)}."
            )
        return " ".join(sentences)

    def _split_caption(self) -> str:
        measure = self.subset.name_of_measure_in(self.values)
        users = pluralise(int(self.values["n"].max()), "user")
        return (
            f"Personalisation gain on {self.subset.title}: each model’s {measure} minus that of "
            "its own predictions without their personal part. Dots have paired "
            f"{self.subset.interval_name()}; n = {users}."
        )

    def _split_table(self) -> FormattedTable:
        measure = self.subset.name_of_measure_in(self.values)
        header = ["Model", words.capital(measure), "Without the personal part", "Gain"]
        rows: list[list[Cell | str]] = []
        for row in records(self.values):
            value = words.number(row.value)
            shared_value = words.number(row.shared_value)
            rows.append([row.model, value, shared_value, words.cell(row, "gain")])
        caption = (
            f"Each model’s {measure} on {self.subset.title}, with and without the personal part "
            f"of its predictions. The gains have paired {self.subset.interval_name()}. A model "
            "that predicts the same for every user gains exactly 0."
        )
        return FormattedTable(caption, header, rows)


def plot_personalisation(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's personalisation gain and its interval.

    Parameters:
        table: Rows of the `personalisation` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_personalisation(test_split.table("personalisation"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "personalisation", "split model gain", "dataset", models, colours, ax
    )
    marks.dots(
        ax,
        table,
        rows="model",
        value="gain",
        series="split",
        coloured="model",
        colours=colours,
        lines={"": 0},
    )
    label, _ = value_axis(table, "personalisation gain in ")
    return marks.finish(ax, table, label)
