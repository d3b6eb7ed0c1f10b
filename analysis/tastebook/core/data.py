"""Human judgements and predictions, coded as integers and aligned row by row."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.core.columns import BOTH_GOOD, TIE, A, B
from tastebook.core.study import DatasetInfo

TRAIN, UNUSED, ALL = "train", "unused", "all"
IMAGE_SUFFIXES = ("", ".jpg", ".jpeg", ".png", ".webp", ".JPG", ".PNG")
NOT_GIVEN = "(not given)"
NOT_ATTRIBUTES = ("prompt", "prompt_id", "image")
"""The columns of items that stay text, and that results are never broken down by."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The judgements of one split, sorted by user, cluster and item, so that input order leaves no trace.

    Ratings have `item` and `rating`. Pairs have `item` (side a), `item_b`, `label`, `pair` and `ranking`.
    Where people rated images again, `repeats` counts a row's ratings and `spread` is their variance.
    Where people voted on pairs again, one user's votes on the same two images share a `ballot`.
    Where raters are unknown, `user` is 0 throughout.
    """

    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.columns["user"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def take(self, keep: Bools | Ints) -> "Rows":
        return Rows({name: values[keep] for name, values in self.columns.items()})


@dataclass(frozen=True, eq=False)
class Attribute:
    """A way to group users, items or single judgements. `codes` index `groups`, one code for each unit.

    `numbers` has each unit's value where it is a number, and `parts` names the attributes of an intersection.
    """

    name: str
    unit: Literal["user", "item", "row"]
    groups: tuple[str, ...]
    codes: Ints
    numbers: Floats | None = None
    parts: tuple[str, ...] = ()
    hidden: tuple[int, ...] = ()
    """The groups that get no value whatever their size, since it would give a rater away."""

    def sides(self, rows: Rows) -> list[Ints]:
        """Each row's code; for an attribute of the items of pairs, one array for each side."""
        columns = {"user": ["user"], "item": ["item", "item_b"], "row": ["source"]}[self.unit]
        return [self.codes[rows[column]] for column in columns if column in rows.columns]

    def of_rows(self, rows: Rows) -> tuple[tuple[str, ...], Ints]:
        """The groups that rows fall into, and each row's. A pair of unlike items is in the group "x vs y"."""
        sides = self.sides(rows)
        if len(sides) == 1:
            return self.groups, sides[0]
        names = tuple(a if a == b else f"{a} vs {b}" for a in self.groups for b in self.groups)
        return names, np.minimum(*sides) * len(self.groups) + np.maximum(*sides)


class Images(NamedTuple):
    """The folder that image paths are relative to, and whether the study named it."""

    folder: str = ""
    declared: bool = False
    archives: tuple[str, ...] = ()
    """The zip or Parquet files that hold the images, if they are in no folder."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """`users` and `items` are indexed by ID, in the order of their codes, and hold the attributes as given."""

    info: DatasetInfo
    splits: dict[str, Rows]
    users: pd.DataFrame
    items: pd.DataFrame
    clusters: int
    pair_ids: pd.Index
    attributes: tuple[Attribute, ...] = ()
    embeddings: Floats | None = None
    pair_prompts: pd.Index | None = None
    images: Images = field(default_factory=Images)

    @property
    def name(self) -> str:
        return self.info.name

    def anywhere(self) -> "Dataset":
        """The same without the place of its images, on which no table depends."""
        return replace(self, images=Images())

    def image_names(self) -> list[str]:
        """An item with no `image` is taken to be named by its ID."""
        return [
            name or item
            for item, name in zip(
                self.items.index, self.items.get("image", self.items.index), strict=True
            )
        ]

    def image_paths(self) -> list[str]:
        """Each item's image file, which may add an extension to its name."""
        paths = (str(Path(self.images.folder, name)) for name in self.image_names())
        return [
            next(filter(os.path.isfile, (path + suffix for suffix in IMAGE_SUFFIXES)), path)
            for path in paths
        ]

    def all_rows(self) -> Rows:
        """Every split's rows together. A rating that several splits hold counts once."""
        parts = list(self.splits.values())
        rows = Rows(
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0].columns}
        )
        if self.info.kind == "ratings":
            return rows.take(np.unique(self.keys(rows), return_index=True)[1])
        return rows.take(np.lexsort((rows["cluster"], rows["user"])))

    def keys(self, rows: Rows) -> Ints:
        """Identify each rating by its user and item."""
        return rows["user"] * len(self.items) + rows["item"]


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's output for each row of a split; higher is better, and NaN is missing.

    `values` is runs × draws × rows, with a last axis of two for the scores of pairs. Verdicts are label codes.
    Only few-shot predictions have more than one draw. Where some pairs were asked with their sides swapped, `orders`
    has one more axis in front: the outputs when side a was shown first, and when b was, both in the judgements' terms.
    """

    values: Floats
    personalised: bool = False
    verdicts: bool = False
    orders: Floats | None = None
    run_names: tuple[str, ...] = ()
    logits: bool = False
    """Whether the study says that a softmax of a pair's scores gives probabilities."""
    filled: Bools | None = None
    """Which rows had no prediction, and count as ties."""
    claimed: Floats | None = None
    """Whether each row is right, by the file's own `correct` column."""

    @property
    def runs(self) -> int:
        return len(self.values)

    @property
    def present(self) -> Bools:
        """Draws × rows: whether every run has a prediction."""
        found: Any = np.isfinite(self.values).all(axis=0)
        return found.all(axis=-1) if found.ndim == 3 else found

    def of(self, run: int, draw: int = 0) -> Floats:
        return self.values[run, draw if self.values.shape[1] > 1 else 0]

    def take(self, keep: Bools) -> "Prediction":
        orders = None if self.orders is None else self.orders[:, :, :, keep]
        taken = replace(self, values=self.values[:, :, keep], orders=orders)
        filled, claimed = self.filled, self.claimed
        return replace(
            taken,
            filled=filled if filled is None else filled[keep],
            claimed=claimed if claimed is None else claimed[keep],
        )


