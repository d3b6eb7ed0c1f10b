"""The one way from a file or a DataFrame to a table in tastebook's layout."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.core.study import InputFile, Kind
from tastebook.study.bytes import read_bytes
from tastebook.study.schema import DatasetSpec, File
from tastebook.study.table import Log, Table


@dataclass(eq=False)
class Judgements:
    table: Table
    kind: Kind
    users: list[Table] = field(default_factory=list)
    items: list[Table] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)


def _read(file: File, log: Log, *needs: set[str]) -> Table:
    frame, path = file.frame, Path(file.path)
    if frame is None:
        content = read_bytes(path)
        log.inputs.append(InputFile(path.name, hashlib.sha256(content).hexdigest(), len(content)))
        try:
            if path.suffix == ".parquet":
                frame = pd.read_parquet(path)
            elif path.suffix == ".json":
                frame = pd.DataFrame(json.loads(content), dtype=object)
            elif path.suffix == ".jsonl":
                frame = pd.DataFrame(map(json.loads, content.splitlines()), dtype=object)
            else:
                frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        except ValueError as error:
            raise InputError(f"{path}: cannot be read ({error}). Save it as CSV, Parquet or JSON.") from None
    if not any(columns <= set(frame.columns) for columns in needs):
        raise InputError(f"{path}: needs the columns {quoted(sorted(needs[0]))}. Rename them.")
    first = 2 if path.suffix == ".csv" else 1
    return Table(frame.set_axis(pd.RangeIndex(first, first + len(frame))), file.path)


def read_judgements(spec: DatasetSpec, log: Log) -> Judgements:
    table = _read(spec.files[0], log, {"item_id", "rating"}, {"item_a", "item_b", "label"})
    users = [_read(spec.users, log, {"user_id"})] if spec.users else []
    items = [_read(spec.items, log, {"item_id"})] if spec.items else []
    return Judgements(table, "ratings" if "rating" in table else "pairs", users, items)


def read_predictions(files: list[File], spec: DatasetSpec, log: Log) -> Table:
    return _read(files[0], log, {"item_id", "score"}, {"pair_id", "score_a", "score_b"}, {"pair_id", "label"})


def read_embeddings(file: File, log: Log) -> Table:
    return _read(file, log, {"item_id", "embedding"})
