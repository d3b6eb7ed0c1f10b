"""Cut each table into units of work, take each unit from the cache or compute it, and then correct its tests."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from tastebook.core.cache import Cache, code_digest, digest
from tastebook.core.data import AlignedSplit, Dataset
from tastebook.core.errors import InputError
from tastebook.core.findings import Finding
from tastebook.core.running import Track, quietly
from tastebook.core.study import InputFile, StudyInfo
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import PLACE_COLUMNS, Record, Sees, TableSpec, flatten, table
from tastebook.stats.inference import holm
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, Metrics, batches

_CHECK_ORDER: tuple[Sees, ...] = ("study", "split", "model", "panel")


@dataclass(frozen=True, eq=False)
class _Unit:
    dataset: Dataset | None = None
    aligned_split: AlignedSplit | None = None
    models: tuple[str, ...] = ()


_EVERYTHING = _Unit()


class _Standing(NamedTuple):
    value: float


@table("standing", rows=_Standing, sees="model", publish="never")
def _standing(scorer: Scorer, model: str) -> Iterator[_Standing]:
    yield _Standing(scorer.scores(model).estimates[scorer.headline].value)


@dataclass(eq=False)
class Engine:
    """`findings` and `inputs` come from reading the study. Nothing here refers back to a `Results`."""

    info: StudyInfo
    aligned_splits: list[AlignedSplit]
    findings: list[Finding]
    inputs: list[InputFile]
    declared: Callable[[], Sequence[TableSpec]]
    """Lists the built-in tables and checks."""
    cache: Cache | None = None
    track: Track = quietly
    given: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The rows of tables that do not follow from the panels, by name."""
    _scorers: dict[tuple[AlignedSplit, Metrics], Scorer] = field(default_factory=dict)
    _tables: dict[tuple[TableSpec, Metrics], pd.DataFrame] = field(default_factory=dict)
    _digests: dict[object, str] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"track": quietly, "_scorers": {}, "_tables": {}}

    def table(
        self, declared: TableSpec, metrics: Metrics, choices: Mapping[str, Any]
    ) -> pd.DataFrame:
        if choices or not declared.built_in:
            return self._table(declared, metrics, choices)
        if (declared, metrics) not in self._tables:  # which another table may need
            self._tables[declared, metrics] = self._table(declared, metrics, choices)
        return self._tables[declared, metrics]

    def _table(
        self, declared: TableSpec, metrics: Metrics, choices: Mapping[str, Any]
    ) -> pd.DataFrame:
        """Holm's correction comes after the cache, since a family spans units."""
        if declared.sees == "engine":
            return declared.frame([flatten(row) for row in declared.function(self)])
        units, records = list(self._units(declared.sees, choices.get("baseline"))), []
        arguments = {name: value for name, value in choices.items() if name != "baseline"}
        for unit in self.track(units, f"Computing {declared.name.replace('_', ' ')}", len(units)):
            for batch in batches(metrics):
                records += self._cached(declared, unit, batch, arguments)
        frame = declared.frame(records)
        if declared.holm and len(frame):
            frame["p_adjusted"] = frame.groupby(list(declared.holm), dropna=False)[
                "p_value"
            ].transform(holm)
        needed = (
            self.table(other, metrics, {})
            for other in self.declared()
            if other.name in declared.needs
        )
        return (
            declared.finish(frame, replace(self.info, metrics=metrics), *needed)
            if declared.finish
            else frame
        )

    def downloads(self) -> list[TableSpec]:
        """The tables that a build writes."""
        tables = [table for table in self.declared() if table.download and not table.is_check]
        return [table for table in tables if table.publish != "never" or self.info.per_user_detail]

    def checked(self) -> Iterator[Finding]:
        """Run checks, from those of the whole study down."""
        checks = [declared for declared in self.declared() if declared.is_check]
        for sees in _CHECK_ORDER:
            units = list(self._units(sees))
            for unit in self.track(units, "Checking", len(units)):
                for check in (check for check in checks if check.sees == sees):
                    for batch in (
                        batches((*CORE_METRICS, *self.info.metrics))
                        if check.further
                        else [CORE_METRICS]
                    ):
                        for record in self._cached(check, unit, batch, {}):
                            found = Finding._make(record[name] for name in Finding._fields)
                            yield (
                                found._replace(dataset=unit.dataset.name) if unit.dataset else found
                            )

    def _units(self, sees: Sees, baseline: str | None = None) -> Iterator[_Unit]:
        if sees == "study":
            yield _EVERYTHING
        elif sees == "dataset":
            yield from map(
                _Unit, dict.fromkeys(aligned_split.dataset for aligned_split in self.aligned_splits)
            )
        elif sees == "baseline":
            for aligned_split in self.aligned_splits:
                if (base := baseline or self._baseline(aligned_split)) in aligned_split.predictions:
                    yield from (
                        _Unit(aligned_split.dataset, aligned_split, (m, base))
                        for m in aligned_split.predictions
                        if m != base
                    )
        else:
            for aligned_split in self.aligned_splits:
                size = {"split": 0, "model": 1, "pair": 2, "panel": len(aligned_split.predictions)}[
                    sees
                ]
                yield from (
                    _Unit(aligned_split.dataset, aligned_split, models)
                    for models in combinations(aligned_split.predictions, size)
                )

    def _baseline(self, aligned_split: AlignedSplit) -> str:
        """The study's reference model, or else the best unpersonalised model, or else the first."""
        if (reference := self.info.settings.reference or "") in aligned_split.predictions:
            return reference
        values = {
            model: self._cached(
                _standing, _Unit(aligned_split.dataset, aligned_split, (model,)), CORE_METRICS, {}
            )[0]["value"]
            for model, prediction in aligned_split.predictions.items()
            if not prediction.personalised
        }
        return max(
            values, key=values.__getitem__, default=next(iter(aligned_split.predictions), "")
        )

    def _cached(
        self, declared: TableSpec, unit: _Unit, metrics: Metrics, arguments: Mapping[str, Any]
    ) -> list[Record]:
        kinds = {declared.kind, None if metrics == CORE_METRICS else "ratings"} - {None}
        if unit.dataset and kinds - {unit.dataset.info.kind}:
            return []
        if not (
            self.cache
            and declared.built_in
            and all(BUILT_IN.get(metric.name) == metric for metric in metrics)
        ):
            return self._compute(declared, unit, metrics, arguments)
        call = (
            declared.function.__module__,
            declared.name,
            [metric.name for metric in metrics],
            dict(arguments),
        )
        key = digest(
            code_digest(), call, replace(self.info.settings, reference=None), self.content(unit)
        )

        def computed() -> bytes:
            return json.dumps(
                self._compute(declared, unit, metrics, arguments), default=lambda one: one.item()
            ).encode()

        return json.loads(self.cache.kept(key, computed))

    def _digest(self, identity: object, *content: object) -> str:
        if identity not in self._digests:
            self._digests[identity] = digest(*content)
        return self._digests[identity]

    def content(self, unit: _Unit = _EVERYTHING) -> list[object]:
        """Digests of all the data that a unit can see."""
        if unit.dataset is None:
            trained = [(model.name, model.trained_on) for model in self.info.models]
            return [trained, *map(self.content, self._units("panel"))]
        content: list[object] = [self._digest(unit.dataset, unit.dataset.anywhere())]
        if aligned_split := unit.aligned_split:
            content.append(
                self._digest(
                    aligned_split,
                    aligned_split.split,
                    aligned_split.rows,
                    aligned_split.queries,
                    aligned_split.k,
                    aligned_split.ks,
                    aligned_split.own_splits,
                )
            )
            for model in unit.models:
                tuned = aligned_split.tuning and aligned_split.tuning.predictions.get(model)
                own = (
                    aligned_split.predictions[model],
                    aligned_split.curves.get(model),
                    aligned_split.accounts.get(model),
                    tuned,
                )
                place = (
                    aligned_split.examples[model].place if model in aligned_split.examples else None
                )
                content.append(self._digest((aligned_split, model), model, *own, place))
        return content

    def scorer(self, aligned_split: AlignedSplit, metrics: Metrics) -> Scorer:
        if aligned_split.dataset.info.kind == "pairs":
            return self._scorers.setdefault(
                (aligned_split, CORE_METRICS), PairScorer(aligned_split, self.info.settings)
            )
        return self._scorers.setdefault(
            (aligned_split, metrics), RatingScorer(aligned_split, self.info.settings, metrics)
        )

    def _compute(
        self, declared: TableSpec, unit: _Unit, metrics: Metrics, arguments: Mapping[str, Any]
    ) -> list[Record]:
        seen: Sequence[object] = [unit.dataset]
        names: list[str] = [unit.dataset.name] if unit.dataset else []
        if unit.dataset is None:
            seen = [
                [self.scorer(aligned_split, metrics) for aligned_split in self.aligned_splits],
                self.info.models,
            ]
        elif unit.aligned_split:
            models = () if declared.sees == "panel" else unit.models
            seen, names = (
                [self.scorer(unit.aligned_split, metrics), *models],
                [*names, unit.aligned_split.split, *models],
            )
        place = dict(zip(PLACE_COLUMNS[declared.sees], names, strict=True))
        rows = list(declared.function(*seen, **arguments))
        if strays := [row for row in rows if not isinstance(row, declared.rows)]:
            raise InputError(
                f"Table {declared.name} gave a {type(strays[0]).__name__}. Yield {declared.rows.__name__}."
            )
        return [place | flatten(row) for row in rows]
