"""Agreement between people, and the crowd reference: each user against the mean of the others."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.core.columns import TIE, A, B, Value
from tastebook.core.data import Dataset, Rows
from tastebook.engine.declare import table
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.stats import agreement as stats
from tastebook.stats.inference import t_quantile

Found = dict[str, tuple[float, int]]


class Agreement(NamedTuple):
    statistic: str
    value: Value


def _on_ratings(scorer: RatingScorer, rows: Rows) -> Found:
    rating, item, crowd = rows["rating"], rows["item"], scorer.crowd(rows, None).mean()
    raters = np.bincount(item)
    shared = int((raters > 1).sum())
    single, k = stats.icc(rating, rows["user"], item), 1 / float(np.mean(1 / raters[raters > 0]))
    return {
        "icc_2_1": (single, shared),
        "icc_2_k": (k * single / (1 + (k - 1) * single) if 1 + (k - 1) * single > 0 else np.nan, shared),
        "krippendorff_alpha": (stats.alpha(rating[:, None], item), shared),
        **{f"crowd_{metric}": (found.value, found.n) for metric, found in crowd.items()},
    }


def _lean(label: Ints) -> Floats:
    return np.select([label == A, label == B], [1.0, -1.0], 0.0)


def _votes(dataset: Dataset, rows: Rows) -> tuple[Ints, Ints]:
    """Each vote's pair of images, whichever side they were shown on, and its label with the lower code as side a."""
    a, b, label = rows["item"], rows["item_b"], np.minimum(rows["label"], TIE)
    unit = np.unique(np.minimum(a, b) * len(dataset.items) + np.maximum(a, b), return_inverse=True)[1]
    label = np.where((a > b) & (label < TIE), A + B - label, label)
    if not dataset.info.has_users:
        return unit, label
    # Agreeing with oneself is no agreement: a user has one vote on two images, which is a tie if theirs cancel.
    ballots, ballot = np.unique(unit * len(dataset.users) + rows["user"], return_inverse=True)
    lean = np.bincount(ballot, _lean(label))
    return ballots // len(dataset.users), np.select([lean > 0, lean < 0], [A, B], TIE)


def _on_pairs(dataset: Dataset, rows: Rows) -> Found:
    unit, label = _votes(dataset, rows)
    lean = _lean(label)
    others = stats.mean_of_others(lean, unit)
    counted = ~np.isnan(others) & (label < TIE)
    accuracy = float(np.mean(0.5 + 0.5 * np.sign(others * lean)[counted])) if counted.any() else np.nan
    return {
        "krippendorff_alpha": (stats.alpha(np.eye(3)[label], unit), int((np.bincount(unit) > 1).sum())),
        "crowd_pairwise_accuracy": (accuracy, int(counted.sum())),
    }


@table("agreement", rows=Agreement, sees="split", publish="whole")
def agreement(scorer: Scorer) -> Iterator[Agreement]:
    """Agreement between people, and the crowd reference."""
    dataset, settings = scorer.panel.dataset, scorer.settings
    rows = dataset.splits[scorer.panel.split]
    if isinstance(scorer, RatingScorer):
        measure, judged = partial(_on_ratings, scorer), rows["item"]
    else:
        measure, judged = partial(_on_pairs, dataset), _votes(dataset, rows)[0]
    if np.bincount(judged).max() < 2:
        return
    found = measure(rows)

    def again(keep: Bools) -> Floats:
        return np.array([value for value, _ in measure(rows.take(keep)).values()])

    margins = np.full(len(found), np.nan)
    if scorer.over and (spread := stats.fold_jackknife(again, layout_of(dataset, rows), scorer.over)):
        margins = t_quantile(spread[1], settings.confidence_level) * np.sqrt(spread[0])
    for (statistic, (value, n)), margin in zip(found.items(), margins, strict=True):
        low, high = np.clip([value - margin, value + margin], 0 if "accuracy" in statistic else min(-1, value), 1)
        yield Agreement(statistic, Value(value, low, high, n))
