"""Findings about a split's judgements, whatever the models."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tastebook.core.arrays import Ints, count_distinct
from tastebook.core.data import TRAIN, AlignedSplit, Dataset, Rows
from tastebook.core.errors import pluralise
from tastebook.core.findings import Finding, finding
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, ModelInfo
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check
from tastebook.stats.disclosure import FEWEST


def _identities(dataset: Dataset, rows: Rows) -> Ints:
    """A rating is its user and item. A pair is its two images, on either side and whoever judged them."""
    if dataset.info.kind == "ratings":
        return dataset.keys(rows)
    return np.minimum(rows["item"], rows["item_b"]) * len(dataset.items) + np.maximum(
        rows["item"], rows["item_b"]
    )


@check("split")
def overlap_with_train(scorer: Scorer) -> Iterator[Finding]:
    dataset, split = scorer.aligned_split.dataset, scorer.aligned_split.split
    if TRAIN not in dataset.splits or scorer.aligned_split.own_splits:
        return
    rows, train, info = dataset.splits[split], dataset.splits[TRAIN], dataset.info
    if leaked := int(np.isin(_identities(dataset, rows), _identities(dataset, train)).sum()):
        yield finding(
            "serious",
            "test_rows_in_train",
            f"{leaked:,} of the {len(rows):,} {info.kind} in {split} are also in train. A model can recall them, which "
            "inflates its score. Remove them from train and retrain, or remove them from this split.",
        )
    shared = []
    for noun, columns in {"images": ["item", "item_b"], info.clusters: ["cluster"]}.items():
        scored, learnt = (
            np.concatenate([side[name] for name in columns if name in side.columns])
            for side in (rows, train)
        )
        shared.append((int(np.isin(np.unique(scored), learnt).sum()), count_distinct(scored), noun))
    if any(both for both, _, _ in shared):
        said = " and ".join(f"{both:,} of the {total:,} {noun}" for both, total, noun in shared)
        message = f"In split “{split}”, {said} are also in train. Scores on those say nothing of new ones."
        yield finding("note", "images_in_train", message)
    known = np.isin(np.unique(rows["user"]), train["user"])
    if info.has_users and split in info.unseen and known.any():
        yield finding(
            "serious",
            "unseen_users_in_train",
            f"{int(known.sum()):,} of the {pluralise(len(known), 'user')} in {split} also appear in train, so they are not "
            "unseen, and the result overstates how a model does on new people. Split by user, and retrain.",
        )
    elif info.kind == "ratings" and split not in info.unseen and not known.any():
        message = f'No user of "{split}" appears in train, but it is not marked unseen, so it has no k-shot episodes.'
        yield finding(
            "note", "unmarked_unseen", f"{message} If these are new users, list it under `unseen`."
        )
    elif info.kind == "ratings" and known.any() and not known.all():
        yield finding(
            "warning",
            "seen_and_unseen_mixed",
            f"{split} mixes {pluralise(int(known.sum()), 'user')} who appear in train with {int((~known).sum()):,} who do "
            "not. Its mean blends two tasks. Move the new users to a split with unseen in its name.",
        )


@check("split", "ratings")
def averaged_gold(scorer: Scorer) -> Iterator[Finding]:
    dataset = scorer.aligned_split.dataset
    rows = dataset.splits[scorer.aligned_split.split]
    one_each = np.empty(len(dataset.items))
    one_each[rows["item"]] = rows["rating"]
    copied = (
        len(rows) >= 2 * count_distinct(rows["item"])
        and (one_each[rows["item"]] == rows["rating"]).all()
    )
    if not dataset.info.has_users or len(dataset.users) == 1 or copied:
        cause = (
            "Every user has the same rating for each image"
            if copied
            else "The ratings do not tell users apart"
        )
        yield finding(
            "serious" if copied else "warning",
            "no_user_level",
            f"{cause}, as when they were averaged over users. Scores then speak of the average rating, and are higher "
            "than for any one person. To measure individual taste, supply each user's own ratings with a user_id.",
        )


@check("split", "ratings")
def users_left_out(scorer: RatingScorer) -> Iterator[Finding]:
    if not scorer.info.has_users:
        return
    split, (present, enough, kept) = scorer.aligned_split.split, scorer.rankable
    reasons = {
        f"had fewer than {MIN_RATINGS} ratings": present & ~enough,
        "gave one rating throughout": enough & ~kept,
    }
    if said := [
        f"{pluralise(int(users.sum()), 'user')} {reason}"
        for reason, users in reasons.items()
        if users.any()
    ]:
        yield finding(
            "note" if kept.any() else "warning",
            "users_left_out",
            f"In split “{split}”, {' and '.join(said)}. They give nothing to rank, so the user level leaves "
            f"them out for every model and keeps {int(kept.sum()):,}. The other levels use all of their ratings.",
        )


@check("split")
def raters_held_fixed(scorer: Scorer) -> Iterator[Finding]:
    split, raters = scorer.aligned_split.split, count_distinct(scorer.aligned_split.rows["user"])
    if scorer.over == "clusters":
        message = (
            f"Split “{split}” has {pluralise(raters, 'rater')}, too few to stand for people in general. Its intervals and "
            "tests hold them fixed, and speak of these raters and new images."
        )
        yield finding("note", "few_raters", message)
    if scorer.over and scorer.info.kind == "pairs" and not scorer.info.has_users:
        message = (
            "The pairs have no annotator IDs, so intervals and tests hold those annotators fixed. If a few people gave "
            "many votes, they are far too narrow for people in general. Add a user_id."
        )
        yield finding("warning", "no_annotator_ids", message)
    if scorer.info.has_users and raters < FEWEST:
        message = f"Split “{split}” has {pluralise(raters, 'rater')}, so its values are theirs. Publish it only if they agree."
        yield finding("warning", "raters_exposed", message)


@check("split")
def few_clusters(scorer: Scorer) -> Iterator[Finding]:
    sizes = np.bincount(scorer.aligned_split.rows["cluster"])
    clusters, effective = np.count_nonzero(sizes), sizes.sum() ** 2 / (sizes**2).sum()
    if scorer.over in ("two-way", "clusters") and clusters >= MIN_UNITS and effective < 10:
        yield finding(
            "warning",
            "few_clusters",
            f"In split “{scorer.aligned_split.split}”, the judgements rest on about {effective:.0f} {scorer.info.clusters} of "
            "equal weight. Intervals are calibrated from about a dozen up, so treat these as rough, or add prompts.",
        )


def _fingerprint(aligned_split: AlignedSplit) -> int:
    """Hash a split's judgements in any order, by ID, since each data set has its own codes."""
    dataset = aligned_split.dataset
    rows = dataset.splits[aligned_split.split]
    columns = {
        "user": pd.Categorical.from_codes(rows["user"], dataset.users.index),
        "item": pd.Categorical.from_codes(rows["item"], dataset.items.index),
    }
    if dataset.info.kind == "pairs":
        columns["item_b"] = pd.Categorical.from_codes(rows["item_b"], dataset.items.index)
        columns["label"] = rows["label"]
    else:
        columns["rating"] = rows["rating"]
    return int(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy().sum())


@check("study")
def same_judgements(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Finding]:
    """Say where two data sets score the very same judgements, and so are no replication."""
    if len({scorer.info.name for scorer in scorers}) == 1:
        return
    first_holder: dict[int, str] = {}
    for scorer in scorers:
        name = scorer.info.name
        original = first_holder.setdefault(_fingerprint(scorer.aligned_split), name)
        if original != name:
            message = (
                f"In split “{scorer.aligned_split.split}”, the raters and their {scorer.info.kind} are the "
                f'same as in the data set "{original}". Results on the two are not independent '
                "evidence."
            )
            yield Finding("note", "same_judgements", name, None, message)
