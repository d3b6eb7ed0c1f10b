"""Say whether one generator beats another, by people's judgements and in each model's opinion.

The table has every two generators. The sentences, the figure and the formatted table set each
generator against a single one. The numbers come from `analyses/generator_comparisons.py`.
"""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tastebook.chapters.common.phrases import lost_to_correction, place, rating_scale
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.core.errors import known_names, pluralise
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import prepare
from tastebook.render.rows import by, records, where
from tastebook.subset import Subset

_MAX_GENERATORS_DRAWN = 20
_MAX_GENERATORS_NAMED = 5
_LOST_TO_CORRECTION = (
    "That interval excludes zero, but the difference is not significant once we correct for the "
    "number of pairs tested."
)
_MARK_NOTE = (
    f"{words.DIFFERS} marks a difference that is significant after Holm’s correction for all pairs "
    "of generators (the intervals are not corrected)."
)


@dataclass(frozen=True, eq=False, repr=False)
class GeneratorComparisons(Result):
    """The paired differences between generators: people's (where `model` is null) and each model's.

    `against` is the generator that the others are set against. None is people's favourite.
    """

    against: str | None

    @classmethod
    def from_subset(cls, subset: Subset, against: str | None = None) -> Self:
        """Return the result for a subset's test splits. `against` is a name or a display name."""
        rows = subset.table("generator_comparisons", validation=False)
        if against is not None and len(rows):
            generators = sorted({*rows["generator_a"], *rows["generator_b"]})
            if against not in generators:
                against = subset.info.label(against, "generator")
            known_names("against", against, generators)
        return cls(subset, rows, against)

    def _versus(self) -> pd.DataFrame:
        """Return one split's differences as `generator_a` minus the one that it is set against."""
        rows = self.values
        swapped = rows.assign(
            generator_a=rows["generator_b"],
            generator_b=rows["generator_a"],
            difference=-rows["difference"],
            ci_low=-rows["ci_high"],
            ci_high=-rows["ci_low"],
            n_a=rows["n_b"],
            n_b=rows["n_a"],
        )
        both_ways = pd.concat([rows, swapped], ignore_index=True)
        against = self.against
        if against is None:
            # Where people's values are not to be had, the first model's favourite stands in.
            leading = _first_ranking(both_ways)
            against = leading.loc[leading["difference"].idxmax(), "generator_a"]
        return where(both_ways, generator_b=against)

    def summary(self) -> str:
        """Say which generators people tell apart, and what a model makes of unjudged images."""
        return paragraphs(self.each_split(), GeneratorComparisons._describe_split)

    def _describe_split(self) -> str:
        versus = self._versus()
        sentences = []
        by_people = where(versus, model=None)
        if len(by_people):
            sentences.append(self._describe_people(by_people))
        opinions = where(versus, images="with_unjudged")
        if len(opinions):
            sentences.append(self._describe_opinion(self.subset.focus_rows(opinions)))
        return " ".join(sentences)

    def _describe_people(self, by_people: pd.DataFrame) -> str:
        best = _best_rival(by_people)
        higher, lower = _higher_and_lower(best)
        unit = "mean rating" if best.statistic == "mean" else "log-strength"
        is_significant = best.p_adjusted < self.subset.alpha
        if pd.isna(best.p_adjusted):
            opening = f"We could not test whether people prefer {higher} or {lower}."
        elif is_significant:
            opening = f"People prefer {higher} to {lower}."
        else:
            opening = f"It is too close to call whether people prefer {higher} or {lower}."
        sentences = [
            opening,
            f"{higher} is ahead by {_gap(best, self.subset.confidence)} in {unit}"
            f"{rating_scale(self.subset)}.",
        ]
        if lost_to_correction(best, self.subset.alpha):
            sentences.append(_LOST_TO_CORRECTION)
        others = by_people[by_people["generator_a"] != best.generator_a]
        if pd.notna(best.p_adjusted) and len(others):
            sentences += self._describe_others(others, follows_a_preference=is_significant)
        return " ".join(sentences)

    def _describe_others(self, others: pd.DataFrame, *, follows_a_preference: bool) -> list[str]:
        """Say how the chosen generator fares against those that the first sentence left out."""
        chosen = others["generator_b"].iloc[0]
        significant = others[others["p_adjusted"] < self.subset.alpha]
        significant = significant.sort_values("difference", ascending=False)
        if significant.empty:
            return [f"No other generator shown differs significantly from {chosen}."]

        better = list(significant["generator_a"][significant["difference"] > 0])
        beaten = list(significant["generator_a"][significant["difference"] < 0])
        comparisons = []
        if better:
            comparisons.append(f"{_named(better, len(others))} to {chosen}")
        if beaten:
            comparisons.append(f"{chosen} to {_named(beaten, len(others))}")
        also = "also " if follows_a_preference else ""
        sentences = [f"People {also}significantly prefer {pair}." for pair in comparisons]
        close = list(others["generator_a"][others["p_adjusted"] >= self.subset.alpha])
        if close:
            sentences.append(f"The tests cannot tell {chosen} from {_named(close, len(others))}.")
        return sentences

    def _describe_opinion(self, of_model: pd.DataFrame) -> str:
        best = _best_rival(of_model)
        higher, lower = _higher_and_lower(best)
        sentences = [
            f"When we include the images that nobody judged, {best.model} scores {higher} above "
            f"{lower} by {_gap(best, self.subset.confidence)}."
        ]
        if pd.isna(best.p_adjusted):
            sentences.append("That difference could not be tested.")
        elif lost_to_correction(best, self.subset.alpha):
            sentences.append(_LOST_TO_CORRECTION)
        elif best.p_adjusted >= self.subset.alpha:
            sentences.append("That difference is not significant.")
        sentences.append("This is the model’s opinion, and no evidence of what people prefer.")
        return " ".join(sentences)

    def plot(self) -> Plot | None:
        """Draw how far people put each generator from the one that it is set against."""
        split = self.single_split()
        if split is None:
            return None
        by_people = where(split._versus(), model=None).sort_values("difference", ascending=False)
        if by_people.empty:
            return None
        drawn = by_people.head(_MAX_GENERATORS_DRAWN).drop(columns="model")
        drawn.attrs = self.values.attrs
        drawn, _, ax = prepare(
            drawn, "generator_comparisons", "difference", "dataset split", None, None, None
        )
        differs = drawn["p_adjusted"] < split.subset.alpha
        names = drawn["generator_a"].mask(differs, drawn["generator_a"] + f" {words.DIFFERS}")
        marks.dots(ax, drawn.assign(row=names), rows="row", value="difference", lines={"": 0})

        first = records(drawn)[0]
        unit = "mean rating" if first.statistic == "mean" else "log-strength"
        marks.finish(ax, drawn, f"{words.capital(unit)}, minus that of {first.generator_b}")
        generators = "each generator"
        if len(drawn) < len(by_people):
            generators = f"each of the best {len(drawn)} of {len(by_people):,} other generators"
        intervals = "There are no intervals"
        if drawn["ci_low"].notna().any():
            intervals = f"The lines are paired {split.subset.interval_name()}"
        if first.statistic == "mean":
            counted = f"{pluralise(first.n_b, 'image')} from {first.generator_b}"
        else:
            counted = f"{pluralise(first.n_b, 'comparison')} that involve {first.generator_b}"
        caption = (
            f"How much people like {generators} {place(split.subset)}, as its {unit} minus that "
            f"of {first.generator_b}{rating_scale(split.subset)}. {intervals}, with "
            f"n = {counted}. {_MARK_NOTE}"
        )
        return Plot(ax, split.subset.name("generator-comparisons"), caption)

    def table(self) -> Tables:
        """Lay out the differences: a row for people, and a row for each model."""
        return Tables([split._split_table() for split in self.each_split()], self.subset)

    def _split_table(self) -> FormattedTable | None:
        versus = self._versus()
        if versus.empty:
            return None
        # People come first, and their order is that of the columns.
        versus = versus.assign(model=versus["model"].fillna(""))
        rankings = ["", *self.values["model"].dropna().unique()]
        versus["position"] = versus["model"].map(rankings.index)
        versus = versus.sort_values(
            ["position", "images", "difference"], ascending=[True, True, False]
        )
        generators = list(versus["generator_a"].unique())

        rows = []
        for _, ranking in versus.groupby(["position", "images"]):
            differences = by(ranking, "generator_a")
            cells: list[Cell | str] = [_ranked_by(next(iter(differences.values())))]
            for generator in generators:
                cells.append(self._cell(differences.get(generator)))
            rows.append(cells)

        return FormattedTable(self._table_caption(versus), ["Judged by", *generators], rows)

    def _table_caption(self, versus: pd.DataFrame) -> str:
        subset = self.subset
        if subset.dataset.kind == "ratings":
            unit = "mean rating"
            of_models = "that model’s scores, whose scale may differ from that of the ratings"
        else:
            unit = "log-strength"
            of_models = "that model’s choices in place of people’s"
            if (versus["images"] == "with_unjudged").any():
                of_models += ", or its mean scores where the row includes unjudged images"
        intervals = "no intervals"
        if versus["ci_low"].notna().any():
            intervals = f"paired {subset.confidence} intervals"
        return (
            f"Each generator’s {unit} minus that of {versus['generator_b'].iloc[0]} "
            f"{place(subset)}{rating_scale(subset)}, with {intervals}. A model’s row uses "
            f"{of_models}. {_MARK_NOTE}"
        )

    def _cell(self, row: Any) -> Cell | str:
        if row is None:
            return words.NO_VALUE
        cell = words.cell(row, "difference")
        mark = words.DIFFERS if row.p_adjusted < self.subset.alpha else ""
        return Cell(cell.text, cell.detail, mark=mark, interval=cell.interval)


