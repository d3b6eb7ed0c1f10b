"""Print progress and results in the terminal.

Results go to stdout. Progress and messages go to stderr, so that `--json` can be piped.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tastebook.chapters.common.model_tables import lower_note, protocol_notes
from tastebook.chapters.common.verdict import verdict
from tastebook.core.columns import ACCURACY, TIE_RULES
from tastebook.core.findings import Finding
from tastebook.render import words
from tastebook.render.rows import by, records
from tastebook.results.view import View

T = TypeVar("T")
_SECONDS_BETWEEN_LOG_LINES = 2.0


def say(message: str) -> None:
    """Print a message to stderr at once."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Send to stderr whatever a study's code prints.

    A compiled library or a child process bypasses `sys.stdout`, so file descriptor 1 is moved too.
    """
    sys.stdout.flush()
    real_stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real_stdout, 1)
        os.close(real_stdout)


def track(steps: Iterable[T], what: str, total: int, /) -> Iterator[T]:
    """Yield the steps, with a progress bar on a terminal, or a line now and then in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
            yield from progress.track(steps, total, description=what)
        return
    last_logged = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - last_logged > _SECONDS_BETWEEN_LOG_LINES:
            say(f"{what}: {done:,}/{total:,}")
            last_logged = time.monotonic()


def _print_rows(rows: list[list[str]]) -> None:
    """Align columns, and never cut a number short to fit the screen."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = [text.ljust(width) for text, width in zip(row, widths, strict=True)]
        print("  ".join(padded).rstrip())


def _model_lines(
    split: View, rows: pd.DataFrame, key: str, columns: Sequence[str], *, percent: bool
) -> list[list[str]]:
    """Return a line for each model, best first, with a cell for each value of the column `key`."""
    row_by_cell = by(rows, "model", key)
    ranked_then_unranked = dict.fromkeys([*split.ranking()["model"], *rows["model"]])
    lines = []
    for model in ranked_then_unranked:
        line = [model]
        for column in columns:
            if (model, column) in row_by_cell:
                cell = words.cell(row_by_cell[model, column], percent=percent)
                line.append(f"{cell.text} {cell.detail}")
            else:
                line.append("n/a")
        lines.append(line)
    return lines


def _print_pair_accuracies(split: View, level: str, rows: pd.DataFrame) -> None:
    """Print one level's accuracies on pairs, with a column for each tie rule."""
    tie_rules = [rule for rule in TIE_RULES if (rows["ties"] == rule).any()]
    thresholds = [f"{threshold:g}" for threshold in rows["tie_threshold"].dropna().unique()]
    header = ["model"]
    for rule in tie_rules:
        if rule == "pickapic" and thresholds:
            header.append(f"{rule} (t = {'/'.join(thresholds)})")
        else:
            header.append(rule)

    averaging = "pooled over pairs" if level == "pair" else "mean over users"
    print(f"\naccuracy in % by tie rule, {averaging}, {split.interval_name(rows)}")
    _print_rows([header, *_model_lines(split, rows, "ties", tie_rules, percent=True)])


def _print_rating_metrics(split: View, level: str, rows: pd.DataFrame) -> None:
    """Print one level's results on ratings, with a column for each metric."""
    metrics = list(rows["metric"].unique())
    header = ["model"]
    for metric in metrics:
        label = split.source.metric(metric).label
        # On ratings, accuracy always uses the tie rule "half".
        header.append(f"{label} (half)" if metric == ACCURACY else label)

    print(f"\n{level} level, n = {rows['n'].max():,}, {split.interval_name(rows)}")
    _print_rows([header, *_model_lines(split, rows, "metric", metrics, percent=False)])


def _print_split(split: View) -> None:
    """Print which model leads on one split, then a table for each level, and any notes."""
    metrics = split.rows("metrics")
    print(f"\n{split.title}{split.unseen_note}: {verdict(split, split.table('metrics'))}")
    for level, rows in metrics.groupby("level", sort=False):
        if split.dataset.kind == "pairs":
            _print_pair_accuracies(split, level, rows)
        else:
            _print_rating_metrics(split, level, rows)
    notes = lower_note(split, metrics) + protocol_notes(split, metrics)
    if notes:
        print(notes.strip())


def print_table(name: str, table: pd.DataFrame) -> None:
    """Print a whole table under its name."""
    print(f"\n{name}")
    lines = [list(table.columns)]
    for row in records(table):
        lines.append([words.plain(value) for value in row])
    _print_rows(lines)


def print_findings(findings: pd.DataFrame) -> None:
    """Print a line for each row of a `findings` table."""
    for row in records(findings):
        print(words.finding(row))


def print_logged_findings(findings: Iterable[Finding]) -> None:
    """Print the findings that were logged while files were read, without repeats."""
    distinct = list(dict.fromkeys(findings))
    print_findings(pd.DataFrame(distinct, columns=Finding._fields))


def print_results(view: View) -> None:
    """Print what `tastebook eval` shows: each split's metrics, and then the findings."""
    title = view.info.title
    print(f"{title} (simulated data)" if view.info.simulated else title)
    if view.models:
        for split in view.scored_splits():
            _print_split(split)
    print()
    findings = view.source.table("findings")
    print_findings(findings.assign(model=findings["model"].map(view.labels)))
