"""Intervals and tests against the formulas written out naively, and against simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import calibration
from helpers import codes, global_model, gold_of, one, pairs, personal_model, ratings, select
from tastebook import evaluate
from worlds import PairWorld, RatingWorld


def jackknife(rows):
    """Per-user SROCC, and its change without each prompt, from SciPy."""

    def srocc(part):
        return stats.spearmanr(part["score"], part["rating"]).statistic

    users, prompts = [part for _, part in rows.groupby("user_id")], rows["prompt_id"].unique()
    r = np.array([srocc(part) for part in users])
    return r, np.array([[srocc(part[part["prompt_id"] != c]) for c in prompts] for part in users]) - r[:, None]


def two_way(r, d):
    u, c = d.shape
    a, k = r.var(ddof=1) / u, max(0, (c - 1) / c * ((d.sum(axis=0) ** 2).sum() - (d**2).sum()) / (u * (u - 1)))
    return a + k, (a + k) ** 2 / (a**2 / (u - 1) + k**2 / (c - 1))


def test_user_level_follows_the_recipe():
    world = ratings(keep=0.8)
    gold = gold_of(world).assign(prompt_id=world["item_id"].str[1:].astype(int) // 3)
    models = {"a": global_model(world), "b": personal_model(world)}
    results = evaluate(gold, models)
    (r, d), (r_b, d_b) = (jackknife(gold.merge(model)) for model in models.values())

    v, df = two_way(r, d)
    half = stats.t.ppf(0.975, df) * np.sqrt(v) / (1 - r.mean() ** 2)
    row = one(results.metrics, model="a", level="user", metric="srocc")
    assert [row.ci_low, row.ci_high] == pytest.approx(np.tanh(np.arctanh(r.mean()) + np.array([-half, half])))

    v, df = two_way(r - r_b, d - d_b)
    test = one(results.comparisons, level="user", metric="srocc")
    assert test.difference == pytest.approx((r - r_b).mean())
    assert test.p_value == pytest.approx(2 * stats.t.sf(abs(test.difference) / np.sqrt(v), df))

    users_only = one(evaluate(gold, models, uncertainty="users").comparisons, level="user", metric="srocc")
    assert users_only.p_value == pytest.approx(stats.ttest_rel(r, r_b).pvalue)
    assert "users only" in users_only.test


def test_pairs_follow_the_recipe():
    gold, model = pairs()
    rows = gold.merge(model).query("label != 'tie'")
    y = ((rows["score_a"] > rows["score_b"]) == (rows["label"] == "a")).astype(float)
    p, n = y.mean(), len(y)

    def clustered(*keys):
        groups = (y - p).groupby([rows[key] for key in keys])
        g, sizes = groups.ngroups, groups.size()
        return (g - 1) / g * ((groups.sum() / (n - sizes)) ** 2).sum(), n**2 / (sizes**2).sum() - 1

    (user, df_user), (prompt, df_prompt) = clustered("user_id"), clustered("prompt_id")
    v = max(user + prompt - clustered("user_id", "prompt_id")[0], user, prompt)
    t, size = stats.t.ppf(0.975, min(df_user, df_prompt)), min(n, p * (1 - p) / v)
    wilson = sorted(np.roots([1 + t**2 / size, -2 * p - t**2 / size, p**2]))
    row = one(evaluate(gold, {"m": model}).metrics, level="pair", ties="decisive")
    assert [row.ci_low, row.ci_high] == pytest.approx(wilson)


@pytest.mark.parametrize(
    ("case", "world"),
    [(calibration.rating_case, RatingWorld(20, 30, 1, 20, 30)), (calibration.pair_case, PairWorld(400, 40, 20))],
)
def test_a_sample_of_the_calibration_study(case, world):
    """With 300 studies a rate's standard error is 1.3 points; the bounds are four of those."""
    for coverage, false_positives, power in case(world, 300).values():
        assert 0.90 <= coverage < 1
        assert false_positives <= 0.10 < power


def test_holm_within_each_family_and_with_a_reference():
    world = ratings()
    models = {
        name: global_model(world, noise, seed)
        for seed, (name, noise) in enumerate(zip("abcd", (0.2, 0.6, 1, 2), strict=True))
    }
    for _, family in evaluate(gold_of(world), models).comparisons.groupby(["level", "metric"]):
        assert list(family["p_adjusted"]) == pytest.approx(multipletests(family["p_value"], method="holm")[1])
    table = evaluate(gold_of(world), models, reference="b").comparisons
    family = select(table, level="user", metric="srocc", family="reference")
    assert len(family) == 3
    assert list(family["p_adjusted"]) == pytest.approx(multipletests(family["p_value"], method="holm")[1])


def test_a_model_and_its_copy():
    world = ratings()
    model = personal_model(world)
    for gold, same in ((gold_of(world), model), pairs()):
        table = evaluate(gold, {"a": same, "b": same}).comparisons
        assert (table["difference"] == 0).all()
        assert (table["p_value"] == 1).all()


def test_no_p_value_is_zero():
    gold = gold_of(ratings())
    perfect = gold.rename(columns={"rating": "score"})
    table = evaluate(gold, {"a": perfect, "b": perfect.assign(score=-perfect["score"])}).comparisons
    assert table["p_value"].between(0, 0.01, inclusive="neither").all()


def test_repeated_rows_do_not_shrink_intervals():
    world = ratings()
    once, tenfold = (evaluate(pd.concat([gold_of(world)] * n), {"m": global_model(world)}) for n in (1, 10))
    pd.testing.assert_frame_equal(once.metrics, tenfold.metrics, check_exact=True)
    assert "repeated_ratings" in codes(tenfold) - codes(once)


def test_too_few_users_give_no_interval_and_a_finding():
    world = ratings(users=3)
    results = evaluate(gold_of(world), {"m": global_model(world)})
    assert select(results.metrics, level="user")["ci_low"].isna().all()
    assert "no_interval" in codes(results)
