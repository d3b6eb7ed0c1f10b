"""Reward functions, `predict`, and the CLIP scorer on a tiny model with random weights."""

import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from PIL import Image

import tastebook
from helpers import one, tiny_clip, write_study
from tastebook.core.cache import digest
from tastebook.core.running import quietly
from tastebook.predictors.protocol import Work
from tastebook.predictors.running import run_steps

REWARD = """
from pathlib import Path
from PIL import Image

HERE = Path(__file__).parent
WEIGHT = float((HERE / "checkpoint").read_text())

def reward_model(prompt, image, bonus=0):
    with (HERE / "calls").open("a") as calls:
        print(prompt, Path(image).name, file=calls)
    if image.endswith("3.png") and (HERE / "interrupt").exists():
        raise KeyboardInterrupt
    with Image.open(image) as opened:
        return WEIGHT * opened.getpixel((0, 0))[0] + len(prompt) + bonus
"""


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    items = pd.DataFrame(
        {
            "item_id": list("abcdef"),
            "image": [f"{i}.png" for i in (0, 1, 2, 3, 4, 4)],
            "prompt": "a cat",
        }
    )
    gold = pd.DataFrame(
        [(user, item, i) for user in "uv" for i, item in enumerate("abcdef")],
        columns=["user_id", "item_id", "rating"],
    )
    pairs = pd.DataFrame(
        {"item_a": list("aab"), "item_b": list("bcc"), "label": "b", "prompt": ["x", "x", "yy"]}
    )
    datasets = {
        "rated": {"ratings": "gold.csv", "items": "items.csv"},
        "paired": {"pairs": "pairs.csv", "items": "items.csv"},
    }
    models = {"m": {"predictor": "reward:reward_model", "options": {"bonus": 100}}}
    path = write_study(
        folder,
        {"gold.csv": gold, "items.csv": items, "pairs.csv": pairs},
        datasets=datasets,
        models=models,
    )
    for i in range(5):
        Image.new("RGB", (16, 16), (10 * i, 200 - 40 * i, 0)).save(folder / f"{i}.png")
    (folder / "reward.py").write_text(REWARD)
    (folder / "checkpoint").write_text("1")
    return path


def calls(study):
    return (study.parent / "calls").read_text().splitlines()


def predict(cli, study, *flags, dataset="rated", output="out.csv"):
    return cli("predict", study, "--dataset", dataset, "-o", output, *flags)


def test_a_reward_function_is_called_once_for_each_distinct_input(cli, study):
    assert predict(cli, study)[0] == 0
    assert list(pd.read_csv("out.csv")["score"]) == [105, 115, 125, 135, 145, 145]
    assert len(calls(study)) == 5
    assert predict(cli, study, dataset="paired")[0] == 0
    assert pd.read_csv("out.csv")[["score_a", "score_b"]].to_numpy().tolist() == [
        [101, 111],
        [101, 121],
        [112, 122],
    ]
    assert sorted(calls(study)[5:]) == ["x 0.png", "x 1.png", "x 2.png", "yy 1.png", "yy 2.png"]


@pytest.mark.parametrize(
    ("flags", "total"), [(["--resume"], 9), (["--resume", "--no-recheck"], 6), ([], 9)]
)
def test_only_resume_continues_an_interrupted_run(cli, study, tmp_path, flags, total):
    (study.parent / "interrupt").touch()
    assert predict(cli, study)[0] != 0
    assert not (tmp_path / "out.csv").exists()
    (study.parent / "interrupt").unlink()
    assert predict(cli, study, *flags)[0] == 0
    assert len(calls(study)) == total
    assert list(pd.read_csv("out.csv")["score"]) == [105, 115, 125, 135, 145, 145]


def interrupt(cli, study):
    """Stop a run after three of its five inputs."""
    (study.parent / "interrupt").touch()
    status, _, err = predict(cli, study)
    assert status == 130
    assert "with --resume" in err
    (study.parent / "interrupt").unlink()


