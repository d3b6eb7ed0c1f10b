"""A study as every layer sees it: its settings, and what it says about its models and data sets."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tastebook.core.columns import ACCURACY, CROSS, SROCC, Measure, TieRule
from tastebook.core.metric import Metric

Uncertainty = Literal["two-way", "users"]
Over = Literal["two-way", "users", "clusters"]
"""What an interval treats as sampled. With `clusters`, the raters are held fixed."""
Kind = Literal["ratings", "pairs"]

MIN_RATINGS = 3
"""A user with fewer ratings than this is left out of the user level."""


MIN_UNITS = 5
"""Fewer users or clusters than this are not treated as a sample."""
FIXED_RATERS = "these raters, new images"


def is_validation(split: str) -> bool:
    return bool(re.match(r"val(id(at(e|ion))?)?(set)?(un)?(seen)?(?![a-z])", split.lower()))


@dataclass(frozen=True)
class Settings:
    """Everything but the data that a result depends on."""

    intervals: bool = True
    uncertainty: Uncertainty = "two-way"
    confidence_level: float = 0.95
    missing: Literal["error", "intersect"] = "error"
    seed: int = 0
    reference: str | None = None
    min_group_size: int = 10
    ks: tuple[int, ...] = (0, 1, 2, 5, 10, 15, 20)
    draws: int = 5
    headline_k: int | None = None
    runs: Literal["sampled", "fixed"] = "sampled"
    margin: float | None = None
    queries: int | None = None
    min_queries: int | None = None
    separate_prompts: bool = False

    @property
    def least_queries(self) -> int:
        """How many ratings a user needs beyond the context pool."""
        return self.min_queries or min(5, self.queries or 5)

    @property
    def episodes(self) -> tuple[object, ...]:
        """The settings that decide the k-shot tasks, and so all that a predictor's output depends on."""
        protocol = self.queries, self.min_queries, self.separate_prompts
        return self.seed, self.ks, self.draws, *(protocol if any(protocol) else ())


@dataclass(frozen=True)
class ModelInfo:
    name: str
    label: str
    colour: str | None = None
    lower_is_better: bool = False
    trained_on: tuple[str, ...] = ()
    description: str = ""


@dataclass(frozen=True)
class DatasetInfo:
    """`clusters` is the plural noun for the second sampled factor, such as "prompts"."""

    name: str
    kind: Kind
    has_users: bool
    clusters: str
    scored: tuple[str, ...]
    unseen: tuple[str, ...]
    ties: TieRule = "decisive"
    tie_threshold: float | str = 0.0
    ranked: bool = False
    optimised_for: tuple[tuple[str, str], ...] = ()
    credit: str | None = None
    few_raters: tuple[str, ...] = ()
    """The splits whose raters are too few to be a sample."""
    by_prompt: tuple[str, ...] = ()
    """The splits in which the median prompt has several rated images."""
    chosen: Measure | None = None
    suites: tuple[str, ...] = ()
    dimension: str | None = None
    family: str | None = None
    """The data set that this is one of several dimensions of."""

    def goes_by(self, name: str) -> bool:
        return name in (self.name, self.family)

    @property
    def headline(self) -> Measure:
        """The level, metric and tie rule by which models are ranked."""
        return self.chosen or self.usual

    @property
    def personal(self) -> bool:
        """Whether it holds ratings by user."""
        return self.kind == "ratings" and self.has_users

    @property
    def usual(self) -> Measure:
        """The headline unless another is chosen, and the level at which groups are compared."""
        if self.kind == "pairs":
            return Measure("pair", ACCURACY, self.ties)
        return Measure("user" if self.has_users else "population", SROCC)

    def over(self, settings: Settings, split: str) -> Over | None:
        """What a split's intervals treat as sampled, or None when they are off."""
        if not settings.intervals:
            return None
        return (
            "clusters"
            if split in self.few_raters and settings.uncertainty == "two-way"
            else settings.uncertainty
        )

    def sampled(self, settings: Settings, split: str) -> str | None:
        """The same in words, for any level but the population's."""
        if (over := self.over(settings, split)) and not self.has_users:
            return f"these raters, clustered by {self.clusters}"
        return (
            over
            and {
                "two-way": "two-way",
                "users": "users only, these exact images",
                "clusters": FIXED_RATERS,
            }[over]
        )


def dataset_names(datasets: Iterable[DatasetInfo]) -> list[str]:
    return [name for dataset in datasets for name in (dataset.name, dataset.family) if name]


class InputFile(NamedTuple):
    """`name` is a bare file name. `source` is that of the folder, zip or pattern that led to it, or else the same."""

    name: str
    sha256: str
    size: int
    source: str


@dataclass(frozen=True)
class NamedTable:
    name: str
    models: tuple[str, ...]
    reference: str | None
    datasets: tuple[str, ...]
    caption: str
    splits: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    sd: bool = False
    difference: bool = False


@dataclass(frozen=True)
class Published:
    """A value from a paper. It is shown beside the same split and measure, and never tested."""

    model: str
    dataset: str
    split: str
    level: str
    metric: str
    ties: str | None
    value: float
    citation: str


class Acknowledged(NamedTuple):
    """Findings that the author has read. None stands for any."""

    code: str
    dataset: str | None
    model: str | None
    reason: str


@dataclass(frozen=True)
class StudyInfo:
    title: str
    simulated: bool
    settings: Settings
    datasets: tuple[DatasetInfo, ...]
    models: tuple[ModelInfo, ...]
    tables: tuple[NamedTable, ...] = ()
    published: tuple[Published, ...] = ()
    per_user_detail: bool = False
    metrics: tuple[Metric, ...] = ()
    """Those that the study asks for, beyond the compiled four."""
    acknowledged: tuple[Acknowledged, ...] = ()
    focus: str | None = None
    gallery: bool = False
    labels: Mapping[tuple[str | None, str], str] = field(default_factory=dict)
    """Display names, by the attribute that a name is a group of, if any, and the name."""

    def label(self, name: str, attribute: str | None = None) -> str:
        """The display name of a data set, a split, an attribute or a group."""
        if found := self.labels.get((attribute, name)) or self.labels.get((None, name)):
            return found
        for one in self.datasets:
            if one.name == name and one.family and one.dimension:
                return f"{self.label(one.family)}/{self.label(one.dimension)}"
        parts, wholes = name.split(CROSS), attribute.split(CROSS) if attribute else []
        if len(parts) > 1:
            return CROSS.join(
                map(self.label, parts, wholes if len(wholes) == len(parts) else [None] * len(parts))
            )
        return name
