"""The flags that say what to evaluate, which several commands share.

Each field of `Inputs` is a flag, and `with_inputs` adds them all to a command. `Inputs.spec` turns
the flags into the same validated description that a study file gives.
"""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from tastebook.core.errors import InputError

if TYPE_CHECKING:
    from tastebook.study.schema import StudySpec


def _flag(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False)


# The values of a flag that may be repeated, or None if it was not passed.
Many = list[str] | None
# How to read one table, in the keys of a study file, such as {"columns": {"score": "logit"}}.
TableKeys = dict[str, Any]

_PREDICTION_COLUMNS = ("score", "score_a", "score_b", "model", "run", "k", "draw", "step", "order")
_OPTIONS_THAT_ARE_LISTS = ("attributes", "ignore", "header", "skip_rows", "missing_values")
_TABLES = ("gold", "pred", "users", "items", "embeddings")


class _Assignment(NamedTuple):
    """A parsed `[TABLE.]KEY=VALUE`. `names_table` is whether the user wrote the TABLE."""

    table: str
    key: str
    value: str
    names_table: bool


@dataclass
class Inputs:
    """The values of the shared flags, as the user typed them."""

    study: Annotated[
        Path | None, Argument(metavar="[STUDY.yml]", help="A study file.", show_default=False)
    ] = None
    gold: Annotated[
        Many, _flag("--gold", "FILE", "Human ratings or pairs, in place of a study file.")
    ] = None
    pred: Annotated[
        Many, _flag("--pred", "[NAME=]FILE", "A model's predictions. Repeat for more models.")
    ] = None
    users: Annotated[str | None, _flag("--users", "FILE", "The raters' attributes.")] = None
    items: Annotated[
        str | None, _flag("--items", "FILE", "The images' prompts and attributes.")
    ] = None
    split: Annotated[Many, _flag("--split", "NAME", "Score only these splits.")] = None
    lower: Annotated[
        Many, _flag("--lower-is-better", "NAME", "A model whose lower scores are better.")
    ] = None
    missing: Annotated[
        str | None, _flag("--missing", "error|intersect", "Refuse gaps, or score shared rows.")
    ] = None
    no_intervals: Annotated[bool, Option("--no-intervals", help="Skip intervals and tests.")] = (
        False
    )
    uncertainty: Annotated[
        str | None, _flag("--uncertainty", "two-way|users", "What counts as sampled.")
    ] = None
    reference: Annotated[
        str | None, _flag("--reference", "NAME", "The model that others are tested against.")
    ] = None
    focus: Annotated[
        str | None, _flag("--focus", "NAME", "Your model, which is always drawn and spoken of.")
    ] = None
    gallery: Annotated[bool, Option("--gallery", help="Publish thumbnails and prompts.")] = False
    seed: Annotated[
        int | None, _flag("--seed", "N", "The seed of the k-shot episodes, or of a split.")
    ] = None
    baseline: Annotated[Many, _flag("--baseline", "NAME", "Add consensus, gaussian or ridge.")] = (
        None
    )
    metric: Annotated[
        Many, _flag("--metric", "NAME", "Add rmse, mae or another metric, or module:object.")
    ] = None
    embeddings: Annotated[
        str | None, _flag("--embeddings", "FILE", "Item embeddings, for ridge.")
    ] = None
    images: Annotated[str | None, _flag("--images", "FOLDER", "Where the images are.")] = None
    column: Annotated[
        Many, _flag("--column", "[TABLE.]ROLE=NAME", "Name a column, as in pred.score=logit.")
    ] = None
    label: Annotated[Many, _flag("--label", "CODE=SIDE", "What a label means, as in 0=a.")] = None
    option: Annotated[
        Many, _flag("--option", "[TABLE.]KEY=VALUE", "How to read a table, as in pred.sheet=Two.")
    ] = None
    where: Annotated[
        Many, _flag("--where", "[TABLE.]COLUMN=VALUE", "Read only these rows. Repeat for more.")
    ] = None
    dataset: Annotated[
        str | None, _flag("--dataset", "NAME", "The data set that these flags are for.")
    ] = None

    @property
    def empty(self) -> bool:
        """Return whether there is neither a study file nor a file of human judgements."""
        return self.study is None and not self.gold

    def _parse_assignment(self, flag: str, argument: str) -> _Assignment:
        """Parse `[TABLE.]KEY=VALUE`, and refuse it if the table's own flag was not passed."""
        full_key, equals_sign, value = argument.partition("=")
        table, _, key = full_key.partition(".")
        names_table = table in _TABLES
        if not names_table:
            key = full_key  # any dot is part of a column's name
            is_about_predictions = key in _PREDICTION_COLUMNS and flag != "--where"
            table = "pred" if is_about_predictions or not self.gold else "gold"
        if not equals_sign or not getattr(self, table):
            raise InputError(
                f"{flag} {argument}: write it as KEY=VALUE, for a table given by --{table}."
            )
        return _Assignment(table, key, value, names_table)

    def _keys_by_table(self) -> dict[str, TableKeys]:
        """Translate --column, --option, --label and --where into each table's study-file keys."""
        keys: dict[str, TableKeys] = {table: {} for table in _TABLES}

        for argument in self.column or ():
            column = self._parse_assignment("--column", argument)
            column_mapping = keys[column.table].setdefault("columns", {})
            column_mapping[column.key] = column.value

        for argument in self.option or ():
            option = self._parse_assignment("--option", argument)
            is_list = option.key in _OPTIONS_THAT_ARE_LISTS
            keys[option.table][option.key] = option.value.split(",") if is_list else option.value

        for argument in self.label or ():
            label = self._parse_assignment("--label", argument)
            # A judge model usually answers in the same codes as the human labels.
            tables = [label.table] if label.names_table else ["gold", "pred"]
            for table in tables:
                side_by_code = keys[table].setdefault("labels", {})
                side_by_code[label.key] = label.value

        for argument in self.where or ():
            condition = self._parse_assignment("--where", argument)
            row_filters = keys[condition.table].setdefault("where", {})
            row_filters.setdefault(condition.key, []).append(condition.value)
        return keys

    def _dataset_keys(self, keys_by_table: dict[str, TableKeys]) -> dict[str, Any]:
        """Return what the flags say of the data set, in the keys of a study file."""
        dataset: dict[str, Any] = {}
        paths = {"users": self.users, "items": self.items, "embeddings": self.embeddings}
        for table, path in paths.items():
            if path:
                dataset[table] = {"path": path, **keys_by_table[table]}
        if self.gold:
            dataset["gold"] = [{"path": path, **keys_by_table["gold"]} for path in self.gold]
        if self.images:
            dataset["images"] = self.images
        return dataset

    def spec(self, study: Path | None = None) -> "StudySpec":
        """Return the study file with the flags applied, or the study that the flags alone make."""
        from tastebook.study.options import Options, make_study
        from tastebook.study.studyfile import read_study

        if study is None:
            study = self.study
        has_study_file = study is not None
        has_gold = bool(self.gold)
        if has_study_file == has_gold:  # both, or neither
            raise InputError(
                "Give either a study file or --gold FILE. `tastebook init DIR` writes a study file."
            )
        keys_by_table = self._keys_by_table()
        base = read_study(study) if study else None
        target = self.dataset
        if target is None and base is not None:
            target = base.default_dataset

        predictions = []
        for argument in self.pred or ():
            name, path = _split_name_and_file(argument)
            predictions.append((name, {"path": path, **keys_by_table["pred"]}))

        options = Options(
            dataset=self._dataset_keys(keys_by_table),
            predictions=predictions,
            splits=self.split or [],
            lower_is_better=self.lower or [],
            baselines=self.baseline or [],
            metrics=self.metric or [],
            # None leaves a setting as the study file has it.
            settings={
                "missing": self.missing,
                "intervals": False if self.no_intervals else None,
                "uncertainty": self.uncertainty,
                "reference": self.reference,
                "focus": self.focus,
                "gallery": True if self.gallery else None,
                "seed": self.seed,
            },
            target=target,
        )
        return make_study(base, options)


