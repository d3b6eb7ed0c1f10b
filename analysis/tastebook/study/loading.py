"""Load a whole study, and gather every problem on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tastebook.core.data import Dataset, Panel
from tastebook.core.errors import InputError, Problems, suggest
from tastebook.core.metric import Metric
from tastebook.core.study import ModelInfo, StudyInfo
from tastebook.study import limits, values
from tastebook.study.datasets import load_dataset
from tastebook.study.options import name_of
from tastebook.study.panels import make_panel
from tastebook.study.paper import named_tables, published_values
from tastebook.study.predictions import Aligned, align
from tastebook.study.readers.reading import read_predictions
from tastebook.study.schema import File, ModelSpec, StudySpec
from tastebook.study.table import Log, Origin, Table


@dataclass(eq=False)
class Study:
    """A study's data sets, and by data set and model the predictions that have been added so far."""

    spec: StudySpec
    problems: Problems = field(default_factory=Problems)
    log: Log = field(default_factory=Log)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    aligned: dict[str, dict[str, Aligned]] = field(default_factory=dict)
    names: dict[str, None] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    unread: bool = False
    """Whether a prediction file could not be read, so that its models' names are unknown."""

    def model(self, name: str) -> ModelSpec:
        return self.spec.models.get(name) or ModelSpec()

    def add(self, dataset: str, name: str, table: Table) -> None:
        self.names[name] = None
        limits.check(table.name, len(self.names), limits.MODELS, "models", "Split the study.")
        if dataset not in self.datasets:
            return
        if name in self.aligned[dataset]:
            raise InputError(
                f'{table.name}: a model named "{name}" already has predictions for {dataset}, from '
                f"{self.aligned[dataset][name].source}. Name them apart, as in --pred NAME=FILE."
            )
        log, lower = self.log.about(dataset, name), self.model(name).lower_is_better
        self.aligned[dataset][name] = align(table, self.datasets[dataset], log, lower_is_better=lower)

    def check(self) -> None:
        """Raise every problem that shows before predictors have run."""
        replace(self, log=Log()).finish()

    def finish(self) -> tuple[StudyInfo, list[Panel]]:
        """Return what there is to score, or raise every problem that was met."""
        spec, panels = self.spec, []
        protocols = {name: model.protocol for name, model in spec.models.items()}
        for name, dataset in self.datasets.items():
            models = {model: self.aligned[name][model] for model in self._order() if model in self.aligned[name]}
            for split in dataset.info.scored:
                with self.problems.gather():
                    panels.append(make_panel(dataset, split, models, protocols, spec.settings, self.log.about(name)))
        self._check_names()
        tables = tuple(named_tables(spec, self.problems))
        published = tuple(published_values(spec, self.datasets, self.problems, self.log))
        self.problems.raise_any()
        infos = tuple(
            ModelInfo(name, model.label or name, model.colour, model.lower_is_better, tuple(model.trained_on))
            for name, model in ((name, self.model(name)) for name in self._order())
        )
        datasets = tuple(dataset.info for dataset in self.datasets.values())
        info = StudyInfo(
            spec.title,
            spec.simulated,
            spec.settings,
            datasets,
            infos,
            tables,
            published,
            spec.per_user_detail,
            self.metrics,
        )
        return info, panels

    def _order(self) -> list[str]:
        return [name for name in {**self.spec.models, **self.names} if name in self.names]

    def _check_names(self) -> None:
        known = [*self.names, *self.spec.baselines]
        for name, where in () if self.unread else self.spec.named_models():
            if name not in known:
                self.problems.add(f'{where} names "{name}", but no such model has predictions. {suggest(name, known)}')
        labels = [self.model(name).label or name for name in self.names]
        for label in {label for label in labels if labels.count(label) > 1}:
            self.problems.add(f'Two models are shown as "{label}". Give each its own label.')


def _by_model(table: Table, name: str, select: bool) -> Iterator[tuple[str, Table]]:
    """Cut a table with a `model` column. A declared name picks its own rows, or renames a lone model."""
    if "model" not in table:
        yield name, table
        return
    model = values.ids(table, "model")
    limits.check(table.name, len(model.values), limits.MODELS, "models", "Is the model column the right one?")
    if select and len(model.values) == 1:
        yield name, table
        return
    for code, value in enumerate(model.values):
        if not select or name not in model.values or value == name:
            yield value, table.having(table.frame[model.codes == code])


def _read_model(study: Study, dataset: str, name: str | None, files: list[File]) -> None:
    spec = study.spec.datasets[dataset]
    if dataset not in study.datasets and any(file.order for file in files):
        return
    try:
        kind = study.datasets[dataset].info.kind if dataset in study.datasets else spec.kind
        table = read_predictions(
            files, name, spec, kind, study.origins.get(dataset, Origin()), study.log.about(dataset, name)
        )
    except InputError:
        study.names[name or name_of(files[0].path)] = None
        study.unread |= name is None
        raise
    for model, part in _by_model(table, name or name_of(files[0].path), select=name is not None):
        with study.problems.gather():
            study.add(dataset, model, part)


def _prediction_files(study: Study) -> Iterator[tuple[str, str | None, list[File]]]:
    """Yield each prediction table's data set, its model if that is declared, and its files."""
    datasets = study.spec.datasets
    for name, model in study.spec.models.items():
        unknown = [dataset for dataset in (*model.datasets, *model.predictions) if dataset not in datasets]
        for dataset in unknown:
            study.problems.add(f'models.{name} names the unknown data set "{dataset}". {suggest(dataset, datasets)}')
        if model.predictor is not None or unknown:
            study.names[name] = None
        yield from ((dataset, name, files) for dataset, files in model.predictions.items() if dataset in datasets)
    yield from ((name, None, [file]) for name, dataset in datasets.items() for file in dataset.predictions)


def load_study(spec: StudySpec, problems: Problems | None = None) -> Study:
    """Read the data sets and the prediction files. Problems are kept for `Study.finish`; no study code is imported."""
    study = Study(spec, problems or Problems())
    limits.check("The study", len(spec.models), limits.MODELS, "models", "Split it.")
    wanted = list(_prediction_files(study))
    for name, dataset in spec.datasets.items():
        files = [file for target, _, listed in wanted if target == name for file in listed]
        with study.problems.gather():
            study.datasets[name], study.origins[name] = load_dataset(
                name, dataset, spec.settings, study.log.about(name), files
            )
            study.aligned[name] = {}
    for job in wanted:
        with study.problems.gather():
            _read_model(study, *job)
    return study
