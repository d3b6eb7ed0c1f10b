"""Make a study from Python's values or from the command line's options, which may add to a study file's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.io.file_spec import File
from tastebook.study.schema import StudySpec
from tastebook.study.studyfile import describe

_UNNAMED = "data"


@dataclass
class Options:
    """`dataset` holds keys of a study's data set, and `target` names the one that they and the predictions are for."""

    dataset: dict[str, Any] = field(default_factory=dict)
    predictions: list[tuple[str | None, Any]] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    lower_is_better: list[str] = field(default_factory=list)
    baselines: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    target: str | None = None


def name_of(given: str, generic: tuple[str, ...] = ()) -> str:
    """Name a table after its file, or after its folder where the file's name is a pattern or a `generic` one."""
    path = Path(given).absolute()
    stem = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    vague = stem.lower() in generic or not (path.exists() or set(stem).isdisjoint("*?[{"))
    folder = next(
        (folder for folder in path.parents if folder.exists() or "{" not in folder.name),
        path.parent,
    )
    return (folder.name if vague else stem)[:200] or _UNNAMED


def dataset_name(gold: Any) -> str:
    gold = gold[0] if isinstance(gold, list) and gold else gold
    path = gold.get("path") if isinstance(gold, Mapping) else gold
    if not isinstance(path, str | os.PathLike):
        return _UNNAMED
    return name_of(os.fspath(path), ("ratings", "pairs", "gold", "annotations"))


def title_for(dataset: str) -> str:
    return f"Preference prediction on {dataset}"[:200]


def _validated(document: dict[str, Any]) -> StudySpec:
    try:
        return StudySpec.model_validate(document)
    except ValidationError as error:
        raise InputError(*describe(error, "Options")) from None


def _as_written(value: Any, place: str) -> Any:
    """Turn DataFrames and paths into what the schema takes. Options and parameters are passed on as they are."""
    if isinstance(value, pd.DataFrame):
        return File.in_memory(value, place)
    if isinstance(value, Mapping):
        if isinstance(frame := value.get("path"), pd.DataFrame):
            return File.in_memory(
                frame, place, **{key: inner for key, inner in value.items() if key != "path"}
            )
        return {
            key: inner
            if key in ("options", "parameters")
            else _as_written(inner, f"{place}.{key}".lstrip("."))
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [_as_written(inner, place) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def from_python(study: Mapping[str, Any]) -> StudySpec:
    try:
        return _validated({"version": 1, **_as_written(study, "")})
    except ValidationError as error:
        raise InputError(*describe(error, "A DataFrame's keys")) from None


def _targets(document: dict[str, Any], base: StudySpec | None, options: Options) -> list[str]:
    names = list(document["datasets"])
    if options.target is None:
        return names
    if (target := base.family(options.target) if base else options.target) is None:
        raise InputError(
            f'The study has no data set "{options.target}". {suggest(options.target, names)}'
        )
    if target != options.target and any(model is None for model, _ in options.predictions):
        raise InputError(
            "Predictions for one dimension need their model's name. Write --pred NAME=FILE."
        )
    return [target]


def make_study(base: StudySpec | None, options: Options) -> StudySpec:
    if base is None:
        name = options.target or dataset_name(options.dataset["gold"])
        document: dict[str, Any] = {
            "version": 1,
            "title": title_for(name),
            "datasets": {name: {}},
        }
    else:
        document = base.model_dump(exclude_unset=True)
    targets, models = _targets(document, base, options), document.setdefault("models", {})
    if len(targets) > 1 and (options.dataset or options.predictions or options.splits):
        raise InputError(
            f"The study has the data sets {quoted(targets)}. Say which one is meant, with --dataset."
        )
    dataset = document["datasets"][targets[0]]
    dataset |= options.dataset | ({"splits": options.splits} if options.splits else {})
    for model, file in options.predictions:
        if model is None:
            dataset.setdefault("predictions", []).append(file)
        elif (target := options.target or targets[0]) in (
            files := models.setdefault(model, {}).setdefault("predictions", {})
        ):
            raise InputError(
                f'A model named "{model}" already has predictions for {target}. Choose another name; '
                "for several training runs of one model, put them in one table with a run column."
            )
        else:
            files[target] = file
    for model in options.lower_is_better:
        models.setdefault(model, {})["lower_is_better"] = True
    document["baselines"] = list(
        dict.fromkeys([*document.get("baselines", []), *options.baselines])
    )
    document["metrics"] = list(dict.fromkeys([*document.get("metrics", []), *options.metrics]))
    document |= {key: value for key, value in options.settings.items() if value is not None}
    spec = _validated(document)
    return spec.located(base.folder) if base else spec
