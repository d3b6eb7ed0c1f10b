"""How far do people agree with each other?"""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.columns import TIE, A, B, Measure, Value
from tastebook.core.data import ALL, Dataset, Rows
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.engine.table_spec import table
from tastebook.stats import agreement as stats
from tastebook.stats import carelessness
from tastebook.stats.disclosure import FEWEST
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
    stable, noise, shared = stats.stable_parts(
        rating, rows["repeats"], rows["spread"], rows["user"], rows["item"]
    )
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
    rating, item, crowd = (
        rows["rating"],
        rows["item"],
        scorer.crowd(rows, None).mean() if scorer else {},
    )
    raters = np.bincount(item)
    shared = int((raters > 1).sum())
    single, k = stats.icc(rating, rows["user"], item), 1 / float(np.mean(1 / raters[raters > 0]))
    return {
        "icc_2_1": (single, shared),
        "icc_2_k": (
            k * single / (1 + (k - 1) * single) if 1 + (k - 1) * single > 0 else np.nan,
            shared,
        ),
        "krippendorff_alpha": (stats.alpha(rating, item), shared),
        **{f"crowd_{metric}": (found.value, found.n) for metric, found in crowd.items()},
    }


def _on_pairs(dataset: Dataset, rows: Rows) -> Statistics | None:
    a, b, label = rows["item"], rows["item_b"], np.minimum(rows["label"], TIE)
    unit = np.unique(np.minimum(a, b) * len(dataset.items) + np.maximum(a, b), return_inverse=True)[
        1
    ]
    label, first = np.where((a > b) & (label < TIE), A + B - label, label), np.arange(len(rows))
    if dataset.info.has_users:
        # Agreeing with oneself is no agreement: a user has one vote on two images, which is a tie if theirs cancel.
        _, first, ballot = np.unique(
            unit * len(dataset.users) + rows["user"], return_index=True, return_inverse=True
        )
        lean = np.bincount(ballot, np.select([label == A, label == B], [1.0, -1.0], 0.0))
        unit, label = unit[first], np.select([lean > 0, lean < 0], [A, B], TIE)
    if not (shared := np.bincount(unit)[unit] > 1).any():
        return None
    votes, first = stats.Votes(unit[shared], label[shared]), first[shared]

    def found(keep: Bools) -> Found:
        alpha, accuracy, counted = votes.without(np.flatnonzero(~keep[first]))
        return {
            "krippendorff_alpha": (alpha, votes.shared),
            "crowd_pairwise_accuracy": (accuracy, counted),
        }

    return found


def _of_ratings(scorer: RatingScorer | None, rows: Rows) -> Statistics:
    shared = np.bincount(rows["item"]).max() > 1
    repeated = "repeats" in rows.columns and (rows["repeats"] > 1).sum() >= _FEWEST_REPEATS

    def found(keep: Bools) -> Found:
        kept = rows.take(keep)
        return (_on_ratings(scorer, kept) if shared else {}) | (
            _from_repeats(kept) if repeated else {}
        )

    return found


def _estimates(scorer: Scorer, split: str, rows: Rows, over: Over | None) -> Iterator[Agreement]:
    dataset = scorer.aligned_split.dataset
    if isinstance(scorer, RatingScorer):
        statistics: Statistics | None = _of_ratings(
            scorer if split == scorer.aligned_split.split else None, rows
        )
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
        least = (
            0
            if statistic.endswith(("accuracy", "share")) or statistic.startswith("ceiling")
            else min(-1, value)
        )
        yield Agreement(
            split,
            statistic,
            Value._make([*np.clip([value, value - margin, value + margin], least, 1), n]),
        )


@table("agreement", rows=Agreement, sees="split", publish="whole")
def agreement(scorer: Scorer) -> Iterator[Agreement]:
    """Agreement between people, the crowd reference, and what repeated ratings show.

    Where a data set has several splits, the split `all` is all of them together.
    """
    dataset, split = scorer.aligned_split.dataset, scorer.aligned_split.split
    yield from _estimates(scorer, split, dataset.splits[split], scorer.over)
    if split == dataset.info.scored[-1] and len(dataset.splits) > 1 and ALL not in dataset.splits:
        rows = dataset.all_rows()
        many = scorer.over == "clusters" and count_distinct(rows["user"]) >= MIN_UNITS
        yield from _estimates(scorer, ALL, rows, "two-way" if many else scorer.over)


FLAGS = {
    "few_ratings": "gave very few judgements",
    "one_answer": "gave one answer nine times in ten",
    "inconsistent": "agreed neither with themselves nor with others",
}
_FEW, _NEARLY_ALL = 10, 0.9
_FIGURES: WeakKeyDictionary[Dataset, pd.DataFrame] = WeakKeyDictionary()


