"""Checks on a split's human judgements, which need no model.

They look for overlap with the training data, for ratings that are not individual people's, and for
samples too small to support an interval. Each function under `@check` yields findings. They are
listed in `analyses/catalogue.py`, and `tables.py` gathers their findings.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tastebook.core.arrays import Ints, count_distinct
from tastebook.core.data import TRAIN, AlignedSplit, Dataset, Rows
from tastebook.core.errors import pluralise
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, ModelInfo
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check
from tastebook.stats.disclosure import FEWEST

# Intervals over fewer clusters of equal weight than this get a warning.
_MIN_EFFECTIVE_CLUSTERS = 10


@check("split")
def overlap_with_train(scorer: Scorer) -> Iterator[Finding]:
    """Say which of a split's judgements, images and users are also in train."""
    dataset = scorer.aligned_split.dataset
    split = scorer.aligned_split.split
    # Where each run has its own split, one run's test rows are rightly another's training rows.
    if TRAIN not in dataset.splits or scorer.aligned_split.own_splits:
        return
    yield from _judgements_in_train(dataset, split)
    yield from _images_in_train(dataset, split)
    yield from _users_in_train(dataset, split)


def _judgements_in_train(dataset: Dataset, split: str) -> Iterator[Finding]:
    scored = _judgement_keys(dataset, dataset.splits[split])
    train = _judgement_keys(dataset, dataset.splits[TRAIN])
    leaked = int(np.isin(scored, train).sum())
    if leaked:
        message = (
            f"In split “{split}”, {leaked:,} of the {len(scored):,} {dataset.info.kind} are also "
            "in the training split. A model can recall them, which inflates its "
            f"score.{UNPUBLISHED}Remove them from train and retrain, or remove them from this "
            "split."
        )
        yield finding("serious", "test_rows_in_train", message)


def _judgement_keys(dataset: Dataset, rows: Rows) -> Ints:
    """Return a number for each row, which is equal for rows that a model could learn by heart.

    A rating is its user and image. A pair is its two images, in either order, whoever judged them.
    """
    if dataset.info.kind == "ratings":
        return dataset.keys(rows)
    lower_item = np.minimum(rows["item"], rows["item_b"])
    higher_item = np.maximum(rows["item"], rows["item_b"])
    return lower_item * len(dataset.items) + higher_item


def _images_in_train(dataset: Dataset, split: str) -> Iterator[Finding]:
    # `info.clusters` is a noun, such as "prompts". If it is "images", the dict has just one entry.
    columns_of_noun = {"images": ["item", "item_b"], dataset.info.clusters: ["cluster"]}
    counts = []
    any_in_train = False
    for noun, columns in columns_of_noun.items():
        scored = np.unique(_codes_in(dataset.splits[split], columns))
        train = _codes_in(dataset.splits[TRAIN], columns)
        in_train = int(np.isin(scored, train).sum())
        counts.append(f"{in_train:,} of the {len(scored):,} {noun}")
        if in_train:
            any_in_train = True
    if any_in_train:
        message = (
            f"In split “{split}”, {' and '.join(counts)} are also in the training split. Scores on "
            "these do not show how well a model does on images that it has never seen."
        )
        yield finding("note", "images_in_train", message)


def _codes_in(rows: Rows, columns: Sequence[str]) -> Ints:
    """Return the codes in those of the columns that the rows have, end to end."""
    return np.concatenate([rows[column] for column in columns if column in rows.columns])


def _users_in_train(dataset: Dataset, split: str) -> Iterator[Finding]:
    info = dataset.info
    users = np.unique(dataset.splits[split]["user"])
    seen = int(np.isin(users, dataset.splits[TRAIN]["user"]).sum())
    unseen = len(users) - seen

    if info.has_users and split in info.unseen and seen:
        message = (
            f"In split “{split}”, {seen:,} of the {pluralise(len(users), 'user')} also appear in "
            "the training split. They are not new, so the result can overstate how well a model "
            f"does on new people.{UNPUBLISHED}Split by user, and retrain."
        )
        yield finding("serious", "unseen_users_in_train", message)
    elif info.kind == "ratings" and split not in info.unseen and not seen:
        message = (
            f"In split “{split}”, no user appears in the training split. The study does not mark "
            "these users as new, so they are not used to test learning from a few "
            f"examples.{UNPUBLISHED}If these are new users, list the split under `unseen`."
        )
        yield finding("note", "unmarked_unseen", message)
    elif info.kind == "ratings" and seen and unseen:
        message = (
            f"Split “{split}” mixes seen and new users. It has {pluralise(seen, 'user')} from the "
            f"training split and {pluralise(unseen, 'new user')}, so its scores blend two "
            f"different tasks.{UNPUBLISHED}Move the new users to a split with unseen in its name."
        )
        yield finding("warning", "seen_and_unseen_mixed", message)


