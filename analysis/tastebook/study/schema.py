"""The study file's keys and their types. docs/study-file.md describes them for users."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    model_validator,
)

from tastebook.core.columns import TieRule
from tastebook.core.errors import suggest
from tastebook.core.metric import Metric
from tastebook.core.study import MIN_RATINGS, Kind, Settings, Uncertainty
from tastebook.io.file_spec import (
    Cells,
    Code,
    File,
    Files,
    Level,
    Location,
    Name,
    Names,
    Section,
    as_listed,
)


def _metric(value: Any) -> Any:
    if isinstance(value, str | Metric):
        return value
    raise ValueError("should be a metric's name, or tastebook.Metric(name, function)")


def _plain(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in (str, int, float, bool, type(None))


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
    predictions: Annotated[list[File], BeforeValidator(as_listed)] = []
    splits: Names = []
    unseen: Names = []
    ties: TieRule | None = None
    tie_threshold: Annotated[
        Annotated[float, Field(ge=0, le=1)] | str, Field(union_mode="left_to_right")
    ] = 0.0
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
    seeds: Annotated[list[int], BeforeValidator(as_listed), Field(max_length=100)] = []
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
    k: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=50)] = list(
        Settings.ks
    )
    draws: Annotated[int, Field(ge=1, le=100)] = Settings.draws
    queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    min_queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    separate_prompts: bool = False

    @model_validator(mode="after")
    def _enough_queries(self) -> Self:
        if self.queries and (self.min_queries or 0) > self.queries:
            raise ValueError('"min_queries" cannot be more than "queries"')
        return self


class NamedTableSpec(Section):
    models: Names = []
    reference: Name | None = None
    datasets: Names = []
    caption: str = ""
    splits: Names = []
    levels: Annotated[list[Level], BeforeValidator(as_listed)] = []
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
    baselines: Annotated[
        list[Literal["consensus", "gaussian", "ridge"]], BeforeValidator(as_listed)
    ] = []
    metrics: Annotated[
        list[Annotated[Any, AfterValidator(_metric)]], BeforeValidator(as_listed)
    ] = []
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
    acknowledge: Annotated[list[AcknowledgeSpec], BeforeValidator(as_listed)] = []
    min_ratings: Annotated[int, Field(ge=1)] | None = None
    exclude_users: Cells = []
    suites: dict[Name, Annotated[Names, Field(min_length=1)]] = {}
    tables: dict[Name, NamedTableSpec] = {}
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
        files = [
            file
            for model in self.models.values()
            for listed in model.predictions.values()
            for file in listed
        ]
        for dataset in self.datasets.values():
            files += filter(
                None,
                [
                    *dataset.files,
                    *dataset.predictions,
                    dataset.users,
                    dataset.items,
                    dataset.embeddings,
                ],
            )
        values = [
            self.metrics,
            self.parameters,
            *([model.predictor, model.options] for model in self.models.values()),
        ]
        values += [file.loader for file in files]
        return not self._files_gone and all(file.frame is None for file in files) and _plain(values)

    @property
    def settings(self) -> Settings:
        shared = {
            name: getattr(self, name)
            for name in Settings.__dataclass_fields__
            if name in StudySpec.model_fields
        }
        return Settings(
            ks=tuple(sorted(set(self.kshot.k))), **self.kshot.model_dump(exclude={"k"}), **shared
        )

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
        return max(
            (known for known in self.datasets if f"{name}/".startswith(f"{known}/")),
            key=len,
            default=None,
        )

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
            yield from (
                (name, f"tables.{title}") for name in (*table.models, table.reference) if name
            )
