"""Take each model's score apart, to show where it is right and where it is wrong.

The table `diagnostics` has several curves and single values, told apart by its column `diagnostic`.
Ratings have accuracy by the margin between two ratings, the mean rating by prediction, and PLCC
after a logistic fit. Pairs have accuracy by the gap between two scores, and how often a model picks
the first image. `chapters/diagnostics.py` words the results.

A *judge* is a model that gives verdicts, such as "a" or "tie", in place of scores. `for_site` means
that the rows will be published, so that they must give no rater away.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import TIE, Value
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.engine.item_means import withheld_bins
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats import curves, means
from tastebook.stats.estimate import Estimate, Scale
from tastebook.stats.ratings import group_means

_PREDICTION_BINS = 10
_SCORE_GAP_BINS = 5
_NO_BIN = -1

# On a continuous scale, each bin of margins is an eighth of the range. Wide margins are rare, so
# the sixth bin takes all the rest.
_MARGIN_STEPS_IN_RANGE = 8
_MARGIN_BINS = 6

_POSITION_BIAS = 0.05
"""A judge is flagged only if its share of first picks is further than this from one half."""


class Point(NamedTuple):
    """A row of `diagnostics`: a point on a curve, or a single value with no `position`."""

    diagnostic: str
    bin: str | None
    position: float | None
    value: Value


@table("diagnostics", rows=Point, sees="model", publish="whole")
def diagnostics(
    scorer: RatingScorer | PairScorer, model: str, *, for_site: bool = False
) -> Iterator[Point]:
    """Each model's accuracy on easy and on hard cases, and how often it picks the first image."""
    if isinstance(scorer, PairScorer):
        yield Point("first_position", None, None, scorer.value(first_position(scorer, model)))
        # A judge that gives only verdicts has no scores to take the gap of.
        if not scorer.aligned_split.predictions[model].verdicts:
            yield from _accuracy_by_score_gap(scorer, model, for_site)
    else:
        yield from _accuracy_by_margin(scorer, model)
        yield from _rating_by_prediction(scorer, model, for_site)
        yield _plcc_after_logistic_fit(scorer, model)


# Curves of a mean in each of several bins


class _BinnedRows(NamedTuple):
    """For each scored row, the value to average and the bin that it falls in."""

    values: Floats
    bins: Ints


def _quantile_bins(values: Floats, n_bins: int) -> Ints:
    """Return each value's bin, among bins of about equal size.

    Values are binned by their mid-rank. Equal values then share a bin, so row order cannot matter.
    """
    ordered = np.sort(values)
    n_below = np.searchsorted(ordered, values, "left")
    n_below_or_equal = np.searchsorted(ordered, values, "right")
    return (n_below + n_below_or_equal) * n_bins // (2 * max(len(values), 1))


def _binned_curve(
    scorer: Scorer,
    model: str,
    diagnostic: str,
    bin_rows: Callable[[int, int], _BinnedRows],
    *,
    n_bins: int,
    scale: Scale,
    for_site: bool,
) -> Iterator[Point]:
    """Yield the mean in each bin that has rows. `bin_rows` takes a run and a draw."""
    bin_rows = cache(bin_rows)
    if for_site:
        # A bin's mean could give away a rater or two. The report speaks of a curve's two ends, so
        # a curve is published whole or not at all.
        withheld = withheld_bins(scorer, model, lambda run, draw: bin_rows(run, draw).bins, n_bins)
        if withheld.any():
            return

    def mean_in_bin(number: int, run: int, draw: int) -> Estimate:
        values, bins = bin_rows(run, draw)
        weights = (bins == number).astype(float)
        return means.mean(values, weights, scorer.layouts[draw], scorer.over, scale)

    for number in range(n_bins):
        estimate = scorer.across(model, partial(mean_in_bin, number))
        if estimate.n:
            percentiles = f"{100 * number // n_bins}–{100 * (number + 1) // n_bins}%"
            middle = 100 * (number + 0.5) / n_bins
            yield Point(diagnostic, percentiles, middle, scorer.value(estimate))


# Ratings


def _margin_bins(ratings: Floats) -> tuple[Floats, Floats]:
    """Return the lower edges of the bins of margins, and the margin that each bin stands for."""
    scale_points = curves.scale_points(ratings)
    if scale_points is not None and len(scale_points) > 1:
        # On a scale such as 1 to 5, each whole number of steps gets a bin.
        margins = np.median(np.diff(scale_points)) * np.arange(1, len(scale_points))
        midpoints = (margins[1:] + margins[:-1]) / 2
        return np.append(0, midpoints), margins
    step = float(np.ptp(ratings)) / _MARGIN_STEPS_IN_RANGE
    edges = np.linspace(0, (_MARGIN_BINS - 1) * step, _MARGIN_BINS)
    return edges, edges + step / 2


def _accuracy_by_margin(scorer: RatingScorer, model: str) -> Iterator[Point]:
    """Yield pairwise accuracy by margin, which is how far apart a user rated two images."""
    edges, margins = _margin_bins(scorer.aligned_split.rows["rating"])
    each_curve = []
    for run, draw in chain(*scorer.run_draw_pairs(model)):
        _, rows = scorer.draws[draw]
        scores = scorer.outputs(model, run, draw)
        curve = curves.accuracy_by_margin(scores, rows["rating"], scorer.layouts[draw], edges)
        each_curve.append(curve)

    accuracies, pair_counts = np.mean(each_curve, axis=0)
    for margin, accuracy, n_pairs in zip(margins, accuracies, pair_counts, strict=True):
        if not np.isnan(accuracy):
            value = Value(accuracy, n=round(n_pairs))
            yield Point("accuracy_by_margin", f"{margin:.3g}", margin, value)


