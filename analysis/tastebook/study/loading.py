"""Load a whole study: its data sets first, and then each model's predictions.

`load_study` reads the files and returns a `Study`, to which predictors may add more predictions.
`Study.finish` then gives the aligned splits that are scored. Problems are gathered on the way and
raised together, so that a user can mend them all after one run.
"""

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
from tastebook.study.paper import display_labels, is_unknown, named_tables, published_values
from tastebook.study.predictions import Aligned, NoMatchError, align
from tastebook.study.reading import read_predictions
from tastebook.study.schema import ModelSpec, StudySpec
from tastebook.study.unjudged import unjudged_scores

_BASELINES = {
    "consensus": "A simple built-in model, which predicts each image’s mean training rating.",
    "gaussian": "A simple built-in model, which adapts to a user from a few of their ratings.",
    "ridge": (
        "A simple built-in model: a ridge regression on the images’ embeddings, with shared, "
        "demographic and personal parts."
    ),
}


class Checkpoint(NamedTuple):
    """A model's predictions at one training step, and what to report if that step is chosen."""

    aligned: Aligned
    findings: list[Finding]


class _PredictionFiles(NamedTuple):
    """The files of one prediction table, the data set that it is for, and its model if named."""

    target: str
    model: str | None
    files: list[File]


@dataclass(eq=False)
class Study:
    """A study's data sets, and the predictions that have been added so far.

    Judgements on several dimensions, such as "quality" and "alignment", give a data set for each,
    named DATASET/DIMENSION. Together they are a family. A "target" names a data set or a family.
    """

    spec: StudySpec
    problems: Problems = field(default_factory=Problems)
    log: Log = field(default_factory=Log)
    datasets: dict[str, Dataset] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    """By the data set's name in the study file. One that could not be read is absent."""
    aligned: dict[str, dict[str, Aligned]] = field(default_factory=dict)
    """By data set and model."""
    names: dict[str, None] = field(default_factory=dict)
    """The models' names, as an ordered set."""
    metrics: tuple[Metric, ...] = ()
    steps: dict[str, dict[str, dict[float, Checkpoint]]] = field(default_factory=dict)
    """By model, data set and step."""
    unread: bool = False
    """Whether a prediction file could not be read, so that its models' names are unknown."""

    def model(self, name: str) -> ModelSpec:
        """Return what the study says of a model, or the defaults if it says nothing."""
        return self.spec.models.get(name, ModelSpec())

    def called(self, name: str) -> list[Dataset]:
        """Return the data set of this name, or its dimensions."""
        return [dataset for dataset in self.datasets.values() if dataset.info.goes_by(name)]

    def by_dataset(self, target: str, table: Table) -> Iterator[tuple[Dataset, Table]]:
        """Yield each of a target's data sets, with the rows of the table that are for it."""
        for dataset in self.called(target):
            family = self.called(dataset.info.family or dataset.name)
            others = [member.info.dimension or "" for member in family if member is not dataset]
            rows = rows_for(table, dataset.info.dimension, others)
            if len(rows):
                yield dataset, rows

    def add(self, target: str, name: str, table: Table, file: str = "") -> None:
        """Align the predictions of the model `name`. `file` is what findings call the table."""
        self.names[name] = None
        limits.check(table.name, len(self.names), limits.MODELS, "models", "Split the study.")
        any_matched = False
        mismatches = []
        for dataset, rows in self.by_dataset(target, table):
            earlier = self.aligned[dataset.name].get(name)
            if earlier is not None:
                raise InputError(
                    f'{table.name}: a model named "{name}" already has predictions for '
                    f"{dataset.name}, from {earlier.source}. Name them apart, as in "
                    "--pred NAME=FILE."
                )
            log = replace(self.log.about(dataset.name, name), file=file)
            try:
                self._add_to_dataset(dataset, name, rows, log)
                any_matched = True
            except NoMatchError as error:  # a model need not predict every dimension
                mismatches.append(error)
                predictions = pluralise(len(rows), "prediction")
                message = f"None of the {predictions} matches this dimension."
                log.add("warning", "unused_predictions", message)

        # A data set that could not be read has been reported already.
        if any_matched or not self.called(target):
            return
        if mismatches:  # these name the IDs that differ, so they help more
            raise mismatches[0]
        raise InputError(f"{table.name}: has no row for {target}. Check its dimension column.")

    def _add_to_dataset(self, dataset: Dataset, name: str, table: Table, log: Log) -> None:
        """Align a model's predictions for one data set, each checkpoint by itself."""
        models = self.aligned[dataset.name]
        tables_by_step = by_step(table)
        if not tables_by_step:
            models[name] = self._align(dataset, name, table, log)
            return
        for step, rows in tables_by_step.items():
            step_log = replace(log, findings=[])
            aligned = self._align(dataset, name, rows, step_log)
            checkpoints = self.steps.setdefault(name, {}).setdefault(dataset.name, {})
            checkpoints[step] = Checkpoint(aligned, step_log.findings)
            # The last checkpoint that has scores stands for the model, until one is chosen.
            if name not in models or not has_diverged(aligned):
                models[name] = aligned

    def _align(self, dataset: Dataset, name: str, table: Table, log: Log) -> Aligned:
        """Return a model's predictions for the judgements, and for images that nobody judged."""
        model = self.model(name)
        aligned = align(table, dataset, log, model)
        if aligned.matcher.unknown.get("item_id"):
            items = self.origins[dataset.info.family or dataset.name].items
            aligned.unjudged = unjudged_scores(table, dataset, items, model.lower_is_better, log)
        return aligned

    def check(self) -> None:
        """Raise every problem that shows before predictors have run."""
        replace(self, log=Log()).finish()

    def finish(self) -> tuple[StudyInfo, list[AlignedSplit]]:
        """Return what there is to score, or raise every problem that was met."""
        spec = self.spec
        model_names = self._models_in_order()
        protocols = {name: model.protocol for name, model in spec.models.items()}
        aligned_splits = []
        for name, dataset in self.datasets.items():
            aligned = self.aligned[name]
            models = {model: aligned[model] for model in model_names if model in aligned}
            log = self.log.about(name)
            with self.problems.gather():
                aligned_splits += align_splits(dataset, models, protocols, spec.settings, log)
        self._check_model_names()
        tables = tuple(named_tables(spec, self.datasets, self.problems))
        published = tuple(published_values(spec, self.datasets, self.problems, self.log))
        labels = display_labels(spec, self.datasets, self.problems, self.log)
        self.problems.raise_any()

        datasets = tuple(dataset.info for dataset in self.datasets.values())
        model_infos = tuple(self._model_info(name) for name in model_names)
        acknowledged = tuple(Acknowledged(**entry.model_dump()) for entry in spec.acknowledge)
        info = StudyInfo(
            spec.title,
            spec.simulated,
            spec.settings,
            datasets,
            model_infos,
            tables,
            published,
            spec.per_user_detail,
            self.metrics,
            acknowledged,
            spec.focus or spec.reference,
            spec.gallery,
            labels,
            spec.description,
        )
        return info, aligned_splits

    def _models_in_order(self) -> list[str]:
        """Return the models that the study lists, in its order, and then the others."""
        listed = [name for name in self.spec.models if name in self.names]
        others = [name for name in self.names if name not in self.spec.models]
        return listed + others

    def _model_info(self, name: str) -> ModelInfo:
        model = self.model(name)
        trained_on = []
        for target in model.trained_on:
            datasets = self.called(target)
            if datasets:
                trained_on += [dataset.name for dataset in datasets]
            else:  # a data set outside this study
                trained_on.append(target)
        description = model.description
        if not description and name in self.spec.baselines:
            description = _BASELINES[name]
        label = model.label or name
        return ModelInfo(
            name, label, model.colour, model.lower_is_better, tuple(trained_on), description
        )

    def _check_model_names(self) -> None:
        """Report settings that name a model with no predictions, and labels that are used twice."""
        models = [*self.names, *self.spec.baselines]
        if not self.unread:  # otherwise the model may be in the file that could not be read
            for name, setting in self.spec.named_models():
                if name not in models:
                    self.problems.add(
                        f'{setting} names "{name}", but no such model has predictions. '
                        f"{suggest(name, models)}"
                    )
        labels = [self.model(name).label or name for name in self.names]
        for label in {label for label in labels if labels.count(label) > 1}:
            self.problems.add(f'Two models are shown as "{label}". Give each its own label.')


