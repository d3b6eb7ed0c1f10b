"""Per-user performance against all attributes at once, adjusted for how typical each user's taste is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.analyses.agreement import crowd
from tastebook.analyses.scoring import Scorer, rating_key
from tastebook.analyses.subgroups import attributes
from tastebook.core.arrays import Bools, Floats
from tastebook.core.columns import METRICS, Row
from tastebook.stats.inference import Contrast, t_test
from tastebook.stats.regression import regress
from tastebook.stats.users import UserScores

USERS_PER_TERM = 10


class Plan(NamedTuple):
    """`design` has an intercept, and then a column for each of `terms`."""

    users: Bools
    design: Floats
    terms: list[Row]
    typicality: UserScores

    @property
    def needed(self) -> int:
        return USERS_PER_TERM * (len(self.terms) + 2)

    @property
    def feasible(self) -> bool:
        return bool(self.terms) and self.users.sum() >= self.needed


def plan(scorer: Scorer, scored: Bools) -> Plan | None:
    """Return None where there are no attributes of users to regress on.

    Each attribute's largest group is its reference, which also takes in the groups that are too small for a term.
    A term that the earlier ones determine is left out.
    """
    chosen = [attribute for attribute in attributes(scorer) if attribute.unit == "user" and not attribute.crossed]
    if not chosen:
        return None
    dataset = scorer.panel.dataset
    typicality = crowd(dataset, dataset.splits[scorer.panel.split], scorer.settings.over)
    users = scored & typicality.scored
    design = np.ones((int(users.sum()), 1))
    terms: list[Row] = []
    for attribute in chosen:
        sizes = np.bincount(attribute.codes[users], minlength=1)
        for code in np.flatnonzero(sizes >= scorer.settings.min_group_size):
            wider = np.column_stack([design, attribute.codes[users] == code])
            if code != sizes.argmax() and np.linalg.matrix_rank(wider) == wider.shape[1]:
                names = {"group": attribute.groups[code], "reference_group": attribute.groups[sizes.argmax()]}
                design, terms = wider, [*terms, {"attribute": attribute.name, **names}]
    return Plan(users, design, terms, typicality)


def regression(scorer: Scorer, model: str) -> Iterator[Row]:
    scores, settings = scorer.scores(model).users, scorer.settings
    if scores is None or (planned := plan(scorer, scores.scored)) is None or not planned.feasible:
        return
    users, design, terms, typicality = planned
    for m, metric in enumerate(METRICS):
        if np.linalg.matrix_rank(np.column_stack([design, typicality.values[m, users]])) == design.shape[1]:
            continue
        adjusted, plain = (regress(design, users, scores, covariate, m)[1:] for covariate in (typicality, None))
        before = [*(coefficient for coefficient, _, _ in plain), None]
        for term, found, unadjusted in zip([*terms, {"attribute": "typicality"}], adjusted, before, strict=True):
            test = t_test(*found, settings.confidence_level) if settings.intervals else Contrast(found[0])
            cells = {**test._asdict(), "coefficient": test.difference, "unadjusted": unadjusted, "n": len(design)}
            yield {**rating_key("user", metric)._asdict(), **term, **cells}
