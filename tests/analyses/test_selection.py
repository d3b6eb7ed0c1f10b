"""Within a prompt, best of N, tie calibration and generators."""

import re
from itertools import combinations

import evalica
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import calibration_choosing
from helpers import codes, one, run_chapters, select
from tastebook import InputError, compare_models, compare_picks, evaluate
from tastebook.stats.tie_calibration import calibrate, deletions
from truths import coverage_case

RNG = np.random.default_rng(0)
GOLD = pd.DataFrame(
    {"item_id": range(160), "prompt_id": np.arange(160) // 4, "generator": list("wxyz") * 40}
)
EASE, OWN = RNG.normal(size=40).repeat(4), RNG.normal(size=160) + np.tile([0, 0.2, 0.4, 1.5], 40)
GOLD["rating"] = (2 * EASE + OWN).round()
MODELS = {
    name: GOLD[["item_id"]].assign(score=(x + RNG.normal(0, 0.5, 160)).round())
    for name, x in {"across": 2 * EASE, "within": OWN}.items()
}


def test_the_prompt_level_and_best_of_n_follow_their_definitions():
    results, prompts = (
        evaluate(GOLD, MODELS),
        [rows for _, rows in GOLD.merge(MODELS["within"]).groupby("prompt_id")],
    )
    varied = [rows for rows in prompts if rows["rating"].nunique() > 1]
    wanted = [
        stats.spearmanr(rows["score"], rows["rating"])[0] if rows["score"].nunique() > 1 else 0
        for rows in varied
    ]
    assert one(
        results.metrics, model="within", level="prompt", metric="srocc"
    ).value == pytest.approx(np.mean(wanted))
    subsets = (rows.iloc[list(chosen)] for rows in prompts for chosen in combinations(range(4), 3))
    picks = [rows["rating"][rows["score"] == rows["score"].max()].mean() for rows in subsets]
    assert one(results.selection, model="within", candidates=3).value == pytest.approx(
        np.mean(picks)
    )
    assert "prompt_ranking_differs" in codes(results)
    assert "When within picks from" in run_chapters(results, "selection").html


@pytest.mark.parametrize(
    ("headline", "leader"),
    [
        ({}, "across"),
        ({"level": "prompt"}, "within"),
        ({"level": "prompt", "metric": "mae"}, "across"),
        ({"metric": "tie_calibrated_accuracy"}, "across"),
    ],
)
def test_a_data_set_chooses_its_headline(headline, leader):
    results = evaluate(GOLD, MODELS, headline=headline)
    run_chapters(results, "summary", "leaderboard", "significance", "subgroups")
    text = compare_models(results).summary()
    assert text.startswith(f"{leader} ")
    assert re.search(rf"(Its|The) {headline.get('level', 'population')} ", text)
    assert leader in results.to_markdown()


def test_a_headline_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match='no "prompt"'):
        evaluate(GOLD.drop(columns="prompt_id"), MODELS, headline={"level": "prompt"})


@given(
    st.lists(
        st.tuples(st.integers(0, 12) | st.floats(0, 12) | st.just(1e5), st.integers(0, 2)),
        min_size=3,
        max_size=14,
    )
)
def test_tie_calibration_is_exact(rows):
    x, y = np.array(rows, dtype=float).T

    def accuracy(x, y, epsilon):
        i, j = np.triu_indices(len(x), 1)
        return np.mean(
            np.sign(x[i] - x[j]) * (np.abs(x[i] - x[j]) > epsilon) == np.sign(y[i] - y[j])
        )

    value, epsilon = calibrate(x, y)
    assert value == pytest.approx(
        max(accuracy(x, y, gap) for gap in np.abs(x[:, None] - x).ravel())
    )
    assert value == pytest.approx(accuracy(x, y, epsilon))
    assert value + deletions(x, y)[0] == pytest.approx(accuracy(x[1:], y[1:], epsilon))


