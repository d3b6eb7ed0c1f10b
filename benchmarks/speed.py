"""Time tastebook against its peers on the same data in one run, check that the values agree, and
print ratios.

Name cases to run only those. The exit status is 1 if a target is missed.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import evalica
import nbformat
import numpy as np
import pandas as pd
import papermill
import polars as pl

import author_loop
import own_analysis
import peers
import tastebook

BIN = Path(sys.executable).parent
MISSED = []


def timed(call, repeats=5):
    """Return the best time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(work, ours, theirs, *, faster=None, at_most=None):
    """Print a row of the table, and note a missed target. A row may have no target."""
    if faster:
        ratio = theirs / ours
        target = f"{faster}× faster"
        met = ratio >= faster
    else:
        ratio = ours / theirs
        target = f"at most {at_most}×" if at_most else ""
        met = at_most is None or ratio <= at_most
    MISSED.extend([work] * (not met))
    print(
        f"| {work} | {ours:.3g} s | {theirs:.3g} s | {ratio:,.{0 if ratio > 99 else 2}f}× | "
        f"{target}{'' if met else ': MISSED'} |",
        flush=True,
    )


def limit(work, value, unit, most=None):
    met = most is None or value <= most
    MISSED.extend([work] * (not met))
    print(
        f"| {work} | {value:.3g} {unit} | | | "
        f"{f'at most {most} {unit}' if most else ''}{'' if met else ': MISSED'} |",
        flush=True,
    )


def evaluate(gold, models, **options):
    """Tables are lazy, so ask for the three that `eval` prints."""
    results = tastebook.evaluate(gold, models, **options)
    results.table("comparisons")
    results.table("findings")
    return results.metrics.drop_duplicates(["level", "metric"]).set_index(["level", "metric"])


def agree(ours, theirs):
    np.testing.assert_allclose(
        [ours["value"][key] for key in theirs], list(theirs.values()), atol=1e-9
    )


def run(*command, cwd=None, env=None):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, check=True, capture_output=True, text=True
    ).stdout


def first_call(folder):
    script = "import tastebook; tastebook.score([1, 2, 3], [1, 3, 2])"
    for work in ("First call in a new install, which compiles", "First call in a later process"):
        limit(
            work,
            timed(
                lambda: run(
                    sys.executable, "-c", script, env=os.environ | {"NUMBA_CACHE_DIR": str(folder)}
                ),
                1,
            )[0],
            "s",
        )


def million(folder):
    gold, models = peers.ratings(10_000, 100, 5_000)
    ours, found = timed(lambda: evaluate(gold, models, intervals=False), 8)
    theirs, wanted = timed(lambda: peers.with_pandas(gold, models["m0"]), 1)
    agree(found, wanted)
    report(
        "`evaluate`, 10,000 users × 100 ratings, against pandas and SciPy", ours, theirs, faster=25
    )
    frames = pl.from_pandas(gold), pl.from_pandas(models["m0"])
    theirs, wanted = timed(lambda: peers.with_polars(*frames), 8)
    agree(found, wanted)
    report("The same, against Polars with SROCC and PLCC only", ours, theirs, faster=1.25)
    report(
        "The same with intervals, against none",
        timed(lambda: evaluate(gold, models))[0],
        ours,
        at_most=5,
    )


def score(folder):
    rng = np.random.default_rng(0)
    golds = rng.uniform(1, 5, 9_735).round(3)
    p, g = (golds + rng.normal(size=len(golds))).tolist(), golds.tolist()
    ours, found = timed(lambda: tastebook.score(p, g), 20)
    theirs, wanted = timed(lambda: peers.double_loop(p, g), 1)
    assert abs(found["pairwise_accuracy"] - wanted) < 1e-12
    report("`score` on lists of 9,735 ratings, against the double loop", ours, theirs, faster=2000)


