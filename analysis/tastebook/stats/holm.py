"""Holm's correction. It runs on cached results, which must not pay for importing statsmodels."""

import numpy as np
from numpy.typing import ArrayLike

from tastebook.core.arrays import Floats


def holm(p_values: ArrayLike) -> Floats:
    """Adjust one family of p-values. A NaN is no test: it stays NaN and does not count."""
    p = np.asarray(p_values, dtype=float)
    tests = int(np.isfinite(p).sum())
    order = np.argsort(p, kind="stable")[:tests]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)))
    return adjusted
