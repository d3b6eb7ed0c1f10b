"""The flags that say what to evaluate, which several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tastebook.core.errors import InputError

if TYPE_CHECKING:
    from tastebook.study.schema import StudySpec


def _flag(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False)


Many = list[str] | None
_FOR_PREDICTIONS = ("score", "score_a", "score_b", "model", "run", "k", "draw", "step", "order")
_LISTS = ("attributes", "ignore", "header", "skip_rows", "missing_values")


@dataclass
class Inputs:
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
        return self.study is None and not self.gold

    def _how_to_read(self) -> dict[str, dict[str, Any]]:
        """The study file's keys for each table that a flag names. A key with no TABLE is for the one that it suits."""
        given = {
            "gold": self.gold,
            "pred": self.pred,
            "users": self.users,
            "items": self.items,
            "embeddings": self.embeddings,
        }
        how: dict[str, dict[str, Any]] = {table: {} for table in given}
        flags = {
            "--column": self.column,
            "--option": self.option,
            "--label": self.label,
            "--where": self.where,
        }
        for flag, arguments in flags.items():
            for argument in arguments or ():
                key, equals, value = argument.partition("=")
                table, _, bare = key.partition(".")
                if table not in given:
                    theirs = key in _FOR_PREDICTIONS and flag != "--where"
                    table, bare = "pred" if theirs or not self.gold else "gold", key
                if not equals or not given[table]:
                    raise InputError(
                        f"{flag} {argument}: write it as KEY=VALUE, for a table given by --{table}."
                    )
                if flag == "--option":
                    how[table][bare] = value.split(",") if bare in _LISTS else value
                elif flag == "--where":
                    how[table].setdefault("where", {}).setdefault(bare, []).append(value)
                elif flag == "--column":
                    how[table].setdefault("columns", {})[bare] = value
                else:  # a judge usually answers in the gold's codes
                    for labelled in [table] if bare != key else ["gold", "pred"]:
                        how[labelled].setdefault("labels", {})[bare] = value
        return how

    def spec(self, study: Path | None = None) -> "StudySpec":
        """The study file with the flags applied, or the study that the flags make."""
        from tastebook.study.options import Options, make_study
        from tastebook.study.studyfile import read_study

        study = study or self.study
        if (study is None) == (not self.gold):
            raise InputError(
                "Give either a study file or --gold FILE. `tastebook init DIR` writes a study file."
            )
        how = self._how_to_read()
        base = read_study(study) if study else None
        target = self.dataset
        if target is None and base is not None:
            target = base.default_dataset
        tables = {"users": self.users, "items": self.items, "embeddings": self.embeddings}
        options = Options(
            dataset={key: {"path": path, **how[key]} for key, path in tables.items() if path}
            | ({"gold": [{"path": path, **how["gold"]} for path in self.gold]} if self.gold else {})
            | ({"images": self.images} if self.images else {}),
            predictions=[
                (name, {"path": path, **how["pred"]}) for name, path in map(_named, self.pred or ())
            ],
            splits=self.split or [],
            lower_is_better=self.lower or [],
            baselines=self.baseline or [],
            metrics=self.metric or [],
            settings={
                "missing": self.missing,
                "intervals": False if self.no_intervals else None,
                "uncertainty": self.uncertainty,
                "reference": self.reference,
                "focus": self.focus,
                "gallery": self.gallery or None,
                "seed": self.seed,
            },
            target=target,
        )
        return make_study(base, options)


def _named(argument: str) -> tuple[str | None, str]:
    """Split NAME=FILE. Either may hold "=", so take the first cut that leaves a file which exists."""
    cuts = [i for i, letter in enumerate(argument) if letter == "=" and i]
    if not cuts or os.path.exists(argument):  # noqa: PTH110
        return None, argument
    cut = next((i for i in cuts if os.path.exists(argument[i + 1 :])), cuts[0])  # noqa: PTH110
    return argument[:cut], argument[cut + 1 :]


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Spread a command's first parameter, an `Inputs`, into flags."""
    shared = list(inspect.signature(Inputs).parameters.values())
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        command(Inputs(**{flag.name: values.pop(flag.name) for flag in shared}), **values)

    flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in (shared[0], *own, *shared[1:])]
    spread.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    spread.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return spread
