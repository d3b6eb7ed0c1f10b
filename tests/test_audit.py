"""Each audit, on a study that has the fault and on one that does not."""

import numpy as np
import pandas as pd
import pytest

from helpers import codes, global_model, gold_of, one, pairs, personal_model, ratings, run_study
from tastebook import evaluate

WORLD = ratings(users=20, items=40)
NEW, LATE = WORLD["user_id"] >= "u010", WORLD["item_id"] >= "i020"
GOLD = gold_of(WORLD).assign(split=np.select([NEW, LATE], ["test_unseen", "test_seen"], "train"))
MODELS = {"global": global_model(WORLD), "personal": personal_model(WORLD)}
PAIRS, SCORES = pairs(400)
PAIRS["split"] = ["train", "test"] * 200
JUDGE = SCORES[["pair_id"]].assign(label=np.where(SCORES["score_a"] > SCORES["score_b"], "a", "b"))


def flipped():
    """One model knows each user's departures from the crowd well, and the crowd badly."""
    error = global_model(WORLD, 0.6).set_index("item_id")["score"][WORLD["item_id"]].to_numpy() - WORLD["quality"]
    near = WORLD["rating"] + error + np.random.default_rng(0).normal(0, 0.2, len(WORLD))
    return evaluate(
        gold_of(WORLD), {"crowd": global_model(WORLD, 0), "personal": MODELS["personal"].assign(score=near)}
    )


def swapped_into_train():
    again = (
        PAIRS.iloc[[1]].rename(columns={"item_a": "item_b", "item_b": "item_a"}).assign(pair_id="new", split="train")
    )
    return evaluate(pd.concat([PAIRS, again]), {"m": SCORES})


FAULTS = [
    ("unseen_users_in_train", lambda: evaluate(GOLD.assign(split=GOLD["split"].mask(NEW & ~LATE, "train")), MODELS)),
    ("seen_and_unseen_mixed", lambda: evaluate(GOLD.replace({"test_unseen": "test_seen"}), MODELS)),
    (
        "test_rows_in_train",
        lambda: evaluate(pd.concat([GOLD, GOLD[LATE & ~NEW].head(3).assign(split="train")]), MODELS),
    ),
    ("test_rows_in_train", swapped_into_train),
    ("train_like_split", lambda: evaluate(GOLD.replace({"train": "train_1"}), MODELS)),
    (
        "no_user_level",
        lambda: evaluate(GOLD.groupby("item_id", as_index=False)["rating"].mean(), {"m": MODELS["global"]}),
    ),
    (
        "no_user_level",
        lambda: evaluate(GOLD.assign(rating=GOLD.groupby("item_id")["rating"].transform("mean")), MODELS),
    ),
    ("predictions_equal_gold", lambda: evaluate(GOLD, {"m": GOLD.rename(columns={"rating": "score"})})),
    (
        "predictions_equal_gold",
        lambda: evaluate(GOLD, {"m": MODELS["personal"].assign(score=GOLD["rating"] - GOLD.index // 40)}),
    ),
    (
        "predictions_equal_gold",
        lambda: evaluate(PAIRS, {"m": SCORES.assign(score_a=PAIRS["label"] == "a", score_b=0.5)}),
    ),
    ("unmarked_unseen", lambda: evaluate(GOLD.replace({"test_unseen": "test"}), MODELS)),
    ("ranking_flips", flipped),
    ("looks_reversed", lambda: evaluate(GOLD, MODELS, lower_is_better=["global"])),
    ("looks_reversed", lambda: evaluate(PAIRS, {"m": SCORES}, lower_is_better=["m"])),
    ("heavy_ties", lambda: evaluate(GOLD, {"m": MODELS["personal"].round()})),
    ("heavy_ties", lambda: evaluate(PAIRS, {"m": SCORES.round()})),
    (
        "position_bias",
        lambda: evaluate(PAIRS, {"m": JUDGE.assign(label=JUDGE["label"].mask(JUDGE.index % 3 == 0, "a"))}),
    ),
    ("few_clusters", lambda: evaluate(GOLD.assign(prompt_id=GOLD["item_id"].str[1:].astype(int) % 6), MODELS)),
]


@pytest.mark.parametrize(("code", "study"), FAULTS, ids=[code for code, _ in FAULTS])
def test_a_fault_is_found(code, study):
    assert code in codes(study())


def test_sound_studies_raise_nothing():
    assert codes(evaluate(GOLD, MODELS)) == {"unused_predictions"}  # those for train
    assert codes(evaluate(PAIRS, {"scores": SCORES, "judge": JUDGE})) == {"unused_predictions"}


def test_findings_do_not_depend_on_which_tables_were_used():
    first, later = flipped(), flipped()
    assert later.subgroups.empty
    assert len(later.agreement)
    pd.testing.assert_frame_equal(first.findings, later.findings)


def test_optimised_images_are_flagged_and_left_out(tmp_path):
    gold = gold_of(WORLD).assign(generator=np.where(LATE, "tuned", "plain"))
    results = run_study(tmp_path, gold, MODELS, {"generators": {"tuned": {"optimised_for": "global"}}})
    assert one(results.findings, code="optimised_images").model == "global"
    without = one(evaluate(gold[~LATE], MODELS).metrics, model="global", level="user", metric="srocc")
    assert one(results.optimised, model="global", metric="srocc").value == pytest.approx(without.value)
    assert "optimised_images" not in codes(run_study(tmp_path, gold, MODELS))


def test_home_advantage_needs_a_rival_from_elsewhere(tmp_path):
    home = {"trained_on": "d"}
    assert "home_advantage" in codes(run_study(tmp_path, GOLD, MODELS, model={"global": home}))
    assert "home_advantage" not in codes(run_study(tmp_path, GOLD, MODELS, model=dict.fromkeys(MODELS, home)))


def test_unreadable_verdicts_do_not_make_a_judge_look_reversed():
    judge = JUDGE.assign(label=JUDGE["label"].where(JUDGE.index % 5 == 0, "no idea"))
    assert codes(evaluate(PAIRS, {"m": judge})) == {"unreadable_verdicts", "unused_predictions"}
