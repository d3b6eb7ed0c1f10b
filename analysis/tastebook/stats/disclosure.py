"""Detect differencing attacks: groups whose published means, subtracted, isolate one or two raters.

Withholding small groups is not enough. Suppose that we publish the mean of all 21 raters, of the 10
women and of the 10 men. Each mean times its count is a sum, and the total less the two groups is
the last rater's own value. Groups from different attributes can be combined in the same way.

So think of each published sum as a vector of weights, with an entry for each person. By adding and
subtracting multiples of them, a reader can compute any vector in their linear span, and no other.
Publishing is safe while no vector in that span has all of its weight on one or two people. The
literature calls this check auditing of sum queries.

`safe_parts` covers one set of groups that do not overlap. `DisclosureCheck` covers overlapping
groups of people. `PublishedSums` covers sums over judgements, of which each rater may have many.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct

FEWEST = 3
"""No published value may be about fewer people than this. Of two, each could work out the other."""

# Tolerances for rounding error.
_ZERO_LENGTH = 1e-6
_ZERO = 1e-9
_ZERO_EIGENVALUE = 1e-10
_NEARLY_ALL = 1 - 1e-7


class Span(NamedTuple):
    """Every weighted sum over people that a reader can compute from some groups' sums.

    The rows of `basis` are orthonormal, with an entry for each person.
    """

    basis: Floats

    @classmethod
    def of_everyone(cls, people: int) -> "Span":
        """Return the span of the total alone."""
        return cls(np.full((1, people), max(people, 1) ** -0.5))

    def widened(self, group: Bools) -> "Span":
        """Return the span with a group added, or this very object if it holds the group already."""
        # Gram–Schmidt: keep what the basis cannot express. A second pass removes rounding error.
        residual = group.astype(float)
        for _ in range(2):
            coordinates = np.einsum("ij,j->i", self.basis, residual)
            residual -= np.einsum("i,ij->j", coordinates, self.basis)
        length = np.sqrt((residual**2).sum())
        if length > _ZERO_LENGTH:
            return Span(np.vstack([self.basis, residual / length]))
        return self


def _isolates_someone(basis: Floats) -> bool:
    """Say whether the span of these orthonormal rows holds a vector on just one or two people.

    Let P be the projection onto the span. Its diagonal holds each person's leverage, as in a
    regression, and a leverage of 1 isolates that person. Two people are isolated together if their
    2 × 2 block of I − P has a determinant of 0.
    """
    leverage = np.einsum("ij,ij->j", basis, basis)
    # Such a vector has at least half of its weight on one person, so few people need checking.
    for person in np.flatnonzero(leverage > 0.5 - _ZERO):
        if leverage[person] > 1 - _ZERO:
            return True
        projection = np.einsum("i,ij->j", basis[:, person], basis)
        determinants = (1 - leverage[person]) * (1 - leverage) - projection**2
        if np.delete(determinants, person).min(initial=1) < _ZERO:
            return True
    return False


class DisclosureCheck:
    """The disclosure check for groups of people. It remembers the groups that it has admitted.

    Each of `totals` marks a set of people whose overall mean is published, such as those who are
    scored in one split. A group must be safe within every one of these sets.
    """

    def __init__(self, *totals: Bools) -> None:
        self._totals = [people for people in totals if people.any()]
        self._spans = [Span.of_everyone(int(people.sum())) for people in self._totals]

    def admit(self, group: Bools) -> bool:
        """Say whether a group's mean gives nobody away. If so, record it as published."""
        wider = [
            span.widened(group[people])
            for people, span in zip(self._totals, self._spans, strict=True)
        ]
        if any(_isolates_someone(span.basis) for span in wider):
            return False
        self._spans = wider
        return True


def raters_by_group(groups: Ints, raters: Ints, size: int) -> Ints:
    """Count the distinct raters in each of `size` groups, given each row's group and rater."""
    shape = (size, int(raters.max(initial=0)) + 1)
    rated = sparse.coo_array((np.ones(len(groups)), (groups, raters)), shape).tocsr()
    return np.diff(rated.indptr).astype(np.int64)


def safe_parts(groups: Ints, raters: Ints, size: int) -> Bools:
    """Return which groups' means may be published beside the mean of all rows.

    A group of one or two raters is withheld. A reader can still get the withheld rows' mean, by
    subtracting the other groups from the total. So if those rows all belong to one or two raters,
    the smallest other group is withheld too (complementary suppression).
    """
    sizes = raters_by_group(groups, raters, size)
    shown = sizes >= FEWEST
    if shown.any() and 0 < count_distinct(raters[~shown[groups]]) < FEWEST:
        candidates = np.flatnonzero(shown)
        shown[candidates[sizes[candidates].argmin()]] = False
    return shown


def _gram(sums: sparse.csr_array) -> Floats:
    """Return the dot product of every two columns."""
    return np.asarray((sums.T @ sums).toarray())


