"""Run a judge that takes a pair, in both orders."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.columns import LABELS
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError
from tastebook.core.findings import Finding
from tastebook.core.outside import outside_code
from tastebook.predictors.images import ImageFiles
from tastebook.predictors.protocol import as_scores
from tastebook.predictors.rewards import asked_of
from tastebook.predictors.work import Shard, Work
from tastebook.study.values import label_code

_WORDS = np.array([*LABELS, "both_good", "unreadable"])


def as_judge(model: Any) -> Callable[..., Any] | None:
    """A method `compare`, or a function that needs three arguments."""
    if hasattr(model, "compare") or hasattr(model, "score_batch"):
        return getattr(model, "compare", None)
    try:
        parameters = inspect.signature(model).parameters.values()
    except (TypeError, ValueError):
        return None
    return (
        model
        if sum(one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters) == 3
        else None
    )


def judge_work(judge: Callable[..., Any], dataset: Dataset, name: str, shard: Shard) -> Work:
    if dataset.info.kind != "pairs":
        raise InputError(f"{name} takes a pair, but {dataset.name} has ratings. List the model's `datasets`.")
    pair, item, prompts = asked_of(dataset, shard)
    files, first, second = ImageFiles(dataset, item), item, np.roll(item, len(pair))
    asked = np.flatnonzero((np.arange(len(item)) < len(pair)) | (first != second))

    def step(i: int) -> Floats:
        """A verdict's code, or two scores."""
        images = [files.paths[side[asked[i]]] for side in (first, second)]
        with outside_code(name):
            answer = judge(str(prompts[asked[i]]), *images)
        return (
            np.array([label_code(answer or "")], dtype=float)
            if isinstance(answer, str | None)
            else as_scores(answer, images, name)
        )

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        if len({len(output) for output in outputs}) > 1:
            raise InputError(f"{name} gave verdicts for some pairs and scores for others. Give one kind throughout.")
        found, ids = np.array(outputs), dataset.items.index
        table = pd.DataFrame(
            {
                "pair_id": dataset.pair_ids[np.tile(pair, 2)[asked]],
                "item_a": ids[first[asked]],
                "item_b": ids[second[asked]],
            }
        )
        columns = (
            {"label": _WORDS[found[:, 0].astype(int)]}
            if found.shape[1] == 1
            else {"score_a": found[:, 0], "score_b": found[:, 1]}
        )
        return table.assign(**columns), []

    # Two different judges often give the same verdict, so it takes more pairs to tell them apart.
    return Work(len(asked), step, finish, files, rechecks=32)
