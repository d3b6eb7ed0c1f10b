"""What is on show changes no test, and a figure draws the measure that its data set is ranked
by.
"""

import ast
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from statsmodels.stats.multitest import multipletests

import tastebook
from helpers import global_model, gold_of, one, pairs, personal_model, ratings, select

PERSONAL = ["m0", "m1", "m2"]


def reference_holm(p_values):
    return multipletests(p_values, method="holm")[1]


@pytest.fixture(scope="module")
def rated():
    """Two data sets, three personalised models that were trained on the first, and two others."""
    datasets = {}
    models = {name: {"predictions": {}} for name in [*PERSONAL, "g0", "g1"]}
    for seed, dataset in enumerate(["a", "b"]):
        world = ratings(users=40, items=24, seed=seed)
        gold = gold_of(world).assign(team=np.where(world["user_id"] < "u020", "x", "y"))
        datasets[dataset] = {"ratings": gold}
        for i, name in enumerate(PERSONAL):
            models[name]["predictions"][dataset] = personal_model(
                world, noise=0.6 + 0.1 * i, seed=10 + i
            )
            models[name]["trained_on"] = "a"
        for i, name in enumerate(["g0", "g1"]):
            models[name]["predictions"][dataset] = global_model(world, noise=0.4, seed=20 + i)
    return tastebook.load({"datasets": datasets, "models": models})


def test_only_the_code_for_tables_imports_the_correction():
    package = Path(tastebook.__file__).parent
    wording = [*package.glob("render/*.py"), *package.glob("report/*.py")]
    wording += package.glob("chapters/**/*.py")
    for path in wording:
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        names = {alias.name for node in imports for alias in node.names}
        assert not names & {"holm", "inference", "t_test", "compare_estimates"}, path


def test_each_corrected_column_matches_statsmodels(rated):
    here = {"dataset": "a", "metric": "srocc"}
    gains = rated.table("personalisation", **here).set_index("model")
    assert gains.loc[["g0", "g1"], "p_adjusted"].isna().all()
    families = [
        (gains.loc[PERSONAL], "p_adjusted", 3),
        (rated.table("subgroup_gains", model="m0", **here), "p_adjusted", 2),
        (rated.table("regression", attribute="team", **here), "p_over_models", 5),
        (rated.drops, "p_adjusted", 3),
    ]
    for model in ("m0", "m2", "g1"):  # first, in the middle and last, so on either side of a pair
        families.append(
            (tastebook.comparisons(rated, against=model, level="user", **here), "p_against_b", 4)
        )
    for rows, column, size in families:
        assert len(rows) == size
        np.testing.assert_allclose(rows[column], reference_holm(rows["p_value"]))


@pytest.mark.parametrize(
    ("name", "column", "claim"),
    [
        ("personalisation", "p_adjusted", "to each user significantly"),
        ("regression", "p_over_models", "Without the adjustment"),
        ("subgroup_gains", "p_adjusted", "in both groups"),
        ("drops", "p_adjusted", "That is a significant"),
    ],
)
def test_a_sentence_reads_the_whole_studys_correction(rated, name, column, claim):
    view = rated.view(models=["m0"], dataset="b")
    alone = view.table(name)
    among_all = select(rated.view(dataset="b").table(name), model="m0")
    np.testing.assert_array_equal(alone[column], among_all[column])
    alone = alone.assign(p_value=0.001, difference=0.1)
    assert claim in view.describe(alone.assign(**{column: 0.01}))
    assert claim not in view.describe(alone.assign(**{column: 0.2}))


def test_a_named_table_that_lists_fewer_models_marks_no_more():
    world = ratings(users=20, items=30)
    models = {f"m{i}": personal_model(world, noise=0.5 + 0.025 * i, seed=10 + i) for i in range(10)}
    tables = {
        name: {"models": [name], "reference": "m0", "levels": "user", "metrics": "srocc"}
        for name in models
    }
    del tables["m0"]
    results = tastebook.evaluate(gold_of(world), models, dataset="d", tables=tables)
    tests = results.table("comparisons", model_a="m0", level="user", metric="srocc")
    significant = reference_holm(tests["p_value"]) < 0.05
    assert 0 < significant.sum() < (tests["p_value"] < 0.05).sum()  # so the correction matters here
    files = results.paper_files()
    for name, expected in zip(tests["model_b"], significant, strict=True):
        lines = files[f"{name}-ratings-d.md"].splitlines()
        assert any("‡" in line for line in lines if line.startswith("|")) == expected


@pytest.mark.parametrize(
    "name", ["metrics", "comparisons", "subgroups", "agreement", "generalisation"]
)
def test_choosing_a_data_set_gives_each_of_its_rows_once(rated, name):
    for dataset in ("a", "b", ["a", "b"]):
        expected = rated.view(dataset=dataset).table(name)
        pd.testing.assert_frame_equal(rated.view().table(name, dataset=dataset), expected)