def _teams_have_rank(sums: sparse.csr_array, raters: Ints, rank: int) -> bool:
    """Check quickly that each of three teams of raters has rows in every combination of the sums.

    The raters are dealt into the teams by their codes. Whichever two raters we pick, some team has
    neither of them. If every combination puts weight on that team, none can be about those two
    alone. False proves nothing: the slow search must then decide.
    """
    for team in range(FEWEST):
        eigenvalues = np.linalg.eigvalsh(_gram(sums[raters % FEWEST == team]))
        if np.count_nonzero(eigenvalues > _ZERO_EIGENVALUE) < rank:
            return False
    return True


def _isolating_direction(sums: sparse.csr_array, raters: Ints, whiten: Floats) -> Floats | None:
    """Return a combination of the orthonormal columns of `sums @ whiten` that is two raters' alone.

    The largest eigenvalue of some raters' Gram matrix is the greatest share of any combination's
    squared weight that lies on their rows. They are isolated if it is 1.
    """
    order = np.argsort(raters, kind="stable")
    sums = sums[order]
    starts = np.append(0, np.cumsum(np.bincount(raters)))

    def gram_of(rater: int) -> Floats:
        return whiten.T @ _gram(sums[starts[rater] : starts[rater + 1]]) @ whiten

    # A rater's total leverage bounds their share, which spares us nearly all of the eigenvalues.
    leverage = np.zeros(len(raters))
    for direction in whiten.T:
        leverage += (sums @ direction) ** 2
    share = np.bincount(raters[order], leverage).astype(float)
    for rater in np.flatnonzero(share > _NEARLY_ALL / 2).tolist():
        share[rater] = np.linalg.eigvalsh(gram_of(rater))[-1]

    # Of two raters who hold all of the weight, one holds at least half.
    for rater in np.flatnonzero(share > _NEARLY_ALL / 2).tolist():
        gram = gram_of(rater)
        if share[rater] < _NEARLY_ALL:
            partners = np.flatnonzero(share + share[rater] > _NEARLY_ALL)
        else:
            partners = np.array([rater])
        for partner in partners.tolist():
            together = gram if partner == rater else gram + gram_of(partner)
            eigenvalues, directions = np.linalg.eigh(together)
            if eigenvalues[-1] > _NEARLY_ALL:
                return np.asarray(directions[:, -1])
    return None


def _sums_to_blame(sums: sparse.csr_array, raters: Ints) -> Ints:
    """Rate each column's part in isolating one or two raters.

    `sums` is judgements × published sums. Return 2 for a column that the attack cannot do without,
    1 for one that it uses but could replace by others, and 0 for the rest. All are 0 if there is
    no attack.
    """
    lengths = np.sqrt((sums**2).sum(axis=0))
    sums = sparse.csr_array(sums.multiply(1 / lengths))
    eigenvalues, vectors = np.linalg.eigh(_gram(sums))
    independent = eigenvalues > _ZERO_EIGENVALUE
    harmless = np.zeros(sums.shape[1], dtype=np.int64)
    if _teams_have_rank(sums, raters, int(independent.sum())):
        return harmless

    # Published sums may overlap or repeat. `sums @ whiten` is an orthonormal basis of their span.
    whiten = vectors[:, independent] / np.sqrt(eigenvalues[independent])
    direction = _isolating_direction(sums, raters, whiten)
    if direction is None:
        return harmless
    coefficients = np.abs(whiten @ direction)
    used = coefficients > 1e-6 * coefficients.max()
    # A column can be replaced only if it takes part in a linear dependency among the columns.
    irreplaceable = (vectors[:, independent] ** 2).sum(axis=1) > _NEARLY_ALL
    return np.where(irreplaceable, 2, 1) * used


class PublishedSums:
    """The weighted sums of some judgements that a reader has seen, starting with their total.

    `raters` has each judgement's rater.
    """

    def __init__(self, raters: Ints) -> None:
        self._raters = np.unique(raters, return_inverse=True)[1]
        self._published = sparse.csr_array(np.ones((len(raters), 1)))

    def admit(self, sums: sparse.csr_array, wanted: Bools) -> Bools:
        """Publish the `wanted` columns of `sums` that give nobody away, and return which they are.

        Where any of several could be withheld, it is the one with the fewest judgements.
        """
        sizes = (sums != 0).sum(axis=0)
        shown = wanted & (sizes > 0) & (count_distinct(self._raters) >= FEWEST)
        # Withhold one column at a time, until no attack is left.
        while shown.any():
            columns = np.flatnonzero(shown)
            together = sparse.csr_array(sparse.hstack([self._published, sums[:, columns]]))
            blame = _sums_to_blame(together, self._raters)
            if not blame.any():
                self._published = together
                break
            # What is already published cannot be taken back, so only the new columns can go.
            blame = blame[-len(columns) :]
            culprits = columns[blame == blame.max()]
            shown[culprits[sizes[culprits].argmin()]] = False
        return np.asarray(shown)
