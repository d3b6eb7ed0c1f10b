"""Where did the numbers come from?

These tables record what is needed to repeat a study: the rows that each model was scored on, the
hashes of the input files, the settings and the versions of the software. One more lists the
tables that a build writes.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import count_distinct
from tastebook.core.columns import TEXT
from tastebook.core.data import AlignedSplit
from tastebook.core.errors import as_list, pluralise
from tastebook.core.files import versions
from tastebook.core.study import InputFile, StudyInfo
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine

_DIGEST_LENGTH = 12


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
    """Add a row that says "not run" for each split on which a model has no predictions."""
    scored = set(zip(table["dataset"], table["split"], table["model"], strict=True))
    not_run = []
    for dataset in info.datasets:
        for split in dataset.scored:
            for model in info.models:
                if (dataset.name, split, model.name) not in scored:
                    not_run.append((dataset.name, split, model.name, "not run"))
    if not not_run:
        return table

    new_rows = pd.DataFrame(not_run, columns=["dataset", "split", "model", "status"], dtype=TEXT)
    # The new rows have no counts, which would turn plain integer columns into floats.
    nullable_counts = dict.fromkeys(table.select_dtypes("int64"), "Int64")
    return pd.concat([table.astype(nullable_counts), new_rows], ignore_index=True)


@table("coverage", rows=Coverage, sees="model", publish="whole", finish=_with_not_run)
def coverage(scorer: Scorer, model: str) -> Iterator[Coverage]:
    """Which judgements each model was scored on.

    The same `rows_digest` means the same rows.

    `rows_read`, `rows_used` and `rows_unused` count a model's predictions for the whole data set.
    `filled_share` is the share of the rows whose missing prediction counts as a tie.
    """
    aligned_split = scorer.aligned_split
    prediction = aligned_split.predictions[model]
    rows_read, rows_used = aligned_split.accounts[model]
    rows_of_draws = [rows for _, rows in scorer.draws]

    digest = hashlib.sha256()
    for rows in rows_of_draws:
        judged = rows["pair"] if "pair" in rows.columns else rows["item"]
        digest.update(np.stack([rows["user"], judged]).tobytes())

    yield Coverage(
        status=_status(aligned_split),
        rows=len(aligned_split.dataset.splits[aligned_split.split]),
        rows_scored=round(float(np.mean([len(rows) for rows in rows_of_draws]))),
        n_runs=len(scorer.run_draw_pairs(model)),
        personalised=prediction.personalised,
        tied_share=scorer.tied_share(model),
        rows_digest=digest.hexdigest()[:_DIGEST_LENGTH],
        users=count_distinct(np.concatenate([rows["user"] for rows in rows_of_draws])),
        rows_read=rows_read,
        rows_used=rows_used,
        rows_unused=rows_read - rows_used,
        filled_share=0.0 if prediction.filled is None else float(prediction.filled.mean()),
    )


def _status(aligned_split: AlignedSplit) -> str:
    """Say which of a split's rows are scored."""
    if aligned_split.queries is None:
        return "scored"
    if aligned_split.own_splits:
        return "scored on each run's rows"
    return "scored on query rows"


def _merge_shards(inputs: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Give a folder of files one row, since the files may be named after raters.

    Its hash is that of its files' hashes, in order.
    """
    # `source` is what the study lists. A shard is one file of a listed folder or pattern.
    is_shard = inputs["name"] != inputs["source"]
    merged = []
    for source, files in inputs[is_shard].groupby("source", sort=False):
        if len(files) == 1:
            sha256 = files["sha256"].iloc[0]
        else:
            sha256 = hashlib.sha256("".join(files["sha256"]).encode()).hexdigest()
        name = f"{source} ({pluralise(len(files), 'file')})"
        merged.append((name, sha256, files["size"].sum(), source))
    if not merged:
        return inputs
    return pd.concat([inputs[~is_shard], pd.DataFrame(merged, columns=inputs.columns)])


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
    values = asdict(info.settings)
    values["lower_is_better"] = [model.label for model in info.models if model.lower_is_better]
    for dataset in info.datasets:
        if dataset.kind == "pairs":
            values[f"{dataset.name}: ties"] = dataset.ties
            values[f"{dataset.name}: tie_threshold"] = dataset.tie_threshold

    for name, value in values.items():
        text = "" if value is None else ", ".join(str(part) for part in as_list(value))
        yield Entry(name, text if text else "not set")


@table("versions", rows=Entry, sees="engine", publish="whole", download=False)
def software(engine: Engine) -> Iterator[Entry]:
    """The versions of the software."""
    for package, version in versions().items():
        yield Entry(package, version)


@table("downloads", rows=Entry, sees="engine", publish="whole", download=False)
def downloads(engine: Engine) -> Iterator[Entry]:
    """The tables that a build writes, and what each holds."""
    for spec in engine.downloads():
        yield Entry(spec.name, spec.about.replace("`", ""))
