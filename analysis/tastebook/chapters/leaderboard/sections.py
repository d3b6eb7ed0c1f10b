"""The leaderboard's further results, one for each section of its page.

The methods of `ModelComparison` return these. Each is a `Result` that holds its tables. If a
result needs several tables, a `fetch_` function just above its class gathers them and returns it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.model_tables import (
    UNIT_OF_LEVEL,
    Column,
    Listing,
    TableRow,
    behind_best_note,
    dimension_columns,
    dimension_header,
    fetch_comparisons,
    lower_note,
    marked_rows,
    protocol_notes,
    reported_note,
    reported_rows,
    sample_sizes,
    split_spans,
    title_spans,
    value_rows,
)
from tastebook.chapters.common.phrases import place, place_of
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.common.verdict import (
    Ranking,
    describe_lead,
    ruled_out,
    value_in_words,
    who_is_best,
)
from tastebook.core.columns import SROCC
from tastebook.core.errors import pluralise
from tastebook.core.study import ModelInfo
from tastebook.render import marks, words
from tastebook.render.blocks import Block, Cell, FormattedTable, Heading
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records, where
from tastebook.subset import MetricChoice, Subset

_MAX_MEMBERS_NAMED = 3  # a sentence calls a suite of more data sets by its own name


@dataclass(frozen=True, eq=False, repr=False)
class TablesOnly(Result):
    """A result that has no sentences. Printed, it gives its values."""

    def summary(self) -> str:
        """Return "", since the tables say it all."""
        return ""

    def __repr__(self) -> str:
        return repr(self.values)

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def rows_on_ratings(subset: Subset, name: str, **choices: Any) -> pd.DataFrame:
    """Return `subset.table(name, **choices)` for the data sets of ratings alone."""
    parts = [dataset.table(name, **choices) for dataset in subset.datasets("ratings")]
    if not parts:
        return subset.table(name).head(0)
    return pd.concat(parts, ignore_index=True)


def _listing_of(subset: Subset, values: pd.DataFrame) -> Listing:
    """List the models in the order of some rows. Those with no rows follow, as none is hidden."""
    labels = [*values["model"], *(model.label for model in subset.shown_models)]
    return Listing(subset, list(dict.fromkeys(labels)), reference=None)


def _marked_rows(
    subset: Subset, columns: Sequence[Column], values: pd.DataFrame, absent: str
) -> tuple[list[TableRow], str]:
    """Return `marked_rows` for columns that are each a data set of their own."""
    values_by_column = [column.split.own_rows(values) for column in columns]
    tests_by_column = []
    for column, rows in zip(columns, values_by_column, strict=True):
        if len(rows):
            tests_by_column.append(column.split.related(rows, "comparisons"))
        else:
            tests_by_column.append(pd.DataFrame())
    listing = _listing_of(subset, pd.concat(values_by_column))
    return marked_rows(listing, values_by_column, tests_by_column, absent)


# Several metrics side by side


def fetch_metric_table(subset: Subset, **choices: Any) -> "MetricTable":
    """Return the values on ratings that `choices` select, with their paired tests."""
    values = rows_on_ratings(subset, "metrics", **choices)
    return MetricTable(subset, values, fetch_comparisons(subset, values))


@dataclass(frozen=True, eq=False, repr=False)
class MetricTable(TablesOnly):
    """Rows of `metrics` for several measures and splits, and their rows of `comparisons`."""

    comparisons: pd.DataFrame

    def table(self, *, validation_fold: str = "The same, on validation splits") -> Tables:
        """Set each data set's test splits side by side. Validation splits get a folded table."""
        tables = []
        for dataset in self.each_dataset("ratings"):
            tables.append(dataset._side_by_side(dataset.subset.test_splits(), ""))
            validation_splits = dataset.subset.validation_splits()
            tables.append(dataset._side_by_side(validation_splits, validation_fold))
        return Tables(tables, self.subset)

    def _side_by_side(self, splits: Sequence[Subset], folded: str) -> FormattedTable | None:
        subset = self.subset
        measures = list(dict.fromkeys(words.measure_of(row) for row in records(self.values)))
        columns = []
        for split in splits:
            columns += [Column(split, measure) for measure in measures]
        values_by_column = [column.select(self.values) for column in columns]
        if all(values.empty for values in values_by_column):
            return None

        tests_by_column = [column.select(self.comparisons) for column in columns]
        listing = _listing_of(subset, self.values)
        rows, mark_note = marked_rows(listing, values_by_column, tests_by_column, "not run")
        rows += reported_rows(columns)

        shown = pd.concat(values_by_column)
        caption = (
            f"Each model’s scores on {subset.title}, with the best of each column in bold and "
            f"{subset.interval_name(shown)}."
        )
        caption += mark_note
        caption += lower_note(subset, self.values)
        caption += protocol_notes(subset, shown)
        caption += reported_note(columns)
        header = [words.capital(subset.measure_name(column.measure)) for column in columns]
        spans = split_spans(splits, len(measures))
        return FormattedTable(caption, ["Model", *header], rows, spans, folded=folded)


