"""Episodes, few-shot tables, predictors and baselines."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibration_kshot
import tastebook
from helpers import codes, global_model, gold_of, one, personal_model, ratings, select, write_study
from tastebook import InputError, evaluate
from tastebook.chapters.paper.methods import methods
from tastebook.stats.metrics import CORE_METRICS
from truths import coverage_case

WORLD = ratings(users=30, items=40)
NEW, LATE = WORLD["user_id"] >= "u020", WORLD.index % 3 == 0
GOLD = gold_of(WORLD).assign(split=np.select([NEW, LATE], ["test_unseen", "test_seen"], "train"))
SHOTS = {"kshot": {"k": [0, 2, 10], "draws": 3}}
MODULE = """
import numpy as np

def guess(means, context, items):
    known = dict(context)
    lean = np.mean([(r - 3) * np.sin(int(i[1:])) for i, r in context]) if context else 0
    assert known.keys().isdisjoint(items)
    return [means[i] + lean * np.sin(int(i[1:])) for i in items]

class Honest:
    def fit(self, train, users, items):
        self.means = train.groupby("item_id")["rating"].mean().to_dict()

    def predict(self, user, context, items):
        assert "rating" not in items
        examples = list(zip(context["item_id"], context["rating"]))
        return guess(self.means, examples, list(items["item_id"]))

class Hoarder(Honest):
    def __init__(self):
        self.memory = {}

    def predict(self, user, context, items):
        examples = zip(context["item_id"], context["rating"])
        self.memory.update({(user["user_id"], i): r for i, r in examples})
        guesses = super().predict(user, context, items)
        return [self.memory.get((user["user_id"], i), g) for i, g in zip(items["item_id"], guesses)]

class GlobalHoarder(Hoarder):
    memory = {}

    def __init__(self):
        pass

class Short(Honest):
    def predict(self, user, context, items):
        return [1.0]
"""


def study(folder, gold=GOLD, tables=None, dataset=None, **keys):
    path = write_study(
        folder,
        {"gold.csv": gold, **(tables or {})},
        datasets={"d": {"ratings": "gold.csv", **(dataset or {})}},
        **SHOTS | keys,
    )
    (folder / "mine.py").write_text(MODULE)
    return path


def read_tasks(cli, path, *flags):
    assert cli("episodes", path, "-o", path.parent / "tasks", *flags)[0] == 0
    return [
        json.loads(line) for line in (path.parent / "tasks/tasks.jsonl").read_text().splitlines()
    ]


def test_episodes_are_nested_and_keep_queries_apart(cli, tmp_path):
    short = GOLD[(GOLD["user_id"] != "u029") | (GOLD["item_id"] < "i014")]
    tasks = read_tasks(cli, study(tmp_path, short))
    assert len(tasks) == 9 * 3 * 3
    for zero, two, ten in zip(tasks[::3], tasks[1::3], tasks[2::3], strict=True):
        assert (zero["context"], two["context"], len(ten["context"])) == (
            [],
            ten["context"][:2],
            10,
        )
        assert zero["queries"] == two["queries"] == ten["queries"]
        assert sorted([*ten["queries"], *(row["item_id"] for row in ten["context"])]) == sorted(
            set(GOLD["item_id"])
        )
    assert len({tuple(task["queries"]) for task in tasks}) == 9 * 3
    assert "rating" not in pd.read_csv(tmp_path / "tasks/queries.csv")
    results = tastebook.load(study(tmp_path, short, baselines=["gaussian"]))
    assert "1 user had fewer than 15" in one(results.findings, code="too_few_for_episodes").message
    assert set(results.kshot["n"]) == {9}


def test_episodes_depend_only_on_the_seed_and_the_ids(cli, tmp_path):
    def queries(gold, *flags):
        return {
            (task["user_id"], task["draw"]): sorted(task["queries"])
            for task in read_tasks(cli, study(tmp_path, gold), *flags)
        }

    first = queries(GOLD)
    changed = GOLD[GOLD["user_id"] > "u020"].sample(frac=1, random_state=0)
    assert (
        queries(changed.assign(rating=1, prompt_id=changed["item_id"].str[-1])).items()
        <= first.items()
    )
    assert queries(GOLD, "--seed", 1) != first


def test_the_episodes_of_a_release_stay_the_same(cli, tmp_path):
    """Stored k-shot predictions answer these exact tasks."""
    task = read_tasks(cli, study(tmp_path))[1]
    assert (task["user_id"], [row["item_id"] for row in task["context"]]) == (
        "u020",
        ["i026", "i023"],
    )


@pytest.fixture
def answers(cli, tmp_path):
    """An outside model's answers to the episodes."""
    scope, means = {}, select(GOLD, split="train").groupby("item_id")["rating"].mean()
    exec(MODULE, scope)
    parts = []
    for task in read_tasks(cli, study(tmp_path)):
        scores = scope["guess"](
            means, [tuple(row.values()) for row in task["context"]], task["queries"]
        )
        parts.append(
            pd.DataFrame(
                {key: task[key] for key in ("user_id", "k", "draw")}
                | {"item_id": task["queries"], "score": scores}
            )
        )
    return pd.concat(parts, ignore_index=True)


