"""Say how well each model picks among a prompt's images, and how it ranks the generators.

These are the two jobs that a preference model is usually given. `compare_picks` answers the first,
and its `generators()` the second. The numbers come from `analyses/selection.py`.

A generator is a system that made some of the images. Its strength is its Bradley–Terry
log-strength, which is fitted to the pairs that its images won and lost.
"""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.generator_comparisons import GeneratorComparisons
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.subset import Source, Subset

_RANKING_SCALE = "The ratings come from rankings: a prompt’s best image gets 1, and its worst 0."


def compare_picks(source: Source) -> "Picks":
    """Measure how people rate the image that each model picks from N of a prompt's (best of N).

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.

    Returns:
        A result with `summary()`, `plot()`, `table()` and `generators()`. Its `values` are rows of
        the `selection` table, which needs ratings or a ranking of several images for each prompt.

    Example:
        >>> picks = tastebook.compare_picks(tastebook.load().view().test_splits()[0])
        >>> picks.summary()
        'From ... images, ... picks one that people rate ...'
    """
    subset = source.view()
    return Picks.from_rows(subset, subset.table("selection", validation=False))


@dataclass(frozen=True, eq=False, repr=False)
class Picks(Result):
    """Each model's best-of-N curve: how people rate its top-scored image of N, as N grows.

    `tests` has the paired tests between models' picks, and `scores` the rows of `metrics`.
    """

    tests: pd.DataFrame
    scores: pd.DataFrame

    @classmethod
    def from_rows(cls, subset: Subset, rows: pd.DataFrame) -> Self:
        """Return the result for some rows of the `selection` table."""
        return cls(subset, rows, subset.rows("selection_comparisons"), subset.rows("metrics"))

    def _at_largest_n(self) -> pd.DataFrame:
        """Return each model's row for the most candidates, with the best pick first."""
        rows = where(self.values, candidates=self.values["candidates"].max())
        return rows.sort_values("value", ascending=False, kind="stable")

    def summary(self) -> str:
        """Say how well the leading model picks, and which models may pick best."""
        return paragraphs(self.each_split(), Picks._describe_split)

    def _is_from_rankings(self) -> bool:
        return self.subset.dataset.kind == "pairs"

    def _describe_split(self) -> str:
        leader = records(self._at_largest_n())[0]
        gain = words.span(leader.gain, leader.gain_low, leader.gain_high, leader)
        sentences = [
            f"From {leader.candidates} images, {leader.model} picks one that people rate "
            f"{words.stated(leader)}, against {words.number(leader.random)} for a random pick: a "
            f"gain of {gain}."
        ]
        if self._is_from_rankings():
            sentences.append(_RANKING_SCALE)
        sentences.append(self._describe_best_set())
        return " ".join(sentences).strip()

    def _tested_models(self) -> pd.DataFrame:
        """Return the rows of `_at_largest_n` for the models that were tested against others."""
        picks = self._at_largest_n()
        if "in_best_set" not in picks:  # A table that an older release stored lacks the column.
            return picks.head(0).assign(in_best_set=True, is_best=False)
        return picks.dropna(subset="in_best_set")

    def _describe_best_set(self) -> str:
        tested = self._tested_models()
        if len(tested) < 2:
            return ""
        leader = records(tested)[0]
        if leader.is_best:
            return f"The picks of {leader.model} are significantly better than every other model’s."

        # The tests take in all of the study's models, even those that this view hides.
        contenders = list(tested.loc[tested["in_best_set"], "model"])
        if not contenders:
            return "The model that picks best is not among those shown."
        if len(contenders) == len(tested):
            return "The tests do not show which model picks best: it could be any of them."
        verb = "remains" if len(contenders) == 1 else "remain"
        return (
            f"The tests do not show which model picks best. Of the {len(tested)} models here, "
            f"{words.listed(contenders)} {verb} in the running."
        )

    def plot(self, *, max_models: int | None = 5) -> Plot | None:
        """Draw the best models' curves, between those of a random pick and of the best one."""
        split = self.single_split()
        if split is None:
            return None
        best_first = split.values.sort_values(["candidates", "value"], ascending=False)
        best_model = split._at_largest_n()["model"].iloc[0]
        curves = split.subset.for_figure(best_first, max_models=max_models, keep=[best_model])
        return Plot(plot_selection(curves), split.subset.name("selection"), split.caption(curves))

    def caption(self, curves: pd.DataFrame) -> str:
        """Return the caption of a figure of some of one split's curves."""
        subset = self.subset
        has_intervals = curves["ci_low"].notna().any()
        if self._is_from_rankings():
            intervals = subset.interval_name() if has_intervals else "no intervals"
            rankings = pluralise(int(curves["n"].max()), "ranking")
            return (
                f"The mean rating of the image picked from N of a prompt’s on {subset.title}"
                f"{subset.models_note(curves)}; n = {rankings}. {_RANKING_SCALE} The table has "
                f"{intervals}."
            )

        intervals = "no intervals"
        if has_intervals:
            intervals = f"{subset.confidence} intervals (these raters, new prompts)"
        prompts = pluralise(int(curves["n"].max()), "prompt")
        return (
            f"The mean rating of the image picked from N of a prompt’s on {subset.title}"
            f"{subset.models_note(curves)}; n = {prompts}. The best pick goes by the ratings "
            f"themselves, whose noise flatters it. The table has {intervals}."
        )

    def table(self) -> Tables:
        """Lay out each model's best of N, and for ratings its SROCC within and across prompts."""
        return Tables([split._picks_table() for split in self.each_split()], self.subset)

    def _picks_table(self) -> FormattedTable:
        picks = self._at_largest_n()
        # `words.cell` reads an interval from ci_low and ci_high, so the gain's goes there.
        gains = picks.assign(ci_low=picks["gain_low"], ci_high=picks["gain_high"])
        srocc = by(where(self.scores, metric="srocc"), "model", "level")
        tested = self._tested_models()
        ruled_out = set(tested.loc[~tested["in_best_set"], "model"])

        rows: list[list[Cell | str]] = []
        for pick, gain in zip(records(picks), records(gains), strict=True):
            cells: list[Cell | str] = [pick.model]
            if not self._is_from_rankings():
                cells.append(words.cell(srocc[pick.model, "prompt"]))
                cells.append(words.cell(srocc[pick.model, "population"]))
            mark = words.BEHIND_BEST if pick.model in ruled_out else ""
            cells.append(replace(words.cell(pick), mark=mark))
            cells.append(words.cell(gain, "gain"))
            rows.append(cells)

        n = picks["candidates"].iloc[0]
        if self._is_from_rankings():
            header = ["Model"]
            caption = f"The best of {n}, with {self.subset.interval_name()}. {_RANKING_SCALE}"
        else:
            header = ["Model", "Within a prompt", "Across prompts"]
            caption = (
                f"SROCC within a prompt and across prompts, and the best of {n}, for these raters "
                "and new prompts."
            )
        if ruled_out:
            caption += (
                f" {words.BEHIND_BEST} marks a model that is significantly worse than the best."
            )
        return FormattedTable(caption, [*header, f"Best of {n}", "Over a random pick"], rows)

    def generators(self) -> "GeneratorRankings":
        """Rank the generators by people and by each model. This works on pairs too."""
        rankings = self.subset.table("generators", validation=False)
        codes = ["generators_not_connected", "generator_never_loses"]
        findings = self.subset.table("findings", code=codes)
        return GeneratorRankings.from_rows(self.subset, rankings, list(findings["message"]))


