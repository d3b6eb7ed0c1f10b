"""Say how well each model picks among a prompt's images, and how it ranks the generators.

These are the two jobs that a preference model is usually given. `compare_picks` answers the first,
and its `generators()` the second. The numbers come from `analyses/selection.py`.

A generator is a system that made some of the images. Its strength is its Bradley–Terry
log-strength, which is fitted to the pairs that its images won and lost.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastebook.chapters.common.phrases import estimate, place, rating_scale
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.generator_comparisons import GeneratorComparisons
from tastebook.core.errors import pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.subset import Source, Subset

_RANKING_SCALE = (
    "People ranked the images, and we count their first choice as a rating of 1 and their last "
    "as 0."
)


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
        '...picks from ... images of one prompt, its pick has a mean rating of ...'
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
        confidence = self.subset.confidence
        gain = words.with_interval(leader.gain, leader.gain_low, leader.gain_high, confidence)
        pick = (
            f"When {leader.model} picks from {leader.candidates} images of one prompt, its pick "
            f"has a mean rating of {estimate(self.subset, leader)}."
        )
        against_random = (
            f"A random pick is rated {words.number(leader.random)}{rating_scale(self.subset)}, so "
            f"the model gains {gain} over chance."
        )
        sentences = [self._describe_best_set(), pick, against_random]
        if self._is_from_rankings():
            sentences.append(_RANKING_SCALE)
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
            return (
                f"{leader.model} picks significantly better images than every other model "
                f"{place(self.subset)}."
            )

        # The tests take in all of the study's models, even those that this view hides.
        contenders = list(tested.loc[tested["in_best_set"], "model"])
        if not contenders:
            return "The model that picks best is not among those shown."
        if len(contenders) == len(tested):
            return f"It is too close to call which of the {len(tested)} models picks best."
        ruled_out = words.listed(tested.loc[~tested["in_best_set"], "model"])
        if len(contenders) == 1:
            return (
                "No model picks significantly better than all the others, but of those shown "
                f"only {contenders[0]} could be the best."
            )
        return (
            f"{_any_of(contenders)} could be the best at picking images, and the tests rule out "
            f"{ruled_out}."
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
        opening = (
            "People’s mean rating of the image that each model picks from N images of one prompt, "
            f"{place(subset)}{subset.models_note(curves)}{rating_scale(subset)}."
        )
        unit = "ranking" if self._is_from_rankings() else "prompt"
        size = f"The curves are means over n = {pluralise(int(curves['n'].max()), unit)}"
        if curves["ci_low"].notna().any():
            size += f", and their {subset.confidence} intervals are in the table."
        else:
            size += ", with no intervals."
        if self._is_from_rankings():
            return f"{opening} {size} {_RANKING_SCALE}"
        return (
            f"{opening} {size} The “best pick” line always takes the image that people rated "
            "highest, but ratings are noisy, so even a perfect model may fall short of it."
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
            caption = (
                f"People’s mean rating of each model’s pick from {n} images {place(self.subset)}, "
                f"with {self.subset.interval_name()}. {_RANKING_SCALE}"
            )
        else:
            header = ["Model", "SROCC within a prompt", "SROCC across all images"]
            caption = (
                f"How well each model orders the images {place(self.subset)}, and how people rate "
                f"its pick from {n} images of one prompt{rating_scale(self.subset)}."
            )
            if picks["ci_low"].notna().any():
                caption += (
                    f" The {self.subset.confidence} intervals show how far a value could move if "
                    "the same raters judged new prompts."
                )
        if ruled_out:
            caption += (
                f" {words.BEHIND_BEST} marks a model that picks significantly worse than the best."
            )
        header += [f"Rating of its pick from {n}", "Gain over a random pick"]
        return FormattedTable(caption, header, rows)

    def generators(self) -> "GeneratorRankings":
        """Rank the generators by people and by each model. This works on pairs too."""
        rankings = self.subset.table("generators", validation=False)
        codes = ["generators_not_connected", "generator_never_loses"]
        findings = self.subset.table("findings", code=codes)
        return GeneratorRankings.from_rows(self.subset, rankings, list(findings["message"]))


def _any_of(models: list[str]) -> str:
    """Begin a sentence on one of some models, as in "Either a or b" or "Any of a, b and c"."""
    if len(models) == 2:
        return f"Either {models[0]} or {models[1]}"
    return f"Any of {words.listed(models)}"


# Ranking the generators

_PEOPLE = ""
"""Stands for people in the `model` column, where the table has a null. It sorts first."""

_MAX_INVERSIONS_NAMED = 2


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
        return paragraphs(self.each_split(), GeneratorRankings._describe_split)

    def _describe_split(self) -> str:
        agreement = describe_agreement(self.agreement, self.subset)
        return agreement or "No model’s ranking of the generators can be compared with people’s."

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
        opening = f"People’s mean rating of each generator {place(subset)}{rating_scale(subset)}."
        if not is_mean:
            opening = (
                f"Each generator’s log-strength {place(subset)}, from a Bradley–Terry model of "
                "people’s choices."
            )
        intervals = "There are no intervals."
        if by_people["ci_low"].notna().any():
            intervals = f"The lines are {subset.interval_name()}."
        unit = "images" if subset.dataset.kind == "ratings" else "votes"
        return f"{opening} {intervals} The number after a generator’s name counts its {unit}."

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
        header = ["Ranked by", *generators, "Kendall’s tau", "Inversions"]
        return FormattedTable(self._rank_table_caption(), header, rows)

    def _rank_table_caption(self) -> str:
        dataset = self.subset.dataset
        caption = (
            f"Each generator’s rank {place(self.subset)}, according to people and to each model. "
            "Brackets give the range in which its true rank could lie. An inversion is a pair of "
            "generators in which people significantly prefer one and the model significantly "
            "prefers the other."
        )
        if (dataset.name, self.subset.split) in self.incomplete:
            caption += (
                " Some generators are not shown, because they have few judgements or could reveal "
                "a rater’s answers, but the brackets and Kendall’s tau still count them."
            )
        return caption


def _withholds_generators(split: Subset) -> bool:
    """Return whether a split has generators that may not be published."""
    exact = split.source.table("generators", dataset=split.dataset.name, split=split.split)
    published = split.rows("generators")
    return bool(exact["generator"].nunique() > published["generator"].nunique())


def describe_agreement(agreement: pd.DataFrame, subset: Subset | None = None) -> str:
    """Put one split's rows of `generator_agreement` into words. A `subset` has display names."""
    if agreement.empty:
        return ""
    sentences = [_describe_taus(agreement), _describe_inversions(agreement, subset)]
    return " ".join(sentence for sentence in sentences if sentence)


