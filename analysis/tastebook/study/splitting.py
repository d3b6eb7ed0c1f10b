"""Deal judgements into train, validation and test splits, without leakage between them.

Users and images are each dealt into three parts, and a judgement's split follows from the parts of
both. Images that share a prompt or a pair stay together. The order of dealing comes from hashes of
the IDs and the seed, so the order of the rows has no effect. `tastebook split` calls `assign`.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints
from tastebook.core.data import TRAIN, UNUSED
from tastebook.core.errors import InputError, known_names, pluralise
from tastebook.core.hashing import Hashes, hashes, mix
from tastebook.core.study import MIN_RATINGS, Settings
from tastebook.io import values
from tastebook.io.table import Judgements, Log
from tastebook.study.datasets import load_datasets
from tastebook.study.entities import code_items, describe_units, linked_items
from tastebook.study.schema import DatasetSpec

_TRAIN, _VAL, _TEST = range(3)
_SPLIT_NAMES = np.array(
    [
        [TRAIN, "val_seen", "test_seen"],
        [UNUSED, "val_unseen", UNUSED],
        [UNUSED, UNUSED, "test_unseen"],
    ]
)
"""A judgement's split. The row is its user's part (train, val or test), the column its image's."""


class Design(NamedTuple):
    """How to split: the shares to hold out, and the users' attributes to balance them over.

    With `shared_images`, single judgements are held out, and their images also occur in train.
    """

    seed: int = 0
    stratify: Sequence[str] = ()
    shared_images: bool = False
    test_users: float = 0.2
    val_users: float = 0.1
    test_items: float = 0.2
    val_items: float = 0.1


class _Items(NamedTuple):
    """The items' IDs, and each row's codes among them: one array for ratings, two for pairs."""

    ids: pd.Index
    sides: list[Ints]


class _ItemDeal(NamedTuple):
    """Each row's part by its image, the rows that cannot be used, and what was dealt, in words."""

    part: Ints
    unusable: Bools
    description: str


def assign(read: Judgements, spec: DatasetSpec, design: Design, log: Log) -> np.ndarray:
    """Return the name of each row's split. It depends on the seed and the IDs alone."""
    table = read.table
    has_users = "user_id" in table
    _check_shares(design)
    if "split" in table:
        raise InputError(
            f"{table.name}: has splits already. To make new ones, list their column under `ignore`."
        )
    if has_users:
        user = values.ids(table, "user_id")
    elif design.stratify or (design.shared_images and read.kind == "ratings"):
        raise InputError(
            f"{table.name}: has no user_id, which stratifying and sharing images need. Add one."
        )
    else:
        user = values.Coded(np.zeros(len(table), np.int64), pd.Index([""]))
        design = design._replace(test_users=0.0, val_users=0.0)

    salt = hashes([f"split/{design.seed}"])
    user_keys = mix(hashes(user.values) ^ salt)
    strata = _strata(spec, user.values, design.stratify, log)
    user_part = _deal(user_keys, strata, design.test_users, design.val_users)[user.codes]

    item_columns = ["item_a", "item_b"] if "item_a" in table else ["item_id"]
    items = _Items(*code_items(table, item_columns))
    if not design.shared_images:
        deal = _deal_image_sets(read, items, salt, design)
    elif read.kind == "ratings":
        deal = _deal_ratings(items, user.codes, user_keys, user_part, design)
    else:
        deal = _deal_pairs(items, salt, user_part, design)
    split = np.where(deal.unusable, UNUSED, _SPLIT_NAMES[user_part, deal.part])

    rows = pd.DataFrame({"user": user.codes, **dict(zip(item_columns, items.sides, strict=True))})
    available = f"{pluralise(len(user.values), 'user')} and {deal.description}"
    for name in _expected_splits(design):
        _check_size(name, rows[split == name], available)
    # Without users, "test_seen" is simply "test".
    return split if has_users else np.char.replace(split, "_seen", "")


