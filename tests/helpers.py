import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml

import tastebook
from tastebook.render import canvas
from tastebook.render.presets import PRESETS
from tastebook.report.show import Show

ROOT = Path(__file__).parents[1]
ODD_NAMES = ["a_b & 50% <b>$x$</b>", "=1+1", "../x"]


def need(available, how):
    """Skip for want of something optional, unless this run must be complete."""
    if not available:
        (pytest.fail if os.environ.get("TASTEBOOK_NO_SKIPS") else pytest.skip)(how)


def ratings(users=12, items=30, seed=0, keep=1.0):
    """Ratings from 1 to 5, with the `quality` that they share and each user's `liking`."""
    rng = np.random.default_rng(seed)
    user, item = np.nonzero(rng.random((users, items)) < keep)
    quality = rng.normal(size=items)[item]
    liking = quality + 0.5 * (
        rng.normal(size=(users, 2))[user] * rng.normal(size=(items, 2))[item]
    ).sum(axis=1)
    rating = (3 + liking + 0.6 * rng.normal(size=len(user))).round().clip(1, 5)
    ids = {"user_id": [f"u{u:03}" for u in user], "item_id": [f"i{i:03}" for i in item]}
    return pd.DataFrame({**ids, "rating": rating, "quality": quality, "liking": liking})


def gold_of(world):
    return world.drop(columns=["quality", "liking"])


def global_model(world, noise=0.7, seed=1):
    items = world.drop_duplicates("item_id")
    error = np.random.default_rng(seed).normal(size=len(items))
    return pd.DataFrame({"item_id": items["item_id"], "score": items["quality"] + noise * error})


def personal_model(world, noise=0.5, seed=2):
    error = np.random.default_rng(seed).normal(size=len(world))
    return world[["user_id", "item_id"]].assign(score=world["liking"] + noise * error)


def pairs(n=200, seed=0, users=10, prompts=40):
    """Pairs and a model's scores for them."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    felt = a - b + rng.normal(size=n)
    gold = pd.DataFrame(
        {
            "pair_id": [f"p{i}" for i in range(n)],
            "item_a": [f"a{i}" for i in range(n)],
            "item_b": [f"b{i}" for i in range(n)],
            "label": np.select([abs(felt) < 0.3, felt > 0], ["tie", "a"], "b"),
            "prompt_id": rng.integers(prompts, size=n),
        }
    )
    if users:
        gold["user_id"] = rng.integers(users, size=n)
    return gold, gold[["pair_id"]].assign(score_a=a, score_b=b)


def select(table, **values):
    for column, value in values.items():
        table = table[table[column] == value]
    return table


def one(table, **values):
    found = select(table, **values)
    assert len(found) == 1, found
    return found.iloc[0]


def codes(results):
    return set(results.findings["code"])


def write_study(folder, tables, /, **study):
    """Save tables under their names, and a study file beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / name) if name.endswith(".parquet") else table.to_csv(
            folder / name, index=False
        )
    (folder / "study.yml").write_text(yaml.safe_dump({"version": 1, **study}, sort_keys=False))
    return folder / "study.yml"


def run_study(folder, gold, models, dataset=None, model=None, tables=None, **study):
    """Evaluate one data set through a study file.

    `dataset` and `model` hold further keys for it and for each model.
    """
    files = {f"model{i}.csv": table for i, table in enumerate(models.values())}
    listed = {name: {"predictions": {"d": file}} for name, file in zip(models, files, strict=True)}
    for name, keys in (model or {}).items():
        listed.setdefault(name, {}).update(keys)
    datasets = {"d": {"gold": "gold.csv", **(dataset or {})}}
    return tastebook.load(
        write_study(
            folder,
            {"gold.csv": gold, **files, **(tables or {})},
            datasets=datasets,
            models=listed,
            **study,
        )
    )


ODD_TITLE = "R&D <i>$t$</i> {{ x }}"


