"""Write a study whose ratings are dealt into splits."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from tastebook.cli.terminal import print_findings, print_table, say
from tastebook.core.columns import TEXT
from tastebook.core.data import TRAIN, UNUSED
from tastebook.core.errors import InputError
from tastebook.core.files import write_new
from tastebook.core.findings import Finding
from tastebook.core.study import Settings
from tastebook.io import values
from tastebook.io.table import Judgements, Log
from tastebook.render.text import to_csv_and_parquet
from tastebook.study.datasets import load_datasets
from tastebook.study.entities import describe_units
from tastebook.study.reading import read_judgements
from tastebook.study.schema import StudySpec
from tastebook.study.splitting import Design, assign


def _in_layout(read: Judgements) -> pd.DataFrame:
    """The judgements as they read back with no keys."""
    table = read.table
    frame = table.frame[table.columns].reset_index(drop=True)
    if read.kind == "ratings":
        numbers = pd.Series(values.numbers(table, "rating"))
        frame["rating"] = (
            numbers.astype("int64")
            if (numbers % 1 == 0).all() and numbers.abs().max() < 1e15
            else numbers
        )
    return frame.rename(columns={"dimension": read.presumed or "dimension"})


def _fitting_ks(frame: pd.DataFrame) -> list[int]:
    """Those of the usual k that leave most unseen users ten ratings to be scored on."""
    unseen = frame[frame["split"].str.endswith("unseen")].drop_duplicates(["user_id", "item_id"])
    room = (
        unseen.groupby(["split", "user_id"], observed=True)
        .size()
        .groupby("split")
        .quantile(0.2)
        .min()
        - 10
    )
    return [k for k in Settings.ks if not k or not k > room]


def write_split(study: StudySpec, design: Design, folder: Path) -> None:
    if len(study.datasets) > 1:
        raise InputError("`split` takes one table of judgements. Pass it with --gold.")
    ((name, spec),), log = study.datasets.items(), Log(loaders=study.folder)
    datasets, _ = load_datasets(
        name, spec, study.settings, log
    )  # so that a fault shows in the file that has it
    read = read_judgements(spec, (), Log(loaders=study.folder))
    frame = _in_layout(read).assign(split=assign(read, spec, design, log))
    tables = {
        "ratings.csv": frame[frame["split"] != UNUSED],
        "unused.csv": frame[frame["split"] == UNUSED],
    }
    keys: dict[str, Any] = {
        "lower_is_better": read.lower_is_better,
        "repeats": "average" if read.repeats else None,
    }
    keys["columns"] = (
        {"dimension": "dimension"} if "dimension" in frame and not read.presumed else None
    )
    keys = {key: value for key, value in keys.items() if value}
    kept = {
        "attributes",
        "intersections",
        "generators",
        "credit",
        "ties",
        "min_ratings",
        "exclude_users",
    }
    dataset = {
        read.kind: {"path": "ratings.csv", **keys} if keys else "ratings.csv"
    } | spec.model_dump(include=kept, exclude_unset=True)
    for unit, described in (("user", read.users), ("item", read.items)):
        if described:
            ids = pd.Index(
                sorted({one for found in datasets for one in getattr(found, f"{unit}s").index}),
                dtype=TEXT,
            )
            tables[f"{unit}s.csv"] = describe_units(
                ids, f"{unit}_id", described, Log()
            ).reset_index()
            dataset[f"{unit}s"] = f"{unit}s.csv"
    if "image" in datasets[0].items or spec.images:
        dataset["images"] = datasets[0].images.folder
    document = {
        "version": 1,
        "title": study.title,
        **({"simulated": True} if study.simulated else {}),
        "datasets": {name: dataset},
    }
    if (
        read.kind == "ratings"
        and "user_id" in frame
        and (ks := _fitting_ks(frame)) != list(Settings.ks)
    ):
        document["kshot"] = {"k": ks}
    made = "; ".join(
        f"{key} {value}" for key, value in design._asdict().items() if key != "stratify"
    )
    text = f"# Written by `tastebook split`: {made}.\n{yaml.safe_dump(document, allow_unicode=True, sort_keys=False)}"
    files, warnings = to_csv_and_parquet(tables)
    files["study.yml"] = text.encode()
    write_new({folder / file: content for file, content in files.items()})
    for warning in warnings:
        say(f"warning: {warning}")
    print_findings(pd.DataFrame(list(dict.fromkeys(log.findings)), columns=Finding._fields))
    counted = {
        f"{unit}s": (f"{unit}_id", "nunique") for unit in ("user", "item") if f"{unit}_id" in frame
    }
    sizes = frame.groupby("split").agg(rows=("split", "size"), **counted)
    print_table(
        "The splits",
        sizes.sort_index(key=lambda names: names != TRAIN, kind="stable").reset_index(),
    )