@pytest.mark.parametrize("weight", ["-1", "1.05", "nan"])
def test_resume_refuses_changed_weights_and_keeps_the_work(cli, study, tmp_path, weight):
    interrupt(cli, study)
    (journal,) = tmp_path.glob(".tastebook/*.jsonl")
    finished = journal.read_bytes()

    (study.parent / "checkpoint").write_text(weight)
    status, _, err = predict(cli, study, "--resume")
    assert status == 2
    assert "--no-recheck" in err
    assert journal.read_bytes() == finished
    assert not (tmp_path / "out.csv").exists()

    (study.parent / "checkpoint").write_text("1.000001")  # as on other hardware
    assert predict(cli, study, "--resume")[0] == 0
    scores = pd.read_csv("out.csv")["score"]
    assert list(scores[:3]) == [105, 115, 125]
    assert list(scores[3:]) == pytest.approx([135, 145, 145])


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (0.01, 100)])
def test_the_recheck_holds_on_any_scale(tmp_path, scale, offset):
    def run(scores, resume):
        work = Work(len(scores), lambda i: scale * scores[[i]] + offset, finish=None)
        return run_steps(work, tmp_path / "journal", "same", quietly, resume=resume)

    scores = np.random.default_rng(0).normal(size=100)
    run(scores, resume=False)
    run(scores.astype(np.float32).astype(float), resume=True)
    with pytest.raises(tastebook.InputError, match="answers differently"):
        run(-scores, resume=True)


RELEASED_FINGERPRINTS = {
    "rated": "ef77fbbadc386b28619973a3c03e5ed26e36f3a1a8f81789692f131150d5d5ff",
    "paired": "3f40b272ebffa3a09fbb86b6889bd05d58fc342d28a97e06fe4bd76dcb3b68d8",
    "revoted": "2576e1b69b523a707af8b879c42d5400225aa1e63fdb8b9573d3ab8a99d85420",
}


def vote_again(study):
    """Give the pairs a user, who votes on one of them three times."""
    pairs = pd.read_csv(study.parent / "pairs.csv").assign(user_id="u")
    pairs.iloc[[0, 1, 2, 1, 1]].to_csv(study.parent / "pairs.csv", index=False)


@pytest.mark.parametrize("case", RELEASED_FINGERPRINTS)
def test_a_journal_of_an_earlier_release_resumes(cli, study, tmp_path, monkeypatch, case):
    def anywhere(dataset, *others):
        """Leave out the folder of the images, which differs for each run of this test."""
        return digest(dataset.anywhere() if hasattr(dataset, "anywhere") else dataset, *others)

    monkeypatch.setattr("tastebook.cli.predict.digest", anywhere)
    if case == "revoted":
        vote_again(study)
    wanted = [105, 115, 125, 135, 145, 145] if case == "rated" else [101, 101, 112]
    journal = tmp_path / ".tastebook/predict-out_csv_bad417.jsonl"
    journal.parent.mkdir()
    header = json.dumps({"format_version": 1, "fingerprint": RELEASED_FINGERPRINTS[case]})
    journal.write_text(f"{header}\n[[{wanted[0]}.0]]\n")

    dataset = "rated" if case == "rated" else "paired"
    status, _, err = predict(cli, study, "--resume", dataset=dataset)
    assert (status, err) == (0, "")
    assert list(pd.read_csv("out.csv").iloc[:, 1]) == wanted


def test_one_shard_is_not_written_over_another(cli, study, tmp_path):
    assert predict(cli, study, "--shard", "2/2")[0] == 0
    written = (tmp_path / "out.csv").read_bytes()
    status, _, err = predict(cli, study, "--shard", "1/2")
    assert status == 2
    assert "holds shard 2/2" in err
    assert (tmp_path / "out.csv").read_bytes() == written
    assert predict(cli, study, "--shard", "0/2")[0] == 0  # the same shard
    (tmp_path / "out.csv").unlink()
    assert predict(cli, study, "--shard", "1/2")[0] == 0


def test_two_runs_cannot_work_on_one_file(cli, study, tmp_path):
    interrupt(cli, study)
    (journal,) = tmp_path.glob(".tastebook/*.jsonl")
    finished = journal.read_bytes()
    with FileLock(journal.with_suffix(".lock")):
        status, _, err = predict(cli, study, "--shard", "1/2")
    assert status == 2
    assert "is writing this file" in err
    assert journal.read_bytes() == finished


def test_replacing_other_output_is_said(cli, study):
    (study.parent / "other.py").write_text("def model(prompt, image):\n    return 1\n")
    assert predict(cli, study)[2] == ""
    assert predict(cli, study)[2] == ""
    (study.parent / "checkpoint").write_text("2")
    assert "held other values" in predict(cli, study)[2]
    assert "other options" in predict(cli, study, "--model", "reward:reward_model")[2]
    assert "another model, reward:reward_model" in predict(cli, study, "--model", "other:model")[2]


def test_sigterm_inside_a_model_ends_as_ctrl_c_does(cli, study):
    stopping = REWARD.replace("raise KeyboardInterrupt", "signal.raise_signal(signal.SIGTERM)")
    (study.parent / "reward.py").write_text(f"import signal\n{stopping}")
    (study.parent / "interrupt").touch()
    status, _, err = predict(cli, study)
    assert status == 128 + signal.SIGTERM
    assert err == "Stopped. To continue, run the same command with --resume.\n"
    (study.parent / "interrupt").unlink()
    assert predict(cli, study, "--resume")[0] == 0