@dataclass(frozen=True, eq=False)
class Examples:
    """The ratings from which a few-shot model's examples were drawn.

    `place` (draws × rows) is a row's position in its user's shuffle. A row is an example at k if
    its place is below k.
    """

    rows: Rows
    place: Ints


@dataclass(frozen=True, eq=False)
class AlignedSplit:
    """One split, and the models that are scored on the same rows of it.

    `queries` (draws × rows) marks the rows scored in each few-shot draw; None means one draw of all rows.
    `curves` holds the few-shot models' predictions by k, and `k` is the one of them that is in `predictions`.
    `tuning` holds the pairs on which the tie threshold is tuned; none of them is in `rows`.
    Where each training run has its own test rows, `own_splits` names the runs, and each is a draw.
    `accounts` has, for each model, how many rows were read for this data set and how many are used in any split.
    `examples` has the few-shot models that answer the episodes. Other models' examples are unknown.
    """

    dataset: Dataset
    split: str
    rows: Rows
    predictions: dict[str, Prediction]
    queries: Bools | None = None
    curves: dict[str, dict[int, Prediction]] = field(default_factory=dict)
    k: int | None = None
    tuning: "AlignedSplit | None" = None
    own_splits: tuple[str, ...] = ()
    accounts: dict[str, tuple[int, int]] = field(default_factory=dict)
    examples: dict[str, Examples] = field(default_factory=dict)

    @property
    def ks(self) -> list[int]:
        return sorted({k for curve in self.curves.values() for k in curve})


HANDFUL = 5


def _same_numbers(x: Floats, y: Floats) -> bool:
    """Equal, or the same on another scale."""
    if len(x) < HANDFUL or np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    copies_of_y = [y]
    if 0.1 < np.ptp(y) < 1e15:  # on other scales, one decimal keeps all of a rating or none of it
        copies_of_y.append(y.round(1))
    if any(np.mean(np.abs(x - copy) < 1e-6 * np.ptp(y)) > 0.95 for copy in copies_of_y):
        return True
    correlation = np.corrcoef(in_working_units(x), in_working_units(y))[0, 1]
    return bool(abs(correlation) > 0.9999 and (len(x) > 4 * HANDFUL or len(np.unique(y)) > 2))


def _same_labels(outputs: Floats, label: Ints) -> bool:
    """Verdicts that are the labels, or scores that only spell the labels out, as 1, 0 and 0.5 do."""
    if outputs.ndim == 1:
        return len(label) >= HANDFUL and bool(
            (np.where(outputs == BOTH_GOOD, TIE, outputs) == label).all()
        )
    gap, side = outputs[:, 0] - outputs[:, 1], (label == A) * 1.0 - (label == B)
    return bool(
        side.any()
        and len(label) >= HANDFUL
        and (np.sign(gap) == side).all()
        and len(np.unique(gap)) <= 3
    )


def copies(prediction: Prediction, rows: Rows) -> bool:
    """Whether the first run repeats the judgements that it answers, or each image's mean rating."""
    present = prediction.present[0]
    outputs, rows = (
        (prediction.of(0), rows)
        if present.all()
        else (prediction.of(0)[present], rows.take(present))
    )
    if "label" in rows.columns:
        wavers = (
            prediction.orders is not None and (np.abs(np.diff(prediction.orders, axis=0)) > 0).any()
        )
        return not wavers and _same_labels(outputs, rows["label"])
    if prediction.personalised:
        return _same_numbers(outputs, rows["rating"])
    sizes = np.bincount(rows["item"])
    x, y = (
        np.bincount(rows["item"], values)[sizes > 0] / sizes[sizes > 0]
        for values in (outputs, rows["rating"])
    )
    return _same_numbers(x, y)
