"""The sentences, captions and figures of the chapters on groups, k-shot curves and preferences."""

import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, pairs, personal_model, ratings
from tastebook.render import canvas
from tastebook.render.presets import PRESETS

WORLD = ratings(users=60, items=30)
USER_IDS = WORLD["user_id"].unique()
NAN = float("nan")


@pytest.fixture(scope="module")
def results():
    steps = {0: 3, 5: 1, 10: 0.2}
    learner = pd.concat(personal_model(WORLD, noise, k).assign(k=k) for k, noise in steps.items())
    gold = gold_of(WORLD).assign(split="test_unseen")
    return tastebook.evaluate(gold, {"learner": learner, "plain": global_model(WORLD)})


def summary_with(results, gains, gain_p, leads, lead_p):
    """Word the learner's curve with the given gains and leads at k = 0, 5 and 10."""
    curves = tastebook.learning_curves(results)
    gains = np.array(gains)
    leads = np.array(leads)
    values = curves.values[curves.values["few_shot"]].assign(
        gain=gains, gain_low=gains - 0.05, gain_high=gains + 0.05, p_adjusted=gain_p
    )
    tests = curves.leads.assign(
        difference=leads, ci_low=leads - 0.05, ci_high=leads + 0.05, p_adjusted=lead_p
    )
    return replace(curves, values=values, leads=tests).summary()


@pytest.mark.parametrize(
    ("gains", "p_values", "expected"),
    [
        ([0.1, 0.2], [0.01, 0.01], "significantly better when it is shown 5 or more of"),
        ([0.1, 0.2], [0.2, 0.01], "significantly better when it is shown 10 of"),
        ([0.1, 0.0], [0.01, 0.9], "5 of a user’s own ratings, but not from seeing 10"),
        ([0.0, 0.0], [1.0, 1.0], "shows no significant gain"),
        ([0.0, 0.06], [1.0, 0.07], "That interval excludes zero, but"),
        ([0.0, -0.2], [1.0, 0.01], "significantly worse when it is shown 10"),
        ([0.1, 0.2], [NAN, NAN], "was not tested"),
    ],
)
def test_the_summary_says_from_which_k_examples_help(results, gains, p_values, expected):
    assert expected in summary_with(results, [NAN, *gains], [NAN, *p_values], [0.0] * 3, 1.0)


@pytest.mark.parametrize(
    ("leads", "p_values", "expected"),
    [
        ([-0.2, 0.1, 0.2], [0.01, 0.2, 0.01], "With 10 ratings, learner is significantly ahead"),
        (
            [0.1, 0.1, 0.2],
            0.01,
            "every point of its curve, learner is significantly ahead of plain",
        ),
        ([-0.3, -0.3, -0.2], 0.01, "trails by 0.200 (95% interval 0.150 to 0.250)"),
        ([0.0, 0.0, 0.0], 1.0, "does not differ significantly from plain"),
    ],
)
def test_the_summary_says_at_which_k_a_model_passes_the_others(results, leads, p_values, expected):
    assert expected in summary_with(results, [NAN, 0.1, 0.2], [NAN, 0.01, 0.01], leads, p_values)


@pytest.mark.parametrize(("metric", "sign"), [("srocc", 1), ("rmse", -1)])
def test_a_curves_band_is_the_interval_of_its_gain(results, metric, sign):
    curves = tastebook.learning_curves(results, metric=metric)
    points = curves.values[curves.values["few_shot"]].set_index("k")
    start = points.loc[0, "value"]
    plot = curves.plot()
    corners = plot.ax.collections[0].get_paths()[0].vertices
    assert corners[corners[:, 0] == 0, 1] == pytest.approx(start)
    ends = start + sign * points.loc[10, ["gain_low", "gain_high"]].to_numpy(float)
    assert np.unique(corners[corners[:, 0] == 10, 1]) == pytest.approx(np.sort(ends))
    assert len(re.findall(r"\.( |$)", plot.caption)) == 3


def test_the_opening_paragraph_names_the_split_in_three_sentences(results):
    for analysis in (tastebook.learning_curves, tastebook.taste_sources, tastebook.rater_agreement):
        opening = analysis(results).summary().partition("\n\n")[0]
        assert opening.startswith("For new users on data, ")
        assert len(re.findall(r"\.( |$)", opening)) <= 3


