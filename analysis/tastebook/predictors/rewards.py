"""Run the models that know nothing about the user.

A reward model scores one image for a prompt, an embedder turns an image into a vector, and a judge
compares two images. Such models are slow, so each distinct input is given to them once. An image
that a reward model or an embedder cannot read gets a warning, and does not end the run.

Each function named `*_work` returns a `Work`: numbered steps for the caller to run, and a function
that makes a table of their outputs. A shard is one part of a job that is divided between processes.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import LABELS
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED, Finding
from tastebook.core.images import open_image
from tastebook.core.outside import outside_code
from tastebook.io.values import label_code
from tastebook.predictors.images import ImageFiles
from tastebook.predictors.protocol import Shard, Work, as_scores

_VERDICT_NAMES = np.array([*LABELS, "both_good", "unreadable"])
_JUDGE_ARGUMENTS = 3  # a prompt and two images


class _ToScore(NamedTuple):
    """What a model must score. For pairs, `items` has every side a and then every side b."""

    keys: Ints
    """The codes of the pairs, or for ratings those of the items."""
    items: Ints
    prompts: np.ndarray
    """The prompt that goes with each of `items`."""


def _to_score(dataset: Dataset, shard: Shard) -> _ToScore:
    """Return one shard of the inputs in the scored splits, and in any that tunes the tie rule."""
    info = dataset.info
    splits = [
        rows
        for split, rows in dataset.splits.items()
        if split in info.scored or split == info.tie_threshold
    ]
    if "prompt" in dataset.items:
        item_prompts = dataset.items["prompt"].to_numpy()
    else:
        item_prompts = np.full(len(dataset.items), "")

    key_of_row = np.concatenate([rows.columns.get("pair", rows["item"]) for rows in splits])
    keys, first_rows = np.unique(key_of_row, return_index=True)
    in_shard = shard.of(len(keys))
    keys = keys[in_shard]
    first_rows = first_rows[in_shard]
    if info.kind == "ratings":
        return _ToScore(keys, items=keys, prompts=item_prompts[keys])

    side_a = np.concatenate([rows["item"] for rows in splits])[first_rows]
    side_b = np.concatenate([rows["item_b"] for rows in splits])[first_rows]
    items = np.concatenate([side_a, side_b])
    if dataset.pair_prompts is None:
        return _ToScore(keys, items, item_prompts[items])
    return _ToScore(keys, items, np.tile(dataset.pair_prompts[keys], 2))


def _readable(path: str) -> bool:
    try:
        open_image(path)
    except OSError:
        return False
    return True


def _batched(
    call: Callable[[Ints], Floats], images: list[str], batch_size: int
) -> tuple[int, Callable[[int], Floats]]:
    """Cut the images into batches, and return their number and a function that runs one.

    `call` takes positions in `images`, and returns a row for each. A batch that fails is tried
    again without its unreadable images, whose rows are NaN.
    """

    def step(i: int) -> Floats:
        batch = np.arange(i * batch_size, min((i + 1) * batch_size, len(images)))
        try:
            return call(batch)
        except Exception as error:
            readable = np.array([_readable(images[position]) for position in batch])
            if readable.all() or isinstance(error.__cause__, SystemExit):
                raise  # the images are not to blame
        if not readable.any():
            return np.full((len(batch), 1), np.nan)
        retried = call(batch[readable])
        outputs = np.full((len(batch), retried.shape[1]), np.nan)
        outputs[readable] = retried
        return outputs

    return math.ceil(len(images) / batch_size), step


def _unreadable(
    dataset: Dataset, images: list[str], failed: Ints, items: Ints, name: str
) -> list[Finding]:
    """Return a warning that names the items whose images cannot be read, if there are any.

    `failed` has the positions in `images` that got no output, and `items` each image's item.
    """
    unreadable = [position for position in failed if not _readable(images[position])]
    if not unreadable:
        return []
    if len(failed) == len(images):
        raise InputError(
            f"{name} failed on every image, and none can be read, e.g. {quoted(images[:2])}. "
            "Give the items table an image column, or name their folder with `images` or --images."
        )
    item_ids = list(dict.fromkeys(dataset.items.index[items[unreadable]]))
    message = (
        f"The images of {pluralise(len(item_ids), 'item')} cannot be read, and have no "
        f"prediction: {quoted(item_ids, 50)}."
    )
    return [Finding("warning", "unreadable_image", dataset.name, None, message)]


def reward_work(model: Any, dataset: Dataset, name: str, batch_size: int, shard: Shard) -> Work:
    """Return the work of scoring each distinct (prompt, image) with a reward model."""
    pairs, items, item_prompts = _to_score(dataset, shard)
    files = ImageFiles(dataset, items)
    item_paths = np.array(files.paths)[items]
    input_of_item, inputs = pd.MultiIndex.from_arrays([item_prompts, item_paths]).factorize()
    prompts = [str(prompt) for prompt in inputs.get_level_values(0)]
    images = [str(path) for path in inputs.get_level_values(1)]
    takes_batches = hasattr(model, "score_batch")

    def call(batch: Ints) -> Floats:
        batch_prompts = [prompts[position] for position in batch]
        batch_images = [images[position] for position in batch]
        with outside_code(name):
            if takes_batches:
                # The model gets a copy of the list, which it is free to change.
                output = model.score_batch(batch_prompts, list(batch_images))
            else:
                output = model(batch_prompts[0], batch_images[0])
        return as_scores(output, batch_images, name)[:, None]

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        scores = np.concatenate(outputs)[:, 0]
        failed = np.flatnonzero(np.isnan(scores))
        _, first_use = np.unique(input_of_item, return_index=True)
        findings = _unreadable(dataset, images, failed, items[first_use], name)
        without_prompt = prompts.count("")
        if without_prompt:
            message = (
                f"{pluralise(without_prompt, 'image')} had no prompt, so the model was given an "
                f"empty one.{UNPUBLISHED}Add a prompt column."
            )
            findings.append(Finding("warning", "no_prompt", dataset.name, None, message))

        item_scores = scores[input_of_item]
        if dataset.info.kind == "pairs":
            score_a, score_b = item_scores.reshape(2, -1)
            columns = {"pair_id": dataset.pair_ids[pairs], "score_a": score_a, "score_b": score_b}
        else:
            columns = {"item_id": dataset.items.index[items], "score": item_scores}
        return pd.DataFrame(columns), findings

    steps, step = _batched(call, images, batch_size if takes_batches else 1)
    return Work(steps, step, finish, keeps=files)


def embedding_work(model: Any, dataset: Dataset, name: str, batch_size: int, shard: Shard) -> Work:
    """Return the work of embedding every item, those in train too."""
    if not hasattr(model, "embed_batch"):
        raise InputError(
            f"{name} has no embed_batch(images), which --embed needs. "
            "Use --clip, or add the method."
        )
    items = np.arange(len(dataset.items))[shard.of(len(dataset.items))]
    files = ImageFiles(dataset, items)
    image_of_item, distinct_paths = pd.factorize(pd.Index(files.paths)[items])
    images = list(distinct_paths)

    def call(batch: Ints) -> Floats:
        with outside_code(name):
            vectors = model.embed_batch([images[position] for position in batch])
            return np.asarray(vectors, dtype=float).reshape(len(batch), -1)

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        # A batch with no readable image gave a single column of NaN.
        width = max(output.shape[1] for output in outputs)
        widened = [np.broadcast_to(output, (len(output), width)) for output in outputs]
        vectors = np.concatenate(widened)
        failed = np.isnan(vectors).any(axis=1)
        _, first_use = np.unique(image_of_item, return_index=True)
        findings = _unreadable(dataset, images, np.flatnonzero(failed), items[first_use], name)
        table = pd.DataFrame(
            {
                "item_id": dataset.items.index[items],
                "embedding": list(vectors[image_of_item].astype(np.float32)),
            }
        )
        return table[~np.take(failed, image_of_item)], findings

    steps, step = _batched(call, images, batch_size)
    return Work(steps, step, finish, keeps=files)


def as_judge(model: Any) -> Callable[..., Any] | None:
    """Return a model's function that compares two images, or None if it is no judge.

    A judge has a method `compare`, or is a function that needs three arguments.
    """
    if hasattr(model, "compare"):
        return model.compare
    if hasattr(model, "score_batch"):
        return None
    try:
        parameters = inspect.signature(model).parameters.values()
    except (TypeError, ValueError):
        return None
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    required = [
        parameter
        for parameter in parameters
        if parameter.kind in positional and parameter.default is parameter.empty
    ]
    return model if len(required) == _JUDGE_ARGUMENTS else None


def judge_work(judge: Callable[..., Any], dataset: Dataset, name: str, shard: Shard) -> Work:
    """Return the work of asking a judge about each pair in both orders, to show position bias."""
    if dataset.info.kind != "pairs":
        raise InputError(
            f"{name} takes a pair, but {dataset.name} has ratings. List the model's `datasets`."
        )
    pairs, items, prompts = _to_score(dataset, shard)
    files = ImageFiles(dataset, items)

    # The first half of these are the pairs as people saw them, and the second half are swapped.
    shown_first = items
    shown_second = np.roll(items, len(pairs))
    is_original = np.arange(len(items)) < len(pairs)
    # An image that is paired with itself has only one order.
    questions = np.flatnonzero(is_original | (shown_first != shown_second))

    def step(i: int) -> Floats:
        """Return a verdict's code, or two scores."""
        question = questions[i]
        images = [files.paths[shown_first[question]], files.paths[shown_second[question]]]
        with outside_code(name):
            answer = judge(str(prompts[question]), *images)
        if answer is None:
            answer = ""  # which counts as an unreadable verdict
        if isinstance(answer, str):
            return np.array([label_code(answer)], dtype=float)
        return as_scores(answer, images, name)

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        if len({len(output) for output in outputs}) > 1:
            raise InputError(
                f"{name} gave verdicts for some pairs and scores for others. "
                "Give one kind throughout."
            )
        answers = np.array(outputs)
        table = pd.DataFrame(
            {
                "pair_id": dataset.pair_ids[np.tile(pairs, 2)[questions]],
                "item_a": dataset.items.index[shown_first[questions]],
                "item_b": dataset.items.index[shown_second[questions]],
            }
        )
        if answers.shape[1] == 1:
            return table.assign(label=_VERDICT_NAMES[answers[:, 0].astype(int)]), []
        return table.assign(score_a=answers[:, 0], score_b=answers[:, 1]), []

    # Two different judges often give the same verdict, so it takes more pairs to tell them apart.
    return Work(len(questions), step, finish, keeps=files, rechecks=32)
