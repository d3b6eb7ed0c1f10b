"""`estimate`: an interval for any function of a DataFrame, with raters and images as samples.

This module checks the input and calls the function. `stats/any_statistic.py` has the arithmetic.
"""

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.errors import InputError, pluralise, quoted, suggest
from tastebook.core.study import MIN_UNITS
from tastebook.stats.any_statistic import (
    Factor,
    Uncertainty,
    never_moves,
    sampled_factors,
    uncertainty,
)
from tastebook.stats.folds import deal_by_hash

Statistic = Callable[[pd.DataFrame], Any]

_MANY_CLUSTERS = 50
_SECONDS_BETWEEN_PROGRESS_LINES = 5
_progress = logging.getLogger("tastebook.progress")


def estimate(
    rows: pd.DataFrame,
    statistic: Statistic,
    *,
    users: str | None = "user_id",
    clusters: str | None = "cluster",
    runs: str | None = "run",
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """Give any statistic an interval that treats both raters and images as samples.

    Users and clusters are each dealt into 31 folds, and the statistic is computed again without
    each fold: up to 94 calls, and one more for each training run. So do every step that depends on
    the data inside `statistic`. With fewer than 5 users, the interval is about these very raters.

    The interval suits smooth statistics, such as means, correlations and regression coefficients.
    For a median, a percentile or a share of users it is cautious, and up to 1.7 times too wide.
    It can be a little cautious for a regression on users' attributes too. For a group of only a
    handful of users it is too narrow. Where many users share about 30 images it is rough, and a
    warning says so: a paired gain or an RMSE is then skewed, which a symmetric interval cannot
    follow, and a 95% interval covers 92 to 93%.

    It takes a few-shot model's examples as given. A statistic that is undefined without some fold,
    or that no fold moves, gets no interval, and a warning says why.

    Parameters:
        rows: `results.rows()`, or any DataFrame with a row for each judgement.
        statistic: Takes some of the rows, and returns a number, or a Series or dict of numbers.
            It gets all models, runs, ks and draws together, and must keep them apart itself, as
            `per_user` does.
        users: The column of raters' IDs. None holds the raters fixed.
        clusters: The column that names each row's prompt, or else its image. None holds the
            images fixed.
        runs: The column of training runs, if there is one. Where a model has several, their
            spread widens the interval. None holds these checkpoints fixed.
        confidence_level: The level of the intervals.

    Returns:
        A row for each number, under the Series' index, with `value, se, ci_low, ci_high, p_value`.
        The p-value is two-sided, against 0, and is not corrected for making several tests.

    Example:
        >>> rows = tastebook.load().rows(split="test_seen")
        >>> def mean_srocc(rows):
        ...     return tastebook.per_user(rows).groupby("model")["value"].mean()
        >>> tastebook.estimate(rows, mean_srocc).columns.tolist()
        ['value', 'se', 'ci_low', 'ci_high', 'p_value']
    """
    _check_arguments(rows, statistic, confidence_level)
    if users is None and clusters is None:
        raise InputError("estimate: users and clusters are both None, so nothing is sampled.")
    user_fold = _folds_of(rows, users, "users")
    cluster_fold = _folds_of(rows, clusters, "clusters")
    factors = sampled_factors(user_fold, cluster_fold)
    if factors:
        factors += _run_factors(rows, runs)
        _warn_of_few_clusters(rows, users, clusters)

    values = _as_numbers(statistic(rows.copy()))
    if factors:
        values_without = _values_without_folds(rows, statistic, factors, values.index)
        uncertainties = _uncertainties(values, factors, values_without, confidence_level)
    else:
        too_few = "users" if cluster_fold is None else "clusters"
        message = f"estimate: no interval, as there are fewer than {MIN_UNITS} {too_few}."
        warnings.warn(message, stacklevel=2)
        uncertainties = [Uncertainty()] * len(values)
    table = pd.DataFrame(uncertainties, index=values.index, columns=list(Uncertainty._fields))
    table.insert(0, "value", values.to_numpy())
    return table


def _check_arguments(rows: pd.DataFrame, statistic: Statistic, confidence_level: float) -> None:
    if not isinstance(rows, pd.DataFrame):
        raise InputError(
            f"estimate: rows is a {type(rows).__name__}. Pass a DataFrame, such as results.rows()."
        )
    if rows.empty:
        raise InputError("estimate: there are no rows. Check how they were selected.")
    if not callable(statistic):
        raise InputError(
            "estimate: statistic must be a function of the rows, such as "
            'lambda rows: rows["score"].mean().'
        )
    if not 0 < confidence_level < 1:
        raise InputError(
            f"estimate: confidence_level is {confidence_level}. Give a fraction, such as 0.95."
        )


def _warn_of_few_clusters(rows: pd.DataFrame, users: str | None, clusters: str | None) -> None:
    """Warn where many users share a few clusters, since the error then rests on those alone."""
    if users is None or clusters is None:
        return
    n_clusters = rows[clusters].nunique()
    if n_clusters < _MANY_CLUSTERS and rows[users].nunique() > n_clusters:
        message = (
            f"estimate: the users share only {n_clusters} clusters, so the interval of a "
            "difference between models, or of an error such as RMSE, may be a little too narrow."
        )
        warnings.warn(message, stacklevel=3)


# Which rows are left out together


def _folds_of(rows: pd.DataFrame, column: str | None, argument: str) -> Ints | None:
    """Return each row's fold of users or of clusters, or None if they are held fixed."""
    if column is None:
        return None
    if column not in rows.columns:
        raise InputError(
            f'estimate: the rows have no column "{column}". '
            f"{suggest(column, map(str, rows.columns))} "
            f"Name the column with {argument}=, or pass {argument}=None to hold them fixed."
        )
    blanks = int(rows[column].isna().sum())
    if argument == "users" and blanks == len(rows):  # the data set does not say who judged
        return None
    if blanks:
        raise InputError(
            f'estimate: "{column}" is blank in {pluralise(blanks, "row")}. '
            "Give them an ID, or leave them out."
        )
    return deal_by_hash(rows[column])


def _run_factors(rows: pd.DataFrame, column: str | None) -> list[Factor]:
    """Return a factor for each set of training runs. A model with one run is in none.

    Where models' runs have the same names, a run is left out of all those models at once. That is
    needed where they share seeds or cross-validation splits, and is still valid where their runs
    are independent.
    """
    if column is None or (column == "run" and column not in rows.columns):
        return []
    if column not in rows.columns:
        raise InputError(
            f'estimate: the rows have no column "{column}". '
            f"{suggest(column, map(str, rows.columns))}"
        )
    run_of_row, _ = pd.factorize(rows[column], sort=True)
    keys = [key for key in ("dataset", "split", "model") if key in rows.columns]
    model_of_row = np.zeros(len(rows), np.int64)
    if keys:
        model_of_row = rows.groupby(keys, dropna=False, observed=True).ngroup().to_numpy()

    folds_by_runs: dict[tuple[int, ...], Ints] = {}
    for model in np.unique(model_of_row):
        of_model = (model_of_row == model) & (run_of_row >= 0)
        model_runs = tuple(np.unique(run_of_row[of_model]))
        if len(model_runs) > 1:
            fold_of_row = folds_by_runs.setdefault(model_runs, np.full(len(rows), -1))
            fold_of_row[of_model] = run_of_row[of_model]
    return [Factor("runs", fold_of_row) for fold_of_row in folds_by_runs.values()]


class _Deletion(NamedTuple):
    """One fold to leave out, and how to name it. The name holds no rater's ID."""

    factor: Factor
    fold: int
    description: str


def _deletions(factors: list[Factor]) -> list[_Deletion]:
    deletions = []
    for factor in factors:
        folds = factor.folds()
        for number, fold in enumerate(folds, 1):
            description = f"fold {number} of {len(folds)} of the {factor.name}"
            deletions.append(_Deletion(factor, fold, description))
    return deletions


# Calling the statistic


def _with_progress(deletions: list[_Deletion]) -> Iterator[_Deletion]:
    """Yield the deletions, with a line of progress now and then. Quick work prints nothing."""
    last_printed = time.monotonic()
    for done, deletion in enumerate(deletions, 1):
        yield deletion
        if time.monotonic() - last_printed > _SECONDS_BETWEEN_PROGRESS_LINES:
            # A warning is the lowest level that Python prints when logging is not set up.
            _progress.warning("estimate: %d/%d folds", done, len(deletions))
            last_printed = time.monotonic()


def _values_without_folds(
    rows: pd.DataFrame, statistic: Statistic, factors: list[Factor], labels: pd.Index
) -> Floats:
    """Return the statistic without each fold, as deletions × labels. A label it lacks is NaN."""
    by_deletion = []
    for deletion in _with_progress(_deletions(factors)):
        kept = np.flatnonzero(deletion.factor.fold_of_row != deletion.fold)
        try:
            values = _as_numbers(statistic(rows.take(kept)))
        except Exception as error:
            error.add_note(
                f"tastebook.estimate had left out {deletion.description}. "
                "The statistic worked on all rows."
            )
            raise
        # By label, since a group may vanish with a fold, or the groups may change their order.
        if not values.index.equals(labels):
            values = values.reindex(labels)
        by_deletion.append(values.to_numpy())
    return np.array(by_deletion)


def _as_numbers(result: Any) -> pd.Series:
    """Return what a statistic returned as a Series of floats, each under a label of its own."""
    is_one_number = isinstance(result, Real) or (isinstance(result, np.ndarray) and not result.ndim)
    if is_one_number or result is pd.NA:
        result = pd.Series([np.nan if result is pd.NA else np.asarray(result).item()])
    elif isinstance(result, Mapping):
        result = pd.Series(dict(result))
    if not isinstance(result, pd.Series):
        remedy = "Return a number, or a Series of numbers."
        if isinstance(result, pd.DataFrame):
            remedy = "Return one of its columns, or all of them with .stack()."
        raise InputError(f"estimate: the statistic returned a {type(result).__name__}. {remedy}")
    if not result.index.is_unique:
        repeated = result.index[result.index.duplicated()].unique()
        raise InputError(
            f"estimate: the statistic returned several numbers for {quoted(map(str, repeated))}. "
            "Give each its own label."
        )
    if result.dtype == float:
        return result
    for label, value in result.dropna().items():
        if not isinstance(value, Real):
            raise InputError(
                f'estimate: the statistic returned a {type(value).__name__} for "{label}". '
                "Return numbers only."
            )
    return pd.Series(result.to_numpy(dtype=float, na_value=np.nan), result.index)


# From its values to intervals


def _uncertainties(
    values: pd.Series, factors: list[Factor], values_without: Floats, confidence_level: float
) -> list[Uncertainty]:
    """Return each value's uncertainty, and warn of those that can have none."""
    deletions = _deletions(factors)
    factor_ends = np.cumsum([len(factor.folds()) for factor in factors])
    uncertainties = []
    labels_by_reason: dict[str, list[str]] = {}
    for (label, value), by_deletion in zip(values.items(), values_without.T, strict=True):
        by_factor = np.split(by_deletion, factor_ends[:-1])
        undefined = np.flatnonzero(~np.isfinite(by_deletion))
        if not np.isfinite(value):
            reason = "It is undefined on all rows."
        elif len(undefined):
            reason = (
                f"It is undefined without {deletions[undefined[0]].description}, as happens to a "
                "tiny group, or to a label that depends on the data."
            )
        elif never_moves(value, by_factor):
            reason = (
                "No fold moves it, as happens to a median of few distinct values, or to a function "
                "that ignores the rows it is given."
            )
        else:
            uncertainties.append(uncertainty(value, factors, by_factor, confidence_level))
            continue
        uncertainties.append(Uncertainty())
        labels_by_reason.setdefault(reason, []).append(str(label))

    for reason, labels in labels_by_reason.items():
        subject = "the statistic" if len(values) == 1 else quoted(labels)
        warnings.warn(f"estimate: no interval for {subject}. {reason}", stacklevel=3)
    return uncertainties
