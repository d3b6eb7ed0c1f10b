"""Run the manual's walkthroughs, and refresh the outputs and pictures that they show.

    python docs/walkthroughs.py                 # every page
    python docs/walkthroughs.py tutorial.md     # one page
    python docs/walkthroughs.py ../README.md    # the README's example

tests/test_walkthroughs.py runs the same pages, and fails if an output differs.

A walkthrough is a Markdown page whose code blocks run from top to bottom, in one empty folder:

- A block that follows a line ending in "as `FILE`:" is saved as that file, and is not run.
- `python` blocks run in one namespace. They can import the files that the page has saved.
- Each line of an `sh` block is a tastebook command, which runs in this process. A backslash
  continues a line. A command must exit with 0, unless its comment starts with "exits with 1" (or
  another status).
- Any other block is only shown. Use `bash` for a command that must not run.
- A `text` block right after a block that runs, with no words between, is its standard output.
  Leave it empty, and this script fills it in. To show an excerpt, put a line of "..." in place of
  the lines that you leave out. This script refreshes an excerpt's numbers. If its words have
  changed too, you get the whole output to cut again. Long sentences are wrapped.
- A picture at `walkthroughs/PAGE/PATH` is a copy of the file PATH in the folder. For example,
  tutorial.md shows its `mine.png` as `walkthroughs/tutorial/mine.png`.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from unittest import mock

import matplotlib
import pandas as pd
from matplotlib import pyplot

from tastebook.cli import main

DOCS = Path(__file__).resolve().parent
PAGES = ["tutorial.md", "reward-models.md", "own-analysis.md", "../README.md"]
WIDTH = 110  # of the output, in characters

BLOCK = re.compile(
    r"(?:as `(?P<file>[^`\n]+)`:\n+)?"
    r"^```(?P<language>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n*```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = r"[-−+]?\d+(?:[.,]\d+)*"


def run_command(line):
    """Run one tastebook command, and check its exit status."""
    arguments = shlex.split(line, comments=True)
    if not arguments:
        return
    if arguments[0] != "tastebook":
        raise ValueError(f"Only tastebook commands can run in an `sh` block: {line}")
    comment = re.search(r"# exits with (\d+)", line)
    expected_status = int(comment[1]) if comment else 0

    status = 0
    try:
        with mock.patch.object(sys, "argv", arguments):
            main()
    except SystemExit as stop:
        status = stop.code or 0
    if status != expected_status:
        raise RuntimeError(f"`{line}` should exit with {expected_status}, but gave: {status}")


def as_shown(line):
    """Return a line of output as a page shows it: with sentences wrapped, as in a terminal."""
    line = line.rstrip()  # editors strip these spaces, so a page cannot keep them
    is_table_row = "  " in line
    if not is_table_row:
        line = textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False)
    return f"{line}\n"


def run_block(block, variables):
    """Save or run a block, and return what it printed."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        if block["file"]:
            path = Path(block["file"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["code"], "utf-8")
        elif block["language"] == "python":
            exec(block["code"], variables)
        elif block["language"] == "sh":
            for line in block["code"].replace("\\\n", " ").splitlines():
                run_command(line)
    return "".join(as_shown(line) for line in printed.getvalue().strip("\n").splitlines())


def with_any_numbers(line):
    """Return a pattern for a line, in which its numbers and their padding may have changed."""
    pieces = re.split(rf"(?:{NUMBER}| )+", line)
    return rf"(?:{NUMBER}| )++".join(re.escape(piece) for piece in pieces)


def refreshed(shown, printed):
    """Return what a page should show of `printed`, leaving out what `shown` leaves out."""
    excerpts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
    if len(excerpts) == 1:
        return printed
    # Try the exact lines first, since several rows of a table may differ only in their numbers.
    for pattern_of in (re.escape, with_any_numbers):
        groups = []
        for excerpt in excerpts:
            lines = "".join(pattern_of(line) + "\n" for line in excerpt.splitlines())
            groups.append(f"({lines})")
        match = re.fullmatch(r"(?:.*\n)+?".join(groups), printed)
        if match:
            return "...\n".join(match.groups())
    return printed


@contextlib.contextmanager
def working_in(folder):
    """Work in `folder` as a new Python session would, and leave no settings or modules behind."""
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        matplotlib.rc_context(),
        # Otherwise pandas fits a table to whichever terminal runs this.
        pd.option_context("display.width", WIDTH, "display.max_columns", 20),
    ):
        try:
            yield
        finally:
            pyplot.close("all")
            for module in folder.glob("*.py"):
                sys.modules.pop(module.stem, None)


def run(text, folder):
    """Run a page's blocks in `folder`, and return the page with the outputs that they gave."""
    variables = {"__name__": "__main__"}
    pieces = []
    position = 0
    with working_in(folder):
        for block in BLOCK.finditer(text):
            printed = run_block(block, variables)
            has_run = block["language"] in ("python", "sh") and not block["file"]
            if has_run and block["output"] is not None:
                pieces.append(text[position : block.start("output")])
                pieces.append(refreshed(block["output"], printed))
                position = block.end("output")
    return "".join(pieces) + text[position:]


def pictures(page):
    """Return the pictures that a page shows, as paths within the folder where it runs."""
    text = page.read_text("utf-8")
    return re.findall(rf"walkthroughs/{re.escape(page.stem)}/([^\s\")]+)", text)


def refresh(page):
    """Run a page, write its outputs into it, and replace its pictures."""
    copies = DOCS / "walkthroughs" / page.stem
    with tempfile.TemporaryDirectory() as folder:
        page.write_text(run(page.read_text("utf-8"), Path(folder)), "utf-8")
        shutil.rmtree(copies, ignore_errors=True)
        for picture in pictures(page):
            (copies / picture).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(folder, picture), copies / picture)


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        refresh((DOCS / name.removeprefix("docs/")).with_suffix(".md"))
