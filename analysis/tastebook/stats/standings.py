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
from tastebook.stats.inference import Contrast, holm, t_test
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
        value, parts = (
            float(weights @ self.values),
            [float(weights @ one @ weights) for one in self.covariances],
        )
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


def _covariance_of_means(
    residuals: Floats, weights: Floats, generator: Ints, group: Ints, size: int
) -> tuple[Floats, float] | None:
    """Return the covariance of the generators' means, and its degrees of freedom.

    It comes from a jackknife that deletes one group of rows at a time: a user, a cluster or a cell.
    None where some generator has too few groups.
    """
    # Sparse, since a study can have a million cells, each with only a few of the generators.
    pair_keys, pair_of_row = np.unique(group * size + generator, return_inverse=True)
    pair_group, pair_generator = np.divmod(pair_keys, size)
    n_groups = np.bincount(pair_generator, minlength=size)
    if n_groups.min() < MIN_UNITS:
        return None

    pair_weight = np.bincount(pair_of_row, weights)
    total_weight = np.bincount(generator, weights, size)
    weight_left = total_weight[pair_generator] - pair_weight
    changes = np.bincount(pair_of_row, weights * residuals) / weight_left
    jackknife_factor = np.sqrt((n_groups - 1) / n_groups)[pair_generator]
    replicates = sparse.csr_array((changes * jackknife_factor, (pair_group, pair_generator)))

    # Kish's effective number of groups, as in `effective_df`, for all generators at once.
    effective_groups = total_weight**2 / np.bincount(pair_generator, pair_weight**2)
    return (replicates.T @ replicates).toarray(), max(1.0, float(effective_groups.min()) - 1)


def mean_standings(
    values: Floats, generator: Ints, item: Ints, layout: Layout, size: int, over: Over | None
) -> Standings:
    """Return each generator's mean over its images' means, from one value for each row of `layout`.

    Raters can have a taste for a generator, which more prompts do not average away. So the errors
    allow for whatever `over` treats as sampled, as those of any other mean do.
    """
    _, first_row, image = np.unique(item, return_index=True, return_inverse=True)
    rows_per_image = np.bincount(image)
    image_means = np.bincount(image, values) / rows_per_image
    n = np.bincount(generator[first_row], minlength=size)
    means = np.bincount(generator[first_row], image_means, size) / n
    unit = working_unit(image_means)
    standings = Standings(means, n, unit=unit)
    if not over:
        return standings

    if over == "clusters" or layout.users == 1:
        groupings = [layout.cluster]
    elif over == "users":
        groupings = [layout.user]
    else:
        cell = np.repeat(np.arange(len(layout.cell_starts) - 1), np.diff(layout.cell_starts))
        groupings = [layout.user, layout.cluster, cell]

    residuals = (values - means[generator]) / unit
    weights = 1 / rows_per_image[image]
    covariances = []
    dfs = []
    for group in groupings:
        jackknife = _covariance_of_means(residuals, weights, generator, group, size)
        if jackknife is None:
            return standings
        covariance, df = jackknife
        covariances.append(covariance)
        dfs.append(df)
    # The cells only correct for counting twice, and are not a sample of their own.
    return replace(standings, covariances=covariances, df=min(dfs[:2]))


def _fit(wins: Floats) -> tuple[Floats, Floats]:
    """Newton's method. Return log-strengths that sum to 0, and the inverse of their information."""
    # Not statsmodels' binomial GLM, which agrees to 1e-11. Its dense design has a row for each two
    # generators, so with 200 of them a fit takes 50 times as long, and every model needs several.
    games, strength = wins + wins.T, np.zeros(len(wins))
    for _ in range(200):
        p = expit(strength[:, None] - strength)
        inverse = np.linalg.pinv(
            np.diag((weight := games * p * (1 - p)).sum(axis=1)) - weight, 1e-12, hermitian=True
        )
        strength += (step := inverse @ (wins - games * p).sum(axis=1)) / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    return strength - strength.mean(), inverse


def strength_standings(
    a: Ints, b: Ints, won: Floats, layout: Layout, size: int, over: Over | None
) -> Standings | None:
    """`won` is side a's share of each vote. None where the comparisons do not connect the generators."""
    tallies = sum(
        np.bincount(one * size + other, share, size * size)
        for one, other, share in ((a, b, won), (b, a, 1 - won))
    )
    wins = np.reshape(tallies, (size, size)).astype(float)
    if connected_components(wins, connection="weak")[0] > 1:
        return None
    bounded = connected_components(wins, connection="strong")[0] == 1
    strength, inverse = _fit(wins if bounded else wins + 0.5 * (wins + wins.T > 0))
    found = Standings(
        strength, (wins + wins.T).sum(axis=1).round().astype(np.int64), bounded=bounded
    )
    if not over:
        return found
    groups = {
        "clusters": [layout.cluster],
        "users": [layout.user],
        "two-way": [layout.user, layout.cluster],
    }
    factors, residual, covariances = (
        groups[over if layout.users > 1 else "clusters"],
        won - expit(strength[a] - strength[b]),
        [],
    )
    if min(np.count_nonzero(np.bincount(codes)) for codes in factors) < MIN_UNITS:
        return found
    cells = (
        [np.repeat(np.arange(len(layout.cell_starts) - 1), np.diff(layout.cell_starts))]
        if len(factors) == 2
        else []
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
        found,
        covariances=covariances,
        df=min(effective_df(np.bincount(codes).astype(float)) for codes in factors),
    )
