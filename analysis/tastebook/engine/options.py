"""Check the keyword arguments of `Results.table`, and sort them into options and row filters.

An option, such as `by` or `baseline`, changes what is computed. A row filter, such as `split` or
`models`, only selects rows of the finished table, so it changes no number and no adjusted p-value.
"""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import CROSS, LEVELS, MODEL_COLUMNS, TIE_RULES
from tastebook.core.data import ALL, Attribute
from tastebook.core.errors import InputError, as_list, known_names, suggest
from tastebook.core.findings import SEVERITIES
from tastebook.core.metric import Metric
from tastebook.core.study import dataset_names
from tastebook.engine.table_spec import TableSpec
from tastebook.engine.tasks import Engine
from tastebook.stats.metrics import CORE_METRICS, Metrics, resolve


class Request(NamedTuple):
    """A caller's checked choices: the metrics, the options and the row filters."""

    metrics: Metrics
    computing: dict[str, Any]
    """The options, which are passed to the table's function."""
    selecting: dict[str, list[Any]]
    """The row filters: the values to keep, by column. "models" stands for every model column."""

    def select(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that pass every row filter."""
        keep = np.ones(len(table), dtype=bool)
        for name, values in self.selecting.items():
            columns = [name]
            if name == "models":
                columns = [column for column in MODEL_COLUMNS if column in table]
            wanted = list(values)
            if name in ("dataset", "models"):
                # A row about no data set or no model, such as a finding, is about all of them.
                wanted.append(None)
            for column in columns:
                cells = table[column].to_numpy(dtype=object, na_value=None)
                keep &= pd.Index(cells, dtype=object).isin(wanted)
        return table.take(np.flatnonzero(keep)).reset_index(drop=True)


def request(
    spec: TableSpec, engine: Engine, choices: Mapping[str, Any], custom_metrics: Iterable[Metric]
) -> Request:
    """Check a caller's choices for a table, and return them in a standard form.

    A choice of None is no choice. Any column that does not hold floats can filter rows.
    """
    choices = {name: value for name, value in choices.items() if value is not None}
    for name in choices:
        if name not in spec.choices:
            raise InputError(
                f'The table "{spec.name}" has no choice "{name}". {suggest(name, spec.choices)}'
            )

    # `spec.computing` names the table's options. `spec.further` says whether the table is also
    # computed for extra metrics, beyond the four core ones.
    if "metric" in choices and spec.built_in:
        metrics = _chosen_metrics(spec, choices["metric"], custom_metrics)
        choices["metric"] = [metric.name for metric in metrics]
    elif spec.further and "metric" not in spec.computing:
        metrics = (*CORE_METRICS, *engine.info.metrics)
    else:
        metrics = CORE_METRICS

    options = {name: choices[name] for name in spec.computing if name in choices}
    if spec.built_in:
        options = _with_checked_grouping(options, engine)
        _check_finite(options)
        if "metric" in options:
            options["metric"] = metrics[0].name
    if "baseline" in options:
        models = [model.name for model in engine.info.models]
        options["baseline"] = known_names("baseline", [options["baseline"]], models)[0]

    filters = {name: value for name, value in choices.items() if name not in options}
    return Request(metrics, options, _checked_filters(filters, spec, engine))


def _chosen_metrics(spec: TableSpec, choice: Any, custom_metrics: Iterable[Metric]) -> Metrics:
    """Return the metrics that a caller chose, if the table can be computed for them."""
    metrics = resolve(as_list(choice), custom_metrics)
    extra = [metric.name for metric in metrics if metric not in CORE_METRICS]
    if extra and not spec.further:
        remedy = suggest("", [metric.name for metric in CORE_METRICS])
        raise InputError(f'The table "{spec.name}" is not defined for {extra[0]}. {remedy}')
    if "metric" in spec.computing and len(metrics) != 1:
        raise InputError(f'The table "{spec.name}" takes one metric at a time. Choose one.')
    return metrics


def _check_finite(choices: Mapping[str, Any]) -> None:
    """Refuse NaN and infinity, which pass most checks of a range and then give empty numbers."""
    for name, value in choices.items():
        entries = value.values() if isinstance(value, Mapping) else [value]
        for entry in entries:
            for number in as_list(entry):
                if not isinstance(number, Real) or math.isfinite(number):
                    continue
                if name == "bands" and math.isinf(number):  # an open end, as for pandas.cut
                    continue
                raise InputError(f"{name}: {number} is not a finite number. Give one that is.")


def _with_checked_grouping(options: dict[str, Any], engine: Engine) -> dict[str, Any]:
    """Check `by`, `bands` and `min_group_size`, and return the options with them standardised."""
    attributes: list[Attribute] = []
    for aligned_split in engine.aligned_splits:
        attributes += aligned_split.dataset.attributes

    options = dict(options)
    if "by" in options:
        options["by"] = _checked_by(options["by"], attributes)
    if "bands" in options:
        options["bands"] = _checked_bands(options["bands"], options.get("by", []), attributes)
    size = options.get("min_group_size", 2)
    if not isinstance(size, Integral) or int(size) < 2:
        raise InputError(
            f"min_group_size: {size!r} is too small or no whole number. Give 2 or more."
        )
    return options


def _checked_by(by: Any, attributes: list[Attribute]) -> list[tuple[str, ...]]:
    """Return each attribute in `by` once, as a tuple of names.

    A plain attribute gives ("age",), and an intersection of two gives ("age", "gender").
    """
    names = [attribute.name for attribute in attributes]
    parts_by_name = {attribute.name: attribute.parts for attribute in attributes if attribute.parts}
    chosen = []
    for entry in as_list(by):
        if isinstance(entry, str) and entry not in names:
            entry = entry.split(CROSS)
        parts = tuple(known_names("by", entry, names))
        chosen.append(parts_by_name.get(CROSS.join(parts), parts))
    return list(dict.fromkeys(chosen))


def _checked_bands(
    bands: Any, by: list[tuple[str, ...]], attributes: list[Attribute]
) -> dict[str, list[float]]:
    """Return the sorted cuts by attribute. A bare list is for the lone attribute in `by`."""
    if not isinstance(bands, Mapping):
        if len(by) != 1 or len(by[0]) != 1:
            raise InputError('bands: say which attribute they cut, as in {"age": [30, 50]}.')
        (lone_attribute,) = by[0]
        bands = {lone_attribute: bands}
    known_names("bands", bands, [attribute.name for attribute in attributes])

    checked = {}
    for name, value in bands.items():
        cuts = as_list(value)
        if not cuts or not all(isinstance(cut, Real) for cut in cuts):
            raise InputError(
                f"bands: {bands} are not lists of numbers. Give the cuts, as in [30, 50]."
            )
        checked[str(name)] = sorted({float(cut) for cut in cuts})
    return checked


def _valid_values(spec: TableSpec, engine: Engine) -> dict[str, list[str]]:
    """Return the values that each row filter may take, where they can be known beforehand."""
    splits: list[str] = []
    for aligned_split in engine.aligned_splits:
        splits += aligned_split.dataset.splits
    if spec.name == "agreement":  # which also has rows for all splits together
        splits.append(ALL)
    models = [model.name for model in engine.info.models]

    valid = {"dataset": dataset_names(engine.info.datasets), "split": splits, "models": models}
    for column in MODEL_COLUMNS:
        valid[column] = models
    if spec.built_in:  # a user's table may mean something else by these columns
        valid["level"] = list(LEVELS)
        valid["ties"] = list(TIE_RULES)
        valid["severity"] = list(SEVERITIES)
        valid["unit"] = ["user", "item", "row"]
    return valid


def _checked_filters(
    filters: dict[str, Any], spec: TableSpec, engine: Engine
) -> dict[str, list[Any]]:
    """Return each row filter as a list. A misspelt value is an error, and not an empty table."""
    valid = _valid_values(spec, engine)
    checked = {}
    for name, value in filters.items():
        if name in valid:
            checked[name] = known_names(name, value, valid[name])
        else:
            checked[name] = as_list(value)

    names = checked.get("dataset")
    if names:
        # A file with several rating dimensions is a data set for each. Keep both kinds of name,
        # since a finding may be about the whole file.
        matching = [info for info in engine.info.datasets if any(map(info.goes_by, names))]
        checked["dataset"] = dataset_names(matching)
    return checked
