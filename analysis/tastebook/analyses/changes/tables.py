"""Compare two output folders: their values, leaders, findings and inputs.

A build is one evaluation of a study. It writes an output folder and a book, which is the report.

`compare` gives two lists. The changes have every value before and after, with a paired test of each
headline on the rows that both builds scored. The events say in words what else is different. Last
come the two tables that carry these into a book, and the rule for what a book may show of them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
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

# Values that are no further apart than this differ only by floating-point error.
_TOLERANCE = 1e-9

# Reasons why a headline was not tested.
DIVERGED = "one of its checkpoints has no scores, and only its best was tested"
NO_VALUE = "it has no value to compare"
NO_INTERVAL = "intervals are off, or there are too few users or images for one"


class Change(NamedTuple):
    """One value of the metrics table, before and after. Only a headline is tested."""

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


class _ValueKey(NamedTuple):
    """What identifies a row of the metrics table."""

    dataset: str
    split: str
    model: str
    measure: Measure

    @property
    def without_measure(self) -> Key:
        return self.dataset, self.split, self.model


def compare(old: Stored, new: Stored) -> Changes:
    """Return every value that both folders have, and whatever else differs between them."""
    return Changes(_changes(old, new), list(_events(old, new)))


def _values(stored: Stored) -> dict[_ValueKey, float]:
    """Return each value of a folder's metrics table."""
    metrics = stored.tables["metrics"]
    values = {}
    for row, value in zip(metrics.itertuples(), pd.to_numeric(metrics["value"]), strict=True):
        measure = Measure(row.level, row.metric, row.ties if row.ties else None)
        values[_ValueKey(row.dataset, row.split, row.model, measure)] = value
    return values


def _match_splits(old: Stored, new: Stored) -> dict[SplitKey, SharedRows | None]:
    """Match the rows of each split that both folders have stored."""
    keys = [key for key in new.splits if key in old.splits]
    return {key: shared_rows(old.splits[key], new.splits[key]) for key in keys}


def _same_rows(old: Stored, new: Stored, key: Key) -> bool:
    """Say whether both builds scored a model on the very same rows."""
    if key in old.headlines and key in new.headlines:
        return old.headlines[key].rows_digest == new.headlines[key].rows_digest
    # The first release kept no estimates, and so only its coverage table can tell.
    dataset, split, _ = key
    rows_digest = old.coverage(dataset, split)["rows_digest"]
    return rows_digest == new.coverage(dataset, split)["rows_digest"]


def _tested(change: Change, before: Estimate, after: Estimate, level: float) -> Change:
    """Add the paired test of two estimates that rest on the same rows."""
    unchanged = abs(before.value - after.value) <= _TOLERANCE
    if not unchanged:
        # Runs under the same key are paired. New training runs are an independent sample, so the
        # old ones get another key. Runs that each have their own test rows (key "") stay paired.
        runs = {}
        for key, values in before.runs.items():
            runs[f"{key}, before" if key else key] = values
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
    if key not in old.headlines or key not in new.headlines:
        return change._replace(untested="a folder has no estimates.npz, so build it again")

    before = old.headlines[key]
    after = new.headlines[key]
    same_rows = before.rows_digest == after.rows_digest
    if same_rows and before.measure == after.measure == change.measure:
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
    dataset, _, _ = key
    if not (old.dataset(dataset)["has_users"] or new.dataset(dataset)["has_users"]):
        return _Privacy(hide_before=False, hide_test=False)
    if shared is None:
        # Whose rows differ is unknown, so it may be one rater's.
        return _Privacy(hide_before=not _same_rows(old, new, key), hide_test=False)
    too_few = shared.has_too_few_raters()
    return _Privacy(hide_before=too_few or shared.isolates_raters(), hide_test=too_few)


def _has_moved(before: float, after: float) -> bool:
    """Say whether a value differs. Gaining or losing a value counts."""
    if math.isnan(before) or math.isnan(after):
        return math.isnan(before) != math.isnan(after)
    return abs(after - before) > _TOLERANCE


