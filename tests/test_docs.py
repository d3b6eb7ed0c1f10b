"""The manual's examples run, and its reference is complete."""

import re
import shlex
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml

import tastebook
from helpers import global_model, gold_of, ratings, write_study
from tastebook.study import schema
from tastebook.study.studyfile import read_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    return [(language, text) for language, text in found if language in languages]


def run_commands(cli, text):
    for line in text.splitlines():
        status, _, err = cli(*shlex.split(line, comments=True)[1:])
        assert status == 0, (line, err)


PILOT_STUDY = """\
version: 1
title: My first study
simulated: true
datasets:
  pilot:
    ratings: ratings.csv
    users: users.csv
models:
  global:
    predictions: {pilot: global.csv}
  personal:
    predictions: {pilot: personal.csv}
    label: Ours
"""


def write_pilot(folder, more_keys=""):
    """Write the small study that python.md, publishing.md and chapters.md assume."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((40, 80)) < 0.6)
    quality = rng.normal(size=80)
    liking = quality[item] + rng.normal(size=40)[user] * rng.normal(0, 0.7, 80)[item]
    keys = pd.DataFrame({"user_id": user, "item_id": item})
    rating = (3 + liking + rng.normal(0, 0.6, len(keys))).round().clip(1, 5)
    tables = {
        "ratings": keys.assign(rating=rating),
        "personal": keys.assign(score=liking + rng.normal(0, 0.7, len(keys))),
        "global": pd.DataFrame({"item_id": range(80), "score": quality + rng.normal(0, 0.5, 80)}),
        "users": pd.DataFrame({"user_id": range(40), "age": rng.integers(18, 70, 40)}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.yml").write_text(PILOT_STUDY + more_keys)


def test_the_python_page(cli, tmp_path, capsys):
    write_pilot(tmp_path)
    scope = {}
    for _, text in blocks("python.md", "python"):
        exec(text, scope)
    printed = " ".join(capsys.readouterr().out.split())
    for _, output in blocks("python.md", "text")[:-1]:  # the last is a message from a logger
        assert " ".join(output.split()) in printed


def test_the_chapters_page(cli, tmp_path):
    write_pilot(tmp_path)
    run_commands(cli, blocks("chapters.md", "sh")[0][1])
    parameters, code = (text for _, text in blocks("chapters.md", "python"))
    cells = [
        nbformat.v4.new_markdown_cell("# Ranking by PLCC"),
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(code),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "plcc.ipynb")
    for _, keys in blocks("chapters.md", "yaml"):
        (tmp_path / "study.yml").write_text(PILOT_STUDY + keys)
        run_commands(cli, "tastebook check study.yml")
    exec(code, {"study": "study.yml", "workspace": None})


@pytest.mark.slow
def test_the_publishing_page(cli, tmp_path):
    # With the page's further tables, and with one chapter of the book to save time.
    write_pilot(tmp_path, blocks("publishing.md", "yaml")[0][1])
    run_commands(cli, "tastebook build study.yml -o report --only leaderboard")
    run_commands(cli, blocks("publishing.md", "sh")[0][1])
    assert "reported by Their paper" in (tmp_path / "report/html/leaderboard.html").read_text(
        "utf-8"
    )
    assert "\\tbPilotAllPersonalSrocc" in (tmp_path / "paper/tables/macros.tex").read_text("utf-8")
    for name in (
        "report/html/index.html",
        "paper/figures/leaderboard-pilot.pdf",
        "paper/tables/ablation-ratings-pilot.tex",
    ):
        assert (tmp_path / name).exists()


def test_the_models_page(cli, tmp_path):
    gold = gold_of(ratings(items=40))
    gold["split"] = np.where(gold["user_id"] < "u006", "train", "test_unseen")
    items = (
        gold[["item_id"]]
        .drop_duplicates()
        .assign(prompt=lambda table: ["x" * n for n in range(1, len(table) + 1)])
    )
    models = {"reward": {"predictor": "my_model:reward_model"}}
    write_study(
        tmp_path,
        {"g.csv": gold, "i.csv": items},
        datasets={"d": {"ratings": "g.csv", "items": "i.csv"}},
        models=models,
    )
    (tmp_path / "my_model.py").write_text(
        "\n".join(text for _, text in blocks("models.md", "python"))
    )
    for _, text in blocks("models.md", "sh")[:3]:  # the rest need downloads
        run_commands(cli, text)
    assert "reward" in cli("eval", "study.yml", "--pred", "item_means.csv", "--table", "kshot")[1]


def write_the_inputs_page(folder):
    """Save each sample file of inputs.md, in the page's order."""
    names = ["ratings.csv", "scores.csv", "pairs.csv", "survey", "output.csv"]
    names += ["matrix", "wide", "both", "json"]
    for name, (_, text) in zip(names, blocks("inputs.md", "csv", "json"), strict=True):
        (folder / name).write_text(text)


def test_the_commands_on_the_inputs_page(cli, tmp_path):
    write_the_inputs_page(tmp_path)
    for _, text in blocks("inputs.md", "sh"):
        run_commands(cli, text)
    (tmp_path / "study.yml").write_text(blocks("inputs.md", "yaml")[0][1])
    # The model has Ben's order exactly (SROCC 1), and Ana's but for one swap (0.5).
    assert "user SROCC is 0.750" in cli("eval", "study.yml")[1]