# Training runs


def fetch_training_runs(subset: Subset, values: pd.DataFrame) -> "TrainingRuns":
    """Return each run's value, for the rows of `metrics` that are means over several runs."""
    averaged = values[values["n_runs"] > 1]
    parts = []
    for dataset in subset.datasets():
        rows = dataset.own_rows(averaged)
        if len(rows):
            parts.append(dataset.related(rows, "runs"))
    runs = pd.concat(parts) if parts else pd.DataFrame()
    return TrainingRuns(subset, averaged, runs)


@dataclass(frozen=True, eq=False, repr=False)
class TrainingRuns(TablesOnly):
    """The rows of `metrics` that are means over training runs, and their rows of `runs`."""

    runs: pd.DataFrame

    def table(self) -> Tables:
        """Lay out the value of each run, and their standard deviation."""
        return Tables([dataset._runs_table() for dataset in self.each_dataset()], self.subset)

    def _runs_table(self) -> FormattedTable:
        rows: list[TableRow] = []
        for row in records(self.values):
            percent = words.in_percent(row)
            run_values = where(self.runs, model=row.model, split=row.split)["value"]
            each_run = ", ".join(words.number(value, percent) for value in run_values)
            split = self.subset.info.label(row.split)
            rows.append([row.model, split, each_run, words.number(row.sd_runs, percent)])
        measure_name = words.capital(self.subset.name_of_measure_in(self.values))
        caption = (
            f"{measure_name} in each training run, and its standard deviation (SD) over the runs."
        )
        return FormattedTable(caption, ["Model", "Split", "Runs", "SD"], rows, text_columns=3)


# Several data sets at once


def benchmark_columns(subset: Subset) -> list[Column]:
    """Return a column for each test split's headline measure, if there are several data sets.

    The dimensions of one file, such as realism and beauty, count as one data set.
    """
    splits = subset.test_splits()
    files = {split.dataset.family or split.dataset.name for split in splits}
    if len(files) < 2:
        return []
    return [Column(split, split.dataset.headline) for split in splits]


def benchmark_header(columns: Sequence[Column]) -> list[str]:
    """Return the name of each column's measure, with its unit if that is percent."""
    header = []
    for column in columns:
        name = words.capital(column.split.measure_name(column.measure))
        header.append(f"{name}, %" if column.measure.level == "pair" else name)
    return header


@dataclass(frozen=True, eq=False, repr=False)
class Benchmarks(TablesOnly):
    """Each data set's headline rows of `metrics`."""

    def table(self) -> Tables:
        """Lay out a column for each test split, if the study has several data sets."""
        subset = self.subset
        columns = benchmark_columns(subset)
        values_by_column = [column.split.own_rows(self.values) for column in columns]
        if all(values.empty for values in values_by_column):
            return Tables([], subset)

        shown = pd.concat(values_by_column)
        rows, mark_note = _marked_rows(subset, columns, self.values, words.NO_VALUE)
        caption = (
            f"Each model’s main score on each data set, with {subset.confidence} intervals, the "
            "best of each column in bold, and a dash where a model was not run."
        )
        caption += mark_note + lower_note(subset, shown) + protocol_notes(subset, shown)
        header = ["Model", *benchmark_header(columns)]
        table = FormattedTable(caption, header, rows, title_spans(columns))
        return Tables([Heading("All data sets"), table], subset)


@dataclass(frozen=True, eq=False, repr=False)
class Dimensions(TablesOnly):
    """Rows of `metrics` for one measure. A dimension is one thing that was judged, like realism."""

    def table(self) -> Tables:
        """Lay out a table for each file that has several dimensions, with a column for each."""
        subset = self.subset
        blocks: list[Block] = []
        for family, columns in dimension_columns(subset).items():
            values_by_column = [column.split.own_rows(self.values) for column in columns]
            shown = pd.concat(values_by_column)
            if shown.empty:
                continue
            title = subset.info.label(family)
            rows, mark_note = _marked_rows(subset, columns, self.values, "not run")
            caption = (
                f"{words.capital(subset.name_of_measure_in(shown))} on each dimension of {title}, "
                f"with the best of each column in bold and {subset.interval_name(shown)}."
            )
            caption += mark_note + lower_note(subset, shown)
            blocks.append(Heading(f"{title}, by dimension"))
            blocks.append(FormattedTable(caption, ["Model", *dimension_header(columns)], rows))
        return Tables(blocks, subset)


