"""Write docs/recipes.md from the recipes' notebooks, and draw its figures from the demo.

Run `python docs/recipes.py` after changing a recipe.
"""

from pathlib import Path
from unittest import mock

import matplotlib
import nbformat
from matplotlib import pyplot

import tastebook
from tastebook.render import canvas
from tastebook.render.presets import PRESETS
from tastebook.report.show import Show

DOCS = Path(__file__).parent
NAMES = ["by_hand", "groups", "typicality", "ensemble", "draws", "favouritism"]

OPENING = """\
# Recipes

A recipe is a short notebook that answers one question in pandas, seaborn and statsmodels. It starts
from `results.rows()`, and gets its intervals from `tastebook.estimate`, which treats both raters
and images as samples.

```sh
tastebook chapter            # lists the chapters and the recipes
tastebook chapter ensemble   # copies ensemble.ipynb beside your study file
```

A recipe's parameters name the demo's data set and models. Change them in the copy, and run it in
Jupyter. Or set them in the study file, which also puts the page in your book:

```yaml
own_chapters:
  ensemble: ensemble.ipynb
parameters:
  ensemble: {dataset: pickapic, split: all, first: hps_v2_1, second: imagereward}
```

The demo's book has `ensemble` as a chapter of its own. The rows are exact, and whatever your page
shows of them is published. The recipes show no rater's ID and no single rater's value: keep to that
if the book will be public.

Every figure below is from the simulated demo. `python docs/recipes.py` writes this page from the
notebooks.

| Recipe | Answers |
|---|---|
"""


def read(name):
    """Return a recipe's notebook."""
    return nbformat.read(DOCS.parent / "notebooks" / "recipes" / f"{name}.ipynb", as_version=4)


def run(name, results, show, **parameters):
    """Run a recipe in this process, and return its variables."""
    variables = {}
    opened = mock.patch.object(tastebook, "open_chapter", return_value=(results, show))
    with matplotlib.rc_context(), opened:
        canvas.use(PRESETS["book"])
        for cell in read(name).cells:
            if cell.cell_type == "code":
                exec(cell.source, variables)
            if cell.id == "parameters":
                variables.update(parameters)
    return variables


def page():
    """Return the text of the page."""
    contents = []
    sections = []
    for name in NAMES:
        notebook = read(name)
        title, _, question = notebook.cells[0].source.removeprefix("# ").partition("\n\n")
        anchor = title.lower().replace(" ", "-")
        contents.append(f"| [`{name}`](#{anchor}) | {notebook.metadata.tastebook.about} |")

        picture = f'<img src="recipes/{name}.png" width="480" alt="{title}, on simulated data">'
        sections += [f"## {title}", question, picture, f"`tastebook chapter {name}` copies this:"]
        for cell in notebook.cells[1:]:
            if cell.cell_type == "code":
                sections.append(f"```python\n{cell.source}\n```")
            else:
                sections.append(f"#{cell.source}")  # its heading goes one level down
    return OPENING + "\n".join(contents) + "\n\n" + "\n\n".join(sections) + "\n"


def draw(name, demo):
    """Save a recipe's figure, which `show` has marked as simulated."""
    show = Show(demo, PRESETS["book"], folder=None)
    with mock.patch("tastebook.report.show.display"):
        figure = run(name, demo, show)["ax"].figure
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 0.94))  # leave room for the mark
    figure.savefig(DOCS / "recipes" / f"{name}.png", dpi=100, facecolor="white")
    pyplot.close(figure)


if __name__ == "__main__":
    (DOCS / "recipes.md").write_text(page(), "utf-8")
    (DOCS / "recipes").mkdir(exist_ok=True)
    demo = tastebook.load()
    for name in NAMES:
        draw(name, demo)
