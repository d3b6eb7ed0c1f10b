"""Values, leaders, findings and inputs, before and after."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.analyses.changes.shared_rows import SharedRows, shared_rows
from tastebook.analyses.changes.stored import Key, SplitKey, Stored
from tastebook.core.columns import Measure
from tastebook.core.errors import pluralise
from tastebook.core.findings import UNPUBLISHED
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine
from tastebook.render import words
from tastebook.stats import inference
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import holm
from tastebook.stats.metrics import BUILT_IN

_KEY = ["dataset", "split", "model", *Measure._fields]
_SAME = 1e-9
DIVERGED = "one of its checkpoints has no scores, and only its best was tested"
NO_VALUE = "it has no value to compare"
NO_INTERVAL = "intervals are off, or there are too few users or images for one"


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
    moved: bool = False
    before_shared: float = math.nan
    """With `after_shared`, the values on the rows that both builds scored, which are tested."""
    after_shared: float = math.nan
    rows_before: int | None = None
    rows_after: int | None = None
    rows_shared: int | None = None
    untested: str | None = None
    """Why a headline has no test."""
    withheld: bool = False
    """Whether the site leaves out the earlier value, which could give a rater away."""
    test_withheld: bool = False
    """Whether it also leaves out the difference."""
    runs_counted: bool = False
    """Whether the test allows for the variation between training runs, in both builds."""


class Untested(NamedTuple):
    dataset: str
    split: str
    model: str
    reason: str


class Event(NamedTuple):
    about: str
    message: str


class Changes(NamedTuple):
    changes: list[Change]
    events: list[Event]


def _values(stored: Stored) -> dict[tuple[str, ...], float]:
    metrics = stored.tables["metrics"]
    return dict(
        zip(map(tuple, metrics[_KEY].to_numpy()), pd.to_numeric(metrics["value"]), strict=True)
    )


def _match_splits(old: Stored, new: Stored) -> dict[SplitKey, SharedRows | None]:
    """Match the rows of each split that both folders have stored."""
    keys = [key for key in new.splits if key in old.splits]
    return {key: shared_rows(old.splits[key], new.splits[key]) for key in keys}


def _same_rows(old: Stored, new: Stored, key: Key) -> bool:
    if key in old.kept and key in new.kept:
        return old.kept[key].rows == new.kept[key].rows
    # The first release kept no estimates, and so only its coverage table can tell.
    dataset, split, _ = key
    rows_digest = old.coverage(dataset, split)["rows_digest"]
    return rows_digest == new.coverage(dataset, split)["rows_digest"]


def _tested(change: Change, before: Estimate, after: Estimate, level: float) -> Change:
    """Add the paired test of two estimates that rest on the same rows."""
    unchanged = abs(before.value - after.value) <= _SAME
    if not unchanged:
        # New training runs are another sample. Runs with their own rows (key "") stay paired.
        runs = {key and f"{key}, before": values for key, values in before.runs.items()}
        before = replace(before, runs=runs)
    contrast = inference.compare(after, before, level)
    untested = None
    if math.isnan(contrast.difference):
        untested = NO_VALUE
    elif math.isnan(contrast.p_value):
        untested = NO_INTERVAL
    return change._replace(
        contrast=contrast._replace(difference=0.0) if unchanged else contrast,
        before_shared=before.value,
        after_shared=after.value,
        untested=untested,
        runs_counted=bool(before.runs and after.runs),
    )


def _with_test(change: Change, old: Stored, new: Stored, shared: SharedRows | None) -> Change:
    """Test a headline on the rows that both builds scored, or say why that cannot be done."""
    key = (change.dataset, change.split, change.model)
    level = new.manifest["settings"]["confidence_level"]
    if key not in old.kept or key not in new.kept:
        return change._replace(untested="a folder has no estimates.npz, so build it again")

    before = old.kept[key]
    after = new.kept[key]
    if before.rows == after.rows and before.measure == after.measure == change.measure:
        if shared is None:
            rows = int(float(new.coverage(change.dataset, change.split)["rows_scored"]))
            change = change._replace(rows_before=rows, rows_after=rows, rows_shared=rows)
        return _tested(change, before.estimate, after.estimate, level)

    if not old.splits or not new.splits:
        reason = "the rows or settings differ, and a folder is from a release that kept no rows"
        return change._replace(untested=f"{reason}, so build it again")
    if shared is None:
        return change._replace(untested="the kind of judgements, or the draws of rows, differ")
    if not shared.size:
        return change._replace(untested="no row has the same IDs and judgement in both folders")
    if not shared.fills_every_draw:
        return change._replace(untested="in one of the draws, the folders share no row")
    if change.measure.metric not in BUILT_IN:
        return change._replace(untested="the rows differ, and its metric is the study's own code")
    info = new.info(change.dataset, change.split)
    old_estimate, new_estimate = shared.estimates(change.model, info, new.settings())
    return _tested(change, old_estimate, new_estimate, level)


class _Privacy(NamedTuple):
    hide_before: bool
    hide_test: bool


def _privacy(old: Stored, new: Stored, key: Key, shared: SharedRows | None) -> _Privacy:
    """Apply the rule for small groups: no subtraction may leave one or two raters' value."""
    dataset = key[0]
    if not (old.dataset(dataset)["has_users"] or new.dataset(dataset)["has_users"]):
        return _Privacy(hide_before=False, hide_test=False)
    if shared is None:
        # Whose rows differ is unknown, so it may be one rater's.
        return _Privacy(hide_before=not _same_rows(old, new, key), hide_test=False)
    too_few = shared.has_too_few_raters()
    return _Privacy(hide_before=too_few or shared.isolates_raters(), hide_test=too_few)


