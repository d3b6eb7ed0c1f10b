"""Where is each model right, and where wrong?"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import TIE, Value
from tastebook.core.findings import Finding, finding
from tastebook.engine.item_means import withheld_bins
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats import curves, means
from tastebook.stats.estimate import Estimate, Scale
from tastebook.stats.ratings import group_means

Cut = Callable[[int, int], tuple[Floats, Ints]]
"""Gives the rows' values and their bins, for a run and a draw."""


class Point(NamedTuple):
    diagnostic: str
    bin: str | None
    position: float | None
    value: Value


def _quantile_bins(values: Floats, bins: int) -> Ints:
    """Equal values share a bin, so that row order cannot matter."""
    ordered = np.sort(values)
    middle = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return middle * bins // (2 * max(len(values), 1))


def _binned(
    scorer: Scorer, model: str, name: str, bins: int, cut: Cut, scale: Scale, for_site: bool
) -> Iterator[Point]:
    cut = cache(cut)
    # The report speaks of a curve's two ends, so a curve is published whole or not at all.
    if for_site and withheld_bins(scorer, model, lambda run, draw: cut(run, draw)[1], bins).any():
        return

    def estimate(i: int, run: int, draw: int) -> Estimate:
        values, places = cut(run, draw)
        return means.mean(values, (places == i) * 1.0, scorer.layouts[draw], scorer.over, scale)

    for i in range(bins):
        if (found := scorer.across(model, partial(estimate, i))).n:
            yield Point(
                name,
                f"{100 * i // bins}–{100 * (i + 1) // bins}%",
                100 * (i + 0.5) / bins,
                scorer.value(found),
            )


def _margins(rating: Floats) -> tuple[Floats, Floats]:
    """The lower edges of the margin bins, and the margin that each stands for."""
    if (points := curves.scale_points(rating)) is not None and len(points) > 1:
        margins = np.median(np.diff(points)) * np.arange(1, len(points))
        return np.append(0, (margins[1:] + margins[:-1]) / 2), margins
    step = float(np.ptp(rating)) / 8
    edges = np.linspace(0, 5 * step, 6)
    return edges, edges + step / 2


def _on_ratings(scorer: RatingScorer, model: str, for_site: bool) -> Iterator[Point]:
    (edges, margins), size = (
        _margins(scorer.aligned_split.rows["rating"]),
        len(scorer.aligned_split.dataset.items),
    )
    by_margin, fitted = [], []
    for run, draw in chain(*scorer.run_draw_pairs(model)):
        x, rows = scorer.outputs(model, run, draw), scorer.draws[draw][1]
        by_margin.append(curves.accuracy_by_margin(x, rows["rating"], scorer.layouts[draw], edges))
        mean_x, mean_y = (
            group_means(one, rows["item"], size)[np.unique(rows["item"])]
            for one in (x, rows["rating"])
        )
        fitted.append((curves.logistic_plcc(mean_x, mean_y), len(mean_x)))

    def deciles(run: int, draw: int) -> tuple[Floats, Ints]:
        return scorer.draws[draw][1]["rating"], _quantile_bins(scorer.outputs(model, run, draw), 10)

    for margin, (accuracy, n) in zip(margins, np.mean(by_margin, axis=0).T, strict=True):
        if not np.isnan(accuracy):
            yield Point("accuracy_by_margin", f"{margin:.3g}", margin, Value(accuracy, n=round(n)))
    yield from _binned(scorer, model, "rating_by_prediction", 10, deciles, "plain", for_site)
    plcc, n = np.mean(fitted, axis=0)
    yield Point("plcc_after_logistic_fit", "population", None, Value(plcc, n=round(n)))


def first_position(scorer: PairScorer, model: str) -> Estimate:
    """How often a model picks the first image, with the pairs that people gave to each side weighted equally.

    It is one half for a model with no favourite position, however accurate it is and whichever side tends to win.
    """

    def estimate(run: int, draw: int) -> Estimate:
        (choices, shares), label = scorer.answers(model, run, draw), scorer.draws[draw][1]["label"]
        first = np.arange(len(choices))[:, None]
        counted, won = shares * ((label < TIE) & (choices < TIE)), (label == first) * 1
        sides = np.bincount(won.ravel(), counted.ravel(), minlength=2)
        weights = counted / sides[won] if sides.all() else 0 * counted
        total = weights.sum(axis=0)
        picked = np.divide(
            (weights * (choices == first)).sum(axis=0), total, out=0 * total, where=total > 0
        )
        return means.mean(picked, total, scorer.layouts[draw], scorer.over, "plain")

    return scorer.across(model, estimate)


def _on_pairs(scorer: PairScorer, model: str, for_site: bool) -> Iterator[Point]:
    def fifths(run: int, draw: int) -> tuple[Floats, Ints]:
        label = scorer.draws[draw][1]["label"]
        fifth = np.full(len(label), -1)
        fifth[label < TIE] = _quantile_bins(
            np.abs(np.diff(scorer.outputs(model, run, draw))[label < TIE, 0]), 5
        )
        return scorer.answers(model, run, draw).credit(label, "decisive"), fifth

    yield Point("first_position", None, None, scorer.value(first_position(scorer, model)))
    if not scorer.aligned_split.predictions[model].verdicts:
        name = "accuracy_by_score_gap"
        yield from _binned(scorer, model, name, 5, fifths, "proportion", for_site)


@table("diagnostics", rows=Point, sees="model", publish="whole")
def diagnostics(
    scorer: RatingScorer | PairScorer, model: str, *, for_site: bool = False
) -> Iterator[Point]:
    """Accuracy by margin and by score gap, ratings by prediction, and a judge's favourite position."""
    if isinstance(scorer, PairScorer):
        return _on_pairs(scorer, model, for_site)
    return _on_ratings(scorer, model, for_site)


_POSITION_BIAS = 0.05


@check("model", "pairs")
def position_bias(scorer: PairScorer, model: str) -> Iterator[Finding]:
    if not scorer.aligned_split.predictions[model].verdicts:
        return
    first = scorer.value(first_position(scorer, model))
    if abs(first.value - 0.5) > _POSITION_BIAS and (first.ci_low > 0.5 or first.ci_high < 0.5):
        message = (
            f"In split “{scorer.aligned_split.split}”, the judge picks the first image {first.value:.0%} of the time, "
            "where one with no favourite position would pick it 50%."
        )
        if scorer.aligned_split.predictions[model].orders is None:
            message += " Ask it in both orders, and give both answers: each then counts half."
        yield finding("warning", "position_bias", message, model)
