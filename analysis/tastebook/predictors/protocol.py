"""Define what a model must offer to be run by tastebook, load it, and check what it returns.

Whatever its kind, a model's job is described as a `Work`: numbered steps that each give an array.
`running.py` can therefore show progress, and resume a run, in the same way for all of them.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats
from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, pluralise
from tastebook.core.findings import Finding
from tastebook.core.outside import import_object, outside_code


@dataclass(frozen=True, eq=False)
class Work:
    """A model's job on one data set: call `step` on each number below `steps`, and then `finish`.

    `finish` turns the steps' outputs into a table in the layout of a prediction file, and findings.
    """

    steps: int
    step: Callable[[int], Floats]
    finish: Callable[[list[Floats]], tuple[pd.DataFrame, list[Finding]]]
    keeps: object = None
    """Something that must live as long as the work does, such as unpacked images."""
    rechecks: int = 8
    """How many finished steps a resumed run does again, to see that the model is the same."""


class Shard(NamedTuple):
    """One of `parts` parts of a model's work. `part` counts from 0."""

    part: int = 0
    parts: int = 1

    def of(self, size: int) -> slice:
        """Return this shard's stretch of `size` things."""
        if size < self.parts:
            raise InputError(
                f"--shard: there are only {size:,} things to predict. Use fewer shards."
            )
        return slice(size * self.part // self.parts, size * (self.part + 1) // self.parts)


WHOLE = Shard()


@runtime_checkable
class Predictor(Protocol):
    """A personalised model. It may also have `fit(train, users, items)`, which is called once.

    Each call goes to a fresh `copy.deepcopy` of the fitted object, so nothing carries over between
    tasks. Define `__deepcopy__` to share large parts that `predict` never changes.

    Parameters:
        user: For `predict`: the user's ID and attributes.
        context: The items that the user has rated, with a `rating` column.
        items: The items to score.

    Returns:
        From `predict`, one score for each row of `items`. A Series is matched by its index.

    Example:
        >>> class ByLength:
        ...     def predict(self, user, context, items):
        ...         return items["item_id"].str.len()
        >>> items = ["a", "bb", "ccc"]
        >>> gold = pd.DataFrame({"user_id": "u", "item_id": items, "rating": [1, 2, 5]})
        >>> tastebook.evaluate(gold, {"length": ByLength()}).metrics["value"][0].item()
        1.0
    """

    def predict(
        self, user: Mapping[str, Any], context: pd.DataFrame, items: pd.DataFrame
    ) -> ArrayLike:
        """Score each row of `items` for one user, who gave the ratings in `context`."""
        ...


def _in_requested_order(output: pd.Series, requested: Sequence[str], name: str) -> pd.Series:
    """Return a Series of scores in the order of the requested images.

    Its index may hold their names or their positions. If it can be read both ways, as when the
    names are numbers, the two readings must agree.
    """
    labels = output.index.map(str)
    names = pd.Index(requested)
    positions = pd.RangeIndex(len(names))
    if output.index.identical(positions) or labels.equals(names):
        return output

    orders = set()
    if labels.is_unique:
        for reading in (names, positions.astype(TEXT)):
            order = labels.get_indexer(reading)
            if order.min() >= 0:  # −1 marks an image that the index lacks
                orders.add(tuple(order))
    if len(orders) != 1:
        raise InputError(
            f"{name} returned a Series whose index does not say which image each score is for. "
            "Index it by item_id, or return an array in the order that was asked."
        )
    return output.iloc[list(orders.pop())]


def as_scores(output: Any, requested: Sequence[str], name: str) -> Floats:
    """Return a model's output as a score for each requested item ID or image path."""
    size = len(requested)
    if isinstance(output, pd.DataFrame):
        output = output.squeeze(axis=1)
    if isinstance(output, pd.Series) and len(output) == size and size > 1:
        output = _in_requested_order(output, requested, name)
    if hasattr(output, "detach"):  # a torch tensor
        output = output.detach().cpu().double().numpy()
    try:
        scores = np.asarray(output, dtype=float).reshape(-1)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} returned a {type(output).__name__}. Return one number for each image."
        ) from None
    if len(scores) != size:
        raise InputError(
            f"{name} returned {pluralise(len(scores), 'score')} for {pluralise(size, 'image')}. "
            "Return one for each, in order."
        )
    return scores


def name_of(predictor: object) -> str:
    """Return what messages call a predictor: its `module:object`, or its function or class."""
    if isinstance(predictor, str):
        return predictor
    return getattr(predictor, "__name__", type(predictor).__name__)


def load_predictor(predictor: object, options: Mapping[str, Any], folder: Path) -> Any:
    """Return a model that is ready to run, from a `module:object` or from the object itself.

    A class is called with `options`, and a function gets them on every call.
    """
    name = name_of(predictor)
    model: Any = predictor
    if isinstance(predictor, str):
        model = import_object(predictor, folder)
    with outside_code(name):
        if inspect.isclass(model):
            model = model(**options)
        elif options:
            if not inspect.isroutine(model):
                raise InputError(
                    f"{name}: is an object, so it cannot take options. Name its class."
                )
            model = functools.partial(model, **options)
    if not (
        isinstance(model, Predictor)
        or hasattr(model, "score_batch")
        or hasattr(model, "compare")
        or callable(model)
    ):
        raise InputError(
            f"{name}: needs predict(user, context, items), or to be a function of (prompt, image)."
        )
    return model