def fetch_suite_means(subset: Subset, values: pd.DataFrame) -> "SuiteMeans":
    """Return some rows of the `suites` table, with the paired tests between them."""
    comparisons = subset.rows("suite_comparisons") if len(values) else pd.DataFrame()
    return SuiteMeans(subset, values, comparisons)


@dataclass(frozen=True, eq=False, repr=False)
class SuiteMeans(Result):
    """Rows of `suites`, and of `suite_comparisons`. A suite is a named list of data sets."""

    comparisons: pd.DataFrame

    def summary(self) -> str:
        """Say which model has the best mean on each suite, and whether that is significant."""
        rankings = self._rankings().items()
        return "\n\n".join(self._describe_suite(suite, ranked) for suite, ranked in rankings)

    def table(self) -> Tables:
        """Lay out each model's mean and mean rank, in a table for each suite."""
        return Tables(self.tables_by_suite().values(), self.subset)

    def tables_by_suite(self) -> dict[str, FormattedTable]:
        """Return the tables of `table()`, under the names of their suites."""
        rankings = self._rankings().items()
        return {suite: self._suite_table(suite, ranked) for suite, ranked in rankings}

    def _rankings(self) -> dict[str, pd.DataFrame]:
        ranked = self.subset.best_first(self.values)
        return {suite: where(ranked, suite=suite) for suite in ranked["suite"].unique()}

    def _describe_suite(self, suite: str, ranked: pd.DataFrame) -> str:
        ranking = Ranking(self.subset, ranked, where(self.comparisons, suite=suite))
        leader = ranking.leader
        info = self.subset.info
        members = [info.label(dataset.name) for dataset in info.datasets if suite in dataset.suites]
        if 0 < len(members) <= _MAX_MEMBERS_NAMED:
            opening = f"Averaged over {words.listed(members)}"
        else:
            opening = f"Averaged over the {leader.n} data sets of the suite “{info.label(suite)}”"
        mean = value_in_words(self.subset, leader)
        if len(ranking.ranked) == 1:
            return f"{opening}, {leader.model} scores {mean}. No other model was run on them all."
        sentences = [
            f"{opening}, {who_is_best(ranking).text}",
            f"The mean score of {leader.model} is {mean}.",
            *(sentence.text for sentence in describe_lead(ranking)),
        ]
        return " ".join(sentences)

    def _suite_table(self, suite: str, ranked: pd.DataFrame) -> FormattedTable:
        subset = self.subset
        members = [info for info in subset.info.datasets if suite in info.suites]
        titles = words.listed(
            f"“{subset.split_label(info.name, info.scored[0])}”" for info in members
        )
        unit = " in percent" if words.in_percent(records(ranked)[0]) else ""
        caption = (
            f"Each model’s mean score{unit} and mean rank over {titles}, for the models that were "
            f"run on all of them.{lower_note(subset, ranked)}"
        )
        if len(ranked) > 1 and ranked["in_best_set"].notna().any():
            caption += behind_best_note(subset, len(subset.shown_models))
        behind = ruled_out(ranked) if len(ranked) > 1 else set()

        rows: list[TableRow] = []
        means = value_rows(subset, ranked["model"], [ranked])
        for (model, mean), mean_rank in zip(means, ranked["mean_rank"], strict=True):
            assert isinstance(mean, Cell)
            cell = replace(mean, mark=words.BEHIND_BEST if model in behind else "")
            rows.append([model, cell, f"{mean_rank:.1f}"])
        return FormattedTable(caption, ["Model", "Mean", "Mean rank"], rows)


# What the models are


