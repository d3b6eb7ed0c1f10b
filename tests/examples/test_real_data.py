"""Real data sets against values that SciPy computed independently."""

import pandas as pd
import pytest

from helpers import one, run_study
from tastebook import evaluate

OPTIONS = {"avt": {"lower_is_better": ["brisque", "niqe", "ilniqe"]}, "london": {}, "pickapic": {}}


def assert_expected(metrics, wanted):
    found = {}
    for row in metrics[metrics["level"] != "prompt"].itertuples():
        if row.level == "pair":
            found[row.model, row.ties] = row.value
        else:
            found[row.model, row.split, row.level, row.metric] = row.value
            found[row.model, row.split, row.level, "n"] = row.n
    assert found == pytest.approx(dict(flatten(wanted)), abs=1e-6)


def flatten(tree, path=()):
    for key, value in tree.items():
        yield from (
            flatten(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]
        )


@pytest.mark.parametrize("name", OPTIONS)
def test_values(data, expected, name):
    folder = data / name
    tables = {
        table: folder / f"{table}.csv"
        for table in ("users", "items")
        if (folder / f"{table}.csv").exists()
    }
    gold = folder / ("pairs.csv" if name == "pickapic" else "ratings.csv")
    results = evaluate(
        gold,
        {path.stem: path for path in (folder / "predictions").iterdir()},
        **tables,
        **OPTIONS[name],
    )
    assert_expected(results.metrics, expected[name])
    assert results.metrics["ci_low"].notna().all()


def test_pickscore_by_threshold(data, expected, tmp_path):
    gold, model = (
        pd.read_csv(data / "pickapic/pairs.csv"),
        pd.read_csv(data / "pickapic/predictions/pickscore.csv"),
    )
    for t, value in expected["pickapic_pickscore_by_threshold"].items():
        results = run_study(tmp_path, gold, {"m": model}, {"tie_threshold": float(t)})
        assert one(results.metrics, ties="pickapic").value == pytest.approx(value, abs=1e-6)
