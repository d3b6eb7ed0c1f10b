"""Agreement between people, and the crowd reference: each user against the mean of the others."""

from collections.abc import Iterator

import numpy as np

from tastebook.analyses.scoring import Scorer, layout_of
from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.core.columns import METRICS, TIE, A, B, Row
from tastebook.core.data import Dataset, Rows
from tastebook.core.study import Uncertainty
from tastebook.stats import agreement as stats
from tastebook.stats.inference import t_quantile
from tastebook.stats.ratings import Ratings
from tastebook.stats.users import UserScores

Found = dict[str, tuple[float, int]]


def crowd(dataset: Dataset, rows: Rows, over: Uncertainty | None) -> UserScores:
    """Score each user against the others' mean rating, on the images that someone else rated too."""
    others = stats.mean_of_others(rows["rating"], rows["item"])
    shared = ~np.isnan(others)
    rows = rows if shared.all() else rows.take(shared)
    # Rounded, so that equal means which were summed in different orders still tie.
    return Ratings(rows["rating"], rows["item"], layout_of(dataset, rows), over).by_user(others[shared].round(10))


def _on_ratings(dataset: Dataset, rows: Rows) -> Found:
    rating, item, means = rows["rating"], rows["item"], crowd(dataset, rows, None).mean()
    raters = np.bincount(item)
    shared = int((raters > 1).sum())
    single, k = stats.icc(rating, rows["user"], item), 1 / float(np.mean(1 / raters[raters > 0]))
    return {
        "icc_2_1": (single, shared),
        "icc_2_k": (k * single / (1 + (k - 1) * single) if 1 + (k - 1) * single > 0 else np.nan, shared),
        "krippendorff_alpha": (stats.alpha(rating[:, None], item), shared),
        **{f"crowd_{metric}": (means[metric].value, means[metric].n) for metric in METRICS},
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


def agreement(scorer: Scorer) -> Iterator[Row]:
    dataset, settings = scorer.panel.dataset, scorer.settings
    rows, pairs = dataset.splits[scorer.panel.split], scorer.info.kind == "pairs"
    if np.bincount(_votes(dataset, rows)[0] if pairs else rows["item"]).max() < 2:
        return
    measure = _on_pairs if pairs else _on_ratings
    found = measure(dataset, rows)

    def again(keep: Bools) -> Floats:
        return np.array([value for value, _ in measure(dataset, rows.take(keep)).values()])

    margins = np.full(len(found), np.nan)
    if settings.over and (spread := stats.fold_jackknife(again, layout_of(dataset, rows), settings.over == "two-way")):
        margins = t_quantile(spread[1], settings.confidence_level) * np.sqrt(spread[0])
    for (statistic, (value, n)), margin in zip(found.items(), margins, strict=True):
        low, high = np.clip([value - margin, value + margin], 0 if "accuracy" in statistic else min(-1, value), 1)
        yield {"statistic": statistic, "value": value, "ci_low": low, "ci_high": high, "n": n}
