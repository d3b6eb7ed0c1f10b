"""What an output folder keeps for a later comparison, and reading it back.

Version 1 of estimates.npz has each headline's jackknife terms. Version 2 adds each split's rows
and predictions, so a file of version 1 reads as one with no splits.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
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
from tastebook.stats.estimate import Estimate, Replicates
from tastebook.stats.metrics import BUILT_IN, CORE_METRICS, resolve

ESTIMATES = "estimates.npz"
_VERSION = 2
Key = tuple[str, str, str]
"""A data set, a split and a model."""
SplitKey = tuple[str, str]


class Kept(NamedTuple):
    """A headline estimate. Two can be paired if their `rows` are equal."""

    measure: Measure
    rows: str
    estimate: Estimate


def _headlines(engine: Engine) -> Iterator[tuple[Key, Kept]]:
    for aligned_split in engine.aligned_splits:
        dataset, measure = aligned_split.dataset, aligned_split.dataset.info.headline
        (metric,) = resolve([measure.metric], engine.info.metrics)
        scorer = engine.scorer(aligned_split, CORE_METRICS if metric in CORE_METRICS else (metric,))
        judged = {
            name: cells for name, cells in aligned_split.rows.columns.items() if name != "source"
        }
        rows = digest(
            list(dataset.users.index),
            list(dataset.items.index),
            judged,
            aligned_split.queries,
            scorer.over,
        )
        for model in aligned_split.predictions:
            yield (
                (dataset.name, aligned_split.split, model),
                Kept(measure, rows, scorer.scores(model).estimates[measure]),
            )


def estimates(engine: Engine) -> bytes:
    """Return the content of estimates.npz. It holds every judgement, so it is never published."""
    if engine.cache is None or any(metric.name not in BUILT_IN for metric in engine.info.metrics):
        return _packed(engine)
    key = digest(
        ESTIMATES,
        code_digest(),
        engine.info.settings,
        [one.name for one in engine.info.metrics],
        engine.content(),
    )
    return engine.cache.kept(key, lambda: _packed(engine))


def _pack_prediction(prediction: Prediction, prefix: str, arrays: dict[str, Any]) -> None:
    arrays[f"{prefix}.values"] = prediction.values
    arrays[f"{prefix}.flags"] = np.array([prediction.personalised, prediction.verdicts])
    if prediction.orders is not None:
        arrays[f"{prefix}.orders"] = prediction.orders


def _read_prediction(prefix: str, arrays: Mapping[str, Any]) -> Prediction:
    personalised, verdicts = arrays[f"{prefix}.flags"].tolist()
    orders = arrays.get(f"{prefix}.orders")
    return Prediction(arrays[f"{prefix}.values"], personalised, verdicts, orders)


def _pack_split(
    engine: Engine,
    aligned_split: AlignedSplit,
    prefix: str,
    arrays: dict[str, Any],
) -> dict[str, Any]:
    """Add a split's rows and predictions to `arrays`, and return its entry in the index."""
    scorer = engine.scorer(aligned_split, CORE_METRICS)
    dataset = aligned_split.dataset
    columns = [name for name in aligned_split.rows.columns if name != "source"]
    for name in columns:
        arrays[f"{prefix}.rows.{name}"] = aligned_split.rows[name]
    arrays[f"{prefix}.users"] = hashes(dataset.users.index.tolist())
    arrays[f"{prefix}.items"] = hashes(dataset.items.index.tolist())
    arrays[f"{prefix}.pairs"] = hashes(dataset.pair_ids.tolist())
    every_row = np.ones((1, len(aligned_split.rows)), dtype=bool)
    arrays[f"{prefix}.scored"] = (
        every_row if aligned_split.queries is None else aligned_split.queries
    )
    arrays[f"{prefix}.counted"] = np.array(scorer.counted)

    models = []
    for i, (model, prediction) in enumerate(aligned_split.predictions.items()):
        _pack_prediction(prediction, f"{prefix}.model{i}", arrays)
        # A few-shot model's interval also needs its predictions with the fewest examples.
        least_k = min(aligned_split.curves.get(model, ()), default=None)
        if least_k is not None:
            _pack_prediction(
                aligned_split.curves[model][least_k], f"{prefix}.model{i}.least", arrays
            )
        if model in aligned_split.examples:
            arrays[f"{prefix}.model{i}.place"] = aligned_split.examples[model].place.astype(
                np.int32
            )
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


