"""Turn each example's upstream files, given by name and by path, into tables in tastebook's layout."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

Files = dict[str, Path]
Tables = dict[str, pd.DataFrame]

_AVT_METRICS = ("brisque", "dbcnn", "ilniqe", "maniqa", "musiq", "niqe")
_DIMENSIONS = {"SC": "alignment", "PQ": "quality"}
_PICKAPIC_FILES = {
    "pickscore": "pickscore_eval",
    "hps_v2_1": "HPSv2score_eval",
    "imagereward": "ImageReward_eval",
    "clip_h": "clipscore_eval_v2",
    "clip_b32": "clipscore_eval",
    "blip": "blipscore_eval",
}
TIFA_METRICS = (
    "meteor",
    "bleu",
    "rouge",
    "spice",
    "clipscore_vitb32",
    "tifa_vilt",
    "tifa_git-large",
    "tifa_ofa-large",
    "tifa_blip2-flant5xl",
    "tifa_mplug-large",
)


def _records(path: Path) -> pd.DataFrame:
    return pd.DataFrame(json.loads(path.read_bytes()))


def avt(files: Files) -> Tables:
    log = pd.read_csv(files["_ratings.csv"], dtype=str)
    log = log[log["rating_type"] == "range_image_appeal"]
    item = (
        log["stimuli_file"]
        .str.removeprefix("./stimuli/")
        .str.removesuffix(".png")
        .str.removesuffix(".jpg")
    )
    items = pd.DataFrame({"item_id": sorted(set(item))})
    items[["generator", "prompt_id"]] = items["item_id"].str.split("/", expand=True)
    items["prompt"] = items["prompt_id"].map(
        pd.read_csv(files["prompts.csv"], index_col="ID")["prompts"]
    )
    tables = {
        "ratings.csv": pd.DataFrame(
            {"user_id": "u" + log["user_ID"], "item_id": item, "rating": log["rating"]}
        ),
        "items.csv": items,
    }
    quality = pd.read_csv(files["iqa.csv"], dtype=str)
    quality = quality.assign(
        item_id=quality["model"] + "/" + quality["img_id"].str.split(".").str[0],
        score=quality["quality_score"],
    )
    for metric in _AVT_METRICS:
        tables[f"predictions/{metric}.csv"] = quality.loc[
            quality["metric"] == metric.upper(), ["item_id", "score"]
        ]
    for aspect in ("appeal", "quality"):
        parts = {
            generator: _records(files[f"{aspect}_{generator}.json"])
            for generator in items["generator"].unique()
        }
        tables[f"predictions/nima_{aspect}.csv"] = pd.concat(
            pd.DataFrame(
                {
                    "item_id": f"{generator}/" + part["image_id"],
                    "score": part["mean_score_prediction"],
                }
            )
            for generator, part in parts.items()
        )
    return tables


def imagenhub(files: Files) -> Tables:
    """A rater's cell is [alignment, quality]. A judge's score is the least of its list, as in VIEScore."""
    ratings, scores = [], defaultdict(list)
    for name, path in ((name, path) for name, path in files.items() if "/" in name):
        if rater := re.search(r"(rater\d)\.tsv", name):
            for uid, row in pd.read_csv(path, sep="\t", index_col="uid").iterrows():
                for generator, cell in row.items():
                    about = rater[1], f"{generator}/{uid}", Path(uid).stem, generator
                    ratings += [
                        (*about, *one)
                        for one in zip(_DIMENSIONS.values(), json.loads(cell), strict=True)
                    ]
        elif judge := re.search(r"results_(\w+)_0shot/.*/(\w+)/(SC|PQ)\.json", name):
            for uid, answer in json.loads(path.read_bytes()).items():
                if answer.get("score"):
                    key = {"item_id": f"{judge[2]}/{uid}", "dimension": _DIMENSIONS[judge[3]]}
                    scores[judge[1]].append(key | {"score": min(answer["score"])})
        else:
            for uid, answer in json.loads(path.read_bytes()).items():
                scores["clipscore"].append(
                    {"item_id": f"{path.stem}/{uid}", "score": answer["CLIP_Score"]}
                )
    columns = ["user_id", "item_id", "prompt_id", "generator", "dimension", "rating"]
    tables = {f"predictions/{model}.csv": pd.DataFrame(rows) for model, rows in scores.items()}
    return {"ratings.csv": pd.DataFrame(ratings, columns=columns), **tables}


def _low_rank(train: np.ndarray, rank: int = 10) -> np.ndarray:
    """Condition a Gaussian with a low-rank covariance on each row's ratings."""
    mean, (spread, axes) = np.nanmean(train, axis=0), np.linalg.eigh(pd.DataFrame(train).cov())
    noise = spread[:-rank].mean()
    covariance = axes[:, -rank:] * (spread[-rank:] - noise) @ axes[:, -rank:].T + noise * np.eye(
        len(mean)
    )
    return np.array(
        [
            mean
            + covariance[:, rated]
            @ np.linalg.solve(covariance[np.ix_(rated, rated)], (row - mean)[rated])
            for row, rated in zip(train, ~np.isnan(train), strict=True)
        ]
    )


