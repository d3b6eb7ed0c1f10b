"""Scores by ID and tensors, as a training loop has them."""

import pandas as pd
import pytest
from scipy import stats

import tastebook
from helpers import global_model, gold_of, pairs, personal_model, ratings

WORLD = ratings()
GOLD = gold_of(WORLD)


def values(gold, predictions):
    results = tastebook.evaluate(gold, {"mine": predictions}, intervals=False)
    return results.table("metrics")["value"].dropna().tolist()


def test_scores_by_item_equal_the_table():
    table = global_model(WORLD)
    series = table.set_index("item_id")["score"].iloc[::-1]
    expected = values(GOLD, table)
    for form in (series, series.to_dict(), series.rename_axis("mine").rename("rating")):
        assert values(GOLD, form) == expected


def test_scores_by_user_and_item_equal_the_table():
    table = personal_model(WORLD)
    series = table.set_index(["user_id", "item_id"])["score"].iloc[::-1]
    expected = values(GOLD, table)
    for form in (series, series.to_dict(), series.swaplevel(), series.rename_axis([None, None])):
        assert values(GOLD, form) == expected


def test_pairs_take_scores_or_verdicts_by_pair_and_scores_by_item():
    gold, table = pairs()
    sides = list(zip(table["score_a"], table["score_b"], strict=True))
    by_item = dict(zip(gold["item_a"], table["score_a"], strict=True))
    by_item |= dict(zip(gold["item_b"], table["score_b"], strict=True))
    by_images = dict(zip(zip(gold["item_a"], gold["item_b"], strict=True), sides, strict=True))
    expected = values(gold, table)
    for form in (dict(zip(gold["pair_id"], sides, strict=True)), by_item, by_images):
        assert values(gold, form) == expected
    verdicts = ["a" if a > b else "b" for a, b in sides]
    by_pair = pd.Series(verdicts, index=list(gold["pair_id"]))
    assert values(gold, by_pair) == values(gold, gold[["pair_id"]].assign(label=verdicts))


def test_ids_may_be_numbers_or_the_word_path():
    gold = pd.DataFrame({"item_id": [0, 1, 2, 3], "rating": [1, 2, 4, 5]})
    expected = values(gold, gold[["item_id"]].assign(score=[1, 3, 2, 5]))
    assert values(gold, {3: 5, 2: 2, 1: 3, 0: 1}) == expected
    assert values(gold, pd.Series([1, 3, 2, 5]).rename_axis("item_id")) == expected
    words = gold.assign(item_id=["path", "b", "c", "d"])
    assert values(words, {"path": 1, "b": 3, "c": 2, "d": 5}) == expected


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ({}, "is empty"),
        (pd.Series([0.1, 0.2]), "never matched by position"),
        ({"i000": 1.0, ("u000", "i000"): 2.0}, "same form"),
        ({"u000": {"i000": 1.0}}, "neither scores nor verdicts"),
        ({"i000": [1, 2, 3]}, "neither scores nor verdicts"),
        ({("u000", "i000", 5): 1.0}, "3 parts"),
        ({"i000": 1.0}, "no prediction"),
        ({"file": "mine.csv"}, "mine"),
    ],
)
def test_other_forms_are_refused(predictions, message):
    with pytest.raises(tastebook.InputError, match=message):
        values(GOLD, predictions)


def test_tensors_may_hold_bfloat16_and_need_gradients(torch):
    numbers = [0.25, 3.0, 1.5, -2.0, 0.5]  # which bfloat16 holds exactly
    gold = [1, 5, 3, 2, 4]
    tensor = torch.tensor(numbers, dtype=torch.bfloat16, requires_grad=True)
    for form in (tensor, tensor[:, None], list(tensor)):
        scores = tastebook.score(form, torch.tensor(gold))
        assert scores["PLCC"] == pytest.approx(stats.pearsonr(numbers, gold)[0])
    assert tastebook.score_pairs(tensor, -tensor, ["a"] * 5) == 0.8

    table = pd.DataFrame({"item_id": range(5), "rating": gold})
    by_id = dict(zip(torch.arange(5), tensor, strict=True))
    assert values(table, by_id) == values(table, dict(enumerate(numbers)))
