"""A low-rank Gaussian model of ratings, conditioned on what a user has rated."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tastebook.core.arrays import Floats
from tastebook.core.data import Dataset, Rows
from tastebook.predictors.personal import Task
from tastebook.stats.ratings import group_means

_RANKS = (2, 5, 10, 16)
_STEPS = 25
_SHRINKAGE = 5.0
"""Pulls an item's loadings toward zero, as this many raters with no taste would."""


@dataclass(frozen=True, eq=False)
class Gaussian:
    """rating = mean[item] + loadings[item] · taste + noise, with a standard normal taste for each user.

    Users differ in generosity, so one direction of taste comes to stand for their offset.
    """

    mean: Floats
    loadings: Floats
    noise: float

    def __call__(self, task: Task) -> Floats:
        known = ~np.isnan(self.mean[task.context_items])
        seen = self.loadings[task.context_items[known]]
        residuals = (task.context_ratings - self.mean[task.context_items])[known]
        taste = np.linalg.solve(seen.T @ seen + self.noise * np.eye(seen.shape[1]), seen.T @ residuals)
        return self.mean[task.items] + (self.loadings[task.items] * taste).sum(axis=1)


def _outer(rows: Floats) -> Floats:
    return rows[:, :, None] * rows[:, None, :]


def _sums(members: csr_array, matrices: Floats) -> Floats:
    """For each row of `members`, the sum of the matrices that it marks."""
    return (members @ matrices.reshape(len(matrices), -1)).reshape(-1, *matrices.shape[1:])


def _fit(rows: Rows, shape: tuple[int, int], rank: int) -> tuple[Gaussian, Floats]:
    """Fit by expectation-maximisation over the observed ratings. Also return each user's expected taste."""
    user, item = rows["user"], rows["item"]
    mean = group_means(rows["rating"], item, shape[1])
    residual = rows["rating"] - mean[item]
    rated, residuals = (csr_array((values, (user, item)), shape) for values in (np.ones(len(rows)), residual))
    noise = floor = max(float(residual.var()), 1e-12)
    # A fixed start, which only has to be in general position.
    loadings = np.sqrt(noise / rank) * np.sin(np.outer(np.arange(1, shape[1] + 1), np.sqrt(np.arange(rank) + 2)))
    eye = np.eye(rank)
    for _ in range(_STEPS):
        covariance = np.linalg.inv(_sums(rated, _outer(loadings)) / noise + eye)
        taste = np.einsum("urs,us->ur", covariance, residuals @ loadings) / noise
        moments, cross = _sums(rated.T, covariance + _outer(taste)), residuals.T @ taste
        loadings = np.linalg.solve(moments + _SHRINKAGE * eye, cross[:, :, None])[:, :, 0]
        unexplained = (residual**2).sum() - 2 * (loadings * cross).sum() + (_outer(loadings) * moments).sum()
        noise = max(float(unexplained) / len(rows), 1e-3 * floor)
    return Gaussian(mean, loadings, noise), taste


def fit_gaussian(dataset: Dataset, train: Rows) -> Gaussian:
    """Choose the rank on a fifth of the training ratings, then fit on all of them."""
    shape, held = (len(dataset.users), len(dataset.items)), np.arange(len(train)) * 0.6180339887 % 1 >= 0.8
    check = train.take(held)

    def error(rank: int) -> float:
        model, taste = _fit(train.take(~held), shape, rank)
        guess = model.mean[check["item"]] + (model.loadings[check["item"]] * taste[check["user"]]).sum(axis=1)
        return float(np.nansum((guess - check["rating"]) ** 2))

    return _fit(train, shape, min(_RANKS, key=error))[0]