def odd_study(folder, names=ODD_NAMES, **keys):
    world = ratings(users=25)
    users = pd.DataFrame(
        {
            "user_id": world["user_id"].unique(),
            "team": ["<u>x</u>"] * 12 + ["$y$"] * 12 + ["one_of_a_kind"],
        }
    )
    tables = {f"m{i}.csv": personal_model(world, 0.3 + i, seed=i) for i in range(len(names))}
    models = {name: {"predictions": {"d": file}} for name, file in zip(names, tables, strict=True)}
    tables |= {"gold.csv": gold_of(world), "users.csv": users}
    return write_study(
        folder,
        tables,
        title=ODD_TITLE,
        datasets={"d": {"ratings": "gold.csv", "users": "users.csv"}},
        models=models,
        **keys,
    )


def notebook(*sources):
    code = nbformat.v4.new_code_cell
    cells = [
        nbformat.v4.new_markdown_cell("# My chapter"),
        code("study = workspace = None", metadata={"tags": ["parameters"]}),
        code("import tastebook\nresults, show = tastebook.open_chapter(study, workspace)"),
    ]
    return nbformat.writes(nbformat.v4.new_notebook(cells=[*cells, *map(code, sources)]))


class Shown(Show):
    """Keeps a notebook's markup, and the rows of each figure."""

    def __init__(self, results, preset="book", inspect=None):
        super().__init__(results, PRESETS[preset], None)
        self.html, self.figures, self.sheets, self._inspect = "", {}, {}, inspect

    def _display(self, markup):
        # Without the bold of models' names, so that a test can quote a sentence.
        self.html += re.sub(r"<p>.*?</p>", lambda p: re.sub("</?strong>", "", p[0]), markup)

    def _sheet(self, sheet, name):
        self.sheets[name] = sheet
        return sheet.caption

    def _figure(self, figure, name, caption, data):
        matplotlib.pyplot.close(figure)
        self.figures[name] = canvas.DRAWN[figure.axes[0]]
        if self._inspect:
            canvas.size(figure, self._preset)
            self._inspect(figure, name)
        return caption


def run_chapters(results, *names, preset="book", inspect=None, **parameters):
    """Run built-in notebooks, or all of them, in this process."""
    show = Shown(results, preset, inspect)
    for path in [ROOT / f"notebooks/{name}.ipynb" for name in names] or sorted(
        ROOT.glob("notebooks/*.ipynb")
    ):
        scope = {}
        with matplotlib.rc_context(), pytest.MonkeyPatch.context() as patch:
            patch.setattr(tastebook, "open_chapter", lambda *_: (results, show), raising=False)
            canvas.use(PRESETS[preset])
            for cell in (cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"):
                exec(cell.source, scope)
                scope |= parameters if cell.id == "parameters" else {}
    return show


def tiny_clip(folder):
    """Save a CLIP model with random weights."""
    need(
        importlib.util.find_spec("transformers"),
        'install the extra "models" to test the CLIP scorer',
    )
    import torch
    import transformers as hf

    letters = [*"act", *(f"{letter}</w>" for letter in "act"), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = hf.CLIPTokenizer(vocab={token: i for i, token in enumerate(letters)}, merges=[])
    processor = hf.CLIPProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16), tokenizer
    )
    small = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = small | {"vocab_size": 8, "bos_token_id": 6, "eos_token_id": 7, "pad_token_id": 7}
    torch.manual_seed(0)
    model = hf.CLIPModel(
        hf.CLIPConfig(
            text_config=text,
            vision_config=small | {"image_size": 16, "patch_size": 8},
            projection_dim=8,
        )
    ).eval()
    for part in (model, processor):
        part.save_pretrained(folder)
    return model, processor


def build_command(*arguments):
    return [sys.executable, "-m", "tastebook", "build", *map(str, arguments)]


def build(folder, *arguments, kernels=1):
    """Run a build that must succeed. Each further kernel would spend seconds on its imports."""
    done = subprocess.run(
        build_command(*arguments),
        cwd=folder,
        env=os.environ | {"TASTEBOOK_THREADS": str(kernels)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "WARNING" not in done.stderr.upper()
    assert "ERROR" not in done.stderr
    return done


def snapshot(folder):
    """Every file outside the workspace, with its content."""
    files = (
        path for path in folder.rglob("*") if path.is_file() and ".tastebook" not in path.parts
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
