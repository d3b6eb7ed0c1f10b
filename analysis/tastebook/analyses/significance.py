"""Test which models differ, and plan a study that could tell them apart.

The table `comparisons` has a paired test for every two models, with Holm's correction. The table
`plan` treats the study as a pilot, and gives the intervals and power of larger ones.
`chapters/significance.py` puts both into words and figures.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import Measure
from tastebook.core.errors import InputError, as_list
from tastebook.core.study import StudyInfo
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast, holm
from tastebook.stats.planning import Pilot, Size, detectable_shift, holm_divisors, power

# Holm's correction is applied among the tests that agree in all of these columns.
_FAMILY = ["dataset", "split", "level", "metric", "ties"]


class Comparison(NamedTuple):
    """A row of `comparisons`. `_finish_comparisons` fills in what needs the other rows."""

    measure: Measure
    model_a: str
    model_b: str
    contrast: Contrast
    test: str | None
    family: str = "all pairs"
    equivalent: bool | None = None
    rough: str | None = None
    p_against_a: float = np.nan
    p_against_b: float = np.nan


def _against_reference(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with the reference model's comparisons corrected as a family of their own.

    They were chosen in advance, so they need not pay for the tests between the other models. Those
    keep the correction over all pairs.
    """
    reference = info.settings.reference
    with_reference = (table["model_a"] == reference) | (table["model_b"] == reference)
    if with_reference.any():
        families = table[with_reference].groupby(_FAMILY, dropna=False)
        table.loc[with_reference, "p_adjusted"] = families["p_value"].transform(holm)
        table.loc[with_reference, "family"] = "reference"
    return table


