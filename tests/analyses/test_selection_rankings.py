"""Best of N from rankings, and which model picks best."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibration_prompts
from helpers import codes, one, run_chapters
from tastebook import compare_picks, evaluate
from truths import coverage_case


def ranked_images(sizes):
    """People's ranks have ties, and so do the scores of the model "coarse"."""
    rng = np.random.default_rng(0)
    prompt = np.repeat(np.arange(len(sizes)), sizes)
    quality = rng.normal(size=len(prompt))
    return pd.DataFrame(
        {
            "item_id": range(len(prompt)),
            "prompt_id": prompt,
            "rank": (-1.5 * quality).round(),
            "good": quality + rng.normal(0, 0.1, len(prompt)),
            "coarse": (quality + rng.normal(0, 1.5, len(prompt))).round(),
            "blind": rng.normal(size=len(prompt)),
        }
    )


def pairs_of(images):
    rows = []
    for prompt, ranking in images.groupby("prompt_id"):
        for a, b in combinations(ranking.itertuples(), 2):
            label = {-1: "a", 0: "tie", 1: "b"}[np.sign(a.rank - b.rank)]
            rows.append((prompt, prompt, a.item_id, b.item_id, label))
    return pd.DataFrame(rows, columns=["prompt_id", "ranking_id", "item_a", "item_b", "label"])


def models_of(images, *names):
    return {name: images[["item_id"]].assign(score=images[name]) for name in names}


IMAGES = ranked_images([4, 5, 3, 4] * 15)
PAIRS = pairs_of(IMAGES)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_best_of_n_is_the_mean_over_every_subset(n):
    by_prompt = []
    for _, ranking in IMAGES.groupby("prompt_id"):
        if len(ranking) < 4:
            continue
        ranks = stats.rankdata(-ranking["rank"])
        ratings = np.full(len(ranks), 0.5)
        if np.ptp(ranks):
            ratings = (ranks - ranks.min()) / np.ptp(ranks)
        scores = ranking["coarse"].to_numpy()
        picks = []
        for subset in map(list, combinations(range(len(ranking)), n)):
            picks.append(ratings[subset][scores[subset] == scores[subset].max()].mean())
        by_prompt.append(np.mean(picks))

    row = one(evaluate(PAIRS, models_of(IMAGES, "coarse")).selection, candidates=n)
    assert row.value == pytest.approx(np.mean(by_prompt))
    assert row.n == 45


def test_a_judge_picks_as_the_scores_behind_its_verdicts_do():
    score = IMAGES["coarse"].to_numpy()
    sign = np.sign(score[PAIRS["item_a"]] - score[PAIRS["item_b"]])
    verdicts = PAIRS[["item_a", "item_b"]].assign(
        choice=np.select([sign > 0, sign < 0], ["a", "b"], "tie")
    )
    table = evaluate(PAIRS, {"judge": verdicts, **models_of(IMAGES, "coarse")}).selection
    values = table.pivot(index="candidates", columns="model", values="value")
    assert list(values["judge"]) == pytest.approx(list(values["coarse"]))


def test_a_ranking_that_lacks_a_pair_is_left_out_with_a_note():
    results = evaluate(PAIRS[1:], models_of(IMAGES, "good"))
    assert set(results.selection["n"]) == {44}
    assert "incomplete_rankings" in codes(results)


def test_pairs_that_are_not_rankings_have_no_best_of_n():
    assert evaluate(PAIRS.drop(columns="ranking_id"), models_of(IMAGES, "good")).selection.empty


def test_the_best_model_is_named_and_the_others_are_marked():
    results = evaluate(PAIRS, models_of(IMAGES, "good", "coarse", "blind"))
    assert one(results.selection, model="good", candidates=4).is_best
    assert not one(results.selection, model="blind", candidates=4).in_best_set
    assert pd.isna(one(results.selection, model="good", candidates=3).is_best)

    picks = compare_picks(results)
    assert "good picks significantly better images than every other" in picks.summary()
    assert [row[1].mark for row in picks._picks_table().rows] == ["", "†", "†"]
    assert "45 rankings" in picks.plot().caption
    hidden = compare_picks(results.view(models=["coarse", "blind"]))
    assert "not among those shown" in hidden.summary()


def test_two_equal_models_both_stay_in_the_running():
    models = models_of(IMAGES.assign(twin=IMAGES["good"]), "good", "twin", "blind")
    assert (
        "Either good or twin could be the best" in compare_picks(evaluate(PAIRS, models)).summary()
    )


@pytest.mark.parametrize(
    ("raters_of_short", "raters_of_long", "is_published"),
    [(1, 11, False), (2, 11, False), (11, 2, False), (11, 11, True)],
)
def test_the_site_isolates_no_rater_or_two(raters_of_short, raters_of_long, is_published):
    prompt = PAIRS["prompt_id"]
    is_short = prompt % 4 == 2
    user = np.where(is_short, prompt // 4 % raters_of_short, 100 + prompt % raters_of_long)
    results = evaluate(PAIRS.assign(user_id=user), models_of(IMAGES, "good", "blind"))
    for name in ("selection", "selection_comparisons"):
        assert len(results.table(name))
        assert results.published(name).empty != is_published


@pytest.mark.slow
@pytest.mark.parametrize("name", calibration_prompts.CASES)
def test_intervals_roughly_hold_their_level(name):
    for (outcome, _), (rate,) in coverage_case(calibration_prompts.CASES[name], 25).items():
        assert rate <= 0.2 if outcome.startswith("false") else rate >= 0.8


def test_the_chapter_shows_best_of_n_and_the_generators_of_rankings():
    generator = np.array(["old", "new"])[IMAGES["item_id"] % 2]
    items = IMAGES[["item_id"]].assign(generator=generator)
    results = evaluate(PAIRS, models_of(IMAGES, "good", "blind"), items=items)
    html = run_chapters(results, "selection").html
    assert "When good picks from" in html
    assert "Gain over a random pick" in html
    assert len(compare_picks(results).generators().comparisons().values)
