"""Find drops: models that score significantly worse than before, or than the reference model.

"Before" is an earlier output folder. The reference is the model that a study tests others against.
"""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tastebook.analyses.changes import tables
from tastebook.analyses.changes.stored import Stored, read
from tastebook.analyses.changes.tables import Untested
from tastebook.chapters import changes
from tastebook.core.columns import Measure
from tastebook.core.data import AlignedSplit
from tastebook.core.errors import InputError
from tastebook.core.findings import Finding
from tastebook.engine.table_spec import flatten
from tastebook.render import words
from tastebook.render.rows import records
from tastebook.results.results import Results
from tastebook.stats.inference import Contrast


class FolderChanges(NamedTuple):
    """What differs between two output folders: values, other events, and what went untested."""

    changes: pd.DataFrame
    events: pd.DataFrame
    untested: pd.DataFrame

    @property
    def lines(self) -> list[str]:
        return list(changes.lines(self.changes, self.events))

    @property
    def warning(self) -> str | None:
        """Return the line on what was not tested, if anything was not."""
        return changes.untested_line(self.untested, tests=int(self.changes["p_value"].count()))


def difference(old: Stored, new: Stored) -> FolderChanges:
    """Compare two stored builds, and test each model's new predictions against its old ones."""
    moved, events = tables.compare(old, new)
    return FolderChanges(
        changes=tables.changes.frame([flatten(change) for change in moved]),
        events=tables.events.frame([flatten(event) for event in events]),
        untested=pd.DataFrame(tables.untested(old, new, moved), columns=Untested._fields),
    )


def diff_folders(old: Path, new: Path) -> FolderChanges:
    before = read(old)
    after = read(new)
    if after.manifest.get("is_mixed"):
        raise InputError(
            f"{new}: was partly remade with --only, which does not update the result tables. Run "
            "that command without --only, and then compare."
        )
    return difference(before, after)


class ReferenceTests(NamedTuple):
    """In `tests`, a `difference` is the model's headline minus the reference's."""

    tests: pd.DataFrame
    untested: pd.DataFrame

    @property
    def lines(self) -> list[str]:
        return list(changes.reference_lines(self.tests))

    @property
    def warning(self) -> str | None:
        """Return the line on what was not tested, if anything was not."""
        return changes.untested_line(self.untested, tests=len(self.tests))


def _headline_comparisons(results: Results, reference: str) -> pd.DataFrame:
    """Return the headline rows of the comparisons table, each as a model minus the reference."""
    table = results.table("comparisons", family="reference")
    headlines = {dataset.name: dataset.headline for dataset in results.info.datasets}
    is_headline = [words.measure_of(row) == headlines[row.dataset] for row in records(table)]
    table = table.loc[is_headline]
    turned = table["model_a"] == reference
    return table.assign(
        model=table["model_a"].mask(turned, table["model_b"]),
        reference=reference,
        difference=table["difference"].mask(turned, -table["difference"]),
        ci_low=table["ci_low"].mask(turned, -table["ci_high"]),
        ci_high=table["ci_high"].mask(turned, -table["ci_low"]),
    )


def against_reference(results: Results) -> ReferenceTests:
    """Return each model's test against the study's reference model, in every scored split."""
    reference = results.info.settings.reference or ""
    comparisons = records(_headline_comparisons(results, reference))
    comparison_of = {(row.dataset, row.split, row.model): row for row in comparisons}
    models = [model.name for model in results.info.models if model.name != reference]
    findings = pd.DataFrame(results.engine.findings, columns=Finding._fields)
    diverged = tables.diverged_models(findings)

    tests = []
    untested = []
    for split, model in product(results.engine.aligned_splits, models):
        key = (split.dataset.name, split.split, model)
        if model not in split.predictions:
            if reference in split.predictions:
                untested.append(Untested(*key, "it has no predictions there"))
        elif reference not in split.predictions:
            untested.append(Untested(*key, "the reference has no predictions there"))
        elif key not in comparison_of or pd.isna(comparison_of[key].difference):
            untested.append(Untested(*key, tables.NO_VALUE))
        elif pd.isna(comparison_of[key].p_adjusted):
            untested.append(Untested(*key, tables.NO_INTERVAL))
        else:
            tests.append(_test_row(results, split, comparison_of[key]))
            if model in diverged:
                untested.append(Untested(*key, tables.DIVERGED))

    columns = ["dataset", "split", "model", "reference", *Measure._fields, *Contrast._fields]
    columns += ["p_adjusted", "rows_shared", "dropped", "runs_counted"]
    return ReferenceTests(
        tests=pd.DataFrame(tests, columns=columns),
        untested=pd.DataFrame(untested, columns=Untested._fields),
    )


def _test_row(results: Results, split: AlignedSplit, comparison: Any) -> dict[str, Any]:
    """Return a row of the comparisons table, with whether it is a drop and what it rests on."""
    settings = results.info.settings
    is_worse = results.metric(comparison.metric).sign * comparison.difference < 0
    is_significant = comparison.p_adjusted < 1 - settings.confidence_level
    scored_rows = len(split.rows) if split.queries is None else split.queries.any(axis=0).sum()
    runs = min(split.predictions[name].runs for name in (comparison.model, comparison.reference))
    has_several_runs = runs > 1 or bool(split.own_splits)
    return comparison._asdict() | {
        "rows_shared": int(scored_rows),
        "dropped": bool(is_worse and is_significant),
        "runs_counted": settings.runs != "fixed" and has_several_runs,
    }
