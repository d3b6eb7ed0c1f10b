"""Simulate the demo's ratings, shaped like the PAM∃LA benchmark, and some models' predictions.

A rating is the middle of the scale, plus the user's generosity, the image's appeal to everyone, the
taste of the user's groups, the user's personal taste, and noise. Each model knows some of these
parts, so the right answers are known. Reordering any random draw would change every number.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.episodes import draw_episodes
from tastebook.core.study import Settings
from tastebook.examples.pictures import recipes
from tastebook.io.file_spec import File
from tastebook.io.table import Log
from tastebook.study.datasets import load_datasets
from tastebook.study.schema import DatasetSpec

_GENERATORS = ("quick_sketcher", "careful_painter", "bold_colourist")
_GENDERS = ("female", "male", "non-binary")
_EDUCATION = ("secondary", "bachelor", "postgraduate")
_EXPERIENCE = ("none", "hobby", "professional")

_MIDDLE_RATING = 3
_TASTES = 6  # the number of image features that people disagree about
_EMBEDDING_SIZE = 24
_TRAINING_RUNS = 3

# Standard deviations.
_RATING_NOISE = 0.48
_PERSONAL_TASTE_SD = 0.16
_APPEAL_SD = 0.43
_APPEAL_ERROR = 0.25  # of a model's estimate of an image's appeal

_USERS = 199
_ITEMS = 5077
_SEEN_USERS = range(156)
_TRAIN_ITEMS = range(3554)
_VAL_ITEMS = range(3554, 4163)
_TEST_ITEMS = range(4163, _ITEMS)


class _Split(NamedTuple):
    ratings: int
    users: range
    items: range


_SPLITS = {
    "train": _Split(50_222, _SEEN_USERS, _TRAIN_ITEMS),
    "val_seen": _Split(6_551, _SEEN_USERS, _VAL_ITEMS),
    "test_seen": _Split(9_735, _SEEN_USERS, _TEST_ITEMS),
    "val_unseen": _Split(926, range(156, 168), _VAL_ITEMS),
    "test_unseen": _Split(2_470, range(168, _USERS), _TEST_ITEMS),
}


@dataclass(frozen=True)
class _World:
    """The truth behind the ratings. A taste is a weight for each of the images' features."""

    users: pd.DataFrame
    items: pd.DataFrame
    features: Floats
    appeal: Floats
    vividness: Floats
    """No rater cares about this, but one model does."""
    group_taste: Floats
    personal_taste: Floats
    generosity: Floats
    underserved: Floats
    """1 for the users whom the personalised model predicts badly, and otherwise 0."""

    def liking(self, tastes: Floats, item: Ints) -> Floats:
        """Return, for each row i, what the taste `tastes[i]` adds to the rating of `item[i]`."""
        return (tastes * self.features[item]).sum(axis=1)

    def estimated_appeal(self, rng: np.random.Generator) -> Floats:
        """Return a model's noisy estimate of every image's appeal."""
        return self.appeal + rng.normal(0, _APPEAL_ERROR, _ITEMS)

    def ids(self, user: Ints, item: Ints) -> pd.DataFrame:
        """Return the `user_id` and `item_id` of some ratings."""
        user_ids = self.users["user_id"].array[user]
        item_ids = self.items["item_id"].array[item]
        return pd.DataFrame({"user_id": user_ids, "item_id": item_ids})


