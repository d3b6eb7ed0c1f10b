"""Write the k-shot tasks for an outside model."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tastebook.core.data import Dataset
from tastebook.core.episodes import draw_episodes, shortfall
from tastebook.core.errors import InputError
from tastebook.core.study import Settings
from tastebook.predictors.personal import item_frame, query_table, tasks, user_frame
from tastebook.render.text import to_csv_and_parquet, to_records

_README = """Each line of tasks.jsonl is one task: a user, the k ratings that are known of them, and the items to score.

Predict each task from its own context alone. One draw's context holds ratings that another draw scores, so a model
that keeps anything from one task to the next has seen the answers.

Return a table with the columns user_id, item_id, k, draw and score. queries.csv lists its rows.
Add rows with k and draw empty for any seen users. Then pass it to tastebook as an ordinary prediction file.
"""


def write_episodes(
    dataset: Dataset, settings: Settings, folder: Path, say: Callable[[str], None], *, seen: bool
) -> dict[str, Any]:
    """Write the files, and return what the manifest should say of them."""
    splits = [split for split in dataset.info.scored if seen or split in dataset.info.unseen]
    if not dataset.info.personal or not splits:
        raise InputError(
            f"{dataset.name}: episodes need ratings with a user_id, in a split of unseen users. "
            'Put "unseen" in its name, or list it under `unseen` in the study file.'
        )
    asked = [task for split in splits for task in tasks(dataset, split, settings)]
    for split in (split for split in splits if split in dataset.info.unseen):
        for found in shortfall(draw_episodes(dataset, split, settings), split, settings):
            say(f"{found.severity}: {found.message}")
    users, ids = to_records(user_frame(dataset)), dataset.items.index.to_numpy()
    with (folder / "tasks.jsonl").open("w", encoding="utf-8") as file:
        for task in asked:
            context = zip(ids[task.context_items], task.context_ratings.tolist(), strict=True)
            line = {
                "split": task.split,
                "user_id": users[task.user]["user_id"],
                "k": None if math.isnan(task.k) else task.k,
                "draw": None if math.isnan(task.k) else task.draw,
                "user": users[task.user],
                "context": [{"item_id": item, "rating": rating} for item, rating in context],
                "queries": ids[task.items].tolist(),
            }
            print(json.dumps(line, ensure_ascii=False), file=file)
    tables = {"queries.csv": query_table(dataset, asked), "items.csv": item_frame(dataset)}
    files, warnings = to_csv_and_parquet(tables)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for warning in warnings:
        say(f"warning: {warning}")
    # Whoever is sent the folder has not seen the terminal.
    readme = _README + "".join(f"\n{warning}\n" for warning in warnings)
    (folder / "README.txt").write_text(readme, "utf-8")
    return {
        "dataset": dataset.name,
        "seed": settings.seed,
        "k": settings.ks,
        "draws": settings.draws,
        "tasks": len(asked),
    } | {
        key: value
        for key in ("queries", "min_queries", "separate_prompts")
        if (value := getattr(settings, key))
    }
