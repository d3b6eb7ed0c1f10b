"""`per_user`: each user's value of a metric, from tidy rows. It is fast enough for a jackknife."""

from itertools import pairwise

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints, argsort, run_starts
from tastebook.core.columns import ACCURACY, SROCC
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.metric import Metric
from tastebook.core.study import MIN_RATINGS
from tastebook.results.tidy_rows import JUDGEMENT_COLUMNS
from tastebook.stats.metrics import CORE_METRICS, resolve, too_few_to_average

_KEYS = ("dataset", "split", "model", "run", "k", "user_id")
"""Rows that differ in any of these columns are never scored together."""


def per_user(rows: pd.DataFrame, metric: str | Metric | None = None) -> pd.DataFrame:
    """Score each user's judgements, as the report's user level does.

    Each data set, split, model, run and k is scored apart. So is each k-shot draw, and the draws
    are then averaged. The value is NaN for a user whom the report leaves out: one with fewer than
    3 ratings, with equal ratings throughout, or with no pair that the tie rule counts.

    Parameters:
        rows: `results.rows()`, or any DataFrame with `user_id` and either `rating` and `score`, or
            `credit`.
        metric: A metric's name, or a `Metric`. By default it is `"srocc"` for ratings. Pairs have
            only their accuracy, which is the mean of `credit`.

    Returns:
        A row for each user, model, run and k, with `value`, the number `n` of judgements in a
        draw, and every other column that is constant within each user, such as their age.

    Example:
        >>> rows = tastebook.load().rows(split="test_seen")
        >>> users = tastebook.per_user(rows, metric="plcc")
        >>> {"model", "user_id", "age", "value", "n"} <= set(users.columns)
        True
    """
    _check_users(rows)
    keys = [key for key in _KEYS if key in rows.columns]
    user_of_row = _group_numbers(rows, keys, np.zeros(len(rows), np.int64))
    draw_of_row = user_of_row
    if "draw" in rows.columns:
        draw_of_row = _group_numbers(rows, ["draw"], user_of_row)

    # From here on, a "user" is one row of the result, and a "draw" is one draw of such a user.
    order = np.argsort(draw_of_row, kind="stable")
    starts = run_starts(draw_of_row[order])
    if "credit" in rows.columns and "rating" not in rows.columns:
        values, sizes = _accuracies(rows, metric, draw_of_row)
    else:
        scores = _finite_numbers(rows, "score")[order]
        ratings = _finite_numbers(rows, "rating")[order]
        resolved = resolve([SROCC if metric is None else metric])[0]
        sizes = np.bincount(draw_of_row)
        values = _metric_values(resolved, scores, ratings, draw_of_row[order])

    user_of_draw = user_of_row[order[starts]]
    first_rows = order[starts][run_starts(user_of_draw)]
    constant = _constant_columns(rows, keys, first_rows[user_of_row])
    users = rows[[*keys, *constant]].take(first_rows).reset_index(drop=True)
    users["value"] = _means_ignoring_nan(values, user_of_draw)
    users["n"] = _means_ignoring_nan(sizes.astype(float), user_of_draw).round().astype(np.int64)
    return users


def _check_users(rows: pd.DataFrame) -> None:
    if not isinstance(rows, pd.DataFrame):
        raise InputError(
            f"per_user: rows is a {type(rows).__name__}. Pass a DataFrame, such as results.rows()."
        )
    blanks = int(_column(rows, "user_id").isna().sum())
    if blanks:
        raise InputError(
            f'per_user: "user_id" is blank in {pluralise(blanks, "row")}. '
            "Keep the rows whose rater is known."
        )


def _column(rows: pd.DataFrame, name: str) -> pd.Series:
    if name not in rows.columns:
        raise InputError(
            f'per_user: the rows have no column "{name}", only {quoted(map(str, rows.columns))}. '
            'They need "user_id", and either "rating" and "score", or "credit".'
        )
    return rows[name]


def _numbers(rows: pd.DataFrame, name: str) -> Floats:
    column = _column(rows, name)
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(
            f'per_user: "{name}" does not hold numbers. Convert it with pd.to_numeric.'
        )
    return column.to_numpy(dtype=float, na_value=np.nan)


def _finite_numbers(rows: pd.DataFrame, name: str) -> Floats:
    numbers = _numbers(rows, name)
    unusable = int((~np.isfinite(numbers)).sum())
    if unusable:
        raise InputError(
            f'per_user: "{name}" is blank or infinite in {pluralise(unusable, "row")}. '
            "Fill them in, or leave them out."
        )
    return numbers


def _group_numbers(rows: pd.DataFrame, keys: list[str], within: Ints) -> Ints:
    """Divide the groups `within` by some columns, and number the new groups in sorted order."""
    # Not `groupby(...).ngroup()`, which takes several times as long for keys that never vary.
    group = within
    for key in keys:
        codes, distinct = pd.factorize(rows[key], sort=True, use_na_sentinel=False)
        if len(distinct) > 1:
            group, _ = pd.factorize(group * len(distinct) + codes, sort=True)
    return group


def _constant_columns(rows: pd.DataFrame, keys: list[str], first_row_of_user: Ints) -> list[str]:
    """Return the other columns in which every row agrees with its user's first."""
    # A judgement's own columns are passed over, even where they happen to be constant.
    passed_over = {*keys, *JUDGEMENT_COLUMNS, "draw", "value", "n"}
    constant = []
    for name in rows.columns:
        if name not in passed_over:
            codes, _ = pd.factorize(rows[name])
            if (codes == codes[first_row_of_user]).all():
                constant.append(name)
    return constant


def _means_ignoring_nan(values: Floats, group: Ints) -> Floats:
    """Return each group's mean over the values that it has, or NaN if it has none."""
    has_value = ~np.isnan(values)
    counts = np.bincount(group, has_value)
    sums = np.bincount(group, np.where(has_value, values, 0))
    return sums / np.where(counts, counts, np.nan)


def _accuracies(
    rows: pd.DataFrame, metric: str | Metric | None, group: Ints
) -> tuple[Floats, Ints]:
    """Return each group's mean credit, and its number of pairs that count."""
    if metric not in (None, ACCURACY):
        raise InputError(f'per_user: pairs have only the metric "{ACCURACY}". Leave `metric` out.')
    credit = _numbers(rows, "credit")
    counted = np.bincount(group, ~np.isnan(credit)).astype(np.int64)
    return _means_ignoring_nan(credit, group), counted


def _metric_values(metric: Metric, scores: Floats, ratings: Floats, group: Ints) -> Floats:
    """Return each group's value of a metric, or NaN. The rows must be sorted by `group`."""
    from tastebook.stats import kernels

    starts = np.append(run_starts(group), len(group))
    if metric in CORE_METRICS:
        by_score = argsort(scores, group)
        by_rating = argsort(ratings, group)
        no_cells = np.empty(0, np.int64)
        core, _ = kernels.score_groups(scores, ratings, by_score, by_rating, starts, no_cells)
        return np.where(np.diff(starts) >= MIN_RATINGS, core[:, CORE_METRICS.index(metric)], np.nan)

    values = np.full(len(starts) - 1, np.nan)
    for position, (start, end) in enumerate(pairwise(starts)):
        size = end - start
        is_enough = size >= MIN_RATINGS and not too_few_to_average(metric, size)
        if is_enough and np.ptp(ratings[start:end]) > 0:
            values[position] = metric.function(scores[start:end], ratings[start:end])
    return np.where(np.isfinite(values), values, np.nan)
