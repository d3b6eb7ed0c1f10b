"""The plan, as a function of its choices."""

from typing import Unpack

import pandas as pd

from tastebook.render.view import Selection, Source
from tastebook.topics.planning.tables import Counts

__all__ = ["plan"]


def plan(
    source: Source,
    *,
    users: Counts = None,
    clusters: Counts = None,
    per_user: Counts = None,
    difference: float | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give the interval and the power that studies of other sizes would have, at the headline measure.

    Parameters:
        source: The `Results`, or a `View`.
        users, clusters, per_user: Numbers of raters, of prompts or else images, and of those for each rater. Every
            combination is planned. With none, each is doubled and doubled again.
        difference: The true difference between two models to give the power for.
        select: `dataset`, `split` or `models`, as for `results.table`.

    Returns:
        The `plan` table.

    Example:
        >>> tastebook.plan(tastebook.load().places()[0], users=[100, 400], difference=0.03)["users"].unique().tolist()
        [100, 400]
    """
    return source.table("plan", users=users, clusters=clusters, per_user=per_user, difference=difference, **select)
