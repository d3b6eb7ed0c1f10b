"""The data model: human judgements and predictions, coded as integers and aligned row by row.

A `Dataset` holds the `Rows` of each split. A `Prediction` has one model's output for those rows. An
`AlignedSplit` puts one split together with its models, and is what the analyses score. Users, items
and clusters are integer codes throughout, so that the statistics can work on plain arrays.
"""

import os
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tastebook.core.arrays import Bools, Floats, Ints, in_working_units
from tastebook.core.columns import BOTH_GOOD, TIE, A, B
from tastebook.core.study import DatasetInfo

TRAIN = "train"
UNUSED = "unused"
ALL = "all"
IMAGE_SUFFIXES = ("", ".jpg", ".jpeg", ".png", ".webp", ".JPG", ".PNG")
NOT_GIVEN = "(not given)"
NOT_ATTRIBUTES = ("prompt", "prompt_id", "image")
"""The columns of items that stay text, and that results are never broken down by."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The judgements of one split, as named arrays of equal length.

    They are sorted by user, cluster and item, so that the order of the input leaves no trace.

    Every row has `user` and `cluster`. Where raters are unknown, `user` is 0 throughout.
    `source` is a row's position in the table that was read.
    Ratings have `item` and `rating`. Where people rated images again, `repeats` counts a row's
    ratings, and `spread` is their variance.
    Pairs have `item` (side a), `item_b`, `label`, `pair` and `ranking`. Where people voted again,
    one user's votes on the same two images share a `ballot`.
    """

    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.columns["user"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def take(self, keep: Bools | Ints) -> "Rows":
        """Return the rows that a mask or some positions select."""
        return Rows({name: values[keep] for name, values in self.columns.items()})


@dataclass(frozen=True, eq=False)
class Attribute:
    """A way to group users, items or single judgements, such as by age or by generator.

    `codes` gives each user, item or row its position in `groups`. For a numeric attribute,
    `numbers` has their values. For an intersection, `parts` names the attributes that it crosses.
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
        """Return the rows' codes: one array, or one for each side where the items are paired."""
        columns = {"user": ["user"], "item": ["item", "item_b"], "row": ["source"]}[self.unit]
        return [self.codes[rows[column]] for column in columns if column in rows.columns]

    def of_rows(self, rows: Rows) -> tuple[tuple[str, ...], Ints]:
        """Return the names of the groups that rows can fall into, and each row's code among them.

        A pair of items from two groups is in the group "x vs y", whichever side each was on.
        """
        sides = self.sides(rows)
        if len(sides) == 1:
            return self.groups, sides[0]
        names = tuple(a if a == b else f"{a} vs {b}" for a, b in product(self.groups, repeat=2))
        return names, np.minimum(*sides) * len(self.groups) + np.maximum(*sides)


class Images(NamedTuple):
    """The folder that image paths are relative to, and whether the study named it."""

    folder: str = ""
    declared: bool = False
    archives: tuple[str, ...] = ()
    """The zip or Parquet files that hold the images, if they are in no folder."""


def _with_image_suffix(path: str) -> str:
    """Return the path with the first suffix that makes it a file, or else as it is."""
    for suffix in IMAGE_SUFFIXES:
        if os.path.isfile(path + suffix):  # noqa: PTH113 (unlike Path's, it never raises)
            return path + suffix
    return path


@dataclass(frozen=True, eq=False)
class Dataset:
    """The human judgements of one data set, split by split.

    `users` and `items` hold the attributes as the study gave them. They are indexed by ID, and a
    row's position is its code. `clusters` is the number of clusters.
    """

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
        """Return a copy without the location of its images, on which no table depends."""
        return replace(self, images=Images())

    def image_names(self) -> list[str]:
        """Return the name of each item's image. An item with no `image` is named by its ID."""
        ids = self.items.index
        names = self.items.get("image", ids)
        return [name if name else item for item, name in zip(ids, names, strict=True)]

    def image_paths(self) -> list[str]:
        """Return each item's image file, which may add an extension to its name."""
        paths = [str(Path(self.images.folder, name)) for name in self.image_names()]
        return [_with_image_suffix(path) for path in paths]

    def all_rows(self) -> Rows:
        """Return every split's rows together. A rating that several splits hold counts once."""
        splits = list(self.splits.values())
        columns = {}
        for name in splits[0].columns:
            columns[name] = np.concatenate([split[name] for split in splits])
        rows = Rows(columns)
        if self.info.kind == "ratings":
            _, first_of_each = np.unique(self.keys(rows), return_index=True)
            return rows.take(first_of_each)
        return rows.take(np.lexsort((rows["cluster"], rows["user"])))

    def keys(self, rows: Rows) -> Ints:
        """Return a number for each rating that identifies its user and item."""
        return rows["user"] * len(self.items) + rows["item"]


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's output for each row of a split; higher is better, and NaN is missing.

    `values` is runs × draws × rows. Only few-shot predictions have more than one draw. Scores of
    pairs add a last axis, for sides a and b. A judge's `verdicts` are label codes instead.

    Where some pairs were also shown with their sides swapped, `orders` has one more axis in front:
    the outputs when side a was shown first, and when b was. Both name sides as the judgements do.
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
        """Return, as draws × rows, whether every run has a prediction."""
        in_every_run: Any = np.isfinite(self.values).all(axis=0)
        has_two_sides = in_every_run.ndim == 3
        return in_every_run.all(axis=-1) if has_two_sides else in_every_run

    def of(self, run: int, draw: int = 0) -> Floats:
        """Return one run's output in one draw. A prediction with a single draw serves for all."""
        has_draws = self.values.shape[1] > 1
        return self.values[run, draw if has_draws else 0]

    def take(self, keep: Bools) -> "Prediction":
        """Return the prediction for the rows that a mask selects."""
        return replace(
            self,
            values=self.values[:, :, keep],
            orders=None if self.orders is None else self.orders[:, :, :, keep],
            filled=None if self.filled is None else self.filled[keep],
            claimed=None if self.claimed is None else self.claimed[keep],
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
class UnjudgedScores:
    """A model's scores of the images that the items table lists, but that nobody judged.

    `scores` is runs × images, and higher is better. `generators` and `prompts` have each image's
    generator, and a code for its prompt. `prompts_of_judged` has those codes for `Dataset.items`.
    """

    scores: Floats
    generators: tuple[str, ...]
    prompts: Ints
    prompts_of_judged: Ints


@dataclass(frozen=True, eq=False)
class AlignedSplit:
    """One split, and the models that are scored on the same rows of it.

    Attributes:
        queries: Draws × rows, marking the rows that are scored in each few-shot draw. None means
            one draw of all rows.
        curves: The few-shot models' predictions, by model and by k.
        k: The k whose predictions are in `predictions`.
        tuning: The pairs on which the tie threshold is tuned. None of them is in `rows`.
        own_splits: Where each training run has its own test rows, the names of the runs. Each run
            is then a draw.
        accounts: For each model, how many rows were read for this data set, and how many of them
            are used in any split.
        examples: The examples of the few-shot models that answer tastebook's episodes. Other
            models' examples are unknown.
        unjudged: By model, the scores of images that nobody judged in any split.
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
    unjudged: dict[str, UnjudgedScores] = field(default_factory=dict)

    @property
    def ks(self) -> list[int]:
        """Return every k that some few-shot model has, in ascending order."""
        return sorted(set().union(*self.curves.values()))


HANDFUL = 5
"""With fewer rows than this, a prediction could match the judgements by chance."""


def _same_numbers(x: Floats, y: Floats) -> bool:
    """Say whether x is a copy of y: equal, rounded to one decimal, or on another scale."""
    if len(x) < HANDFUL or np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    copies_of_y = [y]
    if 0.1 < np.ptp(y) < 1e15:  # otherwise, rounding would erase the ratings or change nothing
        copies_of_y.append(y.round(1))
    tolerance = 1e-6 * np.ptp(y)
    if any(np.mean(np.abs(x - copy) < tolerance) > 0.95 for copy in copies_of_y):
        return True
    correlation = np.corrcoef(in_working_units(x), in_working_units(y))[0, 1]
    # A few ratings with only two values could correlate perfectly by luck.
    return bool(abs(correlation) > 0.9999 and (len(x) > 4 * HANDFUL or len(np.unique(y)) > 2))


def _same_labels(outputs: Floats, label: Ints) -> bool:
    """Say whether a model's outputs for pairs copy the human labels.

    Verdicts do if they equal the labels. Scores do if they merely encode them, as with 1 for the
    winner, 0 for the loser and 0.5 for a tie.
    """
    if len(label) < HANDFUL:
        return False
    if outputs.ndim == 1:
        verdicts = np.where(outputs == BOTH_GOOD, TIE, outputs)
        return bool((verdicts == label).all())
    gap = outputs[:, 0] - outputs[:, 1]
    preferred = (label == A).astype(float) - (label == B)  # 1 for a, −1 for b and 0 for a tie
    if not preferred.any() or not (np.sign(gap) == preferred).all():
        return False
    # A real model that is always right would still have gaps of many sizes.
    return len(np.unique(gap)) <= 3


def _item_means(values: Floats, item: Ints) -> Floats:
    sizes = np.bincount(item)
    return np.bincount(item, values)[sizes > 0] / sizes[sizes > 0]


def copies(prediction: Prediction, rows: Rows) -> bool:
    """Say whether a prediction's first run copies the judgements, or each image's mean rating.

    That is a sign of a leak, or of the wrong column having been read as the score.
    """
    outputs = prediction.of(0)
    present = prediction.present[0]
    if not present.all():
        outputs = outputs[present]
        rows = rows.take(present)
    if "label" in rows.columns:
        orders = prediction.orders
        if orders is not None and (np.abs(np.diff(orders, axis=0)) > 0).any():
            return False  # a copy would not change its answer when the sides are swapped
        return _same_labels(outputs, rows["label"])
    if prediction.personalised:
        return _same_numbers(outputs, rows["rating"])
    item = rows["item"]
    return _same_numbers(_item_means(outputs, item), _item_means(rows["rating"], item))
