"""The compiled metrics against SciPy and against the double loop."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import tastebook
from tastebook.core.arrays import argsort
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import correlations
from tastebook.stats.ratings import Ratings

cells = st.integers(0, 4).map(float) | st.integers(-5000, 5000).map(lambda n: n / 97)
tables = st.lists(st.tuples(cells, cells), min_size=3, max_size=40).map(
    lambda rows: np.array(rows).T.copy()
)


def loop(p, g, credit):
    return np.mean(
        [credit(p[i], p[j], g[i], g[j]) for i, j in combinations(range(len(p)), 2) if g[i] != g[j]]
    )


CREDITS = {
    "half": lambda pi, pj, gi, gj: 0.5 if pi == pj else (pi > pj) == (gi > gj),
    "decisive": lambda pi, pj, gi, gj: pi != pj and (pi > pj) == (gi > gj),
    "row_order": lambda pi, pj, gi, gj: (pi > pj) == (gi > gj),
}


def reference(x, y):
    if len(set(y)) < 2:
        return np.full(4, np.nan)
    if len(set(x)) < 2:
        return np.array([0, 0, 0, 0.5])
    found = [test(x, y).statistic for test in (stats.spearmanr, stats.pearsonr, stats.kendalltau)]
    return np.array([*found, loop(x, y, CREDITS["half"])])


@given(tables)
def test_metrics_match_scipy(table):
    np.testing.assert_allclose(list(correlations(*table).values()), reference(*table), atol=1e-12)


@pytest.mark.parametrize("ties", CREDITS)
@given(table=tables)
def test_accuracy_matches_the_double_loop(table, ties):
    assume(len(set(table[1])) > 1)
    assert tastebook.score(*table, ties=ties)["pairwise_accuracy"] == pytest.approx(
        loop(*table, CREDITS[ties])
    )


@given(tables.filter(lambda table: table.shape[1] < 16), st.integers(1, 4))
def test_deleting_a_cluster_equals_rescoring_without_it(table, size):
    x, y = table
    assume(len(set(y)) > 1)
    cluster = np.arange(len(x)) // size
    layout = Layout(np.zeros(len(x), int), cluster, 1, cluster[-1] + 1)
    changes = Ratings(y, np.arange(len(x)), layout, "two-way").by_user(x).changes
    wanted = [
        reference(x[cluster != c], y[cluster != c]) - reference(x, y)
        for c in range(layout.clusters)
    ]
    np.testing.assert_allclose(changes.T, np.nan_to_num(wanted), atol=1e-8)


def test_small_clusters_of_a_long_user_are_close_to_exact():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    x, cluster = y + rng.normal(size=300), np.arange(300) // 3
    changes = (
        Ratings(y, np.arange(300), Layout(np.zeros(300, int), cluster, 1, 100), "two-way")
        .by_user(x)
        .changes[0]
    )
    exact = [
        stats.spearmanr(x[cluster != c], y[cluster != c])[0] - stats.spearmanr(x, y)[0]
        for c in range(100)
    ]
    assert np.linalg.norm(changes - exact) < 0.03 * np.linalg.norm(exact)


def test_ties_get_average_ranks():
    assert tastebook.score([2, 2, 3, 3, 2], [2, 3, 2, 2, 2])["SROCC"] == pytest.approx(
        -0.408248, abs=1e-6
    )


@pytest.mark.parametrize(("golds", "by_row_order"), [([1, 2, 3], 1.0), ([3, 2, 1], 0.0)])
def test_constant_scores(golds, by_row_order):
    assert tastebook.score([7, 7, 7], golds) == {"SROCC": 0, "PLCC": 0, "pairwise_accuracy": 0.5}
    assert tastebook.score([7, 7, 7], golds, ties="row_order")["pairwise_accuracy"] == by_row_order


def test_large_scores_with_small_differences():
    rng = np.random.default_rng(0)
    x, y = 1e9 + 0.001 * rng.integers(50, size=200), rng.normal(size=200)
    assert tastebook.score(x, y)["PLCC"] == pytest.approx(
        stats.pearsonr(x - 1e9, y).statistic, abs=1e-12
    )


@pytest.mark.parametrize(
    ("preds", "golds", "message"),
    [
        ([1, np.nan], [1, 2], r"preds\[1\]"),
        ([1, 2], [1, 2, 3], "lengths differ"),
        ([[1, 2], [3, 4]], [1, 2], "shape"),
    ],
)
def test_score_refuses_bad_arrays(preds, golds, message):
    with pytest.raises(tastebook.InputError, match=message):
        tastebook.score(preds, golds)


@pytest.mark.parametrize(
    ("ties", "value"),
    [("decisive", 1 / 3), ("half", 1.5 / 3), ("strict", 1 / 5), ("pickapic", 3 / 5)],
)
def test_score_pairs(ties, value):
    labels = ["a", "b", "a", "tie", "both_bad"]
    assert tastebook.score_pairs(
        [2, 2, 1, 1, 3], [1, 1, 1, 1, 1], labels, ties=ties
    ) == pytest.approx(value)


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.floats(allow_nan=False, allow_infinity=False) | cells),
        max_size=50,
    )
)
def test_argsort_matches_numpy(rows):
    groups, values = (
        np.array(sorted(group for group, _ in rows), dtype=int),
        np.array([value for _, value in rows], dtype=float),
    )
    assert argsort(values).tolist() == np.argsort(values, kind="stable").tolist()
    assert argsort(values, groups).tolist() == np.lexsort((values, groups)).tolist()
    for spaced in (groups, 30_000 * groups):
        whole = values.clip(-100, 100).round()
        assert argsort(whole, spaced).tolist() == np.lexsort((whole, spaced)).tolist()