def _first_ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """Return people's rows, or if there are none, those of the first model on one set of images."""
    by_people = where(rows, model=None)
    if len(by_people):
        return by_people
    return where(rows, model=rows["model"].iloc[0], images=rows["images"].iloc[0])


def _best_rival(versus: pd.DataFrame) -> Any:
    """Return the row of the generator that does best against the chosen one."""
    return max(records(versus), key=lambda row: row.difference)


def _named(generators: list[str], n_shown: int) -> str:
    """Name some generators, or count them if they are many."""
    if len(generators) <= _MAX_GENERATORS_NAMED:
        return words.listed(generators)
    # Some may be withheld, so the count is of those that the reader sees.
    if len(generators) == n_shown:
        return f"all {n_shown} other generators shown"
    return f"{len(generators)} of the {n_shown} other generators shown"


def _higher_and_lower(row: Any) -> tuple[str, str]:
    if row.difference > 0:
        return row.generator_a, row.generator_b
    return row.generator_b, row.generator_a


def _gap(row: Any, confidence: str) -> str:
    """Write the higher generator's lead: "0.250 (95% interval 0.160 to 0.340, adjusted p ...)"."""
    size = words.number(abs(row.difference))
    if pd.isna(row.p_adjusted):
        return size
    sign = 1 if row.difference > 0 else -1
    low, high = sorted([sign * row.ci_low, sign * row.ci_high])
    interval = f"{confidence} interval {words.number(low)} to {words.number(high)}"
    return f"{size} ({interval}, {words.adjusted(row.p_adjusted)})"


def _ranked_by(row: Any) -> str:
    if not row.model:
        return "People"
    if row.images == "with_unjudged":
        return f"{row.model}, with unjudged images"
    return str(row.model)
