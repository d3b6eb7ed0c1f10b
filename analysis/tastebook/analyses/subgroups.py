"""Who does a model fail?

This analysis scores each model within each group of users, images or judgements. Its five tables
hold the groups' values, tests of the gaps between groups, each group's gain over a baseline, tests
of whether those gains differ, and a regression on all attributes of users at once.
`engine/grouping.py` forms the groups, and `chapters/subgroups.py` words and draws the tables.

A user's typicality is how well the other raters' mean rating, the crowd, predicts their ratings.
A group's context says how hard it is to predict, whatever the model. With `for_site`, a table is
for the published site, and groups are merged or hidden so that no rater can be singled out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import (
    Bools,
    Floats,
    Ints,
    count_distinct,
    in_working_units,
    working_unit,
)
from tastebook.core.columns import Measure, Value, on_ratings
from tastebook.core.data import Attribute
from tastebook.core.errors import pluralise, quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.study import MIN_UNITS, StudyInfo
from tastebook.engine.grouping import Breakdown, Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer, keyed
from tastebook.engine.scoring import Estimates, Scorer
from tastebook.engine.table_spec import check, table
from tastebook.io import limits
from tastebook.stats import inference
from tastebook.stats.disclosure import DisclosureCheck, Span
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast, holm
from tastebook.stats.paired import paired_difference
from tastebook.stats.regression import coefficient_tests
from tastebook.stats.users import UserScores

# A regression is fitted only with this many users for each coefficient.
USERS_PER_TERM = 10

# The code of the row for groups that are too many to be scored one by one.
_NO_CODE = -1

# The columns that name one model's groups of one attribute, without and with the measure.
_ATTRIBUTE_KEYS = ["dataset", "split", "model", "attribute"]
_MEASURE_KEYS = [*_ATTRIBUTE_KEYS, "level", "metric", "ties"]


# Scoring the groups


class Group(NamedTuple):
    """One model's estimates in one group. They are NaN if the group is small or hidden."""

    code: int
    name: str
    size: int
    """The number of users for an attribute of users, and else of images, pairs or prompts."""
    estimates: Estimates


def score_groups(grouping: Grouping, model: str, breakdown: Breakdown) -> Iterator[Group]:
    """Yield each of an attribute's groups, with a model's estimates in it.

    Each table calls this anew, since keeping the jackknife replicates would take memory in
    proportion to rows × attributes × models.
    """
    if breakdown.within_prompts:
        return _score_within_prompts(grouping, model, breakdown.attribute)
    return _score_at_usual_level(grouping, model, breakdown.attribute)


def _score_within_prompts(grouping: Grouping, model: str, attribute: Attribute) -> Iterator[Group]:
    shown = grouping.shown_within_prompts(attribute)
    prompt = grouping.scorer.aligned_split.rows["cluster"]
    for code, name, keep in grouping.members(attribute):
        scorer = grouping.scorer.within(keep)
        assert isinstance(scorer, RatingScorer)  # pairs have no prompt level
        estimates = scorer.prompt_level(model)
        if code not in shown:
            estimates = _without_values(estimates)
        size = count_distinct(prompt[keep & grouping.in_ranked_prompt])
        yield Group(code, name, size, estimates)


