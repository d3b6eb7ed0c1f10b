"""Coverage with several training runs, with few raters, and on resampled real ratings; ranks and
equivalence.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from calibration_metrics import METRICS, reference
from tastebook import evaluate
from truths import TASTE, TasteWorld, covered, expected, liking, long, per_user
from worlds import TASTES


def _pair_of_models(what, results, level, truth, difference=0):
    values, tests = (
        results.table("metrics", level=level, model="a"),
        results.table("comparisons", level=level),
    )
    return covered(f"{what}value", values, truth) | covered(f"{what}difference", tests, difference)


def _trained(rng, world, spread, **how):
    """The items, their ratings, and a function that trains a model.

    Runs differ in how large their errors are.
    """
    item, rating, shared, traits, taste = world.draw(rng, **how)

    def train():
        errors = rng.normal(size=item.max() + 1)[item] * rng.normal(0.6, spread)
        return shared + 0.5 * liking(traits, taste) + errors

    return item, rating, train


def _true_value(rng, world, spread):
    small = TasteWorld(5, world.each, world.each)  # so that there are many runs

    def draw():
        _, rating, train = _trained(rng, small, spread, shared_images=False)
        return train(), rating

    return expected(small, draw)


def runs(rng, world, count, spread):
    """Two identical methods."""
    truth = _true_value(rng, world, spread)
    while True:
        item, rating, train = _trained(rng, world, spread)
        models = {
            name: pd.concat(long(item, score=train()).assign(run=run) for run in range(count))
            for name in "ab"
        }
        gold = long(item, rating=rating)
        results = evaluate(gold.assign(half=gold["user_id"] % 2), models)
        gaps = results.table("subgroup_tests", model="a").set_index("metric")["p_value"]
        yield _pair_of_models("cautious " if count == 2 else "", results, "user", truth) | {
            ("false gap", name): p < 0.05 for name, p in gaps.items()
        }


def own_splits(rng, world, count):
    """Each run is tested on a random fifth of the images."""
    truth = _true_value(rng, TasteWorld(world.users, 0, world.each // 5), 0.1)
    while True:
        item, rating, train = _trained(rng, world, 0.1)
        tests = [
            rng.permutation(world.images)[item.ravel()] < world.images // 5 for _ in range(count)
        ]
        models = {
            name: pd.concat(
                long(item, score=train())[rows].assign(run=run) for run, rows in enumerate(tests)
            )
            for name in "ab"
        }
        yield _pair_of_models(
            "cautious ", evaluate(long(item, rating=rating), models), "user", truth
        )


def _panel(rng, taste, images):
    """Fixed raters' ratings of new images, and two equally good models."""
    quality, *errors = rng.normal(size=(3, images))
    rating = (
        0.7 * quality
        + taste @ rng.normal(size=(TASTES, images))
        + rng.normal(0, 0.7, (len(taste), images))
    )
    return rating, [quality + 0.8 * error for error in errors]


def few_raters(rng, raters, images):
    taste, item = rng.normal(0, TASTE, (raters, TASTES)), np.tile(range(images), (raters, 1))
    rating, (score, _) = _panel(rng, taste, 300_000)
    user, pooled = (
        np.mean([reference(score, row) for row in rating], axis=0),
        reference(np.tile(score, raters), rating.ravel()),
    )
    others = (rating.sum(axis=0) - rating) / (raters - 1)
    crowd = np.mean([reference(*rows)[0] for rows in zip(others, rating, strict=True)])
    while True:
        rating, scores = _panel(rng, taste, images)
        models = {
            name: pd.DataFrame({"item_id": item[0], "score": x})
            for name, x in zip("ab", scores, strict=True)
        }
        results = evaluate(long(item, rating=rating), models)
        found = _pair_of_models("user ", results, "user", user) | _pair_of_models(
            "pooled ", results, "pooled", pooled
        )
        yield found | covered(
            "crowd SROCC", results.table("agreement", statistic="crowd_srocc"), crowd
        )


def fixed_voters(rng, raters, named, count):
    """The same few people judge 100 new pairs.

    Each of a model's `count` runs adds errors of its own.
    """
    taste = rng.normal(0, TASTE, (raters, TASTES))

    def votes(pairs):
        rating, scores = _panel(rng, taste, 2 * pairs)
        spread = [
            [rng.normal(0.6, 0.2, 1 if pairs == 100 else pairs) for _ in range(count)]
            for _ in scores
        ]
        gaps = [
            [x[::2] - x[1::2] + size * rng.normal(size=pairs) for size in sizes]
            for x, sizes in zip(scores, spread, strict=True)
        ]
        return rating[:, ::2] > rating[:, 1::2], gaps if count > 1 else [
            [x[::2] - x[1::2]] for x in scores
        ]

    first, gaps = votes(300_000)
    truth, pair = np.mean(first == (gaps[0][0] > 0)), np.tile(range(100), (raters, 1))
    while True:
        first, gaps = votes(100)
        gold = long(2 * pair, item_b=2 * pair + 1, pair_id=pair, label=np.where(first, "a", "b"))
        gold = gold.rename(columns={"item_id": "item_a"}).drop(columns=[] if named else "user_id")
        models = {
            name: pd.concat(
                pd.DataFrame({"pair_id": pair[0], "score_a": x, "score_b": 0, "run": run})
                for run, x in enumerate(each)
            )
            for name, each in zip("ab", gaps, strict=True)
        }
        results = evaluate(gold, models)
        values, tests = (
            results.table(name, level="pair", ties="decisive")
            for name in ("metrics", "comparisons")
        )
        yield covered("value", values[:1], truth) | covered("difference", tests, 0)


