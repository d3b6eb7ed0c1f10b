"""Coverage of `tastebook.estimate`, on statistics that a researcher might write.

The statistics are plain NumPy, since each study calls them about 94 times. The truth is the same
statistic on one very large sample, in which no two users share an image.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import tastebook
from truths import TASTE, TasteWorld, liking, long
from worlds import TASTES

_USERS_FOR_TRUTH = 60_000
_FURTHER_SAMPLES = 15


def _correlations(group, x, y):
    """Return Pearson's r within each group that has rows, and a mask of those groups."""
    sizes = np.bincount(group)
    present = sizes > 0

    def mean(values):
        return np.bincount(group, values)[present] / sizes[present]

    mean_x = mean(x)
    mean_y = mean(y)
    variances = (mean(x * x) - mean_x**2) * (mean(y * y) - mean_y**2)
    return (mean(x * y) - mean_x * mean_y) / np.sqrt(variances), present


def _columns(rows):
    """Return the columns as arrays, in one step, which is much faster than one at a time."""
    return dict(zip(rows.columns.tolist(), rows.to_numpy().T, strict=True))


def _draw_ratings(rng, world, *, shared_images=True, taste=None, age=None):
    """Return rows with a baseline's scores, and a personal model's that worsen with age."""
    item, rating, shared, traits, taste = world.draw(rng, shared_images=shared_images, taste=taste)
    if age is None:  # new users have new ages, as they have new tastes
        age = rng.random(world.users)
    age = age[:, None] * np.ones(item.shape)
    score = shared + 0.5 * liking(traits, taste) + age * rng.normal(0, 0.7, item.shape)
    return long(item, rating=rating, baseline=shared, score=score, age=age).astype(float)


def _stacked(draw, copies):
    """Return many independent studies as one, each with users of its own."""
    studies = [draw() for _ in range(copies)]
    users = studies[0]["user_id"].nunique()
    for number, study in enumerate(studies):
        study["user_id"] += number * users
    return pd.concat(studies)


def _outcomes(rng, draw, statistic, truth):
    """Yield, for study after study, whether each interval holds its true value."""
    while True:
        rows = draw()
        # The folds follow the IDs, so new IDs give each study folds of its own.
        rows["cluster"] = rows["item_id"] + rng.integers(10**9)
        table = tastebook.estimate(rows, statistic)
        covered = (table["ci_low"] <= truth) & (truth <= table["ci_high"])
        yield {(name, "value"): outcome for name, outcome in covered.items()}


_RATING_STATISTICS = pd.Index(
    [
        "mean of per-user correlations",
        "paired gain",
        "gap in gain between groups",
        "regression coefficient",
        "RMSE",
        "median user (cautious)",
        "10th percentile of users (cautious)",
        "users who gain, as a share (cautious)",
    ]
)


def _rating_statistics(rows):
    columns = _columns(rows)
    user = columns["user_id"].astype(int)
    values, present = _correlations(user, columns["score"], columns["rating"])
    gains = values - _correlations(user, columns["baseline"], columns["rating"])[0]
    age = np.bincount(user, columns["age"])[present] / np.bincount(user)[present]
    centred_age = age - age.mean()
    is_older = age > 0.5
    in_order = np.sort(values)
    median, tenth = np.interp([0.5, 0.1], np.linspace(0, 1, len(values)), in_order)
    statistics = [
        values.mean(),
        gains.mean(),
        gains[is_older].mean() - gains[~is_older].mean(),
        centred_age @ values / (centred_age @ centred_age),
        np.sqrt(np.mean((3 + columns["score"] - columns["rating"]) ** 2)),
        median,
        tenth,
        np.mean(gains > 0),
    ]
    return pd.Series(np.array(statistics), _RATING_STATISTICS)


def _statistics_of_everyone(rng, world):
    """Return the statistics of one very large sample."""
    copies = _USERS_FOR_TRUTH // world.users
    everyone = _stacked(lambda: _draw_ratings(rng, world, shared_images=False), copies)
    return _rating_statistics(everyone)


def ratings(rng, world, further_samples=0, labels=None):
    """Users and images are both new in each study. `labels` marks rows as rough or cautious.

    A study of many users is so precise that the error of one sample's truth would move its
    coverage by a point. The truth is then the mean over further samples too.
    """
    samples = [_statistics_of_everyone(rng, world)]
    # No images are shared here, so a world with no spare images is the same, and quicker to draw.
    quick_world = replace(world, users=_USERS_FOR_TRUTH, images=world.each)
    for sample_rng in rng.spawn(further_samples):
        samples.append(_statistics_of_everyone(sample_rng, quick_world))
    row_names = {name: f"{name} ({label})" for name, label in (labels or {}).items()}
    truth = pd.DataFrame(samples).mean().rename(row_names)

    def statistics(rows):
        return _rating_statistics(rows).set_axis(truth.index)

    return _outcomes(rng, lambda: _draw_ratings(rng, world), statistics, truth)


