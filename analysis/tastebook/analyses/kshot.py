"""Learning curves: user-level metrics against the number of examples, k.

A few-shot model is shown k ratings of a new user, and is scored on others, the query rows. Every
model is scored on the same query rows at every k, so all the differences here are paired.
An episode is one such choice of a user's examples and query rows.
`chapters/kshot.py` words and draws these tables.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import Value
from tastebook.core.episodes import draw_episodes
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.table_spec import table
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast, with_upper_end_for_skew
from tastebook.stats.users import UserScores

# A user's value must fall by more than rounding error to count as worse.
_ROUNDING_ERROR = 1e-12
# With so few examples, a gain is small and skewed, and a symmetric interval lies too low.
_MOST_EXAMPLES_WITH_SKEW = 2


def _curve(scorer: RatingScorer, model: str) -> dict[int, UserScores]:
    """Return per-user scores by k. A model that takes no examples has the same ones at every k."""
    aligned_split = scorer.aligned_split
    # Models that chose their own query rows cannot be put on one curve.
    if aligned_split.own_splits or scorer.headline.level != "user":
        return {}
    if model in aligned_split.curves:
        return scorer.curve(model)

    if aligned_split.queries is None:
        if aligned_split.split not in scorer.info.unseen:
            return {}
        scorer = _on_query_rows(scorer)
    scores = scorer.by_user(model)
    if not scores.scored.any():
        return {}
    ks = aligned_split.ks if aligned_split.ks else scorer.settings.ks
    return dict.fromkeys(ks, scores)


def _on_query_rows(scorer: RatingScorer) -> RatingScorer:
    """Return a scorer for the query rows that a few-shot model would get.

    This is for a split that has no few-shot model, and so no query rows yet.
    """
    aligned_split = scorer.aligned_split
    dataset = aligned_split.dataset
    episodes = draw_episodes(dataset, aligned_split.split, scorer.settings)
    # Episodes cover the whole split, and alignment may have dropped some of its rows.
    all_rows = dataset.splits[aligned_split.split]
    is_aligned = np.isin(all_rows["source"], aligned_split.rows["source"])
    with_queries = replace(aligned_split, queries=episodes.queries[:, is_aligned])
    return RatingScorer(with_queries, scorer.settings, scorer.metrics)


def _improvement(scorer: RatingScorer, metric: str, new: Estimate, old: Estimate) -> Contrast:
    """Return the paired difference, signed so that it is positive where `new` is the better."""
    if scorer.sign(metric) > 0:
        return scorer.compare(new, old)
    return scorer.compare(old, new)


def _share_worse(scorer: RatingScorer, metric: str, new: UserScores, old: UserScores) -> float:
    """Return the share of scored users whose value is worse in `new` than in `old`."""
    sign = scorer.sign(metric)
    new_values = new.of(metric)[0]
    old_values = old.of(metric)[0]
    is_worse = sign * new_values < sign * old_values - _ROUNDING_ERROR
    return float(is_worse[new.scored].mean())


class Point(NamedTuple):
    """A row of the `kshot` table."""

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
    """Each model's score after seeing k examples from a user, and its gain from them.

    A gain is an improvement, so for a metric whose lower values are better it is the fall.
    `rough` marks a value whose interval does not allow for which images were the examples.
    """
    curve = _curve(scorer, model)
    if not curve:
        return
    is_few_shot = model in scorer.aligned_split.curves
    smallest_k = min(curve)
    first_estimates = curve[smallest_k].mean()

    for k, scores in curve.items():
        is_rough = scorer.is_rough(model, k)
        for metric, estimate in scores.mean().items():
            point = Point(
                k=k,
                metric=metric,
                value=scorer.value(estimate),
                few_shot=is_few_shot,
                sd_draws=scores.sd_draws(metric),
                rough=is_rough,
            )
            if is_few_shot and k > smallest_k and estimate.n:
                gain = _improvement(scorer, metric, estimate, first_estimates[metric])
                if k <= _MOST_EXAMPLES_WITH_SKEW:
                    gain = with_upper_end_for_skew(gain)
                point = point._replace(
                    gain=gain.difference,
                    gain_low=gain.ci_low,
                    gain_high=gain.ci_high,
                    p_value=gain.p_value,
                    worse_share=_share_worse(scorer, metric, scores, curve[smallest_k]),
                )
            yield point


class Lead(NamedTuple):
    """A row of the `kshot_leads` table."""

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
    """How far a model that sees k examples is ahead of the best model that sees none."""
    aligned_split = scorer.aligned_split
    if not aligned_split.curves or scorer.headline.level != "user":
        return
    rivals = {
        model: scorer.by_user(model).mean()
        for model in aligned_split.predictions
        if model not in aligned_split.curves
    }
    if not rivals:
        return

    for model in aligned_split.curves:
        for k, scores in scorer.curve(model).items():
            for metric, estimate in scores.mean().items():
                sign = scorer.sign(metric)
                # The name settles a tie, so that the order of the models does not.
                _, best = max((sign * rivals[name][metric].value, name) for name in rivals)
                lead = _improvement(scorer, metric, estimate, rivals[best][metric])
                yield Lead(model, best, k, metric, lead)


class GroupPoint(NamedTuple):
    """A row of the `kshot_subgroups` table."""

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
    """Each model's score after seeing k examples, in each group of users.

    Only the groups that are large enough are listed.
    """
    if model not in scorer.aligned_split.curves:
        return
    curve = _curve(scorer, model)
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    for attribute in grouping.attributes:
        if attribute.unit != "user":
            continue
        for code, group in enumerate(attribute.groups):
            # A hidden group is large, but subtracting it from others would isolate a few raters.
            if code in attribute.hidden:
                continue
            for k, scores in curve.items():
                for metric, estimate in scores.mean(attribute.codes == code).items():
                    if estimate.n >= grouping.min_size:
                        yield GroupPoint(attribute.name, group, k, metric, scorer.value(estimate))
