"""Write the simulated demo as an ordinary study."""

from pathlib import Path

import numpy as np

from tastebook.core.files import template_folder, write_whole
from tastebook.core.study import Settings
from tastebook.examples.demo_pairs import simulate_pairs
from tastebook.examples.demo_ratings import simulate_ratings

_WORLD_SEED = 2026


def write_demo(folder: Path, *, seed: int = Settings.seed, planted: bool = True) -> Path:
    """Return the study file. `seed` is that of the k-shot episodes which the few-shot model answers."""
    ratings, pairs = np.random.default_rng(_WORLD_SEED).spawn(2)
    for name, table in (
        simulate_ratings(ratings, Settings(seed=seed), planted) | simulate_pairs(pairs, planted)
    ).items():
        parquet = name.endswith(".parquet")
        write_whole(folder / name, table.to_parquet(index=False) if parquet else table.to_csv(index=False).encode())
    write_whole(folder / "demo.yml", (template_folder() / "data" / "demo.yml").read_bytes())
    return folder / "demo.yml"
