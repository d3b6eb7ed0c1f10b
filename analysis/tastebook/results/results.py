"""The tables of one study, as `evaluate` and `load` return them.

`Results` computes nothing itself. It checks the caller's choices, asks the engine for the whole
table, remembers that, and returns the chosen rows.
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tastebook.analyses import catalogue
from tastebook.analyses.requirements import NEEDS, why_empty
from tastebook.chapters.common.verdict import verdict
from tastebook.core.columns import HEADLINE_COLUMNS, TEXT
from tastebook.core.errors import InputError, as_list, known_names, suggest
from tastebook.core.metric import Metric
from tastebook.core.study import Kind, ModelInfo
from tastebook.engine.options import Request, request
from tastebook.engine.table_spec import TableSpec
from tastebook.engine.tasks import Engine
from tastebook.render import html, words
from tastebook.render.blocks import Block, Heading, Notices, Text
from tastebook.render.rows import records
from tastebook.results.tidy_rows import tidy_rows
from tastebook.results.view import View
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, resolve
from tastebook.study.schema import StudySpec
from tastebook.subset import Names

_PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_empty_tables = logging.getLogger("tastebook.tables")
# Builds, views and chapters ask for every table that might apply. Only a user's own call is told.
_empty_tables.addFilter(lambda record: not record.pathname.startswith(_PACKAGE_FOLDER))


class Results:
    """The tables of one study. Each is an attribute, and is computed on first use.

    A table is returned as a copy. Printing the results gives the verdict, and Jupyter shows the
    ranking too. `evaluate` and `load` make them.

    Parameters:
        engine: The aligned study, which tastebook supplies.
        spec: Its settings.

    Returns:
        The results, of which nothing is computed yet.

    Example:
        >>> results = tastebook.load()
        >>> groups = results.table("subgroups", by="age", bands=[40], split="test_seen")
        >>> groups["group"].unique().tolist()
        ['under 40', '40 and over'...]
        >>> print(results.to_markdown("pairs"))
        | Model | ...
    """

    def __init__(self, engine: Engine, spec: StudySpec) -> None:
        self.engine = engine
        self.info = engine.info
        self.spec = spec
        # `tastebook figures --model` sets these two, to choose, rename and order the models.
        self.shown: Sequence[ModelInfo] | None = None
        self.keep_order = False
        # A site withholds whatever would give a rater away. A paper's files are exact.
        self.for_site = True
        self._explains_empty_tables = True
        self._extra_metrics = {metric.name: metric for metric in self.info.metrics}
        self._computed: dict[tuple[object, ...], pd.DataFrame] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Return what a notebook's kernel is handed: no predictor, and only built-in tables."""
        built_in = {key: table for key, table in self._computed.items() if isinstance(key[0], str)}
        # What a notebook logs would end up on its page.
        return vars(self) | {"spec": None, "_computed": built_in, "_explains_empty_tables": False}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in catalogue.TABLES:
            raise AttributeError(f"Results has no table or attribute {name!r}")
        table = self.table(name)
        self._explain_if_empty(table, name, {})
        return table

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *catalogue.TABLES]

    # Exact tables

    def table(self, name: str | TableSpec, /, **choices: Any) -> pd.DataFrame:
        """Return a result table, exact and under the models' own names.

        Parameters:
            name: The table's name, or what `tastebook.table` declared.
            choices: `dataset`, `split`, `models`, `level`, `metric`, `ties` or another column
                select rows, by a value or a list, and change no number. `metric` may be one that
                the study lacks. A table's own choices, such as `by`, `bands`, `min_group_size` and
                `baseline`, change what is computed. None is no choice.

        Returns:
            A DataFrame. Its `attrs` tell the plot functions the models' colours, and whether the
            data is simulated. If it is empty, the logger `tastebook.tables` says what it needs.
        """
        spec = _spec_of(name)
        for metric in as_list(choices.get("metric")):
            if isinstance(metric, Metric):
                self.metric(metric)  # from now on it can be found by its name
        chosen = request(spec, self.engine, choices, self._extra_metrics.values())
        table = chosen.select(self._whole_table(spec, chosen))
        table.attrs = self._display_hints()
        # For `compat`, which must tell from some rows alone what they are.
        table.attrs["table"] = spec.name
        table.attrs["choices"] = chosen.computing if spec.built_in else {}
        if isinstance(name, str):
            self._explain_if_empty(table, spec.name, choices)
        return table

    def _explain_if_empty(self, table: pd.DataFrame, name: str, choices: dict[str, Any]) -> None:
        """Log what an empty table needs.

        The record points at the code that asked for the table, so that the logger's filter can
        drop it if that code is tastebook's own.
        """
        # To have no findings is good news, and nothing is lacking.
        if len(table) or name == "findings" or not self._explains_empty_tables:
            return
        message = why_empty(name)
        chosen = [f"{key}={value!r}" for key, value in choices.items() if value is not None]
        if chosen:
            # The study may lack nothing, and the choices may have excluded every row.
            message = (
                f'The table "{name}" has no rows for {", ".join(chosen)}. '
                f"Check these choices, and that the study has {NEEDS[name]}."
            )
        # A warning is the lowest level that Python prints when logging is not set up.
        _empty_tables.warning(message, stacklevel=3)

    def _whole_table(self, spec: TableSpec, chosen: Request) -> pd.DataFrame:
        """Return a table before any rows are selected. It is computed only once."""
        key: list[object] = [spec.name if spec.built_in else spec, repr(chosen.computing)]
        # Any of the study's own metrics is served from one table that has them all.
        metrics = request(spec, self.engine, {}, ()).metrics
        if not set(chosen.metrics) <= set(metrics):
            metrics = chosen.metrics
            key += [metric.name if metric.name in BUILT_IN else metric for metric in metrics]

        if tuple(key) not in self._computed:
            table = self.engine.table(spec, metrics, chosen.computing)
            self._computed[tuple(key)] = self._with_headlines(table) if spec.built_in else table
        return self._computed[tuple(key)]

    def _with_headlines(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with the columns that name each data set's headline measure filled in."""
        for field, column in HEADLINE_COLUMNS.items():
            if column in table:
                headline = {info.name: getattr(info.headline, field) for info in self.info.datasets}
                table = table.assign(**{column: table["dataset"].map(headline).astype(TEXT)})
        return table

    def _display_hints(self) -> dict[str, Any]:
        """Return the colours and labels that a plot function finds in a table's `attrs`."""
        info = self.info
        labelled = []
        if info.labels:
            labelled = [dataset.name for dataset in info.datasets]
            labelled += [name for _, name in info.labels]
        return {
            "simulated": info.simulated,
            "models": [model.name for model in info.models],
            "colours": {model.name: model.colour for model in info.models if model.colour},
            "metrics": {
                name: [metric.label, metric.lower_is_better]
                for name, metric in self._extra_metrics.items()
            },
            "labels": {name: info.label(name) for name in labelled},
        }

    # For an analysis of one's own

    def rows(
        self,
        *,
        dataset: Names = None,
        split: Names = None,
        models: Names = None,
        k: int | Sequence[int] | None = None,
    ) -> pd.DataFrame:
        """Give the scored judgements with the models' predictions, as tidy rows.

        They hold raters' IDs, so publish only what you compute from them. Higher is always better:
        scores or ratings that were declared `lower_is_better` have a minus sign.

        The attributes of users, items and judgements come along. Numbers stay numbers, and no
        answer is null. An item's attribute comes twice for a pair, as in `generator_a` and
        `generator_b`. One whose name is taken gets its unit in front, as in `item_model`.

        Parameters:
            dataset: A data set's name, or several of one kind. None is all, here and below.
            split: A scored split's name, or several.
            models: A model's name, or several.
            k: A few-shot model's number of examples, or several. Other models have a null `k`,
                and are always kept.

        Returns:
            A row for each judgement, model, run, k and draw, with
            `dataset, split, model, run, k, draw, user_id, cluster`. Ratings add
            `item_id, rating, score`. Pairs add
            `item_a, item_b, label, choice, score_a, score_b, credit`, and `ranking` if they come
            from rankings. `credit` follows the headline's tie rule, and is null for a pair that
            the rule does not count.

        Example:
            >>> rows = tastebook.load().rows(split="test_seen")
            >>> rows.columns.tolist()[:8]
            ['dataset', 'split', 'model', 'run', 'k', 'draw', 'user_id', 'cluster']
        """
        chosen = View(self).view(dataset=dataset, split=split, models=models)
        split_names = {info.name: chosen.split_names(info) for info in chosen.dataset_infos}
        scorers = [
            self.engine.scorer(aligned, CORE_METRICS)
            for aligned in self.engine.aligned_splits
            if aligned.split in split_names.get(aligned.dataset.name, ())
        ]
        return tidy_rows(scorers, chosen.models, k)

    def palette(self) -> dict[str, str]:
        """Give the colour that each model has in the report.

        Returns:
            The colours by the models' names, as in `rows`, for seaborn's `palette=`.

        Example:
            >>> results = tastebook.load()
            >>> set(results.metrics["model"]) <= set(results.palette())
            True
        """
        colours: dict[str, str] = {}
        # The second view has any colours that `tastebook figures --model` chose.
        for view in (View(self), self.view()):
            by_label = view.colours()
            colours |= {model.name: by_label[model.label] for model in view.shown_models}
        return colours

    def scalars(self) -> dict[str, float]:
        """Give the values of the `metrics` table as a flat dict, for a training log.

        Returns:
            Floats under keys such as `"test_seen/ours/user/srocc"`. With several data sets, a key
            begins with the data set's name. For pairs, it ends with the tie rule. An undefined
            value is NaN.

        Example:
            >>> gold = pd.DataFrame({"item_id": list("abc"), "rating": [1, 2, 5]})
            >>> mine = pd.DataFrame({"item_id": list("abc"), "score": [1, 3, 4]})
            >>> tastebook.evaluate(gold, {"mine": mine}).scalars()["all/mine/population/srocc"]
            1.0
        """
        kinds = {info.name: info.kind for info in self.info.datasets}
        scalars = {}
        for row in self.table("metrics").to_dict("records"):
            parts = [row["split"], row["model"], row["level"], row["metric"]]
            if len(kinds) > 1:
                parts.insert(0, row["dataset"])
            if kinds[row["dataset"]] == "pairs":
                parts.append(row["ties"])
            scalars["/".join(parts)] = float(row["value"])
        return scalars

    # What a view reads

    def published(self, name: str | TableSpec, /, **choices: Any) -> pd.DataFrame:
        """Return a table as it may be published, by the rule that the table declares."""
        spec = _spec_of(name)
        if self.info.per_user_detail:
            return self.table(name, **choices)
        # Some tables must form their groups differently for a site, before anything is computed.
        if self.for_site and "for_site" in spec.computing:
            choices["for_site"] = True
        table = self.table(name, **choices)
        if spec.publish == "whole":
            return table
        if not callable(spec.publish):
            raise InputError(
                f'The table "{spec.name}" is never published, so no view has it. Use results.table.'
            )
        min_group_size = choices.get("min_group_size") or self.info.settings.min_group_size
        published = spec.publish(table, min_group_size)
        published.attrs = table.attrs
        return published

    def choices(self, name: str | TableSpec) -> list[str]:
        """Return the names of the choices that a table takes."""
        return _spec_of(name).choices

    def metric(self, metric: str | Metric) -> Metric:
        """Find a metric by name. One that is passed as a value can be named from then on."""
        # A value may replace an earlier value of the same name, as when a notebook cell is edited
        # and run again. It may not replace one of the study's.
        rivals = self._extra_metrics.values() if isinstance(metric, str) else self.info.metrics
        resolved = resolve([metric], rivals)[0]
        if resolved.name not in BUILT_IN:
            self._extra_metrics[resolved.name] = resolved
        return resolved

    def thumbnails(self, dataset: str, items: Sequence[str]) -> dict[str, bytes]:
        """Return a small JPEG for each of a data set's items whose image can be read."""
        from tastebook.results.thumbnails import thumbnails  # which imports Pillow

        datasets = {split.dataset.name: split.dataset for split in self.engine.aligned_splits}
        return thumbnails(datasets[dataset], items)

    def view(self, *, dataset: Names = None, split: Names = None, models: Names = None) -> View:
        """Look at the results as a reader would.

        Parameters:
            dataset: A data set's name, or several. None is all, here and below.
            split: A scored split's name, or several.
            models: A model's name, or several.

        Returns:
            A `View`.
        """
        everything = View(self, self.shown, keep_order=self.keep_order)
        return everything.view(dataset=dataset, split=split, models=models)

    def places(self, kind: Kind | None = None, *, validation: bool = True) -> list[View]:
        """Return a view of each split. It is an older name for `view().scored_splits()`."""
        return self.view().places(kind, validation=validation)

    # A paper's tables

    def paper_files(self) -> dict[str, str]:
        """Return the contents of the `tables` folder, by file name."""
        from tastebook.chapters.paper.files import paper_files  # the chapters import matplotlib

        # A notebook's kernel is handed the results without their study file.
        parameters = self.spec.parameters if self.spec else {}
        return paper_files(self._exact_view(), parameters)

    def _exact_view(self) -> View:
        """Return a view for a paper's files, whose groups are not re-formed as a site's are."""
        # A shallow copy, which shares the computed tables. copy.copy would drop some of them,
        # since it goes through __getstate__.
        exact = object.__new__(Results)
        vars(exact).update(vars(self), for_site=False)
        return exact.view()

    def _paper_table_name(self, name: str | None, files: dict[str, str]) -> str:
        """Return the file name of a paper's table, or else of the first table of all models."""
        from tastebook.chapters.paper.files import tables_by_request  # which imports matplotlib

        names = [file.removesuffix(".md") for file in files if file.endswith(".md")]
        requests = [table.name for table in self.info.tables]
        if not name:
            main_tables = [name for name in names if name.startswith(("ratings-", "pairs"))]
            name = main_tables[0] if main_tables else "ratings"
        elif name in requests and name not in names:
            file_names = tables_by_request(self._exact_view())
            if name not in file_names:
                raise InputError(
                    f"tables.{name} has no values. Check that its models were run on its data sets."
                )
            return file_names[name]
        return known_names("name", name, [*names, *requests])[0]

    def to_latex(self, name: str | None = None, *, intervals: bool = False) -> str:
        """Give a paper's table as LaTeX.

        Parameters:
            name: The name that you gave it under `tables` in the study, or that it has in
                `tables/`, such as `"pairs"`. By default, the first table of all models.
            intervals: Whether to set each interval under its value.

        Returns:
            The text of a table that needs `booktabs`.
        """
        files = self.paper_files()
        name = self._paper_table_name(name, files)
        if intervals and f"{name}.intervals.tex" in files:
            return files[f"{name}.intervals.tex"]
        return files[f"{name}.tex"]

    def to_markdown(self, name: str | None = None) -> str:
        """Give a paper's table as Markdown.

        Parameters:
            name: As for `to_latex`.

        Returns:
            The text of the table, with its intervals and its caption.
        """
        files = self.paper_files()
        return files[f"{self._paper_table_name(name, files)}.md"]

    # Printing

    def _title(self) -> str:
        return f"{self.info.title} (simulated data)" if self.info.simulated else self.info.title

    def __repr__(self) -> str:
        view = self.view()
        lines = [self._title()]
        for split in view.scored_splits():
            lines.append(f"{split.title}: {verdict(split, split.table('metrics'))}")
        for finding in records(view.table("findings", severity="serious")):
            lines.append(words.finding(finding))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        view = self.view()
        blocks: list[Block] = [Text(self._title())]
        blocks.append(Notices(view.table("findings", severity="serious")))
        for split in view.test_splits():
            values = split.table("metrics")
            blocks += [Heading(split.title), Text(verdict(split, values))]
            blocks += split.tabulate(values, "ranking")
        return html.standalone(blocks, simulated=self.info.simulated)


def _spec_of(name: str | TableSpec) -> TableSpec:
    """Return a built-in table's spec by its name, or a user's own spec as it is."""
    if isinstance(name, TableSpec):
        return name
    if name not in catalogue.TABLES:
        raise InputError(f'There is no table "{name}". {suggest(name, catalogue.TABLES)}')
    return catalogue.TABLES[name]
