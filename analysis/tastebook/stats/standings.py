"""Rank image generators: by their mean ratings, or from pairs by Bradley–Terry strengths.

Generators are judged on the same prompts by the same people, so their errors are correlated. The
values therefore come with covariance matrices, from the two-way jackknife of `estimate.py`.

A *factor* is users or clusters (usually prompts), and `over` says which are treated as sampled. A
*cell* is one user's judgements of one cluster. `size` is the number of generators.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, stdtrit

from tastebook.core.arrays import Floats, Ints, count_distinct, working_unit
from tastebook.core.study import MIN_UNITS, Over
from tastebook.stats import all_pairs
from tastebook.stats.estimate import NO_VARIANCE, ROUNDING, between_runs, satterthwaite
from tastebook.stats.inference import Contrast, holm, t_test
from tastebook.stats.layout import Layout
from tastebook.stats.means import effective_df


class Differences(NamedTuple):
    """The fields of a `Contrast`, each with an entry for every pair of generators."""

    difference: Floats
    ci_low: Floats
    ci_high: Floats
    p_value: Floats


@dataclass(frozen=True, eq=False)
class Standings:
    """A value for each generator, with what is needed to test their differences.

    `covariances` has one matrix for each sampled factor. If there are two, a third is for their
    cells. `runs` is training runs × generators.

    `bounded` is false where a generator never loses or never wins, so that its strength would be
    infinite. One tie is then added to each comparison that was made, which keeps the order but
    gives the values no meaning.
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
        """Test a weighted sum of the generators' values against zero."""
        value = float(weights @ self.values)
        parts = [float(weights @ covariance @ weights) for covariance in self.covariances]
        if not parts or np.isnan(parts).any():
            return Contrast(value)
        one_way = parts[:2]
        cells = parts[2:]
        data_variance = max(0, *one_way, sum(one_way) - sum(cells))
        by_run = self.runs @ weights / self.unit if len(self.runs) else np.empty(0)
        run_variance, run_df = between_runs(by_run)
        df = self.df
        if run_variance:
            df = satterthwaite((data_variance, self.df), (run_variance, run_df))
        test = t_test(value / self.unit, data_variance + run_variance, df, confidence_level)
        return test.times(self.unit)

    @cached_property
    def p_values(self) -> Floats:
        """Return a p-value for each two generators, Holm-corrected over all pairs."""
        first, second = np.triu_indices(len(self.values), 1)
        matrix = np.ones((len(self.values),) * 2)
        matrix[first, second] = holm(self._pairwise_tests(first, second))
        matrix[second, first] = matrix[first, second]
        return matrix

    def differences(self, first: Ints, second: Ints, confidence_level: float) -> Differences:
        """Return what `contrast` gives for each `first[i]` minus `second[i]`, all at once."""
        difference = self.values[first] - self.values[second]
        difference[np.abs(difference / self.unit) < ROUNDING] = 0
        margin = np.full(len(first), np.nan)
        variances = self._pairwise_variances(first, second)
        if variances is not None:
            variance = np.where(variances.variance > NO_VARIANCE, variances.variance, 0)
            # Without training runs, all pairs have the same degrees of freedom.
            dfs, df_of_pair = np.unique(variances.df, return_inverse=True)
            quantile = stdtrit(dfs, (1 + confidence_level) / 2)[df_of_pair]
            margin = quantile * np.sqrt(variance) * self.unit
        p_value = self._pairwise_tests(first, second)
        return Differences(difference, difference - margin, difference + margin, p_value)

    def _pairwise_tests(self, first: Ints, second: Ints) -> Floats:
        """Return the p-value that `contrast` gives for each pair's difference, all at once."""
        variances = self._pairwise_variances(first, second)
        if variances is None:
            return np.full(len(first), np.nan)
        differences = (self.values[first] - self.values[second]) / self.unit
        return all_pairs.p_values(differences, variances)

    def _pairwise_variances(self, first: Ints, second: Ints) -> all_pairs.Variances | None:
        """Return the variance of each pair's difference in `unit`s, or None if there is none."""
        parts = [all_pairs.of_differences(matrix, first, second) for matrix in self.covariances]
        if not parts or np.isnan(parts).any():
            return None
        one_way = parts[:2]
        two_way = np.sum(one_way, axis=0) - np.sum(parts[2:], axis=0)
        variance = np.maximum(np.max([*one_way, two_way], axis=0), 0)
        variances = all_pairs.Variances(variance, np.full(len(first), float(self.df)))
        if len(self.runs):
            by_generator = self.runs.T / self.unit
            runs = all_pairs.due_to_runs(by_generator[first] - by_generator[second])
            variances = all_pairs.with_runs(variances, [runs])
        return variances

    def beats(self, alpha: float) -> np.ndarray:
        """Return whether each row's generator is significantly ahead of each column's."""
        return (self.p_values < alpha) & (self.values[:, None] > self.values)


