"""The one way from a data set's files or DataFrames to tables in tastebook's layout."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tastebook.core.data import TRAIN
from tastebook.core.errors import InputError, Problems, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import benchmarks, formats, judged, keys, limits, names, predicted
from tastebook.io.file_spec import File
from tastebook.io.table import SOURCE, Judgements, Log, Origin, Table
from tastebook.study.schema import DatasetSpec

_RELEASED = re.compile(
    r"(?:pamela_)?(train|(?:test|validation|val)(?:_(?:unique|seen|unseen|v1))?)[-.]"
)
_STAGES = {
    "train",
    "training",
    "test",
    "testing",
    "val",
    "valid",
    "validation",
    "dev",
    "eval",
    "holdout",
}
_FILLER = re.compile(r"\b[0-9a-f]{8,}\b|\.\w+(\.gz)?$")


def released_split(path: str) -> str | None:
    """The split in the name of a benchmark's file."""
    return found[1] if (found := _RELEASED.match(Path(path).name.lower())) else None


def warn_of_two_splittings(paths: list[str], splits: list[str | None], log: Log) -> None:
    """Warn if several folders each hold a training split.

    They are often two ways to split the same rows, so that one's train is the other's test.
    Folders below the split's name, as in train/art/ and train/food/, only hold its shards.
    """
    folders = set()
    for path, split in zip(paths, splits, strict=True):
        if split == TRAIN:
            file = Path(path).absolute()
            named_train = next(
                part for part in (file, *file.parents) if "train" in part.name.lower()
            )
            folders.add(named_train.parent)
    if len(folders) < 2:
        return
    above = Path(os.path.commonpath(folders)).parent
    names = [f"{folder.relative_to(above).as_posix()}/" for folder in sorted(folders)]
    message = (
        f"{len(folders):,} folders each hold a train split, and their files were merged. If they "
        "split the same rows in different ways, test rows are now in train too: point at one folder. "
        f"If they belong together, declare each file's `split`.{UNPUBLISHED}{quoted(names)}."
    )
    log.add("warning", "two_splittings", message)


def splits_by_name(paths: list[str]) -> list[str | None]:
    """Name each file's split by the words that set it apart, or give None throughout for shards of one table."""
    absolute = [str(Path(path).absolute()) for path in paths]
    root = os.path.commonpath(absolute)
    words = [
        re.findall(r"[^\W\d_]+", _FILLER.sub("", path[len(root) :].lower())) for path in absolute
    ]
    shared = set(words[0]).intersection(*words)
    own = [
        [word for word in name if word not in shared and word not in ("of", "part", "shard")]
        for name in words
    ]
    if any(_STAGES.intersection(name) for name in own):
        return [
            TRAIN if {"train", "training"} & set(name) else "_".join(name) or None for name in own
        ]
    stage = [word for word in words[0] if word in shared & _STAGES][-1:]
    if any({"seen", "unseen", "unique"} & set(name) for name in own):
        return ["_".join([*stage, *name]) or None for name in own]
    if stage and any(own):
        raise InputError(
            f"{paths[0]} and the files beside it may be one split or several. Declare each file's `split`, or "
            f"join them with --option split={stage[0]}."
        )
    return [None] * len(paths)


class _Part(NamedTuple):
    """One table of those that a path stands for, with its file's `where` applied."""

    table: Table
    file: File
    log: Log

    @property
    def bare_name(self) -> str:
        """Its file's name without what the placeholders took."""
        taken = "|".join(re.escape(self.table.frame[name].iloc[0]) for name in self.table.given)
        return (
            re.sub(rf"(?<![A-Za-z])({taken})(?![A-Za-z])", "0", self.table.name)
            if taken
            else self.table.name
        )


