"""Read public benchmarks in the form in which they were released.

`recognise` names a benchmark by its columns. `as_judgements` then converts its human judgements
to tastebook's layout, and `as_predictions` the output of its own scoring scripts. Benchmarks of
rankings are expanded to pairs in `rankings`.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.columns import TEXT
from tastebook.core.errors import InputError, pluralise
from tastebook.io import keys, names, rankings, values
from tastebook.io.file_spec import File
from tastebook.io.rankings import text_id
from tastebook.io.table import SOURCE, Judgements, Log, Table

# The columns by which each benchmark is recognised. "a|b" means either of the two.
_SIGNATURES = {
    "PAM∃LA": "participant_id image_id original_score image_metadata|user_demographics",
    "Pick-a-Pic": "ranking_id image_0_uid image_1_uid label_0 label_1",
    "ImageRewardDB": "id prompt generations ranking",
    "ImageReward scores": "id prompt ranking rewards",
    "HPD v2": "prompt image_path|file_path rank|raw_annotations|human_preference",
    "ImageRewardDB's metadata": "prompt_id image_path rank",
    "HPDv3": "prompt path1 path2 model1 model2",
    "GenAI-Arena": "prompt|instruct_prompt left_model right_model vote_type",
    "GenAI-Arena judge results": "idx model_vote human_vote",
}
_JUDGED = "test_v1"
"""The split of GenAI-Bench that judges are run on. A judge's `idx` is a row number within it."""


def _has_signature(table: Table, signature: str) -> bool:
    """Say whether a table has each column of a signature, in which a|b means either."""
    for alternatives in signature.split():
        if not any(column in table for column in alternatives.split("|")):
            return False
    return True


def recognise(table: Table, file: File) -> str | None:
    """Return the name of the benchmark that a table comes from, or None."""
    if file.columns:  # the user wants it read as an ordinary table
        return None
    for name, signature in _SIGNATURES.items():
        if _has_signature(table, signature) and not _is_ordinary(name, table):
            return name
    return None


def _is_ordinary(name: str, table: Table) -> bool:
    """Say whether a table only happens to have a benchmark's columns."""
    if name == "HPD v2":  # it has a list of images in each row
        images = table.frame["image_path" if "image_path" in table else "file_path"]
        return isinstance(images.iloc[0], str)
    if name == "ImageRewardDB's metadata":
        return any(
            names.means(column, "rating") or names.means(column, "user_id")
            for column in table.columns
        )
    return name == "HPDv3" and "label" in table


def named_by_split(name: str, paths: list[str]) -> bool:
    """Say whether a benchmark's file names say their split."""
    versions = {_JUDGED in Path(path).name for path in paths}
    return name in ("PAM∃LA", "Pick-a-Pic") or (name == "GenAI-Arena" and len(versions) > 1)


def _with(table: Table, columns: dict[str, Any], carried: tuple[str, ...] = ("split",)) -> Table:
    """Return a table of the same rows with these columns, and those of `carried` that it has."""
    kept = table.frame[table.frame.columns.intersection([SOURCE, *carried])]
    # Row numbers repeat where files were joined, so a Series must not be aligned by its index.
    arrays = {name: getattr(cells, "array", cells) for name, cells in columns.items()}
    return table.having(kept.assign(**arrays))


def _prompts(table: Table, column: str, row_keys: Any) -> dict[str, Any]:
    """Return the columns `prompt` and `prompt_id`, or none if the table has no prompts.

    A blank prompt says nothing of which rows belong together, so its ID is made from `row_keys`.
    """
    if column not in table:
        return {}
    prompts = values.code(table.frame[column], table.name)
    if not len(prompts.values):
        return {}
    hashed = np.array([*map(text_id, prompts.values), ""], dtype=object)[prompts.codes]
    stand_ins = [f"none:{key}" for key in row_keys]
    return {"prompt": prompts.text(), "prompt_id": np.where(prompts.codes < 0, stand_ins, hashed)}


def _spread(table: Table, column: str) -> dict[str, Any]:
    """Return a column for each key of a column of objects."""
    if column not in table:
        return {}
    objects = [cell if isinstance(cell, dict) else {} for cell in table.frame[column]]
    return dict(pd.DataFrame(objects, dtype=object).items())


