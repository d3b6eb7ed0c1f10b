"""With nothing planted, each kind of claim in the report appears about as rarely as its level
says.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import tastebook
from helpers import gold_of, one, personal_model, ratings
from tastebook.chapters.paper.methods import methods
from tastebook.results.compat import WORDINGS

STUDIES = 30
STUDIES_WORDED_IN_FULL = 2  # the rest get only the sentences whose claims are counted
DESCRIBED = [(table, form) for method, table, form in WORDINGS if method == "describe"]
CLAIMS = {
    "metrics": r"is significantly better than|is equivalent to",
    "comparisons": r"(?<!\d)[1-9] of \d pairs|All \d pairs",
    "subgroups": r"(works less well|scores worse) for the",
    "subgroup_gains": r"significantly (ahead of|behind) \w+ in",
    "regression": r"works (better|less well) for the",
    "personalisation": r"each user significantly (helps|hurts)",
    "kshot": r"significantly (better|worse) when it is shown|is significantly ahead",
    "selection": r"better than every other|could be the best",
    "generator_agreement": r"significantly contradicts? people",
    "suites": r"is significantly better than",
    "drops": r"a significant (drop|gain) of",
    "findings": r"looks reversed|ranking flips|repeat the human",
}


def null_study(seed):
    """Three equally good methods, one with runs, that know nothing of a user, whatever they are
    shown.
    """
    rng, datasets, models = (
        np.random.default_rng(seed),
        {},
        {name: {"predictions": {}} for name in "abc"},
    )
    for name, split in {"home": "test_seen", "away": "test_unseen"}.items():
        world = ratings(users=44, items=60, seed=rng.integers(1 << 30), keep=0.6)
        user, item = (world[key].str[1:].astype(int) for key in ("user_id", "item_id"))
        kinds = (
            {"prompt_id": item // 2, "generator": item % 2}
            if name == "home"
            else {"style": item % 2}
        )
        datasets[name] = {"ratings": gold_of(world).assign(split=split, team=user % 2, **kinds)}

        def trained(world=world, user=user, item=item):
            score = world["quality"] + rng.normal(size=60)[item] + rng.normal(size=44)[user]
            return world[["user_id", "item_id"]].assign(score=score)

        tables = {
            "a": trained(),
            "b": pd.concat([trained().assign(run=run) for run in range(3)]),
            "c": trained(),
        }
        if split == "test_unseen":
            tables["a"] = pd.concat([trained().assign(k=k) for k in (0, 5)])
        for model, table in tables.items():
            models[model]["predictions"][name] = table
    models["c"]["trained_on"] = "home"
    return tastebook.load(
        {
            "datasets": datasets,
            "models": models,
            "margin": 0.005,
            "suites": {"both": list(datasets)},
        }
    )


@pytest.mark.slow
def test_claims_are_rare_where_nothing_is_planted():
    made, spoken = Counter(), Counter()
    for seed in range(STUDIES):
        view = null_study(seed).view()
        for name, form in DESCRIBED:
            is_counted = name in CLAIMS and not form
            if not is_counted and seed >= STUDIES_WORDED_IN_FULL:
                continue
            is_whole_study = name in ("drops", "findings", "suites", "changes")
            for scope in [view] if is_whole_study else view.places():
                text = scope.describe(scope.table(name), form)
                if text and not form:
                    spoken[name] += 1
                if text and is_counted:
                    made[name] += bool(re.search(CLAIMS[name], text))
    assert {name for name, _ in DESCRIBED} - {name for name in spoken if spoken[name]} == {
        "optimised",
        "gallery",
        "changes",
    }
    for (
        name
    ) in CLAIMS:  # at 5%, so many more would be a one in a thousand event; k-shot makes two claims
        assert made[name] <= (8 if spoken[name] > STUDIES or name == "kshot" else 6), (name, made)
    assert sum(made.values()) <= 0.075 * sum(spoken[name] for name in CLAIMS)


def crossed(users, items):
    """Return the user and item of each rating of a full design, and a table of their IDs."""
    user, item = np.divmod(np.arange(users * items), items)
    return user, item, pd.DataFrame({"user_id": user, "item_id": item}).astype(str)


def noisier_group(sizes):
    """Return ratings in which all share one taste, but team b is noisier, and a model of it."""
    rng = np.random.default_rng(0)
    user, item, ids = crossed(sum(sizes.values()), 40)
    team = np.repeat(list(sizes), list(sizes.values()))[user]
    quality = rng.normal(size=40)[item]
    rating = quality + np.where(team == "b", 2, 0.7) * rng.normal(size=len(user))
    return ids.assign(rating=rating, team=team), ids.assign(score=quality)


def test_a_noisier_group_gets_its_crowd_score_and_no_verdict():
    gold, model = noisier_group({"a": 20, "b": 20, "few": 4})
    results = tastebook.evaluate(gold, {"m": model})
    by_item = gold.groupby("item_id")["rating"]
    gold["others"] = (by_item.transform("sum") - gold["rating"]) / (by_item.transform("size") - 1)
    per_user = gold.groupby(["team", "user_id"])[["rating", "others"]].apply(
        lambda rows: stats.spearmanr(rows["rating"], rows["others"]).statistic
    )
    crowd = per_user.groupby("team").mean()
    gap = one(results.subgroup_tests, metric="srocc")
    assert [gap.low_crowd, gap.high_crowd] == pytest.approx([crowd["b"], crowd["a"]])
    assert np.isnan(one(results.subgroups, metric="srocc", group="few").crowd)

    (place,) = results.places()
    table = place.table("subgroups")
    assert list(table["crowd"]) == pytest.approx([crowd["a"], crowd["b"], np.nan], nan_ok=True)
    for form in ("", "clearest"):
        text = place.describe(table, form)
        assert f"is {crowd['b']:.3f} for “b” and {crowd['a']:.3f} for “a”" in text
        assert not re.search("surviv|typicality|agreement", text)
    assert place.tabulate(table)[0].cells[1][3].text == f"{crowd['b']:.3f}"
    (gaps,) = place.tabulate(place.table("subgroup_tests"))
    assert f"{crowd['b']:.3f}, {crowd['a']:.3f}" in [cell.text for cell in gaps.cells[0]]


def test_the_crowd_scores_of_groups_isolate_no_rater():
    """Only one of the five in the small team shares images, so only that one has a crowd score."""
    gold, model = noisier_group({"a": 20, "b": 15, "few": 5})
    alone = gold["user_id"].astype(int) > 35
    gold.loc[alone, "item_id"] += "-" + gold.loc[alone, "user_id"]
    results = tastebook.evaluate(gold, {"m": model.assign(item_id=gold["item_id"])})
    private = results.table("subgroups", metric="srocc")
    assert private["crowd"].count() == 2
    public = results.table("subgroups", metric="srocc", for_site=True)
    assert public["value"].count() == 2
    assert public["crowd"].count() == 1
    gap = one(results.table("subgroup_tests", metric="srocc", for_site=True))
    assert np.isnan([gap.low_crowd, gap.high_crowd]).sum() == 1


@pytest.mark.parametrize("has_users", [True, False])
def test_a_gap_between_images_comes_with_their_spread_of_ratings(has_users):
    """The model's errors are equal, but quality has half the spread in one style."""
    rng = np.random.default_rng(0)
    _, item, ids = crossed(20 if has_users else 1, 604)
    style = np.repeat(["narrow", "wide", "rare"], [300, 300, 4])
    quality = rng.normal(size=604) * np.where(style == "narrow", 0.5, 1)
    gold = ids.assign(rating=quality[item] + 0.5 * rng.normal(size=len(item)), style=style[item])
    model = pd.DataFrame({"item_id": ids["item_id"][:604], "score": rng.normal(quality, 0.5)})
    variances = gold.groupby(["style", "user_id"])["rating"].var()
    spread = np.sqrt(variances.groupby("style").mean())
    results = tastebook.evaluate(gold if has_users else gold.drop(columns="user_id"), {"m": model})

    (place,) = results.places()
    table = place.table("subgroups")
    assert one(table, group="narrow").rating_sd == pytest.approx(spread["narrow"])
    assert table["rating_sd"].count() == 2
    text = place.describe(table)
    assert "m scores worse for the style group “narrow”" in text
    assert f"{spread['narrow']:.3f} in “narrow” and {spread['wide']:.3f} in “wide”" in text