def intervals(folder):
    gold, models = peers.ratings(200, 350, 350)
    ours, found = timed(lambda: evaluate(gold, models), 10)
    x, y = (
        table.pivot(index="user_id", columns="item_id").to_numpy() for table in (models["m0"], gold)
    )
    rng = np.random.default_rng(0)
    theirs, values = timed(lambda: [peers.resample(x, y, rng) for _ in range(30)], 1)
    # Only the centres can agree: resampling both ways counts each rating's own noise three times,
    # so it is wider.
    agree(found, peers.with_pandas(gold, models["m0"]))
    assert (
        found["ci_low"]["user", "srocc"]
        < np.mean(values, axis=0)[0]
        < found["ci_high"]["user", "srocc"]
    )
    report(
        "Intervals on 200 users × 350 images, against 1,000 two-way resamples (30 timed)",
        ours,
        theirs * 1000 / 30,
        faster=2000,
    )


def strengths(folder):
    rng, n, names = np.random.default_rng(0), 1_000_000, np.array([f"g{i:02}" for i in range(20)])
    a = rng.integers(20, size=n)
    b = (a + rng.integers(1, 20, n)) % 20
    won = (a - b) / 10 + rng.logistic(size=n) > 0
    gold = pd.DataFrame(
        {"user_id": rng.integers(5_000, size=n), "prompt_id": rng.integers(50_000, size=n)}
    )
    gold = gold.assign(
        item_a=20 * gold["prompt_id"] + a,
        item_b=20 * gold["prompt_id"] + b,
        label=np.where(won, "a", "b"),
        pair_id=gold.index,
    )
    items = pd.DataFrame({"item_id": range(n), "generator": np.tile(names, 50_000)})
    ours, found = min(
        (
            timed(partial(tastebook.evaluate(gold, items=items).table, "generators"), 1)
            for _ in range(2)
        ),
        key=lambda run: run[0],
    )
    votes = (
        names[a].tolist(),
        names[b].tolist(),
        [evalica.Winner.X if one else evalica.Winner.Y for one in won],
    )
    theirs, fit = timed(lambda: evalica.bradley_terry(*votes), 3)
    logs = np.log(fit.scores.sort_index())
    np.testing.assert_allclose(found["value"], logs - logs.mean(), atol=1e-3)
    report(
        "Strengths with intervals from a million votes, against one fit by evalica",
        ours,
        theirs,
        at_most=5,
    )


def tie_calibration(folder):
    rng = np.random.default_rng(0)
    y = rng.integers(3, 16, 9_600) / 3
    x = y + rng.normal(size=len(y))
    gold, model = (
        pd.DataFrame({"item_id": range(len(y)), name: cells})
        for name, cells in (("rating", y), ("score", x))
    )

    def ours():
        return tastebook.evaluate(gold, {"m": model}, intervals=False).table(
            "metrics", metric="tie_calibrated_accuracy"
        )

    (took, found), (theirs, wanted) = timed(ours, 3), timed(lambda: peers.all_pairs_sorted(x, y), 1)
    assert abs(found["value"].item() - wanted) < 1e-12
    report(
        "Tie calibration on 9,600 images, against sorting all pairs in NumPy",
        took,
        theirs,
        faster=10,
    )
    tracemalloc.start()
    ours()
    limit("What it allocates at its peak", tracemalloc.get_traced_memory()[1] / 1e9, "GB", 1)
    tracemalloc.stop()


def ten_million(folder):
    script = (
        "import tastebook, time; tastebook.score([1, 2], [1, 2]); times = []\n"
        "for _ in range(2):\n"
        "    start = time.perf_counter(); r = tastebook.evaluate('g.parquet', {'m': "
        "'m.parquet'}, intervals=False)\n"
        "    r.metrics, r.findings; times.append(time.perf_counter() - start); del r\n"
        "print(min(times), next(line.split()[1] for line in open('/proc/self/status') if "
        "'VmHWM' in line))"
    )
    sizes = [folder / "1", folder / "10"]
    for size in sizes:
        size.mkdir()
        gold, models = peers.ratings(10_000 * int(size.name), 100, 5_000)
        gold.to_parquet(size / "g.parquet")
        models["m0"].to_parquet(size / "m.parquet")
    # The sizes take turns, so that a slow minute on the machine falls on both.
    printed = [
        [run(sys.executable, "-c", script, cwd=size).split() for size in sizes] for _ in range(5)
    ]
    rounds = np.array(printed, dtype=float)
    small, large = np.median(rounds[:, :, 0], axis=0)
    report("10 million ratings from Parquet, against 1 million", large, small, at_most=25)
    limit("Its peak memory", rounds[:, 1, 1].max() * 1024 / 1e9, "GB", 4)


