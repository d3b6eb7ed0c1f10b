"""Predictions with a step are one model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tastebook
from helpers import codes, gold_of, one, personal_model, ratings, run_chapters, write_study

WORLD = ratings(items=60)
VALIDATION = WORLD["item_id"] < "i030"
GOLD = gold_of(WORLD).assign(split=np.where(VALIDATION, "validation", "test"))
# Step 200 is best on validation, and step 1000 on test.
NOISE = {100: (3, 3), 200: (0.1, 1.5), 1000: (1.5, 0.1)}
STEPS = {step: personal_model(WORLD, np.where(VALIDATION, *noise)) for step, noise in NOISE.items()}
TABLE = pd.concat(table.assign(step=step) for step, table in STEPS.items())


def test_the_step_is_chosen_on_validation_and_reported_on_test():
    results = tastebook.evaluate(GOLD, {"m": TABLE})
    pd.testing.assert_frame_equal(
        results.metrics, tastebook.evaluate(GOLD, {"m": STEPS[200]}).metrics
    )
    last = WORLD[~VALIDATION].merge(STEPS[1000]).groupby("user_id")[["score", "rating"]]
    wanted = last.apply(lambda own: own["score"].corr(own["rating"], method="spearman")).mean()
    assert one(results.checkpoints, split="test", step=1000).value == pytest.approx(wanted)
    assert one(results.checkpoints, split="test", chosen=True).step == 200
    assert "step_chosen_on_test" not in codes(results)
    assert "checkpoints-data-test" in run_chapters(results, "leaderboard").figures


def test_without_validation_the_best_is_said_to_be_flattered(tmp_path):
    for step, table in STEPS.items():
        table.to_csv(tmp_path / f"ckpt{step}.csv", index=False)
    results = tastebook.evaluate(GOLD, {"m": str(tmp_path / "ckpt{step}.csv")}, splits=["test"])
    assert (
        "Step 1000 is the best of 3"
        in one(results.findings, code="step_chosen_on_test", severity="warning").message
    )


def test_a_step_that_only_counts_batches_is_no_checkpoint():
    results = tastebook.evaluate(GOLD, {"m": STEPS[200].assign(step=np.arange(len(WORLD)) // 32)})
    assert results.checkpoints.empty
    assert len(results.metrics)


@pytest.mark.parametrize("missing", ["error", "intersect"])
@pytest.mark.parametrize(("step", "score"), [(1, np.nan), (500, np.inf), (2000, np.nan)])
def test_a_diverged_checkpoint_is_named_and_never_chosen(step, score, missing):
    table = pd.concat([TABLE, STEPS[200].assign(step=step, score=score)])
    results = tastebook.evaluate(GOLD, {"m": table}, missing=missing)
    pd.testing.assert_frame_equal(
        results.metrics, tastebook.evaluate(GOLD, {"m": STEPS[200]}).metrics
    )
    assert f"At step {step}," in one(results.findings, code="step_without_scores").message
    assert "best of 3" in one(results.findings, code="step_chosen").message
    assert np.isnan(one(results.checkpoints, split="test", step=step, chosen=False).value)
    tastebook.plot_checkpoints(results.checkpoints.query("split == 'test'"), ax=Figure().subplots())


def test_a_study_whose_last_checkpoint_diverged_is_valid(cli, tmp_path):
    table = pd.concat([TABLE, STEPS[200].assign(step=2000, score=np.nan)])
    datasets = {"d": {"ratings": "gold.csv", "predictions": "m.csv"}}
    study = write_study(tmp_path, {"gold.csv": GOLD, "m.csv": table}, datasets=datasets)
    assert cli("check", study)[0] == 0


def test_a_model_with_no_scores_at_any_step_is_refused():
    with pytest.raises(tastebook.InputError, match='Every checkpoint of "m"'):
        tastebook.evaluate(GOLD, {"m": TABLE.assign(score=np.nan)})


def test_a_checkpoint_with_some_scores_missing_is_named():
    table = TABLE.reset_index(drop=True)
    table.loc[0, "score"] = np.nan
    with pytest.raises(tastebook.InputError, match="At step 100: "):
        tastebook.evaluate(GOLD, {"m": table})
    results = tastebook.evaluate(GOLD, {"m": table}, missing="intersect")
    assert "at step 100," in one(results.findings, code="steps_on_different_rows").message


def test_the_only_checkpoint_left_is_not_called_flattered():
    table = pd.concat([STEPS[200].assign(step=1), STEPS[200].assign(step=2, score=np.nan)])
    results = tastebook.evaluate(GOLD, {"m": table}, splits=["test"])
    assert "step_chosen_on_test" not in codes(results)
    assert "Step 1 is the only checkpoint" in one(results.findings, code="step_chosen").message


def test_a_model_with_no_scores_is_not_told_to_score_the_shared_rows():
    with pytest.raises(tastebook.InputError, match="no prediction") as refusal:
        tastebook.evaluate(GOLD, {"m": STEPS[200].assign(score=np.nan)})
    assert "--missing intersect" not in str(refusal.value)
