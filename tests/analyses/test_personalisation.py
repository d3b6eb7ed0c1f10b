"""The result of `personalisation_gain`."""

import numpy as np
import pytest

import tastebook
from helpers import global_model, gold_of, one, personal_model, ratings

WORLD = ratings(users=30, items=40)
MODELS = {"personal": personal_model(WORLD), "shared": global_model(WORLD)}


def test_a_model_that_knows_each_users_taste_gains():
    gains = tastebook.personalisation_gain(tastebook.evaluate(gold_of(WORLD), MODELS))
    assert "to each user significantly helps personal. Its user SROCC rises" in gains.summary()
    assert one(gains.values, model="shared").gain == 0
    assert [row[0] for row in gains.table()[0].rows] == ["personal", "shared"]
    assert gains.plot().caption.endswith("n = 30 users.")


def test_several_splits_get_a_paragraph_each_and_no_single_figure():
    gold = gold_of(WORLD).assign(split=np.where(WORLD["item_id"] < "i020", "test_a", "test_b"))
    gains = tastebook.personalisation_gain(tastebook.evaluate(gold, MODELS))
    assert len(gains.summary().split("\n\n")) == len(gains.table()) == 2
    with pytest.raises(tastebook.InputError, match="shows one split"):
        gains.plot()


def test_unpersonalised_models_leave_nothing_to_show():
    results = tastebook.evaluate(gold_of(WORLD), {"shared": MODELS["shared"]})
    gains = tastebook.personalisation_gain(results)
    assert (gains.summary(), gains.plot(), gains.table(), gains.notes()) == ("", None, [], "")
