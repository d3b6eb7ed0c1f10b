"""Hard designs for the planned power of a corrected test.

Each study plans for the true difference between its first two models, and then tests it. The mean
planned power should be the share of studies whose corrected test is significant.
"""

import numpy as np
import pandas as pd
from scipy import stats

from tastebook import evaluate
from truths import long

_USERS = 40
_IMAGES = 200
_EACH = 40


def _ratings(rng, item, images, errors):
    """Return the ratings of the items, and a score for each image from each model."""
    quality = rng.normal(size=images)
    rating = quality[item] + rng.normal(size=item.shape)
    return rating, [quality + rng.normal(0, error, images) for error in errors]


def draw(rng, errors):
    """Return one study's ratings, and models whose scores have errors of these sizes."""
    item = rng.random((_USERS, _IMAGES)).argsort(axis=1)[:, :_EACH]
    rating, scores = _ratings(rng, item, _IMAGES, errors)
    models = {}
    for number, score in enumerate(scores):
        models[f"m{number}"] = pd.DataFrame({"item_id": range(_IMAGES), "score": score})
    return long(item, rating=rating), models


def _true_difference(rng, errors, users=50_000):
    """Return the first model's lead over the second in SROCC, for users who share no image."""
    item = np.arange(users * _EACH).reshape(users, _EACH)
    rating, scores = _ratings(rng, item, item.size, errors[:2])
    rating_ranks = stats.rankdata(rating, axis=1)
    values = []
    for score in scores:
        score_ranks = stats.rankdata(score[item], axis=1)
        values.append(stats.pearsonr(score_ranks, rating_ranks, axis=1).statistic.mean())
    return values[0] - values[1]


def planned_power(rng, errors, reference=None):
    difference = _true_difference(rng, errors)
    pair = {"model_a": "m0", "model_b": "m1", "level": "user", "metric": "srocc"}
    while True:
        results = evaluate(*draw(rng, errors), reference=reference)
        plan = results.table("plan", difference=difference, change="as it is", **pair).iloc[0]
        test = results.table("comparisons", **pair).iloc[0]
        yield {
            ("share planned to be significant", "value"): plan["power"],
            ("share significant", "value"): test["p_adjusted"] < 0.05,
            ("share significant before the correction", "value"): test["p_value"] < 0.05,
        }


CASES = {
    "Planned power: 6 models, one a little ahead": (planned_power, [0.7, 1, 1, 1, 1, 1]),
    # Holm's correction eases as the easy comparisons pass, which Bonferroni's would not.
    "Planned power: 4 models, two far behind": (planned_power, [0.7, 1, 2.5, 12]),
    "Planned power: 4 models and a reference": (planned_power, [0.7, 1, 0.7, 0.7], "m0"),
}