# Ranking the generators

_PEOPLE = ""
"""Stands for people in the `model` column, where the table has a null. It sorts first."""

_MAX_MODELS_NAMED = 3


@dataclass(frozen=True, eq=False, repr=False)
class GeneratorRankings(Result):
    """The generators as people rank them (where `model` is null), and as each model does.

    `agreement` has rows of `generator_agreement`. `incomplete` names each (data set, split) in
    which a generator is withheld. `messages` say why generators have no strengths, if so.
    """

    agreement: pd.DataFrame
    incomplete: set[tuple[str, str | None]]
    messages: list[str]

    @classmethod
    def from_rows(cls, subset: Subset, rows: pd.DataFrame, messages: list[str]) -> Self:
        """Return the result for some rows of the `generators` table."""
        incomplete = set()
        for split in subset.scored_splits():
            if len(split.own_rows(rows)) and _withholds_generators(split):
                incomplete.add((split.dataset.name, split.split))
        return cls(subset, rows, subset.rows("generator_agreement"), incomplete, messages)

    def summary(self) -> str:
        """Say how far the models agree with people, and where one clearly contradicts them."""
        return paragraphs(self.each_split(), lambda split: describe_agreement(split.agreement))

    def notes(self) -> str:
        """Say where the pairs are too few to give the generators strengths."""
        return "\n\n".join(self.messages)

    def comparisons(self, *, against: str | None = None) -> GeneratorComparisons:
        """Test each generator against the one named `against`, or else people's favourite."""
        return GeneratorComparisons.from_subset(self.subset, against)

    def plot(self) -> Plot | None:
        """Draw people's mean rating or strength of each generator."""
        split = self.single_split()
        if split is None:
            return None
        by_people = where(split.values, model=None).dropna(subset="value")
        if by_people.empty:
            return None
        name = split.subset.name("generators")
        return Plot(plot_generators(by_people), name, split.caption(by_people))

    def caption(self, by_people: pd.DataFrame) -> str:
        """Return the caption of a figure of people's values in one split."""
        subset = self.subset
        is_mean = by_people["statistic"].iloc[0] == "mean"
        statistic = "mean rating" if is_mean else "Bradley–Terry log-strength"
        intervals = subset.interval_name() if by_people["ci_low"].notna().any() else "no intervals"
        unit = "images" if subset.dataset.kind == "ratings" else "votes"
        return (
            f"People’s {statistic} of each generator on {subset.title}, with {intervals}. The "
            f"number of {unit} follows each name."
        )

    def table(self) -> Tables:
        """Lay out each generator's rank: a row for people, and a row for each model."""
        return Tables([split._rank_table() for split in self.each_split()], self.subset)

    def _rank_table(self) -> FormattedTable:
        table = self.values.assign(model=self.values["model"].fillna(_PEOPLE))
        # Where a generator never loses there are no strengths, but the tests still give an order.
        sort_key = table["value"].fillna(-table["rank_low"].astype(float))
        table["position"] = sort_key.groupby(table["model"]).rank(method="min", ascending=False)
        generators = list(table.sort_values(["model", "position"])["generator"].unique())
        models = [model for model in table["model"].unique() if model != _PEOPLE]

        rank_cells = {}
        for row in records(table):
            rank_range = f"[{words.ranks(row)}]" if pd.notna(row.rank_low) else ""
            rank_cells[row.model, row.generator] = Cell(words.whole(row.position), rank_range)
        agreement = by(self.agreement, "model")

        rows = []
        for model in [_PEOPLE, *models]:
            cells: list[Cell | str] = ["People" if model == _PEOPLE else model]
            for generator in generators:
                cells.append(rank_cells.get((model, generator), words.NO_VALUE))
            if model in agreement:
                cells.append(words.number(agreement[model].krcc))
                cells.append(words.whole(agreement[model].inversions))
            else:
                cells += ["", ""]
            rows.append(cells)
        header = ["Ranked by", *generators, "Tau", "Inversions"]
        return FormattedTable(self._rank_table_caption(), header, rows)

    def _rank_table_caption(self) -> str:
        dataset = self.subset.dataset
        statistic = "mean" if dataset.kind == "ratings" else "strength"
        caption = (
            f"Each generator’s rank by its {statistic}, with the range that the tests leave open. "
            "An inversion is two generators that people and a model order oppositely, both "
            "significantly."
        )
        if (dataset.name, self.subset.split) in self.incomplete:
            caption += (
                " Some generators are not shown, as their groups are small or would give a rater "
                "away; the ranges and tau still count them."
            )
        return caption


