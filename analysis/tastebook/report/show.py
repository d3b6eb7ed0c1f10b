"""Display what a notebook makes, and export the figures that it names."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib import pyplot
from matplotlib.figure import Figure

from tastebook.core.errors import InputError
from tastebook.core.files import slug
from tastebook.render import canvas, html
from tastebook.render.blocks import Block, Heading, Text
from tastebook.render.presets import Preset
from tastebook.render.text import to_csv
from tastebook.render.view import View, plain_grid
from tastebook.report.export import write_files
from tastebook.results.tables import Results

_FORMATS = ("pdf", "svg", "png")


def _file_names(name: str) -> Iterator[str]:
    yield (name := name if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,199}", name) else slug(name))
    yield from (f"{name}-{i}" for i in count(2))


class Show:
    """`folder` is where a build gathers its figures."""

    def __init__(self, results: Results, preset: Preset, folder: Path | None) -> None:
        self._results, self._preset, self._folder = results, preset, folder
        self._style = "" if folder else html.style()

    def __call__(
        self, content: Any, *, name: str | None = None, caption: str = "", data: pd.DataFrame | None = None
    ) -> None:
        if isinstance(figure := getattr(content, "figure", None), Figure) and not isinstance(content, pd.DataFrame):
            self._display(self._figure(figure, name, caption, data))
        elif name is not None:
            raise InputError(f"show: only a figure or its axes take a name, and this is a {type(content).__name__}.")
        elif isinstance(content, pd.Series | pd.DataFrame):
            self._blocks([plain_grid(pd.DataFrame(content), caption)])
        elif callable(content):
            content(self._results, self)
        elif isinstance(content, list) and all(isinstance(block, Block) for block in content):
            self._blocks(content)
        elif text := str(content):
            self._blocks([Text(text)])

    def heading(self, about: str | View) -> None:
        self._blocks([Heading(about.title + about.whose if isinstance(about, View) else str(about))])

    def _blocks(self, blocks: list[Block]) -> None:
        self._display("".join(html.render(block, links=self._folder is not None) for block in blocks))

    def _display(self, markup: str) -> None:
        if markup:
            display({"text/html": f'<div class="tb">{self._style}{markup}</div>'}, raw=True)
            self._style = ""

    def _figure(self, figure: Figure, name: str | None, caption: str, data: pd.DataFrame | None) -> str:
        pyplot.close(figure)  # or Jupyter would show it a second time
        drawn = [canvas.DRAWN[ax] for ax in figure.axes if ax in canvas.DRAWN]
        if self._results.info.simulated:
            caption = f"Simulated data. {caption}".strip()
            if not any(rows.attrs.get("simulated") for rows in drawn):
                figure.text(0.99, 0.99, "simulated data", ha="right", va="top", color="#555555")
        canvas.size(figure, self._preset)
        if not (name and self._folder):
            return html.figure(canvas.save(figure, ["svg"], self._preset)["svg"], caption, None, ())
        files = canvas.save(figure, _FORMATS, self._preset)
        if data is not None or drawn:
            files["csv"] = to_csv(pd.concat(drawn) if data is None else pd.DataFrame(data))
        name = next(one for one in _file_names(str(name)) if not (self._folder / f"{one}.txt").exists())
        write_files(self._folder, {f"{name}.{kind}": content for kind, content in files.items()})
        write_files(self._folder, {f"{name}.txt": f"{caption}\n"})
        return html.figure(files["svg"], caption, name, files)
