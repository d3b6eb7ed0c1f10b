"""How often does each model pick the image that people picked?

`compare_on_pairs` returns a `PairComparison`, which words and draws the accuracy on pairs. Its
methods give further results: the other tie rules, the habits of judges, and whether the models'
probabilities are calibrated. The tables for a paper come last.

A tie rule says how accuracy counts a pair that people, or the model, called a tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.model_tables import (
    Column,
    Listing,
    NamedTables,
    TableRow,
    crosstab,
    each_listing,
    fetch_comparisons,
    marked_rows,
    paper_table,
    protocol_notes,
    reported_note,
    reported_rows,
    title_spans,
    value_rows,
)
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.common.verdict import Verdict, fetch_verdict
from tastebook.chapters.leaderboard.comparison import (
    describe_winners,
    metrics_caption,
    plot_metrics,
    with_reference_lines,
)
from tastebook.chapters.leaderboard.sections import (
    Dimensions,
    TablesOnly,
    TrainingRuns,
    fetch_training_runs,
)
from tastebook.core.columns import ACCURACY, TIE_RULES, Measure
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.subset import Source, Subset


def compare_on_pairs(source: Source, *, ties: str | None = None) -> "PairComparison":
    """Rank the models by how often they pick the image that people picked.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        ties: The tie rule to rank by, such as `"half"`. By default, each data set's own.

    Returns:
        A result with `summary()`, `plot()` and `table()`. Its `values` are rows of the `metrics`
        table. Its methods `per_user()`, `judges()` and `calibration()` give further results.

    Example:
        >>> tastebook.compare_on_pairs(tastebook.load()).summary()
        '... accuracy (decisive rule) ...'
    """
    subset = source.view()
    values = _rows_on_pairs(subset, "metrics", ties=ties)
    values = with_reference_lines(subset, values)
    verdicts = [
        fetch_verdict(split, split.own_rows(values)) for split in subset.test_splits("pairs")
    ]
    every_rule = fetch_tie_rules(subset, _rows_on_pairs(subset, "metrics", ties="all"))
    return PairComparison(subset, values, verdicts, subset.table("splits"), every_rule)


def _rows_on_pairs(
    subset: Subset, name: str, *, level: str | None = None, ties: str | None = None
) -> pd.DataFrame:
    """Return a table's rows for the test splits of pairs, with each split's best model first."""
    parts = [split.table(name, level=level, ties=ties) for split in subset.test_splits("pairs")]
    if not parts:
        return subset.table(name).head(0)
    return pd.concat(parts, ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class PairComparison(Result):
    """Each model's accuracy under one tie rule, and the verdict on each split.

    `splits` has the number of pairs and of people's ties. `every_rule` is what `table()` lays out.
    """

    verdicts: Sequence[Verdict]
    splits: pd.DataFrame
    every_rule: "TieRules"

    def summary(self) -> str:
        """Say, for each split, which model leads and how surely, and how often people tied."""
        return paragraphs(self.each_split(), PairComparison._describe_split)

    def _describe_split(self) -> str:
        return f"{self._verdict_on_split().text()}\n\n{self._describe_ties()}"

    def _describe_ties(self) -> str:
        """Say how many pairs people called a tie, and how many are scored if those are dropped."""
        split_size = records(self.splits)[0]
        all_pairs = pluralise(split_size.rows, "pair")
        if split_size.tie_share == 0:
            return f"People called none of the {all_pairs} a tie."
        text = f"People called {words.share(split_size.tie_share)} of the {all_pairs} a tie."
        measure = self.subset.measure(self.values)
        if measure.level == "pair" and measure.ties in ("decisive", "half"):
            scored_pairs = pluralise(int(self.values["n"].max()), "pair")
            text += f" The {measure.ties} rule leaves those out, and scores {scored_pairs}."
        return text

    def _verdict_on_split(self) -> Verdict:
        """Return the verdict on this result's one split. `verdicts` has every split's."""
        verdict_on = {
            (verdict.subset.dataset.name, verdict.subset.split): verdict
            for verdict in self.verdicts
        }
        return verdict_on[self.subset.dataset.name, self.subset.split]

    def winners(self) -> str:
        """Say briefly which model leads where."""
        return describe_winners(self.verdicts)

    def plot(self, *, max_models: int = 40) -> Plot | None:
        """Draw the best models' accuracy on one split, and that of any that `summary()` names."""
        split = self.single_split()
        if split is None:
            return None
        named = split._verdict_on_split().named_models()
        drawn = split.subset.for_figure(split.values, max_models=max_models, keep=named)
        if drawn.empty:
            return None
        caption = metrics_caption(split.subset, drawn)
        return Plot(plot_metrics(drawn), split.subset.name("pairs"), caption)

    def table(self) -> Tables:
        """Lay out the accuracy under every tie rule."""
        return self.every_rule.table()

    # Each of these returns another result.

    def runs(self) -> TrainingRuns:
        """Return the accuracy of each training run, for the models that have several."""
        return fetch_training_runs(self.subset, self.values)

    def per_user(self) -> "TieRules":
        """Return the accuracy as a mean over users, in which each user counts equally."""
        values = _rows_on_pairs(self.subset, "metrics", level="user", ties="all")
        return fetch_tie_rules(self.subset, values)

    def dimensions(self) -> Dimensions:
        """Return the accuracy on each dimension, such as realism, of pairs that have several."""
        return Dimensions(self.subset, self.values)

    def judges(self) -> "JudgeHabits":
        """Return how often each judge is unreadable, calls a tie, or picks the first image."""
        return fetch_judge_habits(self.subset, _rows_on_pairs(self.subset, "judges"))

    def calibration(self) -> "Calibration":
        """Return how well the models' probabilities match how often they are right."""
        values = _rows_on_pairs(self.subset, "calibration")
        return Calibration(self.subset, values, _rows_on_pairs(self.subset, "reliability"))


