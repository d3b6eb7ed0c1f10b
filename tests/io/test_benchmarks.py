"""Files in the layout of each released benchmark, against the same data as a clean table."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from helpers import gold_of, one, pairs, personal_model, ratings, select
from tastebook import InputError, evaluate


def dump(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(records))
    return path


def assert_same(a, b, table="metrics"):
    pd.testing.assert_frame_equal(
        a.table(table).drop(columns="dataset"), b.table(table).drop(columns="dataset")
    )


def test_pamela_as_a_folder_a_zip_and_one_file(tmp_path):
    world = ratings(users=40, items=30)
    user, item = (world[key].str[1:].astype(int) for key in ("user_id", "item_id"))
    world["item_id"] = item
    gold = gold_of(world).assign(
        split=np.select([user >= 30, item >= 15], ["test_unseen", "test_seen"], "train")
    )
    gold = gold.assign(
        gender=np.where(user % 2, "female", "male"),
        prompt_id=item // 2,
        style=np.where(item % 2, "Baroque", ""),
    ).assign(generator=np.where(item % 3, "Flux 2", "NanoBananaPro"))
    for split, rows in gold.groupby("split"):
        records = [
            {
                "participant_id": row.user_id, "image_id": row.item_id,
                "original_score": row.rating, "extra": [1],
                "image_path": f"./images/{row.item_id}_{row.generator.replace('Flux 2', 'x')}.png",
                "image_metadata": {"prompt": f"prompt {row.prompt_id}", "style": row.style},
                "user_demographics": {"gender": row.gender, "hobbies": ["x"]},
            }
            for row in rows.itertuples()
        ]  # fmt: skip
        dump(tmp_path / f"PAMELA/annotations/pamela_{split}.json", records)
    dump(tmp_path / "PAMELA/info.json", {"version": 1})
    models = {"m": personal_model(world)}
    for item, generator in gold[["item_id", "generator"]].drop_duplicates().to_numpy():
        dump(tmp_path / f"PAMELA/images/{item}_{generator.replace('Flux 2', 'x')}.png", 0)
    exists = {"m": lambda prompt, image: Path(image).stat().st_size}
    assert len(evaluate(tmp_path / "PAMELA/annotations/pamela_test_seen.json", exists).metrics)
    for path in (
        tmp_path / "PAMELA",
        shutil.make_archive(tmp_path / "release", "zip", tmp_path, "PAMELA"),
    ):
        for table in ("metrics", "subgroups"):
            assert_same(evaluate(path, models), evaluate(gold, models), table)
    assert_same(
        evaluate(tmp_path / "PAMELA/annotations/pamela_test_unseen.json", models),
        evaluate(gold, models, splits=["test_unseen"]),
    )


def test_pickapic_shards_without_their_images(tmp_path, monkeypatch):
    gold, model = pairs()
    first = gold["label"].map({"a": 1, "b": 0, "tie": 0.5})
    raw = gold.rename(
        columns={"pair_id": "ranking_id", "item_a": "image_0_uid", "item_b": "image_1_uid"}
    ).drop(columns=["label", "prompt_id"])
    raw = raw.assign(
        caption="c" + gold["prompt_id"].astype(str),
        label_0=first,
        label_1=1 - first,
        has_label=first != 0.5,
    )
    raw = raw.assign(
        model_0="sd",
        model_1="xl",
        jpg_0=b"\xff\xd8",
        jpg_1=b"\xff\xd8",
        created_at=pd.Timestamp(2023, 1, 1),
    )
    (tmp_path / "data").mkdir()
    dump(tmp_path / "dataset_infos.json", {})
    for name, rows in {
        "test-00000-of-00002-ab": raw[:90],
        "test-00001-of-00002-cd": raw[90:],
        "test_unique-00000-of-00001": raw[:50],
    }.items():
        rows.to_parquet(tmp_path / f"data/{name}.parquet")
    read, asked = pyarrow.parquet.ParquetFile.read, set()

    def spy(file, columns, **options):
        asked.update(columns)
        return read(file, columns, **options)

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "read", spy)
    results = evaluate(tmp_path, {"m": model})
    assert_same(
        results,
        evaluate(
            pd.concat([gold.assign(split="test"), gold[:50].assign(split="test_unique")]),
            {"m": model},
        ),
    )
    assert "caption" in asked
    assert not asked & {"jpg_0", "jpg_1"}
    assert set(results.preferences["group"]) == {"sd", "xl"}


def test_imagereward_and_its_scorer(tmp_path):
    """The first ranking has two right pairs and a tied one. The second has one wrong pair."""
    gold = dump(tmp_path / "test.json", [
        {"id": "1", "prompt": "same", "generations": ["a", "b", "c"], "ranking": [1, 4, 4]},
        {"id": "2", "prompt": "same", "generations": ["d", "e"], "ranking": [2, 1]},
    ])  # fmt: skip
    scored = dump(tmp_path / "out.json", [
        {"id": "2", "prompt": "same", "ranking": [1, 2], "rewards": [2, 1]},
        {"id": "1", "prompt": "same", "ranking": [1, 2, 3], "rewards": [[3], [2], [1]]},
    ])  # fmt: skip
    values = evaluate(gold, {"m": scored}).metrics.set_index("ties")["value"]
    assert dict(values[["decisive", "strict", "hpd"]]) == pytest.approx(
        {"decisive": 2 / 3, "strict": 2 / 4, "hpd": (1 + 0) / 2}
    )
    with pytest.raises(InputError, match="model's own"):
        evaluate(scored)


def test_the_real_imagereward_test_file(data):
    split = one(evaluate(data / "imagereward/upstream/data/test.json").table("splits"))
    assert (split.rows, round(split.rows * (1 - split.tie_share))) == (7230, 6399)


def test_hpd_v2(tmp_path):
    raters = [{"rank": [0, 1, 2], "user_hash": "u"}, {"rank": [2, 1, 0], "user_hash": "v"}]
    path = dump(
        tmp_path / "test.json",
        [
            {
                "prompt": "p",
                "image_path": ["a.jpg", "b.jpg", "c.jpg"],
                "rank": [0, 2, 1],
                "raw_annotations": raters,
            }
        ],
    )
    models = {"m": pd.DataFrame({"item_id": ["a.jpg", "b.jpg", "c.jpg"], "score": [3, 2, 1]})}
    assert one(evaluate(path, models).metrics, ties="hpd").value == pytest.approx(2 / 3)
    assert tuple(
        one(evaluate({"path": path, "layout": "raw_annotations"}, models).metrics, ties="hpd")[
            ["value", "n"]
        ]
    ) == pytest.approx((0.5, 6))
    with pytest.raises(InputError, match="more than 200 items in one ranking"):
        evaluate(
            dump(
                path,
                [
                    {
                        "prompt": "p",
                        "image_path": list(map(str, range(9999))),
                        "rank": list(range(9999)),
                    }
                ],
            )
        )
    with pytest.raises(
        InputError, match=r'record 1: "rank" must be a list with one entry for each image'
    ):
        evaluate(dump(path, [{"prompt": "p", "image_path": ["a", "b"], "rank": [1]}]))


def test_hpd_v3(tmp_path):
    path = dump(
        tmp_path / "test.json",
        [
            {"prompt": "p", "path1": a, "path2": b, "model1": a, "model2": b}
            for a, b in ("xy", "xz", "zy")
        ],
    )
    results = evaluate(path, {"m": pd.DataFrame({"item_id": list("xyz"), "score": [3, 2, 1]})})
    assert one(results.metrics, ties="decisive").value == pytest.approx(2 / 3)
    assert one(results.preferences, group="x").value == 1


def test_genai_arena_votes_and_judge_results(tmp_path):
    cases = [
        ("leftvote", "A>>B", True),
        ("rightvote", "[[A>B]]", False),
        ("tievote", "A=B=Good", True),
        ("bothbad_vote", "A=B", True),
        ("leftvote", None, False),
    ]
    votes = dump(
        tmp_path / "votes.json",
        [
            {"prompt": f"p{i}", "left_model": "x", "right_model": "y", "vote_type": case[0]}
            for i, case in enumerate(cases)
        ],
    )
    records = [
        {
            "idx": i,
            "prompt": f"p{i}",
            "response": "…",
            "model_vote": said,
            "human_vote": vote,
            "correct": right,
        }
        for i, (vote, said, right) in enumerate(cases)
    ]
    judged = dump(tmp_path / "judge.json", records[::-1])
    for gold in (votes, judged):
        assert list(select(evaluate(gold, {"judge": judged}).metrics, ties="exact")["value"]) == [
            3 / 5
        ]
    with pytest.raises(InputError, match="another order"):
        evaluate(
            votes,
            {"judge": dump(judged, [record | {"idx": 4 - record["idx"]} for record in records])},
        )


RANKS = [[0, 1, 2], [2, 0, 1], [1, 1, 0], [0, 2, 1]]
IMAGES = [[f"{prompt}/{i}.jpg" for i in range(3)] for prompt in range(4)]
BY_PLACE = {"m": pd.DataFrame({"item_id": np.ravel(IMAGES), "score": [3, 2, 1] * 4})}


def decisive(results):
    return one(results.metrics, level="pair", ties="decisive")


def test_hpd_v2_annotations_and_training_file(tmp_path):
    test = [
        {
            "prompt": f"p{i}",
            "image_path": images,
            "raw_annotations": [{"annotation": ranks, "user_hash": -(2**62) - 1}],
        }
        for i, (images, ranks) in enumerate(zip(IMAGES, RANKS, strict=True))
    ]
    assert decisive(evaluate(dump(tmp_path / "test.json", test), BY_PLACE)).value == pytest.approx(
        6 / 11
    )
    train = [
        {"prompt": f"p{i}", "file_path": images[:2], "human_preference": [1, 0] if i else [0, 1]}
        for i, images in enumerate(IMAGES)
    ]
    results = evaluate(dump(tmp_path / "train.json", train), BY_PLACE)
    assert decisive(results).value == 0.75
    assert one(results.findings, code="train_like_split").severity == "warning"


def test_imagerewarddb_with_an_image_a_row(tmp_path):
    rows = {
        "prompt_id": np.repeat(list("abcd"), 3),
        "image_path": np.ravel(IMAGES),
        "rank": np.ravel(RANKS) + 1,
    }
    pd.DataFrame(rows).assign(overall_rating=4).sample(frac=1, random_state=0).to_parquet(
        tmp_path / "m.parquet"
    )
    assert decisive(evaluate(tmp_path / "m.parquet", BY_PLACE)).value == pytest.approx(6 / 11)


def test_genai_bench_editing_keeps_its_two_test_sets_apart(tmp_path):
    votes = pd.DataFrame({"instruct_prompt": list("abcd"), "left_model": "x", "right_model": "y"})
    votes.assign(vote_type="leftvote").to_parquet(tmp_path / "test-00000-of-00001.parquet")
    votes.assign(vote_type=["rightvote"] * 3 + ["leftvote"]).to_parquet(
        tmp_path / "test_v1-00000-of-00001.parquet"
    )
    judge = pd.DataFrame({"idx": range(4), "model_vote": "[[B>A]]", "human_vote": "B>A"})
    found = decisive(evaluate(tmp_path, {"m": judge}))
    assert (found.split, found.value) == ("test_v1", 0.75)


def test_the_hpdv3_scorer(tmp_path):
    gold = [
        {"prompt": f"p{i}", "path1": f"a{i}", "path2": f"b{i}", "model1": "x", "model2": "y"}
        for i in range(4)
    ]
    scored = [{"reward_1": i, "reward_2": 0.5, "info": record} for i, record in enumerate(gold)][
        ::-1
    ]
    assert (
        decisive(
            evaluate(dump(tmp_path / "g.json", gold), {"m": dump(tmp_path / "m.json", scored)})
        ).value
        == 0.75
    )


def test_rankings_are_counted_before_they_are_expanded(tmp_path):
    record = {"prompt": "p", "generations": list(map(str, range(200))), "ranking": list(range(200))}
    with pytest.raises(InputError, match="pairs in its rankings"):
        evaluate(dump(tmp_path / "g.json", [record | {"id": i} for i in range(5100)]))