@check("split", "ratings")
def averaged_gold(scorer: Scorer) -> Iterator[Finding]:
    """Warn of ratings that are not individual people's, and so cannot show individual taste."""
    dataset = scorer.aligned_split.dataset
    rows = dataset.splits[scorer.aligned_split.split]

    # Keep any one rating of each image. If all its ratings equal that one, they may be an average
    # that was copied to every user.
    rating_of_image = np.empty(len(dataset.items))
    rating_of_image[rows["item"]] = rows["rating"]
    all_equal = (rating_of_image[rows["item"]] == rows["rating"]).all()
    several_per_image = len(rows) >= 2 * count_distinct(rows["item"])

    consequence = (
        "as happens when ratings are averaged over users. The scores then show how well a model "
        "predicts the average rating, which is easier than predicting one "
        f"person’s.{UNPUBLISHED}To measure individual taste, supply each user’s own ratings with "
        "a user_id."
    )
    if several_per_image and all_equal:
        message = f"Every user has the same rating for each image, {consequence}"
        yield finding("serious", "no_user_level", message)
    elif not dataset.info.has_users or len(dataset.users) == 1:
        message = f"The ratings do not tell users apart, {consequence}"
        yield finding("warning", "no_user_level", message)


@check("split", "ratings")
def users_left_out(scorer: RatingScorer) -> Iterator[Finding]:
    """Count the users who have no correlation, for want of enough ratings that differ."""
    if not scorer.info.has_users:
        return
    present, has_enough, rankable = scorer.rankable
    too_few = int((present & ~has_enough).sum())
    constant = int((has_enough & ~rankable).sum())

    reasons = []
    if too_few:
        reasons.append(f"{pluralise(too_few, 'user')} had fewer than {MIN_RATINGS} ratings")
    if constant:
        reasons.append(f"{pluralise(constant, 'user')} gave every image the same rating")
    if reasons:
        message = (
            f"In split “{scorer.aligned_split.split}”, {' and '.join(reasons)}. A correlation "
            "cannot be measured for such a user, so every model’s user-level score rests on the "
            f"other {pluralise(int(rankable.sum()), 'user')}. Scores that are not computed user "
            "by user still include everyone’s ratings."
        )
        yield finding("note" if rankable.any() else "warning", "users_left_out", message)


@check("split")
def raters_held_fixed(scorer: Scorer) -> Iterator[Finding]:
    """Say where results are about these very raters, and not about people in general."""
    split = scorer.aligned_split.split
    raters = count_distinct(scorer.aligned_split.rows["user"])
    # `over` is what the intervals treat as a random sample. It is None if they are off.
    if scorer.over == "clusters":
        message = (
            f"Split “{split}” has only {pluralise(raters, 'rater')}, too few to stand for people "
            "in general. The intervals and tests show what to expect if these same raters judged "
            "new images."
        )
        yield finding("note", "few_raters", message)
    if scorer.over and scorer.info.kind == "pairs" and not scorer.info.has_users:
        message = (
            "The data has no voter IDs, so the intervals and tests cannot allow for differences "
            "between voters. If a few people gave many of the votes, the intervals are "
            f"far too narrow.{UNPUBLISHED}Add a user_id."
        )
        yield finding("warning", "no_annotator_ids", message)
    if scorer.info.has_users and raters < FEWEST:
        message = (
            f"Split “{split}” has only {pluralise(raters, 'rater')}, so its results reveal "
            f"individual people’s judgements.{UNPUBLISHED}Publish it only if they agree."
        )
        yield finding("warning", "raters_exposed", message)


@check("split")
def few_clusters(scorer: Scorer) -> Iterator[Finding]:
    """Warn where a handful of prompts or images hold most of the judgements."""
    sizes = np.bincount(scorer.aligned_split.rows["cluster"])
    # Kish's effective sample size: the number of equal clusters that would tell as much.
    effective_clusters = sizes.sum() ** 2 / (sizes**2).sum()
    samples_clusters = scorer.over in ("two-way", "clusters")
    has_interval = samples_clusters and np.count_nonzero(sizes) >= MIN_UNITS
    if has_interval and effective_clusters < _MIN_EFFECTIVE_CLUSTERS:
        message = (
            f"In split “{scorer.aligned_split.split}”, most judgements come from a few "
            f"{scorer.info.clusters}. They carry as much information as about "
            f"{effective_clusters:.0f} {scorer.info.clusters} of equal weight. Intervals need "
            f"about a dozen to be reliable, so treat these as rough.{UNPUBLISHED}To mend that, "
            "add prompts."
        )
        yield finding("warning", "few_clusters", message)


@check("study")
def same_judgements(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Finding]:
    """Say where two data sets score the very same judgements, and so are no replication."""
    if len({scorer.info.name for scorer in scorers}) == 1:
        return
    first_dataset_with: dict[int, str] = {}
    for scorer in scorers:
        name = scorer.info.name
        original = first_dataset_with.setdefault(_fingerprint(scorer.aligned_split), name)
        if original != name:
            message = (
                f"In split “{scorer.aligned_split.split}”, the raters and their {scorer.info.kind} "
                f"are the same as in the data set “{original}”. Results on the two data sets are "
                "not independent evidence."
            )
            yield Finding("note", "same_judgements", name, None, message)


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
    row_hashes = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False)
    return int(row_hashes.to_numpy().sum())  # A sum does not depend on the order of the rows.