def load_study(spec: StudySpec, problems: Problems | None = None, *, loaders: bool = True) -> Study:
    """Read the data sets and the prediction files. Problems are kept for `Study.finish`.

    A loader is a user's own function that reads a file. No other code of the study's is run here,
    and with `loaders=False` none is.
    """
    study = Study(spec, problems or Problems(), Log(loaders=spec.folder if loaders else None))
    limits.check("The study", len(spec.models), limits.MODELS, "models", "Split it.")
    predictions = list(_prediction_files(spec))
    for name in spec.datasets:
        with study.problems.gather(), suppress(LoaderNotRunError):
            _add_datasets(study, name, predictions)
    _check_targets(study)
    _join_suites(study)
    _check_excluded_users(study)
    for target, model, files in predictions:
        with study.problems.gather(), suppress(LoaderNotRunError):
            _add_predictions(study, target, model, files)
    return study


def _prediction_files(spec: StudySpec) -> Iterator[_PredictionFiles]:
    """Yield the prediction tables that are listed under models, and then under data sets."""
    for name, model in spec.models.items():
        for target, files in model.predictions.items():
            if spec.family(target):  # `_check_targets` reports the others
                yield _PredictionFiles(target, name, files)
    for target, dataset in spec.datasets.items():
        for file in dataset.predictions:
            yield _PredictionFiles(target, None, [file])