def _score_at_usual_level(grouping: Grouping, model: str, attribute: Attribute) -> Iterator[Group]:
    scorer = grouping.scorer
    user_scores = scorer.scores(model).users
    for code, name, keep in grouping.members(attribute):
        if attribute.unit == "user" and user_scores is not None:
            estimates = keyed("user", user_scores.mean(attribute.codes == code))
            size = estimates[scorer.headline].n
            is_large = size >= grouping.min_size
        else:
            estimates = scorer.within(keep).headline_level(model)
            size = grouping.size(attribute, keep)
            if user_scores is None:
                is_large = grouping.is_large(attribute, keep)
            else:
                # The value is a mean over users, so many images from a few raters are not enough.
                min_users = min(grouping.min_size, user_scores.scored.sum())
                is_large = size >= grouping.min_size and estimates[scorer.headline].n >= min_users
        if not is_large or code in attribute.hidden:
            estimates = _without_values(estimates)
        yield Group(code, name, size, estimates)
    left_out = grouping.left_out(attribute)
    if left_out is not None:
        # They share one row, so that the sizes still add up to the whole split.
        estimates = scorer.within(left_out.rows).headline_level(model)
        name = f"({pluralise(left_out.groups, 'other group')})"
        size = grouping.size(attribute, left_out.rows)
        yield Group(_NO_CODE, name, size, _without_values(estimates))


def _without_values(estimates: Estimates) -> Estimates:
    return {key: Estimate(np.nan, value.n, value.scale) for key, value in estimates.items()}


