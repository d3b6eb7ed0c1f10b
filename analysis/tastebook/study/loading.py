"""Load a whole study, and gather every problem on the way."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tastebook.core.data import AlignedSplit, Dataset, copies
from tastebook.core.errors import InputError, Problems, pluralise, quoted, suggest
from tastebook.core.findings import Finding
from tastebook.core.metric import Metric
from tastebook.core.study import Acknowledged, ModelInfo, StudyInfo
from tastebook.io import keys, limits, values
from tastebook.io.file_spec import File
from tastebook.io.formats import LoaderNotRunError
from tastebook.io.table import Log, Origin, Table
from tastebook.study.aligned_splits import align_splits
from tastebook.study.checkpoints import by_step, has_diverged
from tastebook.study.datasets import load_datasets, rows_for
from tastebook.study.options import name_of
from tastebook.study.paper import is_unknown, labels, named_tables, published_values
from tastebook.study.predictions import Aligned, NoMatchError, align
from tastebook.study.reading import read_predictions
from tastebook.study.schema import ModelSpec, StudySpec

_BASELINES = {
    "consensus": "A baseline: each image’s mean training rating.",
    "gaussian": "A baseline: a low-rank model, given the user’s known ratings.",
    "ridge": "A baseline: ridge regression on embeddings, with shared, demographic and personal parts.",
}


class Checkpoint(NamedTuple):
    aligned: Aligned
    findings: list[Finding]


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
    steps: dict[str, dict[str, dict[float, Checkpoint]]] = field(default_factory=dict)
    """By model, data set and step."""
    unread: bool = False
    """Whether a prediction file could not be read, so that its models' names are unknown."""

    def model(self, name: str) -> ModelSpec:
        return self.spec.models.get(name) or ModelSpec()

    def called(self, name: str) -> list[Dataset]:
        """The data set of this name, or its dimensions."""
        return [dataset for dataset in self.datasets.values() if dataset.info.goes_by(name)]

    def routed(self, name: str, table: Table) -> Iterator[tuple[Dataset, Table]]:
        """Give each data set that goes by a name the predictions that are for it."""
        for dataset in self.called(name):
            family = self.called(dataset.info.family or dataset.name)
            others = [one.info.dimension or "" for one in family if one is not dataset]
            if len(rows := rows_for(table, dataset.info.dimension, others)):
                yield dataset, rows

    def add(self, target: str, name: str, table: Table, file: str = "") -> None:
        """`file` is what findings call the table."""
        self.names[name] = None
        limits.check(table.name, len(self.names), limits.MODELS, "models", "Split the study.")
        unmatched, matched = (
            [InputError(f"{table.name}: has no row for {target}. Check its dimension column.")],
            False,
        )
        for dataset, rows in self.routed(target, table):
            if name in (aligned := self.aligned[dataset.name]):
                raise InputError(
                    f'{table.name}: a model named "{name}" already has predictions for {dataset.name}, from '
                    f"{aligned[name].source}. Name them apart, as in --pred NAME=FILE."
                )
            log = replace(self.log.about(dataset.name, name), file=file)
            try:
                for step, part in by_step(rows).items():
                    own = replace(log, findings=[])
                    found = Checkpoint(align(part, dataset, own, self.model(name)), own.findings)
                    self.steps.setdefault(name, {}).setdefault(dataset.name, {})[step] = found
                    if name not in aligned or not has_diverged(found.aligned):
                        aligned[name] = found.aligned  # the last with scores, until one is chosen
                if name not in aligned:
                    aligned[name] = align(rows, dataset, log, self.model(name))
                matched = True
            except NoMatchError as error:
                unmatched.append(error)
                log.add(
                    "warning",
                    "unused_predictions",
                    f"None of the {pluralise(len(rows), 'prediction')} matches this dimension.",
                )
        if self.called(target) and not matched:
            raise unmatched[:2][-1]

    def check(self) -> None:
        """Raise every problem that shows before predictors have run."""
        replace(self, log=Log()).finish()

    def finish(self) -> tuple[StudyInfo, list[AlignedSplit]]:
        """Return what there is to score, or raise every problem that was met."""
        spec, aligned_splits = self.spec, []
        protocols = {name: model.protocol for name, model in spec.models.items()}
        for name, dataset in self.datasets.items():
            models = {
                model: self.aligned[name][model]
                for model in self._order()
                if model in self.aligned[name]
            }
            with self.problems.gather():
                aligned_splits += align_splits(
                    dataset, models, protocols, spec.settings, self.log.about(name)
                )
        self._check_names()
        tables = tuple(named_tables(spec, self.datasets, self.problems))
        published = tuple(published_values(spec, self.datasets, self.problems, self.log))
        shown = labels(spec, self.datasets, self.problems, self.log)
        self.problems.raise_any()
        infos = tuple(
            ModelInfo(
                name,
                model.label or name,
                model.colour,
                model.lower_is_better,
                self._spelt_out(model.trained_on),
                model.description or _BASELINES.get(name if name in spec.baselines else "", ""),
            )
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
            tuple(Acknowledged(**one.model_dump()) for one in spec.acknowledge),
            spec.focus or spec.reference,
            spec.gallery,
            shown,
        )
        return info, aligned_splits

    def _spelt_out(self, names: list[str]) -> tuple[str, ...]:
        """Put its dimensions in place of each data set that has several."""
        return tuple(
            one
            for name in names
            for one in [dataset.name for dataset in self.called(name)] or [name]
        )

    def _order(self) -> list[str]:
        return [name for name in {**self.spec.models, **self.names} if name in self.names]

    def _check_names(self) -> None:
        known = [*self.names, *self.spec.baselines]
        for name, where in () if self.unread else self.spec.named_models():
            if name not in known:
                self.problems.add(
                    f'{where} names "{name}", but no such model has predictions. {suggest(name, known)}'
                )
        shown = [self.model(name).label or name for name in self.names]
        for label in {label for label in shown if shown.count(label) > 1}:
            self.problems.add(f'Two models are shown as "{label}". Give each its own label.')


