"""The interval and the power of larger studies."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from numbers import Real
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import count_distinct
from tastebook.core.columns import Measure
from tastebook.core.errors import InputError, as_list
from tastebook.engine.declare import table
from tastebook.engine.scoring import Scorer
from tastebook.stats.inference import detectable, t_quantile
from tastebook.stats.planning import Pilot, Size, power

Counts = int | Sequence[int] | None
NOW, _DIFFERENCE = "as it is", 0.02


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


def _size(scorer: Scorer) -> Size:
    """A user's value needs their own clusters, so there the mean is harmonic."""
    layouts, counted = scorer.layouts, scorer.counted[0]
    cells = np.unique(np.concatenate([layout.cell_keys for layout in layouts]))
    each = np.bincount(cells // layouts[0].clusters, minlength=len(counted))[counted if counted.any() else ~counted]
    per_user = 1 / np.mean(1 / each) if scorer.headline.level == "user" else each.mean()
    return Size(len(each), count_distinct(np.concatenate([layout.cluster for layout in layouts])), float(per_user))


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
            (name, times, size) for name, size, counts in zip(Size._fields, sizes, sampled, strict=True) if counts
        )


def _chosen(now: Size, sampled: list[bool], asked: Sequence[Counts]) -> Iterator[tuple[str, float, Size]]:
    for name, counts in zip(Size._fields, asked, strict=True):
        if counts is not None and not all(isinstance(one, Real) and float(one) >= 2 for one in as_list(counts)):
            raise InputError(f"{name}: {counts} is not a count of 2 or more. Give one, or a list.")
    options = (
        as_list(counts) if counts and free else [own] for own, counts, free in zip(now, asked, sampled, strict=True)
    )
    for size in map(Size._make, product(*options)):
        yield "chosen", math.nan, size._replace(per_user=min(size.per_user, size.clusters)) if sampled[2] else size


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

    `model_b` is null for one model's interval, and a size is null where the intervals hold that factor fixed. `power`
    is for a true `difference`, by default the study's `margin` or 0.02, and its range for an error 1.4 or 0.7 times
    the planned one. `detectable` is the difference that one uncorrected test finds four times in five.
    """
    estimates = {model: scorer.scores(model).estimates[scorer.headline] for model in scorer.panel.predictions}
    if not (estimates := {model: estimate for model, estimate in estimates.items() if estimate.terms}):
        return
    now, level, asked = _size(scorer), scorer.settings.confidence_level, (users, clusters, per_user)
    over = scorer.over if scorer.info.has_users else "clusters"
    sampled = [over != "clusters", over != "users", over == "two-way"]
    sizes = list(_chosen(now, sampled, asked) if any(one is not None for one in asked) else _larger(now, sampled))
    true = difference if difference is not None else scorer.settings.margin or _DIFFERENCE
    for a, b in [*((model, None) for model in estimates), *combinations(estimates, 2)]:
        pilot = Pilot(now, estimates[a], estimates[b] if b else None)
        for change, times, size in sizes:
            error, df = pilot.error(size)
            u, c, m = (round(one) if counts else None for one, counts in zip(size, sampled, strict=True))
            usual, low, high = (power(true, error * factor, df, level) if b else math.nan for factor in (1, 1.4, 0.7))
            least = detectable(error, df, level) if b else math.nan
            yield Planned(
                a,
                b,
                u,
                c,
                m,
                t_quantile(df, level) * error,
                usual,
                low,
                high,
                true,
                least,
                change,
                times,
                scorer.headline,
            )
