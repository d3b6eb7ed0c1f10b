"""Which model does best, and is its lead significant?

`compare_models` fetches each model's value and the paired tests, and returns a `ModelComparison`,
which words and draws them. The pairwise and summary chapters use the same figure and sentences.
A `Verdict` here is one split's ranking of the models, with the tests of the leader's lead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import (
    UNIT_OF_LEVEL,
    TableRow,
    behind_best_note,
    lower_note,
    sample_sizes,
)
from tastebook.chapters.common.phrases import place, split_phrase
from tastebook.chapters.common.result import Plot, Result, Tables
from tastebook.chapters.common.verdict import (
    RUNS_FIXED,
    TRAINED_ONCE,
    Ranking,
    Verdict,
    fetch_verdict,
    ruled_out,
)
from tastebook.chapters.leaderboard import sections
from tastebook.core.columns import ACCURACY, SROCC, Measure
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records
from tastebook.subset import MetricChoice, Selection, Source, Subset

# A chapter's opening answer counts rivals and splits, in place of naming them, if there are more.
_MAX_RIVALS_NAMED = 3
_MAX_SPLITS_NAMED = 4


def compare_models(source: Source, *, metric: MetricChoice = None) -> "ModelComparison":
    """Rank the models on each test split, and say whether the leader's lead is significant.

    Parameters:
        source: The `Results`, or a `View`. Validation splits appear in the tables alone.
        metric: A metric for ratings, such as `"plcc"` or `"rmse"`. By default, the headline.

    Returns:
        A result with `summary()`, `plot()` and `table()`. Its `values` are rows of the `metrics`
        table. Its methods `runs()`, `spread()`, `levels()`, `checkpoints()` and `suites()` give
        further results.

    Example:
        >>> comparison = tastebook.compare_models(tastebook.load().view().test_splits()[0])
        >>> comparison.summary()
        '... user SROCC ...'
    """
    subset = source.view()
    values = subset.table("metrics", metric=metric, validation=False)
    values = with_reference_lines(subset, values)
    verdicts = fetch_verdicts(subset.datasets(validation=False), values)
    table_metrics = [metric, SROCC, "plcc", ACCURACY, *subset.extra_metrics]
    all_metrics = sections.fetch_metric_table(subset, metric=table_metrics)
    return ModelComparison(subset, values, metric, verdicts, all_metrics)


def fetch_verdicts(datasets: Sequence[Subset], values: pd.DataFrame) -> list[Verdict]:
    """Return a verdict for each split of the data sets on which any model was run."""
    verdicts = []
    for dataset in datasets:
        if len(dataset.own_rows(values)):
            for split in dataset.scored_splits():
                verdicts.append(fetch_verdict(split, split.own_rows(values)))
    return verdicts


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Result):
    """Each model's value on the test splits, and the verdict on each of those splits.

    `metric` is the metric that was chosen, if any. `all_metrics` is what `table()` lays out.
    """

    metric: MetricChoice
    verdicts: Sequence[Verdict]
    all_metrics: sections.MetricTable

    def summary(self) -> str:
        """Say, for each split, which model leads, by how much, and whether that is significant."""
        return describe_verdicts(self.verdicts)

    def winners(self) -> str:
        """Say briefly which model leads where. Pairs count only if there are no ratings."""
        on_ratings = [
            verdict for verdict in self.verdicts if verdict.subset.dataset.kind == "ratings"
        ]
        return describe_winners(on_ratings) or describe_winners(self.verdicts)

    def plot(self) -> Plot | None:
        """Draw each model's value and interval on one data set, with a marker for each split."""
        dataset = self.single_dataset()
        if dataset is None or dataset.values["value"].isna().all():
            return None
        caption = metrics_caption(dataset.subset, dataset.values)
        return Plot(plot_metrics(dataset.values), dataset.subset.name("leaderboard"), caption)

    def table(self) -> Tables:
        """Lay out the main metrics of ratings side by side, and the ranking on pairs."""
        tables = self.all_metrics.table()
        for split in self.each_split("pairs"):
            tables += ranking_table(split.subset, split.values)
        return tables

    # Each of these fetches further tables, and returns another result.

    def in_metric(self, metric: MetricChoice) -> sections.MetricTable:
        """Return the models' values on the test splits of ratings, in another metric."""
        return sections.fetch_metric_table(self.subset, metric=metric, validation=False)

    def runs(self) -> sections.TrainingRuns:
        """Return the value of each training run, for the models that have several."""
        return sections.fetch_training_runs(self.subset, self.values)

    def benchmarks(self) -> sections.Benchmarks:
        """Return every data set's headline, for one table of them all."""
        return sections.Benchmarks(self.subset, self.subset.table("metrics"))

    def dimensions(self) -> sections.Dimensions:
        """Return the values on each dimension, such as realism, of ratings that have several."""
        return sections.Dimensions(self.subset, self.values[self.values["level"] != "pair"])

    def suites(self) -> sections.SuiteMeans:
        """Return each model's mean over each suite, which is a named group of data sets."""
        return sections.fetch_suite_means(self.subset, self.subset.table("suites"))

    def model_facts(self) -> sections.ModelFacts:
        """Return what each model is: whether it is personalised, and how it was trained."""
        return sections.ModelFacts(self.subset, self.subset.table("coverage"))

    def checkpoints(self) -> sections.Checkpoints:
        """Return the headline at each training step, for the models that have checkpoints."""
        return sections.fetch_checkpoints(self.subset)

    def spread(self) -> sections.UserSpread:
        """Return how much each model's value varies between users."""
        spread = sections.rows_on_ratings(
            self.subset, "spread", metric=self.metric, validation=False
        )
        return sections.UserSpread(self.subset, spread)

    def levels(self) -> sections.LevelComparison:
        """Return the values at the population and pooled levels, beside those for single users."""
        return sections.fetch_levels(self.subset, self.metric)


