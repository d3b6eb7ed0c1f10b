"""Describe a study as every layer sees it: its settings, its models and its data sets.

These are small frozen records that hold no judgements. The `study` package makes them from a study
file. Several are hashed or stored with results, so their fields must keep their names and order.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tastebook.core.columns import ACCURACY, CROSS, SROCC, Measure, TieRule
from tastebook.core.metric import Metric

Uncertainty = Literal["two-way", "users"]
Over = Literal["two-way", "users", "clusters"]
"""What an interval treats as sampled. "two-way" is both the users and the clusters of images. With
"users" the images are held fixed, and with "clusters" the raters are."""
Kind = Literal["ratings", "pairs"]

MIN_RATINGS = 3
"""A user with fewer ratings than this is left out of the user level."""
MIN_UNITS = 5
"""Fewer users or clusters than this are not treated as a sample."""
_USUAL_MIN_QUERIES = 5

FIXED_RATERS = "these raters, new images"
_SAMPLED_IN_WORDS = {
    "two-way": "two-way",
    "users": "users only, these exact images",
    "clusters": FIXED_RATERS,
}


def is_validation(split: str) -> bool:
    """Say whether a split's name, such as "val", "valid_seen" or "validation", marks validation."""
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
    """Two models count as equivalent if their difference is surely within this."""
    queries: int | None = None
    """A cap on each user's queries: the ratings that a few-shot model is scored on."""
    min_queries: int | None = None
    separate_prompts: bool = False
    """Whether the prompts of a user's examples are kept out of that user's queries."""

    @property
    def least_queries(self) -> int:
        """Return how many ratings a user needs beyond the pool of k-shot examples."""
        if self.min_queries:
            return self.min_queries
        if self.queries:
            return min(_USUAL_MIN_QUERIES, self.queries)
        return _USUAL_MIN_QUERIES

    @property
    def episodes(self) -> tuple[object, ...]:
        """Return the settings that decide the k-shot tasks, and so a predictor's output."""
        basic = (self.seed, self.ks, self.draws)
        protocol = (self.queries, self.min_queries, self.separate_prompts)
        # Defaults are left out, so that predictions stored without them keep their key.
        return basic + protocol if any(protocol) else basic


@dataclass(frozen=True)
class ModelInfo:
    """What the study says about one model."""

    name: str
    label: str
    colour: str | None = None
    lower_is_better: bool = False
    trained_on: tuple[str, ...] = ()
    description: str = ""


@dataclass(frozen=True)
class DatasetInfo:
    """What the study says about one data set, and what was learnt from reading it.

    `clusters` is the plural noun for its groups of related images, such as "prompts". `scored`
    names the splits that are scored, and `unseen` those whose users are new.
    """

    name: str
    kind: Kind
    has_users: bool
    clusters: str
    scored: tuple[str, ...]
    unseen: tuple[str, ...]
    ties: TieRule = "decisive"
    tie_threshold: float | str = 0.0
    ranked: bool = False
    """Whether its pairs come from rankings."""
    optimised_for: tuple[tuple[str, str], ...] = ()
    """Each (generator, model) where the generator's images were tuned to please the model."""
    credit: str | None = None
    few_raters: tuple[str, ...] = ()
    """The splits whose raters are too few to be a sample."""
    by_prompt: tuple[str, ...] = ()
    """The splits in which the median prompt has several rated images."""
    chosen: Measure | None = None
    """The headline measure, if the study chose one."""
    suites: tuple[str, ...] = ()
    dimension: str | None = None
    """The question that people answered, such as realism, where they were asked several."""
    family: str | None = None
    """The data set in the study file that was divided by dimension, of which this is one part."""

    def goes_by(self, name: str) -> bool:
        """Say whether a name is this data set's own, or its family's."""
        return name in (self.name, self.family)

    @property
    def headline(self) -> Measure:
        """Return the level, metric and tie rule by which models are ranked."""
        return self.usual if self.chosen is None else self.chosen

    @property
    def personal(self) -> bool:
        """Say whether it holds ratings by known users."""
        return self.kind == "ratings" and self.has_users

    @property
    def usual(self) -> Measure:
        """Return the default headline, which is also the measure on which groups are compared."""
        if self.kind == "pairs":
            return Measure("pair", ACCURACY, self.ties)
        return Measure("user" if self.has_users else "population", SROCC)

    def over(self, settings: Settings, split: str) -> Over | None:
        """Return what a split's intervals treat as sampled, or None when they are off."""
        if not settings.intervals:
            return None
        if split in self.few_raters and settings.uncertainty == "two-way":
            return "clusters"
        return settings.uncertainty

    def sampled(self, settings: Settings, split: str) -> str | None:
        """Return `over` in words. It holds for any level but the population's."""
        over = self.over(settings, split)
        if over is None:
            return None
        if not self.has_users:
            return f"these raters, clustered by {self.clusters}"
        return _SAMPLED_IN_WORDS[over]


def dataset_names(datasets: Iterable[DatasetInfo]) -> list[str]:
    """Return every name by which the data sets can be chosen: their own and their families'."""
    names = []
    for dataset in datasets:
        names += [name for name in (dataset.name, dataset.family) if name]
    return names


class InputFile(NamedTuple):
    """A file that a study read.

    `name` is a bare file name. `source` is the name of the folder, zip or pattern that led to the
    file, or else `name` again.
    """

    name: str
    sha256: str
    size: int
    source: str


@dataclass(frozen=True)
class NamedTable:
    """A table that the study asks for by name, to go into a paper."""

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
    suite: str | None = None
    decimals: int | None = None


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
    """Everything about a study but its judgements and predictions."""

    title: str
    simulated: bool
    settings: Settings
    datasets: tuple[DatasetInfo, ...]
    models: tuple[ModelInfo, ...]
    tables: tuple[NamedTable, ...] = ()
    published: tuple[Published, ...] = ()
    per_user_detail: bool = False
    metrics: tuple[Metric, ...] = ()
    """The extra metrics that the study asks for, beyond the four core metrics."""
    acknowledged: tuple[Acknowledged, ...] = ()
    focus: str | None = None
    gallery: bool = False
    labels: Mapping[tuple[str | None, str], str] = field(default_factory=dict)
    """Display names, keyed by (attribute, name). The attribute is None except for its groups."""
    description: str = ""
    """What the study is about, in its author's words."""

    def label(self, name: str, attribute: str | None = None) -> str:
        """Return the display name of a data set, a split, an attribute, or an attribute's group."""
        for key in ((attribute, name), (None, name)):
            if self.labels.get(key):
                return self.labels[key]
        for dataset in self.datasets:
            if dataset.name == name and dataset.family and dataset.dimension:
                return f"{self.label(dataset.family)}/{self.label(dataset.dimension)}"

        # A pair of unlike images is in the group "x vs y".
        if attribute and " vs " in name and CROSS not in name:
            return " vs ".join(self.label(side, attribute) for side in name.split(" vs "))
        # An intersection is labelled part by part, each part as a group of its own attribute.
        parts = name.split(CROSS)
        if len(parts) == 1:
            return name
        attributes = attribute.split(CROSS) if attribute else []
        if len(attributes) == len(parts):
            return CROSS.join(map(self.label, parts, attributes))
        return CROSS.join(map(self.label, parts))
