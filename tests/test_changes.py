"""What moved between two builds."""

import json
import shutil

import pandas as pd
import pytest

import tastebook
from helpers import ROOT, build, gold_of, one, personal_model, ratings, write_study
from tastebook.core.files import sha256
from tastebook.report.build import _manifest
from tastebook.report.export import write_files, write_results
from tastebook.topics.changes import stored

WORLD = ratings(users=25)
GOLD = gold_of(WORLD)


def runs(noise, seed):
    return pd.concat(personal_model(WORLD, noise, seed + run).assign(run=run) for run in range(3))


def stored_in(folder, gold, models):
    """As much of an output folder as a comparison reads."""
    results = tastebook.evaluate(gold, models)
    write_results(results, folder / "results", published=False)
    write_files(
        folder, {"manifest.json": json.dumps(_manifest(results)), stored.ESTIMATES: stored.estimates(results.engine)}
    )
    return folder


def test_the_test_is_that_of_the_two_as_models_of_one_study(cli, tmp_path):
    good, poor, rival = runs(0.3, 0), runs(2, 10), personal_model(WORLD, 1)
    old = stored_in(tmp_path / "old", GOLD, {"=m": good, "rival": rival})
    new = stored_in(tmp_path / "new", GOLD.sample(frac=1, random_state=0), {"=m": poor, "rival": rival})
    status, out, _ = cli("diff", old, new, "--json", "--fail-on-drop")
    changes = pd.DataFrame(json.loads(out)["changes"])
    wanted = one(tastebook.evaluate(GOLD, {"new": poor, "old": good}).comparisons, level="user", metric="srocc")
    columns = ["difference", "ci_low", "ci_high", "p_value"]
    assert list(one(changes, model="=m", headline=True)[columns]) == pytest.approx(list(wanted[columns]))
    assert list(one(changes, model="rival", headline=True)[["difference", "p_value"]]) == [0, 1]
    assert status == 1
    status, out, _ = cli("diff", new, old, "--fail-on-drop")
    assert status == 0
    assert "data: =m leads, where rival did." in out


def test_other_judgements_get_no_test(cli, tmp_path):
    old = stored_in(tmp_path / "old", GOLD, {"m": personal_model(WORLD, 0.1)})
    new = stored_in(tmp_path / "new", GOLD[1:], {"m": personal_model(WORLD, 3)})
    status, out, _ = cli("diff", old, new, "--fail-on-drop")
    assert (status, "(untested)" in out) == (0, True)
    assert "has no manifest.json" in cli("diff", old, tmp_path)[2]


def test_a_folder_of_the_first_release_compares_without_tests(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests/release-1.zip", tmp_path)
    metrics = pd.read_csv(shutil.copytree(tmp_path / "out", tmp_path / "new") / "results/metrics.csv")
    metrics.assign(value=metrics["value"] - 0.1).to_csv(tmp_path / "new/results/metrics.csv", index=False)
    changes = pd.DataFrame(json.loads(cli("diff", "out", "new", "--json")[1])["changes"])
    assert changes["difference"].tolist() == pytest.approx([-0.1] * len(metrics))
    assert changes["p_value"].isna().all()


def test_a_rebuild_says_what_moved_and_since_puts_it_in_the_book(tmp_path):
    old = stored_in(tmp_path / "old", GOLD, {"m": personal_model(WORLD, 2), "rival": personal_model(WORLD, 1)})
    files = {path.relative_to(old).as_posix(): sha256(path) for path in old.rglob("*.[cn]*")}
    manifest = json.loads((old / "manifest.json").read_text()) | {"format_version": 1, "files": files}
    (old / "manifest.json").write_text(json.dumps(manifest))
    tables = {"g.csv": GOLD, "m.csv": personal_model(WORLD, 0.1), "rival.csv": personal_model(WORLD, 1)}
    datasets = {"data": {"ratings": "g.csv", "predictions": ["m.csv", "rival.csv"]}}
    printed = build(
        tmp_path, write_study(tmp_path, tables, datasets=datasets, chapters="changes"), "-o", old, "--since", old
    )
    assert "m leads, where rival did" in printed.stdout
    assert (
        "1 leader changed and 1 headline value moved: 1 significantly for the better"
        in (old / "html/changes.html").read_text()
    )
