"""The rows that were scored, and the files, settings and software behind them."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import count_distinct
from tastebook.core.columns import TEXT
from tastebook.core.errors import as_list, pluralise
from tastebook.core.files import versions
from tastebook.core.study import InputFile, StudyInfo
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine


class Coverage(NamedTuple):
    status: str
    rows: int
    rows_scored: int
    n_runs: int
    personalised: bool
    tied_share: float
    rows_digest: str
    users: int
    rows_read: int
    rows_used: int
    rows_unused: int
    filled_share: float


def _with_not_run(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    run = set(zip(table["dataset"], table["split"], table["model"], strict=True))
    every = [
        (one.name, split, model.name)
        for one in info.datasets
        for split in one.scored
        for model in info.models
    ]
    absent = pd.DataFrame(
        [(*key, "not run") for key in every if key not in run],
        columns=table.columns[:4],
        dtype=TEXT,
    )
    counts = dict.fromkeys(table.select_dtypes("int64"), "Int64")
    return pd.concat([table.astype(counts), absent], ignore_index=True) if len(absent) else table


@table("coverage", rows=Coverage, sees="model", publish="whole", finish=_with_not_run)
def coverage(scorer: Scorer, model: str) -> Iterator[Coverage]:
    """The rows that each model was scored on. Models with one `rows_digest` had the same rows.

    `rows_read`, `rows_used` and `rows_unused` count a model's predictions for the whole data set.
    `filled_share` is the share of the rows whose missing prediction counts as a tie.
    """
    aligned_split, digest = scorer.aligned_split, hashlib.sha256()
    read, used = aligned_split.accounts[model]
    for _, rows in scorer.draws:
        digest.update(np.stack([rows["user"], rows.columns.get("pair", rows["item"])]).tobytes())
    yield Coverage(
        status="scored"
        if aligned_split.queries is None
        else "scored on each run's rows"
        if aligned_split.own_splits
        else "scored on query rows",
        rows=len(aligned_split.dataset.splits[aligned_split.split]),
        rows_scored=round(float(np.mean([len(rows) for _, rows in scorer.draws]))),
        n_runs=len(scorer.run_draw_pairs(model)),
        personalised=aligned_split.predictions[model].personalised,
        tied_share=scorer.tied_share(model),
        rows_digest=digest.hexdigest()[:12],
        users=count_distinct(np.concatenate([rows["user"] for _, rows in scorer.draws])),
        rows_read=read,
        rows_used=used,
        rows_unused=read - used,
        filled_share=0.0
        if (filled := aligned_split.predictions[model].filled) is None
        else float(filled.mean()),
    )


def _merge_shards(inputs: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Give a folder of files one row, since their names may be raters'. Its hash is that of their hashes in order."""
    shards, rows = inputs["name"] != inputs["source"], []
    for source, files in inputs[shards].groupby("source", sort=False):
        combined = hashlib.sha256("".join(files["sha256"]).encode()).hexdigest()
        sha256 = combined if len(files) > 1 else files["sha256"].iloc[0]
        rows.append(
            (f"{source} ({pluralise(len(files), 'file')})", sha256, files["size"].sum(), source)
        )
    return (
        pd.concat([inputs[~shards], pd.DataFrame(rows, columns=inputs.columns)]) if rows else inputs
    )


@table("inputs", rows=InputFile, sees="engine", publish=_merge_shards)
def inputs(engine: Engine) -> list[InputFile]:
    """The input files' hashes."""
    return engine.inputs


class Entry(NamedTuple):
    name: str
    value: str


@table("settings", rows=Entry, sees="engine", publish="whole", download=False)
def settings(engine: Engine) -> Iterator[Entry]:
    """The study's settings."""
    info = engine.info
    chosen = asdict(info.settings) | {
        "lower_is_better": [model.label for model in info.models if model.lower_is_better]
    }
    for dataset in (dataset for dataset in info.datasets if dataset.kind == "pairs"):
        chosen |= {
            f"{dataset.name}: ties": dataset.ties,
            f"{dataset.name}: tie_threshold": dataset.tie_threshold,
        }
    for name, value in chosen.items():
        yield Entry(name, ", ".join(map(str, as_list(() if value is None else value))) or "not set")


@table("versions", rows=Entry, sees="engine", publish="whole", download=False)
def software(engine: Engine) -> Iterator[Entry]:
    """The versions of the software."""
    return map(Entry._make, versions().items())


@table("downloads", rows=Entry, sees="engine", publish="whole", download=False)
def downloads(engine: Engine) -> Iterator[Entry]:
    """The tables that a build writes, and what each holds."""
    return (
        Entry(declared.name, declared.about.replace("`", "")) for declared in engine.downloads()
    )
