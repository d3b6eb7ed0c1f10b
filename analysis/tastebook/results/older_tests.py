"""Entries for `compat.WORDINGS`: significance, selection, generalisation and diagnostics."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tastebook.chapters.diagnostics import Diagnostics
from tastebook.chapters.generalisation import Drops, ScoreMatrix, WithoutOptimisedImages
from tastebook.chapters.selection import GeneratorRankings, Picks, describe_agreement
from tastebook.chapters.significance import PairedTests, StudyPlan
from tastebook.subset import Subset


def _caption_comparisons(view: Subset, rows: pd.DataFrame) -> str:
    splits = PairedTests.from_rows(view, rows).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_plan(view: Subset, rows: pd.DataFrame) -> str:
    splits = StudyPlan.from_rows(view, rows).each_split()
    return " ".join(split.caption() for split in splits)


def _caption_selection(view: Subset, rows: pd.DataFrame) -> str:
    splits = Picks.from_rows(view, rows).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_generators(view: Subset, rows: pd.DataFrame) -> str:
    splits = GeneratorRankings.from_rows(view, rows, messages=[]).each_split()
    return " ".join(split.caption(split.values) for split in splits)


def _caption_diagnostics(view: Subset, rows: pd.DataFrame) -> str:
    splits = Diagnostics.from_rows(view, rows).each_split()
    return " ".join(split.caption() for split in splits)


def _sentences_of_each_split(
    view: Subset, rows: pd.DataFrame, describe: Callable[[Subset, pd.DataFrame], list[str]]
) -> str:
    """Make a paragraph of each sentence. With several splits, each begins with its title."""
    splits = [split for split in view.scored_splits() if len(split.own_rows(rows))]
    texts = []
    for split in splits:
        for sentence in describe(split, split.own_rows(rows)):
            texts.append(f"{split.title}. {sentence}" if len(splits) > 1 else sentence)
    return "\n\n".join(texts)


def _describe_generator_agreement(view: Subset, rows: pd.DataFrame) -> str:
    return _sentences_of_each_split(view, rows, lambda _, part: [describe_agreement(part)])


def _describe_optimised(view: Subset, rows: pd.DataFrame) -> str:
    return _sentences_of_each_split(
        view, rows, lambda split, part: WithoutOptimisedImages(split, part).sentences()
    )


def _describe_diagnostics(view: Subset, rows: pd.DataFrame) -> str:
    return _sentences_of_each_split(
        view, rows, lambda split, part: Diagnostics.from_rows(split, part).sentences()
    )


WORDINGS: dict[tuple[str, str, str], Callable[[Subset, pd.DataFrame], Any]] = {
    ("describe", "comparisons", ""): lambda view, rows: PairedTests.from_rows(view, rows).summary(),
    ("caption", "comparisons", ""): _caption_comparisons,
    ("tabulate", "comparisons", "groups"): lambda view, rows: PairedTests.from_rows(
        view, rows
    ).group_table(),
    ("tabulate", "comparisons", ""): lambda view, rows: PairedTests.from_rows(view, rows).table(),
    ("describe", "plan", ""): lambda view, rows: StudyPlan.from_rows(view, rows).summary(),
    ("caption", "plan", ""): _caption_plan,
    ("tabulate", "plan", ""): lambda view, rows: StudyPlan.from_rows(view, rows).table(),
    ("describe", "selection", ""): lambda view, rows: Picks.from_rows(view, rows).summary(),
    ("caption", "selection", ""): _caption_selection,
    ("tabulate", "selection", ""): lambda view, rows: Picks.from_rows(view, rows).table(),
    ("describe", "generator_agreement", ""): _describe_generator_agreement,
    ("caption", "generators", ""): _caption_generators,
    ("tabulate", "generators", ""): lambda view, rows: GeneratorRankings.from_rows(
        view, rows, messages=[]
    ).table(),
    ("describe", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).summary(),
    ("caption", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).caption(),
    ("tabulate", "generalisation", ""): lambda view, rows: ScoreMatrix(view, rows).table(),
    ("describe", "drops", ""): lambda view, rows: Drops(view, rows).summary(),
    ("tabulate", "drops", ""): lambda view, rows: Drops(view, rows).table(),
    ("describe", "optimised", ""): _describe_optimised,
    ("tabulate", "optimised", ""): lambda view, rows: WithoutOptimisedImages(view, rows).table(),
    ("describe", "diagnostics", ""): _describe_diagnostics,
    ("caption", "diagnostics", ""): _caption_diagnostics,
    ("tabulate", "diagnostics", ""): lambda view, rows: Diagnostics.from_rows(view, rows).table(),
}
