"""Every public name says what it takes and returns, its example runs, and the reference page is
what they say.
"""

import doctest
import inspect
import re

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from PIL import Image

import reference
import tastebook
from helpers import tiny_clip
from tastebook.report import notebook
from tastebook.study import schema

PUBLIC = {name: getattr(tastebook, name) for name in tastebook.__all__}
METHODS = {
    f"{name}.{key}": one
    for name, value in PUBLIC.items()
    for key, one in reference.methods(value).items()
}


@pytest.mark.parametrize("path", reference.FILES, ids=lambda path: path.name)
def test_the_generated_files_are_current(path):
    assert path.read_text("utf-8") == reference.FILES[path](), "run `make reference`"


def test_every_public_name_is_in_one_section():
    listed = " ".join(section.names for section in reference.SECTIONS).split()
    assert sorted(listed) == sorted(PUBLIC), "add the name to SECTIONS in docs/reference.py"


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_a_docstring_names_exactly_the_parameters(name):
    value = (PUBLIC | METHODS)[name]
    before_returns, _ = inspect.getdoc(value).split("\nReturns:\n")
    _, _, listed = before_returns.partition("\nParameters:\n")  # a method may take none
    named = []
    for names in re.findall(r"^ {4}(\w[\w, ]*):", listed, re.MULTILINE):
        named += names.split(", ")
    assert sorted(named) == sorted(parameter.name for parameter in reference.parameters(value))


EXAMPLE_MARKS = {"build": pytest.mark.slow}  # which builds a whole book


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=EXAMPLE_MARKS.get(name, ())) for name in PUBLIC]
)
def test_the_example_runs(name, demo, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for module in (tastebook, notebook):  # the demo is computed once
        monkeypatch.setattr(
            module, "load", lambda *study: PUBLIC["load"](*study) if study else demo, raising=False
        )
    if name == "ClipScorer":
        tiny_clip(tmp_path / "checkpoint")
        files = [f"{colour}.png" for colour in ("red", "green", "blue")]
        for file in files:
            Image.new("RGB", (16, 16), file[:-4]).save(file)
        pd.DataFrame({"item_id": files, "prompt": "a cat", "rating": [1, 2, 3]}).to_csv(
            "rated_images.csv", index=False
        )
    example = doctest.DocTestParser().get_doctest(
        PUBLIC[name].__doc__, {"tastebook": tastebook, "pd": pd}, name, "", 0
    )
    with matplotlib.rc_context():
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    plt.close("all")
    assert tried
    assert not failed


def test_evaluate_takes_every_key_of_a_study():
    keys = {*schema.StudySpec.model_fields, *schema.DatasetSpec.model_fields}
    of_several_data_sets = {"datasets", "default_dataset"}
    not_keywords = keys - set(inspect.signature(tastebook.evaluate).parameters)
    assert not_keywords == {"version", "ratings", "pairs", *of_several_data_sets}