def _deal(keys: Hashes, strata: Ints, test_share: float, val_share: float) -> Ints:
    """Return each unit's part, by stratified systematic sampling in the order of the `keys`.

    Each stratum's units are spread evenly between 0 and 1. Of all units together, those nearest 0
    go to test and the next to val, so that every stratum gives about the same share to each.
    """
    n_units = len(keys)
    order = np.lexsort((keys, strata))
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    # Each stratum gets a random offset from 0 to 1, so that small strata are not all in one part.
    first_keys = keys[order][np.minimum(starts, n_units - 1)]
    offsets = mix(first_keys) / 2.0**64

    stratum = strata[order]
    rank_in_stratum = np.arange(n_units) - starts[stratum]
    position = np.empty(n_units)
    position[order] = (rank_in_stratum + offsets[stratum]) / sizes[stratum]

    n_test = _share_of(n_units, test_share)
    n_val = _share_of(n_units, val_share)
    rank = np.lexsort((keys, position)).argsort()
    return np.select([rank < n_test, rank < n_test + n_val], [_TEST, _VAL], _TRAIN)


def _share_of(n_units: int, share: float) -> int:
    """Return how many units a share is: at least one, unless it is 0."""
    return max(round(share * n_units), 1) if share > 0 else 0


def _strata(spec: DatasetSpec, users: pd.Index, names: Sequence[str], log: Log) -> Ints:
    """Return a code for each user's combination of groups in the named attributes."""
    if not names:
        return np.zeros(len(users), np.int64)
    groups = pd.DataFrame("", index=users, columns=list(names))
    datasets, _ = load_datasets("data", spec, Settings(), Log(loaders=log.loaders))
    for dataset in datasets:
        attributes = {
            attribute.name: attribute
            for attribute in dataset.attributes
            if attribute.unit == "user"
        }
        for name in known_names("stratify", names, attributes):
            attribute = attributes[name]
            groups.loc[dataset.users.index, name] = np.take(attribute.groups, attribute.codes)
    return groups.groupby(list(names)).ngroup().to_numpy()


# Three ways to deal the images


def _deal_image_sets(read: Judgements, items: _Items, salt: Hashes, design: Design) -> _ItemDeal:
    """Hold out whole sets of images, so that no image or prompt is in two parts."""
    image_sets = _image_sets(read, items)
    _, first_item, set_of_item = np.unique(image_sets, return_index=True, return_inverse=True)
    keys = mix(hashes(items.ids)[first_item] ^ salt)
    one_stratum = np.zeros(len(keys), np.int64)
    part_of_set = _deal(keys, one_stratum, design.test_items, design.val_items)
    part = part_of_set[set_of_item][items.sides[0]]
    unusable = np.zeros(len(part), dtype=bool)
    return _ItemDeal(part, unusable, pluralise(len(keys), "prompt or image set"))


def _image_sets(read: Judgements, items: _Items) -> Ints:
    """Return a code for each image's set: those that pairs or prompts join, even through others.

    The sets are the connected components of a graph whose nodes are the images, then the prompts.
    """
    n_items = len(items.ids)
    edges = [(items.sides[0], items.sides[-1])]
    n_nodes = n_items
    # Prompts may be in the table of judgements, or in that of items.
    described = describe_units(items.ids, "item_id", read.items, Log())
    for frame, item in ((read.table.frame, items.sides[0]), (described, np.arange(n_items))):
        for name in frame.columns.intersection(["prompt_id", "prompt"]):
            prompt = values.code(frame[name], name)
            has_prompt = prompt.codes >= 0
            edges.append((item[has_prompt], n_nodes + prompt.codes[has_prompt]))
            n_nodes += len(prompt.values)
    starts, ends = np.concatenate(edges, axis=1)
    return linked_items(starts, ends, n_nodes)[:n_items]