def _split_name_and_file(argument: str) -> tuple[str | None, str]:
    """Split `[NAME=]FILE` into the name, or None, and the file.

    Either may itself hold "=", so this cuts at the first one that leaves a file which exists.
    """
    cuts = [index for index, letter in enumerate(argument) if letter == "=" and index > 0]
    # Unlike Path.exists, os.path.exists does not raise for a name that is too long to be a file.
    if not cuts or os.path.exists(argument):  # noqa: PTH110
        return None, argument
    for cut in cuts:
        file = argument[cut + 1 :]
        if os.path.exists(file):  # noqa: PTH110
            return argument[:cut], file
    first_cut = cuts[0]
    return argument[:first_cut], argument[first_cut + 1 :]


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with its first parameter, an `Inputs`, replaced by a flag for each field.

    Typer reads flags from a function's signature, so the wrapper is given the joined signature.
    """
    shared_parameters = list(inspect.signature(Inputs).parameters.values())
    command_parameters = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        shared_values = {flag.name: values.pop(flag.name) for flag in shared_parameters}
        command(Inputs(**shared_values), **values)

    # --help lists the study file, then the command's own flags, and then the shared ones.
    study_file, *shared_flags = shared_parameters
    in_help_order = [study_file, *command_parameters, *shared_flags]
    flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in in_help_order]
    wrapper.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return wrapper
