"""What a chapter's notebook calls."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from tastebook.core.errors import InputError
from tastebook.core.files import template_folder
from tastebook.presentation import html, words
from tastebook.presentation.blocks import Block, Chart, Table, Text
from tastebook.presentation.view import View
from tastebook.report.build import EXPECTED_DATA
from tastebook.report.export import caption
from tastebook.results.cache import Cache
from tastebook.results.evaluation import load, run_study
from tastebook.results.tables import Results
from tastebook.study.studyfile import read_study


def _frame_as_table(frame: pd.DataFrame) -> Table:
    frame = frame.reset_index() if any(frame.index.names) else frame
    rows = [
        [
            words.NO_VALUE
            if value is pd.NA or value != value
            else f"{value:.4g}"
            if isinstance(value, float)
            else str(value)
            for value in row
        ]
        for row in frame.itertuples(index=False)
    ]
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
        return html.figure(replace(block, caption=caption(block, simulated)), svg, links=links)


def open_chapter(study: str | None = None, workspace: str | None = None) -> tuple[Results, Callable[[Any], None]]:
    """Return a study's results and a `show` function, from a notebook's two parameters.

    With no `study`, it is the demo. `workspace` is set by `tastebook build`, and holds the results that it computed.
    """
    figures = None
    if study is None:
        from tastebook.examples.demo import write_demo

        with tempfile.TemporaryDirectory() as folder:
            results = load(write_demo(Path(folder)))
    elif workspace is None:
        results = load(study)
    else:
        results = run_study(read_study(Path(study)), Cache(Path(workspace) / "cache"), reuse=True)
        if expected := next(Path(workspace).glob(f"stage-*/scratch/{EXPECTED_DATA}"), None):
            if expected.read_text() != results.data_digest():
                raise InputError("An input changed while the book was being built. Build it again.")
            figures = expected.parents[1] / "new" / "figures"
    return results, Show(View(results), figures)
