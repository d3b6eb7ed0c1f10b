"""A part of a study's results, under display names and fit to publish. `View` adds what a notebook calls."""

import copy
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol, Self

import pandas as pd

from tastebook.core.columns import MODEL_COLUMNS, TEXT, Measure
from tastebook.core.errors import InputError, quoted
from tastebook.core.metric import Metric
from tastebook.core.study import DatasetInfo, ModelInfo, StudyInfo
from tastebook.render import words
from tastebook.render.presets import palette
from tastebook.render.rows import records

_GROUPS: dict[str, str | None] = {
    **dict.fromkeys(["attribute", "by"]),
    **{f"{which}group": "attribute" for which in ("", "low_", "high_", "worst_", "best_", "reference_")},
    "by_group": "by",
    "generator": "",
}
"""The columns that take labels, each with the column that says which attribute its groups are of."""


class Tables(Protocol):
    """What a view reads. `name` is a table's name or its declaration."""

    info: StudyInfo
    for_site: bool

    def table(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...
    def published(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...
    def choices(self, name: Any) -> Sequence[str]: ...
    def metric(self, metric: str | Metric) -> Metric: ...
    def thumbnails(self, dataset: str, items: Sequence[str]) -> dict[str, bytes]: ...


class Scope:
    """Colours follow the study's order, whatever is chosen. With `keep_order`, models are not put best first."""

    def __init__(self, source: Tables, models: Sequence[ModelInfo] | None = None, *, keep_order: bool = False) -> None:
        self.source, self.info, self.settings = source, source.info, source.info.settings
        self.shown, self.keep_order = list(self.info.models if models is None else models), keep_order
        self.labels = {model.name: model.label for model in (*self.info.models, *self.shown)}
        self.reference = self.labels.get(self.settings.reference or "")
        self.focus = self.labels.get(self.info.focus or "")
        self.alpha = 1 - self.settings.confidence_level
        self.confidence = f"{100 * self.settings.confidence_level:g}%"
        self.infos: Sequence[DatasetInfo] = self.info.datasets
        self.splits: Sequence[str] | None = None
        self.split: str | None = None
        """Set in a place, which is one split of one data set."""

    def _but(self, **changes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def scored(self, dataset: DatasetInfo) -> list[str]:
        return [split for split in dataset.scored if self.splits is None or split in self.splits]

    def at(self, dataset: DatasetInfo, split: str) -> Self:
        return self._but(infos=[dataset], splits=[split], split=split)

    @property
    def dataset(self) -> DatasetInfo:
        if len(self.infos) != 1:
            raise InputError(f"This view has the data sets {quoted(one.name for one in self.infos)}. Choose one.")
        return self.infos[0]

    @property
    def whose(self) -> str:
        """Goes after the split's name in a heading."""
        named = (None, self.split or "") in self.info.labels
        return " (unseen users)" if self.split in self.dataset.unseen and not named else ""

    def where(self, dataset: str, split: str | None) -> str:
        """The display name of a place."""
        return ", ".join(map(self.info.label, [dataset] if split in (None, "all") else [dataset, str(split)]))

    def subject(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of the model that a sentence is about: the focus, or else the first."""
        own = table[table["model"] == self.focus]
        return own if len(own) else table[table["model"] == table["model"].iloc[0]]

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Data sets and splits keep their names here, since they are keys."""
        label, columns = self.info.label, {}
        for column in table.columns.intersection(list(_GROUPS)):
            owners = table.get(_GROUPS[column], [None if _GROUPS[column] is None else "generator"] * len(table))
            cells = zip(table[column], owners, strict=True)
            named = [label(name, owner) if words.given(name) else None for name, owner in cells]
            columns[column] = pd.Series(named, table.index, dtype=TEXT)
        if "message" in table:
            relabel = partial(re.sub, r"(?<=split “)[^”]+(?=”)", lambda split: label(split[0]))
            columns["message"] = table["message"].map(relabel).astype(TEXT)
        return table.assign(**columns)

    def rows(self, name: Any, /, **choices: Any) -> pd.DataFrame:
        """This scope's rows of a table, of every measure unless one is chosen, with the models in the study's order."""
        order, allowed = {model.name: i for i, model in enumerate(self.shown)}, self.source.choices(name)
        here = {"dataset": [one.name for one in self.infos], "split": self.splits, "models": list(order)}
        given = {choice: value for choice, value in choices.items() if value is not None}
        table = self.source.published(name, **{key: value for key, value in here.items() if key in allowed} | given)
        if "model" in table and "split" in table:
            table = table.sort_values("model", key=lambda names: names.map(order), kind="stable")
        named = table.columns.intersection([*MODEL_COLUMNS, "baseline"])
        table = table.assign(**{column: table[column].map(self.labels).astype(TEXT) for column in named})
        table = self._labelled(table) if self.info.labels else table
        default = palette([model.name for model in self.info.models], None)
        colours = {model.label: model.colour or default[model.name] for model in self.shown}
        table.attrs |= {"models": list(colours), "colours": colours, "of_a_view": True}
        return table

    def related(self, table: pd.DataFrame, name: str, **choices: Any) -> pd.DataFrame:
        """Another table's rows for the same choices, measure and models."""
        wanted, allowed = table.attrs["choices"] | self.measure(table)._asdict(), self.source.choices(name)
        rows = self.rows(name, **{key: value for key, value in wanted.items() if key in allowed} | choices)
        return rows[rows[rows.columns.intersection(MODEL_COLUMNS)].isin(set(table["model"])).all(axis=1)]

    def measure(self, table: pd.DataFrame) -> Measure:
        found = dict.fromkeys(map(words.measure_of, records(table[table.columns.intersection(Measure._fields)])))
        if len(found) != 1:
            raise InputError(f"These rows hold {quoted(map(self.called, found))}. Select those of one measure.")
        return next(iter(found))

    def called(self, measure: Measure) -> str:
        return words.called(measure, self.source.metric(measure.metric).label)

    def measured(self, table: pd.DataFrame) -> str:
        return self.called(self.measure(table))

    def merit(self, table: pd.DataFrame, column: str = "value") -> pd.Series:
        """A column, turned so that higher is better."""
        signs = {name: self.source.metric(name).sign for name in table["metric"].unique()}
        return table[column] * table["metric"].map(signs).astype(float)

    def best_first(self, table: pd.DataFrame, column: str = "value") -> pd.DataFrame:
        table = table.dropna(subset=column)
        return table.iloc[(-self.merit(table, column)).argsort(kind="stable")]

    def ranking(self, metric: str | None = None) -> pd.DataFrame:
        """The models that have a value at the headline level of the first split, best first."""
        level, headline, ties = self.dataset.headline
        split = self.scored(self.dataset)[:1]
        return self.best_first(self.rows("metrics", split=split, level=level, metric=metric or headline, ties=ties))

    def ordered(self, table: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
        """Put a table's models in the order in which they are shown. One that has no value here comes last."""
        if table.empty:
            return table
        models = [model.label for model in self.shown] if self.keep_order else self.ranking(metric)["model"]
        ranks, column = {model: i for i, model in enumerate(models)}, "model" if "model" in table else "model_a"
        return table.sort_values(column, key=lambda names: names.map(ranks), kind="stable")

    def intervals(self, rows: pd.DataFrame | None = None) -> str:
        """Name the kind of interval on some rows of the metrics table, or else at the data set's headline level."""
        if rows is None:
            sampled = (self.dataset.sampled(self.settings, split) for split in self.scored(self.dataset))
            kinds = list(dict.fromkeys(filter(None, sampled)))
        else:
            kinds = list(rows["interval"].dropna().unique())
        return f"{self.confidence} intervals ({'; '.join(kinds)})" if kinds else "no intervals"

    def min_size(self, table: pd.DataFrame) -> int:
        return table.attrs["choices"].get("min_group_size", self.settings.min_group_size)

    def which(self, table: pd.DataFrame) -> str:
        """Say so where a figure leaves out models."""
        drawn, run = table["model"].nunique(), self.rows("metrics")["model"].nunique()
        return f", for {drawn} of the {run} models" if drawn < run else ""
