"""Which models differ?"""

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

_FAMILY = ["dataset", "split", "level", "metric", "ties"]


class Comparison(NamedTuple):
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
    """Correct the comparisons with a reference model as a family of their own. The others keep that of all pairs."""
    own = (table["model_a"] == info.settings.reference) | (
        table["model_b"] == info.settings.reference
    )
    if own.any():
        table.loc[own, "family"] = "reference"
        table.loc[own, "p_adjusted"] = (
            table[own].groupby(_FAMILY, dropna=False)["p_value"].transform(holm)
        )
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


def _finish(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    if margin := info.settings.margin:
        within = (table["ci_low"] > -margin) & (table["ci_high"] < margin)
        table["equivalent"] = within.astype("boolean").where(table["ci_low"].notna())
    return _against_reference(_against_each_model(table), info)


@table(
    "comparisons",
    rows=Comparison,
    sees="pair",
    publish="whole",
    holm=_FAMILY,
    finish=_finish,
    further=True,
)
def comparisons(scorer: Scorer, model_a: str, model_b: str) -> Iterator[Comparison]:
    """A paired test for every two models. `difference` is a − b.

    `equivalent` says whether the interval lies within the study's `margin`. `rough` names what there are few of.
    `p_against_a` and `p_against_b` are corrected over all comparisons with that model, for a
    paper's table that takes it as its reference.
    """
    a, b = scorer.scores(model_a).estimates, scorer.scores(model_b).estimates
    for key in (key for key in a if key in b):
        test = (
            f"paired jackknife t test, {scorer.method(key.level)}"
            if a[key].replicates and b[key].replicates
            else None
        )
        yield Comparison(
            key, model_a, model_b, scorer.compare(a[key], b[key]), test, rough=test and scorer.rough
        )


Counts = int | Sequence[int] | None
Pair = tuple[str, str | None]
NOW = "as it is"
_DIFFERENCE = 0.02
LARGER_ERROR = 1.4
SMALLER_ERROR = 0.7


class Planned(NamedTuple):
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


class _Design(NamedTuple):
    """One model, or two, in a study of one size."""

    pair: Pair
    change: str
    times: float
    size: Size
    error: float
    df: float


class _Sensitivity(NamedTuple):
    power: float
    power_low: float
    power_high: float
    detectable: float


def _size(scorer: Scorer) -> Size:
    """A user's value needs their own clusters, so there the mean is harmonic."""
    layouts, counted = scorer.layouts, scorer.counted[0]
    cells = np.unique(np.concatenate([layout.cell_keys for layout in layouts]))
    each = np.bincount(cells // layouts[0].clusters, minlength=len(counted))[
        counted if counted.any() else ~counted
    ]
    per_user = 1 / np.mean(1 / each) if scorer.headline.level == "user" else each.mean()
    return Size(
        len(each),
        count_distinct(np.concatenate([layout.cluster for layout in layouts])),
        float(per_user),
    )


def _larger(now: Size, sampled: list[bool]) -> Iterator[tuple[str, float, Size]]:
    """Nobody can judge more clusters than there are, so more ratings a rater may take more clusters too."""
    yield NOW, 1, now
    for times in (2, 4):
        each = now.per_user * times
        sizes = (
            now._replace(users=now.users * times),
            now._replace(clusters=now.clusters * times),
            Size(now.users, max(now.clusters, each), each),
        )
        yield from (
            (name, times, size)
            for name, size, counts in zip(Size._fields, sizes, sampled, strict=True)
            if counts
        )


def _chosen(
    now: Size, sampled: list[bool], asked: Sequence[Counts]
) -> Iterator[tuple[str, float, Size]]:
    for name, counts in zip(Size._fields, asked, strict=True):
        if counts is not None and not all(
            isinstance(one, Real) and float(one) >= 2 for one in as_list(counts)
        ):
            raise InputError(f"{name}: {counts} is not a count of 2 or more. Give one, or a list.")
    options = (
        as_list(counts) if counts and free else [own]
        for own, counts, free in zip(now, asked, sampled, strict=True)
    )
    for size in map(Size._make, product(*options)):
        yield (
            "chosen",
            math.nan,
            size._replace(per_user=min(size.per_user, size.clusters)) if sampled[2] else size,
        )


def _corrections(scorer: Scorer, estimates: dict[str, Estimate]) -> dict[Pair, int]:
    """Return the number of tests that each pair is corrected for, in the families of `comparisons`.

    A larger study may settle more of the other comparisons, so there this errs on the safe side.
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
    """The interval, and a paired test's power, with more raters, more clusters, or more clusters a rater.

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
        difference = scorer.settings.margin or _DIFFERENCE

    now = _size(scorer)
    over = scorer.over if scorer.info.has_users else "clusters"
    sampled = [over != "clusters", over != "users", over == "two-way"]
    counts = (users, clusters, per_user)
    if any(count is not None for count in counts):
        sizes = list(_chosen(now, sampled, counts))
    else:
        sizes = list(_larger(now, sampled))

    pairs: list[Pair] = [(model, None) for model in estimates]
    pairs.extend(combinations(estimates, 2))
    designs = []
    for a, b in pairs:
        pilot = Pilot(now, estimates[a], estimates[b] if b else None)
        for change, times, size in sizes:
            designs.append(_Design((a, b), change, times, size, *pilot.error(size)))

    # Every pair of models has a row for each size, so the distributions take all rows at once.
    alpha = 1 - scorer.settings.confidence_level
    tests = _corrections(scorer, estimates)
    errors = np.array([design.error for design in designs])
    dfs = np.array([design.df for design in designs])
    alphas = np.array([alpha / tests.get(design.pair, math.nan) for design in designs])
    half_widths = (stdtrit(dfs, 1 - alpha / 2) * errors).tolist()
    sensitivities = _sensitivities(difference, errors, dfs, alphas)

    for design, half_width, sensitivity in zip(designs, half_widths, sensitivities, strict=True):
        yield Planned(
            model_a=design.pair[0],
            model_b=design.pair[1],
            users=round(design.size.users) if sampled[0] else None,
            clusters=round(design.size.clusters) if sampled[1] else None,
            per_user=round(design.size.per_user) if sampled[2] else None,
            half_width=half_width,
            power=sensitivity.power,
            power_low=sensitivity.power_low,
            power_high=sensitivity.power_high,
            difference=difference,
            detectable=sensitivity.detectable,
            change=design.change,
            times=design.times,
            measure=scorer.headline,
            tests=tests.get(design.pair),
        )
