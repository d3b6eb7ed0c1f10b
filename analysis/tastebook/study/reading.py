"""Read the files that a study lists, and return tables with tastebook's column names.

`tastebook.io` reads a single file, and works out what its columns are. This module handles what
concerns several files. A path may be a pattern or a folder, whose files are joined into one table,
and those files' names may give the splits. A DataFrame from Python is treated like a file.

"Gold" means the human judgements. A file's "keys" are its settings in the study file, such as
`where`, `split` and `missing_values`.
"""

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

# How the files of published benchmarks begin, as in test_unique-00000-of-00014.parquet.
_BENCHMARK_SPLIT = re.compile(
    r"(?:pamela_)?(train|(?:test|validation|val)(?:_(?:unique|seen|unseen|v1))?)[-.]"
)
# The columns in which published benchmarks hold their human judgements.
_BENCHMARK_ANSWERS = ("original_score", "label_0", "label_1", "vote_type")
_TRAIN_WORDS = {"train", "training"}
_SPLIT_WORDS = {
    *_TRAIN_WORDS,
    "test",
    "testing",
    "val",
    "valid",
    "validation",
    "dev",
    "eval",
    "holdout",
}
_SUBSPLIT_WORDS = {"seen", "unseen", "unique"}
_SHARD_WORDS = {"of", "part", "shard"}
_HASH_OR_EXTENSION = re.compile(r"\b[0-9a-f]{8,}\b|\.\w+(\.gz)?$")


class _Part(NamedTuple):
    """One table of those that a path stands for, with its file's `where` applied."""

    table: Table
    file: File
    log: Log

    @property
    def name_without_placeholders(self) -> str:
        """The file's name, with 0 for each part that a placeholder such as {user_id} matched."""
        matched = [self.table.frame[column].iloc[0] for column in self.table.given]
        pattern = "|".join(map(re.escape, matched))
        if not pattern:
            return self.table.name
        return re.sub(rf"(?<![A-Za-z])({pattern})(?![A-Za-z])", "0", self.table.name)


def read_judgements(spec: DatasetSpec, predictions: Sequence[File], log: Log) -> Judgements:
    """Return a data set's judgements, with its tables of users and items.

    `predictions` are the data set's prediction files, any of which may be the gold file itself.
    """
    problems = Problems()
    with problems.gather():
        judgements = _read_gold(spec.files, predictions, log)
    with problems.gather():
        users = _read_attributes(spec.users, "user_id", log)
    with problems.gather():
        items = _read_attributes(spec.items, "item_id", log)
    problems.raise_any()
    judgements.users += users
    judgements.items += items
    return judgements


def read_embeddings(file: File, log: Log) -> Table:
    """Return a table with an item_id and an embedding in each row."""
    parts = _read_parts([file], log)
    tables = [judged.embeddings(part.table, part.file, part.log) for part in parts]
    return _shorten_ids_and_join(parts, tables)


def read_predictions(
    files: list[File], name: str | None, spec: DatasetSpec, origin: Origin, log: Log
) -> list[Table]:
    """Return the files as one table, or one for each model that a placeholder in the path names.

    `name` is the model's, if it was given one.
    """
    parts = _read_parts(files, log)
    tables_by_model: dict[str, list[Table]] = {}
    for table, file, file_log in parts:
        # Where one file holds both, its human judgements must not be taken for predictions.
        is_gold_file = any(_is_same_file(file, gold) for gold in spec.files)
        file_origin = origin if is_gold_file else replace(origin, human=())
        predictions = benchmarks.as_predictions(table, file)
        if predictions is None or file.combined_by:
            predictions = predicted.predictions(table, file, name, file_origin, file_log)
        model = table.frame["model"].iloc[0] if "model" in table.given else ""
        predictions = keys.declared(predictions, file)
        tables_by_model.setdefault(model, []).extend(keys.shortened([predictions], [file]))

    joined = []
    for tables in tables_by_model.values():
        table = _join(tables, files[0].path)
        _report_missing_values(table, "prediction", parts[0].log)
        joined.append(table)
    return joined


# Judgements and attributes


