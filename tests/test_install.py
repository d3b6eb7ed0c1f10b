"""The wheel, a read-only install, and use inside a training loop."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from helpers import global_model, gold_of, odd_study, ratings

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=None, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_carries_the_whole_template(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = set(archive.namelist())
    wanted = [
        "_config.yml",
        "_toc.yml",
        "notebooks/*.ipynb",
        "notebooks/recipes/*.ipynb",
        "book/*.md",
        "book/_static/*",
        "data/*",
    ]
    assert {name for name in names if "_template" in name} == {
        f"tastebook/_template/{path.relative_to(ROOT).as_posix()}"
        for pattern in wanted
        for path in ROOT.glob(pattern)
    }
    assert all(name.startswith("tastebook") for name in names)
    site = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path / "site")}
    assert python("-c", "import tastebook; print(tastebook.__file__)", **site).startswith(
        str(tmp_path)
    )
    assert "is valid" in python("-m", "tastebook", "check", odd_study(tmp_path), **site)


@pytest.mark.slow
def test_kernels_run_where_no_cache_can_be_written():
    """Root can write anywhere, so numba is left only a cache locator that never applies."""
    script = "import tastebook; print(tastebook.score([1, 2, 3], [1, 3, 2])['SROCC'])"
    assert float(python("-c", script, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator")) == 0.5


def test_output_in_an_encoding_that_lacks_the_minus_sign(tmp_path):
    world = ratings()
    gold_of(world).to_csv(tmp_path / "gold.csv", index=False)
    global_model(world).to_csv(tmp_path / "m.csv", index=False)
    flags = ["--gold", "gold.csv", "--pred", "模型=m.csv", "--lower-is-better", "模型"]
    printed = python("-m", "tastebook", "eval", *flags, cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert r"\u6a21\u578b is the only model. Its user SROCC is -0." in printed
    assert 'In split "all"' in printed


@pytest.mark.slow
def test_forked_workers_can_score_after_their_parent_has(tmp_path):
    script = """
import multiprocessing, sys, tastebook
from helpers import *
world = ratings(users=600, items=500)
personal_model(world).to_parquet(sys.argv[1], use_dictionary=False)
def value(_):
    return tastebook.evaluate(gold_of(world), {"m": sys.argv[1]}).metrics["value"][0]
first = value(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(value, range(2)) == [first, first])
"""
    assert (
        python(
            "-c", script, tmp_path / "m.parquet", cwd=ROOT / "tests", TASTEBOOK_THREADS="2"
        ).strip()
        == "True"
    )