# The tie rules


def fetch_tie_rules(subset: Subset, values: pd.DataFrame) -> "TieRules":
    """Return some rows of `metrics` on pairs, with their paired tests and the level of chance."""
    return TieRules(subset, values, fetch_comparisons(subset, values), subset.rows("chance"))


@dataclass(frozen=True, eq=False, repr=False)
class TieRules(TablesOnly):
    """Rows of `metrics` under several tie rules, with those of `comparisons` and `chance`."""

    comparisons: pd.DataFrame
    chance: pd.DataFrame

    def table(self) -> Tables:
        """Lay out a table for each split and level, with a column for each tie rule."""
        tables = []
        for split in self.each_split("pairs"):
            for level, values in split.values.groupby("level", sort=False):
                if level == "pair":
                    tables.append(split._pooled_table(values))
                else:
                    tables.append(split._per_user_table(values))
        return Tables(tables, self.subset)

    def _pooled_table(self, values: pd.DataFrame) -> FormattedTable:
        split = self.subset
        rules = _rules_in(values)
        columns = [Column(split, Measure("pair", ACCURACY, rule)) for rule in rules]
        values_by_rule = [column.select(values) for column in columns]
        tests_by_rule = [column.select(self.comparisons) for column in columns]
        listing = Listing(split, list(values["model"].unique()), reference=None)
        rows, mark_note = marked_rows(listing, values_by_rule, tests_by_rule, "n/a")
        rows += reported_rows(columns)

        chance_under = by(self.chance, "ties")
        chances = [words.number(chance_under[rule].value, percent=True) for rule in rules]
        rows.append(["Chance (a coin flip)", *chances])
        rows.append(["Pairs counted", *(words.whole(chance_under[rule].n) for rule in rules)])

        caption = self._opening(values) + _threshold_note(self.subset, values) + mark_note
        caption += protocol_notes(split, values) + reported_note(columns)
        return FormattedTable(caption, ["Model", *rules], rows)

    def _per_user_table(self, values: pd.DataFrame) -> FormattedTable:
        rules = _rules_in(values)
        values_by_rule = [where(values, ties=rule) for rule in rules]
        models = values["model"].unique()
        rows = value_rows(self.subset, models, values_by_rule, percent=True, absent="n/a")
        users = pluralise(int(values["n"].max()), "user")
        caption = self._opening(values)
        caption += f" Each of the {users} counts equally, however many pairs they judged."
        caption += _threshold_note(self.subset, values)
        return FormattedTable(caption, ["Model", *rules], rows)

    def _opening(self, values: pd.DataFrame) -> str:
        intervals = self.subset.interval_name(values)
        return (
            f"Accuracy in percent {place(self.subset)} under each rule for counting ties, with "
            f"{intervals} and the best of each column in bold."
        )


