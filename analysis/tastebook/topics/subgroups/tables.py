"""A model's headline level by the attributes of users, items and judgements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import Measure, Value, on_ratings
from tastebook.engine.declare import table
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats import inference
from tastebook.stats.inference import Contrast, t_test
from tastebook.stats.regression import regress
from tastebook.topics.subgroups.design import Term, plan
from tastebook.topics.subgroups.groups import groups, merge_small_groups


class Subgroup(NamedTuple):
    attribute: str
    group: str
    measure: Measure
    value: Value
    unit: str
    size: int


@table("subgroups", rows=Subgroup, sees="model", publish=merge_small_groups, further=True)
def subgroups(
    scorer: Scorer, model: str, *, by: Chosen = None, bands: Cuts = None, min_group_size: int | None = None
) -> Iterator[Subgroup]:
    """Values for each group of users, images or judgements. `size` counts the group in its `unit`."""
    grouping = Grouping(scorer, by, bands, min_group_size)
    for attribute in grouping.attributes:
        for group in groups(grouping, model, attribute):
            for key, estimate in group.estimates.items():
                yield Subgroup(attribute.name, group.name, key, scorer.value(estimate), attribute.unit, group.size)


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


@table(
    "subgroup_tests",
    rows=Gap,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", *Measure._fields],
    further=True,
)
def subgroup_tests(
    scorer: Scorer, model: str, *, by: Chosen = None, bands: Cuts = None, min_group_size: int | None = None
) -> Iterator[Gap]:
    """For each attribute, the gap between its best and worst groups, and a test over all of them."""
    grouping = Grouping(scorer, by, bands, min_group_size)
    for attribute in grouping.attributes:
        found, uneven = list(groups(grouping, model, attribute)), grouping.uneven_counts(attribute)
        for key in found[0].estimates:
            valued = {group.name: group.estimates[key] for group in found if not np.isnan(group.estimates[key].value)}
            tested = {name: estimate for name, estimate in valued.items() if estimate.terms}
            valued = tested if len(tested) > 1 else valued
            if len(valued) < 2:
                continue
            test = inference.test_gaps(list(valued.values()), scorer.settings.confidence_level)
            ranked = sorted(valued, key=lambda name: scorer.sign(key.metric) * valued[name].value)
            method = None if np.isnan(test.p_value) else f"smallest pairwise p × pairs, {scorer.method(key.level)}"
            about = attribute.unit, len(valued), ranked[0], ranked[-1]
            yield Gap(attribute.name, key, test.gap, test.p_value, method, *about, test.detectable_gap, uneven)


class Gain(NamedTuple):
    attribute: str
    group: str
    measure: Measure
    contrast: Contrast
    n: int
    unit: str
    size: int


@table("subgroup_gains", rows=Gain, sees="baseline", publish=merge_small_groups, further=True)
def subgroup_gains(
    scorer: Scorer,
    model: str,
    baseline: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
) -> Iterator[Gain]:
    """Each group's paired difference: the model minus a baseline model."""
    grouping = Grouping(scorer, by, bands, min_group_size)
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


@table(
    "regression",
    rows=Coefficient,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", "metric"],
    kind="ratings",
    further=True,
)
def regression(
    scorer: RatingScorer, model: str, *, by: Chosen = None, bands: Cuts = None, min_group_size: int | None = None
) -> Iterator[Coefficient]:
    """Per-user performance against all attributes at once, with and without adjusting for typicality."""
    scores, settings, grouping = (
        scorer.scores(model).users,
        scorer.settings,
        Grouping(scorer, by, bands, min_group_size),
    )
    if scores is None or (planned := plan(scorer, grouping, scores.scored)) is None or not planned.feasible:
        return
    users, design, terms, typicality = planned
    for metric in (metric.name for metric in scorer.metrics):
        if np.linalg.matrix_rank(np.column_stack([design, typicality.of(metric)[0][users]])) == design.shape[1]:
            continue
        adjusted, plain = (regress(design, users, scores, covariate, metric)[1:] for covariate in (typicality, None))
        before = [*(coefficient for coefficient, _, _ in plain), None]
        for term, found, unadjusted in zip([*terms, Term("typicality")], adjusted, before, strict=True):
            test = t_test(*found, settings.confidence_level) if settings.intervals else Contrast(found[0])
            yield Coefficient(term, on_ratings("user", metric), *test, unadjusted, len(design))
