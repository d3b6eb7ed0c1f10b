"""Each audit, on a study that has the fault and on one that does not."""

import numpy as np
import pandas as pd
import pytest

from helpers import codes, global_model, gold_of, one, pairs, personal_model, ratings, run_study
from tastebook import audit, evaluate

WORLD = ratings(users=20, items=40)
NEW, LATE = WORLD["user_id"] >= "u010", WORLD["item_id"] >= "i020"
GOLD = gold_of(WORLD).assign(split=np.select([NEW, LATE], ["test_unseen", "test_seen"], "train"))
MODELS = {"global": global_model(WORLD), "personal": personal_model(WORLD)}
PAIRS, SCORES = pairs(400)
PAIRS["split"] = ["train", "test"] * 200
JUDGE = SCORES[["pair_id"]].assign(label=np.where(SCORES["score_a"] > SCORES["score_b"], "a", "b"))
ABOUT_TRAIN = {"unused_predictions", "images_in_train"}


def flipped():
    """One model knows each user's departures from the crowd well, and the crowd badly."""
    error = (
        global_model(WORLD, 0.6).set_index("item_id")["score"][WORLD["item_id"]].to_numpy()
        - WORLD["quality"]
    )
    near = WORLD["rating"] + error + np.random.default_rng(0).normal(0, 0.2, len(WORLD))
    return evaluate(
        gold_of(WORLD),
        {"crowd": global_model(WORLD, 0), "personal": MODELS["personal"].assign(score=near)},
    )


def with_a_drop_out():
    late = pd.DataFrame(
        {
            "user_id": "late",
            "item_id": MODELS["global"].nlargest(3, "score")["item_id"],
            "rating": [1, 2, 3],
        }
    )
    return evaluate(pd.concat([gold_of(WORLD), late]), {"m": MODELS["global"]})


def swapped_into_train():
    again = (
        PAIRS.iloc[[1]]
        .rename(columns={"item_a": "item_b", "item_b": "item_a"})
        .assign(pair_id="new", split="train")
    )
    return evaluate(pd.concat([PAIRS, again]), {"m": SCORES})