def _read_gold(files: list[File], predictions: Sequence[File], log: Log) -> Judgements:
    parts = _read_parts(files, log, gold=True)
    benchmark = benchmarks.recognise(parts[0].table, parts[0].file)
    if benchmark:
        judgements = _benchmark_judgements(benchmark, parts)
    else:
        judgements = _ordinary_judgements(parts, predictions)
    _report_missing_values(judgements.table, "judgement", parts[0].log)
    judgements.repeats |= any(file.repeats for file in files)
    judgements.lower_is_better = files[0].lower_is_better
    if any(file.lower_is_better != judgements.lower_is_better for file in files):
        raise InputError(
            f"{files[0].path}: `lower_is_better` is given for some of the files. Give it for all "
            "or none."
        )
    if judgements.lower_is_better and judgements.kind == "pairs":
        raise InputError(
            f"{files[0].path}: holds pairs, whose labels have no direction. Remove "
            "`lower_is_better`."
        )
    return judgements


def _benchmark_judgements(benchmark: str, parts: list[_Part]) -> Judgements:
    """Return the judgements in files that have the layout of a published benchmark."""
    _, file, log = parts[0]
    if file.combined_by:
        raise InputError(
            f"{file.path}: is read as {benchmark}, where `{file.combined_by}` does not apply. "
            "Remove it, or name its `columns`."
        )
    formats_of_parts = [benchmarks.recognise(part.table, part.file) for part in parts]
    for part, its_format in zip(parts, formats_of_parts, strict=True):
        if its_format != benchmark:
            raise InputError(
                f"{part.table.name}: is not in the format of {benchmark}, as the other files are. "
                "Leave it out."
            )
    tables = [keys.declared(part.table, part.file) for part in parts]
    named_by_split = benchmarks.named_by_split(benchmark, [table.name for table in tables])
    tables = _with_splits(tables, parts, benchmark_names=named_by_split)
    joined = _join(tables, file.path, same_columns=False)
    judgements = benchmarks.as_judgements(benchmark, joined, file, log)

    # Predictions can go by row order only if each row of a single file is one judgement.
    has_row_order = len(judgements.table) == len(tables[0])
    rows_in_order = judgements.table if has_row_order else None
    judgements.origin = Origin(human=set(_BENCHMARK_ANSWERS), keys=rows_in_order)
    judgements.repeats = True
    # The file's keys apply again, to the renamed columns. Its run and split are in already.
    remaining_keys = file.model_copy(update={"run": None, "split": None})
    judgements.table = keys.declared(judgements.table, remaining_keys)
    judgements.users = [_with_plain_columns(table, log) for table in judgements.users]
    judgements.items = [_with_plain_columns(table, log) for table in judgements.items]

    with_item_ids = [judgements.table, *judgements.items]
    judgements.table, *judgements.items = keys.shortened(with_item_ids, [file] * len(with_item_ids))
    return judgements


def _with_plain_columns(table: Table, log: Log) -> Table:
    """Return a table of attributes with nested objects flattened, and without columns of lists."""
    table = keys.flattened(table)
    lists = set(table.columns) - set(judged.without_lists(table, table.columns, log))
    return table.having(table.frame.drop(columns=list(lists)))


def _ordinary_judgements(parts: list[_Part], predictions: Sequence[File]) -> Judgements:
    """Return the judgements in files whose columns are declared or known by their names."""
    files = [part.file for part in parts]
    by_part = []
    for table, file, file_log in parts:
        predictions_here = [other for other in predictions if _is_same_file(file, other)]
        by_part.append(judged.judgements(table, file, predictions_here, file_log))

    tables = [keys.declared(read.table, file) for read, file in zip(by_part, files, strict=True)]
    tables = keys.shortened(tables, files)
    users = []
    items = []
    for read, file in zip(by_part, files, strict=True):
        users += read.users
        items += keys.shortened(read.items, [file] * len(read.items))

    log = parts[0].log
    tables = _with_same_attributes(tables, log)
    users = _with_same_attributes(users, log)
    items = _with_same_attributes(items, log)

    first = by_part[0]
    name = files[0].path
    table = _join(_with_splits(tables, parts), name)
    users = [_join(users, name)] if users else []
    items = [_join(items, name)] if items else []
    rows_in_order = None  # the rows of several files have no order that predictions could go by
    if len(parts) == 1 and first.origin.keys is not None:
        [rows_in_order] = keys.shortened([first.origin.keys], files)
    origin = replace(first.origin, keys=rows_in_order)
    return replace(first, table=table, users=users, items=items, origin=origin)