def test_the_shapes_on_the_inputs_page(tmp_path):
    write_the_inputs_page(tmp_path)
    names = ("survey", "matrix", "wide", "both", "json")
    survey, matrix, wide, both, scores = (tmp_path / name for name in names)
    results = [
        tastebook.evaluate(survey, {"clip": wide, "json": scores}),
        tastebook.evaluate(both, {"m": both}),
    ]
    assert (
        list(
            pd.concat(found.metrics for found in results).query(
                "level == 'user' and metric == 'srocc'"
            )["value"]
        )
        == [1] * 3
    )
    assert (
        tastebook.evaluate({"path": matrix, "attributes": ["age"]}).table("splits")["rows"].item()
        == 5
    )


@pytest.mark.parametrize(
    ("position", "column", "expected"),
    [
        (
            0,
            "rating",
            {
                ("ana", "cat.png"): 4,
                ("ana", "dog.png"): 2,
                ("ben", "cat.png"): 5,
                ("ben", "dog.png"): 1,
            },
        ),
        (
            1,
            "rating",
            {
                ("ana", "cat.png"): 4,
                ("ben", "cat.png"): 5,
                ("ana", "dog.png"): 2,
                ("cy", "dog.png"): 1,
            },
        ),
        (
            2,
            "label",
            {("ana", "cat", "dog"): "a", ("ana", "cat", "owl"): "b", ("ben", "cat", "dog"): "tie"},
        ),
    ],
)
def test_the_loaders_page(tmp_path, position, column, expected):
    sample = blocks("loaders.md", "json", "csv")[position][1]
    code = blocks("loaders.md", "python")[position][1]
    name = re.search(r"def (\w+)", code)[1]
    (tmp_path / "sample").write_text(sample)
    scope = {}
    exec(code, scope)
    table = scope[name](str(tmp_path / "sample"))
    assert table.set_index([key for key in table if key != column])[column].to_dict() == expected
    results = tastebook.evaluate({"path": tmp_path / "sample", "loader": scope[name]})
    assert results.table("splits")["rows"].item() == len(expected)


def test_the_loaders_page_shows_how_to_use_one(cli, tmp_path):
    (tmp_path / "ratings.json").write_text(blocks("loaders.md", "json")[0][1])
    (tmp_path / "my_loaders.py").write_text(blocks("loaders.md", "python")[0][1])
    (tmp_path / "study.yml").write_text(blocks("loaders.md", "yaml")[0][1])
    (tmp_path / "mine.csv").write_text("item_id,score\ncat.png,2\ndog.png,1\n")
    for _, text in blocks("loaders.md", "sh"):
        run_commands(cli, text)


def test_the_example_studies_are_valid(tmp_path):
    examples = [yaml.safe_load(text) for _, text in blocks("study-file.md", "yaml")]
    for example in examples:
        # Most examples show only a few keys, which take their place in the first one.
        study = examples[0] | example
        if "version" in example:
            study = example
        (tmp_path / "s.yml").write_text(yaml.safe_dump(study, sort_keys=False))
        assert list(read_study(tmp_path / "s.yml").datasets) == list(study["datasets"])


def test_the_commands_page(cli, tmp_path):
    world = ratings(users=30, items=150)
    users = world[["user_id"]].drop_duplicates().assign(gender=["f", "m"] * 15)
    items = world[["item_id"]].drop_duplicates().assign(prompt=["x" * n for n in range(1, 151)])
    tables = {"ratings": gold_of(world), "users": users, "items": items}
    for name in ("scores", "global", "personal"):
        tables[name] = global_model(world, seed=len(tables))
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    study = yaml.safe_load(blocks("study-file.md", "yaml")[0][1])
    study["datasets"]["pilot"]["items"] = "items.csv"
    (tmp_path / "study.yml").write_text(yaml.safe_dump(study))
    (tmp_path / "my_model.py").write_text(
        "def reward_model(prompt, image):\n    return len(prompt)"
    )

    for _, text in blocks("commands.md", "sh"):
        command = text.split()[1]
        if command not in ("build", "figures", "diff", "example"):  # these build or download
            run_commands(cli, text)


def test_every_key_command_and_flag_is_in_the_manual_as_code(cli):
    manual = "".join(page.read_text("utf-8") for page in PAGES if page.name != "reference.md")
    code = set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))))
    keys = [key for section in schema.Section.__subclasses__() for key in section.model_fields]
    commands = re.findall(r"^  ([a-z]+)  ", cli("--help")[1], re.MULTILINE)
    helps = "".join(cli(command, "--help")[1] for command in commands)
    flags = set(re.findall(r"^  (?:-o, )?(--[a-z-]+)", helps, re.MULTILINE)) - {
        "--help",
        "--output",
    }
    assert "chapter" in commands
    assert {*keys, *commands, *flags} - code == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\(([^)#]+)|src=\"([^\"]+)", page.read_text("utf-8")):
        assert (page.parent / "".join(target)).exists(), target