FAULTS = [
    (
        "unseen_users_in_train",
        lambda: evaluate(GOLD.assign(split=GOLD["split"].mask(NEW & ~LATE, "train")), MODELS),
    ),
    ("seen_and_unseen_mixed", lambda: evaluate(GOLD.replace({"test_unseen": "test_seen"}), MODELS)),
    (
        "test_rows_in_train",
        lambda: evaluate(
            pd.concat([GOLD, GOLD[LATE & ~NEW].head(3).assign(split="train")]), MODELS
        ),
    ),
    ("test_rows_in_train", swapped_into_train),
    ("train_like_split", lambda: evaluate(GOLD.replace({"train": "train_1"}), MODELS)),
    (
        "no_user_level",
        lambda: evaluate(
            GOLD.groupby("item_id", as_index=False)["rating"].mean(), {"m": MODELS["global"]}
        ),
    ),
    (
        "no_user_level",
        lambda: evaluate(
            GOLD.assign(rating=GOLD.groupby("item_id")["rating"].transform("mean")), MODELS
        ),
    ),
    (
        "predictions_equal_gold",
        lambda: evaluate(GOLD, {"m": GOLD.rename(columns={"rating": "score"})}),
    ),
    (
        "predictions_equal_gold",
        lambda: evaluate(
            GOLD, {"m": MODELS["personal"].assign(score=GOLD["rating"] - GOLD.index // 40)}
        ),
    ),
    (
        "predictions_equal_gold",
        lambda: evaluate(PAIRS, {"m": SCORES.assign(score_a=PAIRS["label"] == "a", score_b=0.5)}),
    ),
    ("unmarked_unseen", lambda: evaluate(GOLD.replace({"test_unseen": "test"}), MODELS)),
    ("ranking_flips", flipped),
    ("no_annotator_ids", lambda: evaluate(PAIRS.drop(columns="user_id"), {"m": SCORES})),
    (
        "rough_tests",
        lambda: evaluate(
            gold_of(few := ratings(40, 12)), {"a": global_model(few), "b": personal_model(few)}
        ),
    ),
    ("light_users", with_a_drop_out),
    ("looks_reversed", lambda: evaluate(GOLD, MODELS, lower_is_better=["global"])),
    ("looks_reversed", lambda: evaluate(PAIRS, {"m": SCORES}, lower_is_better=["m"])),
    ("heavy_ties", lambda: evaluate(GOLD, {"m": MODELS["personal"].round()})),
    ("heavy_ties", lambda: evaluate(PAIRS, {"m": SCORES.round()})),
    (
        "position_bias",
        lambda: evaluate(
            PAIRS, {"m": JUDGE.assign(label=JUDGE["label"].mask(JUDGE.index % 3 == 0, "a"))}
        ),
    ),
    (
        "few_clusters",
        lambda: evaluate(GOLD.assign(prompt_id=GOLD["item_id"].str[1:].astype(int) % 6), MODELS),
    ),
]


@pytest.mark.parametrize(("code", "study"), FAULTS, ids=[code for code, _ in FAULTS])
def test_a_fault_is_found(code, study):
    assert code in codes(study())


def test_sound_studies_raise_nothing():
    assert codes(evaluate(GOLD, MODELS)) == ABOUT_TRAIN
    assert codes(evaluate(PAIRS, {"scores": SCORES, "judge": JUDGE})) == ABOUT_TRAIN


def test_findings_do_not_depend_on_which_tables_were_used():
    first, later = flipped(), flipped()
    assert later.subgroups.empty
    assert len(later.agreement)
    pd.testing.assert_frame_equal(first.findings, later.findings)


def test_optimised_images_are_flagged_and_left_out(tmp_path):
    gold = gold_of(WORLD).assign(generator=np.where(LATE, "tuned", "plain"))
    results = run_study(
        tmp_path, gold, MODELS, {"generators": {"tuned": {"optimised_for": "global"}}}
    )
    assert one(results.findings, code="optimised_images").model == "global"
    without = one(
        evaluate(gold[~LATE], MODELS).metrics, model="global", level="user", metric="srocc"
    )
    assert one(results.optimised, model="global", metric="srocc").value == pytest.approx(
        without.value
    )
    assert "optimised_images" not in codes(run_study(tmp_path, gold, MODELS))


def test_home_advantage_needs_a_rival_from_elsewhere(tmp_path):
    home = {"trained_on": "d"}
    assert "home_advantage" in codes(run_study(tmp_path, GOLD, MODELS, model={"global": home}))
    assert "home_advantage" not in codes(
        run_study(tmp_path, GOLD, MODELS, model=dict.fromkeys(MODELS, home))
    )


def test_unreadable_verdicts_do_not_make_a_judge_look_reversed():
    judge = JUDGE.assign(label=JUDGE["label"].where(JUDGE.index % 5 == 0, "no idea"))
    assert codes(evaluate(PAIRS, {"m": judge})) == {"unreadable_verdicts", *ABOUT_TRAIN}


@pytest.mark.parametrize("intervals", [True, False])
def test_looking_reversed_takes_evidence(intervals):
    gold = pairs(118)[0].assign(label="a")
    for verdicts, expected in (
        (["a"] * 52 + ["b"] * 66, False),
        (["b"] + ["?"] * 117, False),
        (["a"] * 30 + ["b"] * 88, True),
    ):
        results = evaluate(
            gold, {"m": gold[["pair_id"]].assign(label=verdicts)}, intervals=intervals
        )
        assert ("looks_reversed" in codes(results)) == expected


def test_an_acknowledged_finding_stays_listed():
    read = [{"code": "looks_reversed", "model": "global", "reason": "It is a control"}, "heavy_tie"]
    results = evaluate(
        GOLD, MODELS, lower_is_better=list(MODELS), splits=["test_seen"], acknowledge=read
    )
    found = one(results.findings, code="looks_reversed", model="global")
    assert found.severity == "note"
    assert found.message.startswith(
        "Acknowledged by the author (serious): It is a control. In split"
    )
    assert one(results.findings, code="looks_reversed", model="personal").severity == "serious"
    assert "heavy_tie" in one(results.findings, code="nothing_to_acknowledge").message


def test_ties_are_blamed_where_every_rating_is_tied():
    assert (
        "tied"
        in one(
            evaluate(gold_of(WORLD).assign(rating=3), MODELS).findings, code="no_interval"
        ).message
    )


def test_the_audit_names_a_reversed_model_and_is_silent_with_nothing_to_check():
    world = ratings()
    model = global_model(world)
    reversed_model = model.assign(score=-model["score"])
    result = audit(evaluate(gold_of(world), {"m": reversed_model}))
    assert result.caution() == "Caution: the predictions of m seem to run the wrong way."
    assert result.tally() == "The checks raised 1 serious finding."
    (boxes,) = result.boxes("serious")
    assert boxes.findings["code"].tolist() == ["looks_reversed"]

    without_models = audit(evaluate(gold_of(world), {}))
    assert without_models.summary() == ""
    assert without_models.table() == without_models.details() == []
