"""Ridge regression on item embeddings: a shared part, with demographic and personal parts shrunk toward it."""

from dataclasses import dataclass

import numpy as np

from tastebook.core.arrays import Floats, Ints, run_starts
from tastebook.core.data import Dataset, Rows
from tastebook.predictors.personal import Task, withheld
from tastebook.stats.ratings import group_means

_PENALTIES = (*np.logspace(-1, 4, 11), 1e12)
_MOST_DIMENSIONS = 256
_OFFSET_WEIGHT = 10.0
"""The size of the constant feature in a personal part. It is large, so that a user's offset is hardly shrunk."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """`weights` has a row for each user: the shared part plus the parts of that user's groups."""

    features: Floats
    mean: float
    weights: Floats
    penalty: float

    def prior(self, user: int | Ints, items: Ints) -> Floats:
        return self.mean + (self.features[items] * self.weights[user]).sum(axis=1)

    def personal(self, task: Task, penalties: tuple[float, ...]) -> Floats:
        """The task's predictions under each penalty."""
        known = ~np.isnan(self.features[task.context_items, 0])
        seen, asked = (
            np.column_stack([self.features[items], np.full(len(items), _OFFSET_WEIGHT)])
            for items in (task.context_items[known], task.items)
        )
        residuals = task.context_ratings[known] - self.prior(task.user, task.context_items[known])
        u, s, vt = np.linalg.svd(seen, full_matrices=False)
        shrunk = (s * (u.T @ residuals))[:, None] / (s[:, None] ** 2 + np.array(penalties))
        return (self.prior(task.user, task.items)[:, None] + asked @ (vt.T @ shrunk)).T

    def __call__(self, task: Task) -> Floats:
        return self.personal(task, (self.penalty,))[0]


def _features(embeddings: Floats, train: Rows) -> Floats:
    """Principal components of the training items' embeddings, scaled to a mean squared length of 1."""
    basis = embeddings[np.unique(train["item"])]
    centre = basis.mean(axis=0)
    spread, axes = np.linalg.eigh((basis - centre).T @ (basis - centre) / len(basis))
    return (embeddings - centre) @ axes[:, -_MOST_DIMENSIONS:] / np.sqrt(max(spread[-_MOST_DIMENSIONS:].sum(), 1e-30))


def _solve(features: Floats, item: Ints, target: Floats, penalties: tuple[float, ...]) -> Floats:
    """Ridge weights under each penalty, from sums by item, so that the cost does not grow with the ratings."""
    used, position = np.unique(item, return_inverse=True)
    x = features[used]
    spread, axes = np.linalg.eigh((x * np.bincount(position)[:, None]).T @ x)
    return ((axes.T @ (x.T @ np.bincount(position, target))) / (spread.clip(0) + np.array(penalties)[:, None])) @ axes.T


def _centred(values: Floats, user: Ints) -> Floats:
    return values - group_means(values, user, int(user.max(initial=0)) + 1)[user]


def fit_ridge(dataset: Dataset, train: Rows) -> Ridge:
    """Add one part at a time. Each part's penalty is chosen on a fifth of the training clusters."""
    assert dataset.embeddings is not None
    train = train.take(~np.isnan(dataset.embeddings[train["item"], 0]))
    features, user, item = _features(dataset.embeddings, train), train["user"], train["item"]
    held = np.unique(train["cluster"], return_inverse=True)[1] % 5 == 4
    everyone = np.zeros(len(dataset.users), np.int64)
    groupings = [
        everyone,
        *(a.codes for a in dataset.attributes if a.unit == "user" and not a.parts and a.name not in withheld(dataset)),
    ]
    tuning, final = np.zeros((2, len(everyone), features.shape[1]))
    tuning_left, final_left = _centred(train["rating"], user), _centred(train["rating"], user)
    for groups in groupings:
        members = {int(group): groups[user] == group for group in np.unique(groups[user])}
        paths = {
            g: _solve(features, item[rows & ~held], tuning_left[rows & ~held], _PENALTIES)
            for g, rows in members.items()
            if (rows & ~held).any()
        }
        errors = sum(
            (((features @ path.T)[item[members[g] & held]] - tuning_left[members[g] & held, None]) ** 2).sum(axis=0)
            for g, path in paths.items()
        )
        # The shared part is never switched off: that would leave a constant to score.
        best = int(np.argmin(np.asarray(errors)[: -1 if groups is everyone else None]))
        for g, path in paths.items():
            rows = members[g]
            refitted = _solve(features, item[rows], final_left[rows], _PENALTIES[best : best + 1])[0]
            for weights, left, part in ((tuning, tuning_left, path[best]), (final, final_left, refitted)):
                weights[groups == g] += part
                left[rows] -= (features @ part)[item[rows]]

    model, errors = Ridge(features, float(train["rating"].mean()), tuning, 0), np.zeros(len(_PENALTIES))
    for rows in np.split(np.arange(len(train)), run_starts(user)[1:]):
        context, queries = rows[~held[rows]], rows[held[rows]]
        task = Task("", int(user[rows[0]]), np.nan, np.nan, item[context], train["rating"][context], item[queries])
        errors += ((model.personal(task, _PENALTIES) - train["rating"][queries]) ** 2).sum(axis=1)
    return Ridge(features, model.mean, final, _PENALTIES[int(errors.argmin())])
