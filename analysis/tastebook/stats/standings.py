"""Generators' mean ratings, or their Bradley–Terry strengths, with the covariance of their errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from tastebook.core.arrays import Floats, Ints, working_unit
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats import all_pairs
from tastebook.stats.estimate import between_runs, satterthwaite
from tastebook.stats.holm import holm
from tastebook.stats.inference import Contrast, t_test
from tastebook.stats.layout import Layout
from tastebook.stats.means import effective_df


@dataclass(frozen=True, eq=False)
class Standings:
    """`covariances` has one matrix for each sampled factor, and with two of them a third for their cells.

    `bounded` is false where a generator never loses or never wins. One tie is then added to each comparison that was
    made, which keeps the order but gives the values no meaning.
    """

    values: Floats
    n: Ints
    covariances: Sequence[Floats] = ()
    df: float = np.inf
    bounded: bool = True
    runs: Floats = field(default_factory=lambda: np.empty((0, 0)))
    unit: float = 1.0
    """`covariances` are for the values divided by this, so that extreme scales do not overflow."""

    def contrast(self, weights: Floats, confidence_level: float) -> Contrast:
        value, parts = float(weights @ self.values), [float(weights @ one @ weights) for one in self.covariances]
        if not parts or np.isnan(parts).any():
            return Contrast(value)
        data = max(0, *parts[:2], sum(parts[:2]) - sum(parts[2:])), self.df
        runs = between_runs(self.runs @ weights / self.unit if len(self.runs) else np.empty(0))
        df = satterthwaite(data, runs) if runs[0] else self.df
        return t_test(value / self.unit, data[0] + runs[0], df, confidence_level).times(self.unit)

    @cached_property
    def p_values(self) -> Floats:
        """Return a p-value for each two generators, Holm-corrected over all pairs."""
        first, second = np.triu_indices(len(self.values), 1)
        matrix = np.ones((len(self.values),) * 2)
        matrix[first, second] = holm(self._pairwise_tests(first, second))
        matrix[second, first] = matrix[first, second]
        return matrix

    def _pairwise_tests(self, first: Ints, second: Ints) -> Floats:
        """Return the p-value that `contrast` gives for each pair's difference, all at once."""
        parts = [all_pairs.of_differences(matrix, first, second) for matrix in self.covariances]
        if not parts or np.isnan(parts).any():
            return np.full(len(first), np.nan)
        one_way = parts[:2]
        two_way = np.sum(one_way, axis=0) - np.sum(parts[2:], axis=0)
        variance = np.maximum(np.max([*one_way, two_way], axis=0), 0)
        variances = all_pairs.Variances(variance, np.full(len(first), float(self.df)))
        if len(self.runs):
            by_generator = self.runs.T / self.unit
            runs = all_pairs.due_to_runs(by_generator[first] - by_generator[second])
            variances = all_pairs.with_runs(variances, [runs])
        differences = (self.values[first] - self.values[second]) / self.unit
        return all_pairs.p_values(differences, variances)

    def beats(self, alpha: float) -> np.ndarray:
        """Whether the row's generator is significantly ahead of the column's."""
        return (self.p_values < alpha) & (self.values[:, None] > self.values)


def mean_standings(values: Floats, generator: Ints, cluster: Ints, size: int, intervals: bool) -> Standings:
    """From one value an image, with a jackknife over clusters."""
    n = np.bincount(generator, minlength=size)
    means = np.bincount(generator, values, size) / n
    cluster = np.unique(cluster, return_inverse=True)[1]
    shape = cluster.max() + 1, size
    sums, counts = (
        sparse.coo_array((cells, (cluster, generator)), shape).toarray()
        for cells in (values - means[generator], np.ones(len(values)))
    )
    spread = np.count_nonzero(counts, axis=0)
    unit = working_unit(values)
    if not intervals or spread.min() < MIN_UNITS:
        return Standings(means, n, unit=unit)
    terms = sums / unit / (n - counts) * np.sqrt((spread - 1) / spread)
    covariance = np.einsum("ci,cj->ij", terms, terms)
    return Standings(means, n, [covariance], min(map(effective_df, counts.T)), unit=unit)


def _fit(wins: Floats) -> tuple[Floats, Floats]:
    """Newton's method. Return log-strengths that sum to 0, and the inverse of their information."""
    games, strength = wins + wins.T, np.zeros(len(wins))
    for _ in range(200):
        p = expit(strength[:, None] - strength)
        inverse = np.linalg.pinv(np.diag((weight := games * p * (1 - p)).sum(axis=1)) - weight, 1e-12, hermitian=True)
        strength += (step := inverse @ (wins - games * p).sum(axis=1)) / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    return strength - strength.mean(), inverse


def strength_standings(a: Ints, b: Ints, won: Floats, layout: Layout, size: int, over: Over | None) -> Standings | None:
    """`won` is side a's share of each vote. None where the comparisons do not connect the generators."""
    tallies = sum(
        np.bincount(one * size + other, share, size * size) for one, other, share in ((a, b, won), (b, a, 1 - won))
    )
    wins = np.reshape(tallies, (size, size)).astype(float)
    if connected_components(wins, connection="weak")[0] > 1:
        return None
    bounded = connected_components(wins, connection="strong")[0] == 1
    strength, inverse = _fit(wins if bounded else wins + 0.5 * (wins + wins.T > 0))
    found = Standings(strength, (wins + wins.T).sum(axis=1).round().astype(np.int64), bounded=bounded)
    if not over:
        return found
    groups = {"clusters": [layout.cluster], "users": [layout.user], "two-way": [layout.user, layout.cluster]}
    factors, residual, covariances = (
        groups[over if layout.users > 1 else "clusters"],
        won - expit(strength[a] - strength[b]),
        [],
    )
    if min(np.count_nonzero(np.bincount(codes)) for codes in factors) < MIN_UNITS:
        return found
    cells = (
        [np.repeat(np.arange(len(layout.cell_starts) - 1), np.diff(layout.cell_starts))] if len(factors) == 2 else []
    )
    votes = sparse.csr_array(
        (
            np.stack([residual, -residual], axis=1).ravel(),
            np.stack([a, b], axis=1).ravel(),
            np.arange(0, 2 * len(a) + 1, 2),
        ),
        (len(a), size),
    )
    for codes in [*factors, *cells]:
        sizes = np.bincount(codes)
        used = np.count_nonzero(sizes)
        scale = np.sqrt((used - 1) / used) * len(a) / (len(a) - sizes)  # as a jackknife would
        scores = sparse.csc_array((scale[codes], codes, np.arange(len(a) + 1))).tocsr() @ votes
        covariances.append(inverse @ (scores.T @ scores).toarray() @ inverse)
    return replace(
        found, covariances=covariances, df=min(effective_df(np.bincount(codes).astype(float)) for codes in factors)
    )
