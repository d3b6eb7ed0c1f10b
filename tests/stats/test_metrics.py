"""Further metrics: their values, their intervals, and lower-is-better throughout."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import tastebook
from calibration_fits import logistic, weak_logistic
from helpers import codes, gold_of, one, pairs, personal_model, ratings, run_chapters, select
from tastebook import InputError, Metric, evaluate
from tastebook.stats.curves import logistic_plcc
from truths import coverage_case, long

WORLD = ratings(users=24, items=40, keep=0.8)
GOLD = gold_of(WORLD).assign(team=np.where(WORLD["user_id"] < "u012", "x", "y"))


def on_scale(noise, seed):
    model = personal_model(WORLD, noise, seed)
    return model.assign(score=3 + 0.8 * model["score"])


MODELS = {"poor": on_scale(1.0, 1), "good": on_scale(0.2, 2)}
FORMULAS = {
    "rmse": lambda x, y: np.sqrt(np.mean((x - y) ** 2)),
    "mae": lambda x, y: np.mean(np.abs(x - y)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_errors_at_every_level_equal_pandas(name):
    found, rows, formula = (
        evaluate(GOLD, MODELS, metrics=[name]).metrics,
        GOLD.merge(MODELS["good"]),
        FORMULAS[name],
    )
    items = rows.groupby("item_id")[["score", "rating"]].mean()
    wanted = {
        "user": np.mean(
            [formula(user["score"], user["rating"]) for _, user in rows.groupby("user_id")]
        ),
        "population": formula(items["score"], items["rating"]),
        "pooled": formula(rows["score"], rows["rating"]),
    }
    for level, value in wanted.items():
        row = one(found, model="good", level=level, metric=name)
        assert row.value == pytest.approx(value)
        assert row.ci_low < value < row.ci_high


def test_the_logistic_fit_equals_scipys():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 3 + 2 * np.tanh(2 * x) + 0.3 * rng.normal(size=200)

    def curve(x, low, high, middle, width):
        return low + (high - low) / (1 + np.exp((middle - x) / width))

    wanted = stats.pearsonr(
        curve(x, *optimize.curve_fit(curve, x, y, [1, 5, 0, 1])[0]), y
    ).statistic
    ids = pd.DataFrame({"item_id": range(200)})
    results = evaluate(ids.assign(rating=y), {"m": ids.assign(score=x)}, metrics="plcc_logistic")
    row = one(results.metrics, level="population", metric="plcc_logistic")
    assert row.value == pytest.approx(wanted, abs=1e-6)
    assert row.ci_low < wanted < row.ci_high < 1


def test_a_further_metric_appears_only_when_asked_for_and_changes_no_other_row():
    plain, more = evaluate(GOLD, MODELS), evaluate(GOLD, MODELS, metrics=["rmse", "srocc"])
    for name in (
        "metrics",
        "comparisons",
        "subgroups",
        "subgroup_tests",
        "subgroup_gains",
        "spread",
    ):
        rows = more.table(name)
        pd.testing.assert_frame_equal(
            rows[rows["metric"] != "rmse"].reset_index(drop=True), plain.table(name)
        )
        pd.testing.assert_frame_equal(
            more.table(name, metric="rmse"), plain.table(name, metric="rmse")
        )
    assert "rmse" not in set(plain.metrics["metric"])


def test_a_users_own_pearson_gets_the_intervals_and_tests_of_the_compiled_one():
    results = evaluate(
        GOLD,
        MODELS,
        metrics=[Metric("r", lambda x, y: np.corrcoef(x, y)[0, 1], scale="correlation")],
    )
    for name, value in (
        ("metrics", "value"),
        ("comparisons", "difference"),
        ("subgroups", "value"),
    ):
        own, compiled = (results.table(name, metric=metric) for metric in ("r", "plcc"))
        np.testing.assert_allclose(own[value], compiled[value], atol=1e-12)
        np.testing.assert_allclose(
            own["ci_high"] - own["ci_low"], compiled["ci_high"] - compiled["ci_low"], rtol=0.3
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "metric",
    ["mae", Metric("folded", FORMULAS["mae"], scale="positive")],
    ids=["deletions", "folds"],
)
def test_intervals_cover_a_known_error(metric):
    """A user's bias, an image's and noise are normal, so the true MAE is a half-normal's mean."""
    rng, covered = np.random.default_rng(0), []
    ids = pd.MultiIndex.from_product([range(20), range(40)], names=["user_id", "item_id"]).to_frame(
        index=False
    )
    for _ in range(400):
        rating = rng.normal(size=800)
        error = (
            0.5 * rng.normal(size=20)[ids["user_id"]] + 0.7 * rng.normal(size=40)[ids["item_id"]]
        )
        model = ids.assign(score=rating + error + 0.5 * rng.normal(size=800))
        found = evaluate(ids.assign(rating=rating), {"m": model}).table(
            "metrics", metric=metric, level=["user", "pooled"]
        )
        truth = np.sqrt(0.99 * 2 / np.pi)
        covered.append((found["ci_low"] < truth) & (truth < found["ci_high"]))
    assert np.mean(covered, axis=0) == pytest.approx(0.945, abs=0.045)