def _withholds_generators(split: Subset) -> bool:
    """Return whether a split has generators that may not be published."""
    exact = split.source.table("generators", dataset=split.dataset.name, split=split.split)
    published = split.rows("generators")
    return bool(exact["generator"].nunique() > published["generator"].nunique())


def describe_agreement(agreement: pd.DataFrame) -> str:
    """Put one split's rows of the `generator_agreement` table into words."""
    if agreement.empty:
        return ""
    taus = agreement["krcc"].dropna()
    lowest = words.number(taus.min())
    highest = words.number(taus.max())
    extent = f"is {lowest}" if lowest == highest else f"runs from {lowest} to {highest}"
    text = f"Kendall’s tau between people’s ranking of the generators and a model’s {extent}."

    contradicting = records(agreement[agreement["inversions"].fillna(0) > 0])
    if contradicting:
        named = contradicting[:_MAX_MODELS_NAMED]
        clauses = words.listed(f"{row.model} puts {row.inverted}" for row in named)
        n_unnamed = len(contradicting) - len(named)
        more = f", and the table has {n_unnamed} more" if n_unnamed else ""
        text += f" Significantly against people, {clauses}{more}."
    elif agreement["inversions"].notna().any():
        text += (
            " No model significantly reverses two generators that people significantly tell apart."
        )
    return text


