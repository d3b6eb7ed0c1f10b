"""The study file's keys and their types. docs/study-file.md describes them for users."""

import math
import os
import re
from collections.abc import Iterator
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

from tastebook.core.columns import LABELS, TieRule
from tastebook.core.errors import suggest
from tastebook.core.metric import Metric
from tastebook.core.study import MIN_RATINGS, Kind, Settings, Uncertainty


def _locate(path: str, info: ValidationInfo) -> str:
    return str(Path((info.context or {}).get("folder", "")) / os.path.expanduser(path))  # noqa: PTH111


def _store(path: str, info: SerializationInfo) -> str:
    return str(Path(path).absolute()) if info.context == "absolute" else path


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_cells(value: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in _listed(value)]


def _as_numbers(value: Any) -> Any:
    """Return a list. On the command line, it is written with commas."""
    return value.split(",") if isinstance(value, str) else _listed(value)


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
    if len(value := {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)) != 1 or value in '"\r\n':
        raise ValueError('should be one character, "tab" or "space"')
    return value


def _code(value: Any) -> Any:
    if is_predictor(value) or (isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value)):
        return value
    raise ValueError("should be module:object, such as my_model:MyModel")


def is_predictor(value: object) -> bool:
    if hasattr(value, "shape"):  # a table or an array; pandas gives them a `compare` too
        return False
    return callable(value) or any(
        callable(getattr(value, method, None)) for method in ("predict", "score_batch", "compare")
    )


def _metric(value: Any) -> Any:
    if isinstance(value, str | Metric):
        return value
    raise ValueError("should be a metric's name, or tastebook.Metric(name, function)")


Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Level = Literal["user", "population", "pooled", "prompt", "pair"]
Cells = Annotated[list[str], BeforeValidator(_as_cells)]
Numbers = Annotated[list[float], BeforeValidator(_as_numbers)]
Code = Annotated[Any, AfterValidator(_code)]
Location = Annotated[str, Field(min_length=1), AfterValidator(_locate), PlainSerializer(_store)]


def _plain(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in (str, int, float, bool, type(None))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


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
    layout: Literal["long", "users_by_items", "items_by_users", "model_columns", "raw_annotations"] | None = None
    attributes: Names = []
    ignore: Names = []
    row_numbers: bool = False
    order: Literal["gold"] | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: Cells = []
    skip_rows: Annotated[list[Annotated[int, Field(ge=1, le=100_000)]], BeforeValidator(_listed)] = []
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
        """Stand for a DataFrame, which messages call `name`."""
        file = cls.model_validate({"path": "table", **keys}).model_copy(update={"path": name})
        file._frame = frame
        return file

    @property
    def frame(self) -> Any:
        return self._frame

    @property
    def named(self) -> list[str]:
        """The columns that the keys name."""
        return [*(name for listed in self.columns.values() for name in listed), *self.attributes, *self.where]


Files = Annotated[list[File], BeforeValidator(_listed), Field(min_length=1)]


class AttributeSpec(Section):
    order: Names = []
    bands: list[float] = []
    categorical: bool = False
    ignore: bool = False


class GeneratorSpec(Section):
    optimised_for: Names


class HeadlineSpec(Section):
    level: Level | None = None
    metric: Name | None = None


class DatasetSpec(Section):
    """`gold` stands for `ratings` or `pairs`, whichever the table turns out to hold."""

    ratings: Files | None = None
    pairs: Files | None = None
    gold: Files | None = None
    users: File | None = None
    items: File | None = None
    embeddings: File | None = None
    images: Location | None = None
    predictions: Annotated[list[File], BeforeValidator(_listed)] = []
    splits: Names = []
    unseen: Names = []
    ties: TieRule | None = None
    tie_threshold: Annotated[Annotated[float, Field(ge=0, le=1)] | str, Field(union_mode="left_to_right")] = 0.0
    attributes: dict[str, AttributeSpec] = {}
    intersections: list[Annotated[list[str], Field(min_length=2)]] = []
    generators: dict[str, GeneratorSpec] = {}
    credit: str | None = None
    headline: HeadlineSpec | None = None
    min_ratings: Annotated[int, Field(ge=1)] | None = None
    exclude_users: Cells = []

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if sum(files is not None for files in (self.ratings, self.pairs, self.gold)) != 1:
            raise ValueError('give exactly one of "ratings" and "pairs"')
        return self

    @property
    def kind(self) -> Kind | None:
        return "ratings" if self.ratings else "pairs" if self.pairs else None

    @property
    def files(self) -> list[File]:
        return self.ratings or self.pairs or self.gold or []


class ModelSpec(Section):
    predictions: dict[Name, Files] = {}
    predictor: Code = None
    options: dict[str, Any] = {}
    datasets: Names = []
    seeds: Annotated[list[int], BeforeValidator(_listed), Field(max_length=100)] = []
    protocol: Literal["episodes", "own"] | None = None
    lower_is_better: bool = False
    logits: bool = False
    missing: Literal["tie", "ties"] | None = None
    trained_on: Names = []
    label: Name | None = None
    description: str = ""
    colour: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")] | None = None

    @model_validator(mode="after")
    def _seeds_need_code(self) -> Self:
        if self.seeds and (self.predictor is None or len(set(self.seeds)) < len(self.seeds)):
            raise ValueError('"seeds" must differ, and need a "predictor" to pass them to')
        return self


class KShotSpec(Section):
    k: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=50)] = list(Settings.ks)
    draws: Annotated[int, Field(ge=1, le=100)] = Settings.draws
    queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    min_queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    separate_prompts: bool = False

    @model_validator(mode="after")
    def _enough_queries(self) -> Self:
        if self.queries and (self.min_queries or 0) > self.queries:
            raise ValueError('"min_queries" cannot be more than "queries"')
        return self


