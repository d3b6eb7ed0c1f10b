"""Display names, the focus, and names that no font has."""

import pytest

import tastebook
from helpers import codes, gold_of, one, personal_model, ratings, run_chapters
from tastebook import InputError

WORLD = ratings(users=24)
GOLD = gold_of(WORLD).assign(sex=1 + (WORLD["user_id"] < "u012"), split="test_unseen")
MODELS = {f"m{i}": personal_model(WORLD, 0.2 + 0.4 * i, seed=i) for i in range(10)}


def test_labels_show_in_the_book_and_change_no_key_or_file_name():
    labels = {
        "data": "Pilot",
        "test_unseen": "new people",
        "sex": {"sex": "Gender", 1: "women", 2: "men"},
    }
    results = tastebook.evaluate(GOLD, {"m": MODELS["m0"]}, labels=labels)
    shown = run_chapters(results, "summary", "subgroups", "leaderboard", "data")
    assert "Pilot, new people" in shown.html
    assert "test_unseen" not in shown.html
    drawn = shown.figures["subgroups-users-data-test_unseen"]
    assert (set(drawn["attribute"]), set(drawn["group"])) == ({"Gender"}, {"women", "men"})
    assert set(results.subgroups["group"]) == {"1", "2"}
    assert "| Gender | women | 12 |" in results.to_markdown("subgroups-data-test_unseen")


def test_labels_that_collide_or_name_nothing():
    with pytest.raises(InputError, match='shown as "2"'):
        tastebook.evaluate(GOLD, labels={"sex": {1: "2"}})
    assert "unused_labels" in codes(tastebook.evaluate(GOLD, labels={"test_unsen": "new"}))


def test_the_focus_is_drawn_and_spoken_of_however_it_ranks():
    shown = run_chapters(
        tastebook.evaluate(GOLD, MODELS, focus="m9"), "summary", "subgroups", "diagnostics"
    )
    assert all("m9" in set(rows["model"]) for rows in shown.figures.values())
    assert "m9 ranks 10 of 10" in shown.html
    assert "m9 is right" in shown.html


def test_a_model_that_the_text_names_is_drawn():
    place = tastebook.evaluate(GOLD, MODELS).places()[0]
    assert list(
        place.first(place.table("metrics"), models=2, named="m7 does worse, and m77.")["model"]
    ) == ["m0", "m7"]


def test_a_missing_font_is_one_finding_and_no_warning(monkeypatch):
    monkeypatch.setattr("tastebook.render.presets._FALLBACKS", ())
    results = tastebook.evaluate(GOLD, {"模型甲": MODELS["m0"], "模型乙": MODELS["m1"]})
    assert "Install Noto" in one(results.findings, code="missing_font").message
    monkeypatch.setattr("helpers.Shown._figure", tastebook.report.show.Show._figure)
    assert "<img" in run_chapters(results, "summary").html  # a warning would be an error here