def _against_each_model(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with Holm's correction over each model's comparisons with all the others.

    A comparison belongs to two such families: that of its `model_a`, and that of its `model_b`.
    """
    as_a = table[_FAMILY].assign(model=table["model_a"])
    as_b = table[_FAMILY].assign(model=table["model_b"])
    families = pd.concat([as_a, as_b]).groupby([*_FAMILY, "model"], dropna=False)
    p_values = np.tile(table["p_value"].to_numpy(), 2)
    adjusted = np.full(len(p_values), np.nan)
    for positions in families.indices.values():
        adjusted[positions] = holm(p_values[positions])
    return table.assign(p_against_a=adjusted[: len(table)], p_against_b=adjusted[len(table) :])


def _finish_comparisons(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with equivalence marked, and with each further correction."""
    margin = info.settings.margin
    if margin:
        # Two models are equivalent only if the whole interval lies within the margin.
        within = (table["ci_low"] > -margin) & (table["ci_high"] < margin)
        table["equivalent"] = within.astype("boolean").where(table["ci_low"].notna())
    table = _against_each_model(table)
    return _against_reference(table, info)


@table(
    "comparisons",
    rows=Comparison,
    sees="pair",
    publish="whole",
    holm=_FAMILY,
    finish=_finish_comparisons,
    further=True,
)
def comparisons(scorer: Scorer, model_a: str, model_b: str) -> Iterator[Comparison]:
    """Tests of whether one model scores higher than another.

    There is a paired test for every two models. `difference` is a − b.

    `equivalent` says whether the interval lies within the study's `margin`. `rough` is, say,
    "30 prompts" where there are too few for a reliable test. `p_against_a` and `p_against_b` are
    corrected over all comparisons with that model, for a paper's table that takes it as its
    reference.
    """
    estimates_a = scorer.scores(model_a).estimates
    estimates_b = scorer.scores(model_b).estimates
    for measure, estimate_a in estimates_a.items():
        if measure not in estimates_b:
            continue
        estimate_b = estimates_b[measure]
        contrast = scorer.compare(estimate_a, estimate_b)
        if estimate_a.replicates and estimate_b.replicates:
            test = f"paired jackknife t test, {scorer.method(measure.level)}"
            yield Comparison(
                measure, model_a, model_b, contrast, test, rough=scorer.small_sample_warning
            )
        else:
            # Without jackknife replicates there is a difference, but no test.
            yield Comparison(measure, model_a, model_b, contrast, test=None)


# Planning a larger study

Counts = int | Sequence[int] | None
Pair = tuple[str, str | None]
"""Two models for a difference, or one model and None for its own interval."""

NOW = "as it is"
"""The `change` of the rows that describe the study at its present size."""

_DEFAULT_DIFFERENCE = 0.02

# A pilot's standard error is itself uncertain, so the power is also given at these multiples of it.
LARGER_ERROR = 1.4
SMALLER_ERROR = 0.7


class Planned(NamedTuple):
    """A row of `plan`."""

    model_a: str
    model_b: str | None
    users: int | None
    clusters: int | None
    per_user: int | None
    half_width: float
    power: float
    power_low: float
    power_high: float
    difference: float
    detectable: float
    change: str
    times: float
    measure: Measure
    tests: int | None


class _Sampled(NamedTuple):
    """Which of a study's sizes the intervals depend on. The fields are those of `Size`."""

    users: bool
    clusters: bool
    per_user: bool


class _Scenario(NamedTuple):
    """A size to plan for. `change` names what has grown, and `times` by how much."""

    change: str
    times: float
    size: Size


class _Design(NamedTuple):
    """One model, or two, in a study of one size, with the standard error that it would have."""

    pair: Pair
    scenario: _Scenario
    error: float
    df: float


class _Sensitivity(NamedTuple):
    power: float
    power_low: float
    power_high: float
    detectable: float


def _present_size(scorer: Scorer) -> Size:
    """Return the study's numbers of users, of clusters, and of clusters for each user."""
    layouts = scorer.layouts
    # Count the users who have a score of their own, or everyone if nobody has.
    counted = scorer.counted[0]
    if not counted.any():
        counted = np.ones_like(counted)

    # A cell is one user's judgements of one cluster. Its key is user × clusters + cluster.
    cell_keys = np.unique(np.concatenate([layout.cell_keys for layout in layouts]))
    user_of_cell = cell_keys // layouts[0].clusters
    clusters_of_user = np.bincount(user_of_cell, minlength=len(counted))[counted]
    if scorer.headline.level == "user":
        # The variance of a user's score goes as 1 / their clusters, so the mean is harmonic.
        per_user = 1 / np.mean(1 / clusters_of_user)
    else:
        per_user = clusters_of_user.mean()

    n_clusters = count_distinct(np.concatenate([layout.cluster for layout in layouts]))
    return Size(len(clusters_of_user), n_clusters, float(per_user))


def _usual_scenarios(now: Size, sampled: _Sampled) -> Iterator[_Scenario]:
    """Yield the study as it is, and then with each sampled size doubled and quadrupled."""
    yield _Scenario(NOW, 1, now)
    for times in (2, 4):
        if sampled.users:
            yield _Scenario("users", times, now._replace(users=now.users * times))
        if sampled.clusters:
            yield _Scenario("clusters", times, now._replace(clusters=now.clusters * times))
        if sampled.per_user:
            # Nobody can judge more clusters than there are, so this may take more clusters too.
            per_user = now.per_user * times
            size = Size(now.users, max(now.clusters, per_user), per_user)
            yield _Scenario("per_user", times, size)


def _check_counts(name: str, counts: Counts) -> None:
    if counts is None:
        return
    if not all(isinstance(count, Real) and float(count) >= 2 for count in as_list(counts)):
        raise InputError(f"{name}: {counts} is not a count of 2 or more. Give one, or a list.")


def _chosen_scenarios(
    now: Size, sampled: _Sampled, requested: Sequence[Counts]
) -> Iterator[_Scenario]:
    """Yield every combination of the requested counts, which come in the order of `Size`."""
    options = []
    for name, counts in zip(Size._fields, requested, strict=True):
        _check_counts(name, counts)
        if counts and getattr(sampled, name):
            options.append(as_list(counts))
        else:
            options.append([getattr(now, name)])

    for combination in product(*options):
        size = Size(*combination)
        if sampled.per_user:
            size = size._replace(per_user=min(size.per_user, size.clusters))
        yield _Scenario("chosen", math.nan, size)


def _corrections(scorer: Scorer, estimates: dict[str, Estimate]) -> dict[Pair, int]:
    """Return the number of tests that each pair is corrected for, in the families of `comparisons`.

    Holm's correction eases for each other comparison that is significant. A larger study may find
    more of those, so for it this number errs on the safe side.
    """
    p_values: dict[Pair, float] = {}
    for a, b in combinations(estimates, 2):
        p_values[a, b] = scorer.compare(estimates[a], estimates[b]).p_value
    all_pairs = [pair for pair, p_value in p_values.items() if not math.isnan(p_value)]
    with_reference = [pair for pair in all_pairs if scorer.settings.reference in pair]

    alpha = 1 - scorer.settings.confidence_level
    tests: dict[Pair, int] = {}
    for family in (all_pairs, with_reference):
        divisors = holm_divisors(np.array([p_values[pair] for pair in family]), alpha)
        tests.update(zip(family, divisors, strict=True))
    return tests


def _sensitivities(
    difference: float, errors: Floats, dfs: Floats, alphas: Floats
) -> list[_Sensitivity]:
    """Return what each test would find, or NaNs where there is no test or no error to scale up."""
    columns = np.full((len(errors), len(_Sensitivity._fields)), np.nan)
    testable = (errors > 0) & np.isfinite(alphas)
    if testable.any():
        error = errors[testable]
        df = dfs[testable]
        alpha = alphas[testable]
        columns[testable] = np.column_stack(
            [
                power(difference / error, df, alpha),
                power(difference / (error * LARGER_ERROR), df, alpha),
                power(difference / (error * SMALLER_ERROR), df, alpha),
                detectable_shift(df, alpha) * error,
            ]
        )
    return [_Sensitivity(*row) for row in columns.tolist()]


@table("plan", rows=Planned, sees="panel", publish="whole")
def plan(
    scorer: Scorer,
    *,
    users: Counts = None,
    clusters: Counts = None,
    per_user: Counts = None,
    difference: float | None = None,
) -> Iterator[Planned]:
    """How much more precise the results would be with more raters or more images.

    `model_b` is null for one model's interval, and a size is null where the intervals hold that
    factor fixed. The test is the one behind `p_adjusted` in `comparisons`: Holm's correction
    divides its level by `tests`, which counts this comparison and the others that are not settled.
    `detectable` is the difference that it finds four times in five, and `power` is for a true
    `difference`, by default the study's `margin` or 0.02. `power_low` and `power_high` are for an
    error 1.4 or 0.7 times the planned one, and are no confidence interval. All four are null where
    the difference between two models does not vary, as for identical models.
    """
    estimates = {}
    for model in scorer.aligned_split.predictions:
        estimate = scorer.scores(model).estimates[scorer.headline]
        if estimate.replicates:
            estimates[model] = estimate
    if not estimates:
        return
    if difference is None:
        difference = scorer.settings.margin if scorer.settings.margin else _DEFAULT_DIFFERENCE

    now = _present_size(scorer)
    over = scorer.over if scorer.info.has_users else "clusters"
    sampled = _Sampled(
        users=over != "clusters", clusters=over != "users", per_user=over == "two-way"
    )
    requested = (users, clusters, per_user)
    if any(counts is not None for counts in requested):
        scenarios = list(_chosen_scenarios(now, sampled, requested))
    else:
        scenarios = list(_usual_scenarios(now, sampled))

    pairs: list[Pair] = [(model, None) for model in estimates]
    pairs.extend(combinations(estimates, 2))
    designs = []
    for a, b in pairs:
        pilot = Pilot(now, estimates[a], estimates[b] if b else None)
        for scenario in scenarios:
            error, df = pilot.error(scenario.size)
            designs.append(_Design((a, b), scenario, error, df))

    # Every pair of models has a row for each size, so the distributions take all rows at once.
    alpha = 1 - scorer.settings.confidence_level
    tests = _corrections(scorer, estimates)
    errors = np.array([design.error for design in designs])
    dfs = np.array([design.df for design in designs])
    alphas = np.array([alpha / tests.get(design.pair, math.nan) for design in designs])
    half_widths = (stdtrit(dfs, 1 - alpha / 2) * errors).tolist()
    sensitivities = _sensitivities(difference, errors, dfs, alphas)

    for design, half_width, sensitivity in zip(designs, half_widths, sensitivities, strict=True):
        model_a, model_b = design.pair
        change, times, size = design.scenario
        yield Planned(
            model_a=model_a,
            model_b=model_b,
            users=round(size.users) if sampled.users else None,
            clusters=round(size.clusters) if sampled.clusters else None,
            per_user=round(size.per_user) if sampled.per_user else None,
            half_width=half_width,
            power=sensitivity.power,
            power_low=sensitivity.power_low,
            power_high=sensitivity.power_high,
            difference=difference,
            detectable=sensitivity.detectable,
            change=change,
            times=times,
            measure=scorer.headline,
            tests=tests.get(design.pair),
        )
