"""The built-in baselines for ratings. They learn and tune on the train split alone.

- `consensus` predicts each image's mean rating, for everybody.
- `gaussian` is collaborative filtering by probabilistic PCA. It needs images that are in train.
- `ridge` is ridge regression on image embeddings, so it can also score new images.

A `UserQuery` asks for one user's scores. Its context is those of the user's ratings that the model
may see.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tastebook.core.arrays import Bools, Floats, Ints, run_starts, working_unit
from tastebook.core.data import TRAIN, Dataset, Rows
from tastebook.core.errors import pluralise
from tastebook.core.findings import Finding
from tastebook.core.study import Settings
from tastebook.predictors.personal import (
    UserQuery,
    personal_work,
    tasks,
    training_rows,
    withheld,
)
from tastebook.predictors.protocol import WHOLE, Shard, Work
from tastebook.stats.ratings import group_means

# The Gaussian baseline.

_RANKS = (2, 5, 10, 16)
_EM_STEPS = 25
_SHRINKAGE = 5.0
"""Pulls an item's loadings toward zero, as this many raters with no taste would."""
_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True, eq=False)
class Gaussian:
    """rating = mean[item] + loadings[item] · taste + noise, with a standard normal taste per user.

    `noise` is a variance. Users differ in generosity, so one direction of taste comes to stand for
    their offset.
    """

    mean: Floats
    loadings: Floats
    noise: float

    def __call__(self, query: UserQuery) -> Floats:
        """Predict ratings from the posterior mean of the user's taste, given their context."""
        item_means = self.mean[query.context_items]
        in_train = ~np.isnan(item_means)
        loadings = self.loadings[query.context_items[in_train]]
        residuals = (query.context_ratings - item_means)[in_train]
        gram = loadings.T @ loadings + self.noise * np.eye(loadings.shape[1])
        taste = np.linalg.solve(gram, loadings.T @ residuals).astype(float)
        return self.predict(query.items, taste)

    def predict(self, items: Ints, taste: Floats) -> Floats:
        """Return the expected ratings, for one taste or for one per item."""
        return self.mean[items] + (self.loadings[items] * taste).sum(axis=1)


def _outer(rows: Floats) -> Floats:
    """Return each row's outer product with itself."""
    return rows[:, :, None] * rows[:, None, :]


def _sums(members: csr_array, matrices: Floats) -> Floats:
    """Return, for each row of `members`, the sum of the matrices that it marks."""
    flat = matrices.reshape(len(matrices), -1)
    return (members @ flat).reshape(-1, *matrices.shape[1:])


def _fit_rank(rows: Rows, users: int, items: int, rank: int) -> tuple[Gaussian, Floats]:
    """Return a model of one rank, and each user's expected taste under it.

    This is expectation-maximisation for probabilistic PCA, over the observed ratings only.
    """
    mean = group_means(rows["rating"], rows["item"], items)
    residual = rows["rating"] - mean[rows["item"]]
    cells = (rows["user"], rows["item"])
    rated = csr_array((np.ones(len(rows)), cells), (users, items))
    residuals = csr_array((residual, cells), (users, items))

    variance = max(float(residual.var()), 1e-12)
    noise = variance
    # Any start will do whose columns are linearly independent. Sines need no random seed.
    angles = np.outer(np.arange(1, items + 1), np.sqrt(np.arange(rank) + 2))
    loadings = np.sqrt(noise / rank) * np.sin(angles)
    identity = np.eye(rank)
    for _ in range(_EM_STEPS):
        # Expectation: the posterior of each user's taste.
        covariance = np.linalg.inv(_sums(rated, _outer(loadings)) / noise + identity)
        taste = np.einsum("urs,us->ur", covariance, residuals @ loadings) / noise

        # Maximisation: regress each item's residuals on its raters' tastes.
        moments = _sums(rated.T, covariance + _outer(taste))
        cross = residuals.T @ taste
        loadings = np.linalg.solve(moments + _SHRINKAGE * identity, cross[:, :, None])[:, :, 0]
        unexplained = (
            (residual**2).sum() - 2 * (loadings * cross).sum() + (_outer(loadings) * moments).sum()
        )
        noise = max(float(unexplained) / len(rows), 1e-3 * variance)  # never a singular fit
    return Gaussian(mean, loadings, noise), taste


