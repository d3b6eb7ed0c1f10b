"""What an output folder keeps for a later comparison, and reading it back."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import ACCURACY, SROCC, Measure
from tastebook.core.errors import InputError
from tastebook.engine.cache import code_digest, digest
from tastebook.engine.units import Engine
from tastebook.stats.estimate import Estimate, Terms
from tastebook.stats.metrics import BUILT_IN, COMPILED, resolve

ESTIMATES = "estimates.npz"
_VERSION = 1
Key = tuple[str, str, str]


class Kept(NamedTuple):
    """A headline estimate. Two can be paired if their `rows` are equal."""

    measure: Measure
    rows: str
    estimate: Estimate


def _headlines(engine: Engine) -> Iterator[tuple[Key, Kept]]:
    for panel in engine.panels:
        dataset, measure = panel.dataset, panel.dataset.info.headline
        (metric,) = resolve([measure.metric], engine.info.metrics)
        scorer = engine.scorer(panel, COMPILED if metric in COMPILED else (metric,))
        judged = {name: cells for name, cells in panel.rows.columns.items() if name != "source"}
        rows = digest(list(dataset.users.index), list(dataset.items.index), judged, panel.queries, scorer.over)
        for model in panel.predictions:
            yield (dataset.name, panel.split, model), Kept(measure, rows, scorer.scores(model).estimates[measure])


def estimates(engine: Engine) -> bytes:
    """Each headline's jackknife terms, which are all that a paired test needs. They name no rater."""
    if engine.cache is None or any(metric.name not in BUILT_IN for metric in engine.info.metrics):
        return _packed(engine)
    key = digest(
        ESTIMATES, code_digest(), engine.info.settings, [one.name for one in engine.info.metrics], engine.content()
    )
    return engine.cache.kept(key, lambda: _packed(engine))


def _packed(engine: Engine) -> bytes:
    entries = []
    arrays: dict[str, Any] = {}
    for i, (key, (measure, rows, found)) in enumerate(_headlines(engine)):
        entries.append([key, measure, rows, found.value, found.n, found.scale, bool(found.terms), list(found.runs)])
        terms = {field.name: getattr(found.terms, field.name) for field in fields(Terms)} if found.terms else {}
        runs = {f"run{j}": values for j, values in enumerate(found.runs.values())}
        arrays |= {f"{i}.{name}": cells for name, cells in (terms | runs).items() if cells is not None}
    lower = [metric.name for metric in engine.info.metrics if metric.lower_is_better]
    index = json.dumps({"format_version": _VERSION, "lower_is_better": lower, "estimates": entries})
    np.savez(content := io.BytesIO(), index=index, **arrays)
    return content.getvalue()


def _read_estimates(path: Path) -> tuple[dict[Key, Kept], list[str]]:
    kept = {}
    with np.load(path) as arrays:
        index = json.loads(arrays["index"].item())
        if index["format_version"] > _VERSION:
            raise InputError(f"{path}: was written by a later tastebook. Upgrade.")
        for i, (key, measure, rows, value, n, scale, has_terms, sources) in enumerate(index["estimates"]):
            terms = {field.name: arrays[name][()] for field in fields(Terms) if (name := f"{i}.{field.name}") in arrays}
            runs = {source: arrays[f"{i}.run{j}"] for j, source in enumerate(sources)}
            estimate = Estimate(value, n, scale, Terms(**terms) if has_terms else None, runs)
            kept[tuple(key)] = Kept(Measure(*measure), rows, estimate)
    return kept, index["lower_is_better"]


@dataclass(frozen=True, eq=False)
class Stored:
    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    kept: dict[Key, Kept]
    """Empty for a folder from a release that kept none."""
    lower: list[str]

    def headline(self, name: str) -> Measure:
        dataset = next(one for one in self.manifest["datasets"] if one["name"] == name)
        if dataset.get("chosen"):
            return Measure(*dataset["chosen"])
        if dataset["kind"] == "pairs":
            return Measure("pair", ACCURACY, dataset["ties"])
        return Measure("user" if dataset["has_users"] else "population", SROCC)

    def sign(self, metric: str) -> int:
        return BUILT_IN[metric].sign if metric in BUILT_IN else -1 if metric in self.lower else 1


def _read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=object, keep_default_na=False)
    return table.replace(r"^'(?=[=+\-@\t\r])", "", regex=True)  # which kept a name from being taken for a formula


def read(folder: Path, manifest: dict[str, Any] | None = None) -> Stored:
    paths = [folder / name for name in ("manifest.json", "figures.json") if (folder / name).is_file()]
    if not (paths or manifest):
        raise InputError(f"{folder}: has no manifest.json. Give a folder that `build` or `figures` wrote.")
    try:
        tables = {name: _read_table(folder / "results" / f"{name}.csv") for name in ("metrics", "findings")}
        kept, lower = _read_estimates(folder / ESTIMATES) if (folder / ESTIMATES).exists() else ({}, [])
        return Stored(json.loads(json.dumps(manifest) if manifest else paths[0].read_bytes()), tables, kept, lower)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: its results cannot be read ({error}). Build it again.") from None
