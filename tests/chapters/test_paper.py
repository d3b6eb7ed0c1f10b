"""Figures, tables and macros for a paper."""

import re
import shutil
import subprocess
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import tastebook
from helpers import (
    ODD_NAMES,
    global_model,
    gold_of,
    need,
    odd_study,
    one,
    pairs,
    personal_model,
    ratings,
    run_chapters,
    run_study,
    select,
)
from tastebook import InputError
from tastebook.chapters.paper.files import results_section
from tastebook.chapters.significance import alike_groups
from tastebook.render import latex
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.presets import PRESETS

AWKWARD = [*ODD_NAMES, '[x] ~^\\#"--|', "Müller α ∃ 模型", "a b", "A-b"]


def run(*command, cwd=None):
    need(shutil.which(command[0]), f"install {command[0]} to check the files for papers")
    done = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def compile_all(folder):
    names = [path.name for path in sorted(folder.glob("*.tex")) if path.stem != "macros"]
    macros = re.findall(r"\\newcommand\{(\\\w+)\}", (folder / "macros.tex").read_text("utf-8"))
    body = "\\par ".join(macros) + "".join(f"\\input{{{name}}}\\clearpage" for name in names)
    preamble = (
        r"\documentclass[landscape]{article}\pdfpagewidth=20in\usepackage{booktabs}\input{macros}"
    )
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd=folder)
    assert "Type 3" not in run("pdffonts", folder / "paper.pdf")
    return run("pdftotext", folder / "paper.pdf", "-")


def test_tables_and_macros_compile_with_awkward_names(tmp_path):
    results = tastebook.load(
        odd_study(
            tmp_path,
            AWKWARD,
            tables={"../my table": {"models": AWKWARD[:2], "reference": AWKWARD[2]}},
        )
    )
    for name, content in results.paper_files().items():
        assert re.fullmatch(r"[a-z0-9_][\w.-]*", name)
        (tmp_path / name).write_text(content, "utf-8")
    text = compile_all(tmp_path)
    assert "& 50% <b>$x$</b>" in text
    assert "=1+1" in text


def test_the_demos_tables_compile_and_its_figures_have_no_type_3_font(demo_book, tmp_path):
    assert "Simulated data" in compile_all(
        shutil.copytree(demo_book / "tables", tmp_path / "tables")
    )
    for path in (demo_book / "figures").glob("*.pdf"):
        assert "Type 3" not in run("pdffonts", path)


