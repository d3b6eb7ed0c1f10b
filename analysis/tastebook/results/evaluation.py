"""From a study, or from tables given directly, to its results."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from tastebook.analyses import catalogue
from tastebook.core.cache import Cache
from tastebook.core.columns import TieRule
from tastebook.core.errors import InputError, as_list, known_names
from tastebook.core.files import template_folder
from tastebook.core.metric import Metric
from tastebook.core.outside import import_object
from tastebook.core.running import Track, quietly
from tastebook.core.study import Uncertainty
from tastebook.engine.checkpoints import choose_steps
from tastebook.engine.tasks import Engine
from tastebook.io.file_spec import File, is_predictor
from tastebook.results import by_id
from tastebook.results.results import Results
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, resolve
from tastebook.study.loading import Study, load_study
from tastebook.study.options import dataset_name, from_python, title_for
from tastebook.study.schema import DatasetSpec, StudySpec
from tastebook.study.studyfile import read_study

PathLike = str | os.PathLike[str]
Input: TypeAlias = PathLike | pd.DataFrame | Mapping[str, Any]
Keys = Mapping[str, Any] | None


def find_metrics(study: Study, *, imports: bool) -> None:
    """Settle a study's extra metrics, and check every place where it names a metric.

    A metric that is named as `module:object` is the user's code. Without `imports` it is passed
    over, and so are the checks that would need its name.
    """
    with study.problems.gather():
        wanted = []
        for metric in study.spec.metrics:
            is_users_code = isinstance(metric, str) and ":" in metric
            if not is_users_code:
                wanted.append(metric)
            elif imports:
                wanted.append(import_object(metric, study.spec.folder))
        headlines = [dataset.info.headline.metric for dataset in study.datasets.values()]
        wanted += [name for name in headlines if name in BUILT_IN]
        study.metrics = tuple(metric for metric in resolve(wanted) if metric not in CORE_METRICS)

        kinds = {dataset.info.kind for dataset in study.datasets.values()}
        if study.metrics and kinds == {"pairs"}:
            raise InputError(
                f"metrics: {study.metrics[0].name} needs ratings, and this study has pairs. "
                "Remove it."
            )
        if imports:
            names = [metric.name for metric in (*CORE_METRICS, *study.metrics)]
            names += BUILT_IN
            for headline in headlines:
                known_names("headline.metric", headline, names)
            for name, table in study.spec.tables.items():
                known_names(f"tables.{name}.metrics", table.metrics, names)


def results_of(
    study: Study, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False
) -> Results:
    """Run a loaded study's predictors and baselines, align its splits, and return its results.

    With `reuse`, the output of a user's predictor is taken from the cache, if it is there.
    """
    find_metrics(study, imports=True)
    has_predictor = any(model.predictor is not None for model in study.spec.models.values())
    if study.spec.baselines or has_predictor:
        from tastebook.predictors.running import run_predictors

        study.problems.raise_any()  # before hours are spent on a study that has a fault
        run_predictors(study, cache, track, reuse=reuse)
    if cache:
        cache.trim()
    checkpoints = choose_steps(study)
    info, aligned_splits = study.finish()
    inputs = list(dict.fromkeys(study.log.inputs))
    engine = Engine(
        info,
        aligned_splits,
        study.log.findings,
        inputs,
        catalogue.every_spec,
        cache,
        track,
        {"checkpoints": checkpoints},
    )
    return Results(engine, study.spec)


def run_study(
    spec: StudySpec, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False
) -> Results:
    """Load a study's files, and return its results."""
    return results_of(load_study(spec), cache, track, reuse=reuse)


def load(study: PathLike | Keys = None, *, cache: PathLike | None = None) -> Results:
    """Evaluate a whole study, and run any predictor that it names.

    Parameters:
        study: A study file, or a mapping of the same keys, in which a DataFrame may stand for a
            file and an object for a predictor. None is the simulated demo.
        cache: A folder to store results in. Without one, nothing is written.

    Returns:
        The `Results`. Bad input raises `InputError`, which lists every problem.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> study = {"datasets": {"a": {"ratings": gold}, "b": {"ratings": gold}}}
        >>> tastebook.load(study).splits["rows"].tolist()
        [3, 3]
    """
    if study is None:
        from tastebook.examples.demo import write_demo

        with tempfile.TemporaryDirectory() as folder:
            results = load(write_demo(Path(folder)), cache=cache)
        results.spec = results.spec.without_files()
        # The demo's own chapter is a copy of a recipe. The copy is gone, so use the original.
        recipes = template_folder() / "notebooks" / "recipes"
        for name in results.spec.own_chapters:
            results.spec.own_chapters[name] = str(recipes / f"{name}.ipynb")
        return results
    spec = from_python(study) if isinstance(study, Mapping) else read_study(Path(study))
    return run_study(spec, None if cache is None else Cache(Path(cache)))


def as_table(source: Any, name: str) -> Any:
    """Return an argument as a study file would hold it. Messages will call a DataFrame `name`."""
    if isinstance(source, list | tuple):
        return [as_table(part, name) for part in source]
    if isinstance(source, pd.DataFrame):
        return File.in_memory(source, name)
    is_path = isinstance(source, str | os.PathLike)
    is_path_with_keys = isinstance(source, Mapping) and "path" in source
    if not is_path and not is_path_with_keys:
        raise InputError(
            f"{name} is a {type(source).__name__}. Pass a path, or a pandas DataFrame with ID "
            "columns."
        )
    return source


