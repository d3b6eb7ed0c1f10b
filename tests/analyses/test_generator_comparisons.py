"""Paired differences between generators, by people and in a model's opinion."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

import calibration_generators
from helpers import one
from tastebook import InputError, evaluate
from tastebook.chapters.generator_comparisons import GeneratorComparisons
from truths import coverage_case

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    {"item_id": range(160), "prompt_id": np.arange(160) // 4, "generator": list("wxyz") * 40}
)
QUALITY = RNG.normal(0, 2, 40).repeat(4) + np.tile([0, 0.1, 0.5, 1.5], 40)
GOLD = ITEMS.assign(rating=QUALITY + RNG.normal(0, 0.5, 160))
SCORES = ITEMS[["item_id"]].assign(score=QUALITY + RNG.normal(0, 0.5, 160))
# Nobody rated generator z, nor the last 25 prompts.
PART = GOLD.loc[(GOLD["prompt_id"] < 15) & (GOLD["generator"] != "z"), ["item_id", "rating"]]


def assert_paired_t_tests(rows, values):
    by_prompt = np.reshape(values, (-1, 4))
    tests = [stats.ttest_rel(a, b) for a, b in combinations(by_prompt.T, 2)]
    p_values = [test.pvalue for test in tests]
    intervals = np.array([test.confidence_interval() for test in tests])
    assert list(rows["generator_a"] + rows["generator_b"]) == ["wx", "wy", "wz", "xy", "xz", "yz"]
    assert rows[["ci_low", "ci_high"]].to_numpy() == pytest.approx(intervals)
    assert list(rows["difference"]) == pytest.approx(intervals.mean(axis=1))
    assert list(rows["p_value"]) == pytest.approx(p_values)
    assert list(rows["p_adjusted"]) == pytest.approx(multipletests(p_values, method="holm")[1])


def unjudged_rows(results):
    return results.table("generator_comparisons", images="with_unjudged")


def test_one_rating_an_image_gives_paired_t_tests():
    table = evaluate(GOLD, {"m": SCORES}).generator_comparisons
    assert_paired_t_tests(table[table["model"].isna()], GOLD["rating"])
    assert_paired_t_tests(table[table["model"] == "m"], SCORES["score"])


def test_votes_give_the_differences_of_a_clustered_logistic_regression():
    rng = np.random.default_rng(1)
    a = rng.integers(3, size=600)
    b = (a + rng.integers(1, 3, size=600)) % 3
    a_wins = rng.random(600) < stats.logistic.cdf(0.5 * (a - b))
    names = np.array(list("xyz"))
    prompt = np.arange(600) // 3
    votes = pd.DataFrame({"item_a": range(600), "item_b": range(600, 1200), "prompt_id": prompt})
    votes = votes.assign(generator_a=names[a], generator_b=names[b])
    table = evaluate(votes.assign(label=np.where(a_wins, "a", "b"))).generator_comparisons

    design = (np.eye(3)[a] - np.eye(3)[b])[:, :2]
    fit = sm.Logit(a_wins, design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": prompt})
    against_z = table[table["generator_b"] == "z"]
    errors = (against_z["ci_high"] - against_z["difference"]) / stats.t.ppf(0.975, 199)
    assert list(against_z["difference"]) == pytest.approx(fit.params)
    assert list(errors) == pytest.approx(fit.bse, rel=0.01)


def test_a_model_compares_generators_that_nobody_rated():
    results = evaluate(PART, {"m": SCORES}, items=ITEMS)
    assert_paired_t_tests(unjudged_rows(results), SCORES["score"])
    assert "z" not in set(results.table("generator_comparisons", images="judged")["generator_b"])
    summary = GeneratorComparisons.from_subset(results.view()).summary()
    assert "m scores z above y" in summary
    assert summary.endswith("This is the model’s opinion, and no evidence of what people prefer.")


def test_unjudged_images_follow_the_direction_and_the_spelling():
    items = ITEMS.copy()
    items.loc[100, "generator"] = "W"
    losses = SCORES.assign(score=-SCORES["score"])
    results = evaluate(PART, {"m": losses}, items=items, models={"m": {"lower_is_better": True}})
    assert_paired_t_tests(unjudged_rows(results), SCORES["score"])


def test_unjudged_images_join_those_of_votes():
    votes = pd.DataFrame({"item_a": range(0, 60, 4), "item_b": range(1, 60, 4)})
    votes["label"] = list("aab") * 5
    results = evaluate(votes, {"m": SCORES}, items=ITEMS)
    assert_paired_t_tests(unjudged_rows(results), SCORES["score"])


def test_training_runs_add_their_variance():
    shifts = [-0.5, 0, 0.5]
    is_z = ITEMS["generator"] == "z"
    runs = pd.concat(SCORES.assign(run=s, score=SCORES["score"] + s * is_z) for s in shifts)
    row = one(unjudged_rows(evaluate(PART, {"m": runs}, items=ITEMS)), generator_a="y")
    gaps = SCORES["score"][2::4].to_numpy() - SCORES["score"][3::4].to_numpy()
    variances = np.array([stats.sem(gaps), stats.sem(shifts)]) ** 2
    df = variances.sum() ** 2 / (variances**2 / [39, 2]).sum()
    interval = stats.t.interval(0.95, df, gaps.mean(), np.sqrt(variances.sum()))
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(interval)


def test_two_scores_for_an_unjudged_image_are_reported():
    scores = pd.concat([SCORES, SCORES.tail(1).assign(score=99)])
    results = evaluate(PART, {"m": scores}, items=ITEMS)
    assert one(unjudged_rows(results), generator_a="y")["n_b"] == 39
    assert results.findings["message"].str.contains("two different scores for 1 image").any()


def test_the_cache_key_covers_unjudged_images():
    def key(scores, items):
        return tuple(map(str, evaluate(PART, {"m": scores}, items=items).engine.content()))

    other_score = SCORES.copy()
    other_score.loc[159, "score"] = 9
    other_generator = ITEMS.copy()
    other_generator.loc[159, "generator"] = "w"
    assert key(SCORES, ITEMS) == key(SCORES, ITEMS)
    assert key(other_score, ITEMS) != key(SCORES, ITEMS)
    assert key(SCORES, other_generator) != key(SCORES, ITEMS)


def test_a_withheld_generator_has_no_published_difference():
    # One rater alone judged generator w, on enough images to pass the minimum size.
    gold = pd.concat(GOLD.assign(user_id=user) for user in range(12))
    gold["rating"] += np.random.default_rng(2).normal(size=len(gold))
    gold = gold[(gold["prompt_id"] < 30) & ((gold["generator"] != "w") | (gold["user_id"] == 0))]
    results = evaluate(gold, {"m": SCORES}, items=ITEMS)
    shown = set(results.published("generators")["generator"])
    published = results.published("generator_comparisons")
    assert "w" not in shown
    assert set(published["images"]) == {"judged", "with_unjudged"}
    assert {*published["generator_a"], *published["generator_b"]} == shown
    exact = results.generator_comparisons
    assert "w" in set(exact["generator_a"])
    assert len(published.merge(exact)) == len(published)


def test_the_report_sets_generators_against_the_favourite_or_a_chosen_one():
    view = evaluate(GOLD, {"m": SCORES}).view()
    comparisons = GeneratorComparisons.from_subset(view)
    assert comparisons.summary().startswith("People prefer z to y. z is ahead by ")
    assert comparisons.summary().endswith("People also significantly prefer z to x and w.")
    assert "minus that of z" in comparisons.plot().caption
    against_worst = GeneratorComparisons.from_subset(view, "w")
    assert against_worst.summary().endswith(
        "People also significantly prefer y to w. The tests cannot tell w from x."
    )
    (table,) = against_worst.table()
    assert [cell.mark for cell in table.rows[0][1:]] == ["‡", "‡", ""]
    assert [row[0] for row in table.rows] == ["People", "m"]
    means = GOLD.groupby("generator")["rating"].mean()
    assert table.header[1] == "z"
    assert table.rows[0][1].text == f"{means['z'] - means['w']:+.3f}"
    with pytest.raises(InputError, match="against"):
        GeneratorComparisons.from_subset(view, "v")


def test_without_intervals_nothing_is_claimed():
    comparisons = GeneratorComparisons.from_subset(evaluate(GOLD, intervals=False).view())
    assert comparisons.values["p_adjusted"].isna().all()
    assert comparisons.summary().startswith("We could not test whether people prefer z or y.")
    assert "no intervals" in comparisons.plot().caption


@pytest.mark.slow
@pytest.mark.parametrize("name", calibration_generators.CASES)
def test_differences_hold_their_level(name):
    rates = coverage_case(calibration_generators.CASES[name], 60)
    assert rates["a difference", "value"][0] >= 0.87
    assert rates["false difference, after Holm", "value"][0] <= 0.1
