"""Say how models do away from their training data, and without images tuned to please them.

`compare_datasets` returns each model's score on each data set, and how much of its lead it loses
away from the data that it was trained on. Its `without_optimised_images()` scores the models again
without the images of a generator that was optimised for one of them. The numbers come from
`analyses/generalisation.py`, whose column `native` marks a data set that a model was trained on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.estimates import difference_in_words
from tastebook.chapters.common.model_tables import UNIT_OF_LEVEL, best, crosstab
from tastebook.chapters.common.phrases import (
    estimate,
    lost_to_correction,
    lower_is_better,
    place_of,
)
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.core.columns import ACCURACY
from tastebook.core.errors import InputError, pluralise
from tastebook.core.metric import Metric
from tastebook.core.study import is_validation
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, metric_of, prepare, value_axis
from tastebook.render.rows import records, where
from tastebook.subset import Source

_MARK_IF_TRAINED = {True: words.TRAINED, False: ""}


def compare_datasets(source: Source, *, metric: str | Metric | None = None) -> "DatasetComparison":
    """Compare each model's score across data sets, above all away from its training data.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        metric: The metric for ratings, such as `"plcc"`. By default SROCC, whatever a data set's
            `headline` is, since data sets can be compared only on a measure that they share.

    Returns:
        A result with `summary()`, `plot()`, `table()`, `matrices()` and
        `without_optimised_images()`. Its `values` are rows of the `generalisation` table, and its
        `drops` is a result of its own.

    Example:
        >>> comparison = tastebook.compare_datasets(tastebook.load())
        >>> "native" in comparison.values
        True
    """
    subset = source.view()
    values = subset.table("generalisation", metric=metric, validation=False)
    drops = Drops(subset, subset.table("drops", metric=metric, validation=False))
    findings = subset.table("findings", code="same_judgements")
    messages = [
        f"{subset.info.label(row.dataset)} repeats another data set’s judgements. {row.message}"
        for row in records(findings)
    ]
    return DatasetComparison(subset, values.dropna(subset="value"), drops, messages, metric)


@dataclass(frozen=True, eq=False, repr=False)
class DatasetComparison(Result):
    """Each model's score on each data set, and its `drops` away from its training data.

    `messages` name the data sets that hold the same judgements, and so are not separate evidence.
    """

    drops: "Drops"
    messages: list[str]
    metric: str | Metric | None

    def matrices(self) -> list["ScoreMatrix"]:
        """Return a matrix of models and data sets for each level, such as users or pairs.

        Scores at different levels cannot share a colour scale. A level is left out if it would
        only repeat the leaderboard: no model was trained on any of its data sets, and no model was
        scored on more than one of them.
        """
        matrices = []
        for _, rows in self.values.groupby("level", sort=False):
            datasets_per_model = rows.groupby("model")["dataset"].nunique()
            if rows["native"].any() or datasets_per_model.max() > 1:
                matrices.append(ScoreMatrix(self.subset, rows))
        return matrices

    def summary(self) -> str:
        """Say which model drops most away from its training data, and which is best where."""
        texts = [self.drops.summary()]
        texts += [matrix.summary() for matrix in self.matrices()]
        return "\n\n".join(text for text in texts if text)

    def caveat(self) -> str:
        """Say that no drop could be measured, if there are scores to show but no drops."""
        if self.drops.summary() or not self.matrices():
            return ""
        return (
            "This study cannot show whether a model does worse away from its training data. "
            "To show that, we would need to score the models on two data sets with different "
            "images. A model would have to be trained on one of them, and not on the other."
        )

    def notes(self) -> str:
        """Say which data sets hold the same judgements."""
        return "\n\n".join(self.messages)

    def plot(self) -> Plot | None:
        """Draw the one matrix as a heat map."""
        matrices = self.matrices()
        if len(matrices) > 1:
            raise InputError(
                "These data sets are scored at different levels, such as users and pairs, which "
                "one figure cannot show. Call plot() on each of the result's matrices()."
            )
        return matrices[0].plot() if matrices else None

    def table(self) -> Tables:
        """Lay out the drops, and then each matrix."""
        tables = self.drops.table()
        for matrix in self.matrices():
            tables.extend(matrix.table())
        return tables

    def without_optimised_images(self) -> "WithoutOptimisedImages":
        """Score every model again, without the images that were optimised for one of them."""
        rows = self.subset.table("optimised", metric=self.metric, validation=False)
        return WithoutOptimisedImages(self.subset, rows)


@dataclass(frozen=True, eq=False, repr=False)
class Drops(Result):
    """How much of its lead over the other models each model loses away from its training data.

    `values` are rows of the `drops` table. "Home" is a data set that the model was trained on.
    """

    def _reported(self) -> pd.DataFrame:
        """Return the drops from test splits, or from validation splits where home has no other."""
        from_validation = self.values["home_split"].map(is_validation).astype(bool)
        only_validation = from_validation.groupby(self.values["home_dataset"]).transform("all")
        return self.values[~from_validation | only_validation]

    def summary(self) -> str:
        """Name the largest drop, and say whether it is significant."""
        drops = records(self._reported().dropna(subset="drop"))
        if not drops:
            return ""
        largest = max(drops, key=lambda row: row.drop)

        subset = self.subset
        leads = self._describe_leads(largest)
        size = estimate(subset, largest, "drop")
        elsewhere = "away from the data set that it was trained on"
        has_largest = f"{largest.model} has the largest drop" if len(drops) > 1 else ""

        if pd.isna(largest.p_adjusted):
            opening = has_largest or f"{largest.model} was also scored"
            return f"{opening} {elsewhere}. {leads} That is a drop of {size}, which is not tested."
        p_value = words.adjusted(largest.p_adjusted)
        if largest.p_adjusted < subset.alpha and largest.drop > 0:
            rank = " No other drop is larger." if len(drops) > 1 else ""
            return (
                f"{largest.model} loses ground {elsewhere}. {leads} That is a significant drop "
                f"of {size}, with {p_value}.{rank}"
            )
        if largest.p_adjusted < subset.alpha:
            gain = difference_in_words(
                subset, largest, -largest.drop, -largest.ci_high, -largest.ci_low
            )
            return (
                f"{largest.model} gains ground {elsewhere}. {leads} That is a significant gain "
                f"of {gain}, with {p_value}."
            )

        opening = f"There is no clear sign that {largest.model} loses ground {elsewhere}."
        if has_largest:
            opening = f"{has_largest} {elsewhere}, but it is not significant."
        text = f"{opening} {leads} That is a drop of {size}"
        if lost_to_correction(largest, subset.alpha):
            return (
                f"{text}. The interval excludes zero, but the drop is not significant once the "
                f"test is corrected for the number of drops ({p_value})."
            )
        return f"{text}, with {p_value}."

    def _describe_leads(self, drop: Any) -> str:
        """Say where a model stands against its peers, at home and away."""
        subset = self.subset
        measure = subset.measure_name(words.measure_of(drop))
        home = place_of(subset, drop.home_dataset, drop.home_split)
        away = place_of(subset, drop.dataset, drop.split)
        at_home = "better" if drop.home_lead >= 0 else "worse"
        when_away = "better" if drop.away_lead >= 0 else "worse"
        return (
            f"{words.capital(home)}, its {measure} is {words.size(drop.home_lead, drop)} "
            f"{at_home} than the mean of the other models, and {away} it is "
            f"{words.size(drop.away_lead, drop)} {when_away}."
        )

    def table(self) -> Tables:
        """Lay out each model's lead at home, its lead away, and the drop between them."""
        rows: list[list[Cell | str]] = []
        for drop in records(self._reported()):
            is_pairs = words.in_percent(drop)
            home = self.subset.split_label(drop.home_dataset, drop.home_split)
            away = self.subset.split_label(drop.dataset, drop.split)
            if is_pairs:
                away += f" ({drop.ties} rule)"
            home_lead = words.number(drop.home_lead, is_pairs, signed=True)
            away_lead = words.number(drop.away_lead, is_pairs, signed=True)
            rows.append([drop.model, home, away, home_lead, away_lead, words.cell(drop, "drop")])
        if not rows:
            return Tables([], self.subset)

        caption = (
            "How far each model is ahead of the mean of the other models, at home (on the data set "
            "that it was trained on) and away. The drop is the lead at home minus the lead away, "
            f"with an uncorrected {self.subset.confidence} interval."
        )
        if (self._reported()["level"] == "pair").any():
            caption += " On pairs, both leads are in percentage points, under the tie rule shown."
        header = ["Model", "Home", "Away", "Lead at home", "Lead away", "Drop"]
        return Tables([FormattedTable(caption, header, rows, text_columns=3)], self.subset)


