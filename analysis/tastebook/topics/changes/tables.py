"""Values, leaders, findings and inputs, before and after."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.columns import Measure
from tastebook.engine.declare import table
from tastebook.engine.units import Engine
from tastebook.render import words
from tastebook.stats import inference
from tastebook.stats.holm import holm
from tastebook.topics.changes.stored import Kept, Stored

_KEY = ["dataset", "split", "model", *Measure._fields]
_SAME = 1e-9


class Change(NamedTuple):
    dataset: str
    split: str
    model: str
    measure: Measure
    before: float
    after: float
    contrast: inference.Contrast
    p_adjusted: float = math.nan
    headline: bool = False
    dropped: bool = False
    """Whether it got significantly worse."""


class Event(NamedTuple):
    about: str
    message: str


class Changes(NamedTuple):
    changes: list[Change]
    events: list[Event]


def _values(stored: Stored) -> dict[tuple[str, ...], float]:
    metrics = stored.tables["metrics"]
    return dict(zip(map(tuple, metrics[_KEY].to_numpy()), pd.to_numeric(metrics["value"]), strict=True))


def _paired(old: Kept | None, new: Kept | None, measure: Measure, level: float) -> inference.Contrast | None:
    if not (old and new and old.rows == new.rows and old.measure == new.measure == measure):
        return None
    before, after = old.estimate, new.estimate
    if abs(before.value - after.value) > _SAME:  # new runs are another sample; runs with their own rows stay paired
        before = replace(before, runs={key and f"{key}, before": values for key, values in before.runs.items()})
    return inference.compare(after, before, level)


def _changes(old: Stored, new: Stored) -> list[Change]:
    """Holm's correction is over the headline values that moved."""
    earlier, level, rows = _values(old), new.manifest["settings"]["confidence_level"], []
    for key, after in _values(new).items():
        if key in earlier:
            dataset, split, model, *parts = key
            measure, whose = Measure(parts[0], parts[1], parts[2] or None), (dataset, split, model)
            test = _paired(old.kept.get(whose), new.kept.get(whose), measure, level)
            difference = 0.0 if abs(after - earlier[key]) <= _SAME else after - earlier[key]
            contrast = test._replace(difference=difference) if test else inference.Contrast(difference)
            rows.append(
                Change(*whose, measure, earlier[key], after, contrast, headline=measure == new.headline(dataset))
            )
    adjusted = holm(np.array([row.contrast.p_value if row.contrast.difference else math.nan for row in rows]))
    return [
        row._replace(p_adjusted=p, dropped=p < 1 - level and new.sign(row.measure.metric) * row.contrast.difference < 0)
        for row, p in zip(rows, np.asarray(adjusted).tolist(), strict=True)
    ]


def _leaders(stored: Stored) -> dict[str, str]:
    ranked = [
        (stored.sign(metric) * value, dataset if split == "all" else f"{dataset}, {split}", model)
        for (dataset, split, model, level, metric, ties), value in _values(stored).items()
        if stored.headline(dataset) == (level, metric, ties or None) and not math.isnan(value)
    ]
    return {place: model for _, place, model in sorted(ranked, key=lambda row: -row[0])[::-1]}


def _findings(stored: Stored) -> dict[str, None]:
    rows = stored.tables["findings"].query("severity != 'note'").itertuples()
    about = ((row, ", ".join(filter(None, [row.dataset, row.model]))) for row in rows)
    return dict.fromkeys(f"{r.code.replace('_', ' ')} ({r.severity}{f'; {who}' if who else ''})" for r, who in about)


def _inputs(stored: Stored) -> dict[str, Any]:
    """A folder is named, and not its files, which may be named after raters."""
    found: dict[str, set[str]] = {}
    for file in stored.manifest["inputs"]:
        found.setdefault(file["source"], set()).add(file["sha256"])
    return found


def _events(old: Stored, new: Stored) -> Iterator[Event]:
    before, after = _leaders(old), _leaders(new)
    for place in sorted(place for place in after if before.get(place, after[place]) != after[place]):
        yield Event("Leader", f"{place}: {after[place]} leads, where {before[place]} did.")
    for about, listing in {
        "Models": lambda stored: dict.fromkeys(stored.tables["metrics"]["model"]),
        "Data sets": lambda stored: dict.fromkeys(one["name"] for one in stored.manifest["datasets"]),
        "Findings": _findings,
        "Inputs": _inputs,
    }.items():
        was, now = listing(old), listing(new)
        kinds = {
            "New": [name for name in now if name not in was],
            "Gone": [name for name in was if name not in now],
            "Changed": [name for name in now if name in was and was[name] != now[name]],
        }
        yield from (Event(about, f"{kind}: {words.listed(names)}.") for kind, names in kinds.items() if names)
    was, now = old.manifest["settings"], new.manifest["settings"]
    for key in (key for key in now if was.get(key, now[key]) != now[key]):
        yield Event("Settings", f"{key} is {now[key]}, and was {was[key]}.")


def compare(old: Stored, new: Stored) -> Changes:
    return Changes(_changes(old, new), list(_events(old, new)))


@table("changes", rows=Change, sees="engine", publish="whole", download=False)
def changes(engine: Engine) -> Sequence[Change]:
    """With `--since`, each value before and after. A headline on the same rows has a paired test."""
    return engine.given.get("changes", ())


@table("events", rows=Event, sees="engine", publish="whole", download=False)
def events(engine: Engine) -> Sequence[Event]:
    """With `--since`, the leaders, models, findings, inputs and settings that changed."""
    return engine.given.get("events", ())
