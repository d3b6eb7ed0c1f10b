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
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables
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
        '... tailoring the predictions to each user significantly helps ...'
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
        return "\n\n".join(split._split_summary() for split in self.each_split())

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
        return "\n\n".join(self._note(finding) for finding in records(self.findings))

    def parts(self) -> GainSources:
        """Split each personalised model's gain into a demographic and an individual part."""
        return GainSources(self.subset, self.values[self.values["gain"] != 0])

    def _note(self, finding: Any) -> str:
        """Return a finding's message, opened with the data set and any model that it is about."""
        dataset = self.subset.info.label(finding.dataset)
        about = f"For {finding.model} on {dataset}" if pd.notna(finding.model) else f"On {dataset}"
        return f"{about}, {finding.message[0].lower()}{finding.message[1:]}"

    # `each_split()` cuts a result into one for each split. These methods word such a part.

    def _opening(self) -> str:
        return words.capital(place(self.subset))

    def _split_summary(self) -> str:
        personalised = self.values[self.values["gain"] != 0]
        if personalised.empty:
            return f"{self._opening()}, no model ranks the images differently for different users."

        significant = self.values[self.values["p_adjusted"] < self.subset.alpha]
        if significant.empty:
            return self._describe_no_gain(max(records(personalised), key=lambda row: row.gain))

        # The largest change comes first, whichever its direction.
        significant = significant.sort_values("gain", ascending=False, key=abs)
        texts = [
            self._describe_gains(records(significant[significant["gain"] > 0])),
            self._describe_gains(records(significant[significant["gain"] < 0])),
        ]
        return "\n\n".join(text for text in texts if text)

    def _gain(self, row: Any) -> str:
        return difference_in_words(self.subset, row, row.gain, row.ci_low, row.ci_high)

    def _describe_no_gain(self, largest: Any) -> str:
        if self.values["p_adjusted"].notna().any():
            verdict = "no model gains significantly from tailoring its predictions to each user"
            reason = why_not_significant(largest.ci_low, largest.ci_high, "models")
        else:
            verdict = "the gains from tailoring the predictions to each user were not tested"
            reason = ""
        measure = self.subset.name_of_measure_in(self.values)
        return (
            f"{self._opening()}, {verdict}. {largest.model} has the highest estimate: its "
            f"{measure} changes by {self._gain(largest)}{reason}."
        )

    def _describe_gains(self, rows: list[Any]) -> str:
        """Name some models that all gain, or all lose, and then give the numbers."""
        if not rows:
            return ""
        models = words.listed(row.model for row in rows)
        effect = "helps" if rows[0].gain > 0 else "hurts"
        sentences = [
            f"{self._opening()}, tailoring the predictions to each user significantly {effect} "
            f"{models}."
        ]
        if len(rows) > _MAX_GAINS_STATED:
            rows = rows[:1]
            sentences.append(f"The effect is largest for {rows[0].model}.")
        measure = self.subset.name_of_measure_in(self.values)
        for row in rows:
            owner = f"Its {measure}" if len(rows) == 1 else f"The {measure} of {row.model}"
            verb = "rises" if row.gain > 0 else "falls"
            noun = "gain" if row.gain > 0 else "change"
            sentences.append(
                f"{owner} {verb} from {words.number(row.shared_value)} to "
                f"{words.number(row.value)}, a {noun} of {self._gain(row)}, with "
                f"{words.adjusted(row.p_adjusted)}."
            )
        return " ".join(sentences)

    def _split_caption(self) -> str:
        measure = self.subset.name_of_measure_in(self.values)
        users = pluralise(int(self.values["n"].max()), "user")
        return (
            f"How much {measure} each model gains by tailoring its predictions to each user, "
            f"{place(self.subset)}. The gains have paired {self.subset.interval_name()}; "
            f"n = {users}."
        )

    def _split_table(self) -> FormattedTable:
        measure = self.subset.name_of_measure_in(self.values)
        header = ["Model", "Tailored to each user", "The same for everyone", "Gain"]
        rows: list[list[Cell | str]] = []
        for row in records(self.values):
            value = words.number(row.value)
            shared_value = words.number(row.shared_value)
            rows.append([row.model, value, shared_value, words.cell(row, "gain")])
        caption = (
            f"Each model’s {measure} {place(self.subset)}, with its predictions tailored to "
            "each user and with them made the same for everyone. The gains have paired "
            f"{self.subset.interval_name()}."
        )
        if (self.values["gain"] == 0).any():
            caption += " A model that is not personalised gains exactly 0."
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
