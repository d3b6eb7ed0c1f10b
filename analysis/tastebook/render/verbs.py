"""How a topic words its tables. It registers functions here, and a `View` calls them by the table's name."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from tastebook.core.study import Kind

F = TypeVar("F", bound=Callable[..., Any])


class Wording(NamedTuple):
    """`function(view, rows)` is called for each place or data set that has rows, or once for the whole study."""

    function: Callable[..., Any]
    per: Literal["place", "dataset", "study"]
    kind: Kind | None


class Verb:
    def __init__(self) -> None:
        self.known: dict[tuple[str, str], list[Wording]] = {}

    def __call__(
        self,
        table: str,
        form: str = "",
        *,
        per: Literal["place", "dataset", "study"] = "place",
        kind: Kind | None = None,
    ) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.known.setdefault((table, form), []).append(Wording(function, per, kind))
            return function

        return register


describes = Verb()
"""Registers a function that yields paragraphs."""
captions = Verb()
"""Registers a function that yields the caption of a table's plot."""
tabulates = Verb()
"""Registers a function that yields blocks. A `Grid` that it folds itself is a further part of the same table."""