# Sentences and tables


def describe_verdicts(verdicts: Sequence[Verdict]) -> str:
    """Return a paragraph for each verdict. It names its data set and split if there are several."""
    datasets = [
        list(group) for _, group in groupby(verdicts, lambda verdict: verdict.subset.dataset.name)
    ]
    paragraphs = []
    for dataset_verdicts in datasets:
        # A caveat that names no model holds for all of a data set's splits, so it is made once.
        caveats_made: set[str] = set()
        for verdict in dataset_verdicts:
            split = verdict.subset
            if len(datasets) > 1:
                where = place(split)
            elif len(dataset_verdicts) > 1:
                where = split_phrase(split, str(split.split))
            else:
                where = ""
            sentences = [sentence.text for sentence in verdict.sentences(place=where)]
            paragraphs.append(" ".join(text for text in sentences if text not in caveats_made))
            caveats_made |= {TRAINED_ONCE, RUNS_FIXED} & set(sentences)
    return "\n\n".join(paragraphs)


def describe_winners(rankings: Sequence[Ranking]) -> str:
    """Return a few sentences for each model that leads anywhere: where, and how surely."""
    wins_of: dict[str, list[Ranking]] = {}
    for ranking in rankings:
        if ranking.ranked:
            wins_of.setdefault(ranking.leader.model, []).append(ranking)
    return " ".join(_describe_wins(model, wins) for model, wins in wins_of.items())


def _describe_wins(model: str, wins: Sequence[Ranking]) -> str:
    """Say where a model scores best. Splits with the same outcome share a sentence."""
    wins_by_outcome: dict[str, list[Ranking]] = {}
    for win in wins:
        wins_by_outcome.setdefault(_outcome_of(win), []).append(win)

    sentences = []
    for outcome, alike in wins_by_outcome.items():
        sentences.append(f"{words.capital(_where(alike))}, {model} {outcome}.")
    trained_on = dict.fromkeys(
        win.subset.info.label(win.leader.dataset) for win in wins if win.leader_was_trained_here
    )
    if trained_on:
        sources = words.listed(trained_on)
        sentences.append(f"{model} was trained on data from {sources}, which may favour it.")
    return " ".join(sentences)