def _by_model(table: Table, name: str) -> Iterator[tuple[str, Table]]:
    if "model" not in table:
        yield name, table
        return
    model = values.filled(table, "model")
    limits.check(
        table.name, len(model.values), limits.MODELS, "models", "Is the model column the right one?"
    )
    for code, value in enumerate(model.values):
        yield value, table.having(table.frame[model.codes == code])


def _is_answer(study: Study, target: str, table: Table, file: File) -> bool:
    with suppress(InputError):  # what cannot be read as predictions is no copy
        for dataset, rows in study.routed(
            target, *keys.shortened([keys.declared(table, file)], [file])
        ):
            for split, by_k in align(rows, dataset, Log(), ModelSpec()).splits.items():
                if any(copies(prediction, dataset.splits[split]) for prediction in by_k.values()):
                    return True
    return False


def _read_model(study: Study, target: str, name: str | None, files: list[File]) -> None:
    family, fallback = study.spec.family(target) or target, name or name_of(files[0].path)
    spec, log = study.spec.datasets[family], study.log.about(target, name)
    if family not in study.origins and any(file.order for file in files):
        return
    origin = replace(
        study.origins.get(family, Origin(spec.kind)), is_answer=partial(_is_answer, study, target)
    )
    try:
        tables = read_predictions(files, name, spec, origin, log)
    except (InputError, LoaderNotRunError):
        study.names[fallback] = None
        study.unread |= name is None
        raise
    models = [model for table in tables for model in _by_model(table, fallback)]
    if name is not None:  # a declared name picks its own rows, or renames a lone model
        models = [
            (name, table) for model, table in models if model == name or len(models) == 1
        ] or models
    for model, table in models:
        with study.problems.gather():
            study.add(target, model, table, Path(files[0].path).absolute().name)


def _prediction_files(spec: StudySpec) -> Iterator[tuple[str, str | None, list[File]]]:
    """Yield each prediction table's data set, its model if that is declared, and its files."""
    for name, model in spec.models.items():
        yield from (
            (target, name, files)
            for target, files in model.predictions.items()
            if spec.family(target)
        )
    yield from (
        (name, None, [file])
        for name, dataset in spec.datasets.items()
        for file in dataset.predictions
    )


def _check_targets(study: Study) -> None:
    for name, model in study.spec.models.items():
        asked = (*model.datasets, *model.predictions)
        unknown = [target for target in asked if is_unknown(target, study.spec, study.datasets)]
        for target in unknown:
            known = {**study.spec.datasets, **study.datasets}
            study.problems.add(
                f'models.{name} names the unknown data set "{target}". {suggest(target, known)}'
            )
        if model.predictor is not None or unknown:
            study.names[name] = None


def _join_suites(study: Study) -> None:
    """A file's dimensions are a suite by default."""
    families = {
        dataset.info.family: [dataset.info.family]
        for dataset in study.datasets.values()
        if dataset.info.family
    }
    for suite, names in (families | study.spec.suites).items():
        for name in (name for name in names if is_unknown(name, study.spec, study.datasets)):
            study.problems.add(
                f'suites.{suite} names the unknown data set "{name}". {suggest(name, study.datasets)}'
            )
        members = {dataset.name: dataset for name in names for dataset in study.called(name)}
        if len({(one.info.kind, one.info.headline.metric) for one in members.values()}) > 1:
            study.problems.add(
                f"suites.{suite}: its data sets have different headline metrics, which cannot be averaged. Make a "
                f"suite of each kind."
            )
        for name, one in members.items():
            study.datasets[name] = replace(
                one, info=replace(one.info, suites=(*one.info.suites, suite))
            )


def load_study(spec: StudySpec, problems: Problems | None = None, *, loaders: bool = True) -> Study:
    """Read the data sets and the prediction files. Problems are kept for `Study.finish`.

    Of a study's code, only its `loaders` are run.
    """
    study = Study(spec, problems or Problems(), Log(loaders=spec.folder if loaders else None))
    limits.check("The study", len(spec.models), limits.MODELS, "models", "Split it.")
    wanted = list(_prediction_files(spec))
    for name in spec.datasets:
        files = [
            file for target, _, listed in wanted if spec.family(target) == name for file in listed
        ]
        with study.problems.gather(), suppress(LoaderNotRunError):
            datasets, study.origins[name] = load_datasets(
                name, spec.dataset(name), spec.settings, study.log.about(name), files
            )
            for dataset in datasets:
                if dataset.name != name and dataset.name in spec.datasets:
                    raise InputError(
                        f'"{dataset.name}" is both a data set and a dimension of {name}. Rename one.'
                    )
                study.datasets[dataset.name], study.aligned[dataset.name] = dataset, {}
    _check_targets(study)
    _join_suites(study)
    asked = {user for name in spec.datasets for user in spec.dataset(name).exclude_users}
    if len(study.origins) == len(spec.datasets) and (unknown := sorted(asked - study.log.excluded)):
        study.problems.add(
            f"`exclude_users` names {quoted(unknown)}, whom no data set has. Check the IDs."
        )
    for job in wanted:
        with study.problems.gather(), suppress(LoaderNotRunError):
            _read_model(study, *job)
    return study
