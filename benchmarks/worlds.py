"""Simulated studies with a known truth, for the calibration study and the tests that sample it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tastebook.stats.layout import Layout

TASTES = 3


@dataclass(frozen=True)
class RatingWorld:
    """Raters share a liking for each image and differ in taste, scale and noise.

    Two equally good models err on prompts, on images, and on each user's taste; a third is worse.
    """

    users: int
    prompts: int
    per_prompt: int
    fewest: int
    most: int
    continuous: bool = False
    error: float = 1.0

    def raters(self, rng, users):
        return {
            "taste": rng.normal(0, 0.4, (users, TASTES)),
            "offset": rng.normal(0, 0.4, users),
            "noise": rng.uniform(0.4, 1.0, users),
        }

    def choose_items(self, rng, users, items, scale=1):
        counts = rng.integers(self.fewest, self.most + 1, users) * scale
        return np.nonzero(rng.random((users, items)).argsort(axis=1) < counts[:, None])

    def rate(self, rng, raters, user, item, items):
        """Return the ratings and the three models' predictions for the given rows."""

        def image_effect(*shape):
            by_prompt = rng.normal(0, 0.6, (items // self.per_prompt, *shape)).repeat(
                self.per_prompt, axis=0
            )
            return (by_prompt + rng.normal(0, 0.8, (items, *shape)))[item]

        shared = 0.7 * image_effect()
        personal = (raters["taste"][user] * image_effect(TASTES)).sum(axis=1)
        latent = (
            3
            + raters["offset"][user]
            + shared
            + personal
            + raters["noise"][user] * rng.normal(size=len(user))
        )
        ratings = latent if self.continuous else latent.round().clip(1, 5)
        predictions = [
            shared
            + 0.5 * personal
            + error * (0.6 * image_effect() + 0.3 * rng.normal(size=len(user)))
            for error in (self.error, self.error, 1.6 * self.error)
        ]
        return ratings, predictions

    def draw(self, rng, raters=None, scale=1):
        """Draw a study: new images, and new raters unless they are given.

        `scale` multiplies the images.
        """
        items = self.prompts * self.per_prompt * scale
        user, item = self.choose_items(rng, self.users, items, scale)
        ratings, predictions = self.rate(
            rng, raters or self.raters(rng, self.users), user, item, items
        )
        return (
            Layout(user, item // self.per_prompt, self.users, self.prompts * scale),
            item,
            ratings,
            predictions,
        )


@dataclass(frozen=True)
class PairWorld:
    """Pairs of a prompt's images. Prompts differ in difficulty, and users in care and in taste."""

    pairs: int
    prompts: int
    users: int
    per_prompt: int = 4
    skewed: bool = False
    noise: float = 1.0

    def draw(self, rng, scale=1):
        """Return the layout, the labels (0 a, 1 b, 2 tie) and three models' scores: two equally
        good, one worse.
        """
        n, prompts, users = self.pairs * scale, self.prompts * scale, self.users * scale
        if self.skewed and users:
            activity = rng.lognormal(0, 1, users)
            user = rng.choice(users, n, p=activity / activity.sum())
        else:
            user = rng.integers(max(users, 1), size=n)
        prompt = rng.integers(prompts, size=n)
        order = np.lexsort((prompt, user))
        user, prompt = user[order], prompt[order]
        first = rng.integers(self.per_prompt, size=n)
        sides = np.stack(
            [first, (first + rng.integers(1, self.per_prompt, n)) % self.per_prompt], axis=1
        )
        image = prompt[:, None] * self.per_prompt + sides
        images = prompts * self.per_prompt
        quality = (
            rng.normal(size=images) * rng.uniform(0.5, 1.5, prompts).repeat(self.per_prompt)
        )[image]
        errors = rng.normal(size=(3, images))[:, image]
        person = user if users else np.arange(n)
        care, leaning = (
            rng.uniform(0.3, 1.5, person.max() + 1),
            rng.normal(0, 0.25, (2, person.max() + 1)),
        )
        # A user may happen to like what one model's errors favour, so the models' difference varies
        # by user too.
        liking = (leaning[:, person, None] * errors[:2]).sum(axis=0)
        felt = quality + self.noise * (liking + care[person, None] * rng.normal(size=(n, 2)))
        gap = felt[:, 0] - felt[:, 1]
        label = np.where(np.abs(gap) < 0.25 * self.noise, 2, (gap < 0).astype(int))
        scores = [
            quality + self.noise * size * error
            for size, error in zip((0.8, 0.8, 1.4), errors, strict=True)
        ]
        return Layout(user, prompt, max(users, 1), prompts), label, scores


def pair_table(layout, label):
    ids = np.arange(len(label))
    gold = pd.DataFrame(
        {"pair_id": ids, "item_a": 2 * ids, "item_b": 2 * ids + 1, "user_id": layout.user}
    )
    return gold.assign(label=np.take(["a", "b", "tie"], label), prompt_id=layout.cluster)
