"""The terms of the regression on user attributes."""

from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats
from tastebook.core.study import MIN_UNITS
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.inference import Contrast, t_test
from tastebook.stats.regression import regress
from tastebook.stats.users import UserScores

USERS_PER_TERM = 10


class Term(NamedTuple):
    attribute: str
    group: str | None = None
    reference_group: str | None = None


class Plan(NamedTuple):
    """`design` has an intercept, and then a column for each of `terms`. `sides` marks each one's two groups."""

    users: Bools
    design: Floats
    terms: list[Term]
    typicality: UserScores
    sides: list[tuple[Bools, Bools]]

    @property
    def needed(self) -> int:
        return USERS_PER_TERM * (len(self.terms) + 2)

    @property
    def feasible(self) -> bool:
        return bool(self.terms) and self.users.sum() >= self.needed


def adjusted_gap(scorer: RatingScorer, scores: UserScores, metric: str, low: Bools, high: Bools) -> Contrast:
    """How far one group of users is behind another at equal typicality."""
    users = (low | high) & scores.scored & scorer.typicality.scored
    design = np.column_stack([np.ones(len(users)), high if scorer.sign(metric) > 0 else low])[users]
    full = np.column_stack([design, scorer.typicality.of(metric)[0][users]])
    if min((low & users).sum(), (high & users).sum()) < MIN_UNITS or np.linalg.matrix_rank(full) < 3:
        return Contrast(np.nan)
    return t_test(*regress(design, users, scores, scorer.typicality, metric)[1], scorer.settings.confidence_level)


def plan(scorer: RatingScorer, grouping: Grouping, scored: Bools) -> Plan | None:
    """Return None where there are no attributes of users to regress on.

    Each attribute's largest group is its reference, which also takes in the groups that are too small for a term.
    A term that the earlier ones determine is left out.
    """
    chosen = [attribute for attribute in grouping.attributes if attribute.unit == "user" and not attribute.parts]
    if not chosen:
        return None
    typicality = scorer.typicality
    users = scored & typicality.scored
    design = np.ones((int(users.sum()), 1))
    terms: list[Term] = []
    sides = []
    for attribute in chosen:
        sizes = np.bincount(attribute.codes[users], minlength=len(attribute.groups))
        sizes[list(attribute.hidden)] = 0
        for code in np.flatnonzero(sizes >= grouping.min_size):
            wider = np.column_stack([design, attribute.codes[users] == code])
            if code != sizes.argmax() and np.linalg.matrix_rank(wider) == wider.shape[1]:
                term = Term(attribute.name, attribute.groups[code], attribute.groups[sizes.argmax()])
                design, terms = wider, [*terms, term]
                sides.append((attribute.codes == code, attribute.codes == sizes.argmax()))
    return Plan(users, design, terms, typicality, sides)
