"""Run a reward model, an embedder or a judge: once for each distinct input."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import LABELS
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import Finding
from tastebook.core.images import open_image
from tastebook.core.outside import outside_code
from tastebook.io.values import label_code
from tastebook.predictors.images import ImageFiles
from tastebook.predictors.protocol import Shard, Work, as_scores


def _readable(path: str) -> bool:
    try:
        open_image(path)
    except OSError:
        return False
    return True


def _batched(
    call: Callable[[Ints], Floats], images: list[str], batch_size: int
) -> tuple[int, Callable[[int], Floats]]:
    """Cut inputs into steps that return a row an input. A batch that fails is retried without its unreadable images."""

    def step(i: int) -> Floats:
        batch = np.arange(i * batch_size, min((i + 1) * batch_size, len(images)))
        try:
            return call(batch)
        except Exception as error:
            readable = np.array([_readable(images[at]) for at in batch])
            if readable.all() or isinstance(error.__cause__, SystemExit):
                raise
        found = call(batch[readable]) if readable.any() else np.empty((0, 1))
        outputs = np.full((len(batch), found.shape[1]), np.nan)
        outputs[readable] = found
        return outputs

    return -(-len(images) // batch_size), step


def _unreadable(
    dataset: Dataset, images: list[str], failed: Ints, item: Ints, name: str
) -> list[Finding]:
    """Name the items whose images failed. `item` is each input's item."""
    bad = list(
        dict.fromkeys(dataset.items.index[item[at]] for at in failed if not _readable(images[at]))
    )
    if bad and len(failed) == len(images):
        raise InputError(
            f"{name} failed on every image, and none can be read, e.g. {quoted(images[:2])}. "
            "Give the items table an image column, or name their folder with `images` or --images."
        )
    message = f"The images of {pluralise(len(bad), 'item')} cannot be read, and have no prediction: {quoted(bad, 50)}."
    return [Finding("warning", "unreadable_image", dataset.name, None, message)] if bad else []


def asked_of(dataset: Dataset, shard: Shard) -> tuple[Ints, Ints, np.ndarray]:
    """What the scored splits, and any that tunes the tie threshold, need: pairs, items and the items' prompts.

    For pairs, the items are those on side a and then those on side b.
    """
    info = dataset.info
    splits = [
        rows
        for split, rows in dataset.splits.items()
        if split in info.scored or split == info.tie_threshold
    ]
    prompts = (
        dataset.items["prompt"].to_numpy()
        if "prompt" in dataset.items
        else np.full(len(dataset.items), "")
    )
    keys, first = np.unique(
        np.concatenate([rows.columns.get("pair", rows["item"]) for rows in splits]),
        return_index=True,
    )
    keys, first = keys[shard.of(len(keys))], first[shard.of(len(keys))]
    if info.kind == "ratings":
        return keys, keys, prompts[keys]
    item = np.concatenate(
        [np.concatenate([rows[side] for rows in splits])[first] for side in ("item", "item_b")]
    )
    return (
        keys,
        item,
        prompts[item] if dataset.pair_prompts is None else np.tile(dataset.pair_prompts[keys], 2),
    )


def reward_work(model: Any, dataset: Dataset, name: str, batch_size: int, shard: Shard) -> Work:
    pair, item, shown = asked_of(dataset, shard)
    files = ImageFiles(dataset, item)
    which, inputs = pd.MultiIndex.from_arrays([shown, np.array(files.paths)[item]]).factorize()
    texts, images = ([str(value) for value in inputs.get_level_values(level)] for level in (0, 1))
    batches = hasattr(model, "score_batch")

    def call(batch: Ints) -> Floats:
        with outside_code(name):
            if batches:
                output = model.score_batch(
                    [texts[at] for at in batch], [images[at] for at in batch]
                )
            else:
                output = model(texts[batch[0]], images[batch[0]])
        return as_scores(output, [images[at] for at in batch], name)[:, None]

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        scores = np.concatenate(outputs)[:, 0]
        first_use = np.unique(which, return_index=True)[1]
        found = _unreadable(
            dataset, images, np.flatnonzero(np.isnan(scores)), item[first_use], name
        )
        if blank := texts.count(""):
            message = f"{pluralise(blank, 'image')} had no prompt, so the model was given an empty one. Add a prompt column."
            found.append(Finding("warning", "no_prompt", dataset.name, None, message))
        if dataset.info.kind == "pairs":
            a, b = scores[which].reshape(2, -1)
            return pd.DataFrame(
                {"pair_id": dataset.pair_ids[pair], "score_a": a, "score_b": b}
            ), found
        return pd.DataFrame({"item_id": dataset.items.index[item], "score": scores[which]}), found

    return Work(*_batched(call, images, batch_size if batches else 1), finish, files)


def embedding_work(model: Any, dataset: Dataset, name: str, batch_size: int, shard: Shard) -> Work:
    """Embed every item, those in train too."""
    if not hasattr(model, "embed_batch"):
        raise InputError(
            f"{name} has no embed_batch(images), which --embed needs. Use --clip, or add the method."
        )
    files = ImageFiles(dataset, item := np.arange(len(dataset.items))[shard.of(len(dataset.items))])
    which, distinct = pd.factorize(pd.Index(files.paths)[item])
    images = list(distinct)

    def call(batch: Ints) -> Floats:
        with outside_code(name):
            return np.asarray(model.embed_batch([images[at] for at in batch]), dtype=float).reshape(
                len(batch), -1
            )

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        width = max(output.shape[1] for output in outputs)
        vectors = np.concatenate(
            [np.broadcast_to(output, (len(output), width)) for output in outputs]
        )
        failed = np.isnan(vectors).any(axis=1)
        found = _unreadable(
            dataset,
            images,
            np.flatnonzero(failed),
            item[np.unique(which, return_index=True)[1]],
            name,
        )
        table = pd.DataFrame(
            {
                "item_id": dataset.items.index[item],
                "embedding": list(vectors[which].astype(np.float32)),
            }
        )
        return table[~failed[which]], found

    return Work(*_batched(call, images, batch_size), finish, files)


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
        if sum(
            one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters
        )
        == 3
        else None
    )


def judge_work(judge: Callable[..., Any], dataset: Dataset, name: str, shard: Shard) -> Work:
    if dataset.info.kind != "pairs":
        raise InputError(
            f"{name} takes a pair, but {dataset.name} has ratings. List the model's `datasets`."
        )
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
            raise InputError(
                f"{name} gave verdicts for some pairs and scores for others. Give one kind throughout."
            )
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
