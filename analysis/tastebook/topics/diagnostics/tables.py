"""Where a model is right and wrong. Curves are averaged over runs and draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import TIE, Value
from tastebook.engine.declare import table
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats import curves, means
from tastebook.stats.estimate import Estimate, average
from tastebook.stats.ratings import group_means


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


def _binned(scorer: Scorer, name: str, estimates: list[list[Estimate]]) -> Iterator[Point]:
    """`estimates` is passes × quantile bins."""
    bins = len(estimates[0])
    for i, found in enumerate(zip(*estimates, strict=True)):
        if filled := [estimate for estimate in found if estimate.n]:
            label = f"{100 * i // bins}–{100 * (i + 1) // bins}%"
            yield Point(name, label, 100 * (i + 0.5) / bins, scorer.value(average(filled)))


def _margins(rating: Floats) -> tuple[Floats, Floats]:
    """The lower edges of the margin bins, and the margin that each stands for."""
    if (points := curves.scale_points(rating)) is not None and len(points) > 1:
        margins = np.median(np.diff(points)) * np.arange(1, len(points))
        return np.append(0, (margins[1:] + margins[:-1]) / 2), margins
    step = float(np.ptp(rating)) / 8
    edges = np.linspace(0, 5 * step, 6)
    return edges, edges + step / 2


def _on_ratings(scorer: RatingScorer, model: str) -> Iterator[Point]:
    prediction, size = scorer.panel.predictions[model], len(scorer.panel.dataset.items)
    edges, margins = _margins(scorer.panel.rows["rating"])
    by_margin, by_score, fitted = [], [], []
    for run in range(prediction.runs):
        for (_, x), (_, rows), layout in zip(scorer.passes(prediction, run), scorer.draws, scorer.layouts, strict=True):
            y, decile = rows["rating"], _quantile_bins(x, 10)
            by_margin.append(curves.accuracy_by_margin(x, y, layout, edges))
            by_score.append(
                [means.mean(y, (decile == i) * 1.0, layout, scorer.settings.over, "plain") for i in range(10)]
            )
            mean_x, mean_y = (group_means(values, rows["item"], size)[np.unique(rows["item"])] for values in (x, y))
            fitted.append((curves.logistic_plcc(mean_x, mean_y), len(mean_x)))
    for margin, (accuracy, n) in zip(margins, np.mean(by_margin, axis=0).T, strict=True):
        if not np.isnan(accuracy):
            yield Point("accuracy_by_margin", f"{margin:.3g}", margin, Value(accuracy, n=round(n)))
    yield from _binned(scorer, "rating_by_prediction", by_score)
    plcc, n = np.mean(fitted, axis=0)
    yield Point("plcc_after_logistic_fit", "population", None, Value(plcc, n=round(n)))


def first_position(scorer: PairScorer, model: str) -> Estimate:
    """How often a model picks the first image, with the pairs that people gave to each side weighted equally.

    It is one half for a model with no favourite position, however accurate it is and whichever side tends to win.
    """
    label, runs = scorer.panel.rows["label"], []
    for run in range(scorer.panel.predictions[model].runs):
        choices, shares = scorer.answers(model, run)
        first = np.arange(len(choices))[:, None]
        counted, won = shares * ((label < TIE) & (choices < TIE)), (label == first) * 1
        sides = np.bincount(won.ravel(), counted.ravel(), minlength=2)
        weights = counted / sides[won] if sides.all() else 0 * counted
        total = weights.sum(axis=0)
        picked = np.divide((weights * (choices == first)).sum(axis=0), total, out=0 * total, where=total > 0)
        runs.append(means.mean(picked, total, scorer.layouts[0], scorer.settings.over, "plain"))
    return average(runs)


def _on_pairs(scorer: PairScorer, model: str) -> Iterator[Point]:
    prediction, label = scorer.panel.predictions[model], scorer.panel.rows["label"]
    yield Point("first_position", None, None, scorer.value(first_position(scorer, model)))
    if not prediction.verdicts:
        runs = []
        for run in range(prediction.runs):
            fifth = np.full(len(label), -1)
            fifth[label < TIE] = _quantile_bins(np.abs(np.diff(prediction.of(run))[label < TIE, 0]), 5)
            credit, layout = scorer.answers(model, run).credit(label, "decisive"), scorer.layouts[0]
            runs.append(
                [means.mean(credit, (fifth == i) * 1.0, layout, scorer.settings.over, "proportion") for i in range(5)]
            )
        yield from _binned(scorer, "accuracy_by_score_gap", runs)


@table("diagnostics", rows=Point, sees="model", publish="whole")
def diagnostics(scorer: RatingScorer | PairScorer, model: str) -> Iterator[Point]:
    """Accuracy by margin and by score gap, ratings by prediction, and a judge's favourite position."""
    return _on_pairs(scorer, model) if isinstance(scorer, PairScorer) else _on_ratings(scorer, model)
