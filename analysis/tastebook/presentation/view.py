"""A study's results as a reader sees them: chosen models, display names and colours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from tastebook.core.columns import PUBLISHED
from tastebook.core.files import slug
from tastebook.core.study import DatasetInfo, ModelInfo, StudyInfo
from tastebook.presentation import words
from tastebook.presentation.presets import palette
from tastebook.presentation.privacy import publishable
from tastebook.presentation.rows import where

_MODEL_COLUMNS = ("model", "model_a", "model_b")


class Source(Protocol):
    info: StudyInfo

    def table(self, name: str) -> pd.DataFrame: ...


class View:
    """Tables hold only `models`, under their display names. Colours follow the study's order, whatever is chosen.

    Figures list models best first, or with `keep_order` as `models` does.
    """

    def __init__(self, source: Source, models: Sequence[ModelInfo] | None = None, *, keep_order: bool = False) -> None:
        self.source, self.info, self.settings = source, source.info, source.info.settings
        self.models = list(self.info.models if models is None else models)
        self.keep_order = keep_order
        self.labels = {model.name: model.label for model in (*self.info.models, *self.models)}
        default = palette([model.name for model in self.info.models], None)
        self.colours = {model.label: model.colour or default[model.name] for model in self.models}
        self.reference = self.labels.get(self.settings.reference or "")
        self.alpha = 1 - self.settings.confidence_level
        self.confidence = f"{100 * self.settings.confidence_level:g}%"
        self._tables: dict[str, pd.DataFrame] = {}

    def published(self, name: str) -> pd.DataFrame:
        """A result table as it may be published, with the models' own names."""
        table = self.source.table(name)
        table.attrs = {}  # pandas copies them on every operation
        return table if self.info.per_user_detail else publishable(name, table, self.settings.min_group_size)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            table, order = self.published(name), {model.name: i for i, model in enumerate(self.models)}
            for column in table.columns.intersection(_MODEL_COLUMNS):
                table = table[table[column].isna() | table[column].isin(order)]
            if "model" in table and name != "findings":
                table = table.sort_values("model", key=lambda names: names.map(order), kind="stable")
            shown = table.columns.intersection([*_MODEL_COLUMNS, "baseline"])
            self._tables[name] = table.assign(**{column: table[column].map(self.labels) for column in shown})
        return self._tables[name]

    @property
    def downloads(self) -> dict[str, str]:
        """The result tables that are written, and what each holds."""
        return PUBLISHED | ({"user_values": "each user’s own values, by ID"} if self.info.per_user_detail else {})

    def datasets(self, kind: str | None = None) -> list[DatasetInfo]:
        return [dataset for dataset in self.info.datasets if kind in (None, dataset.kind)]

    def places(self, kind: str | None = None, *, featured: bool = False) -> Iterator["Place"]:
        """Yield the scored splits. `featured` passes over validation splits where there are others."""
        for dataset in self.datasets(kind):
            yield from self.places_of(dataset, featured=featured)

    def places_of(self, dataset: DatasetInfo, *, featured: bool = False) -> list["Place"]:
        tests = [split for split in dataset.scored if not split.lower().startswith("val")]
        return [Place(self, dataset, split) for split in (tests if featured and tests else dataset.scored)]

    def intervals(self, rows: pd.DataFrame) -> str:
        """Name the kind of interval on some rows of the metrics table."""
        kinds = rows["interval"].dropna().unique()
        return f"{self.confidence} intervals ({'; '.join(kinds)})" if len(kinds) else "no intervals"


@dataclass(frozen=True)
class Place:
    """One scored split."""

    view: View
    dataset: DatasetInfo
    split: str

    @property
    def title(self) -> str:
        return self.dataset.name if self.split == "all" else f"{self.dataset.name}, {self.split}"

    @property
    def whose(self) -> str:
        """Goes after the split's name in a heading."""
        return " (unseen users)" if self.split in self.dataset.unseen else ""

    @property
    def measure(self) -> str:
        return words.measure(*self.dataset.headline)

    @property
    def intervals(self) -> str:
        if not self.view.settings.intervals:
            return "no intervals"
        return f"{self.view.confidence} intervals ({self.dataset.sampled(self.view.settings.uncertainty)})"

    def name(self, *prefix: str) -> str:
        return slug(*prefix, self.dataset.name, self.split)

    def table(self, name: str, **values: Any) -> pd.DataFrame:
        return where(self.view.table(name), dataset=self.dataset.name, split=self.split, **values)

    def headline(self, name: str, **values: Any) -> pd.DataFrame:
        """The rows of a table that are about the data set's headline measure."""
        level, metric, ties = self.dataset.headline
        return self.table(name, level=level, metric=metric, ties=ties, **values)

    def ranking(self) -> pd.DataFrame:
        return self.headline("metrics").dropna(subset="value").sort_values("value", ascending=False, kind="stable")

    def ordered(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put a table's models in the order in which they are shown. One that has no value here comes last."""
        models = [model.label for model in self.view.models] if self.view.keep_order else self.ranking()["model"]
        ranks, column = {model: i for i, model in enumerate(models)}, "model" if "model" in table else "model_a"
        return table.sort_values(column, key=lambda names: names.map(ranks), kind="stable")