def _parts(files: Sequence[File], log: Log, *, gold: bool = False) -> list[_Part]:
    parts, problems = [], Problems()
    for file in files:
        with problems.gather():
            if not gold:
                keys.refuse_gold_keys(file)
            own = replace(log, file=Path(file.path).absolute().name)
            # A shard may have been dealt no rows.
            tables = [
                keys.with_fields(table, fields)
                for table, fields in formats.tables(file, own)
                if len(table)
            ]
            if not tables:
                raise InputError(
                    f"{file.path}: has a header but no rows. Did the job that wrote it finish?"
                )
            parts += [_Part(table, file, own) for table in keys.chosen_rows(tables, file, own)]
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
    frames = [
        table.frame if SOURCE in table else table.frame.assign(**{SOURCE: table.name})
        for table in tables
    ]
    if (
        len({tuple(map(str, frame.dtypes)) for frame in frames}) > 1
    ):  # joining ints with floats would lose digits
        frames = [frame.astype(object) for frame in frames]
    decimal = first.decimal if len({table.decimal for table in tables}) == 1 else None
    return replace(
        first,
        frame=pd.concat(frames),
        name=name,
        decimal=decimal,
        missing=sum(t.missing for t in tables),
    )


def _with_same_attributes(tables: list[Table], log: Log) -> list[Table]:
    """Return the tables with a blank column for each attribute that only the others have.

    Programs that run experiments write some columns for only some raters. A column that plays
    a role is not filled in, so the files must still agree on those.
    """
    if len(tables) < 2:
        return tables
    times_seen = Counter(column for table in tables for column in table.columns)
    partial = [name for name, times in times_seen.items() if times < len(tables)]
    attributes = [name for name in partial if name not in names.ROLES]
    if not attributes:
        return tables
    message = f"{log.file}: only some files have {quoted(attributes)}, left blank for the others."
    log.add("note", "columns_differ", message)
    filled = []
    for table in tables:
        blanks = {name: "" for name in attributes if name not in table}
        filled.append(table.having(table.frame.assign(**blanks)))
    return filled


def _counted(table: Table, what: str, log: Log) -> Table:
    if table.missing:
        message = f"{log.file}: `missing_values` left out {pluralise(table.missing, what)}."
        log.add("note", "missing_values", message)
    if not len(table):
        raise InputError(
            f"{table.name}: every row holds one of the `missing_values`. Correct them."
        )
    return table


def _with_splits(tables: list[Table], parts: list[_Part], *, released: bool = False) -> list[Table]:
    """Give the tables that have no split the one in their file's name."""
    bare = {i: part.bare_name for i, part in enumerate(parts) if "split" not in tables[i]}
    paths = list(bare.values())
    found = (
        list(map(released_split, paths))
        if released
        else splits_by_name(paths)
        if len(bare) > 1
        else [None] * len(bare)
    )
    if not any(found) and len(bare) in (0, len(tables)):
        return tables
    splits = dict(zip(bare, found, strict=True))
    if lacking := [tables[i].name for i, split in splits.items() if not split]:
        raise InputError(
            f"{lacking[0]}: its name gives no split, but the other files have one. Declare its `split`."
        )
    warn_of_two_splittings(paths, list(found), parts[0].log)
    parts[0].log.add(
        "note",
        "splits_by_file",
        f"The files' names give the splits {quoted(dict.fromkeys(found))}.",
    )
    return [
        one.having(one.frame.assign(split=splits[i])) if i in splits else one
        for i, one in enumerate(tables)
    ]


def _same(a: File, b: File) -> bool:
    if a.frame is not None or b.frame is not None:
        return a.frame is b.frame
    return Path(a.path).resolve() == Path(b.path).resolve() and a.sheet == b.sheet


def _benchmark(benchmark: str, parts: list[_Part]) -> Judgements:
    _, file, log = parts[0]
    if file.combined_by:
        raise InputError(
            f"{file.path}: is read as {benchmark}, where `{file.combined_by}` does not apply. "
            "Remove it, or name its `columns`."
        )
    if other := [
        part.table.name
        for part in parts
        if benchmarks.recognise(part.table, part.file) != benchmark
    ]:
        raise InputError(
            f"{other[0]}: is not in the format of {benchmark}, as the other files are. Leave it out."
        )
    tables = [keys.declared(part.table, part.file) for part in parts]
    tables = _with_splits(
        tables, parts, released=benchmarks.named_by_split(benchmark, [one.name for one in tables])
    )
    found = benchmarks.as_judgements(
        benchmark, _joined(tables, file.path, same_columns=False), file, log
    )
    ordered = found.table if len(found.table) == len(tables[0]) else None
    found.origin, found.repeats = (
        Origin(human={"original_score", "label_0", "label_1", "vote_type"}, keys=ordered),
        True,
    )
    found.table = keys.declared(found.table, file.model_copy(update={"run": None, "split": None}))
    for side in (found.users, found.items):
        for i, table in enumerate(map(keys.flattened, side)):
            lists = set(table.columns) - set(judged.without_lists(table, table.columns, log))
            side[i] = table.having(table.frame.drop(columns=list(lists)))
    found.table, *found.items = keys.shortened(
        [found.table, *found.items], [file] * (1 + len(found.items))
    )
    return found


