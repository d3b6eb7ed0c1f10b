"""The size of each split, and the distribution of its judgements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import count_distinct
from tastebook.core.columns import LABELS, TIE
from tastebook.core.data import TRAIN, Dataset
from tastebook.engine.table_spec import table
from tastebook.stats import curves


class Split(NamedTuple):
    split: str
    kind: str
    role: str
    rows: int
    users: int | None
    items: int
    clusters: int
    tie_share: float | None


@table("splits", rows=Split, sees="dataset", publish="whole")
def splits(dataset: Dataset) -> Iterator[Split]:
    """The size of each split."""
    info = dataset.info
    for split in dict.fromkeys(
        name for name in (TRAIN, *info.scored, *dataset.splits) if name in dataset.splits
    ):
        rows, paired = dataset.splits[split], info.kind == "pairs"
        role = "unseen users" if split in info.unseen else "scored"
        yield Split(
            split,
            info.kind,
            role if split in info.scored else "not scored",
            len(rows),
            users=count_distinct(rows["user"]) if info.has_users else None,
            items=count_distinct(
                np.append(rows["item"], rows["item_b"]) if paired else rows["item"]
            ),
            clusters=count_distinct(rows["cluster"]),
            tie_share=float(np.mean(rows["label"] >= TIE)) if paired else None,
        )


class Judgement(NamedTuple):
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
        counts = {
            split: np.bincount(rows["label"], minlength=len(names))
            for split, rows in dataset.splits.items()
        }
        centres = np.arange(len(names), dtype=float)
    else:
        ratings = np.concatenate([rows["rating"] for rows in dataset.splits.values()])
        points, edges = curves.scale_points(ratings), np.linspace(ratings.min(), ratings.max(), 17)
        centres = (edges[1:] + edges[:-1]) / 2 if points is None else points
        names, cuts = [f"{centre:.3g}" for centre in centres], (centres[1:] + centres[:-1]) / 2
        counts = {
            split: np.bincount(np.searchsorted(cuts, rows["rating"]), minlength=len(names))
            for split, rows in dataset.splits.items()
        }
    for split, found in counts.items():
        for name, centre, n in zip(names, centres.tolist(), found.tolist(), strict=True):
            yield Judgement(split, name, centre, n, n / int(found.sum()))