def _describe_taus(agreement: pd.DataFrame) -> str:
    """Name the models whose rankings are closest to people's, and furthest from it."""
    ranked = agreement.dropna(subset="krcc")
    if ranked.empty:
        return ""
    taus = ranked["krcc"].map(words.number)
    highest = words.number(ranked["krcc"].max())
    lowest = words.number(ranked["krcc"].min())
    if highest == lowest:
        models = ranked["model"].iloc[0] if len(ranked) == 1 else "Every model"
        if ranked["krcc"].min() > 1 - 1e-9:
            return f"{models} ranks the generators just as people do (Kendall’s tau {highest})."
        return f"{models} ranks the generators differently from people (Kendall’s tau {highest})."

    closest = list(ranked["model"][taus == highest])
    furthest = list(ranked["model"][taus == lowest])
    if (ranked["krcc"][taus == highest] > 1 - 1e-9).all():
        verb = "ranks" if len(closest) == 1 else "rank"
        agreeing = f"{verb} the generators just as people do"
    else:
        verb = "comes" if len(closest) == 1 else "come"
        agreeing = f"{verb} closest to people’s ranking of the generators"
    return (
        f"{words.listed(closest)} {agreeing} (Kendall’s tau {highest}). {words.listed(furthest)} "
        f"{'agrees' if len(furthest) == 1 else 'agree'} least with people (tau {lowest})."
    )


def _describe_inversions(agreement: pd.DataFrame, subset: Subset | None) -> str:
    """Name the models that significantly reverse people's order of two generators."""
    tested = agreement.dropna(subset="inversions")
    if tested.empty:
        return ""
    contradicting = records(tested[tested["inversions"] > 0])
    if not contradicting:
        return (
            "Where people significantly prefer one of two generators, no model significantly "
            "prefers the other."
        )

    n_inversions = int(tested["inversions"].sum())
    if n_inversions <= _MAX_INVERSIONS_NAMED:
        return " ".join(
            f"{row.model} significantly contradicts people: it puts "
            f"{words.listed(_inversions_of(row, subset))}, whereas people do the opposite."
            for row in contradicting
        )
    models = words.listed(row.model for row in contradicting)
    verb = "contradicts" if len(contradicting) == 1 else "contradict"
    example = contradicting[0]
    return (
        f"{models} significantly {verb} people on which of two generators is better, "
        f"{n_inversions} times in all. For example, {example.model} puts "
        f"{_inversions_of(example, subset)[0]}, whereas people do the opposite."
    )


def _inversions_of(row: Any, subset: Subset | None) -> list[str]:
    """Return each "a above b" that a row stores, with the generators' display names."""
    inversions = []
    for inversion in row.inverted.split("; "):
        names = inversion.split(" above ")
        if subset is not None:
            names = [subset.info.label(name, "generator") for name in names]
        inversions.append(" above ".join(names))
    return inversions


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
