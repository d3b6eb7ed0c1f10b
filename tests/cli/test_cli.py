"""The commands and the study file."""

import json
import subprocess
import sys

import pytest

from helpers import global_model, gold_of, personal_model, ratings, write_study

HEAD = "version: 1\ndatasets: {d: {ratings: gold.csv}}\n"


@pytest.fixture
def files(tmp_path):
    world = ratings()
    tables = {
        "gold.csv": gold_of(world),
        "a.csv": global_model(world),
        "b.csv": personal_model(world),
    }
    models = {name: {"predictions": {"d": f"{name}.csv"}} for name in "ab"}
    return write_study(tmp_path, tables, datasets={"d": {"ratings": "gold.csv"}}, models=models)


def test_json_is_the_same_from_flags_and_from_a_study(cli, files):
    before = {path: path.read_bytes() for path in files.parent.iterdir()}
    status, out, _ = cli(
        "eval",
        "--gold",
        "gold.csv",
        "--pred",
        "a.csv",
        "--pred",
        "b.csv",
        "--dataset",
        "d",
        "--json",
    )
    assert status == 0
    assert list(json.loads(out)) == ["metrics", "comparisons", "findings"]
    assert cli("eval", files, "--json")[1] == out
    assert {path: path.read_bytes() for path in files.parent.iterdir()} == before


def test_undefined_values_are_null(cli, files):
    found = json.loads(cli("eval", files, "--no-intervals", "--json")[1])
    assert found["metrics"][0]["ci_low"] is None
    assert found["comparisons"][0]["p_value"] is None


def test_names_print_as_typed(cli, files):
    status, out, _ = cli("eval", files, "--pred", "[bold]x=1=a.csv")
    assert status == 0
    assert "\n[bold]x=1 " in out


def test_init_writes_a_study_that_checks_and_never_overwrites(cli, files, tmp_path):
    assert cli("init", "new")[0] == 0
    (tmp_path / "new/predictions").mkdir()
    (tmp_path / "gold.csv").rename(tmp_path / "new/ratings.csv")
    (tmp_path / "a.csv").rename(tmp_path / "new/predictions/my_model.csv")
    assert cli("check", "new/study.yml")[0] == 0
    assert cli("init", ".")[0] == 2
    assert "a.csv" in files.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEAD + "models: {m: {lower_is_beter: true, predictions: {d: a.csv}}}",
            'Did you mean "lower_is_better"',
        ),
        (
            HEAD + "models: {m: {predictions: {d: {path: a.csv, colums: {}}}}}",
            'Did you mean "columns"',
        ),
        (
            HEAD + "models:\n  m: {predictions: {d: a.csv}}\n  m: {predictions: {d: b.csv}}",
            'line 5: "m" is given twice',
        ),
        (HEAD + "confidence_level: 95", "confidence_level"),
        (HEAD + "reference: nobody", 'reference names "nobody"'),
        (HEAD.replace("1", "2"), "is version 2"),
        (HEAD + "title: [", "line"),
        (HEAD + "title: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        (HEAD + "models:\n  m:\n    colour: #ff0000", "with the quotes"),
        (HEAD + "models: {m: {predictor: 'a:b', options: {since: 2024-13-01}}}", "month"),
        ("", "not a study file"),
    ],
)
def test_a_bad_study_file(cli, files, text, message):
    files.write_text(text)
    status, out, err = cli("check", files)
    assert (status, out) == (2, "")
    assert message in err


def test_names_that_yaml_would_retype(cli, files):
    files.write_text(
        HEAD
        + "models:\n"
        + "".join(f"  {name}: {{predictions: {{d: a.csv}}}}\n" for name in ("no", "1.10", "007"))
    )
    assert {row["model"] for row in json.loads(cli("eval", files, "--json")[1])["metrics"]} == {
        "no",
        "1.10",
        "007",
    }


def test_check_lists_every_problem(cli, files, tmp_path):
    (tmp_path / "b.csv").write_text("item_id,score\ni000,1\n")
    files.write_text(
        HEAD + "sead: 1\nmodels: {a: {predictions: {d: gone.csv}}, b: {predictions: {d: b.csv, "
        "e: a.csv}}}"
    )
    status, _, err = cli("check", files)
    assert status == 2
    for part in (
        '"sead"',
        "gone.csv: no such file",
        "have no prediction",
        'unknown data set "e"',
        "4 problems",
    ):
        assert part in err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tastebook", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "eval" in done.stdout
    assert not {"pandas", "numpy", "numba"} & {
        line.split("|")[-1].strip() for line in done.stderr.splitlines()
    }


def test_check_lists_every_missing_file(cli, files):
    datasets = "datasets: {d: {ratings: 1.csv, users: 2.csv, items: 3.csv}}"
    files.write_text(
        f"version: 1\n{datasets}\nmodels: {{m: {{predictions: {{d: [4.csv, 5.csv]}}}}}}"
    )
    assert cli("check", files)[2].count("no such file") == 5
