"""The built-in baselines. They learn and tune on train alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tastebook.core.arrays import Floats, Ints, run_starts, working_unit
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import pluralise
from tastebook.core.findings import Finding
from tastebook.core.study import Settings
from tastebook.predictors.personal import Task, personal_work, tasks, training_rows, withheld
from tastebook.predictors.protocol import WHOLE, Shard, Work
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
        taste = np.linalg.solve(
            seen.T @ seen + self.noise * np.eye(seen.shape[1]), seen.T @ residuals
        )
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
    rated, residuals = (
        csr_array((values, (user, item)), shape) for values in (np.ones(len(rows)), residual)
    )
    noise = floor = max(float(residual.var()), 1e-12)
    # A fixed start, which only has to be in general position.
    loadings = np.sqrt(noise / rank) * np.sin(
        np.outer(np.arange(1, shape[1] + 1), np.sqrt(np.arange(rank) + 2))
    )
    eye = np.eye(rank)
    for _ in range(_STEPS):
        covariance = np.linalg.inv(_sums(rated, _outer(loadings)) / noise + eye)
        taste = np.einsum("urs,us->ur", covariance, residuals @ loadings) / noise
        moments, cross = _sums(rated.T, covariance + _outer(taste)), residuals.T @ taste
        loadings = np.linalg.solve(moments + _SHRINKAGE * eye, cross[:, :, None])[:, :, 0]
        unexplained = (
            (residual**2).sum() - 2 * (loadings * cross).sum() + (_outer(loadings) * moments).sum()
        )
        noise = max(float(unexplained) / len(rows), 1e-3 * floor)
    return Gaussian(mean, loadings, noise), taste


def fit_gaussian(dataset: Dataset, train: Rows) -> Gaussian:
    """Choose the rank on a fifth of the training ratings, then fit on all of them."""
    shape, held = (
        (len(dataset.users), len(dataset.items)),
        np.arange(len(train)) * 0.6180339887 % 1 >= 0.8,
    )
    check = train.take(held)

    def error(rank: int) -> float:
        model, taste = _fit(train.take(~held), shape, rank)
        guess = model.mean[check["item"]] + (
            model.loadings[check["item"]] * taste[check["user"]]
        ).sum(axis=1)
        return float(np.nansum((guess - check["rating"]) ** 2))

    return _fit(train, shape, min(_RANKS, key=error))[0]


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
    return (
        (embeddings - centre)
        @ axes[:, -_MOST_DIMENSIONS:]
        / np.sqrt(max(spread[-_MOST_DIMENSIONS:].sum(), 1e-30))
    )


def _solve(features: Floats, item: Ints, target: Floats, penalties: tuple[float, ...]) -> Floats:
    """Ridge weights under each penalty, from sums by item, so that the cost does not grow with the ratings."""
    used, position = np.unique(item, return_inverse=True)
    x = features[used]
    spread, axes = np.linalg.eigh((x * np.bincount(position)[:, None]).T @ x)
    return (
        (axes.T @ (x.T @ np.bincount(position, target)))
        / (spread.clip(0) + np.array(penalties)[:, None])
    ) @ axes.T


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
        *(
            a.codes
            for a in dataset.attributes
            if a.unit == "user" and not a.parts and a.name not in withheld(dataset)
        ),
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
            (
                (
                    (features @ path.T)[item[members[g] & held]]
                    - tuning_left[members[g] & held, None]
                )
                ** 2
            ).sum(axis=0)
            for g, path in paths.items()
        )
        # The shared part is never switched off: that would leave a constant to score.
        best = int(np.argmin(np.asarray(errors)[: -1 if groups is everyone else None]))
        for g, path in paths.items():
            rows = members[g]
            refitted = _solve(features, item[rows], final_left[rows], _PENALTIES[best : best + 1])[
                0
            ]
            for weights, left, part in (
                (tuning, tuning_left, path[best]),
                (final, final_left, refitted),
            ):
                weights[groups == g] += part
                left[rows] -= (features @ part)[item[rows]]

    model, errors = (
        Ridge(features, float(train["rating"].mean()), tuning, 0),
        np.zeros(len(_PENALTIES)),
    )
    for rows in np.split(np.arange(len(train)), run_starts(user)[1:]):
        context, queries = rows[~held[rows]], rows[held[rows]]
        task = Task(
            "",
            int(user[rows[0]]),
            np.nan,
            np.nan,
            item[context],
            train["rating"][context],
            item[queries],
        )
        errors += ((model.personal(task, _PENALTIES) - train["rating"][queries]) ** 2).sum(axis=1)
    return Ridge(features, model.mean, final, _PENALTIES[int(errors.argmin())])


def scope(name: str, dataset: Dataset, settings: Settings) -> tuple[list[str], list[str]]:
    """Return the splits that a baseline can predict, and why it cannot predict the others."""
    info = dataset.info
    if info.kind != "ratings" or not len(train := training_rows(dataset)):
        return [], [
            "The baseline learns from ratings in a split named train, and this data set has none."
        ]
    if name != "consensus" and not info.has_users:
        return [], ["The baseline is personalised, and these ratings have no user_id."]
    if name == "ridge":
        if dataset.embeddings is None:
            return [], [
                "The baseline needs the data set's `embeddings`. `tastebook predict --embed` writes them."
            ]
        known, lack = ~np.isnan(dataset.embeddings[:, 0]), "have no embedding. Embed them"
        if not known[train["item"]].all():
            return [], [
                "Some training images have no embedding. Embed them, or remove their ratings from train."
            ]
    else:
        known = np.bincount(train["item"], minlength=len(dataset.items)) > 0
        lack = "are not in train, so this baseline could only give them a constant. Use ridge for new images"
    splits, reasons = [], []
    for split in info.scored:
        items = known[np.unique(dataset.splits[split]["item"])]
        if items.all() or (items.any() and settings.missing == "intersect"):
            splits.append(split)
        else:
            otherwise = ", or pass --missing intersect" * bool(items.any())
            reasons.append(
                f"Not run on {split}: {int((~items).sum()):,} of its {pluralise(len(items), 'image')} {lack}{otherwise}."
            )
    return splits, reasons


def baseline_work(
    name: str, dataset: Dataset, splits: list[str], settings: Settings, shard: Shard = WHOLE
) -> Work:
    from tastebook.stats.ratings import group_means

    train = training_rows(dataset)
    if name == "consensus":

        def finish(outputs: list[np.ndarray]) -> tuple[pd.DataFrame, list[Finding]]:
            means = pd.DataFrame({"item_id": dataset.items.index, "score": outputs[0]}).dropna()
            means = means[shard.of(len(means))]
            return pd.concat([means.assign(split=split) for split in splits], ignore_index=True), []

        return Work(
            1, lambda _: group_means(train["rating"], train["item"], len(dataset.items)), finish
        )

    # The fits square the ratings, which may be on any scale.
    unit = working_unit(train["rating"])
    train = Rows({**train.columns, "rating": train["rating"] / unit})
    fitted = fit_gaussian(dataset, train) if name == "gaussian" else fit_ridge(dataset, train)

    def model(task: Task) -> Floats:
        return fitted(task._replace(context_ratings=task.context_ratings / unit)) * unit

    asked = [task for split in splits for task in tasks(dataset, split, settings)]
    return personal_work(model, dataset, asked[shard.of(len(asked))], name)
