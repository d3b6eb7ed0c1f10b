"""Coverage of k-shot values and gains, for a model that learns a user's taste by ridge
regression.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tastebook import evaluate, load
from tastebook.core.episodes import draw_episodes
from truths import TASTE, covered, liking, long, per_user
from worlds import TASTES


@dataclass(frozen=True)
class Design:
    """Each user rates `each` images. The images of a prompt share half their variance."""

    users: int
    images: int
    each: int
    k: int
    taste: float = TASTE
    per_prompt: int = 1
    separate_prompts: bool = False
    draws: int = 5
    protocol: str = "episodes"

    def items(self, rng):
        """Return the images that each user rates, as whole prompts in ascending order."""
        shuffled = rng.random((self.users, self.images // self.per_prompt)).argsort(axis=1)
        prompts = np.sort(shuffled[:, : self.each // self.per_prompt], axis=1)
        items = prompts[:, :, None] * self.per_prompt + np.arange(self.per_prompt)
        return items.reshape(self.users, self.each)

    def draw(self, rng, item):
        """Return new users' ratings of new images, the scores at k = 0, and the images' traits."""
        of_image, of_prompt = rng.normal(size=(2, 2 + TASTES, item.max() + 1))
        mixed = (of_image[:, item] + of_prompt[:, item // self.per_prompt]) / np.sqrt(2)
        quality, error, *traits = mixed
        traits = np.stack(traits, axis=-1)
        taste = rng.normal(0, self.taste, (self.users, TASTES))
        noise = rng.normal(0, 0.7, item.shape) + rng.normal(0, 0.4, (self.users, 1))
        rating = 3 + 0.7 * quality + liking(traits, taste) + noise
        return rating, 0.7 * quality + 0.6 * error, traits

    def gold(self, item, rating):
        """Return the table of ratings."""
        table = long(item, rating=rating).assign(split="test_unseen")
        if self.per_prompt > 1:
            table["prompt_id"] = table["item_id"] // self.per_prompt
        return table

    @property
    def settings(self):
        return {"k": [0, self.k], "draws": self.draws, "separate_prompts": self.separate_prompts}


def _episodes(design, item, rating):
    """Return each draw's examples and queries, as indices into the users × `each` matrices."""
    gold = design.gold(item, rating)
    model = gold[["user_id", "item_id"]].assign(score=gold["rating"])
    engine = evaluate(gold, {"m": model}, kshot=design.settings).engine
    dataset = engine.aligned_splits[0].dataset
    episodes = draw_episodes(dataset, "test_unseen", engine.info.settings)
    # tastebook sorts its rows. `source` has each one's position in the table that it was given.
    as_given = np.argsort(dataset.splits["test_unseen"]["source"])
    users = np.arange(design.users)[:, None]
    draws = []
    for place, is_query in zip(
        episodes.place[:, as_given], episodes.queries[:, as_given], strict=True
    ):
        examples = np.nonzero(place.reshape(item.shape) < design.k)[1]
        queries = np.nonzero(is_query.reshape(item.shape))[1]
        draws.append(
            (
                (users, examples.reshape(design.users, -1)),
                (users, queries.reshape(design.users, -1)),
            )
        )
    return draws


def _learn(rating, shared, traits, examples):
    """Return the scores of all images, after learning each user's taste from their examples."""
    seen = traits[examples]
    residual = rating[examples] - 3 - shared[examples]
    taste = np.linalg.solve(
        seen.swapaxes(1, 2) @ seen + 6 * np.eye(TASTES), seen.swapaxes(1, 2) @ residual[:, :, None]
    )
    return shared + liking(traits, taste[:, :, 0])


def _truth(rng, design, episodes):
    """Return the true metrics at 0 and at k, from 30,000 users who share no image."""
    item = np.arange(design.users * design.each).reshape(design.users, design.each)
    values = []
    for study in range(30_000 // design.users):
        examples, queries = episodes[study % len(episodes)]
        rating, shared, traits = design.draw(rng, item)
        learned = _learn(rating, shared, traits, examples)
        values.append(
            [per_user(x[queries], rating[queries]).mean(axis=1) for x in (shared, learned)]
        )
    return np.mean(values, axis=0)


def kshot(rng, design):
    """Yield each study's outcomes. The episodes stay, while the users and images are new."""
    item = design.items(rng)
    episodes = _episodes(design, item, design.draw(rng, item)[0])
    start, end = _truth(rng, design, episodes)
    while True:
        rating, shared, traits = design.draw(rng, item)
        tables = []
        for draw, (examples, queries) in enumerate(episodes):
            learned = _learn(rating, shared, traits, examples)
            for k, score in ((0, shared), (design.k, learned)):
                tables.append(long(item[queries], score=score[queries]).assign(k=k, draw=draw))
        model = {"predictions": {"d": pd.concat(tables)}, "protocol": design.protocol}
        study = {"datasets": {"d": {"ratings": design.gold(item, rating)}}, "models": {"m": model}}
        last = load(study | {"kshot": design.settings}).table("kshot", k=design.k)
        value = "value (rough)" if last["rough"].any() else "value"
        gain = covered("gain", last, end - start, ("gain_low", "gain_high"))
        yield covered(value, last, end) | gain


_DESIGNS = {
    "k-shot at k = 10: 40 users, 60 images": Design(40, 60, 50, k=10),
    "k-shot at k = 1: 40 users, 60 images": Design(40, 60, 50, k=1),
    "k-shot at k = 10: 150 users, 60 images": Design(150, 60, 40, k=10),
    "k-shot at k = 15: 60 users, 400 images": Design(60, 400, 40, k=15),
    "k-shot at k = 3: 150 users with strong tastes": Design(150, 60, 30, k=3, taste=0.8),
    "k-shot on 40 prompts of 3 images": Design(60, 120, 45, k=6, per_prompt=3),
    "k-shot on 40 separate prompts of 3 images": Design(
        60, 120, 45, k=6, per_prompt=3, separate_prompts=True
    ),
    "k-shot with one draw: 40 users, 60 images": Design(40, 60, 50, k=10, draws=1),
    "k-shot with unknown examples: 40 users, 60 images": Design(40, 60, 50, k=10, protocol="own"),
}
CASES = {name: (kshot, design) for name, design in _DESIGNS.items()}
