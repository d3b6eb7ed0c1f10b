"""The sentences about gaps between groups, on results whose numbers are set by hand."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, personal_model, ratings

WORLD = ratings(users=40, items=20)


@pytest.fixture(scope="module")
def groups():
    users = pd.DataFrame({"user_id": WORLD["user_id"].unique(), "team": ["a", "b"] * 20})
    gold = gold_of(WORLD).assign(style=np.where(WORLD["quality"] > 0, "bold", "plain"))
    models = {"m": personal_model(WORLD), "base": global_model(WORLD)}
    return tastebook.compare_groups(tastebook.evaluate(gold, models, users=users), of="users")


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        (
            [0.2, 0.1],
            "further ahead of .* 0.200 ahead for “a” and 0.100 ahead for “b”. The gap",
        ),
        ([0.2, -0.1], "between 0.100 behind and 0.200 ahead"),
        ([-0.1, -0.2], "less far behind base .* 0.100 behind for “a” and 0.200 behind for “b”"),
        (
            [0.0074, 0.0016],
            "“b”. The gap between the two is 0.006 .* do not add up exactly, because of rounding",
        ),
    ],
)
def test_a_gain_is_worded_as_ahead_or_behind(groups, differences, expected):
    gains = groups.gains("base")
    gap = differences[0] - differences[1]
    tests = gains.tests.assign(high_group="a", low_group="b", gap=gap, p_over_models=0.01)
    gains = replace(gains, values=gains.values.assign(difference=differences), tests=tests)
    assert re.search(expected, gains.summary())


@pytest.mark.parametrize(("plain_gap", "is_reversed"), [(-0.1, False), (0.1, True)])
def test_a_coefficient_is_set_beside_its_unadjusted_gap(groups, plain_gap, is_reversed):
    regression = groups.regression()
    values = regression.values.assign(
        coefficient=-0.2, ci_low=-0.3, ci_high=-0.15, plain_gap=plain_gap, p_over_models=0.01
    )
    text = replace(regression, values=values).summary()
    assert "is lower for “b” by 0.200 (95% interval 0.150 to 0.300)" in text
    assert ("opposite directions" in text) == is_reversed


def test_a_coefficient_is_bold_by_the_test_that_the_summary_uses(groups):
    regression = groups.regression()
    values = regression.values.assign(p_adjusted=0.03, p_over_models=0.06)
    (table,) = replace(regression, values=values).table()
    assert not any(row[3].bold for row in table.cells)
    assert "typicality" not in [row[1].text for row in table.cells]


def test_two_models_that_fail_one_group_share_its_context(groups):
    tests = groups.tests.assign(
        low_group="a", high_group="b", low_crowd=0.4, high_crowd=0.5, p_over_models=0.01
    )
    text = replace(groups, tests=tests).summary()
    assert text.count("works less well") == 2
    assert text.count("further from the average taste") == 1


def test_no_caption_has_more_than_three_sentences(groups):
    gains = groups.gains("base")
    preferences = tastebook.human_preferences(groups.subset)
    blocks = [*groups.test_table(), *gains.test_table(), *groups.regression().table()]
    for result in (groups, gains, preferences):
        blocks += [result.plot(), *result.table()]
    for block in blocks:
        assert len(block.caption.split(". ")) <= 3, block.caption


def test_a_skipped_regression_is_noted_only_for_a_split_that_is_shown():
    users = pd.DataFrame({"user_id": WORLD["user_id"].unique(), "team": list("abc") * 13 + ["a"]})
    split = np.where(WORLD["user_id"] < "u015", "val", "test")
    gold = gold_of(WORLD).assign(split=split)
    results = tastebook.evaluate(gold, {"m": global_model(WORLD)}, users=users)
    assert len(results.table("findings", code="regression_skipped")) == 2
    notes = tastebook.compare_groups(results).regression().notes()
    assert notes.count("was skipped") == 1
    assert "“test”" in notes


def test_an_attribute_with_one_scored_group_is_not_drawn(groups):
    lone_group = groups.values[groups.values["group"] == "a"].assign(attribute="country")
    values = pd.concat([groups.values, lone_group], ignore_index=True)
    assert "1 of the 2 attributes" in replace(groups, values=values).plot().caption