_MEAN_AND_GAIN = _RATING_STATISTICS[:2]


def _mean_and_gain(rows):
    """Return the mean over users, and over runs if there are several, and the gain."""
    columns = _columns(rows)
    group = columns["user_id"].astype(int)
    if "run" in columns:
        run = columns["run"].astype(int)
        group = group * (run.max() + 1) + run
    values, _ = _correlations(group, columns["score"], columns["rating"])
    baseline, _ = _correlations(group, columns["baseline"], columns["rating"])
    return pd.Series(np.array([values.mean(), values.mean() - baseline.mean()]), _MEAN_AND_GAIN)


def few_raters(rng, world):
    """The same raters judge new images in each study."""
    taste = rng.normal(0, TASTE, (world.users, TASTES))

    def draw():
        return _draw_ratings(rng, world, taste=taste, age=np.linspace(0, 1, world.users))

    truth = _mean_and_gain(_stacked(draw, 2000))
    return _outcomes(rng, draw, _mean_and_gain, truth)


def several_runs(rng, world, runs):
    """Some training runs are noisier than others. The truth is the mean over all possible runs."""

    def with_noise(rows, noise):
        return rows.assign(score=rows["score"] + noise * rng.normal(size=len(rows)))

    def draw():
        rows = _draw_ratings(rng, world)
        noises = rng.normal(0.7, 0.2, runs)
        return pd.concat(
            with_noise(rows, noise).assign(run=float(run)) for run, noise in enumerate(noises)
        )

    copies = _USERS_FOR_TRUTH // world.users
    everyone = _stacked(lambda: _draw_ratings(rng, world, shared_images=False), copies)
    noise_of_user = rng.normal(0.7, 0.2, copies * world.users)
    truth = _mean_and_gain(with_noise(everyone, noise_of_user.repeat(world.each)))
    return _outcomes(rng, draw, _mean_and_gain, truth)


_PAIR_STATISTICS = pd.Index(["accuracy", "difference in accuracy"])


def _pair_statistics(rows):
    columns = _columns(rows)
    accuracy = columns["credit"].mean()
    return pd.Series(np.array([accuracy, accuracy - columns["rival"].mean()]), _PAIR_STATISTICS)


def pairs(rng, users, prompts, votes):
    """Each prompt has one pair. Users differ in care, and some vote far more than others."""

    def draw(scale=1):
        activity = rng.lognormal(0, 0.7, users * scale)
        user = rng.choice(users * scale, votes * scale, p=activity / activity.sum())
        prompt = rng.integers(prompts * scale, size=votes * scale)
        gap, error, rival_error = rng.normal(size=(3, prompts * scale))[:, prompt]
        carelessness = rng.lognormal(0, 0.6, users * scale)[user]
        prefers_a = gap + carelessness * rng.normal(size=len(user)) > 0
        columns = {
            "user_id": user,
            "item_id": prompt,
            "credit": (gap + 0.6 * error > 0) == prefers_a,
            "rival": (gap + rival_error > 0) == prefers_a,
        }
        return pd.DataFrame(columns, dtype=float)

    return _outcomes(rng, draw, _pair_statistics, _pair_statistics(draw(scale=1000)))


CASES = {
    "Any statistic, 30 users who all rate 30 images": (ratings, TasteWorld(30, 30, 30)),
    "Any statistic, 200 users who rate 15 of 30 images": (
        ratings,
        TasteWorld(200, 30, 15),
        _FURTHER_SAMPLES,
        # The images' shares of these are skewed, so a low estimate comes with a small error.
        {"paired gain": "rough", "RMSE": "rough"},
    ),
    "Any statistic, 30 users who rate 60 of 200 images": (ratings, TasteWorld(30, 200, 60)),
    "Any statistic, 200 users who rate 15 of 200 images": (
        ratings,
        TasteWorld(200, 200, 15),
        _FURTHER_SAMPLES,
        {"regression coefficient": "cautious"},
    ),
    "Any statistic, 3 training runs": (several_runs, TasteWorld(40, 100, 20), 3),
    "Any statistic, 3 raters of 150 images": (few_raters, TasteWorld(3, 150, 150)),
    "Any statistic, 2,000 pairs from 60 users": (pairs, 60, 200, 2000),
}
