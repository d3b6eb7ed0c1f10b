"""Define the keys of a study file and their types, as pydantic models.

`StudySpec` is the whole file, and each other class is one of its sections. The keys of a single
data file are in `io/file_spec.py`. Stored study files use these field names, so they cannot change.
docs/study-file.md describes every key for users.
"""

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

FREE_FORM_KEYS = ("options", "parameters")
"""The keys whose contents have no schema, and go to a predictor or a notebook as they are."""


def _check_metric(value: Any) -> Any:
    if isinstance(value, str | Metric):
        return value
    raise ValueError("should be a metric's name, or tastebook.Metric(name, function)")


def _is_plain_data(value: Any) -> bool:
    """Return whether YAML can hold a value."""
    if isinstance(value, dict):
        return all(map(_is_plain_data, value.values()))
    if isinstance(value, list):
        return all(map(_is_plain_data, value))
    return type(value) in (str, int, float, bool, type(None))


class AttributeSpec(Section):
    """How to cut one attribute into groups."""

    order: Names = []
    bands: list[float] = []
    categorical: bool = False
    ignore: bool = False


class GeneratorSpec(Section):
    """The models whose scores an image generator was tuned to raise."""

    optimised_for: Names


class HeadlineSpec(Section):
    """The metric and level by which a data set's models are ranked."""

    level: Level | None = None
    metric: Name | None = None


class DatasetSpec(Section):
    """One data set: its human judgements, the files that go with them, and how to score it.

    `gold` stands for `ratings` or `pairs`, whichever the table turns out to hold.
    """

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
        """The kind of judgements that was declared, or None under `gold`."""
        if self.ratings:
            return "ratings"
        if self.pairs:
            return "pairs"
        return None

    @property
    def files(self) -> list[File]:
        """The files of judgements, under whichever key they were given."""
        return self.ratings or self.pairs or self.gold or []


class ModelSpec(Section):
    """One model: its prediction files by data set, or the predictor that makes them."""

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
        has_duplicates = len(set(self.seeds)) < len(self.seeds)
        if self.seeds and (self.predictor is None or has_duplicates):
            raise ValueError('"seeds" must differ, and need a "predictor" to pass them to')
        return self


class KShotSpec(Section):
    """How few-shot episodes are drawn."""

    k: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=50)] = list(
        Settings.ks
    )
    draws: Annotated[int, Field(ge=1, le=100)] = Settings.draws
    queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    min_queries: Annotated[int, Field(ge=MIN_RATINGS)] | None = None
    separate_prompts: bool = False

    @model_validator(mode="after")
    def _enough_queries(self) -> Self:
        if self.queries and self.min_queries and self.min_queries > self.queries:
            raise ValueError('"min_queries" cannot be more than "queries"')
        return self


class NamedTableSpec(Section):
    """An extra table for the paper, of chosen models, splits and metrics."""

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
    suite: Name | None = None
    decimals: Annotated[int, Field(ge=0, le=6)] | None = None


class PublishedSpec(Section):
    """A value from another paper, to show beside the computed ones."""

    model: Name
    value: float
    split: Name
    metric: Name
    citation: Name
    dataset: Name | None = None
    level: Level | None = None
    ties: TieRule | None = None


class AcknowledgeSpec(Section):
    """A finding of the audit that the authors know of. A bare code stands for `{code: …}`."""

    code: Name
    dataset: Name | None = None
    model: Name | None = None
    reason: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_code(cls, value: Any) -> Any:
        return {"code": value} if isinstance(value, str) else value


class StudySpec(Section):
    """A whole study file."""

    version: Literal[1]
    title: Name = "Preference prediction report"
    description: str = ""
    simulated: bool = False
    datasets: Annotated[dict[Name, DatasetSpec], Field(min_length=1)]
    default_dataset: Name | None = None
    models: dict[Name, ModelSpec] = {}
    baselines: Annotated[
        list[Literal["consensus", "gaussian", "ridge"]], BeforeValidator(as_listed)
    ] = []
    metrics: Annotated[
        list[Annotated[Any, AfterValidator(_check_metric)]], BeforeValidator(as_listed)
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
        """Mark this study's files as deleted, as the demo's temporary ones are, and return it."""
        self._files_gone = True
        return self

    def located(self, folder: Path) -> Self:
        """Set the study file's folder, and return this study."""
        self._folder = folder
        return self

    @property
    def folder(self) -> Path:
        """The study file's folder."""
        return self._folder

    @property
    def on_disk(self) -> bool:
        """Whether a study file can say all of this: it has no DataFrame, and code only by name."""
        files = self._all_files()
        if self._files_gone or any(file.frame is not None for file in files):
            return False
        may_hold_objects: list[Any] = [self.metrics, self.parameters]
        for model in self.models.values():
            may_hold_objects += [model.predictor, model.options]
        may_hold_objects += [file.loader for file in files]
        return _is_plain_data(may_hold_objects)

    def _all_files(self) -> list[File]:
        files = []
        for model in self.models.values():
            for listed in model.predictions.values():
                files += listed
        for dataset in self.datasets.values():
            files += dataset.files
            files += dataset.predictions
            optional = (dataset.users, dataset.items, dataset.embeddings)
            files += [file for file in optional if file is not None]
        return files

    @property
    def settings(self) -> Settings:
        """The keys that affect the numbers, from the top level and from `kshot`."""
        top_level = {
            name: getattr(self, name)
            for name in Settings.__dataclass_fields__
            if name in StudySpec.model_fields
        }
        few_shot = self.kshot.model_dump(exclude={"k"})
        return Settings(ks=tuple(sorted(set(self.kshot.k))), **few_shot, **top_level)

    def dataset(self, name: str) -> DatasetSpec:
        """Return a data set's keys, with the study's rules on which raters to leave out."""
        dataset = self.datasets[name]
        rules = {
            "min_ratings": dataset.min_ratings or self.min_ratings,
            "exclude_users": [*dataset.exclude_users, *self.exclude_users],
        }
        return dataset.model_copy(update=rules)

    def family(self, name: str) -> str | None:
        """Return the data set that a name stands for, alone or as DATASET/DIMENSION."""
        matches = [dataset for dataset in self.datasets if f"{name}/".startswith(f"{dataset}/")]
        return max(matches, key=len, default=None)  # a data set's own name may hold a slash

    def named_models(self) -> Iterator[tuple[str, str]]:
        """Yield each model that a setting names without giving it predictions, and that setting."""
        for name, model in self.models.items():
            if not model.predictions and model.predictor is None:
                yield name, "lower_is_better" if model.lower_is_better else "models"
        if self.reference:
            yield self.reference, "reference"
        if self.focus:
            yield self.focus, "focus"
        for dataset in self.datasets.values():
            for generator in dataset.generators.values():
                for name in generator.optimised_for:
                    yield name, "optimised_for"
        for title, table in self.tables.items():
            for name in table.models:
                yield name, f"tables.{title}"
            if table.reference:
                yield table.reference, f"tables.{title}"