class TableSpec(Section):
    models: Names = []
    reference: Name | None = None
    datasets: Names = []
    caption: str = ""
    splits: Names = []
    levels: Annotated[list[Level], BeforeValidator(_listed)] = []
    metrics: Names = []
    attributes: Names = []
    sd: bool = False
    difference: bool = False


class PublishedSpec(Section):
    model: Name
    value: float
    split: Name
    metric: Name
    citation: Name
    dataset: Name | None = None
    level: Level | None = None
    ties: TieRule | None = None


class AcknowledgeSpec(Section):
    """A bare code stands for `{code: …}`."""

    code: Name
    dataset: Name | None = None
    model: Name | None = None
    reason: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_code(cls, value: Any) -> Any:
        return {"code": value} if isinstance(value, str) else value


class StudySpec(Section):
    version: Literal[1]
    title: Name = "Preference prediction report"
    simulated: bool = False
    datasets: Annotated[dict[Name, DatasetSpec], Field(min_length=1)]
    default_dataset: Name | None = None
    models: dict[Name, ModelSpec] = {}
    baselines: Annotated[list[Literal["consensus", "gaussian", "ridge"]], BeforeValidator(_listed)] = []
    metrics: Annotated[list[Annotated[Any, AfterValidator(_metric)]], BeforeValidator(_listed)] = []
    reference: Name | None = None
    missing: Literal["error", "intersect"] = Settings.missing
    intervals: bool = Settings.intervals
    uncertainty: Uncertainty = Settings.uncertainty
    confidence_level: Annotated[float, Field(ge=0.5, lt=1)] = Settings.confidence_level
    seed: int = Settings.seed
    min_group_size: Annotated[int, Field(ge=2)] = Settings.min_group_size
    kshot: KShotSpec = Field(default_factory=KShotSpec)
    headline_k: Annotated[int, Field(ge=0)] | None = None
    runs: Literal["sampled", "fixed"] = Settings.runs
    margin: Annotated[float, Field(gt=0)] | None = None
    acknowledge: Annotated[list[AcknowledgeSpec], BeforeValidator(_listed)] = []
    min_ratings: Annotated[int, Field(ge=1)] | None = None
    exclude_users: Cells = []
    suites: dict[Name, Annotated[Names, Field(min_length=1)]] = {}
    tables: dict[Name, TableSpec] = {}
    published: list[PublishedSpec] = []
    chapters: Names = []
    own_chapters: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,60}$")], Location] = {}
    parameters: dict[Name, dict[Name, Any]] = {}
    per_user_detail: bool = False
    focus: Name | None = None
    gallery: bool = False
    labels: dict[Name, Name | dict[Name, Name]] = {}
    _folder: Path = PrivateAttr(Path())
    _files_gone: bool = PrivateAttr(False)

    def model_post_init(self, context: Any) -> None:
        self._folder = Path((context or {}).get("folder", ""))

    @model_validator(mode="after")
    def _default_dataset_exists(self) -> Self:
        if self.default_dataset and self.family(self.default_dataset) is None:
            advice = suggest(self.default_dataset, self.datasets).rstrip(".")
            raise ValueError(f"default_dataset names no data set of the study. {advice}")
        return self

    def without_files(self) -> Self:
        """Mark a study whose files are gone."""
        self._files_gone = True
        return self

    def located(self, folder: Path) -> Self:
        self._folder = folder
        return self

    @property
    def folder(self) -> Path:
        """The study file's folder."""
        return self._folder

    @property
    def on_disk(self) -> bool:
        """Whether a study file can say all of this: it holds no DataFrame, and no code but by name."""
        files = [file for model in self.models.values() for listed in model.predictions.values() for file in listed]
        for dataset in self.datasets.values():
            files += filter(
                None, [*dataset.files, *dataset.predictions, dataset.users, dataset.items, dataset.embeddings]
            )
        values = [self.metrics, self.parameters, *([model.predictor, model.options] for model in self.models.values())]
        values += [file.loader for file in files]
        return not self._files_gone and all(file.frame is None for file in files) and _plain(values)

    @property
    def settings(self) -> Settings:
        shared = {name: getattr(self, name) for name in Settings.__dataclass_fields__ if name in StudySpec.model_fields}
        return Settings(ks=tuple(sorted(set(self.kshot.k))), **self.kshot.model_dump(exclude={"k"}), **shared)

    def dataset(self, name: str) -> DatasetSpec:
        """A data set's keys, with the study's rules on raters."""
        own = self.datasets[name]
        rules = {
            "min_ratings": own.min_ratings or self.min_ratings,
            "exclude_users": [*own.exclude_users, *self.exclude_users],
        }
        return own.model_copy(update=rules)

    def family(self, name: str) -> str | None:
        """The data set that a name stands for, alone or as DATASET/DIMENSION."""
        return max((known for known in self.datasets if f"{name}/".startswith(f"{known}/")), key=len, default=None)

    def named_models(self) -> Iterator[tuple[str, str]]:
        """Yield each model name that the study uses without giving it predictions, and the setting that uses it."""
        for name, model in self.models.items():
            if not model.predictions and model.predictor is None:
                yield name, "lower_is_better" if model.lower_is_better else "models"
        if self.reference:
            yield self.reference, "reference"
        if self.focus:
            yield self.focus, "focus"
        for dataset in self.datasets.values():
            for generator in dataset.generators.values():
                yield from ((name, "optimised_for") for name in generator.optimised_for)
        for title, table in self.tables.items():
            yield from ((name, f"tables.{title}") for name in (*table.models, table.reference) if name)
