"""`python growth.py [FACTOR]` computes every table of a study of the demo's size, with one factor
ten times as large.

It prints each table's seconds and the peak memory, as JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import peers
import tastebook
from tastebook.analyses import catalogue

DEMO = {"ratings": 20_000, "pairs": 5_500, "attributes": 4, "images": 1_500}
"""What the demo scores."""


def study(ratings, pairs, attributes, images):
    rng, users = np.random.default_rng(0), ratings // 100
    gold, models = peers.ratings(users, 100, images, models=5)
    number = np.arange(images)
    items = pd.DataFrame(
        {
            "item_id": [f"image_{i:06}" for i in number],
            "prompt_id": number // 3,
            "generator": number % 3,
        }
    )
    people = pd.DataFrame({f"q{i}": rng.choice(list("abc"), users) for i in range(attributes)})
    people["user_id"] = gold["user_id"].unique()
    votes, scored = peers.pairs(pairs)
    votes["user_id"] = rng.integers(80, size=pairs)
    noisy = {
        name: scored["m"].assign(score_a=scored["m"]["score_a"] + rng.normal(size=pairs))
        for name in models
    }
    return {
        "datasets": {
            "r": {"ratings": gold, "users": people, "items": items},
            "p": {"pairs": votes},
        },
        "models": {name: {"predictions": {"r": models[name], "p": noisy[name]}} for name in models},
    }


def every_table(keys):
    start = time.perf_counter()
    results = tastebook.load(keys)
    seconds = {"load": time.perf_counter() - start}
    for name in catalogue.TABLES:
        start = time.perf_counter()
        results.table(name)
        seconds[name] = time.perf_counter() - start
    return seconds


if __name__ == "__main__":
    every_table(study(10_000, 500, 1, 150))  # imports and compiles
    seconds = every_table(
        study(**{name: size * (10 if name in sys.argv else 1) for name, size in DEMO.items()})
    )
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    print(
        json.dumps(
            {"seconds": seconds, "peak": int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9}
        )
    )
