"""Judges, probabilities, and scoring benchmarks as they come."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import calibration_choosing
from helpers import codes, global_model, gold_of, one, pairs, ratings, run_chapters, select
from tastebook import compare_on_pairs, evaluate
from truths import coverage_case

GOLD, SCORES = pairs(200)
VERDICTS = SCORES[["pair_id"]].assign(
    label=np.where(SCORES["score_a"] > SCORES["score_b"], "a", "b")
)


def decisive(results, **where):
    return one(results.metrics, level="pair", ties="decisive", **where)


def test_many_judges_get_one_table_and_one_warning():
    models = {
        f"j{n}": VERDICTS.assign(label=VERDICTS["label"].mask(VERDICTS.index < n, "?"))
        for n in (10, 20, 50, 200)
    }
    results = evaluate(GOLD, models)
    assert results.judges["unreadable_share"].tolist() == [0.05, 0.1, 0.25, 1]
    assert one(results.findings, code="unreadable_verdicts").message.startswith("4 models")
    assert decisive(results, model="j200").value == 0
    assert "Unreadable" in run_chapters(results, "pairwise", "diagnostics", "significance").html


def test_a_judge_in_python_is_asked_in_both_orders():
    def judge(prompt, first, second):
        return "A>B" if int(first.rsplit("/", 1)[1][1:]) < 50 or first < second else "B>A"

    results = evaluate(GOLD, {"m": judge})
    assert one(results.judges)[["consistency", "first_share", "n"]].tolist() == [0.75, 0.625, 400]
    credit = np.where(GOLD.index < 50, 0.5, GOLD["label"] == "a")[GOLD["label"] != "tie"]
    assert decisive(results).value == pytest.approx(credit.mean())


def test_missing_scores_can_count_as_ties():
    results = evaluate(
        GOLD, {"gaps": SCORES[50:], "whole": SCORES}, models={"gaps": {"missing": "tie"}}
    )
    tied = SCORES.assign(score_a=SCORES["score_a"].where(SCORES.index >= 50, SCORES["score_b"]))
    assert (
        select(results.metrics, model="gaps")["value"].tolist()
        == evaluate(GOLD, {"m": tied}).metrics["value"].tolist()
    )
    assert results.coverage["filled_share"].tolist() == [0.25, 0]
    model = global_model(world := ratings())
    rated = evaluate(gold_of(world), {"m": model[6:]}, models={"m": {"missing": "tie"}})
    filled = model.assign(score=model["score"].where(model.index >= 6, model["score"][6:].median()))
    assert (
        rated.metrics["value"].tolist()
        == evaluate(gold_of(world), {"m": filled}).metrics["value"].tolist()
    )


def test_a_files_own_correct_column_is_explained(tmp_path):
    votes = [
        ("A>B", "[[A>B]]", True),
        ("B>A", "[[A>B]]", False),
        ("A=B", "[[Tie]]", False),
        ("B>A", "[[B>A]]", True),
    ]
    votes += [("A=B", "[[A=B]]", True)] * 4
    records = [
        {"idx": i, "human_vote": h, "model_vote": m, "correct": c}
        for i, (h, m, c) in enumerate(votes)
    ]
    (path := tmp_path / "r.json").write_text(json.dumps(records))
    message = one(
        evaluate(path, {"m": path}, ties="exact").findings, code="correct_column_differs"
    ).message
    assert all(part in message for part in ("75.00%", "87.50%", "literal strings"))


@pytest.mark.parametrize("ties", ["decisive", "exact"])
@pytest.mark.parametrize(
    ("verdicts", "correct", "published", "here"),
    [
        (["[[Tie]]"] * 4, [False] * 4, "0.00%", "50.00%"),
        (
            ["[[Tie]]", "[[B>A]]", "[[Tie]]", "[[Tie]]"],
            [False, True, False, False],
            "25.00%",
            "75.00%",
        ),
        (
            ["[[A > B]]", "[[B>A]]", "[[A>B]]", None],
            [False, True, False, False],
            "25.00%",
            "50.00%",
        ),
    ],
)
def test_a_genai_bench_judge_gets_its_published_figure(verdicts, correct, published, here, ties):
    votes = ["leftvote", "rightvote", "tievote", "bothbad_vote"]
    results_file = pd.DataFrame({"idx": range(4), "human_vote": votes})
    results_file = results_file.assign(model_vote=verdicts, correct=correct)
    findings = evaluate(results_file, {"m": results_file}, ties=ties).findings
    message = one(findings, code="correct_column_differs").message
    assert f"gives {published}, which is the figure that GenAI-Bench publishes" in message
    assert f"The exact rule gives {here} here" in message
    assert "literal strings" in message


def test_another_files_correct_column_is_not_put_down_to_genai_bench():
    judge = VERDICTS.assign(correct=VERDICTS["label"] == GOLD["label"])
    message = one(evaluate(GOLD, {"m": judge}).findings, code="correct_column_differs").message
    assert f"{judge['correct'].mean():.2%}" in message
    assert "GenAI" not in message


def test_only_a_scorer_is_told_to_save_at_full_precision():
    judge = VERDICTS.assign(label=VERDICTS["label"].mask(VERDICTS.index < 80, "tie"))
    findings = evaluate(GOLD, {"judge": judge, "scorer": SCORES.round()}).findings
    assert "precision" not in one(findings, code="heavy_ties", model="judge").message
    assert "precision" in one(findings, code="heavy_ties", model="scorer").message


def test_probabilities_are_scored_by_their_definitions():
    p = expit(SCORES["score_a"] - SCORES["score_b"])
    models = {
        "logits": SCORES,
        "named": SCORES[["pair_id"]].assign(prob_0=p, prob_1=1 - p),
        "plain": SCORES.assign(score_a=p, score_b=1 - p),
        "raw": SCORES,
    }
    results = evaluate(GOLD, models, models={"logits": {"logits": True}}, tie_threshold=0.1)
    p, won = p[GOLD["label"] != "tie"], (GOLD["label"] == "a")[GOLD["label"] != "tie"]
    bins = pd.DataFrame({"sure": np.maximum(p, 1 - p), "right": (p > 0.5) == won})
    ece = (bins["sure"] - bins["right"]).groupby(
        (10 * bins["sure"]).astype(int)
    ).sum().abs().sum() / len(p)
    wanted = [((p - won) ** 2).mean(), -np.log(np.where(won, p, 1 - p)).mean(), ece]
    assert results.calibration["value"].tolist() == pytest.approx(wanted * 3)
    assert one(results.findings, code="not_logits").model == "plain"
    assert "reliability-data-all" in run_chapters(results, "pairwise").figures


@pytest.mark.slow
@pytest.mark.parametrize(("pairs", "votes_per_pair"), [(500, 1), (100, 10)])
def test_a_calibrated_model_is_not_said_to_have_a_calibration_error(pairs, votes_per_pair):
    case = (calibration_choosing.calibration_error, pairs, votes_per_pair, 0)
    assert coverage_case(case, studies=40)["calibration error", "value"][0] >= 0.93


def test_a_true_calibration_error_is_still_found():
    case = (calibration_choosing.calibration_error, 2000, 1, 0.1)
    assert coverage_case(case, studies=3)["share that find the error", "value"] == [1]


def test_cosines_at_the_pickapic_threshold_are_warned_of():
    cosines = SCORES.assign(score_a=SCORES["score_a"] / 50, score_b=SCORES["score_b"] / 50)
    assert "not_logits" in codes(evaluate(GOLD, {"m": cosines}, tie_threshold=0.1))
    assert "not_logits" not in codes(evaluate(GOLD, {"m": cosines}))


def picture(shade):
    Image.new("L", (4, 4), shade).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["parquet", "zip", "folder"])
def test_images_are_read_as_they_come_and_shards_join(cli, tmp_path, kind):
    (tmp_path / "shade.py").write_text(
        "from PIL import Image\ndef of(prompt, image): return Image.open(image).getpixel((0, 0))\n"
    )
    if kind == "parquet":
        rows = [
            {"ranking_id": i, "caption": "c", "label_0": 1, "label_1": 0}
            | {
                key: value
                for side in (0, 1)
                for key, value in {
                    f"image_{side}_uid": f"u{i + side}",
                    f"jpg_{side}": picture(i + side),
                }.items()
            }
            for i in range(7)
        ]
        pd.DataFrame(rows).to_parquet(tmp_path / "test-0.parquet", row_group_size=3)
        inputs, column = ["--gold", "test-0.parquet"], "score_a"
    elif kind == "zip":
        with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
            records = [
                {
                    "participant_id": "p",
                    "image_id": i,
                    "image_path": f"./images/{i}.png",
                    "original_score": i,
                    "image_metadata": {"prompt": "c"},
                }
                for i in range(7)
            ]
            archive.writestr("PAMELA/annotations/pamela_test_seen.json", json.dumps(records))
            for i in range(7):
                archive.writestr(f"PAMELA/images/{i}.png", picture(i))
        inputs, column = ["--gold", "release.zip"], "score"
    else:
        (tmp_path / "pictures").mkdir()
        for i in range(7):
            (tmp_path / f"pictures/{i}.jpg").write_bytes(picture(i))
        pd.DataFrame({"item_id": range(7), "rating": range(7)}).to_csv(tmp_path / "g.csv")
        inputs, column = ["--gold", "g.csv", "--images", "pictures"], "score"
    for name, shard in {
        "whole.csv": "1/1",
        **{f"parts/{i}.csv": f"{i}/3" for i in (1, 2, 3)},
    }.items():
        status, _, err = cli(
            "predict", *inputs, "--model", "shade:of", "--shard", shard, "-o", name
        )
        assert status == 0, err
    assert pd.read_csv(tmp_path / "whole.csv")[column].tolist() == list(range(7))
    whole, joined = (
        json.loads(cli("eval", *inputs, "--pred", f"m={name}", "--json")[1])["metrics"]
        for name in ("whole.csv", "parts")
    )
    assert whole == joined


def test_the_comparison_names_the_model_that_is_not_reversed():
    reversed_scores = SCORES.assign(score_a=SCORES["score_b"], score_b=SCORES["score_a"])
    comparison = compare_on_pairs(evaluate(GOLD, {"wrong": reversed_scores, "right": SCORES}))
    assert comparison.summary().startswith("right is the best model")
    assert "Its accuracy (decisive rule) is" in comparison.summary()
    # The summary names both models, so the figure keeps both.
    assert len(comparison.plot(max_models=1).ax.get_yticklabels()) == 2
    assert comparison.table()[0].rows[-1][0] == "Pairs counted"
    assert comparison.judges().table() == []


def test_a_study_of_ratings_has_nothing_to_show_on_pairs():
    world = ratings(users=10, items=20)
    comparison = compare_on_pairs(evaluate(gold_of(world), {"m": global_model(world)}))
    assert comparison.summary() == ""
    assert comparison.plot() is None
    assert comparison.table() == []
    assert comparison.per_user().table() == []
    assert comparison.calibration().plot() is None
