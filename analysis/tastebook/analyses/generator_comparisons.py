"""Test the difference between every two generators, in people's judgement and in each model's.

A generator is the system that made an image. `selection.py` gives each generator a range of
possible ranks, from the same values and covariances as are used here. So the two always agree on
which differences are significant.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tastebook.analyses.selection import GeneratorRanker, publishable_generators
from tastebook.core.data import NOT_GIVEN
from tastebook.core.study import Over
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.stats.layout import Layout
from tastebook.stats.standings import Standings, mean_standings
from tastebook.study.entities import linked_items

ImageSet = Literal["judged", "with_unjudged"]


class GeneratorDifference(NamedTuple):
    """A row of `generator_comparisons`."""

    model: str | None
    images: ImageSet
    statistic: str
    generator_a: str
    generator_b: str
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    p_adjusted: float
    n_a: int
    n_b: int


class _Ranking(NamedTuple):
    """The generators' values by people (where `model` is None) or by a model."""

    model: str | None
    images: ImageSet
    statistic: str
    names: list[str]
    standings: Standings


def _without_small_generators(rows: pd.DataFrame, min_size: int) -> pd.DataFrame:
    return rows[(rows["n_a"] >= min_size) & (rows["n_b"] >= min_size)]


@table(
    "generator_comparisons",
    rows=GeneratorDifference,
    sees="panel",
    publish=_without_small_generators,
)
def generator_comparisons(
    scorer: Scorer, *, for_site: bool = False
) -> Iterator[GeneratorDifference]:
    """Tests of whether one image generator is better than another.

    Paired tests of every two generators' means or log-strengths. `difference` is a − b.

    `model` is null for people. Where `images` is `with_unjudged`, a model's mean scores also count
    the images that nobody judged: that is the model's opinion, and not people's.
    """
    # A withheld generator's value would follow from its difference with any that is shown.
    withheld = _withheld_generators(scorer) if for_site else set()
    for ranking in _rankings(scorer):
        yield from _differences(ranking, withheld, scorer.settings.confidence_level)


def _generator_of_items(scorer: Scorer) -> pd.Series | None:
    """Return the name of each item's generator, or None if the data set has no generators."""
    for attribute in scorer.aligned_split.dataset.attributes:
        if attribute.name == "generator" and attribute.unit == "item":
            return pd.Series(np.array(attribute.groups, dtype=object)[attribute.codes])
    return None


def _withheld_generators(scorer: Scorer) -> set[str]:
    """Name the generators that people judged in this split, and whose values a site omits."""
    generator = _generator_of_items(scorer)
    if generator is None:
        return set()
    rows = scorer.aligned_split.rows
    items = np.concatenate([rows[side] for side in ("item", "item_b") if side in rows.columns])
    return set(generator.iloc[np.unique(items)]) - publishable_generators(scorer)


def _rankings(scorer: Scorer) -> Iterator[_Ranking]:
    """Yield people's ranking of the generators, and then each model's."""
    ranker = GeneratorRanker(scorer)
    statistic = "mean" if scorer.info.kind == "ratings" else "strength"
    for model in (None, *scorer.aligned_split.predictions):
        standings = ranker.by_people() if model is None else ranker.by_model(model)
        # A generator that never loses has an infinite strength, which a finding reports.
        if standings is not None and standings.bounded:
            yield _Ranking(model, "judged", statistic, ranker.names, standings)
        if model is not None:
            with_unjudged = _ranking_with_unjudged(scorer, model)
            if with_unjudged is not None:
                yield with_unjudged


def _differences(
    ranking: _Ranking, withheld: set[str], confidence_level: float
) -> Iterator[GeneratorDifference]:
    """Return a row for every two generators, of which neither is withheld."""
    standings = ranking.standings
    names = np.array(ranking.names, dtype=object)
    is_shown = np.array([name not in withheld for name in names])
    first, second = np.nonzero(np.triu(np.outer(is_shown, is_shown), 1))
    tests = standings.differences(first, second, confidence_level)
    # Holm's correction is over all pairs, so that withholding a generator changes no p-value.
    p_adjusted = standings.p_values[first, second]

    columns = [names[first], names[second], *tests, p_adjusted]
    columns += [standings.n[first], standings.n[second]]
    return map(
        GeneratorDifference,
        repeat(ranking.model),
        repeat(ranking.images),
        repeat(ranking.statistic),
        *(column.tolist() for column in columns),
    )


# A model's opinion, with the images that nobody judged


def _ranking_with_unjudged(scorer: Scorer, model: str) -> _Ranking | None:
    """Return a model's mean score of each generator, over the split's images and unjudged ones.

    The judged images count too, so that a new generator, which nobody has judged, can be set
    against an old one, all of whose images were.
    """
    aligned_split = scorer.aligned_split
    unjudged = aligned_split.unjudged.get(model)
    generator_of_items = _generator_of_items(scorer)
    # Runs with test rows of their own have not all scored the same images.
    if unjudged is None or generator_of_items is None or aligned_split.own_splits:
        return None

    # List the judged images, once for each row and side that they are in.
    prediction = aligned_split.predictions[model]
    rows = aligned_split.rows
    has_score = prediction.present[0]
    if prediction.filled is not None:
        has_score = has_score & ~prediction.filled
    rows = rows.take(has_score)
    sides = [rows[side] for side in ("item", "item_b") if side in rows.columns]
    item = np.stack(sides, axis=1).ravel()
    row_scores = prediction.values[:, 0, has_score].reshape(prediction.runs, -1)
    judged, first_use = np.unique(item, return_index=True)

    scores = np.hstack([row_scores[:, first_use], unjudged.scores])
    generator = np.array([*generator_of_items.iloc[judged], *unjudged.generators], dtype=object)

    # Pairs may have clusters that the items table does not know of. Prompts that share one of
    # those are a single cluster here.
    prompt = np.append(unjudged.prompts_of_judged[judged], unjudged.prompts)
    n_prompts = max(unjudged.prompts_of_judged.max(), unjudged.prompts.max()) + 1
    row_clusters = n_prompts + rows["cluster"].repeat(len(sides))
    n_nodes = n_prompts + aligned_split.dataset.clusters
    cluster = linked_items(unjudged.prompts_of_judged[item], row_clusters, n_nodes)[prompt]

    # A `Layout` wants its rows sorted by cluster.
    kept = np.flatnonzero(generator != NOT_GIVEN)
    kept = kept[np.argsort(cluster[kept], kind="stable")]
    scores = scores[:, kept]
    codes, names = pd.factorize(generator[kept], sort=True)
    if len(names) < 2:
        return None
    image = np.arange(len(kept))
    layout = Layout(np.zeros_like(image), cluster[kept], 1, n_nodes)

    # No rater is involved, so only the prompts and the training runs are samples.
    over: Over | None = "clusters" if scorer.over else None
    standings = mean_standings(scores.mean(axis=0), codes, image, layout, len(names), over)
    if len(scores) > 1 and scorer.source(model) is not None:
        by_run = [np.bincount(codes, of_run) / standings.n for of_run in scores]
        standings = replace(standings, runs=np.array(by_run))
    return _Ranking(model, "with_unjudged", "mean", list(names), standings)
