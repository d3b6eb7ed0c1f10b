"""The result of `human_preferences`."""

import numpy as np

import tastebook
from helpers import global_model, gold_of, ratings

WORLD = ratings(users=12, items=40)


def test_the_better_generator_is_named_with_its_mean_rating():
    is_good = WORLD["quality"] > 0
    gold = gold_of(WORLD).assign(generator=np.where(is_good, "good", "poor"))
    preferences = tastebook.human_preferences(tastebook.evaluate(gold, {"m": global_model(WORLD)}))
    summary = preferences.summary()
    assert summary.startswith(
        "With the images grouped by generator, people rated “good” higher than “poor”."
    )
    assert f"run from {gold['rating'].min():.4g} to ".replace("-", "−") in summary
    assert f"The mean rating is {gold['rating'][is_good].mean():.3f} (95% interval" in summary
    assert f"for “good” and {gold['rating'][~is_good].mean():.3f} (95% interval" in summary
    assert "everyone" not in preferences.table()._repr_html_()
    assert preferences.plot().caption.startswith("Mean rating by kind of image")
    assert len(preferences.table()) == 1


def test_images_without_attributes_leave_nothing_to_show():
    results = tastebook.evaluate(gold_of(WORLD), {"m": global_model(WORLD)})
    preferences = tastebook.human_preferences(results)
    assert (preferences.summary(), preferences.plot(), preferences.table()) == ("", None, [])
