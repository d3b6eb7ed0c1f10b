"""The public face of a study's results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tastebook.analyses import catalogue
from tastebook.chapters.common.verdict import verdict
from tastebook.chapters.paper.files import paper_files
from tastebook.core.columns import HEADLINE_COLUMNS, TEXT
from tastebook.core.errors import InputError, as_list, known_names, suggest
from tastebook.core.metric import Metric
from tastebook.core.study import Kind, ModelInfo
from tastebook.engine.options import request
from tastebook.engine.table_spec import TableSpec
from tastebook.engine.tasks import Engine
from tastebook.render import html, words
from tastebook.render.blocks import Block, Heading, Notices, Text
from tastebook.render.rows import records
from tastebook.results.view import View
from tastebook.stats.metrics import BUILT_IN, resolve
from tastebook.study.schema import StudySpec
from tastebook.subset import Names


def _declared(name: str | TableSpec) -> TableSpec:
    if isinstance(name, TableSpec):
        return name
    if name not in catalogue.TABLES:
        raise InputError(f'There is no table "{name}". {suggest(name, catalogue.TABLES)}')
    return catalogue.TABLES[name]


class Results:
    """The tables of one study. Each is an attribute, is computed on first use, and is returned as a copy.

    Printing it gives the verdict, and Jupyter shows the ranking too. `evaluate` and `load` make one.

    Parameters:
        engine: The aligned study, which tastebook supplies.
        spec: Its settings.

    Returns:
        The results, of which nothing is computed yet.

    Example:
        >>> results = tastebook.load()
        >>> results.table("subgroups", by="age", bands=[40], split="test_seen")["group"].unique().tolist()
        ['under 40', '40 and over'...]
        >>> print(results.to_markdown("pairs"))
        | Model | ...
    """

    def __init__(self, engine: Engine, spec: StudySpec) -> None:
        self.engine, self.info, self.spec = engine, engine.info, spec
        self.shown: Sequence[ModelInfo] | None = None
        self.keep_order = False
        self.for_site = True
        self._metrics = {metric.name: metric for metric in self.info.metrics}
        self._tables: dict[tuple[object, ...], pd.DataFrame] = {}

    def __getstate__(self) -> dict[str, Any]:
        """What a notebook's kernel is handed: no predictor, and no table whose declaration it lacks."""
        tables = {key: table for key, table in self._tables.items() if isinstance(key[0], str)}
        return vars(self) | {"spec": None, "_tables": tables}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in catalogue.TABLES:
            raise AttributeError(f"Results has no table or attribute {name!r}")
        return self.table(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *catalogue.TABLES]

    def table(self, name: str | TableSpec, /, **choices: Any) -> pd.DataFrame:
        """Return a result table, exact and under the models' own names.

        Parameters:
            name: The table's name, or what `tastebook.table` declared.
            choices: `dataset`, `split`, `models`, `level`, `metric`, `ties` or another column select rows, by a value
                or a list, and change no number. `metric` may be one that the study lacks. A table's own choices, such
                as `by`, `bands`, `min_group_size` and `baseline`, change what is computed. None is no choice.

        Returns:
            A DataFrame. Its `attrs` tell the plot functions the models' colours, and whether the data is simulated.
        """
        declared, models = _declared(name), self.info.models
        for metric in as_list(choices.get("metric")):
            if isinstance(metric, Metric):
                self.metric(metric)
        asked = request(declared, self.engine, choices, self._metrics.values())
        metrics = [metric.name if metric.name in BUILT_IN else metric for metric in asked.metrics]
        usual = set(asked.metrics) <= set(self._usual(declared))
        key = (
            declared.name if declared.built_in else declared,
            repr(asked.computing),
            *(() if usual else metrics),
        )
        if key not in self._tables:
            wanted = self._usual(declared) if usual else asked.metrics
            computed = self.engine.table(declared, wanted, asked.computing)
            self._tables[key] = self._with_headlines(computed) if declared.built_in else computed
        table = asked.select(self._tables[key])
        table.attrs = {
            "simulated": self.info.simulated,
            "models": [model.name for model in models],
            "colours": {model.name: model.colour for model in models if model.colour},
            "metrics": {
                name: [metric.label, metric.lower_is_better]
                for name, metric in self._metrics.items()
            },
            "labels": {
                name: self.info.label(name)
                for name in (
                    *(one.name for one in self.info.datasets),
                    *(name for _, name in self.info.labels),
                )
                if self.info.labels
            },
            "table": declared.name,
            "choices": asked.computing if declared.built_in else {},
        }
        return table

    def _with_headlines(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with the columns that name each data set's headline measure filled in."""
        for field, column in HEADLINE_COLUMNS.items():
            if column in table:
                headlines = {
                    info.name: getattr(info.headline, field) for info in self.info.datasets
                }
                table = table.assign(**{column: table["dataset"].map(headlines).astype(TEXT)})
        return table

    def _usual(self, declared: TableSpec) -> tuple[Metric, ...]:
        return request(declared, self.engine, {}, ()).metrics

    def published(self, name: str | TableSpec, /, **choices: Any) -> pd.DataFrame:
        """A table as it may be published."""
        declared = _declared(name)
        if self.for_site and not self.info.per_user_detail and "for_site" in declared.computing:
            choices["for_site"] = True
        table = self.table(name, **choices)
        if self.info.per_user_detail or declared.publish == "whole":
            return table
        if not callable(declared.publish):
            raise InputError(
                f'The table "{declared.name}" is never published, so no view has it. Use results.table.'
            )
        published = declared.publish(
            table, choices.get("min_group_size") or self.info.settings.min_group_size
        )
        published.attrs = table.attrs
        return published

    def choices(self, name: str | TableSpec) -> list[str]:
        return _declared(name).choices

    def metric(self, metric: str | Metric) -> Metric:
        """Find a metric by name. One that is passed as a value can be named from then on."""
        (found,) = resolve(
            [metric], self._metrics.values() if isinstance(metric, str) else self.info.metrics
        )
        if found.name not in BUILT_IN:
            self._metrics[found.name] = found
        return found

    def thumbnails(self, dataset: str, items: Sequence[str]) -> dict[str, bytes]:
        from tastebook.results.thumbnails import thumbnails

        return thumbnails(
            next(
                aligned_split.dataset
                for aligned_split in self.engine.aligned_splits
                if aligned_split.dataset.name == dataset
            ),
            items,
        )

    def view(self, *, dataset: Names = None, split: Names = None, models: Names = None) -> View:
        """Look at the results as a reader would.

        Parameters:
            dataset: A data set's name, or several. None is all, here and below.
            split: A scored split's name, or several.
            models: A model's name, or several.

        Returns:
            A `View`.
        """
        return View(self, self.shown, keep_order=self.keep_order).view(
            dataset=dataset, split=split, models=models
        )

    def places(self, kind: Kind | None = None, *, validation: bool = True) -> list[View]:
        """List the scored splits.

        Parameters:
            kind: `"ratings"` or `"pairs"`, for those alone.
            validation: False leaves out validation splits where there are others.

        Returns:
            A `View` of each.
        """
        return self.view().places(kind, validation=validation)

    def paper_files(self) -> dict[str, str]:
        exact = object.__new__(Results)  # a copy that shares the tables
        vars(exact).update(vars(self), for_site=False)
        from tastebook.chapters.every_chapter import paper_tables

        return paper_files(exact.view(), paper_tables(exact.view()))

    def _paper_table(self, name: str | None, *suffixes: str) -> str:
        files = self.paper_files()
        names = [file.removesuffix(".md") for file in files if file.endswith(".md")]
        main = [one for one in names if one.startswith(("ratings-", "pairs"))]
        (name,) = known_names("name", name or next(iter(main), "ratings"), names)
        return next(files[name + suffix] for suffix in suffixes if name + suffix in files)

    def to_latex(self, name: str | None = None, *, intervals: bool = False) -> str:
        """Give a paper's table as LaTeX.

        Parameters:
            name: The name that it has in `tables/`, such as `"pairs"`. By default, the first table of all models.
            intervals: Whether to set each interval under its value.

        Returns:
            The text of a table that needs `booktabs`.
        """
        return self._paper_table(name, ".intervals.tex" if intervals else ".tex", ".tex")

    def to_markdown(self, name: str | None = None) -> str:
        """Give a paper's table as Markdown.

        Parameters:
            name: As for `to_latex`.

        Returns:
            The text of the table, with its intervals and its caption.
        """
        return self._paper_table(name, ".md")

    def _title(self) -> str:
        return f"{self.info.title} (simulated data)" if self.info.simulated else self.info.title

    def __repr__(self) -> str:
        verdicts = [
            f"{place.title}: {verdict(place, place.table('metrics'))}" for place in self.places()
        ]
        serious = records(self.view().table("findings", severity="serious"))
        return "\n".join([self._title(), *verdicts, *map(words.finding, serious)])

    def _repr_html_(self) -> str:
        blocks: list[Block] = [
            Text(self._title()),
            Notices(self.view().table("findings", severity="serious")),
        ]
        for place in self.places(validation=False):
            table = place.table("metrics")
            blocks += [
                Heading(place.title),
                Text(verdict(place, table)),
                *place.tabulate(table, "ranking"),
            ]
        markup = "".join(
            html.render(block, links=False, simulated=self.info.simulated) for block in blocks
        )
        return f'<div class="tb">{html.style()}{markup}</div>'