def fit_gaussian(dataset: Dataset, train: Rows) -> Gaussian:
    """Choose the rank on a fifth of the training ratings, and return a fit to all of them."""
    users = len(dataset.users)
    items = len(dataset.items)
    # Multiples of the golden ratio spread evenly, and cannot fall into step with the rows' order.
    held_out = np.arange(len(train)) * _GOLDEN_RATIO % 1 >= 0.8
    validation = train.take(held_out)

    def squared_error(rank: int) -> float:
        model, taste = _fit_rank(train.take(~held_out), users, items, rank)
        predicted = model.predict(validation["item"], taste[validation["user"]])
        return float(np.nansum((predicted - validation["rating"]) ** 2))

    best_rank = min(_RANKS, key=squared_error)
    model, _ = _fit_rank(train, users, items, best_rank)
    return model


# The ridge baseline.

_PENALTIES = (*np.logspace(-1, 4, 11), 1e12)
"""The candidates. The last is so large that it switches a part of the model off."""
_MOST_DIMENSIONS = 256
_OFFSET_WEIGHT = 10.0
"""The constant feature of a personal part. It is large, so a user's offset is hardly shrunk."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """A linear model of image features, in parts: one shared, one per group and one personal.

    `weights` has a row for each user: the shared part plus the parts of that user's groups. The
    personal part is fitted to the context of each query, with `penalty`.
    """

    features: Floats
    mean: float
    weights: Floats
    penalty: float

    def prior(self, user: int | Ints, items: Ints) -> Floats:
        """Return the predictions before any of the user's own ratings are used."""
        return self.mean + (self.features[items] * self.weights[user]).sum(axis=1)

    def _with_offset(self, items: Ints) -> Floats:
        return np.column_stack([self.features[items], np.full(len(items), _OFFSET_WEIGHT)])

    def personal(self, query: UserQuery, penalties: tuple[float, ...]) -> Floats:
        """Return a row of predictions for each penalty on the personal part."""
        embedded = ~np.isnan(self.features[query.context_items, 0])
        context = query.context_items[embedded]
        residuals = query.context_ratings[embedded] - self.prior(query.user, context)

        # One singular value decomposition gives the ridge solution for every penalty.
        u, s, vt = np.linalg.svd(self._with_offset(context), full_matrices=False)
        shrunk = (s * (u.T @ residuals))[:, None] / (s[:, None] ** 2 + np.array(penalties))
        personal_part = self._with_offset(query.items) @ (vt.T @ shrunk)
        return (self.prior(query.user, query.items)[:, None] + personal_part).T

    def __call__(self, query: UserQuery) -> Floats:
        return self.personal(query, (self.penalty,))[0]


def _features(embeddings: Floats, train: Rows) -> Floats:
    """Return every image's scores on the principal components of the training images.

    They are scaled to a mean squared length of 1, so that the same penalties suit any encoder.
    """
    training = embeddings[np.unique(train["item"])]
    centre = training.mean(axis=0)
    covariance = (training - centre).T @ (training - centre) / len(training)
    variances, axes = np.linalg.eigh(covariance)  # in ascending order
    components = (embeddings - centre) @ axes[:, -_MOST_DIMENSIONS:]
    return components / np.sqrt(max(variances[-_MOST_DIMENSIONS:].sum(), 1e-30))


def _solve(features: Floats, item: Ints, target: Floats, penalties: tuple[float, ...]) -> Floats:
    """Return a row of ridge weights for each penalty.

    It works on sums by item, so that the cost does not grow with the number of ratings.
    """
    rated_items, position = np.unique(item, return_inverse=True)
    x = features[rated_items]
    gram = (x * np.bincount(position)[:, None]).T @ x
    eigenvalues, axes = np.linalg.eigh(gram)
    projected = axes.T @ (x.T @ np.bincount(position, target))
    shrunk = projected / (eigenvalues.clip(0) + np.array(penalties)[:, None])
    return shrunk @ axes.T


