"""Display what a notebook makes, and export the figures that it names."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from IPython.display import display
from matplotlib import pyplot
from matplotlib.figure import Figure

from tastebook.chapters.common.result import Plot
from tastebook.core.cache import code_digest, digest
from tastebook.core.errors import InputError
from tastebook.core.files import slug
from tastebook.render import canvas, contact_sheet, html, latex
from tastebook.render.blocks import Block, FormattedTable, Heading, Sheet, Text
from tastebook.render.presets import Preset
from tastebook.render.text import to_csv
from tastebook.render.words import plain_table
from tastebook.report.export import write_files
from tastebook.results.results import Results
from tastebook.results.view import View

_TERMS = {
    r"\bSROCC\b": "SROCC: rank correlation with the ratings, 0 by chance and 1 at best.",
    r"\bPLCC\b": "PLCC: linear correlation with the ratings.",
    r"\d \[|% \[|points \[": "Brackets: confidence intervals.",
    r"adjusted p\b": "Adjusted p: corrected for the number of tests.",
    r"decisive rule": "Decisive rule: pairs that people called a tie are dropped.",
    r"typicality": "Typicality: how well the other raters predict a user.",
    r"\bICC\b": "ICC: intraclass correlation.",
    r"Kendall’s tau": "Kendall’s tau: 1 for the same order, −1 for the reverse.",
}
_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z†‡§↑↓])")


@dataclass
class Said:
    """What a reader has met so far."""

    sentences: set[str] = field(default_factory=set)

    def copy(self) -> "Said":
        return Said(set(self.sentences))

    def _new(self, sentences: list[str]) -> list[str]:
        new = [one for one in sentences if one not in self.sentences]
        self.sentences.update(new)
        return new

    def meanings(self, text: str) -> str:
        return " ".join(
            self._new([meaning for term, meaning in _TERMS.items() if re.search(term, text)])
        )

    def shortened(self, caption: str) -> str:
        """A caption without the long remarks that an earlier one made. Its opening and its marks always stay."""
        first, *rest = _SENTENCES.split(caption)
        new = self._new(rest)
        return " ".join(
            [first, *(one for one in rest if one in new or len(one) < 50 or not one[0].isalpha())]
        )


_SIMULATED = "Simulated data. "


def _file_names(name: str) -> Iterator[str]:
    yield (name := name if re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,199}", name) else slug(name))
    yield from (f"{name}-{i}" for i in count(2))


class Show:
    """`folder` is where a build gathers its figures."""

    def __init__(self, results: Results, preset: Preset, folder: Path | None) -> None:
        self._results, self._preset, self._folder = results, preset, folder
        self._style = "" if folder else html.style()
        self._gathering: list[list[str]] = []
        self._anchors, self._said = Counter[str](), Said()
        self._tab, self._news = "", ""

    def __call__(
        self,
        content: Any,
        *,
        name: str | None = None,
        caption: str = "",
        data: pd.DataFrame | None = None,
        news: bool = False,
    ) -> None:
        if content is None:
            return
        if isinstance(content, Plot):
            self(
                content.ax, name=name or content.name, caption=caption or content.caption, data=data
            )
        elif (
            isinstance(content, list)
            and content
            and all(isinstance(plot, Plot) for plot in content)
        ):
            for plot in content:
                self(plot)
        elif isinstance(content, list) and all(isinstance(block, Sheet) for block in content):
            self._emit("".join(self._sheet(sheet, name or sheet.name) for sheet in content))
        elif isinstance(figure := getattr(content, "figure", None), Figure) and not isinstance(
            content, pd.DataFrame
        ):
            self._emit(self._figure(figure, name, caption, data))
        elif name is not None:
            raise InputError(
                f"show: only a figure or its axes take a name, and this is a {type(content).__name__}."
            )
        elif isinstance(content, pd.Series | pd.DataFrame):
            self._blocks([plain_table(pd.DataFrame(content), caption)])
        elif callable(content):
            content(self._results, self)
        elif isinstance(content, list) and all(isinstance(block, Block) for block in content):
            self._blocks(content)
        elif text := str(content):
            if news:
                self.news(text)
            self._blocks([Text(text)])

    def answer(self, text: str) -> None:
        """Show text that answers the page's question. The first such text goes on the first page too."""
        self(text, news=True)

    def news(self, text: str) -> None:
        """Give the chapter's line on the first page. The first one holds."""
        if text and not self._news:
            self._news = ". ".join(filter(None, [self._tab, text.partition("\n\n")[0]]))

    def heading(self, about: str | View) -> None:
        self._blocks(
            [Heading(about.title + about.unseen_note if isinstance(about, View) else str(about))]
        )

    def tabs(self, views: Iterable[View]) -> Iterator[View]:
        """Yield each view, and put what is shown meanwhile on its tab. One that shows nothing gets none."""
        parts: list[tuple[str, str]] = []
        several, before, after = len(self._results.places()) > 1, self._said, None
        for view in views:
            self._said = before.copy()
            self._tab = view.title if several else ""
            with self._gathered() as markup:
                yield view
            parts += [(view.title + view.unseen_note, "".join(markup))] if markup else []
            after = after or (
                self._said if markup else None
            )  # the first tab is the one that is open
        self._tab, self._said = "", after or before
        if parts:
            self._emit(
                html.tabs(parts, self._anchor("tabs"))
                if several
                else "".join(markup for _, markup in parts)
            )

    @contextmanager
    def fold(self, words: str) -> Iterator[None]:
        """Fold away what is shown within."""
        said = self._said.copy()
        with self._gathered() as markup:
            yield
        self._said = said
        self._emit(html.fold(words, "".join(markup)))

    @contextmanager
    def _gathered(self) -> Iterator[list[str]]:
        self._gathering.append([])
        try:
            yield self._gathering[-1]
        finally:
            self._gathering.pop()

    def _anchor(self, text: str) -> str:
        self._anchors[name := f"tb-{html.anchor(text)}"] += 1
        return name if self._anchors[name] == 1 else f"{name}--{self._anchors[name]}"

    def _markup(self, block: Block) -> str:
        if isinstance(block, Heading):
            return html.heading(block.text, self._anchor(block.text))
        simulated = self._results.info.simulated
        if isinstance(block, FormattedTable):
            return html.table(
                block,
                (self._said.copy() if block.folded else self._said).shortened(block.caption),
                simulated,
            )
        markup = html.render(block, links=self._folder is not None, simulated=simulated)
        if isinstance(block, Text) and (meanings := self._said.meanings(block.text)):
            markup += f'<p class="tb-terms">{escape(meanings)}</p>\n'
        return markup

    def _blocks(self, blocks: list[Block]) -> None:
        self._emit("".join(map(self._markup, blocks)))

    def _emit(self, markup: str) -> None:
        if markup:
            self._gathering[-1].append(markup) if self._gathering else self._display(markup)

    def _display(self, markup: str) -> None:
        metadata = {"tastebook": {"news": self._news}} if self._news else {}
        display(
            {"text/html": f'<div class="tb">{self._style}{markup}</div>'},
            raw=True,
            metadata=metadata,
        )
        self._style = ""

    def _shortened(self, caption: str) -> str:
        """What a simulated figure's caption says first is its label."""
        rest = caption.removeprefix(_SIMULATED)
        return caption.removesuffix(rest) + self._said.shortened(rest)

    def _labelled(self, figure: Figure, caption: str, *, marked: bool) -> str:
        if self._results.info.simulated and not marked:
            figure.text(0.99, 0.99, "simulated data", ha="right", va="top", color="#555555")
        return (_SIMULATED + caption).strip() if self._results.info.simulated else caption

    def _save(
        self, figure: Figure, name: str | None, caption: str, data: pd.DataFrame | None
    ) -> tuple[str | None, dict[str, bytes]]:
        """Return the name that the figure was exported under, if it was, and its files by suffix."""
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", r"Glyph \d+ .* missing|Matplotlib currently does not support"
            )  # a finding
            canvas.size(figure, self._preset)
            files = {"svg": canvas.save(figure, "svg", self._preset)}
            for kind in ("pdf", "png") if name and self._folder else ():
                make, cache = (
                    partial(canvas.save, figure, kind, self._preset),
                    self._results.engine.cache,
                )
                key = digest(
                    code_digest(presenting=True),
                    matplotlib.__version__,
                    files["svg"],
                    kind,
                    self._preset,
                )
                files[kind] = cache.kept(key, make) if cache else make()
        if not (name and (folder := self._folder)):
            return None, files
        name = next(one for one in _file_names(str(name)) if not (folder / f"{one}.txt").exists())
        files |= {} if data is None else {"csv": to_csv(pd.DataFrame(data))}
        files["tex"] = latex.figure(name, caption, wide=self._preset.width > 4).encode()
        write_files(folder, {f"{name}.{kind}": content for kind, content in files.items()})
        write_files(folder, {f"{name}.txt": f"{caption}\n"})
        return name, files

    def _figure(
        self, figure: Figure, name: str | None, caption: str, data: pd.DataFrame | None
    ) -> str:
        pyplot.close(figure)  # or Jupyter would show it a second time
        drawn = [canvas.DRAWN[ax] for ax in figure.axes if ax in canvas.DRAWN]
        caption = self._labelled(
            figure, caption, marked=any(rows.attrs.get("simulated") for rows in drawn)
        )
        name, files = self._save(
            figure, name, caption, pd.concat(drawn) if drawn and data is None else data
        )
        return html.figure(files["svg"], self._shortened(caption), name, files)

    def _sheet(self, sheet: Sheet, name: str | None) -> str:
        figure = contact_sheet.draw(sheet, self._preset)
        caption = self._labelled(figure, sheet.caption, marked=False)
        return html.sheet(sheet, caption, *self._save(figure, name, caption, sheet.table))