def _figures(dataset: Dataset) -> pd.DataFrame:
    rows, users = dataset.all_rows(), len(dataset.users)
    user, rated = rows["user"], dataset.info.kind == "ratings"
    n, answer = np.bincount(user, minlength=users), rows["rating" if rated else "label"]
    same, nothing = (
        carelessness.commonest_share(answer, user, users),
        (np.full(users, np.nan), np.zeros(users, np.int64)),
    )
    crowd, shared = carelessness.with_crowd(answer, user, rows["item"], users) if rated else nothing
    retest, repeats = (
        carelessness.with_self(
            answer / rows.columns.get("spread_unit", 1),
            rows["repeats"],
            rows["spread"],
            user,
            users,
        )
        if "repeats" in rows.columns
        else nothing
    )
    signs = [
        n < max(MIN_RATINGS, min(_FEW, np.median(n) / 4)) if np.median(n) >= MIN_RATINGS else n < 0,
        (n >= _FEW)
        & (same >= _NEARLY_ALL)
        & (np.median(same) < _NEARLY_ALL),  # unless most people do
        carelessness.inconsistent(retest, repeats, crowd, shared),
    ]
    flag = np.select(signs, list(FLAGS), "")
    return pd.DataFrame(
        {
            "flag": flag,
            "n_all": n,
            "same_share": same,
            "crowd_r": crowd,
            "repeats": repeats,
            "retest_r": retest,
        }
    )


def figures(dataset: Dataset) -> pd.DataFrame:
    """Each user's flag, or "", and what it rests on, from all splits."""
    if dataset not in _FIGURES:
        _FIGURES[dataset] = _figures(dataset)
    return _FIGURES[dataset]


class Rater(NamedTuple):
    user_id: str
    n: int
    flag: str | None
    n_all: int
    same_share: float
    crowd_r: float
    repeats: int
    retest_r: float


@table("raters", rows=Rater, sees="split", publish="never", download=False)
def raters(scorer: Scorer) -> Iterator[Rater]:
    """Each rater's number of judgements, and any flag. The figures behind a flag are from all splits."""
    dataset = scorer.aligned_split.dataset
    users, counts = np.unique(
        dataset.splits[scorer.aligned_split.split]["user"], return_counts=True
    )
    for user, n, (flag, *rest) in (
        zip(users, counts, figures(dataset).iloc[users].itertuples(index=False), strict=True)
        if dataset.info.has_users
        else ()
    ):
        yield Rater(dataset.users.index[user], n, flag or None, *rest)


class Flagged(NamedTuple):
    flag: str
    n: int
    users: int
    checked: int


@table("rater_flags", rows=Flagged, sees="dataset", publish="whole")
def rater_flags(dataset: Dataset) -> Iterator[Flagged]:
    """How many raters have each flag, and how many could be checked for it."""
    if not dataset.info.has_users:
        return
    by_rater = figures(dataset)
    users = len(dataset.users)
    with_repeats = carelessness.checked_for_consistency(
        by_rater["retest_r"].to_numpy(), by_rater["repeats"].to_numpy()
    )
    for name in FLAGS:
        checked = int(with_repeats.sum()) if name == "inconsistent" else users
        yield Flagged(name, int((by_rater["flag"] == name).sum()), users, checked)


class Without(NamedTuple):
    measure: Measure
    value: Value
    value_with_them: float
    users: int
    flagged: int


def _blurred(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Beside the headline, an exact value would give away the few who are left out."""
    few, shown = table["flagged"] < FEWEST, ["value", "ci_low", "ci_high"]
    hidden = (few & (table["users"] < 100)) | (table["users"] - table["flagged"] < FEWEST)
    return table.assign(
        **{
            name: table[name].round(3).mask(few, table[name].round(2)).mask(hidden)
            for name in shown
        }
    )


@table("flagged", rows=Without, sees="model", publish=_blurred)
def flagged(scorer: Scorer, model: str) -> Iterator[Without]:
    """Each model's headline without the flagged raters."""
    if not scorer.info.has_users:
        return
    flag, user = (
        figures(scorer.aligned_split.dataset)["flag"].to_numpy(),
        scorer.aligned_split.rows["user"],
    )
    if (here := flag[scorer.counted[0]]).any():
        estimate = scorer.within((flag == "")[user]).headline_level(model)[scorer.headline]
        with_them = scorer.scores(model).estimates[scorer.headline].value
        yield Without(
            scorer.headline, scorer.value(estimate), with_them, len(here), int((here != "").sum())
        )
