"""Time every table of a study with many generators, or with many models.

`python benchmarks/breadth.py generators 200` and `python benchmarks/breadth.py models 60` each
print the processor seconds of each table, as JSON.
"""

import argparse
import json
import time

import numpy as np
import pandas as pd

import tastebook
from tastebook.analyses import catalogue


def arena(generators, pairs=100_000):
    """Return a study of votes between random generators, by 2,000 raters, with three models."""
    rng = np.random.default_rng(0)
    prompts = pairs // 20
    prompt = rng.integers(prompts, size=pairs)
    generator_a = rng.integers(generators, size=pairs)
    generator_b = (generator_a + rng.integers(1, generators, size=pairs)) % generators
    # Each vote has two images of its own, so that every number of generators has as many images.
    generator = np.stack([generator_a, generator_b])
    quality = rng.normal(0, 0.5, generators)[generator] + rng.normal(size=(2, pairs))
    felt = quality[0] - quality[1] + rng.normal(size=pairs)
    pair_id = np.arange(pairs)
    votes = pd.DataFrame(
        {
            "pair_id": pair_id,
            "user_id": rng.integers(2_000, size=pairs),
            "prompt_id": prompt,
            "item_a": pair_id,
            "item_b": pair_id + pairs,
            "label": np.select([abs(felt) < 0.3, felt > 0], ["tie", "a"], "b"),
        }
    )
    names = np.array([f"generator_{i:03}" for i in range(generators)])
    items = pd.DataFrame({"item_id": np.arange(2 * pairs), "generator": names[generator.ravel()]})
    models = {}
    for i in range(3):
        scores = quality + rng.normal(size=(2, pairs))
        predictions = pd.DataFrame({"pair_id": pair_id, "score_a": scores[0], "score_b": scores[1]})
        models[f"m{i}"] = {"predictions": {"votes": predictions}}
    return {"datasets": {"votes": {"pairs": votes, "items": items}}, "models": models}


def leaderboard(models, users=200, images=1_600):
    """Return a study in which each user rates 100 images, with 8 images for each prompt."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(users), 100)
    item = rng.random((users, images)).argsort(axis=1)[:, :100].ravel()
    quality = rng.normal(size=images)
    rating = (3 + 0.8 * quality[item] + rng.normal(size=len(user))).round().clip(1, 5)
    ratings = pd.DataFrame({"user_id": user, "item_id": item, "rating": rating})
    item_id = np.arange(images)
    items = pd.DataFrame({"item_id": item_id, "prompt_id": item_id // 8, "generator": item_id % 4})
    people = pd.DataFrame({"user_id": np.arange(users), "age": rng.choice(list("abc"), users)})
    entries = {}
    for i in range(models):
        scores = pd.DataFrame({"item_id": item_id, "score": quality + rng.normal(size=images)})
        entries[f"m{i}"] = {"predictions": {"ratings": scores}}
    dataset = {"ratings": ratings, "users": people, "items": items}
    return {"datasets": {"ratings": dataset}, "models": entries}


def every_table(study):
    """Return the processor seconds of loading a study, and of each of its tables."""
    start = time.process_time()
    results = tastebook.load(study)
    seconds = {"load": time.process_time() - start}
    for name in catalogue.TABLES:
        start = time.process_time()
        results.table(name)
        seconds[name] = time.process_time() - start
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("factor", choices=["generators", "models"])
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    if options.factor == "generators":
        warm_up = arena(3, pairs=2_000)
        study = arena(options.count)
    else:
        warm_up = leaderboard(2, users=40, images=160)
        study = leaderboard(options.count)
    every_table(warm_up)  # so that imports and compilation are not timed
    print(json.dumps(every_table(study)))


if __name__ == "__main__":
    main()
