"""The one way from files or DataFrames to tables in tastebook's layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tastebook.core.errors import InputError, Problems, quoted
from tastebook.core.study import Kind
from tastebook.study import limits, values
from tastebook.study.readers import benchmarks, formats, ordinary, predicted
from tastebook.study.readers.sources import sources
from tastebook.study.readers.splits import released_split, splits_by_name
from tastebook.study.schema import DatasetSpec, File
from tastebook.study.table import SOURCE, Judgements, Log, Origin, Table


class _Part(NamedTuple):
    table: Table
    file: File
    log: Log


def _parse(file: File, log: Log) -> list[Table]:
    if file.frame is not None:
        tables = [formats.from_frame(file.frame, file.path)]
    else:
        tables = [formats.parse(source, file, log) for source in sources(file.path, log)]
    if not (tables := [table for table in tables if len(table)]):  # a shard may have been dealt no rows
        raise InputError(f"{file.path}: has a header but no rows. Did the job that wrote it finish?")
    return tables


def _parts(files: Sequence[File], log: Log) -> list[_Part]:
    parts, problems = [], Problems()
    for file in files:
        with problems.gather():
            own = replace(log, file=Path(file.path).absolute().name)
            parts += [_Part(table, file, own) for table in _parse(file, own)]
    problems.raise_any()
    return parts


def _joined(tables: Sequence[Table], name: str, *, same_columns: bool = True) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    limits.check(name, sum(map(len, tables)), limits.ROWS, "rows", "Evaluate it in parts.")
    for table in tables[1:] if same_columns else ():
        if differing := (set(table.columns) ^ set(first.columns)) - {"k", "draw"}:
            raise InputError(
                f"{table.name} and {first.name} are read as parts of one table, but only one of them has "
                f"{quoted(sorted(differing))}. Point at files of one kind, as with a pattern such as part-*.csv."
            )
    frames = [table.frame if SOURCE in table else table.frame.assign(**{SOURCE: table.name}) for table in tables]
    if len({tuple(map(str, frame.dtypes)) for frame in frames}) > 1:  # joining ints with floats would lose digits
        frames = [frame.astype(object) for frame in frames]
    marks = {table.decimal for table in tables}
    return replace(first, frame=pd.concat(frames), name=name, decimal=first.decimal if len(marks) == 1 else None)


def _declared(table: Table, file: File) -> Table:
    """Apply what the study says of one file, before that file is joined with others."""
    columns = {key: value for key, value in (("run", file.run), ("split", file.split)) if value}
    if twice := [key for key in columns if key in table]:
        raise InputError(f"{table.name}: has a {twice[0]} column, and `{twice[0]}` is declared for it too. Keep one.")
    frame = table.frame.assign(**columns)
    if file.labels and "label" in table:
        frame["label"] = values.relabelled(table, file.labels).array
    return table.having(frame)


def _with_splits(tables: list[Table], log: Log, *, released: bool = False) -> list[Table]:
    """Give the tables that have no split the one in their file's name."""
    bare = [table.name for table in tables if "split" not in table]
    found = (
        list(map(released_split, bare)) if released else splits_by_name(bare) if len(bare) > 1 else [None] * len(bare)
    )
    if not any(found) and len(bare) in (0, len(tables)):
        return tables
    splits = dict(zip(bare, found, strict=True))
    if lacking := [name for name, split in splits.items() if not split]:
        raise InputError(f"{lacking[0]}: its name gives no split, but the other files have one. Declare its `split`.")
    log.add("note", "splits_by_file", f"The files' names give the splits {quoted(dict.fromkeys(found))}.")
    return [
        table if "split" in table else table.having(table.frame.assign(split=splits[table.name])) for table in tables
    ]


def _same(a: File, b: File) -> bool:
    if a.frame is not None or b.frame is not None:
        return a.frame is b.frame
    return Path(a.path).resolve() == Path(b.path).resolve() and a.sheet == b.sheet


def _benchmark(benchmark: str, parts: list[_Part]) -> Judgements:
    _, file, log = parts[0]
    if other := [part.table.name for part in parts if benchmarks.recognise(part.table, part.file) != benchmark]:
        raise InputError(f"{other[0]}: is not in the format of {benchmark}, as the other files are. Leave it out.")
    tables = [_declared(part.table, part.file) for part in parts]
    tables = _with_splits(tables, log, released=benchmark in benchmarks.NAMED_BY_SPLIT)
    found = benchmarks.as_judgements(benchmark, _joined(tables, file.path, same_columns=False), file, log)
    found.table = _declared(found.table, file.model_copy(update={"run": None, "split": None}))
    found.users, found.items = (
        [ordinary.flattened(table, log) for table in side] for side in (found.users, found.items)
    )
    ordered = found.table if len(found.table) == len(tables[0]) else None
    found.origin = Origin({"original_score", "label_0", "label_1", "vote_type"}, ordered)
    return found


def _gold(files: list[File], predictions: Sequence[File], log: Log) -> Judgements:
    parts, name = _parts(files, log), files[0].path
    if benchmark := benchmarks.recognise(parts[0].table, parts[0].file):
        return _benchmark(benchmark, parts)
    read = [
        ordinary.judgements(table, file, [other for other in predictions if _same(file, other)], own)
        for table, file, own in parts
    ]
    tables = _with_splits([_declared(one.table, part.file) for one, part in zip(read, parts, strict=True)], log)
    users, items = [table for one in read for table in one.users], [table for one in read for table in one.items]
    origin = replace(read[0].origin, keys=read[0].origin.keys if len(parts) == 1 else None)
    return Judgements(
        _joined(tables, name),
        read[0].kind,
        [_joined(users, name)] if users else [],
        [_joined(items, name)] if items else [],
        origin,
    )


def read_judgements(spec: DatasetSpec, predictions: Sequence[File], log: Log) -> Judgements:
    """`predictions` are the data set's prediction files, any of which may be the gold file itself."""
    problems, described = Problems(), {}
    with problems.gather():
        found = _gold(spec.files, predictions, log)
    for key, file in (("user_id", spec.users), ("item_id", spec.items)):
        with problems.gather():
            if file:
                tables = [ordinary.attributes(part.table, file, key, part.log) for part in _parts([file], log)]
                described[key] = [_joined(tables, file.path)]
    problems.raise_any()
    found.users += described.get("user_id", [])
    found.items += described.get("item_id", [])
    return found


def read_embeddings(file: File, log: Log) -> Table:
    return _joined([ordinary.embeddings(*part) for part in _parts([file], log)], file.path)


def read_predictions(
    files: list[File], name: str | None, spec: DatasetSpec, kind: Kind | None, origin: Origin, log: Log
) -> Table:
    """`name` is the model's, if it was given one. `kind` is None if the judgements could not be read."""
    tables = []
    for table, file, own in _parts(files, log):
        human = origin.human if any(_same(file, gold) for gold in spec.files) else ()
        found = benchmarks.as_predictions(table, file)
        if found is None:
            found = predicted.predictions(table, file, name, kind != "ratings", replace(origin, human=human), own)
        tables.append(_declared(found, file))
    return _joined(tables, files[0].path)
