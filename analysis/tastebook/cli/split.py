"""Write the output of `tastebook split`: a new study whose judgements are divided into splits.

`study/splitting.py` decides which row goes into which split. This module writes those rows under
the standard column names, with the users' and items' attributes and a study file that reads them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from tastebook.cli.terminal import print_logged_findings, print_table, say
from tastebook.core.columns import TEXT
from tastebook.core.data import TRAIN, UNUSED, Dataset
from tastebook.core.errors import InputError
from tastebook.core.files import write_new
from tastebook.core.study import Settings
from tastebook.io import values
from tastebook.io.table import Judgements, Log
from tastebook.render.text import to_csv_and_parquet
from tastebook.study.datasets import load_datasets
from tastebook.study.entities import describe_units
from tastebook.study.reading import read_judgements
from tastebook.study.schema import DatasetSpec, StudySpec
from tastebook.study.splitting import Design, assign

# The keys of a data set that still apply once its rows are rewritten.
_KEYS_TO_COPY = {
    "attributes",
    "intersections",
    "generators",
    "credit",
    "ties",
    "min_ratings",
    "exclude_users",
}
_LARGEST_EXACT_INTEGER = 1e15  # a float holds every whole number below this exactly
_MIN_RATINGS_TO_SCORE = 10
_SHARE_OF_USERS_WITH_FEWER = 0.2  # the share that a k may leave with fewer ratings than that


def write_split(study: StudySpec, design: Design, folder: Path) -> None:
    """Split the study's one data set, write the new study into `folder`, and print the sizes."""
    if len(study.datasets) > 1:
        raise InputError("`split` takes one table of judgements. Pass it with --gold.")
    name = next(iter(study.datasets))
    spec = study.datasets[name]

    # Load the input in full first, so that an error names the user's file and not the new one.
    log = Log(loaders=study.folder)
    datasets, _ = load_datasets(name, spec, study.settings, log)
    judgements = read_judgements(spec, (), Log(loaders=study.folder))
    frame = _in_standard_layout(judgements)
    frame = frame.assign(split=assign(judgements, spec, design, log))

    is_unused = frame["split"] == UNUSED
    tables = {"ratings.csv": frame[~is_unused], "unused.csv": frame[is_unused]}
    dataset_keys = _judgement_keys(judgements, frame, spec)
    for key, attributes in _attribute_tables(judgements, datasets).items():
        tables[f"{key}.csv"] = attributes
        dataset_keys[key] = f"{key}.csv"
    if "image" in datasets[0].items or spec.images:
        dataset_keys["images"] = datasets[0].images.folder

    ks = list(Settings.ks)
    if judgements.kind == "ratings" and "user_id" in frame:
        ks = _ks_that_fit(frame)
    study_file = _study_file(study, design, {name: dataset_keys}, ks)

    files, warnings = to_csv_and_parquet(tables)
    files["study.yml"] = study_file.encode()
    write_new({folder / file: content for file, content in files.items()})

    for warning in warnings:
        say(f"warning: {warning}")
    print_logged_findings(log.findings)
    print_table("The splits", _split_sizes(frame))


def _in_standard_layout(judgements: Judgements) -> pd.DataFrame:
    """Return the judgements under the standard column names, which need no column mapping."""
    table = judgements.table
    frame = table.frame[table.columns].reset_index(drop=True)
    if judgements.kind == "ratings":
        ratings = pd.Series(values.numbers(table, "rating"))
        are_whole = (ratings % 1 == 0).all()
        if are_whole and ratings.abs().max() < _LARGEST_EXACT_INTEGER:
            ratings = ratings.astype("int64")  # so that 4 is not written as 4.0
        frame["rating"] = ratings
    if judgements.presumed:
        # A dimension is what was judged, such as realism. This column was taken for it by its
        # header alone, so it gets that header back.
        frame = frame.rename(columns={"dimension": judgements.presumed})
    return frame


def _judgement_keys(
    judgements: Judgements, frame: pd.DataFrame, spec: DatasetSpec
) -> dict[str, Any]:
    """Return the new data set's study-file keys that say how to read and use ratings.csv."""
    table_keys: dict[str, Any] = {}
    if judgements.lower_is_better:
        table_keys["lower_is_better"] = judgements.lower_is_better
    if judgements.repeats:
        table_keys["repeats"] = "average"
    if "dimension" in frame and not judgements.presumed:
        table_keys["columns"] = {"dimension": "dimension"}

    table_entry = {"path": "ratings.csv", **table_keys} if table_keys else "ratings.csv"
    copied_keys = spec.model_dump(include=_KEYS_TO_COPY, exclude_unset=True)
    return {judgements.kind: table_entry, **copied_keys}


def _attribute_tables(
    judgements: Judgements, datasets: Sequence[Dataset]
) -> dict[str, pd.DataFrame]:
    """Return the tables "users" and "items", each only if the input describes them."""
    tables = {}
    if judgements.users:
        user_ids = _all_ids([dataset.users for dataset in datasets])
        tables["users"] = describe_units(user_ids, "user_id", judgements.users, Log()).reset_index()
    if judgements.items:
        item_ids = _all_ids([dataset.items for dataset in datasets])
        tables["items"] = describe_units(item_ids, "item_id", judgements.items, Log()).reset_index()
    return tables


def _all_ids(tables: Sequence[pd.DataFrame]) -> pd.Index:
    """Return the sorted union of the tables' indexes."""
    ids: set[str] = set()
    for table in tables:
        ids.update(table.index)
    return pd.Index(sorted(ids), dtype=TEXT)


def _ks_that_fit(frame: pd.DataFrame) -> list[int]:
    """Return the default k-shot sizes that leave most unseen users ten ratings to be scored on."""
    unseen = frame[frame["split"].str.endswith("unseen")]
    unseen = unseen.drop_duplicates(["user_id", "item_id"])
    ratings_per_user = unseen.groupby(["split", "user_id"], observed=True).size()
    most_users_have = ratings_per_user.groupby("split").quantile(_SHARE_OF_USERS_WITH_FEWER).min()
    if pd.isna(most_users_have):  # there are no unseen users
        return list(Settings.ks)
    largest_k = most_users_have - _MIN_RATINGS_TO_SCORE
    return [k for k in Settings.ks if k == 0 or k <= largest_k]


def _study_file(study: StudySpec, design: Design, datasets: dict[str, Any], ks: list[int]) -> str:
    """Return the text of study.yml, whose first line records how the split was made."""
    document: dict[str, Any] = {"version": 1, "title": study.title}
    if study.simulated:
        document["simulated"] = True
    document["datasets"] = datasets
    if ks != list(Settings.ks):
        document["kshot"] = {"k": ks}
    body = yaml.safe_dump(document, allow_unicode=True, sort_keys=False)

    settings = [f"{key} {value}" for key, value in design._asdict().items() if key != "stratify"]
    return f"# Written by `tastebook split`: {'; '.join(settings)}.\n{body}"


def _split_sizes(frame: pd.DataFrame) -> pd.DataFrame:
    """Count each split's rows, users and items. The training split comes first."""
    counts = {"rows": ("split", "size")}
    if "user_id" in frame:
        counts["users"] = ("user_id", "nunique")
    if "item_id" in frame:
        counts["items"] = ("item_id", "nunique")
    sizes = frame.groupby("split").agg(**counts)
    train_first = sizes.sort_index(key=lambda names: names != TRAIN, kind="stable")
    return train_first.reset_index()
