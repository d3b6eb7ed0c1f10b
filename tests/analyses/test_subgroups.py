"""Groups, their tests, and the regression."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import calibration_gain_gaps
import calibration_gains
import calibration_groups
import tastebook
import truths
from helpers import (
    codes,
    global_model,
    gold_of,
    one,
    pairs,
    personal_model,
    ratings,
    run_study,
    select,
)
from tastebook import InputError, evaluate

WORLD = ratings(users=60, items=40)
IDS = WORLD["user_id"].unique()


def by_users(**attributes):
    return evaluate(
        gold_of(WORLD),
        {"m": global_model(WORLD)},
        users=pd.DataFrame({"user_id": IDS, **attributes}),
    )


def srocc(table, **values):
    return select(table, metric="srocc", **values)


def per_user(rows):
    found = {
        user: stats.spearmanr(part["score"], part["rating"]).statistic
        for user, part in rows.groupby("user_id")
        if part["rating"].nunique() > 1
    }
    return pd.Series(found)


def test_spellings_merge_blanks_stay_and_small_groups_get_no_value():
    results = by_users(
        gender=["Female"] * 12
        + ["female ", "FEMALE"] * 4
        + ["male"] * 27
        + [None, ""] * 6
        + ["other"]
    )
    table = srocc(results.subgroups)
    assert dict(zip(table["group"], table["n"], strict=True)) == {
        "Female": 20,
        "male": 27,
        "other": 1,
        "(not given)": 12,
    }
    assert one(table, group="other")[["value", "ci_low"]].isna().all()
    assert one(srocc(results.subgroup_tests)).groups == 3
    shown = srocc(results.view().table("subgroups"))
    assert list(shown["group"]) == ["Female", "male and 1 other", "(not given)"]
    assert shown["n"].sum() == 60


def test_none_and_na_are_categories(tmp_path):
    pd.DataFrame(
        {
            "user_id": IDS,
            "art_experience": ["None", "Expert", "Hobby"] * 20,
            "nationality": ["NA", "ZA"] * 30,
        }
    ).to_csv(tmp_path / "u.csv", index=False)
    table = evaluate(gold_of(WORLD), {"m": global_model(WORLD)}, users=tmp_path / "u.csv").subgroups
    assert list(srocc(table)["group"]) == ["None", "Hobby", "Expert", "NA", "ZA"]


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (np.arange(20, 80), ["under 40", "40 to under 60", "60 and over"]),
        (["65+", "<18", "18-24", "100 or more"] * 15, ["<18", "18-24", "65+", "100 or more"]),
        (
            [f"{n:,}" for n in range(500, 6500, 100)],
            ["under 2500", "2500 to under 4500", "4500 and over"],
        ),
        ([10, 2, 1] * 20, ["1", "2", "10"]),
        (pd.Categorical(["b", "c", "a"] * 20, ["c", "a", "b"], ordered=True), ["c", "a", "b"]),
    ],
)
def test_group_order(values, groups):
    assert list(srocc(by_users(x=values).subgroups)["group"]) == groups


def test_declared_bands_order_and_intersections(tmp_path):
    users = pd.DataFrame({"user_id": IDS, "age": np.arange(20, 80), "side": ["l", "r"] * 30})
    dataset = {
        "users": "u.csv",
        "attributes": {"age": {"bands": [50]}, "side": {"order": ["r", "l"]}},
        "intersections": [["side", "age"]],
    }
    table = srocc(
        run_study(
            tmp_path, gold_of(WORLD), {"m": global_model(WORLD)}, dataset, tables={"u.csv": users}
        ).subgroups
    )
    assert list(table["group"]) == [
        "under 50",
        "50 and over",
        "r",
        "l",
        "r × under 50",
        "r × 50 and over",
        "l × under 50",
        "l × 50 and over",
    ]
    assert list(table["n"]) == [30] * 4 + [15] * 4
    with pytest.raises(InputError, match='Did you mean "age"'):
        run_study(tmp_path, gold_of(WORLD), {}, {"users": "u.csv", "attributes": {"aeg": {}}})


def test_image_groups_rescore_each_user_on_those_images(tmp_path):
    gold = gold_of(WORLD).assign(
        style=np.where(WORLD["item_id"] < "i020", "x", "y"),
        side=np.where(WORLD["user_id"] < "u030", "l", "r"),
    )
    table = srocc(
        run_study(
            tmp_path, gold, {"m": global_model(WORLD)}, {"intersections": [["side", "style"]]}
        ).subgroups
    )
    rows = gold.merge(global_model(WORLD))
    assert one(table, group="x").value == pytest.approx(per_user(select(rows, style="x")).mean())
    assert one(table, group="r × y").value == pytest.approx(
        per_user(select(rows, side="r", style="y")).mean()
    )


def test_groups_of_pairs():
    gold, model = pairs(400, users=40)
    items = pd.DataFrame(
        {"item_id": [*gold["item_a"], *gold["item_b"]], "generator": ["x"] * 600 + ["y"] * 200}
    )
    results = evaluate(gold.assign(team=gold["user_id"] % 2), {"m": model}, items=items)
    rows = gold.merge(model).query("label != 'tie'")
    right = (rows["score_a"] > rows["score_b"]) == (rows["label"] == "a")
    table = select(results.subgroups, ties="decisive")
    assert one(table, group="1").value == pytest.approx(right[rows["user_id"] % 2 == 1].mean())
    assert one(table, group="x vs y").value == pytest.approx(right[rows.index >= 200].mean())
    wins = gold["label"][200:].map({"a": 0, "tie": 0.5, "b": 1})
    assert one(
        results.preferences[results.preferences["by"].isna()], group="y"
    ).value == pytest.approx(wins.mean())


def test_gains_are_paired_differences_from_the_best_unpersonalised_model():
    models = {
        "weak": global_model(WORLD, 3),
        "strong": global_model(WORLD, 0.1),
        "personal": personal_model(WORLD),
    }
    results = evaluate(
        gold_of(WORLD), models, users=pd.DataFrame({"user_id": IDS, "side": ["l", "r"] * 30})
    )
    gain, values = (
        one(srocc(results.subgroup_gains, model="personal", group="l")),
        srocc(results.subgroups, group="l"),
    )
    assert gain.baseline == "strong"
    assert gain.difference == pytest.approx(
        one(values, model="personal").value - one(values, model="strong").value
    )


def test_uneven_counts_are_flagged():
    users = pd.DataFrame({"user_id": IDS, "side": ["l"] * 30 + ["r"] * 30})
    few = gold_of(WORLD)[(WORLD["user_id"] < "u030") | (WORLD["item_id"] < "i007")]
    assert "uneven_counts" in codes(evaluate(few, {"m": global_model(WORLD)}, users=users))
    assert "uneven_counts" not in codes(by_users(side=users["side"]))


def test_regression_matches_statsmodels_and_is_skipped_with_few_users():
    rows, side = WORLD.merge(global_model(WORLD)), np.arange(60) >= 35
    total = rows.groupby("item_id")["rating"].transform("sum")
    design = sm.add_constant(
        np.column_stack([side, per_user(rows.assign(score=total - rows["rating"]))])
    )
    fit = sm.OLS(per_user(rows).to_numpy(), design).fit(cov_type="HC3")
    table = srocc(by_users(side=side).regression)
    assert list(table["coefficient"]) == pytest.approx(fit.params[1:])
    assert ((table["ci_high"] - table["coefficient"]) >= 1.96 * fit.bse[1:]).all()
    assert "regression_skipped" not in codes(by_users(side=side))
    many = by_users(a=np.arange(60) % 5, b=np.arange(60) % 4)
    assert many.regression.empty
    assert "regression_skipped" in codes(many)


def test_adjustment_tells_an_atypical_group_from_a_failed_one():
    world, rng = ratings(users=120, items=60), np.random.default_rng(0)
    odd = (world["user_id"] >= "u060").to_numpy()
    noisy = gold_of(world).assign(
        rating=world["rating"] + odd * rng.normal(0, 1.2, len(world)), group=odd
    )
    row = one(srocc(evaluate(noisy, {"m": global_model(world, 0.2)}).regression, attribute="group"))
    assert row.unadjusted < -0.1
    assert abs(row.coefficient) < 0.02


@pytest.mark.slow
def test_the_personalisation_gain_covers_a_known_one_with_few_raters():
    case = calibration_gains.GAINS["Personalisation: 40 users, 400 images, 4 raters an image"]
    assert truths.coverage_case(case, 40)["gain", "srocc"][0] >= 0.85


def test_a_gain_is_withheld_where_little_is_shared():
    rng = np.random.default_rng(0)
    results = evaluate(
        gold_of(WORLD), {"m": personal_model(WORLD).assign(score=rng.normal(size=len(WORLD)))}
    )
    assert results.personalisation.empty
    assert one(results.findings, code="no_personalisation_gain").model == "m"


def test_a_gap_names_the_pair_that_its_test_rests_on():
    world = ratings(users=112, items=40)
    team = np.repeat(["a", "b", "c"], [50, 50, 12])[world["user_id"].str[1:].astype(int)]
    erratic = (team == "c") & world["user_id"].isin(["u100", "u101", "u102"])
    score = np.where(
        erratic,
        -world["liking"],
        world["liking"] + (team == "b") * np.random.default_rng(0).normal(size=len(world)),
    )
    results = evaluate(
        gold_of(world).assign(team=team), {"m": personal_model(world).assign(score=score)}
    )
    gap = one(results.subgroup_tests, metric="srocc")
    values = srocc(results.subgroups).set_index("group")["value"]
    assert (gap.worst_group, gap.low_group, gap.high_group) == ("c", "b", "a")
    assert 0 < gap.pair_low < gap.pair_gap == pytest.approx(values["a"] - values["b"])
    assert "group “b” than for the group “a”" in (
        said := results.view().describe(results.view().table("subgroups"))
    )
    assert "surviv" not in said


@pytest.mark.slow
def test_a_sample_of_the_calibration_study():
    case = calibration_groups.GROUPS["3 groups of 20 users share 60 images and differ in taste"]
    false_positives, power = calibration_groups.group_case(case, 100)["gap", "srocc"]
    assert false_positives <= 0.13
    assert power > 0.5


@pytest.fixture(scope="module")
def london_seen(data):
    """Return the results on London's seen users, SciPy's values by model, and the genders."""
    folder = data / "london"
    models = {name: folder / f"predictions/{name}.csv" for name in ("consensus", "low_rank")}
    results = evaluate(
        folder / "ratings.csv", models, users=folder / "users.csv", splits=["test_seen"]
    )
    gold = select(pd.read_csv(folder / "ratings.csv"), split="test_seen")
    values = {name: per_user(gold.merge(pd.read_csv(path))) for name, path in models.items()}
    gender = pd.read_csv(folder / "users.csv", index_col="user_id")["gender"]
    return results, values, gender


@pytest.mark.slow
def test_london(london_seen):
    results, values_by_model, gender = london_seen
    values = values_by_model["low_rank"]
    for group in ("female", "male"):
        wanted = values[gender[values.index] == group].mean()
        assert one(srocc(results.subgroups, model="low_rank", group=group)).value == pytest.approx(
            wanted, abs=1e-9
        )
    assert one(srocc(results.personalisation, model="low_rank")).gain == pytest.approx(
        0.05, abs=0.005
    )
    assert one(srocc(results.personalisation, model="consensus")).gain == 0


def test_images_that_one_user_rated_get_no_value():
    gold = gold_of(WORLD).assign(
        style=np.select([WORLD["item_id"] < "i010", WORLD["item_id"] < "i025"], ["rare", "x"], "y")
    )
    results = evaluate(
        gold[(gold["style"] != "rare") | (gold["user_id"] == "u000")], {"m": global_model(WORLD)}
    )
    assert np.isnan(one(srocc(results.subgroups), group="rare").value)
    assert one(srocc(results.subgroup_tests)).groups == 2


def test_the_result_names_a_planted_gap_and_draws_its_model():
    is_failed = WORLD["user_id"] >= "u030"
    unfair = personal_model(WORLD)
    unfair["score"] = np.where(is_failed, -unfair["score"], unfair["score"])
    users = pd.DataFrame({"user_id": IDS, "team": ["served"] * 30 + ["failed"] * 30})
    results = evaluate(gold_of(WORLD), {"fair": global_model(WORLD), "unfair": unfair}, users=users)
    groups = tastebook.compare_groups(results, of="users")

    assert groups.summary().startswith("unfair works less well for the team group “failed” than")
    quoted, count = groups.clearest_gap().split("\n\n")
    assert re.match(r"On \w+, unfair works less well for the team group “failed”", quoted)
    assert len(quoted.split(". ")) == 3
    assert "the gap for unfair is the only significant gap between groups of users" in count
    assert "for 1 of the 2 models" in groups.plot(max_models=1).caption
    assert list(groups.tests["model"]) == ["fair", "unfair"]
    assert "in 1 of 2 groups, and behind in 1" in groups.gains(baseline="fair").summary()
    assert re.search(
        "unfair works better for the team group “served” than .* is higher for “served” by",
        groups.regression().summary(),
    )


def test_the_tests_follow_the_chosen_bands():
    groups = tastebook.compare_groups(by_users(age=np.arange(20, 80)), by="age", bands=[40])
    row = one(groups.tests, attribute="age")
    assert {row.low_group, row.high_group} == set(groups.values["group"])
    assert "under 40" in set(groups.values["group"])


def test_a_study_without_attributes_leaves_nothing_to_show():
    results = evaluate(gold_of(WORLD), {"m": global_model(WORLD)})
    groups = tastebook.compare_groups(results)
    assert (groups.summary(), groups.clearest_gap(), groups.plot()) == ("", "", None)
    assert groups.table() == groups.test_table() == groups.gains().table() == []
    with pytest.raises(InputError, match="users"):
        tastebook.compare_groups(results, of="user")


# Do the groups gain equally?


def two_teams(teams, **settings):
    """The model knows the taste of the first 30 users, and gives the others noise."""
    model = personal_model(WORLD)
    is_known = WORLD["user_id"].isin(IDS[:30])
    model["score"] += np.where(is_known, 0, np.random.default_rng(5).normal(size=len(WORLD)))
    models = {"m": model, "base": global_model(WORLD)}
    users = pd.DataFrame({"user_id": IDS, "team": teams})
    return evaluate(gold_of(WORLD), models, users=users, **settings), models


def test_with_images_held_fixed_a_gap_between_gains_is_welchs_test():
    results, models = two_teams(["a"] * 30 + ["b"] * 30, uncertainty="users")
    gold = gold_of(WORLD)
    gains = per_user(gold.merge(models["m"])) - per_user(gold.merge(models["base"]))
    welch = stats.ttest_ind(gains[IDS[:30]], gains[IDS[30:]], equal_var=False)
    row = one(srocc(results.subgroup_gain_tests))
    assert (row.low_group, row.high_group) == ("b", "a")
    assert row.p_value == pytest.approx(welch.pvalue, rel=1e-6)
    assert (row.ci_low, row.ci_high) == pytest.approx(tuple(welch.confidence_interval()))


def test_gains_are_worded_and_drawn_and_a_smaller_error_is_the_larger_gain():
    results, _ = two_teams(["a"] * 30 + ["b"] * 30)
    gains = tastebook.compare_groups(results).gains()
    gap = "m is further ahead of base for the team group “a” than for the group “b”"
    assert gap in gains.summary()
    assert "Gains less" in gains.test_table()._repr_html_()
    dots = gains.plot().ax.collections[1].get_offsets()[:, 0]
    np.testing.assert_allclose(dots, gains.values["difference"])
    row = one(results.table("subgroup_gain_tests", metric="rmse"))
    assert row.high_group == "a"
    assert row.gap > 0


def test_no_published_gap_between_gains_is_about_one_or_two_raters():
    results, _ = two_teams(["a"] * 30 + ["b"] * 29 + ["lone"])
    row = one(srocc(results.published("subgroup_gain_tests")))
    assert (row.low_group, row.high_group, row.groups) == ("b", "a and 1 other", 2)
    gains = srocc(results.published("subgroup_gains"))["difference"]
    assert row.gap == pytest.approx(gains.max() - gains.min())


@pytest.mark.slow
def test_on_london_men_gain_more_from_low_rank_than_women(london_seen):
    results, values, gender = london_seen
    gains = (values["low_rank"] - values["consensus"]).groupby(gender).mean()
    tests = results.table("subgroup_gain_tests", by="gender", baseline="consensus")
    row = one(srocc(tests))
    assert (row.low_group, row.high_group) == ("female", "male")
    assert row.gap == pytest.approx(gains["male"] - gains["female"], abs=1e-9)
    assert row.gap == pytest.approx(0.04, abs=0.005)


# Groups of prompts


def prompt_study(categories, raters=None, **settings):
    """Each prompt has a category, and an image from each of four generators."""
    rng = np.random.default_rng(0)
    item = np.arange(4 * len(categories))
    prompt = item // 4
    gold = pd.DataFrame({"item_id": item, "prompt_id": prompt, "generator": item % 4})
    gold["category"] = np.array(categories)[prompt]
    gold["rating"] = rng.normal(size=len(item))
    if raters is not None:
        gold["user_id"] = np.array(raters)[prompt]
    noise = np.where(gold["category"] == "hard", 5, 0.5) * rng.normal(size=len(item))
    model = gold[["item_id"]].assign(score=gold["rating"] + noise)
    return evaluate(gold, {"m": model}, **settings), gold.merge(model)


def test_a_group_of_prompts_is_the_mean_over_its_prompts():
    results, rows = prompt_study(["easy"] * 30 + ["hard"] * 30 + ["rare"] * 4)
    by_prompt = per_user(rows.assign(user_id=rows["prompt_id"]))
    table = srocc(results.subgroups, level="prompt")
    assert set(table["attribute"]) == {"category"}  # the generator varies within a prompt
    assert list(table["size"]) == [30, 30, 4]
    easy = by_prompt.iloc[:30]
    hard = by_prompt.iloc[30:60]
    np.testing.assert_allclose(table["value"], [easy.mean(), hard.mean(), np.nan])
    test = one(srocc(results.subgroup_tests, level="prompt"))
    assert test.pair_error == pytest.approx(np.hypot(stats.sem(easy), stats.sem(hard)))


@pytest.mark.parametrize("level", ["population", "pooled", "prompt"])
def test_prompts_are_compared_when_asked_for_whatever_the_headline(level):
    results, _ = prompt_study(["easy", "hard"] * 30, headline={"level": level})
    usual = tastebook.compare_groups(results)
    assert set(usual.values["level"]) == {"population"}
    assert set(usual.values["attribute"]) == {"category", "generator"}
    within = tastebook.compare_groups(results, level="prompt")
    assert "m scores worse for the category group “hard”" in within.summary()
    assert "by group of prompts" in within.plot().caption


def test_a_study_without_groups_of_prompts_is_told_what_it_lacks():
    results = by_users(team=["a", "b"] * 30)
    assert "constant within each" in tastebook.compare_groups(results, level="prompt").summary()
    with pytest.raises(InputError, match="level"):
        tastebook.compare_groups(results, level="pooled")


def test_one_raters_prompts_cannot_be_subtracted_out():
    raters = [*(np.arange(50) % 12), *[99] * 12]
    results, _ = prompt_study(["easy"] * 30 + ["hard"] * 20 + ["lone"] * 12, raters)
    exact = srocc(results.subgroups, level="prompt").dropna(subset="value")
    assert list(exact["group"]) == ["easy", "hard"]
    site = srocc(results.published("subgroups"), level="prompt").dropna(subset="value")
    assert list(site["group"]) == ["easy"]
    assert select(results.published("subgroup_tests"), level="prompt").empty


@pytest.mark.slow
@pytest.mark.parametrize("name", calibration_gain_gaps.CASES)
def test_gaps_between_gains_and_groups_of_prompts_hold_their_level(name):
    rates = truths.coverage_case(calibration_gain_gaps.CASES[name], 40)
    for (what, _), (rate,) in rates.items():
        if what.startswith("false"):
            assert rate <= 0.15
        elif not what.startswith("share"):
            assert rate >= 0.85
