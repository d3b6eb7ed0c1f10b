"""Say which models differ significantly, and whether the study is large enough to tell.

`paired_tests` returns the tests between every two models, as words, a figure and tables. Its
`plan()` says what a larger study would detect. The numbers come from `analyses/significance.py`.
The functions at the end of the file return or draw one table each.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, Protocol, Self, Unpack

import pandas as pd
from matplotlib.axes import Axes

from tastebook.analyses.significance import LARGER_ERROR, NOW, SMALLER_ERROR, Counts
from tastebook.chapters.common.model_tables import UNIT_OF_LEVEL, sample_sizes
from tastebook.chapters.common.phrases import lost_to_correction, lower_is_better, place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.common.verdict import holm_family, rough_note, versus
from tastebook.core.errors import InputError, known_names
from tastebook.core.metric import Metric
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, prepare, value_axis
from tastebook.render.presets import Colours
from tastebook.render.rows import records, where
from tastebook.subset import Selection, Source, Subset

_MAX_NAMED = 4
"""A sentence counts models, or pairs of them, in place of naming more than this."""


def paired_tests(
    source: Source, *, metric: str | Metric | None = None, against: str | None = None
) -> "PairedTests":
    """Test every two models against each other, on the rows that both were scored on.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        metric: The metric for ratings, such as `"plcc"`. By default, the headline.
        against: The model that the figure subtracts from each of the others. By default, the
            study's reference, or else the leader. No p-value depends on it.

    Returns:
        A result with `summary()`, `plot()`, `table()`, `group_table()` and `plan()`. Its `values`
        are the rows of the `comparisons` table that have a test.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.paired_tests(test_split).summary()
        '... significantly ... in user SROCC...'
    """
    subset = source.view()
    if against is not None:
        against = known_names("against", against, subset.models)[0]
    tests = subset.table("comparisons", metric=metric, validation=False)
    return PairedTests.from_rows(subset, tests.dropna(subset="p_value"), metric, against)


@dataclass(frozen=True, eq=False, repr=False)
class PairedTests(Result):
    """A paired test of every two models. `scores` has each model's rows of the `metrics` table."""

    scores: pd.DataFrame
    metric: str | Metric | None
    against: str | None

    @classmethod
    def from_rows(
        cls,
        subset: Subset,
        tests: pd.DataFrame,
        metric: str | Metric | None = None,
        against: str | None = None,
    ) -> Self:
        """Return the result for some rows of the `comparisons` table."""
        tested_metrics = None if tests.empty else list(tests["metric"].unique())
        scores = subset.rows("metrics", metric=tested_metrics)
        return cls(subset, tests, scores, metric, against)

    def summary(self) -> str:
        """Say which models the leader beats, how many pairs differ, and which are equivalent."""
        return paragraphs(self.each_split(), PairedTests._describe_split)

    def _describe_split(self) -> str:
        alpha = self.subset.alpha
        tests = self.values.dropna(subset="p_value")
        if tests.empty:
            return "No two models could be tested against each other."
        measure = self.subset.name_of_measure_in(tests)
        n_significant = int((tests["p_adjusted"] < alpha).sum())
        level = f"at the {100 * alpha:g}% level"

        if n_significant:
            sentences = self._describe_leader(tests, measure)
        elif len(tests) == 1:
            pair = f"{tests['model_a'].iloc[0]} and {tests['model_b'].iloc[0]}"
            sentences = [f"{pair} do not differ significantly in {measure} {level}."]
        else:
            sentences = [
                f"No two models differ significantly in {measure} {level}, after Holm’s correction."
            ]

        # The book's first page quotes the first paragraph, so that one has the answer alone.
        answer = " ".join(sentences) + rough_note(tests)
        details = self._describe_lost_to_correction(tests)
        if n_significant and len(tests) > 1:
            count = _count_significant(n_significant, len(tests))
            details.append(f"{count} significantly {level}, after Holm’s correction.")
        further = " ".join(details) + self._equivalence_note()
        return f"{answer}\n\n{further.strip()}".strip()

    def _describe_leader(self, tests: pd.DataFrame, measure: str) -> list[str]:
        """Name the models that the leader beats, and those that it cannot be told apart from."""
        leader, *others = self._ranking(tests)["model"]
        sign = self.subset.source.metric(tests["metric"].iloc[0]).sign
        against_leader = versus(tests, leader)
        is_significant = against_leader["p_adjusted"] < self.subset.alpha
        is_behind = sign * against_leader["difference"] < 0
        beaten_models = set(against_leader["model_a"][is_significant & is_behind])
        close_models = set(against_leader["model_a"][~is_significant])
        beaten = [model for model in others if model in beaten_models]
        close = words.listed(model for model in others if model in close_models)

        if not beaten:
            return [f"{leader} is not significantly better than any other model in {measure}."]
        rivals = words.listed(beaten)
        if beaten == others and len(others) > _MAX_NAMED:
            rivals = f"all {len(others)} other models"
        sentences = [f"{leader} is significantly better than {rivals} in {measure}."]
        (test,) = records(where(against_leader, model_a=beaten[0]))
        if len(beaten) == 1:
            sentences.append(f"It is ahead by {self._lead(test)}.")
        else:
            sentences.append(f"It is ahead of {beaten[0]} by {self._lead(test)}.")
        if close_models:
            sentences.append(f"The test cannot tell {leader} apart from {close}.")
        return sentences

    def _lead(self, test: Any) -> str:
        """Write by how much the better model of a test is ahead, with the interval."""
        sign = 1 if test.difference > 0 else -1
        low, high = sorted([sign * test.ci_low, sign * test.ci_high])
        unit: Literal["", " points"] = " points" if words.in_percent(test) else ""
        return words.with_interval(abs(test.difference), low, high, self.subset.confidence, unit)

    def _better_and_worse(self, test: Any) -> tuple[str, str]:
        """Return a test's two models, with the one that scores better first."""
        if self.subset.source.metric(test.metric).sign * test.difference > 0:
            return test.model_a, test.model_b
        return test.model_b, test.model_a

    def _describe_lost_to_correction(self, tests: pd.DataFrame) -> list[str]:
        """Explain the differences whose intervals exclude zero, but which are not significant."""
        lost = [test for test in records(tests) if lost_to_correction(test, self.subset.alpha)]
        if not lost:
            return []
        reason = "once we correct for the number of pairs tested"
        if len(lost) == 1:
            test = lost[0]
            better, worse = self._better_and_worse(test)
            return [
                f"{better} is ahead of {worse} by {self._lead(test)}.",
                f"That interval excludes zero, but the difference is not significant {reason} "
                f"({words.adjusted(test.p_adjusted)}).",
            ]
        pairs = f"{len(lost)} pairs of models"
        if len(lost) <= _MAX_NAMED:
            names = "; ".join(f"{test.model_a} and {test.model_b}" for test in lost)
            pairs += f" ({names})"
        return [
            f"For {pairs}, the interval excludes zero, but the difference is not significant "
            f"{reason}."
        ]

    def _equivalence_note(self) -> str:
        """Name the pairs whose interval lies within the study's margin, if it sets one."""
        margin = self.subset.settings.margin
        if not margin:
            return ""
        within = words.size(margin, records(self.values)[0])
        equivalent = self.values[self.values["equivalent"].fillna(False)]
        pairs = [f"{row.model_a} and {row.model_b}" for row in records(equivalent)]
        if not pairs:
            return f" The study cannot show that any two models are within {within} of each other."
        if len(pairs) == 1:
            return f" {pairs[0]} are equivalent: they differ by less than {within}."
        return (
            f" In {len(pairs)} pairs, the two models are equivalent, which means that they differ "
            f"by less than {within} ({'; '.join(pairs)})."
        )

    def plot(self) -> Plot | None:
        """Draw each model's difference from one model, with its interval."""
        split = self.single_split()
        if split is None:
            return None
        subset = split.subset

        against = self.against
        if against is None:
            against = subset.reference_or_leader(self.metric)
        if against is None:
            return None
        differences = versus(split.values, subset.labels[against])
        if differences.empty:
            return None

        differences = subset.in_display_order(differences, differences["metric"].iloc[0])
        ax = plot_comparisons(differences)
        return Plot(ax, subset.name("differences"), split.caption(differences))

    def caption(self, differences: pd.DataFrame) -> str:
        """Return the caption of a figure of some of one split's tests."""
        subset = self.subset
        measure = subset.name_of_measure_in(differences) + lower_is_better(subset, differences)
        ranking = self._ranking(differences)

        opening = f"Differences in {measure}"
        if differences["model_b"].nunique() == 1:
            against = differences["model_b"].iloc[0]
            role = ""
            if against == subset.reference:
                role = "the reference, "
            elif against == ranking["model"].iloc[0]:
                role = "the leader, "
            opening = f"Each model’s {measure} minus that of {role}{against},"
        unit = UNIT_OF_LEVEL[subset.measure(ranking).level]
        size = sample_sizes(subset, ranking, f"{unit}s")
        caution = rough_note(differences)
        is_corrected = (differences["p_adjusted"] > differences["p_value"]).any()
        if is_corrected and not caution:
            caution = (
                " An interval can exclude zero without a significant result, because only the "
                "p-values are corrected for the number of tests."
            )
        return (
            f"{opening} {place(subset)}. The lines are paired {subset.interval_name(ranking)}, "
            f"with {size}.{caution}"
        )

    def _ranking(self, tests: pd.DataFrame) -> pd.DataFrame:
        """Return the scores of the models in some tests, in the tested measure, best first."""
        measure = self.subset.measure(tests)
        scores = where(self.scores, **measure._asdict())
        tested_models = [*tests["model_a"], *tests["model_b"]]
        return self.subset.best_first(scores[scores["model"].isin(tested_models)])

    def table(self) -> Tables:
        """Lay out every test: the difference, its interval and its p-values."""
        return Tables([split._test_table() for split in self.each_split()], self.subset)

    def _test_table(self) -> FormattedTable:
        subset = self.subset
        tests = self.values
        family = "all pairs of models"
        if (tests["family"] == "reference").any():
            family = holm_family(subset)
        unit = " (in points)" if subset.measure(tests).level == "pair" else ""
        measure = subset.name_of_measure_in(tests) + lower_is_better(subset, tests)
        caption = (
            f"The first model’s {measure} minus the second’s{unit} {place(subset)}, with "
            f"paired {subset.interval_name(self._ranking(tests))}. The p-values come from "
            f"jackknife t tests, and the adjusted ones are Holm-corrected over {family}."
            f"{rough_note(tests)}"
        )

        rows: list[list[Cell | str]] = []
        for test in records(tests):
            p_values = [words.p_value(test.p_value), words.p_value(test.p_adjusted)]
            rows.append([test.model_a, test.model_b, words.cell(test, "difference"), *p_values])
        header = ["First model", "Second model", "Difference", "p", "Adjusted p"]
        return FormattedTable(caption, header, rows, text_columns=2)

    def group_table(self) -> Tables:
        """Lay out the ranking, with the groups of models that no test tells apart."""
        return Tables([split._group_table() for split in self.each_split()], self.subset)

    def _group_table(self) -> FormattedTable:
        subset = self.subset
        ranking = self._ranking(self.values)
        groups = alike_groups(list(ranking["model"]), self.values, subset.alpha)

        rows: list[list[Cell | str]] = []
        for score in records(ranking):
            numbers = [str(i) for i, group in enumerate(groups, 1) if score.model in group]
            rows.append([score.model, ", ".join(numbers), words.ranks(score), words.cell(score)])
        caption = (
            f"The models from best to worst {place(subset)}, with "
            f"{subset.interval_name(ranking)}. Two models share a group number if the corrected "
            "test cannot tell them apart, so a model can be in several groups. We are at least "
            f"{subset.confidence} confident that every model’s true rank lies in the range that "
            "the column “Possible ranks” gives."
        )
        measure = words.capital(subset.name_of_measure_in(self.values))
        header = ["Model", "Groups", "Possible ranks", measure]
        return FormattedTable(caption, header, rows, text_columns=2)

    def plan(self, *, difference: float | None = None) -> "StudyPlan":
        """Work out what difference between the two best models a larger study would detect.

        `difference` is the true difference to give the power for: by default the study's `margin`,
        or else 0.02. Only the headline measure is planned, so with a `metric` the plan is empty.
        """
        if self.metric is not None:
            return StudyPlan.from_rows(self.subset, pd.DataFrame())

        table = self.subset.table("plan", difference=difference, validation=False)
        kept_rows: list[int] = []
        for test_split in self.subset.test_splits():
            best_two = [test_split.labels[name] for name in test_split.best_models(2)]
            kept_rows.extend(_between(test_split.own_rows(table), best_two).index)
        return StudyPlan.from_rows(self.subset, table.loc[kept_rows])


