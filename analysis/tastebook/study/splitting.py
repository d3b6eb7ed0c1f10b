"""Deal judgements into splits that share no user, image or prompt where they must not."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Ints
from tastebook.core.data import TRAIN, UNUSED
from tastebook.core.errors import InputError, known_names, pluralise
from tastebook.core.hashing import Hashes, hashes, mix
from tastebook.core.study import MIN_RATINGS, Settings
from tastebook.io import values
from tastebook.io.table import Judgements, Log, Table
from tastebook.study.datasets import load_datasets
from tastebook.study.entities import describe_units, linked_items
from tastebook.study.schema import DatasetSpec

_TRAIN, _VAL, _TEST = range(3)
_NAMES = np.array(
    [
        [TRAIN, "val_seen", "test_seen"],
        [UNUSED, "val_unseen", UNUSED],
        [UNUSED, UNUSED, "test_unseen"],
    ]
)
"""By the part that a row's user is in, and then that of its image."""


class Design(NamedTuple):
    seed: int = 0
    stratify: Sequence[str] = ()
    shared_images: bool = False
    test_users: float = 0.2
    val_users: float = 0.1
    test_items: float = 0.2
    val_items: float = 0.1


def _deal(keys: Hashes, strata: Ints, test: float, val: float) -> Ints:
    """Put the first of the units, in the order of their keys, into test and the next into val, evenly over strata."""
    order = np.lexsort((keys, strata))
    sizes, starts = np.bincount(strata), np.cumsum(np.bincount(strata)) - np.bincount(strata)
    offset = (
        mix(keys[order][np.minimum(starts, len(keys) - 1)]) / 2.0**64
    )  # so that small strata are not all in train
    position = np.empty(len(keys))
    position[order] = (
        np.arange(len(keys)) - starts[strata[order]] + offset[strata[order]]
    ) / sizes[strata[order]]
    tested, tuned = (max(round(share * len(keys)), int(share > 0)) for share in (test, val))
    rank = np.lexsort((keys, position)).argsort()
    return np.select([rank < tested, rank < tested + tuned], [_TEST, _VAL], _TRAIN)


def _items(table: Table) -> tuple[pd.Index, list[Ints]]:
    sides = [
        values.ids(table, name)
        for name in (("item_a", "item_b") if "item_a" in table else ("item_id",))
    ]
    ids = sides[0].values.union(sides[-1].values, sort=True)
    return ids, [ids.get_indexer(side.values)[side.codes] for side in sides]


def _clusters(read: Judgements, ids: pd.Index, sides: list[Ints]) -> Ints:
    """Code each image's set: those that a pair or a prompt joins, directly or through others."""
    links, size, described = (
        [(sides[0], sides[-1])],
        len(ids),
        describe_units(ids, "item_id", read.items, Log()),
    )
    for frame, item in ((read.table.frame, sides[0]), (described, np.arange(len(ids)))):
        for name in frame.columns.intersection(["prompt_id", "prompt"]):
            prompt = values.code(frame[name], name)
            links.append((item[prompt.codes >= 0], size + prompt.codes[prompt.codes >= 0]))
            size += len(prompt.values)
    a, b = np.concatenate(links, axis=1)
    return linked_items(a, b, size)[: len(ids)]


def _strata(spec: DatasetSpec, users: pd.Index, asked: Sequence[str], log: Log) -> Ints:
    groups = pd.DataFrame("", index=users, columns=list(asked))
    for dataset in (
        load_datasets("data", spec, Settings(), Log(loaders=log.loaders))[0] if asked else ()
    ):
        known = {
            attribute.name: attribute
            for attribute in dataset.attributes
            if attribute.unit == "user"
        }
        for name in known_names("stratify", asked, known):
            groups.loc[dataset.users.index, name] = np.take(known[name].groups, known[name].codes)
    return (
        groups.groupby(list(asked)).ngroup().to_numpy() if asked else np.zeros(len(users), np.int64)
    )


