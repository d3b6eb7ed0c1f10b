"""Write the k-shot tasks to a folder, for a model that is run outside tastebook.

A task, or episode, is one user at one k and draw. It holds the k ratings that a model may know of
that user (the context), and the items to score (the queries), but never those items' ratings.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tastebook.core.data import Dataset
from tastebook.core.episodes import draw_episodes, shortfall
from tastebook.core.errors import InputError
from tastebook.core.study import Settings
from tastebook.predictors.personal import UserQuery, item_frame, query_table, tasks, user_frame
from tastebook.render.text import to_csv_and_parquet, to_records
from tastebook.report.output import write_files

_README = (
    "Each line of tasks.jsonl is one task: a user, the k ratings that are known of them, and the "
    "items to score.\n"
    "\n"
    "Predict each task from its own context alone. One draw's context holds ratings that another "
    "draw scores, so a model\n"
    "that keeps anything from one task to the next has seen the answers.\n"
    "\n"
    "Return a table with the columns user_id, item_id, k, draw and score. queries.csv lists its "
    "rows.\n"
    "Add rows with k and draw empty for any seen users. Then pass it to tastebook as an ordinary "
    "prediction file.\n"
)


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
    every_task: list[UserQuery] = []
    for split in splits:
        every_task += tasks(dataset, split, settings)
        if split in dataset.info.unseen:
            for finding in shortfall(draw_episodes(dataset, split, settings), split, settings):
                say(f"{finding.severity}: {finding.message}")

    users = to_records(user_frame(dataset))
    item_ids = dataset.items.index.to_numpy()
    with (folder / "tasks.jsonl").open("w", encoding="utf-8") as file:
        for task in every_task:
            context = zip(item_ids[task.context_items], task.context_ratings.tolist(), strict=True)
            is_seen_user = math.isnan(task.k)  # who is known by all of their training ratings
            line = {
                "split": task.split,
                "user_id": users[task.user]["user_id"],
                "k": None if is_seen_user else task.k,
                "draw": None if is_seen_user else task.draw,
                "user": users[task.user],
                "context": [{"item_id": item, "rating": rating} for item, rating in context],
                "queries": item_ids[task.items].tolist(),
            }
            print(json.dumps(line, ensure_ascii=False), file=file)

    tables = {"queries.csv": query_table(dataset, every_task), "items.csv": item_frame(dataset)}
    files, warnings = to_csv_and_parquet(tables)
    write_files(folder, files)
    for warning in warnings:
        say(f"warning: {warning}")
    # Whoever is sent the folder has not seen the terminal.
    readme = _README + "".join(f"\n{warning}\n" for warning in warnings)
    (folder / "README.txt").write_text(readme, "utf-8")

    manifest = {
        "dataset": dataset.name,
        "seed": settings.seed,
        "k": settings.ks,
        "draws": settings.draws,
        "tasks": len(every_task),
    }
    for key in ("queries", "min_queries", "separate_prompts"):
        if getattr(settings, key):
            manifest[key] = getattr(settings, key)
    return manifest
