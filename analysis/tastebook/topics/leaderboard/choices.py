"""The metrics table, with the values to read it against."""

from typing import Unpack

import numpy as np
import pandas as pd

from tastebook.core.columns import Measure
from tastebook.render.rows import records
from tastebook.render.view import Selection, Source

__all__ = ["metrics"]

_CROWD = 10
"""With fewer raters an image, the mean of the others is too noisy to stand for an unpersonalised model."""


def _guides(source: Source, rows: pd.DataFrame) -> dict[str, float]:
    first = records(rows)[0]
    here = {"dataset": first.dataset, "split": first.split}
    if first.ties and first.level == "pair":
        return {"chance": source.table("chance", **here, ties=first.ties)["value"].max()}
    coverage = source.table("coverage", **here, status="scored")
    thinned = (coverage["rows_scored"] < 0.9 * coverage["rows"]).any()  # the crowd would speak of other rows
    split = records(source.table("splits", **here))[0]
    if thinned or first.level != "user":
        return {"crowd": np.nan}
    found = source.table("agreement", **here).set_index("statistic")["value"]
    guides = {"crowd": found.get(f"crowd_{first.metric}", np.nan) if split.rows >= _CROWD * split.items else np.nan}
    if first.metric in ("plcc", "srocc") and "ceiling_plcc_as_scored" in found:
        guides["ceiling"] = found["ceiling_plcc_as_scored"]
    return guides


def metrics(source: Source, *, guides: bool = False, **select: Unpack[Selection]) -> pd.DataFrame:
    """Give each model's value and interval.

    Parameters:
        source: The `Results`, or a `View`.
        guides: Whether to add the lines that `plot_metrics` draws: columns `crowd` and `ceiling` at the user level
            of ratings, and `chance` for pairs.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `metrics` table.

    Example:
        >>> tastebook.metrics(tastebook.load().places("pairs")[0], guides=True)["chance"].unique().tolist()
        [0.5]
    """
    table = source.table("metrics", **select)
    for _, rows in table.groupby(["dataset", "split", *Measure._fields], dropna=False) if guides else ():
        for column, value in _guides(source, rows).items():
            table.loc[rows.index, column] = value
    return table
