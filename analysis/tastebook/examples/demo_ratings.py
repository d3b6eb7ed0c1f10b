"""Simulated ratings in the shape of PAM∃LA, and simulated models of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.episodes import draw_episodes
from tastebook.core.study import Settings
from tastebook.examples.pictures import recipes
from tastebook.io.file_spec import File
from tastebook.io.table import Log
from tastebook.study.datasets import load_datasets
from tastebook.study.schema import DatasetSpec

_GENERATORS = ("quick_sketcher", "careful_painter", "bold_colourist")
_TASTES, _NOISE = 6, 0.48
_USERS, _ITEMS = 199, 5077
_SEEN, _TRAIN_ITEMS, _VAL_ITEMS, _TEST_ITEMS = (
    range(156),
    range(3554),
    range(3554, 4163),
    range(4163, _ITEMS),
)
_SPLITS = {
    "train": (50_222, _SEEN, _TRAIN_ITEMS),
    "val_seen": (6_551, _SEEN, _VAL_ITEMS),
    "test_seen": (9_735, _SEEN, _TEST_ITEMS),
    "val_unseen": (926, range(156, 168), _VAL_ITEMS),
    "test_unseen": (2_470, range(168, _USERS), _TEST_ITEMS),
}
_EDUCATION, _EXPERIENCE = (
    ("secondary", "bachelor", "postgraduate"),
    ("none", "hobby", "professional"),
)


@dataclass(frozen=True)
class _World:
    users: pd.DataFrame
    items: pd.DataFrame
    features: Floats
    appeal: Floats
    vividness: Floats
    group_taste: Floats
    own_taste: Floats
    offset: Floats
    underserved: Floats


def _world(rng: np.random.Generator, planted: bool) -> _World:
    age = rng.triangular(18, 26, 82, _USERS).astype(int)
    gender, education, experience = (
        rng.choice(3, _USERS, p=shares)
        for shares in ((0.49, 0.47, 0.04), (0.3, 0.45, 0.25), (0.5, 0.33, 0.17))
    )
    users = pd.DataFrame(
        {
            "user_id": [f"sim_user_{i:03}" for i in range(_USERS)],
            "age": age,
            "gender": np.take(["female", "male", "non-binary"], gender),
            "education": np.take(_EDUCATION, education),
            "art_experience": np.take(_EXPERIENCE, experience),
        }
    )
    # Each block of images has prompts of its own, with an image from each generator.
    place = np.concatenate(
        [np.arange(len(block)) for block in (_TRAIN_ITEMS, _VAL_ITEMS, _TEST_ITEMS)]
    )
    generator = place % 3
    prompt = np.cumsum(generator == 0) - 1
    items = pd.DataFrame(
        {
            "item_id": [f"sim_image_{i:04}" for i in range(_ITEMS)],
            "prompt_id": [f"sim_prompt_{i:04}" for i in prompt],
            "generator": np.take(_GENERATORS, generator),
            "style": rng.choice(["painting", "photograph"], _ITEMS)[prompt],
        }
    )
    latent = 0.6 * rng.normal(size=(_ITEMS, _TASTES + 1))[prompt] + 0.8 * rng.normal(
        size=(_ITEMS, _TASTES + 1)
    )
    # Every group leans equally far from the crowd, so that no group is harder unless that is planted.
    leanings = 0.13 * np.eye(_TASTES)
    return _World(
        users,
        items,
        features=latent[:, 1:],
        appeal=0.41 * latent[:, 0] + np.take([-0.15, 0.15, 0.0], generator),
        vividness=rng.normal(size=_ITEMS) + 1.5 * (generator == 2),
        group_taste=planted * (leanings[gender] + leanings[3 + experience]),
        own_taste=planted * rng.normal(0, 0.16, (_USERS, _TASTES)),
        offset=rng.normal(0, 0.33, _USERS),
        underserved=((age >= 55) & planted).astype(float),
    )


def _assign(rng: np.random.Generator) -> pd.DataFrame:
    """Give each split its number of ratings, spread evenly over images and unevenly over users."""
    activity, parts = rng.normal(0, 0.8, _USERS), []
    for split, (size, users, items) in _SPLITS.items():
        raters = size // len(items) + (rng.permutation(len(items)) < size % len(items))
        keenness = activity[users] * (0.4 if "unseen" in split else 1) + rng.gumbel(
            size=(len(items), len(users))
        )
        item, user = np.nonzero((-keenness).argsort(axis=1).argsort(axis=1) < raters[:, None])
        parts.append(
            pd.DataFrame({"user": user + users.start, "item": item + items.start, "split": split})
        )
    return pd.concat(parts, ignore_index=True)


def _keys(world: _World, user: np.ndarray, item: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "user_id": world.users["user_id"].array[user],
            "item_id": world.items["item_id"].array[item],
        }
    )


def _personal_model(
    world: _World,
    ratings: pd.DataFrame,
    rows: pd.DataFrame,
    settings: Settings,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Three training runs. For an unseen user, it learns the user's own taste as k grows."""
    (dataset,), _ = load_datasets(
        "demo", DatasetSpec(ratings=[File.in_memory(ratings, "ratings")]), settings, Log()
    )
    tasks = [rows[rows["split"].str.endswith("_seen")].assign(k=np.nan, draw=np.nan)]
    for split in dataset.info.unseen:
        source = dataset.splits[split]["source"]
        for draw, queries in enumerate(draw_episodes(dataset, split, settings).queries):
            tasks += [rows.iloc[source[queries]].assign(k=k, draw=draw) for k in settings.ks]
    asked, runs = pd.concat(tasks, ignore_index=True), []
    user, item = asked["user"].to_numpy(), asked["item"].to_numpy()
    known = (asked["k"] / (asked["k"] + 14)).fillna(0.9).to_numpy()[:, None]
    confusion = world.underserved[user] * rng.normal(0, 0.75, (_USERS, _ITEMS))[user, item]
    for run in range(1, 4):
        guess = (
            known * world.own_taste[user]
            + np.sqrt(known * (1 - known)) * rng.normal(0, 0.16, (_USERS, _TASTES))[user]
        )
        taste = ((world.group_taste[user] + guess) * world.features[item]).sum(axis=1)
        score = (
            3
            + (world.appeal + rng.normal(0, 0.25, _ITEMS))[item]
            + taste
            + known[:, 0] * world.offset[user]
            + confusion
        )
        runs.append(
            _keys(world, user, item).assign(score=score, run=run, k=asked["k"], draw=asked["draw"])
        )
    return pd.concat(runs, ignore_index=True)


