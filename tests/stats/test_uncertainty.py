"""Intervals and tests against naive formulas, and against simulations with a known truth."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import calibration
import calibration_metrics
from helpers import (
    codes,
    global_model,
    gold_of,
    one,
    pairs,
    personal_model,
    ratings,
    run_chapters,
    select,
)
from tastebook import InputError, evaluate
from tastebook.stats import inference
from worlds import PairWorld, RatingWorld


def jackknife(rows):
    """Per-user SROCC, and its change without each prompt, from SciPy."""

    def srocc(part):
        return stats.spearmanr(part["score"], part["rating"]).statistic

    users, prompts = [part for _, part in rows.groupby("user_id")], rows["prompt_id"].unique()
    r = np.array([srocc(part) for part in users])
    return r, np.array(
        [[srocc(part[part["prompt_id"] != c]) for c in prompts] for part in users]
    ) - r[:, None]


def two_way(r, d):
    u, c = d.shape
    a, k = (
        r.var(ddof=1) / u,
        max(0, (c - 1) / c * ((d.sum(axis=0) ** 2).sum() - (d**2).sum()) / (u * (u - 1))),
    )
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
    assert [row.ci_low, row.ci_high] == pytest.approx(
        np.tanh(np.arctanh(r.mean()) + np.array([-half, half]))
    )

    v, df = two_way(r - r_b, d - d_b)
    test = one(results.comparisons, level="user", metric="srocc")
    assert test.difference == pytest.approx((r - r_b).mean())
    assert test.p_value == pytest.approx(2 * stats.t.sf(abs(test.difference) / np.sqrt(v), df))

    users_only = one(
        evaluate(gold, models, uncertainty="users").comparisons, level="user", metric="srocc"
    )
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "world"),
    [
        (calibration_metrics.rating_case, RatingWorld(20, 30, 1, 20, 30)),
        (calibration_metrics.pair_case, PairWorld(400, 40, 20)),
    ],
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
        assert list(family["p_adjusted"]) == pytest.approx(
            multipletests(family["p_value"], method="holm")[1]
        )
    table = evaluate(gold_of(world), models, reference="b").comparisons
    family = select(table, level="user", metric="srocc", family="reference")
    assert len(family) == 3
    assert list(family["p_adjusted"]) == pytest.approx(
        multipletests(family["p_value"], method="holm")[1]
    )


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
    once, tenfold = (
        evaluate(pd.concat([gold_of(world)] * n), {"m": global_model(world)}) for n in (1, 10)
    )
    pd.testing.assert_frame_equal(once.metrics, tenfold.metrics, check_exact=True)
    assert "repeated_ratings" in codes(tenfold) - codes(once)


def test_three_raters_are_held_fixed():
    world = ratings(users=3)
    results = evaluate(gold_of(world), {"m": (model := global_model(world))})
    y, x = (
        world.pivot(index="user_id", columns="item_id", values="rating").to_numpy(),
        model["score"].to_numpy(),
    )
    without = [
        np.mean([stats.spearmanr(np.delete(x, i), np.delete(row, i))[0] for row in y])
        for i in range(30)
    ]
    found = one(results.metrics, level="user", metric="srocc")
    half = stats.t.ppf(0.975, 29) * np.sqrt(29 * np.var(without)) / (1 - found.value**2)
    assert found.ci_high == pytest.approx(np.tanh(np.arctanh(found.value) + half))
    assert found.interval == "these raters, new images"
    assert "no_interval" in codes(evaluate(gold_of(world), {"m": model}, uncertainty="users"))


def in_runs(tables):
    return pd.concat(table.assign(run=f"seed{i}") for i, table in enumerate(tables))


def test_runs_add_their_variance_unless_they_are_fixed():
    world = ratings()
    models = {
        name: in_runs(personal_model(world, noise, seed) for noise in (0.2, 0.9, 1.5))
        for seed, name in enumerate("ab")
    }
    sampled, fixed = (
        evaluate(gold_of(world), models, runs=how, uncertainty="users")
        for how in ("sampled", "fixed")
    )
    each = select(sampled.runs, level="user", metric="srocc").pivot(
        index="run", columns="model", values="value"
    )
    alone = evaluate(gold_of(world), {"m": select(models["a"], run="seed1")})
    assert each["a"]["seed1"] == one(alone.metrics, level="user", metric="srocc").value
    ours, plain = (
        one(results.comparisons, level="user", metric="srocc") for results in (sampled, fixed)
    )
    parts = np.array(
        [((plain.ci_high - plain.difference) / stats.t.ppf(0.975, 11)) ** 2, *each.var() / 3]
    )
    df = parts.sum() ** 2 / (parts**2 / [11, 2, 2]).sum()
    assert ours.ci_high - ours.difference == pytest.approx(
        stats.t.ppf(0.975, df) * np.sqrt(parts.sum())
    )


@pytest.mark.parametrize("kind", ["ratings", "pairs"])
def test_each_run_may_have_its_own_test_rows(kind):
    gold, model = pairs() if kind == "pairs" else (gold_of(world := ratings()), global_model(world))
    parts = [model.sample(frac=0.4, random_state=seed) for seed in range(3)]
    results = evaluate(gold, {"own": in_runs(parts), "whole": model})
    alone = [evaluate(gold, {"m": part}, missing="intersect").metrics["value"] for part in parts]
    for name in ("own", "whole"):
        assert select(results.metrics, model=name)["value"].tolist() == pytest.approx(
            np.mean(alone, axis=0)
        )
    assert "own_splits" in codes(results)
    assert (
        "3 runs"
        in run_chapters(
            results, "summary", "leaderboard", "pairwise", "diagnostics", "provenance"
        ).html
    )
    with pytest.raises(InputError, match="have no prediction"):
        evaluate(gold, {"crashed": in_runs([model, parts[0]])})


def test_a_predictor_is_run_with_each_seed():
    class Noisy:
        def __init__(self, seed):
            self.seed = seed

        def predict(self, user, context, items):
            return np.random.default_rng(self.seed).normal(size=len(items))

    results = evaluate(gold := gold_of(ratings()), {"m": Noisy}, models={"m": {"seeds": [4, 9]}})
    alone = evaluate(gold, {"m": Noisy(9)}).metrics["value"]
    assert select(results.runs, run="9")["value"].tolist() == pytest.approx(alone.tolist())


def test_ranks_equivalence_and_the_size_of_a_lead():
    world = ratings(users=30, items=60)
    best = personal_model(world, 0.2)
    models = {
        "best": best,
        "twin": best.assign(score=best["score"].round(1)),
        "poor": personal_model(world, 3),
    }
    results = evaluate(
        gold_of(world),
        models,
        margin=0.02,
        metrics=["mae"],
        models={"best": {"trained_on": "data"}},
    )
    ranks = select(results.metrics, level="user", metric="plcc")[["rank_low", "rank_high"]]
    assert ranks.to_numpy().tolist() == [[1, 2], [1, 2], [3, 3]]
    assert one(results.metrics, level="user", metric="mae", model="poor").rank_low == 3
    assert select(results.comparisons, level="user", metric="plcc")["equivalent"].tolist() == [
        True,
        False,
        False,
    ]
    test, view = (
        one(results.comparisons, level="user", metric="srocc", model_a="best", model_b="poor"),
        results.view(models=["best", "poor"]),
    )
    said = view.describe(view.table("metrics"))
    assert (
        f"ahead of poor by {test.difference:.3f} (95% interval {test.ci_low:.3f} to "
        f"{test.ci_high:.3f}), which is significant (adjusted p < 0.001)" in said
    )
    assert said.endswith("best was trained on data from the same source, which may favour it.")


def test_the_stored_calibration_is_whole_within_bounds_and_in_the_book():
    stored = json.loads(calibration.STORE.read_text("utf-8"))
    assert list(calibration.out_of_bounds(stored)) == []
    assert calibration.PAGE.read_text("utf-8") == "\n".join(calibration.page(stored))


def test_a_skewed_gains_upper_end_has_the_margin_of_a_true_gain_of_that_size():
    stretched = inference.with_upper_end_for_skew(inference.Contrast(0.03, 0.01, 0.05, 0.004))
    assert (stretched.ci_high - 0.03) ** 2 == pytest.approx(0.02**2 * stretched.ci_high / 0.03)
    assert (stretched.ci_low, stretched.p_value) == (0.01, 0.004)