def twenty_models(folder):
    gold, models = peers.ratings(1_000, 100, 2_000, models=20)
    two = timed(lambda: evaluate(gold, dict(list(models.items())[:2])))[0]
    report(
        "20 models with all comparisons on 100,000 ratings, against 2",
        timed(lambda: evaluate(gold, models), 3)[0],
        two,
        at_most=12,
    )


def scaling(folder):
    gold, models = peers.pairs(1_000_000)
    limit("Intervals on a million pairs", timed(lambda: evaluate(gold, models), 1)[0], "s", 15)
    small, large = (
        timed(lambda size=size: evaluate(*peers.ratings(10, size, size)), 2)[0]
        for size in (10_000, 100_000)
    )
    report("Intervals with 100,000 ratings a user, against 10,000", large, small, at_most=20)


def survey(folder):
    (gold, models), rng = peers.ratings(2_000, 50, 500), np.random.default_rng(0)
    answers = pd.DataFrame(
        {f"q{i}": rng.integers(1, 6, 2_000) for i in range(200)}, index=gold["user_id"].unique()
    )
    wide, narrow = (
        timed(
            partial(evaluate, gold, models, users=answers.iloc[:, :n].reset_index(names="user_id")),
            3,
        )[0]
        for n in (200, 20)
    )
    report("What `eval` computes with 200 survey columns, against 20", wide, narrow, at_most=12)


def agreement(folder):
    gold, models = peers.pairs(500_000)
    ours, theirs = (
        min(timed(partial(tastebook.evaluate(gold, models).table, name), 1)[0] for _ in range(2))
        for name in ("agreement", "metrics")
    )
    report(
        "Agreement on 500,000 pairs with users, against their metrics with intervals",
        ours,
        theirs,
        at_most=2,
    )


def growth(folder):
    factors = ("ratings", "pairs", "attributes", "images")
    demo, *grown = (
        json.loads(run(sys.executable, Path(__file__).with_name("growth.py"), one))
        for one in ("", *factors)
    )
    for factor, found in zip(factors, grown, strict=True):
        ours, theirs = (sum(one["seconds"].values()) for one in (found, demo))
        report(
            f"Every table at ten times the demo's {factor}, against its size",
            ours,
            theirs,
            at_most=15,
        )
    limit("Their peak memory", max(found["peak"] for found in grown), "GB", 4)


def _every_table(factor, count):
    """Return the processor seconds of loading a study of `breadth.py` and computing its tables."""
    printed = run(sys.executable, Path(__file__).with_name("breadth.py"), factor, count)
    return sum(json.loads(printed).values())


def many_generators(folder):
    report(
        "Every table for 200 generators on 100,000 pairs, against 10",
        _every_table("generators", 200),
        _every_table("generators", 10),
        at_most=5,
    )


def many_models(folder):
    report(
        "Every table for 60 models on 20,000 ratings, against 8",
        _every_table("models", 60),
        _every_table("models", 8),
        at_most=10,
    )


def kshot(folder):
    ratings = Path(os.environ.get("TASTEBOOK_DATA", ""), "london/ratings.csv")
    if not ratings.exists():
        print("| The k-shot curve is skipped: set TASTEBOOK_DATA | | | | |")
        return
    seconds, _ = timed(
        lambda: run(
            BIN / "tastebook",
            "eval",
            "--gold",
            ratings,
            "--baseline",
            "gaussian",
            "--table",
            "kshot",
        ),
        1,
    )
    limit("The `gaussian` k-shot curve on London, with intervals", seconds, "s", 60)


