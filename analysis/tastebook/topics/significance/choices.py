"""The comparisons, as a function of their choices."""

from typing import Unpack

import pandas as pd

from tastebook.core.errors import known_names
from tastebook.render.standing import versus
from tastebook.render.view import Selection, Source, View

__all__ = ["comparisons"]


def comparisons(source: Source, *, against: str | None = None, **select: Unpack[Selection]) -> pd.DataFrame:
    """Give the paired tests between models.

    Parameters:
        source: The `Results`, or a `View`.
        against: A model's name. Only its comparisons are kept, each as another model minus it. No p-value changes.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `comparisons` table.

    Example:
        >>> tastebook.comparisons(tastebook.load(), against="personal_taste")["model_b"].unique().tolist()
        ['personal_taste']
    """
    table = source.table("comparisons", **select)
    if against is None:
        return table
    if not isinstance(source, View):
        return versus(table, *known_names("against", against, table.attrs["models"]))
    table = versus(table, source.labels[known_names("against", against, source.models)[0]])
    return source.ordered(table, table["metric"].iloc[0]) if source.split and len(table) else table
