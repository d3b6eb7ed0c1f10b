"""Paired tests between models, and planning a larger study."""

import json

import numpy as np
import pytest
from scipy import stats

import calibration_plans
import calibration_power
from helpers import global_model, gold_of, one, personal_model, ratings, run_chapters, select
from tastebook import evaluate, paired_tests, plot_plan
from tastebook.stats.inference import holm
from tastebook.stats.planning import detectable_shift, holm_divisors, power
from truths import coverage_case, long

WORLD = ratings(users=20, items=60, keep=0.5)
MODELS = {"a": personal_model(WORLD), "b": global_model(WORLD)}


def test_the_study_in_hand_is_planned_as_it_is():
    results = evaluate(gold_of(WORLD), MODELS)
    test, rows = (
        one(results.comparisons, level="user", metric="srocc"),
        select(results.plan, model_b="b"),
    )
    now = one(rows, change="as it is")
    assert now.half_width == pytest.approx(test.ci_high - test.difference)
    assert one(
        results.table("plan", difference=now.detectable), model_b="b", times=1
    ).power == pytest.approx(0.8, abs=1e-3)
    assert one(results.table("plan", difference=0), model_b="b", times=1).power == pytest.approx(
        2 * stats.norm.sf(1.96), abs=1e-3
    )
    assert (rows["half_width"][rows["times"] > 1] < now.half_width).all()
    assert "would help most" in run_chapters(results, "significance").html


@pytest.mark.slow
def test_planned_widths_on_pairs_are_near_the_real_ones():
    study, pilot, targets = calibration_plans.PLANS[
        "A plan from pairs: 30 raters, 200 prompts, 25 each"
    ]
    for (ratio,) in calibration_plans.plan_case((study, pilot, targets[:1]), 15).values():
        assert 0.8 < ratio < 1.2


def test_the_command(cli, tmp_path):
    for name, table in {"g": gold_of(WORLD), **MODELS}.items():
        table.to_csv(tmp_path / f"{name}.csv")
    inputs = [
        "plan",
        "--gold",
        "g.csv",
        "--pred",
        "a.csv",
        "--pred",
        "b.csv",
        "--difference",
        "0.05",
    ]
    assert "can reliably tell" in cli(*inputs)[1]
    assert {
        row["users"] for row in json.loads(cli(*inputs, "--raters", "50", "--json")[1])["plan"]
    } == {50}
    assert cli(*inputs, "--no-intervals")[0] == 2


@pytest.mark.parametrize("alpha", [0.05, 0.05 / 28, 0.05 / 1770])
@pytest.mark.parametrize("df", [1, 2, 4, 30, 10_000])
def test_power_is_that_of_a_simulated_t_test(df, alpha):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=100_000)
    spread = np.sqrt(rng.chisquare(df, size=100_000) / df)
    critical = stats.t.isf(alpha / 2, df)

    def rejected(shift):
        return np.mean(abs(shift + noise) / spread > critical)

    # SciPy's noncentral t is NaN at several of these.
    shifts = np.array([0, 1, -3, 5, 8, 12, 20, 40, 1e3, 1e12])
    planned = power(shifts, np.full(len(shifts), df), np.full(len(shifts), alpha))
    assert planned == pytest.approx([rejected(shift) for shift in shifts], abs=0.006)
    (shift,) = detectable_shift(np.array([df]), np.array([alpha]))
    assert rejected(shift) == pytest.approx(0.8, abs=0.006)


def test_each_test_is_planned_at_the_level_that_holm_asks_of_it():
    p_values = np.array([0.3, 0.001, 0.015, 0.011, 0.0001, 0.04])
    for position, divisor in enumerate(holm_divisors(p_values, 0.05)):
        for factor, passes in ((0.999, True), (1.001, False)):
            changed = p_values.copy()
            changed[position] = factor * 0.05 / divisor
            assert (holm(changed)[position] < 0.05) == passes


def test_a_reference_has_its_own_family():
    gold, models = calibration_power.draw(np.random.default_rng(1), [1, 1, 1, 1])
    results = evaluate(gold, models, reference="m0")
    assert one(results.plan, model_a="m0", model_b="m1", times=1).tests == 3
    assert one(results.plan, model_a="m1", model_b="m2", times=1).tests == 6
    place = results.places()[0]
    text = place.describe(place.table("plan", models=["m0", "m1"]))
    assert "by that much, a Holm-corrected paired test would find it" in text


@pytest.mark.slow
def test_planned_power_is_the_rate_of_significant_verdicts():
    case = calibration_power.CASES["Planned power: 6 models, one a little ahead"]
    rates = coverage_case(case, 80)
    (planned,) = rates["share planned to be significant", "value"]
    (real,) = rates["share significant", "value"]
    assert planned == pytest.approx(real, abs=0.15)


def test_identical_models_give_nothing_to_plan_from():
    results = evaluate(gold_of(WORLD), {"a": MODELS["a"], "b": MODELS["a"].copy()})
    place = results.places()[0]
    tests = place.table("plan").dropna(subset="model_b")
    assert tests[["power", "power_low", "power_high", "detectable"]].isna().all(axis=None)
    assert "cannot plan a larger study" in place.caption(tests)
    plot_plan(tests)  # notebooks that were copied earlier draw it regardless
    html = run_chapters(results, "significance").html
    assert "cannot plan a larger study" in html
    assert "can reliably tell" not in html


def test_the_plan_says_when_images_are_the_limit_and_what_to_collect():
    """Everyone rates all 30 images and nearly agrees, so only new images can help."""
    rng = np.random.default_rng(0)
    item = np.tile(np.arange(30), (60, 1))
    quality = rng.normal(size=30)
    gold = long(item, rating=quality[item] + rng.normal(0, 0.3, item.shape))
    models = {name: long(item, score=(quality + rng.normal(size=30))[item]) for name in "ab"}
    place = evaluate(gold, models).places()[0]
    text = place.describe(place.table("plan"))
    assert "the number of images is what limits it" in text
    assert "showing the same raters new images would help most" in text
    assert "60 images in place of 30, and every rater judging all of them" in text


def test_paired_tests_tell_a_good_model_from_noise():
    models = {"good": MODELS["a"], "noise": global_model(WORLD, noise=100)}
    results = evaluate(gold_of(WORLD), models)
    tests = paired_tests(results)
    assert tests.summary().startswith("good is significantly better than noise in user SROCC")
    assert "minus that of the leader, good," in tests.plot().caption
    assert "minus that of noise," in paired_tests(results, against="noise").plot().caption
    (groups,) = tests.group_table()
    assert [row[:2] for row in groups.rows] == [["good", "1"], ["noise", "2"]]
    assert "can reliably tell good from noise" in tests.plan().summary()
    assert paired_tests(results, metric="plcc").plan().summary() == ""


def test_one_model_has_no_paired_tests_to_show():
    tests = paired_tests(evaluate(gold_of(WORLD), {"a": MODELS["a"]}))
    for result in [tests, tests.plan()]:
        assert result.summary() == ""
        assert result.plot() is None
        assert result.table() == []
