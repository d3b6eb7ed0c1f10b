"""The public face of a study's results."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tastebook.core.columns import TABLES
from tastebook.core.errors import InputError, suggest
from tastebook.core.study import StudyInfo


def _table(name: str, doc: str) -> Any:
    return property(lambda self: self.table(name), doc=doc)


class Results:
    """The tables of one study, as DataFrames. Each is computed on first use, and each access returns a copy.

    A table's `attrs` tell the plot functions the models' colours, and whether the data is simulated.
    """

    metrics = _table("metrics", "Each model's value and interval, by split, level and metric.")
    comparisons = _table("comparisons", "A paired test for every two models; `difference` is a − b.")
    findings = _table("findings", "What to know before trusting the numbers, most serious first.")
    subgroups = _table("subgroups", "Values for each group of users, images or judgements.")
    subgroup_tests = _table("subgroup_tests", "For each attribute, the gap between its groups and a test of it.")
    subgroup_gains = _table("subgroup_gains", "Each group's paired difference from a baseline model.")
    regression = _table("regression", "Per-user performance against all attributes, adjusted for typicality.")
    agreement = _table("agreement", "Agreement between people, and the crowd reference.")
    personalisation = _table("personalisation", "How much of a user-level score comes from knowing the user.")
    kshot = _table("kshot", "User-level values against the number of examples, with the gain over the smallest.")
    kshot_subgroups = _table("kshot_subgroups", "The k-shot curves for each group of users.")
    diagnostics = _table("diagnostics", "Accuracy by margin and by score gap, ratings by prediction, and more.")
    generalisation = _table("generalisation", "Models against data sets, with native cells marked.")
    drops = _table("drops", "Each model's drop away from its training data, relative to the other models.")
    optimised = _table("optimised", "Values without the images that were optimised for a model.")
    preferences = _table("preferences", "Mean rating or win rate by an attribute of the images.")

    def __init__(self, info: StudyInfo, make: Callable[[str], pd.DataFrame]) -> None:
        self.info, self._make = info, make
        self._tables: dict[str, pd.DataFrame] = {}

    def __repr__(self) -> str:
        datasets, models = [d.name for d in self.info.datasets], [m.name for m in self.info.models]
        return f"Results(datasets={datasets}, models={models})"

    def table(self, name: str) -> pd.DataFrame:
        """Return any result table by name."""
        if name not in TABLES:
            raise InputError(f'There is no table "{name}". {suggest(name, TABLES)}')
        if name not in self._tables:
            models, self._tables[name] = self.info.models, self._make(name)
            self._tables[name].attrs = {
                "simulated": self.info.simulated,
                "models": [model.name for model in models],
                "colours": {model.name: model.colour for model in models if model.colour},
            }
        return self._tables[name].copy()