def _has_moved(before: float, after: float) -> bool:
    if math.isnan(before) or math.isnan(after):
        return math.isnan(before) != math.isnan(after)
    return abs(after - before) > _SAME


def _changes(old: Stored, new: Stored) -> list[Change]:
    """Return every value that both builds have. Holm's correction is over headlines that moved."""
    earlier = _values(old)
    matched = _match_splits(old, new)
    privacy: dict[SplitKey, _Privacy] = {}
    rows = []
    for key, after in _values(new).items():
        if key not in earlier:
            continue
        dataset, split, model, level, metric, ties = key
        measure = Measure(level, metric, ties or None)
        before = earlier[key]
        difference = 0.0 if abs(after - before) <= _SAME else after - before
        contrast = inference.Contrast(difference)
        change = Change(dataset, split, model, measure, before, after, contrast)

        shared = matched.get((dataset, split))
        if shared is not None:
            change = change._replace(
                rows_before=shared.old.size,
                rows_after=shared.new.size,
                rows_shared=shared.size,
            )
        if measure == new.headline(dataset):
            change = _with_test(change._replace(headline=True), old, new, shared)

        if (dataset, split) not in privacy:
            privacy[dataset, split] = _privacy(old, new, (dataset, split, model), shared)
        hide_before, hide_test = privacy[dataset, split]
        # A difference that is not on shared rows is after − before, and so gives `before` back.
        on_shared_rows = not math.isnan(change.before_shared)
        moved_on_shared_rows = _has_moved(change.before_shared, change.after_shared)
        change = change._replace(
            moved=_has_moved(before, after) or moved_on_shared_rows,
            withheld=hide_before,
            test_withheld=hide_test or (hide_before and not on_shared_rows),
        )
        rows.append(change)

    alpha = 1 - new.manifest["settings"]["confidence_level"]
    p_values = [row.contrast.p_value if row.contrast.difference else math.nan for row in rows]
    corrected = []
    for row, p_adjusted in zip(rows, holm(p_values).tolist(), strict=True):
        worse = new.sign(row.measure.metric) * row.contrast.difference < 0
        corrected.append(row._replace(p_adjusted=p_adjusted, dropped=worse and p_adjusted < alpha))
    return corrected


def untested(old: Stored, new: Stored, changes: Sequence[Change]) -> list[Untested]:
    """List each model and split of either folder whose headline got no test, with the reason."""
    headlines = {(row.dataset, row.split, row.model): row for row in changes if row.headline}
    in_old = dict.fromkeys(key[:3] for key in _values(old))
    in_new = dict.fromkeys(key[:3] for key in _values(new))
    rows = []
    for dataset, split, model in in_old | in_new:
        key = (dataset, split, model)
        if key not in in_new:
            reason: str | None = "it is only in the old folder"
        elif key not in in_old:
            reason = "it is only in the new folder"
        elif key not in headlines:
            reason = "the old folder lacks its headline measure"
        else:
            reason = headlines[key].untested
        if reason:
            rows.append(Untested(dataset, split, model, reason))
        elif model in diverged_models(new.tables["findings"]):
            rows.append(Untested(dataset, split, model, DIVERGED))
    return rows


def diverged_models(findings: pd.DataFrame) -> set[str]:
    """Return the models with a checkpoint that has no scores. A good step hides it from a test."""
    return set(findings["model"][findings["code"] == "step_without_scores"])


def place_name(dataset: str, split: str) -> str:
    """Name a split, or only its data set if that has no splits."""
    return dataset if split == "all" else f"{dataset}, {split}"


def _leaders(stored: Stored) -> dict[str, str]:
    ranked = [
        (stored.sign(metric) * value, place_name(dataset, split), model)
        for (dataset, split, model, level, metric, ties), value in _values(stored).items()
        if stored.headline(dataset) == (level, metric, ties or None) and not math.isnan(value)
    ]
    return {place: model for _, place, model in sorted(ranked, key=lambda row: -row[0])[::-1]}


