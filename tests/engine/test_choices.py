"""Python can say what a study file can, and a table takes choices."""

import re

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import global_model, gold_of, one, pairs, personal_model, ratings, run_study, select
from tastebook import InputError, evaluate
from tastebook.analyses import catalogue

WORLD = ratings(users=60, items=30)
USERS = pd.DataFrame(
    {"user_id": WORLD["user_id"].unique(), "age": np.arange(60) + 18, "team": ["x", "y"] * 30}
)
GOLD, MODELS = (
    gold_of(WORLD),
    {"a": personal_model(WORLD), "b": global_model(WORLD), "c": global_model(WORLD, 2, 5)},
)


@pytest.fixture(scope="module")
def results():
    return evaluate(GOLD, MODELS, users=USERS, dataset="d")


@pytest.mark.parametrize("name", ["subgroups", "subgroup_tests", "subgroup_gains", "regression"])
def test_a_choice_gives_what_the_study_file_would(results, tmp_path, name):
    dataset = {
        "users": "u.csv",
        "attributes": {"age": {"bands": [25, 50]}},
        "intersections": [["team", "age"]],
    }
    wanted = run_study(
        tmp_path, GOLD, MODELS, dataset, tables={"u.csv": USERS}, min_group_size=5
    ).table(name)
    choices = {
        "by": ["age", "team", ["team", "age"]],
        "bands": {"age": [50, 25]},
        "min_group_size": 5,
    }
    assert len(wanted)
    pd.testing.assert_frame_equal(getattr(tastebook, name)(results, **choices), wanted)
    assert not results.table(name).equals(wanted)


def test_selecting_changes_no_number(results):
    found = results.table(
        "comparisons", models=["a", "c"], level="user", metric="plcc", dataset="d", split="all"
    )
    wanted = select(results.comparisons, model_a="a", model_b="c", level="user", metric="plcc")
    pd.testing.assert_frame_equal(found, wanted.reset_index(drop=True))


def test_the_baseline_can_be_chosen(results):
    assert set(results.subgroup_gains["baseline"]) == {"b"}
    gain = one(
        tastebook.subgroup_gains(results, by="team", baseline="c", metric="srocc"),
        model="a",
        group="x",
    )
    values = select(results.subgroups, group="x", metric="srocc").set_index("model")["value"]
    assert gain.difference == pytest.approx(values["a"] - values["c"])


@pytest.mark.parametrize(
    ("choices", "said"),
    [
        ({"by": "taem"}, 'by: there is no "taem". Did you mean "team"'),
        ({"bands": [30]}, "say which attribute"),
        ({"by": "team", "bands": [30]}, "holds no numbers"),
        ({"min_group_size": 1}, "2 or more"),
        ({"models": "z"}, 'models: there is no "z"'),
        ({"split": "test"}, 'split: there is no "test"'),
        ({"baseline": "a"}, 'has no choice "baseline"'),
    ],
)
def test_a_bad_choice_is_named(results, choices, said):
    with pytest.raises(InputError, match=said):
        results.table("subgroups", **choices)


def test_every_table_is_an_attribute_with_its_declared_columns(demo):
    for name, declared in catalogue.TABLES.items():
        assert name in dir(demo)
        assert list(getattr(demo, name)) == list(declared.schema)


def test_a_view_has_nothing_that_may_not_be_published(results):
    assert tastebook.subgroups(results, by="age", bands=[19])["group"].nunique() == 2
    assert tastebook.subgroups(
        results.view(), by="age", bands=[19]
    ).empty  # all but a rater or two are in one group
    with pytest.raises(InputError, match="never published"):
        results.view().table("user_values")


def test_words_are_refused_for_rows_that_they_would_misstate(results):
    (place,) = results.places()
    with pytest.raises(InputError, match="did not come from a view"):
        place.describe(results.metrics)
    with pytest.raises(InputError, match="those of one measure"):
        place.describe(place.table("metrics", metric="all"))


def test_results_print_their_verdict_and_give_paper_tables():
    results = evaluate(GOLD, MODELS, models={"a": {"label": "<Ours>"}})
    value = f"{one(results.metrics, model='a', level='user', metric='srocc').value:.3f}"
    assert "data: <Ours> " in repr(results)
    assert f" is {value} (95% interval" in repr(results)
    cells = rf'&lt;Ours&gt;</td> <td class="tb-number"><(b|strong)>{value}'
    assert re.search(cells, results._repr_html_())
    assert f"$<$Ours$>$ & \\textbf{{{value}}}" in results.to_latex()
    assert "scriptsize" in results.to_latex("ratings-data", intervals=True)
    with pytest.raises(InputError, match='Did you mean "ratings-data"'):
        results.to_markdown("ratings-dat")


def test_settings_and_predictors_from_python(tmp_path):
    gold, model = pairs()
    keys = {"ties": "pickapic", "tie_threshold": 0.2}
    wanted = run_study(tmp_path, gold, {"m": model}, keys).metrics
    pd.testing.assert_frame_equal(evaluate(gold, {"m": model}, dataset="d", **keys).metrics, wanted)

    scores = MODELS["b"].set_index("item_id")["score"]
    renamed = {
        "path": GOLD.rename(columns={"rating": "x"}).assign(prompt="p" + GOLD["item_id"]),
        "columns": {"rating": "x"},
    }
    found = evaluate(
        renamed, {"f": lambda prompt, image: scores[prompt[1:]], "b": MODELS["b"]}
    ).metrics
    assert list(select(found, model="f")["value"]) == list(select(found, model="b")["value"])
