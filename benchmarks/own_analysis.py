"""Time `estimate` of the mean of `per_user` on London's seen users, against pandas and SciPy.

`make bench` runs this. It also runs alone, and needs none of the peers: set TASTEBOOK_DATA, and run
`python benchmarks/own_analysis.py`. The exit status is 1 if a target is missed.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import tastebook

WORK = "`estimate` of the mean of `per_user` on London, against `groupby` and SciPy"
TIMES_FASTER = 10


class Comparison(NamedTuple):
    """Processor seconds for each side, and the interval's width over that of the book's."""

    ours: float
    theirs: float
    relative_width: float


def london_folder():
    return Path(os.environ.get("TASTEBOOK_DATA", ""), "london")


def with_per_user(rows):
    return tastebook.per_user(rows)["value"].mean()


def with_scipy(rows):
    def srocc(user):
        return stats.spearmanr(user["score"], user["rating"]).statistic

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stats.ConstantInputWarning)  # such a user's value is NaN
        return rows.groupby("user_id")[["score", "rating"]].apply(srocc).mean()


def timed_estimate(rows, statistic):
    start = time.process_time()
    result = tastebook.estimate(rows, statistic).iloc[0]
    return time.process_time() - start, result


def compare():
    """Time the same jackknife around both statistics, and check its result against the book's."""
    london = london_folder()
    results = tastebook.evaluate(
        london / "ratings.csv",
        {"low_rank": london / "predictions" / "low_rank.csv"},
        users=london / "users.csv",
        splits=["test_seen"],
    )
    rows = results.rows()
    book = results.table("metrics", level="user", metric="srocc").iloc[0]
    with_per_user(rows)  # loads the compiled kernels

    our_seconds, ours = timed_estimate(rows, with_per_user)
    their_seconds, theirs = timed_estimate(rows, with_scipy)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    np.testing.assert_allclose(ours["value"], book["value"])
    relative_width = (ours["ci_high"] - ours["ci_low"]) / (book["ci_high"] - book["ci_low"])
    assert 0.8 <= relative_width <= 1.2, f"The width is {relative_width:.2f} times the book's."
    return Comparison(our_seconds, their_seconds, relative_width)


if __name__ == "__main__":
    if not london_folder().exists():
        sys.exit("Set TASTEBOOK_DATA to the folder that holds london.")
    comparison = compare()
    ratio = comparison.theirs / comparison.ours
    print(f"{WORK}: {comparison.ours:.3g} s and {comparison.theirs:.3g} s, or {ratio:.2f}× faster.")
    print(f"The interval is {comparison.relative_width:.2f} times as wide as the book's.")
    sys.exit(ratio < TIMES_FASTER)