# Functions that draw one table

_COLUMN_OF_REFERENCE_LINE = {"best pick": "best", "random pick": "random"}
_LIGHT_GREY = "#999999"


def plot_selection(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each model's best-of-N curve, between a random pick and the best one.

    Parameters:
        table: Rows of the `selection` table.
        models, colours, ax: As for `plot_metrics`.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_selection(test_split.table("selection"))
        <Axes: ...>
    """
    needs = "model candidates value random best"
    table, colours, ax = prepare(table, "selection", needs, "dataset split", models, colours, ax)

    # The best and the random pick are the same for every model, so any one's rows will do.
    each_n = table.drop_duplicates("candidates")
    reference_lines = []
    for name, column in _COLUMN_OF_REFERENCE_LINE.items():
        reference_lines.append(each_n.assign(model=name, value=each_n[column]))
    line_colours = dict(colours) if colours else {}
    line_colours |= {"best pick": marks.GREY, "random pick": _LIGHT_GREY}

    # The models' intervals would hide each other, so they are left to the table.
    curves = pd.concat([table, *reference_lines]).drop(columns="ci_low")
    marks.curves(
        ax,
        curves,
        x="candidates",
        value="value",
        series="model",
        colours=line_colours,
        dashed=_COLUMN_OF_REFERENCE_LINE,
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return marks.finish(ax, table, "Images to pick from, N", "Mean rating of the pick")


def plot_generators(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the generators' means or strengths: by people, or else by the one model in the rows.

    Parameters:
        table: Rows of the `generators` table.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_generators(test_split.table("generators"))
        <Axes: ...>
    """
    if "model" in table and table["model"].isna().any():
        table = where(table, model=None).drop(columns="model")
    table, _, ax = prepare(
        table, "generators", "generator statistic value", "dataset split model", None, None, ax
    )
    names_with_counts = table["generator"] + table["n"].map(" ({:,})".format)
    rows = table.sort_values("value", ascending=False).assign(row=names_with_counts)
    marks.dots(ax, rows, rows="row", value="value")

    if table["statistic"].iloc[0] != "mean":
        label = "Bradley–Terry log-strength"
    elif "model" in table:
        label = "Mean score"
    else:
        label = "Mean rating"
    return marks.finish(ax, table, label)