@dataclass(frozen=True, eq=False, repr=False)
class ScoreMatrix(Result):
    """Models against data sets, at one level. `values` are rows of the `generalisation` table."""

    def _is_pairs(self) -> bool:
        return bool((self.values["level"] == "pair").all())

    def _has_several_tie_rules(self) -> bool:
        return self._is_pairs() and self.values["ties"].nunique() > 1

    def _measure_name(self) -> str:
        if self._has_several_tie_rules():
            return "accuracy (under each data set’s own tie rule)"
        return self.subset.name_of_measure_in(self.values)

    def _has_one_column(self) -> bool:
        return len(self.values[["dataset", "split"]].drop_duplicates()) == 1

    def _caption(self, size_and_intervals: str) -> str:
        unit = ", in percent" if self._is_pairs() else ""
        caption = (
            f"Each model’s {self._measure_name()}{lower_is_better(self.subset, self.values)} on "
            f"each data set{unit}. {size_and_intervals}"
        )
        if self.values["native"].any():
            caption += (
                f" {words.TRAINED} marks a model that was trained on data from the same source."
            )
        return caption

    def summary(self) -> str:
        """Name the model with the best score on each data set."""
        winners = self.values[best(self.subset, self.values, "dataset", "split")]
        if winners.empty:
            return ""
        splits_won: dict[tuple[str, ...], list[str]] = {}
        for _, rows in winners.groupby(["dataset", "split"], sort=False):
            label = place_of(self.subset, rows["dataset"].iloc[0], rows["split"].iloc[0])
            splits_won.setdefault(tuple(rows["model"]), []).append(label)

        sentences: list[str] = []
        for models, labels in splits_won.items():
            verb = "has" if len(models) == 1 else "share"
            # The first sentence names the measure for all of them.
            score = "score" if sentences else self._measure_name()
            sentences.append(
                f"{words.listed(models)} {verb} the best {score} {words.listed(labels)}."
            )
        for model, rows in winners[winners["native"].astype(bool)].groupby("model", sort=False):
            datasets = words.listed(map(self.subset.info.label, rows["dataset"].unique()))
            sentences.append(f"{model} was trained on data from {datasets}, which may favour it.")
        sentences.append("The leaderboard tests whether a lead is significant.")
        sentences += self._other_headlines()
        return " ".join(sentences)

    def _other_headlines(self) -> list[str]:
        """Name each data set whose leaderboard ranks the models by another measure than this."""
        measure_of = {row.dataset: words.measure_of(row) for row in records(self.values)}
        datasets_of: dict[str, list[str]] = {}
        for info in self.subset.dataset_infos:
            if info.name in measure_of and measure_of[info.name] != info.headline:
                headline = self.subset.measure_name(info.headline)
                datasets_of.setdefault(headline, []).append(self.subset.info.label(info.name))
        return [
            f"The main measure on {words.listed(datasets)} is {headline}, which may give "
            "another order."
            for headline, datasets in datasets_of.items()
        ]

    def plot(self) -> Plot:
        """Draw the matrix as a heat map."""
        level = self.values["level"].iloc[0]
        ax = plot_generalisation(self.values)
        # One column is clearer as a table. Its files are still written, as papers may include them.
        on_page = not self._has_one_column()
        return Plot(ax, f"generalisation-{level}", self.caption(), on_page)

    def caption(self) -> str:
        """Return the caption of `plot()`."""
        sizes = self.values.groupby(["dataset", "split"], sort=False)["n"].max()
        listed_sizes = words.listed(f"{n:,}" for n in sizes)
        unit = UNIT_OF_LEVEL[self.values["level"].iloc[0]]
        counts = f"From left to right, the columns rest on n = {listed_sizes} {unit}s"
        if sizes.nunique() == 1:
            counts = f"Each column rests on n = {pluralise(int(sizes.iloc[0]), unit)}"
        return self._caption(f"{counts}, and no intervals are drawn.")

    def table(self) -> Tables:
        """Lay out the matrix, with intervals."""
        name_the_rule = self._has_several_tie_rules()
        headings = []
        for row in records(self.values):
            label = self.subset.split_label(row.dataset, row.split)
            headings.append(f"{label} ({row.ties} rule)" if name_the_rule else label)

        cells = self.values.assign(
            heading=headings, mark=self.values["native"].map(_MARK_IF_TRAINED)
        )
        caption = self._caption(f"Brackets hold {self.subset.confidence} intervals.")
        table = crosstab(cells, {"model": "Model"}, "heading", "value", caption)
        return Tables([table], self.subset)


