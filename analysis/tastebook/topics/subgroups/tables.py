"""A model's headline level by the attributes of users, items and judgements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import in_working_units
from tastebook.core.columns import Measure, Value, on_ratings
from tastebook.core.data import Attribute
from tastebook.core.study import StudyInfo
from tastebook.engine.declare import table
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats import inference
from tastebook.stats.holm import holm
from tastebook.stats.inference import Contrast
from tastebook.stats.regression import coefficient_tests
from tastebook.topics.subgroups.context import Context, Contexts
from tastebook.topics.subgroups.design import Term, adjusted_gap, plan
from tastebook.topics.subgroups.groups import Group, groups, merge_small_groups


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
    return table.assign(p_over_models=family.transform(holm), pair_detectable=np.array(least, dtype=float))


def _gap(contexts: Contexts, model: str, attribute: Attribute, key: Measure, found: list[Group]) -> Gap:
    scorer = contexts.grouping.scorer
    sign = scorer.sign(key.metric)
    test = inference.test_gaps([group.estimates[key] for group in found], scorer.settings.confidence_level)
    ranked = sorted(found, key=lambda group: sign * group.estimates[key].value)
    method = None if np.isnan(test.p_value) else f"smallest pairwise p × pairs, {scorer.method(key.level)}"
    about = attribute.unit, len(found), ranked[0].name, ranked[-1].name
    row = Gap(attribute.name, key, test.gap, test.p_value, method, *about, test.detectable_gap, False)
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
    left = adjusted_gap(scorer, users, key.metric, attribute.codes == low.code, attribute.codes == high.code)
    return row._replace(adjusted_gap=left.difference, adjusted_low=left.ci_low, adjusted_high=left.ci_high)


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
            tested = [group for group in valued if group.estimates[key].terms]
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
        for ours, theirs in zip(groups(grouping, model, attribute), groups(grouping, baseline, attribute), strict=True):
            for key, estimate in ours.estimates.items():
                if key in theirs.estimates:
                    contrast = scorer.compare(estimate, theirs.estimates[key])
                    yield Gain(attribute.name, ours.name, key, contrast, estimate.n, attribute.unit, ours.size)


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
    if scores is None or (planned := plan(scorer, grouping, scores.scored)) is None or not planned.feasible:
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
        gaps = [*(float(np.nanmean(y[group]) - np.nanmean(y[reference])) for group, reference in sides), None]
        for term, found, unadjusted, gap in zip([*terms, Term("typicality")], adjusted, before, gaps, strict=True):
            test = found if settings.intervals else Contrast(found.difference)
            yield Coefficient(term, on_ratings("user", metric), *test, unadjusted, len(design), gap)
