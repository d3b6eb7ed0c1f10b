"""Some of a study's data sets, splits and models, as a reader may see them.

`Results.table` is exact: it has the models' own names, and every group however small. A `Subset`
stands between those tables and anything that is printed. It keeps the chosen rows, applies each
table's rule for publishing, and swaps in the display names. It never changes a number or a test.

A label is a display name. A study may name two models: the `focus`, which the sentences are about,
and the `reference`, which the others are compared with.
"""

import copy
import re
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypedDict

import pandas as pd

from tastebook.core.columns import MODEL_COLUMNS, TEXT, Measure
from tastebook.core.data import ALL
from tastebook.core.errors import InputError, as_list, known_names, quoted
from tastebook.core.files import slug
from tastebook.core.metric import Metric
from tastebook.core.study import (
    DatasetInfo,
    Kind,
    ModelInfo,
    StudyInfo,
    dataset_names,
    is_validation,
)
from tastebook.render import words
from tastebook.render.presets import palette
from tastebook.render.rows import records, where

Names = str | Sequence[str] | None
MetricChoice = str | Metric | Sequence[str | Metric | None] | None

# For each column that holds groups, the column that says which attribute they are groups of.
# A study may label "1" as "female" under gender, and as "novice" under experience.
_ATTRIBUTE_COLUMN_OF = {
    "group": "attribute",
    "low_group": "attribute",
    "high_group": "attribute",
    "worst_group": "attribute",
    "best_group": "attribute",
    "reference_group": "attribute",
    "by_group": "by",
}
# What each kind of interval treats as a sample, by its name in the column `interval`.
_SAMPLED = {
    "two-way": "raters and images",
    "users only, these exact images": "raters but not of images",
}


class Selection(TypedDict, total=False):
    """The choices that select rows, and change no number."""

    dataset: Names
    split: Names
    models: Names
    level: Names
    metric: MetricChoice
    ties: Names


