"""Write the simulated demo as an ordinary study, with its pairs."""

from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.files import template_folder, write_whole
from tastebook.core.study import Settings
from tastebook.examples.demo_ratings import simulate_ratings
from tastebook.examples.pictures import recipes

_GENERATORS = ("quick_sketcher", "careful_painter", "tuned_for_vivid")
_PER_PROMPT = 6


def _pairs(
    rng: np.random.Generator, name: str, size: int, prompts: int, home: bool, planted: bool
) -> dict[str, pd.DataFrame]:
    images = prompts * _PER_PROMPT
    generator = np.arange(images) % 3
    quality = rng.normal(size=images) + np.take([-0.3, 0.3, 0.0], generator)
    vividness = rng.normal(size=images) + 2.5 * (generator == 2) * (home and planted)
    ids = np.array([f"sim_{name}_image_{i:04}" for i in range(images)])
    prompt, first = rng.integers(prompts, size=size), rng.integers(_PER_PROMPT, size=size)
    a = prompt * _PER_PROMPT + first
    b = prompt * _PER_PROMPT + (first + rng.integers(1, _PER_PROMPT, size)) % _PER_PROMPT
    user = rng.integers(80, size=size)
    felt = quality[a] - quality[b] + rng.uniform(0.6, 1.6, 80)[user] * rng.normal(size=size)
    pairs = pd.DataFrame(
        {
            "pair_id": [f"sim_{name}_{i:04}" for i in range(size)],
            "item_a": ids[a],
            "item_b": ids[b],
            "label": np.select([np.abs(felt) < 0.3, felt > 0], ["tie", "a"], "b"),
            "prompt_id": [f"sim_{name}_prompt_{i:03}" for i in prompt],
        }
    )
    tables = {f"{name}.csv": pairs}
    if home:
        pairs["user_id"] = [f"sim_voter_{i:02}" for i in user]
        pairs["split"] = np.where(prompt < prompts // 4, "validation", "test")
        tables["pair_items.csv"] = pd.DataFrame(
            {
                "item_id": ids,
                "generator": np.take(_GENERATORS, generator),
                "image": recipes(quality, vividness),
            }
        )
    scores = {
        "crowd_taste": quality + rng.normal(0, 0.8, images),
        "likes_vivid": quality + 0.9 * vividness,
        "good_only_at_home": quality
        + rng.normal(0, (0.2 if home else 3.0) if planted else 0.9, images),
    }
    for model, score in scores.items():
        tables[f"{model}_{name}.csv"] = pd.DataFrame({"item_id": ids, "score": score}).iloc[
            np.union1d(a, b)
        ]
    seen = quality[a] - quality[b] + rng.normal(0.7 * planted, 1.3, size)
    verdicts = np.select([np.abs(seen) < 0.12, seen > 0], ["tie", "a"], "b")
    tables[f"first_place_judge_{name}.csv"] = pairs[["pair_id"]].assign(label=verdicts)
    return tables


def simulate_pairs(rng: np.random.Generator, planted: bool) -> dict[str, pd.DataFrame]:
    """Return the tables by file name. Unless `planted`, no model has a home advantage or a favourite position."""
    return _pairs(rng, "pairs", 4000, 600, True, planted) | _pairs(
        rng, "arena", 1500, 500, False, planted
    )


_WORLD_SEED = 2026


def write_demo(folder: Path, *, seed: int = Settings.seed, planted: bool = True) -> Path:
    """Return the study file. `seed` is that of the k-shot episodes which the few-shot model answers."""
    ratings, pairs = np.random.default_rng(_WORLD_SEED).spawn(2)
    for name, table in (
        simulate_ratings(ratings, Settings(seed=seed), planted) | simulate_pairs(pairs, planted)
    ).items():
        parquet = name.endswith(".parquet")
        write_whole(
            folder / name,
            table.to_parquet(index=False) if parquet else table.to_csv(index=False).encode(),
        )
    write_whole(folder / "demo.yml", (template_folder() / "data" / "demo.yml").read_bytes())
    return folder / "demo.yml"