def _covariance_of_means(
    residuals: Floats, weights: Floats, generator: Ints, group: Ints, size: int
) -> tuple[Floats, float] | None:
    """Return the covariance of the generators' means, and its degrees of freedom.

    It comes from a jackknife that deletes one group of rows at a time: a user, a cluster or a cell.
    None where some generator has too few groups.
    """
    # An entry is one group's rows for one generator. The matrix of groups × generators is sparse,
    # since a study can have a million cells, each with only a few of the generators.
    entry_keys, entry_of_row = np.unique(group * size + generator, return_inverse=True)
    entry_group, entry_generator = np.divmod(entry_keys, size)
    n_groups = np.bincount(entry_generator, minlength=size)
    if n_groups.min() < MIN_UNITS:
        return None

    entry_weight = np.bincount(entry_of_row, weights)
    total_weight = np.bincount(generator, weights, size)
    weight_left = total_weight[entry_generator] - entry_weight
    changes = np.bincount(entry_of_row, weights * residuals) / weight_left
    jackknife_factor = np.sqrt((n_groups - 1) / n_groups)[entry_generator]
    replicates = sparse.csr_array((changes * jackknife_factor, (entry_group, entry_generator)))

    # Kish's effective number of groups, as in `effective_df`, for all generators at once.
    effective_groups = total_weight**2 / np.bincount(entry_generator, entry_weight**2)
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

    groupings = layout.sampled_factors(over)
    if len(groupings) == 2:
        groupings.append(layout.cell_of_rows())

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


def _fit_bradley_terry(wins: Floats) -> tuple[Floats, Floats]:
    """Return log-strengths that sum to 0, and the inverse of their Fisher information.

    `wins[i, j]` counts the wins of i over j. The likelihood is maximised by Newton's method.
    """
    # Not statsmodels' binomial GLM, which agrees to 1e-11. Its dense design has a row for each two
    # generators, so with 200 of them a fit takes 50 times as long, and every model needs several.
    games = wins + wins.T
    strength = np.zeros(len(wins))
    for _ in range(200):
        p = expit(strength[:, None] - strength)
        weight = games * p * (1 - p)
        information = np.diag(weight.sum(axis=1)) - weight
        # Adding a constant to every strength changes nothing, so the information is singular.
        inverse = np.linalg.pinv(information, 1e-12, hermitian=True)
        gradient = (wins - games * p).sum(axis=1)
        step = inverse @ gradient
        longest = np.abs(step).max()
        strength += step / max(1, longest)  # a long step could overshoot
        if longest < 1e-10:
            break
    return strength - strength.mean(), inverse


def _vote_gradients(a: Ints, b: Ints, residual: Floats, size: int) -> sparse.csr_array:
    """Return each vote's gradient of the log-likelihood, as votes × generators."""
    entries = np.stack([residual, -residual], axis=1).ravel()
    columns = np.stack([a, b], axis=1).ravel()
    row_starts = np.arange(0, 2 * len(a) + 1, 2)
    return sparse.csr_array((entries, columns, row_starts), (len(a), size))


def _covariance_of_strengths(gradients: sparse.csr_array, inverse: Floats, group: Ints) -> Floats:
    """Return the cluster-robust ("sandwich") covariance, scaled as a jackknife's would be."""
    votes = len(group)
    sizes = np.bincount(group)
    groups = np.count_nonzero(sizes)
    scale = np.sqrt((groups - 1) / groups) * votes / (votes - sizes)
    membership = sparse.csc_array((scale[group], group, np.arange(votes + 1))).tocsr()
    by_group = membership @ gradients
    return inverse @ (by_group.T @ by_group).toarray() @ inverse


def strength_standings(
    a: Ints, b: Ints, won: Floats, layout: Layout, size: int, over: Over | None
) -> Standings | None:
    """Return the generators' Bradley–Terry strengths, or None if the votes do not connect them.

    `a` and `b` are the generators on each side of a vote, and `won` is side a's share of it.
    """
    wins_as_a = np.bincount(a * size + b, won, size * size)
    wins_as_b = np.bincount(b * size + a, 1 - won, size * size)
    wins = (wins_as_a + wins_as_b).reshape(size, size).astype(float)
    games = wins + wins.T
    linked_sets, _ = connected_components(wins, connection="weak")
    if linked_sets > 1:
        return None
    # The strengths are finite only if a chain of wins leads from every generator to every other.
    mutual_sets, _ = connected_components(wins, connection="strong")
    bounded = mutual_sets == 1
    strength, inverse = _fit_bradley_terry(wins if bounded else wins + 0.5 * (games > 0))
    n = games.sum(axis=1).round().astype(np.int64)
    standings = Standings(strength, n, bounded=bounded)
    if not over:
        return standings

    factors = layout.sampled_factors(over)
    if min(map(count_distinct, factors)) < MIN_UNITS:
        return standings
    df = min(effective_df(np.bincount(codes).astype(float)) for codes in factors)
    groupings = list(factors)
    if len(factors) == 2:
        groupings.append(layout.cell_of_rows())
    residual = won - expit(strength[a] - strength[b])
    gradients = _vote_gradients(a, b, residual, size)
    covariances = [_covariance_of_strengths(gradients, inverse, group) for group in groupings]
    return replace(standings, covariances=covariances, df=df)
