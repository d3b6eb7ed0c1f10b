"""Studies with many generators or many models: what is computed in bulk, and what is left out."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import tastebook
from tastebook.analyses import selection as selection_tables
from tastebook.io import limits
from tastebook.stats import all_pairs, inference, means
from tastebook.stats.estimate import variance
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import CORE_METRICS
from tastebook.stats.standings import Standings
from tastebook.stats.users import user_scores

USERS = 30
CLUSTERS = 20
LAYOUT = Layout(
    user=np.repeat(np.arange(USERS), CLUSTERS),
    cluster=np.tile(np.arange(CLUSTERS), USERS),
    users=USERS,
    clusters=CLUSTERS,
)


def groups_of_rows(rng, over):
    """Return five means over overlapping sets of rows. The last two have no variance."""
    rows = len(LAYOUT.user)
    values = [*rng.random((3, rows)), np.ones(rows), np.zeros(rows)]
    return [means.mean(x, 1.0 * (rng.random(rows) < 0.3), LAYOUT, over, "plain") for x in values]


def groups_of_users(rng, over):
    """Return four means over users. The last shares users with the others."""
    values = rng.normal(size=(len(CORE_METRICS), USERS))
    cluster_effects = rng.normal(0, 0.1, size=(len(CORE_METRICS), CLUSTERS))[:, LAYOUT.cluster]
    changes = cluster_effects * (LAYOUT.user % 3) + rng.normal(0, 0.05, cluster_effects.shape)
    scores = user_scores(CORE_METRICS, values, changes, LAYOUT.cell_keys, CLUSTERS, over)
    user = np.arange(USERS)
    members = [user % 3 == 0, user % 3 == 1, user % 3 == 2, user < 12]
    return [scores.mean(group)["srocc"] for group in members]


@pytest.mark.parametrize("with_runs", [False, True])
@pytest.mark.parametrize("over", ["two-way", "users", "clusters"])
@pytest.mark.parametrize("make_groups", [groups_of_rows, groups_of_users])
def test_all_pairs_at_once_equal_each_pair_alone(make_groups, over, with_runs):
    rng = np.random.default_rng(0)
    groups = make_groups(rng, over)
    if with_runs:
        runs = rng.normal(0, 0.1, (len(groups), 3))
        runs[0, 0] = np.nan
        runs[1, 1] = np.nan
        groups = [replace(group, runs={"model": runs[i]}) for i, group in enumerate(groups)]
    first, second = np.triu_indices(len(groups), 1)
    values = np.array([group.value for group in groups])

    variances = all_pairs.variances(groups, first, second)
    p_values = all_pairs.p_values(values[first] - values[second], variances)

    pairs = list(combinations(groups, 2))
    assert np.transpose(variances) == pytest.approx(np.array([variance(a, b) for a, b in pairs]))
    expected = [inference.compare(a, b, 0.95).p_value for a, b in pairs]
    assert p_values == pytest.approx(expected, rel=1e-9, abs=0)


def test_gaps_between_groups_of_users_are_welch_tests_with_bonferroni():
    rng = np.random.default_rng(1)
    group = rng.integers(12, size=300)
    values = np.tile(rng.normal(size=300) + 1.5 * (group == 4), (len(CORE_METRICS), 1))
    no_cells = np.empty(0, np.int64)
    scores = user_scores(
        CORE_METRICS, values, np.empty((len(CORE_METRICS), 0)), no_cells, 1, "users"
    )
    estimates = [scores.mean(group == code)["srocc"] for code in range(12)]
    welch = {}
    for i, j in combinations(range(12), 2):
        test = stats.ttest_ind(values[0, group == i], values[0, group == j], equal_var=False)
        welch[i, j] = test.pvalue

    result = inference.test_gaps(estimates, 0.95)

    assert result.p_value == pytest.approx(min(welch.values()) * len(welch), rel=1e-9, abs=0)
    assert tuple(sorted(result.pair)) == min(welch, key=welch.get)


@pytest.mark.parametrize("runs", [0, 3])
@pytest.mark.parametrize("factors", [1, 3])
def test_generators_p_values_are_holm_over_each_pair_alone(factors, runs):
    rng = np.random.default_rng(2)
    covariances = [np.cov(rng.normal(0, 0.3, (6, 10))) for _ in range(factors)]
    run_values = rng.normal(0, 0.2, (runs, 6))
    standings = Standings(rng.normal(size=6), np.full(6, 50), covariances, 19.0, runs=run_values)
    weights = [a - b for a, b in combinations(np.eye(6), 2)]
    alone = [standings.contrast(pair, 0.95).p_value for pair in weights]

    expected = multipletests(alone, method="holm")[1]
    assert standings.p_values[np.triu_indices(6, 1)] == pytest.approx(expected)
    assert (standings.p_values == standings.p_values.T).all()


def arena(pairs_by_matchup):
    """Return the results of a model on the ten matchups of five generators, and its hits."""
    rng = np.random.default_rng(3)
    matchups = np.repeat(list(combinations("abcde", 2)), pairs_by_matchup, axis=0)
    pair = np.arange(len(matchups))
    votes = pd.DataFrame({"item_a": 2 * pair, "item_b": 2 * pair + 1, "label": "a"})
    items = pd.DataFrame({"item_id": np.arange(matchups.size), "generator": matchups.ravel()})
    scores = items[["item_id"]].assign(score=rng.normal(size=len(items)))
    score = scores["score"].to_numpy()
    hits = pd.Series(score[::2] > score[1::2], index=[f"{a} vs {b}" for a, b in matchups])
    study = {
        "datasets": {"votes": {"pairs": votes, "items": items}},
        "models": {"m": {"predictions": {"votes": scores}}},
    }
    return tastebook.load(study), hits


def test_only_the_largest_groups_of_pairs_are_scored_and_a_finding_says_so(monkeypatch):
    monkeypatch.setattr(limits, "GROUPS", 6)
    results, hits = arena([11, 30, 12, 31, 13, 32, 14, 33, 34, 35])
    by_matchup = hits.groupby(level=0)
    expected = by_matchup.mean()[by_matchup.size() >= 30]

    table = results.table("subgroups", ties="decisive").set_index("group")
    assert table["value"].dropna().to_dict() == pytest.approx(expected.to_dict())
    assert table.loc["(4 other groups)", "size"] == 11 + 12 + 13 + 14
    assert table["n"].sum() == len(hits)
    assert results.table("subgroup_tests", ties="decisive")["groups"].item() == 6
    message = results.table("findings", code="too_many_groups")["message"].item()
    assert "10 groups" in message
    assert "leaves out 4 groups with 50 pairs" in message


def test_nothing_is_left_out_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "GROUPS", 10)
    results, _ = arena(20)
    assert results.table("subgroups", ties="decisive")["value"].count() == 10
    assert "too_many_groups" not in set(results.table("findings")["code"])


def test_comparing_picks_scores_each_model_once(monkeypatch):
    rng = np.random.default_rng(4)
    item = np.arange(60)
    ratings = pd.DataFrame({"item_id": item, "prompt_id": item // 3, "rating": rng.random(60)})
    models = {name: pd.DataFrame({"item_id": item, "score": rng.random(60)}) for name in "abcde"}
    calls = []
    picked = selection_tables.picked

    def counted(*arguments):
        calls.append(arguments)
        return picked(*arguments)

    monkeypatch.setattr(selection_tables, "picked", counted)
    table = tastebook.evaluate(ratings, models).table("selection_comparisons")
    assert len(table) == 10 * 2
    assert len(calls) == 5 * 2


def test_each_two_models_are_compared_on_their_own_losses():
    rng = np.random.default_rng(5)
    pair = np.arange(40)
    won = rng.random(40) < 0.5
    votes = pd.DataFrame({"pair_id": pair, "item_a": 2 * pair, "item_b": 2 * pair + 1})
    votes["label"] = np.where(won, "a", "b")
    chances = dict(zip("abc", rng.uniform(0.1, 0.9, (3, 40)), strict=True))
    models = {}
    for name, p in chances.items():
        models[name] = pd.DataFrame({"pair_id": pair, "score_a": p, "score_b": 1 - p})
    losses = {
        "brier": lambda p: (p - won) ** 2,
        "log_loss": lambda p: -np.log(np.where(won, p, 1 - p)),
    }

    table = tastebook.evaluate(votes, models).table("calibration_comparisons")

    assert len(table) == 3 * 2
    for row in table.itertuples():
        loss = losses[row.statistic]
        expected = stats.ttest_rel(loss(chances[row.model_a]), loss(chances[row.model_b]))
        assert row.p_value == pytest.approx(expected.pvalue)
