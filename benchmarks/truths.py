"""Ratings as matrices, their true metrics from NumPy and SciPy, and how often intervals hold
them.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from calibration_metrics import METRICS
from worlds import TASTES

TASTE, _NOISE = 0.4, 0.7


@dataclass(frozen=True)
class TasteWorld:
    """Ratings as users × `each` matrices, with the parts that a model can know kept apart."""

    users: int
    images: int
    each: int
    shared: float = 0.7

    def draw(self, rng, *, shared_images=True, taste=None):
        """Return the items, the ratings, a model's unpersonalised scores, the images' traits and
        the users' tastes.
        """
        item = rng.random((self.users, self.images)).argsort(axis=1)[:, : self.each]
        item += 0 if shared_images else self.images * np.arange(self.users)[:, None]
        quality, error, *traits = rng.normal(size=(2 + TASTES, item.max() + 1))[:, item]
        traits = np.stack(traits, axis=-1)
        taste = rng.normal(0, TASTE, (self.users, TASTES)) if taste is None else taste
        rating = (
            3 + self.shared * quality + liking(traits, taste) + rng.normal(0, _NOISE, item.shape)
        )
        return (
            item,
            rating + rng.normal(0, 0.4, (self.users, 1)),
            self.shared * quality + 0.6 * error,
            traits,
            taste,
        )


def liking(traits, taste):
    return (traits * taste[:, None]).sum(axis=-1)


def long(item, **columns):
    ids = {"user_id": np.arange(len(item)).repeat(item.shape[1]), "item_id": item.ravel()}
    return pd.DataFrame(ids | {name: values.ravel() for name, values in columns.items()})


def per_user(x, y):
    """The four metrics for each row of two matrices."""
    dx, dy = (np.sign(v[:, :, None] - v[:, None]) for v in (x, y))
    balance, untied_x, untied_y = (
        (a * b).sum(axis=(1, 2)) for a, b in ((dx, dy), (dx, dx), (dy, dy))
    )
    srocc, plcc = (
        stats.pearsonr(a, b, axis=1).statistic
        for a, b in ((dx.sum(axis=2), dy.sum(axis=2)), (x, y))
    )
    return np.array(
        [srocc, plcc, balance / np.sqrt(untied_x * untied_y), 0.5 + 0.5 * balance / untied_y]
    )


def expected(world, draw, users=30_000):
    """The mean of the metrics over many users.

    `draw` returns the predictions and the ratings of one study.
    """
    return np.mean([per_user(*draw()).mean(axis=1) for _ in range(users // world.users)], axis=0)


def covered(what, table, truth, ends=("ci_low", "ci_high")):
    """Whether each row's interval holds its metric's true value.

    A table with no metric has one value.
    """
    truths = (
        dict(zip(METRICS, truth, strict=True)) if np.ndim(truth) else defaultdict(lambda: truth)
    )
    metrics = table["metric"] if "metric" in table else ["value"] * len(table)
    rows = zip(metrics, *(table[end] for end in ends), strict=True)
    return {
        (what, name if name in METRICS else "value"): low <= truths[name] <= high
        for name, low, high in rows
    }


def coverage_case(case, studies, seed=0):
    """`case` is a function that yields each study's outcomes, and its arguments."""
    (outcomes, *arguments), seen = case, defaultdict(list)
    for _, study in zip(
        range(studies), outcomes(np.random.default_rng(seed), *arguments), strict=False
    ):
        for key, outcome in study.items():
            seen[key].append(outcome)
    return {key: [np.mean(found)] for key, found in seen.items()}
