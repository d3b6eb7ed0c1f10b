"""What the ratings themselves say about a group, to be read beside a model's value in it.

A gap between groups need not be the model's fault. Noisier raters are harder for anyone to
predict, and images of similar quality are harder to rank. Neither number depends on a model.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, working_unit
from tastebook.core.columns import Measure
from tastebook.core.data import Attribute
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.disclosure import Ledger
from tastebook.topics.subgroups.groups import Group


class Context(NamedTuple):
    """`crowd` is for groups of users, and `rating_sd` for groups of images or judgements."""

    crowd: float = np.nan
    rating_sd: float = np.nan


def _rating_sd(scorer: RatingScorer, keep: Bools, level: str) -> float:
    """Return the standard deviation of what a model has to rank in some rows, at this level."""
    rows = scorer.panel.rows
    unit = working_unit(rows["rating"])
    ratings = pd.Series(rows["rating"][keep] / unit)
    if level == "user":
        variance = ratings.groupby(rows["user"][keep]).var().mean()
    else:
        variance = ratings.groupby(rows["item"][keep]).mean().var()
    return float(np.sqrt(variance) * unit)


def _groups_that_isolate_raters(grouping: Grouping, has_crowd: Bools) -> set[tuple[str, int]]:
    """Return the attribute and code of each group whose crowd score the site must withhold.

    The site's groups are already safe for means over the users whom a model is scored on. But a
    user who shares too few images has no crowd score, so the crowd's means may be over other users.
    """
    scorer = grouping.scorer
    if np.array_equal(has_crowd, scorer.counted[0]):
        return set()
    ledger = Ledger(has_crowd)
    withheld: set[tuple[str, int]] = set()
    # The site's downloads have the study's own groups, whichever groups a page chooses.
    for source in (Grouping(scorer, for_site=True), grouping):
        withheld.clear()
        for attribute in source.attributes:
            if attribute.unit != "user":
                continue
            sizes = np.bincount(attribute.codes[has_crowd], minlength=len(attribute.groups))
            for code in np.flatnonzero(sizes >= source.min_size).tolist():
                if code in attribute.hidden or not ledger.admit(attribute.codes == code):
                    withheld.add((attribute.name, code))
    return withheld


class Contexts:
    """Gives the context of each group of a grouping, under the rule for small groups."""

    def __init__(self, grouping: Grouping, for_site: bool) -> None:
        self.grouping = grouping
        self.for_site = for_site
        self._withheld: set[tuple[str, int]] | None = None

    def of(self, attribute: Attribute, group: Group, measure: Measure) -> Context:
        """Return a group's context. It is empty for pairs, and wherever the group has no value."""
        scorer = self.grouping.scorer
        if not isinstance(scorer, RatingScorer) or np.isnan(group.estimates[measure].value):
            return Context()
        if attribute.unit != "user":
            _, codes = attribute.of_rows(scorer.panel.rows)
            return Context(rating_sd=_rating_sd(scorer, codes == group.code, measure.level))
        if measure.level != "user" or self._is_withheld(scorer, attribute, group):
            return Context()
        members = attribute.codes == group.code
        crowd = scorer.typicality.mean(members, terms=False)[measure.metric]
        return Context(crowd=crowd.value) if crowd.n >= self.grouping.min_size else Context()

    def _is_withheld(self, scorer: RatingScorer, attribute: Attribute, group: Group) -> bool:
        if not self.for_site:
            return False
        if self._withheld is None:
            self._withheld = _groups_that_isolate_raters(self.grouping, scorer.typicality.scored)
        return (attribute.name, group.code) in self._withheld
