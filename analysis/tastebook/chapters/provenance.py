"""Provenance as tables."""

from typing import Any

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, Downloads, FormattedTable
from tastebook.render.rows import records
from tastebook.render.verbs import tabulates
from tastebook.subset import Subset


@tabulates("downloads", per="study")
def _downloads(view: Subset, table: pd.DataFrame) -> Blocks:
    yield Downloads([(name, what) for name, what in records(table) if len(view.rows(name))])


@tabulates("inputs", per="study")
def _inputs(view: Subset, table: pd.DataFrame) -> Blocks:
    rows = [[row.name, Cell("", row.sha256), words.whole(row.size)] for row in records(table)]
    yield FormattedTable(
        "Every file that was read.", ["File", "SHA-256", "Bytes"], rows, text_columns=2
    )


def _scored(row: Any) -> list[str]:
    if pd.isna(row.rows):
        return [words.NO_VALUE] * 5
    counts = f"{row.rows_scored:,} of {row.rows:,}", f"{row.rows_used:,} of {row.rows_read:,}"
    return [row.rows_digest, *counts, str(row.n_runs), words.share(row.tied_share)]


@tabulates("coverage")
def _rows_scored(place: Subset, table: pd.DataFrame) -> Blocks:
    yield FormattedTable(
        f"The rows of {place.title} that each model was scored on. Equal digests mean the same rows. With few-shot "
        "draws the count is for one draw. Predictions are counted over all splits. “Tied” is the share of a model’s "
        "scores, or pairs, that tie.",
        [place.title, "Status", "Digest", "Rows scored", "Predictions used", "Runs", "Tied"],
        [[row.model, row.status, *_scored(row)] for row in records(table)],
        text_columns=3,
    )


@tabulates("settings", per="study")
def _settings(view: Subset, table: pd.DataFrame) -> Blocks:
    yield FormattedTable(
        "The seed draws the k-shot episodes, and nothing else.",
        ["Setting", "Value"],
        records(table),
        text_columns=2,
    )


@tabulates("versions", per="study")
def _versions(view: Subset, table: pd.DataFrame) -> Blocks:
    yield FormattedTable(
        "The software that made this book.", ["Package", "Version"], records(table), text_columns=2
    )