def _files(table: Table) -> tuple[str, ...]:
    """Return the absolute paths of the files that a table was read from."""
    paths = table.frame[SOURCE].unique() if SOURCE in table else [table.name]
    return tuple(str(Path(path).absolute()) for path in paths)


def _pamela(table: Table) -> Judgements:
    """Return PAM∃LA's ratings, each of which repeats its rater's and its image's attributes."""
    frame = table.frame
    user_ids = {"user_id": frame["participant_id"]}
    item_ids = {"item_id": frame["image_id"]}
    item_columns = _spread(table, "image_metadata") | item_ids
    if "image_path" in table:
        item_columns["image"] = frame["image_path"]
    items = _with(table, item_columns, carried=())
    items = items.having(items.frame.assign(**_prompts(items, "prompt", frame["image_id"])))
    users = _with(table, _spread(table, "user_demographics") | user_ids, carried=())
    ratings = _with(table, user_ids | item_ids | {"rating": frame["original_score"]})
    judgements = Judgements(ratings, "ratings", users=[users], items=[items])
    if "image_path" not in table:
        return judgements

    # The release names an image's generator only in the name of its file.
    paths = values.as_typed(frame["image_path"], table.name).text()
    generator = np.where(paths.str.contains(r"NanoBananaPro[^/]*$"), "NanoBananaPro", "Flux 2")
    if "generator" not in items:
        items.frame.insert(0, "generator", np.where(paths == "", "", generator))
    parents = Path(_files(table)[0]).parents
    # A "folder" that is a file is the zip that the ratings were read from.
    judgements.archives = tuple(str(parent) for parent in parents if parent.is_file())
    for folder in parents:
        # Unlike Path.is_file, this never raises for an odd name.
        if os.path.isfile(folder / paths[0]):  # noqa: PTH113
            judgements.images = folder
            break
    return judgements


def generators(pairs: Table, table: Table, column_a: str, column_b: str, log: Log) -> list[Table]:
    """Return a list of one table, with each image's generator, or [] if `table` names none."""
    if column_a not in table or column_b not in table:
        return []
    sides = []
    for role, column in (("item_a", column_a), ("item_b", column_b)):
        side = {"item_id": pairs.frame[role], "generator": table.frame[column]}
        sides.append(_with(table, side, carried=()).frame)
    items = pd.concat(sides).drop_duplicates(["item_id", "generator"])
    conflicting = items["item_id"].duplicated(keep=False)
    if conflicting.any():
        images = pluralise(items["item_id"][conflicting].nunique(), "image")
        message = (
            f"The data names two different generators for {images}. Such an image counts as having "
            "no known generator."
        )
        log.add("note", "two_generators", message)
    return [table.having(items.assign(generator=items["generator"].mask(conflicting)))]


def _pickapic(table: Table, log: Log) -> Judgements:
    """Return Pick-a-Pic's pairs, whose two labels are each side's share of the vote."""
    frame = table.frame
    share_a = values.numbers(table, "label_0")
    share_b = values.numbers(table, "label_1")
    bad = np.flatnonzero(~np.isin(share_a, [0, 0.5, 1]) | (share_a + share_b != 1))
    if len(bad):
        raise InputError(
            f"{table.where(bad[0])}: label_0 and label_1 must be 1 and 0, 0 and 1, or 0.5 each. "
            "Correct them."
        )
    columns = {
        "pair_id": frame["ranking_id"],
        "item_a": frame["image_0_uid"],
        "item_b": frame["image_1_uid"],
        "label": np.select([share_a > share_b, share_a < share_b], ["a", "b"], "tie"),
    }
    columns |= _prompts(table, "caption", frame["ranking_id"])
    pairs = _with(table, columns, carried=("split", "user_id"))
    n_identical = int((frame["image_0_uid"] == frame["image_1_uid"]).sum())
    if n_identical:
        message = (
            f"{pluralise(n_identical, 'pair')} show one image on both sides. They are scored as "
            "given."
        )
        log.add("note", "identical_images", message)
    return Judgements(
        pairs,
        "pairs",
        items=generators(pairs, table, "model_0", "model_1", log),
        archives=_files(table) if "jpg_0" in table.opaque else (),
    )


