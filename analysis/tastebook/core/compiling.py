"""Compile a loop with numba. Importing this is slow, so only work that needs it does."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(nogil=True, error_model="numpy")(function))
