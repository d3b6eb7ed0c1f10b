"""What the data holds, and which rows each model was scored on."""

import hashlib
from collections.abc import Iterator

import numpy as np

from tastebook.analyses.scoring import Scorer
from tastebook.core.arrays import Floats, Ints, count_distinct
from tastebook.core.columns import LABELS, TIE, UNREADABLE, Row
from tastebook.core.data import TRAIN, Dataset
from tastebook.core.sorting import argsort

_MOST_POINTS = 12


def splits(dataset: Dataset) -> Iterator[Row]:
    info = dataset.info
    for split in dict.fromkeys([TRAIN] * (TRAIN in dataset.splits) + [*info.scored, *dataset.splits]):
        rows, pairs = dataset.splits[split], info.kind == "pairs"
        role = "unseen users" if split in info.unseen else "scored"
        yield {
            "split": split,
            "kind": info.kind,
            "role": role if split in info.scored else "not scored",
            "rows": len(rows),
            "users": count_distinct(rows["user"]) if info.has_users else None,
            "items": count_distinct(np.append(rows["item"], rows["item_b"]) if pairs else rows["item"]),
            "clusters": count_distinct(rows["cluster"]),
            "tie_share": float(np.mean(rows["label"] >= TIE)) if pairs else None,
        }


def scale_points(ratings: Floats) -> Floats | None:
    """The points of a coarse rating scale, or None for a fine one. Averaged repeats leave a few ratings in between."""
    points, uses = np.unique(ratings, return_counts=True)
    common = uses >= 0.002 * len(ratings)
    return points[common] if uses[common].sum() >= 0.99 * len(ratings) and common.sum() <= _MOST_POINTS else None


def judgements(dataset: Dataset) -> Iterator[Row]:
    """The distribution of ratings or labels. A fine scale is cut into bins of equal width."""
    if dataset.info.kind == "pairs":
        names = list(LABELS)
        counts = {split: np.bincount(rows["label"], minlength=len(names)) for split, rows in dataset.splits.items()}
        centres = np.arange(len(names), dtype=float)
    else:
        ratings = np.concatenate([rows["rating"] for rows in dataset.splits.values()])
        points, edges = scale_points(ratings), np.linspace(ratings.min(), ratings.max(), 17)
        centres = (edges[1:] + edges[:-1]) / 2 if points is None else points
        names, cuts = [f"{centre:.3g}" for centre in centres], (centres[1:] + centres[:-1]) / 2
        counts = {
            split: np.bincount(np.searchsorted(cuts, rows["rating"]), minlength=len(names))
            for split, rows in dataset.splits.items()
        }
    for split, found in counts.items():
        for name, centre, n in zip(names, centres.tolist(), found.tolist(), strict=True):
            yield {"split": split, "judgement": name, "position": centre, "count": n, "share": n / int(found.sum())}


def _count_tied(scores: Floats, user: Ints) -> int:
    ordered = scores[argsort(scores, user)]
    same = (ordered[1:] == ordered[:-1]) & (user[1:] == user[:-1])
    return int(np.count_nonzero(np.append(same, False) | np.append(False, same)))


def tied_share(scorer: Scorer, model: str) -> float:
    """The share of pairs that a model ties, or of its scores that equal another score for the same user."""
    prediction = scorer.panel.predictions[model]
    keep, rows = scorer.draws[0]
    if not len(rows):
        return np.nan
    if scorer.info.kind == "pairs":
        choices = np.array([scorer.choices(model, run) for run in range(prediction.runs)])
        return float(np.mean((choices >= TIE) & (choices != UNREADABLE)))
    shares = []
    for run in range(prediction.runs):
        scores, user = prediction.of(run)[keep], rows["user"]
        if not prediction.personalised:
            of_item = np.full(len(scorer.panel.dataset.items), np.nan)
            of_item[rows["item"]] = scores
            scores = of_item[~np.isnan(of_item)]
            user = np.zeros(len(scores), np.int64)
        shares.append(_count_tied(scores, user) / len(scores))
    return float(np.mean(shares))


def coverage(scorer: Scorer, model: str) -> Iterator[Row]:
    """Models with the same `rows_digest` were scored on the same rows."""
    panel, digest = scorer.panel, hashlib.sha256()
    for _, rows in scorer.draws:
        digest.update(np.stack([rows["user"], rows["pair" if scorer.info.kind == "pairs" else "item"]]).tobytes())
    yield {
        "status": "scored" if panel.queries is None else "scored on query rows",
        "rows": len(panel.dataset.splits[panel.split]),
        "rows_scored": round(float(np.mean([len(rows) for _, rows in scorer.draws]))),
        "users": count_distinct(np.concatenate([rows["user"] for _, rows in scorer.draws])),
        "n_runs": panel.predictions[model].runs,
        "personalised": panel.predictions[model].personalised,
        "tied_share": tied_share(scorer, model),
        "rows_digest": digest.hexdigest()[:12],
    }
