"""Cut each table into units of work, and take each unit from the cache or compute it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Literal

from tastebook.core.columns import Row
from tastebook.core.data import Dataset, Panel
from tastebook.core.progress import Track
from tastebook.core.study import StudyInfo
from tastebook.results.cache import Cache, code_digest, digest

if TYPE_CHECKING:
    from tastebook.analyses.scoring import Scorer

Scope = Literal["dataset", "split", "model", "pair", "baseline", "panel", "study"]
"""What a unit of work sees: a data set; a split with none, one, two or all of its models; or everything."""

SCOPES: dict[str, Scope] = {
    "metrics": "model",
    "comparisons": "pair",
    "spread": "model",
    "user_values": "model",
    "chance": "split",
    "splits": "dataset",
    "judgements": "dataset",
    "coverage": "model",
    "subgroups": "model",
    "subgroup_tests": "model",
    "subgroup_gains": "baseline",
    "regression": "model",
    "agreement": "split",
    "personalisation": "model",
    "diagnostics": "model",
    "generalisation": "study",
    "drops": "study",
    "optimised": "model",
    "preferences": "split",
    "kshot": "model",
    "kshot_subgroups": "model",
    "study_findings": "study",
    "split_findings": "split",
    "model_findings": "model",
    "ranking_findings": "panel",
}


@dataclass(frozen=True, eq=False)
class _Unit:
    dataset: Dataset | None = None
    panel: Panel | None = None
    models: tuple[str, ...] = ()


_EVERYTHING = _Unit()


class Engine:
    def __init__(self, info: StudyInfo, panels: list[Panel], cache: Cache | None, track: Track) -> None:
        self.info, self.panels, self._cache, self._track = info, panels, cache, track
        self._scorers: dict[Panel, Scorer] = {}
        self._digests: dict[object, str] = {}

    def rows(self, analysis: str) -> list[Row]:
        units, rows = list(self._units(SCOPES[analysis])), []
        for unit in self._track(units, f"Computing {analysis.replace('_', ' ')}", len(units)):
            rows += self._cached(analysis, unit)
        return rows

    def _units(self, scope: Scope) -> Iterator[_Unit]:
        if scope == "study":
            yield _EVERYTHING
        elif scope == "dataset":
            yield from map(_Unit, dict.fromkeys(panel.dataset for panel in self.panels))
        elif scope == "baseline":
            metrics = self.rows("metrics")
            for panel in self.panels:
                baseline = self._baseline(panel, metrics)
                if baseline is not None:
                    yield from (_Unit(panel.dataset, panel, (m, baseline)) for m in panel.predictions if m != baseline)
        else:
            for panel in self.panels:
                size = {"split": 0, "model": 1, "pair": 2, "panel": len(panel.predictions)}[scope]
                yield from (_Unit(panel.dataset, panel, models) for models in combinations(panel.predictions, size))

    def _baseline(self, panel: Panel, metrics: list[Row]) -> str | None:
        """The study's reference model, or else the best unpersonalised model, or else the first."""
        if self.info.settings.reference in panel.predictions:
            return self.info.settings.reference
        wanted = (panel.dataset.name, panel.split, *panel.dataset.info.headline)
        values = {
            row["model"]: row["value"]
            for row in metrics
            if (row["dataset"], row["split"], row["level"], row["metric"], row["ties"]) == wanted
            and not panel.predictions[row["model"]].personalised
        }
        return max(values, key=values.__getitem__, default=next(iter(panel.predictions), None))

    def _cached(self, analysis: str, unit: _Unit) -> list[Row]:
        if self._cache is None:
            return self._compute(analysis, unit)
        key = digest(code_digest(), analysis, replace(self.info.settings, reference=None), self.content(unit))
        if (stored := self._cache.get(key)) is None:
            stored = json.dumps(self._compute(analysis, unit), default=lambda number: number.item()).encode()
            self._cache.put(key, stored)
        return json.loads(stored)

    def _digest(self, identity: object, *content: object) -> str:
        if identity not in self._digests:
            self._digests[identity] = digest(*content)
        return self._digests[identity]

    def content(self, unit: _Unit = _EVERYTHING) -> list[object]:
        """Digests of all the data that a unit can see."""
        if unit.dataset is None:
            trained = [(model.name, model.trained_on) for model in self.info.models]
            return [trained, *map(self.content, self._units("panel"))]
        content: list[object] = [self._digest(unit.dataset, unit.dataset)]
        if panel := unit.panel:
            content.append(self._digest(panel, panel.split, panel.rows, panel.queries, panel.k, panel.ks))
            for model in unit.models:
                tuned = panel.tuning and panel.tuning.predictions.get(model)
                content.append(
                    self._digest((panel, model), model, panel.predictions[model], panel.curves.get(model), tuned)
                )
        return content

    def _scorer(self, panel: Panel) -> "Scorer":
        from tastebook.results.compute import Scorer

        if panel not in self._scorers:
            self._scorers[panel] = Scorer(panel, self.info.settings)
        return self._scorers[panel]

    def _compute(self, analysis: str, unit: _Unit) -> list[Row]:
        from tastebook.results.compute import ANALYSES

        run, scope = ANALYSES[analysis], SCOPES[analysis]
        if unit.dataset is None:
            return list(run([self._scorer(panel) for panel in self.panels], self.info.models))
        place = {"dataset": unit.dataset.name}
        if unit.panel is None:
            return [place | row for row in run(unit.dataset)]
        models = () if scope == "panel" else unit.models
        columns = ["model_a", "model_b"] if scope == "pair" else ["model", "baseline"]
        place |= {"split": unit.panel.split, **dict(zip(columns, models, strict=False))}
        return [place | row for row in run(self._scorer(unit.panel), *models)]
