"""The recipes run on the demo and on real data, give the right numbers, and can be copied."""

import re
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

import recipes as manual
import tastebook
from tastebook.core.errors import Problems
from tastebook.render.presets import PRESETS
from tastebook.report.pages import check_pages, has_own_code, recipes
from tastebook.report.show import Show
from tastebook.study.studyfile import read_study


class Recorded(Show):
    """Keeps a page's markup."""

    html = ""

    def _display(self, markup):
        self.html += markup


def run(name, results, **parameters):
    """Run a recipe, check what every recipe promises, and return its variables."""
    show = Recorded(results, PRESETS["book"], folder=None)
    variables = manual.run(name, results, show, **parameters)
    table = variables["table"]
    assert (table["ci_low"] <= table["value"]).all()
    assert (table["value"] <= table["ci_high"]).all()
    assert "<img" in show.html
    assert "<table" in show.html
    words = set(re.findall(r"\w+", re.sub(r"<[^>]*>", " ", show.html)))
    assert not words & set(variables["rows"]["user_id"].dropna())
    return variables


def real_example(cli, data, name):
    assert cli("example", name, name, "--from", data / name / "upstream")[0] == 0
    return tastebook.load(Path(name, "study.yml"))


@pytest.fixture(scope="module")
def london(data):
    """A tenth of London's raters, which keeps the tests quick."""
    ratings = pd.read_csv(data / "london/ratings.csv")
    ratings = ratings[ratings["user_id"].str[-2] == "0"]
    dataset = {"ratings": ratings, "users": data / "london/users.csv"}
    return lambda baseline: tastebook.load({"datasets": {"d": dataset}, "baselines": [baseline]})


def assert_equal_to_the_book(results, variables):
    book = results.metrics.query("level == 'user' and metric == 'srocc'")
    book = book[book["split"] == variables["split"]].set_index("model")
    table = variables["table"]
    models = [variables["model"], variables["baseline"]]
    for model in models:
        assert variables["by_hand"][model] == pytest.approx(book.loc[model, "value"])
        assert table.loc[model, "value"] == pytest.approx(book.loc[model, "value"])
    difference = book.loc[models[0], "value"] - book.loc[models[1], "value"]
    assert table.loc["difference", "value"] == pytest.approx(difference)


@pytest.mark.slow
def test_by_hand_on_the_demo(demo):
    assert_equal_to_the_book(demo, run("by_hand", demo))


@pytest.mark.slow
def test_by_hand_on_avt(cli, data):
    avt = real_example(cli, data, "avt")
    variables = run("by_hand", avt, dataset="avt", split="all", model="maniqa", baseline="niqe")
    assert_equal_to_the_book(avt, variables)


@pytest.mark.slow
def test_groups_finds_the_older_users_whom_the_demo_s_model_fails(demo):
    variables = run("groups", demo)
    assert variables["table"].loc["age", "ci_high"] < 0
    for attribute in ("gender", "art_experience"):
        assert variables["users"][attribute].value_counts().min() >= 10


@pytest.mark.slow
def test_groups_on_london(london):
    parameters = {"dataset": "d", "model": "consensus", "by": "gender", "categories": []}
    variables = run("groups", london("consensus"), **parameters)
    assert variables["users"]["gender"].value_counts().min() >= 10


@pytest.mark.slow
def test_typicality_on_the_demo(demo):
    variables = run("typicality", demo)
    measured_on = set(variables["crowd"]["item_id"])
    scored = set(variables["rows"].loc[~variables["is_set_aside"], "item_id"])
    assert not measured_on & scored


@pytest.mark.slow
def test_typicality_on_avt(cli, data):
    avt = real_example(cli, data, "avt")
    # The recipe scores half of the 27 prompts, which is few.
    with pytest.warns(UserWarning, match="the users share only 13 clusters"):
        run("typicality", avt, dataset="avt", split="all", model="maniqa", baseline="niqe")


def assert_accuracies_are_the_book_s(results, variables):
    book = results.metrics.query("ties == 'decisive' and metric == 'pairwise_accuracy'")
    book = book[book["dataset"] == variables["dataset"]].set_index("model")
    for model in (variables["first"], variables["second"]):
        assert variables["table"].loc[model, "value"] == pytest.approx(
            100 * book.loc[model, "value"]
        )


def test_an_ensemble_must_beat_both_models_on_the_demo(demo):
    variables = run("ensemble", demo)
    assert_accuracies_are_the_book_s(demo, variables)
    assert list(variables["gains"]["ci_low"] > 0) == [False, True]
    assert "at least one of its two leads is not significant" in variables["show"].html


