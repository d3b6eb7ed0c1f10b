"""Definitions, and the matching of predictions to judgements."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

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


def frame(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


@pytest.mark.parametrize("kind", ["ratings", "pairs"])
def test_row_order_and_threads_leave_no_trace(kind, monkeypatch):
    world = ratings(users=200, items=200, keep=0.8)
    gold, model = (gold_of(world), personal_model(world)) if kind == "ratings" else pairs()
    tables = []
    for seed in (1, 2):
        monkeypatch.setenv("TASTEBOOK_THREADS", str(seed))
        shuffled = (
            gold.sample(frac=1, random_state=seed),
            {"m": model.sample(frac=1, random_state=seed + 5)},
        )
        tables.append(evaluate(*shuffled).metrics)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_users_who_cannot_be_ranked_are_left_out_and_constant_predictions_are_not():
    rows = [("ok", "abc", [1, 2, 3], [1, 2, 3]), ("hard", "abc", [1, 2, 3], [5, 5, 5])]
    rows += [("flat", "abc", [2, 2, 2], [1, 2, 3]), ("short", "ab", [1, 2], [1, 2])]
    table = frame(
        "user_id item_id rating score",
        *((u, *cells) for u, *columns in rows for cells in zip(*columns, strict=True)),
    )
    results = evaluate(table.drop(columns="score"), {"m": table.drop(columns="rating")})
    assert list(select(results.metrics, level="user")["value"]) == pytest.approx(
        [0.5, 0.5, 0.5, 0.75]
    )
    assert set(select(results.metrics, level="user")["n"]) == {2}
    assert (
        "1 user had fewer than 3 ratings and 1 user gave every image the same rating"
        in one(results.findings, code="users_left_out").message
    )


def test_equal_scores_stay_tied_at_the_population_level():
    rows = [
        (f"u{u}", item, rating)
        for item, rating, n in (("a", 1, 3), ("b", 2, 7), ("c", 3, 5))
        for u in range(n)
    ]
    results = evaluate(
        frame("user_id item_id rating", *rows),
        {"m": frame("item_id score", ("a", 0.1), ("b", 0.1), ("c", 0.5))},
    )
    assert one(
        results.metrics, level="population", metric="pairwise_accuracy"
    ).value == pytest.approx(2.5 / 3)


def test_runs_average_metrics_not_scores():
    world = ratings()
    runs = [global_model(world, seed=seed) for seed in range(3)]
    values = [evaluate(gold_of(world), {"m": run}).metrics["value"] for run in runs]
    table = evaluate(
        gold_of(world), {"m": pd.concat([run.assign(run=i) for i, run in enumerate(runs)])}
    ).metrics
    assert list(table["value"]) == pytest.approx(np.mean(values, axis=0))
    assert list(table["sd_runs"]) == pytest.approx(np.std(values, axis=0, ddof=1))
    assert set(table["n_runs"]) == {3}


def test_identical_runs_are_not_independent_samples():
    world = ratings()
    model = global_model(world)
    once, thrice = (
        evaluate(gold_of(world), {"m": pd.concat([model.assign(run=i) for i in range(n)])}).metrics
        for n in (1, 3)
    )
    assert list(thrice["ci_low"]) == pytest.approx(once["ci_low"])


def test_splits_stay_apart_and_train_is_never_scored():
    world = ratings(users=21)
    gold = gold_of(world).assign(
        split=np.repeat(["Train", "test_seen", "test_unseen"], len(world) // 3)
    )
    results = evaluate(
        gold,
        {"all": global_model(world), "seen": personal_model(world)[gold["split"] == "test_seen"]},
    )
    assert set(zip(results.metrics["split"], results.metrics["model"], strict=True)) == {
        ("test_seen", "all"),
        ("test_unseen", "all"),
        ("test_seen", "seen"),
    }
    assert one(results.table("coverage"), split="test_unseen", model="seen").status == "not run"
    with pytest.raises(InputError, match="never scored"):
        evaluate(gold, {"all": global_model(world)}, splits=["train"])


def test_missing_and_unknown_keys_are_both_named():
    gold, model = (
        frame("item_id rating", ("a", 1), ("b", 2), ("c", 3)),
        frame("item_id score", ("a", 1), ("b", 2), ("d", 3)),
    )
    with pytest.raises(
        InputError,
        match=r'1 of 3 ratings has no prediction, e.g. item_id "c".*"d".*--missing intersect',
    ):
        evaluate(gold, {"m": model})


def test_leading_zeros_matter():
    gold = frame("item_id rating", ("007", 1), ("7", 2), ("8", 3))
    assert (
        one(
            evaluate(gold, {"m": gold.rename(columns={"rating": "score"})}).metrics,
            level="pooled",
            metric="srocc",
        ).n
        == 3
    )
    with pytest.raises(InputError, match='The file has "7": were leading zeros lost'):
        evaluate(gold.drop(1), {"m": frame("item_id score", (7, 1), (8, 2))})


@pytest.mark.parametrize("score", ["", "nan", "inf", "-Infinity"])
def test_a_score_that_is_no_number_is_missing(tmp_path, score):
    gold = frame("item_id rating", ("a", 1), ("b", 2), ("c", 3), ("d", 4))
    (tmp_path / "p.csv").write_text(f"item_id,score\na,1\nb,{score}\nc,3\nd,4\n")
    with pytest.raises(InputError, match=r'item_id "b".*p\.csv, row 3'):
        evaluate(gold, {"m": tmp_path / "p.csv"})
    results = evaluate(
        gold,
        {"m": tmp_path / "p.csv", "whole": gold.rename(columns={"rating": "score"})},
        missing="intersect",
    )
    assert set(results.metrics["n"]) == {3}
    assert "missing_predictions" in codes(results)


def test_a_key_twice_is_an_error_only_if_the_scores_differ():
    world = ratings()
    model = global_model(world)
    assert len(evaluate(gold_of(world), {"m": pd.concat([model, model])}).metrics) == 12
    with pytest.raises(InputError, match='item_id "i000" has two different predictions'):
        evaluate(gold_of(world), {"m": pd.concat([model, model.head(1).assign(score=9.0)])})


def test_lower_is_better_is_declared_and_never_guessed():
    world = ratings()
    model = global_model(world)
    negated = {"m": model.assign(score=-model["score"])}
    plain, undeclared = evaluate(gold_of(world), {"m": model}), evaluate(gold_of(world), negated)
    assert undeclared.metrics["value"][0] == pytest.approx(-plain.metrics["value"][0])
    assert "direction" in one(undeclared.findings, code="looks_reversed").message
    assert "looks_reversed" not in codes(plain)
    pd.testing.assert_frame_equal(
        evaluate(gold_of(world), negated, lower_is_better=["m"]).metrics, plain.metrics
    )
    with pytest.raises(InputError, match=r'lower_is_better names "n"'):
        evaluate(gold_of(world), negated, lower_is_better=["n"])


def test_float16_ties_are_reported():
    world = ratings(items=200)
    model = global_model(world)
    coarse = model.assign(score=(20 + model["score"]).astype("float16"))
    results = evaluate(gold_of(world), {"coarse": coarse, "fine": model})
    assert (
        one(results.table("coverage"), model="coarse").tied_share
        == coarse["score"].astype(float).duplicated(keep=False).mean()
    )
    assert one(results.findings, code="heavy_ties").model == "coarse"


def test_a_model_column_holds_several_models():
    world = ratings()
    a, b = global_model(world), global_model(world, seed=9)
    together = evaluate(
        gold_of(world), {"file": pd.concat([a.assign(model="a"), b.assign(model="b")])}
    )
    pd.testing.assert_frame_equal(
        together.metrics, evaluate(gold_of(world), {"a": a, "b": b}).metrics
    )


def test_gold_without_users_has_no_user_level():
    means = ratings().groupby("item_id", as_index=False)[["rating", "quality"]].mean()
    table = evaluate(means[["item_id", "rating"]], {"m": global_model(means)}).metrics
    assert set(table["level"]) == {"population", "pooled"}
    wanted = stats.spearmanr(means["rating"], global_model(means)["score"]).statistic
    assert one(table, level="population", metric="srocc").value == pytest.approx(wanted)


def test_pairs_pooled_and_as_a_mean_over_users():
    gold = frame(
        "pair_id user_id item_a item_b label",
        *((i, "A" if i == 0 else "B", f"x{i}", f"y{i}", "b" if i else "a") for i in range(10)),
    )
    table = evaluate(gold, {"m": gold[["pair_id"]].assign(score_a=1, score_b=0)}).metrics
    assert tuple(one(table, level="pair", ties="decisive")[["value", "n"]]) == (0.1, 10)
    assert tuple(one(table, level="user", ties="decisive")[["value", "n"]]) == (0.5, 2)


def test_verdicts():
    cases = [
        ("a", "[[A>>B]]", 1),
        ("b", "a", 0),
        ("tie", "tie", 1),
        ("both_bad", "A=B", 1),
        ("tie", "A=B=Bad", 0),
    ]
    cases += [
        ("both_bad", "A=B=Good", 0),
        ("tie", "A=B=Good", 1),
        ("a", "", 0),
        ("tie", "I cannot say", 0),
    ]
    table = frame(
        "pair_id item_a item_b label verdict",
        *((i, f"x{i}", f"y{i}", *case[:2]) for i, case in enumerate(cases)),
    )
    results = evaluate(
        table.drop(columns="verdict"), {"judge": table[["pair_id"]].assign(label=table["verdict"])}
    )
    assert one(results.metrics, ties="exact").value == pytest.approx(
        np.mean([case[2] for case in cases])
    )
    assert one(results.metrics, ties="half").value == pytest.approx(1 / 3)
    assert one(results.findings, code="unreadable_verdicts").message.startswith("2 of 9")


def test_a_pair_id_with_other_images_is_refused():
    gold, model = pairs()
    with pytest.raises(InputError, match="not the images"):
        evaluate(
            gold, {"m": model.assign(item_a=gold["item_b"][::-1].array, item_b=gold["item_a"])}
        )


def test_the_threshold_is_tuned_only_on_other_pairs(tmp_path):
    """Gaps of 0.5 are ties in validation.

    Their softmax gap of tanh(0.25) = 0.245 first counts as a tie at t = 0.3.
    """
    rows = [
        ("validation", "tie", 0.5),
        ("validation", "a", 3),
        ("test", "a", 0.5),
        ("test", "a", 0.5),
        ("test", "a", 3),
    ]
    table = frame(
        "pair_id item_a item_b split label score_a",
        *((i, f"x{i}", f"y{i}", *row) for i, row in enumerate(rows)),
    )
    model = table[["pair_id", "score_a"]].assign(score_b=0)
    found = run_study(
        tmp_path, table.drop(columns="score_a"), {"m": model}, {"tie_threshold": "validation"}
    ).metrics
    assert tuple(
        one(found, split="test", ties="pickapic")[["tie_threshold", "value"]]
    ) == pytest.approx((0.3, 2 / 3))
    assert one(found, split="validation", ties="pickapic").tie_threshold == 0
