"""The sentences of the audit, the data, the gallery and the changes say what their tables hold."""

from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image

import tastebook
from helpers import global_model, gold_of, ratings
from tastebook.chapters.changes import WhatChanged
from tastebook.core.findings import UNPUBLISHED
from tastebook.render import contact_sheet
from tastebook.render.presets import PRESETS

WORLD = ratings()
GOLD = gold_of(WORLD)
MODEL = global_model(WORLD)


@pytest.fixture(scope="module")
def results():
    return tastebook.evaluate(GOLD, {"m": MODEL})


def with_findings(results, *rows):
    findings = pd.DataFrame(rows, columns=["severity", "code", "dataset", "model", "message"])
    return replace(tastebook.audit(results), values=findings)


def test_the_audit_counts_findings_that_are_not_on_the_checklist(results):
    audit = with_findings(results, ("warning", "light_users", None, None, ""))
    assert "No serious problem was found. The checks raised 1 warning." in audit.summary()
    (table,) = audit.table()
    assert table.rows[-1][1].text == "1 warning"
    not_run = sum(row[1] == "cannot be checked" for row in table.rows)
    assert f"{not_run} could not be run" in audit.summary()
    assert audit.caution() == ""


def test_a_check_that_ran_on_one_data_set_of_two_is_not_clear():
    split = GOLD["item_id"].lt("i015").map({True: "train", False: "test"})
    datasets = {"with": {"ratings": GOLD.assign(split=split)}, "without": {"ratings": GOLD}}
    models = {"m": {"predictions": {"with": MODEL, "without": MODEL}}}
    (table,) = tastebook.audit(tastebook.load({"datasets": datasets, "models": models})).table()
    outcome = dict(table.rows)["Test judgements that also appear in the training split"]
    assert outcome == "nothing found, but cannot be checked on without"


def test_the_tally_leaves_out_what_was_not_found(results):
    assert with_findings(results).tally() == "The checks raised no findings."
    note = ("note", "not_run", None, None, "")
    assert with_findings(results, note).tally() == "The checks raised 1 note."


def test_a_caution_names_the_models(results):
    first = ("serious", "optimised_images", None, "a", "")
    second = ("serious", "optimised_images", None, "b", "")
    assert with_findings(results, first).caution() == (
        "Caution: some test images were tuned to please a, which distorts its scores."
    )
    assert "a and b, which distorts their" in with_findings(results, first, second).caution()


def test_advice_is_for_the_terminal_only():
    results = tastebook.evaluate(GOLD, {"m": MODEL.assign(score=-MODEL["score"])})
    assert results.findings["message"].str.contains(f"{UNPUBLISHED}.*--lower-is-better").any()
    assert not tastebook.audit(results).values["message"].str.contains("lower.is.better").any()


def test_the_data_states_its_scale_and_whether_raters_are_a_sample(results):
    data = tastebook.describe_data(results)
    assert f"run from {GOLD['rating'].min():g} to {GOLD['rating'].max():g}." in data.sizes()
    assert "if other people judged other images" in data.table()[0].caption

    few = tastebook.evaluate(GOLD[GOLD["user_id"] < "u003"], {"m": MODEL})
    assert "few_raters" in set(few.findings["code"])
    assert "if the same people judged" in tastebook.describe_data(few).table()[0].caption


def test_the_gallery_names_generators_and_what_misses_share_and_a_missing_image(tmp_path):
    means = GOLD.groupby("item_id")["rating"].mean().sort_values()
    best = means.index[-6:]
    # The model agrees with people, except that it puts their six favourites last.
    scores = means.mask(means.index.isin(best), means - 100).rename("score").reset_index()
    gold = GOLD.assign(generator=GOLD["item_id"].isin(best).map({True: "odd", False: "usual"}))
    for item in means.index.drop(best[-1]):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{item}.jpg")
    results = tastebook.evaluate(gold, {"m": scores}, images=tmp_path, gallery=True)

    (mistakes,) = tastebook.example_images(results).mistakes()
    assert mistakes.summary() == (
        "These are the images that m got most wrong. "
        "Of the 6 worst misses of m, 6 have the generator “odd”. "
        "Only 20.0% of all images in this split do."
    )
    (sheet,) = mistakes.table()
    for picture in sheet.strips["Worst misses of m"]:
        assert picture.note.endswith(". Ranked 80 percentiles too low. Made by odd.")
    assert "file was missing or unreadable" in sheet.caption
    figure = contact_sheet.draw(sheet, PRESETS["book"])
    assert "no image" in [text.get_text() for text in figure.axes[0].texts]

    scattered = replace(mistakes, values=mistakes.values.assign(group=list("aaabbb")))
    assert scattered.summary() == "These are the images that m got most wrong."


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, "m got worse on "),
        ({}, "SROCC fell by 0.100 (95% interval 0.050 to 0.150)"),
        ({"p_adjusted": 0.2}, "excludes zero, but unlike the test it is not corrected"),
        ({"p_adjusted": None, "untested": "why"}, "of m went from 0.500 to 0.400. That change"),
        ({"moved": False}, "No model’s main score has moved"),
    ],
)
def test_what_changed_names_the_model_and_the_size(results, columns, expected):
    row = row_of_a_drop(results) | columns
    events = pd.DataFrame(columns=["about", "message"])
    assert expected in WhatChanged(results.view(), pd.DataFrame([row]), events).summary()


def row_of_a_drop(results):
    first = results.metrics.iloc[0]
    return {
        "dataset": first["dataset"],
        "split": first["split"],
        "model": "m",
        "level": "user",
        "metric": "srocc",
        "ties": None,
        "before": 0.5,
        "after": 0.4,
        "difference": -0.1,
        "ci_low": -0.15,
        "ci_high": -0.05,
        "p_adjusted": 0.001,
        "untested": None,
        "dropped": True,
        "headline": True,
        "moved": True,
        "withheld": False,
        "runs_counted": True,
    }
