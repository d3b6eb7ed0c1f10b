"""Agreement, personalisation and diagnostics against independent references."""

from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from helpers import codes, global_model, gold_of, one, pairs, personal_model, ratings, select
from tastebook import evaluate


def statistic(gold, name):
    return one(evaluate(gold, intervals=False).agreement, statistic=name).value


def test_icc_equals_the_anova_in_a_complete_design():
    gold = gold_of(ratings(users=8, items=20))
    items, users, error = anova_lm(ols("rating ~ item_id + user_id", gold).fit())["mean_sq"]
    assert statistic(gold, "icc_2_1") == pytest.approx(
        (items - error) / (items + 7 * error + 8 * (users - error) / 20)
    )
    assert statistic(gold, "icc_2_k") == pytest.approx(
        (items - error) / (items + (users - error) / 20)
    )


def test_icc_recovers_the_truth_in_a_sparse_design():
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((1500, 3000)) < 0.004)
    rating = (
        rng.normal(0, 1, 1500)[user]
        + rng.normal(0, 1, 3000)[item]
        + rng.normal(0, 2**0.5, len(user))
    )
    assert statistic(
        pd.DataFrame({"user_id": user, "item_id": item, "rating": rating}), "icc_2_1"
    ) == pytest.approx(0.25, abs=0.02)


def test_alpha_and_crowd_in_an_incomplete_design():
    gold = gold_of(ratings(items=60, keep=0.3))
    matrix = gold.pivot(index="user_id", columns="item_id", values="rating")
    assert statistic(gold, "krippendorff_alpha") == pytest.approx(
        krippendorff.alpha(matrix.to_numpy(), level_of_measurement="interval")
    )
    crowd = [
        stats.spearmanr(matrix.loc[user], matrix.drop(user).mean(), nan_policy="omit").statistic
        for user in matrix.index
    ]
    assert statistic(gold, "crowd_srocc") == pytest.approx(np.mean(crowd))


def test_ordinal_alpha_leaves_out_images_with_one_rating():
    gold = gold_of(ratings(users=8, items=60, keep=0.3))
    gold["rating"] = gold["rating"].round() ** 3  # tied ratings, on a scale of unequal steps
    assert (gold["item_id"].value_counts() == 1).any()
    matrix = gold.pivot(index="user_id", columns="item_id", values="rating")
    assert statistic(gold, "alpha_ordinal") == pytest.approx(
        krippendorff.alpha(matrix.to_numpy(), level_of_measurement="ordinal")
    )


def test_alpha_on_pairs_ignores_which_side_an_image_was_on():
    votes = np.random.default_rng(0).choice(3, (4, 30), p=[0.6, 0.3, 0.1])
    rows = [
        (user, f"y{i}", f"x{i}", ["b", "a", "tie"][vote])
        if user % 2
        else (user, f"x{i}", f"y{i}", ["a", "b", "tie"][vote])
        for (user, i), vote in np.ndenumerate(votes)
    ]
    gold = pd.DataFrame(rows, columns=["user_id", "item_a", "item_b", "label"])
    assert statistic(gold, "krippendorff_alpha") == pytest.approx(
        krippendorff.alpha(votes, level_of_measurement="nominal")
    )


@pytest.mark.parametrize(("digits", "saved"), [(0, 15), (0, 3), (6, 15)])
def test_an_offset_and_a_scale_for_each_user_gain_nothing(digits, saved):
    world, rng = ratings(users=40, items=80, keep=0.2), np.random.default_rng(0)
    user = world["user_id"].factorize()[0]
    score = rng.normal(0, 5, 40)[user] + rng.uniform(0.1, 5, 40)[user] * world["quality"].round(
        digits
    )
    results = evaluate(
        gold_of(world),
        {
            "affine": personal_model(world).assign(score=score.round(saved)),
            "real": personal_model(world, 0.1),
        },
    )
    assert (select(results.personalisation, model="affine")["gain"] == 0).all()
    assert one(results.personalisation, model="real", metric="srocc").ci_low > 0


def test_no_gain_is_reported_with_few_raters_an_item():
    world = ratings(items=200, keep=0.1)
    results = evaluate(gold_of(world), {"m": personal_model(world)})
    assert results.personalisation.empty
    assert "no_personalisation_gain" in codes(results)


def test_accuracy_by_margin_matches_a_loop():
    world = ratings()
    model = global_model(world).round(1)
    found = [
        (
            user,
            abs(a.rating - b.rating),
            0.5 + 0.5 * np.sign((a.score - b.score) * (a.rating - b.rating)),
        )
        for user, part in world.merge(model).groupby("user_id")
        for a, b in combinations(part.itertuples(), 2)
        if a.rating != b.rating
    ]
    wanted = (
        pd.DataFrame(found, columns=["user", "margin", "credit"])
        .pivot_table("credit", "user", "margin")
        .mean()
    )
    table = select(
        evaluate(gold_of(world), {"m": model}).diagnostics, diagnostic="accuracy_by_margin"
    )
    assert dict(zip(table["position"], table["value"], strict=True)) == pytest.approx(
        wanted.to_dict()
    )


def test_plcc_after_the_logistic_fit_matches_curve_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1 + 4 * special.expit(4 * x - 1) + rng.normal(0, 0.3, 200)

    def logistic(x, low, high, middle, width):
        return low + (high - low) * special.expit((x - middle) / width)

    wanted = stats.pearsonr(
        logistic(x, *optimize.curve_fit(logistic, x, y, [1, 5, 0, 1])[0]), y
    ).statistic
    gold = pd.DataFrame({"item_id": range(200), "rating": y})
    table = evaluate(gold, {"m": gold[["item_id"]].assign(score=x)}).diagnostics
    assert one(table, diagnostic="plcc_after_logistic_fit").value == pytest.approx(wanted, abs=1e-6)


def test_accuracy_rises_with_the_score_gap():
    gold, model = pairs(3000)
    table = select(evaluate(gold, {"m": model}).diagnostics, diagnostic="accuracy_by_score_gap")
    assert table["value"].is_monotonic_increasing
    assert table["n"].sum() == (gold["label"] != "tie").sum()


def test_a_study_with_no_models_has_preferences_and_agreement():
    world = ratings(users=30)
    gold = gold_of(world).assign(
        generator=np.where(world["item_id"] < "i015", "x", "y"),
        side=np.where(world["user_id"] < "u015", "l", "r"),
    )
    results = evaluate(gold)
    row = one(results.preferences, group="x", by_group="r")
    assert (
        row.ci_low
        < row.value
        == pytest.approx(select(gold, generator="x", side="r")["rating"].mean())
    )
    assert results.metrics.empty
    assert results.agreement["ci_low"].notna().all()


def test_agreeing_with_oneself_is_no_agreement():
    gold, _ = pairs()
    mirrored = gold.assign(
        pair_id=gold["pair_id"] + "r", item_a=gold["item_b"], item_b=gold["item_a"]
    )
    assert evaluate(
        pd.concat([gold, mirrored.replace({"label": {"a": "b", "b": "a"}})])
    ).agreement.empty
