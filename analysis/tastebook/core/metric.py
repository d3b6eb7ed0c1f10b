"""The `Metric` class, which describes both the built-in metrics and a user's own."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError, quoted

Range = Literal["plain", "positive", "correlation", "accuracy"]


@dataclass(frozen=True)
class Metric:
    """A measure of predictions against ratings. It gets intervals and tests at every level.

    Parameters:
        name: Its name in tables: letters, digits and underscores.
        function: `function(predictions, ratings)` takes two arrays, and returns a number, or NaN
            where it has none.
        label: Its name in sentences and figures. By default, `name`.
        scale: `"positive"` keeps intervals above 0, `"correlation"` within −1 and 1, and
            `"accuracy"` within 0 and 1.
        lower_is_better: Whether the smallest value leads.
        deletions: A fast path. It takes the same arrays, and returns how the value changes when
            each row alone is left out. Without one, `function` is called again without each of 31
            folds.

    Returns:
        A value for `metrics=` or `metric=`.

    Example:
        >>> worst = tastebook.Metric(
        ...     "worst_miss", lambda x, y: abs(x - y).max(), lower_is_better=True
        ... )
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abc"), "score": [1, 3, 3]})
        >>> results = tastebook.evaluate(gold, {"mine": mine}, metrics=[worst])
        >>> results.table("metrics", level="population", metric="worst_miss")["value"].item()
        2.0
    """

    name: str
    function: Callable[[Floats, Floats], float]
    _: KW_ONLY
    label: str = ""
    scale: Range = "plain"
    lower_is_better: bool = False
    deletions: Callable[[Floats, Floats], Floats] | None = None

    def __post_init__(self) -> None:
        is_word = isinstance(self.name, str) and re.fullmatch(r"\w+", self.name)
        if not is_word or self.name == "all":
            raise InputError(
                f'Metric: "{self.name}" cannot be a name. '
                "Use letters, digits and _, and set `label`."
            )
        if not callable(self.function):
            raise InputError(
                f"Metric {self.name}: function must be a function of (predictions, ratings)."
            )
        if self.scale not in get_args(Range):
            raise InputError(
                f'Metric {self.name}: scale="{self.scale}". Choose from {quoted(get_args(Range))}.'
            )
        if not self.label:
            object.__setattr__(self, "label", self.name)  # as the dataclass is frozen

    @property
    def sign(self) -> int:
        """Return the 1 or −1 that a value is multiplied by, so that higher is better."""
        return -1 if self.lower_is_better else 1
