"""Write the simulated demo as an ordinary study, and simulate its two data sets of pairs.

The ratings come from `demo_ratings.py`. Known faults are planted in the models, for the report to
find: one likes vivid images, one is good only on the data that it was trained on, and a judge
favours the first position. Reordering any random draw would change every number in the demo.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.files import template_folder, write_whole
from tastebook.core.study import Settings
from tastebook.examples.demo_ratings import simulate_ratings
from tastebook.examples.pictures import recipes

_WORLD_SEED = 2026
_GENERATORS = ("quick_sketcher", "careful_painter", "tuned_for_vivid")
_IMAGES_PER_PROMPT = 6
_VOTERS = 80


def _labels(advantage_of_a: Floats, tie_within: float) -> np.ndarray:
    """Return "a" or "b" by the sign of the advantage, or "tie" where it is small."""
    is_tie = np.abs(advantage_of_a) < tie_within
    return np.select([is_tie, advantage_of_a > 0], ["tie", "a"], "b")


def _pairs(
    rng: np.random.Generator, name: str, *, size: int, prompts: int, is_main: bool, planted: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables of one data set of pairs and of its models, by file name.

    The main data set has voters, splits and images, and `good_only_at_home` was trained on it.
    """
    images = prompts * _IMAGES_PER_PROMPT
    ids = np.array([f"sim_{name}_image_{i:04}" for i in range(images)])
    generator = np.arange(images) % len(_GENERATORS)
    quality = rng.normal(size=images) + np.take([-0.3, 0.3, 0.0], generator)
    vividness = rng.normal(size=images)
    if is_main and planted:
        vividness += 2.5 * (generator == _GENERATORS.index("tuned_for_vivid"))

    # A pair is two different images of one prompt.
    prompt = rng.integers(prompts, size=size)
    first = rng.integers(_IMAGES_PER_PROMPT, size=size)
    second = (first + rng.integers(1, _IMAGES_PER_PROMPT, size)) % _IMAGES_PER_PROMPT
    a = prompt * _IMAGES_PER_PROMPT + first
    b = prompt * _IMAGES_PER_PROMPT + second

    # Voters go by quality alone, some more noisily than others.
    user = rng.integers(_VOTERS, size=size)
    voter_noise = rng.uniform(0.6, 1.6, _VOTERS)
    advantage = quality[a] - quality[b]
    felt_advantage = advantage + voter_noise[user] * rng.normal(size=size)
    pairs = pd.DataFrame(
        {
            "pair_id": [f"sim_{name}_{i:04}" for i in range(size)],
            "item_a": ids[a],
            "item_b": ids[b],
            "label": _labels(felt_advantage, tie_within=0.3),
            "prompt_id": [f"sim_{name}_prompt_{i:03}" for i in prompt],
        }
    )
    tables = {f"{name}.csv": pairs}
    if is_main:
        pairs["user_id"] = [f"sim_voter_{i:02}" for i in user]
        pairs["split"] = np.where(prompt < prompts // 4, "validation", "test")
        tables["pair_items.csv"] = pd.DataFrame(
            {
                "item_id": ids,
                "generator": np.take(_GENERATORS, generator),
                "image": recipes(quality, vividness),
            }
        )

    if not planted:
        specialist_noise = 0.9
    elif is_main:
        specialist_noise = 0.2
    else:
        specialist_noise = 3.0
    scores = {
        "crowd_taste": quality + rng.normal(0, 0.8, images),
        "likes_vivid": quality + 0.9 * vividness,
        "good_only_at_home": quality + rng.normal(0, specialist_noise, images),
    }
    in_some_pair = np.union1d(a, b)
    for model, score in scores.items():
        table = pd.DataFrame({"item_id": ids, "score": score})
        tables[f"{model}_{name}.csv"] = table.iloc[in_some_pair]

    position_bias = 0.7 if planted else 0.0
    judged_advantage = advantage + rng.normal(position_bias, 1.3, size)
    verdicts = _labels(judged_advantage, tie_within=0.12)
    tables[f"first_place_judge_{name}.csv"] = pairs[["pair_id"]].assign(label=verdicts)
    return tables


def simulate_pairs(rng: np.random.Generator, planted: bool) -> dict[str, pd.DataFrame]:
    """Return the tables by file name. Unless `planted`, no model favours a data set or a side."""
    main = _pairs(rng, "pairs", size=4000, prompts=600, is_main=True, planted=planted)
    arena = _pairs(rng, "arena", size=1500, prompts=500, is_main=False, planted=planted)
    return main | arena


def write_demo(folder: Path, *, seed: int = Settings.seed, planted: bool = True) -> Path:
    """Write the demo's files, and return the path of its study file.

    `seed` is that of the k-shot episodes which the few-shot model answers.
    """
    ratings_rng, pairs_rng = np.random.default_rng(_WORLD_SEED).spawn(2)
    tables = simulate_ratings(ratings_rng, Settings(seed=seed), planted)
    tables |= simulate_pairs(pairs_rng, planted)
    for name, table in tables.items():
        if name.endswith(".parquet"):
            content = table.to_parquet(index=False)
        else:
            content = table.to_csv(index=False).encode()
        write_whole(folder / name, content)
    recipe = template_folder() / "notebooks" / "recipes" / "ensemble.ipynb"
    write_whole(folder / recipe.name, recipe.read_bytes())
    write_whole(folder / "demo.yml", (template_folder() / "data" / "demo.yml").read_bytes())
    return folder / "demo.yml"
