"""The keys that say how to read one file, and the types that a study file's sections share.

`File` is the pydantic model of an entry such as `ratings: {path: ratings.csv, decimal: ","}`.
docs/inputs.md explains each key. The small functions above it check or convert single values.
"""

import math
import os
import re
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from tastebook.core.columns import LABELS


def _locate(path: str, info: ValidationInfo) -> str:
    """Return a path as seen from the study file's folder, which pydantic's context holds."""
    folder = info.context.get("folder", "") if info.context else ""
    return str(Path(folder) / os.path.expanduser(path))  # noqa: PTH111


def _store(path: str, info: SerializationInfo) -> str:
    """Return a path to save, made absolute if `model_dump` was given `context="absolute"`."""
    return str(Path(path).absolute()) if info.context == "absolute" else path


def as_listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_cells(value: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in as_listed(value)]


def _as_numbers(value: Any) -> Any:
    """Return a list. On the command line, it is written with commas."""
    return value.split(",") if isinstance(value, str) else as_listed(value)


def _as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _meaning(value: Any) -> str | float:
    """Return what a label stands for: an outcome, the kind of thing it names, or a rating."""
    if isinstance(value, str) and value in (*LABELS, "image", "generator"):
        return value
    number = _as_number(value)
    if number is None:
        raise ValueError("should be a, b, tie, both_bad, image, generator, or a rating's number")
    return number


def _separator(value: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError('should be one character, "tab" or "space"')
    return separator


def _code(value: Any) -> Any:
    """Check that a value is a user's own code: a predictor, or a "module:object" reference."""
    if is_predictor(value) or (isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value)):
        return value
    raise ValueError("should be module:object, such as my_model:MyModel")


def is_predictor(value: object) -> bool:
    """Say whether an object can be run as a model: a function, or one with a method to predict."""
    if hasattr(value, "shape"):  # a table or an array; pandas gives them a `compare` too
        return False
    return callable(value) or any(
        callable(getattr(value, method, None)) for method in ("predict", "score_batch", "compare")
    )


Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], BeforeValidator(as_listed)]
Level = Literal["user", "population", "pooled", "prompt", "pair"]
Cells = Annotated[list[str], BeforeValidator(_as_cells)]
Numbers = Annotated[list[float], BeforeValidator(_as_numbers)]
Code = Annotated[Any, AfterValidator(_code)]
Location = Annotated[str, Field(min_length=1), AfterValidator(_locate), PlainSerializer(_store)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )


class File(Section):
    """A table and how to read it. A bare path stands for `{path: …}`."""

    path: Location
    run: Name | None = None
    split: Name | None = None
    where: dict[str, Cells] = {}
    columns: dict[str, Annotated[Cells, Field(min_length=1)]] = {}
    labels: dict[str, Annotated[Any, AfterValidator(_meaning)]] = {}
    histogram: Numbers = []
    weights: Numbers = []
    layout: (
        Literal["long", "users_by_items", "items_by_users", "model_columns", "raw_annotations"]
        | None
    ) = None
    attributes: Names = []
    ignore: Names = []
    row_numbers: bool = False
    order: Literal["gold"] | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: Cells = []
    skip_rows: Annotated[
        list[Annotated[int, Field(ge=1, le=100_000)]], BeforeValidator(as_listed)
    ] = []
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    missing_values: Cells = []
    ids: Literal["name", "stem"] | None = None
    lower_is_better: bool = False
    repeats: Literal["average"] | None = None
    loader: Code = None
    _frame: Any = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | Path) else value

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.histogram and self.weights:
            raise ValueError('give "histogram" or "weights", and not both')
        for label, meaning in self.labels.items():
            if not isinstance(meaning, str) and _as_number(label) is not None:
                raise ValueError(
                    f'"labels" gives numbers only to words, and {label} is a number. '
                    "For pairs, give a, b, tie or both_bad"
                )
        return self

    @property
    def combined_by(self) -> str | None:
        """The key that makes one rating or score out of several numbers, if there is one."""
        if self.histogram:
            return "histogram"
        return "weights" if self.weights else None

    @classmethod
    def in_memory(cls, frame: Any, name: str, **keys: Any) -> Self:
        """Return a `File` that holds a DataFrame in place of a path. Messages call it `name`."""
        file = cls.model_validate({"path": "table", **keys}).model_copy(update={"path": name})
        file._frame = frame
        return file

    @property
    def frame(self) -> Any:
        return self._frame

    @property
    def named(self) -> list[str]:
        """The columns that the keys name."""
        mapped = chain.from_iterable(self.columns.values())
        return [*mapped, *self.attributes, *self.where]


Files = Annotated[list[File], BeforeValidator(as_listed), Field(min_length=1)]