def _packed(engine: Engine) -> bytes:
    entries = []
    arrays: dict[str, Any] = {}
    for i, (key, (measure, rows, found)) in enumerate(_headlines(engine)):
        entries.append(
            [
                key,
                measure,
                rows,
                found.value,
                found.n,
                found.scale,
                bool(found.replicates),
                list(found.runs),
            ]
        )
        terms = (
            {field.name: getattr(found.replicates, field.name) for field in fields(Replicates)}
            if found.replicates
            else {}
        )
        for name in ("alone", "as_queries"):  # A comparison needs neither.
            terms.pop(name, None)
        runs = {f"run{j}": values for j, values in enumerate(found.runs.values())}
        arrays |= {
            f"{i}.{name}": cells for name, cells in (terms | runs).items() if cells is not None
        }
    lower = [metric.name for metric in engine.info.metrics if metric.lower_is_better]
    aligned_splits = [
        aligned_split for aligned_split in engine.aligned_splits if aligned_split.predictions
    ]
    splits = [
        _pack_split(engine, aligned_split, f"split{i}", arrays)
        for i, aligned_split in enumerate(aligned_splits)
    ]
    index = {
        "format_version": _VERSION,
        "lower_is_better": lower,
        "estimates": entries,
        "splits": splits,
    }
    content = io.BytesIO()
    np.savez(content, index=json.dumps(index, default=lambda number: number.item()), **arrays)
    return content.getvalue()


def _read_estimates(path: Path) -> tuple[dict[Key, Kept], list[str], dict[SplitKey, StoredSplit]]:
    splits = {}
    kept = {}
    with np.load(path) as arrays:
        index = json.loads(arrays["index"].item())
        if index["format_version"] > _VERSION:
            raise InputError(f"{path}: was written by a later tastebook. Upgrade.")
        for i, (key, measure, rows, value, n, scale, has_terms, sources) in enumerate(
            index["estimates"]
        ):
            terms = {
                field.name: arrays[name][()]
                for field in fields(Replicates)
                if (name := f"{i}.{field.name}") in arrays
            }
            runs = {source: arrays[f"{i}.run{j}"] for j, source in enumerate(sources)}
            estimate = Estimate(value, n, scale, Replicates(**terms) if has_terms else None, runs)
            kept[tuple(key)] = Kept(Measure(*measure), rows, estimate)
        for i, entry in enumerate(index.get("splits", [])):
            splits[entry["dataset"], entry["split"]] = _read_split(entry, f"split{i}", arrays)
    return kept, index["lower_is_better"], splits


@dataclass(frozen=True, eq=False)
class Stored:
    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    kept: dict[Key, Kept]
    """Empty for a folder from a release that kept none."""
    lower: list[str]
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
        here = (table["dataset"] == dataset) & (table["split"] == split)
        return dict(table[here & (table["status"] != "not run")].iloc[0])

    def headline(self, name: str) -> Measure:
        dataset = self.dataset(name)
        if dataset.get("chosen"):
            return Measure(*dataset["chosen"])
        if dataset["kind"] == "pairs":
            return Measure("pair", ACCURACY, dataset["ties"])
        return Measure("user" if dataset["has_users"] else "population", SROCC)

    def sign(self, metric: str) -> int:
        return BUILT_IN[metric].sign if metric in BUILT_IN else -1 if metric in self.lower else 1


def _read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=object, keep_default_na=False)
    return table.replace(
        r"^'(?=[=+\-@\t\r])", "", regex=True
    )  # which kept a name from being taken for a formula


def read(folder: Path, manifest: dict[str, Any] | None = None) -> Stored:
    paths = [
        folder / name for name in ("manifest.json", "figures.json") if (folder / name).is_file()
    ]
    if not (paths or manifest):
        raise InputError(
            f"{folder}: has no manifest.json. Give a folder that `build` or `figures` wrote."
        )
    try:
        names = ("metrics", "findings", "coverage")
        tables = {name: _read_table(folder / "results" / f"{name}.csv") for name in names}
        record = json.loads(json.dumps(manifest) if manifest else paths[0].read_bytes())
        if not (folder / ESTIMATES).exists():
            return Stored(record, tables, kept={}, lower=[], splits={})
        return Stored(record, tables, *_read_estimates(folder / ESTIMATES))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder}: its results cannot be read ({error}). Build it again."
        ) from None
