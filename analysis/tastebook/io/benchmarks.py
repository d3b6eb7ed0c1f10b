"""Benchmarks as they were released, recognised by their columns."""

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
"""The set of GenAI-Bench whose rows a judge's `idx` counts."""


def recognise(table: Table, file: File) -> str | None:
    """Declared columns mean that the user wants the table read as an ordinary one."""
    for name, signature in () if file.columns else _SIGNATURES.items():
        fits = all(
            any(column in table for column in either.split("|")) for either in signature.split()
        )
        if fits and not _is_ordinary(name, table):
            return name
    return None


def _is_ordinary(name: str, table: Table) -> bool:
    """Whether a table only happens to have a benchmark's columns."""
    if name == "HPD v2":
        return isinstance(
            table.frame["image_path" if "image_path" in table else "file_path"].iloc[0], str
        )
    if name == "ImageRewardDB's metadata":
        return any(
            names.means(column, role) for column in table.columns for role in ("rating", "user_id")
        )
    return name == "HPDv3" and "label" in table


def named_by_split(name: str, paths: list[str]) -> bool:
    """Whether a benchmark's file names say their split."""
    versions = {_JUDGED in Path(path).name for path in paths}
    return name in ("PAM∃LA", "Pick-a-Pic") or (name == "GenAI-Arena" and len(versions) > 1)


def _with(table: Table, columns: dict[str, Any], carried: tuple[str, ...] = ("split",)) -> Table:
    kept = table.frame[table.frame.columns.intersection([SOURCE, *carried])]
    return table.having(
        kept.assign(**{name: getattr(cells, "array", cells) for name, cells in columns.items()})
    )


def _prompts(table: Table, column: str, otherwise: Any) -> dict[str, Any]:
    """A blank prompt says nothing of which rows belong together, so each is a cluster by itself."""
    prompt = values.code(table.frame[column], table.name) if column in table else None
    if prompt is None or not len(prompt.values):
        return {}
    hashed = np.array([*map(text_id, prompt.values), ""], dtype=object)[prompt.codes]
    return {
        "prompt": prompt.text(),
        "prompt_id": np.where(prompt.codes < 0, [f"none:{key}" for key in otherwise], hashed),
    }


def _spread(table: Table, column: str) -> dict[str, Any]:
    """The keys of a column of objects, as columns."""
    cells = table.frame[column] if column in table else ()
    return dict(
        pd.DataFrame(
            [cell if isinstance(cell, dict) else {} for cell in cells], dtype=object
        ).items()
    )


def _files(table: Table) -> tuple[str, ...]:
    return tuple(
        str(Path(name).absolute())
        for name in (table.frame[SOURCE].unique() if SOURCE in table else [table.name])
    )


def _pamela(table: Table) -> Judgements:
    frame = table.frame
    user, item = {"user_id": frame["participant_id"]}, {"item_id": frame["image_id"]}
    items = _with(
        table,
        _spread(table, "image_metadata")
        | item
        | ({"image": frame["image_path"]} if "image_path" in table else {}),
        (),
    )
    items = items.having(items.frame.assign(**_prompts(items, "prompt", frame["image_id"])))
    users = _with(table, _spread(table, "user_demographics") | user, ())
    found = Judgements(
        _with(table, user | item | {"rating": frame["original_score"]}), "ratings", [users], [items]
    )
    if "image_path" in table:
        paths = values.as_typed(frame["image_path"], table.name).text()
        generator = np.where(paths.str.contains(r"NanoBananaPro[^/]*$"), "NanoBananaPro", "Flux 2")
        if "generator" not in items:
            items.frame.insert(0, "generator", np.where(paths == "", "", generator))
        file = Path(_files(table)[0])
        found.archives = tuple(str(archive) for archive in file.parents if archive.is_file())
        found.images = next(
            (folder for folder in file.parents if os.path.isfile(folder / paths[0])), None
        )  # noqa: PTH113
    return found


def generators(pairs: Table, table: Table, a: str, b: str, log: Log) -> list[Table]:
    if a not in table or b not in table:
        return []
    sides = [
        _with(table, {"item_id": pairs.frame[item], "generator": table.frame[model]}, ()).frame
        for item, model in (("item_a", a), ("item_b", b))
    ]
    items = pd.concat(sides).drop_duplicates(["item_id", "generator"])
    if (twice := items["item_id"].duplicated(keep=False)).any():
        message = (
            f"Two generators are named for {pluralise(items['item_id'][twice].nunique(), 'image')}, which counts as "
            "none given."
        )
        log.add("note", "two_generators", message)
    return [table.having(items.assign(generator=items["generator"].mask(twice)))]