def london(files: Files) -> Tables:
    """Upstream has no splits or models. Every fifth rater is unseen, and the others have 30 random items held out."""
    raw = pd.read_csv(files["london_faces_ratings.csv"])
    items = np.array(pd.read_csv(files["london_faces_info.csv"])["face_id"])
    users, ratings = np.array([f"r{i + 1:04}" for i in range(len(raw))]), raw[items].to_numpy(float)
    rng = np.random.default_rng(0)
    held_out = np.array([rng.permutation(len(items)) < 30 for _ in users])
    split = np.where(
        np.arange(len(users))[:, None] % 5 == 4,
        "test_unseen",
        np.where(held_out, "test_seen", "train"),
    )
    train = np.where(split == "train", ratings, np.nan)
    consensus = np.nanmean(train, axis=0)
    same_gender = np.tile(consensus, (len(users), 1))
    for gender in ("female", "male"):  # the other groups are too small for means of their own
        same_gender[raw["rater_sex"] == gender] = np.nanmean(
            train[raw["rater_sex"] == gender], axis=0
        )

    def long(keep: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        user, item = np.nonzero(keep)
        return pd.DataFrame(
            {
                "user_id": users[user],
                "item_id": items[item],
                **{name: cells[keep] for name, cells in columns.items()},
            }
        )

    return {
        "ratings.csv": long(~np.isnan(ratings), rating=raw[items].to_numpy(), split=split),
        "users.csv": pd.DataFrame(
            {"user_id": users, "age": raw["rater_age"], "gender": raw["rater_sex"]}
        ),
        "predictions/consensus.csv": pd.DataFrame({"item_id": items, "score": consensus.round(5)}),
        "predictions/same_gender.csv": long(split != "train", score=same_gender.round(5)),
        "predictions/low_rank.csv": long(split == "test_seen", score=_low_rank(train).round(5)),
    }


def pickapic(files: Files) -> Tables:
    """The captions are raw public prompts, some of them offensive, and are dropped."""
    tables = {}
    for model, stem in _PICKAPIC_FILES.items():
        raw = _records(files[f"validation_{stem}_0.00.json"])
        # PickScore is stored as softmax probabilities, whose logarithms differ as the scores do.
        scores = (
            np.log(raw[["prob_0", "prob_1"]])
            if model == "pickscore"
            else raw[["score_0", "score_1"]]
        )
        tables[f"predictions/{model}.csv"] = (
            scores.set_axis(["score_a", "score_b"], axis=1)
            .set_axis(raw["ranking_id"].rename("pair_id"))
            .reset_index()
        )
    label = raw["label"].replace({"0": "a", "1": "b"})
    pairs = {
        "pair_id": raw["ranking_id"],
        "item_a": raw["image_0_uid"],
        "item_b": raw["image_1_uid"],
        "label": label,
    }
    return {"pairs.csv": pd.DataFrame(pairs), **tables}


def tifa(files: Files) -> Tables:
    raw = (
        _records(files["human_annotations_with_scores.json"]).T.rename_axis("item_id").reset_index()
    )
    generator = [
        item.removeprefix(f"{prompt}_")
        for item, prompt in zip(raw["item_id"], raw["text_id"], strict=True)
    ]
    return {
        "ratings.csv": raw[["item_id"]].assign(rating=raw["human_avg"]),
        "items.csv": raw[["item_id"]].assign(
            prompt_id=raw["text_id"], prompt=raw["text"], generator=generator
        ),
        **{
            f"predictions/{metric}.csv": raw[["item_id"]].assign(score=raw[metric])
            for metric in TIFA_METRICS
        },
    }


CONVERTERS: dict[str, Callable[[Files], Tables]] = {
    "avt": avt,
    "imagenhub": imagenhub,
    "london": london,
    "pickapic": pickapic,
    "tifa": tifa,
}
