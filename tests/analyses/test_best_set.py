"""Which model is best: the test, its columns, and the sentences, marks and macros that follow."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tastebook
from tastebook.chapters.paper.macros import headline_numbers
from tastebook.chapters.paper.methods import methods
from tastebook.stats.best_set import best_set

VALUES = {"a": 4.0, "b": 3.0, "c": 2.0, "d": 1.0}


def decide(values=VALUES, **p_values):
    """Return the best set and the best model, as letters. A pair that is not named has p = 0.5."""
    rows = [(a, b, p_values.get(a + b, 0.5)) for a, b in combinations(values, 2)]
    answers = best_set(values, pd.DataFrame(rows, columns=["model_a", "model_b", "p_value"]), 0.05)
    return tuple("".join(answers.index[answers[name].fillna(False)]) for name in answers)


def test_a_leader_that_beats_every_other_needs_no_correction():
    assert decide(ab=0.049, ac=0.049, ad=0.049) == ("a", "a")
    assert decide(ab=0.051, ac=0.049, ad=0.049) == ("abcd", "")


def test_elimination_corrects_for_the_pairs_that_remain():
    # Four models have 6 pairs, and three have 3.
    assert decide(ad=0.0084, ac=0.016) == ("abcd", "")
    assert decide(ad=0.0083, ac=0.017) == ("abc", "")
    assert decide(ad=0.0083, ac=0.016) == ("ab", "")


def test_a_dropped_model_eliminates_no_other():
    assert decide(ac=0.001, cd=0.002) == ("abd", "")


def test_a_missing_test_is_not_a_win():
    assert decide(ab=np.nan, ac=0.001, ad=0.001) == ("ab", "")
    assert decide({"a": 2.0, "b": 1.0, "c": np.nan}, ab=0.01) == ("a", "a")


@pytest.mark.slow
@pytest.mark.parametrize("means", [[0, 0, 0, 0, 0], [9, 9, 0, 0, 0]])
def test_a_truly_best_model_is_rarely_lost(means):
    rng = np.random.default_rng(0)
    truly_best = {name for name, mean in zip("abcde", means, strict=True) if mean == max(means)}
    lost = []
    for _ in range(1000):
        values = dict(zip("abcde", rng.normal(means), strict=True))
        pairs = list(combinations(values, 2))
        z = np.array([values[a] - values[b] for a, b in pairs]) / np.sqrt(2)
        p_values = dict(zip(map("".join, pairs), 2 * norm.sf(np.abs(z)), strict=True))
        lost.append(not truly_best <= set(decide(values, **p_values)[0]))
    assert np.mean(lost) <= 0.065


def study(noises, **settings):
    """Return two data sets in a suite. Models with the same noise have nearly the same scores."""
    rng = np.random.default_rng(0)
    datasets = {}
    models = {name: {"predictions": {}} for name in noises}
    for dataset in ("x", "y"):
        items = pd.DataFrame({"item_id": [f"{dataset}{i}" for i in range(120)]})
        quality, error = rng.normal(size=(2, 120))
        datasets[dataset] = {"ratings": items.assign(rating=quality)}
        for name, noise in noises.items():
            scores = quality + noise * error + rng.normal(0, 0.2, 120)
            models[name]["predictions"][dataset] = items.assign(score=scores)
    suites = {"both": ["x", "y"]}
    return tastebook.load({"datasets": datasets, "models": models, "suites": suites, **settings})


@pytest.fixture(scope="module")
def clear():
    return study({"poor": 3, "good": 0.2, "fair": 1})


@pytest.fixture(scope="module")
def close():
    return study({"a": 0.5, "b": 0.5, "poor": 3})


@pytest.mark.parametrize("metric", ["srocc", "rmse"])
def test_the_columns_follow_the_direction_of_the_metric(clear, metric):
    rows = clear.table("metrics", dataset="x", level="population", metric=metric)
    assert list(rows["model"][rows["is_best"]]) == ["good"]
    assert list(rows["model"][rows["in_best_set"]]) == ["good"]


def test_a_lone_or_untested_model_has_no_answer():
    for results in (study({"a": 1}), study({"a": 1, "b": 3}, intervals=False)):
        for name in ("metrics", "suites"):
            assert results.table(name)[["in_best_set", "is_best"]].isna().all(axis=None)


def test_a_clear_winner_is_called_the_best_everywhere(clear):
    sentence = "good is the best model, and is significantly better than fair and poor."
    comparison = tastebook.compare_models(clear)
    assert sentence in comparison.summary()
    assert sentence in comparison.suites().summary()
    assert sentence in tastebook.overview(clear).summary()
    macros = headline_numbers(clear.view())
    assert macros["tbXAllLeaderIs"].startswith("significantly better than every other")
    assert macros["tbXAllBestSet"] == "good"
    assert "intersection-union test" in methods(clear.view())


def test_a_close_race_names_its_contenders_and_marks_the_rest(close):
    comparison = tastebook.compare_models(close)
    assert re.search("too close to [ab] to call", comparison.summary())
    assert re.search("too close to [ab] to call", comparison.suites().summary())
    table = comparison.suites().tables_by_suite()["both"]
    assert {row[0]: row[1].mark for row in table.rows} == {"a": "", "b": "", "poor": "†"}
    assert headline_numbers(close.view())["tbXAllBestSetSize"] == "2"


def test_hiding_the_best_model_does_not_make_another_the_best(clear):
    text = tastebook.compare_models(clear.view(models=["fair", "poor"])).summary()
    assert "better than poor, but a model that is not shown is significantly better" in text
    assert "is the best model" not in text