def _world(rng: np.random.Generator, planted: bool) -> _World:
    age = rng.triangular(18, 26, 82, _USERS).astype(int)
    gender = rng.choice(3, _USERS, p=(0.49, 0.47, 0.04))
    education = rng.choice(3, _USERS, p=(0.3, 0.45, 0.25))
    experience = rng.choice(3, _USERS, p=(0.5, 0.33, 0.17))
    users = pd.DataFrame(
        {
            "user_id": [f"sim_user_{i:03}" for i in range(_USERS)],
            "age": age,
            "gender": np.take(_GENDERS, gender),
            "education": np.take(_EDUCATION, education),
            "art_experience": np.take(_EXPERIENCE, experience),
        }
    )

    # Each block of images has prompts of its own, with an image from each generator.
    blocks = (_TRAIN_ITEMS, _VAL_ITEMS, _TEST_ITEMS)
    position_in_block = np.concatenate([np.arange(len(block)) for block in blocks])
    generator = position_in_block % len(_GENERATORS)
    prompt = np.cumsum(generator == 0) - 1
    items = pd.DataFrame(
        {
            "item_id": [f"sim_image_{i:04}" for i in range(_ITEMS)],
            "prompt_id": [f"sim_prompt_{i:04}" for i in prompt],
            "generator": np.take(_GENERATORS, generator),
            "style": rng.choice(["painting", "photograph"], _ITEMS)[prompt],
        }
    )

    # Images of one prompt are alike. The first column is appeal, and the others are the features.
    from_prompt = rng.normal(size=(_ITEMS, _TASTES + 1))[prompt]
    from_image = rng.normal(size=(_ITEMS, _TASTES + 1))
    latent = 0.6 * from_prompt + 0.8 * from_image

    # Each gender and each level of experience leans toward a feature of its own. All lean equally
    # far from the crowd, so that no group is harder to predict unless that is planted.
    leanings = 0.13 * np.eye(_TASTES)
    return _World(
        users,
        items,
        features=latent[:, 1:],
        appeal=0.41 * latent[:, 0] + np.take([-0.15, 0.15, 0.0], generator),
        vividness=rng.normal(size=_ITEMS) + 1.5 * (generator == 2),
        group_taste=planted * (leanings[gender] + leanings[len(_GENDERS) + experience]),
        personal_taste=planted * rng.normal(0, _PERSONAL_TASTE_SD, (_USERS, _TASTES)),
        generosity=rng.normal(0, 0.33, _USERS),
        underserved=((age >= 55) & planted).astype(float),
    )


def _who_rates_what(rng: np.random.Generator) -> pd.DataFrame:
    """Return each rating's user, item and split: spread evenly over images, unevenly over users."""
    activity = rng.normal(0, 0.8, _USERS)
    by_split = []
    for split, (ratings, users, items) in _SPLITS.items():
        per_image, remainder = divmod(ratings, len(items))
        raters = per_image + (rng.permutation(len(items)) < remainder)

        # Unseen users vary less in activity, so that each has enough ratings for a k-shot test.
        unevenness = 0.4 if "unseen" in split else 1
        # The Gumbel top-k trick samples each image's raters by activity, without replacement.
        keenness = activity[users] * unevenness + rng.gumbel(size=(len(items), len(users)))
        rank = (-keenness).argsort(axis=1).argsort(axis=1)
        item, user = np.nonzero(rank < raters[:, None])
        by_split.append(
            pd.DataFrame({"user": user + users.start, "item": item + items.start, "split": split})
        )
    return pd.concat(by_split, ignore_index=True)