def test_lower_is_better_ranks_bolds_and_reads_correctly():
    worse_for_y = MODELS["good"].assign(score=MODELS["good"]["score"] + 0.6 * (GOLD["team"] == "y"))
    results = evaluate(GOLD, {"poor": on_scale(2, 1), "good": worse_for_y}, metrics=["rmse"])
    (place,) = results.places()
    values = place.table("metrics", metric="rmse")
    assert list(values["model"]) == ["good", "poor"]
    assert place.describe(values).startswith(
        "good is the best model, and is significantly better than poor. "
        f"Its user RMSE is {values['value'].min():.3f}"
    )
    assert [row[1].bold for row in place.tabulate(values)[0].cells] == [True, False]
    assert place.anchor("rmse") == "good"
    assert f"**{values['value'].min():.3f}**" in results.to_markdown()
    assert f"| {values['value'].max():.3f}†" in results.to_markdown()
    assert one(results.subgroup_tests, model="good", metric="rmse").worst_group == "y"
    shown = run_chapters(
        results, "summary", "leaderboard", "significance", "subgroups", metric="rmse"
    )
    assert "good works less well for the team group “y”" in shown.html
    for claim in ("is the best", "scores highest", "has the lowest", "is ahead of"):
        assert f"poor {claim}" not in shown.html
    assert {rows["metric"].iloc[0] for rows in shown.figures.values()} == {"rmse"}


def test_a_kshot_gain_in_error_is_its_fall():
    world = ratings(users=60, items=40)
    gold = gold_of(world).assign(split=np.where(world["user_id"] < "u040", "train", "test_unseen"))
    gold["rating"] += 2 * (
        gold["user_id"].str[1:].astype(int) % 2
    )  # examples tell a generous user from the others
    results = evaluate(gold, baselines=["gaussian"], kshot={"k": [0, 10], "draws": 1})
    start, end = results.table("kshot", metric="rmse").itertuples()
    assert end.gain == pytest.approx(start.value - end.value)
    assert 0 < end.gain_low < end.gain
    assert end.worse_share < 0.2


def test_findings_on_the_scale_and_on_users_without_a_value():
    assert "off_scale" not in codes(evaluate(GOLD, {"m": MODELS["good"]}, metrics=["rmse"]))
    assert "off_scale" in codes(evaluate(GOLD, {"m": personal_model(WORLD)}, metrics=["rmse"]))
    item = np.tile(np.arange(100), (7, 1))
    score, noise = np.random.default_rng(0).normal(size=(2, *item.shape))
    few = [0, 100]  # two users lose one rating, and fall below the minimum
    gold = long(item, rating=score + noise).drop(few)
    results = evaluate(gold, {"m": long(item, score=score).drop(few)}, metrics=["plcc_logistic"])
    message = one(results.findings, code="metric_undefined").message
    assert "no value for 2 users" in message
    assert "A user needs 100 ratings" in message
    assert list(select(results.metrics, level="user")["n"]) == [7] * 4 + [5]


def test_small_users_and_prompts_get_no_logistic_fit_and_the_report_says_why():
    gold = GOLD.assign(prompt_id=GOLD["item_id"].str[:3])
    results = evaluate(gold, MODELS, metrics=["plcc_logistic"])
    values = select(results.metrics, model="good", metric="plcc_logistic").set_index("level")[
        "value"
    ]
    assert set(values.dropna().index) == {"population", "pooled"}
    messages = " ".join(select(results.findings, code="metric_undefined")["message"])
    assert "no value for any of the 24 users" in messages
    assert "leaves out 4 of 4 prompts" in messages
    chapters = ("summary", "leaderboard", "significance", "subgroups")
    assert run_chapters(results, *chapters, metric="plcc_logistic").html
    assert results.to_markdown()


@pytest.mark.parametrize("slope", [-1, -0.1, 0.1, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_the_logistic_fit_is_as_good_as_any_rising_curve_on_a_grid(slope, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 150))
    x = stats.zscore(x)
    y = slope * x + noise
    centres = np.linspace(x.min() - 0.2, x.max() + 0.2, 120)[:, None]
    rising = np.concatenate([special.expit((x - centres) / w) for w in np.geomspace(0.02, 20, 15)])
    best = stats.pearsonr(rising, y[None], axis=1).statistic.max()
    assert logistic_plcc(x, y) == pytest.approx(best, abs=0.01)


@pytest.mark.slow
def test_the_logistic_plcc_of_users_covers_the_truth():
    rates = coverage_case((logistic, 6), 30)
    assert rates["user PLCC after the fit", "value"][0] >= 0.85


def test_a_logistic_fit_that_flatters_a_weak_model_gets_a_warning_and_no_interval():
    rates = coverage_case((weak_logistic,), 3)
    assert rates == {("false intervals", "value"): [0], ("share withheld", "value"): [1]}


def test_a_metric_that_cannot_be_used_is_refused():
    with pytest.raises(InputError, match=r'no metric "rsme"\. Did you mean "rmse"'):
        evaluate(GOLD, MODELS, metrics=["rsme"])
    with pytest.raises(InputError, match='Two metrics are named "srocc"'):
        evaluate(GOLD, MODELS, metrics=[Metric("srocc", FORMULAS["mae"])])
    with pytest.raises(InputError, match="rmse needs ratings"):
        evaluate(pairs()[0], metrics=["rmse"])
    with pytest.raises(InputError, match="not defined for rmse"):
        evaluate(GOLD, MODELS).table("personalisation", metric="rmse")
    with pytest.raises(RuntimeError, match=r"The metric broken failed:(.|\n)*ZeroDivisionError"):
        tastebook.metrics(evaluate(GOLD, MODELS), metric=Metric("broken", lambda x, y: 1 / 0))


def test_the_flag(cli):
    GOLD.to_csv("g.csv", index=False)
    MODELS["good"].to_csv("m.csv", index=False)
    out = cli("eval", "--gold", "g.csv", "--pred", "m.csv", "--metric", "mae")[1]
    assert "Lower is better for MAE." in out
