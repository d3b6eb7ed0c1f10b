"""`results.rows`, `per_user` and `estimate`, against SciPy, statsmodels and the book's tables."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import calibration_own
import tastebook
from helpers import global_model, gold_of, one, pairs, personal_model, ratings
from tastebook import InputError, estimate, evaluate, per_user
from truths import coverage_case

WORLD = ratings(users=40, items=45, keep=0.6)
GOLD = gold_of(WORLD)
ROWS = GOLD.assign(score=personal_model(WORLD)["score"], cluster=GOLD["item_id"])


def mean_score(rows):
    return rows["score"].mean()


def with_runs(count):
    runs = [personal_model(WORLD, 0.3 * run, run).assign(run=run) for run in range(1, count + 1)]
    return pd.concat(runs)


# results.rows


def test_rows_hold_every_run_and_give_the_books_values():
    results = evaluate(GOLD, {"a": with_runs(3), "b": global_model(WORLD)})
    rows = results.rows()
    assert rows.groupby("model").size().to_dict() == {"a": 3 * len(GOLD), "b": len(GOLD)}
    for metric in ("srocc", "krcc", "rmse"):
        means = per_user(rows, metric).groupby("model")["value"].mean()
        book = results.table("metrics", level="user", metric=metric).set_index("model")["value"]
        assert means.to_dict() == pytest.approx(book.to_dict())


def test_rows_of_a_few_shot_model_give_its_curve():
    gold = GOLD.assign(split=np.where(GOLD["user_id"] < "u025", "train", "test_unseen"))
    models = {"plain": global_model(WORLD)}
    results = evaluate(gold, models, baselines=["gaussian"], kshot={"k": [0, 5], "draws": 2})
    curve = per_user(results.rows(models="gaussian")).groupby("k")["value"].mean()
    book = results.table("kshot", models="gaussian", metric="srocc").set_index("k")["value"]
    assert curve.to_dict() == pytest.approx(book.to_dict())
    assert set(results.rows(k=5)["model"]) == {"plain", "gaussian"}
    with pytest.raises(InputError, match=r"k=3. Choose from \[0, 5\]"):
        results.rows(k=3)


def test_runs_with_their_own_test_rows_give_the_books_value():
    fold = GOLD["item_id"].str[1:].astype(int) % 3
    runs = [personal_model(WORLD)[fold == run].assign(run=f"fold{run}") for run in range(3)]
    results = evaluate(GOLD, {"m": pd.concat(runs)})
    users = per_user(results.rows())
    by_run = users.groupby("run")["value"].mean()
    assert by_run.index.tolist() == ["fold0", "fold1", "fold2"]
    book = one(results.metrics, level="user", metric="srocc")
    assert by_run.mean() == pytest.approx(book["value"])


def test_attributes_keep_their_numbers_and_displace_no_fixed_column():
    users = pd.DataFrame({"user_id": GOLD["user_id"].unique(), "age": [*range(20, 59), None]})
    users["value"] = ["x", "y"] * 20
    items = pd.DataFrame({"item_id": GOLD["item_id"].unique(), "draw": ["p", "q", "r"] * 15})
    rows = evaluate(GOLD, {"m": global_model(WORLD)}, users=users, items=items).rows()
    assert set(rows["draw"]) == {0}
    assert set(rows["item_draw"]) == {"p", "q", "r"}
    by_user = per_user(rows)
    np.testing.assert_array_equal(by_user["age"], users["age"])
    assert by_user["user_value"].tolist() == users["value"].tolist()
    assert "item_draw" not in by_user


def test_a_lower_is_better_score_has_a_minus_sign():
    model = global_model(WORLD)
    study = {
        "datasets": {"d": {"ratings": GOLD}},
        "models": {"m": {"predictions": {"d": model}, "lower_is_better": True}},
    }
    scores = tastebook.load(study).rows().groupby("item_id")["score"].first()
    assert scores.to_dict() == (-model.set_index("item_id")["score"]).to_dict()


@pytest.mark.parametrize("ties", ["decisive", "half", "pickapic"])
def test_pairs_have_two_sides_and_the_headlines_credit(ties):
    gold, scores = pairs()
    items = pd.DataFrame({"item_id": [*gold["item_a"], *gold["item_b"]]})
    items["style"] = items["item_id"].str[0]
    results = evaluate(gold, {"m": scores}, items=items, ties=ties, tie_threshold=0.3)
    rows = results.rows()
    assert (rows["style_a"] + rows["style_b"] == "ab").all()
    book = results.table("metrics", ties=ties)
    assert rows["credit"].mean() == pytest.approx(one(book, level="pair")["value"])
    assert per_user(rows)["value"].mean() == pytest.approx(one(book, level="user")["value"])
    assert results.scalars()[f"all/m/pair/pairwise_accuracy/{ties}"] == pytest.approx(
        rows["credit"].mean()
    )
    assert len(results.scalars()) == len(results.metrics)


def test_the_palette_and_the_scalars_go_by_the_models_names():
    model = {"predictions": {"d": global_model(WORLD)}, "colour": "#123456", "label": "Mine"}
    results = tastebook.load({"datasets": {"d": {"ratings": GOLD}}, "models": {"m": model}})
    assert results.palette() == {"m": "#123456"}
    book = one(results.metrics, level="user", metric="srocc")
    assert results.scalars()["all/m/user/srocc"] == book["value"]
    assert len(results.scalars()) == len(results.metrics)


# per_user


def test_per_user_agrees_with_scipy_in_any_order_and_averages_draws():
    second_draw = ROWS.assign(draw=1, score=ROWS["score"] ** 2)
    rows = pd.concat([ROWS.assign(draw=0), second_draw]).sample(frac=1, random_state=0)
    by_draw = rows.groupby(["user_id", "draw"])[["score", "rating"]].apply(
        lambda user: stats.spearmanr(user["score"], user["rating"]).statistic
    )
    users = per_user(rows)
    np.testing.assert_allclose(users["value"], by_draw.groupby("user_id").mean())
    assert users["n"].tolist() == ROWS.groupby("user_id").size().tolist()


def test_a_user_who_cannot_be_scored_has_no_value():
    rows = pd.DataFrame(
        {"user_id": list("aabbbccc"), "rating": [1, 2, 3, 3, 3, 1, 2, 3], "score": range(8)}
    )
    np.testing.assert_array_equal(per_user(rows)["value"], [np.nan, np.nan, 1])
    assert per_user(rows.iloc[:0]).empty


# estimate


def test_one_row_for_each_of_a_few_users_gives_students_t_test():
    rows = ROWS.drop_duplicates("user_id").head(20)
    test = stats.ttest_1samp(rows["score"], 0)
    result = estimate(rows, mean_score, clusters=None, confidence_level=0.9).iloc[0]
    expected = [mean_score(rows), stats.sem(rows["score"]), *test.confidence_interval(0.9)]
    assert result.tolist() == pytest.approx([*expected, test.pvalue])


def test_a_regression_has_about_the_error_of_two_way_clustering():
    groups = np.column_stack([pd.factorize(ROWS[name])[0] for name in ("user_id", "cluster")])
    fit = smf.ols("rating ~ score", ROWS).fit(cov_type="cluster", cov_kwds={"groups": groups})
    slope = estimate(ROWS, lambda rows: np.polyfit(rows["score"], rows["rating"], 1)[0])
    assert slope["se"].item() == pytest.approx(fit.bse["score"], rel=0.3)


def test_neither_the_order_of_rows_nor_a_statistics_edits_matter():
    def careless(rows):
        rows["score"] += 1
        return mean_score(rows) - 1

    shuffled = ROWS.sample(frac=1, random_state=0).set_axis([0] * len(ROWS))
    pd.testing.assert_frame_equal(estimate(shuffled, careless), estimate(ROWS, mean_score))


def test_a_tiny_statistic_keeps_its_interval():
    tiny = estimate(ROWS, lambda rows: 1e-11 * mean_score(rows)).iloc[0]
    usual = estimate(ROWS, mean_score).iloc[0]
    np.testing.assert_allclose(tiny, usual * [1e-11, 1e-11, 1e-11, 1e-11, 1], rtol=1e-6)


def test_runs_add_their_variance_and_a_model_with_one_run_gets_none():
    offsets = [0.0, 0.5, 2.0]
    runs = [
        ROWS.assign(model="a", run=run, score=ROWS["score"] + offset)
        for run, offset in enumerate(offsets)
    ]
    rows = pd.concat([*runs, ROWS.assign(model="b", run=0)])

    def by_model(rows):
        return rows.groupby("model")["score"].mean()

    added = estimate(rows, by_model)["se"] ** 2 - estimate(rows, by_model, runs=None)["se"] ** 2
    assert added.tolist() == pytest.approx([stats.sem(offsets) ** 2, 0])


def test_labels_are_matched_and_a_group_that_vanishes_gets_no_interval():
    rows = ROWS.assign(team=np.where(ROWS["user_id"] == "u000", "alone", "rest"))
    directions = itertools.cycle([1, -1])

    def by_team(rows):
        return rows.groupby("team")["score"].mean().iloc[:: next(directions)]

    with pytest.warns(UserWarning, match='"alone". It is undefined without fold .* of the users'):
        table = estimate(rows, by_team)
    assert table.loc["alone"].isna().tolist() == [False, True, True, True, True]
    rest = estimate(rows, lambda rows: mean_score(rows[rows["team"] == "rest"]))
    assert table.loc["rest"].tolist() == pytest.approx(rest.iloc[0].tolist())


@pytest.mark.parametrize(
    ("rows", "statistic", "reason"),
    [
        (ROWS, lambda rows: rows["rating"].median(), "No fold moves it"),
        (ROWS, lambda rows: np.nan, "undefined on all rows"),
        (ROWS[ROWS["cluster"] < "i004"], mean_score, "fewer than 5 clusters"),
    ],
)
def test_an_interval_that_would_mislead_is_withheld(rows, statistic, reason):
    with pytest.warns(UserWarning, match=reason):
        assert estimate(rows, statistic)["ci_low"].isna().all()


def test_many_users_on_few_images_are_warned_of():
    with pytest.warns(UserWarning, match="share only 20 clusters"):
        assert estimate(ROWS[ROWS["cluster"] < "i020"], mean_score)["se"].item() > 0


def test_a_few_raters_are_held_fixed():
    rows = ROWS[ROWS["user_id"] < "u004"]
    assert estimate(rows, mean_score).equals(estimate(rows, mean_score, users=None))


def test_a_failure_keeps_its_traceback_and_names_the_fold():
    with pytest.raises(KeyError) as failure:
        estimate(ROWS, lambda rows: rows.groupby("user_id")["score"].mean()["u007"])
    assert "of 31 of the users" in failure.value.__notes__[0]
    assert "<lambda>" in [entry.name for entry in failure.traceback]


def test_slow_work_shows_progress(monkeypatch, caplog):
    estimate(ROWS, mean_score, users=None, clusters="rating")
    assert not caplog.text
    monkeypatch.setattr("tastebook.results.any_statistic._SECONDS_BETWEEN_PROGRESS_LINES", -1)
    estimate(ROWS, mean_score)
    assert "93/93 folds" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimate(ROWS.drop(columns="cluster"), mean_score), "clusters=None"),
        (lambda: estimate(ROWS, mean_score, users="user"), 'Did you mean "user_id"'),
        (lambda: estimate(ROWS, mean_score, runs="seed"), 'no column "seed"'),
        (lambda: estimate(ROWS.assign(cluster=None), mean_score), '"cluster" is blank'),
        (lambda: estimate(ROWS, mean_score, confidence_level=95), "such as 0.95"),
        (lambda: estimate(ROWS, lambda rows: "0.5"), "returned a str"),
        (lambda: estimate(ROWS, lambda rows: {"best": "a"}), 'a str for "best"'),
        (lambda: estimate(ROWS, lambda rows: rows.describe()), "stack"),
        (lambda: estimate(ROWS, lambda rows: pd.Series([1, 2], ["x", "x"])), "its own label"),
        (lambda: per_user(ROWS.drop(columns="score")), 'no column "score"'),
        (lambda: per_user(ROWS.assign(score=np.nan)), "blank or infinite"),
        (lambda: per_user(ROWS, "srcc"), 'Did you mean "srocc"'),
    ],
)
def test_bad_input_names_the_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:estimate. the users share only")
@pytest.mark.parametrize("design", calibration_own.CASES)
def test_intervals_cover_the_truth(design):
    rates = coverage_case(calibration_own.CASES[design], studies=20)
    assert min(rate for (rate,) in rates.values()) >= 0.8