def _rows_to_predict(ratings: pd.DataFrame, rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the seen users' scored rows, and the unseen users' queries for each k and draw."""
    # Load the ratings as a study would, to get the same episodes: the random divisions of each
    # unseen user's ratings into examples and queries.
    spec = DatasetSpec(ratings=[File.in_memory(ratings, "ratings")])
    (dataset,), _ = load_datasets("demo", spec, settings, Log())
    seen = rows[rows["split"].str.endswith("_seen")]
    parts = [seen.assign(k=np.nan, draw=np.nan)]
    for split in dataset.info.unseen:
        row_numbers = dataset.splits[split]["source"]
        for draw, is_query in enumerate(draw_episodes(dataset, split, settings).queries):
            queries = rows.iloc[row_numbers[is_query]]
            parts += [queries.assign(k=k, draw=draw) for k in settings.ks]
    return pd.concat(parts, ignore_index=True)


def _personal_model(world: _World, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return each training run's predictions. It learns an unseen user's taste as k grows."""
    user = rows["user"].to_numpy()
    item = rows["item"].to_numpy()
    # The share of a user's taste that is learnt: half at k = 14, and 0.9 for a seen user.
    learnt = (rows["k"] / (rows["k"] + 14)).fillna(0.9).to_numpy()
    learnt_column = learnt[:, None]
    confusion = world.underserved[user] * rng.normal(0, 0.75, (_USERS, _ITEMS))[user, item]

    runs = []
    for run in range(1, _TRAINING_RUNS + 1):
        # The guess is distributed as a posterior mean is: shrunk toward zero, and a little off.
        error = rng.normal(0, _PERSONAL_TASTE_SD, (_USERS, _TASTES))[user]
        error_weight = np.sqrt(learnt_column * (1 - learnt_column))
        guessed_taste = learnt_column * world.personal_taste[user] + error_weight * error
        liking = world.liking(world.group_taste[user] + guessed_taste, item)
        appeal = world.estimated_appeal(rng)[item]
        score = _MIDDLE_RATING + appeal + liking + learnt * world.generosity[user] + confusion
        ids = world.ids(user, item)
        runs.append(ids.assign(score=score, run=run, k=rows["k"], draw=rows["draw"]))
    return pd.concat(runs, ignore_index=True)


def _observed(true_ratings: Floats, rng: np.random.Generator) -> Floats:
    """Return the ratings as people give them: with noise, on a slider from 1 to 5."""
    noisy = true_ratings + rng.normal(0, _RATING_NOISE, len(true_ratings))
    return noisy.clip(1, 5).round(3)


def _embeddings(world: _World, rng: np.random.Generator) -> Floats:
    """Return image embeddings, which mix a noisy view of each image's appeal and features."""
    truth = np.column_stack([world.appeal / _APPEAL_SD, world.features])
    seen_by_encoder = truth + rng.normal(0, 0.6, truth.shape)
    mixing = rng.normal(size=(_TASTES + 1, _EMBEDDING_SIZE))
    return seen_by_encoder @ mixing + rng.normal(0, 0.3, (_ITEMS, _EMBEDDING_SIZE))


def simulate_ratings(
    rng: np.random.Generator, settings: Settings, planted: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables by file name.

    Unless `planted`, everybody has the same taste, and no model fails any group.
    """
    world = _world(rng, planted)
    rows = _who_rates_what(rng)
    user = rows["user"].to_numpy()
    item = rows["item"].to_numpy()
    rating_ids = world.ids(user, item)
    item_ids = world.items[["item_id"]]

    group_liking = world.liking(world.group_taste[user], item)
    personal_liking = world.liking(world.personal_taste[user], item)
    without_taste = _MIDDLE_RATING + world.generosity[user] + world.appeal[item]
    true_ratings = without_taste + group_liking + personal_liking
    ratings = rating_ids.assign(rating=_observed(true_ratings, rng), split=rows["split"])

    demographic_scores = _MIDDLE_RATING + world.estimated_appeal(rng)[item] + group_liking
    demographic = rating_ids.assign(score=demographic_scores)[rows["split"] != "train"]
    embeddings = _embeddings(world, rng)
    crowd_scores = _MIDDLE_RATING + world.appeal + rng.normal(0, _APPEAL_ERROR, _ITEMS)
    personal = _personal_model(world, _rows_to_predict(ratings, rows, settings), rng)

    # Seen users rate every eighth test image twice, which shows how consistent they are.
    (repeat_rng,) = rng.spawn(1)
    is_repeated = (rows["split"] == "test_seen") & (rows["item"] % 8 == 0)
    repeats = ratings.assign(rating=_observed(true_ratings, repeat_rng))[is_repeated]

    images = recipes(world.appeal / _APPEAL_SD, world.vividness, *world.features.T[:3])
    return {
        "ratings.parquet": pd.concat([ratings, repeats], ignore_index=True),
        "users.csv": world.users,
        "items.csv": world.items.assign(image=images),
        "embeddings.parquet": item_ids.assign(embedding=list(embeddings.astype(np.float32))),
        "crowd_taste.csv": item_ids.assign(score=crowd_scores),
        "likes_vivid.csv": item_ids.assign(score=world.appeal + 0.4 * world.vividness),
        "demographics_only.parquet": demographic,
        "personal_taste.parquet": personal,
    }
