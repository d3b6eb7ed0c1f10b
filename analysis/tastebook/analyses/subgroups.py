"""Who does a model fail?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Floats, in_working_units, working_unit
from tastebook.core.columns import Measure, Value, on_ratings
from tastebook.core.data import Attribute
from tastebook.core.errors import pluralise, quoted
from tastebook.core.findings import Finding, finding
from tastebook.core.study import MIN_UNITS, StudyInfo
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer, keyed
from tastebook.engine.scoring import Estimates, Scorer
from tastebook.engine.table_spec import check, table
from tastebook.io import limits
from tastebook.stats import inference
from tastebook.stats.disclosure import Ledger, Span
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast, holm
from tastebook.stats.regression import coefficient_tests
from tastebook.stats.users import UserScores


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
    else:
        variance = ratings.groupby(rows["item"][keep]).mean().var()
    return float(np.sqrt(variance) * unit)


def _groups_that_isolate_raters(grouping: Grouping, has_crowd: Bools) -> set[tuple[str, int]]:
    """Return the attribute and code of each group whose crowd score the site must withhold.

    The site's groups are already safe for means over the users whom a model is scored on. But a
    user who shares too few images has no crowd score, so the crowd's means may be over other users.
    """
    scorer = grouping.scorer
    if np.array_equal(has_crowd, scorer.counted[0]):
        return set()
    ledger = Ledger(has_crowd)
    withheld: set[tuple[str, int]] = set()
    # The site's downloads have the study's own groups, whichever groups a page chooses.
    for source in (Grouping(scorer, for_site=True), grouping):
        withheld.clear()
        for attribute in source.attributes:
            if attribute.unit != "user":
                continue
            sizes = np.bincount(attribute.codes[has_crowd], minlength=len(attribute.groups))
            for code in np.flatnonzero(sizes >= source.min_size).tolist():
                if code in attribute.hidden or not ledger.admit(attribute.codes == code):
                    withheld.add((attribute.name, code))
    return withheld


class Contexts:
    """Gives the context of each group of a grouping, under the rule for small groups."""

    def __init__(self, grouping: Grouping, for_site: bool) -> None:
        self.grouping = grouping
        self.for_site = for_site
        self._withheld: set[tuple[str, int]] | None = None

    def of(self, attribute: Attribute, group: "Group", measure: Measure) -> Context:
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

    def _is_withheld(self, scorer: RatingScorer, attribute: Attribute, group: "Group") -> bool:
        if not self.for_site:
            return False
        if self._withheld is None:
            self._withheld = _groups_that_isolate_raters(self.grouping, scorer.typicality.scored)
        return (attribute.name, group.code) in self._withheld


USERS_PER_TERM = 10


class Term(NamedTuple):
    attribute: str
    group: str | None = None
    reference_group: str | None = None


class Plan(NamedTuple):
    """`design` has an intercept, and then a column for each of `terms`. `sides` marks each one's two groups."""

    users: Bools
    design: Floats
    terms: list[Term]
    typicality: UserScores
    sides: list[tuple[Bools, Bools]]
    needed: int
    """How many users the terms call for. Where that is too many, the design is left unfinished."""

    @property
    def feasible(self) -> bool:
        return bool(self.terms) and self.users.sum() >= self.needed


def adjusted_gap(
    scorer: RatingScorer, scores: UserScores, metric: str, low: Bools, high: Bools
) -> Contrast:
    """How far one group of users is behind another at equal typicality."""
    users = (low | high) & scores.scored & scorer.typicality.scored
    design = np.column_stack([np.ones(len(users)), high if scorer.sign(metric) > 0 else low])[users]
    full = np.column_stack([design, in_working_units(scorer.typicality.of(metric)[0][users])])
    if (
        min((low & users).sum(), (high & users).sum()) < MIN_UNITS
        or np.linalg.matrix_rank(full) < 3
    ):
        return Contrast(np.nan)
    level = scorer.settings.confidence_level
    return coefficient_tests(design, users, scores, scorer.typicality, metric, level)[1]