def _read_attributes(file: File | None, key: str, log: Log) -> list[Table]:
    """Return the table of users or of items in a list, which is empty if there is no such file."""
    if not file:
        return []
    parts = _read_parts([file], log)
    tables = [judged.attributes(part.table, file, key, part.log) for part in parts]
    tables = _with_same_attributes(tables, parts[0].log)
    table = _shorten_ids_and_join(parts, tables)
    _report_missing_values(table, "cell", parts[0].log)
    return [table]


# Several files as one table


def _read_parts(files: Sequence[File], log: Log, *, gold: bool = False) -> list[_Part]:
    """Return every table that the files' paths stand for, or raise the problems of them all."""
    parts = []
    problems = Problems()
    for file in files:
        with problems.gather():
            if not gold:
                keys.refuse_gold_keys(file)
            file_log = replace(log, file=Path(file.path).absolute().name)
            tables = [
                keys.with_fields(table, fields)
                for table, fields in formats.tables(file, file_log)
                if len(table)  # a shard may have been dealt no rows
            ]
            if not tables:
                raise InputError(
                    f"{file.path}: has a header but no rows. Did the job that wrote it finish?"
                )
            for table in keys.chosen_rows(tables, file, file_log):
                parts.append(_Part(table, file, file_log))
    problems.raise_any()
    return parts


def _is_same_file(a: File, b: File) -> bool:
    if a.frame is not None or b.frame is not None:
        return a.frame is b.frame
    return Path(a.path).resolve() == Path(b.path).resolve() and a.sheet == b.sheet


def _shorten_ids_and_join(parts: list[_Part], tables: list[Table]) -> Table:
    files = [part.file for part in parts]
    return _join(keys.shortened(tables, files), files[0].path)


def _join(tables: Sequence[Table], name: str, *, same_columns: bool = True) -> Table:
    """Return the tables one below the other. Each row remembers its file, for error messages."""
    first = tables[0]
    if len(tables) == 1:
        return first
    limits.check(name, sum(map(len, tables)), limits.ROWS, "rows", "Evaluate it in parts.")
    if same_columns:
        for table in tables[1:]:
            _refuse_other_columns(table, first)
    frames = [
        table.frame if SOURCE in table else table.frame.assign(**{SOURCE: table.name})
        for table in tables
    ]
    column_types = {tuple(map(str, frame.dtypes)) for frame in frames}
    if len(column_types) > 1:  # joining ints with floats would lose digits
        frames = [frame.astype(object) for frame in frames]
    decimal_marks = {table.decimal for table in tables}
    return replace(
        first,
        frame=pd.concat(frames),
        name=name,
        decimal=first.decimal if len(decimal_marks) == 1 else None,
        missing=sum(table.missing for table in tables),
    )


def _refuse_other_columns(table: Table, first: Table) -> None:
    # One model's ordinary and few-shot predictions may be in separate files.
    differing = (set(table.columns) ^ set(first.columns)) - {"k", "draw"}
    if differing:
        raise InputError(
            f"{table.name} and {first.name} are read as parts of one table, but only one of them "
            f"has {quoted(sorted(differing))}. Point at files of one kind, as with a pattern such "
            "as part-*.csv."
        )


def _with_same_attributes(tables: list[Table], log: Log) -> list[Table]:
    """Return the tables with a blank column for each attribute that only the others have.

    Programs that run experiments write some columns for only some raters. A column with a fixed
    meaning, such as the rating, is not filled in, so the files must still agree on those.
    """
    if len(tables) < 2:
        return tables
    times_seen: Counter[str] = Counter()
    for table in tables:
        times_seen.update(table.columns)
    partial = [name for name, times in times_seen.items() if times < len(tables)]
    attributes = [name for name in partial if name not in names.ROLES]
    if not attributes:
        return tables
    message = (
        f"Only some of the files in {log.file} have {quoted(attributes)}. It is left blank for the "
        "others."
    )
    log.add("note", "columns_differ", message)
    filled = []
    for table in tables:
        blanks = {name: "" for name in attributes if name not in table}
        filled.append(table.having(table.frame.assign(**blanks)))
    return filled


