"""Findings about a split's judgements, whatever the models. Each says what it means and what to do."""

from collections.abc import Iterator

import numpy as np

from tastebook.analyses import regression
from tastebook.analyses.scoring import Scorer
from tastebook.analyses.subgroups import attributes, uneven_counts
from tastebook.core.arrays import Bools, Ints, count_distinct
from tastebook.core.columns import Row
from tastebook.core.data import TRAIN, Dataset, Rows
from tastebook.core.errors import count, quoted
from tastebook.core.findings import finding
from tastebook.core.study import MIN_RATINGS
from tastebook.stats.estimate import MIN_UNITS


def split_findings(scorer: Scorer) -> Iterator[Row]:
    dataset, split = scorer.panel.dataset, scorer.panel.split
    if TRAIN in dataset.splits:
        yield from _overlap_with_train(dataset, split)
    if scorer.info.kind == "ratings":
        yield from _averaged_gold(dataset, split)
    if scorer.headline.level == "user":
        present, enough, varied = _rankable_users(scorer)
        yield from _users_left_out(split, present & ~enough, enough & ~varied, varied)
        yield from _subgroup_limits(scorer, varied)
    yield from _few_clusters(scorer)


def _identities(dataset: Dataset, rows: Rows) -> Ints:
    """A rating is its user and item. A pair is its two images, on either side and whoever judged them."""
    if dataset.info.kind == "ratings":
        return dataset.keys(rows)
    return np.minimum(rows["item"], rows["item_b"]) * len(dataset.items) + np.maximum(rows["item"], rows["item_b"])


def _overlap_with_train(dataset: Dataset, split: str) -> Iterator[Row]:
    rows, train, info = dataset.splits[split], dataset.splits[TRAIN], dataset.info
    if leaked := int(np.isin(_identities(dataset, rows), _identities(dataset, train)).sum()):
        yield finding(
            "serious",
            "test_rows_in_train",
            f"{leaked:,} of the {len(rows):,} {info.kind} in {split} are also in train. A model can recall them, which "
            "inflates its score. Remove them from train and retrain, or remove them from this split.",
        )
    known = np.isin(np.unique(rows["user"]), train["user"])
    if info.has_users and split in info.unseen and known.any():
        yield finding(
            "serious",
            "unseen_users_in_train",
            f"{int(known.sum()):,} of the {count(len(known), 'user')} in {split} also appear in train, so they are not "
            "unseen, and the result overstates how a model does on new people. Split by user, and retrain.",
        )
    elif info.kind == "ratings" and split not in info.unseen and not known.any():
        message = f'No user of "{split}" appears in train, but it is not marked unseen, so it has no k-shot episodes.'
        yield finding("note", "unmarked_unseen", f"{message} If these are new users, list it under `unseen`.")
    elif info.kind == "ratings" and known.any() and not known.all():
        yield finding(
            "warning",
            "seen_and_unseen_mixed",
            f"{split} mixes {count(int(known.sum()), 'user')} who appear in train with {int((~known).sum()):,} who do "
            "not. Its mean blends two tasks. Move the new users to a split with unseen in its name.",
        )


def _averaged_gold(dataset: Dataset, split: str) -> Iterator[Row]:
    rows = dataset.splits[split]
    one_each = np.empty(len(dataset.items))
    one_each[rows["item"]] = rows["rating"]
    copied = len(rows) >= 2 * count_distinct(rows["item"]) and (one_each[rows["item"]] == rows["rating"]).all()
    if not dataset.info.has_users or len(dataset.users) == 1 or copied:
        cause = "Every user has the same rating for each image" if copied else "The ratings do not tell users apart"
        yield finding(
            "serious" if copied else "warning",
            "no_user_level",
            f"{cause}, as when they were averaged over users. Scores then speak of the average rating, and are higher "
            "than for any one person. To measure individual taste, supply each user's own ratings with a user_id.",
        )


def _rankable_users(scorer: Scorer) -> Bools:
    """Which users are present, have enough ratings, and have enough that differ, in any draw."""
    present, enough, varied = found = np.zeros((3, len(scorer.panel.dataset.users)), dtype=bool)
    for (_, rows), layout in zip(scorer.draws, scorer.layouts, strict=True):
        sizes, rating = layout.user_sizes, rows["rating"]
        starts, differ = layout.user_starts[:-1][sizes > 0], np.zeros(len(sizes), dtype=bool)
        differ[sizes > 0] = np.minimum.reduceat(rating, starts) < np.maximum.reduceat(rating, starts)
        present |= sizes > 0
        enough |= sizes >= MIN_RATINGS
        varied |= differ & (sizes >= MIN_RATINGS)
    return found


def _users_left_out(split: str, short: Bools, flat: Bools, kept: Bools) -> Iterator[Row]:
    reasons = {f"had fewer than {MIN_RATINGS} ratings": short, "gave one rating throughout": flat}
    if said := [f"{count(int(users.sum()), 'user')} {reason}" for reason, users in reasons.items() if users.any()]:
        yield finding(
            "note" if kept.any() else "warning",
            "users_left_out",
            f"In split “{split}”, {' and '.join(said)}. They give nothing to rank, so the user level leaves "
            f"them out for every model and keeps {int(kept.sum()):,}. The other levels use all of their ratings.",
        )


def _subgroup_limits(scorer: Scorer, scored: Bools) -> Iterator[Row]:
    split = scorer.panel.split
    if uneven := [attribute.name for attribute in attributes(scorer) if uneven_counts(scorer, attribute)]:
        yield finding(
            "note",
            "uneven_counts",
            f"In split “{split}”, users have unequal numbers of ratings across the groups of {quoted(uneven)}. SROCC "
            "is biased low with few ratings, which can fake a gap. Compare these groups on pairwise accuracy.",
        )
    if (plan := regression.plan(scorer, scored)) and not plan.feasible:
        lack = f"{plan.needed} or more users" if plan.terms else f"two groups of {scorer.settings.min_group_size} users"
        yield finding(
            "note",
            "regression_skipped",
            f"In split “{split}”, the regression on user attributes is skipped. It needs {lack} who share images with "
            f"others, and there are {count(int(plan.users.sum()), 'such user')}. Add raters, or ignore some "
            "attributes.",
        )


def _few_clusters(scorer: Scorer) -> Iterator[Row]:
    sizes = np.bincount(scorer.panel.rows["cluster"])
    clusters, effective = np.count_nonzero(sizes), sizes.sum() ** 2 / (sizes**2).sum()
    if scorer.settings.over == "two-way" and clusters >= MIN_UNITS and effective < 10:
        yield finding(
            "warning",
            "few_clusters",
            f"In split “{scorer.panel.split}”, the judgements rest on about {effective:.0f} {scorer.info.clusters} of "
            "equal weight. Intervals are calibrated from about a dozen up, so treat these as rough, or add prompts.",
        )