class ExactTables(Protocol):
    """What a subset needs of `Results`. `name` is a table's name or its spec."""

    info: StudyInfo
    for_site: bool

    def table(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...
    def published(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...
    def choices(self, name: Any) -> Sequence[str]: ...
    def metric(self, metric: str | Metric) -> Metric: ...
    def thumbnails(self, dataset: str, items: Sequence[str]) -> dict[str, bytes]: ...


class Source(Protocol):
    """What the public functions take: a `Results`, or a `View` of some of it."""

    def table(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...
    def view(self) -> "Subset": ...


class Subset:
    """Some of a study's data sets, splits and models, under display names and fit to publish.

    A model's colour follows the study's order of models, so it is the same in every subset.
    """

    def __init__(
        self,
        source: ExactTables,
        models: Sequence[ModelInfo] | None = None,
        *,
        keep_order: bool = False,
    ) -> None:
        self.source = source
        self.info = source.info
        self.settings = source.info.settings
        self.keep_order = keep_order

        self.shown_models = list(self.info.models if models is None else models)
        self.dataset_infos: Sequence[DatasetInfo] = self.info.datasets
        self.splits: Sequence[str] | None = None
        """The names of the chosen splits. None is every scored split."""
        self.split: str | None = None
        """The split's name, where this subset is one split of one data set."""

        # Tables hold labels, so the reference and the focus are labels too.
        self.labels = {model.name: model.label for model in (*self.info.models, *self.shown_models)}
        self.reference = self.labels.get(self.settings.reference or "")
        self.focus = self.labels.get(self.info.focus or "")

        self.alpha = 1 - self.settings.confidence_level
        self.confidence = f"{100 * self.settings.confidence_level:g}%"

    # What this subset holds

    @property
    def title(self) -> str:
        """The display names of the data sets, with that of the split if there is just one."""
        return words.listed(self.split_label(info.name, self.split) for info in self.dataset_infos)

    @property
    def models(self) -> list[str]:
        """The names of the chosen models."""
        return [model.name for model in self.shown_models]

    @property
    def dataset(self) -> DatasetInfo:
        """The one data set of this subset."""
        if len(self.dataset_infos) != 1:
            names = quoted(info.name for info in self.dataset_infos)
            raise InputError(f"This view has the data sets {names}. Choose one.")
        return self.dataset_infos[0]

    @property
    def has_focus(self) -> bool:
        """Whether the study's `focus` model was run here."""
        return self.focus in set(self.rows("metrics")["model"])

    @property
    def extra_metrics(self) -> list[str]:
        """The names of the metrics that the study asks for, beyond the four core ones."""
        return [metric.name for metric in self.info.metrics]

    def split_names(self, dataset: DatasetInfo) -> list[str]:
        """Return the names of a data set's scored splits that are in this subset."""
        return [split for split in dataset.scored if self.splits is None or split in self.splits]

    # Smaller subsets

    def view(self, *, dataset: Names = None, split: Names = None, models: Names = None) -> Self:
        """Narrow this view. Significance stays corrected over all of the study's models.

        Parameters:
            dataset: A data set's name, or several. None keeps all, here and below.
            split: A scored split's name, or several.
            models: A model's name, or several.

        Returns:
            A new view.
        """
        narrowed = copy.copy(self)
        if dataset is not None:
            narrowed.dataset_infos = _datasets_named(dataset, self.dataset_infos)
        if split is not None:
            available = []
            for info in narrowed.dataset_infos:
                available += self.split_names(info)
            narrowed.splits = known_names("split", split, available)
            narrowed.dataset_infos = [
                info for info in narrowed.dataset_infos if narrowed.split_names(info)
            ]
        if models is not None:
            names = known_names("models", models, self.labels)
            narrowed.shown_models = [model for model in self.shown_models if model.name in names]
        return narrowed

    def only_split(self, dataset: DatasetInfo, split: str) -> Self:
        """Return the subset that is one split of one data set."""
        narrowed = copy.copy(self)
        narrowed.dataset_infos = [dataset]
        narrowed.splits = [split]
        narrowed.split = split
        return narrowed

    def datasets(self, kind: Kind | None = None, *, validation: bool = True) -> list[Self]:
        """List the data sets.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.
            validation: False leaves out validation splits, unless a data set has no others or they
                were chosen by name.

        Returns:
            A view of each.
        """
        subsets = []
        for info in self.dataset_infos:
            if kind is not None and info.kind != kind:
                continue
            subset = copy.copy(self)
            subset.dataset_infos = [info]
            if not self.splits:
                test_splits = [split for split in info.scored if not is_validation(split)]
                subset.splits = test_splits if test_splits and not validation else None
            subsets.append(subset)
        return subsets

    def scored_splits(self, kind: Kind | None = None) -> list[Self]:
        """List every scored split, test splits first.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.

        Returns:
            A view of each.
        """
        return self._splits_of(self.datasets(kind))

    def test_splits(self, kind: Kind | None = None) -> list[Self]:
        """List the test splits. A data set that has only validation splits gives those.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.

        Returns:
            A view of each.
        """
        return self._splits_of(self.datasets(kind, validation=False))

    def validation_splits(self, kind: Kind | None = None) -> list[Self]:
        """List the scored splits that `test_splits` leaves out.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.

        Returns:
            A view of each.
        """
        tests = {(test.dataset.name, test.split) for test in self.test_splits(kind)}
        return [
            scored
            for scored in self.scored_splits(kind)
            if (scored.dataset.name, scored.split) not in tests
        ]

    def _splits_of(self, datasets: Iterable[Self]) -> list[Self]:
        splits = []
        for subset in datasets:
            for name in subset.split_names(subset.dataset):
                splits.append(subset.only_split(subset.dataset, name))
        return splits

    # Rows of the result tables

    def table(
        self,
        name: Any,
        /,
        *,
        level: Names = None,
        metric: MetricChoice = None,
        ties: Names = None,
        validation: bool = True,
        **choices: Any,
    ) -> pd.DataFrame:
        """Return this view's rows of a table, with the best model first.

        Parameters:
            name: A table's name, or what `tastebook.table` declared.
            level: A level, several, or `"all"`. None is the data set's headline, here and below.
            metric: The same for the metrics of ratings. Pairs always have their accuracy.
            ties: The same for tie rules.
            validation: As for `datasets`.
            choices: Any other choice of `results.table`.

        Returns:
            A DataFrame under display names, with nothing that may not be published.
        """
        if not {"dataset", "split"} <= set(self.source.choices(name)):
            return self.rows(name, **choices)

        subset = copy.copy(self)
        if choices.get("dataset") is not None:
            subset.dataset_infos = _datasets_named(choices["dataset"], self.info.datasets)
            if not subset.dataset_infos:
                return self.rows(name, **choices)
            del choices["dataset"]

        # Each data set has its own headline, so each is asked for apart.
        parts = [
            dataset._rows_of_measure(name, level, metric, ties, choices)
            for dataset in subset.datasets(validation=validation)
        ]
        table = pd.concat(parts, ignore_index=True)
        # concat drops attrs that differ, as they do where ratings took a metric and pairs none.
        table.attrs = max((part.attrs for part in parts), key=lambda attrs: len(attrs["choices"]))
        return table

    def _rows_of_measure(
        self, name: Any, level: Names, metric: MetricChoice, ties: Names, choices: dict[str, Any]
    ) -> pd.DataFrame:
        """Return one data set's rows. A level, metric or tie rule of None is the headline's."""
        headline = self.dataset.headline
        metric_names = [
            self.source.metric(chosen or headline.metric).name
            for chosen in as_list(metric)
            if chosen != "all"
        ]
        if self.dataset.kind == "pairs":
            metric_names = []

        allowed = self.source.choices(name)
        measure = {
            "level": level,
            "metric": metric_names if metric and metric_names else None,
            "ties": ties,
        }
        filters = {
            key: value for key, value in measure.items() if key in allowed and value != "all"
        }
        rows = self.rows(name, **filters, **choices)

        for column, chosen in {"level": level, "metric": metric, "ties": ties}.items():
            headline_value = getattr(headline, column)
            # Groups are compared at the usual level, which stands in for a headline that they lack.
            if column == "level" and column in rows and not (rows[column] == headline_value).any():
                headline_value = self.dataset.usual.level
            # A table that lacks the headline's metric, say, keeps the metrics that it has.
            if chosen is None and column in rows and (rows[column] == headline_value).any():
                rows = where(rows, **{column: headline_value})

        if "model" not in rows:
            return rows
        return self.in_display_order(rows, metric_names[0] if metric_names else None)

    def rows(self, name: Any, /, **choices: Any) -> pd.DataFrame:
        """Return this subset's rows of a table, for every measure, in the study's model order."""
        allowed = self.source.choices(name)
        own_filters = {
            "dataset": [info.name for info in self.dataset_infos],
            "split": self.splits,
            "models": self.models,
        }
        filters = {key: value for key, value in own_filters.items() if key in allowed}
        filters |= {key: value for key, value in choices.items() if value is not None}
        table = self.source.published(name, **filters)

        if "model" in table and "split" in table:
            table = _sorted_by_model(table, "model", self.models)
        for column in table.columns.intersection([*MODEL_COLUMNS, "baseline"]):
            table = table.assign(**{column: table[column].map(self.labels).astype(TEXT)})
        if self.info.labels:
            table = self._with_group_labels(table)
        if "message" in table:
            messages = table["message"].map(self._with_split_labels, na_action="ignore")
            table = table.assign(message=messages.astype(TEXT))

        colours = self.colours()
        table.attrs |= {"models": list(colours), "colours": colours, "of_a_view": True}
        return table

    def related(self, table: pd.DataFrame, name: str, **choices: Any) -> pd.DataFrame:
        """Return another table's rows for the measure and the models that `table` has."""
        allowed = self.source.choices(name)
        measure = self.measure(table)._asdict()
        filters = {key: value for key, value in measure.items() if key in allowed}
        rows = self.rows(name, **(filters | choices))
        model_columns = rows[rows.columns.intersection(MODEL_COLUMNS)]
        return rows[model_columns.isin(set(table["model"])).all(axis=1)]

    def own_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of a larger table that are about this subset's data set and split."""
        if "dataset" in table:
            table = where(table, dataset=self.dataset.name)
        if self.split and "split" in table:
            table = where(table, split=self.split)
        return table

    def _with_group_labels(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put display names on attributes, groups and generators.

        Data sets and splits keep their names, since rows are selected by them.
        """
        labelled = {}
        for column in table.columns.intersection(["attribute", "by"]):
            labelled[column] = self._labels_of(table[column], [None] * len(table))
        generator_columns = ["generator", "generator_a", "generator_b"]
        for column in table.columns.intersection([*generator_columns, *_ATTRIBUTE_COLUMN_OF]):
            attributes = table.get(_ATTRIBUTE_COLUMN_OF.get(column), ["generator"] * len(table))
            labelled[column] = self._labels_of(table[column], attributes)
        return table.assign(**labelled)

    def _labels_of(self, names: pd.Series, attributes: Iterable[str | None]) -> pd.Series:
        labels = [
            self.info.label(name, attribute) if pd.notna(name) else None
            for name, attribute in zip(names, attributes, strict=True)
        ]
        return pd.Series(labels, names.index, dtype=TEXT)

    def _with_split_labels(self, message: str) -> str:
        """Label the splits, data sets and generators in a finding. It writes: split “NAME”."""

        def in_words(match: re.Match[str]) -> str:
            noun, name = match.groups()
            if noun == "data set":
                return f"data set “{self.info.label(name)}”"
            if noun == "generator":
                return f"generator “{self.info.label(name, 'generator')}”"
            phrase = "this data set" if name == ALL else f"the “{self.info.label(name)}” split"
            return words.capital(phrase) if noun == "Split" else phrase

        return re.sub(r"([Ss]plit|data set|generator) “([^”]+)”", in_words, message)

    # Ordering and choosing models

    def signed_values(self, table: pd.DataFrame, column: str = "value") -> pd.Series:
        """Return a column, negated in the rows whose metric is better when lower."""
        signs = {name: self.source.metric(name).sign for name in table["metric"].unique()}
        return table[column] * table["metric"].map(signs).astype(float)

    def best_first(self, table: pd.DataFrame, column: str = "value") -> pd.DataFrame:
        """Return the rows that have a value, from the best to the worst."""
        table = table.dropna(subset=column)
        order = (-self.signed_values(table, column)).argsort(kind="stable")
        return table.iloc[order]

    def ranking(self, metric: str | None = None) -> pd.DataFrame:
        """Return the headline rows of the metrics table for the first split, best first."""
        headline = self.dataset.headline
        rows = self.rows(
            "metrics",
            split=self.split_names(self.dataset)[:1],
            level=headline.level,
            metric=metric or headline.metric,
            ties=headline.ties,
        )
        return self.best_first(rows)

    def in_display_order(self, table: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
        """Sort a table's models as they are shown: best first, and last if they have no value."""
        if table.empty:
            return table
        if self.keep_order:
            order = [model.label for model in self.shown_models]
        else:
            order = list(self.ranking(metric)["model"])
        return _sorted_by_model(table, "model" if "model" in table else "model_a", order)

    def focus_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of the model that a sentence is about: the focus, or else the first."""
        rows = table[table["model"] == self.focus]
        if rows.empty:
            rows = table[table["model"] == table["model"].iloc[0]]
        return rows

    def for_figure(
        self,
        table: pd.DataFrame,
        *,
        max_models: int | None = None,
        max_groups: int | None = None,
        keep: Iterable[str] = (),
    ) -> pd.DataFrame:
        """Return as many of a table's first rows as one figure can show, less those with no value.

        The focus and the models in `keep`, such as those that the text names, are always drawn.
        An attribute's groups are kept together or not at all.
        """
        table = table.dropna(subset="value")
        if max_models is not None:
            models = list(table["model"].unique())
            wanted = {self.focus, *keep}
            always = [model for model in models if model in wanted]
            others = [model for model in models if model not in wanted]
            room = max(max_models - len(always), 0)
            table = table[table["model"].isin([*always, *others[:room]])]
        if max_groups is not None:
            sizes = table.groupby("attribute", sort=False)["group"].nunique()
            running_total = sizes[sizes <= max_groups].cumsum()
            fitting = running_total.index[running_total <= max_groups]
            table = table[table["attribute"].isin(fitting)]
        return table

    def best_models(self, count: int) -> list[str]:
        """Return the names of the best models, best first. The focus is always among them."""
        best = self.for_figure(self.ranking(), max_models=count)
        return [self.model_name(label) for label in best["model"]]

    def reference_or_leader(self, metric: str | Metric | None = None) -> str | None:
        """Name the model that others are set against: the reference if it ran, or the leader."""
        ranked = list(self.best_first(self.table("metrics", metric=metric))["model"])
        if not ranked:
            return None
        if self.reference is not None and self.reference in ranked:
            return self.model_name(self.reference)
        return self.model_name(ranked[0])

    def model_name(self, label: str) -> str:
        """Return the name of the model that is shown under a label."""
        names = {self.labels[name]: name for name in self.models}
        return names[label]

    def colours(self) -> dict[str, str]:
        """Return each chosen model's colour, by its label."""
        defaults = palette([model.name for model in self.info.models], None)
        return {model.label: model.colour or defaults[model.name] for model in self.shown_models}

    # Names for headings, captions and files

    def split_label(self, dataset: str, split: str | None) -> str:
        """Return, say, "London, seen users". A data set that has no splits goes by its own name."""
        if split is None or split == ALL:
            return self.info.label(dataset)
        return f"{self.info.label(dataset)}, {self.info.label(split)}"

    @property
    def unseen_note(self) -> str:
        """A suffix for a heading, if this split's users are new and it has no display name."""
        has_label = (None, self.split or "") in self.info.labels
        return " (new users)" if self.split in self.dataset.unseen and not has_label else ""

    def name(self, *words: str) -> str:
        """Name a file after a view of one data set, or of one split.

        Parameters:
            words: What the name begins with.

        Returns:
            A name that is safe in a path, and differs between splits.
        """
        parts = [*words, self.dataset.name]
        if self.split:
            parts.append(self.split)
        return slug(*parts)

    def measure(self, table: pd.DataFrame) -> Measure:
        """Return the one level, metric and tie rule that some rows hold."""
        rows = records(table[table.columns.intersection(Measure._fields)])
        measures = list(dict.fromkeys(words.measure_of(row) for row in rows))
        if len(measures) != 1:
            names = quoted(self.measure_name(measure) for measure in measures)
            raise InputError(f"These rows hold {names}. Select those of one measure.")
        return measures[0]

    def measure_name(self, measure: Measure) -> str:
        """Return, say, "user SROCC" or "accuracy (decisive rule)"."""
        return words.called(measure, self.source.metric(measure.metric).label)

    def name_of_measure_in(self, table: pd.DataFrame) -> str:
        """Return the name of the one measure that some rows hold."""
        return self.measure_name(self.measure(table))

    def interval_name(self, rows: pd.DataFrame | None = None) -> str:
        """Name the intervals and what they allow for: in rows of `metrics`, or the headline's."""
        if rows is None:
            splits = self.split_names(self.dataset)
            sampled = [self.dataset.sampled(self.settings, split) for split in splits]
            kinds = list(dict.fromkeys(kind for kind in sampled if kind))
        else:
            kinds = list(rows["interval"].dropna().unique())
        if not kinds:
            return "no intervals"
        samples = ", or in places of ".join(dict.fromkeys(map(_what_is_sampled, kinds)))
        return f"{self.confidence} intervals (allowing for the sampling of {samples})"

    def models_note(self, table: pd.DataFrame) -> str:
        """Return, say, ", for 4 of the 9 models", where a figure leaves some out."""
        drawn = table["model"].nunique()
        total = self.rows("metrics")["model"].nunique()
        return f", for {drawn} of the {total} models" if drawn < total else ""


def _what_is_sampled(kind: str) -> str:
    """Put a value of the column `interval` into plain words, to follow "the sampling of"."""
    if kind in _SAMPLED:
        return _SAMPLED[kind]
    # Every other kind holds the raters fixed.
    return "prompts but not of raters" if "prompts" in kind else "images but not of raters"


def _datasets_named(names: Names, infos: Sequence[DatasetInfo]) -> list[DatasetInfo]:
    """Return the data sets that go by some names. A file's name stands for all its dimensions."""
    checked = known_names("dataset", names, dataset_names(infos))
    return [info for info in infos if any(map(info.goes_by, checked))]


def _sorted_by_model(table: pd.DataFrame, column: str, order: Sequence[str]) -> pd.DataFrame:
    positions = {model: position for position, model in enumerate(order)}
    return table.sort_values(column, key=lambda models: models.map(positions), kind="stable")