def _findings(stored: Stored) -> dict[str, None]:
    rows = stored.tables["findings"].query("severity != 'note'").itertuples()
    about = ((row, ", ".join(filter(None, [row.dataset, row.model]))) for row in rows)
    return dict.fromkeys(
        f"{r.code.replace('_', ' ')} ({r.severity}{f'; {who}' if who else ''})" for r, who in about
    )


def _inputs(stored: Stored) -> dict[str, Any]:
    """A folder is named, and not its files, which may be named after raters."""
    found: dict[str, set[str]] = {}
    for file in stored.manifest["inputs"]:
        found.setdefault(file["source"], set()).add(file["sha256"])
    return found


def _exclusions(stored: Stored) -> dict[str, str]:
    """Return what each data set's findings say in public about the raters who are left out."""
    findings = stored.tables["findings"].query("code == 'users_excluded' and severity == 'note'")
    messages: dict[str, list[str]] = {}
    for dataset, message in zip(findings["dataset"], findings["message"], strict=True):
        messages.setdefault(dataset, []).append(message.partition(UNPUBLISHED)[0])
    return {dataset: " ".join(parts) for dataset, parts in messages.items()}


def _rater_events(old: Stored, new: Stored) -> Iterator[Event]:
    """Yield the exclusions that changed, and how many raters left or joined each split."""
    before = _exclusions(old)
    after = _exclusions(new)
    for dataset in (entry["name"] for entry in new.manifest["datasets"]):
        if before.get(dataset) != after.get(dataset):
            message = after.get(dataset, "No rater is left out any longer.")
            yield Event("Exclusions", f"{dataset}: {message}")
    for key, split in new.splits.items():
        if key not in old.splits or not new.dataset(key[0])["has_users"]:
            continue
        gone = len(np.setdiff1d(old.splits[key].raters(), split.raters()))
        joined = len(np.setdiff1d(split.raters(), old.splits[key].raters()))
        if gone:
            yield Event(
                "Raters", f"{place_name(*key)}: {pluralise(gone, 'rater')} no longer scored."
            )
        if joined:
            yield Event("Raters", f"{place_name(*key)}: {pluralise(joined, 'rater')} newly scored.")


def _events(old: Stored, new: Stored) -> Iterator[Event]:
    before, after = _leaders(old), _leaders(new)
    for place in sorted(
        place for place in after if before.get(place, after[place]) != after[place]
    ):
        yield Event("Leader", f"{place}: {after[place]} leads, where {before[place]} did.")
    for about, listing in {
        "Models": lambda stored: dict.fromkeys(stored.tables["metrics"]["model"]),
        "Data sets": lambda stored: dict.fromkeys(
            one["name"] for one in stored.manifest["datasets"]
        ),
        "Findings": _findings,
        "Inputs": _inputs,
    }.items():
        was, now = listing(old), listing(new)
        kinds = {
            "New": [name for name in now if name not in was],
            "Gone": [name for name in was if name not in now],
            "Changed": [name for name in now if name in was and was[name] != now[name]],
        }
        yield from (
            Event(about, f"{kind}: {words.listed(names)}.")
            for kind, names in kinds.items()
            if names
        )
    yield from _rater_events(old, new)
    was, now = old.manifest["settings"], new.manifest["settings"]
    for key in (key for key in now if was.get(key, now[key]) != now[key]):
        yield Event("Settings", f"{key} is {now[key]}, and was {was[key]}.")


def compare(old: Stored, new: Stored) -> Changes:
    return Changes(_changes(old, new), list(_events(old, new)))


def _without_small_groups(changes: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Blank the values that, subtracted from this book's, would leave one or two raters'."""
    changes = changes.copy()
    withheld = changes["withheld"]
    changes.loc[withheld, ["before", "before_shared", "after_shared"]] = np.nan
    changes.loc[changes["test_withheld"], [*inference.Contrast._fields, "p_adjusted"]] = np.nan
    changes.loc[changes["test_withheld"], "dropped"] = False
    # That a value has not moved would say that it equals the one which is shown.
    changes.loc[withheld, "moved"] = changes.loc[withheld, "difference"].abs() > 0
    return changes


@table("changes", rows=Change, sees="engine", publish=_without_small_groups, download=False)
def changes(engine: Engine) -> Sequence[Change]:
    """With `--since`, each value before and after. A headline is tested on the shared rows."""
    return engine.given.get("changes", ())


@table("events", rows=Event, sees="engine", publish="whole", download=False)
def events(engine: Engine) -> Sequence[Event]:
    """With `--since`, the leaders, models, raters, findings, inputs and settings that changed."""
    return engine.given.get("events", ())