class _Target(NamedTuple):
    """A model that generators were optimised for, and all models' rows without their images."""

    model: str
    generators: str
    rows: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class WithoutOptimisedImages(Result):
    """Scores with and without the images that were optimised for a model.

    `values` are rows of the `optimised` table.
    """

    def _targets(self) -> list[_Target]:
        subset = self.subset
        targets = []
        for target, rows in self.values.groupby("optimised_for", sort=False):
            generators = []
            for generator, model in subset.dataset.optimised_for:
                if model == target:
                    generators.append(f"“{subset.info.label(generator, 'generator')}”")
            label = subset.labels.get(target, target)
            targets.append(_Target(label, words.listed(generators), rows))
        return targets

    def summary(self) -> str:
        """Give each such model's own score, with and without the images optimised for it."""
        return paragraphs(self.each_split(), lambda split: "\n\n".join(split.sentences()))

    def sentences(self) -> list[str]:
        """Return a sentence for each model that images in one split were optimised for."""
        sentences = []
        for target in self._targets():
            for row in records(where(target.rows, model=target.model)):
                measure = self.subset.name_of_measure_in(target.rows)
                in_percent = words.in_percent(row)
                with_them = words.number(row.value_with_them, in_percent)
                unit = "%" if in_percent else ""
                sentences.append(
                    f"Some images were tuned to please {target.model}, so it is no neutral judge "
                    f"of them. Its {measure} is {with_them}{unit} on all images, and "
                    f"{estimate(self.subset, row)} without the images from "
                    f"{target.generators}."
                )
        return sentences

    def table(self) -> Tables:
        """Lay out every model's score with and without those images."""
        tables = []
        for split in self.each_split():
            for target in split._targets():
                tables.append(split._target_table(target))
        return Tables(tables, self.subset)

    def _target_table(self, target: _Target) -> FormattedTable:
        rows: list[list[Cell | str]] = []
        for row in records(target.rows):
            with_them = words.number(row.value_with_them, words.in_percent(row))
            rows.append([row.model, with_them, words.cell(row)])
        measure = self.subset.name_of_measure_in(target.rows)
        caption = (
            f"Each model’s {measure} with and without the images from {target.generators}, which "
            f"were tuned to please {target.model}. The last column has "
            f"{self.subset.interval_name()}."
        )
        return FormattedTable(caption, ["Model", "All images", "Without the tuned images"], rows)