def _changes(old: Stored, new: Stored) -> list[Change]:
    """Return every value that both builds have, with its test and what a book may show of it."""
    old_values = _values(old)
    shared_rows_of = _match_splits(old, new)
    privacy_of: dict[SplitKey, _Privacy] = {}
    rows = []
    for key, after in _values(new).items():
        if key not in old_values:
            continue
        split_key = (key.dataset, key.split)
        shared = shared_rows_of.get(split_key)
        change = _plain_change(key, old_values[key], after, shared)
        if key.measure == new.headline(key.dataset):
            change = _with_test(change._replace(headline=True), old, new, shared)
        if split_key not in privacy_of:
            privacy_of[split_key] = _privacy(old, new, key.without_measure, shared)
        rows.append(_with_marks(change, privacy_of[split_key]))
    return _with_holm(rows, new)


def _plain_change(key: _ValueKey, before: float, after: float, shared: SharedRows | None) -> Change:
    """Return a value before and after, with no test."""
    difference = 0.0 if abs(after - before) <= _TOLERANCE else after - before
    contrast = inference.Contrast(difference)
    change = Change(key.dataset, key.split, key.model, key.measure, before, after, contrast)
    if shared is None:
        return change
    return change._replace(
        rows_before=shared.old.size, rows_after=shared.new.size, rows_shared=shared.size
    )


def _with_marks(change: Change, privacy: _Privacy) -> Change:
    """Mark whether a value moved, and what a book must withhold of it."""
    moved = _has_moved(change.before, change.after)
    moved_on_shared_rows = _has_moved(change.before_shared, change.after_shared)
    # A difference that is not on shared rows is after − before, and so gives `before` back.
    reveals_before = math.isnan(change.before_shared)
    return change._replace(
        moved=moved or moved_on_shared_rows,
        withheld=privacy.hide_before,
        test_withheld=privacy.hide_test or (privacy.hide_before and reveals_before),
    )


def _with_holm(rows: list[Change], new: Stored) -> list[Change]:
    """Apply Holm's correction over the headlines that moved, and mark the significant drops."""
    alpha = 1 - new.manifest["settings"]["confidence_level"]
    # A model that was not touched is no test, and must not make the others' harder to pass.
    p_values = [row.contrast.p_value if row.contrast.difference else math.nan for row in rows]
    corrected = []
    for row, p_adjusted in zip(rows, holm(p_values).tolist(), strict=True):
        worse = new.sign(row.measure.metric) * row.contrast.difference < 0
        corrected.append(row._replace(p_adjusted=p_adjusted, dropped=worse and p_adjusted < alpha))
    return corrected


def untested(old: Stored, new: Stored, changes: Sequence[Change]) -> list[Untested]:
    """List each model and split of either folder whose headline got no test, with the reason."""
    headlines = {(row.dataset, row.split, row.model): row for row in changes if row.headline}
    in_old = dict.fromkeys(key.without_measure for key in _values(old))
    in_new = dict.fromkeys(key.without_measure for key in _values(new))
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
    """Return the models with a checkpoint that has no scores.

    Only the best checkpoint is tested, so the test alone would not show that training diverged.
    """
    return set(findings["model"][findings["code"] == "step_without_scores"])


def place_name(dataset: str, split: str) -> str:
    """Name a split, or only its data set if that has no splits."""
    return dataset if split == "all" else f"{dataset}, {split}"


# Events: what else is different


def _events(old: Stored, new: Stored) -> Iterator[Event]:
    yield from _leader_events(old, new)
    yield from _listing_events("Models", _model_names(old), _model_names(new))
    yield from _listing_events("Data sets", _dataset_names(old), _dataset_names(new))
    yield from _listing_events("Findings", _finding_names(old), _finding_names(new))
    yield from _listing_events("Inputs", _input_hashes(old), _input_hashes(new))
    yield from _exclusion_events(old, new)
    yield from _rater_events(old, new)
    yield from _setting_events(old, new)


def _leader_events(old: Stored, new: Stored) -> Iterator[Event]:
    before = _leaders(old)
    after = _leaders(new)
    for split in sorted(after):
        if split in before and before[split] != after[split]:
            yield Event("Leader", f"{split}: {after[split]} leads, where {before[split]} did.")


def _leaders(stored: Stored) -> dict[str, str]:
    """Return the model with the best headline on each split. Of equal models, the first leads."""
    leaders: dict[str, str] = {}
    best: dict[str, float] = {}
    for key, value in _values(stored).items():
        if key.measure != stored.headline(key.dataset) or math.isnan(value):
            continue
        split = place_name(key.dataset, key.split)
        signed_value = stored.sign(key.measure.metric) * value
        if split not in best or signed_value > best[split]:
            best[split] = signed_value
            leaders[split] = key.model
    return leaders