def _empty_book(parent, notebooks):
    folder = Path(tempfile.mkdtemp(dir=parent))
    empty = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_markdown_cell("# Empty"), nbformat.v4.new_code_cell("pass")]
    )
    empty.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    for i in range(notebooks):
        papermill.execute_notebook(
            empty,
            folder / f"n{i}.ipynb",
            progress_bar=False,
            extra_arguments=["--log-level=CRITICAL"],
        )
    chapters = "".join(f"- file: n{i}\n" for i in range(1, notebooks))
    (folder / "_toc.yml").write_text(f"format: jb-book\nroot: n0\nchapters:\n{chapters}")
    (folder / "_config.yml").write_text("execute: {execute_notebooks: 'off'}")
    run(BIN / "jupyter-book", "build", folder)


def book(folder):
    def clean_build():
        shutil.rmtree(folder / "demo", ignore_errors=True)
        run(BIN / "tastebook", "build", "-o", folder / "demo")

    clean, notebooks = timed(clean_build, 2)[0], len(list((folder / "demo/notebooks").iterdir()))
    empty = timed(lambda: _empty_book(folder, notebooks), 2)[0]
    report(
        f"A clean build of the demo, against {notebooks} empty notebooks", clean, empty, at_most=2.5
    )
    report(
        "An unchanged rebuild, against a clean build",
        timed(lambda: run(BIN / "tastebook", "build", "-o", folder / "demo"), 2)[0],
        clean,
        at_most=0.2,
    )


def rebuild(folder):
    source = Path(os.environ.get("TASTEBOOK_DATA", ""), "london")
    if not source.exists():
        print("| The rebuild is skipped: set TASTEBOOK_DATA | | | | |")
        return
    run(BIN / "tastebook", "example", "london", folder, "--from", source)
    build = (
        BIN / "tastebook",
        "build",
        folder / "study.yml",
        "-o",
        folder / "book",
        "--dataset",
        "london",
    )
    run(*build)
    means, times = pd.read_csv(folder / "predictions/consensus.csv"), []
    for seed in range(2):
        noise = np.random.default_rng(seed).normal(0, 0.3, len(means))
        means.assign(score=means["score"] + noise).to_csv(folder / "new.csv", index=False)
        times.append(timed(lambda: run(*build, "--pred", f"new={folder / 'new.csv'}"), 1)[0])
    notebooks = len(list((folder / "book/notebooks").iterdir()))
    empty = timed(lambda: _empty_book(folder, notebooks), 2)[0]
    report(
        f"A rebuild of London with one more model, against {notebooks} empty notebooks",
        min(times),
        empty,
    )


def loop(folder):
    if not own_analysis.london_folder().exists():
        print("| The author's loop is skipped: set TASTEBOOK_DATA | | | | |")
        return
    for timing in author_loop.measure(folder):
        report(timing.work, timing.seconds, timing.clean_build, at_most=timing.at_most)


def any_statistic(folder):
    if not own_analysis.london_folder().exists():
        print("| `estimate` on London is skipped: set TASTEBOOK_DATA | | | | |")
        return
    comparison = own_analysis.compare()
    report(own_analysis.WORK, comparison.ours, comparison.theirs, faster=own_analysis.TIMES_FASTER)


def start_up(folder):
    ours, theirs = (
        timed(lambda c=c: run(*c))[0]
        for c in ((BIN / "tastebook", "--help"), (sys.executable, "-c", "import pandas"))
    )
    report("`tastebook --help`, against importing pandas", ours, theirs, faster=1)


CASES = (
    first_call,
    million,
    score,
    intervals,
    strengths,
    tie_calibration,
    ten_million,
    twenty_models,
    scaling,
    survey,
    agreement,
    growth,
    many_generators,
    many_models,
    kshot,
    any_statistic,
    book,
    rebuild,
    loop,
    start_up,
)

if __name__ == "__main__":
    # With one model there are no comparisons, and each call would say so.
    logging.getLogger("tastebook.tables").disabled = True
    evaluate(*peers.ratings(20, 10, 20))  # compile
    print("| Work | tastebook | Other | Ratio | Target |\n|---|---|---|---|---|")
    for case in CASES:
        if case.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                case(Path(scratch))
    sys.exit(f"Missed: {'; '.join(MISSED)}" if MISSED else 0)