def _arena_vote_ids(table: Table) -> pd.Index:
    """Return each vote's `idx`, or else its position from 0, which a judge's results call `idx`."""
    has_judged_split = "split" in table and _JUDGED in set(table.frame["split"])
    if "idx" in table:
        ids = values.ids(table, "idx").text()
    elif has_judged_split:
        split = table.frame["split"]
        ids = pd.Index(split.groupby(split.to_numpy()).cumcount().astype(TEXT))
    else:
        ids = pd.RangeIndex(len(table)).astype(TEXT)
    if not has_judged_split:
        return ids
    # Only the judged split keeps bare numbers, so that a judge's `idx` matches no other.
    split = table.frame["split"]
    return ids.where(split.array == _JUDGED, pd.Index(split, dtype=TEXT) + ":" + ids)


def _arena(table: Table, label_column: str, log: Log) -> Judgements:
    """Return GenAI-Arena's votes. Its images have no IDs, so each is named after its vote."""
    pair_ids = _arena_vote_ids(table)
    columns = {
        "pair_id": pair_ids,
        "item_a": pair_ids + ":left",
        "item_b": pair_ids + ":right",
        "label": table.frame[label_column],
    }
    prompt_column = "prompt" if "prompt" in table else "instruct_prompt"
    pairs = _with(table, columns | _prompts(table, prompt_column, pair_ids))
    items = generators(pairs, table, "left_model", "right_model", log)
    return Judgements(pairs, "pairs", items=items)


def is_arena(item_ids: pd.Index) -> bool:
    """Return whether these are the IDs that reading GenAI-Arena's votes gives to its images."""
    return bool(item_ids.str.endswith((":left", ":right")).all())


def _hpd_v3(table: Table, log: Log) -> Judgements:
    """Return HPDv3's pairs, in which the first image is always the winner."""
    columns = {"item_a": table.frame["path1"], "item_b": table.frame["path2"], "label": "a"}
    pairs = _with(table, columns | _prompts(table, "prompt", table.frame["path1"]))
    return Judgements(pairs, "pairs", items=generators(pairs, table, "model1", "model2", log))


def as_judgements(name: str, table: Table, file: File, log: Log) -> Judgements:
    """Return the human judgements in a table of the benchmark that `recognise` named."""
    log.add("note", "benchmark", f"{log.file} was read as {name}.")
    match name:
        case "PAM∃LA":
            return _pamela(table)
        case "Pick-a-Pic":
            return _pickapic(table, log)
        case "ImageRewardDB":
            return Judgements(rankings.imagereward(table), "pairs")
        case "ImageRewardDB's metadata":
            return Judgements(rankings.imagereward_rows(table), "pairs")
        case "HPD v2":
            return Judgements(
                rankings.hpd_v2(table, log, by_rater=file.layout == "raw_annotations"), "pairs"
            )
        case "HPDv3":
            return _hpd_v3(table, log)
        case "GenAI-Arena":
            return _arena(table, "vote_type", log)
        case "GenAI-Arena judge results":
            return _arena(table, "human_vote", log)
    raise InputError(
        f"{table.name}: is a scorer's output, whose ranking is the model's own. "
        "Pass it with --pred, and "
        "ImageRewardDB's test.json with --gold."
    )


def as_predictions(table: Table, file: File) -> Table | None:
    """Return the predictions in a benchmark's own format for them, or None for any other table."""
    if file.columns:
        return None
    if "id" in table and "rewards" in table:
        return rankings.imagereward_scores(table)
    if recognise(table, file) == "GenAI-Arena judge results":
        columns = {"pair_id": table.frame["idx"], "label": table.frame["model_vote"]}
        prompts = table.frame.filter(["prompt", "instruct_prompt"])
        if prompts.size:
            columns["prompt"] = prompts.iloc[:, 0]
        return _with(table, columns, carried=("correct", *table.given))
    if "info" in table:  # HPDv3's scorer
        flat = keys.flattened(table)
        headers = {
            "item_a": "path1",
            "item_b": "path2",
            "score_a": "reward_1",
            "score_b": "reward_2",
        }
        if all(header in flat for header in headers.values()):
            columns = {role: flat.frame[header] for role, header in headers.items()}
            return _with(table, columns, carried=table.given)
    return None
