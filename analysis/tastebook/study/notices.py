"""Warn of judgements that can be read, but probably do not say what was meant."""

from itertools import product

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.errors import count, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.text import is_ascii
from tastebook.study.table import Log

_FEWEST_RATINGS = 10


def _scale(points: Floats, rating: Floats) -> Floats:
    """The points that remain when up to three at each end, which lie far from the rest, are taken off."""
    for low, high in product(range(3, -1, -1), repeat=2):
        if len(scale := points[low : len(points) - high]) > 1 and low + high:
            gaps = [scale[0] - points[low - 1]] * bool(low) + [points[-high] - scale[-1]] * bool(high)
            far = min(gaps) >= 0.9 * np.ptp(scale) and min(gaps) >= 3 * np.diff(scale).max()
            if far and np.mean((rating >= scale[0]) & (rating <= scale[-1])) > 0.5:
                return scale
    return points


def off_scale(rating: Floats, log: Log) -> None:
    points = np.sort(pd.unique(rating))
    if len(rating) >= _FEWEST_RATINGS and len(scale := _scale(points, rating)) < len(points):
        strays = np.setdiff1d(points, scale)
        codes = ", ".join(f"{code:g}" for code in strays)
        log.add(
            "warning",
            "rating_off_scale",
            f"The ratings lie between {scale[0]:g} and {scale[-1]:g}, but for {int(np.isin(rating, strays).sum()):,} "
            f"at {codes}, scored as given. If that stands for no answer, give `missing_values: [{codes}]`.",
        )


def alike_ids(ids: pd.Index, key: str, log: Log) -> None:
    plain = ids.str.lower()
    if not is_ascii(plain):
        plain = plain.str.replace("[\u00a0\u202f\u2007]", " ", regex=True).str.replace("[\u200b\ufeff]", "", regex=True)
    if not plain.equals(ids) and plain.has_duplicates:
        alike = pd.Series(ids, index=plain)[plain.duplicated(keep=False)].sort_index(kind="stable")
        log.add(
            "warning",
            "ids_alike",
            f"Only case or a no-break space tells {count(len(alike), key)} from another, and each counts as "
            f"different. If they are the same, spell them alike.{UNPUBLISHED}{quoted(alike, 8)}.",
        )
