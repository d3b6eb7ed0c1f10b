"""The terms of the regression on user attributes."""

from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, in_working_units
from tastebook.core.study import MIN_UNITS
from tastebook.engine.grouping import Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.stats.inference import Contrast
from tastebook.stats.regression import coefficient_tests
from tastebook.stats.span import Span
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
    needed: int
    """How many users the terms call for. Where that is too many, the design is left unfinished."""

    @property
    def feasible(self) -> bool:
        return bool(self.terms) and self.users.sum() >= self.needed


def adjusted_gap(scorer: RatingScorer, scores: UserScores, metric: str, low: Bools, high: Bools) -> Contrast:
    """How far one group of users is behind another at equal typicality."""
    users = (low | high) & scores.scored & scorer.typicality.scored
    design = np.column_stack([np.ones(len(users)), high if scorer.sign(metric) > 0 else low])[users]
    full = np.column_stack([design, in_working_units(scorer.typicality.of(metric)[0][users])])
    if min((low & users).sum(), (high & users).sum()) < MIN_UNITS or np.linalg.matrix_rank(full) < 3:
        return Contrast(np.nan)
    level = scorer.settings.confidence_level
    return coefficient_tests(design, users, scores, scorer.typicality, metric, level)[1]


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
    candidates, n = [], int(users.sum())
    for attribute in chosen:
        sizes = np.bincount(attribute.codes[users], minlength=len(attribute.groups))
        sizes[list(attribute.hidden)] = 0
        large = np.flatnonzero(sizes >= grouping.min_size)
        candidates += [(attribute, code, sizes.argmax()) for code in large if code != sizes.argmax()]
    columns, span = [np.ones(n)], Span.of_everyone(n)
    terms: list[Term] = []
    sides = []
    for attribute, code, reference in candidates:
        if (wider := span.widened(column := attribute.codes[users] == code)) is not span:
            span, columns = wider, [*columns, column]
            terms.append(Term(attribute.name, attribute.groups[code], attribute.groups[reference]))
            sides.append((attribute.codes == code, attribute.codes == reference))
            if USERS_PER_TERM * (len(terms) + 2) > n:
                return Plan(users, np.empty((n, 0)), terms, typicality, sides, USERS_PER_TERM * (len(candidates) + 2))
    return Plan(users, np.column_stack(columns), terms, typicality, sides, USERS_PER_TERM * (len(terms) + 2))
