"""What moved between two builds."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import tastebook
from helpers import (
    ROOT,
    build,
    gold_of,
    one,
    pairs,
    personal_model,
    ratings,
    run_chapters,
    write_study,
)
from tastebook.analyses.changes import stored
from tastebook.analyses.changes.tables import compare
from tastebook.core.files import sha256
from tastebook.render.text import to_csv
from tastebook.report.build import _manifest
from tastebook.report.output import write_files

WORLD = ratings(users=25)
GOLD = gold_of(WORLD)


def runs(noise, seed):
    return pd.concat(personal_model(WORLD, noise, seed + run).assign(run=run) for run in range(3))


def stored_in(folder, gold, models, **keys):
    """As much of an output folder as a comparison reads."""
    results = tastebook.evaluate(gold, models, **keys)
    for name in ("metrics", "findings", "coverage"):
        write_files(folder / "results", {f"{name}.csv": to_csv(results.table(name))})
    write_files(
        folder,
        {
            "manifest.json": json.dumps(_manifest(results)),
            stored.ESTIMATES: stored.estimates(results.engine),
        },
    )
    return folder


def test_the_test_is_that_of_the_two_as_models_of_one_study(cli, tmp_path):
    good, poor, rival = runs(0.3, 0), runs(2, 10), personal_model(WORLD, 1)
    old = stored_in(tmp_path / "old", GOLD, {"=m": good, "rival": rival})
    new = stored_in(
        tmp_path / "new", GOLD.sample(frac=1, random_state=0), {"=m": poor, "rival": rival}
    )
    status, out, _ = cli("diff", old, new, "--json", "--fail-on-drop")
    changes = pd.DataFrame(json.loads(out)["changes"])
    wanted = one(
        tastebook.evaluate(GOLD, {"new": poor, "old": good}).comparisons,
        level="user",
        metric="srocc",
    )
    columns = ["difference", "ci_low", "ci_high", "p_value"]
    assert list(one(changes, model="=m", headline=True)[columns]) == pytest.approx(
        list(wanted[columns])
    )
    assert list(one(changes, model="rival", headline=True)[["difference", "p_value"]]) == [0, 1]
    assert status == 1
    status, out, _ = cli("diff", new, old, "--fail-on-drop")
    assert status == 0
    assert "data: =m leads, where rival did." in out


TEST = ["difference", "ci_low", "ci_high", "p_value"]
GOOD = personal_model(WORLD, 0.3)
POOR = personal_model(WORLD, 3, seed=5)


def headline_change(cli, old, new):
    status, out, _ = cli("diff", old, new, "--json", "--fail-on-drop", "--strict")
    return status, one(pd.DataFrame(json.loads(out)["changes"]), model="m", headline=True)


@pytest.mark.parametrize(
    "headline",
    [
        {"level": "user", "metric": "srocc"},
        {"level": "population", "metric": "plcc"},
        {"level": "pooled", "metric": "rmse"},
    ],
)
def test_ratings_are_tested_on_the_rows_that_both_folders_share(cli, tmp_path, headline):
    before = GOLD[GOLD["user_id"] != "u003"]
    after = GOLD[GOLD["item_id"] != "i000"].copy()
    after.loc[1, "rating"] += 0.5  # A judgement that changed is not shared.
    shared = before.merge(after)
    old = stored_in(tmp_path / "old", before, {"m": runs(0.3, 0)}, headline=headline)
    new = stored_in(tmp_path / "new", after, {"m": runs(3, 10)}, headline=headline)
    status, change = headline_change(cli, old, new)
    both = tastebook.evaluate(shared, {"new": runs(3, 10), "old": runs(0.3, 0)}, headline=headline)
    assert list(change[TEST]) == pytest.approx(list(one(both.comparisons, **headline)[TEST]))
    assert status == 1
    assert change["dropped"]
    assert "On the 695 shared rows, of 720 before and 725 now" in cli("diff", old, new)[1]


@pytest.mark.parametrize("users", [0, 10])
def test_a_negated_model_fails_although_a_pair_is_missing(cli, tmp_path, users):
    gold, scores = pairs(users=users)
    negated = scores.assign(score_a=-scores["score_a"], score_b=-scores["score_b"])
    old = stored_in(tmp_path / "old", gold, {"m": scores})
    new = stored_in(tmp_path / "new", gold, {"m": negated[1:]}, missing="intersect")
    _, change = headline_change(cli, old, new)
    both = tastebook.evaluate(gold[1:], {"new": negated, "old": scores})
    wanted = one(both.comparisons, level="pair", ties="decisive")
    assert list(change[TEST]) == pytest.approx(list(wanted[TEST]))
    assert change["rows_shared"] == 199
    assert cli("diff", old, new, "--fail-on-drop")[0] == 1
    assert cli("diff", new, old, "--fail-on-drop", "--strict")[0] == 0


def test_each_folder_keeps_the_tie_threshold_that_it_tuned(cli, tmp_path):
    gold, scores = pairs(n=400)
    gold["split"] = ["val"] * 200 + ["test"] * 200
    noise = np.random.default_rng(1).normal(size=400)
    poor = scores.assign(score_a=scores["score_a"] + 3 * noise)
    keys = {"ties": "pickapic", "tie_threshold": "val", "splits": ["test"]}
    old = stored_in(tmp_path / "old", gold, {"m": scores}, **keys)
    new = stored_in(tmp_path / "new", gold[:-1], {"m": poor}, **keys)
    _, change = headline_change(cli, old, new)
    both = tastebook.evaluate(gold[:-1], {"new": poor, "old": scores}, **keys)
    wanted = one(both.comparisons, level="pair", ties="pickapic")
    assert list(change[TEST]) == pytest.approx(list(wanted[TEST]))


def test_few_shot_models_are_tested_on_the_shared_query_rows(cli, tmp_path):
    def few_shot(noise):
        draws = [(k, draw) for k in (0, 2) for draw in range(2)]
        return pd.concat(
            personal_model(WORLD, noise, seed=k + draw).assign(k=k, draw=draw) for k, draw in draws
        )

    gold = GOLD.assign(split="test_unseen")
    fewer = gold[gold["user_id"] != "u003"]
    kshot = {"k": [0, 2], "draws": 2}
    old = stored_in(tmp_path / "old", gold, {"m": few_shot(0.3)}, kshot=kshot)
    new = stored_in(tmp_path / "new", fewer, {"m": few_shot(3)}, kshot=kshot)
    _, change = headline_change(cli, old, new)
    both = tastebook.evaluate(fewer, {"new": few_shot(3), "old": few_shot(0.3)}, kshot=kshot)
    wanted = one(both.comparisons, level="user", metric="srocc")
    assert list(change[TEST]) == pytest.approx(list(wanted[TEST]))


@pytest.mark.parametrize(
    ("gold", "models", "keys", "reason"),
    [
        (GOLD, {"renamed": POOR}, {}, "renamed (data): it is only in the new folder"),
        (GOLD, {"m": GOOD, "other": POOR}, {}, "other (data): it is only in the new folder"),
        (GOLD, {"m": POOR}, {"intervals": False}, "intervals are off"),
        (GOLD.assign(rating=GOLD["rating"] + 10), {"m": POOR}, {}, "no row has the same IDs"),
        (GOLD.assign(split="test"), {"m": POOR}, {}, "Nothing was compared"),
    ],
)
def test_what_is_not_tested_is_said_last_and_fails_when_strict(
    cli, tmp_path, gold, models, keys, reason
):
    old = stored_in(tmp_path / "old", GOLD, {"m": GOOD})
    new = stored_in(tmp_path / "new", gold, models, **keys)
    status, out, _ = cli("diff", old, new, "--fail-on-drop")
    assert status == 0
    assert out.splitlines()[-1].startswith("NOT TESTED: ")
    assert reason in out.splitlines()[-1]
    status, out, err = cli("diff", old, new, "--fail-on-drop", "--strict", "--json")
    assert status == 1
    assert json.loads(out)["untested"]
    assert reason in err


def test_an_unchanged_folder_passes_and_bad_arguments_are_refused(cli, tmp_path):
    old = stored_in(tmp_path / "old", GOLD, {"m": GOOD})
    status, out, _ = cli("diff", old, old, "--fail-on-drop", "--strict")
    assert status == 0
    assert "NOT TESTED" not in out
    assert "Give both" in cli("diff", old, old, "--strict")[2]
    assert "has no manifest.json" in cli("diff", old, tmp_path)[2]


@pytest.mark.parametrize("order", [1, -1])
def test_eval_fails_if_a_model_is_worse_than_the_reference(cli, tmp_path, order):
    for name, table in {"gold": GOLD, "good": GOOD, "poor": POOR}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    first, second = ["good.csv", "poor.csv"][::order]
    alone = ["eval", "--gold", "gold.csv", "--pred", first, "--fail-on-drop"]
    command = [*alone, "--pred", second]

    status, out, _ = cli(*command, "--reference", "good")
    assert status == 1
    assert "a significant drop), on 750 shared rows." in out
    assert cli(*command, "--reference", "poor", "--strict")[0] == 0

    (test,) = json.loads(cli(*command, "--reference", "good", "--json")[1])["reference_tests"]
    both = tastebook.evaluate(GOLD, {"poor": POOR, "good": GOOD})
    wanted = one(both.comparisons, level="user", metric="srocc")
    assert [test[column] for column in TEST] == pytest.approx(list(wanted[TEST]))

    status, out, _ = cli(*command, "--reference", "good", "--no-intervals")
    assert status == 0
    assert out.splitlines()[-1].startswith("NOT TESTED: poor")
    assert cli(*command, "--reference", "good", "--no-intervals", "--strict")[0] == 1
    assert cli(*alone, "--reference", first.removesuffix(".csv"), "--strict")[0] == 1
    assert "Add --reference" in cli(*command)[2]


def test_the_latest_checkpoint_can_be_gated_in_place_of_the_best(cli, tmp_path):
    steps = pd.concat([GOOD.assign(step=1000), POOR.assign(step=4000)])
    tables = {"gold.csv": GOLD, "old.csv": GOOD, "steps.csv": steps}
    latest = {"path": "steps.csv", "where": {"step": 4000}}
    for file, wanted in [("steps.csv", 0), (latest, 1)]:
        models = {"old": {"predictions": {"d": "old.csv"}}, "new": {"predictions": {"d": file}}}
        study = write_study(
            tmp_path, tables, datasets={"d": {"ratings": "gold.csv"}}, models=models
        )
        assert cli("eval", study, "--reference", "old", "--fail-on-drop", "--strict")[0] == wanted


def published_changes(tmp_path, old, gold, model, **keys):
    """Return the site's table of changes since the folder `old`, and the chapter's markup."""
    new = stored_in(tmp_path / "new", gold, {"m": model}, **keys)
    results = tastebook.evaluate(gold, {"m": model}, **keys)
    results.engine.given |= compare(stored.read(old), stored.read(new))._asdict()
    return results.published("changes"), run_chapters(results, "changes").html


@pytest.mark.parametrize("model", [GOOD, POOR])
@pytest.mark.parametrize("withdrawn", [1, 2, 3])
def test_the_site_does_not_give_away_one_or_two_withdrawn_raters(tmp_path, withdrawn, model):
    old = stored_in(tmp_path / "old", GOLD, {"m": GOOD})
    before = one(tastebook.evaluate(GOLD, {"m": GOOD}).metrics, level="user", metric="srocc")[
        "value"
    ]
    excluded = ["u001", "u002", "u003"][:withdrawn]
    table, page = published_changes(tmp_path, old, GOLD, model, exclude_users=excluded)
    assert f"leaves out {withdrawn} of 25 users" in page
    assert "u001" not in page
    assert (f"{before:.3f}" in page) or withdrawn < 3
    assert table["before"].isna().all() == (withdrawn < 3)
    if withdrawn < 3:
        # What can be worked back is the old model's value on the raters who stayed, and no more.
        stayed = tastebook.evaluate(GOLD, {"m": GOOD}, exclude_users=excluded).metrics
        change = one(table.dropna(subset="difference"))
        wanted = one(stayed, level="user", metric="srocc")["value"]
        assert change["after"] - change["difference"] == pytest.approx(wanted)


def test_nor_a_rater_who_joined_or_the_only_one_who_counted(tmp_path):
    old = stored_in(tmp_path / "old", GOLD[GOLD["user_id"] != "u001"], {"m": GOOD})
    table, page = published_changes(tmp_path, old, GOLD, GOOD)
    assert table[["before", "before_shared", "after_shared"]].isna().all(axis=None)
    assert "1 rater newly scored" in page

    # Two of the three who withdraw have too few ratings to count in the mean over users.
    gold = GOLD[~GOLD["user_id"].isin(["u002", "u003"]) | (GOLD["item_id"] == "i000")]
    old = stored_in(tmp_path / "older", gold, {"m": GOOD})
    table, _ = published_changes(tmp_path, old, gold, GOOD, exclude_users=["u001", "u002", "u003"])
    assert table["before"].isna().all()


def test_estimates_of_version_1_still_open(cli, tmp_path):
    """The archive is what `stored_in(folder, GOLD, {"m": GOOD})` wrote under that version."""
    old = tmp_path / "old"
    shutil.unpack_archive(ROOT / "tests/estimates-1.zip", old)
    with np.load(old / stored.ESTIMATES) as arrays:
        assert json.loads(arrays["index"].item())["format_version"] == 1
    status, change = headline_change(cli, old, stored_in(tmp_path / "same", GOLD, {"m": POOR}))
    both = tastebook.evaluate(GOLD, {"new": POOR, "old": GOOD})
    wanted = one(both.comparisons, level="user", metric="srocc")
    assert list(change[TEST]) == pytest.approx(list(wanted[TEST]))
    assert (status, change["rows_shared"]) == (1, 750)

    # It has no rows, so other rows get no test, and the site assumes that one rater may differ.
    table, page = published_changes(tmp_path, old, GOLD, GOOD, exclude_users=["u001"])
    assert table[["before", "difference"]].isna().all(axis=None)
    assert "leaves out 1 of 25 users" in page
    status, change = headline_change(cli, old, tmp_path / "new")
    assert status == 1
    assert "kept no rows" in change["untested"]


def test_a_folder_of_the_first_release_compares_without_tests(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests/release-1.zip", tmp_path)
    metrics = pd.read_csv(
        shutil.copytree(tmp_path / "out", tmp_path / "new") / "results/metrics.csv"
    )
    metrics.assign(value=metrics["value"] - 0.1).to_csv(
        tmp_path / "new/results/metrics.csv", index=False
    )
    changes = pd.DataFrame(json.loads(cli("diff", "out", "new", "--json")[1])["changes"])
    assert changes["difference"].tolist() == pytest.approx([-0.1] * len(metrics))
    assert changes["p_value"].isna().all()


@pytest.mark.slow
def test_a_rebuild_says_what_moved_and_since_puts_it_in_the_book(tmp_path):
    old = stored_in(
        tmp_path / "old", GOLD, {"m": personal_model(WORLD, 2), "rival": personal_model(WORLD, 1)}
    )
    files = {path.relative_to(old).as_posix(): sha256(path) for path in old.rglob("*.[cn]*")}
    manifest = json.loads((old / "manifest.json").read_text()) | {
        "format_version": 1,
        "files": files,
    }
    (old / "manifest.json").write_text(json.dumps(manifest))
    tables = {
        "g.csv": GOLD,
        "m.csv": personal_model(WORLD, 0.1),
        "rival.csv": personal_model(WORLD, 1),
    }
    datasets = {"data": {"ratings": "g.csv", "predictions": ["m.csv", "rival.csv"]}}
    printed = build(
        tmp_path,
        write_study(tmp_path, tables, datasets=datasets, chapters="changes"),
        "-o",
        old,
        "--since",
        old,
    )
    assert "m leads, where rival did" in printed.stdout
    assert (
        "1 of the models’ main scores moved. "
        "Of those, 1 got significantly better and none got significantly worse. "
        "The leader changed on 1 split." in (old / "html/changes.html").read_text()
    )
    assert not list((old / "html").rglob("*.npz"))
    assert not list((old / "html").rglob("changes.csv"))


@pytest.mark.parametrize("setting", ["sampled", "fixed"])
def test_a_change_is_about_checkpoints_unless_both_builds_sample_runs(cli, tmp_path, setting):
    before = {"once": GOOD, "mixed": GOOD, "thrice": runs(0.3, 0), "same": GOOD}
    after = {"once": POOR, "mixed": runs(2, 10), "thrice": runs(2, 10), "same": GOOD}
    old = stored_in(tmp_path / "old", GOLD, before, runs=setting)
    new = stored_in(tmp_path / "new", GOLD, after, runs=setting)
    _, out, _ = cli("diff", old, new)
    named = "once and mixed" if setting == "sampled" else "once, mixed and thrice"
    assert f"For {named}, the test does not allow for the luck of training" in out


def test_a_diverged_checkpoint_counts_as_not_tested(cli, tmp_path):
    steps = pd.concat([GOOD.assign(step=1), GOOD.assign(step=2, score=float("nan"))])
    old = stored_in(tmp_path / "old", GOLD, {"m": GOOD})
    new = stored_in(tmp_path / "new", GOLD, {"m": steps})
    status, out, _ = cli("diff", old, new, "--fail-on-drop", "--strict")
    assert status == 1
    assert "one of its checkpoints has no scores" in out.splitlines()[-1]

    for name, table in {"gold": GOLD, "old": GOOD, "new": steps}.items():
        table.to_csv(f"{name}.csv", index=False)
    files = ["--gold", "gold.csv", "--pred", "old.csv", "--pred", "new.csv"]
    status, out, _ = cli("eval", *files, "--reference", "old", "--fail-on-drop", "--strict")
    assert status == 1
    assert "one of its checkpoints has no scores" in out.splitlines()[-1]