def _threshold_note(split: Subset, values: pd.DataFrame) -> str:
    """Say how close two probabilities must be for the pickapic rule to call a tie."""
    with_threshold = where(values, ties="pickapic").dropna(subset="tie_threshold")
    thresholds = with_threshold["tie_threshold"].unique()
    # With no threshold, a model ties only on equal scores, as under every other rule.
    if not thresholds.any():
        return ""
    opening = (
        " The pickapic rule turns a model’s scores into each image’s chance of winning, and calls "
        "a tie if the two chances differ by no more than"
    )
    if len(thresholds) == 1:
        return f"{opening} {thresholds[0]:g}."
    each_model = words.listed(
        f"{row.tie_threshold:g} for {row.model}" for row in records(with_threshold)
    )
    tuning_split = split.info.label(str(split.dataset.tie_threshold))
    return f"{opening} a threshold ({each_model}, tuned on the {tuning_split} split)."


def _rules_in(values: pd.DataFrame) -> list[str]:
    """Return the tie rules that some rows have, in the usual order."""
    present = set(values["ties"])
    return [rule for rule in TIE_RULES if rule in present]


# Judges


def fetch_judge_habits(subset: Subset, values: pd.DataFrame) -> "JudgeHabits":
    """Return some rows of the `judges` table, with each judge's position bias."""
    if values.empty:
        return JudgeHabits(subset, values, pd.DataFrame())
    # The raw `first_share` of `judges` also moves with the side that people tend to prefer. This
    # estimate does not, and it is the one that the diagnostics and the audit give.
    first_position = subset.rows("diagnostics", diagnostic="first_position")
    return JudgeHabits(subset, values, first_position)


@dataclass(frozen=True, eq=False, repr=False)
class JudgeHabits(TablesOnly):
    """Rows of the `judges` table. A judge is a model that sees both images and gives a verdict.

    `first_position` has the rows of `diagnostics` on how often a model picks the first image.
    """

    first_position: pd.DataFrame

    def summary(self) -> str:
        """Say, for each split, how strongly the most one-sided judge favours a position."""
        return paragraphs(self.each_split(), JudgeHabits._describe_split)

    def _describe_split(self) -> str:
        of_judges = self.first_position[self.first_position["model"].isin(self.values["model"])]
        judges = records(of_judges.dropna(subset="value"))
        if not judges:
            return ""
        judge = max(judges, key=lambda row: abs(row.value - 0.5))
        confidence = self.subset.confidence
        share = words.with_interval(judge.value, judge.ci_low, judge.ci_high, confidence, "%")
        text = f"{judge.model} picks the image that it sees first in {share} of its choices."
        if len(judges) > 1:
            text += f" Of the {len(judges)} judges, it is the furthest from an even 50%."
        return text

    def table(self) -> Tables:
        """Lay out the shares of each judge's answers, in a table for each split."""
        return Tables([split._habits_table() for split in self.each_split()], self.subset)

    def _habits_table(self) -> FormattedTable:
        judges = self.values.set_index("model")
        shares = {
            "Unreadable answer": judges["unreadable_share"],
            "Calls a tie": judges["tie_share"],
            "Picks the first image": self.first_position.set_index("model")["value"],
        }
        if judges["consistency"].notna().any():
            shares["Same verdict in both orders"] = judges["consistency"]
        if judges["filled_share"].any():
            shares["Missing, counted as ties"] = judges["filled_share"]

        rows: list[TableRow] = []
        for judge in judges.index:
            rows.append([judge, *(words.share(share.get(judge)) for share in shares.values())])
        caption = (
            f"How often each judge gives each kind of answer {place(self.subset)}. An unreadable "
            "answer counts as wrong. “Picks the first image” gives equal weight to the pairs "
            "where people chose the first image and those where they chose the second, so a judge "
            "that ignores the order scores 50%."
        )
        return FormattedTable(caption, ["Judge", *shares], rows)


# Calibration