def plan(scorer: RatingScorer, grouping: Grouping, scored: Bools) -> Plan | None:
    """Return None where there are no attributes of users to regress on.

    Each attribute's largest group is its reference, which also takes in the groups that are too small for a term.
    A term that the earlier ones determine is left out.
    """
    chosen = [
        attribute
        for attribute in grouping.attributes
        if attribute.unit == "user" and not attribute.parts
    ]
    if not chosen:
        return None
    typicality = scorer.typicality
    users = scored & typicality.scored
    candidates, n = [], int(users.sum())
    for attribute in chosen:
        sizes = np.bincount(attribute.codes[users], minlength=len(attribute.groups))
        sizes[list(attribute.hidden)] = 0
        large = np.flatnonzero(sizes >= grouping.min_size)
        candidates += [
            (attribute, code, sizes.argmax()) for code in large if code != sizes.argmax()
        ]
    columns, span = [np.ones(n)], Span.of_everyone(n)
    terms: list[Term] = []
    sides = []
    for attribute, code, reference in candidates:
        if (wider := span.widened(column := attribute.codes[users] == code)) is not span:
            span, columns = wider, [*columns, column]
            terms.append(Term(attribute.name, attribute.groups[code], attribute.groups[reference]))
            sides.append((attribute.codes == code, attribute.codes == reference))
            if USERS_PER_TERM * (len(terms) + 2) > n:
                return Plan(
                    users,
                    np.empty((n, 0)),
                    terms,
                    typicality,
                    sides,
                    USERS_PER_TERM * (len(candidates) + 2),
                )
    return Plan(
        users, np.column_stack(columns), terms, typicality, sides, USERS_PER_TERM * (len(terms) + 2)
    )


_KEYS = ["dataset", "split", "model", "attribute", "level", "metric", "ties"]
_NO_CODE = -1


class Group(NamedTuple):
    """`size` counts users for an attribute of users, and else images or pairs. A small group's values are NaN."""

    code: int
    name: str
    size: int
    estimates: Estimates


def groups(grouping: Grouping, model: str, attribute: Attribute) -> Iterator[Group]:
    """Each table scores the groups anew: keeping their jackknife terms would take rows × attributes × models."""
    scorer, least = grouping.scorer, grouping.min_size
    users = scorer.scores(model).users
    for code, name, keep in grouping.members(attribute):
        if attribute.unit == "user" and users is not None:
            estimates = keyed("user", users.mean(attribute.codes == code))
            large = (size := estimates[scorer.headline].n) >= least
        else:
            estimates, size = (
                scorer.within(keep).headline_level(model),
                grouping.size(attribute, keep),
            )
            large = (
                grouping.is_large(attribute, keep)
                if users is None
                else size >= least
                and estimates[scorer.headline].n >= min(least, users.scored.sum())
            )
        if not large or code in attribute.hidden:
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
    """Replace each attribute's groups that have no value with one unnamed row, after its other groups."""
    if not (small := table["value" if "value" in table else "difference"].isna()).any():
        return table
    sums = table[small].groupby(_KEYS, dropna=False, sort=False)[["n", "size"]].transform("sum")
    largest = table[small].groupby(_KEYS[:4], sort=False)["size"].transform("max")
    name = np.where(largest < min_size, f"(groups under {min_size})", "(groups not shown)")
    merged = table[small].assign(group=name, n=sums["n"], size=sums["size"]).drop_duplicates(_KEYS)
    block = table.groupby(_KEYS[:4], sort=False).ngroup()
    both = pd.concat([table[~small], merged])
    return both.loc[block[both.index].sort_values(kind="stable").index].reset_index(drop=True)


