"""A study's results as a reader sees them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self, TypedDict

import pandas as pd

from tastebook.core.columns import Measure
from tastebook.core.errors import InputError, as_list, known_names
from tastebook.core.files import slug
from tastebook.core.metric import Metric
from tastebook.core.study import Kind, dataset_names, is_validation
from tastebook.render import words
from tastebook.render.blocks import Block, Grid
from tastebook.render.rows import records, where
from tastebook.render.verbs import Verb, captions, describes, tabulates
from tastebook.subset import Scope

Names = str | Sequence[str] | None
Asked = str | Metric | Sequence[str | Metric | None] | None


class Selection(TypedDict, total=False):
    """The choices that select rows."""

    dataset: Names
    split: Names
    models: Names
    level: Names
    metric: Asked
    ties: Names


class Source(Protocol):
    """A `Results` or a `View`."""

    def table(self, name: Any, /, **choices: Any) -> pd.DataFrame: ...


def plain_grid(frame: pd.DataFrame, caption: str = "") -> Grid:
    frame = frame.reset_index() if any(frame.index.names) else frame
    rows = [list(map(words.plain, row)) for row in records(frame)]
    return Grid(caption, list(map(str, frame.columns)), rows, text_columns=len(frame.columns))


class View(Scope):
    """Some of a study's data sets, splits and models, as a reader sees them. A place is a view of one split.

    Its tables have display names, the best model first, and nothing that may not be published. `results.view()` and
    `results.places()` make one. It has a `title`, its `models` by name, its data set's name as `key`, whether it
    `has_focus`, and the study's `further` metrics.

    Parameters:
        source: The results.
        models: The models to show.
        keep_order: Whether to keep them in that order.

    Returns:
        A view, which computes nothing until it is asked for a table.

    Example:
        >>> place = tastebook.load().places("ratings")[0]
        >>> place.title
        'Ratings, seen users'
        >>> place.describe(place.table("metrics", metric="plcc"))
        '... leads, with user PLCC 0...'
    """

    def __repr__(self) -> str:
        return f"View({self.title})"

    @property
    def title(self) -> str:
        return words.listed(self.where(dataset.name, self.split) for dataset in self.infos)

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.shown]

    @property
    def key(self) -> str:
        return self.dataset.name

    @property
    def has_focus(self) -> bool:
        return self.focus in set(self.rows("metrics")["model"])

    @property
    def further(self) -> list[str]:
        return [metric.name for metric in self.info.metrics]

    def view(self, *, dataset: Names = None, split: Names = None, models: Names = None) -> Self:
        """Narrow this view. Significance stays corrected over all of the study's models.

        Parameters:
            dataset: A data set's name, or several. None keeps all, here and below.
            split: A scored split's name, or several.
            models: A model's name, or several.

        Returns:
            A new view.
        """
        view = self._but()
        if dataset is not None:
            names = known_names("dataset", dataset, dataset_names(self.infos))
            view.infos = [one for one in self.infos if any(map(one.goes_by, names))]
        if split is not None:
            view.splits = known_names("split", split, (name for one in view.infos for name in self.scored(one)))
            view.infos = [one for one in view.infos if view.scored(one)]
        if models is not None:
            names = known_names("models", models, self.labels)
            view.shown = [model for model in self.shown if model.name in names]
        return view

    def datasets(self, kind: Kind | None = None, *, validation: bool = True) -> list[Self]:
        """List the data sets.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.
            validation: False leaves out validation splits where there are others, unless they were chosen by name.

        Returns:
            A view of each.
        """
        found = []
        for dataset in (one for one in self.infos if kind in (None, one.kind)):
            tests = [split for split in dataset.scored if not is_validation(split)]
            found.append(self._but(infos=[dataset], splits=self.splits or (None if validation else tests or None)))
        return found

    def validation(self, kind: Kind | None = None) -> list[Self]:
        """List the splits that `places(validation=False)` leaves out.

        Parameters:
            kind: As for `datasets`.

        Returns:
            A view of each.
        """
        tests = [(place.dataset.name, place.split) for place in self.places(kind, validation=False)]
        return [place for place in self.places(kind) if (place.dataset.name, place.split) not in tests]

    def places(self, kind: Kind | None = None, *, validation: bool = True) -> list[Self]:
        """List the scored splits, test splits first.

        Parameters:
            kind: As for `datasets`.
            validation: As for `datasets`.

        Returns:
            A view of each.
        """
        views = self.datasets(kind, validation=validation)
        return [view.at(view.dataset, split) for view in views for split in view.scored(view.dataset)]

    def table(
        self,
        name: Any,
        /,
        *,
        level: Names = None,
        metric: Asked = None,
        ties: Names = None,
        validation: bool = True,
        **choices: Any,
    ) -> pd.DataFrame:
        """Ask for this view's rows of a table.

        Parameters:
            name: A table's name, or what `tastebook.table` declared.
            level: A level, several, or `"all"`. None is the data set's headline, here and below.
            metric: The same for the metrics of ratings. Pairs always have their accuracy.
            ties: The same for tie rules.
            validation: As for `datasets`.
            choices: Any other choice of `results.table`.

        Returns:
            A DataFrame for the plot functions, and for `describe`, `caption` and `tabulate`.
        """
        allowed, parts = self.source.choices(name), []
        if not {"dataset", "split"} <= set(allowed):
            return self.rows(name, **choices)
        # Each data set has its own headline, so each is asked for apart, and only for itself.
        scope = self
        if choices.get("dataset") is not None:
            names = known_names("dataset", choices["dataset"], dataset_names(self.info.datasets))
            if not names:
                return self.rows(name, **choices)
            scope = self._but(infos=[info for info in self.info.datasets if any(map(info.goes_by, names))])
            del choices["dataset"]
        for view in scope.datasets(validation=validation):
            headline = view.dataset.headline
            metrics = [self.source.metric(one or headline.metric).name for one in as_list(metric) if one != "all"]
            metrics = metrics if view.dataset.kind == "ratings" else []
            asked = {"level": level, "metric": metrics if metric and metrics else None, "ties": ties}
            wanted = {key: value for key, value in asked.items() if key in allowed and value != "all"}
            rows = view.rows(name, **wanted, **choices)
            for column, given, usual in zip(Measure._fields, (level, metric, ties), headline, strict=True):
                if given is None and column in rows and (rows[column] == usual).any():
                    rows = where(rows, **{column: usual})
            parts.append(view.ordered(rows, next(iter(metrics), None)) if "model" in rows else rows)
        table = pd.concat(parts, ignore_index=True)
        # concat drops attrs that differ, as they do where ratings took a metric and pairs none.
        table.attrs = max((part.attrs for part in parts), key=lambda attrs: len(attrs["choices"]))
        return table

    def first(
        self, table: pd.DataFrame, *, models: int | None = None, groups: int | None = None, named: str = ""
    ) -> pd.DataFrame:
        """Keep as much of a table as one figure can show, without the rows that have no value.

        Parameters:
            table: Rows of a table.
            models: The most models. The study's `focus` is always among them.
            groups: The most groups. An attribute is kept whole, or not at all.
            named: A text. Every model that it names is kept.

        Returns:
            The first rows that fit.
        """
        table = table.dropna(subset="value")
        if models is not None:
            found = list(table["model"].unique())
            kept = [one for one in found if one == self.focus or re.search(rf"(?<!\w){re.escape(one)}(?!\w)", named)]
            table = table[table["model"].isin(list(dict.fromkeys([*kept, *found]))[: max(models, len(kept))])]
        if groups is not None:
            sizes = table.groupby("attribute", sort=False)["group"].nunique()
            fitting = sizes[sizes <= groups].cumsum() <= groups
            table = table[table["attribute"].isin(fitting.index[fitting])]
        return table

    def anchor(self, metric: str | Metric | None = None) -> str | None:
        """Name the model that others are set against in a place.

        Parameters:
            metric: The metric that decides who leads.

        Returns:
            The name of the study's reference if it has a value here, else the leader's, else None.
        """
        ranked = list(self.best_first(self.table("metrics", metric=metric))["model"])
        label = self.reference if self.reference in ranked else next(iter(ranked), None)
        return next((name for name in self.models if self.labels[name] == label), None)

    def leaders(self, most: int) -> list[str]:
        """Name the best models of a place, by its headline.

        Parameters:
            most: How many. The study's `focus` is always among them.

        Returns:
            Their names, best first.
        """
        names = {self.labels[name]: name for name in self.models}
        return [names[label] for label in self.first(self.ranking(), models=most)["model"]]

    def name(self, *words: str) -> str:
        """Name a file after a view of one data set, or after a place.

        Parameters:
            words: What the name begins with.

        Returns:
            A name that is safe in a path, and differs between places.
        """
        return slug(*words, self.dataset.name, *filter(None, [self.split]))

    def describe(self, table: pd.DataFrame, form: str = "") -> str:
        """Say what a table means.

        Parameters:
            table: Rows from this view's `table`.
            form: Another wording, where the table has several.

        Returns:
            Plain text, with a blank line between paragraphs. It is empty where there is nothing to say.
        """
        return "\n\n".join(self._worded(describes, table, form))

    def caption(self, table: pd.DataFrame, form: str = "") -> str:
        """Caption the plot of a table.

        Parameters:
            table: The rows that are drawn.
            form: Another wording, where the plot has several.

        Returns:
            Plain text that gives the measure, n and the kind of interval.
        """
        return " ".join(self._worded(captions, table, form))

    def tabulate(self, table: pd.DataFrame, form: str = "", *, fold: str = "") -> list[Block]:
        """Lay a table out for reading.

        Parameters:
            table: Rows from this view's `table`.
            form: Another layout, where the table has several.
            fold: Words to fold it away under.

        Returns:
            Something for `show`.
        """
        known = form or any(name == table.attrs.get("table") for name, _ in tabulates.known)
        blocks = self._worded(tabulates, table, form) if known else [plain_grid(table)]
        return [
            replace(block, folded=f"{fold or 'The same'}, {block.folded}" if block.folded else fold)
            if isinstance(block, Grid)
            else block
            for block in blocks
        ]

    def _worded(self, verb: Verb, table: pd.DataFrame, form: str) -> Iterator[Any]:
        if not table.attrs.get("of_a_view"):
            raise InputError('These rows did not come from a view. Ask for them with, say, place.table("metrics").')
        name = table.attrs["table"]
        if not (forms := [known for other, known in verb.known if other == name]):
            raise InputError(f'tastebook has no such words for the table "{name}". Pass your own text to show.')
        for function, per, kind in verb.known[name, known_names("form", form, forms)[0]]:
            views = [self] if per == "study" else self.places(kind) if per == "place" else self.datasets(kind)
            parts = [(view, table if per == "study" else view._own(table)) for view in views]
            parts = [(view, rows) for view, rows in parts if per == "study" or len(rows)]
            for view, rows in parts:
                for said in function(view, rows):
                    yield f"{view.title}. {said}" if verb is describes and len(parts) > 1 else said

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return where(
            table, dataset=self.dataset.name, **({"split": self.split} if self.split and "split" in table else {})
        )
