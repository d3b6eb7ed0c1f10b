"""Apply the study file's `parameters` to a paper, so that its text and tables match its figures.

The figures come from the chapters' notebooks. The functions here make the same calls as those
notebooks do, with the same parameters.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.chapters.kshot import LearningCurves, learning_curves
from tastebook.chapters.subgroups import GroupComparison, Members, compare_groups
from tastebook.subset import Subset

Parameters = Mapping[str, Mapping[str, Any]]
"""The study file's `parameters`: each chapter's, under its name."""


@dataclass(frozen=True)
class Chosen:
    """A view of the results, and the parameters with which its chapters are run."""

    view: Subset
    parameters: Parameters

    def options(self, chapter: str, *names: str) -> dict[str, Any]:
        """Return those of the named parameters that the study sets for a chapter."""
        parameters = self.parameters.get(chapter, {})
        return {name: parameters[name] for name in names if parameters.get(name) is not None}

    def selected(self, chapter: str) -> Subset:
        """Return the data sets, splits and models that a chapter shows."""
        return self.view.view(**self.options(chapter, "dataset", "split", "models"))

    def test_split(self, chapter: str, split: Subset) -> Subset | None:
        """Return a split as a chapter shows it, or None if it is not among its test splits."""
        for candidate in self.selected(chapter).test_splits():
            if (candidate.dataset.name, candidate.split) == (split.dataset.name, split.split):
                return candidate
        return None

    def ranking(self, split: Subset) -> pd.DataFrame:
        """Return the rows that the leaderboard or the chapter on pairs draws, best first."""
        if split.dataset.kind == "pairs":
            options = self.options("pairwise", "ties")
        else:
            options = self.options("leaderboard", "metric")
        return split.best_first(split.table("metrics", **options))

    def curves(self, split: Subset) -> LearningCurves:
        """Return the learning curves that the k-shot chapter draws."""
        return learning_curves(split, **self.options("kshot", "metric"))

    def group_options(self) -> dict[str, Any]:
        """Return how the subgroups chapter forms its groups, and its metric."""
        return self.options("subgroups", "metric", "by", "bands", "min_group_size")

    def groups(self, split: Subset, of: Members) -> GroupComparison:
        """Return the comparison of groups that the subgroups chapter draws."""
        return compare_groups(split, of=of, **self.group_options())
