"""What a chapter's notebook calls."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from tastebook.core.files import template_folder
from tastebook.presentation import html, words
from tastebook.presentation.blocks import Block, Chart, Table, Text
from tastebook.presentation.view import View
from tastebook.results.snapshot import open_snapshot
from tastebook.results.tables import Results


def _frame_as_table(frame: pd.DataFrame) -> Table:
    frame = frame.reset_index() if any(frame.index.names) else frame
    rows = [list(map(words.plain, row)) for row in frame.itertuples(index=False)]
    return Table("", list(map(str, frame.columns)), rows, text_columns=len(frame.columns))


class Show:
    """Displays text, a DataFrame, or a section of a chapter. Text is shown as typed, never as markup."""

    def __init__(self, view: View, figures: Path | None) -> None:
        self._view, self._figures = view, figures
        # A book carries the style sheet; a notebook by itself needs it once.
        self._style = (
            "" if figures else f"<style>{(template_folder() / 'book/_static/tastebook.css').read_text('utf-8')}</style>"
        )

    def __call__(self, content: Any) -> None:
        if isinstance(content, pd.Series | pd.DataFrame):
            blocks: list[Block] = [_frame_as_table(pd.DataFrame(content))]
        else:
            blocks = list(content(self._view)) if callable(content) else [Text(str(content))]
        if not blocks:
            return
        markup, self._style = self._style + "".join(map(self._render, blocks)), ""
        display({"text/html": f'<div class="tb">{markup}</div>'}, raw=True)

    def _render(self, block: Block) -> str:
        links, simulated = self._figures is not None, self._view.info.simulated
        if not isinstance(block, Chart):
            return html.render(block, links=links)
        if self._figures and (drawn := self._figures / f"{block.name}.svg").exists():
            svg = drawn.read_bytes()
        else:
            from tastebook.presentation import canvas

            svg, links = canvas.save(canvas.draw(block, self._view.colours, simulated), ["svg"])["svg"], False
        return html.figure(block.labelled(simulated), svg, links=links)


def _evaluate(study: str | None, workspace: str | None) -> Results:
    from tastebook.results.cache import Cache
    from tastebook.results.evaluation import load, run_study
    from tastebook.study.studyfile import read_study

    if study is None:
        from tastebook.examples.demo import write_demo

        with tempfile.TemporaryDirectory() as folder:
            return load(write_demo(Path(folder)))
    return run_study(read_study(Path(study)), Cache(Path(workspace, "cache")) if workspace else None, reuse=True)


def open_chapter(study: str | None = None, workspace: str | None = None) -> tuple[Results, Callable[[Any], None]]:
    """Return a study's results and a `show` function, from a notebook's two parameters.

    With no `study`, it is the demo. `workspace` is set by `tastebook build`, and holds the results that it computed.
    """
    snapshot = next(Path(workspace).glob("stage-*/scratch/snapshot"), None) if workspace else None
    if snapshot is None:
        results = _evaluate(study, workspace)
        return results, Show(View(results), None)
    results = open_snapshot(snapshot, lambda: _evaluate(study, workspace))
    return results, Show(View(results), snapshot.parents[1] / "new" / "figures")
