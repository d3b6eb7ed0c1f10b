"""From a study, or from tables given directly, to its results."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from tastebook.core.errors import InputError
from tastebook.core.progress import Track, quietly
from tastebook.core.study import Uncertainty
from tastebook.results.assembly import Assembler, ComputedResults
from tastebook.results.cache import Cache
from tastebook.results.engine import Engine
from tastebook.results.tables import Results
from tastebook.study.loading import Study, load_study
from tastebook.study.options import Options, make_study
from tastebook.study.schema import File, StudySpec
from tastebook.study.studyfile import read_study

PathLike = str | os.PathLike[str]
Input: TypeAlias = PathLike | pd.DataFrame | Mapping[str, Any]


def results_of(
    study: Study, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False
) -> ComputedResults:
    """`reuse` takes an outside predictor's output from the cache, if it is there."""
    if study.spec.baselines or any(model.predictor for model in study.spec.models.values()):
        from tastebook.results.predicting import run_predictors

        study.problems.raise_any()
        run_predictors(study, cache, track, reuse=reuse)
    info, panels = study.finish()
    return ComputedResults(Assembler(Engine(info, panels, cache, track), study.log.findings, study.log.inputs))


def run_study(spec: StudySpec, cache: Cache | None = None, track: Track = quietly, *, reuse: bool = False) -> Results:
    return results_of(load_study(spec), cache, track, reuse=reuse)


def load(study: PathLike, *, cache: PathLike | None = None) -> Results:
    """Evaluate a study file, and run any predictor that it names. Results are stored only if `cache` names a folder."""
    return run_study(read_study(Path(study)), None if cache is None else Cache(Path(cache)))


def _file(source: Input, name: str) -> Any:
    if isinstance(source, pd.DataFrame):
        return File.in_memory(source, name)
    if isinstance(source, Mapping):
        return {key: os.fspath(value) if key == "path" else value for key, value in source.items()}
    if isinstance(source, list | tuple):
        return [_file(part, name) for part in source]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} is a {type(source).__name__}. Pass a path, or a pandas DataFrame with ID columns.")
    return os.fspath(source)


def evaluate(
    gold: Input,
    predictions: Mapping[str, Input] | None = None,
    *,
    users: Input | None = None,
    items: Input | None = None,
    embeddings: PathLike | None = None,
    splits: Sequence[str] | None = None,
    lower_is_better: Sequence[str] | None = None,
    missing: Literal["error", "intersect"] = "error",
    intervals: bool = True,
    uncertainty: Uncertainty = "two-way",
    confidence_level: float = 0.95,
    seed: int = 0,
    baselines: Sequence[str] | None = None,
    reference: str | None = None,
) -> Results:
    """Score each model's predictions against human ratings or pairs. Nothing is written.

    A table is a path, a DataFrame, or a mapping with the study file's keys for a file, such as `path` and `columns`.
    Predictions are matched to `gold` by ID. Bad input raises `InputError`, which lists every problem.
    """
    if predictions is not None and not isinstance(predictions, Mapping):
        raise InputError('predictions must map each model\'s name to its table, as in {"name": "predictions.csv"}.')
    given = {"gold": gold, "users": users, "items": items, "embeddings": embeddings}
    options = Options(
        dataset={key: _file(source, key) for key, source in given.items() if source is not None},
        predictions=[(name, _file(source, f'predictions["{name}"]')) for name, source in (predictions or {}).items()],
        splits=_names(splits),
        lower_is_better=_names(lower_is_better),
        baselines=_names(baselines),
        settings={
            "missing": missing,
            "intervals": intervals,
            "uncertainty": uncertainty,
            "confidence_level": confidence_level,
            "seed": seed,
            "reference": reference,
        },
    )
    return run_study(make_study(None, options))


def _names(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