def test_a_caption_accounts_for_flagged_raters_who_cannot_be_scored():
    gold = gold_of(WORLD)
    gold.loc[gold["user_id"].isin(USER_IDS[:5]), "rating"] = 3
    # Three of the five differ on one image, so their ratings can be ranked.
    is_first_image = gold["item_id"] == gold["item_id"].iloc[0]
    gold.loc[gold["user_id"].isin(USER_IDS[:3]) & is_first_image, "rating"] = 4
    results = tastebook.evaluate(gold, {"m": global_model(WORLD)})
    flagged = tastebook.rater_agreement(results).flagged_raters()
    (table,) = flagged.table()
    assert flagged.summary().startswith("Of the 60 raters on data, 5 are flagged")
    assert "this split’s 3 flagged raters. The other 2 flagged raters" in table.caption
    change = abs(flagged.without["value"] - flagged.without["value_with_them"]).item()
    assert f"any model’s user SROCC is {change:.3f}." in flagged.summary()


@pytest.mark.parametrize(
    ("group", "individual", "expected"),
    [(0.0, 0.1, ["individual"]), (0.1, 0.0, ["group"]), (0.1, 0.11, []), (-0.1, 0.0, [])],
)
def test_a_part_of_a_gain_is_called_larger_only_if_it_clearly_is(
    results, group, individual, expected
):
    parts = tastebook.personalisation_gain(results).parts()
    values = parts.values.assign(attribute="age")
    for part, gain in {"demographic": group, "individual": individual}.items():
        values[[part, f"{part}_low", f"{part}_high"]] = [gain, gain - 0.01, gain + 0.01]
    summary = replace(parts, values=values).summary()
    assert re.findall(r"gains more from the (\w+)", summary) == expected


def groups_of(name, numbers):
    users = pd.DataFrame({"user_id": USER_IDS, name: numbers})
    results = tastebook.evaluate(gold_of(WORLD), {"m": global_model(WORLD)}, users=users)
    return tastebook.compare_groups(results).values


def test_ages_are_cut_at_birthdays():
    groups = groups_of("age", 20.1 + np.arange(60) / 4)
    assert list(groups["group"]) == ["under 25", "25 to under 30", "30 and over"]
    # Bands of exactly equal size would be cut at 25.6 and 30.6.
    groups = groups_of("age", 20.6 + np.arange(60) / 4)
    assert "." not in "".join(groups["group"])


def test_a_band_has_the_shortest_name_that_keeps_its_members():
    groups = groups_of("openness", 0.0116929291 + np.arange(60) / 50)
    assert list(groups["group"]) == ["under 0.4", "0.4 to under 0.8", "0.8 and over"]
    assert list(groups["size"]) == [20, 20, 20]


def test_a_papers_figure_of_groups_fits_a_third_of_a_column_and_keeps_the_gap():
    number = np.arange(60)
    users = pd.DataFrame(
        {"user_id": USER_IDS, "a": number % 4, "b": number % 5, "team": number // 30}
    )
    models = {f"m{seed}": personal_model(WORLD, 1, seed) for seed in range(4)}
    models["m3"].loc[models["m3"]["user_id"].isin(USER_IDS[30:]), "score"] *= -1
    groups = tastebook.compare_groups(tastebook.evaluate(gold_of(WORLD), models, users=users))
    preset = PRESETS["cvpr-1col"]
    with matplotlib.rc_context():
        canvas.use(preset)
        for result in (groups, groups.gains()):
            plot = result.plot()
            canvas.size(plot.ax.figure, preset)
            assert plot.ax.figure.get_figheight() <= 8.875 / 3
            assert "of the 3 attributes" in plot.caption
            drawn = canvas.DRAWN[plot.ax]
            assert ((drawn["model"] == "m3") & (drawn["attribute"] == "team")).any()
        canvas.use(PRESETS["book"])
        assert "attributes" not in groups.plot().caption


def test_voters_are_not_said_to_lack_repeated_ratings():
    gold, _ = pairs()
    gold["item_a"] = "cat"
    gold["item_b"] = "dog"
    gold["prompt_id"] = 0
    scores = pd.DataFrame({"item_id": ["cat", "dog"], "score": [0.0, 1.0]})
    results = tastebook.evaluate(gold, {"m": scores})
    summary = tastebook.rater_agreement(results).flagged_raters().summary()
    assert summary.endswith("The votes on data are not checked for inconsistency.")
    assert "twice" not in summary
