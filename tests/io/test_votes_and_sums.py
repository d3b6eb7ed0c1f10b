"""Repeated votes, `histogram` and `weights`, labels that are names or words, and refusals."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rv_discrete, spearmanr

from helpers import codes, one, pairs
from tastebook import InputError, evaluate, load

PAIRS, SCORES = pairs(120)
DECIDED = PAIRS["label"] != "tie"
CHOICE = np.where(SCORES["score_a"] > SCORES["score_b"], "a", "b")
ACCURACY = (PAIRS["label"] == CHOICE)[DECIDED].mean()

RNG = np.random.default_rng(0)
IMAGES = pd.DataFrame({"item_id": [f"im{i}" for i in range(12)]})
TRUTH = RNG.normal(size=12)
COUNTS = RNG.integers(0, 30, (12, 5))
HEADERS = [f"n{point}" for point in range(1, 6)]
POINTS = [1, 2, 3, 4, 5]
MEANS = [rv_discrete(values=(POINTS, row / row.sum())).mean() for row in COUNTS]


def accuracy(gold, model=SCORES, **keys):
    return one(evaluate(gold, {"m": model}, **keys).metrics, level="pair", ties="decisive")


def srocc(gold, model):
    results = evaluate(gold, {"m": model}, intervals=False)
    return one(results.metrics, level="population", metric="srocc").value


def mirrored(gold):
    swapped = gold.rename(columns={"item_a": "item_b", "item_b": "item_a"})
    return swapped.replace({"label": {"a": "b", "b": "a"}})


def winners(side_a, side_b):
    return np.select([PAIRS["label"] == "a", PAIRS["label"] == "b"], [side_a, side_b], "tie")


def test_every_repeated_vote_counts_in_either_order():
    gold = PAIRS.drop(columns="pair_id")
    model = pd.concat([gold[["item_a", "item_b"]], SCORES[["score_a", "score_b"]]], axis=1)
    dissent = gold.replace({"label": {"a": "b", "b": "a"}})
    row = accuracy(pd.concat([gold, gold, mirrored(gold), dissent]), model)
    assert row.n == 4 * DECIDED.sum()
    assert row.value == pytest.approx(0.75 * ACCURACY + 0.25 * (1 - ACCURACY))


@pytest.mark.parametrize("seed", range(4))
def test_repeated_votes_leave_intervals_as_they_were(seed):
    gold, model = pairs(120, seed=seed)
    once = evaluate(gold, {"m": model})
    fivefold = evaluate(pd.concat([gold] * 5), {"m": model})
    columns = ["value", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(once.metrics[columns], fivefold.metrics[columns])
    assert {"repeated_pairs", "copied_votes"} <= codes(fivefold) - codes(once)


@pytest.mark.parametrize("form", ["columns", "lists", "text", "probabilities"])
def test_a_histogram_gives_its_mean_as_a_rating_or_a_score(form):
    cells = {
        "lists": COUNTS.tolist(),
        "text": [json.dumps(row) for row in COUNTS.tolist()],
        "probabilities": list(COUNTS / COUNTS.sum(axis=1, keepdims=True)),
    }

    def file(role):
        if form == "columns":
            table = IMAGES.join(pd.DataFrame(COUNTS, columns=HEADERS))
            return {"path": table, "histogram": POINTS, "columns": {role: HEADERS}}
        return {"path": IMAGES.assign(**{role: cells[form]}), "histogram": POINTS}

    expected = pytest.approx(spearmanr(MEANS, TRUTH)[0])
    assert srocc(file("rating"), IMAGES.assign(score=TRUTH)) == expected
    assert srocc(IMAGES.assign(rating=TRUTH), file("score")) == expected


def test_weights_give_a_sum_for_ratings_arrays_and_pairs(tmp_path):
    expected = pytest.approx(spearmanr(COUNTS[:, 0] - 2 * COUNTS[:, 1], TRUTH)[0])
    gold = {"path": IMAGES.assign(rating=COUNTS[:, :2].tolist()), "weights": [1, -2]}
    assert srocc(gold, IMAGES.assign(score=TRUTH)) == expected

    np.save(tmp_path / "m.npy", COUNTS[:, :2])
    array = {"path": tmp_path / "m.npy", "order": "gold", "weights": [1, -2]}
    array["columns"] = {"score": ["column 1", "column 2"]}
    assert srocc(IMAGES.assign(rating=TRUTH), array) == expected

    lists = {side: [[7, 7 - score] for score in SCORES[side]] for side in ("score_a", "score_b")}
    model = {"path": SCORES.assign(**lists), "weights": [1, -1]}
    assert accuracy(PAIRS, model).value == pytest.approx(ACCURACY)


@pytest.mark.parametrize(
    ("last", "keys", "message"),
    [
        ([0, 0], {}, "no votes"),
        ([1, None], {}, "blank"),
        ([1, -1], {}, "negative"),
        ([1, 2, 3], {}, "has 2 numbers"),
        ([1, 2], {"weights": [1, 1]}, "not both"),
    ],
)
def test_a_histogram_that_has_no_mean_is_refused(last, keys, message):
    gold = IMAGES[:3].assign(rating=[[1, 2], [2, 1], last])
    with pytest.raises(InputError, match=message):
        evaluate({"path": gold, "histogram": [1, 2], **keys})


def test_missing_values_are_for_a_histograms_cells_and_not_its_mean():
    gold = IMAGES[:4].assign(rating=[[1, 1], [0, 1], [1, 0], [99, 1]])
    results = evaluate({"path": gold, "histogram": [98, 100], "missing_values": [99]})
    assert results.splits["rows"].tolist() == [3]


def test_a_distribution_is_not_taken_for_models_in_silence():
    shares = pd.DataFrame(COUNTS / COUNTS.sum(axis=1, keepdims=True), columns=HEADERS)
    gold = IMAGES.assign(rating=TRUTH)

    def findings(scores):
        dataset = {"gold": gold, "predictions": IMAGES.join(scores)}
        return codes(load({"datasets": {"d": dataset}, "intervals": False}))

    assert "one_output_as_models" in findings(shares)
    assert "one_output_as_models" not in findings(shares + TRUTH[:, None])
    with pytest.raises(InputError, match="histogram"):
        evaluate(gold, {"m": IMAGES.join(shares)})


def test_a_label_may_name_the_winning_image():
    gold = PAIRS.assign(label=winners(PAIRS["item_a"], PAIRS["item_b"]))
    judge = PAIRS[["pair_id"]].assign(label=PAIRS["item_a"].where(CHOICE == "a", PAIRS["item_b"]))
    assert accuracy(gold, judge).value == pytest.approx(ACCURACY)

    paths = {column: "img/" + gold[column] for column in ("item_a", "item_b")}
    paths["label"] = winners(paths["item_a"], paths["item_b"])
    assert accuracy({"path": gold.assign(**paths), "ids": "name"}).value == pytest.approx(ACCURACY)


def test_a_label_may_name_the_winning_generator():
    first = np.resize(["flux", "sdxl"], len(PAIRS))
    second = np.resize(["sdxl", "flux"], len(PAIRS))
    gold = PAIRS.assign(label=winners(first, second))
    assert accuracy(gold.assign(model_a=first, model_b=second)).value == pytest.approx(ACCURACY)

    items = pd.DataFrame(
        {"item_id": [*PAIRS["item_a"], *PAIRS["item_b"]], "generator": [*first, *second]}
    )
    assert accuracy(gold, items=items).value == pytest.approx(ACCURACY)
    with pytest.raises(InputError, match="just one of"):
        evaluate(gold.assign(model_a="flux", model_b="flux", label="flux"))


def test_a_label_that_could_be_a_side_or_a_generator_is_asked_about():
    first = np.resize(["A", "B"], len(PAIRS))
    second = np.resize(["B", "A"], len(PAIRS))
    by_side = PAIRS.assign(model_a=first, model_b=second, label=winners("A", "B"))
    by_name = by_side.assign(label=winners(first, second))
    with pytest.raises(InputError, match=r"\{A: a, B: b\}.*\{A: generator, B: generator\}"):
        evaluate(by_side)
    sides = {"path": by_side, "labels": {"A": "a", "B": "b"}}
    names = {"path": by_name, "labels": {"A": "generator", "B": "generator"}}
    assert accuracy(sides).value == accuracy(names).value == pytest.approx(ACCURACY)
    # With a third generator, some labels name neither of their pair's, so all are sides.
    assert accuracy(by_side.assign(model_b="C")).value == pytest.approx(ACCURACY)


def test_codes_that_are_image_ids_by_chance_are_not_read_as_names():
    gold = pd.DataFrame({"item_a": [1, 2, 3, 4], "item_b": [3, 1, 4, 2], "label": [1, 2, 3, 1]})
    with pytest.raises(InputError, match="do not say which side won"):
        evaluate(gold)


def test_words_get_numbers_in_any_case_and_any_layout():
    scale = {"None": 0, "Mild": 1, "Severe": 2.5}
    words = IMAGES.assign(r1=["none", "MILD", "Severe"] * 4, r2=["Mild", "none"] * 6)
    means = np.add([0, 1, 2.5] * 4, [1, 0] * 6) / 2
    model = IMAGES.assign(score=TRUTH)
    for keys in ({"columns": {"rating": ["r1", "r2"]}}, {"layout": "items_by_users"}):
        gold = {"path": words, "labels": scale, **keys}
        assert srocc(gold, model) == pytest.approx(spearmanr(means, TRUTH)[0])
    with pytest.raises(InputError, match="--label"):
        evaluate(IMAGES.assign(rating=["Poor", "Good"] * 6))


def test_an_unreadable_verdict_is_named_and_can_be_declared():
    verdicts = [f"Reason {i}. [[{'C' if i % 2 else 'A'}]]" for i in range(len(PAIRS))]
    judge = PAIRS[["pair_id"]].assign(label=verdicts)
    finding = one(evaluate(PAIRS, {"m": judge}).findings, code="unreadable_verdicts")
    assert '"[[C]]" (60)' in finding.message
    declared = evaluate(PAIRS, {"m": {"path": judge, "labels": {"[[C]]": "tie"}}})
    assert one(declared.table("judges"), model="m").tie_share == 0.5


def test_a_refusal_says_which_column_it_took_for_what():
    gold = pd.DataFrame({"worker": "w", "img": ["x", "y"], "score": ["", "1"], "liking": [1, 2]})
    taken = '"worker" as user_id.*"score" as rating.*other columns are "liking"'
    with pytest.raises(InputError, match=taken):
        evaluate(gold)
    with pytest.raises(InputError, match=r'"img" as item_id.*"liking".*item_a, item_b and label'):
        evaluate(gold.drop(columns="score"))


def test_the_word_none_may_be_a_point_of_the_scale(tmp_path):
    path = tmp_path / "gold.csv"
    IMAGES.assign(rating=["None", "Mild", "Severe"] * 4).to_csv(path, index=False)
    gold = {"path": path, "labels": {"Mild": 1, "Severe": 2}}
    with pytest.raises(InputError, match='If "None" is a point of the scale'):
        evaluate(gold, {"m": IMAGES.assign(score=TRUTH)})