class _PartialFit:
    """Each user's weights so far, and what they leave unexplained of each training rating."""

    def __init__(self, features: Floats, train: Rows, users: int) -> None:
        self._features = features
        self._item = train["item"]
        self.weights = np.zeros((users, features.shape[1]))
        # How generous a user is says nothing about the images, so it is taken out first.
        user = train["user"]
        user_means = group_means(train["rating"], user, int(user.max(initial=0)) + 1)
        self._residuals = train["rating"] - user_means[user]

    def solve(self, rows: Bools, penalties: tuple[float, ...]) -> Floats:
        """Return, for each penalty, the weights of a part that is fitted to these rows."""
        return _solve(self._features, self._item[rows], self._residuals[rows], penalties)

    def squared_errors(self, rows: Bools, candidates: Floats) -> Floats:
        """Return the error that each candidate part would leave on these rows."""
        predicted = (self._features @ candidates.T)[self._item[rows]]
        return ((predicted - self._residuals[rows, None]) ** 2).sum(axis=0)

    def add(self, part: Floats, users: Bools, rows: Bools) -> None:
        """Add a part to some users' weights. `rows` are their ratings."""
        self.weights[users] += part
        self._residuals[rows] -= (self._features @ part)[self._item[rows]]


def _add_group_parts(
    tuning: _PartialFit,
    final: _PartialFit,
    group_of_user: Ints,
    train: Rows,
    held_out: Bools,
    penalties_to_choose: int,
) -> None:
    """Add a part for each group to both fits, with the penalty that is best on held-out rows.

    The choice is among the first `penalties_to_choose` of `_PENALTIES`.
    """
    group_of_row = group_of_user[train["user"]]
    candidates = {}
    errors = np.zeros(len(_PENALTIES))
    for group in np.unique(group_of_row):
        rows = group_of_row == group
        if (rows & ~held_out).any():
            candidates[group] = tuning.solve(rows & ~held_out, _PENALTIES)
            errors += tuning.squared_errors(rows & held_out, candidates[group])
    best = int(np.argmin(errors[:penalties_to_choose]))

    for group, parts in candidates.items():
        users = group_of_user == group
        rows = group_of_row == group
        (refitted,) = final.solve(rows, (_PENALTIES[best],))
        tuning.add(parts[best], users, rows)
        final.add(refitted, users, rows)


def _best_personal_penalty(model: Ridge, train: Rows, held_out: Bools) -> float:
    """Return the penalty under which users' other ratings best predict their held-out ones."""
    errors = np.zeros(len(_PENALTIES))
    for user_rows in np.split(np.arange(len(train)), run_starts(train["user"])[1:]):
        context = user_rows[~held_out[user_rows]]
        targets = user_rows[held_out[user_rows]]
        query = UserQuery(
            split=TRAIN,
            user=int(train["user"][user_rows[0]]),
            k=np.nan,
            draw=np.nan,
            context_items=train["item"][context],
            context_ratings=train["rating"][context],
            items=train["item"][targets],
        )
        predicted = model.personal(query, _PENALTIES)
        errors += ((predicted - train["rating"][targets]) ** 2).sum(axis=1)
    return _PENALTIES[int(errors.argmin())]


def fit_ridge(dataset: Dataset, train: Rows) -> Ridge:
    """Return a ridge model, fitted one part at a time to what the earlier parts leave.

    Each part's penalty is chosen on a fifth of the training clusters. Two fits therefore grow side
    by side: `tuning` never learns from that fifth, and `final` learns from everything.
    """
    assert dataset.embeddings is not None
    train = train.take(~np.isnan(dataset.embeddings[train["item"], 0]))
    features = _features(dataset.embeddings, train)
    _, cluster_number = np.unique(train["cluster"], return_inverse=True)
    held_out = cluster_number % 5 == 4
    users = len(dataset.users)
    tuning = _PartialFit(features, train, users)
    final = _PartialFit(features, train, users)

    # The shared part may not take the last penalty: switched off, it would leave a constant.
    everyone = np.zeros(users, np.int64)
    _add_group_parts(tuning, final, everyone, train, held_out, len(_PENALTIES) - 1)
    for attribute in dataset.attributes:
        is_plain = attribute.unit == "user" and not attribute.parts
        if is_plain and attribute.name not in withheld(dataset):
            _add_group_parts(tuning, final, attribute.codes, train, held_out, len(_PENALTIES))

    mean = float(train["rating"].mean())
    tuning_model = Ridge(features, mean, tuning.weights, penalty=0)
    penalty = _best_personal_penalty(tuning_model, train, held_out)
    return Ridge(features, mean, final.weights, penalty)


