"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")


class Track(Protocol):
    def __call__(self, steps: Iterable[T], what: str, total: int, /) -> Iterator[T]: ...


def quietly(steps: Iterable[T], what: str, total: int, /) -> Iterator[T]:
    return iter(steps)