class Subgroup(NamedTuple):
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
    """Values for each group of users, images or judgements. `size` counts the group in its `unit`.

    For a group of users, `crowd` is the value that the other raters' mean rating gets there. For a
    group of rated images or judgements, `rating_sd` is the standard deviation of its ratings:
    within users at the user level, and else between the images' means.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    contexts = Contexts(grouping, for_site)
    for attribute in grouping.attributes:
        for group in groups(grouping, model, attribute):
            for key, estimate in group.estimates.items():
                yield Subgroup(
                    attribute=attribute.name,
                    group=group.name,
                    measure=key,
                    value=scorer.value(estimate),
                    unit=attribute.unit,
                    size=group.size,
                    context=contexts.of(attribute, group, key),
                )


class Gap(NamedTuple):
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


def _over_models(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    family = table.groupby(["dataset", "split", *Measure._fields], dropna=False)["p_value"]
    tests = family.transform("count") * table["groups"] * (table["groups"] - 1) / 2
    least = [
        inference.detectable(error, df, info.settings.confidence_level, max(many, 1))
        for error, df, many in zip(table["pair_error"], table["pair_df"], tests, strict=True)
    ]
    return table.assign(
        p_over_models=family.transform(holm), pair_detectable=np.array(least, dtype=float)
    )


def _gap(
    contexts: Contexts, model: str, attribute: Attribute, key: Measure, found: list[Group]
) -> Gap:
    scorer = contexts.grouping.scorer
    sign = scorer.sign(key.metric)
    test = inference.test_gaps(
        [group.estimates[key] for group in found], scorer.settings.confidence_level
    )
    ranked = sorted(found, key=lambda group: sign * group.estimates[key].value)
    method = (
        None
        if np.isnan(test.p_value)
        else f"smallest pairwise p × pairs, {scorer.method(key.level)}"
    )
    about = attribute.unit, len(found), ranked[0].name, ranked[-1].name
    row = Gap(
        attribute.name, key, test.gap, test.p_value, method, *about, test.detectable_gap, False
    )
    if test.pair is None:
        return row
    low, high = (found[i] for i in test.pair[::sign])
    low_context = contexts.of(attribute, low, key)
    high_context = contexts.of(attribute, high, key)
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
    users, real = scorer.scores(model).users, test.p_value < 1 - scorer.settings.confidence_level
    if not (real and users and attribute.unit == "user" and isinstance(scorer, RatingScorer)):
        return row
    left = adjusted_gap(
        scorer, users, key.metric, attribute.codes == low.code, attribute.codes == high.code
    )
    return row._replace(
        adjusted_gap=left.difference, adjusted_low=left.ci_low, adjusted_high=left.ci_high
    )


@table(
    "subgroup_tests",
    rows=Gap,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", *Measure._fields],
    finish=_over_models,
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
    """For each attribute, the gap between its best and worst groups, and a test over all of them.

    The test rests on `low_group` and `high_group`. Their gap has an interval that allows for that choice, and where it
    is significant, a value that is adjusted for typicality. `p_over_models` is corrected over attributes and models,
    and `pair_detectable` is the gap between the two that would then be found four times in five.
    `low_crowd`, `high_crowd`, `low_rating_sd` and `high_rating_sd` are those two groups' `crowd`
    and `rating_sd`. They and `adjusted_gap` describe a gap, and do not show its cause.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    contexts = Contexts(grouping, for_site)
    for attribute in grouping.attributes:
        found, uneven = list(groups(grouping, model, attribute)), grouping.uneven_counts(attribute)
        for key in found[0].estimates:
            valued = [group for group in found if not np.isnan(group.estimates[key].value)]
            tested = [group for group in valued if group.estimates[key].replicates]
            if len(valued := tested if len(tested) > 1 else valued) > 1:
                yield _gap(contexts, model, attribute, key, valued)._replace(uneven_counts=uneven)


class Gain(NamedTuple):
    attribute: str
    group: str
    measure: Measure
    contrast: Contrast
    n: int
    unit: str
    size: int