def _report_missing_values(table: Table, noun: str, log: Log) -> None:
    """Say how much `missing_values` left out, and refuse a table of which nothing is left."""
    if table.missing:
        message = (
            f"The study marks some values in {log.file} as missing, which leaves out "
            f"{pluralise(table.missing, noun)}."
        )
        log.add("note", "missing_values", message)
    if not len(table):
        raise InputError(
            f"{table.name}: every row holds one of the `missing_values`. Correct them."
        )


# Splits in the files' names


def _with_splits(
    tables: list[Table], parts: list[_Part], *, benchmark_names: bool = False
) -> list[Table]:
    """Return the tables, each with the split in its file's name if it has no split column."""
    unsplit = [index for index, table in enumerate(tables) if "split" not in table]
    paths = [parts[index].name_without_placeholders for index in unsplit]
    if benchmark_names:
        splits = [_benchmark_split(path) for path in paths]
    elif len(paths) > 1:
        splits = splits_by_name(paths)
    else:
        splits = [None] * len(paths)
    all_or_none_have_one = len(unsplit) in (0, len(tables))
    if all_or_none_have_one and not any(splits):
        return tables

    with_splits = list(tables)
    for index, split in zip(unsplit, splits, strict=True):
        table = tables[index]
        if not split:
            raise InputError(
                f"{table.name}: its name gives no split, but the other files have one. Declare its "
                "`split`."
            )
        with_splits[index] = table.having(table.frame.assign(split=split))
    log = parts[0].log
    warn_of_two_splittings(paths, splits, log)
    message = f"The files' names give the splits {quoted(dict.fromkeys(splits))}."
    log.add("note", "splits_by_file", message)
    return with_splits


def _benchmark_split(path: str) -> str | None:
    """Return the split in the name of a benchmark's file, if there is one."""
    match = _BENCHMARK_SPLIT.match(Path(path).name.lower())
    return match[1] if match else None


def splits_by_name(paths: list[str]) -> list[str | None]:
    """Return each file's split, named by the words that set its path apart from the others.

    ratings_train.csv and ratings_test.csv give "train" and "test". Shards of one table, such as
    part-1.csv and part-2.csv, give None throughout.
    """
    absolute = [str(Path(path).absolute()) for path in paths]
    root = os.path.commonpath(absolute)
    words_by_file = [_words_in(path[len(root) :]) for path in absolute]
    shared_words = set(words_by_file[0]).intersection(*words_by_file)
    ignored = shared_words | _SHARD_WORDS
    telling_words = []
    for words in words_by_file:
        telling_words.append([word for word in words if word not in ignored])

    if any(_SPLIT_WORDS.intersection(words) for words in telling_words):
        return [
            TRAIN if _TRAIN_WORDS.intersection(words) else _split_name(words)
            for words in telling_words
        ]

    # The files may still share such a word, as test_seen.csv and test_unseen.csv do.
    shared_splits = [word for word in words_by_file[0] if word in shared_words & _SPLIT_WORDS]
    prefix = shared_splits[-1:]
    if any(_SUBSPLIT_WORDS.intersection(words) for words in telling_words):
        return [_split_name(prefix + words) for words in telling_words]
    if prefix and any(telling_words):
        raise InputError(
            f"{paths[0]} and the files beside it may be one split or several. Declare each file's "
            f"`split`, or join them with --option split={prefix[0]}."
        )
    return [None] * len(paths)


def _words_in(path: str) -> list[str]:
    """Return the runs of letters in a path, less its extension and any hash."""
    return re.findall(r"[^\W\d_]+", _HASH_OR_EXTENSION.sub("", path.lower()))


def _split_name(words: list[str]) -> str | None:
    return "_".join(words) if words else None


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
    listed = [f"{folder.relative_to(above).as_posix()}/" for folder in sorted(folders)]
    message = (
        f"{len(folders):,} folders each hold a train split, and their files were merged. If they "
        f"split the same rows in different ways, test rows are now in train too.{UNPUBLISHED}If "
        "so, point at one folder. If they belong together, declare each file's `split`. The "
        f"folders are {quoted(listed)}."
    )
    log.add("warning", "two_splittings", message)