def _outcome_of(win: Ranking) -> str:
    """Return what a split's tests show about its leader, to follow the leader's name."""
    if len(win.ranked) == 1:
        return "is the only model"
    if win.leader_is_best:
        return "is significantly better than every other model"
    if win.status() == "significant":
        return "is significantly better than the other models shown"
    if win.status() == "untested":
        return "has the best score, but the differences are untested"
    rivals = [model for model in win.contenders if model != win.leader.model]
    if 0 < len(rivals) <= _MAX_RIVALS_NAMED:
        return f"has the best score, but is too close to {words.listed(rivals)} to call"
    return "has the best score, but is not significantly better than every other model"


def _where(wins: Sequence[Ranking]) -> str:
    """Return, say, "on Faces and for seen users on London", or count the splits if many."""
    if len(wins) > _MAX_SPLITS_NAMED:
        return f"on {len(wins)} test sets"
    # Whole data sets come first, so that "for seen users" cannot be read as covering them too.
    places = [place(win.subset) for win in wins]
    return words.listed(sorted(places, key=lambda phrase: not phrase.startswith("on ")))


def ranking_table(split: Subset, values: pd.DataFrame) -> list[FormattedTable]:
    """Lay out one split's values and ranks, best first. With no values there is no table."""
    ranked = records(split.best_first(values))
    if not ranked:
        return []
    behind = ruled_out(values) if len(ranked) > 1 else set()
    best_text = words.cell(ranked[0]).text
    rows: list[TableRow] = []
    for row in ranked:
        cell = words.cell(row)
        if row.model in behind:
            cell = replace(cell, mark=words.BEHIND_BEST)
        else:
            cell = replace(cell, bold=cell.text == best_text)
        rows.append([row.model, cell, words.ranks(row)])

    measure_name = words.capital(split.name_of_measure_in(values))
    unit = ", in percent" if words.in_percent(ranked[0]) else ""
    size = pluralise(int(values["n"].max()), UNIT_OF_LEVEL[split.measure(values).level])
    caption = (
        f"{measure_name} {place(split)}{unit}, with {split.interval_name(values)}; n = {size}."
    )
    caption += lower_note(split, values)
    if behind:
        caption += behind_best_note(split, len(split.shown_models))
    if (values["rank_high"] > values["rank_low"]).any():
        caption += " Where the tests cannot settle a model’s rank, its possible ranks are given"
        best = values[values["is_best"].fillna(False)]
        if (best["rank_high"] > 1).any():
            caption += ", by a stricter test than the one that shows the leader to be the best"
        caption += "."
    return [FormattedTable(caption, ["Model", measure_name, "Rank"], rows)]


# The values, with the reference lines that the figure draws

# The "crowd" line scores each user's ratings against the mean of the other raters. With fewer
# raters per image than this, that mean is too noisy to stand for a model.
_MIN_RATERS_FOR_CROWD = 10
# The crowd is scored on the whole split. It is no reference for models that were scored on less.
_MIN_SHARE_SCORED = 0.9


def metrics(source: Source, *, guides: bool = False, **select: Unpack[Selection]) -> pd.DataFrame:
    """Give each model's value and interval.

    Parameters:
        source: The `Results`, or a `View`.
        guides: Whether to add the reference lines that `plot_metrics` draws: columns `crowd` and
            `ceiling` at the user level of ratings, and `chance` for pairs. Only PLCC has a ceiling.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `metrics` table.

    Example:
        >>> test_split = tastebook.load().view().test_splits("pairs")[0]
        >>> tastebook.metrics(test_split, guides=True)["chance"].unique().tolist()
        [0.5]
    """
    table = source.table("metrics", **select)
    return with_reference_lines(source, table) if guides else table


def with_reference_lines(source: Source, values: pd.DataFrame) -> pd.DataFrame:
    """Return rows of `metrics` with a column for each reference line that applies to any."""
    extended = values.copy()
    for _, rows in values.groupby(["dataset", "split", *Measure._fields], dropna=False):
        for column, position in _reference_lines(source, rows).items():
            extended.loc[rows.index, column] = position
    return extended


