"""Benchmarks as they were released, recognised by their columns."""

from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.errors import InputError, count
from tastebook.study import values
from tastebook.study.readers import rankings
from tastebook.study.readers.rankings import text_id
from tastebook.study.schema import File
from tastebook.study.table import SOURCE, Judgements, Log, Table

_SIGNATURES = {
    "PAM∃LA": "participant_id image_id original_score image_metadata|user_demographics",
    "Pick-a-Pic": "ranking_id image_0_uid image_1_uid label_0 label_1",
    "ImageRewardDB": "id prompt generations ranking",
    "ImageReward scores": "id prompt ranking rewards",
    "HPD v2": "prompt image_path rank|raw_annotations",
    "HPDv3": "prompt path1 path2 model1 model2",
    "GenAI-Arena": "prompt left_model right_model vote_type",
    "GenAI-Arena judge results": "idx model_vote human_vote",
}
NAMED_BY_SPLIT = ("PAM∃LA", "Pick-a-Pic")
"""The benchmarks whose file names say their split."""


def recognise(table: Table, file: File) -> str | None:
    """Declared columns mean that the user wants the table read as an ordinary one."""
    for name, signature in () if file.columns else _SIGNATURES.items():
        if all(any(column in table for column in either.split("|")) for either in signature.split()):
            ranked = name != "HPD v2" or not isinstance(table.frame["image_path"].iloc[0], str)
            if ranked and (name != "HPDv3" or "label" not in table):
                return name
    return None


def _with(table: Table, columns: dict[str, Any], carried: tuple[str, ...] = ("split",)) -> Table:
    kept = table.frame[table.frame.columns.intersection([SOURCE, *carried])]
    return table.having(kept.assign(**{name: getattr(cells, "array", cells) for name, cells in columns.items()}))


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
    return dict(pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in cells], dtype=object).items())


def _pamela(table: Table) -> Judgements:
    frame = table.frame
    user, item = {"user_id": frame["participant_id"]}, {"item_id": frame["image_id"]}
    items = _with(
        table,
        _spread(table, "image_metadata") | item | ({"image": frame["image_path"]} if "image_path" in table else {}),
        (),
    )
    items = items.having(items.frame.assign(**_prompts(items, "prompt", frame["image_id"])))
    users = _with(table, _spread(table, "user_demographics") | user, ())
    return Judgements(_with(table, user | item | {"rating": frame["original_score"]}), "ratings", [users], [items])


def _generators(pairs: Table, table: Table, a: str, b: str, log: Log) -> list[Table]:
    if a not in table or b not in table:
        return []
    sides = [
        _with(table, {"item_id": pairs.frame[item], "generator": table.frame[model]}, ()).frame
        for item, model in (("item_a", a), ("item_b", b))
    ]
    items = pd.concat(sides).drop_duplicates(["item_id", "generator"])
    if (twice := items["item_id"].duplicated(keep=False)).any():
        message = (
            f"{count(items['item_id'][twice].nunique(), 'image')} have two generators. Theirs counts as not given."
        )
        log.add("note", "two_generators", message)
    return [table.having(items.assign(generator=items["generator"].mask(twice)))]


def _pickapic(table: Table, log: Log) -> Judgements:
    frame, first, second = table.frame, values.numbers(table, "label_0"), values.numbers(table, "label_1")
    if len(bad := np.flatnonzero(~np.isin(first, [0, 0.5, 1]) | (first + second != 1))):
        raise InputError(
            f"{table.where(bad[0])}: label_0 and label_1 must be 1 and 0, 0 and 1, or 0.5 each. Correct them."
        )
    columns = {"pair_id": frame["ranking_id"], "item_a": frame["image_0_uid"], "item_b": frame["image_1_uid"]}
    columns["label"] = np.select([first > second, first < second], ["a", "b"], "tie")
    pairs = _with(table, columns | _prompts(table, "caption", frame["ranking_id"]), ("split", "user_id"))
    if same := int((frame["image_0_uid"] == frame["image_1_uid"]).sum()):
        log.add(
            "note", "identical_images", f"{count(same, 'pair')} show one image on both sides. They are scored as given."
        )
    return Judgements(pairs, "pairs", items=_generators(pairs, table, "model_0", "model_1", log))


def _arena(table: Table, label: str, log: Log) -> Judgements:
    """A vote is known by its `idx`, or else by its position from 0, which is what a judge's results call `idx`."""
    pair = values.ids(table, "idx").text() if "idx" in table else pd.RangeIndex(len(table)).astype("str")
    columns = {"pair_id": pair, "item_a": pair + ":left", "item_b": pair + ":right", "label": table.frame[label]}
    pairs = _with(table, columns | _prompts(table, "prompt", pair))
    return Judgements(pairs, "pairs", items=_generators(pairs, table, "left_model", "right_model", log))


def _hpd_v3(table: Table, log: Log) -> Judgements:
    columns = {"item_a": table.frame["path1"], "item_b": table.frame["path2"], "label": "a"}
    pairs = _with(table, columns | _prompts(table, "prompt", table.frame["path1"]))
    return Judgements(pairs, "pairs", items=_generators(pairs, table, "model1", "model2", log))


def as_judgements(name: str, table: Table, file: File, log: Log) -> Judgements:
    log.add("note", "benchmark", f"{log.file}: read as {name}.")
    match name:
        case "PAM∃LA":
            return _pamela(table)
        case "Pick-a-Pic":
            return _pickapic(table, log)
        case "ImageRewardDB":
            return Judgements(rankings.imagereward(table, log), "pairs")
        case "HPD v2":
            return Judgements(rankings.hpd_v2(table, log, by_rater=file.layout == "raw_annotations"), "pairs")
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
        return _with(table, {"pair_id": table.frame["idx"], "label": table.frame["model_vote"]}, ("prompt",))
    return None
