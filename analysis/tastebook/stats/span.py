"""What adding and subtracting some groups of people can reach."""

from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats


class Span(NamedTuple):
    """The rows of `basis` are orthonormal, with an entry for each person."""

    basis: Floats

    @classmethod
    def of_everyone(cls, people: int) -> "Span":
        return cls(np.full((1, people), max(people, 1) ** -0.5))

    def widened(self, group: Bools) -> "Span":
        """Return this very span if it holds the group already."""
        rest = group * 1.0
        for _ in range(2):  # twice, against rounding
            rest -= np.einsum("i,ij->j", np.einsum("ij,j->i", self.basis, rest), self.basis)
        return Span(np.vstack([self.basis, rest / norm])) if (norm := np.sqrt((rest**2).sum())) > 1e-6 else self