@table(
    "subgroup_gains",
    rows=Gain,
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
) -> Iterator[Gain]:
    """Each group's paired difference: the model minus a baseline model.

    `p_adjusted` is corrected over a model's groups, of all the attributes in `by`.
    """
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    for attribute in grouping.attributes:
        for ours, theirs in zip(
            groups(grouping, model, attribute), groups(grouping, baseline, attribute), strict=True
        ):
            for key, estimate in ours.estimates.items():
                if key in theirs.estimates:
                    contrast = scorer.compare(estimate, theirs.estimates[key])
                    yield Gain(
                        attribute.name,
                        ours.name,
                        key,
                        contrast,
                        estimate.n,
                        attribute.unit,
                        ours.size,
                    )


class Coefficient(NamedTuple):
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
    """Per-user performance against all attributes at once, with and without adjusting for typicality.

    `plain_gap` is the difference between the two groups' means. `p_adjusted` is corrected over
    a model's terms, and `p_over_models` over all models' terms that compare two groups.
    """
    scores, settings, grouping = (
        scorer.scores(model).users,
        scorer.settings,
        Grouping(scorer, by, bands, min_group_size, for_site),
    )
    if (
        scores is None
        or (planned := plan(scorer, grouping, scores.scored)) is None
        or not planned.feasible
    ):
        return
    users, design, terms, typicality, sides, _ = planned
    for metric in (metric.name for metric in scorer.metrics):
        covariate = in_working_units(typicality.of(metric)[0][users])
        if np.linalg.matrix_rank(np.column_stack([design, covariate])) == design.shape[1]:
            continue
        level = settings.confidence_level
        adjusted = coefficient_tests(design, users, scores, typicality, metric, level)[1:]
        plain = coefficient_tests(design, users, scores, None, metric, level)[1:]
        # Beside the groups' means, the plain fit would give away any user whom it leaves out.
        before = [*(None if for_site else test.difference for test in plain), None]
        y = scores.of(metric)[0]
        gaps = [
            *(float(np.nanmean(y[group]) - np.nanmean(y[reference])) for group, reference in sides),
            None,
        ]
        for term, found, unadjusted, gap in zip(
            [*terms, Term("typicality")], adjusted, before, gaps, strict=True
        ):
            test = found if settings.intervals else Contrast(found.difference)
            yield Coefficient(term, on_ratings("user", metric), *test, unadjusted, len(design), gap)


@check("split", "ratings")
def subgroup_limits(scorer: RatingScorer) -> Iterator[Finding]:
    if not scorer.info.has_users:
        return
    split, grouping = scorer.aligned_split.split, Grouping(scorer)
    if uneven := [
        attribute.name for attribute in grouping.attributes if grouping.uneven_counts(attribute)
    ]:
        yield finding(
            "note",
            "uneven_counts",
            f"In split “{split}”, users have unequal numbers of ratings across the groups of {quoted(uneven)}. SROCC "
            "is biased low with few ratings, which can fake a gap. Compare these groups on pairwise accuracy.",
        )
    if (planned := plan(scorer, grouping, scorer.rankable[2])) and not planned.feasible:
        lack = (
            f"about {planned.needed} users"
            if planned.terms
            else f"two groups of {scorer.settings.min_group_size} users"
        )
        yield finding(
            "note",
            "regression_skipped",
            f"In split “{split}”, the regression on user attributes is skipped. It needs {lack} who share images with "
            f"others, and there are {pluralise(int(planned.users.sum()), 'such user')}. Add raters, or ignore some "
            "attributes.",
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
            f"their two images. Only the {limits.GROUPS} largest are scored and tested for gaps, "
            f"which leaves out {pluralise(left_out.groups, 'group')} with {pluralise(pairs, 'pair')}. "
            "Overall results still use every pair. To compare all pairs by group, add an "
            "attribute with fewer values.",
        )