def _rating_by_prediction(scorer: RatingScorer, model: str, for_site: bool) -> Iterator[Point]:
    """Return the mean rating in each tenth of a model's predictions."""

    def bin_rows(run: int, draw: int) -> _BinnedRows:
        _, rows = scorer.draws[draw]
        scores = scorer.outputs(model, run, draw)
        return _BinnedRows(rows["rating"], _quantile_bins(scores, _PREDICTION_BINS))

    return _binned_curve(
        scorer,
        model,
        "rating_by_prediction",
        bin_rows,
        n_bins=_PREDICTION_BINS,
        scale="plain",
        for_site=for_site,
    )


def _plcc_after_logistic_fit(scorer: RatingScorer, model: str) -> Point:
    """Return the PLCC of the images' means, after the logistic fit of image quality assessment."""
    n_items = len(scorer.aligned_split.dataset.items)
    fits = []
    for run, draw in chain(*scorer.run_draw_pairs(model)):
        _, rows = scorer.draws[draw]
        scores = scorer.outputs(model, run, draw)
        rated_items = np.unique(rows["item"])
        mean_scores = group_means(scores, rows["item"], n_items)[rated_items]
        mean_ratings = group_means(rows["rating"], rows["item"], n_items)[rated_items]
        fits.append((curves.logistic_plcc(mean_scores, mean_ratings), len(rated_items)))

    plcc, n_rated = np.mean(fits, axis=0)
    return Point("plcc_after_logistic_fit", "population", None, Value(plcc, n=round(n_rated)))


# Pairs


def _accuracy_by_score_gap(scorer: PairScorer, model: str, for_site: bool) -> Iterator[Point]:
    """Return the accuracy in each fifth of the gaps between a model's two scores."""

    def bin_rows(run: int, draw: int) -> _BinnedRows:
        _, rows = scorer.draws[draw]
        labels = rows["label"]
        # Under the decisive rule, pairs that people called a tie do not count.
        is_decisive = labels < TIE
        gaps = np.abs(np.diff(scorer.outputs(model, run, draw))[is_decisive, 0])
        bins = np.full(len(labels), _NO_BIN)
        bins[is_decisive] = _quantile_bins(gaps, _SCORE_GAP_BINS)
        credit = scorer.answers(model, run, draw).credit(labels, "decisive")
        return _BinnedRows(credit, bins)

    return _binned_curve(
        scorer,
        model,
        "accuracy_by_score_gap",
        bin_rows,
        n_bins=_SCORE_GAP_BINS,
        scale="proportion",
        for_site=for_site,
    )


def first_position(scorer: PairScorer, model: str) -> Estimate:
    """Estimate how often a model picks the image that it is shown first.

    Pairs where people preferred the first image get the same total weight as those where they
    preferred the second. So the value is one half for a model with no favourite position, however
    accurate it is and whichever side tends to win.
    """

    def estimate(run: int, draw: int) -> Estimate:
        # These arrays are orders × pairs. Order 0 shows side a first, and order 1 side b.
        choices, shares = scorer.answers(model, run, draw)
        side_shown_first = np.arange(len(choices))[:, None]
        _, rows = scorer.draws[draw]
        labels = rows["label"]

        # An answer counts if both people and the model chose a side.
        counted = shares * ((labels < TIE) & (choices < TIE))
        people_chose_first = (labels == side_shown_first).astype(np.int64)
        total_by_outcome = np.bincount(people_chose_first.ravel(), counted.ravel(), minlength=2)
        if total_by_outcome.all():
            weights = counted / total_by_outcome[people_chose_first]
        else:
            # If one position always wins, a bias cannot be told from accuracy.
            weights = np.zeros_like(counted)

        pair_weights = weights.sum(axis=0)
        weight_on_first = (weights * (choices == side_shown_first)).sum(axis=0)
        share_of_first = np.divide(
            weight_on_first, pair_weights, out=np.zeros_like(pair_weights), where=pair_weights > 0
        )
        return means.mean(share_of_first, pair_weights, scorer.layouts[draw], scorer.over, "plain")

    return scorer.across(model, estimate)


@check("model", "pairs")
def position_bias(scorer: PairScorer, model: str) -> Iterator[Finding]:
    """Flag a judge whose preference for one position is both large and significant."""
    prediction = scorer.aligned_split.predictions[model]
    if not prediction.verdicts:
        return
    share = scorer.value(first_position(scorer, model))
    is_large = abs(share.value - 0.5) > _POSITION_BIAS
    is_significant = share.ci_low > 0.5 or share.ci_high < 0.5
    if is_large and is_significant:
        message = (
            f"In split “{scorer.aligned_split.split}”, the model picks the first image "
            f"{share.value:.1%} of the time. A model with no favourite position would be at 50%."
        )
        if prediction.orders is None:
            message += (
                f"{UNPUBLISHED}Ask it in both orders, and give both answers. Each then counts half."
            )
        yield finding("warning", "position_bias", message, model)
