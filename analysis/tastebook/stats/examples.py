"""Allow for an image being a k-shot example, as well as a query, in the jackknife over images.

A few-shot model is shown k of a user's ratings, the examples, and is scored on others, the queries.
Its gain is its value at k less that at the smallest k, whose scores are called `start` here. A cell
is one user and one cluster, and `changes` say how a user's value moves when a cell is deleted.

Deleting an image from the queries leaves it among the examples, and the model cannot be run again
without it. That would understate how much a value or a gain depends on the sample of images.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints
from tastebook.stats.estimate import sum_by_key
from tastebook.stats.users import UserScores

_GAIN_FACTOR = 1.3
"""The ratio of an image's whole effect on a gain to its effect as a query, set by simulation."""


class Shots(NamedTuple):
    """A model's scores at one k. `by_draw` (draws × metrics × users) is averaged over runs only."""

    scores: UserScores
    by_draw: Floats


def with_gain_factor(scores: UserScores, start: UserScores) -> UserScores:
    """Return the scores with each image's part in the gain over `start` raised by a fixed factor.

    This serves where the draws cannot show what an example does. The factor would narrow the
    interval of the value itself, which therefore keeps the plain deletions.
    """
    # This is start + factor × (scores − start), written as two terms to sum by cell.
    parts = _GAIN_FACTOR * scores.changes, (1 - _GAIN_FACTOR) * start.changes
    keys, changes = sum_by_key([scores.cell_keys, start.cell_keys], parts)
    return replace(scores, changes=changes, cell_keys=keys, as_queries=scores, for_differences=True)


def with_examples(
    shots: Shots, start: Shots, user: Ints, cluster: Ints, is_example: Bools
) -> UserScores:
    """Return the scores with deletions that also remove a cluster from the examples.

    `user` and `cluster` describe all the rows, and `is_example` is draws × rows. The draws vary
    which images are examples, so the covariance over draws of a user's gain with an image being
    an example estimates its effect, as in the jackknife after the bootstrap.
    """
    scores = shots.scores
    users = len(scores.scored)
    is_example = is_example & scores.scored[user]
    ratings = np.bincount(user, minlength=users)
    example_share = np.bincount(user, is_example.mean(axis=0), users) / np.maximum(ratings, 1)

    ever = is_example.any(axis=0)
    example_keys, covariances = _covariances_with_gain(
        shots.by_draw - start.by_draw,
        user[ever],
        cluster[ever],
        is_example[:, ever],
        scores.clusters,
    )
    start_keys = start.scores.cell_keys
    start_changes = start.scores.changes
    keys, in_gain = sum_by_key(
        [scores.cell_keys, start_keys, example_keys], [scores.changes, -start_changes, -covariances]
    )
    # The effects as a query and as an example were averaged over all draws. A deletion leaves only
    # the draws in which the image is no example, so divide by their share.
    in_gain /= 1 - example_share[keys // scores.clusters]
    keys, changes = sum_by_key([start_keys, keys], [start_changes, in_gain])
    return replace(scores, changes=changes, cell_keys=keys, as_queries=scores)


def _covariances_with_gain(
    gains: Floats, user: Ints, cluster: Ints, is_example: Bools, clusters: int
) -> tuple[Ints, Floats]:
    """Return the cells' keys, and how each one's number of examples covaries with its user's gain.

    `gains` is draws × metrics × users, and the covariances are metrics × cells.
    """
    users = gains.shape[-1]
    keys, cell = np.unique(user * clusters + cluster, return_inverse=True)
    cell_user = keys // clusters
    counts = np.array([np.bincount(cell, in_draw, len(keys)) for in_draw in is_example])

    is_scored = np.isfinite(gains)
    draws = is_scored.sum(axis=0)
    mean_gain = np.nansum(gains, axis=0) / np.maximum(draws, 1)
    deviations = np.where(is_scored, gains - mean_gain, 0) / np.maximum(draws - 1, 1)
    covariances = np.zeros((gains.shape[1], len(keys)))
    for deviation, count in zip(deviations, counts, strict=True):
        covariances += deviation[:, cell_user] * count

    # Where a prompt's images become examples together, each would be credited with the effect of
    # them all. The design effect undoes that. It is exactly 1 if every cluster is one image.
    cell_variance = np.bincount(cell_user, counts.var(axis=0), users)
    row_variance = np.bincount(user, is_example.var(axis=0), users)
    design_effect = np.ones(users)
    varies = cell_variance > 0
    design_effect[varies] = cell_variance[varies] / row_variance[varies]
    return keys, covariances / design_effect[cell_user]
