"""What an output folder keeps for a later comparison, and reading it back.

A paired test between two builds needs more than their CSV files, so each build also writes
estimates.npz. It holds named arrays, and a JSON `index` that says what they are. Version 1 has each
headline's jackknife replicates. Version 2 adds each split's rows and predictions, so a file of
version 1 reads as one with no splits.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.analyses.changes.shared_rows import StoredModel, StoredSplit
from tastebook.core.cache import code_digest, digest
from tastebook.core.columns import ACCURACY, SROCC, Measure
from tastebook.core.data import AlignedSplit, Prediction, Rows
from tastebook.core.errors import InputError
from tastebook.core.hashing import hashes
from tastebook.core.study import DatasetInfo, Settings
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.tasks import Engine
from tastebook.stats.estimate import Estimate, Replicates, Scale
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, resolve

ESTIMATES = "estimates.npz"
_VERSION = 2
# The fields of `Replicates` that are not stored, since a paired test does not read them.
_NOT_NEEDED_TO_COMPARE = ("alone", "as_queries")
# A CSV cell that a spreadsheet would take for a formula was written with an apostrophe in front.
_FORMULA_GUARD = r"^'(?=[=+\-@\t\r])"

Key = tuple[str, str, str]
"""A data set, a split and a model."""
SplitKey = tuple[str, str]
"""A data set and a split."""


class StoredHeadline(NamedTuple):
    """A model's headline estimate. Two can be paired if their `rows_digest` is the same."""

    measure: Measure
    rows_digest: str
    estimate: Estimate


class _IndexEntry(NamedTuple):
    """A headline's entry in the index. It is stored as a list, so the order of fields is fixed."""

    key: Key
    measure: Measure
    rows_digest: str
    value: float
    n: int
    scale: Scale
    has_replicates: bool
    run_keys: list[str]


@dataclass(frozen=True, eq=False)
class Stored:
    """An output folder, as far as a comparison needs it. Every cell of `tables` is text."""

    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    headlines: dict[Key, StoredHeadline]
    """Empty for a folder from a release that kept no estimates."""
    lower_is_better: list[str]
    """The names of the study's extra metrics for which a lower value is better."""
    splits: dict[SplitKey, StoredSplit]
    """Empty for a folder from a release that kept no rows."""

    def dataset(self, name: str) -> dict[str, Any]:
        """Return a data set's entry in the manifest."""
        return next(entry for entry in self.manifest["datasets"] if entry["name"] == name)

    def info(self, name: str, split: str) -> DatasetInfo:
        """Return what a scorer needs to know of a data set, to score one split of it again."""
        dataset = self.dataset(name)
        return DatasetInfo(
            name=name,
            kind=dataset["kind"],
            has_users=dataset["has_users"],
            clusters=dataset["clusters"],
            scored=(split,),
            unseen=(),
            ties=dataset["ties"],
            ranked=dataset["ranked"],
            by_prompt=tuple(dataset["by_prompt"]),
            chosen=self.headline(name),
        )

    def settings(self) -> Settings:
        """Return the settings that a test depends on."""
        names = ("intervals", "uncertainty", "confidence_level", "runs")
        return Settings(**{name: self.manifest["settings"][name] for name in names})

    def coverage(self, dataset: str, split: str) -> dict[str, str]:
        """Return a row of the coverage table for a split. All scored models had the same rows."""
        table = self.tables["coverage"]
        in_split = (table["dataset"] == dataset) & (table["split"] == split)
        scored = table[in_split & (table["status"] != "not run")]
        return dict(scored.iloc[0])

    def headline(self, name: str) -> Measure:
        """Return the measure that a data set's models are ranked by."""
        dataset = self.dataset(name)
        if dataset.get("chosen"):
            return Measure(*dataset["chosen"])
        if dataset["kind"] == "pairs":
            return Measure("pair", ACCURACY, dataset["ties"])
        return Measure("user" if dataset["has_users"] else "population", SROCC)

    def sign(self, metric: str) -> int:
        """Return 1 if a higher value of the metric is better, and −1 if a lower one is."""
        if metric in BUILT_IN:
            return BUILT_IN[metric].sign
        return -1 if metric in self.lower_is_better else 1


# Writing


def estimates(engine: Engine) -> bytes:
    """Return the content of estimates.npz. It holds every judgement, so it is never published."""
    metric_names = [metric.name for metric in engine.info.metrics]
    # The cache's key covers tastebook's code, and not that of a study's own metric.
    if engine.cache is None or any(name not in BUILT_IN for name in metric_names):
        return _pack(engine)
    key = digest(ESTIMATES, code_digest(), engine.info.settings, metric_names, engine.content())
    return engine.cache.kept(key, lambda: _pack(engine))