def from_file(folder, table, model=None, **keys):
    models = {
        "m": {"predictions": {"d": "m.csv"}, **(model or {})},
        "plain": {"predictions": {"d": "plain.csv"}},
    }
    return tastebook.load(
        study(
            folder, tables={"m.csv": table, "plain.csv": global_model(WORLD)}, models=models, **keys
        )
    )


def test_a_round_trip_gives_the_curve_of_the_same_predictor_in_python(answers, tmp_path, cli):
    outside = from_file(tmp_path, answers)
    path = study(tmp_path, models={"m": {"predictor": "mine:Honest"}})
    pd.testing.assert_frame_equal(
        select(outside.kshot, model="m"), tastebook.load(path).kshot, atol=1e-12
    )
    assert "own_protocol" not in codes(outside)
    assert cli("predict", path, "-o", "out.csv")[0] == 0
    pd.testing.assert_frame_equal(
        from_file(tmp_path, pd.read_csv(tmp_path / "out.csv")).kshot, outside.kshot, atol=1e-12
    )


def test_the_curve_and_the_leaderboard_match_scipy_on_the_query_rows(answers, tmp_path):
    def srocc(rows):
        return np.mean(
            [
                stats.spearmanr(part["score"], part["rating"]).statistic
                for _, part in rows.merge(GOLD).groupby(["user_id", "draw"])
            ]
        )

    results = from_file(tmp_path, answers, headline_k=2)
    for k, rows in answers.groupby("k"):
        assert one(results.kshot, model="m", metric="srocc", k=k).value == pytest.approx(
            srocc(rows)
        )
    board, rows = (
        select(results.metrics, split="test_unseen", level="user", metric="srocc"),
        select(answers, k=2),
    )
    assert list(board["value"]) == pytest.approx(
        [srocc(rows), srocc(rows.drop(columns="score").merge(global_model(WORLD)))]
    )
    assert set(board["scored_on"]) == {"query rows"}
    assert (
        one(from_file(tmp_path, answers).metrics, model="m", level="user", metric="srocc").k == 10
    )


def test_answers_are_checked_against_the_episodes(answers, tmp_path):
    with pytest.raises(InputError, match=r"1 of .* has no prediction at k = 10 in draw 2"):
        from_file(tmp_path, answers[:-1])
    with pytest.raises(InputError, match="have no prediction"):
        from_file(tmp_path, answers, {"protocol": "episodes"}, seed=1)
    with pytest.raises(InputError, match="headline_k"):
        from_file(tmp_path, answers, headline_k=5)
    assert "own_protocol" in codes(from_file(tmp_path, answers, seed=1))