@dataclass(frozen=True, eq=False, repr=False)
class ModelFacts(TablesOnly):
    """Rows of the `coverage` table, which says where each model was run, and how."""

    def table(self) -> Tables:
        """Lay out each model's description, and what its predictions show about it.

        A model about which there is nothing to say has no row.
        """
        rows: list[TableRow] = []
        for model in self.subset.shown_models:
            facts = self._facts(model)
            if model.description:
                rows.append([model.label, Cell(model.description, words.capital(facts))])
            elif facts:
                rows.append([model.label, words.capital(facts)])
        if not rows:
            return Tables([], self.subset)
        header = ["Model", "What it is"]
        caption = "What is known about each model, from the study and from its predictions."
        table = FormattedTable(caption, header, rows, text_columns=2)
        return Tables([table], self.subset)

    def _facts(self, model: ModelInfo) -> str:
        coverage = where(self.values, model=model.label).dropna(subset="rows")
        facts = []
        if coverage["personalised"].any():
            facts.append("personalised")
        elif coverage.empty:
            facts.append("not run")
        elif self.values["personalised"].any():  # Otherwise this would be said of every model.
            facts.append("not personalised")
        if (coverage["n_runs"] > 1).any():
            facts.append(f"{words.whole(coverage['n_runs'].max())} training runs")
        if model.trained_on:
            datasets = [self.subset.info.label(name) for name in model.trained_on]
            facts.append(f"trained on {words.listed(datasets)}")
        if model.lower_is_better:
            facts.append("lower scores are better")
        return ", ".join(facts)


# Checkpoints


def fetch_checkpoints(subset: Subset) -> "Checkpoints":
    """Return the value at each training step, and the findings that say which step was chosen."""
    values = subset.table("checkpoints").dropna(subset="value")
    findings = subset.table("findings", code=["step_chosen", "step_chosen_on_test"])
    return Checkpoints(subset, values, findings)


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoints(Result):
    """Rows of the `checkpoints` table, and the `findings` on how a step was chosen."""

    findings: pd.DataFrame

    def summary(self) -> str:
        """Say which step stands for each model, and how it was chosen."""
        return "\n\n".join(self.findings["message"])

    def on_split(self, split: Subset) -> "Checkpoints":
        """Return the checkpoints on one split, which is as much as a figure can show."""
        return Checkpoints(split, split.table("checkpoints").dropna(subset="value"), self.findings)

    def plot(self) -> Plot | None:
        """Draw each model's value against its training step, on one split."""
        split = self.single_split()
        if split is None:
            return None
        caption = checkpoints_caption(split.subset, split.values)
        return Plot(plot_checkpoints(split.values), split.subset.name("checkpoints"), caption)

    def table(self) -> Tables:
        """Return no tables. The figure shows every step."""
        return Tables([], self.subset)


def plot_checkpoints(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value against its step on one split, and ring the step that was chosen.

    Parameters:
        table: Rows of the `checkpoints` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcabc"), "step": [1, 1, 1, 2, 2, 2]})
        >>> mine["score"] = [2, 1, 3, 1, 2, 3]
        >>> tastebook.plot_checkpoints(tastebook.evaluate(gold, {"mine": mine}).checkpoints)
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "checkpoints", "model step chosen", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table)
    marks.curves(ax, table, x="step", value="value", series="model", colours=colours, scale=scale)
    chosen = table[table["chosen"]]
    ax.scatter(
        chosen["step"],
        scale * chosen["value"],
        s=90,
        facecolors="none",
        edgecolors="black",
        zorder=4,
    )
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return marks.finish(ax, table, "Training step", label)


def checkpoints_caption(split: Subset, values: pd.DataFrame) -> str:
    """Return the caption of `plot_checkpoints`."""
    size = pluralise(int(values["n"].max()), UNIT_OF_LEVEL[split.measure(values).level])
    return (
        f"{words.capital(split.name_of_measure_in(values))} at each checkpoint {place(split)}, "
        f"with {split.interval_name()}; n = {size}. The rest of this report uses the ringed "
        "checkpoint of each model."
    )


# The spread over users

# The width of the middle 90% of a normal distribution, in standard deviations.
_NORMAL_MIDDLE_90 = 3.29


@dataclass(frozen=True, eq=False, repr=False)
class UserSpread(Result):
    """Rows of the `spread` table: percentiles of the values that single users get."""

    def summary(self) -> str:
        """Set the range over users against the range that noise alone could give."""
        return paragraphs(self.each_dataset(), UserSpread._describe_dataset)

    def _describe_dataset(self) -> str:
        subset = self.subset
        row = records(subset.focus_rows(self.values))[0]
        if pd.isna(row.noise_sd):
            return ""
        opening = words.capital(place_of(subset, row.dataset, row.split))
        noise_width = words.number(_NORMAL_MIDDLE_90 * row.noise_sd)
        return (
            f"{opening}, the {subset.name_of_measure_in(self.values)} of {row.model} lies between "
            f"{words.number(row.p05)} and {words.number(row.p95)} for the middle 90% of users. "
            f"That range is {words.number(row.p95 - row.p05)} wide. If the model served every "
            f"user equally well, noise alone could give a range up to {noise_width} wide."
        )

    def plot(self) -> Plot | None:
        """Draw each model's median user and range of users, on one data set."""
        dataset = self.single_dataset()
        if dataset is None:
            return None
        caption = spread_caption(dataset.subset, dataset.values)
        return Plot(plot_spread(dataset.values), dataset.subset.name("spread"), caption)

    def table(self) -> Tables:
        """Return no tables. The figure shows the percentiles."""
        return Tables([], self.subset)


