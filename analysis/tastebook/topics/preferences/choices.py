"""What people preferred, as a function of its choices."""

from typing import Unpack

import pandas as pd

from tastebook.engine.grouping import Bands, By
from tastebook.render.view import Selection, Source

__all__ = ["preferences"]


def preferences(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the mean rating or win rate of each kind of image. If `by` names no attribute of images, all are used.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `preferences` table.

    Example:
        >>> tastebook.preferences(tastebook.load(), by=["generator", "gender"])["by"].dropna().unique().tolist()
        ['gender']
    """
    return source.table("preferences", by=by, bands=bands, min_group_size=min_group_size, **select)
