"""How much of a model's score comes from knowing the user?

A model's predictions have a shared part, which is one score for each image, and a personal part,
which is the rest. Its gain is its value with the personal part, minus its value without.

`analyses/personalisation.py` computes the numbers, and this file words and draws them. It is the
smallest chapter, and the one to copy for a new analysis. A public function fetches the tables, a
result class reads them, and a plot function draws a tidy table.
"""

from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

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
        'Knowing the user adds to the user SROCC of ...'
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
            if self.values["p_adjusted"].notna().any():
                verdict = "No gain from knowing the user is significant."
            else:
                verdict = "The gains are untested."
            largest = max(records(personalised), key=lambda row: row.gain)
            return f"{verdict} The largest is {words.stated(largest, 'gain')}, for {largest.model}."

        measure = self.subset.name_of_measure_in(self.values)
        sentences = []
        for row in records(significant.sort_values("gain", ascending=False)):
            verb = "adds to" if row.gain > 0 else "lowers"
            sentences.append(
                f"Knowing the user {verb} the {measure} of {row.model}: "
                f"{words.stated(row, 'gain')}, to {words.number(row.value)} "
                f"({words.adjusted(row.p_adjusted)})."
            )
        return " ".join(sentences)

    def _split_caption(self) -> str:
        measure = self.subset.name_of_measure_in(self.values)
        users = pluralise(int(self.values["n"].max()), "user")
        return (
            f"Personalisation gain on {self.subset.title}: each model’s {measure} minus that of "
            "its own predictions without their personal part, with paired "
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
        return FormattedTable("An unpersonalised model gains exactly 0.", header, rows)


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
