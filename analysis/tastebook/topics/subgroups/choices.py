"""The tables of groups, as functions of their choices."""

from typing import Any, Unpack

import pandas as pd

from tastebook.core.columns import ACCURACY
from tastebook.engine.grouping import Bands, By
from tastebook.render.view import Names, Selection, Source, View

__all__ = ["regression", "subgroup_gains", "subgroup_tests", "subgroups"]


def _ask(source: Source, name: str, select: Selection, **choices: Any) -> pd.DataFrame:
    """A view leads with pairwise accuracy where unequal numbers of ratings would bias SROCC."""
    if isinstance(source, View) and select.get("metric") is None:
        if len(places := source.places()) > 1 and not {"dataset", "split"} & set(select):
            return pd.concat([_ask(place, name, select, **choices) for place in places], ignore_index=True)
        grouping = {key: value for key, value in choices.items() if key != "baseline"}
        here = {"dataset": select.get("dataset"), "split": select.get("split")}
        tests = source.rows("subgroup_tests", **{"unit": "user"} | here | grouping)
        if tests["uneven_counts"].any():
            select = {**select, "metric": ACCURACY}
    return source.table(name, **select, **choices)


def subgroups(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each model's value in each group of users, images or judgements.

    Given no `metric`, a view leads with pairwise accuracy where groups have unequal numbers of ratings.

    Parameters:
        source: The `Results`, or a `View`.
        by: An attribute, or a list. A list within it is crossed. By default, all that the study has.
        bands: The cuts of numeric attributes, as in `{"age": [30, 50]}`.
        min_group_size: A smaller group gets no value. By default, the study's.
        unit: `"user"`, `"item"` or `"row"`, or a list: what the attributes describe. By default, any.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroups` table.

    Example:
        >>> tastebook.subgroups(tastebook.load(), by="age", bands=[40])["group"][0]
        'under 40'
    """
    return _ask(source, "subgroups", select, by=by, bands=bands, min_group_size=min_group_size, unit=unit)


def subgroup_tests(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Test the gaps between each attribute's groups. Holm's correction is over the attributes in `by`.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_tests` table.

    Example:
        >>> tastebook.subgroup_tests(tastebook.load(), by=[["age", "gender"]])["attribute"][0]
        'age × gender'
    """
    return _ask(source, "subgroup_tests", select, by=by, bands=bands, min_group_size=min_group_size, unit=unit)


def subgroup_gains(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    unit: Names = None,
    baseline: str | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Give each group's paired difference between each model and a baseline.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        unit: The same.
        baseline: A model's name. By default the reference, or else the best unpersonalised model.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `subgroup_gains` table.

    Example:
        >>> tastebook.subgroup_gains(tastebook.load(), by="age", baseline="personal_taste")["baseline"][0]
        'personal_taste'
    """
    return _ask(
        source,
        "subgroup_gains",
        select,
        by=by,
        bands=bands,
        min_group_size=min_group_size,
        unit=unit,
        baseline=baseline,
    )


def regression(
    source: Source,
    *,
    by: By = None,
    bands: Bands = None,
    min_group_size: int | None = None,
    **select: Unpack[Selection],
) -> pd.DataFrame:
    """Regress per-user values on the attributes of users, adjusted for how typical each user's taste is.

    Parameters:
        source: The `Results`, or a `View`.
        by, bands, min_group_size: As for `subgroups`.
        select: `dataset`, `split`, `models`, `level`, `metric` or `ties`, as for `results.table`.

    Returns:
        The `regression` table.

    Example:
        >>> tastebook.regression(tastebook.load(), by="gender")["attribute"].unique().tolist()
        ['gender', 'typicality']
    """
    return _ask(source, "regression", select, by=by, bands=bands, min_group_size=min_group_size)