def _pickapic(table: Table, log: Log) -> Judgements:
    frame, first, second = (
        table.frame,
        values.numbers(table, "label_0"),
        values.numbers(table, "label_1"),
    )
    if len(bad := np.flatnonzero(~np.isin(first, [0, 0.5, 1]) | (first + second != 1))):
        raise InputError(
            f"{table.where(bad[0])}: label_0 and label_1 must be 1 and 0, 0 and 1, or 0.5 each. Correct them."
        )
    columns = {
        "pair_id": frame["ranking_id"],
        "item_a": frame["image_0_uid"],
        "item_b": frame["image_1_uid"],
    }
    columns["label"] = np.select([first > second, first < second], ["a", "b"], "tie")
    pairs = _with(
        table, columns | _prompts(table, "caption", frame["ranking_id"]), ("split", "user_id")
    )
    if same := int((frame["image_0_uid"] == frame["image_1_uid"]).sum()):
        log.add(
            "note",
            "identical_images",
            f"{pluralise(same, 'pair')} show one image on both sides. They are scored as given.",
        )
    return Judgements(
        pairs,
        "pairs",
        items=generators(pairs, table, "model_0", "model_1", log),
        archives=_files(table) if "jpg_0" in table.opaque else (),
    )


def _arena(table: Table, label: str, log: Log) -> Judgements:
    """A vote is known by its `idx`, or else by its position from 0, which is what a judge's results call `idx`."""
    pair = (
        values.ids(table, "idx").text()
        if "idx" in table
        else pd.RangeIndex(len(table)).astype(TEXT)
    )
    if "split" in table and _JUDGED in set(split := table.frame["split"]):
        pair = (
            pair
            if "idx" in table
            else pd.Index(split.groupby(split.to_numpy()).cumcount().astype(TEXT))
        )
        pair = pair.where(split.array == _JUDGED, pd.Index(split, dtype=TEXT) + ":" + pair)
    columns = {
        "pair_id": pair,
        "item_a": pair + ":left",
        "item_b": pair + ":right",
        "label": table.frame[label],
    }
    pairs = _with(
        table, columns | _prompts(table, "prompt" if "prompt" in table else "instruct_prompt", pair)
    )
    return Judgements(
        pairs, "pairs", items=generators(pairs, table, "left_model", "right_model", log)
    )


def is_arena(item_ids: pd.Index) -> bool:
    """Return whether these are the IDs that reading GenAI-Arena's votes gives to its images."""
    return bool(item_ids.str.endswith((":left", ":right")).all())


def _hpd_v3(table: Table, log: Log) -> Judgements:
    columns = {"item_a": table.frame["path1"], "item_b": table.frame["path2"], "label": "a"}
    pairs = _with(table, columns | _prompts(table, "prompt", table.frame["path1"]))
    return Judgements(pairs, "pairs", items=generators(pairs, table, "model1", "model2", log))


def as_judgements(name: str, table: Table, file: File, log: Log) -> Judgements:
    log.add("note", "benchmark", f"{log.file}: read as {name}.")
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
        f"{table.name}: is a scorer's output, whose ranking is the model's own. Pass it with --pred, and "
        "ImageRewardDB's test.json with --gold."
    )


def as_predictions(table: Table, file: File) -> Table | None:
    """Return None unless the table is a benchmark's own format for predictions."""
    if not file.columns and all(column in table for column in ("id", "rewards")):
        return rankings.imagereward_scores(table)
    if recognise(table, file) == "GenAI-Arena judge results":
        prompts = table.frame.filter(["prompt", "instruct_prompt"])
        prompt = {"prompt": prompts.iloc[:, 0]} if prompts.size else {}
        return _with(
            table,
            {"pair_id": table.frame["idx"], "label": table.frame["model_vote"]} | prompt,
            ("correct", *table.given),
        )
    sides = {
        "item_a": "path1",
        "item_b": "path2",
        "score_a": "reward_1",
        "score_b": "reward_2",
    }  # HPDv3's scorer
    flat = keys.flattened(table) if "info" in table and not file.columns else None
    if flat is not None and all(column in flat for column in sides.values()):
        return _with(
            table, {role: flat.frame[column] for role, column in sides.items()}, table.given
        )
    return None
