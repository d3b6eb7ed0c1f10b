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
from tastebook.core.metric import Metric
from tastebook.core.outside import import_object
from tastebook.core.running import Track, quietly
from tastebook.core.study import Uncertainty
from tastebook.engine.checkpoints import choose_steps
from tastebook.engine.tasks import Engine
from tastebook.io.file_spec import File, is_predictor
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
    """Settle a study's further metrics. Without `imports`, one that is named as `module:object` is passed over."""
    with study.problems.gather():
        asked = []
        for metric in study.spec.metrics:
            if not (isinstance(metric, str) and ":" in metric):
                asked.append(metric)
            elif imports:
                asked.append(import_object(metric, study.spec.folder))
        asked += [
            one.info.headline.metric
            for one in study.datasets.values()
            if one.info.headline.metric in BUILT_IN
        ]
        study.metrics = tuple(metric for metric in resolve(asked) if metric not in CORE_METRICS)
        if study.metrics and {dataset.info.kind for dataset in study.datasets.values()} == {
            "pairs"
        }:
            raise InputError(
                f"metrics: {study.metrics[0].name} needs ratings, and this study has pairs. Remove it."
            )
        known = [metric.name for metric in (*CORE_METRICS, *study.metrics)]
        for dataset in study.datasets.values() if imports else ():
            known_names("headline.metric", dataset.info.headline.metric, [*known, *BUILT_IN])
        for name, table in study.spec.tables.items() if imports else ():
            known_names(f"tables.{name}.metrics", table.metrics, [*known, *BUILT_IN])


def results_of(
    study: Study, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False
) -> Results:
    """`reuse` takes an outside predictor's output from the cache, if it is there."""
    find_metrics(study, imports=True)
    if study.spec.baselines or any(
        model.predictor is not None for model in study.spec.models.values()
    ):
        from tastebook.predictors.running import run_predictors

        study.problems.raise_any()
        run_predictors(study, cache, track, reuse=reuse)
    if cache:
        cache.trim()
    steps = choose_steps(study)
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
        {"checkpoints": steps},
    )
    return Results(engine, study.spec)


def run_study(
    spec: StudySpec, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False
) -> Results:
    return results_of(load_study(spec), cache, track, reuse=reuse)


def load(study: PathLike | Keys = None, *, cache: PathLike | None = None) -> Results:
    """Evaluate a whole study, and run any predictor that it names.

    Parameters:
        study: A study file, or a mapping of the same keys, in which a DataFrame may stand for a file and an object
            for a predictor. None is the simulated demo.
        cache: A folder to store results in. Without one, nothing is written.

    Returns:
        The `Results`. Bad input raises `InputError`, which lists every problem.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
        >>> tastebook.load({"datasets": {"a": {"ratings": gold}, "b": {"ratings": gold}}}).splits["rows"].tolist()
        [3, 3]
    """
    if study is None:
        from tastebook.examples.demo import write_demo

        with tempfile.TemporaryDirectory() as folder:
            results = load(write_demo(Path(folder)), cache=cache)
        results.spec = results.spec.without_files()
        return results
    spec = from_python(study) if isinstance(study, Mapping) else read_study(Path(study))
    return run_study(spec, None if cache is None else Cache(Path(cache)))


def as_table(source: Any, name: str) -> Any:
    if isinstance(source, list | tuple):
        return [as_table(part, name) for part in source]
    if isinstance(source, pd.DataFrame):
        return File.in_memory(source, name)
    if not isinstance(source, str | os.PathLike) and not (
        isinstance(source, Mapping) and "path" in source
    ):
        raise InputError(
            f"{name} is a {type(source).__name__}. Pass a path, or a pandas DataFrame with ID columns."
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
) -> Results:
    """Score each model's predictions against one data set of human ratings or pairs. Nothing is written.

    Parameters:
        gold: The judgements. A table is a path, a DataFrame, or a mapping with `path` and the keys for reading it.
        predictions: For each model's name, a table or a predictor. Tables are matched to `gold` by ID.
        users, items, embeddings, images, splits, unseen, ties, tie_threshold: As for a data set in a study file.
        attributes, intersections, generators, credit, headline: The same.
        dataset: The data set's name. By default, that of its file.
        models: Further keys by model, such as `{"mine": {"label": "Ours", "trained_on": ["data"]}}`.
        lower_is_better: The models whose lower scores are better.
        metrics: Further metrics: `"rmse"`, `"mae"`, `"plcc_logistic"`, or a `Metric`.
        baselines, reference, missing, intervals, uncertainty, confidence_level: As at the top of a study file.
        min_group_size, seed, kshot, headline_k, runs, margin, acknowledge: The same.
        min_ratings, exclude_users, title, simulated, suites, tables, published: The same.
        chapters, own_chapters, parameters, per_user_detail, focus, gallery, labels: The same, for `build`.

    Returns:
        The `Results`. Bad input raises `InputError`, which lists every problem.

    Example:
        >>> gold = pd.DataFrame({"item_id": list("abcd"), "rating": [1, 2, 4, 5]})
        >>> mine = pd.DataFrame({"item_id": list("abcd"), "score": [1, 3, 2, 5]})
        >>> tastebook.evaluate(gold, {"mine": mine}, title="Pilot")
        Pilot
        data: mine is the only model, with population SROCC 0.800.
    """
    given = {
        key: value for key, value in locals().items() if value is not None and key != "predictions"
    }
    if predictions is not None and not isinstance(predictions, Mapping):
        raise InputError(
            'predictions must map each model\'s name to its table, as in {"name": "predictions.csv"}.'
        )
    given |= {
        key: as_table(given[key], key)
        for key in ("gold", "users", "items", "embeddings")
        if key in given
    }
    name, listed = dataset or dataset_name(given["gold"]), {}
    for model, source in (predictions or {}).items():
        files = {} if is_predictor(source) else {name: as_table(source, f'predictions["{model}"]')}
        listed[model] = {"predictions": files} if files else {"predictor": source}
    flipped = {model: {"lower_is_better": True} for model in as_list(lower_is_better or [])}
    for model, keys in [*(models or {}).items(), *flipped.items()]:
        listed[model] = listed.get(model, {}) | dict(keys)
    study = {key: value for key, value in given.items() if key in StudySpec.model_fields}
    one = {key: value for key, value in given.items() if key in DatasetSpec.model_fields}
    return load({"title": title_for(name), **study, "datasets": {name: one}, "models": listed})