def _add_datasets(study: Study, name: str, predictions: list[_PredictionFiles]) -> None:
    """Load one data set of the study file, and add it or its dimensions to the study."""
    spec = study.spec
    prediction_files = []
    for entry in predictions:
        if spec.family(entry.target) == name:
            prediction_files += entry.files
    datasets, origin = load_datasets(
        name, spec.dataset(name), spec.settings, study.log.about(name), prediction_files
    )
    study.origins[name] = origin
    for dataset in datasets:
        if dataset.name != name and dataset.name in spec.datasets:
            raise InputError(
                f'"{dataset.name}" is both a data set and a dimension of {name}. Rename one.'
            )
        study.datasets[dataset.name] = dataset
        study.aligned[dataset.name] = {}


def _check_targets(study: Study) -> None:
    """Report the unknown data sets that models name."""
    choices = {**study.spec.datasets, **study.datasets}
    for name, model in study.spec.models.items():
        targets = (*model.datasets, *model.predictions)
        unknown = [target for target in targets if is_unknown(target, study.spec, study.datasets)]
        for target in unknown:
            study.problems.add(
                f'models.{name} names the unknown data set "{target}". {suggest(target, choices)}'
            )
        # Such a model has no predictions yet, but settings that name it are not at fault.
        if model.predictor is not None or unknown:
            study.names[name] = None


def _join_suites(study: Study) -> None:
    """Record in each data set the suites that it is in.

    A suite is a named group of data sets whose headlines are averaged. By default, the dimensions
    of one file form a suite.
    """
    default_suites = {
        dataset.info.family: [dataset.info.family]
        for dataset in study.datasets.values()
        if dataset.info.family
    }
    for suite, targets in (default_suites | study.spec.suites).items():
        members = {}
        for target in targets:
            if is_unknown(target, study.spec, study.datasets):
                study.problems.add(
                    f'suites.{suite} names the unknown data set "{target}". '
                    f"{suggest(target, study.datasets)}"
                )
            for dataset in study.called(target):
                members[dataset.name] = dataset
        metrics = {(member.info.kind, member.info.headline.metric) for member in members.values()}
        if len(metrics) > 1:
            study.problems.add(
                f"suites.{suite}: its data sets have different headline metrics, which cannot be "
                "averaged. Make a suite of each kind."
            )
        for name, member in members.items():
            info = replace(member.info, suites=(*member.info.suites, suite))
            study.datasets[name] = replace(member, info=info)


def _check_excluded_users(study: Study) -> None:
    """Report IDs in `exclude_users` that no data set has, since a typo would keep a rater in."""
    if len(study.origins) != len(study.spec.datasets):
        return  # they may be in the data set that could not be read
    to_exclude = set()
    for name in study.spec.datasets:
        to_exclude.update(study.spec.dataset(name).exclude_users)
    unknown = sorted(to_exclude - study.log.excluded)
    if unknown:
        study.problems.add(
            f"`exclude_users` names {quoted(unknown)}, whom no data set has. Check the IDs."
        )


def _add_predictions(study: Study, target: str, name: str | None, files: list[File]) -> None:
    """Read one prediction table, and add each model in it. `name` is the model's, if declared."""
    family = study.spec.family(target) or target
    default_name = name or name_of(files[0].path)
    if family not in study.origins and any(file.order for file in files):
        return  # predictions in the judgements' order cannot be read without the judgements
    spec = study.spec.datasets[family]
    origin = study.origins.get(family, Origin(spec.kind))
    origin = replace(origin, is_answer=partial(_copies_judgements, study, target))
    try:
        tables = read_predictions(files, name, spec, origin, study.log.about(target, name))
    except (InputError, LoaderNotRunError):
        study.names[default_name] = None
        study.unread |= name is None
        raise

    models: list[tuple[str, Table]] = []
    for table in tables:
        models += _by_model(table, default_name)
    if name is not None:  # a declared name renames a lone model, or picks its own rows
        picked = [(name, table) for model, table in models if model == name or len(models) == 1]
        if picked:
            models = picked
    file_name = Path(files[0].path).absolute().name
    for model, table in models:
        with study.problems.gather():
            study.add(target, model, table, file_name)


def _by_model(table: Table, default_name: str) -> Iterator[tuple[str, Table]]:
    """Yield each model's name and rows. A table with no model column is one model's."""
    if "model" not in table:
        yield default_name, table
        return
    model = values.filled(table, "model")
    limits.check(
        table.name, len(model.values), limits.MODELS, "models", "Is the model column the right one?"
    )
    for code, name in enumerate(model.values):
        yield name, table.having(table.frame[model.codes == code])


def _copies_judgements(study: Study, target: str, table: Table, file: File) -> bool:
    """Return whether a table, read as predictions, merely repeats the human judgements."""
    with suppress(InputError):  # what cannot be read as predictions is no copy
        [table] = keys.shortened([keys.declared(table, file)], [file])
        for dataset, rows in study.by_dataset(target, table):
            aligned = align(rows, dataset, Log(), ModelSpec())
            for split, by_k in aligned.splits.items():
                if any(copies(prediction, dataset.splits[split]) for prediction in by_k.values()):
                    return True
    return False
