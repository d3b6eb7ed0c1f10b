"""What a model must offer to be run by tastebook, and its work as a list of steps."""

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
    """`finish` turns every step's output into a table in the layout of a prediction file."""

    steps: int
    step: Callable[[int], Floats]
    finish: Callable[[list[Floats]], tuple[pd.DataFrame, list[Finding]]]
    keeps: object = None
    """Something that must live as long as the work does."""
    rechecks: int = 8
    """How many finished steps a resumed run does again, to see that the model is still the same."""


class Shard(NamedTuple):
    """One of `parts` parts of a model's work. `part` counts from 0."""

    part: int = 0
    parts: int = 1

    def of(self, size: int) -> slice:
        if size < self.parts:
            raise InputError(
                f"--shard: there are only {size:,} things to predict. Use fewer shards."
            )
        return slice(size * self.part // self.parts, size * (self.part + 1) // self.parts)


WHOLE = Shard()


@runtime_checkable
class Predictor(Protocol):
    """A personalised model. It may also have `fit(train, users, items)`, which is called once.

    Each call goes to a fresh `copy.deepcopy` of the fitted object, so nothing carries over between tasks.
    Define `__deepcopy__` to share large parts that `predict` never changes.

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
        >>> gold = pd.DataFrame({"user_id": "u", "item_id": ["a", "bb", "ccc"], "rating": [1, 2, 5]})
        >>> tastebook.evaluate(gold, {"length": ByLength()}).metrics["value"][0].item()
        1.0
    """

    def predict(
        self, user: Mapping[str, Any], context: pd.DataFrame, items: pd.DataFrame
    ) -> ArrayLike:
        """Score each row of `items` for one user, who gave the ratings in `context`."""
        ...


def _by_index(output: pd.Series, asked: Sequence[str], name: str) -> pd.Series:
    """Put a Series in the order of what was asked. Its index holds those names, or the positions among them."""
    labels, wanted = output.index.map(str), pd.Index(asked)
    if output.index.identical(pd.RangeIndex(len(wanted))) or labels.equals(wanted):
        return output
    keys = (wanted, pd.RangeIndex(len(wanted)).astype(TEXT)) if labels.is_unique else ()
    orders = {tuple(order) for key in keys if (order := labels.get_indexer(key)).min() >= 0}
    if len(orders) != 1:
        raise InputError(
            f"{name} returned a Series whose index does not say which image each score is for. Index it by item_id, "
            "or return an array in the order that was asked."
        )
    return output.iloc[list(orders.pop())]


def as_scores(output: Any, asked: Sequence[str], name: str) -> Floats:
    """`asked` holds the items' IDs, or the images' paths."""
    size, output = (
        len(asked),
        output.squeeze(axis=1) if isinstance(output, pd.DataFrame) else output,
    )
    if isinstance(output, pd.Series) and len(output) == size > 1:
        output = _by_index(output, asked, name)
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
            f"{name} returned {pluralise(len(scores), 'score')} for {pluralise(size, 'image')}. Return one for each, in order."
        )
    return scores


def name_of(predictor: object) -> str:
    """What messages call a predictor: its `module:object`, or the name of its function or class."""
    return (
        predictor
        if isinstance(predictor, str)
        else getattr(predictor, "__name__", type(predictor).__name__)
    )


def load_predictor(predictor: object, options: Mapping[str, Any], folder: Path) -> Any:
    """Import a `module:object`, or take an object as it is. A class is called with `options`; a function gets them."""
    reference = name_of(predictor)
    found: Any = import_object(predictor, folder) if isinstance(predictor, str) else predictor
    with outside_code(reference):
        if inspect.isclass(found):
            found = found(**options)
        elif options:
            if not inspect.isroutine(found):
                raise InputError(
                    f"{reference}: is an object, so it cannot take options. Name its class."
                )
            found = functools.partial(found, **options)
    if not (
        isinstance(found, Predictor)
        or hasattr(found, "score_batch")
        or hasattr(found, "compare")
        or callable(found)
    ):
        raise InputError(
            f"{reference}: needs predict(user, context, items), or to be a function of (prompt, image)."
        )
    return found