def plot_spread(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot the median user's value, on a line from the 5th to the 95th percentile of users.

    Parameters:
        table: Rows of the `spread` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_spread(tastebook.load().view().test_splits()[0].table("spread"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "spread", "split model p05 p50 p95", "dataset", models, colours, ax
    )
    # `dots` draws a line from ci_low to ci_high.
    ranges = table.assign(ci_low=table["p05"], ci_high=table["p95"])
    marks.dots(
        ax, ranges, rows="model", value="p50", series="split", coloured="model", colours=colours
    )
    label, _ = value_axis(table)
    return marks.finish(ax, table, f"{label}: median, 5th to 95th percentile")


def spread_caption(dataset: Subset, values: pd.DataFrame) -> str:
    """Return the caption of `plot_spread`."""
    return (
        f"How {dataset.name_of_measure_in(values)} varies between users on {dataset.title}; "
        f"{sample_sizes(dataset, values, 'users')}. Each dot is the median user, and its line "
        "covers the middle 90% of users. The lines are not confidence intervals."
    )


# The population and pooled levels


def fetch_levels(subset: Subset, metric: MetricChoice) -> "LevelComparison":
    """Return the values at each level, on the test splits of ratings that have users."""
    values = rows_on_ratings(
        subset, "metrics", level=["user", "population"], metric=metric, validation=False
    )
    # Without users, the population level is the headline, which the main table already shows.
    with_users = list(where(values, level="user")["dataset"].unique())
    values = values[values["dataset"].isin(with_users)]
    if values.empty:
        nothing = MetricTable(subset, values, pd.DataFrame())
        return LevelComparison(subset, values, nothing, nothing)

    rated = subset.view(dataset=with_users)
    population = fetch_metric_table(
        rated, level="population", metric=[SROCC, "plcc", metric], validation=False
    )
    pooled = fetch_metric_table(rated, level="pooled", metric="all", validation=False)
    return LevelComparison(subset, values, population, pooled)


@dataclass(frozen=True, eq=False, repr=False)
class LevelComparison(Result):
    """One metric at the user and population levels, with tables for two levels.

    The user level scores each user's ratings and averages over users. The `population` level
    scores the images' mean ratings, and the `pooled` level all ratings at once.
    """

    population: MetricTable
    pooled: MetricTable

    def summary(self) -> str:
        """Give the leader's value at both levels, and say why they differ."""
        return paragraphs(
            self.each_dataset(), lambda dataset: describe_levels(dataset.subset, dataset.values)
        )

    def table(self) -> Tables:
        """Lay out the values at the population level."""
        return self.population.table()

    def pooled_table(self) -> Tables:
        """Lay out the values that are pooled over all ratings."""
        return self.pooled.table()


def describe_levels(dataset: Subset, values: pd.DataFrame) -> str:
    """Set the best user-level value against that model's population value, on the first split."""
    if not dataset.dataset.has_users:
        return (
            f"{dataset.title} has one rating for each image, so its population and pooled values "
            "are the same."
        )
    for split in dataset.scored_splits():
        rows = split.own_rows(values)
        ranked = records(split.best_first(where(rows, level="user")))
        if ranked:
            user = ranked[0]
            population = where(rows, level="population", model=user.model, metric=user.metric)
            return _why_levels_differ(split, user, records(population)[0])
    return ""


def _why_levels_differ(split: Subset, user: Any, population: Any) -> str:
    sign = split.source.metric(user.metric).sign
    if sign * (population.value - user.value) > 0:
        answer = "predicts the images’ mean ratings better than it predicts one user’s ratings"
        reason = (
            "The mean is an easier target, because averaging over raters reduces their noise and "
            "their differences in taste."
        )
    else:
        answer = "predicts the images’ mean ratings no better than it predicts one user’s ratings"
        reason = (
            "The mean is usually the easier target, but need not be where images have few raters, "
            "or where a model’s skill is personal."
        )
    population_name = split.measure_name(words.measure_of(population))
    user_name = split.measure_name(words.measure_of(user))
    return (
        f"{words.capital(place(split))}, {user.model} {answer}. Its {population_name} is "
        f"{words.number(population.value)}, and its {user_name} is {words.number(user.value)}. "
        f"{reason}"
    )
