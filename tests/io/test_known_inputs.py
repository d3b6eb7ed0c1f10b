"""Small files as the field writes them, each with its right result."""

import json
import shlex
import shutil

import pandas as pd
import pytest

from helpers import ROOT, select

INPUTS = ROOT / "tests" / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_text())


def holds(right, status, out, err):
    if "refused" in right:
        return status == 2 and all(word in err for word in right["refused"])
    if status:
        return False
    tables = json.loads(out)
    if "warns" in right:
        said = [found["message"] for found in tables["findings"] if found["severity"] != "note"]
        return any(all(word in message for word in right["warns"]) for message in said)
    values = select(pd.DataFrame(tables["metrics"]), **right["where"])["value"].tolist()
    return values == [pytest.approx(right["value"], abs=1e-5)]


@pytest.mark.parametrize("case", CASES, ids=[case["folder"] for case in CASES])
def test_a_known_input_gives_its_right_result(case, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(INPUTS / case["folder"], tmp_path / case["folder"]))
    status, out, err = cli("eval", *shlex.split(case["arguments"]), "--no-intervals", "--json")
    assert any(holds(right, status, out, err) for right in case["right"]), err or out
