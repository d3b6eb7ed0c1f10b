"""Choose means over groups of people so that no adding and subtracting of them leaves one or two people's."""

import numpy as np

from tastebook.core.arrays import Bools, Floats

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
        self._bases = [np.full((1, people.sum()), people.sum() ** -0.5) for people in self._totals]

    def admit(self, group: Bools) -> bool:
        """Publish a group's mean, unless that would give someone away."""
        wider = []
        for people, basis in zip(self._totals, self._bases, strict=True):
            rest = group[people] * 1.0
            for _ in range(2):  # twice, against rounding
                rest -= np.einsum("i,ij->j", np.einsum("ij,j->i", basis, rest), basis)
            wider.append(np.vstack([basis, rest / norm]) if (norm := np.sqrt((rest**2).sum())) > 1e-6 else basis)
        if any(map(_exposes, wider)):
            return False
        self._bases = wider
        return True
