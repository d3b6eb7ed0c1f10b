"""Time what an author repeats while writing, against a clean build of the London example.

`make bench` runs this. It also runs alone, and needs none of the peers: set TASTEBOOK_DATA, and run
`python benchmarks/author_loop.py`. The exit status is 1 if a target is missed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import nbformat

from own_analysis import london_folder

ROUNDS = 3
OWN_NOTEBOOK = """\
import tastebook

results, show = tastebook.open_chapter(study, workspace)
values = results.table("metrics", dataset="london", split="test_seen")
show(tastebook.plot_metrics(values), name="mine", caption="Draft {draft} of the caption.")
"""


class Timing(NamedTuple):
    """The processor seconds of some work and of a clean build, and the highest ratio allowed."""

    work: str
    seconds: float
    clean_build: float
    at_most: float


def processor_seconds(*arguments):
    """Run a tastebook command, and return its processor time with that of all that it started."""
    before = os.times()
    command = [sys.executable, "-m", "tastebook", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    in_user_mode = after.children_user - before.children_user
    in_the_kernel = after.children_system - before.children_system
    return in_user_mode + in_the_kernel


def write_own_notebook(path, draft):
    cells = [
        nbformat.v4.new_markdown_cell("# My chapter"),
        nbformat.v4.new_code_cell("study = workspace = None", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(OWN_NOTEBOOK.format(draft=draft)),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def measure(folder):
    """Return the median time of a rebuild after an edit, and of `figures --only kshot`."""
    processor_seconds("example", "london", folder, "--from", london_folder())
    study = folder / "study.yml"
    with study.open("a", encoding="utf-8") as file:
        file.write("own_chapters: {mine: mine.ipynb}\n")

    outputs = folder / "outputs"
    clean_builds = []
    rebuilds = []
    figures = []
    # The commands take turns, so that a slow minute on the machine falls on all of them.
    for _ in range(ROUNDS):
        shutil.rmtree(outputs, ignore_errors=True)
        write_own_notebook(folder / "mine.ipynb", draft=1)
        clean_builds.append(processor_seconds("build", study, "-o", outputs / "book"))
        write_own_notebook(folder / "mine.ipynb", draft=2)
        rebuilds.append(processor_seconds("build", study, "-o", outputs / "book"))
        only_kshot = ("figures", study, "-o", outputs / "paper", "--only", "kshot")
        figures.append(processor_seconds(*only_kshot))

    # A command that did nothing would be fast too.
    assert "Draft 2 of the caption." in (outputs / "book/html/mine.html").read_text("utf-8")
    assert list(outputs.glob("paper/figures/kshot*.pdf"))

    clean = median(clean_builds)
    after_edit = "A rebuild of London after editing its own notebook, against a clean build"
    one_chapter = "`figures --only kshot` on London after a build, against a clean build"
    return [
        Timing(after_edit, median(rebuilds), clean, at_most=0.35),
        Timing(one_chapter, median(figures), clean, at_most=0.25),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        timings = measure(Path(folder))
    is_missed = False
    for work, seconds, clean_build, at_most in timings:
        ratio = seconds / clean_build
        print(f"{work}: {seconds:.1f} s of {clean_build:.1f} s is {ratio:.2f} (at most {at_most}).")
        is_missed |= ratio > at_most
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
