"""The curves and single values that take a model's score apart."""

from dataclasses import replace

from helpers import gold_of, pairs, ratings
from tastebook import diagnose, evaluate


def test_a_perfect_model_orders_every_pair_of_ratings():
    gold = gold_of(ratings())
    perfect = gold.rename(columns={"rating": "score"})
    diagnostics = diagnose(evaluate(gold, {"perfect": perfect}))
    assert diagnostics.summary().startswith("perfect is right no more often")
    assert "100.0% of the time when the ratings are closest" in diagnostics.summary()
    assert diagnostics.plot().name.startswith("accuracy_by_margin")

    _, by_prediction = diagnostics.each_curve()
    ends = "1.000 for the lowest tenth of its predictions, and 5.000 for the highest"
    assert ends in by_prediction.summary()
    assert by_prediction.plot().name.startswith("rating_by_prediction")


def test_a_model_is_right_more_often_where_its_scores_are_further_apart():
    gold, scores = pairs(n=600, users=0)
    (curve,) = diagnose(evaluate(gold, {"model": scores})).each_curve()
    accuracy = curve.values["value"]
    assert accuracy.iloc[0] < 0.7
    assert accuracy.iloc[-1] > 0.9


def test_a_judge_without_scores_has_a_position_but_no_curve():
    gold, _ = pairs()
    always_first = gold[["pair_id"]].assign(verdict="a")
    diagnostics = diagnose(evaluate(gold, {"judge": always_first}))
    assert diagnostics.summary() == ""
    assert diagnostics.plot() is None
    (table,) = diagnostics.table()
    assert table.cells[0][1].text == "100.0"


def test_a_lean_to_one_position_is_not_claimed_where_the_interval_includes_a_half():
    gold, scores = pairs()
    diagnostics = diagnose(evaluate(gold, {"model": scores}))
    even = replace(diagnostics, values=diagnostics.values.assign(ci_low=0.4, ci_high=0.6))
    assert "may have no favourite position" in even.position_summary()
    biased = replace(diagnostics, values=diagnostics.values.assign(ci_low=0.6, ci_high=0.7))
    assert "may have no favourite position" not in biased.position_summary()
