"""Assemble whole tables from the engine's rows. Holm's correction comes here, after the cache."""

from collections.abc import Callable
from dataclasses import asdict

import pandas as pd

from tastebook.core.columns import TABLES, Row, column_type
from tastebook.core.findings import SEVERITIES, Finding
from tastebook.core.study import InputFile
from tastebook.results.cache import digest
from tastebook.results.engine import SCOPES, Engine
from tastebook.results.tables import Results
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


def _against(comparisons: pd.DataFrame, reference: str | None) -> pd.DataFrame:
    """Correct the comparisons with a reference model as a family of their own. The others keep that of all pairs."""
    own = (comparisons["model_a"] == reference) | (comparisons["model_b"] == reference)
    table = comparisons.assign(family=own.map({True: "reference", False: "all pairs"}).astype("str"))
    if own.any():
        table.loc[own, "p_adjusted"] = _adjusted(table[own], _FAMILIES["comparisons"])
    return table


class Assembler:
    def __init__(self, engine: Engine, findings: list[Finding], inputs: list[InputFile]) -> None:
        self.info, self._engine = engine.info, engine
        self._findings, self._inputs = findings, list(dict.fromkeys(inputs))

    def table(self, name: str) -> pd.DataFrame:
        special: dict[str, Callable[[], list[Row]]] = {
            "findings": self._finding_rows,
            "coverage": self._coverage_rows,
            "inputs": lambda: [asdict(file) for file in self._inputs],
        }
        table = _frame(special[name]() if name in special else self._engine.rows(name), name)
        if name in _FAMILIES and len(table):
            table["p_adjusted"] = _adjusted(table, _FAMILIES[name])
        return _against(table, self.info.settings.reference) if name == "comparisons" else table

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


class ComputedResults(Results):
    """The assembler does not refer back to these, so a training loop gets its memory back as soon as it drops them."""

    def __init__(self, assembler: Assembler) -> None:
        super().__init__(assembler.info, assembler.table)
        self.data_digest = assembler.data_digest