def _reference_lines(source: Source, rows: pd.DataFrame) -> dict[str, float]:
    """Return the reference lines by name, for the rows of one measure on one split."""
    first = records(rows)[0]
    here = {"dataset": first.dataset, "split": first.split}
    if first.level == "pair":
        return {"chance": source.table("chance", **here, ties=first.ties)["value"].max()}

    lines = {"crowd": np.nan}
    if first.level != "user":
        return lines
    coverage = source.table("coverage", **here, status="scored")
    if (coverage["rows_scored"] < _MIN_SHARE_SCORED * coverage["rows"]).any():
        return lines

    agreement = source.table("agreement", **here).set_index("statistic")["value"]
    split_size = records(source.table("splits", **here))[0]
    if split_size.rows >= _MIN_RATERS_FOR_CROWD * split_size.items:
        lines["crowd"] = agreement.get(f"crowd_{first.metric}", np.nan)
    if first.metric in ("plcc", SROCC) and "ceiling_plcc_as_scored" in agreement:
        # The ceiling bounds PLCC alone. A model's SROCC can exceed it, so that gets no line.
        is_bounded = first.metric == "plcc"
        lines["ceiling"] = agreement["ceiling_plcc_as_scored"] if is_bounded else np.nan
    return lines


# The figure


def plot_metrics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's value and interval on one data set, with a marker for each split.

    Parameters:
        table: Rows of the `metrics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> tastebook.plot_metrics(tastebook.load().view().test_splits()[0].table("metrics"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "metrics", "split model value ci_low", "dataset", models, colours, ax
    )
    label, scale = value_axis(table)
    marks.dots(
        ax,
        table,
        rows="model",
        value="value",
        series="split",
        coloured="model",
        colours=colours,
        scale=scale,
        lines=_lines_to_draw(table),
    )
    return marks.finish(ax, table, label)


def _lines_to_draw(table: pd.DataFrame) -> dict[str, float]:
    """Return each reference line's position, by label. One that all splits share is drawn once."""
    lines = {}
    for name in table.columns.intersection(["crowd", "ceiling", "chance"]):
        by_split = table.dropna(subset=name).groupby("split", sort=False)[name].first()
        if by_split.nunique() == 1 and len(by_split) == table["split"].nunique():
            lines[name] = by_split.iloc[0]
        else:
            for split, position in by_split.items():
                lines[f"{name}, {split}"] = position
    return lines


def metrics_caption(subset: Subset, values: pd.DataFrame) -> str:
    """Return the caption of `plot_metrics`, for one data set."""
    measure_name = words.capital(subset.name_of_measure_in(values))
    opening = f"{measure_name} of each model {place(subset)}{_few_shot_clause(values)}."
    return opening + _intervals_note(subset, values) + _reference_lines_note(values)


def short_metrics_caption(split: Subset, values: pd.DataFrame) -> str:
    """Return the caption of `plot_metrics`, for a figure that may leave out some models."""
    measure_name = words.capital(split.name_of_measure_in(values))
    opening = f"{measure_name} {place(split)}{split.models_note(values)}"
    opening += f"{_few_shot_clause(values)}."
    return opening + _intervals_note(split, values) + _reference_lines_note(values)


def _few_shot_clause(values: pd.DataFrame) -> str:
    ks = [words.whole(k) for k in values["k"].dropna().unique()]
    if not ks:
        return ""
    return f", where few-shot models were shown k = {' or '.join(ks)} ratings from each new user"


def _intervals_note(subset: Subset, values: pd.DataFrame) -> str:
    unit = UNIT_OF_LEVEL[subset.measure(values).level]
    sizes = sample_sizes(subset, values, f"{unit}s")
    if values["ci_low"].isna().all():
        return f" There are no intervals; {sizes}."
    return f" The lines through the dots are {subset.interval_name(values)}; {sizes}."


def _reference_lines_note(values: pd.DataFrame) -> str:
    """Explain all of the figure's reference lines, in one sentence."""
    if "chance" in values and values["chance"].nunique() == 1:
        return f" For comparison, a coin flip scores {words.share(values['chance'].max())}."
    clauses = []
    if _has_line(values, "crowd"):
        clauses.append(
            "“crowd” is the score from predicting each person’s ratings by the mean of everyone "
            "else’s"
        )
    if _has_line(values, "ceiling"):
        clauses.append("“ceiling” is the highest PLCC that people’s repeated ratings allow")
    return f" The line marked {', and '.join(clauses)}." if clauses else ""


def _has_line(values: pd.DataFrame, name: str) -> bool:
    return name in values and bool(values[name].notna().any())