def test_figures_takes_models_names_and_colours(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TASTEBOOK_THREADS", "1")  # a second kernel would only add its imports
    study = odd_study(tmp_path, per_user_detail=True)
    assert (
        cli(
            "figures",
            study,
            "-o",
            "p",
            "--model",
            "../x=Ours",
            "--model",
            "=1+1",
            "--colour",
            "../x=#123456",
            "--preset",
            "icml-1col",
        )[0]
        == 0
    )
    assert {path.suffix for path in tmp_path.glob("p/figures/leaderboard-d.*")} == {
        ".pdf",
        ".svg",
        ".png",
        ".csv",
        ".txt",
        ".tex",
    }
    assert "#123456" in (tmp_path / "p/figures/leaderboard-d.svg").read_text("utf-8")
    assert "Page size:       234 x" in run("pdfinfo", tmp_path / "p/figures/leaderboard-d.pdf")
    for name in ("figures/leaderboard-d.csv", "tables/ratings-d.md"):
        text = (tmp_path / "p" / name).read_text("utf-8")
        assert text.index("Ours") < text.index("=1+1")
        assert "50%" not in text
    assert "u024" in (tmp_path / "p/results/user_values.csv").read_text()
    assert cli("figures", study, "--model", "nobody")[0] == 2
    main = (tmp_path / "p/main.tex").read_text("utf-8")
    for columns in ("onecolumn", "twocolumn"):
        (tmp_path / "p/main.tex").write_text(main.replace("[twocolumn]", f"[{columns}]"))
        log = run(
            "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main.tex", cwd=tmp_path / "p"
        )
        assert not re.search("Overfull|too large", log)
    text = " ".join(run("pdftotext", tmp_path / "p/main.pdf", "-").split())
    best = select(
        pd.read_csv(tmp_path / "p/results/metrics.csv"), level="user", metric="srocc"
    ).set_index("model")["value"]["'=1+1"]
    assert f"=1+1 has the best user SROCC, at {best:.3f} (95% interval " in text


def test_bold_and_daggers_follow_the_results(tmp_path):
    results = tastebook.load(
        odd_study(tmp_path, "ab", tables={"t": {"models": ["a"], "reference": "b"}})
    )
    assert select(results.comparisons, level="user", metric="srocc")["p_adjusted"].item() < 0.05
    a, b = (
        f"{value:.3f}" for value in select(results.metrics, level="user", metric="srocc")["value"]
    )
    files = results.paper_files()
    assert f"| a | **{a}** " in files["ratings-d.md"]
    assert f"| b | {b}† " in files["ratings-d.md"]
    assert f"| a | **{a}**‡ " in files["t-ratings-d.md"]
    assert "differs significantly from b" in files["t-ratings-d.md"]
    assert f"\\newcommand{{\\tbDAllASrocc}}{{{a}}}" in files["macros.tex"]


def test_published_values_stand_only_beside_the_same_split_and_rule(tmp_path):
    gold, model = pairs()
    entry = {
        "model": "Theirs",
        "value": 70.5,
        "split": "all",
        "metric": "pairwise_accuracy",
        "ties": "pickapic",
        "citation": "A paper",
    }
    results = run_study(
        tmp_path,
        gold,
        {"m": model},
        published=[entry, entry | {"split": "test", "value": 0.123}],
        confidence_level=0.9,
    )
    files = results.paper_files()
    assert "| Theirs (reported by A paper) |  |  |  | 70.5 |" in files["rules-d-all.md"]
    assert "Theirs" not in files["pairs.md"]
    assert not any("12.3" in text for text in files.values())
    assert "published_not_shown" in set(results.findings["code"])
    assert "90% intervals come from a jackknife over users and prompts" in files["methods.md"]
    with pytest.raises(InputError, match="needs `ties`"):
        run_study(tmp_path, gold, {"m": model}, published=[entry | {"ties": None}])


def test_a_plot_draws_the_tables_values_on_the_axes_given(tmp_path):
    results, ax = tastebook.load(odd_study(tmp_path)), Figure().add_subplot()
    assert (
        tastebook.plot_metrics(
            results.metrics, models={"=1+1": "Ours", ODD_NAMES[0]: ODD_NAMES[0]}, ax=ax
        )
        is ax
    )
    rows = select(results.metrics, level="user", metric="srocc").iloc[[1, 0]]
    intervals, dots = ax.collections
    assert dots.get_offsets().tolist() == [[value, y] for y, value in enumerate(rows["value"])]
    assert [list(segment[:, 0]) for segment in intervals.get_segments()] == rows[
        ["ci_low", "ci_high"]
    ].to_numpy().tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Ours", ODD_NAMES[0]]
    assert not ax.get_yticklabels()[1].get_parse_math()
    with pytest.raises(InputError, match='takes the "kshot" table'):
        tastebook.plot_kshot(results.metrics, ax=ax)


def test_plots_of_the_demo_say_that_it_is_simulated_and_never_mix_data_sets(demo):
    ax = tastebook.plot_kshot(demo.kshot.query("split == 'test_unseen'"), ax=Figure().add_subplot())
    assert "simulated" in ax.get_xlabel()
    with pytest.raises(InputError, match="Select the rows of one"):
        tastebook.plot_metrics(demo.metrics, ax=ax)


def assert_legible(figure, name):
    figure.draw_without_rendering()
    assert figure.get_figheight() <= 8, name
    ax = figure.axes[0]
    low, high = ax.get_xlim()
    ticks = [label for label in ax.get_xticklabels() if low <= label.get_position()[0] <= high]
    low, high = sorted(ax.get_ylim())
    ticks += [label for label in ax.get_yticklabels() if low <= label.get_position()[1] <= high]
    texts = [
        *ticks,
        ax.xaxis.label,
        ax.yaxis.label,
        *ax.texts,
        *(ax.get_legend().findobj(Text) if ax.get_legend() else ()),
    ]
    boxes = {text: text.get_window_extent() for text in texts if text.get_text()}
    for text, box in boxes.items():
        assert text.get_fontsize() >= 7
        assert figure.bbox.contains(*box.min), (name, text)
        assert figure.bbox.contains(*box.max), (name, text)
    for (first, a), (other, b) in combinations(boxes.items(), 2):
        assert not a.padded(-0.3).overlaps(b.padded(-0.3)), (name, first, other)


@pytest.mark.parametrize("models", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_nothing_overlaps_or_is_cut_off_at_column_width(tmp_path, models):
    names = [f"my-org/Preference_Model_with_a_long_name (ViT-H, seed {i})" for i in range(models)]
    assert run_chapters(
        tastebook.load(odd_study(tmp_path, names)), preset="cvpr-1col", inspect=assert_legible
    ).figures


@pytest.mark.slow
def test_the_demos_figures_fit_the_narrowest_preset(demo):
    assert len(run_chapters(demo, preset="neurips-half", inspect=assert_legible).figures) == 52


def test_models_share_a_group_exactly_when_no_test_tells_them_apart():
    apart = {("a", "b"), ("a", "d"), ("b", "d")}
    tests = pd.DataFrame(
        [(*pair, 0.01 if pair in apart else 0.5) for pair in combinations("abcd", 2)],
        columns=["model_a", "model_b", "p_adjusted"],
    )
    assert alike_groups(list("abcd"), tests, 0.05) == [["a", "c"], ["b", "c"], ["c", "d"]]


def test_the_data_sets_tie_rule_is_drawn():
    gold, model = pairs()
    ax = tastebook.plot_metrics(tastebook.evaluate(gold, {"m": model}, ties="strict").metrics)
    assert "strict rule" in " ".join(ax.get_xlabel().split())
    plt.close("all")


def test_values_that_print_alike_are_all_bold():
    world = ratings()
    close = {name: personal_model(world) for name in "abc"}
    for i, model in enumerate(close.values()):
        model.loc[0, "score"] += 1e-4 * i
    rows = [
        line
        for line in tastebook.evaluate(gold_of(world), close).to_markdown().splitlines()
        if "**" in line
    ]
    assert [line.count("**") for line in rows] == [10] * 3


def test_a_named_table_chooses_its_columns_and_shows_spread_and_difference():
    world = ratings(users=24)
    gold = gold_of(world).assign(
        team=world["user_id"] < "u012", split=np.where(world["item_id"] < "i015", "x", "y")
    )
    runs = pd.concat(personal_model(world, seed=run).assign(run=run) for run in range(3))
    asked = {
        "reference": "base",
        "splits": "y",
        "levels": "user",
        "metrics": "plcc",
        "attributes": "team",
    }
    results = tastebook.evaluate(
        gold,
        {"ours": runs, "base": global_model(world)},
        tables={"t": asked | {"sd": True, "difference": True}},
    )
    scored = world[gold["split"] == "y"].drop(columns="quality")

    def plcc(model):
        return (
            scored.merge(model)
            .groupby("user_id")[["score", "rating"]]
            .corr()["score"][:, "rating"]
            .mean()
        )

    each, base = [plcc(run) for _, run in runs.groupby("run")], plcc(global_model(world))
    header, _, ours, *_ = results.to_markdown("t-ratings-data").splitlines()
    assert header == "| Model | y: User PLCC |"
    assert f"{np.mean(each):.3f}" in ours
    assert f"± {np.std(each, ddof=1):.3f} ({np.mean(each) - base:+.3f})" in ours.replace("−", "-")
    assert "User PLCC by group in the “y” split of data" in results.to_markdown(
        "t-subgroups-data-y"
    )
    with pytest.raises(InputError, match=r"tables\.t\.splits: there is no"):
        tastebook.evaluate(gold, {"ours": runs}, tables={"t": {"splits": "z"}})


def test_macros_cover_differences_and_k_shot_gains(demo):
    macros = dict(
        re.findall(
            r"\\tbSimulatedRatingsTestUnseen(\w+)\}\{(.*)\}", demo.paper_files()["macros.tex"]
        )
    )
    here = {"split": "test_unseen", "metric": "srocc"}
    test = one(
        demo.comparisons, level="user", model_a="personal_taste", model_b="crowd_taste", **here
    )
    assert macros["PersonalTasteMinusCrowdTasteLow"] == f"{test.ci_low:.3f}"
    assert macros["CrowdTasteMinusPersonalTasteHigh"] == f"$-${test.ci_low:.3f}"
    assert macros["RidgeKTwoZeroGain"] == f"{one(demo.kshot, model='ridge', k=20, **here).gain:.3f}"
    assert macros["LeadIs"] in ("significant", "not significant")


def test_the_methods_count_the_pairs_that_were_scored_and_state_a_rule_once():
    gold, model = pairs()
    results = tastebook.load(
        {
            "datasets": {name: {"pairs": gold} for name in "ab"},
            "models": {"m": {"predictions": dict.fromkeys("ab", model)}},
        }
    )
    methods = results.paper_files()["methods.md"]
    assert f"{(gold['label'] != 'tie').sum()} of the 200 pairs" in methods
    assert methods.count("decisive rule") == 1


@pytest.mark.slow
def test_twenty_data_sets_fit_a_heat_map():
    gold, model = pairs(60)
    names = [f"benchmark number {i}" for i in range(20)]
    models = {
        f"model {i}": {"predictions": dict.fromkeys(names, model), "trained_on": names[i]}
        for i in range(6)
    }
    results = tastebook.load(
        {
            "datasets": {name: {"pairs": gold} for name in names},
            "models": models,
            "intervals": False,
        }
    )
    for preset in ("book", "neurips-half"):
        assert run_chapters(
            results, "generalisation", preset=preset, inspect=assert_legible
        ).figures


def test_a_model_keeps_its_marker_and_the_k_shot_figure_can_show_gains(demo):
    rows = demo.table(
        "kshot", split="test_unseen", metric="srocc", models=["ridge", "personal_taste"]
    )
    lines = [
        tastebook.plot_kshot(some, gains=True, ax=Figure().add_subplot()).lines[-1]
        for some in (rows, select(rows, model="ridge"))
    ]
    assert lines[0].get_marker() == lines[1].get_marker()
    assert list(lines[1].get_ydata()) == [0, *select(rows, model="ridge")["gain"][1:]]


def paper_text(results):
    """Return results.tex with its macros filled in, and the tables that the whole paper prints."""
    files = results_section(results.view(), results.spec.parameters, PRESETS["cvpr-1col"], [])
    text = files["results.tex"]
    prose = re.sub(r"\\(input|ref|providecommand)\{.*?\}|%.*", "", text)
    assert not re.search(r"\d", prose), "every number in the text is a macro"
    definitions = results.paper_files()["macros.tex"]
    macros = dict(re.findall(r"\\newcommand\{\\(\w+)\}\{(.*)\}", definitions))
    text = re.sub(r"\\(tb[A-Z]\w+)(\{\})?", lambda match: macros[match[1]], text)
    tables = re.findall(r"\\tbdir tables/(.*?)\}", files["results.tex"] + files["appendix.tex"])
    return text, [name for name in tables if name not in ("macros", "methods")]


def test_the_text_and_tables_follow_the_chapters_parameters():
    world = ratings(users=30)
    age = np.where(world["user_id"] < "u015", 20, 40) + world["user_id"].str[1:].astype(int) % 9
    model = personal_model(world)
    is_young = age < 30
    model.loc[is_young, "score"] = np.random.default_rng(0).normal(size=is_young.sum())
    parameters = {
        "subgroups": {"metric": "plcc", "bands": {"age": [30]}},
        "leaderboard": {"metric": "krcc"},
    }
    results = tastebook.evaluate(
        gold_of(world).assign(age=age), {"m": model}, parameters=parameters
    )
    text, _ = paper_text(results)

    by_user = world.assign(score=model["score"]).groupby("user_id")[["score", "rating"]]
    plcc = by_user.corr()["score"][:, "rating"]
    gap = plcc[plcc.index >= "u015"].mean() - plcc[plcc.index < "u015"].mean()
    krcc = by_user.corr("kendall")["score"][:, "rating"].mean()
    assert "m does worse for users whose age is ``under 30''" in text
    assert f"Its user PLCC for ``under 30'' is lower by {gap:.3f} (95\\% interval" in text
    assert f"the user tau-b of m is {krcc:.3f}" in text
    assert "SROCC" not in text
    files = results.paper_files()
    assert "under 30" in files["subgroups-data-all.tex"]
    assert "PLCC" in files["subgroups-data-all.tex"]
    assert f"{krcc:.3f}" in files["ratings-data.tex"]
    assert "tbDataAllMSrocc" in files["macros.tex"]


def test_every_number_in_the_methods_is_a_macro_and_the_book_writes_it_out():
    gold, model = pairs()
    world = ratings(users=12)
    results = tastebook.load(
        {
            "datasets": {
                "votes": {"pairs": gold, "ties": "pickapic", "tie_threshold": 0.25},
                "stars": {"ratings": gold_of(world)},
            },
            "models": {
                "m": {"predictions": {"votes": model, "stars": personal_model(world)}},
                "n": {"predictions": {"stars": global_model(world)}},
            },
            "labels": {"stars": "R&D"},
        }
    )
    files = results.paper_files()
    prose = re.sub(r"(?m)^(%|\\providecommand).*", "", files["methods.tex"])
    assert not re.search(r"\d", prose)
    assert (
        r"On R\&D, we score \tbStarsAllJudgements{} ratings from \tbStarsAllUsers{} users" in prose
    )
    # The file has its own defaults, for a paper that does not load macros.tex.
    for name in re.findall(r"\\tb\w+", prose):
        assert f"\\newcommand{{{name}}}" in files["macros.tex"]
        assert f"\\providecommand{{{name}}}" in files["methods.tex"]
    assert r"\newcommand{\tbStarsAllUsers}{12}" in files["macros.tex"]
    assert f"we score {len(world)} ratings from 12 users" in files["methods.md"]
    assert "the threshold for a model to call a tie is 0.25" in files["methods.md"]
    assert "\0" not in files["methods.md"] + files["methods.tex"]
    assert paper_text(results)[1] == ["ratings-stars", "rules-votes-all"]


def test_the_text_says_that_models_tie_and_gives_no_lead():
    world = ratings(users=12)
    model = personal_model(world)
    text, _ = paper_text(tastebook.evaluate(gold_of(world), {"a": model, "b": model}))
    assert "On data, a ties with b for the best user SROCC" in text
    assert "ahead" not in text


def test_the_text_explains_a_significant_lead_whose_interval_rounds_to_zero():
    world = ratings()
    model = personal_model(world)
    noise = np.random.default_rng(0).normal(size=len(world))
    # PLCC falls smoothly, so a trace of the true rating gives a tiny and consistent lead.
    model["score"] += noise
    better = model.assign(score=model["score"] + 1e-4 * world["rating"])
    parameters = {"leaderboard": {"metric": "plcc"}}
    results = tastebook.evaluate(gold_of(world), {"a": better, "b": model}, parameters=parameters)
    text, _ = paper_text(results)
    assert "interval 0.000 to 0.000). The lower end of that interval is just above zero" in text


def test_splits_without_a_gap_share_one_sentence():
    world = ratings(users=24)
    gold = gold_of(world).assign(
        team=world["user_id"] < "u012", split=np.where(world["item_id"] < "i015", "x", "y")
    )
    text, _ = paper_text(tastebook.evaluate(gold, {"m": personal_model(world)}))
    assert "gap in user SROCC between groups of users." in text
    assert "On the x split of data and on the y split of data, we find no significant gap" in text


def suite_study(title="Main table", **table):
    gold, model = pairs()
    gold = gold[gold["label"] != "tie"]
    datasets = {"x": gold.iloc[:70], "y": gold.iloc[70:]}
    negated = {column: -model[column] for column in model.select_dtypes(float)}
    models = {"good": model, "bad": model.assign(**negated)}
    return tastebook.load(
        {
            "datasets": {name: {"pairs": rows} for name, rows in datasets.items()},
            "models": {
                name: {"predictions": dict.fromkeys("xy", scores)}
                for name, scores in models.items()
            },
            "suites": {"both": ["x", "y"]},
            "tables": {title: {"suite": "both", "decimals": 2} | table},
        }
    )


def test_a_suites_table_has_an_average_and_is_found_by_its_name():
    results = suite_study()
    accuracy = 100 * select(results.metrics, model="good", level="pair", ties="decisive")["value"]
    header, _, good, bad, *_ = results.to_markdown("Main table").splitlines()
    assert header == "| Model | x | y | Average |"
    expected = [f"{value:.2f}" for value in (*accuracy, accuracy.mean())]
    assert re.findall(r"\*\*(.*?)\*\*", good) == expected
    assert bad.count("†") == 3
    assert r"\begin{table}" in results.to_latex("Main table")
    assert suite_study(reference="bad").to_markdown("Main table").splitlines()[2].count("‡") == 3
    with pytest.raises(InputError, match='unknown suite "bot"'):
        suite_study(suite="bot")


def test_a_paper_prints_no_two_tables_of_the_same_numbers():
    results = suite_study("main")
    _, printed = paper_text(results)
    assert printed == ["main-suite-both", "rules-x-all", "rules-y-all"]
    assert {"pairs.tex", "benchmarks.tex", "suite-both.tex"} <= set(results.paper_files())


def test_the_text_names_the_leader_of_a_suite():
    results = suite_study()
    accuracy = 100 * select(results.metrics, model="good", level="pair", ties="decisive")["value"]
    text, _ = paper_text(results)
    assert f"x and y together, good has the best average score, at {accuracy.mean():.1f}" in text


def test_a_paper_prints_no_two_figures_of_the_same_values():
    figures = ["summary", "leaderboard-x", "pairs-x-all", "leaderboard-y"]
    files = results_section(suite_study().view(), {}, PRESETS["cvpr-1col"], figures)
    printed = re.findall(r"tbdir figures/(.*?)\}", files["results.tex"] + files["appendix.tex"])
    assert printed == ["leaderboard-y", "pairs-x-all"]


def test_the_appendix_defines_only_the_tie_rules_that_its_tables_have():
    appendix = results_section(suite_study().view(), {}, PRESETS["cvpr-1col"], [])["appendix.tex"]
    assert "Under the strict rule, every pair counts" in appendix
    assert "hpd" not in appendix


def test_no_value_is_both_bold_and_marked_as_worse():
    world = ratings()
    models = {"best": personal_model(world), "worse": global_model(world)}
    tables = {"alone": {"models": ["worse", "worst"]}, "rounded": {"decimals": 0}}
    models["worst"] = models["worse"].assign(score=-models["worse"]["score"])
    results = tastebook.evaluate(gold_of(world), models, tables=tables)
    for name in tables:
        table = results.to_markdown(name)
        assert "†" in table
        assert "**†" not in table


@pytest.mark.parametrize(("n_columns", "environment"), [(5, "table"), (9, "table*")])
def test_only_a_table_too_wide_for_a_column_spans_the_page(n_columns, environment):
    row = ["A longer name", *[Cell("0.512")] * n_columns]
    table = FormattedTable("", ["Model", *["PLCC"] * n_columns], [row])
    assert f"\\begin{{{environment}}}" in latex.render(table, "t", intervals=False)