def _ordinary(parts: list[_Part], predictions: Sequence[File]) -> Judgements:
    name, files = parts[0].file.path, [part.file for part in parts]
    read = [
        judged.judgements(table, file, [other for other in predictions if _same(file, other)], log)
        for table, file, log in parts
    ]
    tables = keys.shortened(
        [keys.declared(one.table, file) for one, file in zip(read, files, strict=True)], files
    )
    users = [table for one in read for table in one.users]
    items = [
        short
        for one, file in zip(read, files, strict=True)
        for short in keys.shortened(one.items, [file] * len(one.items))
    ]
    tables = _with_same_attributes(tables, parts[0].log)
    users = _with_same_attributes(users, parts[0].log)
    items = _with_same_attributes(items, parts[0].log)
    ordered = read[0].origin.keys if len(parts) == 1 else None
    return replace(
        read[0],
        table=_joined(_with_splits(tables, parts), name),
        users=[_joined(users, name)] if users else [],
        items=[_joined(items, name)] if items else [],
        origin=replace(
            read[0].origin, keys=None if ordered is None else keys.shortened([ordered], files)[0]
        ),
    )


def _gold(files: list[File], predictions: Sequence[File], log: Log) -> Judgements:
    parts = _parts(files, log, gold=True)
    benchmark = benchmarks.recognise(parts[0].table, parts[0].file)
    found = _benchmark(benchmark, parts) if benchmark else _ordinary(parts, predictions)
    _counted(found.table, "judgement", parts[0].log)
    found.repeats |= any(file.repeats for file in files)
    found.lower_is_better = files[0].lower_is_better
    if any(file.lower_is_better != found.lower_is_better for file in files):
        raise InputError(
            f"{files[0].path}: `lower_is_better` is given for some of the files. Give it for all or none."
        )
    if found.lower_is_better and found.kind == "pairs":
        raise InputError(
            f"{files[0].path}: holds pairs, whose labels have no direction. Remove `lower_is_better`."
        )
    return found


def _keyed(parts: list[_Part], tables: list[Table]) -> Table:
    return _joined(keys.shortened(tables, [part.file for part in parts]), parts[0].file.path)


def read_judgements(spec: DatasetSpec, predictions: Sequence[File], log: Log) -> Judgements:
    """`predictions` are the data set's prediction files, any of which may be the gold file itself."""
    problems, described = Problems(), {}
    with problems.gather():
        found = _gold(spec.files, predictions, log)
    for key, file in (("user_id", spec.users), ("item_id", spec.items)):
        with problems.gather():
            if file:
                parts = _parts([file], log)
                tables = [judged.attributes(part.table, file, key, part.log) for part in parts]
                tables = _with_same_attributes(tables, parts[0].log)
                described[key] = [_counted(_keyed(parts, tables), "cell", parts[0].log)]
    problems.raise_any()
    found.users += described.get("user_id", [])
    found.items += described.get("item_id", [])
    return found


def read_embeddings(file: File, log: Log) -> Table:
    parts = _parts([file], log)
    return _keyed(parts, [judged.embeddings(*part) for part in parts])


def read_predictions(
    files: list[File], name: str | None, spec: DatasetSpec, origin: Origin, log: Log
) -> list[Table]:
    """`name` is the model's, if it was given one. Files that a placeholder gives to different models stay apart."""
    models: dict[str, list[Table]] = {}
    for table, file, own in (parts := _parts(files, log)):
        human = origin.human if any(_same(file, gold) for gold in spec.files) else ()
        found = benchmarks.as_predictions(table, file)
        if found is None or file.combined_by:
            found = predicted.predictions(table, file, name, replace(origin, human=human), own)
        model = table.frame["model"].iloc[0] if "model" in table.given else ""
        models.setdefault(model, []).extend(keys.shortened([keys.declared(found, file)], [file]))
    return [
        _counted(_joined(tables, files[0].path), "prediction", parts[0].log)
        for tables in models.values()
    ]
