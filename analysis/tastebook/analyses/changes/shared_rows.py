"""Score two builds' predictions again, on the rows that both of them scored.

A build is one making of the report. To test whether a model changed between two builds, its two
estimates must rest on the same rows. So that one missing row does not rule that test out, each
output folder keeps its scored rows and predictions. They are private: the published site never
holds them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints, count_distinct
from tastebook.core.data import AlignedSplit, Dataset, Examples, Prediction, Rows
from tastebook.core.hashing import Hashes
from tastebook.core.study import MIN_UNITS, DatasetInfo, Settings
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.estimate import Estimate
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS


class StoredModel(NamedTuple):
    """What is needed to score a model again.

    `curve` has a few-shot model's predictions at its least k. `place` (draws × rows) is each row's
    position in its user's shuffle, of which the first k rows were the model's examples. It is None
    where the examples are unknown or were not stored.
    """

    prediction: Prediction
    curve: dict[int, Prediction]
    tie_thresholds: list[float]
    place: Ints | None = None


@dataclass(frozen=True, eq=False)
class StoredSplit:
    """One scored split. The codes in `rows` index the hashes, which stand in for the IDs.

    `scored` (draws × rows) marks the rows of each draw. `counted` has a row for each set of users
    that a published mean may be over. `own_splits` names the training runs, if each has test rows
    of its own.
    """

    rows: Rows
    user_hashes: Hashes
    item_hashes: Hashes
    pair_hashes: Hashes
    scored: Bools
    counted: Bools
    clusters: int
    k: int | None
    own_splits: tuple[str, ...]
    models: dict[str, StoredModel]

    @property
    def size(self) -> int:
        """Count the rows that any draw scores."""
        return int(self.scored.any(axis=0).sum())

    def raters(self) -> Hashes:
        """Return the hashes of the users who have a scored row."""
        in_any_draw = self.scored.any(axis=0)
        return self.user_hashes[np.unique(self.rows["user"][in_any_draw])]

    def identities(self) -> pd.DataFrame:
        """Return who judged what, and how, for each row. A changed judgement is another row."""
        table = pd.DataFrame({"user": self.user_hashes[self.rows["user"]]})
        table["item"] = self.item_hashes[self.rows["item"]]
        if "rating" in self.rows.columns:
            table["rating"] = self.rows["rating"]
        else:
            table["item_b"] = self.item_hashes[self.rows["item_b"]]
            table["pair"] = self.pair_hashes[self.rows["pair"]]
            table["label"] = self.rows["label"]
        # Equal votes are numbered, so that three of them before and two now make two shared rows.
        table["repeat"] = table.groupby(list(table.columns), sort=False).cumcount()
        return table


class _StoredPairScorer(PairScorer):
    """Uses the tie thresholds that a build tuned, since the pairs for tuning are not stored."""

    tie_thresholds: list[float]

    def thresholds(self, model: str) -> list[float]:
        return self.tie_thresholds


@dataclass(frozen=True, eq=False)
class SharedRows:
    """The positions of the shared rows in each build, and the draws in which both score them.

    `matched_old` and `matched_new` also have the rows that no draw scores, which may be examples.
    """

    old: StoredSplit
    new: StoredSplit
    in_old: Ints
    in_new: Ints
    scored: Bools
    matched_old: Ints
    matched_new: Ints

    @property
    def size(self) -> int:
        """Count the shared rows."""
        return len(self.in_new)

    @property
    def fills_every_draw(self) -> bool:
        """Whether every draw has a shared row, without which it could not be scored."""
        return bool(self.scored.any(axis=1).all())

    def isolates_raters(self) -> bool:
        """Say whether the values before, after and on the shared rows isolate one or two raters.

        This is a differencing attack. A build's value less its value on the shared rows depends
        only on the raters of its other rows, so those must not be one or two people.
        """
        return self._isolates(self.old, self.in_old) or self._isolates(self.new, self.in_new)

    def _isolates(self, split: StoredSplit, positions: Ints) -> bool:
        shared = np.zeros((len(self.scored), len(split.rows)), dtype=bool)
        shared[:, positions] = self.scored
        with_shared_rows = _users_with(split, shared)
        with_other_rows = _users_with(split, split.scored & ~shared)
        in_one_build_only = with_other_rows & ~with_shared_rows
        return _is_small_group(split, with_other_rows) or _is_small_group(split, in_one_build_only)

    def has_too_few_raters(self) -> bool:
        """Say whether the shared rows are one or two raters', out of more."""
        raters = np.zeros(len(self.new.user_hashes), dtype=bool)
        raters[self.new.rows["user"][self.in_new]] = True
        return _is_small_group(self.new, raters) and raters.sum() < len(self.new.raters())

    def estimates(self, model: str, info: DatasetInfo, settings: Settings) -> list[Estimate]:
        """Return a model's old and new headline on the shared rows.

        Both are scored in the new build's users and clusters, so that their jackknife replicates
        line up and can be paired.
        """
        rows = self.new.rows.take(self.in_new)
        if info.has_users and count_distinct(rows["user"]) < MIN_UNITS:
            info = replace(info, few_raters=info.scored)
        (split_name,) = info.scored
        dataset = Dataset(
            info,
            {split_name: rows},
            users=pd.DataFrame(index=self.new.user_hashes),
            items=pd.DataFrame(index=self.new.item_hashes),
            clusters=self.new.clusters,
            pair_ids=pd.Index(self.new.pair_hashes),
        )
        return [
            self._estimate(dataset, settings, model, self.old, self.in_old, self.matched_old),
            self._estimate(dataset, settings, model, self.new, self.in_new, self.matched_new),
        ]

    def _estimate(
        self,
        dataset: Dataset,
        settings: Settings,
        model: str,
        split: StoredSplit,
        positions: Ints,
        matched: Ints,
    ) -> Estimate:
        """Score one build's predictions on `dataset`, which holds just the shared rows."""
        (split_name,) = dataset.info.scored
        stored = split.models[model]
        examples = {}
        if stored.place is not None:
            matched_rows = self.new.rows.take(self.matched_new)
            examples[model] = Examples(matched_rows, stored.place[:, matched])
        curve = {k: _at(prediction, positions) for k, prediction in stored.curve.items()}
        aligned_split = AlignedSplit(
            dataset,
            split_name,
            dataset.splits[split_name],
            predictions={model: _at(stored.prediction, positions)},
            queries=self.scored,
            curves={model: curve} if curve else {},
            k=split.k,
            own_splits=self.new.own_splits if self.new.own_splits else self.old.own_splits,
            examples=examples,
        )
        scorer = _scorer(aligned_split, settings, stored.tie_thresholds)
        return scorer.scores(model).estimates[dataset.info.headline]


