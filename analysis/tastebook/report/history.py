"""Find drops: between two output folders, or against a study's reference model."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tastebook.analyses.changes import tables
from tastebook.analyses.changes.stored import Stored, read
from tastebook.analyses.changes.tables import Untested
from tastebook.chapters import changes
from tastebook.core.columns import Measure
from tastebook.core.findings import Finding
from tastebook.engine.table_spec import flatten
from tastebook.render import words
from tastebook.render.rows import records
from tastebook.results.results import Results
from tastebook.stats.inference import Contrast


class Difference(NamedTuple):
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


def difference(old: Stored, new: Stored) -> Difference:
    changes, events = tables.compare(old, new)
    return Difference(
        changes=tables.changes.frame([flatten(change) for change in changes]),
        events=tables.events.frame([flatten(event) for event in events]),
        untested=pd.DataFrame(tables.untested(old, new, changes), columns=Untested._fields),
    )


def diff_folders(old: Path, new: Path) -> Difference:
    return difference(read(old), read(new))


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
    alpha = 1 - results.info.settings.confidence_level
    comparisons = records(_headline_comparisons(results, reference))
    by_key = {(row.dataset, row.split, row.model): row for row in comparisons}
    models = [model.name for model in results.info.models if model.name != reference]
    runs_are_sampled = results.info.settings.runs != "fixed"

    diverged = tables.diverged_models(
        pd.DataFrame(results.engine.findings, columns=Finding._fields)
    )

    tests = []
    untested = []
    for aligned_split in results.engine.aligned_splits:
        rows = (
            len(aligned_split.rows)
            if aligned_split.queries is None
            else int(aligned_split.queries.any(axis=0).sum())
        )
        for model in models:
            key = (aligned_split.dataset.name, aligned_split.split, model)
            if model not in aligned_split.predictions:
                if reference in aligned_split.predictions:
                    untested.append(Untested(*key, "it has no predictions there"))
            elif reference not in aligned_split.predictions:
                untested.append(Untested(*key, "the reference has no predictions there"))
            elif key not in by_key or pd.isna(by_key[key].difference):
                untested.append(Untested(*key, tables.NO_VALUE))
            elif pd.isna(by_key[key].p_adjusted):
                untested.append(Untested(*key, tables.NO_INTERVAL))
            else:
                row = by_key[key]
                worse = results.metric(row.metric).sign * row.difference < 0
                dropped = bool(worse and row.p_adjusted < alpha)
                runs = min(aligned_split.predictions[name].runs for name in (model, reference))
                several_runs = runs > 1 or bool(aligned_split.own_splits)
                test = row._asdict() | {"rows_shared": rows, "dropped": dropped}
                tests.append(test | {"runs_counted": runs_are_sampled and several_runs})
                if model in diverged:
                    untested.append(Untested(*key, tables.DIVERGED))

    columns = ["dataset", "split", "model", "reference", *Measure._fields, *Contrast._fields]
    columns += ["p_adjusted", "rows_shared", "dropped", "runs_counted"]
    return ReferenceTests(
        tests=pd.DataFrame(tests, columns=columns),
        untested=pd.DataFrame(untested, columns=Untested._fields),
    )