def _pack(engine: Engine) -> bytes:
    arrays: dict[str, Any] = {}
    headline_entries = []
    for i, (key, headline) in enumerate(_headlines(engine)):
        headline_entries.append(_pack_headline(key, headline, str(i), arrays))

    split_entries = []
    with_models = [split for split in engine.aligned_splits if split.predictions]
    for i, aligned_split in enumerate(with_models):
        split_entries.append(_pack_split(engine, aligned_split, f"split{i}", arrays))

    lower_is_better = [metric.name for metric in engine.info.metrics if metric.lower_is_better]
    index = {
        "format_version": _VERSION,
        "lower_is_better": lower_is_better,
        "estimates": headline_entries,
        "splits": split_entries,
    }
    index_text = json.dumps(index, default=lambda numpy_number: numpy_number.item())
    content = io.BytesIO()
    np.savez(content, index=index_text, **arrays)
    return content.getvalue()


def _headlines(engine: Engine) -> Iterator[tuple[Key, StoredHeadline]]:
    """Yield each model's headline estimate on each split."""
    for aligned_split in engine.aligned_splits:
        dataset = aligned_split.dataset
        measure = dataset.info.headline
        (metric,) = resolve([measure.metric], engine.info.metrics)
        scorer = engine.scorer(aligned_split, CORE_METRICS if metric in CORE_METRICS else (metric,))
        judgements = {name: aligned_split.rows[name] for name in _judgement_columns(aligned_split)}
        rows_digest = digest(
            list(dataset.users.index),
            list(dataset.items.index),
            judgements,
            aligned_split.queries,
            scorer.over,
        )
        for model in aligned_split.predictions:
            key = (dataset.name, aligned_split.split, model)
            estimate = scorer.scores(model).estimates[measure]
            yield key, StoredHeadline(measure, rows_digest, estimate)


def _judgement_columns(aligned_split: AlignedSplit) -> list[str]:
    """Name the columns of a split's rows, less the one that says where in its file each row was."""
    return [name for name in aligned_split.rows.columns if name != "source"]


def _pack_headline(
    key: Key, headline: StoredHeadline, prefix: str, arrays: dict[str, Any]
) -> _IndexEntry:
    """Add a headline's replicates and runs to `arrays`, and return its entry in the index."""
    estimate = headline.estimate
    if estimate.replicates:
        for field in fields(Replicates):
            values = getattr(estimate.replicates, field.name)
            if values is not None and field.name not in _NOT_NEEDED_TO_COMPARE:
                arrays[f"{prefix}.{field.name}"] = values
    for run, values in enumerate(estimate.runs.values()):
        arrays[f"{prefix}.run{run}"] = values
    return _IndexEntry(
        key=key,
        measure=headline.measure,
        rows_digest=headline.rows_digest,
        value=estimate.value,
        n=estimate.n,
        scale=estimate.scale,
        has_replicates=bool(estimate.replicates),
        run_keys=list(estimate.runs),
    )


def _pack_split(
    engine: Engine,
    aligned_split: AlignedSplit,
    prefix: str,
    arrays: dict[str, Any],
) -> dict[str, Any]:
    """Add a split's rows and predictions to `arrays`, and return its entry in the index."""
    scorer = engine.scorer(aligned_split, CORE_METRICS)
    dataset = aligned_split.dataset
    columns = _judgement_columns(aligned_split)
    for name in columns:
        arrays[f"{prefix}.rows.{name}"] = aligned_split.rows[name]
    arrays[f"{prefix}.users"] = hashes(dataset.users.index.tolist())
    arrays[f"{prefix}.items"] = hashes(dataset.items.index.tolist())
    arrays[f"{prefix}.pairs"] = hashes(dataset.pair_ids.tolist())
    # Draws × rows: which rows are scored. Without few-shot models, that is all of them.
    scored = aligned_split.queries
    if scored is None:
        scored = np.ones((1, len(aligned_split.rows)), dtype=bool)
    arrays[f"{prefix}.scored"] = scored
    arrays[f"{prefix}.counted"] = np.array(scorer.counted)

    models = []
    for i, (model, prediction) in enumerate(aligned_split.predictions.items()):
        _pack_prediction(prediction, f"{prefix}.model{i}", arrays)
        # A few-shot model's interval also needs its predictions with the fewest examples.
        least_k = min(aligned_split.curves.get(model, ()), default=None)
        if least_k is not None:
            at_least_k = aligned_split.curves[model][least_k]
            _pack_prediction(at_least_k, f"{prefix}.model{i}.least", arrays)
        if model in aligned_split.examples:
            # `place` is a row's position in its user's shuffle. The first k rows are the examples.
            examples = aligned_split.examples[model]
            arrays[f"{prefix}.model{i}.place"] = examples.place.astype(np.int32)
        thresholds = scorer.thresholds(model) if isinstance(scorer, PairScorer) else []
        models.append({"name": model, "least_k": least_k, "tie_thresholds": thresholds})
    return {
        "dataset": dataset.name,
        "split": aligned_split.split,
        "columns": columns,
        "clusters": dataset.clusters,
        "k": aligned_split.k,
        "own_splits": aligned_split.own_splits,
        "models": models,
    }