def evaluate(
    gold: Input,
    predictions: Mapping[str, Any] | None = None,
    *,
    users: Input | None = None,
    items: Input | None = None,
    embeddings: PathLike | None = None,
    images: PathLike | None = None,
    dataset: str | None = None,
    splits: Sequence[str] | None = None,
    unseen: Sequence[str] | None = None,
    ties: TieRule | None = None,
    tie_threshold: float | str | None = None,
    attributes: Keys = None,
    intersections: Sequence[Sequence[str]] | None = None,
    generators: Keys = None,
    credit: str | None = None,
    headline: Keys = None,
    models: Keys = None,
    lower_is_better: Sequence[str] | None = None,
    baselines: Sequence[str] | None = None,
    metrics: Sequence[str | Metric] | None = None,
    reference: str | None = None,
    missing: Literal["error", "intersect"] = "error",
    intervals: bool = True,
    uncertainty: Uncertainty = "two-way",
    confidence_level: float = 0.95,
    min_group_size: int = 10,
    seed: int = 0,
    kshot: Keys = None,
    headline_k: int | None = None,
    runs: Literal["sampled", "fixed"] = "sampled",
    margin: float | None = None,
    acknowledge: Sequence[str | Mapping[str, str]] | None = None,
    min_ratings: int | None = None,
    exclude_users: Sequence[str] | None = None,
    title: str | None = None,
    simulated: bool = False,
    suites: Keys = None,
    tables: Keys = None,
    published: Sequence[Mapping[str, Any]] | None = None,
    chapters: Sequence[str] | None = None,
    own_chapters: Keys = None,
    parameters: Keys = None,
    per_user_detail: bool = False,
    focus: str | None = None,
    gallery: bool = False,
    labels: Keys = None,
    description: str | None = None,
) -> Results:
    """Score each model's predictions against one data set of human ratings or pairs.

    Nothing is written.

    Parameters:
        gold: The judgements. A table is a path, a DataFrame, or a mapping with `path` and the keys
            for reading it.
        predictions: For each model's name, a table or a predictor. Tables are matched to `gold`
            by ID. A dict or a Series may stand for one: scores by item ID or by (user ID, item ID),
            or for pairs a verdict or two scores by pair ID.
        users, items, embeddings, images, splits, unseen: As for a data set in a study file.
        ties, tie_threshold, attributes, intersections, generators, credit, headline: The same.
        dataset: The data set's name. By default, that of its file.
        models: Further keys by model, such as `{"mine": {"label": "Ours"}}`.
        lower_is_better: The models whose lower scores are better.
        metrics: Extra metrics: `"rmse"`, `"mae"`, `"plcc_logistic"`, or a `Metric`.
        baselines, reference, missing, intervals, uncertainty: As at the top of a study file.
        confidence_level, min_group_size, seed, kshot, headline_k, runs, margin: The same.
        acknowledge, min_ratings, exclude_users, title, simulated, suites, tables: The same.
        published, chapters, own_chapters, parameters, per_user_detail: The same.
        focus, gallery, labels, description: The same.

    Returns:
        The `Results`. Bad input raises `InputError`, which lists every problem.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abcd"), "rating": [1, 2, 4, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcd"), "score": [1, 3, 2, 5]})
        >>> tastebook.evaluate(gold, {"mine": mine}, title="Pilot")
        Pilot
        data: mine is the only model. Its population SROCC is 0.800.
    """
    # Nearly every argument is a key of the study file, so they are passed on by name.
    arguments = {name: value for name, value in locals().items() if value is not None}
    if predictions is not None and not isinstance(predictions, Mapping):
        raise InputError(
            "predictions must map each model's name to its table, as in "
            '{"name": "predictions.csv"}.'
        )
    arguments.pop("predictions", None)
    for key in ("gold", "users", "items", "embeddings"):
        if key in arguments:
            arguments[key] = as_table(arguments[key], key)
    name = dataset or dataset_name(arguments["gold"])

    study_keys = {key: arguments[key] for key in arguments if key in StudySpec.model_fields}
    dataset_keys = {key: arguments[key] for key in arguments if key in DatasetSpec.model_fields}
    study = {"title": title_for(name), **study_keys}
    study["datasets"] = {name: dataset_keys}
    study["models"] = _model_keys(name, predictions or {}, models or {}, lower_is_better or [])
    return load(study)


def _model_keys(
    dataset: str,
    predictions: Mapping[str, Any],
    further_keys: Mapping[str, Any],
    lower_is_better: Sequence[str],
) -> dict[str, dict[str, Any]]:
    """Return the `models` section of a study file, from `evaluate`'s three arguments on models."""
    models: dict[str, dict[str, Any]] = {}
    for model, source in predictions.items():
        if is_predictor(source):
            models[model] = {"predictor": source}
            continue
        name = f'predictions["{model}"]'
        table = by_id.table_of(source, name) if by_id.is_by_id(source) else source
        models[model] = {"predictions": {dataset: as_table(table, name)}}
    for model, keys in further_keys.items():
        models.setdefault(model, {}).update(keys)
    for model in as_list(lower_is_better):
        models.setdefault(model, {})["lower_is_better"] = True
    return models
