"""Raters who may not have been looking, and the headline without them."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tastebook.core.columns import Measure, Value
from tastebook.core.data import Dataset
from tastebook.core.study import MIN_RATINGS
from tastebook.engine.declare import table
from tastebook.engine.scoring import Scorer
from tastebook.stats import carelessness
from tastebook.stats.disclosure import FEWEST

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
            answer / rows.columns.get("spread_unit", 1), rows["repeats"], rows["spread"], user, users
        )
        if "repeats" in rows.columns
        else nothing
    )
    signs = [
        n < max(MIN_RATINGS, min(_FEW, np.median(n) / 4)) if np.median(n) >= MIN_RATINGS else n < 0,
        (n >= _FEW) & (same >= _NEARLY_ALL) & (np.median(same) < _NEARLY_ALL),  # unless most people do
        carelessness.inconsistent(retest, repeats, crowd, shared),
    ]
    flag = np.select(signs, list(FLAGS), "")
    return pd.DataFrame(
        {"flag": flag, "n_all": n, "same_share": same, "crowd_r": crowd, "repeats": repeats, "retest_r": retest}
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
    dataset = scorer.panel.dataset
    users, counts = np.unique(dataset.splits[scorer.panel.split]["user"], return_counts=True)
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
    with_repeats = carelessness.checked_for_consistency(by_rater["retest_r"].to_numpy(), by_rater["repeats"].to_numpy())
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
    return table.assign(**{name: table[name].round(3).mask(few, table[name].round(2)).mask(hidden) for name in shown})


@table("flagged", rows=Without, sees="model", publish=_blurred)
def flagged(scorer: Scorer, model: str) -> Iterator[Without]:
    """Each model's headline without the flagged raters."""
    if not scorer.info.has_users:
        return
    flag, user = figures(scorer.panel.dataset)["flag"].to_numpy(), scorer.panel.rows["user"]
    if (here := flag[scorer.counted[0]]).any():
        estimate = scorer.within((flag == "")[user]).headline_level(model)[scorer.headline]
        with_them = scorer.scores(model).estimates[scorer.headline].value
        yield Without(scorer.headline, scorer.value(estimate), with_them, len(here), int((here != "").sum()))
