"""Check a caller's choices for a table, and part those that select rows from those that change what is computed."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import CROSS, LEVELS, MODEL_COLUMNS, TIE_RULES
from tastebook.core.data import ALL
from tastebook.core.errors import InputError, as_list, known_names, suggest
from tastebook.core.findings import SEVERITIES
from tastebook.core.metric import Metric
from tastebook.core.study import dataset_names
from tastebook.engine.table_spec import TableSpec
from tastebook.engine.tasks import Engine
from tastebook.stats.metrics import CORE_METRICS, Metrics, resolve


class Request(NamedTuple):
    metrics: Metrics
    computing: dict[str, Any]
    selecting: dict[str, list[Any]]

    def select(self, table: pd.DataFrame) -> pd.DataFrame:
        """A row about no data set or no model, such as a finding, is about all of them."""
        keep = np.ones(len(table), dtype=bool)
        for choice, values in self.selecting.items():
            for column in (
                [name for name in MODEL_COLUMNS if name in table]
                if choice == "models"
                else [choice]
            ):
                cells = table[column].to_numpy(dtype=object, na_value=None)
                keep &= pd.Index(cells, dtype=object).isin(
                    [*values, None] if choice in ("dataset", "models") else values
                )
        return table.take(np.flatnonzero(keep)).reset_index(drop=True)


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


def _grouping(choices: dict[str, Any], engine: Engine) -> None:
    attributes = [
        attribute
        for aligned_split in engine.aligned_splits
        for attribute in aligned_split.dataset.attributes
    ]
    names = [attribute.name for attribute in attributes]
    if "by" in choices:
        wanted = (
            one.split(CROSS) if isinstance(one, str) and one not in names else one
            for one in as_list(choices["by"])
        )
        crossed = {attribute.name: attribute.parts for attribute in attributes if attribute.parts}
        chosen = (tuple(known_names("by", parts, names)) for parts in wanted)
        choices["by"] = list(
            dict.fromkeys(crossed.get(CROSS.join(parts), parts) for parts in chosen)
        )
    if "bands" in choices:
        if not isinstance(bands := choices["bands"], Mapping):
            if [len(parts) for parts in choices.get("by", ())] != [1]:
                raise InputError('bands: say which attribute they cut, as in {"age": [30, 50]}.')
            bands = {choices["by"][0][0]: bands}
        known_names("bands", bands, names)
        if not all(
            as_list(cuts) and all(isinstance(cut, Real) for cut in as_list(cuts))
            for cuts in bands.values()
        ):
            raise InputError(
                f"bands: {bands} are not lists of numbers. Give the cuts, as in [30, 50]."
            )
        choices["bands"] = {
            str(name): sorted(set(map(float, as_list(cuts)))) for name, cuts in bands.items()
        }
    if not isinstance(size := choices.get("min_group_size", 2), Integral) or int(size) < 2:
        raise InputError(
            f"min_group_size: {size!r} is too small or no whole number. Give 2 or more."
        )


def request(
    declared: TableSpec, engine: Engine, choices: Mapping[str, Any], own: Iterable[Metric]
) -> Request:
    """A choice of None is no choice. Any column but one of floats selects. `own` are the user's metrics."""
    info, models = engine.info, [model.name for model in engine.info.models]
    computes, allowed = declared.computing, declared.choices
    given = {name: value for name, value in choices.items() if value is not None}
    for name in given:
        if name not in allowed:
            raise InputError(
                f'The table "{declared.name}" has no choice "{name}". {suggest(name, allowed)}'
            )
    metrics = (
        (*CORE_METRICS, *info.metrics)
        if declared.further and "metric" not in computes
        else CORE_METRICS
    )
    if "metric" in given and declared.built_in:
        metrics = resolve(as_list(given["metric"]), own)
        given["metric"] = [metric.name for metric in metrics]
        if not declared.further and (
            other := [metric.name for metric in metrics if metric not in CORE_METRICS]
        ):
            compiled = suggest("", [metric.name for metric in CORE_METRICS])
            raise InputError(
                f'The table "{declared.name}" is not defined for {other[0]}. {compiled}'
            )
        if "metric" in computes and len(metrics) != 1:
            raise InputError(f'The table "{declared.name}" takes one metric at a time. Choose one.')
    computing = {name: given.pop(name) for name in computes if name in given}
    if declared.built_in:
        _grouping(computing, engine)
        _check_finite(computing)
        computing |= {"metric": metrics[0].name} if "metric" in computing else {}
    if "baseline" in computing:
        computing["baseline"] = known_names("baseline", [computing["baseline"]], models)[0]
    known = {
        "dataset": dataset_names(info.datasets),
        "split": [
            *(
                split
                for aligned_split in engine.aligned_splits
                for split in aligned_split.dataset.splits
            ),
            *([ALL] if declared.name == "agreement" else []),
        ],
        **dict.fromkeys(["models", *MODEL_COLUMNS], models),
    }
    if declared.built_in:
        known |= {
            "level": [*LEVELS],
            "ties": [*TIE_RULES],
            "severity": [*SEVERITIES],
            "unit": ["user", "item", "row"],
        }
    selecting = {
        name: known_names(name, value, known[name]) if name in known else as_list(value)
        for name, value in given.items()
    }
    if asked := selecting.get("dataset"):  # a finding may be about all of a file's dimensions
        selecting["dataset"] = dataset_names(
            one for one in info.datasets if any(map(one.goes_by, asked))
        )
    return Request(metrics, computing, selecting)
