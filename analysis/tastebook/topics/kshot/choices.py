"""The k-shot curves by group, as a function of their choices."""

from typing import Unpack

import pandas as pd

from tastebook.engine.grouping import Bands, By
from tastebook.render.view import Selection, Source

__all__ = ["kshot_subgroups"]


def kshot_subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the k-shot curves for each group of users.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `kshot_subgroups` table.

    Example:
        >>> tastebook.kshot_subgroups(tastebook.load(), by="gender")["k"].max().item()
        20
    """
    return source.table("kshot_subgroups", by=by, bands=bands, min_group_size=min_group_size, **select)