@cache
def london_ratings():
    """Raters × portraits, and two models, which are the means of 20 other raters each."""
    table = pd.read_csv(Path(os.environ["TASTEBOOK_DATA"], "london", "ratings.csv"))
    ratings = (
        table.pivot(index="user_id", columns="item_id", values="rating").dropna().to_numpy(float)
    )
    ratings = ratings[ratings.std(axis=1) > 0]
    return ratings[40:2440], [ratings[:20].mean(axis=0), ratings[20:40].mean(axis=0)]


def london(rng, users, images):
    """Raters and portraits are drawn with replacement."""
    ratings, scores = london_ratings()
    a, b = (
        np.mean(
            [per_user(np.broadcast_to(x, y.shape), y) for y in np.split(ratings, 24)], axis=(0, 2)
        )
        for x in scores
    )
    item = np.tile(range(images), (users, 1))
    while True:
        who, which = (
            rng.integers(len(ratings), size=users),
            rng.integers(ratings.shape[1], size=images),
        )
        models = {
            name: pd.DataFrame({"item_id": item[0], "score": x[which]})
            for name, x in zip("ab", scores, strict=True)
        }
        results = evaluate(long(item, rating=ratings[np.ix_(who, which)]), models)
        tests = results.table("comparisons", level="user")
        what = "difference (rough)" if tests["rough"].notna().any() else "difference"
        yield covered("value", results.table("metrics", level="user", model="a"), a) | covered(
            what, tests, a - b
        )


def ranks(rng, world):
    """Five models are close together.

    The margin is the true difference between the first and the last.
    """
    sizes = np.linspace(0.3, 0.7, 5)

    def draw(**how):
        item, rating, shared, *_ = world.draw(rng, **how)
        return (
            item,
            rating,
            [shared + size * rng.normal(size=item.max() + 1)[item] for size in sizes],
        )

    studies = (draw(shared_images=False) for _ in range(30_000 // world.users))
    margin = np.mean(
        [per_user(scores[0], y)[0] - per_user(scores[-1], y)[0] for _, y, scores in studies]
    )
    while True:
        item, rating, scores = draw()
        models = {str(rank): long(item, score=x) for rank, x in enumerate(scores, 1)}
        results = evaluate(long(item, rating=rating), models, margin=margin)
        values = results.table("metrics", level="user")
        held = (
            values["model"]
            .astype(int)
            .between(values["rank_low"], values["rank_high"])
            .groupby(values["metric"])
            .all()
        )
        ends = results.table("comparisons", level="user", metric="srocc", models=["1", "5"])[
            "equivalent"
        ].item()
        yield {("all ranks (cautious)", name): held[name] for name in METRICS} | {
            ("false equivalence", "srocc"): ends
        }


_WORLD = TasteWorld(40, 200, 50)
DESIGNS = {
    "2 runs that differ little: 40 users, 200 images": (runs, _WORLD, 2, 0.05),
    "3 runs that differ much": (runs, _WORLD, 3, 0.2),
    "5 runs that differ much": (runs, _WORLD, 5, 0.2),
    "5 runs, each with its own test split: 20 users, 200 images": (
        own_splits,
        TasteWorld(20, 200, 200),
        5,
    ),
    "3 fixed raters, 30 images": (few_raters, 3, 30),
    "3 fixed raters, 200 images": (few_raters, 3, 200),
    "3 fixed voters, 100 pairs": (fixed_voters, 3, True, 1),
    "8 fixed voters with no IDs, 100 pairs": (fixed_voters, 8, False, 1),
    "3 fixed voters, 100 pairs, 3 runs": (fixed_voters, 3, True, 3),
    "London, resampled: 30 raters, 100 portraits": (london, 30, 100),
    "London, resampled: 200 raters, 60 portraits": (london, 200, 60),
    "London, resampled: 200 raters, 30 portraits": (london, 200, 30),
    "London, resampled: 200 raters, 12 portraits": (london, 200, 12),
    "Ranks of 5 close models: 40 users, 200 images": (ranks, _WORLD),
}