def test_an_ensemble_cancels_opposite_errors_whatever_the_scales():
    rng = np.random.default_rng(0)
    quality = pd.Series(rng.normal(size=400)).add_prefix("i")
    error = rng.normal(size=400)
    gold = pd.DataFrame({"item_a": quality.index[:200], "item_b": quality.index[200:]})
    gold["label"] = np.where(quality.to_numpy()[:200] > quality.to_numpy()[200:], "a", "b")
    results = tastebook.evaluate(gold, {"x": quality + error, "y": 1000 * (quality - error)})
    variables = run("ensemble", results, dataset=None, split=None, first="x", second="y")
    assert variables["table"].loc["ensemble", "value"] > 95
    assert "The ensemble beats both models" in variables["show"].html


def test_an_ensemble_needs_scores(demo):
    with pytest.raises(ValueError, match="not verdicts"):
        run("ensemble", demo, second="first_place_judge")


def test_ensemble_on_pickapic(cli, data):
    pickapic = real_example(cli, data, "pickapic")
    variables = run("ensemble", pickapic, dataset="pickapic", first="hps_v2_1", second="blip")
    assert_accuracies_are_the_book_s(pickapic, variables)


@pytest.mark.slow
def test_draws_on_the_demo(demo):
    assert list(run("draws", demo)["table"].index) == [1, 5, 20]


@pytest.mark.slow
def test_with_no_examples_the_draw_makes_no_difference_on_london(london):
    results = london("gaussian")
    variables = run("draws", results, dataset="d", model="gaussian", ks=[10])
    assert variables["table"].loc[10, "ci_low"] > 0
    with pytest.warns(UserWarning, match="No fold moves it"):
        variables = manual.run(
            "draws", results, variables["show"], dataset="d", model="gaussian", ks=[0]
        )
    assert variables["table"].loc[0, "value"] == 0


@pytest.mark.slow
def test_favouritism_on_the_demo(demo):
    assert run("favouritism", demo)["table"].loc["bold_colourist", "ci_low"] > 0


@pytest.mark.slow
def test_favouritism_on_avt(cli, data):
    avt = real_example(cli, data, "avt")
    run("favouritism", avt, dataset="avt", split="all", model="nima_appeal")


def test_favouritism_finds_a_planted_liking_for_a_number():
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item_id": [f"i{i}" for i in range(90)], "glow": rng.normal(size=90)})
    quality = rng.normal(size=90)
    gold = items[["item_id"]].assign(user_id="ana", rating=quality)
    scores = items[["item_id"]].assign(score=quality + 2 * items["glow"])
    results = tastebook.evaluate(gold, {"m": scores}, items=items)
    table = run("favouritism", results, dataset=None, split=None, model="m", by="glow")["table"]
    assert table["ci_high"].iloc[0] < 0 < table["ci_low"].iloc[2]


@pytest.mark.parametrize("name", manual.NAMES)
def test_a_recipe_uses_only_the_few_names_for_your_own_analysis(name):
    cells = [cell for cell in manual.read(name).cells if cell.cell_type == "code"]
    code = "\n".join(cell.source for cell in cells)
    used = set(re.findall(r"\b(?:tastebook|results)\.(\w+)", code))
    assert used <= {"open_chapter", "rows", "per_user", "estimate", "palette"}
    assert not any(cell.outputs for cell in cells)


def test_the_manual_shows_every_recipe_as_it_is():
    assert sorted(manual.NAMES) == [recipe.name for recipe in recipes()]
    assert (manual.DOCS / "recipes.md").read_text("utf-8") == manual.page()


def test_the_command_lists_chapters_and_recipes(cli):
    status, out, _ = cli("chapter")
    chapters, listed_recipes = out.split("Recipes:")
    assert status == 0
    assert "subgroups" in chapters
    assert all(name in listed_recipes for name in manual.NAMES)


def test_the_command_copies_a_recipe_that_opens_the_study(cli, tmp_path):
    (tmp_path / "study.yml").write_text("version: 1\n")
    status, out, _ = cli("chapter", "ensemble")
    assert status == 0
    assert "own_chapters:\n  ensemble: ensemble.ipynb" in out
    assert 'study = "study.yml"' in nbformat.read(tmp_path / "ensemble.ipynb", 4).cells[1].source
    assert 'Did you mean "ensemble"' in cli("chapter", "ensembel")[2]


def test_the_demo_s_chapter_is_the_study_s_own_code_only_once_it_is_edited(demo, tmp_path):
    shutil.copytree(demo.spec.folder, tmp_path / "demo")
    spec = read_study(tmp_path / "demo/demo.yml")
    assert list(spec.own_chapters) == ["ensemble"]
    assert not has_own_code(spec)
    copy = tmp_path / "demo/ensemble.ipynb"
    copy.write_bytes(copy.read_bytes().replace(b"likes_vivid", b"good_only_at_home"))
    assert has_own_code(spec)


def test_the_demo_keeps_its_chapter_when_it_is_loaded_without_a_study():
    problems = Problems()
    check_pages(tastebook.load().spec, problems)
    problems.raise_any()
