"""Best of N, and the generators as people and each model rank them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tastebook.core.columns import Value
from tastebook.engine.declare import table
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats import means
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import correlations
from tastebook.stats.selection import bounded_interval, picked
from tastebook.topics.selection.generators import Field
from tastebook.topics.selection.published import picks_expose_raters, publishable_generators

_MOST_CANDIDATES = 32


def _candidates(scorer: RatingScorer, model: str) -> range:
    """Up to the median prompt's number of images."""
    if scorer.panel.split not in scorer.info.by_prompt:
        return range(0)
    sizes = (
        np.unique(scorer.item_means(model, 0, draw)[2], return_counts=True)[1] for draw in range(len(scorer.draws))
    )
    most = min(_MOST_CANDIDATES, *(int(np.median(each)) for each in sizes))
    return range(1, most + 1 if most > 1 else 0)


def _best_of(scorer: RatingScorer, model: str, n: int, most: int, *, by_ratings: bool = False) -> Estimate:
    def estimate(run: int, draw: int) -> Estimate:
        x, y, prompt = scorer.item_means(model, run, draw)
        size = scorer.panel.dataset.clusters
        large = np.bincount(prompt, minlength=size) >= most
        x, y, prompt = x[large[prompt]], y[large[prompt]], prompt[large[prompt]]
        values = np.bincount(prompt, y * picked(y if by_ratings else x, prompt, n), size).astype(float)
        return means.mean(
            values,
            large.astype(float),
            Layout(np.zeros(size, np.int64), np.arange(size), 1, size),
            scorer.over,
            "plain",
        )

    return scorer.across(model, estimate)


class Pick(NamedTuple):
    candidates: int
    value: Value
    random: float
    best: float
    gain: float
    gain_low: float
    gain_high: float


@table("selection", rows=Pick, sees="model", publish="whole", kind="ratings")
def selection(scorer: RatingScorer, model: str, *, for_site: bool = False) -> Iterator[Pick]:
    """The mean rating of the image that a model picks from so many of a prompt's, and its gain over a random pick.

    `best` picks by the ratings themselves, whose noise flatters it. The same `n` prompts count throughout.
    """
    if candidates := _candidates(scorer, model):
        if for_site and picks_expose_raters(scorer, candidates[-1]):
            return
        best_of = partial(_best_of, scorer, model, most=candidates[-1])
        random = best_of(1)
        # No scale is declared, so its ends are the lowest and highest ratings in the split.
        ratings = scorer.panel.rows["rating"]
        lowest = float(ratings.min())
        highest = float(ratings.max())
        for n in candidates:
            pick = best_of(n)
            best = best_of(n, by_ratings=True)
            low, high = bounded_interval(pick, lowest, highest, scorer.settings.confidence_level)
            value = Value(pick.value, low, high, pick.n)
            yield Pick(n, value, random.value, best.value, *scorer.compare(pick, random)[:3])


class PickDifference(NamedTuple):
    candidates: int
    contrast: Contrast


@table(
    "selection_comparisons",
    rows=PickDifference,
    sees="pair",
    publish="whole",
    kind="ratings",
    holm=["dataset", "split", "candidates"],
)
def selection_comparisons(scorer: RatingScorer, model_a: str, model_b: str) -> Iterator[PickDifference]:
    """Paired tests of best of N, at 2 and at the most candidates. `difference` is a − b."""
    candidates = scorer.remembered(_candidates, model_a)
    if not candidates:
        return
    most = candidates[-1]
    for n in dict.fromkeys([2, most]):
        picks_a = scorer.remembered(_best_of, model_a, n, most)
        picks_b = scorer.remembered(_best_of, model_b, n, most)
        yield PickDifference(n, scorer.compare(picks_a, picks_b))


class Standing(NamedTuple):
    model: str | None
    generator: str
    statistic: str
    value: Value
    rank_low: int | None
    rank_high: int | None


@table("generators", rows=Standing, sees="panel", publish=lambda table, min_size: table[table["n"] >= min_size])
def generators(scorer: Scorer, *, for_site: bool = False) -> Iterator[Standing]:
    """Each generator's mean over its images, or its Bradley–Terry log-strength. `model` is null for people."""
    field, level = Field(scorer), scorer.settings.confidence_level
    shown = publishable_generators(scorer) if for_site and field.names else set(field.names)
    for model in (None, *scorer.panel.predictions):
        if found := field.people() if model is None else field.by_model(model):
            beats, statistic = found.beats(1 - level), "mean" if scorer.info.kind == "ratings" else "strength"
            for i, (name, weights) in enumerate(zip(field.names, np.eye(len(beats)), strict=True)):
                if name not in shown:
                    continue
                value, low, high, _ = found.contrast(weights, level) if found.bounded else Contrast(np.nan)
                ranks = (1 + beats[:, i].sum(), len(beats) - beats[i].sum()) if found.covariances else (None, None)
                yield Standing(model, name, statistic, Value(value, low, high, found.n[i]), *ranks)


class Concord(NamedTuple):
    krcc: float
    inversions: int | None
    inverted: str


@table("generator_agreement", rows=Concord, sees="model", publish="whole")
def generator_agreement(scorer: Scorer, model: str) -> Iterator[Concord]:
    """Kendall's tau-b between people's ranking of the generators and a model's, and the significant inversions."""
    field = Field(scorer)
    if (people := field.people()) and (own := field.by_model(model)):
        found = [f"{field.names[i]} above {field.names[j]}" for i, j in field.inversions(people, own)]
        by_model = (own.values / own.unit).round(10)
        by_people = (people.values / people.unit).round(10)
        tau = correlations(by_model, by_people)["krcc"]
        yield Concord(tau, len(found) if people.covariances and own.covariances else None, "; ".join(found))
