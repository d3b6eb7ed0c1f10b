"""Finished tables on disk, so that each of a book's notebooks need not read and align the study again."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter

from tastebook.core.study import StudyInfo
from tastebook.results.tables import Results


def save_snapshot(results: Results, names: Iterable[str], folder: Path) -> None:
    folder.mkdir()
    for name in names:
        results.table(name).to_parquet(folder / f"{name}.parquet")
    (folder / "info.json").write_bytes(TypeAdapter(StudyInfo).dump_json(results.info))


def open_snapshot(folder: Path, evaluate: Callable[[], Results]) -> Results:
    """`evaluate` is called only for a table that the snapshot lacks."""
    whole = cache(evaluate)

    def table(name: str) -> pd.DataFrame:
        path = folder / f"{name}.parquet"
        return pd.read_parquet(path) if path.exists() else whole().table(name)

    return Results(TypeAdapter(StudyInfo).validate_json((folder / "info.json").read_bytes()), table)