def _deal_ratings(
    items: _Items, user: Ints, user_keys: Hashes, user_part: Ints, design: Design
) -> _ItemDeal:
    """Hold out a share of each training user's ratings, and all those of the other users."""
    row_keys = mix(_hash_of_images(items) ^ user_keys[user])
    keys, first_row, rating = np.unique(row_keys, return_index=True, return_inverse=True)
    part_of_rating = _deal(keys, user[first_row], design.test_items, design.val_items)
    part = np.where(user_part == _TRAIN, part_of_rating[rating], user_part)
    # This design tests on known images, so an image that nobody rates in train is left out.
    item = items.sides[0]
    unusable = ~np.isin(item, item[part == _TRAIN])
    return _ItemDeal(part, unusable, pluralise(len(keys), "judgement"))


def _deal_pairs(items: _Items, salt: Hashes, user_part: Ints, design: Design) -> _ItemDeal:
    """Hold out a share of the pairs for everyone, and all the votes of the held-out users."""
    keys, pair = np.unique(mix(_hash_of_images(items) ^ salt), return_inverse=True)
    one_stratum = np.zeros(len(keys), np.int64)
    part_of_pair = _deal(keys, one_stratum, design.test_items, design.val_items)
    part = np.where(user_part == _TRAIN, part_of_pair[pair], user_part)
    # A held-out user's vote on a pair that is in train would test the model on what it has seen.
    unusable = (user_part != _TRAIN) & np.isin(pair, pair[part == _TRAIN])
    return _ItemDeal(part, unusable, pluralise(len(keys), "judgement"))


def _hash_of_images(items: _Items) -> Hashes:
    """Return a hash of each row's image or images. A sum is the same for both orders of a pair."""
    item_hashes = hashes(items.ids)
    return mix(item_hashes[items.sides[0]]) + mix(item_hashes[items.sides[-1]])


# Checks


def _check_shares(design: Design) -> None:
    for name in ("test_users", "val_users", "test_items", "val_items"):
        share = getattr(design, name)
        if not isinstance(share, Real) or not math.isfinite(share) or share < 0:
            raise InputError(f"{name}: {share} is not a share. Give a number from 0 to under 1.")
    shares = {
        "users": (design.test_users, design.val_users),
        "items": (design.test_items, design.val_items),
    }
    for units, (test, val) in shares.items():
        if test + val >= 1:
            raise InputError(
                f"The shares of {units}, {test:g} and {val:g}, leave nothing for train. Give "
                "shares that sum to under 1."
            )
    if not (design.test_items or (design.test_users and design.shared_images)):
        raise InputError(
            "With no share of the items for test, there is nothing to score. Raise test_items."
        )


def _expected_splits(design: Design) -> list[str]:
    """Return the splits that a design asks for."""
    names = [TRAIN]
    if design.val_items:
        names.append("val_seen")
    if design.test_items:
        names.append("test_seen")
    if design.val_users and (design.val_items or design.shared_images):
        names.append("val_unseen")
    if design.test_users and (design.test_items or design.shared_images):
        names.append("test_unseen")
    return names


def _check_size(name: str, rows: pd.DataFrame, available: str) -> None:
    """Refuse a split that is empty, or in which no user has enough ratings to be scored."""
    judged = rows.drop_duplicates()
    is_too_small = judged.empty
    if not is_too_small and name != TRAIN and "item_id" in judged:
        is_too_small = judged["user"].value_counts().max() < MIN_RATINGS
    if not is_too_small:
        return
    if name == TRAIN:
        purpose = "learn from"
        remedy = "Lower the other shares"
    else:
        stage = "val" if name.startswith("val") else "test"
        purpose = "score"
        remedy = f"Raise {stage}_items or {stage}_users, or set them to 0"
    raise InputError(
        f"The split {name} would have nothing to {purpose}: of {available}, it gets "
        f"{pluralise(len(judged), 'judgement')}. {remedy}, or share the images with train."
    )