def _pack_prediction(prediction: Prediction, prefix: str, arrays: dict[str, Any]) -> None:
    arrays[f"{prefix}.values"] = prediction.values
    arrays[f"{prefix}.flags"] = np.array([prediction.personalised, prediction.verdicts])
    if prediction.orders is not None:
        arrays[f"{prefix}.orders"] = prediction.orders


# Reading


def read(folder: Path, manifest: dict[str, Any] | None = None) -> Stored:
    """Read an output folder. A build that has not yet written its `manifest` passes it."""
    candidates = [folder / "manifest.json", folder / "figures.json"]
    manifest_paths = [path for path in candidates if path.is_file()]
    if not manifest_paths and not manifest:
        raise InputError(
            f"{folder}: has no manifest.json. Give a folder that `build` or `figures` wrote."
        )
    try:
        names = ("metrics", "findings", "coverage")
        tables = {name: _read_table(folder / "results" / f"{name}.csv") for name in names}
        # A manifest in memory goes through JSON too, so that its tuples compare equal to lists.
        manifest_text = json.dumps(manifest) if manifest else manifest_paths[0].read_bytes()
        stored = Stored(
            json.loads(manifest_text), tables, headlines={}, lower_is_better=[], splits={}
        )
        if (folder / ESTIMATES).exists():
            return _with_estimates(stored, folder / ESTIMATES)
        return stored
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder}: its results cannot be read ({error}). Build it again."
        ) from None


def _read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=object, keep_default_na=False)
    return table.replace(_FORMULA_GUARD, "", regex=True)


def _with_estimates(stored: Stored, path: Path) -> Stored:
    """Add the content of estimates.npz to what was read of its folder."""
    headlines = {}
    splits = {}
    with np.load(path) as arrays:
        index = json.loads(arrays["index"].item())
        if index["format_version"] > _VERSION:
            raise InputError(f"{path}: was written by a later tastebook. Upgrade.")
        for i, cells in enumerate(index["estimates"]):
            entry = _read_entry(cells)
            headlines[entry.key] = _read_headline(entry, str(i), arrays)
        for i, split in enumerate(index.get("splits", [])):
            splits[split["dataset"], split["split"]] = _read_split(split, f"split{i}", arrays)
    return replace(
        stored, headlines=headlines, lower_is_better=index["lower_is_better"], splits=splits
    )


def _read_entry(cells: list[Any]) -> _IndexEntry:
    """Restore an entry of the index, whose tuples JSON has turned into lists."""
    key, measure, rows_digest, value, n, scale, has_replicates, run_keys = cells
    return _IndexEntry(
        tuple(key), Measure(*measure), rows_digest, value, n, scale, has_replicates, run_keys
    )


def _read_headline(entry: _IndexEntry, prefix: str, arrays: Mapping[str, Any]) -> StoredHeadline:
    replicates = None
    if entry.has_replicates:
        parts = {}
        for field in fields(Replicates):
            name = f"{prefix}.{field.name}"
            if name in arrays:
                # A number is stored as an array with no dimensions, and [()] takes it out again.
                parts[field.name] = arrays[name][()]
        replicates = Replicates(**parts)
    runs = {key: arrays[f"{prefix}.run{run}"] for run, key in enumerate(entry.run_keys)}
    estimate = Estimate(entry.value, entry.n, entry.scale, replicates, runs)
    return StoredHeadline(entry.measure, entry.rows_digest, estimate)


def _read_split(entry: dict[str, Any], prefix: str, arrays: Mapping[str, Any]) -> StoredSplit:
    models = {}
    for i, model in enumerate(entry["models"]):
        curve = {}
        if model["least_k"] is not None:
            curve[model["least_k"]] = _read_prediction(f"{prefix}.model{i}.least", arrays)
        prediction = _read_prediction(f"{prefix}.model{i}", arrays)
        place = arrays.get(f"{prefix}.model{i}.place")
        models[model["name"]] = StoredModel(prediction, curve, model["tie_thresholds"], place)
    return StoredSplit(
        rows=Rows({name: arrays[f"{prefix}.rows.{name}"] for name in entry["columns"]}),
        user_hashes=arrays[f"{prefix}.users"],
        item_hashes=arrays[f"{prefix}.items"],
        pair_hashes=arrays[f"{prefix}.pairs"],
        scored=arrays[f"{prefix}.scored"],
        counted=arrays[f"{prefix}.counted"],
        clusters=entry["clusters"],
        k=entry["k"],
        own_splits=tuple(entry["own_splits"]),
        models=models,
    )


def _read_prediction(prefix: str, arrays: Mapping[str, Any]) -> Prediction:
    personalised, verdicts = arrays[f"{prefix}.flags"].tolist()
    orders = arrays.get(f"{prefix}.orders")
    return Prediction(arrays[f"{prefix}.values"], personalised, verdicts, orders)