# Running a baseline.


def _why_not_applicable(name: str, dataset: Dataset) -> str | None:
    """Return why a baseline cannot learn from a data set at all, or None if it can."""
    if dataset.info.kind != "ratings" or not len(training_rows(dataset)):
        return (
            "The baseline learns from ratings in a split named train, and this data set has none."
        )
    if name != "consensus" and not dataset.info.has_users:
        return "The baseline is personalised, and these ratings have no user_id."
    if name != "ridge":
        return None
    if dataset.embeddings is None:
        return (
            "The baseline needs the data set's `embeddings`. "
            "`tastebook predict --embed` writes them."
        )
    if np.isnan(dataset.embeddings[training_rows(dataset)["item"], 0]).any():
        return (
            "Some training images have no embedding. "
            "Embed them, or remove their ratings from train."
        )
    return None


def scope(name: str, dataset: Dataset, settings: Settings) -> tuple[list[str], list[str]]:
    """Return the splits that a baseline can predict, and why it cannot predict the others."""
    reason = _why_not_applicable(name, dataset)
    if reason is not None:
        return [], [reason]

    if name == "ridge":
        assert dataset.embeddings is not None
        predictable = ~np.isnan(dataset.embeddings[:, 0])
        problem = "have no embedding. Embed them"
    else:
        predictable = np.bincount(training_rows(dataset)["item"], minlength=len(dataset.items)) > 0
        problem = (
            "are not in train, so this baseline could only give them a constant. "
            "Use ridge for new images"
        )

    splits = []
    reasons = []
    for split in dataset.info.scored:
        covered = predictable[np.unique(dataset.splits[split]["item"])]
        if covered.all() or (covered.any() and settings.missing == "intersect"):
            splits.append(split)
        else:
            alternative = ", or pass --missing intersect" if covered.any() else ""
            reasons.append(
                f"Not run on {split}: {int((~covered).sum()):,} of its "
                f"{pluralise(len(covered), 'image')} {problem}{alternative}."
            )
    return splits, reasons


def _consensus_work(dataset: Dataset, train: Rows, splits: list[str], shard: Shard) -> Work:
    def step(_: int) -> Floats:
        return group_means(train["rating"], train["item"], len(dataset.items))

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        means = pd.DataFrame({"item_id": dataset.items.index, "score": outputs[0]}).dropna()
        means = means[shard.of(len(means))]
        by_split = [means.assign(split=split) for split in splits]
        return pd.concat(by_split, ignore_index=True), []

    return Work(1, step, finish)


def baseline_work(
    name: str, dataset: Dataset, splits: list[str], settings: Settings, shard: Shard = WHOLE
) -> Work:
    """Fit a baseline, and return the work of predicting some splits with it."""
    train = training_rows(dataset)
    if name == "consensus":
        return _consensus_work(dataset, train, splits, shard)

    # The fits square the ratings, which may be on any scale, so they work in a safe unit.
    unit = working_unit(train["rating"])
    train = Rows({**train.columns, "rating": train["rating"] / unit})
    fitted = fit_gaussian(dataset, train) if name == "gaussian" else fit_ridge(dataset, train)

    def model(query: UserQuery) -> Floats:
        rescaled = query._replace(context_ratings=query.context_ratings / unit)
        return fitted(rescaled) * unit

    queries: list[UserQuery] = []
    for split in splits:
        queries += tasks(dataset, split, settings)
    return personal_work(model, dataset, queries[shard.of(len(queries))], name)
