"""Convert each real example's upstream files into tables in tastebook's layout.

A converter is given the local copy of each file, under both its upstream path and its bare name. It
returns the tables to write, by file name. `real.py` fetches the files and writes the tables.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Files = dict[str, Path]
Tables = dict[str, pd.DataFrame]

_AVT_METRICS = ("brisque", "dbcnn", "ilniqe", "maniqa", "musiq", "niqe")
# ImagenHub's "semantic consistency" and "perceptual quality".
_DIMENSIONS = {"SC": "alignment", "PQ": "quality"}
_LONDON_HELD_OUT = 30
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
    """Return AVT's ratings of image appeal, and the scores of its image quality models."""
    log = pd.read_csv(files["_ratings.csv"], dtype=str)
    log = log[log["rating_type"] == "range_image_appeal"]
    file_names = log["stimuli_file"].str.removeprefix("./stimuli/")
    item_ids = file_names.str.removesuffix(".png").str.removesuffix(".jpg")
    ratings = pd.DataFrame(
        {"user_id": "u" + log["user_ID"], "item_id": item_ids, "rating": log["rating"]}
    )

    prompts = pd.read_csv(files["prompts.csv"], index_col="ID")["prompts"]
    items = pd.DataFrame({"item_id": sorted(set(item_ids))})
    items[["generator", "prompt_id"]] = items["item_id"].str.split("/", expand=True)
    items["prompt"] = items["prompt_id"].map(prompts)
    tables = {"ratings.csv": ratings, "items.csv": items}

    quality = pd.read_csv(files["iqa.csv"], dtype=str)
    quality["item_id"] = quality["model"] + "/" + quality["img_id"].str.split(".").str[0]
    quality["score"] = quality["quality_score"]
    for metric in _AVT_METRICS:
        of_metric = quality[quality["metric"] == metric.upper()]
        tables[f"predictions/{metric}.csv"] = of_metric[["item_id", "score"]]

    # NIMA has a file for each aspect and generator.
    for aspect in ("appeal", "quality"):
        by_generator = []
        for generator in items["generator"].unique():
            nima = _records(files[f"{aspect}_{generator}.json"])
            nima["item_id"] = f"{generator}/" + nima["image_id"]
            nima["score"] = nima["mean_score_prediction"]
            by_generator.append(nima[["item_id", "score"]])
        tables[f"predictions/nima_{aspect}.csv"] = pd.concat(by_generator)
    return tables


def _imagenhub_ratings(path: Path, rater: str) -> Iterator[dict[str, Any]]:
    """Yield one rater's ratings, from a prompts × generators table of [alignment, quality]."""
    for uid, row in pd.read_csv(path, sep="\t", index_col="uid").iterrows():
        for generator, cell in row.items():
            for dimension, rating in zip(_DIMENSIONS.values(), json.loads(cell), strict=True):
                yield {
                    "user_id": rater,
                    "item_id": f"{generator}/{uid}",
                    "prompt_id": Path(uid).stem,
                    "generator": generator,
                    "dimension": dimension,
                    "rating": rating,
                }


def imagenhub(files: Files) -> Tables:
    """Return ImagenHub's ratings, and the scores of CLIP and of VIEScore's judges."""
    ratings: list[dict[str, Any]] = []
    scores = defaultdict(list)
    for name, path in files.items():
        if "/" not in name:  # each file is listed again under its bare name
            continue
        rater_file = re.search(r"(rater\d)\.tsv", name)
        judge_file = re.search(r"results_(\w+)_0shot/.*/(\w+)/(SC|PQ)\.json", name)
        if rater_file:
            ratings += _imagenhub_ratings(path, rater_file.group(1))
        elif judge_file:
            judge, generator, aspect = judge_file.groups()
            for uid, answer in json.loads(path.read_bytes()).items():
                if answer.get("score"):
                    row = {
                        "item_id": f"{generator}/{uid}",
                        "dimension": _DIMENSIONS[aspect],
                        "score": min(answer["score"]),  # the least of the list, as in VIEScore
                    }
                    scores[judge].append(row)
        else:
            for uid, answer in json.loads(path.read_bytes()).items():
                row = {"item_id": f"{path.stem}/{uid}", "score": answer["CLIP_Score"]}
                scores["clipscore"].append(row)

    tables = {"ratings.csv": pd.DataFrame(ratings)}
    for model, rows in scores.items():
        tables[f"predictions/{model}.csv"] = pd.DataFrame(rows)
    return tables