WORLD = ratings(users=25)


def trained(noise, runs):
    seeds = [round(100 * noise) + run for run in range(runs)]
    return pd.concat(personal_model(WORLD, noise, seed).assign(run=seed % runs) for seed in seeds)


@pytest.mark.parametrize(
    ("runs", "setting", "caveat"),
    [
        ((1, 1, 1), "sampled", "Only one training run of each model was scored"),
        ((3, 3, 1), "sampled", "Only one training run of c was scored"),
        ((3, 1, 1), "sampled", "Only one training run each of b and c was"),
        ((3, 3, 3), "fixed", "The tests ignore the variation between training runs"),
        ((3, 3, 3), "sampled", None),
    ],
)
def test_the_caveat_on_training_names_only_models_with_one_run(runs, setting, caveat):
    models = dict(zip("abc", map(trained, (0.2, 1.5, 4), runs), strict=True))
    (place,) = tastebook.evaluate(gold_of(WORLD), models, runs=setting).places()
    text = place.describe(place.table("metrics"))
    assert "is significantly better than b and c." in text
    assert text.count("training run") == (caveat is not None)
    assert (caveat or "") in text


def test_at_k_0_the_leader_is_compared_with_the_best_rival_at_that_k():
    def learner(noise_at_0, noise_at_5, seed):
        start = personal_model(WORLD, noise_at_0, seed).assign(k=0)
        return pd.concat([start, personal_model(WORLD, noise_at_5, seed).assign(k=5)])

    models = {"a": learner(2, 0.1, 1), "b": learner(5, 0.5, 2), "c": personal_model(WORLD, 1, 3)}
    results = tastebook.evaluate(gold_of(WORLD).assign(split="test_unseen"), models)
    start = one(results.kshot, model="a", k=0, metric="srocc").value
    rival = one(results.metrics, model="c", level="user", metric="srocc").value
    (place,) = results.places()
    text = place.describe(place.table("metrics"))
    assert re.search(r"^a is the best model.* ahead of b ", text)
    assert f"(k = 0), a is {rival - start:.3f} behind the best other model, c." in text


def test_the_methods_name_the_family_of_a_lead_that_is_not_over_the_reference():
    models = dict(zip("abcd", map(trained, (0.5, 0.7, 3, 4), [1] * 4), strict=True))
    results = tastebook.evaluate(gold_of(WORLD), models, reference="d")
    tests = results.table("comparisons", level="user", metric="srocc")
    over_all_pairs = multipletests(tests["p_value"], method="holm")[1]
    others = (tests["model_a"] != "d") & (tests["model_b"] != "d")
    assert list(tests["p_adjusted"][others]) == pytest.approx(over_all_pairs[others])
    family = "with d where that is one of the two models, and otherwise over all pairs of models"
    view = results.view()
    assert family in methods(view)
