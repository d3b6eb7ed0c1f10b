"""Compute a result table from its spec.

A table is cut into tasks, such as one for each model in each split. A task is one call of the
table's function. Its rows are cached under a digest of just the data that it can see, so adding a
model recomputes only the tasks that involve it. The rows are then joined, and the p-values are
adjusted by Holm's method.

A spec's `sees` says what one task is given, such as one "model", a "pair" of models, or a "panel",
which is a split with all of its models. A digest is a hash.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from tastebook.engine.table_spec import KEY_COLUMNS, Record, Sees, TableSpec, flatten, table
from tastebook.stats.inference import holm
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, Metrics, batches

_CHECK_ORDER: tuple[Sees, ...] = ("study", "split", "model", "panel")
_MODELS_PER_TASK = {"split": 0, "model": 1, "pair": 2}


@dataclass(frozen=True, eq=False)
class _Task:
    """The data that one call of a table's function may read. With no data set, it is all data."""

    dataset: Dataset | None = None
    aligned_split: AlignedSplit | None = None
    models: tuple[str, ...] = ()


_WHOLE_STUDY = _Task()


class _HeadlineValue(NamedTuple):
    value: float


# This is a table so that it is cached: choosing a reference model then needs no scoring.
@table("standing", rows=_HeadlineValue, sees="model", publish="never")
def _headline_value(scorer: Scorer, model: str) -> Iterator[_HeadlineValue]:
    yield _HeadlineValue(scorer.scores(model).estimates[scorer.headline].value)


def _applies(spec: TableSpec, task: _Task, metrics: Metrics) -> bool:
    """Say whether a table and its metrics are defined for the task's kind of data."""
    if task.dataset is None:
        return True
    kind = task.dataset.info.kind
    if metrics != CORE_METRICS and kind != "ratings":  # extra metrics are for ratings alone
        return False
    return spec.kind in (None, kind)


