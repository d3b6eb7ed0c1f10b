"""Make a `StudySpec` without a study file: from Python's values, or from command-line options.

Both are first put into the form of a study file's contents, a "document" of dicts and lists. So
one schema checks a study however it was given. Options may also add to a study file.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from tastebook.core.errors import InputError, quoted, suggest
from tastebook.io.file_spec import File
from tastebook.study.schema import FREE_FORM_KEYS, StudySpec
from tastebook.study.studyfile import explain_errors

_UNNAMED = "data"
_LONGEST_NAME = 200  # as the schema allows
_GENERIC_FILE_NAMES = ("ratings", "pairs", "gold", "annotations")


@dataclass
class Options:
    """What the command line says about a study."""

    dataset: dict[str, Any] = field(default_factory=dict)
    """Keys of a data set in a study file."""
    predictions: list[tuple[str | None, Any]] = field(default_factory=list)
    """Each prediction file, after its model's name if it was given one."""
    splits: list[str] = field(default_factory=list)
    lower_is_better: list[str] = field(default_factory=list)
    baselines: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    target: str | None = None
    """The data set, or the dimension, that `dataset`, `predictions` and `splits` are for."""


# Names for what the user did not name


def name_of(file: str, generic: tuple[str, ...] = ()) -> str:
    """Name a table after its file, or its folder if the file's name is a pattern or `generic`."""
    path = Path(file).absolute()
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    is_pattern = not path.exists() and any(character in name for character in "*?[{")
    if is_pattern or name.lower() in generic:
        # Pass over folders that are themselves placeholders, such as {model}.
        folders = (folder for folder in path.parents if folder.exists() or "{" not in folder.name)
        name = next(folders, path.parent).name
    return name[:_LONGEST_NAME] if name else _UNNAMED


def dataset_name(gold: Any) -> str:
    """Return a name for judgements given as a path, a file's keys, a DataFrame or a list."""
    if isinstance(gold, list) and gold:
        gold = gold[0]
    path = gold.get("path") if isinstance(gold, Mapping) else gold
    if not isinstance(path, str | os.PathLike):
        return _UNNAMED
    return name_of(os.fspath(path), _GENERIC_FILE_NAMES)


def title_for(dataset: str) -> str:
    return f"Preference prediction on {dataset}"[:_LONGEST_NAME]


# From Python


def from_python(study: Mapping[str, Any]) -> StudySpec:
    """Return the study that a dict describes. It has a study file's keys, and may hold frames."""
    try:
        document = _as_document(study, location="")
    except ValidationError as error:
        raise InputError(*explain_errors(error, "A DataFrame's keys")) from None
    return _validated({"version": 1, **document})


def _as_document(value: Any, location: str) -> Any:
    """Return a value with its DataFrames, paths and tuples turned into what the schema takes.

    `location`, such as "datasets.main.ratings", is what errors will call a DataFrame.
    """
    if isinstance(value, pd.DataFrame):
        return File.in_memory(value, location)
    if isinstance(value, Mapping):
        if isinstance(value.get("path"), pd.DataFrame):
            file_keys = {key: inner for key, inner in value.items() if key != "path"}
            return File.in_memory(value["path"], location, **file_keys)
        document = {}
        for key, inner in value.items():
            if key in FREE_FORM_KEYS:
                document[key] = inner
            else:
                document[key] = _as_document(inner, f"{location}.{key}".lstrip("."))
        return document
    if isinstance(value, list | tuple | range):
        return [_as_document(inner, location) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def _validated(document: dict[str, Any]) -> StudySpec:
    try:
        return StudySpec.model_validate(document)
    except ValidationError as error:
        raise InputError(*explain_errors(error, "Options")) from None


# From the command line


def make_study(base: StudySpec | None, options: Options) -> StudySpec:
    """Return the study file's study with the options added, or a new one if there is no `base`."""
    document: dict[str, Any]
    if base is None:
        name = options.target or dataset_name(options.dataset["gold"])
        document = {"version": 1, "title": title_for(name), "datasets": {name: {}}}
    else:
        document = base.model_dump(exclude_unset=True)

    name = _chosen_dataset(list(document["datasets"]), base, options)
    dataset = document["datasets"][name]
    dataset.update(options.dataset)
    if options.splits:
        dataset["splits"] = options.splits

    models = document.setdefault("models", {})
    for model, file in options.predictions:
        if model is None:
            dataset.setdefault("predictions", []).append(file)
        else:
            _add_model_file(models, model, options.target or name, file)
    for model in options.lower_is_better:
        models.setdefault(model, {})["lower_is_better"] = True

    for key, added in (("baselines", options.baselines), ("metrics", options.metrics)):
        combined = [*document.get(key, []), *added]
        document[key] = list(dict.fromkeys(combined))  # without duplicates
    document |= {key: value for key, value in options.settings.items() if value is not None}
    spec = _validated(document)
    return spec.located(base.folder) if base else spec


def _chosen_dataset(names: list[str], base: StudySpec | None, options: Options) -> str:
    """Return which of the study's data sets the options are for."""
    if options.target is None:
        if len(names) > 1 and (options.dataset or options.predictions or options.splits):
            raise InputError(
                f"The study has the data sets {quoted(names)}. Say which one is meant, with "
                "--dataset."
            )
        return names[0]
    name = base.family(options.target) if base else options.target
    if name is None:
        raise InputError(
            f'The study has no data set "{options.target}". {suggest(options.target, names)}'
        )
    is_dimension = name != options.target
    if is_dimension and any(model is None for model, _ in options.predictions):
        raise InputError(
            "Predictions for one dimension need their model's name. Write --pred NAME=FILE."
        )
    return name


def _add_model_file(models: dict[str, Any], model: str, target: str, file: Any) -> None:
    files = models.setdefault(model, {}).setdefault("predictions", {})
    if target in files:
        raise InputError(
            f'A model named "{model}" already has predictions for {target}. Choose another name; '
            "for several training runs of one model, put them in one table with a run column."
        )
    files[target] = file