def merge_small_groups(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Replace each attribute's groups that have no value with one unnamed row, after the others.

    Even the name and size of a small group could identify a rater, so neither is published.
    """
    column = "value" if "value" in table else "difference"
    has_no_value = table[column].isna()
    if not has_no_value.any():
        return table

    withheld = table[has_no_value]
    by_measure = withheld.groupby(_MEASURE_KEYS, dropna=False, sort=False)
    totals = by_measure[["n", "size"]].transform("sum")
    largest = withheld.groupby([*_ATTRIBUTE_KEYS, "level"], sort=False)["size"].transform("max")
    too_small = f"(groups of fewer than {min_size})"
    names = np.where(largest < min_size, too_small, "(groups not shown)")
    merged = withheld.assign(group=names, n=totals["n"], size=totals["size"])
    merged = merged.drop_duplicates(_MEASURE_KEYS)

    # A stable sort by attribute puts each merged row at the end of its attribute's rows.
    combined = pd.concat([table[~has_no_value], merged])
    attribute_numbers = table.groupby(_ATTRIBUTE_KEYS, sort=False).ngroup()
    order = attribute_numbers[combined.index].sort_values(kind="stable").index
    return combined.loc[order].reset_index(drop=True)


# How hard a group is to predict, whatever the model


class Context(NamedTuple):
    """`crowd` is for groups of users, and `rating_sd` for groups of images or judgements."""

    crowd: float = np.nan
    rating_sd: float = np.nan


def _rating_sd(scorer: RatingScorer, keep: Bools, level: str) -> float:
    """Return the standard deviation of what a model has to rank in some rows, at this level."""
    rows = scorer.aligned_split.rows
    unit = working_unit(rows["rating"])
    ratings = pd.Series(rows["rating"][keep] / unit)
    if level == "user":
        variance = ratings.groupby(rows["user"][keep]).var().mean()
    elif level == "prompt":
        image_means = ratings.groupby([rows["cluster"][keep], rows["item"][keep]]).mean()
        variance = image_means.groupby(level=0).var().mean()
    else:
        variance = ratings.groupby(rows["item"][keep]).mean().var()
    return float(np.sqrt(variance) * unit)


def _groups_that_isolate_raters(grouping: Grouping, has_crowd: Bools) -> set[tuple[str, int]]:
    """Return the attribute and code of each group whose crowd score the site must withhold.

    The site's groups are already safe for means over the users whom a model is scored on. But a
    user who shares too few images has no crowd score, so the crowd's means may be over other users.
    """
    scorer = grouping.scorer
    counted_users = scorer.counted[0]
    if np.array_equal(has_crowd, counted_users):
        return set()
    disclosure = DisclosureCheck(has_crowd)
    withheld: set[tuple[str, int]] = set()
    # The site's downloads have the study's own groups, whichever groups a page chooses. So those
    # are recorded as published first. The second pass then finds which of this page's to withhold.
    for source in (Grouping(scorer, for_site=True), grouping):
        withheld.clear()
        for attribute in source.attributes:
            if attribute.unit != "user":
                continue
            sizes = np.bincount(attribute.codes[has_crowd], minlength=len(attribute.groups))
            for code in np.flatnonzero(sizes >= source.min_size).tolist():
                if code in attribute.hidden or not disclosure.admit(attribute.codes == code):
                    withheld.add((attribute.name, code))
    return withheld


class Contexts:
    """Gives the context of each group of a grouping, under the rule for small groups."""

    def __init__(self, grouping: Grouping, for_site: bool) -> None:
        self.grouping = grouping
        self.for_site = for_site
        self._withheld: set[tuple[str, int]] | None = None

    def of(self, attribute: Attribute, group: Group, measure: Measure) -> Context:
        """Return a group's context. It is empty for pairs, and wherever the group has no value."""
        scorer = self.grouping.scorer
        if not isinstance(scorer, RatingScorer) or np.isnan(group.estimates[measure].value):
            return Context()
        if attribute.unit != "user":
            _, codes = attribute.of_rows(scorer.aligned_split.rows)
            return Context(rating_sd=_rating_sd(scorer, codes == group.code, measure.level))
        if measure.level != "user" or self._is_withheld(scorer, attribute, group):
            return Context()
        members = attribute.codes == group.code
        crowd = scorer.typicality.mean(members, replicates=False)[measure.metric]
        return Context(crowd=crowd.value) if crowd.n >= self.grouping.min_size else Context()

    def _is_withheld(self, scorer: RatingScorer, attribute: Attribute, group: Group) -> bool:
        if not self.for_site:
            return False
        if self._withheld is None:
            self._withheld = _groups_that_isolate_raters(self.grouping, scorer.typicality.scored)
        return (attribute.name, group.code) in self._withheld


# The groups' values


class Subgroup(NamedTuple):
    """A row of the `subgroups` table."""

    attribute: str
    group: str
    measure: Measure
    value: Value
    unit: str
    size: int
    context: Context


@table("subgroups", rows=Subgroup, sees="model", publish=merge_small_groups, further=True)
def subgroups(
    scorer: Scorer,
    model: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[Subgroup]:
    """Each model's score in each group of users, images or judgements.

    `size` is the number of members of the group, and `unit` says what they are.

    For a group of users, `crowd` is the value that the other raters' mean rating gets there. For a
    group of rated images or judgements, `rating_sd` is the standard deviation of its ratings:
    within users at the user level, and else between the images' means.

    An attribute that is constant within each prompt also has rows at the level "prompt". There
    `size` counts the prompts whose images' mean ratings differ, and `rating_sd` is within prompts.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    contexts = Contexts(grouping, for_site)
    for breakdown in grouping.breakdowns:
        attribute = breakdown.attribute
        for group in score_groups(grouping, model, breakdown):
            for measure, estimate in group.estimates.items():
                yield Subgroup(
                    attribute=attribute.name,
                    group=group.name,
                    measure=measure,
                    value=scorer.value(estimate),
                    unit=attribute.unit,
                    size=group.size,
                    context=contexts.of(attribute, group, measure),
                )


# Tests of the gaps between groups


class Gap(NamedTuple):
    """A row of the `subgroup_tests` table. "Low" is the group that is behind."""

    attribute: str
    measure: Measure
    gap: float
    p_value: float
    test: str | None
    unit: str
    groups: int
    worst_group: str
    best_group: str
    detectable_gap: float
    uneven_counts: bool
    low_group: str | None = None
    high_group: str | None = None
    pair_gap: float = np.nan
    pair_low: float = np.nan
    pair_high: float = np.nan
    pair_error: float = np.nan
    pair_df: float = np.nan
    pair_detectable: float = np.nan
    p_over_models: float = np.nan
    adjusted_gap: float = np.nan
    adjusted_low: float = np.nan
    adjusted_high: float = np.nan
    low_crowd: float = np.nan
    high_crowd: float = np.nan
    low_rating_sd: float = np.nan
    high_rating_sd: float = np.nan


def _correct_gaps_over_models(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over attributes and models, and detectable gaps."""
    families = table.groupby(["dataset", "split", *Measure._fields], dropna=False)["p_value"]
    # Holm's correction holds the smallest p-value to Bonferroni's threshold. So a gap that is the
    # only real one is corrected for the number of tests times the number of pairs of groups.
    comparisons = families.transform("count") * table["groups"] * (table["groups"] - 1) / 2
    level = info.settings.confidence_level
    detectable = [
        inference.detectable(error, df, level, max(count, 1))
        for error, df, count in zip(table["pair_error"], table["pair_df"], comparisons, strict=True)
    ]
    return table.assign(
        p_over_models=families.transform(holm), pair_detectable=np.array(detectable, dtype=float)
    )


@table(
    "subgroup_tests",
    rows=Gap,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", *Measure._fields],
    finish=_correct_gaps_over_models,
    further=True,
)
def subgroup_tests(
    scorer: Scorer,
    model: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[Gap]:
    """Tests of whether a model scores higher in some groups than in others.

    For each attribute, it gives the gap between the best and the worst group.

    The test rests on `low_group` and `high_group`. Their gap has an interval that allows for that
    choice, and where it is significant, a value that is adjusted for typicality. `p_over_models` is
    corrected over attributes and models, and `pair_detectable` is the gap between the two that
    would then be found four times in five.
    `low_crowd`, `high_crowd`, `low_rating_sd` and `high_rating_sd` are those two groups' `crowd`
    and `rating_sd`. They and `adjusted_gap` describe a gap, and do not show its cause.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    contexts = Contexts(grouping, for_site)
    for breakdown in grouping.breakdowns:
        attribute = breakdown.attribute
        groups = list(score_groups(grouping, model, breakdown))
        if breakdown.within_prompts:
            has_uneven_counts = grouping.uneven_prompt_sizes(attribute)
        else:
            has_uneven_counts = grouping.uneven_counts(attribute)
        for measure in groups[0].estimates:
            comparable = _comparable_groups(groups, measure)
            if len(comparable) > 1:
                gap = _test_gap(contexts, model, attribute, measure, comparable)
                yield gap._replace(uneven_counts=has_uneven_counts)


def _comparable_groups(groups: list[Group], measure: Measure) -> list[Group]:
    """Return the groups that can be tested, or failing two of those, all that have a value."""
    with_value = [group for group in groups if not np.isnan(group.estimates[measure].value)]
    testable = [group for group in with_value if group.estimates[measure].replicates]
    return testable if len(testable) > 1 else with_value


def _test_gap(
    contexts: Contexts, model: str, attribute: Attribute, measure: Measure, groups: list[Group]
) -> Gap:
    """Test every pair of groups, and return a row about the pair that differs most clearly."""
    scorer = contexts.grouping.scorer
    level = scorer.settings.confidence_level
    sign = scorer.sign(measure.metric)
    test = inference.test_gaps([group.estimates[measure] for group in groups], level)
    worst_first = sorted(groups, key=lambda group: sign * group.estimates[measure].value)
    method = None
    if not np.isnan(test.p_value):
        method = f"smallest pairwise p × pairs, {scorer.method(measure.level)}"
    row = Gap(
        attribute=attribute.name,
        measure=measure,
        gap=test.gap,
        p_value=test.p_value,
        test=method,
        unit=attribute.unit,
        groups=len(groups),
        worst_group=worst_first[0].name,
        best_group=worst_first[-1].name,
        detectable_gap=test.detectable_gap,
        uneven_counts=False,
    )
    if test.pair is None:
        return row

    # Where lower values are better, it is the group with the larger value that is behind.
    smaller, larger = test.pair
    low = groups[smaller if sign > 0 else larger]
    high = groups[larger if sign > 0 else smaller]
    low_context = contexts.of(attribute, low, measure)
    high_context = contexts.of(attribute, high, measure)
    row = row._replace(
        low_group=low.name,
        high_group=high.name,
        pair_gap=test.contrast.difference,
        pair_low=test.contrast.ci_low,
        pair_high=test.contrast.ci_high,
        pair_error=test.error,
        pair_df=test.df,
        low_crowd=low_context.crowd,
        high_crowd=high_context.crowd,
        low_rating_sd=low_context.rating_sd,
        high_rating_sd=high_context.rating_sd,
    )

    user_scores = scorer.scores(model).users
    if user_scores is None or attribute.unit != "user" or not isinstance(scorer, RatingScorer):
        return row
    is_significant = test.p_value < 1 - level
    if not is_significant:
        return row
    in_low = attribute.codes == low.code
    in_high = attribute.codes == high.code
    adjusted = _gap_at_equal_typicality(scorer, user_scores, measure.metric, in_low, in_high)
    return row._replace(
        adjusted_gap=adjusted.difference,
        adjusted_low=adjusted.ci_low,
        adjusted_high=adjusted.ci_high,
    )


def _gap_at_equal_typicality(
    scorer: RatingScorer, scores: UserScores, metric: str, in_low: Bools, in_high: Bools
) -> Contrast:
    """Return how far one group of users is behind another, with typicality as a covariate.

    This is an analysis of covariance. It is NaN where a group has too few users, or where
    typicality is constant within the groups, so that the two cannot be told apart.
    """
    users = (in_low | in_high) & scores.scored & scorer.typicality.scored
    # Marking the group with the larger values makes its coefficient a positive gap.
    has_larger_values = in_high if scorer.sign(metric) > 0 else in_low
    design = np.column_stack([np.ones(len(users)), has_larger_values])[users]
    smaller_size = min((in_low & users).sum(), (in_high & users).sum())
    if smaller_size < MIN_UNITS or _rank_with_typicality(scorer, design, users, metric) < 3:
        return Contrast(np.nan)
    level = scorer.settings.confidence_level
    tests = coefficient_tests(design, users, scores, scorer.typicality, metric, level)
    return tests[1]  # after the intercept's


def _rank_with_typicality(scorer: RatingScorer, design: Floats, users: Bools, metric: str) -> int:
    """Return the rank of a design matrix once typicality is added as a column."""
    typicality = scorer.typicality.of(metric)[0]
    covariate = in_working_units(typicality[users])
    return int(np.linalg.matrix_rank(np.column_stack([design, covariate])))


# Each group's gain over a baseline


class GroupGain(NamedTuple):
    """A row of the `subgroup_gains` table."""

    attribute: str
    group: str
    measure: Measure
    contrast: Contrast
    n: int
    unit: str
    size: int


@table(
    "subgroup_gains",
    rows=GroupGain,
    sees="baseline",
    publish=merge_small_groups,
    holm=["dataset", "split", "model", *Measure._fields],
    further=True,
)
def subgroup_gains(
    scorer: Scorer,
    model: str,
    baseline: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[GroupGain]:
    """How far a model is ahead of a baseline model in each group.

    `p_adjusted` is corrected over a model's groups, of all the attributes in `by`.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    for breakdown in grouping.breakdowns:
        attribute = breakdown.attribute
        groups = score_groups(grouping, model, breakdown)
        baseline_groups = score_groups(grouping, baseline, breakdown)
        for group, baseline_group in zip(groups, baseline_groups, strict=True):
            for measure, estimate in group.estimates.items():
                if measure not in baseline_group.estimates:
                    continue
                yield GroupGain(
                    attribute=attribute.name,
                    group=group.name,
                    measure=measure,
                    contrast=scorer.compare(estimate, baseline_group.estimates[measure]),
                    n=estimate.n,
                    unit=attribute.unit,
                    size=group.size,
                )


class GainGap(NamedTuple):
    """A row of the `subgroup_gain_tests` table. "Low" is the group that gains less."""

    attribute: str
    measure: Measure
    low_group: str
    high_group: str
    gap: float
    ci_low: float
    ci_high: float
    p_value: float
    unit: str
    groups: int
    p_over_models: float = np.nan


def _correct_gain_gaps_over_models(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over attributes and models."""
    families = table.groupby(["dataset", "split", *Measure._fields], dropna=False)["p_value"]
    return table.assign(p_over_models=families.transform(holm))


@table(
    "subgroup_gain_tests",
    rows=GainGap,
    sees="baseline",
    publish="whole",  # a group that is small or hidden has no value, so it is in no test
    holm=["dataset", "split", "model", *Measure._fields],
    finish=_correct_gain_gaps_over_models,
    further=True,
)
def subgroup_gain_tests(
    scorer: Scorer,
    model: str,
    baseline: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[GainGap]:
    """Tests of whether a model's lead over a baseline model differs between groups.

    `gap` is how much more `high_group` gains than `low_group`. Those two differ most clearly, and
    the interval and `p_value` allow for that choice. `p_adjusted` is corrected over a model's
    attributes, and `p_over_models` over the models too.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    for breakdown in grouping.breakdowns:
        for measure, gains in _testable_gains(grouping, model, baseline, breakdown).items():
            test = inference.test_gaps(list(gains.values()), scorer.settings.confidence_level)
            if test.pair is None:
                continue
            names = list(gains)
            smaller, larger = test.pair
            # Where lower values are better, the group with the larger difference gains less.
            higher_is_better = scorer.sign(measure.metric) > 0
            yield GainGap(
                attribute=breakdown.attribute.name,
                measure=measure,
                low_group=names[smaller if higher_is_better else larger],
                high_group=names[larger if higher_is_better else smaller],
                gap=test.contrast.difference,
                ci_low=test.contrast.ci_low,
                ci_high=test.contrast.ci_high,
                p_value=test.p_value,
                unit=breakdown.attribute.unit,
                groups=len(gains),
            )


def _testable_gains(
    grouping: Grouping, model: str, baseline: str, breakdown: Breakdown
) -> dict[Measure, dict[str, Estimate]]:
    """Return the model minus the baseline, by measure and group, wherever that has an interval."""
    gains: dict[Measure, dict[str, Estimate]] = {}
    groups = score_groups(grouping, model, breakdown)
    baseline_groups = score_groups(grouping, baseline, breakdown)
    for group, baseline_group in zip(groups, baseline_groups, strict=True):
        for measure, estimate in group.estimates.items():
            if measure not in baseline_group.estimates:
                continue
            gain = paired_difference(estimate, baseline_group.estimates[measure])
            if gain.replicates is not None and not np.isnan(gain.value):
                gains.setdefault(measure, {})[group.name] = gain
    return gains


# The regression on all attributes of users


class Term(NamedTuple):
    """What a coefficient compares. The term for typicality has no groups."""

    attribute: str
    group: str | None = None
    reference_group: str | None = None


class _Dummy(NamedTuple):
    """A dummy variable: one group of an attribute, against that attribute's reference group."""

    attribute: Attribute
    code: int
    reference_code: int

    @property
    def term(self) -> Term:
        names = self.attribute.groups
        return Term(self.attribute.name, names[self.code], names[self.reference_code])

    def plain_gap(self, user_values: Floats) -> float:
        """Return the difference between the two groups' means, adjusted for nothing."""
        group_mean = np.nanmean(user_values[self.attribute.codes == self.code])
        reference_mean = np.nanmean(user_values[self.attribute.codes == self.reference_code])
        return float(group_mean - reference_mean)


class _RegressionPlan(NamedTuple):
    """The users and the variables of a regression."""

    users: Bools
    design: Floats
    """An intercept, then a column for each dummy. It has no columns if users are too few."""
    dummies: list[_Dummy]
    users_needed: int

    @property
    def is_feasible(self) -> bool:
        return bool(self.dummies) and self.users.sum() >= self.users_needed


def _users_needed(n_dummies: int) -> int:
    """Return how many users a regression takes. The intercept and typicality are terms too."""
    return USERS_PER_TERM * (n_dummies + 2)


def _candidate_dummies(attribute: Attribute, users: Bools, min_size: int) -> list[_Dummy]:
    """Return a dummy for each large group but the largest, which is the reference.

    Users in small or hidden groups have no dummy, so the fit counts them with the reference.
    """
    sizes: Ints = np.bincount(attribute.codes[users], minlength=len(attribute.groups))
    sizes[list(attribute.hidden)] = 0
    reference = int(sizes.argmax())
    large_groups = np.flatnonzero(sizes >= min_size).tolist()
    return [_Dummy(attribute, code, reference) for code in large_groups if code != reference]


def _plan_regression(
    scorer: RatingScorer, grouping: Grouping, scored: Bools
) -> _RegressionPlan | None:
    """Choose the users and the dummies. Return None if there are no attributes of users."""
    # A crossed attribute, such as age × gender, would only repeat the attributes in its `parts`.
    attributes = [
        attribute
        for attribute in grouping.attributes
        if attribute.unit == "user" and not attribute.parts
    ]
    if not attributes:
        return None
    users = scored & scorer.typicality.scored
    n_users = int(users.sum())
    candidates = []
    for attribute in attributes:
        candidates += _candidate_dummies(attribute, users, grouping.min_size)

    columns = [np.ones(n_users)]
    dummies: list[_Dummy] = []
    span = Span.of_everyone(n_users)
    for dummy in candidates:
        column = dummy.attribute.codes[users] == dummy.code
        wider_span = span.widened(column)
        # A column that the earlier ones determine would make the design singular.
        if wider_span is span:
            continue
        span = wider_span
        columns.append(column)
        dummies.append(dummy)
        if _users_needed(len(dummies)) > n_users:
            # No fit is possible, so the remaining candidates are counted without being examined.
            no_design = np.empty((n_users, 0))
            return _RegressionPlan(users, no_design, dummies, _users_needed(len(candidates)))
    return _RegressionPlan(users, np.column_stack(columns), dummies, _users_needed(len(dummies)))


class Coefficient(NamedTuple):
    """A row of the `regression` table."""

    term: Term
    measure: Measure
    coefficient: float
    ci_low: float
    ci_high: float
    p_value: float
    unadjusted: float | None
    n: int
    plain_gap: float | None
    p_over_models: float = np.nan


def _correct_groups_over_models(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over all models' coefficients for groups."""
    group_terms = table.dropna(subset="group")
    families = group_terms.groupby(["dataset", "split", "metric"])["p_value"]
    return table.assign(p_over_models=families.transform(holm))


@table(
    "regression",
    rows=Coefficient,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", "metric"],
    kind="ratings",
    finish=_correct_groups_over_models,
    further=True,
)
def regression(
    scorer: RatingScorer,
    model: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[Coefficient]:
    """How a model's score varies with each attribute of a user, holding the others fixed.

    `plain_gap` is the difference between the two groups' means. `p_adjusted` is corrected over
    a model's terms, and `p_over_models` over all models' terms that compare two groups.
    """
    scores = scorer.scores(model).users
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    if scores is None:
        return
    plan = _plan_regression(scorer, grouping, scores.scored)
    if plan is None or not plan.is_feasible:
        return
    for metric in scorer.metrics:
        yield from _coefficients(scorer, scores, plan, metric.name, for_site)


def _coefficients(
    scorer: RatingScorer, scores: UserScores, plan: _RegressionPlan, metric: str, for_site: bool
) -> Iterator[Coefficient]:
    """Fit one metric, and yield a row for each dummy and then one for typicality."""
    n_users, n_columns = plan.design.shape
    # If the attributes determine typicality, there is nothing to adjust for.
    if _rank_with_typicality(scorer, plan.design, plan.users, metric) == n_columns:
        return
    level = scorer.settings.confidence_level
    _, *adjusted_tests, typicality_test = coefficient_tests(
        plan.design, plan.users, scores, scorer.typicality, metric, level
    )
    _, *unadjusted_tests = coefficient_tests(plan.design, plan.users, scores, None, metric, level)

    def row(
        term: Term, test: Contrast, unadjusted: float | None, plain_gap: float | None
    ) -> Coefficient:
        if not scorer.settings.intervals:
            test = Contrast(test.difference)
        return Coefficient(
            term=term,
            measure=on_ratings("user", metric),
            coefficient=test.difference,
            ci_low=test.ci_low,
            ci_high=test.ci_high,
            p_value=test.p_value,
            unadjusted=unadjusted,
            n=n_users,
            plain_gap=plain_gap,
        )

    user_values = scores.of(metric)[0]
    for dummy, test, plain_test in zip(plan.dummies, adjusted_tests, unadjusted_tests, strict=True):
        # Beside the groups' means, the unadjusted fit would give away any user whom it leaves out.
        unadjusted = None if for_site else plain_test.difference
        yield row(dummy.term, test, unadjusted, dummy.plain_gap(user_values))
    yield row(Term("typicality"), typicality_test, None, None)


# Checks


@check("split", "ratings")
def subgroup_limits(scorer: RatingScorer) -> Iterator[Finding]:
    """Yield notes on groups with unequal numbers of ratings, and on a skipped regression."""
    if not scorer.info.has_users:
        return
    split = scorer.aligned_split.split
    grouping = Grouping(scorer)
    uneven = [
        attribute.name for attribute in grouping.attributes if grouping.uneven_counts(attribute)
    ]
    if uneven:
        yield finding(
            "note",
            "uneven_counts",
            f"In split “{split}”, users gave fewer ratings in some groups of {quoted(uneven)} "
            "than in others. A user’s SROCC tends to be lower when it rests on few ratings, so "
            "this alone can cause a gap. Pairwise accuracy compares these groups more fairly.",
        )

    _, _, has_varied_ratings = scorer.rankable
    plan = _plan_regression(scorer, grouping, has_varied_ratings)
    if plan is None or plan.is_feasible:
        return
    if plan.dummies:
        needed = f"about {plan.users_needed} users"
    else:
        needed = f"two groups of {scorer.settings.min_group_size} users"
    yield finding(
        "note",
        "regression_skipped",
        f"The regression on users’ attributes was skipped for split “{split}”. It needs "
        f"{needed}, and the split has {pluralise(int(plan.users.sum()), 'user')} that it can use. "
        "A user counts only if other people rated the same images."
        f"{UNPUBLISHED}Add raters, or ignore some attributes.",
    )


@check("split", "pairs")
def too_many_groups(scorer: Scorer) -> Iterator[Finding]:
    """Yield a note for each attribute whose groups of pairs are too many to score them all."""
    grouping = Grouping(scorer)
    for attribute in grouping.chosen:
        left_out = grouping.left_out(attribute)
        if left_out is None:
            continue
        pairs = grouping.size(attribute, left_out.rows)
        yield finding(
            "note",
            "too_many_groups",
            f"In split “{scorer.aligned_split.split}”, the pairs fall into "
            f"{limits.GROUPS + left_out.groups:,} groups by the {quoted([attribute.name])} of "
            f"their two images. Only the {limits.GROUPS} largest groups are scored and tested for "
            f"gaps. That leaves out {pluralise(left_out.groups, 'group')} with "
            f"{pluralise(pairs, 'pair')}. The overall results still use every pair."
            f"{UNPUBLISHED}To compare all pairs by group, add an attribute with fewer values.",
        )
