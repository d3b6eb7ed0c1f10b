"""Choose means over groups of people so that no adding and subtracting of them leaves one or two people's."""

import numpy as np

from tastebook.core.arrays import Bools, Floats
from tastebook.stats.span import Span

FEWEST = 3
"""No published value may be about fewer people than this."""
_ZERO = 1e-9


def _exposes(basis: Floats) -> bool:
    """Whether the span of these orthonormal rows holds a vector with fewer than three entries."""
    leverage = np.einsum("ij,ij->j", basis, basis)
    for i in np.flatnonzero(leverage > 0.5 - _ZERO):  # such a vector has half of its weight on one person
        minors = (1 - leverage[i]) * (1 - leverage) - np.einsum("i,ij->j", basis[:, i], basis) ** 2
        if leverage[i] > 1 - _ZERO or np.delete(minors, i).min(initial=1) < _ZERO:
            return True
    return False


class Ledger:
    """The groups that have been published, among each set of people whose total is known."""

    def __init__(self, *totals: Bools) -> None:
        self._totals = [people for people in totals if people.any()]
        self._spans = [Span.of_everyone(int(people.sum())) for people in self._totals]

    def admit(self, group: Bools) -> bool:
        """Publish a group's mean, unless that would give someone away."""
        wider = [span.widened(group[people]) for people, span in zip(self._totals, self._spans, strict=True)]
        if any(_exposes(span.basis) for span in wider):
            return False
        self._spans = wider
        return True
