"""The images that are picked, their thumbnails, and who may see them."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tastebook
from helpers import global_model, gold_of, pairs, ratings, run_chapters
from tastebook.render import contact_sheet
from tastebook.render.presets import PRESETS

WORLD = ratings()
GOLD, MODEL = gold_of(WORLD).assign(prompt="a <b>cat</b> $"), global_model(WORLD)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, exif = tmp_path_factory.mktemp("images"), Image.Exif()
    exif[315] = "the photographer"
    for name in [*MODEL["item_id"], *(f"{side}{i}" for side in "ab" for i in range(200))]:
        Image.new("RGB", (400, 300), "red").save(
            folder / f"{name}.jpg", exif=exif, comment="a secret"
        )
    return folder


def test_the_picks_are_the_extremes(images):
    results = tastebook.evaluate(GOLD, {"m": MODEL}, images=images, gallery=True)
    each, place = GOLD.groupby("item_id")["rating"].agg(["mean", "std"]), results.places()[0]
    error = (MODEL.set_index("item_id")["score"].rank() - each["mean"].rank()) / len(each)
    values = results.item_values.set_index("item_id").loc[each.index]
    np.testing.assert_allclose(
        values[["rating", "spread", "rank_error"]], each.assign(error=error), atol=1e-12
    )
    picks = tastebook.gallery(place, size=3).groupby("selection")
    assert picks.get_group("liked least")["rating"].tolist() == pytest.approx(
        each["mean"].nsmallest(3).tolist()
    )
    assert picks.get_group("most disputed")["value"].tolist() == pytest.approx(
        each["std"].nlargest(3).tolist()
    )
    assert tastebook.gallery(place, models=["m"])["value"].abs().tolist() == pytest.approx(
        error.abs().nlargest(6).tolist()
    )


def test_the_confident_mistakes_on_pairs(images):
    gold, model = pairs(users=0)
    place = tastebook.evaluate(gold, {"m": model}, images=images, gallery=True).places()[0]
    against = (model["score_b"] - model["score_a"]) * gold["label"].map({"a": 1, "b": -1})
    worst = gold.loc[against.nlargest(6).index]
    preferred = worst["item_a"].where(worst["label"] == "a", worst["item_b"])
    assert tastebook.gallery(place, models=["m"])["item_id"].tolist() == preferred.tolist()


def test_thumbnails_are_small_and_bare_and_their_sheet_fits(images):
    sheets = run_chapters(
        tastebook.evaluate(GOLD, {"m": MODEL}, images=images, gallery=True), "gallery"
    ).sheets
    assert list(sheets) == ["gallery-data-all", "gallery-mistakes-data-all"]
    (content,) = sheets["gallery-data-all"].strips["Liked most"][0].images
    assert Image.open(io.BytesIO(content)).size == (224, 168)
    assert b"photographer" not in content
    assert b"secret" not in content
    for preset in PRESETS.values():
        assert contact_sheet.draw(sheets["gallery-data-all"], preset).get_figheight() <= 8


def test_nothing_is_shown_unasked_and_no_raters_own_ratings(images):
    assert not run_chapters(tastebook.evaluate(GOLD, {"m": MODEL}, images=images), "gallery").html
    two = GOLD[GOLD["user_id"] < "u002"]
    assert not run_chapters(
        tastebook.evaluate(two, {"m": MODEL}, images=images, gallery=True), "gallery"
    ).html
    detailed = tastebook.evaluate(GOLD, images=images, gallery=True, per_user_detail=True)
    theirs = run_chapters(detailed, "gallery", rater="u003").sheets["gallery-rater-data-all"].table
    own = GOLD[GOLD["user_id"] == "u003"]["rating"].nlargest(6)
    assert theirs["rating"][:6].tolist() == own.tolist()


def test_the_avt_example_with_its_images(cli, data, tmp_path):
    assert cli("example", "avt", "avt", "--from", data / "avt", "--images")[0] == 0
    sheet = run_chapters(tastebook.load(tmp_path / "avt/study.yml"), "gallery", most=0).sheets[
        "gallery-avt-all"
    ]
    means = pd.read_csv(data / "avt/ratings.csv").groupby("item_id")["rating"].mean()
    assert sheet.table["item_id"].iloc[0] == means.idxmax()
    assert sheet.strips["Liked most"][0].images[0]


def test_a_pair_needs_three_raters_where_they_are_known(images):
    voters = {0: ["x"], 1: ["x", "y"], 2: ["x", "x", "x", "y"], 3: ["x", "y", "z"]}
    votes = []
    for pair, users in voters.items():
        votes += [(user, f"a{pair}", f"b{pair}", "a") for user in users]
    gold = pd.DataFrame(votes, columns=["user_id", "item_a", "item_b", "label"])
    always_wrong = pd.DataFrame({"item_id": [*gold["item_a"].unique(), *gold["item_b"].unique()]})
    always_wrong["score"] = [0, 1, 2, 3, 10, 10, 10, 10]

    def shown(**keys):
        results = tastebook.evaluate(gold, {"m": always_wrong}, images=images, gallery=True, **keys)
        return tastebook.gallery(results.places()[0], models=["m"])["item_id"].tolist()

    assert shown() == ["a3"]
    assert shown(per_user_detail=True) == ["a0", "a1", "a2", "a3"]


def test_the_total_less_the_shown_images_is_not_one_raters(images):
    alone = (GOLD["item_id"] == "i009") & (GOLD["user_id"] == "u000")
    gold = GOLD[(GOLD["item_id"] < "i009") | alone]
    shown = tastebook.evaluate(gold, images=images, gallery=True).published("gallery")["item_id"]
    assert shown.nunique() == 8
    assert gold[~gold["item_id"].isin(shown)]["user_id"].nunique() >= 3


def test_example_images_give_named_sheets_only_if_the_study_asks(images):
    results = tastebook.evaluate(GOLD, {"m": MODEL}, images=images, gallery=True)
    examples = tastebook.example_images(results, size=2)
    means = GOLD.groupby("item_id")["rating"].mean()
    assert f"of {means.max():.2f}, and the least liked has {means.min():.2f}." in examples.summary()
    (mistakes,) = examples.mistakes()
    (sheet,) = mistakes.table()
    assert list(sheet.strips) == ["Worst misses of m"]
    assert sheet.name.startswith("gallery-mistakes")

    private = tastebook.example_images(tastebook.evaluate(GOLD, {"m": MODEL}, images=images))
    assert private.summary() == ""
    assert private.table() == private.one_rater().table() == []
