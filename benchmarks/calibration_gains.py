"""Coverage of the intervals on gains, drops and preferences, through tastebook's public calls."""

import numpy as np
import pandas as pd

from tastebook import evaluate, load
from truths import TASTE, TasteWorld, covered, liking, long, per_user
from worlds import PairWorld, pair_table


def _mean(world, draw):
    """The true values of a model's two versions, which `draw` returns after the ratings."""
    studies = (draw() for _ in range(30_000 // world.users))
    return np.mean(
        [[per_user(x, y).mean(axis=1) for x in scores] for y, *scores in studies], axis=0
    )


def personalisation(rng, world, weight=0.5):
    """The truth is the gain over the part of the model that is known to be the same for
    everyone.
    """

    def draw(**how):
        item, rating, shared, traits, taste = world.draw(rng, **how)
        return (
            item,
            rating,
            shared,
            shared + weight * liking(traits, taste + rng.normal(0, TASTE, taste.shape)),
        )

    without, own = _mean(world, lambda: draw(shared_images=False)[1:])
    while True:
        item, rating, _, score = draw()
        gains = evaluate(long(item, rating=rating), {"m": long(item, score=score)}).personalisation
        given = covered("gain", gains, own - without) if weight < 1 else {}
        yield given | {("share withheld", "value"): gains.empty}


def groups(rng, world):
    """The model is noisier for the second half of the users. Its backbone is the baseline."""
    second = np.arange(world.users) >= world.users // 2

    def draw(**how):
        item, rating, shared, traits, taste = world.draw(rng, **how)
        noise = second[:, None] * rng.normal(size=item.shape)
        return item, rating, shared, shared + 0.5 * liking(traits, taste) + noise

    studies = (draw(shared_images=False) for _ in range(40_000 // world.users))
    plain, own = np.mean(
        [[per_user(x, rating) for x in scores] for _, rating, *scores in studies], axis=0
    )
    low, gap = (
        own[:, second].mean(axis=1),
        own[:, ~second].mean(axis=1) - own[:, second].mean(axis=1),
    )
    while True:
        item, rating, shared, score = draw()
        gold = long(
            item,
            rating=rating,
            half=np.broadcast_to(np.where(second, "b", "a")[:, None], item.shape),
        )
        results = evaluate(
            gold,
            {
                "m": long(item, score=score),
                "base": long(item, score=shared).drop(columns="user_id").drop_duplicates(),
            },
        )
        tests = results.table("subgroup_tests", model="m")
        yield (
            covered("a group's value", results.table("subgroups", model="m", group="b"), low)
            | covered(
                "its gain", results.table("subgroup_gains", group="b"), low - plain.mean(axis=1)
            )
            | covered("gap", tests, gap, ("pair_low", "pair_high"))
            # The halves are equally typical, so the adjustment leaves the true gap as it is.
            | covered(
                "adjusted gap",
                tests.dropna(subset="adjusted_gap"),
                gap,
                ("adjusted_low", "adjusted_high"),
            )
        )


def drop(rng, world):
    """The model is one of the two good ones at home, and the worse one away."""
    large = (world.draw(rng, 20) for _ in range(100))
    good, _, worse = np.mean(
        [
            [((s[:, 0] < s[:, 1]) == label)[label < 2].mean() for s in scores]
            for _, label, scores in large
        ],
        axis=0,
    )
    while True:
        datasets, models = {}, {name: {"predictions": {}} for name in ("ours", "b", "c")}
        for name, order in {"home": ["ours", "b", "c"], "away": ["b", "c", "ours"]}.items():
            layout, label, scores = world.draw(rng)
            datasets[name] = {"pairs": (gold := pair_table(layout, label))}
            for model, s in zip(order, scores, strict=True):
                models[model]["predictions"][name] = gold[["pair_id"]].assign(
                    score_a=s[:, 0], score_b=s[:, 1]
                )
        models["ours"]["trained_on"] = "home"
        truth = (good - (good + worse) / 2) - (worse - good)
        yield covered("drop", load({"datasets": datasets, "models": models}).drops, truth)


def on_ratings(rng, world):
    """A generator's mean rating, the top bin of the ratings by prediction, and the further
    metrics.
    """
    _, rating, shared, *_ = TasteWorld(4000, world.images, world.each).draw(
        rng, shared_images=False
    )
    errors = 3 + shared - rating
    top = rating[shared > np.quantile(shared, 0.9)].mean()
    further = {"rmse": np.sqrt((errors**2).mean(axis=1)).mean(), "mae": np.abs(errors).mean()}
    while True:
        item, rating, shared, *_ = world.draw(rng)
        results = evaluate(
            long(item, rating=rating, generator=item % 3),
            {"m": long(item, score=3 + shared)},
            metrics=list(further),
        )
        found = covered("a generator's mean rating", results.table("preferences", group="0"), 3)
        found |= covered(
            "rating of the top tenth", results.table("diagnostics", bin="90–100%"), top
        )
        for name, truth in further.items():
            found |= covered(
                f"user {name}", results.table("metrics", level="user", metric=name), truth
            )
        yield found


def on_pairs(rng, world):
    """On each prompt, one generator has the images that a good model prefers, or else the others,
    by a coin's toss.
    """
    large = [world.draw(rng, 20) for _ in range(20)]
    label, gap = np.concatenate(
        [(labels, -np.diff(scores[0])[:, 0]) for _, labels, scores in large], axis=1
    )
    right, size = ((gap < 0) == label)[label < 2], np.abs(gap[label < 2])
    closest = right[size < np.quantile(size, 0.2)].mean()
    while True:
        layout, label, (scores, *_) = world.draw(rng)
        gold = pair_table(layout, label)
        first = (scores[:, 0] > scores[:, 1]) ^ (rng.random(layout.clusters) < 0.5)[layout.cluster]
        made = np.where(np.stack([first, ~first], axis=1), "x", "y").ravel()
        model = gold[["pair_id"]].assign(score_a=scores[:, 0], score_b=scores[:, 1])
        results = evaluate(
            gold, {"m": model}, items=pd.DataFrame({"item_id": range(len(made)), "generator": made})
        )
        yield (
            covered("a generator's win rate", results.table("preferences", group="x"), 0.5)
            | covered(
                "first position", results.table("diagnostics", diagnostic="first_position"), 0.5
            )
            | covered(
                "accuracy in the closest fifth", results.table("diagnostics", bin="0–20%"), closest
            )
        )


_DENSE, _PAIRS = TasteWorld(40, 60, 50), PairWorld(1000, 100, 40)
GAINS = {
    "Personalisation: 40 users, 60 images, 33 raters an image": (personalisation, _DENSE),
    "Personalisation: 70 users, 200 images, 14 raters an image": (
        personalisation,
        TasteWorld(70, 200, 40),
    ),
    "Personalisation: 40 users, 400 images, 4 raters an image": (
        personalisation,
        TasteWorld(40, 400, 40),
    ),
    "Personalisation with a weak shared part: 14 raters an image": (
        personalisation,
        TasteWorld(70, 200, 40, 0.2),
        1.5,
    ),
    "Two groups of 30 users share 100 images": (groups, TasteWorld(60, 100, 40)),
    "Drop: two sets of 1,000 pairs, each on 100 prompts from 40 users": (drop, _PAIRS),
    "Other values on ratings: 40 users, 60 images": (on_ratings, _DENSE),
    "Other values on pairs: 1,000 share 100 prompts and 40 users": (on_pairs, _PAIRS),
}