def votes(n=600):
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=n)
    b = (a + rng.integers(1, 4, n)) % 4
    felt, names = 0.5 * (a - b) + rng.logistic(size=n), np.array(list("wxyz"))
    table = pd.DataFrame(
        {
            "item_a": 2 * np.arange(n),
            "item_b": 2 * np.arange(n) + 1,
            "model_a": names[a],
            "model_b": names[b],
        }
    )
    return table.assign(label=np.select([abs(felt) < 0.3, felt > 0], ["tie", "a"], "b")), a, b


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
def test_strengths_match_evalica_and_their_errors_a_robust_logistic_fit():
    gold, a, b = votes()
    found = evaluate(gold).generators
    winners = gold["label"].map(
        {"a": evalica.Winner.X, "b": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    )
    theirs = np.log(
        evalica.bradley_terry(
            gold["model_a"], gold["model_b"], list(winners), tolerance=1e-12, limit=5000
        ).scores.sort_index()
    )
    assert found["value"].tolist() == pytest.approx((theirs - theirs.mean()).tolist(), abs=1e-7)
    coding = np.vstack([np.eye(3), -np.ones(3)])
    fit = sm.GLM(
        gold["label"].map({"a": 1, "b": 0, "tie": 0.5}),
        coding[a] - coding[b],
        sm.families.Binomial(),
    ).fit(cov_type="HC0")
    assert found["value"].tolist() == pytest.approx(coding @ fit.params.to_numpy(), abs=1e-8)
    assert ((found["ci_high"] - found["value"])[:3] / 1.96).tolist() == pytest.approx(
        fit.bse.tolist(), rel=0.01
    )
    assert found[["rank_low", "rank_high"]].to_numpy().tolist()[::3] == [[4, 4], [1, 1]]


def test_strengths_that_do_not_exist_are_named():
    gold, a, b = votes()
    assert "generators_not_connected" in codes(evaluate(gold[a // 2 == b // 2]))
    unbeaten = evaluate(gold.assign(label=np.select([a == 3, b == 3], ["a", "b"], gold["label"])))
    assert "generator_never_loses" in codes(unbeaten)
    assert unbeaten.generators["value"].isna().all()
    assert "People" in run_chapters(unbeaten, "selection").html


@pytest.mark.parametrize("failures", [0, 2])
def test_best_of_n_has_wilsons_interval_on_the_rating_scale(failures):
    ratings = np.tile([5, 1], (20, 1))
    ratings[:failures] = [1, 5]
    gold = pd.DataFrame({"item_id": range(40), "prompt_id": np.arange(40) // 2})
    scores = gold[["item_id"]].assign(score=np.tile([1, 0], 20))
    results = evaluate(gold.assign(rating=ratings.ravel()), {"model": scores})
    row = one(results.selection, candidates=2)

    # statsmodels takes a normal quantile, so ask for the level at which that equals t's.
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, 19))
    n = 19 if failures else 20  # a sample's variance divides by n - 1
    shares = proportion_confint((1 - failures / 20) * n, n, alpha, method="wilson")
    assert [row.ci_low, row.ci_high] == pytest.approx(1 + 4 * np.array(shares))


def rated_by(raters):
    """Return ratings of every image by raters who differ much in their taste for generators."""
    rng = np.random.default_rng(0)
    rows = GOLD.drop(columns="rating").merge(pd.DataFrame({"user_id": range(raters)}), how="cross")
    taste = rng.normal(size=(raters, 4))[rows["user_id"], rows["item_id"] % 4]
    return rows.assign(
        rating=taste + rng.normal(size=160)[rows["item_id"]] + rng.normal(size=len(rows))
    )


def variance_of_mean(rows, by):
    return stats.sem(rows.groupby(by)["rating"].mean()) ** 2


@pytest.mark.parametrize(
    ("raters", "uncertainty", "sampled"),
    [
        (4, "two-way", "images but not of raters"),
        (5, "two-way", "raters and images"),
        (5, "users", "raters but not of images"),
    ],
)
def test_generators_means_sample_what_their_caption_says(raters, uncertainty, sampled):
    gold = rated_by(raters)
    results = evaluate(gold, uncertainty=uncertainty)
    rows = gold[gold["generator"] == "w"]
    by_user = variance_of_mean(rows, "user_id")
    by_prompt = variance_of_mean(rows, "prompt_id")
    by_cell = variance_of_mean(rows, ["user_id", "prompt_id"])
    variance, df = {
        "images but not of raters": (by_prompt, 39),
        "raters and images": (by_user + by_prompt - by_cell, 4),
        "raters but not of images": (by_user, 4),
    }[sampled]
    row = one(results.generators, generator="w")
    assert row.value == pytest.approx(rows["rating"].mean())
    assert row.ci_high - row.value == pytest.approx(stats.t.ppf(0.975, df) * np.sqrt(variance))
    html = run_chapters(results, "selection").html
    assert f"95% intervals (allowing for the sampling of {sampled})" in html


def test_raters_add_no_uncertainty_to_a_model_that_ignores_them():
    results = evaluate(rated_by(5), {"model": MODELS["within"]})
    scores = MODELS["within"]["score"][GOLD["generator"] == "w"]
    row = one(results.generators, model="model", generator="w")
    wanted = stats.t.interval(0.95, 39, scores.mean(), stats.sem(scores))
    assert [row.ci_low, row.ci_high] == pytest.approx(wanted)


@pytest.mark.slow
def test_best_of_n_is_covered_near_the_top_of_the_scale():
    rates = coverage_case((calibration_choosing.best_of_n_near_the_top, 20), studies=60)
    assert rates["best of 4", "value"][0] >= 0.9


@pytest.mark.slow
def test_raters_tastes_do_not_split_equal_generators():
    rates = coverage_case((calibration_choosing.equal_generators, 10, 40, 10), studies=60)
    assert rates["a generator's mean", "value"][0] >= 0.88
    assert rates["false split of the ranks", "value"][0] <= 0.1


def test_the_demo_plants_an_inversion(demo):
    found = select(demo.generator_agreement, dataset="simulated_pairs", split="test").set_index(
        "model"
    )
    assert found["inverted"]["likes_vivid"] == "tuned_for_vivid above careful_painter"
    assert found["inversions"].sum() == 1
    assert set(select(demo.findings, code="optimised_inversion", severity="serious")["model"]) == {
        "likes_vivid"
    }


def test_compare_picks_names_the_model_that_knows_a_prompts_images_apart():
    picks = compare_picks(evaluate(GOLD, MODELS))
    text = picks.summary()
    assert re.search(r"When within picks from 4 images of one prompt.*\(ratings run .*?\)", text)
    assert picks.summary().startswith(
        "within picks significantly better images than every other model"
    )
    assert picks.plot().name.startswith("selection")

    (ranks,) = picks.generators().table()
    assert ranks.header[1] == "z"  # its images were made 1.1 points better than any other's
    assert ranks.rows[0][0] == "People"


def test_without_prompts_or_generators_there_are_no_picks_to_show():
    picks = compare_picks(evaluate(GOLD[["item_id", "rating"]], MODELS))
    for result in [picks, picks.generators()]:
        assert result.summary() == ""
        assert result.plot() is None
        assert result.table() == []