def _count_significant(n_significant: int, n_tests: int) -> str:
    """Begin a sentence on how many pairs of models differ."""
    if n_significant == n_tests:
        return f"All {n_tests} pairs of models differ"
    verb = "differs" if n_significant == 1 else "differ"
    return f"In all, {n_significant} of {n_tests} pairs of models {verb}"


def alike_groups(models: list[str], comparisons: pd.DataFrame, alpha: float) -> list[list[str]]:
    """Group ranked models so that two share a group exactly when no test tells them apart.

    This is a compact letter display, with numbers for letters. A model can be in several groups.
    """
    significant = comparisons[comparisons["p_adjusted"] < alpha]
    differing_pairs = {frozenset((row.model_a, row.model_b)) for row in records(significant)}

    def differ(model_a: str, model_b: str) -> bool:
        return frozenset((model_a, model_b)) in differing_pairs

    # Each pair that is alike, and shares no group yet, starts one. The group then takes every
    # model that differs from none of its members.
    groups: list[set[str]] = []
    for pair in combinations(models, 2):
        if differ(*pair) or any(group.issuperset(pair) for group in groups):
            continue
        new_group = set(pair)
        for model in models:
            if not any(differ(model, member) for member in new_group):
                new_group.add(model)
        groups.append(new_group)

    grouped_models = set[str]().union(*groups)
    groups += [{model} for model in models if model not in grouped_models]

    # Put the best model first in each group, and the group with the best models first.
    ranked_groups = [sorted(group, key=models.index) for group in groups]
    return sorted(ranked_groups, key=lambda group: [models.index(model) for model in group])