def test_a_retrained_checkpoint_gets_new_numbers(cli, study):
    values = []
    for weight in ("1", "-1"):
        (study.parent / "checkpoint").write_text(weight)
        values.append(tastebook.load(study, cache="cache").metrics["value"][0])
        assert json.loads(cli("eval", study, "--json")[1])["metrics"][0]["value"] == pytest.approx(
            values[-1]
        )
    assert values[0] == -values[1] > 0.9


def test_an_unreadable_image_is_named_and_not_scored(cli, study):
    (study.parent / "1.png").write_text("not an image")
    status, _, err = predict(cli, study)
    assert status == 0
    assert 'have no prediction: "b"' in err
    assert list(pd.read_csv("out.csv")["score"].isna()) == [False, True, False, False, False, False]


def test_a_failure_in_the_model_shows_its_own_traceback(cli, study):
    (study.parent / "reward.py").write_text(
        "def reward_model(prompt, image, bonus):\n    return 1 / 0\n"
    )
    status, _, err = predict(cli, study)
    assert status == 1
    assert 'reward.py", line 2' in err


def test_predict_overwrites_no_file_of_the_users(cli, study):
    before = (study.parent / "gold.csv").read_bytes()
    assert predict(cli, study, output=study.parent / "gold.csv")[0] == 2
    assert (study.parent / "gold.csv").read_bytes() == before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_clip_from_a_local_folder(cli, study, tmp_path, torch):
    model, processor = tiny_clip(tmp_path / "tiny")
    (study.parent / "1.png").unlink()
    with Image.open(study.parent / "2.png") as image, torch.no_grad():
        wanted = model(**processor(text=["a cat"], images=[image], return_tensors="pt"))

    assert predict(cli, study, "--clip", "tiny", "--batch-size", 3)[0] == 0
    scores = pd.read_csv("out.csv", index_col="item_id")["score"]
    assert scores["c"] == pytest.approx(wanted.logits_per_image.item(), abs=1e-4)
    assert list(scores.index[scores.isna()]) == ["b"]
    assert predict(cli, study, "--clip", "tiny", "--embed", output="e.parquet")[0] == 0
    embeddings = pd.read_parquet("e.parquet").set_index("item_id")["embedding"]
    assert "b" not in embeddings
    np.testing.assert_allclose(embeddings["c"], wanted.image_embeds[0], atol=1e-4)


@pytest.mark.parametrize("index", ["position", "item_id", "other"])
def test_a_series_is_matched_by_its_index(index):
    class Shuffling:
        def predict(self, user, context, items):
            scores = items.assign(score=[1, 2, 3], other=list("xyz"))
            return (scores if index == "position" else scores.set_index(index))["score"].iloc[
                [2, 0, 1]
            ]

    gold = pd.DataFrame({"user_id": "u", "item_id": list("abc"), "rating": [1, 2, 5]})
    if index == "other":
        with pytest.raises(tastebook.InputError, match="index"):
            tastebook.evaluate(gold, {"m": Shuffling()})
    else:
        assert (
            one(
                tastebook.evaluate(gold, {"m": Shuffling()}).metrics, level="user", metric="srocc"
            ).value
            == 1
        )


def test_a_predictor_cannot_end_move_or_garble_a_command(tmp_path):
    (tmp_path / "away").mkdir()
    (tmp_path / "rude.py").write_text(
        "import os, sys\n"
        "def leaves(prompt, image): sys.exit(0)\n"
        "def wanders(prompt, image):\n"
        "    os.chdir(__file__[:-7] + 'away')\n"
        "    return os.write(1, image.encode())\n"
    )
    gold = pd.DataFrame({"item_id": ["a", "bb", "ccc"], "rating": [1, 2, 5]})
    write_study(
        tmp_path,
        {"g.csv": gold},
        datasets={"d": {"ratings": "g.csv"}},
        models={"m": {"predictor": "rude:wanders"}},
    )

    def run(*arguments):
        command = [sys.executable, "-m", "tastebook", *arguments, "study.yml"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert json.loads(run("eval", "--json").stdout)["metrics"]
    assert run("predict", "-o", "out.csv").returncode == 0
    assert (tmp_path / "out.csv").exists()
    left = run("predict", "--model", "rude:leaves", "-o", "none.csv")
    assert (left.returncode, "SystemExit" in left.stderr) == (1, True)