_LOSS_NAMES = {"brier": "Brier score", "log_loss": "Log loss", "ece": "Calibration error"}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(TablesOnly):
    """Rows of the `calibration` table, and of `reliability`, which has the bins of confidence."""

    reliability: pd.DataFrame

    def summary(self) -> str:
        """Say, for each split, how far the best calibrated model is from its confidence."""
        return paragraphs(self.each_split(), Calibration._describe_split)

    def _describe_split(self) -> str:
        errors = records(where(self.values, statistic="ece").dropna(subset="value"))
        if not errors:
            return ""
        best = min(errors, key=lambda row: row.value)
        error = words.with_interval(best.value, best.ci_low, best.ci_high, self.subset.confidence)
        opening = f"{best.model} has a calibration error of {error}."
        if len(errors) > 1:
            opening = f"{best.model} has the smallest calibration error, {error}."
        return (
            f"{opening} In this sample, its confidence is on average "
            f"{words.number(best.value, percent=True)} percentage points away from how often it is "
            "right."
        )

    def plot(self, *, max_models: int = 7) -> Plot | None:
        """Draw the reliability diagram of the best models on one split."""
        split = self.single_split()
        if split is None:
            return None
        bins = split.subset.for_figure(split.reliability, max_models=max_models)
        if bins.empty:
            return None
        caption = reliability_caption(split.subset, bins)
        return Plot(plot_reliability(bins), split.subset.name("reliability"), caption)

    def table(self) -> Tables:
        """Lay out the Brier score, log loss and calibration error, in a table for each split."""
        return Tables([split._losses_table() for split in self.each_split()], self.subset)

    def _losses_table(self) -> FormattedTable:
        caption = (
            "Three measures of how far each model’s probabilities are from people’s choices "
            f"{place(self.subset)} (lower is better). The brackets are "
            f"{self.subset.interval_name()}, from the n = {self.values['n'].max():,} pairs that "
            "people did not call a tie. A sample tends to overstate the true calibration error, "
            "so we lower the bottom end of its interval."
        )
        named = self.values.assign(statistic=self.values["statistic"].map(_LOSS_NAMES))
        return crosstab(named, {"model": "Model"}, "statistic", "value", caption)


def plot_reliability(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot how often the favoured image won against each model's confidence in it.

    Parameters:
        table: Rows of the `reliability` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits("pairs")[0]
        >>> tastebook.plot_reliability(test_split.table("reliability"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "reliability", "model confidence value", "dataset split", models, colours, ax
    )
    # A perfectly calibrated model lies on this diagonal.
    ax.plot([50, 100], [50, 100], color="#777777", linewidth=0.9, linestyle="--")
    in_percent = table.assign(at=100 * table["confidence"])
    marks.curves(ax, in_percent, x="at", value="value", series="model", colours=colours, scale=100)
    return marks.finish(ax, table, "The model’s confidence, %", "People agreed, %")


def reliability_caption(split: Subset, bins: pd.DataFrame) -> str:
    """Return the caption of `plot_reliability`."""
    pair_count = bins.groupby("model")["n"].sum().max()
    return (
        f"How often people agreed with a model’s pick {place(split)}, against how confident the "
        f"model was. The bands or whiskers are {split.interval_name()}, from the n = "
        f"{pair_count:,} pairs that people did not call a tie. A model that lies below the "
        "diagonal is overconfident."
    )


# Tables for a paper


def tables(subset: Subset) -> NamedTables:
    """Yield one table of all the data sets of pairs, and one of each split's tie rules."""
    return each_listing(subset, _paper_tables)


def _paper_tables(listing: Listing) -> NamedTables:
    splits = [
        split for split in listing.view.test_splits("pairs") if listing.has(split.dataset.headline)
    ]
    columns = [Column(split, split.dataset.headline) for split in splits]
    header = [f"{split.dataset.ties} rule" for split in splits]
    opening = (
        "How often each model picks the image that people preferred, in percent. Each column "
        "names the rule by which its data set counts ties."
    )
    table = paper_table(listing, columns, header, opening)
    if table is not None:
        yield "pairs", replace(table, spans=title_spans(columns))

    for split in splits:
        table = _paper_table_of_rules(listing, split)
        if table is not None:
            yield split.name("rules"), table


def _paper_table_of_rules(listing: Listing, split: Subset) -> FormattedTable | None:
    values = split.rows("metrics", level="pair")
    opening = f"Accuracy in percent {place(split)}, under each rule for counting ties."
    opening += _threshold_note(split, values[values["model"].isin(listing.models)])
    rules = _rules_in(values)
    columns = [Column(split, Measure("pair", ACCURACY, rule)) for rule in rules]
    return paper_table(listing, columns, rules, opening)