# Planning a larger study

_BARELY_NARROWER = 0.9
"""An interval that keeps this share of its width in a study four times as large barely narrows."""


class _PlanRow(Protocol):
    """The columns of a row of the `plan` table that the sentences read."""

    model_a: str
    model_b: str | None
    change: str
    users: int | None
    clusters: int | None
    per_user: int | None
    half_width: float
    detectable: float


@dataclass(frozen=True, eq=False, repr=False)
class StudyPlan(Result):
    """What studies of other sizes would detect. `values` are rows of the `plan` table.

    In a row, `change` says what grows, and `times` by what factor. `detectable` is the true
    difference that a test would find with 80% power.

    `ranking` has each split's models, best first, since the words are about the two best.
    """

    ranking: pd.DataFrame

    @classmethod
    def from_rows(cls, subset: Subset, rows: pd.DataFrame) -> Self:
        """Return the result for some rows of the `plan` table."""
        rankings = [split.ranking() for split in subset.scored_splits()]
        return cls(subset, rows, pd.concat(rankings))

    def _rows_of_leaders(self) -> pd.DataFrame:
        """Return the rows that compare the two best models, or else those of the best alone."""
        planned_models = {*self.values["model_a"], *self.values["model_b"]}
        ranked = [model for model in self.ranking["model"] if model in planned_models]
        if not ranked:
            return self.values.head(0)
        between_leaders = _between(self.values, ranked[:2])
        if between_leaders.empty:
            return where(self.values, model_a=ranked[0], model_b=None)
        return between_leaders

    def summary(self) -> str:
        """Say what the study detects as it is, and which way to double it would help most."""
        return paragraphs(self.each_split(), StudyPlan._describe_split)

    def _describe_split(self) -> str:
        rows = self._rows_of_leaders()
        as_it_is = where(rows, change=NOW)
        doubled = where(rows, times=2)
        if as_it_is.empty or doubled.empty:
            return ""
        now = records(as_it_is)[0]
        if not now.half_width > 0:
            return _nothing_to_plan(now)

        narrowest_first = records(doubled.sort_values("half_width", kind="stable"))
        best = narrowest_first[0]
        measure = self.subset.name_of_measure_in(rows)
        if pd.notna(now.model_b):
            opening = (
                f"This study can reliably tell {now.model_a} from {now.model_b} if they differ by "
                f"at least {words.size(now.detectable, now)} in {measure}. "
                f"If they truly differed by that much, {_name_of_test(now)} would "
                "find it four times in five."
            )
            detectable = words.size(best.detectable, best)
            outcome = f"the study would detect a difference of about {detectable}"
        else:
            opening = (
                f"This study measures the {measure} of {now.model_a} to within about "
                f"±{words.size(now.half_width, now)}."
            )
            outcome = f"the interval would narrow to about ±{words.size(best.half_width, best)}"
        sentences = [self._what_limits(now, where(rows, times=4))]
        runner_up = ""
        if len(doubled) > 1:
            way = self._way_to_grow(now, best)
            widths = [words.size(row.half_width, row) for row in records(doubled)]
            is_clearly_best = widths.count(words.size(best.half_width, best)) == 1
            sentences.append(f"To make the study more precise, {way} would help most.")
            if not is_clearly_best:
                other_way = words.capital(self._way_to_grow(now, narrowest_first[1]))
                runner_up = f"{other_way} would help almost as much."
        sentences.append(f"With {self._what_to_collect(now, best)}, {outcome}.")
        sentences.append(runner_up)
        advice = " ".join(sentence for sentence in sentences if sentence)
        return f"{opening}\n\n{advice}"

    def _way_to_grow(self, now: _PlanRow, larger: _PlanRow) -> str:
        """Name what a larger study collects more of, as in 'adding raters'."""
        clusters = self._sampled_units()
        has_more_clusters = (larger.clusters or 0) > (now.clusters or 0)
        if larger.change == "per_user" and has_more_clusters:
            return f"showing the same raters new {clusters}"
        ways = {
            "users": "adding raters",
            "clusters": f"adding {clusters}",
            "per_user": f"giving each rater more {clusters}",
        }
        return ways[larger.change]

    def _sampled_units(self) -> str:
        """Return a sentence's word for the clusters, which is 'images' for sets of them too."""
        return self.subset.dataset.clusters.removeprefix("sets of linked ")

    def _what_limits(self, now: _PlanRow, quadrupled: pd.DataFrame) -> str:
        """Say what keeps the interval wide, if more raters would barely narrow it."""
        narrows = {}
        for row in records(quadrupled):
            narrows[row.change] = row.half_width < _BARELY_NARROWER * now.half_width
        if narrows and not any(narrows.values()):
            return "More data of any one kind would barely make the study more precise."
        if "users" in narrows and not narrows["users"] and narrows.get("clusters"):
            return (
                "More raters would barely make the study more precise, because the number of "
                f"{self._sampled_units()} is what limits it."
            )
        return ""

    def _what_to_collect(self, now: _PlanRow, larger: _PlanRow) -> str:
        """Say what a study of twice the size collects, as in '80 raters in place of 40'."""
        clusters = self.subset.dataset.clusters
        if larger.change == "users":
            return f"{words.whole(larger.users)} raters in place of {words.whole(now.users)}"
        more_clusters = (
            f"{words.whole(larger.clusters)} {clusters} in place of {words.whole(now.clusters)}"
        )
        if clusters != self._sampled_units():
            # The plan counts sets of images, and twice the sets hold twice the images.
            more_clusters = f"twice as many {self._sampled_units()}"
        if larger.change == "clusters":
            return more_clusters
        if larger.clusters != now.clusters:
            # Raters cannot judge more images than there are, so the images grow to match.
            return f"{more_clusters}, and every rater judging all of them"
        # The number for each rater is a rounded mean, so its double can look off by one.
        return f"twice as many {clusters} for each rater (about {words.whole(larger.per_user)})"

    def plot(self) -> Plot | None:
        """Draw the detectable difference as raters, images or judgements per rater are added."""
        split = self.single_split()
        # Two identical models have no detectable difference, which leaves nothing to draw.
        if split is None or split.values["detectable"].isna().all():
            return None
        ax = _draw_plan(split.values, split.subset.dataset.clusters, ax=None)
        return Plot(ax, split.subset.name("plan"), split.caption())

    def caption(self) -> str:
        """Return the caption of one split's figure."""
        first = records(self.values)[0]
        if not first.half_width > 0:
            return _nothing_to_plan(first)
        return (
            f"The detectable difference in {self.subset.name_of_measure_in(self.values)} between "
            f"{first.model_a} and {first.model_b} {place(self.subset)}, as the study grows. A "
            f"difference is detectable if {_name_of_test(first)} would find it four times in five. "
            "These values are rough estimates, and could be about "
            f"{1 - SMALLER_ERROR:.0%} lower or {LARGER_ERROR - 1:.0%} higher."
        )

    def table(self) -> Tables:
        """Lay out the detectable difference and the power at each size."""
        return Tables([split._power_table() for split in self.each_split()], self.subset)

    def _power_table(self) -> FormattedTable | None:
        sizes = records(self._rows_of_leaders().dropna(subset="power"))
        if not sizes:
            return None

        first = sizes[0]
        clusters = self.subset.dataset.clusters.capitalize()
        headers = {"users": "Raters", "clusters": clusters, "per_user": f"{clusters} per rater"}
        # A count is null where the intervals hold it fixed.
        counted = [column for column in headers if pd.notna(getattr(first, column))]

        rows = []
        for size in sizes:
            counts = [words.whole(getattr(size, column)) for column in counted]
            powers = [f"{power:.0%}" for power in (size.power, size.power_low, size.power_high)]
            rows.append([*counts, words.size(size.detectable, size), *powers])
        difference = words.size(first.difference, first)
        caption = (
            f"What a larger study would detect {place(self.subset)}. The power is the "
            f"chance that {_name_of_test(first)} finds a true difference of {difference} between "
            f"{first.model_a} and {first.model_b}. The last two columns show the power if the "
            f"standard error were {LARGER_ERROR - 1:.0%} larger or {1 - SMALLER_ERROR:.0%} smaller "
            "than we estimate."
        )
        header = [
            *(headers[column] for column in counted),
            "Detectable difference",
            f"Power to find {difference}",
            "Power with more noise",
            "Power with less noise",
        ]
        return FormattedTable(caption, header, rows, text_columns=0)