def plot_generalisation(
    table: pd.DataFrame, *, models: Models = None, ax: Axes | None = None
) -> Axes:
    """Plot models against data sets as a heat map. § marks a data set that a model was trained on.

    Parameters:
        table: Rows of the `generalisation` table.
        models: The models to draw, in order. A mapping renames them.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_generalisation(tastebook.load().table("generalisation", level="pair"))
        <Axes: ...>
    """
    # Each data set has one tie rule, its own. To choose among the rules would drop data sets.
    needs = "dataset split model native"
    table, _, ax = prepare(table, "generalisation", needs, "", models, None, ax, keep=["ties"])
    label, scale = value_axis(table)

    split_suffix = (", " + table["split"]).where(table["split"] != "all", "")
    heading = table["dataset"] + split_suffix
    if "ties" in table and table["ties"].nunique() > 1:
        label = "Accuracy under each data set’s tie rule, %"
        heading = heading + " (" + table["ties"] + ")"
    in_percent = scale > 1
    cells = table.assign(
        place=heading,
        text=table["value"].map(lambda value: words.number(value, in_percent)),
        mark=table["native"].map(_MARK_IF_TRAINED),
    )

    # The colours start from what guessing would score. An error, such as RMSE, has no such level.
    _, lower_is_better = metric_of(table)
    chance: float | None
    if lower_is_better:
        chance = None
    elif table["metric"].iloc[0] == ACCURACY:
        chance = 0.5
    else:
        chance = 0
    marks.heat(ax, cells, rows="model", columns="place", chance=chance, lower=lower_is_better)
    return marks.finish(ax, table, label)
