"""Planning a larger study."""

import json

import pytest
from scipy import stats

import calibration_plans
from helpers import global_model, gold_of, one, personal_model, ratings, run_chapters, select
from tastebook import evaluate

WORLD = ratings(users=20, items=60, keep=0.5)
MODELS = {"a": personal_model(WORLD), "b": global_model(WORLD)}


def test_the_study_in_hand_is_planned_as_it_is():
    results = evaluate(gold_of(WORLD), MODELS)
    test, rows = one(results.comparisons, level="user", metric="srocc"), select(results.plan, model_b="b")
    now = one(rows, change="as it is")
    assert now.half_width == pytest.approx(test.ci_high - test.difference)
    assert one(results.table("plan", difference=now.detectable), model_b="b", times=1).power == pytest.approx(
        0.8, abs=1e-3
    )
    assert one(results.table("plan", difference=0), model_b="b", times=1).power == pytest.approx(
        2 * stats.norm.sf(1.96), abs=1e-3
    )
    assert (rows["half_width"][rows["times"] > 1] < now.half_width).all()
    assert "would help most" in run_chapters(results, "significance").html


def test_planned_widths_on_pairs_are_near_the_real_ones():
    study, pilot, targets = calibration_plans.PLANS["A plan from pairs: 30 raters, 200 prompts, 25 each"]
    for (ratio,) in calibration_plans.plan_case((study, pilot, targets[:1]), 15).values():
        assert 0.8 < ratio < 1.2


def test_the_command(cli, tmp_path):
    for name, table in {"g": gold_of(WORLD), **MODELS}.items():
        table.to_csv(tmp_path / f"{name}.csv")
    inputs = ["plan", "--gold", "g.csv", "--pred", "a.csv", "--pred", "b.csv", "--difference", "0.05"]
    assert "reliably detects" in cli(*inputs)[1]
    assert {row["users"] for row in json.loads(cli(*inputs, "--raters", "50", "--json")[1])["plan"]} == {50}
    assert cli(*inputs, "--no-intervals")[0] == 2
