"""The first page: who leads, in a sentence, a figure and a table."""

import tastebook
from helpers import global_model, gold_of, ratings

WORLD = ratings(users=30, items=40)


def test_the_overview_names_the_leader_and_draws_the_models_that_it_names():
    models = {
        "noisy": global_model(WORLD, 5, seed=4),
        "good": global_model(WORLD, 0.1),
        "fair": global_model(WORLD, 1, seed=3),
    }
    overview = tastebook.overview(tastebook.evaluate(gold_of(WORLD), models))
    assert overview.summary().startswith("good is the best model")
    drawn = overview.plot(max_models=1).ax.get_yticklabels()
    assert [label.get_text() for label in drawn] == ["good", "fair", "noisy"]
    assert overview.table()[0].cells[0][1].text == "good"
    assert overview.validation().summary() == ""


def test_a_study_without_models_says_so():
    results = tastebook.load({"datasets": {"d": {"gold": gold_of(WORLD)}}})
    overview = tastebook.overview(results)
    assert overview.summary().startswith("This study has no models.")
    assert overview.plot() is None
    assert overview.table() == []
    assert tastebook.compare_models(results).summary() == ""
    assert tastebook.compare_models(results).table() == []
