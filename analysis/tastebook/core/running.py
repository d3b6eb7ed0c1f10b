"""Run long work: report its progress, and spread it over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

T = TypeVar("T")


class Track(Protocol):
    """Yields the steps of some work, and reports progress as each is taken."""

    def __call__(self, steps: Iterable[T], what: str, total: int, /) -> Iterator[T]: ...


def quietly(steps: Iterable[T], what: str, total: int, /) -> Iterator[T]:
    """Yield the steps and report nothing. This is the `Track` for when nobody is watching."""
    return iter(steps)


_WORTH_A_THREAD = 30_000  # rows


def cores() -> int:
    """Return TASTEBOOK_THREADS, or else the number of cores that this process may use."""
    requested = os.environ.get("TASTEBOOK_THREADS", "")
    if requested.isdigit():
        return max(1, int(requested))
    if hasattr(os, "sched_getaffinity"):  # which macOS and Windows lack
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def together(*calls: Callable[[], T], rows: int) -> list[T]:
    """Run the calls in threads, and return their results in order.

    `rows` is the size of the work. Small work stays on this thread.
    """
    workers = min(cores(), len(calls))
    if workers < 2 or rows < _WORTH_A_THREAD:
        return [call() for call in calls]
    # A pool that outlived the call would hang forked children, such as data-loader workers.
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda call: call(), calls))