def simulate_ratings(
    rng: np.random.Generator, settings: Settings, planted: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables by file name. Unless `planted`, nobody has a taste of their own and no group is failed."""
    world, rows = _world(rng, planted), _assign(rng)
    user, item = rows["user"].to_numpy(), rows["item"].to_numpy()
    group, own = (
        (taste[user] * world.features[item]).sum(axis=1)
        for taste in (world.group_taste, world.own_taste)
    )
    stable = 3 + world.offset[user] + world.appeal[item] + group + own
    felt = stable + rng.normal(0, _NOISE, len(rows))
    ratings = _keys(world, user, item).assign(rating=felt.clip(1, 5).round(3), split=rows["split"])
    ids = world.items[["item_id"]]
    demographic = 3 + (world.appeal + rng.normal(0, 0.25, _ITEMS))[item] + group
    seen_by_encoder = np.column_stack([world.appeal / 0.43, world.features]) + rng.normal(
        0, 0.6, (_ITEMS, _TASTES + 1)
    )
    embeddings = seen_by_encoder @ rng.normal(size=(_TASTES + 1, 24)) + rng.normal(
        0, 0.3, (_ITEMS, 24)
    )
    crowd = ids.assign(score=3 + world.appeal + rng.normal(0, 0.25, _ITEMS))
    personal = _personal_model(world, ratings, rows, settings, rng)
    (second_look,) = rng.spawn(1)
    twice = (rows["split"] == "test_seen") & (rows["item"] % 8 == 0)
    again = ratings.assign(
        rating=(stable + second_look.normal(0, _NOISE, len(rows))).clip(1, 5).round(3)
    )[twice]
    return {
        "ratings.parquet": pd.concat([ratings, again], ignore_index=True),
        "users.csv": world.users,
        "items.csv": world.items.assign(
            image=recipes(world.appeal / 0.43, world.vividness, *world.features.T[:3])
        ),
        "embeddings.parquet": ids.assign(embedding=list(embeddings.astype(np.float32))),
        "crowd_taste.csv": crowd,
        "likes_vivid.csv": ids.assign(score=world.appeal + 0.4 * world.vividness),
        "demographics_only.parquet": _keys(world, user, item).assign(score=demographic)[
            rows["split"] != "train"
        ],
        "personal_taste.parquet": personal,
    }
