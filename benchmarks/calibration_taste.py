"""Coverage of the intervals on the sources of taste, and on the parts of a model's gain."""

import numpy as np
import pandas as pd

from tastebook import evaluate
from truths import covered, long, per_user

_TRAITS = 4
_SHARED, _INDIVIDUAL, _NOISE = 0.35, 0.25, 0.3


def _draw(rng, users, images, each, group_variance):
    """Return the items, each user's group, and the shared, group and individual parts of liking.

    Two groups of equal size lean opposite ways on one trait of the images.
    """
    item = rng.random((users, images)).argsort(axis=1)[:, :each]
    side = np.where(np.arange(users) % 2, 1, -1)[:, None] * np.ones_like(item)
    quality, divisive, *traits = rng.normal(size=(2 + _TRAITS, images))[:, item]
    tastes = rng.normal(0, np.sqrt(_INDIVIDUAL / _TRAITS), (_TRAITS, users, 1))
    individual = (np.array(traits) * tastes).sum(axis=0)
    group = np.sqrt(group_variance) * side * divisive
    return item, side, np.sqrt(_SHARED) * quality, group, individual


def _gold(item, side, rating):
    return long(item, rating=rating, side=np.where(side > 0, "a", "b"))


def variance_parts(rng, users, images, each, group_variance):
    """Each user rates a quarter of their images twice."""
    variances = {
        "shared": _SHARED,
        "group": group_variance,
        "individual": _INDIVIDUAL,
        "noise": _NOISE,
    }
    total = sum(variances.values())
    while True:
        item, side, *parts = _draw(rng, users, images, each, group_variance)
        liking = sum(parts) + rng.normal(size=(users, 1))
        first, second = liking + rng.normal(0, np.sqrt(_NOISE), (2, *item.shape))
        gold = pd.concat([_gold(item, side, first), _gold(item, side, second).iloc[::4]])
        model = pd.DataFrame({"item_id": range(images), "score": rng.normal(size=images)})
        taste = evaluate(gold, {"m": model}).taste
        outcomes = {}
        for part, variance in variances.items():
            outcomes |= covered(f"{part} share", taste[taste["part"] == part], variance / total)
        yield outcomes


def gain_parts(rng, users, images, each, group_variance):
    """The truth sets the model against its known parts for a group, and for everyone."""

    def draw(users, images):
        item, side, shared, group, individual = _draw(rng, users, images, each, group_variance)
        rating = shared + group + individual + rng.normal(0, np.sqrt(_NOISE), item.shape)
        return item, side, rating, [shared, shared + group, shared + group + 0.5 * individual]

    values = []
    for _ in range(60):
        _, _, rating, scores = draw(200, 2000)
        values.append([per_user(score, rating).mean(axis=1) for score in scores])
    demographic, individual = np.diff(np.mean(values, axis=0), axis=0)
    while True:
        item, side, rating, scores = draw(users, images)
        model = long(item, score=scores[-1])
        gains = evaluate(_gold(item, side, rating), {"m": model}).personalisation
        outcomes = {}
        for part, truth in {"demographic": demographic, "individual": individual}.items():
            outcomes |= covered(f"{part} part", gains, truth, (f"{part}_low", f"{part}_high"))
        yield outcomes


CASES = {
    "Sources of taste: 60 users rate 30 of 60 images": (variance_parts, 60, 60, 30, 0.05),
    "Parts of a gain: two groups with 25 raters an image": (gain_parts, 100, 60, 30, 0.05),
    "Parts of a gain: two groups of the same taste": (gain_parts, 100, 60, 30, 0.0),
}
