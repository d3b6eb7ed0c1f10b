"""Agreement between people, and the crowd reference: each user against the mean of the others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.columns import TIE, A, B, Value
from tastebook.core.data import ALL, Dataset, Rows
from tastebook.core.study import MIN_UNITS, Over
from tastebook.engine.declare import table
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.stats import agreement as stats
from tastebook.stats.inference import t_quantile

Found = dict[str, tuple[float, int]]
Statistics = Callable[[Bools], Found]
"""Gives each statistic and its n, on the rows that are kept."""
_FEWEST_REPEATS = 30


class Agreement(NamedTuple):
    split: str
    statistic: str
    value: Value


def _from_repeats(rows: Rows) -> Found:
    rating = rows["rating"] / rows.columns.get("spread_unit", 1)
    stable, noise, shared = stats.stable_parts(rating, rows["repeats"], rows["spread"], rows["user"], rows["item"])
    stable, n = max(stable, 0.0), int((rows["repeats"] > 1).sum())

    def ceiling(left: float) -> tuple[float, int]:
        return np.sqrt(stable / (stable + left)) if stable + left > 0 else np.nan, n

    return {
        "ceiling_plcc": ceiling(noise),
        "ceiling_plcc_as_scored": ceiling(noise * float(np.mean(1 / rows["repeats"]))),
        "individual_share": (1 - shared / stable if stable > 0 else np.nan, n),
    }


def _on_ratings(scorer: RatingScorer | None, rows: Rows) -> Found:
    """Without a scorer there is no crowd reference, which belongs to one split."""
    rating, item, crowd = rows["rating"], rows["item"], scorer.crowd(rows, None).mean() if scorer else {}
    raters = np.bincount(item)
    shared = int((raters > 1).sum())
    single, k = stats.icc(rating, rows["user"], item), 1 / float(np.mean(1 / raters[raters > 0]))
    return {
        "icc_2_1": (single, shared),
        "icc_2_k": (k * single / (1 + (k - 1) * single) if 1 + (k - 1) * single > 0 else np.nan, shared),
        "krippendorff_alpha": (stats.alpha(rating, item), shared),
        **{f"crowd_{metric}": (found.value, found.n) for metric, found in crowd.items()},
    }


def _on_pairs(dataset: Dataset, rows: Rows) -> Statistics | None:
    a, b, label = rows["item"], rows["item_b"], np.minimum(rows["label"], TIE)
    unit = np.unique(np.minimum(a, b) * len(dataset.items) + np.maximum(a, b), return_inverse=True)[1]
    label, first = np.where((a > b) & (label < TIE), A + B - label, label), np.arange(len(rows))
    if dataset.info.has_users:
        # Agreeing with oneself is no agreement: a user has one vote on two images, which is a tie if theirs cancel.
        _, first, ballot = np.unique(unit * len(dataset.users) + rows["user"], return_index=True, return_inverse=True)
        lean = np.bincount(ballot, np.select([label == A, label == B], [1.0, -1.0], 0.0))
        unit, label = unit[first], np.select([lean > 0, lean < 0], [A, B], TIE)
    if not (shared := np.bincount(unit)[unit] > 1).any():
        return None
    votes, first = stats.Votes(unit[shared], label[shared]), first[shared]

    def found(keep: Bools) -> Found:
        alpha, accuracy, counted = votes.without(np.flatnonzero(~keep[first]))
        return {"krippendorff_alpha": (alpha, votes.shared), "crowd_pairwise_accuracy": (accuracy, counted)}

    return found


def _of_ratings(scorer: RatingScorer | None, rows: Rows) -> Statistics:
    shared = np.bincount(rows["item"]).max() > 1
    repeated = "repeats" in rows.columns and (rows["repeats"] > 1).sum() >= _FEWEST_REPEATS

    def found(keep: Bools) -> Found:
        kept = rows.take(keep)
        return (_on_ratings(scorer, kept) if shared else {}) | (_from_repeats(kept) if repeated else {})

    return found


def _estimates(scorer: Scorer, split: str, rows: Rows, over: Over | None) -> Iterator[Agreement]:
    dataset = scorer.panel.dataset
    if isinstance(scorer, RatingScorer):
        statistics: Statistics | None = _of_ratings(scorer if split == scorer.panel.split else None, rows)
    else:
        statistics = _on_pairs(dataset, rows)
    if statistics is None or not (found := statistics(np.ones(len(rows), dtype=bool))):
        return

    def again(keep: Bools) -> Floats:
        return np.array([value for value, _ in statistics(keep).values()])

    margins = np.full(len(found), np.nan)
    if over and (spread := stats.fold_jackknife(again, layout_of(dataset, rows), over)):
        margins = t_quantile(spread[1], scorer.settings.confidence_level) * np.sqrt(spread[0])
    for (statistic, (value, n)), margin in zip(found.items(), margins, strict=True):
        least = 0 if statistic.endswith(("accuracy", "share")) or statistic.startswith("ceiling") else min(-1, value)
        yield Agreement(split, statistic, Value._make([*np.clip([value, value - margin, value + margin], least, 1), n]))


@table("agreement", rows=Agreement, sees="split", publish="whole")
def agreement(scorer: Scorer) -> Iterator[Agreement]:
    """Agreement between people, the crowd reference, and what repeated ratings show.

    Where a data set has several splits, the split `all` is all of them together.
    """
    dataset, split = scorer.panel.dataset, scorer.panel.split
    yield from _estimates(scorer, split, dataset.splits[split], scorer.over)
    if split == dataset.info.scored[-1] and len(dataset.splits) > 1 and ALL not in dataset.splits:
        rows = dataset.all_rows()
        many = scorer.over == "clusters" and count_distinct(rows["user"]) >= MIN_UNITS
        yield from _estimates(scorer, ALL, rows, "two-way" if many else scorer.over)
