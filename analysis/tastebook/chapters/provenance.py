"""Where did the numbers come from?

This chapter lays out what a reader needs to repeat a study: the files that were read, the rows
that each model was scored on, the settings and the software. It also links the result tables.
The rows come from `analyses/provenance.py`.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Result, Tables
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Cell, Downloads, FormattedTable
from tastebook.render.rows import records
from tastebook.subset import Source, Subset

_COVERAGE_HEADINGS = ["Fingerprint", "Judgements scored", "Predictions used", "Runs", "Tied"]
_STATUS_LABELS = {"scored on query rows": "scored, without the examples"}


def provenance(source: Source) -> "Provenance":
    """Gather the files, rows, settings and software behind the results.

    Parameters:
        source: The `Results`, or a `View`.

    Returns:
        A result with `summary()` and `table()`. Its `values` are rows of the `coverage` table,
        and it also has the tables `inputs`, `settings` and `versions`.

    Example:
        >>> list(tastebook.provenance(tastebook.load()).settings)
        ['name', 'value']
    """
    subset = source.view()
    return Provenance(
        subset,
        values=subset.table("coverage"),
        inputs=subset.table("inputs"),
        settings=subset.table("settings"),
        versions=subset.table("versions"),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Provenance(Result):
    """The rows that each model was scored on, and the study's inputs, settings and software."""

    inputs: pd.DataFrame
    settings: pd.DataFrame
    versions: pd.DataFrame

    def summary(self) -> str:
        """Say how many files or folders the results were computed from."""
        if self.inputs.empty:
            return "These results were computed from tables in memory, and no file was read."
        if (self.inputs["name"] == self.inputs["source"]).all():
            inputs = pluralise(len(self.inputs), "file")
        else:
            inputs = pluralise(len(self.inputs), "input")
        return f"These results were computed from {inputs}."

    def table(self) -> Tables:
        """Lay out, for each split, the rows that each model was scored on."""
        tables = [table_of_coverage(part.subset, part.values) for part in self.each_split()]
        return Tables(tables, self.subset)

    def inputs_table(self) -> Tables:
        """Lay out each input's name, hash and size."""
        return Tables([table_of_inputs(self.inputs)], self.subset)

    def settings_table(self) -> Tables:
        """Lay out the study's settings."""
        return Tables([table_of_settings(self.settings)], self.subset)

    def versions_table(self) -> Tables:
        """Lay out the version of each package."""
        return Tables([table_of_versions(self.versions)], self.subset)

    def downloads(self) -> "ResultFiles":
        """List the result tables that a build writes. This computes every one of them."""
        return result_files(self.subset, self.subset.table("downloads"))


@dataclass(frozen=True, eq=False, repr=False)
class ResultFiles(Result):
    """The result tables that have any rows. `values` has each one's name and description."""

    def summary(self) -> str:
        """Say how many tables there are."""
        return f"The results fill {pluralise(len(self.values), 'table')}."

    def table(self) -> Tables:
        """Lay out a link to each table, with what it holds."""
        links = [(row.name, row.value) for row in records(self.values)]
        return Tables([Downloads(links)], self.subset)


def result_files(subset: Subset, downloads: pd.DataFrame) -> ResultFiles:
    """Keep the rows of the `downloads` table whose own table is not empty in this subset."""
    has_rows = [len(subset.rows(name)) > 0 for name in downloads["name"]]
    return ResultFiles(subset, downloads.loc[has_rows])


def table_of_coverage(split: Subset, coverage: pd.DataFrame) -> FormattedTable:
    """Lay out one split's rows of the `coverage` table."""
    caption = (
        f"What was scored {place(split)}. In this table, models with the same "
        "fingerprint were scored on the same judgements. “Predictions used” shows how many of "
        "the predictions that a model supplied were used, over all splits."
    )
    header = ["Model", "Status", *_COVERAGE_HEADINGS]
    rows = []
    for row in records(coverage):
        status = _STATUS_LABELS.get(row.status, row.status)
        rows.append([row.model, status, *_coverage_cells(row)])
    return FormattedTable(caption, header, rows, text_columns=3)


def _coverage_cells(row: Any) -> list[str]:
    if pd.isna(row.rows):  # The model was not run on this split.
        return [words.NO_VALUE] * len(_COVERAGE_HEADINGS)
    return [
        row.rows_digest,
        f"{row.rows_scored:,} of {row.rows:,}",
        f"{row.rows_used:,} of {row.rows_read:,}",
        str(row.n_runs),
        words.share(row.tied_share),
    ]


def table_of_inputs(inputs: pd.DataFrame) -> FormattedTable:
    """Lay out rows of the `inputs` table."""
    rows = []
    for row in records(inputs):
        sha256 = Cell("", detail=row.sha256)  # A detail is set small, so that 64 digits fit.
        rows.append([row.name, sha256, words.whole(row.size)])
    header = ["File", "SHA-256", "Bytes"]
    return FormattedTable(
        "Every file that was read, with its hash and its size.", header, rows, text_columns=2
    )


def table_of_settings(settings: pd.DataFrame) -> FormattedTable:
    """Lay out rows of the `settings` table."""
    caption = (
        "The settings behind these results, under their names in the study file. An uncertainty "
        "of “two-way” asks for intervals that allow for the sampling of both raters and images, "
        "where the data permits. A model can have its own rule for missing predictions, which the "
        "audit then reports."
    )
    return FormattedTable(caption, ["Setting", "Value"], records(settings), text_columns=2)


def table_of_versions(versions: pd.DataFrame) -> FormattedTable:
    """Lay out rows of the `versions` table."""
    caption = "The software that made this report."
    return FormattedTable(caption, ["Package", "Version"], records(versions), text_columns=2)