def _check_shares(design: Design) -> None:
    for name in ("test_users", "val_users", "test_items", "val_items"):
        share = getattr(design, name)
        if not isinstance(share, Real) or not math.isfinite(share) or share < 0:
            raise InputError(f"{name}: {share} is not a share. Give a number from 0 to under 1.")
    for unit, test, val in (("users", *design[3:5]), ("items", *design[5:7])):
        if test + val >= 1:
            raise InputError(
                f"The shares of {unit}, {test:g} and {val:g}, leave nothing for train. Give shares that sum to under 1."
            )
    if not (design.test_items or (design.test_users and design.shared_images)):
        raise InputError(
            "With no share of the items for test, there is nothing to score. Raise test_items."
        )


def _check_sizes(split: np.ndarray, wanted: list[str], rows: pd.DataFrame, sets: str) -> None:
    for name in wanted:
        judged = rows[split == name].drop_duplicates()
        if judged.empty or (
            name != TRAIN
            and len(rows.columns) == 2
            and judged["user"].value_counts().max() < MIN_RATINGS
        ):
            stage = "val" if name.startswith("val") else "test"
            remedy = (
                "Lower the other shares"
                if name == TRAIN
                else f"Raise {stage}_items or {stage}_users, or set them to 0"
            )
            raise InputError(
                f"The split {name} would have nothing to {'learn from' if name == TRAIN else 'score'}: of {sets}, it "
                f"gets {pluralise(len(judged), 'judgement')}. {remedy}, or share the images with train."
            )


def assign(read: Judgements, spec: DatasetSpec, design: Design, log: Log) -> np.ndarray:
    """Name each row's split. It depends on the seed and the IDs alone."""
    table, salt, named = read.table, hashes([f"split/{design.seed}"]), "user_id" in read.table
    _check_shares(design)
    if "split" in table:
        raise InputError(
            f"{table.name}: has splits already. To make new ones, list their column under `ignore`."
        )
    user = (
        values.ids(table, "user_id")
        if named
        else values.Coded(np.zeros(len(table), np.int64), pd.Index([""]))
    )
    if not named and (design.stratify or (design.shared_images and read.kind == "ratings")):
        raise InputError(
            f"{table.name}: has no user_id, which stratifying and sharing images need. Add one."
        )
    shares = (design.test_users, design.val_users) if named else (0.0, 0.0)
    by_user = mix(hashes(user.values) ^ salt)
    group = _deal(by_user, _strata(spec, user.values, design.stratify, log), *shares)[user.codes]
    ids, sides = _items(table)
    by_item = hashes(ids)
    if design.shared_images:  # a rating is held out for its user, and a pair for everyone
        own = by_user[user.codes] if read.kind == "ratings" else salt
        keys, first, unit = np.unique(
            mix((mix(by_item[sides[0]]) + mix(by_item[sides[-1]])) ^ own),
            return_index=True,
            return_inverse=True,
        )
        strata = user.codes[first] * (read.kind == "ratings")
        part = np.where(
            group == _TRAIN, _deal(keys, strata, design.test_items, design.val_items)[unit], group
        )
        learnt = np.concatenate([side[(group == _TRAIN) & (part == _TRAIN)] for side in sides])
        lost = (
            ~np.isin(sides[0], learnt)
            if read.kind == "ratings"
            else (group != _TRAIN) & np.isin(unit, unit[(group == _TRAIN) & (part == _TRAIN)])
        )
    else:
        _, first, unit = np.unique(
            _clusters(read, ids, sides), return_index=True, return_inverse=True
        )
        keys, lost = mix(by_item[first] ^ salt), np.zeros(len(table), dtype=bool)
        part = _deal(keys, np.zeros(len(keys), np.int64), design.test_items, design.val_items)[
            unit
        ][sides[0]]
    split = np.where(lost, UNUSED, _NAMES[group, part])
    items = design.val_items, design.test_items
    wanted = [name for name, share in zip(_NAMES[0, 1:], items, strict=True) if share]
    wanted += [
        name
        for name, users, share in zip(_NAMES.diagonal()[1:], shares[::-1], items, strict=True)
        if users and (share or design.shared_images)
    ]
    rows = pd.DataFrame({"user": user.codes, **dict(zip("ab", sides, strict=False))})
    sets = pluralise(len(keys), "judgement" if design.shared_images else "prompt or image set")
    _check_sizes(split, [TRAIN, *wanted], rows, f"{pluralise(len(user.values), 'user')} and {sets}")
    return split if named else np.char.replace(split, "_seen", "")