def _low_rank(train: np.ndarray, rank: int = 10) -> np.ndarray:
    """Predict every cell of a users × items matrix, in which NaN is a missing rating.

    This is probabilistic PCA: a Gaussian with a low-rank covariance, conditioned on each user's
    ratings.
    """
    mean = np.nanmean(train, axis=0)
    variances, axes = np.linalg.eigh(pd.DataFrame(train).cov())  # in ascending order
    noise = variances[:-rank].mean()
    top_axes = axes[:, -rank:]
    signal = (top_axes * (variances[-rank:] - noise)) @ top_axes.T
    covariance = signal + noise * np.eye(len(mean))

    predictions = []
    for ratings in train:
        rated = ~np.isnan(ratings)
        weights = np.linalg.solve(covariance[np.ix_(rated, rated)], (ratings - mean)[rated])
        predictions.append(mean + covariance[:, rated] @ weights)
    return np.array(predictions)


def london(files: Files) -> Tables:
    """Return the ratings of the London faces, with splits and three simple models.

    Upstream has neither. Every fifth rater is unseen, and the others have 30 random items held out.
    """
    raw = pd.read_csv(files["london_faces_ratings.csv"])
    items = np.array(pd.read_csv(files["london_faces_info.csv"])["face_id"])
    users = np.array([f"r{i + 1:04}" for i in range(len(raw))])
    ratings = raw[items].to_numpy(float)  # users × items, as are the arrays below

    rng = np.random.default_rng(0)
    held_out = np.array([rng.permutation(len(items)) < _LONDON_HELD_OUT for _ in users])
    is_unseen = np.arange(len(users)) % 5 == 4
    seen_split = np.where(held_out, "test_seen", "train")
    split = np.where(is_unseen[:, None], "test_unseen", seen_split)

    train = np.where(split == "train", ratings, np.nan)
    consensus = np.nanmean(train, axis=0)
    same_gender = np.tile(consensus, (len(users), 1))
    for gender in ("female", "male"):  # the other groups are too small for means of their own
        members = raw["rater_sex"] == gender
        same_gender[members] = np.nanmean(train[members], axis=0)
    low_rank = _low_rank(train)

    def long_table(keep: np.ndarray, **matrices: np.ndarray) -> pd.DataFrame:
        """Return a row for each cell in `keep`, with a column from each matrix."""
        user, item = np.nonzero(keep)
        columns = {name: matrix[keep] for name, matrix in matrices.items()}
        return pd.DataFrame({"user_id": users[user], "item_id": items[item], **columns})

    return {
        "ratings.csv": long_table(~np.isnan(ratings), rating=raw[items].to_numpy(), split=split),
        "users.csv": pd.DataFrame(
            {"user_id": users, "age": raw["rater_age"], "gender": raw["rater_sex"]}
        ),
        "predictions/consensus.csv": pd.DataFrame({"item_id": items, "score": consensus.round(5)}),
        "predictions/same_gender.csv": long_table(split != "train", score=same_gender.round(5)),
        "predictions/low_rank.csv": long_table(split == "test_seen", score=low_rank.round(5)),
    }


def pickapic(files: Files) -> Tables:
    """Return Pick-a-Pic's validation pairs, and six reward models' scores.

    The captions are raw public prompts, some of them offensive, and are dropped.
    """
    predictions = {}
    for model, stem in _PICKAPIC_FILES.items():
        raw = _records(files[f"validation_{stem}_0.00.json"])
        if model == "pickscore":
            # It is stored as softmax probabilities, whose logarithms differ as the scores do.
            scores = np.log(raw[["prob_0", "prob_1"]])
        else:
            scores = raw[["score_0", "score_1"]]
        table = scores.set_axis(["score_a", "score_b"], axis=1)
        table.insert(0, "pair_id", raw["ranking_id"])
        predictions[f"predictions/{model}.csv"] = table

    # Every model's file repeats the pairs and their labels, so the last one serves.
    pairs = pd.DataFrame(
        {
            "pair_id": raw["ranking_id"],
            "item_a": raw["image_0_uid"],
            "item_b": raw["image_1_uid"],
            "label": raw["label"].replace({"0": "a", "1": "b"}),
        }
    )
    return {"pairs.csv": pairs, **predictions}


def tifa(files: Files) -> Tables:
    """Return TIFA's mean human ratings of faithfulness, and its automatic metrics."""
    by_item = _records(files["human_annotations_with_scores.json"]).T
    raw = by_item.rename_axis("item_id").reset_index()
    generators = [
        item.removeprefix(f"{prompt}_")
        for item, prompt in zip(raw["item_id"], raw["text_id"], strict=True)
    ]
    ids = raw[["item_id"]]
    tables = {
        "ratings.csv": ids.assign(rating=raw["human_avg"]),
        "items.csv": ids.assign(prompt_id=raw["text_id"], prompt=raw["text"], generator=generators),
    }
    for metric in TIFA_METRICS:
        tables[f"predictions/{metric}.csv"] = ids.assign(score=raw[metric])
    return tables


CONVERTERS: dict[str, Callable[[Files], Tables]] = {
    "avt": avt,
    "imagenhub": imagenhub,
    "london": london,
    "pickapic": pickapic,
    "tifa": tifa,
}