def _between(table: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Return the rows that compare two of these models."""
    return table[table["model_a"].isin(models) & table["model_b"].isin(models)]


def _name_of_test(row: _PlanRow) -> str:
    """Name the test that a row plans for. A stored plan with no `tests` had no correction."""
    n_tests = getattr(row, "tests", 1)
    if pd.notna(n_tests) and n_tests > 1:
        return "a Holm-corrected paired test"
    return "a paired test"


def _nothing_to_plan(row: _PlanRow) -> str:
    """Say why there is no plan for a row whose standard error is zero."""
    if pd.notna(row.model_b):
        return (
            f"The difference between {row.model_a} and {row.model_b} does not vary in this study, "
            "as happens when two models rank the images alike. With a standard error of zero, we "
            "cannot plan a larger study."
        )
    return (
        f"The score of {row.model_a} does not vary in this study. With a standard error of zero, "
        "we cannot plan a larger study."
    )


# Functions that return one table, or draw one


def comparisons(
    source: Source, *, against: str | None = None, **select: Unpack[Selection]
) -> pd.DataFrame:
    """Give the paired tests between models.

    Parameters:
        source: The `Results`, or a `View`.
        against: A model's name. Only its comparisons are kept, each as another model minus it. No
            p-value changes.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `comparisons` table.

    Example:
        >>> tests = tastebook.comparisons(tastebook.load(), against="personal_taste")
        >>> tests["model_b"].unique().tolist()
        ['personal_taste']
    """
    table = source.table("comparisons", **select)
    if against is None:
        return table
    if not isinstance(source, Subset):
        return versus(table, *known_names("against", against, table.attrs["models"]))

    # A view's tables hold the models' labels, where those of `Results` hold their names.
    name = known_names("against", against, source.models)[0]
    table = versus(table, source.labels[name])
    if source.split and len(table):
        return source.in_display_order(table, table["metric"].iloc[0])
    return table


def plot_comparisons(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot each difference, a − b, with its interval.

    Parameters:
        table: Rows of the `comparisons` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_comparisons(test_split.table("comparisons"))
        <Axes: ...>
    """
    table, colours, ax = prepare(
        table, "comparisons", "model_a model_b difference", "dataset split", models, colours, ax
    )
    label, scale = value_axis(table, "difference in ")
    if table["model_b"].nunique() == 1:
        table = table.assign(row=table["model_a"])
        label = f"{label}: each model minus {table['model_b'].iloc[0]}"
    else:
        table = table.assign(row=table["model_a"] + " − " + table["model_b"])
    marks.dots(
        ax,
        table,
        rows="row",
        value="difference",
        coloured="model_a",
        colours=colours,
        scale=scale,
        lines={"": 0},
    )
    return marks.finish(ax, table, label)


def plan(
    source: Source,
    *,
    users: Counts = None,
    clusters: Counts = None,
    per_user: Counts = None,
    difference: float | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the interval and power that studies of other sizes would have, at the headline measure.

    Parameters:
        source: The `Results`, or a `View`.
        users, clusters, per_user: Numbers of raters, of prompts or else images, and of those for
            each rater. Every combination is planned. With none, each is doubled and doubled again.
        difference: The true difference between two models to give the power for.
        select: `dataset`, `split` or `models`, as for `results.table`.

    Returns:
        The `plan` table.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> sizes = tastebook.plan(test_split, users=[100, 400], difference=0.03)
        >>> sizes["users"].unique().tolist()
        [100, 400]
    """
    return source.table(
        "plan", users=users, clusters=clusters, per_user=per_user, difference=difference, **select
    )


def plot_plan(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the difference between two models that could be detected, for each way to grow.

    Parameters:
        table: Rows of the `plan` table, at its usual sizes, for two models.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.plot_plan(test_split.table("plan", models=["crowd_taste", "ridge"]))
        <Axes: ...>
    """
    return _draw_plan(table, "prompts or images", ax)


def _draw_plan(table: pd.DataFrame, clusters: str, ax: Axes | None) -> Axes:
    """Draw `plot_plan`, with `clusters` as the legend's word for the prompts or images."""
    label_of_change = {
        "users": "more raters",
        "clusters": f"more {clusters}",
        "per_user": "more judgements by each rater",
    }
    tests = table.dropna(subset="model_b") if "model_b" in table else table
    table, _, ax = prepare(
        tests, "plan", "change times detectable", "dataset split model_a model_b", None, None, ax
    )
    now = where(table, change=NOW)
    if now.empty:
        raise InputError(
            "This plot takes the plan at its usual sizes. Leave out users, clusters and per_user."
        )

    # There is a line for each way to grow, and each starts from the study as it is.
    lines = []
    for change, rows in table[table["change"] != NOW].groupby("change", sort=False):
        line = pd.concat([now, rows])
        label = label_of_change[change]
        # A rater cannot judge more images than there are, so this line may add images too.
        if change == "per_user" and "clusters" in line and line["clusters"].nunique() > 1:
            label = f"more {clusters}, and {label}"
        lines.append(line.assign(more=label))

    in_percent = words.in_percent(records(table)[0])
    marks.curves(
        ax,
        pd.concat(lines),
        x="times",
        value="detectable",
        series="more",
        colours=None,
        scale=100 if in_percent else 1,
    )
    ax.set_xticks([1, 2, 4], ["as it is", "2×", "4×"])
    ax.set_ylim(bottom=0)
    unit = ", points" if in_percent else ""
    return marks.finish(ax, table, "Size of the study", f"Detectable difference{unit}")
