"""The one way from files or DataFrames to tables in tastebook's layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tastebook.core.errors import InputError, quoted
from tastebook.core.study import Kind
from tastebook.study import limits
from tastebook.study.readers import benchmarks, formats, ordinary, predicted
from tastebook.study.readers.sources import sources
from tastebook.study.schema import DatasetSpec, File
from tastebook.study.table import SOURCE, Judgements, Log, Origin, Table

_SPLIT_IN_NAME = re.compile(
    r"(?:^|[-_.=])(train|(?:test|validation|valid|val|dev)(?:_(?:unique|seen|unseen))?)(?=[-_.]|$)"
)


def _tables(files: Sequence[File], log: Log) -> Iterator[tuple[Table, File]]:
    for file in files:
        if file.frame is not None:
            found = iter([formats.from_frame(file.frame, file.path)])
        else:
            found = (formats.parse(source, file, log) for source in sources(file.path, log))
        filled = False
        for table in found:
            if len(table):  # a shard may have been dealt no rows
                filled = True
                yield replace(table, decimal=file.decimal or table.decimal), file
        if not filled:
            raise InputError(f"{file.path}: has a header but no rows. Did the job that wrote it finish?")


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
    decimal = first.decimal if len({table.decimal for table in tables}) == 1 else None
    return replace(first, frame=pd.concat(frames), name=name, decimal=decimal)


def _with_splits(parts: list[tuple[Table, File]], by_name: bool, log: Log) -> list[Table]:
    """Give a table with no split column the declared split, or with `by_name` the one in its file's name."""
    found: list[tuple[Table, str | None]] = []
    for table, file in parts:
        path = Path(table.name.lower())
        named = _SPLIT_IN_NAME.search(path.name) or _SPLIT_IN_NAME.fullmatch(path.parent.name.removeprefix("split="))
        if file.split and "split" in table:
            raise InputError(f"{table.name}: has a split column, and `split` is declared for it too. Keep one.")
        found.append((table, file.split or (named[1] if named and by_name and "split" not in table else None)))
    if any(split for _, split in found):
        if lacking := [table.name for table, split in found if not split and "split" not in table]:
            raise InputError(f"{lacking[0]}: its name gives no split, but the other files' do. Declare its `split`.")
        log.add(
            "note", "splits_by_file", f"Splits by file: {quoted(dict.fromkeys(split for _, split in found if split))}."
        )
    return [table.having(table.frame.assign(split=split)) if split else table for table, split in found]


def _same(a: File, b: File) -> bool:
    if a.frame is not None or b.frame is not None:
        return a.frame is b.frame
    return Path(a.path).resolve() == Path(b.path).resolve() and a.sheet == b.sheet


def _gold(files: list[File], predictions: Sequence[File], log: Log) -> Judgements:
    parts, name = list(_tables(files, log)), files[0].path
    if benchmark := benchmarks.recognise(*parts[0]):
        if other := [table.name for table, file in parts if benchmarks.recognise(table, file) != benchmark]:
            raise InputError(f"{other[0]}: is not in the format of {benchmark}, as the other files are. Leave it out.")
        tables = _with_splits(parts, benchmark in benchmarks.NAMED_BY_SPLIT or len(parts) > 1, log)
        found = benchmarks.as_judgements(benchmark, _joined(tables, name, same_columns=False), files[0], log)
        found.users, found.items = (
            [ordinary.flattened(table, log) for table in side] for side in (found.users, found.items)
        )
        found.origin = Origin(
            {"original_score", "label_0", "label_1", "vote_type"},
            found.table if len(found.table) == len(tables[0]) else None,
        )
        return found
    read = [
        ordinary.judgements(table, file, [other for other in predictions if _same(file, other)], log)
        for table, file in parts
    ]
    tables = _with_splits([(one.table, file) for one, (_, file) in zip(read, parts, strict=True)], len(parts) > 1, log)
    users, items = (
        [_joined(side, name)] if side else []
        for side in ([t for one in read for t in one.users], [t for one in read for t in one.items])
    )
    origin = Origin(read[0].origin.human, read[0].origin.keys if len(parts) == 1 else None)
    return Judgements(_joined(tables, name), read[0].kind, users, items, read[0].labels, origin)


def read_judgements(spec: DatasetSpec, predictions: Sequence[File], log: Log) -> Judgements:
    """`predictions` are the data set's prediction files, any of which may be the gold file itself."""
    found = _gold(spec.files, predictions, log)
    if not any(file.order for file in predictions):
        found.origin = replace(found.origin, keys=None)  # so that the table's memory is freed
    for file, key, tables in ((spec.users, "user_id", found.users), (spec.items, "item_id", found.items)):
        if file:
            tables.append(
                _joined([ordinary.attributes(table, file, key, log) for table, _ in _tables([file], log)], file.path)
            )
    return found


def read_embeddings(file: File, log: Log) -> Table:
    return _joined([ordinary.embeddings(table, file, log) for table, _ in _tables([file], log)], file.path)


def read_predictions(
    files: list[File], name: str | None, spec: DatasetSpec, kind: Kind | None, origin: Origin, log: Log
) -> Table:
    """`name` is the model's, if it was given one. `kind` is None if the judgements could not be read."""
    tables = []
    for table, file in _tables(files, log):
        human = origin.human if any(_same(file, gold) for gold in spec.files) else ()
        found = benchmarks.as_predictions(table, file)
        if found is None:
            found = predicted.predictions(table, file, name, kind != "ratings", replace(origin, human=human), log)
        declared = {key: value for key, value in (("run", file.run), ("split", file.split)) if value}
        if twice := [key for key in declared if key in found]:
            raise InputError(
                f"{table.name}: has a {twice[0]} column, and `{twice[0]}` is declared for it too. Keep one."
            )
        tables.append(found.having(found.frame.assign(**declared)))
    return _joined(tables, files[0].path)
