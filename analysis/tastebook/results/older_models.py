"""Entries for `compat.WORDINGS`: the leaderboard, pairwise and summary chapters."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from tastebook.chapters import pairwise, summary
from tastebook.chapters.common.verdict import verdict
from tastebook.chapters.leaderboard import comparison, sections
from tastebook.render.blocks import Block
from tastebook.subset import Subset

_ModelWording = Callable[[Subset, pd.DataFrame], str]


def _parts_with_rows(
    subsets: Sequence[Subset], rows: pd.DataFrame
) -> list[tuple[Subset, pd.DataFrame]]:
    parts = [(subset, subset.own_rows(rows)) for subset in subsets]
    return [(subset, part) for subset, part in parts if len(part)]


def _describe_each(subsets: Sequence[Subset], rows: pd.DataFrame, describe: _ModelWording) -> str:
    parts = _parts_with_rows(subsets, rows)
    texts = []
    for subset, part in parts:
        text = describe(subset, part)
        if text:
            texts.append(f"{subset.title}. {text}" if len(parts) > 1 else text)
    return "\n\n".join(texts)


def _caption_each(subsets: Sequence[Subset], rows: pd.DataFrame, caption: _ModelWording) -> str:
    return " ".join(caption(subset, part) for subset, part in _parts_with_rows(subsets, rows))


def _short_verdict(split: Subset, rows: pd.DataFrame) -> str:
    return verdict(split, rows, short=True)


def _why_levels_differ(dataset: Subset, rows: pd.DataFrame) -> str:
    # The rows that were passed need not include those of the population level.
    population = dataset.rows("metrics", level="population", metric=list(rows["metric"].unique()))
    return sections.describe_levels(dataset, pd.concat([rows[rows["level"] == "user"], population]))


def _metrics_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    by_rule = pairwise.fetch_tie_rules(view, rows)
    side_by_side = sections.MetricTable(view, rows, by_rule.comparisons)
    # `tabulate` begins the words of a fold itself.
    return [*side_by_side.table(validation_fold="on validation splits"), *by_rule.table()]


def _ranking_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    tables: list[Block] = []
    for split, part in _parts_with_rows(view.scored_splits(), rows):
        tables += comparison.ranking_table(split, part)
    return tables


def _leaders_tables(view: Subset, rows: pd.DataFrame) -> list[Block]:
    table = summary.leaders_table(view, summary.fetch_rankings(view, rows))
    return [] if table is None else [table]


WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {
    ("describe", "metrics", ""): lambda view, rows: comparison.describe_verdicts(
        comparison.fetch_verdicts(view.datasets(), rows)
    ),
    ("describe", "metrics", "short"): lambda view, rows: _describe_each(
        view.scored_splits(), rows, _short_verdict
    ),
    ("describe", "metrics", "wins"): lambda view, rows: comparison.describe_winners(
        summary.fetch_rankings(view, rows)
    ),
    ("describe", "metrics", "levels"): lambda view, rows: _describe_each(
        view.datasets("ratings"), rows, _why_levels_differ
    ),
    ("describe", "spread", ""): lambda view, rows: sections.UserSpread(view, rows).summary(),
    ("describe", "suites", ""): lambda view, rows: sections.fetch_suite_means(view, rows).summary(),
    ("caption", "metrics", ""): lambda view, rows: _caption_each(
        view.datasets(), rows, comparison.metrics_caption
    ),
    ("caption", "metrics", "short"): lambda view, rows: _caption_each(
        view.scored_splits(), rows, comparison.short_metrics_caption
    ),
    ("caption", "spread", ""): lambda view, rows: _caption_each(
        view.datasets(), rows, sections.spread_caption
    ),
    ("caption", "checkpoints", ""): lambda view, rows: _caption_each(
        view.scored_splits(), rows, sections.checkpoints_caption
    ),
    ("caption", "reliability", ""): lambda view, rows: _caption_each(
        view.scored_splits(), rows, pairwise.reliability_caption
    ),
    ("tabulate", "metrics", ""): _metrics_tables,
    ("tabulate", "metrics", "ranking"): _ranking_tables,
    ("tabulate", "metrics", "leaders"): _leaders_tables,
    ("tabulate", "metrics", "runs"): lambda view, rows: sections.fetch_training_runs(
        view, rows
    ).table(),
    ("tabulate", "metrics", "dimensions"): lambda view, rows: sections.Dimensions(
        view, rows
    ).table(),
    ("tabulate", "metrics", "benchmarks"): lambda view, rows: sections.Benchmarks(
        view, rows
    ).table(),
    ("tabulate", "coverage", "models"): lambda view, rows: sections.ModelFacts(view, rows).table(),
    ("tabulate", "suites", ""): lambda view, rows: sections.fetch_suite_means(view, rows).table(),
    ("tabulate", "judges", ""): lambda view, rows: pairwise.JudgeHabits(view, rows).table(),
    ("tabulate", "calibration", ""): lambda view, rows: pairwise.Calibration(
        view, rows, reliability=pd.DataFrame()
    ).table(),
}
