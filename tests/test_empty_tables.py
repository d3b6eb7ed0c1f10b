"""A table that was asked for and is empty says what it needs, and nothing else does."""

import json
import pickle

import pandas as pd
import pytest

import tastebook
from tastebook.analyses.catalogue import TABLES
from tastebook.analyses.requirements import NEEDS

RATINGS = pd.DataFrame({"item_id": list("abcdef"), "rating": [1, 2, 5, 3, 4, 2]})
SCORES = pd.DataFrame({"item_id": list("abcdef"), "score": [1, 3, 6, 2, 5, 4]})
RUNS_MESSAGE = 'The table "runs" is empty. It needs a model with several training runs'


@pytest.fixture
def results():
    return tastebook.evaluate(RATINGS, {"mine": SCORES})


def test_every_table_says_what_it_needs():
    assert set(TABLES) - set(NEEDS) == set()


@pytest.mark.parametrize(
    "ask", [lambda results: results.runs, lambda results: results.table("runs")]
)
def test_an_empty_table_is_explained_once(results, caplog, ask):
    assert ask(results).empty
    (message,) = caplog.messages
    assert message.startswith(RUNS_MESSAGE)


def test_choices_that_leave_no_rows_are_named(results, caplog):
    assert results.table("metrics", n=99, split=None).empty
    (message,) = caplog.messages
    assert message.startswith('The table "metrics" has no rows for n=99. Check these choices')


def test_full_tables_views_and_a_notebooks_results_log_nothing(results, caplog):
    assert len(results.metrics)
    assert results.table("findings", code="no_such_finding").empty
    assert results.view().table("runs").empty
    assert pickle.loads(pickle.dumps(results)).runs.empty
    results.paper_files()
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("analysis", "need"),
    [
        ("learning_curves", "a few-shot model"),
        ("compare_picks", "several images for most prompts"),
        ("human_preferences", "an attribute of the images"),
    ],
)
def test_an_empty_result_displays_what_it_needs(results, analysis, need):
    result = getattr(tastebook, analysis)(results)
    assert need in repr(result)
    assert need in result._repr_html_()


def test_eval_explains_an_empty_table_and_keeps_json_clean(cli, tmp_path):
    RATINGS.to_csv(tmp_path / "ratings.csv", index=False)
    SCORES.to_csv(tmp_path / "mine.csv", index=False)
    command = ["eval", "--gold", "ratings.csv", "--pred", "mine.csv", "--table", "runs"]
    _, output, errors = cli(*command)
    assert RUNS_MESSAGE in output
    assert RUNS_MESSAGE not in errors
    _, output, errors = cli(*command, "--json")
    assert json.loads(output)["runs"] == []
    assert errors.count(RUNS_MESSAGE) == 1
