"""A study's result tables."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import pandas as pd

from tastebook.core.columns import TABLES, Row, column_type
from tastebook.core.errors import InputError, suggest
from tastebook.core.findings import SEVERITIES, Finding
from tastebook.core.study import InputFile
from tastebook.results.cache import digest
from tastebook.results.engine import SCOPES, Engine
from tastebook.stats.holm import holm

_FAMILIES = {
    "comparisons": ["dataset", "split", "level", "metric", "ties"],
    "subgroup_tests": ["dataset", "split", "model", "level", "metric", "ties"],
    "kshot": ["dataset", "split", "model", "metric"],
    "regression": ["dataset", "split", "model", "metric"],
}
"""The columns that define one family of tests for Holm's correction."""


def _frame(rows: list[Row], name: str) -> pd.DataFrame:
    columns = {}
    for column in TABLES[name]:
        cells = [row.get(column) for row in rows]
        dtype = column_type(column)
        columns[column] = pd.Series(cells, dtype="Int64" if dtype == "int64" and None in cells else dtype)
    return pd.DataFrame(columns)


def _adjusted(table: pd.DataFrame, family: list[str]) -> pd.Series:
    return table.groupby(family, dropna=False, sort=False)["p_value"].transform(holm)


def _table(name: str, doc: str) -> Any:
    return property(lambda self: self.table(name), doc=doc)


class Results:
    """The tables of one study, as DataFrames. Each is computed on first use, and each access returns a copy.

    A table's `attrs` tell the plot functions the models' colours, and whether the data is simulated.
    """

    metrics = _table("metrics", "Each model's value and interval, by split, level and metric.")
    comparisons = _table("comparisons", "A paired test for every two models; `difference` is a − b.")
    findings = _table("findings", "What to know before trusting the numbers, most serious first.")
    subgroups = _table("subgroups", "Values for each group of users, images or judgements.")
    subgroup_tests = _table("subgroup_tests", "For each attribute, the gap between its groups and a test of it.")
    subgroup_gains = _table("subgroup_gains", "Each group's paired difference from a baseline model.")
    regression = _table("regression", "Per-user performance against all attributes, adjusted for typicality.")
    agreement = _table("agreement", "Agreement between people, and the crowd reference.")
    personalisation = _table("personalisation", "How much of a user-level score comes from knowing the user.")
    kshot = _table("kshot", "User-level values against the number of examples, with the gain over the smallest.")
    kshot_subgroups = _table("kshot_subgroups", "The k-shot curves for each group of users.")
    diagnostics = _table("diagnostics", "Accuracy by margin and by score gap, ratings by prediction, and more.")
    generalisation = _table("generalisation", "Models against data sets, with native cells marked.")
    drops = _table("drops", "Each model's drop away from its training data, relative to the other models.")
    optimised = _table("optimised", "Values without the images that were optimised for a model.")
    preferences = _table("preferences", "Mean rating or win rate by an attribute of the images.")

    def __init__(self, engine: Engine, findings: list[Finding], inputs: list[InputFile]) -> None:
        self._engine, self._findings, self._inputs = engine, findings, list(dict.fromkeys(inputs))
        self._tables: dict[str, pd.DataFrame] = {}
        self.info = engine.info

    def __repr__(self) -> str:
        datasets, models = [d.name for d in self.info.datasets], [m.name for m in self.info.models]
        return f"Results(datasets={datasets}, models={models})"

    def table(self, name: str) -> pd.DataFrame:
        """Return any result table by name."""
        if name not in TABLES:
            raise InputError(f'There is no table "{name}". {suggest(name, TABLES)}')
        if name not in self._tables:
            special: dict[str, Callable[[], list[Row]]] = {
                "findings": self._finding_rows,
                "coverage": self._coverage_rows,
                "inputs": lambda: [asdict(file) for file in self._inputs],
            }
            table = _frame(special[name]() if name in special else self._engine.rows(name), name)
            if name in _FAMILIES and len(table):
                table["p_adjusted"] = _adjusted(table, _FAMILIES[name])
            self._tables[name] = against(table, self.info.settings.reference) if name == "comparisons" else table
            colours = {model.name: model.colour for model in self.info.models if model.colour}
            self._tables[name].attrs = {
                "simulated": self.info.simulated,
                "models": [m.name for m in self.info.models],
                "colours": colours,
            }
        return self._tables[name].copy()

    def data_digest(self) -> str:
        """A digest of the input files and of the aligned data, which holds what any predictor returned."""
        return digest(self._inputs, self._engine.content())

    def _not_run(self) -> list[Row]:
        return [
            {"dataset": panel.dataset.name, "split": panel.split, "model": model.name}
            for panel in self._engine.panels
            for model in self.info.models
            if model.name not in panel.predictions
        ]

    def _coverage_rows(self) -> list[Row]:
        return self._engine.rows("coverage") + [place | {"status": "not run"} for place in self._not_run()]

    def _finding_rows(self) -> list[Row]:
        found = list(self._findings)
        if self.info.simulated:
            message = "These data are simulated. No number here says anything about real people or real models."
            found.insert(0, Finding("note", "simulated", None, None, message))
        run_on = {(panel.dataset.name, model) for panel in self._engine.panels for model in panel.predictions}
        for place in self._not_run():
            dataset, model = place["dataset"], place["model"]
            if (dataset, model) in run_on or not any(model == other for _, other in run_on):
                message = f"The model has no predictions for {place['split']}, and is shown there as not run."
                found.append(Finding("note", "not_run", dataset, model, message))
        for analysis in SCOPES:
            if analysis.endswith("_findings"):
                found += [Finding._make(map(row.get, Finding._fields)) for row in self._engine.rows(analysis)]
        return [one._asdict() for one in sorted(dict.fromkeys(found), key=lambda one: SEVERITIES.index(one.severity))]


def against(comparisons: pd.DataFrame, reference: str | None) -> pd.DataFrame:
    """Correct the comparisons with a reference model as a family of their own. The others keep that of all pairs."""
    own = (comparisons["model_a"] == reference) | (comparisons["model_b"] == reference)
    table = comparisons.assign(family=own.map({True: "reference", False: "all pairs"}).astype("str"))
    if own.any():
        table.loc[own, "p_adjusted"] = _adjusted(table[own], _FAMILIES["comparisons"])
    return table
