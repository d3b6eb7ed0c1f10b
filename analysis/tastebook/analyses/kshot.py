"""User-level metrics against the number of examples, on one query set."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import Value
from tastebook.core.episodes import draw_episodes
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.table_spec import table
from tastebook.stats.inference import Contrast
from tastebook.stats.users import UserScores


def _curve(scorer: RatingScorer, model: str) -> dict[int, UserScores]:
    """Per-user scores at each k. A model that takes no examples has the same ones throughout."""
    aligned_split, settings = scorer.aligned_split, scorer.settings
    if aligned_split.own_splits or scorer.headline.level != "user":
        return {}
    if model in aligned_split.curves:
        return scorer.curve(model)
    if aligned_split.queries is None:
        if aligned_split.split not in scorer.info.unseen:
            return {}
        kept = np.isin(
            aligned_split.dataset.splits[aligned_split.split]["source"],
            aligned_split.rows["source"],
        )
        scorer = RatingScorer(
            replace(
                aligned_split,
                queries=draw_episodes(aligned_split.dataset, aligned_split.split, settings).queries[
                    :, kept
                ],
            ),
            settings,
            scorer.metrics,
        )
    flat = scorer.by_user(model)
    return dict.fromkeys(aligned_split.ks or settings.ks, flat) if flat.scored.any() else {}


class Point(NamedTuple):
    k: int
    metric: str
    value: Value
    few_shot: bool
    gain: float = math.nan
    gain_low: float = math.nan
    gain_high: float = math.nan
    p_value: float = math.nan
    worse_share: float = math.nan
    sd_draws: float = math.nan
    rough: bool = False


@table(
    "kshot",
    rows=Point,
    sees="model",
    publish="whole",
    holm=["dataset", "split", "model", "metric"],
    kind="ratings",
    further=True,
)
def kshot(scorer: RatingScorer, model: str) -> Iterator[Point]:
    """User-level values against the number of examples, with the paired gain over the smallest.

    A gain is an improvement, so for a metric whose lower values are better it is the fall.
    `rough` marks a value whose interval leaves out what images do as examples.
    """
    if not (curve := _curve(scorer, model)):
        return
    start, few_shot = curve[min(curve)], model in scorer.aligned_split.curves
    before = start.mean()
    for k, scores in curve.items():
        rough = scorer.is_rough(model, k)
        for metric, estimate in scores.mean().items():
            point = Point(k, metric, scorer.value(estimate), few_shot)
            if few_shot and k > min(curve) and estimate.n:
                sign, both = scorer.sign(metric), (estimate, before[metric])
                gain = scorer.compare(*both[::sign])
                worse = (sign * scores.of(metric)[0] < sign * start.of(metric)[0] - 1e-12)[
                    scores.scored
                ]
                point = Point(k, metric, point.value, few_shot, *gain, float(worse.mean()))
            yield point._replace(sd_draws=scores.sd_draws(metric), rough=rough)


class Lead(NamedTuple):
    model_a: str
    model_b: str
    k: int
    metric: str
    contrast: Contrast


@table(
    "kshot_leads",
    rows=Lead,
    sees="panel",
    publish="whole",
    holm=["dataset", "split", "model_a", "metric"],
    kind="ratings",
    further=True,
)
def kshot_leads(scorer: RatingScorer) -> Iterator[Lead]:
    """At each k, how far a few-shot model (a) is ahead of the best model that takes no examples (b)."""
    if not (aligned_split := scorer.aligned_split).curves or scorer.headline.level != "user":
        return
    flat = {
        model: scorer.by_user(model).mean()
        for model in aligned_split.predictions
        if model not in aligned_split.curves
    }
    for model in aligned_split.curves if flat else ():
        for k, scores in scorer.curve(model).items():
            for metric, estimate in scores.mean().items():
                sign = scorer.sign(metric)
                _, rival = max((sign * found[metric].value, name) for name, found in flat.items())
                yield Lead(
                    model,
                    rival,
                    k,
                    metric,
                    scorer.compare(*(estimate, flat[rival][metric])[::sign]),
                )


class GroupPoint(NamedTuple):
    attribute: str
    group: str
    k: int
    metric: str
    value: Value


@table(
    "kshot_subgroups", rows=GroupPoint, sees="model", publish="whole", kind="ratings", further=True
)
def kshot_subgroups(
    scorer: RatingScorer,
    model: str,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[GroupPoint]:
    """The k-shot curves for each group of users that is large enough."""
    if model not in scorer.aligned_split.curves:
        return
    curve, grouping = _curve(scorer, model), Grouping(scorer, by, bands, min_group_size, for_site)
    for attribute in (attribute for attribute in grouping.attributes if attribute.unit == "user"):
        for (code, group), (k, scores) in product(enumerate(attribute.groups), curve.items()):
            for metric, estimate in scores.mean(attribute.codes == code).items():
                if estimate.n >= grouping.min_size and code not in attribute.hidden:
                    yield GroupPoint(attribute.name, group, k, metric, scorer.value(estimate))