@dataclass(eq=False)
class Engine:
    """Holds a study's aligned data, and computes its tables. `Results` is its public face.

    `findings` and `inputs` come from reading the study. Nothing here refers back to a `Results`.
    """

    info: StudyInfo
    aligned_splits: list[AlignedSplit]
    findings: list[Finding]
    inputs: list[InputFile]
    declared: Callable[[], Sequence[TableSpec]]
    """Lists the built-in tables and checks."""
    cache: Cache | None = None
    track: Track = quietly
    given: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The rows of tables that do not follow from the aligned splits, by name."""
    _scorers: dict[tuple[AlignedSplit, Metrics], Scorer] = field(default_factory=dict)
    _tables: dict[tuple[TableSpec, Metrics], pd.DataFrame] = field(default_factory=dict)
    _digests: dict[object, str] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Return what is pickled: not the progress display, nor what can be computed again."""
        return vars(self) | {"track": quietly, "_scorers": {}, "_tables": {}}

    # Whole tables.

    def table(self, spec: TableSpec, metrics: Metrics, options: Mapping[str, Any]) -> pd.DataFrame:
        """Return a table, with every row."""
        if options or not spec.built_in:
            return self._table(spec, metrics, options)
        if (spec, metrics) not in self._tables:  # kept, since another table may need it
            self._tables[spec, metrics] = self._table(spec, metrics, options)
        return self._tables[spec, metrics]

    def _table(self, spec: TableSpec, metrics: Metrics, options: Mapping[str, Any]) -> pd.DataFrame:
        if spec.sees == "engine":
            return spec.frame([flatten(row) for row in spec.function(self)])

        tasks = list(self._tasks(spec.sees, options.get("baseline")))
        arguments = {name: value for name, value in options.items() if name != "baseline"}
        records = []
        for task in self.track(tasks, f"Computing {spec.name.replace('_', ' ')}", len(tasks)):
            for batch in batches(metrics):
                records += self._cached(spec, task, batch, arguments)
        frame = spec.frame(records)

        # Holm's correction comes after the cache, since a family of tests spans several tasks.
        if spec.holm and len(frame):
            families = frame.groupby(list(spec.holm), dropna=False)
            frame["p_adjusted"] = families["p_value"].transform(holm)

        if spec.finish is None:
            return frame
        needed = [
            self.table(other, metrics, {}) for other in self.declared() if other.name in spec.needs
        ]
        return spec.finish(frame, replace(self.info, metrics=metrics), *needed)

    def downloads(self) -> list[TableSpec]:
        """Return the tables that a build writes."""
        specs = [spec for spec in self.declared() if spec.download and not spec.is_check]
        return [spec for spec in specs if spec.publish != "never" or self.info.per_user_detail]

    def checked(self) -> Iterator[Finding]:
        """Run the checks, from those of the whole study down, and yield their findings."""
        checks = [spec for spec in self.declared() if spec.is_check]
        for sees in _CHECK_ORDER:
            tasks = list(self._tasks(sees))
            for task in self.track(tasks, "Checking", len(tasks)):
                for check in checks:
                    if check.sees == sees:
                        yield from self._findings(check, task)

    def _findings(self, check: TableSpec, task: _Task) -> Iterator[Finding]:
        metric_batches: Iterable[Metrics] = [CORE_METRICS]
        if check.further:
            metric_batches = batches((*CORE_METRICS, *self.info.metrics))
        for batch in metric_batches:
            for record in self._cached(check, task, batch, {}):
                finding = Finding._make(record[name] for name in Finding._fields)
                if task.dataset is not None:
                    finding = finding._replace(dataset=task.dataset.name)
                yield finding

    # Cutting a table into tasks.

    def _tasks(self, sees: Sees, baseline: str | None = None) -> Iterator[_Task]:
        """Yield a task for each call of a table's function."""
        if sees == "study":
            yield _WHOLE_STUDY
        elif sees == "dataset":
            datasets = [aligned_split.dataset for aligned_split in self.aligned_splits]
            for dataset in dict.fromkeys(datasets):
                yield _Task(dataset)
        else:
            for aligned_split in self.aligned_splits:
                for models in self._model_sets(aligned_split, sees, baseline):
                    yield _Task(aligned_split.dataset, aligned_split, models)

    def _model_sets(
        self, aligned_split: AlignedSplit, sees: Sees, baseline: str | None
    ) -> list[tuple[str, ...]]:
        """Return the models of each of a split's tasks."""
        models = tuple(aligned_split.predictions)
        if sees == "panel":
            return [models]
        if sees != "baseline":
            return list(combinations(models, _MODELS_PER_TASK[sees]))
        if not baseline:
            baseline = self._default_baseline(aligned_split)
        if baseline not in models:
            return []
        return [(model, baseline) for model in models if model != baseline]

    def _default_baseline(self, aligned_split: AlignedSplit) -> str:
        """Return the study's reference model, else the best unpersonalised one, else the first."""
        reference = self.info.settings.reference
        if reference is not None and reference in aligned_split.predictions:
            return reference
        values = {}
        for model, prediction in aligned_split.predictions.items():
            if not prediction.personalised:
                task = _Task(aligned_split.dataset, aligned_split, (model,))
                (record,) = self._cached(_headline_value, task, CORE_METRICS, {})
                values[model] = record["value"]
        if values:
            return max(values, key=lambda model: values[model])
        return next(iter(aligned_split.predictions), "")

    # Computing one task.

    def scorer(self, aligned_split: AlignedSplit, metrics: Metrics) -> Scorer:
        """Return a split's scorer. All tables share it, so that each model is scored once."""
        scorer: Scorer
        if aligned_split.dataset.info.kind == "pairs":
            scorer = PairScorer(aligned_split, self.info.settings)
        else:
            scorer = RatingScorer(aligned_split, self.info.settings, metrics)
        return self._scorers.setdefault((aligned_split, scorer.metrics), scorer)

    def _compute(
        self, spec: TableSpec, task: _Task, metrics: Metrics, arguments: Mapping[str, Any]
    ) -> list[Record]:
        """Call a table's function, and return its rows with the key columns filled in."""
        inputs: list[object]
        if task.dataset is None:
            scorers = [self.scorer(aligned_split, metrics) for aligned_split in self.aligned_splits]
            inputs = [scorers, self.info.models]
            keys = []
        elif task.aligned_split is None:
            inputs = [task.dataset]
            keys = [task.dataset.name]
        else:
            # A function that sees all of a split's models reads their names from the scorer.
            models = () if spec.sees == "panel" else task.models
            inputs = [self.scorer(task.aligned_split, metrics), *models]
            keys = [task.dataset.name, task.aligned_split.split, *models]
        key_cells = dict(zip(KEY_COLUMNS[spec.sees], keys, strict=True))

        records = []
        for row in spec.function(*inputs, **arguments):
            if not isinstance(row, spec.rows):
                raise InputError(
                    f"Table {spec.name} gave a {type(row).__name__}. Yield {spec.rows.__name__}."
                )
            records.append(key_cells | flatten(row))
        return records

    # The cache.

    def _cached(
        self, spec: TableSpec, task: _Task, metrics: Metrics, arguments: Mapping[str, Any]
    ) -> list[Record]:
        """Return a task's rows, from the cache if they are there."""
        if not _applies(spec, task, metrics):
            return []
        # The key covers tastebook's code alone, so a user's table or metric is never cached.
        metrics_built_in = all(BUILT_IN.get(metric.name) == metric for metric in metrics)
        if not (self.cache and spec.built_in and metrics_built_in):
            return self._compute(spec, task, metrics, arguments)

        metric_names = [metric.name for metric in metrics]
        call = (spec.function.__module__, spec.name, metric_names, dict(arguments))
        # The reference model decides which tasks there are, and not what any of them gives.
        settings = replace(self.info.settings, reference=None)
        key = digest(code_digest(), call, settings, self.content(task))

        def compute_json() -> bytes:
            records = self._compute(spec, task, metrics, arguments)
            return json.dumps(records, default=lambda numpy_scalar: numpy_scalar.item()).encode()

        return json.loads(self.cache.kept(key, compute_json))

    def content(self, task: _Task = _WHOLE_STUDY) -> list[object]:
        """Return digests of all the data that a task can see."""
        if task.dataset is None:
            trained_on = [(model.name, model.trained_on) for model in self.info.models]
            by_split = [self.content(split_task) for split_task in self._tasks("panel")]
            return [trained_on, *by_split]
        digests: list[object] = [self._digest(task.dataset, task.dataset.anywhere())]
        if task.aligned_split is not None:
            digests.append(self._split_digest(task.aligned_split))
            digests += [self._model_digest(task.aligned_split, model) for model in task.models]
        return digests

    def _split_digest(self, aligned_split: AlignedSplit) -> str:
        return self._digest(
            aligned_split,
            aligned_split.split,
            aligned_split.rows,
            aligned_split.queries,
            aligned_split.k,
            aligned_split.ks,
            aligned_split.own_splits,
        )

    def _model_digest(self, aligned_split: AlignedSplit, model: str) -> str:
        tuning = aligned_split.tuning
        examples = aligned_split.examples.get(model)
        return self._digest(
            (aligned_split, model),
            model,
            aligned_split.predictions[model],
            aligned_split.curves.get(model),
            aligned_split.accounts.get(model),
            aligned_split.unjudged.get(model),
            None if tuning is None else tuning.predictions.get(model),
            None if examples is None else examples.place,
        )

    def _digest(self, identity: object, *content: object) -> str:
        """Return the digest of `content`, which is computed once for each `identity`."""
        if identity not in self._digests:
            self._digests[identity] = digest(*content)
        return self._digests[identity]
