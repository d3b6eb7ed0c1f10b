"""What is in the data?

Two tables describe each data set before any model is scored: `splits` has the size of each split,
and `judgements` has how often each rating or label was given.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import LABELS, TIE
from tastebook.core.data import TRAIN, Dataset
from tastebook.core.study import DatasetInfo
from tastebook.engine.table_spec import table
from tastebook.stats import curves

_BINS_OF_FINE_SCALE = 16


class Split(NamedTuple):
    split: str
    kind: str
    role: str
    rows: int
    users: int | None
    items: int
    clusters: int
    tie_share: float | None
    lowest_rating: float | None
    """This and the highest are over the whole data set, so they show its scale."""
    highest_rating: float | None


@table("splits", rows=Split, sees="dataset", publish="whole")
def splits(dataset: Dataset) -> Iterator[Split]:
    """The size of each split."""
    info = dataset.info
    lowest_rating = None
    highest_rating = None
    if info.kind == "ratings":
        ratings = np.concatenate([rows["rating"] for rows in dataset.splits.values()])
        lowest_rating = float(ratings.min())
        highest_rating = float(ratings.max())

    # Train comes first, then the scored splits, and then any others.
    in_order = dict.fromkeys([TRAIN, *info.scored, *dataset.splits])
    for split in in_order:
        if split not in dataset.splits:
            continue
        rows = dataset.splits[split]
        items = rows["item"]
        tie_share = None
        if info.kind == "pairs":
            items = np.append(rows["item"], rows["item_b"])
            tie_share = float(np.mean(rows["label"] >= TIE))
        yield Split(
            split=split,
            kind=info.kind,
            role=_role(info, split),
            rows=len(rows),
            users=count_distinct(rows["user"]) if info.has_users else None,
            items=count_distinct(items),
            clusters=count_distinct(rows["cluster"]),
            tie_share=tie_share,
            lowest_rating=lowest_rating,
            highest_rating=highest_rating,
        )


def _role(info: DatasetInfo, split: str) -> str:
    if split not in info.scored:
        return "not scored"
    return "unseen users" if split in info.unseen else "scored"


class Judgement(NamedTuple):
    """`judgement` is a rating or a label as text, and `position` is its place on an axis."""

    split: str
    judgement: str
    position: float
    count: int  # type: ignore[assignment]
    share: float


@table("judgements", rows=Judgement, sees="dataset", publish="whole")
def judgements(dataset: Dataset) -> Iterator[Judgement]:
    """The distribution of ratings and labels.

    A fine scale is cut into bins of equal width.
    """
    if dataset.info.kind == "pairs":
        names = list(LABELS)
        positions = np.arange(len(names), dtype=float)
        bins_of_split = {split: rows["label"] for split, rows in dataset.splits.items()}
    else:
        positions = _bin_centres(dataset)
        names = [f"{centre:.3g}" for centre in positions]
        boundaries = _midpoints(positions)
        bins_of_split = {
            split: np.searchsorted(boundaries, rows["rating"])
            for split, rows in dataset.splits.items()
        }

    for split, bins in bins_of_split.items():
        counts = np.bincount(bins, minlength=len(names))
        total = int(counts.sum())
        for name, position, count in zip(names, positions.tolist(), counts.tolist(), strict=True):
            yield Judgement(split, name, position, count, count / total)


def _bin_centres(dataset: Dataset) -> Floats:
    """Return the points of the rating scale, or the centres of equal bins if it has too many."""
    ratings = np.concatenate([rows["rating"] for rows in dataset.splits.values()])
    points = curves.scale_points(ratings)
    if points is not None:
        return points
    edges = np.linspace(ratings.min(), ratings.max(), _BINS_OF_FINE_SCALE + 1)
    return _midpoints(edges)


def _midpoints(values: Floats) -> Floats:
    return (values[1:] + values[:-1]) / 2