def test_an_own_protocol_is_scored_on_the_rows_common_to_all_k(tmp_path):
    model = personal_model(WORLD)[NEW]
    results = from_file(
        tmp_path, pd.concat([model[model["item_id"] >= f"i{k:03}"].assign(k=k) for k in (0, 3, 7)])
    )
    wanted = evaluate(GOLD[NEW & (GOLD["item_id"] >= "i007")], {"m": model}).metrics["value"][0]
    assert list(select(results.kshot, model="m", metric="srocc")["value"]) == pytest.approx(
        [wanted] * 3
    )
    assert "own_protocol" in codes(results)


def test_a_predictor_cannot_carry_ratings_between_tasks(tmp_path):
    honest, hoarder = (
        tastebook.load(study(tmp_path, models={"m": {"predictor": f"mine:{name}"}}))
        for name in ("Honest", "Hoarder")
    )
    pd.testing.assert_frame_equal(honest.kshot, hoarder.kshot)
    with pytest.raises(InputError, match="same task in two ways"):
        tastebook.load(study(tmp_path, models={"m": {"predictor": "mine:GlobalHoarder"}}))


@pytest.mark.parametrize(
    ("predictor", "message"),
    [("mine:Short", "returned 1 score "), ("mine:Honnest", "Honest"), ("gone:X", "no module")],
)
def test_a_bad_predictor(cli, tmp_path, predictor, message):
    status, _, err = cli("eval", study(tmp_path, models={"m": {"predictor": predictor}}))
    assert status == 2
    assert message in err


def test_check_imports_no_code(cli, tmp_path):
    path = study(tmp_path, models={"m": {"predictor": "mine:Honest"}})
    (tmp_path / "mine.py").write_text("raise SystemExit('imported')")
    assert cli("check", path)[0] == 0


EMBEDDINGS = WORLD.drop_duplicates("item_id").assign(
    embedding=lambda items: [[q, np.sin(9 * q), 1] for q in items["quality"]]
)[["item_id", "embedding"]]


@pytest.mark.parametrize("baseline", ["consensus", "gaussian", "ridge"])
def test_query_ratings_change_no_prediction_of_a_baseline(cli, tmp_path, baseline):
    keys = {
        "tables": {"e.parquet": EMBEDDINGS},
        "dataset": {"embeddings": "e.parquet"},
        "kshot": {"k": [0, 2, 10], "draws": 1},
    }
    pool = {
        (task["user_id"], row["item_id"])
        for task in read_tasks(cli, study(tmp_path, **keys))
        for row in task["context"]
    }
    query = (GOLD["split"] != "train") & ~GOLD.set_index(["user_id", "item_id"]).index.isin(pool)
    changed, outputs = GOLD.assign(rating=GOLD["rating"].mask(query, 6 - GOLD["rating"])), []
    for gold in (GOLD, changed):
        leaky = pd.concat([gold, select(gold, split="test_seen").head(5).assign(split="train")])
        assert (
            cli("predict", study(tmp_path, leaky, **keys), "--baseline", baseline, "-o", "out.csv")[
                0
            ]
            == 0
        )
        outputs.append(pd.read_csv(tmp_path / "out.csv"))
    pd.testing.assert_frame_equal(*outputs, check_exact=True)
    assert outputs[0]["score"].nunique() > 10


def test_baselines_say_when_they_cannot_run():
    gold = GOLD.assign(split=np.where(GOLD["item_id"] < "i020", "train", "test"))
    results = evaluate(gold, baselines=["consensus", "gaussian", "ridge"])
    assert results.metrics.empty
    assert list(select(results.findings, code="baseline_not_run")["model"]) == [
        "consensus",
        "gaussian",
        "ridge",
    ]


def test_ridge_learns_the_demo_users(demo):
    curve = select(demo.kshot, split="test_unseen", model="ridge", metric="srocc")
    assert one(curve, k=20).gain_low > 0
    assert one(demo.personalisation, split="test_seen", model="ridge", metric="srocc").ci_low > 0