def test_guides_on_a_view_of_several_data_sets(rated):
    whole = tastebook.metrics(rated.view(), guides=True)
    apart = [tastebook.metrics(place, guides=True) for place in rated.places()]
    pd.testing.assert_frame_equal(whole, pd.concat(apart, ignore_index=True))
    assert whole["crowd"].notna().all()


def reworked(table):
    """Yield a table as it is, and after each of the usual steps that lose its attrs."""
    yield table
    yield table.merge(pd.DataFrame({"dataset": ["d"], "year": [2024]}))
    yield table.merge(table.filter(regex="^(dataset|headline_)").drop_duplicates(), on="dataset")
    yield pd.read_csv(io.StringIO(table.to_csv(index=False)))


def axis_label(plot, table):
    return " ".join(plot(table, ax=Figure().add_subplot()).get_xlabel().split())


@pytest.mark.parametrize("name", ["metrics", "comparisons", "subgroups"])
def test_a_plot_keeps_the_tie_rule_without_attrs(name):
    gold, model = pairs()
    gold["style"] = np.where(gold["prompt_id"] < 20, "photo", "drawing")
    models = {"m": model, "n": model.assign(score_b=0.0)}
    results = tastebook.evaluate(gold, models, dataset="d", ties="strict")
    for table in reworked(results.table(name)):
        assert "strict rule" in axis_label(getattr(tastebook, f"plot_{name}"), table)


@pytest.mark.parametrize("name", ["metrics", "comparisons", "spread", "personalisation"])
def test_a_plot_keeps_the_headline_metric_without_attrs(name):
    world = ratings()
    models = {"m": personal_model(world), "g": global_model(world)}
    results = tastebook.evaluate(gold_of(world), models, dataset="d", headline={"metric": "plcc"})
    for table in reworked(results.table(name)):
        assert (
            "user PLCC".casefold()
            in axis_label(getattr(tastebook, f"plot_{name}"), table).casefold()
        )


def test_a_plot_says_what_it_draws_when_the_table_does_not(rated):
    table = rated.table("metrics", dataset="a", level="user").drop(columns="headline_metric")
    with pytest.warns(UserWarning, match='"srocc" is drawn'):
        axis_label(tastebook.plot_metrics, table)


@pytest.fixture(scope="module")
def two_rules():
    """People tie on 40 of 100 pairs.

    `bold` gets 54 of the other 60, and `careful` 45 and every tie.
    """
    # Under the pickapic rule, taking a side where people tied earns half a point.
    gold = pairs(n=100, users=0)[0].assign(label=["a"] * 30 + ["b"] * 30 + ["tie"] * 40)
    margins = {
        "bold": [-1] * 6 + [1] * 24 + [-1] * 30 + [1] * 40,
        "careful": [-1] * 15 + [1] * 15 + [-1] * 30 + [0] * 40,
    }
    world = ratings()
    models = {}
    for name, margin in margins.items():
        scores = gold[["pair_id"]].assign(score_a=margin, score_b=0)
        models[name] = {
            "predictions": {"home": scores, "away": scores, "rated": global_model(world)}
        }
    models["bold"]["trained_on"] = "home"
    datasets = {
        "home": {"pairs": gold},
        "away": {"pairs": gold, "ties": "pickapic"},
        "rated": {"ratings": gold_of(world)},
    }
    return tastebook.load({"datasets": datasets, "models": models})


def test_generalisation_scores_each_data_set_under_its_own_tie_rule(two_rules):
    view = two_rules.view()
    rows = select(view.table("generalisation", metric="plcc"), level="pair")
    assert rows.set_index(["dataset", "model"])["value"].to_dict() == pytest.approx(
        {
            ("home", "bold"): 0.9,
            ("home", "careful"): 0.75,
            ("away", "bold"): 0.74,
            ("away", "careful"): 0.85,
        }
    )
    assert view.describe(rows).startswith("bold has the best accuracy")
    assert "on home. careful has the best score on away. bold was trained" in view.describe(rows)
    assert "own tie rule" in view.caption(rows)
    assert "away (pickapic rule)" in view.tabulate(rows)[0].header
    ax = tastebook.plot_generalisation(two_rules.generalisation, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == [
        "home (decisive)",
        "away (pickapic)",
    ]
    assert {text.get_text() for text in ax.texts} == {"90.0§", "75.0", "74.0", "85.0"}


def test_a_drop_takes_both_leads_under_one_tie_rule(two_rules):
    drop = one(two_rules.view().table("drops"))
    assert drop["ties"] == "pickapic"
    assert [drop["home_lead"], drop["away_lead"]] == pytest.approx([0.74 - 0.85] * 2)
