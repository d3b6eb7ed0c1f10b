"""Progress and results in the terminal."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tastebook.chapters.common.model_tables import lower_note, protocol_notes
from tastebook.chapters.common.verdict import verdict
from tastebook.core.columns import ACCURACY, TIE_RULES
from tastebook.render import words
from tastebook.render.rows import by, records
from tastebook.results.view import View

T = TypeVar("T")
_LOG_EVERY = 2.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Send to stderr whatever a study's code prints, also from a compiled library or a child process."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def track(steps: Iterable[T], what: str, total: int, /) -> Iterator[T]:
    """Show a bar on a terminal. In a log, write a line now and then, and none for quick work."""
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
    last = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - last > _LOG_EVERY:
            say(f"{what}: {done:,}/{total:,}")
            last = time.monotonic()


def _print_rows(rows: list[list[str]]) -> None:
    """Align columns, and never cut a number short to fit the screen."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
        )


def _print_place(place: View) -> None:
    table, pairs = place.rows("metrics"), place.dataset.kind == "pairs"
    print(f"\n{place.title}{place.unseen_note}: {verdict(place, place.table('metrics'))}")
    for level, rows in table.groupby("level", sort=False):
        key = "ties" if pairs else "metric"
        columns = [
            name
            for name in (TIE_RULES if pairs else rows[key].unique())
            if (rows[key] == name).any()
        ]
        cells, lines = by(rows, "model", key), []
        for model in dict.fromkeys([*place.ranking()["model"], *rows["model"]]):
            shown = [
                words.cell(cells[model, name], percent=pairs) if (model, name) in cells else None
                for name in columns
            ]
            lines.append(
                [model, *(f"{cell.text} {cell.detail}" if cell else "n/a" for cell in shown)]
            )
        if pairs:
            tuned = rows["tie_threshold"].dropna().unique()
            header = [
                f"{name} (t = {'/'.join(f'{t:g}' for t in tuned)})"
                if name == "pickapic" and len(tuned)
                else name
                for name in columns
            ]
            about = f"accuracy in % by tie rule, {'pooled over pairs' if level == 'pair' else 'mean over users'}"
        else:
            header = [
                place.source.metric(name).label + (" (half)" if name == ACCURACY else "")
                for name in columns
            ]
            about = f"{level} level, n = {rows['n'].max():,}"
        print(f"\n{about}, {place.interval_name(rows)}")
        _print_rows([["model", *header], *lines])
    if notes := lower_note(place, table) + protocol_notes(place, table):
        print(notes.strip())


def print_table(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}")
    shown = [list(map(words.plain, row)) for row in records(table)]
    _print_rows([list(table.columns), *shown])


def print_findings(findings: pd.DataFrame) -> None:
    for row in records(findings):
        print(words.finding(row))


def print_results(view: View) -> None:
    print(view.info.title + " (simulated data)" * view.info.simulated)
    for place in view.places() if view.models else ():
        _print_place(place)
    print()
    findings = view.source.table("findings")
    print_findings(findings.assign(model=findings["model"].map(view.labels)))