def _listing_events(
    about: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[Event]:
    """Yield the names that are new, those that are gone, and those whose content changed."""
    names_by_outcome = {
        "New": [name for name in after if name not in before],
        "Gone": [name for name in before if name not in after],
        "Changed": [name for name in after if name in before and before[name] != after[name]],
    }
    for outcome, names in names_by_outcome.items():
        if names:
            yield Event(about, f"{outcome}: {words.listed(names)}.")


def _model_names(stored: Stored) -> dict[str, None]:
    return dict.fromkeys(stored.tables["metrics"]["model"])


def _dataset_names(stored: Stored) -> dict[str, None]:
    return dict.fromkeys(entry["name"] for entry in stored.manifest["datasets"])


def _finding_names(stored: Stored) -> dict[str, None]:
    """Name each serious finding and warning, as in "heavy ties (warning; london, hps)"."""
    names = []
    for row in stored.tables["findings"].query("severity != 'note'").itertuples():
        subject = ", ".join(name for name in (row.dataset, row.model) if name)
        details = f"{row.severity}; {subject}" if subject else row.severity
        names.append(f"{row.code.replace('_', ' ')} ({details})")
    return dict.fromkeys(names)


def _input_hashes(stored: Stored) -> dict[str, set[str]]:
    """Return each input's hashes. A folder is one input, as its files may be named after raters."""
    hashes: dict[str, set[str]] = {}
    for file in stored.manifest["inputs"]:
        hashes.setdefault(file["source"], set()).add(file["sha256"])
    return hashes


def _exclusions(stored: Stored) -> dict[str, str]:
    """Return what each data set's findings say in public about the raters who are left out."""
    findings = stored.tables["findings"].query("code == 'users_excluded' and severity == 'note'")
    messages: dict[str, list[str]] = {}
    for dataset, message in zip(findings["dataset"], findings["message"], strict=True):
        public_part, _, _ = message.partition(UNPUBLISHED)
        messages.setdefault(dataset, []).append(public_part)
    return {dataset: " ".join(parts) for dataset, parts in messages.items()}


def _exclusion_events(old: Stored, new: Stored) -> Iterator[Event]:
    before = _exclusions(old)
    after = _exclusions(new)
    for dataset in _dataset_names(new):
        if before.get(dataset) != after.get(dataset):
            message = after.get(dataset, "No rater is left out any longer.")
            yield Event("Exclusions", f"{dataset}: {message}")


def _rater_events(old: Stored, new: Stored) -> Iterator[Event]:
    """Yield how many raters left or joined each split."""
    for dataset, split in new.splits:
        if (dataset, split) not in old.splits or not new.dataset(dataset)["has_users"]:
            continue
        before = old.splits[dataset, split].raters()
        after = new.splits[dataset, split].raters()
        gone = len(np.setdiff1d(before, after))
        joined = len(np.setdiff1d(after, before))
        name = place_name(dataset, split)
        if gone:
            yield Event("Raters", f"{name}: {pluralise(gone, 'rater')} no longer scored.")
        if joined:
            yield Event("Raters", f"{name}: {pluralise(joined, 'rater')} newly scored.")


def _setting_events(old: Stored, new: Stored) -> Iterator[Event]:
    before = old.manifest["settings"]
    for name, value in new.manifest["settings"].items():
        # A setting that the earlier release did not have is no change.
        if name in before and before[name] != value:
            yield Event("Settings", f"{name} is {value}, and was {before[name]}.")


# The tables. A build compares the folders, and hands the rows to the engine.


def _without_small_groups(changes: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Blank the values that, subtracted from this book's, would leave one or two raters'."""
    changes = changes.copy()
    withheld = changes["withheld"]
    changes.loc[withheld, ["before", "before_shared", "after_shared"]] = np.nan
    changes.loc[changes["test_withheld"], [*inference.Contrast._fields, "p_adjusted"]] = np.nan
    changes.loc[changes["test_withheld"], "dropped"] = False
    # "Not moved" would reveal that the withheld value equals the new one. So `moved` may say only
    # what the published difference does.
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