@pytest.mark.slow
def test_london(data):
    results = evaluate(
        data / "london/ratings.csv", baselines=["gaussian", "consensus"], splits=["test_unseen"]
    )
    curves = select(results.kshot, metric="srocc")
    assert one(curves, model="gaussian", k=0).value == pytest.approx(0.573, abs=0.005)
    assert one(curves, model="gaussian", k=20).gain >= 0.03
    assert select(curves, model="consensus")["value"].nunique() == 1


def test_an_own_protocol_cannot_shed_rows_with_nan(tmp_path):
    model = personal_model(WORLD)[NEW]
    table = pd.concat(
        [
            model.assign(k=0),
            model.assign(k=7, score=model["score"].mask(model["user_id"] == "u020")),
        ]
    )
    with pytest.raises(InputError, match=r"40 of 400 .* NaN or infinite"):
        from_file(tmp_path, table)
    results = from_file(tmp_path, table, missing="intersect")
    assert list(select(results.kshot, model="plain", metric="srocc")["k"]) == [0, 7]
    assert "360 of the 400 ratings from 9 users. The number scored is per draw" in methods(
        results.view()
    )


def test_a_missing_draw_is_refused_even_on_shared_rows(answers, tmp_path):
    with pytest.raises(InputError, match="draw 2 of test_unseen has no predictions"):
        from_file(tmp_path, answers[answers["draw"] < 2], missing="intersect")


def test_a_users_mean_rating_is_withheld_from_models(cli, tmp_path):
    gold = GOLD.assign(
        user_mean=GOLD.groupby("user_id")["rating"].transform("mean"),
        age=GOLD["user_id"].str[1:],
        side="l",
    )
    assert read_tasks(cli, study(tmp_path, gold))[0]["user"] == {
        "user_id": "u020",
        "age": 20,
        "side": "l",
    }


