"""The terms of the regression on user attributes."""

from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.users import UserScores

USERS_PER_TERM = 10


class Term(NamedTuple):
    attribute: str
    group: str | None = None
    reference_group: str | None = None


class Plan(NamedTuple):
    """`design` has an intercept, and then a column for each of `terms`."""

    users: Bools
    design: Floats
    terms: list[Term]
    typicality: UserScores

    @property
    def needed(self) -> int:
        return USERS_PER_TERM * (len(self.terms) + 2)

    @property
    def feasible(self) -> bool:
        return bool(self.terms) and self.users.sum() >= self.needed


def plan(scorer: RatingScorer, grouping: Grouping, scored: Bools) -> Plan | None:
    """Return None where there are no attributes of users to regress on.

    Each attribute's largest group is its reference, which also takes in the groups that are too small for a term.
    A term that the earlier ones determine is left out.
    """
    chosen = [attribute for attribute in grouping.attributes if attribute.unit == "user" and not attribute.parts]
    if not chosen:
        return None
    typicality = scorer.crowd(scorer.panel.dataset.splits[scorer.panel.split], scorer.settings.over)
    users = scored & typicality.scored
    design = np.ones((int(users.sum()), 1))
    terms: list[Term] = []
    for attribute in chosen:
        sizes = np.bincount(attribute.codes[users], minlength=1)
        for code in np.flatnonzero(sizes >= grouping.min_size):
            wider = np.column_stack([design, attribute.codes[users] == code])
            if code != sizes.argmax() and np.linalg.matrix_rank(wider) == wider.shape[1]:
                term = Term(attribute.name, attribute.groups[code], attribute.groups[sizes.argmax()])
                design, terms = wider, [*terms, term]
    return Plan(users, design, terms, typicality)