def _at(prediction: Prediction, positions: Ints) -> Prediction:
    """Return a prediction for only the rows at some positions."""
    orders = None if prediction.orders is None else prediction.orders[:, :, :, positions]
    return replace(prediction, values=prediction.values[:, :, positions], orders=orders)


def _scorer(aligned_split: AlignedSplit, settings: Settings, tie_thresholds: list[float]) -> Scorer:
    """Return a scorer that computes the data set's headline."""
    if aligned_split.dataset.info.kind == "pairs":
        scorer = _StoredPairScorer(aligned_split, settings)
        scorer.tie_thresholds = tie_thresholds
        return scorer
    metric = BUILT_IN[aligned_split.dataset.info.headline.metric]
    metrics = CORE_METRICS if metric in CORE_METRICS else (metric,)
    return RatingScorer(aligned_split, settings, metrics)


def _users_with(split: StoredSplit, marked: Bools) -> Bools:
    """Mark the users who have any of the marked draws × rows."""
    users = np.zeros(len(split.user_hashes), dtype=bool)
    users[split.rows["user"][marked.any(axis=0)]] = True
    return users


def _is_small_group(split: StoredSplit, users: Bools) -> bool:
    """Say whether these are one or two users, or one or two of those who count in some mean."""
    sizes = [users.sum(), *(split.counted & users).sum(axis=1)]
    return any(0 < size < FEWEST for size in sizes)


def shared_rows(old: StoredSplit, new: StoredSplit) -> SharedRows | None:
    """Match two builds' rows. Return None if their kinds, or their draws, do not correspond."""
    both_have_draws = len(old.scored) > 1 and len(new.scored) > 1
    same_draws = len(old.scored) == len(new.scored) and old.own_splits == new.own_splits
    if both_have_draws and not same_draws:
        return None
    before = old.identities()
    after = new.identities()
    columns = list(after.columns)
    if list(before.columns) != columns:
        return None
    before = before.reset_index(names="in_old")
    matched = after.reset_index(names="in_new").merge(before, on=columns)
    matched = matched.sort_values("in_new")  # Scorers need the rows sorted by user and cluster.
    in_old = matched["in_old"].to_numpy()
    in_new = matched["in_new"].to_numpy()
    scored = old.scored[:, in_old] & new.scored[:, in_new]
    in_any_draw = scored.any(axis=0)
    return SharedRows(
        old,
        new,
        in_old=in_old[in_any_draw],
        in_new=in_new[in_any_draw],
        scored=scored[:, in_any_draw],
        matched_old=in_old,
        matched_new=in_new,
    )