def test_the_protocols_of_papers(cli, tmp_path):
    gold = gold_of(ratings(users=8, items=60))
    gold = gold.assign(
        prompt_id=gold["item_id"].str[1:].astype(int) // 4,
        split=np.where(gold["user_id"] < "u004", "test_unseen", "test_seen"),
    )
    kshot = {"k": [0, 6], "queries": 10, "min_queries": 10, "separate_prompts": True}
    study = write_study(
        tmp_path,
        {"g.csv": gold.drop(range(15, 60))},
        datasets={"d": {"ratings": "g.csv"}},
        kshot=kshot,
    )
    status, _, err = cli("episodes", study, "--seen")
    assert (status, "1 user had fewer than 16" in err) == (0, True)
    tasks = [
        json.loads(line) for line in (tmp_path / "episodes/tasks.jsonl").read_text().splitlines()
    ]
    assert sum(task["k"] is None for task in tasks) == 4
    for task in (task for task in tasks if task["k"]):
        shown, asked = (
            {int(item[1:]) // 4 for item in items}
            for items in ([one["item_id"] for one in task["context"]], task["queries"])
        )
        assert (len(task["context"]), len(task["queries"]), shown & asked) == (6, 10, set())


def test_a_large_k_is_warned_of_and_draws_have_a_spread():
    class ByName:
        def predict(self, user, context, items):
            return items["item_id"].str[1:].astype(int) % 7

    gold = gold_of(ratings(users=8, items=30)).assign(split="test_unseen")
    assert "k_too_large" in codes(evaluate(gold, {"m": ByName()}, kshot={"k": [0, 24]}))
    results = evaluate(gold, {"m": ByName()}, kshot={"k": [0, 10]})
    assert "k_too_large" not in codes(results)
    frames = results.engine.scorer(results.engine.aligned_splits[0], CORE_METRICS).frames("m")
    draws = [
        np.mean(
            [
                stats.spearmanr(rows["score"], rows["rating"])[0]
                for _, rows in frame.groupby("user_id")
            ]
        )
        for frame in frames
    ]
    assert one(results.kshot, k=10, metric="srocc").sd_draws == pytest.approx(np.std(draws, ddof=1))


def spearman_by_draw(rows):
    return np.array(
        [stats.spearmanr(part["score"], part["rating"])[0] for _, part in rows.groupby("draw")]
    )


def test_deletions_follow_the_formula_of_the_methods(answers, tmp_path, cli):
    tasks = [
        task
        for task in read_tasks(cli, study(tmp_path))
        if task["user_id"] == "u020" and task["k"] == 2
    ]
    examples = [{row["item_id"] for row in task["context"]} for task in tasks]
    rated = select(answers, user_id="u020").merge(GOLD)
    before = select(rated, k=0)
    after = select(rated, k=2)
    gains = spearman_by_draw(after) - spearman_by_draw(before)

    def deletion(rows, item):
        return np.mean(spearman_by_draw(rows[rows["item_id"] != item]) - spearman_by_draw(rows))

    engine = from_file(tmp_path, answers).engine
    aligned_split = next(
        aligned_split for aligned_split in engine.aligned_splits if aligned_split.curves
    )
    scores = engine.scorer(aligned_split, CORE_METRICS).curve("m")[2]
    user = aligned_split.dataset.users.index.get_loc("u020")
    changes = np.bincount(scores.cell_cluster, scores.of("srocc")[1] * (scores.cell_user == user))
    cluster_of = dict(
        zip(
            aligned_split.dataset.items.index[aligned_split.rows["item"]],
            aligned_split.rows["cluster"],
            strict=True,
        )
    )
    for item in set.union(*examples, {"i000", "i001"}):
        covariance = np.cov(gains, [item in shown for shown in examples])[0, 1]
        start = deletion(before, item)
        expected = start + (deletion(after, item) - start - covariance) / (1 - 2 / 40)
        assert changes[cluster_of[item]] == pytest.approx(expected)


def test_unknown_examples_make_values_rough_and_change_no_point_value(answers, tmp_path):
    episodes = from_file(tmp_path, answers).kshot
    results = from_file(tmp_path, answers, {"protocol": "own"})
    assert not episodes["rough"].any()
    assert set(select(results.kshot, rough=True)["k"]) == {2, 10}
    assert set(select(results.kshot, rough=True)["model"]) == {"m"}
    pd.testing.assert_frame_equal(results.kshot[["value", "gain"]], episodes[["value", "gain"]])


def test_with_one_draw_a_value_has_the_interval_of_an_ordinary_model(answers, tmp_path):
    first = select(answers, draw=0)
    curve = from_file(tmp_path, first, kshot={"k": [0, 2, 10], "draws": 1}).kshot
    point = one(curve, model="m", metric="srocc", k=10)
    scores = select(first, k=10)[["user_id", "item_id", "score"]]
    gold = GOLD.merge(scores[["user_id", "item_id"]])
    ordinary = one(evaluate(gold, {"m": scores}).metrics, level="user", metric="srocc")
    assert point.rough
    assert (point.ci_low, point.ci_high) == pytest.approx((ordinary.ci_low, ordinary.ci_high))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in calibration_kshot.CASES if "at k = 1" not in name]
)
def test_values_and_gains_cover_the_truth(name):
    """At a true rate of 94%, fewer than 16 of 20 studies cover about once in 200 seeds."""
    rates = coverage_case(calibration_kshot.CASES[name], 20)
    assert min(rate for (rate,) in rates.values()) >= 0.8


def test_the_result_words_and_draws_a_whole_studys_curves(demo):
    curves = tastebook.learning_curves(demo)
    assert [split.split for split in curves.splits()] == ["test_unseen"]
    last = curves.values[curves.values["few_shot"]].iloc[-1]
    assert f"to {last['value']:.3f} with {last['k']} ratings" in curves.summary()
    assert curves.plot(gains=True).caption.startswith("How much user SROCC each model gains")
    assert curves.seen_users().summary().startswith("By comparison, ")
    assert len(curves.by_group(by="gender").plots()) == 1


def test_a_study_without_few_shot_models_leaves_nothing_to_show():
    curves = tastebook.learning_curves(evaluate(GOLD, {"m": global_model(WORLD)}))
    assert (curves.summary(), curves.plot(), curves.seen_users().summary()) == ("", None, "")
    assert curves.table() == curves.notices() == curves.by_group().plots() == []
